//! The failures that show only in a task's log, in a command's output, or inside a message.

/// A disk that the destroy of a VM could not free. Before Proxmox VE 9.2, the task ends with OK all the same.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnfreedDisk {
    /// Its id, as `storage:name`.
    pub volume: String,
    /// Proxmox's reason.
    pub cause: String,
}

impl UnfreedDisk {
    /// The disk that a line of the task's log, or one of its warnings, tells of.
    pub fn in_line(line: &str) -> Option<Self> {
        let (volume, cause) = line.split_once("Could not remove disk '")?.1.split_once("', check manually: ")?;
        Some(Self { volume: volume.to_owned(), cause: cause.to_owned() })
    }
}

/// Whether a line in the log of a shutdown says that Proxmox stopped waiting and cut the power.
pub fn tells_of_power_cut(line: &str) -> bool {
    line.contains("terminating now")
}

/// Whether a line in the log of an SDN apply says that the call to one node failed. The task ends with OK all the same.
pub fn tells_of_failed_node(line: &str) -> bool {
    line.starts_with("command 'pvesh ")
}

/// The path and the privilege that a 403 names.
pub fn missing_privilege(message: &str) -> Option<(String, String)> {
    let (check, _) = message.strip_prefix("Permission check failed (")?.rsplit_once(')')?;
    let (path, privilege) = check.split_once(", ")?;
    path.starts_with('/').then(|| (path.to_owned(), privilege.to_owned()))
}

pub fn is_sudo_refusal(status: u32, output: &str) -> bool {
    const NOT_FOUND: u32 = 127;
    let phrases = ["password is required", "is not allowed to", "not in the sudoers", "authentication is required"];
    status == NOT_FOUND || phrases.iter().any(|phrase| output.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_names_the_disk_that_stayed() {
        let disk = UnfreedDisk::in_line("WARN: Could not remove disk 'a:vm-1-disk-0', check manually: busy").unwrap();
        assert_eq!((&*disk.volume, &*disk.cause), ("a:vm-1-disk-0", "busy"));
        assert_eq!(UnfreedDisk::in_line("TASK OK"), None);
    }

    #[test]
    fn a_log_tells_a_cut_from_a_shutdown() {
        assert!(tells_of_power_cut("VM quit/powerdown failed - terminating now with SIGTERM"));
        assert!(!tells_of_power_cut("TASK OK"));
    }

    #[test]
    fn a_log_tells_of_a_node_that_was_not_reached() {
        assert!(tells_of_failed_node("command 'pvesh set /nodes/pve2/network' failed: exit code 255"));
        assert!(!tells_of_failed_node("pve2: reloading network config"));
    }

    #[test]
    fn each_refusal_of_sudo_is_told_from_a_command_that_failed() {
        for output in [
            "sudo: a password is required",
            "Sorry, user ci is not allowed to execute '/usr/sbin/qm' as root on pve1.",
            "ci is not in the sudoers file.",
            "sudo-rs: interactive authentication is required",
        ] {
            assert!(is_sudo_refusal(1, output), "{output}");
        }
        assert!(is_sudo_refusal(127, "sh: sudo: not found"));
        assert!(!is_sudo_refusal(1, "tee: /etc/pve/a: No such file or directory"));
    }
}
