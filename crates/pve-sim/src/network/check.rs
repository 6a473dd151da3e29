//! What Proxmox checks, and changes, in the whole file whenever it writes it.

use super::{Interface, Interfaces, split_vlan_name};
use crate::{ApiError, Result, fail};

/// Perl adds this to a message that does not end in a newline.
const SOURCE: &str = " at /usr/share/perl5/PVE/Network/Interfaces.pm line 1.";

pub(super) fn settle(interfaces: &mut Interfaces) -> Result<()> {
    for (name, interface) in interfaces.iter() {
        match interface.kind() {
            "bond" => check_bond(interfaces, name, interface)?,
            "vlan" => check_vlan(interfaces, name, interface)?,
            "bridge" => {
                interface.list("bridge_ports").try_for_each(|port| check_port(interfaces, port, name, interface))?
            }
            _ => {}
        }
    }
    let slaves: Vec<String> = interfaces
        .values()
        .flat_map(|bond| bond.list("slaves").chain(bond.list("ovs_bonds")))
        .map(str::to_owned)
        .collect();
    for (name, interface) in interfaces.iter_mut() {
        if slaves.contains(name) {
            interface.set("autostart", "1");
        }
        if interface.kind() == "vlan" && tag_in_name(name).is_some() {
            interface.keys.remove("vlan-id");
        }
        if interface.kind() == "vlan" && split_vlan_name(name).is_some() {
            interface.keys.remove("vlan-raw-device");
        }
    }
    super::ovs::settle(interfaces)
}

fn tag_in_name(name: &str) -> Option<u64> {
    split_vlan_name(name).map(|(_, tag)| tag).or_else(|| name.strip_prefix("vlan")?.parse().ok())
}

pub(super) fn check_mtu(
    (lower_name, lower): (&str, &Interface),
    (upper_name, upper): (&str, &Interface),
) -> Result<()> {
    let mtu = |interface: &Interface| interface.get("mtu")?.parse::<u32>().ok();
    let Some(needed) = mtu(upper) else { return Ok(()) };
    let offered = mtu(lower).unwrap_or(if lower.kind() == "bond" { needed } else { 1500 });
    if offered < needed {
        fail!("interface '{lower_name}' - mtu {offered} is lower than '{upper_name}' - mtu {needed}");
    }
    Ok(())
}

fn check_bond(interfaces: &Interfaces, name: &str, bond: &Interface) -> Result<()> {
    let missing = Interface::default();
    for slave_name in bond.list("slaves") {
        let slave = interfaces.get(slave_name).unwrap_or(&missing);
        if !matches!(slave.kind(), "eth" | "bond") {
            fail!("bond '{name}' - wrong interface type on slave '{slave_name}' ('{}' != 'eth or bond')", slave.kind());
        }
        check_mtu((name, bond), (slave_name, slave))?;
    }
    if bond
        .get("slaves")
        .and(bond.get("bond-primary"))
        .is_some_and(|primary| bond.list("slaves").all(|slave| slave != primary))
    {
        fail!("bond '{name}' - bond-primary interface is not a slave{SOURCE}");
    }
    Ok(())
}

fn check_vlan(interfaces: &Interfaces, name: &str, vlan: &Interface) -> Result<()> {
    let missing = |option: &str| ApiError::failed(format!("missing {option} option{SOURCE}"));
    let parent_name = split_vlan_name(name).map(|(parent, _)| parent).or(vlan.get("vlan-raw-device"));
    let parent_name = parent_name.ok_or_else(|| missing("vlan-raw-device"))?;
    let tag = tag_in_name(name).or_else(|| vlan.get("vlan-id")?.parse().ok()).ok_or_else(|| missing("vlan-id"))?;
    if tag > 4094 {
        fail!("vlan '{name}' - vlan-id {tag} should be <= 4094");
    }
    let Some(parent) = interfaces.get(parent_name) else {
        fail!("vlan '{name}' - unable to find parent '{parent_name}'")
    };
    if !matches!(parent.kind(), "eth" | "bond" | "bridge" | "vlan") {
        fail!(
            "vlan '{name}' - wrong interface type on parent '{parent_name}' ('{}' != 'eth|bond|bridge|vlan' )",
            parent.kind()
        );
    }
    check_mtu((parent_name, parent), (name, vlan))
}

fn check_port(interfaces: &Interfaces, port_name: &str, name: &str, bridge: &Interface) -> Result<()> {
    let mut implied = Interface::default();
    let port = match (interfaces.get(port_name), split_vlan_name(port_name)) {
        (Some(port), _) => port,
        (None, Some((parent, _))) => {
            implied.set("mtu", interfaces.get(parent).and_then(|parent| parent.get("mtu")).unwrap_or_default());
            &implied
        }
        (None, None) => fail!("bridge '{name}' - unable to find bridge port '{port_name}'"),
    };
    if [port.get("method"), port.get("method6")].contains(&Some("static")) {
        fail!("iface {port_name} - ip address can't be set on interface if bridged in {name}");
    }
    check_mtu((port_name, port), (name, bridge))
}

/// The first of these that holds an IPv6 address names its type. Only the types without a name suit a host.
const IPV6_TYPES: &[(&str, &str)] = &[
    ("::/128", "UNSPECIFIED"),
    ("::1/128", "LOOPBACK"),
    ("::ffff:0:0/96", "IPV4MAP"),
    ("100::/64", "DISCARD"),
    ("2001::/32", "TEREDO"),
    ("2001:2::/48", "BMWG"),
    ("2001:10::/28", "ORCHID"),
    ("2001:db8::/32", "DOCUMENTATION"),
    ("2002::/16", "6TO4"),
    ("ff00::/8", "MULTICAST"),
    ("2000::/3", ""),
    ("fc00::/7", ""),
    ("fe80::/10", ""),
    ("::/0", "RESERVED"),
];

pub(super) fn host_address(interface: &Interface) -> Result<()> {
    let text = interface.get("address6").and_then(|address| address.split('/').next()).unwrap_or_default();
    let Ok(address) = text.parse::<std::net::Ipv6Addr>() else { return Ok(()) };
    let holds = |range: &str| range.parse::<ipnet::Ipv6Net>().is_ok_and(|range| range.contains(&address));
    match IPV6_TYPES.iter().find(|(range, _)| holds(range)) {
        None | Some((_, "")) => Ok(()),
        Some((_, kind)) => {
            let problem = format!("{text} with type '{kind}', cannot be used as host IPv6 address.");
            Err(ApiError::param("address", problem))
        }
    }
}
