//! What a VM's plan needs beyond its table: values that follow from other values.

use pve::Slot;
use tfplug::Value;

use super::drives::has_fixed_format;
use super::hardware::is_windows;
use super::renames;
use crate::resources::guest::planning::attributes::{blocks, is_given};
use crate::resources::guest::planning::extra;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::model::start;
use crate::resources::guest::planning::state::view_of;
use crate::resources::guest::vm::kinds::Machine;
use crate::resources::guest::vm::table::VM;
use crate::table::{self, Edit, Origin, Planned, Record};

/// The options of a disk, each with the buses that lack it.
const MISSING_ON_BUS: [(&str, &[&str]); 5] = [
    ("wwn", &["virtio"]),
    ("read_only", &["ide", "sata"]),
    ("iothread", &["ide", "sata"]),
    ("ssd", &["virtio"]),
    ("queues", &["ide", "sata", "virtio"]),
];

/// The options that a slot's bus lacks, each with the name of that bus.
pub fn missing_on(slot: &str) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
    let bus = slot.parse().ok().and_then(Slot::bus).unwrap_or_default();
    MISSING_ON_BUS.into_iter().filter(move |(_, buses)| buses.contains(&bus)).map(move |(option, _)| (option, bus))
}

pub fn drop_what_the_bus_lacks(slot: &str, disk: &mut Value) {
    for (option, _) in
        missing_on(slot).filter(|(option, _)| !disk.is_unknown() && !disk.get(option).is_null()).collect::<Vec<_>>()
    {
        disk.set(option, Value::Null);
    }
}

pub fn image_of(disk: &Value) -> &Value {
    let file_id = disk.get("file_id");
    if file_id.is_unknown() || file_id.as_text().is_some() { file_id } else { disk.get("import_from") }
}

pub fn disk_at<'a>(vm: &'a Value, interface: &Value) -> &'a Value {
    vm.get("disk").items().iter().find(|disk| disk.get("interface") == interface).unwrap_or(&Value::Null)
}

pub fn merge(record: &Record, base: &Value, config: &Value) -> Planned {
    let mut config = config.clone();
    for disk in blocks(&mut config, "disk") {
        let slot = disk.get("interface").as_str().unwrap_or_default().to_owned();
        drop_what_the_bus_lacks(&slot, disk);
        if renames::names_its_own_volume(record, base, disk) {
            disk.set("path_in_datastore", Value::Null);
        }
    }
    let mut planned = table::plan(VM, record, start(record, base), &config);
    let vm = &mut planned.value;
    for disk in blocks(vm, "disk") {
        let interface = disk.get("interface").clone();
        adjust_disk(disk, disk_at(base, &interface), disk_at(&config, &interface));
    }
    for name in ["efi_disk", "initialization"] {
        for drive in blocks(vm, name) {
            let (prior, written) = (base.get(name).item(0), config.get(name).item(0));
            // Cloud-init settings do nothing without a drive, which a template may lack. Where someone has taken the
            // drive from an imported VM and left the settings, only `datastore_id` brings it back.
            let was_taken = record.origin == Origin::Imported && !prior.is_null();
            if !written.is_null() && drive.get("datastore_id").is_null() && !was_taken {
                drive.set("datastore_id", "local-lvm");
            }
            adjust_small_volume(drive, prior, written);
        }
    }
    if !base.is_null() {
        keep_what_cannot_change(vm, base, &config);
    }
    planned
}

