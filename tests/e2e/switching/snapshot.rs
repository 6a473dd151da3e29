//! What a cluster holds, as lines that do not depend on chance or on spelling.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::Lab;

const PATHS: &str = "/access/users /access/groups /access/roles/Operator /access/acl /access/domains/corp /access/domains/sso \
    /access/users/ci@pve/token /pools/lab /storage /cluster/options /cluster/backup /cluster/replication /cluster/ha/resources \
    /cluster/ha/rules /cluster/ha/groups /cluster/metrics/server/influx /cluster/mapping/dir /cluster/mapping/pci \
    /cluster/mapping/usb /cluster/acme/plugins /cluster/firewall/options /cluster/firewall/aliases \
    /cluster/firewall/ipset/admins /cluster/firewall/groups/web /cluster/sdn/zones /cluster/sdn/vnets /cluster/sdn/controllers \
    /cluster/sdn/vnets/guests/subnets /cluster/sdn/fabrics/all /nodes/pve1/network /nodes/pve2/network /nodes/pve1/dns \
    /nodes/pve1/config /nodes/pve2/config /nodes/pve1/hosts /nodes/pve1/firewall/options /nodes/pve1/ceph/pool \
    /nodes/pve1/qemu/100/firewall/options /nodes/pve1/qemu/100/firewall/rules";
const BY_CHANCE: [&str; 10] =
    ["digest", "uuid", "vmgenid", "meta", "mac", "hwaddr", "virtio", "next-run", "priority", "order"];
const NAMES: [&str; 12] =
    ["id", "iface", "storage", "zone", "userid", "plugin", "ugid", "pool_name", "sid", "rule", "name", "pos"];

fn flatten(at: &str, value: &Value, lines: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => {
            let stable = fields.iter().filter(|(key, _)| !BY_CHANCE.contains(&key.as_str()));
            stable.for_each(|(key, field)| flatten(&format!("{at} {key}"), field, lines));
        }
        Value::Array(items) => {
            for item in items {
                let name = NAMES.iter().find_map(|name| item.get(name)).map(Value::to_string).unwrap_or_default();
                flatten(&format!("{at} {name}"), item, lines);
            }
        }
        scalar => {
            let text = scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned);
            let parts =
                text.split(',').filter(|part| !part.split_once('=').is_some_and(|(key, _)| BY_CHANCE.contains(&key)));
            lines.extend(parts.map(|part| format!("{at}: {}", part.trim().replace("cputype=", ""))));
        }
    }
}

pub fn take(lab: &Lab) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for path in PATHS.split_whitespace() {
        flatten(path, &lab.sim.call("GET", path, json!({})).unwrap_or_default(), &mut lines);
    }
    for vmid in lab.vmids() {
        let guest = lab.guest(vmid);
        let name = guest["config"]["name"].as_str().map_or(vmid.to_string(), str::to_owned);
        let held = json!({"config": guest["config"], "status": guest["status"], "node": guest["node"]})
            .to_string()
            .replace(&format!("-{vmid}-"), "-N-")
            .replace(&format!("/{vmid}/"), "/N/");
        flatten(&format!("guest {name}"), &serde_json::from_str(&held).unwrap(), &mut lines);
    }
    lines.extend(lab.volumes("pve1").into_iter().filter(|volume| !volume.contains("vm-") && !volume.contains("base-")));
    lines
}
