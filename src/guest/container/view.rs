//! Between a container's config and its view.
//!
//! A mount is filed under `mount/<path>`. Its `source` is what the configuration calls it, and its `volid` what it is.
//! An interface's addresses are filed apart from it, under `ipconfigN`, as a VM has them.

use pve::{PropertyString, latin1};
use serde_json::Value as Json;

use super::ID_MAPS;
use crate::table::Keys;

pub const ROOT: &str = "rootfs";
const ADDRESS_FIELDS: [&str; 4] = ["ip", "gw", "ip6", "gw6"];
const MOUNT_FIELDS: [&str; 4] = ["source", "volid", "slot", "size"];

pub fn is_mount(key: &str) -> bool {
    key == ROOT || key.starts_with("mount/")
}

pub fn number<'a>(key: &'a str, prefix: &str) -> Option<&'a str> {
    key.strip_prefix(prefix).filter(|number| number.parse::<u8>().is_ok())
}

pub fn expand(config: &Json) -> Keys {
    let mut view = Keys::default();
    for (key, text) in Keys::from_json(config).iter().filter(|(key, _)| *key != "lxc") {
        if key == ROOT || number(key, "mp").is_some() {
            expand_mount(key, text, &mut view);
            continue;
        }
        view.set(key, text);
        for (number, field) in
            number(key, "net").into_iter().flat_map(|number| ADDRESS_FIELDS.map(|field| (number, field)))
        {
            view.put_sub(&format!("ipconfig{number}"), field, view.sub(key, field).as_deref());
            view.put_sub(key, field, None);
        }
    }
    let raw = config["lxc"].as_array().into_iter().flatten().filter(|pair| pair[0] == "lxc.idmap");
    let maps: Vec<String> = raw.filter_map(|pair| expand_id_map(pair[1].as_str()?)).collect();
    view.put(ID_MAPS, (!maps.is_empty()).then(|| maps.join("\n")));
    view
}

fn expand_mount(slot: &str, text: &str, view: &mut Keys) {
    let mut mount = PropertyString::parse(text, Some("volume")).unwrap_or_default();
    let volid = mount.remove("volume").unwrap_or_default();
    let key = mount.get("mp").map_or_else(|| slot.to_owned(), |path| format!("mount/{}", latin1::mend(path)));
    // A path that reads garbled is written back as it was read, or its bytes could change.
    if key.strip_prefix("mount/") == mount.get("mp") {
        mount.remove("mp");
    }
    view.set(&key, mount.to_string());
    let source = if slot == ROOT { storage_of(&volid).unwrap_or(&volid) } else { &volid };
    for (field, text) in [("source", source), ("volid", &volid), ("slot", slot)] {
        view.put_sub(&key, field, Some(text));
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
    view.get(ID_MAPS).unwrap_or_default().lines().map(line).collect()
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
pub fn mount_options(view: &Keys, key: &str) -> String {
    let mount = PropertyString::parse(view.get(key).unwrap_or_default(), None).unwrap_or_default();
    let options = mount.iter().filter(|(name, _)| !MOUNT_FIELDS.contains(name));
    key.strip_prefix("mount/")
        .filter(|_| mount.get("mp").is_none())
        .map(|path| ("mp", path))
        .into_iter()
        .chain(options)
        .map(|(name, text)| format!(",{name}={text}"))
        .collect()
}

/// An interface with its addresses; `None` if there is no such interface.
pub fn interface(view: &Keys, number: &str) -> Option<String> {
    let card = view.get(&format!("net{number}"))?;
    Some(
        view.get(&format!("ipconfig{number}"))
            .map_or_else(|| card.to_owned(), |addresses| format!("{card},{addresses}")),
    )
}