fn adjust_disk(disk: &mut Value, prior: &Value, config: &Value) {
    let path = config.get("path_in_datastore");
    let is_device = disk.get("path_in_datastore").as_str().is_some_and(|path| path.starts_with('/'));
    let is_other_volume = is_given(path) && path != prior.get("path_in_datastore");
    let has_moved = !prior.is_null() && disk.get("datastore_id") != prior.get("datastore_id");
    let mut leave_open = |name: &str| {
        if table::find(VM, &format!("disk.{name}")).is_some_and(|attr| !attr.is_written(config.get(name))) {
            disk.set(name, Value::Unknown);
        }
    };
    if is_other_volume || (prior.is_null() && is_given(image_of(config))) {
        leave_open("size");
    }
    if is_other_volume || (has_moved && !is_device) {
        leave_open("file_format");
        leave_open("path_in_datastore");
    }
    if is_device {
        // A device has no storage, and its size is its own.
        let facts = if is_other_volume {
            [("datastore_id", &Value::Null)].to_vec()
        } else {
            ["datastore_id", "size", "file_format"].map(|name| (name, prior.get(name))).to_vec()
        };
        facts.into_iter().for_each(|(name, value)| disk.set(name, value.clone()));
    } else if !prior.is_null() && !has_moved && !is_other_volume && disk.get("file_format") != prior.get("file_format")
    {
        if prior.get("path_in_datastore").as_str().is_some_and(has_fixed_format) {
            disk.set("file_format", prior.get("file_format").clone());
        } else if !is_given(path) {
            disk.set("path_in_datastore", Value::Unknown);
        }
    }
}

fn adjust_small_volume(drive: &mut Value, prior: &Value, config: &Value) {
    if prior.is_null() || drive.get("datastore_id") == prior.get("datastore_id") {
        return;
    }
    for name in ["file_format", "interface"] {
        let is_open = name == "file_format" || drive.fields().any(|(field, value)| field == name && value.is_null());
        if is_open && !is_given(config.get(name)) {
            drive.set(name, Value::Unknown);
        }
    }
}

fn keep_what_cannot_change(vm: &mut Value, prior: &Value, config: &Value) {
    if prior.get("template").is_true() {
        vm.set("started", prior.get("started").clone());
    }
    // While ACLs are passed through, so are extended attributes, whatever their flag says.
    for (share, before) in blocks(vm, "virtiofs").iter_mut().zip(prior.get("virtiofs").items()) {
        let (is_implied, flag) = (before.get("expose_acl").is_true(), before.get("expose_xattr"));
        if is_implied && share.get("expose_acl").is_true() {
            share.set("expose_xattr", flag.clone());
        } else if is_implied && share.get("expose_acl").is_unknown() {
            share.set("expose_xattr", Value::Unknown);
        }
    }
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let is_pinned = Machine::is_pinned_form(
        &text(prior.get("machine")),
        &text(vm.get("machine")),
        vm.at("cpu.architecture").as_str(),
    );
    if is_pinned && !vm.get("machine").is_unknown() && is_windows(vm.at("operating_system.type").as_str()) {
        vm.set("machine", prior.get("machine").clone());
    }
    if !config.get("boot_order").items().is_empty() || vm.get("boot_order").is_unknown() {
        return;
    }
    // Proxmox takes a device that is removed out of the boot order.
    let Some(removed) = removed_devices(prior, vm) else { return vm.set("boot_order", Value::Unknown) };
    let is_removed = |device: &Value| removed.contains(&text(device));
    if prior.get("boot_order").items().iter().any(is_removed) {
        vm.set(
            "boot_order",
            Value::list(prior.get("boot_order").items().iter().filter(|device| !is_removed(device)).cloned()),
        );
    }
}

/// The config keys that only `prior` has. `None` while it is open which devices there will be.
pub fn removed_devices(prior: &Value, planned: &Value) -> Option<Vec<String>> {
    let blocks = ["disk", "cdrom", "network_device", "initialization", "hostpci", "usb"];
    let after = blocks.iter().all(|name| !planned.get(name).is_unknown()).then(|| devices(planned))?;
    Some(devices(prior).into_iter().filter(|device| !after.contains(device)).collect())
}

/// The config keys that a state has, whether or not their values are known.
fn devices(vm: &Value) -> Vec<String> {
    let keys = table::edits(VM, &Value::Null, vm).into_iter().map(|edit| {
        match (Key::of(&edit.place.key), edit.place.sub_key) {
            (Key::CloudInit, Some("slot")) => edit.text.unwrap_or_default(),
            (key, _) => key.name(),
        }
    });
    keys.collect()
}

