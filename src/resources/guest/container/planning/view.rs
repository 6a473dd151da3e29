//! Between a container's config and its view.
//!
//! A mount is filed under `mount/<path>`. Its `source` is what the configuration calls it, and its `volid` what it is.
//! An interface's addresses are filed apart from it, under `ipconfigN`, as a VM has them.

use pve::{PropertyString, Slot, latin1};
use serde_json::Value as Json;

use crate::resources::guest::planning::key::{Key, RAW_LINES};
use crate::table::Keys;

const ADDRESS_FIELDS: [&str; 4] = ["ip", "gw", "ip6", "gw6"];
const MOUNT_FIELDS: [&str; 4] = ["source", "volid", "slot", "size"];

pub fn expand(config: &Json) -> Keys {
    let mut view = Keys::default();
    for (key, text) in Keys::from_json(config).iter().filter(|(key, _)| *key != "lxc") {
        if let Ok(slot @ (Slot::Root | Slot::Mount(_))) = key.parse() {
            expand_mount(slot, text, &mut view);
            continue;
        }
        view.set(key, text);
        let Key::Card(number) = Key::of(key) else { continue };
        for field in ADDRESS_FIELDS {
            view.put_sub(Key::Addresses(number), field, view.sub(key, field).as_deref());
            view.put_sub(key, field, None);
        }
    }
    view.put(RAW_LINES, super::raw_lines::in_config(config));
    let raw = config["lxc"].as_array().into_iter().flatten().filter(|pair| pair[0] == "lxc.idmap");
    let maps: Vec<String> = raw.filter_map(|pair| expand_id_map(pair[1].as_str()?)).collect();
    view.put(Key::IdMaps, (!maps.is_empty()).then(|| maps.join("\n")));
    view
}

fn expand_mount(slot: Slot, text: &str, view: &mut Keys) {
    let mut mount = PropertyString::parse(text, Some("volume")).unwrap_or_default();
    let volid = mount.remove("volume").unwrap_or_default();
    let path = mount.get("mp").map(latin1::mend);
    let slot_name = slot.to_string();
    let key = path.as_deref().map_or(Key::of(&slot_name), Key::Mount);
    // A path that reads garbled is written back as it was read, or its bytes could change.
    if path.as_deref() == mount.get("mp") {
        mount.remove("mp");
    }
    view.set(key, mount.to_string());
    let source = if slot == Slot::Root { storage_of(&volid).unwrap_or(&volid) } else { &volid };
    for (field, text) in [("source", source), ("volid", &volid), ("slot", &slot_name)] {
        view.put_sub(key, field, Some(text));
    }
}

fn expand_id_map(line: &str) -> Option<String> {
    let [kind, container, host, size] = Vec::from_iter(line.split_whitespace()).try_into().ok()?;
    Some(format!("type={kind}id,container={container},host={host},size={size}"))
}

/// The lines of the container's file.
pub fn id_map_lines(view: &Keys) -> Vec<String> {
    let line = |entry: &str| {
        let entry = Keys::from_iter([("map", entry)]);
        let [kind, container, host, size] =
            ["type", "container", "host", "size"].map(|field| entry.sub("map", field).unwrap_or_default());
        format!("lxc.idmap: {} {container} {host} {size}", kind.trim_end_matches("id"))
    };
    view.get(Key::IdMaps).unwrap_or_default().lines().map(line).collect()
}

/// `None` for a path of the node.
pub fn storage_of(source: &str) -> Option<&str> {
    source.split(':').next().filter(|_| !source.starts_with('/'))
}

/// Whether a source leaves it to Proxmox to name the volume: `local-lvm`, or `local-lvm:8`.
pub fn is_request(source: &str) -> bool {
    !source.starts_with('/') && source.split_once(':').is_none_or(|(_, amount)| amount.parse::<f64>().is_ok())
}

pub fn names_volume(source: &str, volid: &str) -> bool {
    source == volid || (is_request(source) && storage_of(source) == storage_of(volid))
}

/// How a mount is attached, as the tail of its property string.
pub fn mount_options(view: &Keys, key: Key<'_>) -> String {
    let mount = PropertyString::parse(view.get(key).unwrap_or_default(), None).unwrap_or_default();
    let options = mount.iter().filter(|(name, _)| !MOUNT_FIELDS.contains(name));
    let path = match key {
        Key::Mount(path) if mount.get("mp").is_none() => Some(("mp", path)),
        _ => None,
    };
    path.into_iter().chain(options).map(|(name, text)| format!(",{name}={text}")).collect()
}

/// An interface with its addresses; `None` if there is no such interface.
pub fn interface(view: &Keys, number: u8) -> Option<String> {
    let card = view.get(Key::Card(number))?;
    Some(view.get(Key::Addresses(number)).map_or_else(|| card.to_owned(), |addresses| format!("{card},{addresses}")))
}
