//! The keys of a view.

use std::borrow::Cow;
use std::fmt;

use pve::Slot;

use crate::table::{AsKey, Keys};

// The spellings that the tables declare.
pub const VMID: &str = "@vmid";
pub const STARTED: &str = "@started";
pub const POOL: &str = "@pool";
pub const ID_MAPS: &str = "idmap";
pub const RAW_LINES: &str = "lxc";
const NODE: &str = "@node";
const CLOUD_INIT: &str = "cloudinit";

/// What a key of a view stands for. [`Key::of`] and `Display` are the only places that know how each is spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key<'a> {
    Vmid,
    Node,
    Started,
    Pool,
    Disk(Slot),
    Cdrom(Slot),
    /// The cloud-init drive, in whichever slot.
    CloudInit,
    Efi,
    Tpm,
    /// A container's root volume.
    Root,
    /// A container's mount point, by its path inside the container.
    Mount(&'a str),
    Unused(u8),
    /// A VM's network card, or a container's interface.
    Card(u8),
    /// The addresses of the card with this number.
    Addresses(u8),
    HostPci(u8),
    Numa(u8),
    Usb(u8),
    /// A container's `lxc.idmap` lines.
    IdMaps,
    /// Any other key, under Proxmox's own name.
    Setting(&'a str),
}

impl<'a> Key<'a> {
    pub fn of(text: &'a str) -> Self {
        Self::of_device(text).unwrap_or(match text {
            VMID => Self::Vmid,
            NODE => Self::Node,
            STARTED => Self::Started,
            POOL => Self::Pool,
            CLOUD_INIT => Self::CloudInit,
            ID_MAPS => Self::IdMaps,
            other => Self::Setting(other),
        })
    }

    fn of_device(text: &'a str) -> Option<Self> {
        let number = |name: &str, stem: &str| name.strip_prefix(stem)?.parse().ok();
        match text.split_once('/') {
            Some(("mount", path)) => Some(Self::Mount(path)),
            Some(("disk", slot)) => slot.parse().ok().map(Self::Disk),
            Some(("cdrom", slot)) => slot.parse().ok().map(Self::Cdrom),
            Some(("hostpci", name)) => number(name, "hostpci").map(Self::HostPci),
            Some(("numa", name)) => number(name, "numa").map(Self::Numa),
            Some(_) => None,
            None => match text.parse() {
                Ok(Slot::Efi) => Some(Self::Efi),
                Ok(Slot::Tpm) => Some(Self::Tpm),
                Ok(Slot::Root) => Some(Self::Root),
                Ok(Slot::Unused(number)) => Some(Self::Unused(number)),
                _ => number(text, "net")
                    .map(Self::Card)
                    .or(number(text, "ipconfig").map(Self::Addresses))
                    .or(number(text, "usb").map(Self::Usb)),
            },
        }
    }

    /// The keys of a view.
    pub fn all_in(view: &'a Keys) -> impl Iterator<Item = Self> {
        view.iter().map(|(key, _)| Self::of(key))
    }

    /// The key that Proxmox's config has as `name`.
    pub fn named(view: &'a Keys, name: &str) -> Option<Self> {
        Self::all_in(view).find(|key| key.name() == name || view.sub(*key, "slot").as_deref() == Some(name))
    }

    /// Its name in Proxmox's config. The cloud-init drive and mounts have theirs in the sub-key `slot`.
    pub fn name(self) -> String {
        match self {
            Self::Disk(slot) | Self::Cdrom(slot) => slot.to_string(),
            Self::HostPci(number) => format!("hostpci{number}"),
            Self::Numa(number) => format!("numa{number}"),
            Self::Mount(path) => path.to_owned(),
            _ => self.to_string(),
        }
    }

    /// The slot, where the key alone tells it.
    pub fn slot(self) -> Option<Slot> {
        match self {
            Self::Disk(slot) | Self::Cdrom(slot) => Some(slot),
            Self::Efi => Some(Slot::Efi),
            Self::Tpm => Some(Slot::Tpm),
            Self::Root => Some(Slot::Root),
            Self::Unused(number) => Some(Slot::Unused(number)),
            _ => None,
        }
    }

    pub fn is_outside_the_config(self) -> bool {
        matches!(self, Self::Vmid | Self::Node | Self::Started | Self::Pool)
    }

    /// Whether it is a drive of a VM.
    pub fn is_drive(self) -> bool {
        matches!(self, Self::Disk(_) | Self::Cdrom(_) | Self::CloudInit | Self::Efi | Self::Tpm)
    }

    /// Whether it is a volume or a folder that a container mounts.
    pub fn is_mount(self) -> bool {
        matches!(self, Self::Root | Self::Mount(_))
    }

    /// Whether it holds a guest's data. A CD drive and the cloud-init drive hold none.
    pub fn holds_data(self) -> bool {
        matches!(self, Self::Disk(_) | Self::Efi | Self::Tpm) || self.is_mount()
    }

    /// Its name in Proxmox's config, also where only the view tells it.
    pub fn name_in(self, view: &Keys) -> String {
        let has_a_slot = matches!(self, Self::CloudInit | Self::Mount(_));
        view.sub(self, "slot").filter(|_| has_a_slot).unwrap_or_else(|| self.name())
    }

    pub fn is_host_device(self) -> bool {
        matches!(self, Self::HostPci(_) | Self::Usb(_))
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Vmid => f.write_str(VMID),
            Self::Node => f.write_str(NODE),
            Self::Started => f.write_str(STARTED),
            Self::Pool => f.write_str(POOL),
            Self::Disk(slot) => write!(f, "disk/{slot}"),
            Self::Cdrom(slot) => write!(f, "cdrom/{slot}"),
            Self::CloudInit => f.write_str(CLOUD_INIT),
            Self::Efi => Slot::Efi.fmt(f),
            Self::Tpm => Slot::Tpm.fmt(f),
            Self::Root => Slot::Root.fmt(f),
            Self::Mount(path) => write!(f, "mount/{path}"),
            Self::Unused(number) => Slot::Unused(*number).fmt(f),
            Self::Card(number) => write!(f, "net{number}"),
            Self::Addresses(number) => write!(f, "ipconfig{number}"),
            Self::HostPci(number) => write!(f, "hostpci/hostpci{number}"),
            Self::Numa(number) => write!(f, "numa/numa{number}"),
            Self::Usb(number) => write!(f, "usb{number}"),
            Self::IdMaps => f.write_str(ID_MAPS),
            Self::Setting(name) => f.write_str(name),
        }
    }
}

