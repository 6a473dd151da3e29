//! The switch that keeps bpg's address. Ferrox lies in the project's plugin folder, as a version that fits the pins.
//!
//! That needs no CLI configuration, covers every module, and reaches no other project.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::journal::Journal;
use super::mirror::{Mirror, SETTINGS_FILE};
use super::project::{IGNORE_ALL, PLUGINS, Project, plugin_dirs};
use super::{disk, lock_file, versions};
use crate::cli::package;
use crate::cli::terraform::Tool;

/// Offers this binary, or the mirror's package. Returns the version that the CLI has chosen.
pub fn install(project: &Project, tool: &Tool, journal: &mut Journal, mirror: Option<&Mirror>) -> Result<String> {
    let locked = project.lock_file()?;
    let mut usual = lock_file::versions(&locked);
    usual.insert(versions::MATCHED.to_owned());
    project.make_room(journal)?;
    project.uninstall(journal)?;
    project.lock(journal, &lock_file::with_entries(&locked, ""))?;

    let listed = mirror.map(Mirror::versions).transpose()?;
    let offer = |mut wanted: BTreeSet<String>| {
        wanted.retain(|version| listed.as_ref().is_none_or(|listed| listed.contains(version)));
        mirror.map_or_else(|| offer_this_binary(&wanted), |mirror| offer_zip(mirror, &wanted))
    };
    // The CLI takes the highest version that fits, which is one of our own unless a pin rules those out.
    offer(usual.into_iter().flat_map(|version| [versions::own(&version), version]).collect())?;
    if let Err(error) = tool.init() {
        // Only the CLI knows the constraints of every module, and it prints them.
        let others = versions::candidates(&error.to_string());
        ensure!(!others.is_empty(), error);
        offer(others)?;
        tool.init()?;
    }
    let locked = project.lock_file()?;
    let chosen = lock_file::versions(&locked).pop_first();
    let chosen = chosen.context("This project does not use bpg/proxmox. For a new project, run `install` instead.")?;
    ensure!(
        project.installed_binaries(&chosen).iter().any(|binary| package::is_ferrox(binary)),
        "{tool} took bpg/proxmox from somewhere other than {PLUGINS}. Look for another copy of it in your plugin \
         folders, and for -plugin-dir in TF_CLI_ARGS or in an earlier init."
    );
    let is_needed =
        |entry: &Path| [&chosen, &package::zip_name(&chosen), ".gitignore"].iter().any(|name| entry.ends_with(name));
    let offered = plugin_dirs().into_iter().flat_map(|dir| disk::entries(&dir));
    offered.filter(|entry| !is_needed(entry)).try_for_each(|entry| disk::remove(&entry))?;

    if let Some(mirror) = mirror {
        let hashes = mirror.hashes(&chosen)?;
        ensure!(
            lock_file::hashes(&locked).is_subset(&hashes),
            "The mirror's package does not have the hash that the mirror lists."
        );
        let entries = lock_file::with_hashes(&lock_file::split(&locked).1, &hashes);
        project.lock(journal, &lock_file::with_entries(&locked, &entries))?;
        journal.replace(Path::new(SETTINGS_FILE), mirror.settings(tool.is_terragrunt())?)?;
    }
    Ok(chosen)
}

fn offer_this_binary(versions: &BTreeSet<String>) -> Result<()> {
    let dirs = plugin_dirs();
    let targets = dirs.iter().flat_map(|dir| versions.iter().map(|version| package::path_in(dir, version)));
    let mut targets = targets.filter(|target| !target.exists());
    let Some(first) = targets.next() else { return Ok(()) };
    package::copy(&package::this_binary()?, &first)?;
    targets.try_for_each(|target| package::link(&first, &target))
}

fn offer_zip(mirror: &Mirror, versions: &BTreeSet<String>) -> Result<()> {
    let Some(any) = versions.first() else { return Ok(()) };
    let zip = mirror.zip(any)?;
    for dir in plugin_dirs() {
        disk::write(&dir.join(".gitignore"), IGNORE_ALL)?;
        versions.iter().try_for_each(|version| disk::write(&dir.join(package::zip_name(version)), &zip))?;
    }
    Ok(())
}
