//! `proxmox_cloned_vm`: a clone that manages only what its configuration names, and deletes only on request.

use pve::guest::CloneOptions;
use pve::{Size, Vmid};
use tfplug::{Diagnostics, Path, Value};

use super::bare::{self, validate_slots};
use super::kinds::{CD_SLOT, DISK_SLOT, FORMAT};
use super::planning::hardware::Qemu;
use super::planning::merge::drop_what_the_bus_lacks;
use super::planning::review::warn_of_what_the_bus_lacks;
use super::table::drives::{CACHE, SERIAL};
use crate::resources::guest::lifecycle::guest_type::GuestType;
use crate::resources::guest::planning::attributes;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::{self, MAC, STORAGE, VLAN, VOLUME};
use crate::resources::guest::planning::model::{Hardware, Model, start};
use crate::resources::guest::planning::settings::{Image, Reader, Settings, Source};
use crate::resources::guest::planning::sizes::GIB;
use crate::table::kind::{Decimal, Flag, Int, OneOf, Pattern, Text, Words};
use crate::table::{
    self, Attr, Edit, Effect, Origin, Planned, Record, Slots, Spec, Syntax, block, field, key, local, sub,
};

const CARD_SLOT: Pattern = Pattern(r"net([12]?\d|3[01])", "a slot from `net0` to `net31`");

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    bare::ID, bare::NODE_NAME, bare::NAME, bare::DESCRIPTION, bare::TAGS, attributes::IS_STARTED.also_computed(),
    block("clone", Slots::Optional, CLONE, "What to copy.").written_as(Syntax::Object).required().history(),
    bare::CPU, bare::RNG, bare::VGA, bare::CDROM, bare::TIMEOUTS,
    block("memory", Slots::Optional, MEMORY, "The memory.").written_as(Syntax::Object).needs_restart(),
    block("disk", Slots::Named("disk"), DISK, "Disks, by their slots. A disk that you remove from this map stays in the VM.").written_as(Syntax::Map).hot_plugs("disk"),
    block("network", Slots::Keyed("net"), CARD, "Network cards, by their slots. A card that you remove from this map stays in the VM.").written_as(Syntax::Map).hot_plugs("network"),
    block("delete", Slots::Optional, DELETE, "Devices that the VM must not have.").written_as(Syntax::Object),
    attributes::APPLY_IMPACT,
    attributes::STOP_ON_DESTROY.also_computed(), attributes::PURGE_ON_DESTROY.also_computed(), attributes::SWEEP_ON_DESTROY.also_computed().or("0"),
];

const fn of_the_copy(attr: Attr) -> Attr {
    attr.history().replaces_when_recorded()
}

#[rustfmt::skip]
const CLONE: &[Attr] = &[
    of_the_copy(local("source_vm_id", &kinds::VMID, "The template or VM to copy.").required()),
    local("source_node_name", &Text, "The node that the template is on. If this is left out, Ferrox finds the node.").history(),
    of_the_copy(local("full", &Flag, "Copy the disks. If false, the clone is a linked clone, which shares its template's disks.").also_computed().or("1")),
    of_the_copy(local("snapshot_name", &Text, "The snapshot to copy.").sent_as("snapname")),
    of_the_copy(local("target_datastore", &STORAGE, "The storage for a full clone's disks.").sent_as("storage")),
    of_the_copy(local("target_format", &FORMAT, "The format of a full clone's disks.").sent_as("format")),
    of_the_copy(local("pool_id", &Text, "The pool that the clone starts in.")),
    local("bandwidth_limit", &Int::at_least(0), "The most KiB to copy in a second.").history().sent_as("bwlimit"),
    local("retries", &Int::at_least(0), "How often to try a clone whose task fails.").also_computed().or("3").history(),
];

