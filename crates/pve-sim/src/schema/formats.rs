//! The named formats that several areas share. The functions serve [`Kind::List`] and other formats.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Kind, matches, parse_size};

/// A guest's number, from 100 to 999999999.
pub const VMID: Kind = Kind::Int { min: Some(100), max: Some(999_999_999) };
/// A parameter that [`node`] accepts.
pub const NODE: Kind = Kind::Format(node);
/// A parameter that [`storage_id`] accepts.
pub const STORAGE_ID: Kind = Kind::Format(storage_id);
/// A parameter that [`volume_id`] accepts.
pub const VOLUME_ID: Kind = Kind::Format(volume_id);
/// A parameter that [`config_id`] accepts.
pub const CONFIG_ID: Kind = Kind::Format(config_id);
/// A parameter that [`pool_id`] accepts.
pub const POOL_ID: Kind = Kind::Format(pool_id);
/// A parameter that [`dns_name`] accepts.
pub const DNS_NAME: Kind = Kind::Format(dns_name);
/// A parameter that [`mac`] accepts.
pub const MAC: Kind = Kind::Format(mac);
/// An IPv4 or IPv6 address.
pub const IP: Kind = Kind::Format(ip);
/// An IPv4 address.
pub const IPV4: Kind = Kind::Format(ipv4);
/// An IPv6 address.
pub const IPV6: Kind = Kind::Format(ipv6);
/// A parameter that [`cidr_v4`] accepts.
pub const CIDR_V4: Kind = Kind::Format(cidr_v4);
/// A parameter that [`cidr_v6`] accepts.
pub const CIDR_V6: Kind = Kind::Format(cidr_v6);
/// A parameter that [`disk_size`] accepts.
pub const DISK_SIZE: Kind = Kind::Format(disk_size);

type Checked = Result<(), String>;

/// Fails with `problem` unless `valid`.
pub fn ensure(valid: bool, problem: impl Into<String>) -> Checked {
    if valid { Ok(()) } else { Err(problem.into()) }
}

/// Accepts three to nine digits without a leading zero.
pub fn vmid(text: &str) -> Checked {
    ensure(matches(r"[1-9]\d{2,8}", text), "value does not look like a valid VM ID")
}

/// Accepts letters, digits and inner hyphens.
pub fn node(text: &str) -> Checked {
    ensure(matches("[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?", text), "value does not look like a valid node name")
}

/// Accepts a letter, then letters, digits, `_`, `.` and `-`, ending in a letter or digit.
pub fn storage_id(text: &str) -> Checked {
    ensure(text.len() >= 2, format!("storage ID '{text}' can't be shorter than 2 characters"))?;
    ensure(matches("(?i)[a-z][a-z0-9_.-]*[a-z0-9]", text), format!("storage ID '{text}' contains illegal characters"))
}

/// Accepts `storage:name`.
pub fn volume_id(text: &str) -> Checked {
    ensure(matches("(?i)[a-z][a-z0-9_.-]*[a-z0-9]:.+", text), format!("unable to parse volume ID '{text}'"))
}

/// Accepts a letter followed by one or more letters, digits, `_` and `-`.
pub fn config_id(text: &str) -> Checked {
    ensure(matches("(?i)[a-z][a-z0-9_-]+", text), format!("invalid configuration ID '{text}'"))
}

/// Accepts up to three names separated by slashes.
pub fn pool_id(text: &str) -> Checked {
    ensure(text.split('/').count() <= 3, format!("pool name '{text}' nested too deeply (max levels = 3)"))?;
    ensure(matches(r"[\w.-]+(/[\w.-]+)*", text), format!("pool name '{text}' contains invalid characters"))
}

/// Accepts labels that [`node`] accepts, separated by dots.
pub fn dns_name(text: &str) -> Checked {
    ensure(text.split('.').all(|label| node(label).is_ok()), "value does not look like a valid DNS name")
}

/// Accepts `name@domain`, where the domain needs no dot.
pub fn email(text: &str) -> Checked {
    let valid = matches(r"[\w+~-]+(\.[\w+~-]+)*@[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)*", text);
    ensure(valid, "value does not look like a valid email address")
}

/// Accepts a unicast MAC address with colons, in either case.
pub fn mac(text: &str) -> Checked {
    let unicast = matches("(?i)[0-9a-f][02468ace](:[0-9a-f]{2}){5}", text);
    ensure(unicast, "value does not look like a valid unicast MAC address")
}

/// Accepts an IPv4 or IPv6 address without a prefix length.
pub fn ip(text: &str) -> Checked {
    ensure(text.parse::<IpAddr>().is_ok(), "value does not look like a valid IP address")
}

/// Accepts an IPv4 address without a prefix length.
pub fn ipv4(text: &str) -> Checked {
    ensure(text.parse::<Ipv4Addr>().is_ok(), "value does not look like a valid IPv4 address")
}

/// Accepts an IPv6 address without a prefix length.
pub fn ipv6(text: &str) -> Checked {
    ensure(text.parse::<Ipv6Addr>().is_ok(), "value does not look like a valid IPv6 address")
}

/// Accepts an IPv4 address with a prefix length of at least 8.
pub fn cidr_v4(text: &str) -> Checked {
    let valid = text.parse::<ipnet::Ipv4Net>().is_ok_and(|net| net.prefix_len() > 7);
    ensure(valid, "value does not look like a valid CIDR network")
}

/// Accepts an IPv6 address with a prefix length of at least 8.
pub fn cidr_v6(text: &str) -> Checked {
    let valid = text.parse::<ipnet::Ipv6Net>().is_ok_and(|net| net.prefix_len() > 7);
    ensure(valid, "value does not look like a valid IPv6 CIDR network")
}

/// Accepts a number with an optional unit, such as `10G`.
pub fn disk_size(text: &str) -> Checked {
    ensure(parse_size(text).is_some(), format!("value does not look like a valid disk size: {text}"))
}
