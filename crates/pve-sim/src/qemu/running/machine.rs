//! The machines and CPU models that a node's QEMU offers.

use crate::Release;
use serde_json::{Value, json};

use crate::api::{Call, Perm, Router};
use crate::guest::config::{Section, main_option, option};
use crate::schema::{one_of, opt};
use crate::{Result, State, Version, fail};

const VERSIONS: &[&str] = &["10.1", "10.0", "9.2", "9.1", "9.0", "8.2", "8.1", "8.0", "7.2", "7.1", "7.0", "6.2"];

pub fn routes(router: &mut Router) {
    let arch = [opt("arch", one_of(&["x86_64", "aarch64"])).since(Version::V9)];
    router.get("/nodes/{node}/capabilities/qemu/cpu", Perm::User).params(&arch).run(cpu_models);
    router.get("/nodes/{node}/capabilities/qemu/machines", Perm::User).params(&arch).run(machines);
}

pub fn qemu_version(version: Version) -> &'static str {
    match version {
        Version::V8 => "9.2",
        Version::V9 => "10.1",
    }
}

fn cpu_models(state: &mut State, _: &Call) -> Result<Vec<Value>> {
    let describe = |(name, vendor)| json!({ "name": name, "vendor": vendor, "custom": 0 });
    Ok(super::cpu_models::offered(state.version).map(describe).collect())
}

fn machines(state: &mut State, _: &Call) -> Result<Vec<Value>> {
    let both = |version: &'static &str| {
        ["i440fx", "q35"].map(|kind| json!({ "id": format!("pc-{kind}-{version}"), "type": kind, "version": version }))
    };
    Ok(VERSIONS.iter().skip_while(|version| **version != qemu_version(state.version)).flat_map(both).collect())
}

pub fn is_windows(ostype: Option<&String>) -> bool {
    ostype.is_some_and(|ostype| ostype.starts_with('w'))
}

pub fn is_q35(machine: &str) -> bool {
    main_option(machine, "type").is_some_and(|kind| kind.contains("q35"))
}

pub fn check(machine: &str) -> Result<()> {
    if option(machine, "viommu") == Some("intel") && !is_q35(machine) {
        fail!("to use Intel vIOMMU please set the machine type to q35");
    }
    Ok(())
}

/// The `machine` with a version, which a Windows guest needs; `None` if it has one.
pub fn pinned(section: &Section, release: Release) -> Option<String> {
    let machine = section.get("machine").map_or("", String::as_str);
    let board = match main_option(machine, "type") {
        None if release >= Release::V9_2 && section.get("arch").is_some_and(|arch| arch == "aarch64") => "virt",
        None | Some("pc") => "pc-i440fx",
        Some("q35") => "pc-q35",
        Some("virt") => "virt",
        Some(_) => return None,
    };
    let options = machine.split(',').filter(|part| part.contains('=') && !part.starts_with("type="));
    Some(options.fold(format!("{board}-{}", qemu_version(release.version())), |text, part| format!("{text},{part}")))
}