#[rustfmt::skip]
const MEMORY: &[Attr] = &[
    sub("size", &Int::at_least(16), ("memory", "current"), "Memory in MiB.").main().hot_plugs("memory"),
    key("balloon", &Int::at_least(0), "balloon", "The least MiB that ballooning leaves the guest. 0 turns it off.").takes_effect(Effect::AtOnceWhileOn),
    key("shares", &Int::within(0, 50_000), "shares", "The VM's share, relative to other VMs, of the memory that ballooning hands out."),
    key("hugepages", &OneOf(&["2", "1024", "any"]), "hugepages", "The size of huge pages in MiB.").root_only(),
    key("keep_hugepages", &Flag, "keephugepages", "Keep the huge pages reserved while the VM is off.").implied("0").quiet().root_only(),
];

#[rustfmt::skip]
const DISK: &[Attr] = &[
    field("datastore_id", &STORAGE, "storage", "The storage. Changing it moves the disk.").at_once(),
    field("size_gb", &GIB, "size", "The size in GiB, which may have a fraction. A disk can only grow.").at_once(),
    field("format", &FORMAT, "format", "The format, on a storage that holds files.").at_once(),
    local("file", &VOLUME, "An existing volume to attach.").history(),
    local("import_from", &VOLUME, "An `import` file or another disk to fill a new disk from.").history(),
    field("media", &OneOf(&["disk"]), "media", "The kind of drive. CD drives are in `cdrom`.").implied("disk").quiet().at_once(),
    field("aio", &OneOf(&["io_uring", "native", "threads"]), "aio", "How the host does the I/O.").implied("io_uring").needs_restart(),
    field("backup", &Flag, "backup", "Include the disk in backups.").implied("1").at_once(),
    field("cache", &CACHE, "cache", "How the host caches the disk.").implied("none").needs_restart(),
    field("discard", &OneOf(&["ignore", "on"]), "discard", "Whether trimming frees space on the storage.").implied("ignore").needs_restart(),
    field("iothread", &Flag, "iothread", "Give a SCSI or VirtIO disk a thread of its own.").implied("0").quiet().needs_restart(),
    field("replicate", &Flag, "replicate", "Include the disk in replication.").implied("1").at_once(),
    field("serial", &SERIAL, "serial", "The serial number that the guest sees.").at_once(),
    field("ssd", &Flag, "ssd", "Present the disk as an SSD.").implied("0").quiet().needs_restart(),
];

#[rustfmt::skip]
const CARD: &[Attr] = &[
    field("model", &Text, "model", "The kind of card. By default, a new card is `virtio`.").or("virtio"),
    field("mac_address", &MAC, "macaddr", "The MAC address.").chosen(),
    field("bridge", &Text, "bridge", "The bridge or VNet that the interface is plugged into.").at_once(),
    field("firewall", &Flag, "firewall", "Apply Proxmox's firewall to the interface.").implied("0").at_once(),
    field("link_down", &Flag, "link_down", "Disconnect the card, as if its cable were pulled.").implied("0").at_once(),
    field("mtu", &Int::within(1, 65520), "mtu", "The MTU of a VirtIO card. 1 means the bridge's MTU."),
    field("queues", &Int::within(0, 64), "queues", "The number of packet queues."),
    field("rate_limit", &Decimal(f64::INFINITY), "rate", "The most MB per second.").at_once(),
    field("tag", &VLAN, "tag", "The VLAN of untagged traffic.").at_once(),
    field("trunks", &Words::set(&VLAN, ";"), "trunks", "The tagged VLANs that may pass.").at_once(),
];

const DELETE: &[Attr] = &[
    local("disk", &Words::unordered(&DISK_SLOT, ","), "The slots of drives to detach. A disk's volume is kept."),
    local("network", &Words::unordered(&CARD_SLOT, ","), "The slots of network cards to remove."),
];

static SPEC: Spec = Spec {
    names: &["proxmox_cloned_vm", "proxmox_virtual_environment_cloned_vm"],
    doc: "A clone of a VM. It manages only what its configuration names, and never restarts the VM.",
    attrs: TABLE,
    import_id: Some("pve1/100"),
    privileges: super::PRIVILEGES,
};

pub struct ClonedVm;

