//! The parameters that both kinds of guest have.

use crate::schema::formats::{self, ensure};
use crate::schema::{Kind, Param, TEXT, matches, opt};

pub const KEY_LIST: Kind = Kind::List(formats::config_id);
pub const DIGEST: Param = opt("digest", TEXT).max_length(40);
pub const UPDATE: &[Param] = &[opt("delete", KEY_LIST), opt("revert", KEY_LIST)];
pub const RESIZE: Kind = Kind::Pattern(r"\+?\d+(\.\d+)?[KMGT]?");
pub const TAGS: Kind =
    Kind::List(|tag| ensure(matches(r"(?i)[a-z0-9_][a-z0-9_+.-]*", tag), "invalid characters in tag"));
pub const STARTUP: Kind = Kind::Format(|text| {
    let is_part = |part: &str| part.trim().is_empty() || matches(r"((order|up|down)=)?\d+", part);
    ensure(!text.is_empty() && text.split(',').all(is_part), "unable to parse startup options")
});
pub const IPV4_SETTING: Kind = Kind::Format(|text| match text {
    "dhcp" | "manual" => Ok(()),
    _ => ensure(formats::cidr_v4(text).is_ok(), "value does not look like a valid ipv4 network configuration"),
});
pub const IPV6_SETTING: Kind = Kind::Format(|text| match text {
    "auto" | "dhcp" | "manual" => Ok(()),
    _ => ensure(formats::cidr_v6(text).is_ok(), "value does not look like a valid ipv6 network configuration"),
});
