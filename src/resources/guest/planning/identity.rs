//! Telling a guest from a later one with the same vmid.

use pve::Guest;
use tfplug::Diagnostic;

use crate::table::Record;

const UUID_NOTE: &str = "uuid";
const MACS_NOTE: &str = "macs";
const HOSTNAME_NOTE: &str = "hostname";
const ROOT_NOTE: &str = "root";
/// The node on which a container was last seen, and the last task that had destroyed a guest of its vmid there by then.
pub const HISTORY_NOTE: &str = "history";
const NOTES: [&str; 5] = [UUID_NOTE, MACS_NOTE, HOSTNAME_NOTE, ROOT_NOTE, HISTORY_NOTE];

#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub uuid: String,
    /// In upper case.
    pub macs: Vec<String>,
    /// A container's host name and root volume. Either can change, and a stranger can have both.
    pub traits: Option<(String, String)>,
}

/// What the node's tasks say of a container's vmid since it was last seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum History {
    Unbroken,
    Destroyed,
    /// It was destroyed, and then a backup was restored under its vmid.
    Restored,
    Unknown,
}

impl Identity {
    pub fn recorded(record: &Record) -> Option<Self> {
        let note = |name: &str| record.notes.get(name).cloned();
        let macs = note(MACS_NOTE)?.split(',').filter(|mac| !mac.is_empty()).map(str::to_owned).collect();
        Some(Self { uuid: note(UUID_NOTE)?, macs, traits: note(HOSTNAME_NOTE).zip(note(ROOT_NOTE)) })
    }

    pub fn note_in(&self, record: &mut Record) {
        record.notes.insert(UUID_NOTE.to_owned(), self.uuid.to_lowercase());
        record.notes.insert(MACS_NOTE.to_owned(), self.macs.join(","));
        if let Some((hostname, root)) = self.traits.clone() {
            record.notes.extend([(HOSTNAME_NOTE.to_owned(), hostname), (ROOT_NOTE.to_owned(), root)]);
        }
    }

    pub fn forget(record: &mut Record) {
        record.notes.retain(|note, _| !NOTES.contains(&note.as_str()));
    }

    /// Gives one record the identity in another.
    pub fn copy(from: &Record, to: &mut Record) {
        Self::forget(to);
        to.notes.extend(NOTES.iter().filter_map(|note| Some(((*note).to_owned(), from.notes.get(*note)?.clone()))));
    }

    /// Without what an update may change on the way.
    pub fn marks(&self) -> Self {
        Self { traits: None, ..self.clone() }
    }

    /// A restore or a rollback keeps the uuid or a MAC, and so is the same guest.
    pub fn shares_a_mark(&self, other: &Self) -> bool {
        (!self.uuid.is_empty() && self.uuid.eq_ignore_ascii_case(&other.uuid))
            || self.macs.iter().any(|mac| other.macs.contains(mac))
    }

    pub fn is_stranger(&self, known: &Self, history: History) -> bool {
        let had_a_mark = !known.uuid.is_empty() || !known.macs.is_empty();
        let traits = self.traits.as_ref().zip(known.traits.as_ref());
        let (is_renamed, has_another_root) =
            traits.map_or((false, false), |(own, known)| (own.0 != known.0, own.1 != known.1));
        !self.shares_a_mark(known)
            && match history {
                History::Destroyed => true,
                History::Restored => had_a_mark || is_renamed,
                // A node keeps only its last few thousand tasks.
                History::Unbroken => had_a_mark && is_renamed && has_another_root,
                History::Unknown => had_a_mark || (is_renamed && (has_another_root || !self.macs.is_empty())),
            }
    }
}

/// `cure` follows the advice to remove the resource from the state.
pub fn stranger(Guest { kind, vmid, node, .. }: &Guest, cure: &str) -> Diagnostic {
    Diagnostic::error(
        format!("vmid {vmid} now belongs to a different {kind}"),
        format!(
            "The {kind} on node {node} has neither the identity nor any MAC address of the one in the state, so it is \
             never changed or deleted. Remove this resource from the state with `state rm`. {cure}"
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stranger_shares_neither_uuid_nor_mac() {
        let identity = |uuid: &str, mac: &str| Identity { uuid: uuid.into(), macs: vec![mac.into()], traits: None };
        let mut record = Record::default();
        assert!(Identity::recorded(&record).is_none());
        identity("a", "A").note_in(&mut record);
        let is_stranger = |found: Identity| found.is_stranger(&Identity::recorded(&record).unwrap(), History::Unknown);
        assert_eq!([identity("A", "B"), identity("b", "A"), identity("b", "B")].map(is_stranger), [false, false, true]);
    }

    #[test]
    fn a_container_without_a_card_is_known_by_its_history() {
        let named =
            |name: &str| Identity { traits: Some((name.into(), "lvm:vm-1-disk-0".into())), ..Identity::default() };
        let verdicts = |name| {
            [History::Unbroken, History::Restored, History::Destroyed]
                .map(|history| named(name).is_stranger(&named("a"), history))
        };
        assert_eq!([verdicts("a"), verdicts("b")], [[false, false, true], [false, true, true]]);
    }
}
