//! The attributes and checks that VMs and containers share.

use tfplug::{Diagnostic, Diagnostics, Value};

use super::contract::impact;
use super::key::{POOL, STARTED, VMID};
use super::kinds::{self, POSITION, TAGS};
use super::wanted_address::{NamePattern, Network};
use crate::table::kind::{Address, Flag, Int, Prose, Text, Words};
use crate::table::{Attr, Slots, block, derived, field, key, local};

pub const ID: Attr = key("id", &Text, VMID, "The vmid, as text.").computed();
pub const VM_ID: Attr =
    key("vm_id", &kinds::VMID, VMID, "The vmid. If this is left out, Ferrox chooses a free one.").chosen().replaces();
pub const NODE_NAME: Attr =
    local("node_name", &Text, "The node to run on. Changing it replaces the guest unless `migrate` is set.")
        .chosen()
        .sent_as("target");
pub const ALLOWED_NODES: Attr = local(
    "allowed_nodes",
    &Words::unordered(&Text, ","),
    "In place of `node_name`: the nodes to choose from. A new guest goes to the one with the most free memory.",
);
pub const CURRENT_NODE_NAME: Attr =
    derived("current_node_name", &Text, "The node that the guest is on, which HA may have changed.");
pub const APPLY_IMPACT: Attr = derived(
    impact::NAME,
    &Words::ordered(&Text, ","),
    "What the planned update may do to the guest: any of `restart`, `migrate`, `detach`, `move` and `rebuild`. Only a plan holds words.",
);
pub const MIGRATE: Attr =
    local("migrate", &Flag, "Move the guest when `node_name` changes. A VM moves live if it can.").or("0");
pub const CLONE: Attr = block("clone", Slots::Optional, SOURCE, "Make the guest as a copy of another.").history();
pub const DESCRIPTION: Attr =
    key("description", &Prose, "description", "Notes, shown as Markdown in Proxmox.").or("").at_once();
pub const TAG_LIST: Attr =
    key("tags", &TAGS, "tags", "Tags. Their order and case do not matter.").never_null().at_once();
pub const POOL_ID: Attr =
    key("pool_id", &Text, POOL, "The pool to put the guest in.").also_computed().implied("").never_inherited();
pub const TEMPLATE: Attr = key("template", &Flag, "template", "Make the guest a template. This cannot be undone.")
    .or_implied("0")
    .quiet()
    .never_inherited()
    .at_once();
pub const PROTECTION: Attr =
    key("protection", &Flag, "protection", "Have Proxmox refuse to delete the guest or its disks.")
        .or_implied("0")
        .at_once();
pub const IS_STARTED: Attr =
    key("started", &Flag, STARTED, "Keep the guest running. A template never runs.").or("1").never_inherited();
pub const ON_BOOT: Attr = key("on_boot", &Flag, "onboot", "Start the guest when its node boots.")
    .or("1")
    .implied("0")
    .never_inherited()
    .at_once();
pub const STARTUP: Attr = block(
    "startup",
    Slots::Device("startup"),
    ORDER,
    "The guest's place in the order in which its node starts and shuts down guests.",
)
.at_once();
pub const REBOOT_AFTER_UPDATE: Attr = local(
    "reboot_after_update",
    &Flag,
    "Let Ferrox restart the guest when a change takes effect only after a restart.",
)
.or("1");
pub const STOP_ON_DESTROY: Attr =
    local("stop_on_destroy", &Flag, "Cut the power on destroy instead of shutting down.").or("0");
pub const PURGE_ON_DESTROY: Attr = local(
    "purge_on_destroy",
    &Flag,
    "On destroy, also take the guest out of HA, and out of backup and replication jobs.",
)
.or("1")
.must_be_recorded();
pub const SWEEP_ON_DESTROY: Attr = local(
    "delete_unreferenced_disks_on_destroy",
    &Flag,
    "On destroy, also delete volumes that have the guest's vmid in their names and that no guest has attached.",
)
.or("1")
.must_be_recorded();
pub const GATEWAY4: Attr = field("gateway", &Address::V4, "gw", "The gateway, for a static address.").or("");
pub const GATEWAY6: Attr = field("gateway", &Address::V6, "gw6", "The gateway, for a static address.").or("");
pub const WAIT_FOR_IPV4: Attr = local("ipv4", &Flag, "Wait for an IPv4 address.").or("0");
pub const WAIT_FOR_IPV6: Attr = local("ipv6", &Flag, "Wait for an IPv6 address.").or("0");

