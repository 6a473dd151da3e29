//! `proxmox_vm`: a VM with neither disks nor network cards, which is never started.

use tfplug::{Diagnostic, Diagnostics, Value};

use super::kinds::CD_SLOT;
use super::planning::hardware::Qemu;
use super::table::system::{CPU_FLAG, CPU_SET};
use crate::resources::guest::lifecycle::guest_type::GuestType;
use crate::resources::guest::planning::attributes;
use crate::resources::guest::planning::key::VMID;
use crate::resources::guest::planning::kinds::{self, COUNT, DNS_NAME, TAG_SET};
use crate::resources::guest::planning::model::{Hardware, Model, start};
use crate::resources::guest::planning::settings::{Reader, Settings, Timeouts};
use crate::table::kind::{Decimal, Flag, Int, OneOf, Span, Text, Words};
use crate::table::{self, Attr, Edit, Kind, Planned, Record, Slots, Spec, Syntax, block, field, key, local, sub};

pub const ID: Attr =
    key("id", &kinds::VMID, VMID, "The vmid. If this is left out, Ferrox chooses a free one.").chosen().replaces();
pub const NODE_NAME: Attr = local("node_name", &Text, "The node to run on. Changing it replaces the VM.").required();
pub const NAME: Attr = key("name", &DNS_NAME, "name", "The VM's name.").at_once();
pub const DESCRIPTION: Attr = Attr { default: None, ..attributes::DESCRIPTION };
pub const TAGS: Attr =
    key("tags", &TAG_SET, "tags", "Tags. Their case does not matter. To remove them all, write `[]`.").at_once();
pub const CPU: Attr =
    block("cpu", Slots::Optional, PROCESSORS, "The processors.").written_as(Syntax::Object).needs_restart();
pub const RNG: Attr =
    block("rng", Slots::Device("rng0"), ENTROPY, "A source of entropy.").written_as(Syntax::Object).needs_restart();
pub const VGA: Attr =
    block("vga", Slots::Device("vga"), DISPLAY, "The display.").written_as(Syntax::Object).needs_restart();
pub const CDROM: Attr =
    block("cdrom", Slots::Named("cdrom"), MEDIUM, "CD drives, by their slots.").written_as(Syntax::Map).needs_restart();
pub const TIMEOUTS: Attr =
    block("timeouts", Slots::Optional, LIMITS, "How long to wait for Proxmox.").written_as(Syntax::Object);

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID, NODE_NAME, NAME, DESCRIPTION, TAGS.also_computed().implied("").stays_when_removed(), attributes::TEMPLATE, CPU, RNG, VGA, CDROM, TIMEOUTS,
    attributes::APPLY_IMPACT,
    attributes::STOP_ON_DESTROY.also_computed(), attributes::PURGE_ON_DESTROY.also_computed(), attributes::SWEEP_ON_DESTROY.also_computed(),
];

#[rustfmt::skip]
const PROCESSORS: &[Attr] = &[
    key("cores", &Int::at_least(1), "cores", "Cores in each socket."),
    key("sockets", &Int::at_least(1), "sockets", "Sockets."),
    sub("type", &Text, ("cpu", "cputype"), "The model that the guest sees, such as `host`.").main(),
    sub("flags", &Words::set(&CPU_FLAG, ";"), ("cpu", "flags"), "Features to turn on or off."),
    key("vcpus", &COUNT, "vcpus", "How many of the cores are plugged in.").hot_plugs("cpu"),
    key("limit", &Decimal(128.0), "cpulimit", "A limit on CPU time, as a number of host CPUs.").at_once(),
    key("units", &Int::within(1, 262_144), "cpuunits", "The VM's share of CPU time, relative to other guests, when CPUs are scarce.").at_once(),
    key("numa", &Flag, "numa", "Show the guest a NUMA topology.").implied("0"),
    key("affinity", &CPU_SET, "affinity", "The host CPUs that may run the guest.").root_only(),
    key("architecture", &OneOf(&["x86_64", "aarch64"]), "arch", "The architecture.").root_only(),
];

#[rustfmt::skip]
const ENTROPY: &[Attr] = &[
    field("source", &OneOf(&["/dev/urandom", "/dev/random", "/dev/hwrng"]), "source", "The host's device.").main(),
    field("max_bytes", &Int::at_least(0), "max_bytes", "The most bytes in each period. 0 is no limit."),
    field("period", &Int::at_least(0), "period", "The period in milliseconds."),
];

const DISPLAY: &[Attr] = &[
    field("type", &Text, "type", "The kind of card, such as `qxl`, `serial0` or `none`.").main(),
    field("memory", &Int::within(4, 512), "memory", "The card's memory in MiB."),
    field("clipboard", &OneOf(&["vnc"]), "clipboard", "Share the clipboard over VNC."),
];

const MEDIUM: &[Attr] =
    &[field("file_id", &Text, "file", "An ISO image, `none` for an empty drive, or `cdrom` for the host's drive.")
        .also_computed()
        .or("cdrom")
        .at_once()];

const LIMITS: &[Attr] = &[
    local("create", &Span, "How long to wait for the creation.").or("30m"),
    local("update", &Span, "How long to wait for each change.").or("30m"),
    local("delete", &Span, "How long to wait for the shutdown before a destroy.").or("10m"),
    local("read", &Span, "Has no effect: a read never waits for the guest.").history(),
];

static SPEC: Spec = Spec {
    names: &["proxmox_vm", "proxmox_virtual_environment_vm2"],
    doc: "A VM with neither disks nor network cards, which is never started. For most uses, \
          choose `proxmox_virtual_environment_vm`.",
    attrs: TABLE,
    import_id: Some("pve1/100"),
    privileges: "`VM.Allocate`, `VM.Audit` and `VM.Config.*` on `/vms`.",
};

pub fn timeouts(reader: &Reader<'_>) -> Timeouts {
    let create = reader.span("timeouts.create");
    Timeouts {
        create,
        clone: create,
        shutdown: reader.span("timeouts.delete"),
        ..Timeouts::all(reader.span("timeouts.update"))
    }
}

/// The keys of a map go into requests as they are.
pub fn validate_slots(config: &Value, name: &str, slots: &dyn Kind, diagnostics: &mut Diagnostics) {
    for (slot, _) in config.get(name).fields() {
        if let Err(expected) = slots.check(&slot.as_str().into()) {
            let detail = format!("Each key must be {expected}, but one is {slot:?}.");
            diagnostics.push(Diagnostic::error(format!("Invalid value for {name}"), detail).at(name));
        }
    }
}

pub struct BareVm;

impl Model for BareVm {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    fn hardware(&self) -> &'static dyn Hardware {
        &Qemu
    }

    fn settings(&self, state: &Value, record: &Record) -> Settings {
        let reader = Reader { attrs: TABLE, state, record };
        reader.settings(timeouts(&reader))
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate_slots(config, "cdrom", &CD_SLOT, diagnostics);
    }

    fn merge(&self, record: &Record, base: &Value, config: &Value) -> Planned {
        table::plan(TABLE, record, start(record, base), config)
    }

    fn edits(&self, base: &Value, target: &Value) -> Vec<Edit> {
        table::edits(TABLE, base, target)
    }
}

impl GuestType for BareVm {}
