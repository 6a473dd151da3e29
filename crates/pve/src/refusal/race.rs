//! Failures that someone else's deletion causes.
//!
//! Proxmox lists guests or volumes and then loads each, without a lock. One that goes in between fails the whole call,
//! which may be a listing, or a task that looks at its neighbours: the destroy of a template, a clone, an allocation.

use super::Subject;
use crate::Error;

impl Error {
    /// The call failed over a guest or a volume that it was not about, and that has just been deleted.
    pub fn has_lost_a_race(&self) -> bool {
        let (subject, message) = match self {
            Self::Api { status: 500, call, message, .. } => (call.as_str(), message),
            Self::Task { upid, exit_status, .. } => (upid.id(), exit_status),
            _ => return false,
        };
        let lacks_a_volume = self.is_not_found(Subject::Volume);
        if lacks_a_volume && subject.starts_with("GET ") && subject.ends_with("/content") {
            return true;
        }
        let owner = if lacks_a_volume { volume_owner(message) } else { missing_guest(message) };
        owner.is_some_and(|vmid| !subject.split(['/', '-', '@']).any(|word| word == vmid))
    }
}

fn volume_owner(message: &str) -> Option<&str> {
    message.split(['/', ':', ' ', '\'', '"']).find_map(|name| {
        let (kind, rest) = name.split_once('-')?;
        let (vmid, _) = rest.split_once('-')?;
        (["vm", "base", "subvol", "basevol"].contains(&kind) && vmid.parse::<u32>().is_ok()).then_some(vmid)
    })
}

fn missing_guest(message: &str) -> Option<&str> {
    let (_, file) = message.split_once("Configuration file 'nodes/")?;
    file.split_once(".conf' does not exist")?.0.rsplit('/').next()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NO_CONFIG: &str = "Configuration file 'nodes/pve1/qemu-server/902.conf' does not exist";
    const NO_IMAGE: &str = "qemu-img: Could not open '/mnt/images/902/vm-902-disk-0.raw': No such file or directory";

    #[test]
    fn only_what_is_missing_of_someone_else_is_a_race() {
        for (call, message, is_race) in [
            ("GET /nodes/pve1/qemu", NO_CONFIG, true),
            ("GET /nodes/pve1/qemu/902/config", NO_CONFIG, false),
            ("GET /nodes/pve1/storage/local/content", NO_IMAGE, true),
            ("GET /nodes/pve1/storage/rbd/content", "rbd: listing images failed: (2) No such file or directory", true),
            ("GET /nodes/pve1/storage/local/content/local:902/vm-902-disk-0.raw", NO_IMAGE, false),
            ("POST /nodes/pve1/storage/zfs/content", "cannot open 'tank/vm-902-disk-0': dataset does not exist", true),
            ("GET /nodes/pve1/storage/local/content", "storage 'local' does not exist", false),
        ] {
            let error = Error::Api { call: call.into(), status: 500, message: message.into(), parameters: Vec::new() };
            assert_eq!(error.has_lost_a_race(), is_race, "{call}: {message}");
        }
        for (vmid, is_race) in [(116, true), (902, false)] {
            let upid = format!("UPID:pve1:00000001:00000002:00000003:qmdestroy:{vmid}:root@pam:").parse().unwrap();
            let error = Error::Task { upid, exit_status: NO_IMAGE.into(), log_tail: Vec::new() };
            assert_eq!(error.has_lost_a_race(), is_race, "{vmid}");
        }
    }
}
