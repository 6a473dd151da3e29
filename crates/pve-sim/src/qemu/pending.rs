//! Putting staged changes in force: all of them on a stopped VM, and what can be hot-plugged on a running one.

use std::collections::BTreeMap;

use super::cloud_init;
use super::request::mac_of;
use super::schema::devices::AGENT;
use crate::guest::checks::check_bridge_exists;
use crate::guest::config::{family, option};
use crate::guest::drive::{Drive, is_drive, is_used_elsewhere};
use crate::guest::{Config, Id};
use crate::schema::{parse_props, split_list};
use crate::{ApiError, Release, Result, State, fail};

const AT_ONCE: &[&str] = &[
    "description",
    "hookscript",
    "lock",
    "migrate_downtime",
    "migrate_speed",
    "name",
    "onboot",
    "protection",
    "shares",
    "startup",
    "tags",
    "vmstatestorage",
    "cpulimit",
    "cpuunits",
    "unused",
];
const COLD_DRIVE_OPTIONS: &[&str] =
    &["aio", "cache", "discard", "iothread", "product", "queues", "ro", "ssd", "vendor"];

pub fn has_feature(hotplug: Option<&str>, feature: &str) -> bool {
    let features = hotplug.filter(|text| *text != "1").unwrap_or("network,disk,usb");
    split_list(features).any(|known| known == feature)
}

/// On a running VM only the `touched` keys are tried. A change that fails stays pending.
pub fn apply(state: &mut State, id: &Id, touched: &[&str]) -> Result<()> {
    let (mut config, is_running) = (id.load(state)?, id.is_running(state));
    config.drop_idle_changes();
    let (mut errors, mut needs_image) = (BTreeMap::new(), false);
    for key in config.waiting_keys() {
        let is_new_image =
            config.pending.get(&key).is_some_and(|new| is_drive(&key) && Drive::parse(new).is_cloud_init());
        let outcome = match is_running {
            false => commit(state, id, &mut config, &key),
            true if touched.contains(&key.as_str()) || AT_ONCE.contains(&key.as_str()) => {
                hot_plug(state, id, &mut config, &key)
            }
            true => Ok(()),
        };
        needs_image |= is_new_image && !config.pending.contains_key(&key);
        let prefix =
            if is_running { "hotplug problem - ".into() } else { format!("unable to apply pending change {key} : ") };
        errors.extend(outcome.err().map(|error| (key, format!("{prefix}{error}"))));
    }
    needs_image |= is_running && has_feature(config.get("hotplug"), "cloudinit") && !config.cloud_init.is_empty();
    id.save(state, config)?;
    if needs_image {
        cloud_init::rebuild(state, id)?;
    }
    if errors.is_empty() { Ok(()) } else { Err(ApiError::params(errors)) }
}

fn hot_plug(state: &mut State, id: &Id, config: &mut Config, key: &str) -> Result<()> {
    if can_hot_plug(state, id, config, key)? {
        cloud_init::record_change(config, key);
        commit(state, id, config, key)?;
    }
    Ok(())
}

fn commit(state: &mut State, id: &Id, config: &mut Config, key: &str) -> Result<()> {
    let old = config.get(key).filter(|_| is_drive(key)).map(Drive::parse);
    let new = config.pending.get(key).map(|value| Drive::parse(value).volume);
    match old.filter(|old| new.as_ref() != Some(&old.volume)) {
        Some(old) if config.deletes.get(key) == Some(&true) => free_volume(state, id, config, key, &old)?,
        Some(old) => set_aside(state, id, config, &old)?,
        None => {}
    }
    config.commit(key);
    Ok(())
}

/// What becomes of a detached drive: the VM's own disk is listed as unused, and a cloud-init volume is freed.
pub fn set_aside(state: &mut State, id: &Id, config: &mut Config, drive: &Drive) -> Result<()> {
    if drive.is_cloud_init() {
        config.cloud_init.clear();
        return state.storage.free(&id.node, &drive.volume);
    }
    if !drive.is_cdrom() && drive.is_owned_by(state, id.vmid) {
        config.add_unused(&drive.volume);
    }
    Ok(())
}