impl Model for ClonedVm {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    fn hardware(&self) -> &'static dyn Hardware {
        &Qemu
    }

    fn settings(&self, state: &Value, record: &Record) -> Settings {
        let reader = Reader { attrs: TABLE, state, record };
        let source = Source {
            vmid: Vmid::new(reader.count("clone.source_vm_id")),
            selector: Default::default(),
            node: reader.text("clone.source_node_name"),

            attempts: reader.count("clone.retries"),
            options: CloneOptions {
                storage: reader.text("clone.target_datastore"),
                is_full: reader.value("clone.full").as_bool() != Some(false),
                snapshot: reader.text("clone.snapshot_name"),
                format: reader.text("clone.target_format"),
                pool: reader.text("clone.pool_id"),
                bandwidth_limit: reader.value("clone.bandwidth_limit").as_int(),
                ..CloneOptions::default()
            },
        };
        let image = |(slot, disk): (&String, &Value)| {
            let volume = disk.get("import_from").as_text()?.to_owned();
            Some((slot.parse().ok()?, Image { volume, format: None, least_size: Size::from_gib(0) }))
        };
        let images = state.get("disk").fields().filter_map(image).collect();
        Settings { source: Some(source), images, ..reader.settings(bare::timeouts(&reader)) }
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate_slots(config, "cdrom", &CD_SLOT, diagnostics);
        validate_slots(config, "disk", &DISK_SLOT, diagnostics);
        validate_slots(config, "network", &CARD_SLOT, diagnostics);
        for (slot, disk) in config.get("disk").fields() {
            warn_of_what_the_bus_lacks(slot, disk, &Path::from("disk").key(slot), diagnostics);
        }
    }

    fn merge(&self, record: &Record, base: &Value, config: &Value) -> Planned {
        let mut config = config.clone();
        if let Some(Value::Object(disks)) = config.get_mut("disk") {
            disks.iter_mut().for_each(|(slot, disk)| drop_what_the_bus_lacks(slot, disk));
        }
        let mut planned = table::plan(TABLE, &record.owning_nothing(), start(record, base), &config);
        if record.origin == Origin::Cloned && !record.is_from_bpg {
            attach_files(&mut planned.value, base, &config);
        }
        for (name, list) in [("disk", "delete.disk"), ("cdrom", "delete.disk"), ("network", "delete.network")] {
            let (doomed, devices) = (config.at(list), planned.value.get(name));
            let is_kept = |(slot, _): &(&String, &Value)| !doomed.items().contains(&slot.as_str().into());
            let kept: Vec<_> =
                devices.fields().filter(is_kept).map(|(slot, device)| (slot.clone(), device.clone())).collect();
            if doomed.has_unknown() {
                planned.value.set(name, Value::Unknown);
            } else if kept.len() < devices.fields().count() {
                planned.value.set(name, (!kept.is_empty()).then(|| Value::object(kept)));
            }
        }
        planned
    }

    fn edits(&self, base: &Value, target: &Value) -> Vec<Edit> {
        let mut edits = table::edits(TABLE, base, target);
        for (slot, disk) in target.get("disk").fields() {
            let file = Some(disk.get("file")).filter(|file| *file != base.get("disk").get(slot).get("file"));
            let parts = file.and_then(Value::as_text).and_then(|file| file.split_once(':'));
            if let Some(((storage, volume), key)) = parts.zip(slot.parse().ok().map(Key::Disk)) {
                edits.extend([Edit::of_sub_key(key, "storage", storage), Edit::of_sub_key(key, "volume", volume)]);
            }
        }
        edits
    }
}

/// `file` takes the place of the disk that the clone has in that slot.
fn attach_files(vm: &mut Value, base: &Value, config: &Value) {
    let Some(Value::Object(disks)) = vm.get_mut("disk") else { return };
    for (slot, disk) in
        disks.iter_mut().filter(|(slot, disk)| !disk.is_unknown() && !base.get("disk").get(slot).is_null())
    {
        let (written, old) = (config.get("disk").get(slot), base.get("disk").get(slot));
        if attributes::is_given(written.get("file")) && written.get("file") != old.get("file") {
            disk.set("file", written.get("file").clone());
            for name in ["datastore_id", "size_gb", "format"].into_iter().filter(|name| written.get(name).is_null()) {
                disk.set(name, Value::Unknown);
            }
        }
    }
}

impl GuestType for ClonedVm {}
