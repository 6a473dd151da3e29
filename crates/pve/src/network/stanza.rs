//! The lines of an interfaces file, reduced to what they mean.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use serde_json::Value;

use super::Interface;
use crate::lenient;

/// A key as the API names it, with `_` for `-`, and its value.
pub type Setting = (String, String);

/// What Proxmox spells out when it rewrites a file that left it unsaid.
const DEFAULTS: &[(&str, &str)] = &[
    ("bridge_stp", "off"),
    ("bridge_stp", "no"),
    ("bridge_fd", "0"),
    ("bridge_vids", "2-4094"),
    ("bridge_ports", "none"),
    ("slaves", "none"),
    ("bond_miimon", "100"),
    ("bond_mode", "balance-rr"),
];

/// In the order of the kernel's numbers for them.
const BOND_MODES: [&str; 7] =
    ["balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb"];

/// The settings in the lines below one `iface` line.
pub fn settings(lines: &[&str]) -> BTreeSet<Setting> {
    let pairs: Vec<Setting> = lines.iter().map(|line| split(line)).collect();
    let netmask = pairs.iter().find(|(key, _)| key == "netmask").map(|(_, mask)| prefix_length(mask));
    let with_prefix = |(key, value): &Setting| match &netmask {
        Some(length) if key == "address" && !value.contains('/') => (key.clone(), format!("{value}/{length}")),
        _ => (key.clone(), value.clone()),
    };
    // Each port is a setting of its own, since other interfaces add themselves to the list.
    let by_port = |(key, value): Setting| match key.as_str() {
        "ovs_ports" | super::OVS_CARDS => {
            value.split(' ').map(|port| (super::OVS_CARDS.to_owned(), port.to_owned())).collect()
        }
        _ => vec![(key, value)],
    };
    pairs.iter().map(with_prefix).flat_map(by_port).filter_map(|(key, value)| normal_form(&key, &value)).collect()
}

/// At least the settings that the interface's lines hold.
pub fn settings_of(interface: &Interface) -> BTreeSet<Setting> {
    let mut lines = Vec::new();
    for (key, value) in interface.fields.as_object().into_iter().flatten() {
        let text = lenient::as_text(value).unwrap_or_default();
        match value {
            Value::Array(options) => lines.extend(options.iter().filter_map(lenient::as_text)),
            _ if key == "comments" => lines.extend(text.lines().map(|line| format!("#{line}"))),
            _ => lines.push(format!("{key} {text}")),
        }
    }
    settings(&lines.iter().map(String::as_str).collect::<Vec<_>>())
}

fn split(line: &str) -> Setting {
    let (key, value) = match line.trim().strip_prefix('#') {
        Some(comment) => ("comments", comment),
        None => line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), "")),
    };
    (key.replace('-', "_"), value.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn prefix_length(netmask: &str) -> String {
    netmask.parse::<Ipv4Addr>().map_or_else(|_| netmask.to_owned(), |mask| mask.to_bits().count_ones().to_string())
}

fn normal_form(key: &str, value: &str) -> Option<Setting> {
    let key = match (key, value.contains(':')) {
        ("netmask" | "broadcast", _) => return None,
        ("address", false) => "cidr",
        ("address", true) => "cidr6",
        ("gateway", true) => "gateway6",
        ("bond_slaves", _) => "slaves",
        ("ovs_mtu", _) => "mtu",
        _ => key,
    };
    let value = match key {
        // Proxmox writes the options in another order each time.
        "bridge_ports" | "slaves" | "ovs_options" => {
            Vec::from_iter(value.split(' ').collect::<BTreeSet<_>>()).join(" ")
        }
        "bridge_vlan_aware" => "yes".to_owned(),
        "bridge_stp" if value == "yes" => "on".to_owned(),
        "bond_mode" => value.parse().ok().and_then(|mode: usize| BOND_MODES.get(mode).copied()).unwrap_or(value).into(),
        _ => value.to_owned(),
    };
    (!DEFAULTS.contains(&(key, &value))).then(|| (key.to_owned(), value))
}
