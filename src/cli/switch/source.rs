//! The switch to Ferrox's own address: the project's modules ask for it, and its states name it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use regex_lite::Regex;
use serde_json::Value as Json;

use super::journal::Journal;
use super::project::Project;
use super::record::{Record, Spelling};
use super::{disk, is_bpg};
use crate::cli::configuration::{self, File, Requirement};
use crate::cli::hcl;
use crate::cli::terraform::{State, Tool};

pub fn check_address(address: &str) -> Result<()> {
    ensure!(
        Regex::new(r"^([a-z0-9.-]+(:\d+)?/)?[a-z0-9-]+/proxmox$")?.is_match(address) && !is_bpg(address),
        "--source takes Ferrox's address in a registry, as HOST/NAMESPACE/proxmox. To keep bpg's address, use --mirror."
    );
    Ok(())
}

/// Whether a full address is the one that was written, with or without its host.
pub fn is_same(full: &str, written: &str) -> bool {
    full == written || full.split_once('/').is_some_and(|(_, short)| short == written)
}

struct Modules {
    own: BTreeSet<PathBuf>,
    /// The folders that the CLI has downloaded, each with a name for its module.
    remote: BTreeMap<PathBuf, String>,
}

fn modules(project: &Project, tool: &Tool) -> Result<Modules> {
    tool.run(&["get", "-no-color"])?;
    let downloads = project.data_dir.join("modules");
    let listed: Json = serde_json::from_str(&disk::read(&downloads.join("modules.json"))?).unwrap_or_default();
    let mut modules = Modules { own: [PathBuf::from(".")].into(), remote: BTreeMap::new() };
    for module in listed["Modules"].as_array().into_iter().flatten() {
        let [key, dir] = ["Key", "Dir"].map(|name| module[name].as_str().unwrap_or_default());
        if Path::new(dir).starts_with(&downloads) {
            modules.remote.insert(dir.into(), format!("module.{}", key.replace('.', ".module.")));
        } else if Path::new(dir).is_dir() {
            modules.own.insert(dir.into());
        }
    }
    Ok(modules)
}

/// The files in a folder that ask for the provider, each with those requirements.
fn asking(dir: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<(File, Vec<Requirement>)>> {
    let mut found = Vec::new();
    for path in configuration::files_in(dir)? {
        let file = File::read(path)?;
        let requirements = Vec::from_iter(file.requirements()?.into_iter().filter(|entry| is_wanted(&entry.address)));
        found.extend((!requirements.is_empty()).then_some((file, requirements)));
    }
    Ok(found)
}

fn name_of(file: &File) -> String {
    file.path.strip_prefix(".").unwrap_or(&file.path).to_string_lossy().replace('\\', "/")
}

fn respell(
    journal: &mut Journal,
    file: &File,
    entries: &[Requirement],
    spelling: impl Fn(usize) -> Spelling,
) -> Result<()> {
    let mut edits = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let Spelling { source, version } = spelling(index);
        edits.push((entry.source.clone(), source));
        edits.extend(entry.version.clone().map(|range| (range, version.unwrap_or_else(|| hcl::quoted(">= 0.66")))));
    }
    println!("Edited {}", name_of(file));
    journal.edit(&file.path, &file.with(edits))
}

/// Makes the project's own modules ask for `address`, and notes what they said.
pub fn edit_modules(
    project: &Project,
    tool: &Tool,
    journal: &mut Journal,
    address: &str,
    record: &mut Record,
) -> Result<()> {
    let Modules { own, remote } = modules(project, tool)?;
    let mut left = Vec::new();
    for (dir, name) in remote.iter().filter(|(dir, _)| dir.is_dir()) {
        left.extend((!asking(dir, is_bpg)?.is_empty()).then(|| format!("  {name}")));
    }
    ensure!(
        left.is_empty(),
        "These remote modules ask for bpg/proxmox, and bpg's provider would go on running them:\n\n{}\n\n\
         Use `switch --mirror`, which keeps bpg's address, or move to versions of them that ask for {address}.",
        left.join("\n")
    );
    let release = format!("~> {}.{}", env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION_MINOR"));
    let ours = Spelling { source: hcl::quoted(address), version: Some(hcl::quoted(&release)) };
    let mut is_used = false;
    for dir in &own {
        for (file, entries) in asking(dir, is_bpg)? {
            let written = |range: &std::ops::Range<usize>| file.text[range.clone()].to_owned();
            let spelling = |entry: &Requirement| Spelling {
                source: written(&entry.source),
                version: entry.version.as_ref().map(written),
            };
            record.requirements.insert(name_of(&file), entries.iter().map(spelling).collect());
            respell(journal, &file, &entries, |_| ours.clone())?;
        }
        is_used |= !asking(dir, |asked| asked == address)?.is_empty();
    }
    ensure!(is_used, "This project does not use bpg/proxmox. For a new project, run `install` instead.");
    Ok(())
}

/// Makes the project's own modules ask for bpg's provider again, in the words that they had.
pub fn restore_modules(
    project: &Project,
    tool: &Tool,
    journal: &mut Journal,
    address: &str,
    record: &Record,
) -> Result<()> {
    for dir in modules(project, tool)?.own {
        for (file, entries) in asking(&dir, |asked| asked == address)? {
            let recorded = |index: usize| record.requirements.get(&name_of(&file))?.get(index).cloned();
            let plain = || Spelling { source: hcl::quoted("bpg/proxmox"), version: None };
            respell(journal, &file, &entries, |index| recorded(index).unwrap_or_else(plain))?;
        }
    }
    Ok(())
}

pub fn move_states(tool: &Tool, address: &str) -> Result<()> {
    for tool in tool.in_each_workspace()? {
        let named =
            BTreeSet::from_iter(tool.pull()?.resources().map(|resource| State::provider_of(&resource).to_owned()));
        for old in named.iter().filter(|old| is_bpg(old)) {
            tool.run(&["state", "replace-provider", "-auto-approve", "-no-color", old, address])?;
            println!("Moved the state of the workspace {} to {address}", tool.workspace());
        }
    }
    Ok(())
}
