//! The planner for the root volume and the mount points. No volume is ever freed.

use pve::guest::ConfigPatch;

use pve::guest::MoveOptions;
use pve::{Size, Slot};
use tfplug::Diagnostic;

use super::view::{is_request, mount_options, names_volume, storage_of};
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::size_in;
use crate::resources::guest::planning::step::{Goal, Step};
use crate::table::Keys;

#[derive(Default)]
pub struct MountPlan {
    pub reshapes: Vec<Step>,
    pub patch: ConfigPatch,
}

pub fn plan(goal: &Goal<'_>) -> Result<MountPlan, Diagnostic> {
    let mut plan = MountPlan::default();
    let changes: Vec<_> = goal.changed_keys().filter(|(key, _)| key.is_mount()).collect();
    let mut removed: Vec<Key<'_>> =
        changes.iter().filter(|(_, wanted)| wanted.is_none()).map(|(key, _)| *key).collect();
    for (key, _) in changes.into_iter().filter(|(_, wanted)| wanted.is_some()) {
        // A mount whose path changes is the same volume in the same slot.
        let volid = goal.wanted.sub(key, "volid");
        let former = removed.extract_if(.., |old| volid.is_some() && goal.live.sub(*old, "volid") == volid).next();
        let mount = Mount { goal, key, live_key: former.unwrap_or(key) };
        if goal.live.get(mount.live_key).is_some() { mount.change(&mut plan)? } else { mount.add(&mut plan)? }
    }
    plan.patch.delete.extend(removed.iter().filter_map(|key| goal.live.sub(*key, "slot")));
    Ok(plan)
}

struct Mount<'a> {
    goal: &'a Goal<'a>,
    key: Key<'a>,
    live_key: Key<'a>,
}

impl Mount<'_> {
    fn refuse(&self, summary: &str, cure: String) -> Diagnostic {
        let (name, block) = match self.key {
            Key::Mount(path) => (path, "mount_point"),
            _ => ("The root volume", "disk"),
        };
        Diagnostic::error(format!("{name} {summary}"), cure).at(block)
    }

    /// Its own slot, else the one that matches its place in the configuration, else the first that is free.
    fn slot(&self, patch: &ConfigPatch) -> Result<Slot, Diagnostic> {
        let Goal { live, wanted, .. } = self.goal;
        let slot_in = |view: &Keys, key: Key<'_>| view.sub(key, "slot")?.parse::<Slot>().ok();
        let is_free = |slot: &Slot| {
            !patch.set.contains_key(&slot.to_string())
                && !Key::all_in(live).any(|key| key.is_mount() && slot_in(live, key) == Some(*slot))
        };
        let mut candidates = slot_in(wanted, self.key).into_iter().chain((0..=u8::MAX).map(Slot::Mount));
        let own = self.key.slot().or_else(|| slot_in(live, self.live_key));
        own.or_else(|| candidates.find(is_free))
            .ok_or_else(|| self.refuse("has no slot", "A container can have 256 mount points. Remove one.".to_owned()))
    }

    fn attach(&self, volume: &str, size: Option<Size>, plan: &mut MountPlan) -> Result<(), Diagnostic> {
        let size = size.map(|size| format!(",size={size}")).unwrap_or_default();
        plan.patch.set.insert(
            self.slot(&plan.patch)?.to_string(),
            format!("{volume}{}{size}", mount_options(&self.goal.wanted, self.key)),
        );
        Ok(())
    }

    fn add(&self, plan: &mut MountPlan) -> Result<(), Diagnostic> {
        let Some(source) = self.goal.wanted.sub(self.key, "source") else { return Ok(()) };
        match size_in(&self.goal.wanted, self.key) {
            Some(size) if is_request(&source) => {
                let gibibytes = size.exact_gib();
                self.attach(&format!("{}:{gibibytes}", storage_of(&source).unwrap_or_default()), None, plan)
            }
            size => self.attach(&source, size, plan),
        }
    }

    fn change(&self, plan: &mut MountPlan) -> Result<(), Diagnostic> {
        let Goal { live, wanted, .. } = self.goal;
        let (volid, source) =
            (live.sub(self.live_key, "volid").unwrap_or_default(), wanted.sub(self.key, "source").unwrap_or_default());
        let is_own = self.goal.owns(&volid) == Some(true);
        let slot = self.slot(&plan.patch)?;
        if !names_volume(&source, &volid) {
            let Some(to) = storage_of(&source).filter(|_| is_own && is_request(&source)) else {
                return self.add(plan);
            };

            plan.reshapes.push(Step::Move { slot, to: MoveOptions { storage: to.to_owned(), format: None } });
        }
        let (old_size, new_size) = (size_in(live, self.live_key), size_in(wanted, self.key));
        match old_size.zip(new_size).filter(|_| is_own) {
            Some((old, new)) if new < old => {
                return Err(self.refuse(
                    &format!("cannot shrink from {old} to {new}"),
                    format!("Proxmox can only grow a volume. Keep {old} or more."),
                ));
            }
            Some((old, new)) if new > old => plan.reshapes.push(Step::Resize { slot, size: new }),
            _ => {}
        }
        if mount_options(wanted, self.key) != mount_options(live, self.live_key) || (!is_own && old_size != new_size) {
            self.attach(&volid, new_size, plan)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use pve::Vmid;
    use serde_json::json;

    use super::super::view::expand;
    use super::*;
    use crate::table::Edit;

    fn plan_for(edits: &[Edit]) -> Result<MountPlan, Diagnostic> {
        let live = expand(&json!({"mp0": "lvm:vm-100-disk-1,mp=/a,size=8G", "mp2": "lvm:vm-999-data,mp=/b,size=1G"}));
        plan(&Goal::new(Some(Vmid::new(100)), &live, edits, &Default::default()))
    }

    #[test]
    fn a_new_mount_never_takes_a_slot_that_is_in_use() {
        let fields = [("source", "zfs"), ("size", "512M"), ("slot", "mp0")];
        let plan = plan_for(&fields.map(|(field, text)| Edit::of_sub_key(Key::Mount("/c"), field, text))).unwrap();
        assert_eq!(plan.patch.set, [("mp1".to_owned(), "zfs:0.5,mp=/c".to_owned())].into());
    }

    #[test]
    fn only_the_containers_own_volume_is_grown_and_none_shrinks() {
        let resize = |path, size| plan_for(&[Edit::of_sub_key(Key::Mount(path), "size", size)]);
        assert_eq!(
            resize("/a", "9G").unwrap().reshapes,
            [Step::Resize { slot: Slot::Mount(0), size: Size::from_gib(9) }]
        );
        assert_eq!(resize("/b", "9G").unwrap().reshapes, []);
        assert_eq!(resize("/a", "7G").err().unwrap().summary, "/a cannot shrink from 8G to 7G");
    }
}
