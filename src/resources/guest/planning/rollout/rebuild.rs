//! Which changes rebuild a guest in place of replacing it, and which volumes that takes.

use serde::{Deserialize, Serialize};
use tfplug::{Diagnostic, Path, Step, Value};

use crate::resources::guest::planning::attributes::{blocks, is_given};
use crate::resources::guest::planning::contract::facts::Facts;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::volume_in;
use crate::resources::guest::planning::model::{Model, as_if_new};
use crate::resources::guest::planning::state::view_of;
use crate::resources::guest::planning::state::withheld::Leaf;
use crate::table::{Keys, Record, Transition};

const NOTE: &str = "planned rebuild";

/// Keys of the view, by where their new volumes come from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rebuild {
    pub from_template: Vec<String>,
    /// From a disk image, or from a container's archive.
    pub from_images: Vec<String>,
}

fn names_in(path: &Path) -> Vec<&str> {
    path.steps()
        .iter()
        .filter_map(|step| if let Step::Attribute(name) = step { Some(name.as_str()) } else { None })
        .collect()
}

/// Whether the path says what the guest's system is made from. A disk's own image is told apart by its slot.
fn is_of_the_system(path: &Path) -> bool {
    matches!(
        names_in(path)[..],
        ["clone", "vm_id" | "name" | "tags" | "full"] | ["initialization" | "operating_system", ..]
    )
}

/// The disk that the guest boots from.
pub fn system_key(view: &Keys) -> Option<Key<'_>> {
    let order = view.sub("boot", "order").unwrap_or_default();
    let listed =
        order.split(';').filter_map(|device| device.parse().ok().map(Key::Disk)).find(|key| view.get(*key).is_some());
    listed.or_else(|| Key::all_in(view).find(|key| matches!(key, Key::Disk(_) | Key::Root)))
}

/// The slots of the disks that have an image in the configuration, each with whether that is another one now.
fn disks_with_images(Transition { prior, planned, config }: Transition<'_>) -> Vec<(String, bool)> {
    let in_slot =
        |vm: &'_ Value, slot: &Value| vm.get("disk").items().iter().find(|disk| disk.get("interface") == slot).cloned();
    let of_block = |written: &Value| {
        let slot = written.get("interface");
        let name = ["file_id", "import_from"].into_iter().find(|name| is_given(written.get(name)))?;
        let has_changed = in_slot(planned, slot)?.get(name) != in_slot(prior, slot)?.get(name);
        Some((Key::Disk(slot.as_str()?.parse().ok()?).to_string(), has_changed))
    };
    config.get("disk").items().iter().filter_map(of_block).collect()
}

impl Rebuild {
    /// The rebuild that takes the place of the replacement which `causes` ask for, if the configuration wants one.
    pub fn instead_of(
        causes: &[Path],
        model: &dyn Model,
        record: &Record,
        change: Transition<'_>,
    ) -> Result<Option<Self>, Diagnostic> {
        let Transition { prior, planned, config } = change;
        let is_wanted = config.at("rollout.rebuild");
        let is_never_run = prior.get("template").is_true() || planned.get("template").is_true();
        let is_a_source = |path: &Path| is_of_the_system(path) || names_in(path).first() == Some(&"disk");
        if !(is_wanted.is_true() || is_wanted.is_unknown()) || is_never_run || !causes.iter().all(is_a_source) {
            return Ok(None);
        }
        let images = disks_with_images(change);
        if causes.is_empty() && !images.iter().any(|(_, has_changed)| *has_changed) {
            return Ok(None);
        }
        if is_wanted.is_unknown() {
            let cure = "It decides whether the guest is rebuilt or replaced. Give it a value that is known at plan.";
            return Err(Diagnostic::error("`rollout.rebuild` is not known yet", cure).at("rollout"));
        }
        let (facts, mut view) = (Facts::of(record), view_of(model.spec().attrs, prior));
        facts.complete(&mut view);
        let (system, is_whole) = (system_key(&view).map(|key| key.to_string()), causes.iter().any(is_of_the_system));
        let is_due = |(key, has_changed): &(String, bool)| *has_changed || (is_whole && system.as_ref() == Some(key));
        let mut rebuild =
            Self { from_images: images.into_iter().filter(is_due).map(|(key, _)| key).collect(), ..Self::default() };
        if is_whole && is_given(config.get("clone")) {
            // Of a guest that was imported, or cloned by an earlier release, only the system's disk is sure to be the template's.
            let cloned = facts.cloned.map_or_else(|| Vec::from_iter(system), |cloned| cloned.into_keys().collect());
            rebuild.from_template = cloned.into_iter().filter(|key| !rebuild.from_images.contains(key)).collect();
        } else if is_whole && is_given(config.at("operating_system.template_file_id")) {
            rebuild.from_images.extend(system);
        }
        if rebuild.keys().next().is_none() {
            let cure = "None of its volumes came from a `clone`, an image or an archive that the configuration names. \
                        To replace the whole guest, set `rebuild = false` for this apply.";
            return Err(Diagnostic::error("The guest has nothing to be rebuilt from", cure).at("rollout"));
        }
        Ok(Some(rebuild))
    }