pub const WAIT_FOR_CIDRS: Attr =
    local("cidrs", &Words::set(&Network, ","), "Count only an address in one of these networks.");
pub const WAIT_FOR_INTERFACES: Attr = local(
    "interfaces",
    &Words::set(&NamePattern, "\n"),
    "Count only an address on an interface whose whole name matches one of these regular expressions.",
);

#[rustfmt::skip]
const SOURCE: &[Attr] = &[
    local("vm_id", &kinds::VMID, "The template or guest to copy.").history().replaces_when_recorded(),
    local("name", &Text, "In place of `vm_id`: the name of the template.").history().replaces_when_recorded(),
    local("tags", &TAGS, "In place of `vm_id`, alone or with `name`: tags that the template has.").history().replaces_when_recorded(),
    local("node_name", &Text, "The node that the template is on. If this is left out, Ferrox finds the node.").or("").history(),
    local("datastore_id", &Text, "The storage for a full clone's disks.").or("").history().replaces_when_recorded().sent_as("storage"),
    local("full", &Flag, "Copy the disks. If false, the clone is a linked clone, which shares its template's disks.").or("1").history().replaces_when_recorded(),
    local("retries", &Int::at_least(0), "How often to try a clone whose task fails. Waiting for a lock does not count.").or("1").history(),
];

const ORDER: &[Attr] = &[
    field("order", &POSITION, "order", "Lower numbers start first and stop last.").main().or("-1"),
    field("up_delay", &POSITION, "up", "Seconds before the next guest starts.").or("-1"),
    field("down_delay", &POSITION, "down", "Seconds that the node waits for the guest to shut down.").or("-1"),
];

pub fn is_given(value: &Value) -> bool {
    value.is_unknown() || value.as_text().is_some() || value.as_int().is_some() || !value.items().is_empty()
}

/// Whether the guest takes what the configuration leaves out from a template or a backup.
pub fn inherits(config: &Value) -> bool {
    is_given(config.get("clone")) || is_given(config.get("restore"))
}

pub fn blocks<'a>(object: &'a mut Value, name: &str) -> &'a mut [Value] {
    object.get_mut(name).map(Value::items_mut).unwrap_or_default()
}

/// The choice of a node, and of what to clone.
pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
    if let Some(vmid) = config.get("vm_id").as_int().filter(|vmid| Some(*vmid) == config.at("clone.vm_id").as_int()) {
        let detail = format!(
            "`vm_id` and `clone.vm_id` are both {vmid}. Give the clone a vmid of its own, or leave `vm_id` out."
        );
        diagnostics.push(Diagnostic::error("A guest cannot be a clone of itself", detail).at("vm_id"));
    }
    if !config.get("clone").items().is_empty() && !config.get("restore").items().is_empty() {
        let cure = "A guest is made from one of them. Remove the other block.";
        diagnostics.push(Diagnostic::error("`clone` and `restore` exclude each other", cure).at("restore"));
    }
    let mut one_of = |at: &str, first: &Value, others: &[&Value], names: &str| {
        let is_open = first.is_unknown() || others.iter().any(|other| other.is_unknown());
        if !is_open && is_given(first) == others.iter().copied().any(is_given) {
            diagnostics.push(
                Diagnostic::error(format!("Set either {names}"), "One is needed, and they exclude each other.").at(at),
            );
        }
    };
    one_of("node_name", config.get("node_name"), &[config.get("allowed_nodes")], "`node_name` or `allowed_nodes`");
    for clone in config.get("clone").items() {
        one_of(
            "clone",
            clone.get("vm_id"),
            &[clone.get("name"), clone.get("tags")],
            "`clone.vm_id`, or `clone.name` and `clone.tags`",
        );
    }
}
