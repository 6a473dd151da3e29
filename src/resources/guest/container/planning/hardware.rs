//! How Proxmox keeps a container.

use pve::Params;
use pve::guest::ConfigPatch;
use pve::guest::GuestKind;
use tfplug::Diagnostic;

use super::mounts::{self, MountPlan};
use super::view::{self, names_volume};
use crate::resources::guest::planning::identity::Identity;
use crate::resources::guest::planning::key::{Key, RAW_LINES};
use crate::resources::guest::planning::model::Hardware;
use crate::resources::guest::planning::step::{Goal, Step};
use crate::table::{Edit, Keys};

pub struct Lxc;

pub fn macs(view: &Keys) -> Vec<String> {
    view.numbered("net").filter_map(|(number, _)| Some(view.sub(Key::Card(number), "hwaddr")?.to_uppercase())).collect()
}

impl Hardware for Lxc {
    fn kind(&self) -> GuestKind {
        GuestKind::Container
    }

    fn expand(&self, config: &serde_json::Value) -> Keys {
        view::expand(config)
    }

    fn keep_spelling(&self, view: &mut Keys, before: &Keys) {
        for key in Key::all_in(before).filter(|key| key.is_mount()) {
            let both = before.sub(key, "source").zip(view.sub(key, "volid"));
            if let Some((source, _)) = both.filter(|(source, volid)| names_volume(source, volid)) {
                view.put_sub(key, "source", Some(&source));
            }
        }
    }

    fn identity(&self, view: &Keys) -> Identity {
        let traits =
            (view.get("hostname").unwrap_or_default().to_owned(), view.sub(Key::Root, "volid").unwrap_or_default());
        Identity { uuid: String::new(), macs: macs(view), traits: Some(traits) }
    }

    fn volumes(&self, view: &Keys) -> Vec<String> {
        let volume = |(key, text): (&str, &str)| match Key::of(key) {
            Key::Unused(_) => Some(text.to_owned()),
            key => key.is_mount().then(|| view.sub(key, "volid")).flatten(),
        };
        view.iter().filter_map(volume).collect()
    }

    fn steps(&self, goal: &Goal<'_>) -> Result<Vec<Step>, Diagnostic> {
        if goal.live.is_on("unprivileged") != goal.wanted.is_on("unprivileged") {
            let cure = format!(
                "Proxmox fixes that at creation, and a clone has its template's. Set `unprivileged = {}`.",
                goal.live.is_on("unprivileged")
            );
            return Err(Diagnostic::error("`unprivileged` cannot change", cure).at("unprivileged"));
        }
        let MountPlan { reshapes, mut patch } = mounts::plan(goal)?;
        add_settings(goal, &mut patch);
        let mut steps = Vec::from_iter(id_maps(goal)?);
        if goal.changes(Key::Setting(RAW_LINES)) {
            steps.push(Step::WriteRawLines(
                goal.wanted.get(RAW_LINES).unwrap_or_default().lines().map(str::to_owned).collect(),
            ));
        }

        steps.extend(reshapes.into_iter().chain(Step::configuring(patch)));
        Ok(steps)
    }

