//! The volumes that a guest's config names, in any of its sections.

use std::collections::BTreeMap;

use aws_lc_rs::digest;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;

use crate::{Guest, Params, PropertyString, Result, Slot, VolumeId, lenient};

/// One place in which a config names a volume.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reference {
    /// The volume.
    pub volume: VolumeId,
    /// How the guest holds it.
    pub hold: Hold,
}

/// How a guest holds a volume.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hold {
    /// It is attached, or will be from the next start.
    Attached,
    /// It is attached until the next start.
    UntilRestart,
    /// The snapshot of this name has it.
    Snapshot(String),
    /// It is listed as an unused disk.
    Unused,
}

fn reference(key: &str, text: &Value, hold: Hold) -> Option<Reference> {
    let slot = Slot::parse(key).ok();
    let drive =
        PropertyString::parse(text.as_str().filter(|_| slot.is_some() || key == "vmstate")?, Some("file")).ok()?;
    let volume = VolumeId::parse(drive.get("file").or(drive.get("volume"))?).ok()?;
    Some(Reference { volume, hold: if matches!(slot, Some(Slot::Unused(_))) { Hold::Unused } else { hold } })
}

fn in_entry(entry: &Value) -> impl Iterator<Item = Reference> {
    let key = entry["key"].as_str().unwrap_or_default();
    let is_going = entry.get("pending").or(entry.get("delete")).is_some();
    let in_force = reference(key, &entry["value"], if is_going { Hold::UntilRestart } else { Hold::Attached });
    reference(key, &entry["pending"], Hold::Attached).into_iter().chain(in_force)
}

/// A config's digest is the SHA-1 of its file. If the values in force add up to it, the file has no room for a snapshot.
/// A missing `parent` would prove nothing, since a guest can outlive the snapshot that it came from.
fn is_the_whole_file(entries: &[Value]) -> bool {
    const ESCAPED_IN_NOTES: &AsciiSet = &CONTROLS.add(b':').add(b'%');
    let in_force = |entry: &Value| lenient::as_text(&entry["key"]).zip(lenient::as_text(&entry["value"]));
    let mut values = BTreeMap::from_iter(entries.iter().filter_map(in_force));
    let (digest, notes) = (values.remove("digest"), values.remove("description").unwrap_or_default());
    let notes = notes.lines().map(|line| format!("#{}\n", utf8_percent_encode(line, ESCAPED_IN_NOTES)));
    let file: String = notes.chain(values.iter().map(|(key, text)| format!("{key}: {text}\n"))).collect();
    digest == Some(hex::encode(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, file.as_bytes())))
}

impl Guest {
    /// The names of its snapshots.
    pub async fn snapshot_names(&self) -> Result<Vec<String>> {
        Ok(self.snapshots().await?.into_iter().map(|snapshot| snapshot.name).collect())
    }

    /// The volumes in force, those that wait for the next start, and those of each snapshot.
    pub async fn references(&self) -> Result<Vec<Reference>> {
        let entries: Vec<Value> = self.client.get(self.path("pending"), ()).await?;
        let mut references = Vec::from_iter(entries.iter().flat_map(in_entry));
        if is_the_whole_file(&entries) {
            return Ok(references);
        }
        for name in self.snapshot_names().await? {
            let config: Value = self.client.get(self.path("config"), Params::new().with("snapshot", &name)).await?;
            let keys = config.as_object().into_iter().flatten();
            references.extend(keys.filter_map(|(key, text)| reference(key, text, Hold::Snapshot(name.clone()))));
        }
        Ok(references)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_digest_tells_whether_the_file_has_another_section() {
        let entries = |digest: &str| {
            let values = json!({"name": "x", "description": "a: b\n", "cores": 2, "digest": digest});
            Vec::from_iter(values.as_object().unwrap().iter().map(|(key, value)| json!({"key": key, "value": value})))
        };
        assert!(is_the_whole_file(&entries("4b9100ae18c87433183df1e1fd276e5223e4152c")));
        // The same file, with the section `[old]` at its end.
        assert!(!is_the_whole_file(&entries("3aa06237488ad35f7f60ddeee38bd703f6d2c34e")));
    }

    #[test]
    fn only_a_drive_names_a_volume_and_a_pending_one_names_two() {
        let holds = |entry: Value| Vec::from_iter(in_entry(&entry).map(|found| (found.volume.to_string(), found.hold)));
        assert_eq!(holds(json!({"key": "description", "value": "lvm:vm-1-a"})), []);
        assert_eq!(
            holds(json!({"key": "mp0", "value": "mp=/a,volume=lvm:vm-1-a"})),
            [("lvm:vm-1-a".into(), Hold::Attached)]
        );
        assert_eq!(
            holds(json!({"key": "sata0", "value": "lvm:vm-1-a,size=1G", "pending": "lvm:vm-1-b"})),
            [("lvm:vm-1-b".into(), Hold::Attached), ("lvm:vm-1-a".into(), Hold::UntilRestart)]
        );
    }
}
