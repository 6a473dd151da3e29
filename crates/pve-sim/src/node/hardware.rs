//! The PCI and USB devices that every node has.

use serde_json::{Value, json};

use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, Props, TEXT, opt, split_list};
use crate::{Result, State, fail};

struct PciDevice {
    path: &'static str,
    class: &'static str,
    /// Vendor and device, as a mapping names them.
    id: &'static str,
    subsystem: &'static str,
    group: u8,
    name: &'static str,
}

const PCI: &[PciDevice] = &[
    PciDevice {
        path: "0000:00:00.0",
        class: "060000",
        id: "8086:09a2",
        subsystem: "8086:0000",
        group: 0,
        name: "Host bridge",
    },
    PciDevice {
        path: "0000:01:00.0",
        class: "030000",
        id: "10de:2236",
        subsystem: "10de:1482",
        group: 14,
        name: "Graphics card",
    },
    PciDevice {
        path: "0000:02:00.0",
        class: "020000",
        id: "8086:1572",
        subsystem: "8086:0007",
        group: 15,
        name: "Network card",
    },
];
/// The port and the ID of each.
const USB: &[(&str, &str)] = &[("1-2", "1a86:7523")];

pub(super) fn routes(router: &mut Router) {
    let filters = [opt("pci-class-blacklist", TEXT), opt("verbose", BOOL)];
    router.get("/nodes/{node}/hardware/pci", Perm::Any("/", &["Sys.Audit", "Sys.Modify"])).params(&filters).run(list);
}

fn list(_: &mut State, call: &Call) -> Result<Value> {
    let hidden = call.params.get("pci-class-blacklist").unwrap_or("05;06;0b");
    let describe = |device: &PciDevice| {
        let halves = |id: &str| id.split(':').map(|half| format!("0x{half}")).collect::<Vec<_>>();
        let (own, subsystem) = (halves(device.id), halves(device.subsystem));
        json!({
            "id": device.path, "class": format!("0x{}", device.class), "iommugroup": device.group,
            "vendor": own[0], "device": own[1], "vendor_name": "Simulated", "device_name": device.name,
            "subsystem_vendor": subsystem[0], "subsystem_device": subsystem[1],
        })
    };
    Ok(PCI
        .iter()
        .filter(|device| !split_list(hidden).any(|class| device.class.starts_with(class)))
        .map(describe)
        .collect())
}

/// Whether one entry of the mapping `name` describes the device that it points at.
pub fn check_pci(name: &str, entry: &Props, is_mediated: bool) -> Result<()> {
    for (index, path) in entry.get("path").into_iter().flat_map(|paths| paths.split(';')).enumerate() {
        let path = if path.contains('.') { path.to_owned() } else { format!("{path}.0") };
        let Some(device) = PCI.iter().find(|device| device.path == path) else {
            fail!("pci device '{path}' not found")
        };
        let group = device.group.to_string();
        for (key, expected) in [("id", device.id), ("iommugroup", &group), ("subsystem-id", device.subsystem)] {
            match entry.get(key) {
                _ if key == "iommugroup" && index > 0 => {}
                None => fail!("missing expected property '{key}' for device '{path}'"),
                Some(given) if given != expected => {
                    fail!("'{key}' does not match for '{name}' ({expected} != {given})")
                }
                Some(_) => {}
            }
        }
    }
    if is_mediated { fail!("'mdev' does not match for '{name}' (0 != 1)") } else { Ok(()) }
}

pub fn check_usb(name: &str, entry: &Props) -> Result<()> {
    let (id, path) = (entry.get("id").map_or("", String::as_str), entry.get("path"));
    match USB.iter().find(|(port, found)| path.map_or(*found == id, |path| path == port)) {
        None => fail!("usb device '{}' not found", path.map_or(id, String::as_str)),
        Some((_, found)) if *found != id => fail!("'id' does not match for '{name}' ({found} != {id})"),
        Some(_) => Ok(()),
    }
}
