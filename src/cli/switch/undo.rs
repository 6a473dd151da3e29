//! `switch --undo`: hands the project and its states back to bpg's provider.

use anyhow::Context;
use std::io::Write;

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

use super::lock_file;
use super::project::{self, MIRROR, OWN_DIR, Project, Shelf};
use super::state::Handover;
use super::tool::Tool;

struct Workspace {
    name: String,
    state: String,
    handover: Handover,
}

pub fn run(project: &Project, tool: &Tool, is_dry_run: bool) -> Result<()> {
    ensure!(
        project.has(Shelf::Original),
        "There is nothing to undo: {OWN_DIR} has no record of a switch in this folder."
    );
    let workspaces = read_states(tool).context("Could not read the state, so nothing was changed")?;
    refuse_unknown_ownership(&workspaces)?;
    describe(&workspaces, tool);
    if is_dry_run {
        return Ok(());
    }
    for workspace in &workspaces {
        rewrite(workspace, tool).with_context(|| format!("The project still runs Ferrox. In {}", workspace.name))?;
    }
    project.restore(Shelf::Original)?;
    tool.init().context("Ferrox is gone from this project, but bpg's provider is not installed yet")?;
    println!("\nThe project runs bpg's provider again. Read `{tool} plan` before you apply.");
    if let Err(error) = tool.run(None, &["validate", "-no-color"]) {
        println!("\nWarning: the configuration may use something that only Ferrox has. {error}");
    }
    Ok(())
}

/// The workspaces whose state Ferrox has written to.
fn read_states(tool: &Tool) -> Result<Vec<Workspace>> {
    let mut workspaces = Vec::new();
    for name in tool.workspaces()? {
        let state = tool.run(Some(&name), &["state", "pull"])?;
        if let Some(handover) = Handover::of(&state).with_context(|| format!("In the workspace {name}"))? {
            workspaces.push(Workspace { name, state, handover });
        }
    }
    Ok(workspaces)
}

fn refuse_unknown_ownership(workspaces: &[Workspace]) -> Result<()> {
    let named = |workspace: &Workspace| -> Vec<String> {
        workspace.handover.unowned.iter().map(|address| format!("  {address} (workspace {})", workspace.name)).collect()
    };
    let guests: Vec<String> = workspaces.iter().flat_map(named).collect();
    ensure!(
        guests.is_empty(),
        "These guests were imported and have not been updated since, so their state does not say what the \
         configuration owns. bpg's provider could plan to replace them or remove their disks.\n\n{}\n\n\
         Apply any change to each, such as a new description, or take it out with `state rm`. Nothing was changed.",
        guests.join("\n")
    );
    Ok(())
}

fn describe(workspaces: &[Workspace], tool: &Tool) {
    println!("Switching this project back to bpg's provider. This will:");
    for Workspace { name, handover, .. } in workspaces {
        println!("  - back up the state of the workspace {name} to {OWN_DIR}, and take Ferrox's records out of it");
        for (address, blocks) in &handover.pruned {
            println!("      {address} forgets what the configuration does not own: {}", blocks.join(", "));
        }
    }
    println!(
        "  - remove Ferrox from {MIRROR}, and put bpg/proxmox back, also in {}
  - run `{tool} init -backend=false`
Your .tf files and your cluster are not touched.",
        lock_file::NAME
    );
}

fn rewrite(workspace: &Workspace, tool: &Tool) -> Result<()> {
    project::create_own_dir()?;
    let (_, backup) = private_file(&workspace.name, &workspace.state)?.keep()?;
    println!("Saved the state of {} as {}", workspace.name, backup.display());
    let pruned = private_file("pruned", &workspace.handover.state)?.into_temp_path();
    // The CLI refuses the push if someone else has written the state since it was pulled.
    tool.run(Some(&workspace.name), &["state", "push", &pruned.to_string_lossy()]).map(drop)
}

/// A new file that only its owner can read.
fn private_file(name: &str, text: &str) -> Result<NamedTempFile> {
    let prefix = name.replace(|letter: char| !letter.is_alphanumeric(), "-") + "-";
    let file = tempfile::Builder::new().prefix(&prefix).suffix(".tfstate").tempfile_in(OWN_DIR);
    file.and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| file.as_file().sync_all()).map(|()| file))
        .with_context(|| format!("Could not write a copy of the state to {OWN_DIR}"))
}
