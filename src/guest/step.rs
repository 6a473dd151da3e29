//! What can be done to a guest, and the pure planner that orders it.

use std::collections::BTreeMap;

use pve::Size;
use tfplug::Diagnostic;

use super::model::{Hardware, POOL};
use super::settings::Image;
use crate::table::{Edit, Keys};

/// One call, with its task. It can hold a password, so it is never logged.
#[derive(Clone, PartialEq, Eq)]
#[cfg_attr(test, derive(Debug))]
pub enum Step {
    Configure(Patch),
    /// Fills a new disk from a file that only its path on the node can name.
    ImportFile {
        slot: String,
        file: String,
        drive: String,
    },
    Move {
        slot: String,
        storage: String,
        format: Option<String>,
    },
    Resize {
        slot: String,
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
}

/// Changes to the config, in Proxmox's own keys.
#[derive(Clone, Default, PartialEq, Eq)]
#[cfg_attr(test, derive(Debug))]
pub struct Patch {
    pub set: BTreeMap<String, String>,
    pub delete: Vec<String>,
    /// Whether it allocates or plugs in a device, and so may outlast a request.
    pub is_slow: bool,
}

impl Patch {
    pub fn into_step(self) -> Option<Step> {
        (!self.set.is_empty() || !self.delete.is_empty()).then_some(Step::Configure(self))
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.set.keys().chain(&self.delete)
    }
}

impl Step {
    /// The config keys that it writes.
    pub fn keys(&self) -> Vec<String> {
        match self {
            Self::Configure(patch) => patch.keys().cloned().collect(),
            Self::ImportFile { slot, .. } => vec![slot.clone()],
            Self::MapIds(_) => vec![super::container::ID_MAPS.to_owned()],
            _ => Vec::new(),
        }
    }

    /// Completes "Could not ...".
    pub fn describe(&self) -> String {
        match self {
            Self::Configure(_) => "configure".to_owned(),
            Self::ImportFile { slot, file, .. } => format!("import {file} as {slot} of"),
            Self::Move { slot, storage, .. } => format!("move {slot} to {storage} for"),
            Self::Resize { slot, size } => format!("grow {slot} to {size} for"),
            Self::Migrate { .. } => "migrate".to_owned(),
            Self::Pool { .. } => "change the pool of".to_owned(),
            Self::MapIds(_) => "write the id maps of".to_owned(),
            Self::Template => "make a template of".to_owned(),
        }
    }
}

pub struct Goal<'a> {
    pub vmid: u32,
    pub live: &'a Keys,
    pub wanted: Keys,
    pub images: &'a BTreeMap<String, Image>,
}

impl<'a> Goal<'a> {
    pub fn new(vmid: u32, live: &'a Keys, edits: &[Edit], images: &'a BTreeMap<String, Image>) -> Self {
        let mut wanted = live.clone();
        let is_from_nothing = live.iter().next().is_none();
        for edit in edits {
            if is_from_nothing { edit.write(&mut wanted) } else { edit.apply(&mut wanted) }
        }
        Self { vmid, live, wanted, images }
    }

    pub fn changes(&self, key: &str) -> bool {
        self.live.get(key) != self.wanted.get(key)
    }

    /// Everything that is left to do, in order.
    pub fn steps(&self, hardware: &dyn Hardware) -> Result<Vec<Step>, Diagnostic> {
        let mut steps = self.around_protection(hardware.steps(self)?);
        if self.changes(POOL) {
            let pool = |view: &Keys| view.get(POOL).map(str::to_owned);
            steps.push(Step::Pool { from: pool(self.live), to: pool(&self.wanted) });
        }
        match (self.live.is_on("template"), self.wanted.is_on("template")) {
            (false, true) => steps.push(Step::Template),
            (true, false) => {
                let cure = "Proxmox cannot undo that. Keep `template = true` and clone it, or apply with `-replace`.";
                return Err(
                    Diagnostic::error(format!("{} {} is a template", hardware.kind(), self.vmid), cure).at("template")
                );
            }
            _ => {}
        }
        Ok(steps)
    }

    /// A protected guest's volumes cannot change, not even in the write that lifts the protection.
    fn around_protection(&self, mut steps: Vec<Step>) -> Vec<Step> {
        let mut own = Patch::default();
        for step in &mut steps {
            if let Step::Configure(patch) = step {
                own.set.extend(patch.set.remove_entry("protection"));
                own.delete.extend(patch.delete.extract_if(.., |key| key == "protection"));
            }
        }
        steps.retain(|step| !matches!(step, Step::Configure(patch) if patch.keys().next().is_none()));
        let position = if self.wanted.is_on("protection") { steps.len() } else { 0 };
        steps.splice(position..position, own.into_step());
        steps
    }

    /// Why a running guest must be off for these steps, if it must.
    pub fn needs_power_off(&self, hardware: &dyn Hardware, steps: &[Step]) -> Option<String> {
        steps.iter().find_map(|step| hardware.needs_power_off(self, step))
    }
}
