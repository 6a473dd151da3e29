//! What the simulator answered, by field name. Types are not compared, since Proxmox does not keep to its own.

use serde_json::Value;

use crate::api::{EXCHANGES, property};
use crate::{Faults, assert_none};

/// Fields that Proxmox's handlers return although its schema does not list them, by the end of a path.
#[rustfmt::skip]
const STRAYS: &[(&str, &[&str])] = &[
    ("", &["digest", "type"]),
    // These list whole sections of a configuration file.
    ("/acme/plugins", &["api", "data", "validation-delay"]),
    ("/cluster/backup", &["all", "compress", "enabled", "mode", "prune-backups", "schedule", "storage", "vmid"]),
    ("/firewall/aliases", &["ipversion"]),
    ("/firewall/groups/{group}", RULE),
    ("/firewall/rules", RULE),
    ("/ha/groups", &["comment", "nodes", "restricted"]),
    ("/ha/resources", &["comment", "max_restart", "state"]),
    ("/ha/rules", HA_RULE),
    ("/ha/rules/{rule}", HA_RULE),
    ("/sdn/zones", &["bridge", "controller", "mac", "peers", "tag", "vlan-protocol", "vrf-vxlan"]),
    ("/storage", &["blocksize", "content", "datastore", "disable", "export", "mountpoint", "nodes", "options", "path", "pool"]),
    ("/storage", &["prune-backups", "saferemove", "server", "share", "shared", "sparse", "thinpool", "username", "vgname"]),
    ("/storage", &["fs-name", "is_mountpoint", "iscsiprovider", "krbd", "lio_tpg", "namespace", "nocow", "portal", "target", "zfs-base-path"]),
    ("/sdn/controllers", &["asn", "peers"]),
    ("/sdn/controllers/{controller}", &["bgp-multipath-as-path-relax"]),
    ("/sdn/dns", &["key", "url"]),
    ("/sdn/ipams", &["token", "url"]),
    ("/disks/lvm", &["children.lvcount"]),
    ("/network", &["ovs_type"]),
    ("/network/{iface}", &["ovs_type"]),
    ("/network", BRIDGE_AND_BOND),
    ("/network/{iface}", BRIDGE_AND_BOND),
    ("/config", &["meta", "parent", "snaptime"]),
    ("/mapping/pci", &["live-migration-capable"]),
    // These add to what they declare.
    ("/apt/repositories", &["standard-repos.description"]),
    ("/disks/zfs/{name}", &["children.children", "children.leaf", "leaf"]),
    ("/lxc", &["pid", "swap"]),
    ("/qemu", &["balloon_min", "disk", "shares"]),
    ("/status/current", &["balloon_min", "disk", "pid", "shares", "swap"]),
    ("/content", &["content"]),
    ("/snapshot", &["running"]),
    ("/ticket", &["NeedTFA", "cap"]),
    ("/tasks", &["saved", "tokenid"]),
    ("/tasks/{upid}/status", &["tokenid"]),
    ("/nodes", &["disk", "id", "maxdisk"]),
];
const BRIDGE_AND_BOND: &[&str] = &["bond_miimon", "bridge_fd", "bridge_stp"];
const HA_RULE: &[&str] = &["affinity", "comment", "nodes", "order", "resources", "strict"];
const RULE: &[&str] = &["action", "comment", "dport", "enable", "ipversion", "log", "macro", "proto", "source"];

#[test]
#[ignore = "needs Proxmox's schema and the requests of the end-to-end tests"]
fn every_field_of_a_reply_is_one_that_proxmox_has() {
    let mut faults = Faults::new();
    for exchange in EXCHANGES.iter().filter(|exchange| exchange.status == Some(200)) {
        let Some((path, call)) = exchange.call() else { continue };
        let strays = STRAYS.iter().filter(|(end, _)| path.ends_with(end)).flat_map(|(_, fields)| *fields);
        let strays: Vec<&str> = strays.copied().collect();
        // An interface is returned whole, and only the schema of the list describes it.
        let row = exchange.row_of_its_list().filter(|_| path.ends_with("/network/{iface}"));
        let unlisted = unlisted(row.unwrap_or(&call["returns"]), &exchange.reply["data"]);
        let unknown = unlisted.iter().filter(|field| !strays.contains(&field.as_str()));
        faults.extend(unknown.map(|field| format!("{}: {field}", exchange.name())));
    }
    assert_none(&faults);
}

/// A schema that lists no field, or says that there are more, leaves the reply open.
fn unlisted(schema: &Value, data: &Value) -> Vec<String> {
    let properties = &schema["properties"];
    let is_closed =
        properties.as_object().is_some_and(|listed| !listed.is_empty()) && schema["additionalProperties"] != 1;
    let field = |(name, value): (&String, &Value)| match property(properties, name) {
        Some(schema) => unlisted(schema, value).iter().map(|inner| format!("{name}.{inner}")).collect(),
        None => vec![name.clone()],
    };
    match data {
        Value::Array(items) => items.iter().flat_map(|item| unlisted(&schema["items"], item)).collect(),
        Value::Object(fields) if is_closed => fields.iter().flat_map(field).collect(),
        _ => Vec::new(),
    }
}
