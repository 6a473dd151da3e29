//! What can be done to a guest, and the pure planner that orders it.

pub mod migration;
pub mod refusals;

use std::collections::BTreeMap;

use pve::guest::{ConfigPatch, MoveOptions};
use pve::{Size, Slot, Vmid, VolumeId};
use tfplug::Diagnostic;

use super::contract::facts::Surroundings;
use super::key::{Key, RAW_LINES};
use super::model::Hardware;
use super::rollout::turn::Turn;
use super::settings::Image;
use crate::table::{Edit, Keys};

/// One call, with its task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Configure(ConfigPatch),
    /// Fills a new disk from a file that only its path on the node can name.
    ImportFile {
        slot: Slot,
        file: String,
        drive: String,
    },
    Move {
        slot: Slot,
        to: MoveOptions,
    },
    Resize {
        slot: Slot,
        size: Size,
    },
    /// `storages` maps each source storage that changes to its target.
    Migrate {
        node: String,
        storages: BTreeMap<String, String>,
    },
    Pool {
        from: Option<String>,
        to: Option<String>,
    },
    Template,
    /// Replaces the `lxc.idmap` lines of a container, for which the API has no call.
    MapIds(Vec<String>),
    /// Replaces a container's other `lxc.*` lines.
    WriteRawLines(Vec<String>),
    /// Writes or removes the line of a turn in the notes, together with a patch.
    Mark {
        turn: Option<Turn>,
        patch: ConfigPatch,
    },
    /// Hands a volume to another guest.
    Give {
        slot: Slot,
        to: (Vmid, Slot),
    },
}

impl Step {
    /// The write of a patch, unless it is empty.
    pub fn configuring(patch: ConfigPatch) -> Option<Self> {
        (!patch.is_empty()).then_some(Self::Configure(patch))
    }

    /// The config keys that it writes.
    pub fn keys(&self) -> Vec<String> {
        match self {
            Self::Configure(patch) => patch.keys().cloned().collect(),
            Self::ImportFile { slot, .. } => vec![slot.to_string()],
            Self::MapIds(_) => vec![Key::IdMaps.name()],
            Self::WriteRawLines(_) => vec![RAW_LINES.to_owned()],
            _ => Vec::new(),
        }
    }

    /// Completes "Could not ...".
    pub fn describe(&self) -> String {
        match self {
            Self::Configure(_) => "configure".to_owned(),
            Self::Mark { .. } => "record the turn of".to_owned(),
            Self::Give { slot, .. } => format!("take {slot} from"),
            Self::ImportFile { slot, file, .. } => format!("import {file} as {slot} of"),
            Self::Move { slot, to } => format!("move {slot} to {} for", to.storage),
            Self::Resize { slot, size } => format!("grow {slot} to {size} for"),
            Self::Migrate { .. } => "migrate".to_owned(),
            Self::Pool { .. } => "change the pool of".to_owned(),
            Self::MapIds(_) => "write the id maps of".to_owned(),
            Self::WriteRawLines(_) => "write the `lxc_config` of".to_owned(),
            Self::Template => "make a template of".to_owned(),
        }
    }
}

/// A guest's view as it is, and as the edits want it.
pub struct Goal<'a> {
    /// `None` for a guest that does not exist yet.
    pub vmid: Option<Vmid>,
    pub live: &'a Keys,
    pub wanted: Keys,
    pub images: &'a BTreeMap<Slot, Image>,
    pub surroundings: &'a Surroundings,
}

impl<'a> Goal<'a> {
    pub fn new(vmid: Option<Vmid>, live: &'a Keys, edits: &[Edit], images: &'a BTreeMap<Slot, Image>) -> Self {
        let mut wanted = live.clone();
        let is_from_nothing = live.iter().next().is_none();
        for edit in edits {
            if is_from_nothing { edit.write(&mut wanted) } else { edit.apply(&mut wanted) }
        }
        Self { vmid, live, wanted, images, surroundings: Surroundings::UNKNOWN }
    }

    pub fn within(self, surroundings: &'a Surroundings) -> Self {
        Self { surroundings, ..self }
    }

    /// "VM 100".
    pub fn name(&self, hardware: &dyn Hardware) -> String {
        self.vmid.map_or_else(|| format!("The {}", hardware.kind()), |vmid| format!("{} {vmid}", hardware.kind()))
    }