impl AsKey for Key<'_> {
    fn as_key(&self) -> Cow<'_, str> {
        self.to_string().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_is_read_as_it_is_written() {
        use Key::*;
        let keys = [
            Vmid,
            Node,
            Started,
            Pool,
            Disk(Slot::Scsi(0)),
            Cdrom(Slot::Ide(2)),
            CloudInit,
            Efi,
            Tpm,
            Root,
            Mount("/a/b"),
            Unused(1),
            Card(31),
            Addresses(0),
            HostPci(15),
            Numa(7),
            Usb(4),
            IdMaps,
        ];
        let lookalikes = ["scsihw", "numa", "network_device", "virtiofs0", "vmstate0", "usb"].map(Setting);
        for key in keys.into_iter().chain(lookalikes) {
            assert_eq!(Key::of(&key.to_string()), key);
        }
    }

    #[test]
    fn a_name_in_the_config_leads_to_its_key() {
        let view = Keys::from_iter([("cdrom/ide3", "file=none"), ("cloudinit", "slot=ide2"), ("mount//a", "slot=mp1")]);
        let found = ["ide3", "ide2", "mp1", "ide0"].map(|name| Key::named(&view, name));
        assert_eq!(found, [Some(Key::Cdrom(Slot::Ide(3))), Some(Key::CloudInit), Some(Key::Mount("/a")), None]);
    }
}
