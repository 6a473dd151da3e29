//! Telling a guest from a later one with the same vmid.

use pve::Guest;
use tfplug::Diagnostic;

use crate::table::Record;

const UUID_NOTE: &str = "uuid";
const MACS_NOTE: &str = "macs";

#[derive(Debug, Default)]
pub struct Identity {
    pub uuid: String,
    /// In upper case.
    pub macs: Vec<String>,
}

impl Identity {
    pub fn note_in(&self, record: &mut Record) {
        record.notes.insert(UUID_NOTE.to_owned(), self.uuid.to_lowercase());
        record.notes.insert(MACS_NOTE.to_owned(), self.macs.join(","));
    }

    pub fn forget(record: &mut Record) {
        record.notes.retain(|note, _| note != UUID_NOTE && note != MACS_NOTE);
    }

    /// A restore or a rollback keeps the uuid or a MAC, and so is the same guest.
    fn is_stranger(&self, record: &Record) -> bool {
        let Some((uuid, macs)) = record.notes.get(UUID_NOTE).zip(record.notes.get(MACS_NOTE)) else { return false };
        let was_recognisable = !uuid.is_empty() || !macs.is_empty();
        let shares_a_mac = macs.split(',').any(|mac| self.macs.iter().any(|own| own == mac));
        let shares_the_uuid = !uuid.is_empty() && uuid.eq_ignore_ascii_case(&self.uuid);
        was_recognisable && !shares_the_uuid && !shares_a_mac
    }

    pub fn confirm(&self, guest: &Guest, record: &Record) -> Result<(), Diagnostic> {
        if !self.is_stranger(record) {
            return Ok(());
        }
        let Guest { kind, vmid, node, .. } = guest;
        Err(Diagnostic::error(
            format!("vmid {vmid} now belongs to a different {kind}"),
            format!(
                "The {kind} on node {node} has neither the identity nor any MAC address of the one in the state, so \
                 it is never changed or deleted. Remove this resource from the state with `state rm`. Then import \
                 \"{node}/{vmid}\" to manage that {kind}, or apply to create yours again under another vmid."
            ),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stranger_shares_neither_uuid_nor_mac() {
        let identity = |uuid: &str, mac: &str| Identity { uuid: uuid.into(), macs: vec![mac.into()] };
        let mut record = Record::default();
        assert!(!identity("b", "B").is_stranger(&record), "nothing was recorded");
        identity("a", "A").note_in(&mut record);
        assert!(!identity("A", "B").is_stranger(&record));
        assert!(!identity("b", "A").is_stranger(&record));
        assert!(identity("b", "B").is_stranger(&record));
    }
}
