//! The checks on what a rule matches: its protocol, ports, addresses and macro.

use std::net::IpAddr;

use ipnet::IpNet;

use super::addresses::{check_reference, ip_version_of_alias, is_name};
use super::names::{ICMP_TYPES, ICMPV6_TYPES, MACROS, PROTOCOLS, SERVICES};
use crate::api::Call;
use crate::schema::formats::ensure;
use crate::schema::{Kind, matches};
use crate::section::{Section, has, text};
use crate::{ApiError, Result, State};

pub const PROTOCOL: Kind = Kind::Format(|text| {
    let is_known = PROTOCOLS.split([' ', ':']).any(|known| known == text);
    ensure(text.is_empty() || is_known, format!("unknown protocol '{text}'"))
});
pub const SOURCE_PORTS: Kind = Kind::Format(|text| check_ports(text, false));
pub const DESTINATION_PORTS: Kind = Kind::Format(|text| check_ports(text, true));
pub const ICMP_TYPE: Kind =
    Kind::Format(|text| ensure(text.is_empty() || is_icmp_type(text), format!("invalid icmp-type value '{text}'")));
pub const ADDRESSES: Kind = Kind::Format(|text| ip_version(text).map(drop));

const ICMP: &str = "icmp icmpv6 ipv6-icmp";
const WITH_PORTS: &str = "tcp udp udplite dccp sctp 6 17 33 132 136";
const MIXED: &str = "detected mixed ipv4/ipv6 addresses in rule";

fn is_icmp_type(name: &str) -> bool {
    has(ICMP_TYPES, name) || has(ICMPV6_TYPES, name)
}

fn items(list: &str) -> Result<impl Iterator<Item = &str>, String> {
    ensure(!list.ends_with(','), "extraneous commas in list")?;
    Ok(list.split_terminator(','))
}

fn check_ports(list: &str, takes_icmp_types: bool) -> Result<(), String> {
    let number = |port: &str| port.parse::<u16>().map_err(|_| format!("invalid port '{port}'"));
    let (mut numbers, mut has_icmp_type) = (0, false);
    for item in items(list)? {
        if matches(r"\d+(:\d+)?", item) {
            let (first, last) = item.split_once(':').unwrap_or((item, item));
            let problem = format!("backwards range '{item}' not allowed, did you mean '{last}:{first}'?");
            ensure(number(first)? <= number(last)?, problem)?;
            numbers += item.split(':').count();
        } else if takes_icmp_types && is_icmp_type(item) {
            has_icmp_type = true;
        } else {
            ensure(has(SERVICES, item), format!("invalid port '{item}'"))?;
        }
    }
    ensure(!has_icmp_type || numbers == 0, "ICMP ports not allowed in port range")?;
    ensure(numbers <= 15, "too many entries in port list (> 15 numbers)")
}

/// 4 or 6 for addresses, networks or a range; nothing for the name of an alias or an IP set.
fn ip_version(list: &str) -> Result<Option<u8>, String> {
    if list.starts_with('+') || is_name(list) {
        return Ok(None);
    }
    let mut found = None;
    for item in items(list)? {
        let version = if first_address(item)?.is_ipv6() { 6 } else { 4 };
        let is_mixed = found.replace(version).is_some_and(|other| other != version);
        ensure(!is_mixed, format!("detected mixed ipv4/ipv6 addresses in address list '{list}'"))?;
    }
    ensure(!(list.contains('-') && list.contains(',')), "you can't use a range in a list")?;
    Ok(found)
}

fn first_address(item: &str) -> Result<IpAddr, String> {
    if let Ok(network) = item.parse::<IpNet>() {
        ensure(network == network.trunc(), format!("invalid IP address: Invalid prefix {item}"))?;
        return Ok(network.addr());
    }
    let address =
        |text: &str| text.parse::<IpAddr>().map_err(|_| format!("invalid IP address: Invalid chars in IP {text}"));
    let (first, last) = item.split_once('-').unwrap_or((item, item));
    let (first, last) = (address(first)?, address(last)?);
    let is_in_order = first.is_ipv6() == last.is_ipv6() && first <= last;
    ensure(is_in_order, format!("invalid IP address: Begin address is greater than End address {first} - {last}"))?;
    Ok(first)
}

