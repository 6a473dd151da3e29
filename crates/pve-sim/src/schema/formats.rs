//! The named formats that several areas share. The functions serve [`Kind::List`] and other formats.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Kind, matches, parse_size};

pub const VMID: Kind = Kind::Int { min: Some(100), max: Some(999_999_999) };
pub const NODE: Kind = Kind::Format(node);
pub const STORAGE_ID: Kind = Kind::Format(storage_id);
pub const VOLUME_ID: Kind = Kind::Format(volume_id);
pub const CONFIG_ID: Kind = Kind::Format(config_id);
pub const POOL_ID: Kind = Kind::Format(pool_id);
pub const DNS_NAME: Kind = Kind::Format(dns_name);
pub const MAC: Kind = Kind::Format(mac);
pub const IP: Kind = Kind::Format(ip);
pub const IPV4: Kind = Kind::Format(ipv4);
pub const IPV6: Kind = Kind::Format(ipv6);
pub const CIDR_V4: Kind = Kind::Format(cidr_v4);
pub const CIDR_V6: Kind = Kind::Format(cidr_v6);
pub const DISK_SIZE: Kind = Kind::Format(disk_size);

type Checked = Result<(), String>;

/// Fails with `problem` unless `valid`.
pub fn ensure(valid: bool, problem: impl Into<String>) -> Checked {
    if valid { Ok(()) } else { Err(problem.into()) }
}

pub fn vmid(text: &str) -> Checked {
    ensure(matches(r"[1-9]\d{2,8}", text), "value does not look like a valid VM ID")
}

pub fn node(text: &str) -> Checked {
    ensure(matches("[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?", text), "value does not look like a valid node name")
}

pub fn storage_id(text: &str) -> Checked {
    ensure(text.len() >= 2, format!("storage ID '{text}' can't be shorter than 2 characters"))?;
    ensure(matches("(?i)[a-z][a-z0-9_.-]*[a-z0-9]", text), format!("storage ID '{text}' contains illegal characters"))
}

pub fn volume_id(text: &str) -> Checked {
    ensure(matches("(?i)[a-z][a-z0-9_.-]*[a-z0-9]:.+", text), format!("unable to parse volume ID '{text}'"))
}

pub fn config_id(text: &str) -> Checked {
    ensure(matches("(?i)[a-z][a-z0-9_-]+", text), format!("invalid configuration ID '{text}'"))
}

pub fn pool_id(text: &str) -> Checked {
    ensure(text.split('/').count() <= 3, format!("pool name '{text}' nested too deeply (max levels = 3)"))?;
    ensure(matches(r"[\w.-]+(/[\w.-]+)*", text), format!("pool name '{text}' contains invalid characters"))
}

pub fn dns_name(text: &str) -> Checked {
    ensure(text.split('.').all(|label| node(label).is_ok()), "value does not look like a valid DNS name")
}

pub fn email(text: &str) -> Checked {
    let valid = matches(r"[\w+~-]+(\.[\w+~-]+)*@[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)*", text);
    ensure(valid, "value does not look like a valid email address")
}

pub fn mac(text: &str) -> Checked {
    let unicast = matches("(?i)[0-9a-f][02468ace](:[0-9a-f]{2}){5}", text);
    ensure(unicast, "value does not look like a valid unicast MAC address")
}

pub fn ip(text: &str) -> Checked {
    ensure(text.parse::<IpAddr>().is_ok(), "value does not look like a valid IP address")
}

pub fn ipv4(text: &str) -> Checked {
    ensure(text.parse::<Ipv4Addr>().is_ok(), "value does not look like a valid IPv4 address")
}

pub fn ipv6(text: &str) -> Checked {
    ensure(text.parse::<Ipv6Addr>().is_ok(), "value does not look like a valid IPv6 address")
}

pub fn cidr_v4(text: &str) -> Checked {
    let valid = text.parse::<ipnet::Ipv4Net>().is_ok_and(|net| net.prefix_len() > 7);
    ensure(valid, "value does not look like a valid CIDR network")
}

pub fn cidr_v6(text: &str) -> Checked {
    let valid = text.parse::<ipnet::Ipv6Net>().is_ok_and(|net| net.prefix_len() > 7);
    ensure(valid, "value does not look like a valid IPv6 CIDR network")
}

pub fn disk_size(text: &str) -> Checked {
    ensure(parse_size(text).is_some(), format!("value does not look like a valid disk size: {text}"))
}
