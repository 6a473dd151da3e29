//! What a refresh stores beside the state, so that a plan and its apply judge by the same facts.

use std::collections::{BTreeMap, BTreeSet};

use pve::{Size, Slot, Vmid, VolumeId};
use serde::{Deserialize, Serialize};

use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::{size_in, storage_in, volume_in};
use crate::resources::guest::planning::rollout::turn::Turn;
use crate::resources::guest::planning::safeguards::skipped_by_backup;
use crate::table::{Edit, Keys, Record};

const NOTE: &str = "facts";
/// The sub-keys that say which volume a key holds.
const VOLUME_FIELDS: [&str; 5] = ["storage", "volume", "source", "volid", "slot"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// `None` in a state that no refresh of this release has seen.
    pub vmid: Option<u32>,
    pub is_running: bool,
    pub is_protected: bool,
    /// The keys of the view that hold data, cut down to [`VOLUME_FIELDS`] and any size with a fraction.
    volumes: BTreeMap<String, String>,
    /// The volumes that are set aside as `unusedN`.
    pub unused: Vec<String>,
    pub has_snapshots: bool,
    /// By key, the volumes that came from the template. `None` if the guest was not seen being cloned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cloned: Option<BTreeMap<String, String>>,
    /// The `backup_on_destroy` of the state, which is the one that a destroy would see.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup_storage: Option<String>,
    /// The volumes that a backup leaves out, each after its key's name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped_by_backup: Vec<(String, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unfinished_turn: Option<Turn>,
    pub surroundings: Surroundings,
    pub pending: Pending,
}

/// What decides how a guest can migrate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Surroundings {
    pub storages: BTreeMap<String, StorageFacts>,
    /// The PCI mappings that can follow a running VM.
    pub live_mappings: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StorageFacts {
    pub kind: String,
    pub is_shared: bool,
    /// Empty if every node has it.
    pub nodes: Vec<String>,
}

/// The changes that a running guest takes only at its next start.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pending {
    /// The config for which `keys` holds.
    pub digest: Option<String>,
    pub keys: Vec<String>,
    /// By its place in the view, the config key of each change that no saved apply has made. A killed one may have.
    pub unrecorded: BTreeMap<String, String>,
    /// By config key, the place of each such change that removes what the configuration had.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub removals: BTreeMap<String, String>,
}

impl Pending {
    /// `drift` leads from the last state to `view`, and `owned` is what the configuration owned of that state.
    pub fn note_drift(&mut self, drift: &[Edit], view: &Keys, owned: &Keys) {
        for edit in drift.iter().filter(|edit| edit.is_change()) {
            let key = Key::of(&edit.place.key);
            self.unrecorded.insert(place_of(edit), key.name_in(view));
            if edit.text.is_none() && owned.at(&edit.place).is_some() {
                // The view no longer tells which slot a removed mount had.
                let is_vacant = |name: &str| name.starts_with("mp") && Key::named(view, name).is_none();
                let is_its = |name: &&String| **name == key.name_in(view) || (key.is_mount() && is_vacant(name));
                self.removals.extend(self.keys.iter().filter(is_its).map(|name| (name.clone(), place_of(edit))));
            }
        }
    }

    /// The keys whose unrecorded change is what these edits of the configuration ask for.
    pub fn asked_for(&self, written: &[Edit]) -> Vec<String> {
        let places = Vec::from_iter(written.iter().filter(|edit| edit.is_change()).map(place_of));
        let set = places.iter().filter_map(|place| self.unrecorded.get(place));
        // The place of a whole key is the start of its sub-keys' places.
        let removed =
            self.removals.iter().filter(|(_, removed)| !places.iter().any(|place| place.starts_with(*removed)));
        set.chain(removed.map(|(key, _)| key)).cloned().collect()
    }
}

pub fn place_of(edit: &Edit) -> String {
    format!("{} {}", edit.place.key, edit.place.sub_key.unwrap_or_default())
}

impl Facts {
    pub fn of(record: &Record) -> Self {
        record.notes.get(NOTE).and_then(|note| serde_json::from_str(note).ok()).unwrap_or_default()
    }

    pub fn edit(record: &mut Record, change: impl FnOnce(&mut Self)) {
        let mut facts = Self::of(record);
        change(&mut facts);
        record.notes.insert(NOTE.to_owned(), serde_json::to_string(&facts).unwrap_or_default());
    }

