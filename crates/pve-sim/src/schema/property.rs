//! Property strings, such as `local-lvm:vm-100-disk-0,discard=on,size=10G`.

use std::collections::BTreeMap;

use super::{Kind, Param, check_all_in};
use crate::{Release, Version};

/// The keys of a property string, with aliases resolved and booleans as `0` or `1`.
pub type Props = BTreeMap<String, String>;

/// Parses and checks `text` against `kind`, which [`super::props`] or [`super::props_of`] made.
pub fn parse_props(kind: Kind, text: &str, version: Version) -> Result<Props, String> {
    parse_at("", kind, text, Release::last_of(version))
}

pub(super) fn parse_at(path: &str, kind: Kind, text: &str, release: Release) -> Result<Props, String> {
    let mut parsed = Props::new();
    for part in text.split(',').filter(|part| !part.trim().is_empty()) {
        let (key, value) = match part.split_once('=') {
            Some(("", _) | (_, "")) => return Err("missing key in comma-separated list property".into()),
            Some(pair) => pair,
            None => {
                let default = kind.keys().find(|param| param.default_key);
                (default.ok_or("value without key, but schema does not define a default key")?.name, part)
            }
        };
        let find = |key: &str| kind.keys().find(|param| param.is_named(key) && param.exists_in_release(release));
        let alias = find(key).and_then(|param| Some((param.alias?, param.key_alias)));
        if let Some((_, Some(holder))) = alias
            && parsed.insert(holder.to_owned(), key.to_owned()).is_some()
        {
            return Err(format!("key alias '{holder}' is already defined"));
        }
        let key = alias.map_or(key, |(target, _)| target);
        let value = match (find(key).map(|param| param.kind), parse_bool(value)) {
            (Some(Kind::Bool), Some(flag)) => u8::from(flag).to_string(),
            _ => value.to_owned(),
        };
        if parsed.insert(key.to_owned(), value).is_some() {
            return Err(format!("duplicate key in comma-separated list property: {key}"));
        }
    }
    let values = parsed.iter().map(|(key, value)| (key.as_str(), std::slice::from_ref(value)));
    let errors = check_all_in(kind.keys().map(|param| -> &Param { param }), values, release);
    if errors.is_empty() {
        return Ok(parsed);
    }
    let dot = if path.is_empty() { "" } else { "." };
    let lines: String = errors.iter().map(|(key, why)| format!("\n{path}{dot}{key}: {why}")).collect();
    Err(format!("format error{lines}"))
}

/// Prints as Proxmox does: the default key bare, then the required keys, then the rest, each group sorted.
pub fn print_props(kind: Kind, values: &Props) -> String {
    let mut rest = values.clone();
    let default = kind.keys().find(|param| param.default_key).map(|param| param.name);
    let required = values.keys().filter(|key| kind.keys().any(|param| param.required && param.is_named(key)));
    let mut parts = Vec::new();
    for key in default.into_iter().chain(required.chain(values.keys()).map(String::as_str)) {
        let Some(value) = rest.remove(key) else { continue };
        let partner = kind.keys().find(|param| param.key_alias == Some(key)).and_then(|param| param.alias);
        parts.push(match partner.and_then(|partner| rest.remove(partner)) {
            Some(partner) => format!("{value}={partner}"),
            None if default == Some(key) => value,
            None => format!("{key}={value}"),
        });
    }
    parts.join(",")
}

/// Reads `1`, `on`, `yes` and `true`, or their opposites, in any case.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "on" | "yes" | "true" => Some(true),
        "0" | "off" | "no" | "false" => Some(false),
        _ => None,
    }
}

const UNITS: [(&str, u64); 4] = [("T", 1 << 40), ("G", 1 << 30), ("M", 1 << 20), ("K", 1 << 10)];

/// The bytes in a size such as `1.5G`; a bare number is bytes.
pub fn parse_size(text: &str) -> Option<u64> {
    if !super::matches(r"\d+(\.\d+)?([KMGT](iB)?)?", text) {
        return None;
    }
    let text = text.trim_end_matches("iB");
    let with_unit = UNITS.iter().find_map(|(unit, factor)| Some((text.strip_suffix(unit)?, *factor)));
    let (amount, factor) = with_unit.unwrap_or((text, 1));
    Some((amount.parse::<f64>().ok()? * factor as f64) as u64)
}

/// A size in the largest unit that divides it.
pub fn format_size(bytes: u64) -> String {
    let unit = UNITS.iter().find(|(_, factor)| bytes.is_multiple_of(*factor));
    unit.map_or_else(|| bytes.to_string(), |(unit, factor)| format!("{}{unit}", bytes / factor))
}