pub fn free_volume(state: &mut State, id: &Id, config: &Config, key: &str, drive: &Drive) -> Result<()> {
    if drive.is_removable() || !drive.is_owned_by(state, id.vmid) {
        return Ok(());
    }
    if is_used_elsewhere(config, key, &drive.volume) {
        fail!("unable to delete '{}' - volume is still in use (snapshot?)", drive.volume);
    }
    state.storage.free(&id.node, &drive.volume)
}

fn can_hot_plug(state: &State, id: &Id, config: &Config, key: &str) -> Result<bool> {
    let (old, new) = (config.get(key), config.pending.get(key).map(String::as_str));
    let has = |feature| has_feature(config.get("hotplug"), feature);
    Ok(match family(key) {
        known if AT_ONCE.contains(&known) || cloud_init::is_setting(key) => true,
        "hotplug" => ["cpu", "memory"].into_iter().all(|feature| has(feature) == has_feature(new, feature)),
        "balloon" => (old == Some("0")) == (new == Some("0")),
        "tablet" | "usb" => has("usb"),
        "memory" => has("memory"),
        "vcpus" if has("cpu") => {
            if new.and_then(|count| count.parse().ok()).is_some_and(|count: u64| count > config.max_cpus()) {
                fail!("you can't add more vcpus than maxcpus");
            }
            true
        }
        "agent" => {
            let rest = |agent: Option<&str>| {
                let mut agent = parse_props(AGENT, agent?, state.version).ok()?;
                agent.remove("fstrim_cloned_disks");
                Some(agent)
            };
            rest(old) == rest(new)
        }
        "net" => can_plug_nic(state, id, key, (old, new), has("network"))?,
        "ide" | "sata" | "scsi" | "virtio" => {
            let is_pluggable = has("disk") && matches!(family(key), "scsi" | "virtio");
            let is_boot_disk = config
                .get("boot")
                .and_then(|boot| option(boot, "order"))
                .is_some_and(|order| split_list(order).any(|device| device == key));
            let change = (old.map(Drive::parse), new.map(Drive::parse));
            can_plug_drive(state, id, key, change, is_pluggable, is_boot_disk)?
        }
        _ => false,
    })
}

fn unplug(state: &State, id: &Id, key: &str) -> Result<()> {
    if state.guests.script(id.vmid).refuses_unplug {
        let hint = if state.release() == Release::V8_4 { "" } else { " - still busy in guest?" };
        fail!("error on hot-unplugging device '{key}'{hint}");
    }
    Ok(())
}

type Change<T> = (Option<T>, Option<T>);

fn can_plug_nic(state: &State, id: &Id, key: &str, (old, new): Change<&str>, is_pluggable: bool) -> Result<bool> {
    let card = |nic: &str| {
        let fixed = [nic.split('=').next(), Some(mac_of(nic)), option(nic, "queues"), option(nic, "mtu")];
        (fixed.map(|part| part.map(str::to_owned)), option(nic, "bridge").is_some())
    };
    if old.map(card) != new.map(card) {
        if !is_pluggable {
            return Ok(false);
        }
        old.map_or(Ok(()), |_| unplug(state, id, key))?;
    }
    new.map_or(Ok(()), |nic| check_bridge_exists(state, &id.node, nic)).map(|()| true)
}

fn can_plug_drive(
    state: &State,
    id: &Id,
    key: &str,
    change: Change<Drive>,
    is_pluggable: bool,
    is_boot_disk: bool,
) -> Result<bool> {
    match change {
        (Some(old), Some(new)) if old.is_cdrom() != new.is_cdrom() => fail!("unable to change media type"),
        (Some(old), Some(_)) if old.is_cdrom() => Ok(true),
        (Some(old), Some(new)) if old.volume == new.volume => {
            Ok(COLD_DRIVE_OPTIONS.iter().all(|option| old.get(option) == new.get(option)))
        }
        (Some(_), _) if is_pluggable && is_boot_disk => fail!("can't unplug bootdisk '{key}'"),
        (Some(_), _) if is_pluggable => unplug(state, id, key).map(|()| true),
        _ => Ok(is_pluggable),
    }
}
