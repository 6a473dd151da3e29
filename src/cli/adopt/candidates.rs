//! The guests and node networks that the options select.

use std::fmt;

use pve::Vmid;
use pve::guest::{GuestKind, ListedGuest};
use tfplug::Diagnostic;

use super::{Options, objects};
use crate::context::Context;
use crate::report::OrReport;
use crate::resources::guest::Selection;

pub struct Candidate {
    pub type_name: String,
    /// What `import` takes.
    pub id: String,
    /// Set for a guest.
    pub vmid: Option<Vmid>,
    /// What to call it, unless it has a name of its own.
    pub label: String,
}

impl fmt::Display for Candidate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.type_name, self.id)
    }
}

pub fn word_for(guest: &ListedGuest) -> &'static str {
    if guest.kind() == Some(GuestKind::Vm) { "vm" } else { "container" }
}

fn type_of(interface: &pve::network::Interface) -> Option<&'static str> {
    Some(match interface.kind().as_str() {
        "bridge" => "linux_bridge",
        "vlan" => "linux_vlan",
        "bond" => "linux_bond",
        "OVSBridge" => "ovs_bridge",
        "OVSBond" => "ovs_bond",
        "OVSIntPort" => "ovs_port",
        _ => return None,
    })
}

pub async fn find(options: &Options, context: &Context) -> Result<Vec<Candidate>, Diagnostic> {
    let Options { node, pool, tag, vmid, no_networks, all, .. } = options;
    let selection = Selection { nodes: node.clone(), pools: pool.clone(), tags: tag.clone(), vmids: vmid.clone() };
    let (client, guests) = (context.client()?, selection.find(context).await?);
    let mut candidates = Vec::from_iter(guests.iter().map(|guest| Candidate {
        type_name: format!("proxmox_virtual_environment_{}", word_for(guest)),
        id: format!("{}/{}", guest.node, guest.vmid),
        vmid: Some(guest.vmid),
        label: format!("{}_{}", word_for(guest), guest.vmid),
    }));
    if !(pool.is_empty() && tag.is_empty() && vmid.is_empty()) {
        return Ok(candidates);
    }
    let listed = client.nodes().await.or_report("Could not list the nodes")?.iter().map(|listed| listed.name.as_str());
    let nodes = Vec::from_iter(listed.filter(|name| node.is_empty() || node.iter().any(|wanted| wanted == name)));
    for node in nodes.iter().filter(|_| !no_networks) {
        let mut network =
            client.network(node, None).await.or_report(format!("Could not read the network of {node}"))?;
        network.interfaces.retain(|interface| type_of(interface).is_some());
        network.interfaces.sort_by(|left, right| left.name.cmp(&right.name));
        candidates.extend(network.interfaces.iter().map(|interface| Candidate {
            type_name: format!("proxmox_network_{}", type_of(interface).unwrap_or_default()),
            id: format!("{node}:{}", interface.name),
            vmid: None,
            label: format!("{node}_{}", interface.name),
        }));
    }
    if *all {
        candidates.extend(objects::find(client, &nodes, &guests).await);
    }
    Ok(candidates)
}
