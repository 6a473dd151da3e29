//! Which object a configuration means, and the paths that it may not mean.

use tfplug::{Diagnostic, Value};

use super::body;
use crate::engine::Endpoint;

pub struct Address {
    pub path: Endpoint,
    /// `None` for settings, which are only ever updated.
    pub member: Option<Member>,
}

pub struct Member {
    pub collection: Endpoint,
    pub name_key: String,
    pub name: String,
}

pub fn endpoint(text: &str, attribute: &str) -> Result<Endpoint, Diagnostic> {
    let without_base = text.strip_prefix("/api2/json").unwrap_or(text);
    Endpoint::parse(without_base).ok_or_else(|| {
        let cure = format!("It must be a path such as `/cluster/options`, with no query and no `..`, but is {text:?}.");
        Diagnostic::error(format!("Invalid value for {attribute}"), cure).at(attribute)
    })
}

/// The types to use where a plain write would go around a guard.
fn guarded_by(path: &Endpoint) -> Option<&'static str> {
    Some(match path.steps()[..] {
        ["nodes", _, "qemu" | "lxc", ..] => {
            "`proxmox_virtual_environment_vm` or `_container` and their `extra_config`, `proxmox_snapshot`, or a firewall type"
        }
        ["nodes", _, "storage", ..] => "`proxmox_disk`, `proxmox_virtual_environment_file` or `_download_file`",
        ["nodes", _, "disks", ..] | ["nodes", _, "ceph", "osd", ..] => {
            "`proxmox_node_disk_lvm`, `_lvmthin`, `_directory` or `_zfs`. For an OSD, use `pveceph`"
        }
        ["nodes", _, "network", ..] => "`proxmox_network_linux_bridge`, or another of the `proxmox_network_` types",
        ["cluster", "sdn"] => "`proxmox_sdn_applier`",
        ["nodes", _, "execute" | "vzdump" | "startall" | "stopall" | "suspendall" | "migrateall", ..]
        | ["cluster", "bulk-action", ..] => "a guest's own resource, or an action such as `proxmox_guest_backup`",
        _ => return None,
    })
}

pub fn refuse_if_guarded(path: &Endpoint, attribute: &str) -> Result<(), Diagnostic> {
    guarded_by(path).map_or(Ok(()), |types| {
        let detail = format!(
            "A plain write there would go around the checks that keep guests, volumes and networks safe. Use {types}."
        );
        Err(Diagnostic::error(format!("`proxmox_api_object` does not write to {path}"), detail).at(attribute))
    })
}

impl Address {
    /// `None` while a part of it is unknown.
    pub fn of(object: &Value) -> Result<Option<Self>, Diagnostic> {
        let [path, collection, name_key] = ["path", "collection", "name_key"].map(|name| object.get(name));
        if let Some(path) = path.as_text().filter(|_| collection.as_text().is_none()) {
            let path = endpoint(path, "path")?;
            return refuse_if_guarded(&path, "path").map(|()| Some(Self { path, member: None }));
        }
        let Some(collection) = collection.as_text() else { return Ok(None) };
        let collection = endpoint(collection, "collection")?;
        refuse_if_guarded(&collection, "collection")?;
        let given = name_key.as_text().map(|key| (key, object.get("body").get(key)));
        if name_key.is_unknown() || given.is_some_and(|(_, name)| name.is_unknown()) {
            return Ok(None);
        }
        let named = given.and_then(|(key, name)| {
            let name = body::scalar(name).filter(|name| !name.is_empty() && !name.contains('/'))?;
            Some((Endpoint::parse(&format!("{collection}/{name}"))?, key.to_owned(), name))
        });
        let (path, name_key, name) = named.ok_or_else(|| {
            let cure = "Set `name_key` to the key of `body` that is the last step of the object's path. That value has no `/`.";
            Diagnostic::error(format!("It is not clear which member of {collection} is meant"), cure).at("name_key")
        })?;
        refuse_if_guarded(&path, "collection")?;
        Ok(Some(Self { path, member: Some(Member { collection, name_key, name }) }))
    }
}
