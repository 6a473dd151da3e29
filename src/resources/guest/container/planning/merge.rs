//! What a container's plan needs beyond its table: values that follow from other values.

use pve::Slot;
use tfplug::Value;

use super::view::{is_request, names_volume};
use crate::resources::guest::container::table::CONTAINER;
use crate::resources::guest::planning::attributes::{blocks, is_given};
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::model::start;
use crate::table::kind::Absolute;
use crate::table::{self, Edit, Origin, Planned, Record};

pub fn mount_at<'a>(container: &'a Value, path: &Value) -> &'a Value {
    container.get("mount_point").items().iter().find(|mount| mount.get("path") == path).unwrap_or(&Value::Null)
}

fn names(source: &Value, mount: &Value) -> bool {
    source
        .as_str()
        .zip(mount.get("path_in_datastore").as_str())
        .is_some_and(|(source, volid)| names_volume(source, volid))
}

pub fn merge(record: &Record, base: &Value, config: &Value) -> Planned {
    let mut config = config.clone();
    for dns in blocks(&mut config, "initialization").iter_mut().flat_map(|block| blocks(block, "dns")) {
        if is_given(dns.get("server")) && !is_given(dns.get("servers")) {
            dns.set("servers", Value::list([dns.get("server").clone()]));
        }
    }
    let mut planned = table::plan(CONTAINER, record, start(record, base), &config);
    let container = &mut planned.value;
    let kept_paths: Vec<Value> =
        container.get("mount_point").items().iter().map(|mount| mount.get("path").clone()).collect();
    let folder = |mount: &Value| mount.get("path").as_str().map(Absolute::tidy);
    let kept_folders = Vec::from_iter(container.get("mount_point").items().iter().map(folder));
    for (index, mount) in blocks(container, "mount_point").iter_mut().enumerate() {
        let before = base.get("mount_point");
        let respelled = before.items().iter().find(|old| folder(old) == folder(mount));
        let renamed = match respelled {
            Some(old) => Some(old).filter(|old| !kept_paths.contains(old.get("path"))),
            None => Some(before.item(index)).filter(|old| !kept_folders.contains(&folder(old))),
        };
        let renamed = renamed.filter(|old| names(mount.get("volume"), old));
        let prior = mount_at(base, mount.get("path")).or(renamed.unwrap_or(&Value::Null));
        adjust_mount(mount, prior, mount_at(&config, &mount.get("path").clone()));
    }
    for disk in
        blocks(container, "disk").iter_mut().filter(|disk| disk.get("datastore_id") != base.at("disk.datastore_id"))
    {
        disk.set("path_in_datastore", Value::Unknown);
    }
    if base.is_null() {
        let unnamed = blocks(container, "initialization").iter_mut().filter(|block| !is_given(block.get("hostname")));
        unnamed.for_each(|block| block.set("hostname", Value::Unknown));
        return planned;
    }
    if base.get("template").is_true() {
        container.set("started", base.get("started").clone());
    }
    if record.origin == Origin::Created && container.get("unprivileged").is_true() != base.get("unprivileged").is_true()
    {
        planned.requires_replace.push("unprivileged".into());
    }
    planned
}

fn adjust_mount(mount: &mut Value, prior: &Value, config: &Value) {
    let is_same_volume = names(mount.get("volume"), prior);
    let is_moved = !prior.is_null() && mount.get("volume").as_str().is_some_and(is_request);
    if is_same_volume && prior.get("path") == mount.get("path") {
        mount.set("volume", prior.get("volume").clone());
    }
    mount
        .set("path_in_datastore", if is_same_volume { prior.get("path_in_datastore").clone() } else { Value::Unknown });
    if !is_given(config.get("size")) {
        mount.set("size", if is_same_volume || is_moved { prior.get("size").clone() } else { Value::Unknown });
    }
}

/// A new mount asks for the slot that matches its place, because Proxmox mounts in the order of the slots.
pub fn edits(base: &Value, target: &Value) -> Vec<Edit> {
    let mut edits = table::edits(CONTAINER, base, target);
    for (index, mount) in (0..=u8::MAX).zip(target.get("mount_point").items()) {
        if let Some(path) = mount.get("path").as_text().filter(|_| mount_at(base, mount.get("path")).is_null()) {
            edits.push(Edit::of_sub_key(Key::Mount(path), "slot", &Slot::Mount(index).to_string()).into_filler());
        }
    }
    edits
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_mount(fields: &[(&str, &str)]) -> Value {
        let mount = Value::object(fields.iter().map(|(name, text)| (*name, (*text).into())));
        Value::object([("mount_point", Value::list([mount]))])
    }

    #[test]
    fn a_mount_keeps_its_volume_under_a_new_path_but_not_on_a_new_storage() {
        let prior =
            with_mount(&[("path", "/a"), ("volume", "lvm"), ("size", "8G"), ("path_in_datastore", "lvm:vm-1-disk-1")]);
        let volume = |path, storage| {
            let config = with_mount(&[("path", path), ("volume", storage)]);
            let change = table::Transition { prior: &Value::Null, planned: &prior, config: &prior };
            let record = Record::new(Origin::Created).after_apply(CONTAINER, change);
            merge(&record, &prior, &config).value.at("mount_point.path_in_datastore").clone()
        };
        assert_eq!([volume("/b", "lvm"), volume("/a", "zfs")], ["lvm:vm-1-disk-1".into(), Value::Unknown]);
    }
}