/// Checks a rule, spells its macro as Proxmox does, and notes the version of IP that it is about.
pub fn settle(state: &mut State, call: &Call, rule: &mut Section) -> Result<()> {
    let expansions = respell_macro(rule)?;
    check_protocol(rule)?;
    let mut version = match text(rule, "proto") {
        "icmp" => Some(4),
        protocol => has(ICMP, protocol).then_some(6),
    };
    for key in ["source", "dest"] {
        let (value, refuse) = (text(rule, key), |problem: String| ApiError::param(key, problem));
        let mut agrees = |own: Option<u8>| own.is_none_or(|own| *version.get_or_insert(own) == own);
        ensure(agrees(ip_version(value).map_err(refuse)?), MIXED).map_err(refuse)?;
        check_reference(state, call, value).map_err(refuse)?;
        ensure(agrees(ip_version_of_alias(state, call, value)), MIXED).map_err(ApiError::failed)?;
    }
    for expansion in expansions.split_terminator('|') {
        check_agrees(rule, &if version == Some(6) { expansion.replace("icmp/", "icmpv6/") } else { expansion.into() })?;
    }
    rule.remove("ipversion");
    rule.extend(version.map(|version| ("ipversion".to_owned(), version.into())));
    Ok(())
}

/// Returns what the rule's macro stands for; nothing if it has none.
fn respell_macro(rule: &mut Section) -> Result<&'static str> {
    let Some(given) = rule.get("macro").and_then(|name| name.as_str()) else { return Ok("") };
    let mut macros = MACROS.split(' ').filter_map(|entry| entry.split_once('='));
    let found = macros.find(|(name, _)| name.eq_ignore_ascii_case(given));
    let (name, expansions) = found.ok_or_else(|| ApiError::param("macro", format!("unknown macro '{given}'")))?;
    rule.insert("macro".to_owned(), name.into());
    Ok(expansions)
}

/// A rule may repeat what its macro says, but not say otherwise.
fn check_agrees(rule: &Section, expansion: &str) -> Result<()> {
    let mut fixed = ["proto", "dport", "sport"].into_iter().zip(expansion.split('/'));
    match fixed.find(|(key, value)| rule.get(*key).is_some_and(|own| own != value)) {
        Some((key, value)) => {
            Err(ApiError::param(key, format!("parameter '{key}' already define in macro (value = '{value}')")))
        }
        None => Ok(()),
    }
}

fn check_protocol(rule: &Section) -> Result<()> {
    let (protocol, icmp_type) = (text(rule, "proto"), text(rule, "icmp-type"));
    let needs_protocol =
        |key| Err(ApiError::param("proto", format!("missing property - '{key}' requires this property")));
    for key in ["dport", "sport"].into_iter().filter(|key| rule.contains_key(*key)) {
        let takes_icmp_types = key == "dport" && has(ICMP, protocol);
        check_ports(text(rule, key), takes_icmp_types).map_err(|problem| ApiError::param(key, problem))?;
        if protocol.is_empty() {
            return needs_protocol(key);
        }
        if !has(WITH_PORTS, protocol) && !takes_icmp_types {
            return Err(ApiError::param(key, format!("protocol '{protocol}' does not support ports")));
        }
    }
    let problem = match protocol {
        _ if icmp_type.is_empty() => return Ok(()),
        _ if !has(ICMP, protocol) => return needs_protocol("icmp-type"),
        _ if rule.contains_key("dport") => "'icmp-type' cannot be specified together with 'dport'".to_owned(),
        _ if has(if protocol == "icmp" { ICMP_TYPES } else { ICMPV6_TYPES }, icmp_type) => return Ok(()),
        _ => format!("invalid icmp-type '{icmp_type}' for proto '{protocol}'"),
    };
    Err(ApiError::param("icmp-type", problem))
}
