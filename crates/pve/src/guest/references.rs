//! The volumes that a guest's config names, in any of its sections.

use serde_json::Value;

use crate::{Guest, Params, PropertyString, Result, Slot, VolumeId};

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

impl Guest {
    /// The names of its snapshots.
    pub async fn snapshot_names(&self) -> Result<Vec<String>> {
        Ok(self.snapshots().await?.into_iter().map(|snapshot| snapshot.name).collect())
    }

    /// The volumes in force, those that wait for the next start, and those of each snapshot.
    pub async fn references(&self) -> Result<Vec<Reference>> {
        let (entries, snapshots) =
            tokio::try_join!(self.client.get::<Vec<Value>>(self.path("pending"), ()), self.snapshot_names())?;
        let mut references = Vec::from_iter(entries.iter().flat_map(in_entry));
        for name in snapshots {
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
