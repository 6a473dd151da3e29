//! How Proxmox keeps a container.

use pve::guest::{Guest, GuestKind};
use pve::{Deadline, Params, Payload, TaskEnd};
use tfplug::Diagnostic;

use super::ID_MAPS;
use super::mounts::{self, MountPlan};
use super::view::{self, is_mount, names_volume, number};
use crate::guest::identity::Identity;
use crate::guest::model::{Hardware, NODE};
use crate::guest::step::{Goal, Patch, Step};
use crate::table::{Edit, Keys};

const AT_ONCE: [&str; 13] = [
    "hostname",
    "description",
    "tags",
    "onboot",
    "startup",
    "protection",
    "cores",
    "cpulimit",
    "cpuunits",
    "memory",
    "swap",
    "hookscript",
    "template",
];

pub struct Lxc;

fn interface_number(key: &str) -> Option<&str> {
    number(key, "net").or(number(key, "ipconfig"))
}

pub fn macs(view: &Keys) -> Vec<String> {
    view.numbered("net")
        .filter_map(|(number, _)| Some(view.sub(&format!("net{number}"), "hwaddr")?.to_uppercase()))
        .collect()
}

impl Hardware for Lxc {
    fn kind(&self) -> GuestKind {
        GuestKind::Container
    }

    fn expand(&self, config: &serde_json::Value) -> Keys {
        view::expand(config)
    }

    fn keep_spelling(&self, view: &mut Keys, before: &Keys) {
        for (key, _) in before.iter().filter(|(key, _)| is_mount(key)) {
            let both = before.sub(key, "source").zip(view.sub(key, "volid"));
            if let Some((source, _)) = both.filter(|(source, volid)| names_volume(source, volid)) {
                view.put_sub(key, "source", Some(&source));
            }
        }
    }

    /// A container has no uuid. Without an interface, nothing tells it from another.
    fn identity(&self, view: &Keys) -> Identity {
        Identity { uuid: String::new(), macs: macs(view) }
    }

    fn volumes(&self, view: &Keys) -> Vec<String> {
        let volume = |(key, text): (&str, &str)| match number(key, "unused") {
            Some(_) => Some(text.to_owned()),
            None => is_mount(key).then(|| view.sub(key, "volid")).flatten(),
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
        let MountPlan { reshapes, mut patch, storage_moves } = mounts::plan(goal)?;
        add_settings(goal, &mut patch);
        let mut steps = Vec::from_iter(id_maps(goal)?);
        if let Some(node) = goal.wanted.get(NODE).filter(|_| goal.changes(NODE)) {
            steps.push(Step::Migrate { node: node.to_owned(), storages: storage_moves });
        }
        steps.extend(reshapes.into_iter().chain(patch.into_step()));
        Ok(steps)
    }

    fn needs_power_off(&self, _goal: &Goal<'_>, step: &Step) -> Option<String> {
        match step {
            Step::Migrate { .. } => Some("a container cannot migrate while it runs".to_owned()),
            Step::Move { .. } => Some("a container's volume cannot move while it is in use".to_owned()),
            _ => None,
        }
    }

    fn may_need_restart(&self, view: &Keys, edit: &Edit) -> bool {
        let (key, field) = (edit.place.key.as_str(), edit.place.sub_key);
        let is_no_change = !edit.is_unknown() && view.at(&edit.place) == edit.text;
        let is_plugged_in = is_mount(key) && (view.get(key).is_none() || matches!(field, Some("size" | "volid")));
        !(is_no_change
            || is_plugged_in
            || key.starts_with('@')
            || AT_ONCE.contains(&key)
            || interface_number(key).is_some())
    }

    fn is_read_at_boot(&self, _view: &Keys, key: &str) -> bool {
        key == ID_MAPS
    }

    fn affects_addresses(&self, edit: &Edit) -> bool {
        let key = edit.place.key.as_str();
        let is_networking =
            interface_number(key).is_some() || ["network_interface", "initialization", "ip_config"].contains(&key);
        is_networking && !matches!(edit.place.sub_key, Some("firewall" | "rate"))
    }

    fn is_root_only(&self, edit: &Edit) -> bool {
        let (key, text) = (edit.place.key.as_str(), edit.text.as_deref());
        match edit.place.sub_key {
            Some("source") => text.is_some_and(|source| source.starts_with('/')),
            Some("path") => true,
            Some(field) => key == "features" && field != "nesting",
            None => key == "hookscript",
        }
    }

    fn creation(&self, goal: &Goal<'_>) -> Result<Params, Diagnostic> {
        let mut patch = mounts::plan(goal)?.patch;
        add_settings(goal, &mut patch);
        // The two versions of Proxmox differ in their default.
        Ok(patch.set.into_iter().collect::<Params>().with("unprivileged", goal.wanted.is_on("unprivileged")))
    }
}

fn add_settings(goal: &Goal<'_>, patch: &mut Patch) {
    for (key, wanted) in goal.live.changes_to(&goal.wanted) {
        let (key, text) = match interface_number(key) {
            _ if key.starts_with('@') || is_mount(key) || [ID_MAPS, "template", "unprivileged"].contains(&key) => {
                continue;
            }
            Some(number) => (format!("net{number}"), view::interface(&goal.wanted, number)),
            None => (key.to_owned(), wanted.map(str::to_owned)),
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

/// With the two commands that the usual sudoers file allows.
pub async fn write_id_maps(container: &Guest, lines: &[String], deadline: Deadline) -> pve::Result<TaskEnd> {
    let (file, shell) = (format!("/etc/pve/lxc/{}.conf", container.vmid), container.client.ssh(&container.node));
    let write = async {
        shell.run(&["sed", "-i", r"/^lxc\.idmap:/d", &file], true).await?;
        let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
        if text.is_empty() { Ok(()) } else { shell.append(&file, &Payload::from_bytes(text)).await }
    };
    deadline.limit("the id maps", write).await?.map(|()| TaskEnd::default())
}
