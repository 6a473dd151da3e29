//! Open vSwitch. A bridge lists its ports, and each write makes the ports agree with that list.

use std::collections::BTreeMap;

use super::{Interface, Interfaces};
use crate::{ApiError, Result, fail};

fn is_port(interface: &Interface) -> bool {
    matches!(interface.kind(), "OVSPort" | "OVSIntPort" | "OVSBond")
}

/// A new bond or internal port adds itself to its bridge.
pub(super) fn join(interfaces: &mut Interfaces, name: &str, port: &Interface) -> Result<()> {
    if !matches!(port.kind(), "OVSIntPort" | "OVSBond") {
        return Ok(());
    }
    let refuse = |problem: String| ApiError::param("ovs_bridge", problem);
    let wanted = port.get("ovs_bridge").ok_or_else(|| refuse("parameter is required".to_owned()))?;
    let bridge = interfaces.get_mut(wanted).ok_or_else(|| refuse(format!("bridge '{wanted}' does not exist")))?;
    if bridge.kind() != "OVSBridge" {
        return Err(refuse(format!("interface '{wanted}' is no OVS bridge")));
    }
    bridge.set("ovs_ports", Vec::from_iter(bridge.list("ovs_ports").chain([name])).join(" "));
    Ok(())
}

pub(super) fn leave(interfaces: &mut Interfaces, name: &str, port: &Interface) {
    if let Some(bridge) =
        port.get("ovs_bridge").filter(|_| port.kind() != "OVSPort").and_then(|bridge| interfaces.get_mut(bridge))
    {
        bridge.set("ovs_ports", Vec::from_iter(bridge.list("ovs_ports").filter(|other| *other != name)).join(" "));
    }
}

/// Also turns the keys into those of the file.
pub(super) fn settle(interfaces: &mut Interfaces) -> Result<()> {
    let mut bridge_of = BTreeMap::new();
    for (name, interface) in interfaces.iter() {
        for port in interface.list("ovs_ports") {
            match interfaces.get(port) {
                None => fail!("OVS bridge '{name}' - unable to find port '{port}'"),
                Some(found) if found.kind() != "eth" && !is_port(found) => {
                    fail!("interface '{port}' is not defined as OVS port/bond")
                }
                Some(found) => super::check::check_mtu((name, interface), (port, found))?,
            }
            bridge_of.insert(port.to_owned(), name.clone());
        }
        if let Some(slave) =
            interface.list("ovs_bonds").find(|slave| interfaces.get(*slave).is_none_or(|card| card.kind() != "eth"))
        {
            fail!("OVS bond '{name}' - unable to find slave '{slave}'");
        }
    }
    for (name, interface) in interfaces {
        match bridge_of.get(name) {
            Some(bridge) => {
                let kind = if interface.kind() == "eth" { "OVSPort" } else { interface.kind() }.to_owned();
                [("type", kind.as_str()), ("ovs_bridge", bridge), ("autostart", "1")]
                    .into_iter()
                    .for_each(|(key, text)| interface.set(key, text));
            }
            None if is_port(interface) => *interface = Interface { families: vec!["inet"], ..Interface::default() },
            None => {}
        }
        if interface.kind().starts_with("OVS") {
            fold(interface);
        }
    }
    Ok(())
}

fn fold(interface: &mut Interface) {
    let mut options =
        Vec::from_iter(interface.get("ovs_options").unwrap_or_default().split_whitespace().map(str::to_owned));
    options.extend(interface.keys.remove("ovs_tag").map(|tag| format!("tag={tag}")));
    if interface.kind() == "OVSBond" {
        let mode = interface.keys.remove("bond_mode").unwrap_or("active-backup".to_owned());
        options.extend(mode.starts_with("lacp-").then(|| "lacp=active".to_owned()));
        options.push(format!("bond_mode={}", mode.trim_start_matches("lacp-")));
    }
    let mtu = interface.keys.remove("mtu").unwrap_or_default();
    let (kind, options) = (interface.kind().to_owned(), options.join(" "));
    [("ovs_type", kind), ("ovs_options", options), ("ovs_mtu", mtu)]
        .into_iter()
        .for_each(|(key, text)| interface.set(key, text));
}

/// From the keys of the file back to those of the API.
pub(super) fn unfold(name: &str, interface: &mut Interface) {
    let Some(kind) = interface.get("ovs_type").map(str::to_owned) else { return };
    let is_misnamed = kind == "OVSBond" && !crate::schema::matches(r"bond\d+", name);
    interface.set("type", if is_misnamed { "unknown".to_owned() } else { kind });
    let text = interface.keys.remove("ovs_options").unwrap_or_default();
    let mut options = Vec::from_iter(text.split_whitespace());
    let mut take = |start: &str| {
        options.extract_if(.., |option| option.starts_with(start)).last().map(|option| option[start.len()..].to_owned())
    };
    let lacp = take("lacp=").map_or("", |_| "lacp-");
    let found = [("ovs_tag", take("tag=")), ("bond_mode", take("bond_mode=").map(|mode| format!("{lacp}{mode}")))];
    let others =
        [("mtu", interface.keys.remove("ovs_mtu")), ("ovs_options", (!options.is_empty()).then(|| options.join(" ")))];
    interface.keys.extend(found.into_iter().chain(others).filter_map(|(key, text)| Some((key.to_owned(), text?))));
}