    pub fn take_from(&mut self, vmid: Vmid, view: &Keys) {
        let mut volumes = Keys::default();
        for key in Key::all_in(view).filter(|key| key.holds_data()) {
            VOLUME_FIELDS.iter().for_each(|field| volumes.put_sub(key, field, view.sub(key, field).as_deref()));
        }
        for key in
            Key::all_in(view).filter(|key| size_in(view, *key).is_some_and(|size| size.exact_gib().fract() != 0.0))
        {
            if key.holds_data() {
                volumes.put_sub(key, "size", view.sub(key, "size").as_deref());
            }
        }
        self.volumes = volumes.iter().map(|(key, text)| (key.to_owned(), text.to_owned())).collect();
        let unused = view.iter().filter(|(key, _)| matches!(Key::of(key), Key::Unused(_)));
        self.unused = unused.map(|(_, volume)| volume.to_owned()).collect();
        // A volume that has moved is the same one. One that was set aside for another is not the template's any more.
        for cloned in self.cloned.iter_mut() {
            cloned.retain(|key, old| {
                let is_own = |volume: &String| VolumeId::parse(volume).is_ok_and(|id| id.owner_vmid() == Some(vmid));
                let held = volume_in(view, Key::of(key)).filter(is_own).filter(|_| !self.unused.contains(old));
                held.map(|held| *old = held).is_some()
            });
        }
        self.skipped_by_backup = skipped_by_backup(vmid, view);
        self.has_snapshots = view.get("parent").is_some();
        (self.vmid, self.is_running, self.is_protected) =
            (Some(vmid.get()), view.is_on(Key::Started), view.is_on("protection"));
    }

    /// The size of a volume, if that is no whole number of GiB.
    pub fn size_of(&self, key: Key<'_>) -> Option<Size> {
        size_in(&Keys::from_iter(self.volumes.clone()), key)
    }

    /// Adds to the view of a state what its attributes do not hold.
    pub fn complete(&self, view: &mut Keys) {
        let volumes = Keys::from_iter(self.volumes.clone());
        for (key, field) in Key::all_in(&volumes).flat_map(|key| VOLUME_FIELDS.map(|field| (key, field))) {
            view.put_sub(key, field, view.sub(key, field).or(volumes.sub(key, field)).as_deref());
        }
        // Without facts, any slots will do that tell the mounts apart.
        let known = view.clone();
        let unplaced =
            Key::all_in(&known).filter(|key| matches!(key, Key::Mount(_)) && known.sub(*key, "slot").is_none());
        for (key, number) in unplaced.zip((0..=u8::MAX).rev()) {
            view.put_sub(key, "slot", Some(&Slot::Mount(number).to_string()));
        }
        for (key, is_on) in [
            (Key::Started, self.is_running),
            (Key::Setting("protection"), self.is_protected),
            (Key::Setting("parent"), self.has_snapshots),
        ] {
            if is_on && view.get(key).is_none() {
                view.set(key, "1");
            }
        }
    }
}

impl Surroundings {
    pub const UNKNOWN: &Self = &Self { storages: BTreeMap::new(), live_mappings: BTreeSet::new() };

    /// The part that bears on one guest.
    pub fn of_guest(&self, view: &Keys) -> Self {
        let storages = Key::all_in(view).filter_map(|key| storage_in(view, key));
        let mappings = Key::all_in(view).filter_map(|key| view.sub(key, "mapping").filter(|_| key.is_host_device()));
        Self {
            storages: storages.filter_map(|name| Some((name.clone(), self.storages.get(&name)?.clone()))).collect(),
            live_mappings: mappings.filter(|name| self.live_mappings.contains(name)).collect(),
        }
    }

    /// Whether the node is known not to have the storage.
    pub fn lacks(&self, node: &str, storage: &str) -> bool {
        self.storages
            .get(storage)
            .is_some_and(|facts| !facts.nodes.is_empty() && facts.nodes.iter().all(|other| other != node))
    }

    /// `None` for a storage that the caller cannot see.
    pub fn is_shared(&self, storage: &str) -> Option<bool> {
        self.storages.get(storage).map(|facts| facts.is_shared)
    }
}
