//! What `ifreload -a` makes of the file. It goes on after an error, so all that is sound runs even if it fails.

use super::{Interface, Interfaces, Network, active, split_vlan_name};

const MAX_KERNEL_NAME: usize = 15;
const DEFAULT_MTU: u32 = 1500;

/// Changes the running network, and returns the lines that `ifreload` prints.
pub(super) fn run(network: &mut Network, file: &str, wanted: &Interfaces) -> Vec<String> {
    let (was_up, to_start) = (active(&network.running), active(wanted));
    let (mut running, mut output) = (Interfaces::new(), Vec::new());
    for (name, interface) in wanted {
        if !to_start.contains(name.as_str()) {
            // What has lost its `auto` line is not looked at. Only a VLAN is taken down for a change.
            let stays_up = was_up.contains(name.as_str()) && matches!(interface.kind(), "bridge" | "bond");
            running.insert(name.clone(), if stays_up { &network.running[name] } else { interface }.clone());
        } else if name.len() > MAX_KERNEL_NAME {
            let line = 1 + file.lines().take_while(|line| !line.starts_with(&format!("iface {name} "))).count();
            output.push(format!("warning: /etc/network/interfaces: line{line}: {name}: interface name too long"));
            output.push(format!("error: interface name exceeds max length of {MAX_KERNEL_NAME}"));
        } else {
            let mut interface = interface.clone();
            drop_orphaned_ports(name, &mut interface, wanted, &mut output);
            limit_vlan_mtu(name, &mut interface, wanted, &mut output);
            running.insert(name.clone(), interface);
        }
    }
    network.running = running;
    output
}

/// Proxmox takes any name such as `eno9.5` for a port, without looking for `eno9`.
fn drop_orphaned_ports(name: &str, bridge: &mut Interface, wanted: &Interfaces, output: &mut Vec<String>) {
    let mut ports = Vec::new();
    for port in bridge.list("bridge_ports") {
        match split_vlan_name(port).filter(|(parent, _)| !wanted.contains_key(*parent)) {
            Some((parent, _)) => output.extend([
                format!("error: rawdevice {parent} not present"),
                format!("error: {name}: bridge port {port} does not exist"),
            ]),
            None => ports.push(port),
        }
    }
    if ports.len() < bridge.list("bridge_ports").count() {
        bridge.set("bridge_ports", ports.join(" "));
    }
}

/// Proxmox checks a VLAN's MTU against its parent's, unless that is a bond without one.
fn limit_vlan_mtu(name: &str, vlan: &mut Interface, wanted: &Interfaces, output: &mut Vec<String>) {
    let mtu = |interface: &Interface| interface.get("mtu").and_then(|mtu| mtu.parse().ok()).unwrap_or(DEFAULT_MTU);
    let Some((parent, lower)) = vlan.get("vlan-raw-device").and_then(|parent| wanted.get_key_value(parent)) else {
        return;
    };
    let (asked, offered) = (mtu(vlan), mtu(lower));
    if vlan.get("mtu").is_some() && asked > offered {
        let why = format!("vlan dev mtu {asked} is greater than lower realdev {parent} mtu {offered}");
        output.push(format!("warning: {name}: {why}"));
        vlan.set("mtu", offered.to_string());
    }
}
