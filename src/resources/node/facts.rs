//! What the nodes are made of.

use pve::Params;
use serde_json::Value as Json;
use tfplug::{Type, Value};

use super::AUDIT;
use crate::context::ServedDataSource;
use crate::engine::{Lookup, Object, SETTABLE_ID};
use crate::table::kind::{Decimal, Flag, Int, Text, WORD_LIST};
use crate::table::{Attr, Kind, Slots, Spec, Syntax, block, identifier, key, local, shown, sub};

const LOAD: Decimal = Decimal(f64::INFINITY);

#[rustfmt::skip]
const NODE: &[Attr] = &[
    local("node_name", &Text, "The node.").required(),
    sub("cpu_count", &Int::ANY, ("cpuinfo", "cpus"), "The number of the node's logical processors.").computed(),
    sub("cpu_cores", &Int::ANY, ("cpuinfo", "cores"), "The number of the node's cores.").computed(),
    sub("cpu_sockets", &Int::ANY, ("cpuinfo", "sockets"), "The number of the node's CPU sockets.").computed(),
    sub("cpu_model", &Text, ("cpuinfo", "model"), "The model of the node's processors.").computed(),
    shown("cpu_utilization", &LOAD, "cpu", "How busy the node's processors are, from 0 to 1."),
    sub("memory_total", &Int::ANY, ("memory", "total"), "The node's memory in bytes.").computed(),
    sub("memory_used", &Int::ANY, ("memory", "used"), "The bytes of memory in use.").computed(),
    sub("memory_available", &Int::ANY, ("memory", "free"), "The bytes of memory that are free.").computed(),
    shown("uptime", &Int::ANY, "uptime", "Seconds since the node booted."),
];

#[rustfmt::skip]
const ROW: &[Attr] = &[
    identifier("name", &Text, ""),
    key("online", &Online, "status", "").implied("offline"),
    key("cpus", &Int::ANY, "maxcpu", "").implied("0"),
    key("load", &LOAD, "cpu", "").implied("0"),
    key("memory", &Int::ANY, "maxmem", "").implied("0"),
    key("used", &Int::ANY, "mem", "").implied("0"),
    key("fingerprint", &Text, "ssl_fingerprint", "").implied(""),
    key("level", &Text, "level", "").implied(""),
    key("uptime", &Int::ANY, "uptime", "").implied("0"),
];

/// Only ever listed.
static NODES: Object = Object::member(
    Spec { names: &[], doc: "", attrs: ROW, import_id: None, privileges: "" },
    "node",
    "/nodes/{name}",
    "node",
);

struct Online;

impl Kind for Online {
    fn wire(&self) -> Type {
        Type::Bool
    }

    fn decode(&self, text: &str) -> Option<Value> {
        Some((text == "online").into())
    }
}

#[rustfmt::skip]
const PCI_DEVICE: &[Attr] = &[
    shown("id", &Text, "id", "The device's PCI address."),
    shown("class", &Text, "class", "The device's class, such as `0x030000`."),
    shown("vendor", &Text, "vendor", "The id of the device's vendor."),
    shown("vendor_name", &Text, "vendor_name", "The name of the device's vendor."),
    shown("device", &Text, "device", "The id of the device's model."),
    shown("device_name", &Text, "device_name", "The name of the device's model."),
    shown("subsystem_vendor", &Text, "subsystem_vendor", "The id of the card's maker."),
    shown("subsystem_vendor_name", &Text, "subsystem_vendor_name", "The name of the card's maker.").never_null(),
    shown("subsystem_device", &Text, "subsystem_device", "The card's id."),
    shown("subsystem_device_name", &Text, "subsystem_device_name", "The card's name.").never_null(),
    shown("iommu_group", &Int::ANY, "iommugroup", "The device's IOMMU group, or -1 if it has none."),
    shown("mdev", &Flag, "mdev", "Whether the device offers mediated devices.").implied("0"),
];

#[rustfmt::skip]
const PCI_FILTERS: &[Attr] = &[
    local("id", &Text, "Only devices whose PCI address starts with this."),
    local("class", &Text, "Only devices whose class starts with this."),
    local("vendor_id", &Text, "Only devices whose vendor id starts with this."),
    local("device_id", &Text, "Only devices whose device id starts with this."),
];

#[rustfmt::skip]
const PCI: &[Attr] = &[
    local("node_name", &Text, "The node.").required(),
    local("pci_class_blacklist", &WORD_LIST, "The classes to leave out. By default, memory controllers, bridges and processors."),
    block("filters", Slots::Optional, PCI_FILTERS, "Conditions that a device must meet to be listed.").written_as(Syntax::Object),
    block("devices", Slots::Listed("items"), PCI_DEVICE, "The devices.").written_as(Syntax::List).computed(),
];

fn hidden_classes(config: &Value) -> Params {
    let classes = Some(config.get("pci_class_blacklist")).filter(|classes| !classes.is_null());
    let text = |classes: &Value| Vec::from_iter(classes.items().iter().filter_map(Value::as_text)).join(";");
    Params::new().with_opt("pci-class-blacklist", classes.map(text))
}

fn filter_devices(_: &Json, value: &mut Value) {
    let digits = |value: &Value| value.as_str().unwrap_or_default().to_lowercase().trim_start_matches("0x").to_owned();
    let passes = |device: &&Value| {
        let fields = [("id", "id"), ("class", "class"), ("vendor_id", "vendor"), ("device_id", "device")];
        fields
            .iter()
            .all(|(filter, name)| digits(device.get(name)).starts_with(&digits(value.get("filters").get(filter))))
    };
    value.set("devices", Value::list(value.get("devices").items().iter().filter(passes).cloned()));
}

pub fn data_sources() -> Vec<ServedDataSource> {
    let node = Lookup::at(
        "/nodes/{node_name}/status",
        NODE,
        &["proxmox_virtual_environment_node"],
        "One node's processors and memory.",
        AUDIT,
    );
    let nodes = Lookup::list(&NODES, &["proxmox_virtual_environment_nodes"], "Every node, sorted by name.", AUDIT)
        .id(SETTABLE_ID, "nodes")
        .column("names", "name", Type::List, "The name of each node.")
        .column("online", "online", Type::List, "Whether each node is up.")
        .column("cpu_count", "cpus", Type::List, "The number of logical processors of each node.")
        .column("cpu_utilization", "load", Type::List, "How busy each node's processors are, from 0 to 1.")
        .column("memory_available", "memory", Type::List, "The total memory of each node, in bytes.")
        .column("memory_used", "used", Type::List, "The bytes of memory in use on each node.")
        .column("ssl_fingerprints", "fingerprint", Type::List, "The SHA-256 fingerprint of each node's certificate.")
        .column("support_levels", "level", Type::List, "The subscription level of each node.")
        .column("uptime", "uptime", Type::List, "Seconds since each node booted.");
    let devices =
        Lookup::at("/nodes/{node_name}/hardware/pci", PCI, &["proxmox_hardware_pci"], "A node's PCI devices.", AUDIT);
    vec![
        node.id(SETTABLE_ID, "{node_name}").serve(),
        nodes.serve(),
        devices.query(hidden_classes).finish(filter_devices).serve(),
    ]
}