    fn departure(&self, goal: &Goal<'_>) -> ConfigPatch {
        let is_kept = |volid: &str| {
            Key::all_in(&goal.wanted)
                .any(|key| key.is_mount() && goal.wanted.sub(key, "volid").as_deref() == Some(volid))
        };
        let is_going = |key: &Key<'_>| {
            goal.live.sub(*key, "volid").is_some_and(|volid| goal.owns(&volid) != Some(true) && !is_kept(&volid))
        };
        let mounts = Key::all_in(goal.live).filter(|key| matches!(key, Key::Mount(_))).filter(is_going);
        ConfigPatch { delete: mounts.map(|key| key.name_in(goal.live)).collect(), ..ConfigPatch::default() }
    }

    fn tie(&self, goal: &Goal<'_>, key: Key<'_>) -> Option<String> {
        let folder = goal.live.sub(key, "volid").filter(|source| key.is_mount() && source.starts_with('/'))?;
        (goal.live.sub(key, "shared").as_deref() != Some("1")).then(|| {
            format!(
                "{} is {folder} of its node. If every node has that, apply `shared = true` first. Otherwise remove it.",
                key.name()
            )
        })
    }

    fn needs_power_off(&self, _goal: &Goal<'_>, step: &Step) -> Option<String> {
        match step {
            Step::Migrate { .. } => Some("a container cannot migrate while it runs".to_owned()),
            Step::Move { .. } => Some("a container's volume cannot move while it is in use".to_owned()),
            _ => None,
        }
    }

    fn affects_addresses(&self, edit: &Edit) -> bool {
        // A block that is not known yet is an edit under its own name.
        let is_networking = matches!(
            Key::of(&edit.place.key),
            Key::Card(_) | Key::Addresses(_) | Key::Setting("network_interface" | "initialization" | "ip_config")
        );
        is_networking && !matches!(edit.place.sub_key, Some("firewall" | "rate"))
    }

    fn creation(&self, goal: &Goal<'_>) -> Result<Params, Diagnostic> {
        let mut patch = mounts::plan(goal)?.patch;
        add_settings(goal, &mut patch);
        // The two versions of Proxmox differ in their default.
        Ok(patch.set.into_iter().collect::<Params>().with("unprivileged", goal.wanted.is_on("unprivileged")))
    }
}

fn add_settings(goal: &Goal<'_>, patch: &mut ConfigPatch) {
    for (key, wanted) in goal.changed_keys() {
        let (key, text) = match key {
            Key::IdMaps | Key::Setting(RAW_LINES | "template" | "unprivileged") => continue,
            _ if key.is_outside_the_config() || key.is_mount() => continue,
            Key::Card(number) | Key::Addresses(number) => {
                (Key::Card(number).name(), view::interface(&goal.wanted, number))
            }
            _ => (key.name(), wanted.map(str::to_owned)),
        };
        match text {
            Some(text) => drop(patch.set.insert(key, text)),
            None if goal.live.get(&key).is_some() && !patch.delete.contains(&key) => patch.delete.push(key),
            None => {}
        }
    }
}

fn id_maps(goal: &Goal<'_>) -> Result<Option<Step>, Diagnostic> {
    let wanted = view::id_map_lines(&goal.wanted);
    if wanted == view::id_map_lines(goal.live) {
        return Ok(None);
    }
    if goal.live.get("parent").is_some() {
        let cure = "They are added at the end of its file, which belongs to a snapshot. Delete the snapshots, or edit the file.";
        return Err(Diagnostic::error("The id maps of a container with snapshots cannot change", cure).at("idmap"));
    }
    Ok(Some(Step::MapIds(wanted)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn steps(config: serde_json::Value, edit: Edit) -> Result<Vec<Step>, Diagnostic> {
        Lxc.steps(&Goal::new(Some(pve::Vmid::new(100)), &Lxc.expand(&config), &[edit], &Default::default()))
    }

    #[test]
    fn an_address_is_written_with_its_interface() {
        let config = json!({"net0": "name=eth0,ip=dhcp,tag=5"});
        let steps = steps(config, Edit::of_sub_key(Key::Addresses(0), "ip", "192.0.2.5/24")).unwrap();
        assert!(
            matches!(&steps[..], [Step::Configure(patch)] if patch.set["net0"] == "name=eth0,tag=5,ip=192.0.2.5/24")
        );
    }

    #[test]
    fn id_maps_are_not_added_to_a_snapshots_section() {
        let edit = Edit::of_key(Key::IdMaps, Some("type=uid,container=0,host=9,size=1"));
        assert_eq!(
            steps(json!({"cores": 1}), edit.clone()).unwrap(),
            [Step::MapIds(vec!["lxc.idmap: u 0 9 1".to_owned()])]
        );
        assert!(steps(json!({"parent": "before"}), edit).is_err());
    }
}
