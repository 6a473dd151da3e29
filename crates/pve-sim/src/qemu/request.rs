//! The keys of a create or an update, as Proxmox rewrites and checks them before it does anything.

use percent_encoding::percent_decode_str;

use super::schema::devices::NIC;
use crate::api::Call;
use crate::cluster::random_uuid;
use crate::guest::GuestKind;
use crate::guest::checks::{check_hookscript, check_ssh_keys, config_keys};
use crate::guest::config::{Section, family, is_key, main_option, option};
use crate::guest::drive::{Drive, is_drive};
use crate::schema::{parse_props, print_props};
use crate::{ApiError, Result, State, Version, fail};

pub fn keys(state: &State, call: &Call) -> Result<Section> {
    let mut keys = config_keys(call, GuestKind::Qemu);
    if let Some(cdrom) = keys.remove("cdrom") {
        let media = if option(&cdrom, "media").is_some() { "" } else { ",media=cdrom" };
        keys.insert("ide2".to_owned(), cdrom + media);
    }
    for (key, value) in &mut keys {
        match family(key) {
            _ if is_drive(key) => *value = drive(state, key, value)?.text_for(key),
            "net" => *value = with_mac(state, value, false)?,
            "vmgenid" if value == "1" => *value = random_uuid(),
            "cpuunits" if value.parse::<u32>().is_ok_and(|units| units > 10_000) => *value = "10000".to_owned(),
            "sshkeys" => check_ssh_keys(&percent_decode_str(value).decode_utf8_lossy())?,
            "machine" => super::running::machine::check(value)?,
            "cpu" => {
                super::running::cpu_models::check(main_option(value, "cputype").unwrap_or_default(), state.version)
                    .map_err(|problem| ApiError::param(key, format!("invalid format - {problem}\n")))?
            }
            "vga" => check_clipboard(value)?,
            "hookscript" => {
                check_hookscript(state, &call.node, value).map_err(|error| ApiError::param(key, error.message))?;
            }
            _ => {}
        }
    }
    Ok(keys)
}

fn check_clipboard(display: &str) -> Result<()> {
    let kind = main_option(display, "type").unwrap_or("std");
    if option(display, "clipboard").is_some() && (kind == "none" || kind.starts_with("serial")) {
        fail!("vga type {kind} is not compatible with VNC clipboard");
    }
    Ok(())
}

/// A NIC as Proxmox prints it. It gets a MAC if it has none, or if `renew` says so.
pub fn with_mac(state: &State, nic: &str, renew: bool) -> Result<String> {
    let mut nic = parse_props(NIC, nic, Version::V9).map_err(ApiError::failed)?;
    if renew || !nic.contains_key("macaddr") {
        nic.insert("macaddr".to_owned(), state.datacenter.options.random_mac());
    }
    Ok(print_props(NIC, &nic))
}

/// The MAC of a NIC that Proxmox has printed.
pub fn mac_of(nic: &str) -> &str {
    nic.split(',').next().and_then(|first| first.split_once('=')).map_or("", |(_, mac)| mac)
}

fn drive(state: &State, key: &str, text: &str) -> Result<Drive> {
    let refuse = |problem: &str| Err(ApiError::param(key, problem));
    let mut drive = Drive::checked(GuestKind::Qemu, key, text, state.version)?;
    if !options_agree(key, &drive) {
        return refuse("unable to parse drive options");
    }
    if drive.get("import-from").is_some() {
        if drive.requested_size() != Some(0) {
            return refuse("'import-from' requires special syntax - use <storage ID>:0,import-from=<source>");
        }
        let needed: &[&str] = match key {
            "efidisk0" => &["efitype", "pre-enrolled-keys"],
            "tpmstate0" => &["version"],
            _ => &[],
        };
        if let Some(option) = needed.iter().find(|option| drive.get(option).is_none()) {
            return refuse(&format!("need to specify '{option}' when using 'import-from'"));
        }
    }
    if matches!(drive.volume.as_str(), "none" | "cdrom") && drive.get("media").is_none() {
        drive.set("media", "cdrom");
    }
    let is_named = drive.storage().is_some() && !drive.is_to_be_made() && !is_key(key, "unused");
    if is_named && state.storage.parse(&drive.volume)?.content == "iso" && !drive.is_cdrom() {
        return refuse("explicit 'media=cdrom' is required for iso images");
    }
    Ok(drive)
}

fn options_agree(key: &str, drive: &Drive) -> bool {
    let has = |option: &str| drive.get(option).is_some_and(|value| value != "0");
    let limits_agree = ["", "_rd", "_wr"].into_iter().all(|side| {
        let needs = [
            (format!("mbps{side}_max"), format!("mbps{side}")),
            (format!("bps{side}_max_length"), format!("mbps{side}_max")),
            (format!("iops{side}_max_length"), format!("iops{side}_max")),
        ];
        let overlaps = |total| !side.is_empty() && has(total) && has(&format!("{total}{side}"));
        needs.iter().all(|(option, needed)| !has(option) || has(needed)) && !overlaps("mbps") && !overlaps("iops")
    });
    limits_agree && !(drive.is_cdrom() && (has("snapshot") || has("format") || is_key(key, "virtio")))
}
