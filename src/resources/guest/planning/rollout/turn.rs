//! The line in a guest's notes that says that its turn has begun and not ended.
//!
//! It is in Proxmox and not in the state, since it must outlive a killed run, and the other guests' updates must see it.
//! Whoever may edit the notes can forge it. So it holds no command, and names only volumes that the guest has already.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, digest};
use pve::{Slot, Vmid};
use serde::{Deserialize, Serialize};

use crate::table::Keys;

const LEAD: &str = "Ferrox has not finished this guest's turn in a rollout. ";
/// The key with the ids of cloud-init's files, which change together with the volumes.
pub const SNIPPETS: &str = "cicustom";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    /// A clone inherits the line, and is not meant by it.
    pub vmid: u32,
    pub group: String,
    /// Whether the guest is to run afterwards.
    pub is_serving: bool,
    /// The [`fingerprint`] of its `ready_command`.
    pub check: String,
    /// The config keys that may be waiting for its restart.
    pub keys: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub swap: Option<Swap>,
}

/// How far a rebuild has got. Each part is written before the step that it describes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Swap {
    /// The guest in which the new volumes are made.
    pub scratch: u32,
    /// The numbers of the `unusedN` under which they arrive.
    pub arrivals: Vec<u8>,
    /// By config key, the old text and the new volume.
    pub drives: BTreeMap<String, (String, String)>,
    /// The old text of [`SNIPPETS`].
    pub snippets: Option<String>,
}

pub fn fingerprint(command: &[String]) -> String {
    hex::encode(&digest(&SHA256, command.join("\0").as_bytes()).as_ref()[..4])
}

/// The volume in a drive's text.
pub fn volume_of(text: &str) -> &str {
    let first = text.split(',').next().unwrap_or_default();
    first.strip_prefix("file=").or(first.strip_prefix("volume=")).unwrap_or(first)
}

/// The `unusedN` of a config that holds a volume.
pub fn unused_key(config: &Keys, volume: &str) -> Option<Slot> {
    config.numbered("unused").find(|(_, other)| *other == volume).map(|(number, _)| Slot::Unused(number))
}

/// The highest numbers are those that Proxmox itself would use last.
pub fn free_unused_numbers(config: &Keys) -> impl Iterator<Item = u8> {
    (0..=u8::MAX).rev().filter(|number| config.get(Slot::Unused(*number).to_string()).is_none())
}

impl Turn {
    /// Takes the line out of the notes. Returns what is left of those, if anything.
    pub fn split(notes: &str, vmid: Vmid) -> (Option<String>, Option<Self>) {
        let parse = |line: &str| serde_json::from_str::<Self>(line.strip_prefix(LEAD)?).ok();
        if !notes.lines().any(|line| parse(line).is_some()) {
            return (Some(notes.to_owned()), None);
        }
        let rest = Vec::from_iter(notes.lines().filter(|line| parse(line).is_none())).join("\n");
        let turn = notes.lines().filter_map(parse).find(|turn| turn.vmid == vmid.get());
        (Some(rest.trim_end().to_owned()).filter(|rest| !rest.is_empty()), turn)
    }

    pub fn added_to(&self, notes: Option<&str>) -> String {
        let line = format!("{LEAD}{}", serde_json::to_string(self).unwrap_or_default());
        notes.map_or(line.clone(), |notes| format!("{}\n\n{line}", notes.trim_end()))
    }
}

impl Swap {
    /// The keys that hold their new volume, each with its old text.
    fn swapped<'a>(&'a self, config: &'a Keys) -> impl Iterator<Item = (&'a String, &'a String)> {
        let has_it =
            |key: &String, new: &str| key.parse::<Slot>().is_ok() && config.get(key).map(volume_of) == Some(new);
        self.drives.iter().filter(move |(key, (_, new))| has_it(key, new)).map(|(key, (old, _))| (key, old))
    }

    /// The texts that put the old system back. There are none before the swap, or once an old volume has been freed.
    pub fn way_back(&self, config: &Keys) -> BTreeMap<String, Option<String>> {
        let mut texts = BTreeMap::from_iter(self.swapped(config).map(|(key, old)| (key.clone(), Some(old.clone()))));
        if texts.is_empty() || self.swapped(config).any(|(_, old)| unused_key(config, volume_of(old)).is_none()) {
            return BTreeMap::new();
        }
        if config.get(SNIPPETS) != self.snippets.as_deref() {
            texts.insert(SNIPPETS.to_owned(), self.snippets.clone());
        }
        texts
    }

    /// The unused volumes of the system that is not in place: the old ones after the swap, and else the new ones.
    pub fn leftovers(&self, config: &Keys) -> Vec<Slot> {
        if self.drives.is_empty() {
            let arrived = self.arrivals.iter().map(|number| Slot::Unused(*number));
            return arrived.filter(|slot| config.get(slot.to_string()).is_some()).collect();
        }
        let other = |(key, (old, new)): (&String, &(String, String))| match config.get(key).map(volume_of)? {
            held if held == new => unused_key(config, volume_of(old)),
            held if held == volume_of(old) => unused_key(config, new),
            _ => None,
        };
        self.drives.iter().filter_map(other).collect()
    }

    /// The config as it will be once the unfinished rebuild has been taken back.
    pub fn undone(&self, config: &Keys) -> Keys {
        let mut undone = config.clone();
        self.leftovers(config).into_iter().for_each(|slot| drop(undone.remove(slot.to_string())));
        self.way_back(config).into_iter().for_each(|(key, text)| undone.put(key, text));
        undone
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_leaves_the_notes_as_they_were_and_means_only_its_own_guest() {
        let turn = Turn { vmid: 100, group: "a".into(), ..Turn::default() };
        let notes = turn.added_to(Some("one\n\ntwo")) + "\n";
        assert_eq!(Turn::split(&notes, Vmid::new(100)), (Some("one\n\ntwo".into()), Some(turn.clone())));
        assert_eq!(Turn::split(&turn.added_to(None), Vmid::new(101)), (None, None));
    }

    #[test]
    fn a_forged_line_cannot_attach_what_the_guest_does_not_have() {
        let drives = [("scsi0".to_owned(), ("/dev/sda".to_owned(), "a:vm-100-disk-0".to_owned()))].into();
        let config = Keys::from_iter([("scsi0", "a:vm-100-disk-0,size=1G"), ("unused0", "a:vm-100-disk-1")]);
        assert_eq!(Swap { drives, ..Swap::default() }.undone(&config), config);
    }
}