    /// Puts into the plan the sources that no apply has recorded. Without that update, a later change of one would go unseen.
    pub fn record_sources(model: &dyn Model, record: &Record, config: &Value, planned: &mut Value) {
        if !config.at("rollout.rebuild").is_true() {
            return;
        }
        if is_given(config.get("clone")) && !record.owns("clone") && planned.get("clone").items().is_empty() {
            planned.set("clone", as_if_new(model, config).0.get("clone").clone());
        }
        for (block, name) in [("disk", "file_id"), ("disk", "import_from"), ("operating_system", "template_file_id")] {
            for entry in blocks(planned, block) {
                let slot = entry.get("interface").as_str().map(|slot| format!(".{slot}")).unwrap_or_default();
                let is_recorded = is_given(entry.get(name))
                    || (entry.get(name).is_null() && record.owns(&format!("{block}{slot}.{name}")));
                let written =
                    config.get(block).items().iter().find(|other| other.get("interface") == entry.get("interface"));
                if let Some(source) =
                    written.map(|written| written.get(name)).filter(|source| is_given(source) && !is_recorded)
                {
                    entry.set(name, source.clone());
                }
            }
        }
    }

    /// A volume that the new template had no match for is the guest's own from now on.
    pub fn note_outcome(&self, view: &Keys, record: &mut Record) {
        let has_stayed = |key: &String, old: &String| {
            self.from_template.contains(key) && volume_in(view, Key::of(key)).as_ref() == Some(old)
        };
        Facts::edit(record, |facts| {
            facts.cloned.iter_mut().for_each(|cloned| cloned.retain(|key, old| !has_stayed(key, old)))
        });
    }

    pub fn keys(&self) -> impl Iterator<Item = Key<'_>> {
        self.from_template.iter().chain(&self.from_images).map(|key| Key::of(key))
    }

    pub fn retain(&mut self, is_kept: impl Fn(Key<'_>) -> bool) {
        [&mut self.from_template, &mut self.from_images]
            .into_iter()
            .for_each(|keys| keys.retain(|key| is_kept(Key::of(key))));
    }

    /// The sizes that the configuration leaves open. The new source may need more.
    pub fn open_sizes(&self, planned: &Value, config: &Value) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        for (block, name) in [("disk", "interface"), ("mount_point", "path")] {
            for (index, entry) in planned.get(block).items().iter().enumerate() {
                let is_rebuilt = self.keys().any(|key| key.name() == entry.get(name).as_str().unwrap_or("rootfs"));
                let has_size = |written: &Value| written.get(name) == entry.get(name) && !written.get("size").is_null();
                leaves.extend(
                    (is_rebuilt && !config.get(block).items().iter().any(has_size)).then_some((block, index, "size")),
                );
            }
        }
        leaves
    }

    /// The plan leaves it in its private data for the apply.
    pub fn note(rebuild: Option<&Self>, record: &mut Record) {
        record.notes.remove(NOTE);
        record.notes.extend(rebuild.and_then(|rebuild| Some((NOTE.to_owned(), serde_json::to_string(rebuild).ok()?))));
    }

    pub fn noted_in(record: &Record) -> Option<Self> {
        serde_json::from_str(record.notes.get(NOTE)?).ok()
    }
}
