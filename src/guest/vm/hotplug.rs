//! What a running VM takes at once. This only decides what the plan warns of: Proxmox's pending list has the last word.

use super::kinds::Hotplug;
use super::view::{CLOUD_INIT, config_key, stem};
use crate::table::{Edit, Keys};

const ALWAYS_AT_ONCE: [&str; 10] = [
    "name",
    "description",
    "tags",
    "onboot",
    "startup",
    "protection",
    "hookscript",
    "cpulimit",
    "cpuunits",
    "template",
];
const DISK_FIELDS_AT_START: [&str; 6] = ["aio", "cache", "discard", "iothread", "ssd", "queues"];
const NIC_FIELDS_AT_ONCE: [&str; 6] = ["bridge", "tag", "trunks", "firewall", "rate", "link_down"];

pub fn is_cloud_init_data(key: &str) -> bool {
    let names = ["ciuser", "cipassword", "cicustom", "citype", "ciupgrade", "sshkeys", "nameserver", "searchdomain"];
    names.contains(&key) || stem(key) == Some("ipconfig")
}

fn allows(view: &Keys, feature: &str) -> bool {
    Hotplug::features(view.get("hotplug").unwrap_or(Hotplug::DEFAULT)).any(|allowed| allowed == feature)
}

pub fn can_plug_disk(view: &Keys, slot: &str) -> bool {
    allows(view, "disk") && matches!(stem(slot), Some("scsi" | "virtio"))
}

pub fn may_need_restart(view: &Keys, edit: &Edit) -> bool {
    let key = edit.place.key.as_str();
    let is_no_change = !edit.is_unknown() && view.at(&edit.place) == edit.text;
    if is_no_change || key.starts_with('@') || ALWAYS_AT_ONCE.contains(&key) {
        return false;
    }
    // The sub-key, if the device stays and only that changes.
    let field = edit.place.sub_key.filter(|_| view.get(key).is_some());
    if key.starts_with("disk/") {
        return match field {
            Some("volume") if edit.is_unknown() => false,
            Some("volume") | None => !can_plug_disk(view, config_key(key)),
            Some(field) => DISK_FIELDS_AT_START.contains(&field),
        };
    }
    let is_on = |text: Option<&str>| text.is_some_and(|text| text != "0");
    match stem(key).unwrap_or(key) {
        _ if key.starts_with("cdrom/") => field.is_none(),
        "net" => !allows(view, "network") && !field.is_some_and(|field| NIC_FIELDS_AT_ONCE.contains(&field)),
        "efidisk" | "tpmstate" => !matches!(field, Some("storage" | "format")),
        "agent" => field != Some("fstrim_cloned_disks"),
        "balloon" => !(is_on(view.get(key)) && is_on(edit.text.as_deref())),
        "memory" => !allows(view, "memory"),
        "vcpus" => !allows(view, "cpu"),
        _ if is_cloud_init_data(key) => view.get(CLOUD_INIT).is_some(),
        _ => true,
    }
}