    /// The keys whose text is to change, with the new text; `None` for one that is to go.
    pub fn changed_keys(&self) -> impl Iterator<Item = (Key<'_>, Option<&str>)> {
        self.live.changes_to(&self.wanted).map(|(key, text)| (Key::of(key), text))
    }

    /// The node to migrate to, if that changes.
    pub fn new_node(&self) -> Option<&str> {
        self.wanted.get(Key::Node).filter(|_| self.changes(Key::Node))
    }

    /// Whether the volume bears this guest's vmid. `None` if it bears none, as a device or a file does.
    pub fn owns(&self, volume: &str) -> Option<bool> {
        VolumeId::parse(volume).ok()?.owner_vmid().map(|owner| Some(owner) == self.vmid)
    }

    pub fn changes(&self, key: Key<'_>) -> bool {
        self.live.get(key) != self.wanted.get(key)
    }

    /// Everything that is left to do, in order.
    pub fn steps(&self, hardware: &dyn Hardware) -> Result<Vec<Step>, Diagnostic> {
        let steps = match self.new_node() {
            Some(node) => migration::steps(self, hardware, node)?,
            None => hardware.steps(self)?,
        };
        refusals::check(self, hardware, &steps)?;
        let mut steps = self.around_protection(steps);
        if self.changes(Key::Pool) {
            let pool = |view: &Keys| view.get(Key::Pool).map(str::to_owned);
            steps.push(Step::Pool { from: pool(self.live), to: pool(&self.wanted) });
        }
        match (self.live.is_on("template"), self.wanted.is_on("template")) {
            (false, true) => steps.push(Step::Template),
            (true, false) => {
                let cure = "Proxmox cannot undo that. Keep `template = true` and clone it, or apply with `-replace`.";
                return Err(Diagnostic::error(format!("{} is a template", self.name(hardware)), cure).at("template"));
            }
            _ => {}
        }
        Ok(steps)
    }

    /// A protected guest's volumes cannot change, not even in the write that lifts the protection.
    fn around_protection(&self, mut steps: Vec<Step>) -> Vec<Step> {
        let mut own = ConfigPatch::default();
        for step in &mut steps {
            if let Step::Configure(patch) = step {
                own.set.extend(patch.set.remove_entry("protection"));
                own.delete.extend(patch.delete.extract_if(.., |key| key == "protection"));
            }
        }
        steps.retain(|step| !matches!(step, Step::Configure(patch) if patch.is_empty()));
        let position = if self.wanted.is_on("protection") { steps.len() } else { 0 };
        steps.splice(position..position, Step::configuring(own));
        steps
    }

    /// Why a running guest must be off for these steps, if it must.
    pub fn needs_power_off(&self, hardware: &dyn Hardware, steps: &[Step]) -> Option<String> {
        steps.iter().find_map(|step| hardware.needs_power_off(self, step))
    }
}

#[cfg(test)]
mod tests {
    use super::super::toy::Toy;
    use super::*;

    fn steps(live: &[(&str, &str)], edits: &[(&str, Option<&str>)]) -> Result<Vec<Step>, Diagnostic> {
        let edits = Vec::from_iter(edits.iter().map(|(key, text)| Edit::of_key(key, *text)));
        Goal::new(Some(Vmid::new(100)), &live.iter().copied().collect(), &edits, &BTreeMap::new()).steps(&Toy)
    }

    #[test]
    fn protection_is_lifted_first_and_set_last() {
        let keys = |steps: Vec<Step>| Vec::from_iter(steps.iter().map(|step| step.keys().concat()));
        let lifted = steps(&[("protection", "1")], &[("cores", Some("2")), ("protection", None)]);
        assert_eq!(keys(lifted.unwrap()), ["protection", "cores"]);
        let set = steps(&[("cores", "1")], &[("protection", Some("1")), ("cores", Some("2"))]);
        assert_eq!(keys(set.unwrap()), ["cores", "protection"]);
    }

    #[test]
    fn a_template_is_made_last_and_never_unmade() {
        let all =
            steps(&[("cores", "1")], &[("template", Some("1")), ("@pool", Some("a")), ("cores", Some("2"))]).unwrap();
        assert!(matches!(all[..], [Step::Configure(_), Step::Pool { .. }, Step::Template]));
        assert_eq!(steps(&[("template", "1")], &[("template", None)]).unwrap_err().summary, "VM 100 is a template");
    }

    #[test]
    fn what_holds_already_is_no_step() {
        assert_eq!(steps(&[("cores", "2")], &[("cores", Some("2")), ("name", None)]).unwrap(), []);
    }
}
