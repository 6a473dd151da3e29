//! What a container's plan needs beyond its table: values that follow from other values.

use pve::{Slot, VolumeId};
use tfplug::Value;

use super::view::{is_request, names_volume};
use crate::resources::guest::container::table::CONTAINER;
use crate::resources::guest::planning::attributes::{blocks, is_given};
use crate::resources::guest::planning::extra;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::model::start;
use crate::resources::guest::planning::state::from_bpg;
use crate::resources::guest::planning::state::vmid_in;
use crate::resources::guest::planning::state::withheld::Leaf;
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
            let server = dns.get("server").clone();
            dns.set("servers", if server.is_unknown() { server } else { Value::list([server]) });
        }
    }
    let mut planned = table::plan(CONTAINER, record, start(record, base), &config);
    let container = &mut planned.value;
    keep_unwritten_volumes(container, base, &config);
    let mounts = container.get("mount_point").clone();
    for (index, mount) in blocks(container, "mount_point").iter_mut().enumerate() {
        let prior = match predecessor(base.get("mount_point"), &mounts, index) {
            Predecessor::Known(prior) => prior,
            Predecessor::None | Predecessor::Unclear(_) => &Value::Null,
        };
        adjust_mount(mount, prior, mount_at(&config, &mount.get("path").clone()));
    }
    follow_interface_names(container, base, &config);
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
    if from_bpg::has_no_limit_on_cores(record, base) && config.at("cpu.cores").is_null() {
        blocks(container, "cpu").iter_mut().for_each(|cpu| cpu.set("cores", base.at("cpu.cores").clone()));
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

/// The mount of the state that a planned one goes on from.
pub enum Predecessor<'a> {
    Known(&'a Value),
    None,
    /// Any of these might have been renamed.
    Unclear(Vec<&'a Value>),
}

/// A new path is taken for a rename only where no other reading is as likely.
pub fn predecessor<'a>(before: &'a Value, after: &Value, index: usize) -> Predecessor<'a> {
    let (mount, folder) = (after.item(index), |mount: &Value| mount.get("path").as_str().map(Absolute::tidy));
    let has = |all: &Value, wanted: &Value| all.items().iter().any(|other| folder(other) == folder(wanted));
    let is_kept = |old: &Value| after.items().iter().any(|new| new.get("path") == old.get("path"));
    let is_respelled = |old: &&Value| folder(old) == folder(mount) && !is_kept(old) && names(mount.get("volume"), old);
    let mut olds = before.items().iter();
    if let Some(old) = olds.clone().find(|old| old.get("path") == mount.get("path")).or_else(|| olds.find(is_respelled))
    {
        return Predecessor::Known(old);
    }
    let is_named_by_id =
        |old: &Value| after.items().iter().any(|new| new.get("volume") == old.get("path_in_datastore"));
    let removed =
        Vec::from_iter(before.items().iter().filter(|old| !has(after, old) && names(mount.get("volume"), old)));
    if !mount.get("volume").as_str().is_some_and(is_request) {
        return removed.first().map_or(Predecessor::None, |old| Predecessor::Known(old));
    }
    let removed = Vec::from_iter(removed.into_iter().filter(|old| !is_named_by_id(old)));
    let is_rival = |new: &&Value| !has(before, new) && removed.iter().any(|old| names(new.get("volume"), old));
    match (&removed[..], after.items().iter().filter(is_rival).count()) {
        ([], _) => Predecessor::None,
        ([old], 1) if *old == before.item(index) => Predecessor::Known(old),
        ([_], 1) => Predecessor::None,
        _ => Predecessor::Unclear(removed),
    }
}

/// A clone keeps a mount whose block is removed. The template's name for its volume may be another volume's by now.
fn keep_unwritten_volumes(container: &mut Value, base: &Value, config: &Value) {
    let Some(Value::List(mounts)) = container.get_mut("mount_point") else { return };
    mounts.retain_mut(|mount| {
        let prior = mount_at(base, mount.get("path"));
        if prior.is_null()
            || !mount_at(config, mount.get("path")).is_null()
            || mount.get("volume") == prior.get("volume")
        {
            return true;
        }
        mount.set("volume", prior.get("volume").clone());
        let owner =
            prior.get("path_in_datastore").as_str().and_then(|volume| VolumeId::parse(volume).ok()?.owner_vmid());
        owner.is_some() && owner == vmid_in(base.get("vm_id"))
    });
}

/// An interface keeps its MAC address when its block moves.
fn follow_interface_names(container: &mut Value, base: &Value, config: &Value) {
    let (before, written) = (base.get("network_interface").items(), config.get("network_interface"));
    for (index, interface) in blocks(container, "network_interface").iter_mut().enumerate() {
        let name = interface.get("name");
        let mac = match before.iter().find(|old| old.get("name") == name && is_given(old.get("mac_address"))) {
            _ if is_given(written.item(index).get("mac_address"))
                || interface.get("enabled").as_bool() == Some(false) =>
            {
                continue;
            }
            _ if name.is_unknown() && before.len() > 1 => Value::Unknown,
            Some(old) => old.get("mac_address").clone(),
            None => continue,
        };
        interface.set("mac_address", mac);
    }
}

pub fn open_leaves(planned: &Value, is_renamed: &dyn Fn(&str) -> bool) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    for block in ["disk", "mount_point"] {
        for (index, mount) in planned.get(block).items().iter().enumerate() {
            let volid = mount.get("path_in_datastore");
            let is_new = volid.is_unknown() && mount.get("volume").as_text().is_some_and(is_request);
            if is_new || volid.as_text().is_some_and(is_renamed) {
                leaves.extend([(block, index, "volume"), (block, index, "path_in_datastore")]);
            }
        }
    }
    leaves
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
    let mut edits = extra::edits(CONTAINER, base, target);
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