pub fn edits(base: &Value, target: &Value) -> Vec<Edit> {
    let mut edits = extra::edits(VM, base, target);
    if base.is_null() {
        edits.extend(first_boot_order(target));
        return edits;
    }
    if !base.at("initialization.datastore_id").is_null() && target.get("initialization") == &Value::List(Vec::new()) {
        edits.push(Edit::of_key(Key::CloudInit, None));
    }
    // These are removed and made afresh in order to move, which takes all their values. A new medium in a CD drive
    // makes Proxmox add the drive to the boot order, so that is asserted too.
    let touched = Vec::from_iter(edits.iter().map(|edit| Key::of(&edit.place.key)));
    let is_migrating = base.get("node_name") != target.get("node_name");
    let new_volumes = edits.iter().filter(|edit| edit.place.sub_key == Some("volume") && !edit.is_unknown());
    let swapped = Vec::from_iter(new_volumes.map(|edit| Key::of(&edit.place.key)));
    let touches_a_cd = touched.iter().any(|key| matches!(key, Key::Cdrom(_)));
    let is_needed = |key: Key<'_>| match key {
        Key::Setting("boot") => touches_a_cd,
        Key::Disk(_) => is_migrating && swapped.contains(&key),
        _ => (key == Key::CloudInit || key.is_host_device()) && touched.contains(&key),
    };
    if touches_a_cd || touched.iter().copied().any(is_needed) {
        let whole = extra::edits(VM, &Value::Null, target).into_iter();
        let whole: Vec<Edit> = whole.filter(|edit| is_needed(Key::of(&edit.place.key)) && !edit.is_unknown()).collect();
        edits.extend(whole);
    }
    edits
}

/// bpg's order for a new VM: the CD drive, the first disk of each bus, the first network card.
fn first_boot_order(vm: &Value) -> Option<Edit> {
    if !vm.get("boot_order").is_unknown() {
        return None;
    }
    let view = view_of(VM, vm);
    let disks = Vec::from_iter(Key::all_in(&view).filter(|key| matches!(key, Key::Disk(_))));
    let is_first_of_its_bus =
        |disk: &&Key<'_>| matches!(disk, Key::Disk(Slot::Ide(0) | Slot::Sata(0) | Slot::Scsi(0) | Slot::Virtio(0)));
    let mut first_disks = Vec::from_iter(disks.iter().filter(is_first_of_its_bus).copied());
    if first_disks.is_empty() {
        first_disks.extend(disks.first());
    }
    let cd = Key::all_in(&view).find(|key| matches!(key, Key::Cdrom(_)));
    let card = Some(Key::Card(0)).filter(|card| view.get(*card).is_some());
    let order = Vec::from_iter(cd.into_iter().chain(first_disks).chain(card).map(Key::name));
    (!order.is_empty()).then(|| Edit::of_sub_key("boot", "order", &order.join(";")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_disks<const N: usize>(disks: [&[(&str, &str)]; N]) -> Value {
        let disk = |fields: &[(&str, &str)]| Value::object(fields.iter().map(|(name, text)| (*name, (*text).into())));
        Value::object([("disk", Value::list(disks.map(disk)))])
    }

    #[test]
    fn a_disk_that_moves_gets_a_name_that_is_not_known_yet() {
        let prior =
            with_disks([&[("interface", "scsi0"), ("datastore_id", "a"), ("path_in_datastore", "vm-100-disk-0")]]);
        let name_on = |storage| {
            let config = with_disks([&[("interface", "scsi0"), ("datastore_id", storage)]]);
            merge(&Record::new(Origin::Imported), &prior, &config).value.at("disk.path_in_datastore").clone()
        };
        assert_eq!([name_on("a"), name_on("b")], ["vm-100-disk-0".into(), Value::Unknown]);
    }

    #[test]
    fn a_new_vm_boots_from_the_first_disk_of_each_bus() {
        let order =
            |config: Value| first_boot_order(&merge(&Record::new(Origin::Created), &Value::Null, &config).value)?.text;
        let slot = |name| [("interface", name)];
        assert_eq!(order(with_disks([&slot("virtio0"), &slot("scsi1"), &slot("scsi0")])).unwrap(), "scsi0;virtio0");
        assert_eq!(order(with_disks([&slot("scsi3")])).unwrap(), "scsi3");
        assert_eq!(order(with_disks([])), None);
    }
}
