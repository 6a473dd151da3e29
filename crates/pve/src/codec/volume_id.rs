use std::fmt;

use super::{ParseError, Vmid, parsed_from_text};

/// `<storage>:<name>`, such as `local:iso/debian.iso` or `local-lvm:vm-100-disk-0`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VolumeId {
    storage: String,
    name: String,
}

const FILE_CONTENT_TYPES: [&str; 5] = ["backup", "import", "iso", "snippets", "vztmpl"];

impl VolumeId {
    /// Reads a volume id. A path on the node is not one.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let is_storage = |storage: &str| {
            storage.starts_with(|c: char| c.is_ascii_alphabetic())
                && storage.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        match text.split_once(':') {
            Some((storage, name)) if is_storage(storage) && !name.is_empty() && !name.contains(char::is_control) => {
                Ok(Self { storage: storage.to_owned(), name: name.to_owned() })
            }
            _ => Err(ParseError::new(text, "a volume id, such as local:iso/debian.iso")),
        }
    }

    /// The storage's name.
    pub fn storage(&self) -> &str {
        &self.storage
    }

    /// All that follows the colon.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The last part of the name.
    pub fn file_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    /// The content type of a file, such as `iso`. A guest's volume has none in its name.
    pub fn content_type(&self) -> Option<&str> {
        self.name.split_once('/').map(|(folder, _)| folder).filter(|folder| FILE_CONTENT_TYPES.contains(folder))
    }

    /// The guest that owns the volume. For a linked clone that is the clone, not its base.
    pub fn owner_vmid(&self) -> Option<Vmid> {
        if self.content_type().is_some() {
            return None;
        }
        // On a file storage the folder decides, whatever the file is called.
        if let Some(vmid) = self.name.rsplit('/').nth(1).and_then(|folder| folder.parse().ok()) {
            return Some(vmid);
        }
        let rest =
            ["vm-", "base-", "subvol-", "basevol-"].iter().find_map(|kind| self.file_name().strip_prefix(kind))?;
        rest.split_once('-')?.0.parse().ok()
    }
}

parsed_from_text!(VolumeId);

impl fmt::Display for VolumeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.storage, self.name)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_name_tells_the_owner() {
        for (text, owner) in [
            ("lvm:vm-100-disk-0", Some(100)),
            ("zfs:base-900-disk-0/vm-100-disk-0", Some(100)),
            ("zfs:subvol-200-disk-1", Some(200)),
            ("dir:900/base-900-disk-0.raw/100/vm-100-disk-0.qcow2", Some(100)),
            ("dir:9999/vm-100-data.raw", Some(9999)),
            ("dir:iso/vm-100-disk-0.iso", None),
            ("lvm:8", None),
        ] {
            assert_eq!(VolumeId::parse(text).unwrap().owner_vmid(), owner.map(Vmid::new), "{text}");
        }
        assert!(VolumeId::parse("/dev/disk/by-path/pci-0000:00").is_err());
    }

    proptest! {
        #[test]
        fn whatever_parses_prints_the_same(text in "[a-z]{0,3}:(iso/|vm-|[0-9]|/|-|é){0,9}|\\PC*") {
            if let Ok(volume) = VolumeId::parse(&text) {
                prop_assert!(volume.owner_vmid().is_none() || volume.content_type().is_none());
                prop_assert_eq!(volume.to_string(), text);
            }
        }
    }
}
