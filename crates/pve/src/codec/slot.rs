use std::fmt;

use super::{ParseError, parsed_from_text};

/// The key of a guest's config under which a volume is attached, such as `scsi0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Slot {
    /// `ideN` of a VM.
    Ide(u8),
    /// `sataN` of a VM.
    Sata(u8),
    /// `scsiN` of a VM.
    Scsi(u8),
    /// `virtioN` of a VM.
    Virtio(u8),
    /// `efidisk0`, which holds a VM's UEFI variables.
    Efi,
    /// `tpmstate0`, which holds the state of a VM's TPM.
    Tpm,
    /// `rootfs` of a container.
    Root,
    /// `mpN` of a container.
    Mount(u8),
    /// `unusedN`, where a guest keeps a volume of its own that is not attached.
    Unused(u8),
}

impl Slot {
    /// Reads a key as Proxmox spells it.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let (stem, digits) = text.split_at(text.find(|c: char| c.is_ascii_digit()).unwrap_or(text.len()));
        let slot = match (stem, digits.parse()) {
            ("ide", Ok(number)) => Some(Self::Ide(number)),
            ("sata", Ok(number)) => Some(Self::Sata(number)),
            ("scsi", Ok(number)) => Some(Self::Scsi(number)),
            ("virtio", Ok(number)) => Some(Self::Virtio(number)),
            ("mp", Ok(number)) => Some(Self::Mount(number)),
            ("unused", Ok(number)) => Some(Self::Unused(number)),
            ("efidisk", _) => Some(Self::Efi),
            ("tpmstate", _) => Some(Self::Tpm),
            ("rootfs", _) => Some(Self::Root),
            _ => None,
        };
        slot.filter(|slot| slot.to_string() == text).ok_or_else(|| ParseError::new(text, "a slot, such as scsi0"))
    }

    /// The bus of a VM's disk or CD drive, such as `scsi`.
    pub fn bus(self) -> Option<&'static str> {
        match self {
            Self::Ide(_) => Some("ide"),
            Self::Sata(_) => Some("sata"),
            Self::Scsi(_) => Some("scsi"),
            Self::Virtio(_) => Some("virtio"),
            _ => None,
        }
    }
}

parsed_from_text!(Slot);

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ide(number) | Self::Sata(number) | Self::Scsi(number) | Self::Virtio(number) => {
                write!(f, "{}{number}", self.bus().unwrap_or_default())
            }
            Self::Mount(number) => write!(f, "mp{number}"),
            Self::Unused(number) => write!(f, "unused{number}"),
            Self::Efi => f.write_str("efidisk0"),
            Self::Tpm => f.write_str("tpmstate0"),
            Self::Root => f.write_str("rootfs"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_keys_of_volumes_are_slots() {
        for text in ["ide2", "sata0", "scsi30", "virtio15", "efidisk0", "tpmstate0", "rootfs", "mp255", "unused3"] {
            assert_eq!(Slot::parse(text).unwrap().to_string(), text);
        }
        for text in ["", "scsihw", "scsi", "scsi01", "scsi1x", "virtiofs0", "net0", "efidisk1", "rootfs0", "mp256"] {
            assert!(Slot::parse(text).is_err(), "{text}");
        }
    }
}
