//! Names for the nodes' PCI devices, USB devices and folders.

use async_trait::async_trait;
use pve::Params;
use serde_json::Value as Json;
use tfplug::Value;

use crate::context::ServedDataSource;
use crate::engine::{Hooks, ID, Lookup, Object, Target, both_names};
use crate::table::kind::{CONFIG_ID, Int, OneOf, Pattern, Text, WORD_SET};
use crate::table::text::Escaped;
use crate::table::{Attr, Keys, Kind, Slots, Spec, Syntax, block, derived, field, identifier, key, local, toggle};
use crate::upcoming::Thing;

const PRIVILEGES: &str = "`Mapping.Modify` on `/mapping`.";
const NAME: Attr = identifier("name", &CONFIG_ID, "The name that guests use.");
const COMMENT: Attr = key("comment", &Escaped, "description", "A note.");
const NODE: Attr = field("node", &Text, "node", "The node.").required();
const DEVICE_ID: Pattern = Pattern("(?i)[0-9a-f]{4}:[0-9a-f]{4}", "a vendor id and a device id, such as `8086:1572`");
const DEVICE: Attr = field("id", &DEVICE_ID, "id", "The ids of the device's vendor and model.").required();
const NOTE: Attr = field("comment", &Escaped, "description", "A note.");

const fn map(entry: &'static [Attr]) -> Attr {
    block("map", Slots::Listed("map"), entry, "The device or folder that the mapping's name stands for on each node.")
        .written_as(Syntax::Set)
        .required()
}

const fn mapping(spec: Spec, path: &'static str) -> Object {
    Object::member(spec, "mapping", path, "id")
        .with_digest()
        .always_sends(&["map"])
        .provides(Thing::Mapping)
        .hooks(&Mapping)
}

struct Mapping;

#[async_trait]
impl Hooks for Mapping {
    /// A comment that only looks escaped, and that Proxmox holds just as the state has it, is not unescaped.
    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let Some(mut live) = target.fetch().await?.filter(Json::is_object) else { return Ok(None) };
        let owners = target.value.get("map").items().iter().chain([target.value]);
        for known in owners.map(|owner| owner.get("comment")) {
            let Some((plain, stored)) = known.as_text().zip(Escaped.encode(known)) else { continue };
            if live["description"] == plain {
                live["description"] = stored.as_str().into();
            }
            for entry in live["map"].as_array_mut().into_iter().flatten() {
                let mut keys = Keys::from_iter(entry.as_str().map(|text| ("entry", text)));
                if keys.sub("entry", "description").as_deref() == Some(plain) {
                    keys.put_sub("entry", "description", Some(&stored));
                    *entry = keys.get("entry").into();
                }
            }
        }
        Ok(Some(live))
    }
}

#[rustfmt::skip]
const PCI_ENTRY: &[Attr] = &[
    NODE, DEVICE, NOTE,
    field("path", &Text, "path", "The device's PCI address, such as `0000:01:00.0`.").required(),
    field("iommu_group", &Int::ANY, "iommugroup", "The device's IOMMU group. Proxmox checks it before a guest starts."),
    field("subsystem_id", &DEVICE_ID, "subsystem-id", "The device's subsystem id. Proxmox checks it before a guest starts."),
];
const PCI_TABLE: &[Attr] = &[
    ID,
    NAME,
    COMMENT,
    map(PCI_ENTRY),
    toggle("mediated_devices", "mdev", false, "Give guests mediated devices instead of the whole device."),
];

const PCI_SPEC: Spec = Spec {
    names: both_names!("hardware_mapping_pci"),
    doc: "One name for a PCI device on several nodes.",
    attrs: PCI_TABLE,
    import_id: Some("gpu"),
    privileges: PRIVILEGES,
};

pub static PCI: Object = mapping(PCI_SPEC, "/cluster/mapping/pci/{name}");

const USB_ENTRY: &[Attr] = &[
    NODE,
    DEVICE,
    NOTE,
    field(
        "path",
        &Pattern(r"\d+-\d+(\.\d+)*", "a bus and a port, such as `1-2` or `1-2.3`"),
        "path",
        "The device's USB port. If this is left out, the device may be on any port.",
    ),
];
const USB_TABLE: &[Attr] = &[ID, NAME, COMMENT, map(USB_ENTRY)];

const USB_SPEC: Spec = Spec {
    names: both_names!("hardware_mapping_usb"),
    doc: "One name for a USB device on several nodes.",
    attrs: USB_TABLE,
    import_id: Some("zigbee"),
    privileges: PRIVILEGES,
};

pub static USB: Object = mapping(USB_SPEC, "/cluster/mapping/usb/{name}");

const DIRECTORY_ENTRY: &[Attr] = &[NODE, field("path", &Text, "path", "The folder's absolute path.").required()];
const DIRECTORY_TABLE: &[Attr] = &[ID, NAME, COMMENT, map(DIRECTORY_ENTRY)];

const DIRECTORY_SPEC: Spec = Spec {
    names: both_names!("hardware_mapping_dir"),
    doc: "One name for a folder on several nodes, which a VM's `virtiofs` shares.",
    attrs: DIRECTORY_TABLE,
    import_id: Some("media"),
    privileges: PRIVILEGES,
};

pub static DIRECTORY: Object = mapping(DIRECTORY_SPEC, "/cluster/mapping/dir/{name}");

#[rustfmt::skip]
const CHECK: &[Attr] = &[
    derived("mapping_id", &Text, "The mapping."),
    derived("severity", &Text, "How serious the problem is: `warning` or `error`."),
    derived("message", &Text, "What is wrong."),
];

#[rustfmt::skip]
const LISTING: &[Attr] = &[
    local("type", &OneOf(&["pci", "usb", "dir"]), "The kind of mapping.").required(),
    local("check_node", &Text, "A node on which to check each mapping."),
    derived("ids", &WORD_SET, "The name of each."),
    block("checks", Slots::Listed("checks"), CHECK, "What the check found.").written_as(Syntax::List).computed(),
];

fn list(reply: &Json, value: &mut Value) {
    let rows = || reply.as_array().into_iter().flatten();
    let findings = rows().flat_map(|row| {
        let found = ["checks", "errors"].into_iter().filter_map(|key| row[key].as_array()).flatten();
        found.map(|check| {
            let fields = [("mapping_id", &row["id"]), ("severity", &check["severity"]), ("message", &check["message"])];
            Value::object(fields.map(|(name, text)| (name, text.as_str().into())))
        })
    });
    value.set("checks", Value::list(findings));
    value.set("ids", Value::list(rows().filter_map(|row| row["id"].as_str())));
}

pub fn data_sources() -> Vec<ServedDataSource> {
    let all = Lookup::at(
        "/cluster/mapping/{type}",
        LISTING,
        both_names!("hardware_mappings"),
        "The mappings of one kind.",
        "`Mapping.Audit` on `/mapping`.",
    )
    .id(ID, "hardware_mappings")
    .query(|config| Params::new().with_opt("check-node", config.get("check_node").as_text()))
    .finish(list);
    let twins = [(&PCI, "One PCI mapping."), (&USB, "One USB mapping."), (&DIRECTORY, "One folder mapping.")];
    twins.into_iter().map(|(object, doc)| Lookup::twin(object, doc)).chain([all]).map(Lookup::serve).collect()
}
