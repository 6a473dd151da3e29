//! `switch`: makes one project run Ferrox under bpg's address.
//!
//! Both CLIs take a provider from `terraform.d/plugins` in the project's folder before they ask a registry, whatever
//! version it claims to be. That needs no CLI configuration, covers modules and reaches no other project.

mod lock_file;
mod project;
mod settings;
mod state;
mod tool;
mod undo;
mod versions;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use self::project::{MIRROR, OWN_DIR, Project, Shelf};
use self::settings::Settings;
use self::tool::Tool;
use super::package;

/// The two registries under which a project may know bpg's provider.
const ADDRESSES: [&str; 2] = ["registry.opentofu.org/bpg/proxmox", "registry.terraform.io/bpg/proxmox"];

#[derive(clap::Args)]
pub struct Options {
    /// Go back to bpg's provider, and take out of the state what it would plan to remove
    #[arg(long)]
    undo: bool,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
    /// The tofu or terraform to run [default: the one that wrote the lock file, else whichever is on PATH]
    #[arg(long, value_name = "PROGRAM")]
    cli: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    let project = Project::here()?;
    let settings = Settings::read();
    let mut tool = Tool::choose(options.cli.as_deref(), &project.lock_file()?)?;
    if project.has(Shelf::Attempt) && !options.dry_run {
        println!("An earlier run was interrupted. Putting back what it had moved.");
        project.restore(Shelf::Attempt)?;
    }
    if options.undo {
        return undo::run(&project, &tool, options.dry_run);
    }
    settings.require_implied_mirrors()?;
    describe(&project, &tool)?;
    if options.dry_run {
        return Ok(());
    }
    if settings.has_plugin_cache() {
        tool.use_plugin_cache(project.private_plugin_cache()?);
    }
    let locked = lock_file::versions(&project.lock_file()?);
    if let Err(error) = project.set_aside(Shelf::Attempt).and_then(|()| install(&project, &tool, locked)) {
        project.restore(Shelf::Attempt)?;
        bail!("{error:#}\n\nThe project was put back as it was.");
    }
    project.keep_first_backup()?;
    conclude(&tool, &settings);
    Ok(())
}

fn describe(project: &Project, tool: &Tool) -> Result<()> {
    let locked = lock_file::versions(&project.lock_file()?);
    let version = locked.first().map_or("the version that the project asks for", String::as_str);
    println!(
        "Switching this project to Ferrox {}. This will:
  - copy this binary to {MIRROR}, as bpg/proxmox in {version}
  - back up {lock} to {OWN_DIR}, and drop its entry for bpg/proxmox
  - move the installed bpg/proxmox aside, within {data}
  - run `{tool} init -backend=false`
Your .tf files, your state and your cluster are not touched.",
        env!("CARGO_PKG_VERSION"),
        lock = lock_file::NAME,
        data = project.data_dir().display(),
    );
    Ok(())
}

fn install(project: &Project, tool: &Tool, mut versions: BTreeSet<String>) -> Result<()> {
    if versions.is_empty() {
        versions.insert(versions::MATCHED.to_owned());
    }
    project.offer(&versions)?;
    if let Err(error) = tool.init() {
        // Only the CLI knows the constraints of every module, and it prints them.
        let others = &versions::candidates(&error.to_string()) - &versions;
        ensure!(!others.is_empty(), error);
        project.offer(&others)?;
        tool.init()?;
    }
    let chosen = lock_file::versions(&project.lock_file()?);
    ensure!(!chosen.is_empty(), "This project does not use bpg/proxmox. For a new project, run `install` instead.");
    let this_binary = package::this_binary()?;
    let mut installed = chosen.iter().flat_map(|version| project.installed_binaries(version));
    ensure!(
        installed.any(|binary| package::have_same_bytes(&binary, &this_binary)),
        "{tool} took bpg/proxmox from somewhere other than {MIRROR}. Look for another copy of it in your plugin \
         folders, and for -plugin-dir in TF_CLI_ARGS or in an earlier init."
    );
    project.withdraw_all_but(&chosen)
}

fn conclude(tool: &Tool, settings: &Settings) {
    println!(
        "
The project now runs Ferrox. `{tool} plan` should show no changes.

  - Everyone who shares this state must switch too: bpg would plan to remove the disks that clones inherited.
  - New content in a snippet or image no longer rebuilds the guests made from it. To keep those rebuilds, set
    rebuild_guests_on_file_change = true in the provider block.
  - To go back, run `{} switch --undo`.",
        package::BINARY
    );
    if settings.has_plugin_cache() {
        println!(
            "
Warning: you have a shared plugin cache. This run kept Ferrox out of it, but `init -upgrade`, or an init in a fresh
checkout, would put it there under bpg's name. Give this project a TF_PLUGIN_CACHE_DIR of its own."
        );
    }
}
