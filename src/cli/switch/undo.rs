//! `switch --undo`: hands the project and its states back to bpg's provider.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::handover::Handover;
use super::journal::{self, Journal, OWN_DIR};
use super::mirror::SETTINGS_FILE;
use super::project::{PLUGINS, Project};
use super::proof::{Difference, Plans};
use super::record::{self, Record};
use super::{ADDRESSES, Options, disk, lock_file, source};
use crate::cli::package;
use crate::cli::terraform::{LOCK_FILE, State, Tool};

struct Workspace {
    tool: Tool,
    state: State,
    handover: Handover,
}

pub fn run(project: &Project, tool: &Tool, options: &Options) -> Result<()> {
    let record = project.record()?;
    let own_address = options
        .source
        .as_ref()
        .map(|address| address.to_lowercase())
        .or(record.as_ref().and_then(|record| record.source.clone()));
    let read_states = || read_states(project, tool, own_address.as_deref());
    if record.is_none() && own_address.is_none() {
        if !options.dry_run {
            tool.init()?;
        }
        if read_states()?.is_empty() {
            println!("There is nothing to undo: this folder is not switched, and none of its states is Ferrox's.");
            return Ok(());
        }
    }
    if options.dry_run {
        describe(&read_states()?, tool);
        return Ok(());
    }
    let (record, before) = (record.map_or_else(|| project.first_record(), Ok)?, options.plans(tool, "Ferrox"));
    let after = Journal::all_or_nothing(|journal| {
        if let Some(address) = &own_address {
            source::restore_modules(project, tool, journal, address, &record)?;
        }
        // Until the states are rewritten, bpg's provider refuses them. So it does no harm to install it first.
        install_bpg(project, tool, journal, &record)?;
        let workspaces = read_states()?;
        describe(&workspaces, tool);
        if !project.may_encrypt_its_state()? {
            workspaces.iter().try_for_each(back_up)?;
        }
        let plan = || options.plans(tool, "bpg's provider");
        // Where someone else has rewritten the states, staying with Ferrox would save nothing.
        let after =
            if workspaces.is_empty() { plan() } else { hand_over(&workspaces, || require_no_loss(plan(), &before))? };
        [record::NAME, SETTINGS_FILE].iter().try_for_each(|name| journal.clear(Path::new(name)))?;
        Ok(after)
    })?;
    if own_address.is_some() {
        tool.init().context("The project runs bpg's provider again, but its lock file still names Ferrox")?;
    }
    relink_lock_file(project, &record)?;
    after.report(&before, tool);
    println!(
        "\nThe project runs bpg's provider again. Commit the changed files. Other checkouts pull them, and run `switch --undo` too."
    );
    Ok(())
}

fn install_bpg(project: &Project, tool: &Tool, journal: &mut Journal, record: &Record) -> Result<()> {
    let locked = project.lock_file()?;
    project.withdraw_ferrox(journal)?;
    project.restore_backup(journal)?;
    project.uninstall(journal)?;
    if record.lock_entries.is_empty() {
        println!("No record says which release of bpg's provider the project had, so it gets the newest that fits.");
    }
    project.lock(journal, &lock_file::with_entries(&locked, &record.lock_entries))?;
    let cure = format!(
        "Could not install bpg's provider. If TF_CLI_CONFIG_FILE names {SETTINGS_FILE}, unset it. If the project no \
         longer fits the release that it had, empty `lock_entries` in {}",
        record::NAME
    );
    tool.init().context(cure)?;
    let mut installed =
        lock_file::versions(&project.lock_file()?).into_iter().flat_map(|version| project.installed_binaries(&version));
    ensure!(
        !installed.any(|binary| package::is_ferrox(&binary)),
        "{tool} has installed Ferrox as bpg/proxmox again. Take it out of your CLI configuration and your plugin folders."
    );
    Ok(())
}

/// The workspaces whose state Ferrox has written to.
fn read_states(project: &Project, tool: &Tool, own_address: Option<&str>) -> Result<Vec<Workspace>> {
    let bpg_address = lock_file::address(&project.lock_file()?).unwrap_or(ADDRESSES[0]);
    let (mut workspaces, mut unowned) = (Vec::new(), Vec::new());
    for tool in tool.in_each_workspace().context("Could not reach the state. Set up the backend with init first")? {
        let failure = || format!("Could not read the state of the workspace {}", tool.workspace());
        let state = tool.pull().with_context(failure)?;
        if let Some(handover) = Handover::of(&state, own_address, bpg_address).with_context(failure)? {
            unowned
                .extend(handover.unowned.iter().map(|address| format!("  {address} (workspace {})", tool.workspace())));
            workspaces.push(Workspace { tool, state, handover });
        }
    }
    ensure!(
        unowned.is_empty(),
        "These guests were imported and have not been updated since, so their state does not say what the \
         configuration owns. bpg's provider could plan to replace them or remove their disks.\n\n{}\n\n\
         Apply any change to each, such as a new description, or take it out with `state rm`.",
        unowned.join("\n")
    );
    Ok(workspaces)
}

