//! Between a VM's config and its view.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use pve::{PropertyString, Slot, Vmid};

use crate::resources::guest::planning::key::Key;
use crate::table::Keys;

/// The sub-keys of a drive's view that say which volume it is, as opposed to how it is attached.
const VOLUME_FIELDS: [&str; 6] = ["storage", "volume", "format", "size", "slot", "says_format"];
const SMBIOS_TEXTS: [&str; 6] = ["family", "manufacturer", "product", "serial", "sku", "version"];
const ENCODED_IN_KEYS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// A key without its number: `scsi` for `scsi0`, and `None` for `scsihw`.
fn stem(key: &str) -> Option<&str> {
    Some(key.trim_end_matches(|letter: char| letter.is_ascii_digit())).filter(|stem| stem.len() < key.len())
}

pub fn expand(config: &Keys) -> Keys {
    let mut view = Keys::default();
    for (key, text) in config.iter() {
        if let Some(slot) =
            key.parse().ok().filter(|slot: &Slot| slot.bus().is_some() || matches!(slot, Slot::Efi | Slot::Tpm))
        {
            expand_drive(slot, text, &mut view);
            continue;
        }
        match (key, stem(key)) {
            (_, Some("net")) => view.set(key, expand_nic(text)),
            (_, Some(family @ ("hostpci" | "numa"))) => view.set(format!("{family}/{key}"), text),
            (_, Some("virtiofs")) => expand_share(key, text, &mut view),
            ("smbios1", _) => expand_smbios(text, &mut view),
            ("sshkeys", _) => view.set(key, percent_decode_str(text).decode_utf8_lossy()),
            _ => view.set(key, text),
        }
    }
    view
}

/// Proxmox goes by the name alone: `cloudinit` or `vm-<vmid>-cloudinit`.
fn is_cloud_init(stem: &str, extension: &str) -> bool {
    let owner = stem.rsplit([':', '/']).next().and_then(|name| name.strip_suffix("cloudinit"));
    let is_owner = |text: &str| {
        text.strip_prefix("vm-").and_then(|text| text.strip_suffix('-')).is_some_and(|vmid| vmid.parse::<u32>().is_ok())
    };
    owner.is_some_and(|owner| owner.is_empty() || is_owner(owner)) && ["", "raw", "qcow2", "vmdk"].contains(&extension)
}

fn expand_drive(slot: Slot, text: &str, view: &mut Keys) {
    let mut drive = PropertyString::parse(text, Some("file")).unwrap_or_default();
    let file = drive.remove("file").or_else(|| drive.remove("volume")).unwrap_or_default();
    let (stem, extension) = file.rsplit_once('.').filter(|(_, tail)| !tail.contains([':', '/'])).unwrap_or((&file, ""));
    let key = match drive.get("media") {
        _ if slot == Slot::Efi => Key::Efi,
        _ if slot == Slot::Tpm => Key::Tpm,
        _ if is_cloud_init(stem, extension) => Key::CloudInit,
        Some("cdrom") => Key::Cdrom(slot),
        _ => Key::Disk(slot),
    };
    view.set(key, drive.to_string());
    if matches!(key, Key::Cdrom(_)) {
        return view.put_sub(key, "file", Some(&file));
    }
    let (storage, volume) = match file.split_once(':') {
        Some((storage, volume)) if !file.starts_with('/') => (Some(storage), volume),
        _ => (None, file.as_str()),
    };
    view.put_sub(key, "storage", storage);
    view.put_sub(key, "volume", Some(volume));
    view.put_sub(key, "slot", (key == Key::CloudInit).then(|| slot.to_string()).as_deref());
    match drive.get("format") {
        Some(_) => view.put_sub(key, "says_format", Some("1")),
        None => {
            view.put_sub(key, "format", Some(if ["qcow2", "vmdk"].contains(&extension) { extension } else { "raw" }))
        }
    }
}

