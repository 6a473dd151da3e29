//! The privileges that each key of a VM needs.

use crate::api::Call;
use crate::guest::Id;
use crate::guest::checks::check_content;
use crate::guest::config::{Section, family, is_key, main_option, option};
use crate::guest::drive::{Drive, drives, is_drive};
use crate::guest::rights::{check_bridge_use, check_guest, check_space, check_tags};
use crate::{ApiError, Release, Result, State, fail};

/// Families of keys, and the privileges of which each needs one. A key that is not here is for root only.
const CLASSES: &[(&[&str], &str)] = &[
    (&["VM.Config.CPU"], "cores cpu cpulimit cpuunits numa smp sockets vcpus"),
    (&["VM.Config.Memory"], "memory balloon shares allow-ksm"),
    (&["VM.Config.HWType"], "acpi hotplug kvm machine scsihw smbios tablet vga watchdog audio rng serial usb hostpci"),
    (
        &["VM.Config.Options"],
        "agent autostart bios description keyboard localtime migrate_downtime migrate_speed name onboot ostype \
         protection reboot startdate startup tdf template",
    ),
    (&["VM.PowerMgmt"], "freeze"),
    (&["VM.Config.Disk"], "boot bootdisk vmstatestorage virtiofs"),
    (&["VM.Config.Network"], "net"),
    (
        &["VM.Config.Cloudinit", "VM.Config.Network"],
        "cicustom cipassword citype ciuser ciupgrade nameserver searchdomain sshkeys ipconfig",
    ),
];

/// What setting or deleting a key needs, whatever its value.
pub fn check_key(state: &State, call: &Call, id: &Id, key: &str) -> Result<()> {
    match CLASSES.iter().find(|(_, families)| families.split(' ').any(|known| known == family(key))) {
        _ if call.caller.is_root() || is_drive(key) => Ok(()),
        _ if key == "tags" => check_tags(state, call, id),
        None => fail!("only root can set '{key}' config"),
        Some((privileges, _)) if key == "startup" => {
            check_guest(state, call, privileges)?;
            state.access.check(&call.caller, "/", &["Sys.Modify"])
        }
        Some((privileges, _)) => check_guest(state, call, privileges),
    }
}

/// What using a bridge or a device of the node needs. `verb` is what is being done to a serial port.
pub fn check_device(state: &State, call: &Call, key: &str, value: &str, verb: &str) -> Result<()> {
    let mapping = |path: String| state.access.check(&call.caller, &format!("/mapping/{path}"), &["Mapping.Use"]);
    match (family(key), main_option(value, "host"), option(value, "mapping")) {
        _ if call.caller.is_root() => Ok(()),
        ("net", ..) => check_bridge_use(state, call, value),
        ("serial", ..) if value != "socket" => fail!("only root can {verb} '{key}' config for real devices"),
        ("usb", Some(host), _) if host.eq_ignore_ascii_case("spice") => Ok(()),
        ("usb", Some(_), _) => fail!("only root can set '{key}' config for real devices"),
        ("usb", _, Some(name)) => mapping(format!("usb/{name}")),
        ("hostpci", Some(_), _) => fail!("only root can set '{key}' config for non-mapped devices"),
        ("hostpci", _, Some(name)) => mapping(format!("pci/{name}")),
        ("usb" | "hostpci", ..) => fail!("either 'host' or 'mapping' must be set."),
        ("rng", ..) if main_option(value, "source") == Some("/dev/hwrng") => mapping("hwrng".to_owned()),
        ("virtiofs", ..) => mapping(format!("dir/{}", main_option(value, "dirid").unwrap_or_default())),
        _ => Ok(()),
    }
}

/// The update of 8.4 that keeps ROM files to root is newer than 9.1.
pub fn check_rom_file(state: &State, call: &Call, key: &str, value: &str) -> Result<()> {
    let has_file = is_key(key, "hostpci") && option(value, "romfile").is_some();
    if has_file && !call.caller.is_root() && state.release() != Release::V9_1 {
        return Err(ApiError::param(key, "only root@pam can set 'romfile' option"));
    }
    Ok(())
}

/// What a custom CPU model in `keys` needs, unless the VM's `old` value of `cpu` has it already.
pub fn check_cpu_model(state: &State, call: &Call, keys: &Section, old: Option<&str>) -> Result<()> {
    let model = keys.get("cpu").and_then(|cpu| main_option(cpu, "cputype"));
    let is_new = model != old.and_then(|cpu| main_option(cpu, "cputype"));
    match model.and_then(|model| model.strip_prefix("custom-")).filter(|_| is_new) {
        None => Ok(()),
        Some(_) if state.release() < Release::V9_2 => state.access.check(&call.caller, "/nodes", &["Sys.Audit"]),
        Some(name) => state.access.check(&call.caller, &format!("/mapping/cpu/{name}"), &["Mapping.Use"]),
    }
}

/// What an update needs for a key's old or new value.
pub fn check_value(state: &State, call: &Call, key: &str, value: &str, verb: &str) -> Result<()> {
    let needed: &[&str] = match Drive::parse(value) {
        _ if !is_drive(key) => {
            return check_device(state, call, key, value, verb).and_then(|()| check_rom_file(state, call, key, value));
        }
        drive if drive.is_cloud_init() => &["VM.Config.Cloudinit", "VM.Config.CDROM"],
        drive if drive.is_cdrom() => &["VM.Config.CDROM"],
        _ => &["VM.Config.Disk"],
    };
    needed.iter().try_for_each(|privilege| check_guest(state, call, &[privilege]))
}

/// Checks the storages and volumes that the keys name.
pub fn check_volumes(state: &State, call: &Call, id: &Id, keys: &Section) -> Result<()> {
    let may_use = |volid: &str| state.storage.check_access(&state.access, &call.caller, Some(id.vmid), volid);
    for (key, drive) in drives(keys) {
        match drive.storage() {
            _ if drive.volume == "none" || drive.volume.ends_with(":cloudinit") => {}
            _ if drive.volume == "cdrom" => state.access.check(&call.caller, "/", &["Sys.Console"])?,
            Some(storage) if drive.requested_size().is_some() && !is_key(key, "unused") => {
                check_space(state, call, storage)?;
                check_content(state, id, storage)?;
            }
            Some(_) if !matches!(state.storage.parse(&drive.volume)?.content, "images" | "iso") => {
                return Err(ApiError::param(key, "content type needs to be 'images' or 'iso'"));
            }
            _ => may_use(&drive.volume)?,
        }
        let Some(source) = drive.get("import-from") else { continue };
        let name = if source.starts_with('/') { None } else { Some(state.storage.parse(source)?) };
        match name.map(|name| (name.content, name.owner)) {
            None | Some(("import", _)) => may_use(source)?,
            Some(("images", Some(owner))) => {
                state.access.check(&call.caller, &format!("/vms/{owner}"), &["VM.Clone"])?;
            }
            Some((content, _)) => {
                let problem = format!("{source} has wrong type '{content}' - needs to be 'images' or 'import'");
                return Err(ApiError::param(key, problem));
            }
        }
    }
    keys.get("vmstatestorage").map_or(Ok(()), |storage| check_space(state, call, storage))
}