fn describe(workspaces: &[Workspace], tool: &Tool) {
    println!("Switching this project back to bpg's provider. This will:");
    println!("  - remove Ferrox from {PLUGINS} and from {LOCK_FILE}, and run `{tool} init`");
    for Workspace { tool, handover, .. } in workspaces {
        println!("  - take Ferrox's records out of the state of the workspace {}", tool.workspace());
        for (address, blocks) in &handover.pruned {
            println!("      {address} forgets what the configuration does not own: {}", blocks.join(", "));
        }
    }
    println!("Your cluster is not touched.\n");
}

/// Writes a new file that only its owner can read.
fn back_up(Workspace { tool, state, .. }: &Workspace) -> Result<()> {
    journal::create_own_dir()?;
    let (prefix, text) =
        (tool.workspace().replace(|letter: char| !letter.is_alphanumeric(), "-") + "-", state.to_json()?);
    let file = tempfile::Builder::new().prefix(&prefix).suffix(".tfstate").tempfile_in(OWN_DIR);
    let file = file
        .and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| file.as_file().sync_all()).map(|()| file));
    let (_, path) = file.with_context(|| format!("Could not write a copy of the state to {OWN_DIR}"))?.keep()?;
    println!("Saved the state of the workspace {} as {}", tool.workspace(), path.display());
    Ok(())
}

/// Pushes the rewritten states. If that or `check` fails, it pushes the earlier ones again.
fn hand_over(workspaces: &[Workspace], check: impl FnOnce() -> Result<Plans>) -> Result<Plans> {
    let mut serials = Vec::new();
    let pushed = workspaces.iter().try_for_each(|Workspace { tool, handover, .. }| {
        tool.push(&handover.state)?;
        serials.push(tool.pull().map_or(handover.state.serial, |pushed| pushed.serial));
        Ok(())
    });
    pushed.and_then(|()| check()).or_else(|error| {
        for (Workspace { tool, state, .. }, serial) in workspaces.iter().zip(serials) {
            let mut earlier = state.clone();
            earlier.serial = serial.saturating_add(1);
            tool.push(&earlier).map_err(|failure| {
                anyhow!(
                    "{error:#}\n\nThe state of the workspace {} stays rewritten. Ferrox reads it too. {failure:#}",
                    tool.workspace()
                )
            })?;
        }
        Err(error)
    })
}

fn require_no_loss(after: Plans, before: &Plans) -> Result<Plans> {
    if let Some(error) = after.new_failure(before) {
        bail!(
            "bpg's provider cannot plan this project: {error:#}\n\nTake out what only Ferrox has, and apply that first. With \
             --no-plan, the project goes back all the same."
        );
    }
    let destroys = |action: Option<&str>| matches!(action, Some("replace" | "delete"));
    let is_lost = |difference: &Difference<'_>| {
        destroys(difference.after) && !destroys(difference.before) && !difference.address.starts_with("output.")
    };
    let lost = Vec::from_iter(after.since(before).into_iter().filter(is_lost).map(|difference| difference.address));
    ensure!(
        lost.is_empty(),
        "bpg's provider would replace or destroy these:\n\n  {}\n\nApply any change to each with Ferrox first, such as a new \
         description, or take them out of the state with `state rm`. With --no-plan, the project goes back all the same.",
        lost.join("\n  ")
    );
    Ok(after)
}

/// Makes the lock file the link that it was, unless the project has since come to need other versions.
fn relink_lock_file(project: &Project, record: &Record) -> Result<()> {
    let Some(target) = &record.lock_link else { return Ok(()) };
    if disk::read(target)? != project.lock_file()? {
        println!("{LOCK_FILE} was a link to {}. The two differ now, so it stays a file.", target.display());
        return Ok(());
    }
    #[cfg(unix)]
    use std::os::unix::fs::symlink;
    #[cfg(windows)]
    use std::os::windows::fs::symlink_file as symlink;
    Journal::all_or_nothing(|journal| {
        journal.clear(Path::new(LOCK_FILE))?;
        symlink(target, LOCK_FILE).with_context(|| format!("Could not link {LOCK_FILE} to {}", target.display()))
    })
}