/// How a drive is attached, as the tail of its property string: empty, or starting with a comma.
pub fn drive_options(view: &Keys, key: Key<'_>) -> String {
    let drive = PropertyString::parse(view.get(key).unwrap_or_default(), None).unwrap_or_default();
    let is_option = |name: &str| name != "file" && !VOLUME_FIELDS.contains(&name);
    let options =
        drive.iter().filter(|(name, _)| is_option(name) || (*name == "format" && drive.get("says_format").is_some()));
    options.map(|(name, value)| format!(",{name}={value}")).collect()
}

/// Proxmox writes `virtio=<MAC>` for `model=virtio,macaddr=<MAC>`.
fn expand_nic(text: &str) -> String {
    let (first, rest) = text.split_once(',').unwrap_or((text, ""));
    let first = match first.split_once('=') {
        Some((model, mac)) if model != "macaddr" && mac.matches(':').count() == 5 => {
            format!("model={model},macaddr={mac}")
        }
        Some(_) => first.to_owned(),
        None => format!("model={first}"),
    };
    format!("{first},{rest}").trim_end_matches(',').to_owned()
}

/// Passing ACLs through passes extended attributes too, so bpg's provider does not say that it does.
fn expand_share(key: &str, text: &str, view: &mut Keys) {
    view.set(key, text);
    if view.sub(key, "expose-acl").as_deref() == Some("1") && view.sub(key, "expose-xattr").is_none() {
        view.put_sub(key, "expose-xattr", Some("1"));
    }
}

/// The view always has the texts in base64.
fn expand_smbios(text: &str, view: &mut Keys) {
    view.set("smbios1", text);
    let is_encoded = view.sub("smbios1", "base64").is_some_and(|flag| flag == "1");
    view.put_sub("smbios1", "base64", None);
    for name in SMBIOS_TEXTS.iter().filter(|_| !is_encoded) {
        view.put_sub("smbios1", name, view.sub("smbios1", name).map(|text| STANDARD.encode(text)).as_deref());
    }
}

/// The config's text for a key of the view that is no drive; `None` to delete it.
pub fn contract(view: &Keys, key: Key<'_>, vmid: Option<Vmid>) -> Option<String> {
    let text = view.get(key)?;
    Some(match key {
        Key::Setting("boot") => format!("order={}", view.sub(key, "order")?),
        Key::Setting("ivshmem") => {
            let name = view.sub(key, "name").unwrap_or_else(|| format!("vm-{}-ivshmem", vmid.map_or(0, Vmid::get)));
            format!("size={},name={name}", view.sub(key, "size")?)
        }
        Key::Setting("memory") => text.strip_prefix("current=").unwrap_or(text).to_owned(),
        Key::Setting("smbios1") if SMBIOS_TEXTS.iter().any(|name| view.sub(key, name).is_some()) => {
            format!("base64=1,{text}")
        }
        Key::Setting("sshkeys") => utf8_percent_encode(text, ENCODED_IN_KEYS).to_string(),
        _ => text.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drive_is_filed_by_what_it_holds() {
        let view = expand(&Keys::from_iter([
            ("scsi0", "local:9/base-9-disk-0.raw/100/vm-100-disk-0.qcow2,discard=on,size=8G"),
            ("scsi1", "/dev/disk/by-path/pci-0000:00:17.0-ata-1,size=976762584K"),
            ("ide2", "local:100/vm-100-cloudinit.qcow2,media=cdrom"),
            ("ide0", "local:iso/my-cloudinit.iso,media=cdrom"),
            ("scsihw", "lsi"),
        ]));
        assert_eq!(view.sub("disk/scsi0", "format").as_deref(), Some("qcow2"));
        assert_eq!(drive_options(&view, Key::Disk(Slot::Scsi(0))), ",discard=on");
        assert_eq!(view.sub("disk/scsi1", "storage"), None);
        assert_eq!(view.sub(Key::CloudInit, "slot").as_deref(), Some("ide2"));
        assert_eq!(view.sub("cdrom/ide0", "file").as_deref(), Some("local:iso/my-cloudinit.iso"));
        assert_eq!(view.get("scsihw"), Some("lsi"));
    }
}
