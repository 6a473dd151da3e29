//! `switch`: makes one project run Ferrox where it ran bpg's provider, or takes that back.

mod check;
mod disk;
mod handover;
mod journal;
mod lock_file;
mod mirror;
mod project;
mod proof;
mod record;
mod settings;
mod source;
mod stand_in;
mod undo;
mod versions;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::journal::Journal;
use self::mirror::{Mirror, SETTINGS_FILE};
use self::project::{PLUGINS, Project};
use self::proof::Plans;
use self::record::Record;
use self::settings::Settings;
use super::package::BINARY;
use super::terraform::{LOCK_FILE, Tool};

/// The two registries under which a project may know bpg's provider.
const ADDRESSES: [&str; 2] = ["registry.opentofu.org/bpg/proxmox", "registry.terraform.io/bpg/proxmox"];

fn is_bpg(address: &str) -> bool {
    ADDRESSES.iter().any(|full| source::is_same(full, address))
}

#[derive(clap::Args)]
pub struct Options {
    /// Move the project's modules and its state to this registry address of Ferrox
    #[arg(long, value_name = "ADDRESS")]
    source: Option<String>,
    /// Keep bpg's address, and take Ferrox from this mirror, which `make dist` lays out
    #[arg(long, value_name = "PATH-OR-URL", conflicts_with_all = ["source", "undo"])]
    mirror: Option<String>,
    /// Go back to bpg's provider, and take out of the state what it would plan to remove
    #[arg(long)]
    undo: bool,
    /// Only say which provider this folder runs, and fail if that is bpg's
    #[arg(long, conflicts_with_all = ["source", "mirror", "undo"])]
    check: bool,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
    /// Do not plan before and after
    #[arg(long)]
    no_plan: bool,
    /// The tofu, terraform or terragrunt to run [default: the one that wrote the lock file, else whichever is on PATH]
    #[arg(long, value_name = "PROGRAM")]
    cli: Option<PathBuf>,
    /// Options for the plans, such as -var-file=prod.tfvars
    #[arg(last = true, value_name = "PLAN OPTIONS")]
    plan_options: Vec<String>,
}

impl Options {
    fn plans(&self, tool: &Tool, provider: &str) -> Plans {
        Plans::make(tool, provider, (!self.no_plan).then_some(&self.plan_options))
    }
}

enum Route {
    ThisBinary,
    Mirror(Mirror),
    Source(String),
}

impl Route {
    /// Without an option, the route is the one that the team has taken.
    fn choose(options: &Options, record: &Record, tool: &Tool) -> Result<Self> {
        let wanted = options.source.as_ref().map(|address| address.to_lowercase());
        if let Some(taken) = &record.source {
            ensure!(
                options.mirror.is_none() && wanted.as_ref().is_none_or(|wanted| wanted == taken),
                "This project has moved to {taken}. Run `switch --undo` before you take another route."
            );
        }
        if let Some(address) = wanted.or(record.source.clone()) {
            source::check_address(&address)?;
            ensure!(
                !tool.is_terragrunt(),
                "Terragrunt runs a copy of the modules, so --source cannot edit them. Use --mirror."
            );
            return Ok(Self::Source(address));
        }
        let mirror = options.mirror.as_ref().or(record.mirror.as_ref());
        mirror.map_or(Ok(Self::ThisBinary), |location| Mirror::at(location).map(Self::Mirror))
    }

    fn mirror(&self) -> Option<&Mirror> {
        if let Self::Mirror(mirror) = self { Some(mirror) } else { None }
    }
}

pub fn run(options: &Options) -> Result<()> {
    let tool = Tool::choose(options.cli.as_deref())?;
    if options.check {
        return check::run(&tool);
    }
    let project = Project::here(&tool)?;
    if !options.dry_run {
        project.recover()?;
    }
    if options.undo { undo::run(&project, &tool, options) } else { switch(&project, tool, options) }
}

fn switch(project: &Project, mut tool: Tool, options: &Options) -> Result<()> {
    let (settings, earlier) = (Settings::read(), project.record()?);
    let provider_so_far = if earlier.is_some() { "the provider that is installed" } else { "bpg's provider" };
    let mut record = earlier.map_or_else(|| project.first_record(), Ok)?;
    let route = Route::choose(options, &record, &tool)?;
    if !matches!(route, Route::Source(_)) {
        settings.require_implied_mirrors(route.mirror().map(|mirror| mirror.location.as_str()))?;
    }
    describe(&route, &tool);
    if options.dry_run {
        return Ok(());
    }
    let before = options.plans(&tool, provider_so_far);
    let mut warning = None;
    if let Route::Source(address) = &route {
        move_to(address, project, &tool, &mut record)?;
    } else {
        if settings.has_plugin_cache() {
            tool.use_plugin_cache(project.private_plugin_cache()?);
        }
        record.mirror = route.mirror().map(|mirror| mirror.location.clone());
        let version = Journal::all_or_nothing(|journal| {
            let version = stand_in::install(project, &tool, journal, route.mirror())?;
            proof::require_known_names(&tool)?;
            record.save(journal).map(|()| version)
        })?;
        warning = (settings.has_plugin_cache() && !versions::is_own(&version)).then_some(version);
    }
    options.plans(&tool, "Ferrox").report(&before, &tool);
    conclude(&route, &record);
    if let Some(version) = warning {
        println!(
            "
Warning: you have a shared plugin cache, and this project pins bpg/proxmox to {version}. This run kept Ferrox out of the
cache, but an init in a fresh checkout would put it there under that name, and break the cache's other projects. Loosen
the pin to \"~> {version}\" and run switch again, or give this project a TF_PLUGIN_CACHE_DIR of its own."
        );
    }
    Ok(())
}

fn move_to(address: &str, project: &Project, tool: &Tool, record: &mut Record) -> Result<()> {
    Journal::all_or_nothing(|journal| {
        source::edit_modules(project, tool, journal, address, record)?;
        project.lock(journal, &project.lock_file()?)?;
        tool.init()?;
        proof::require_known_names(tool)?;
        (record.source, record.mirror) = (Some(address.to_owned()), None);
        record.save(journal)
    })?;
    // From here on the files are right, and another run finishes the work.
    source::move_states(tool, address)
        .context("Not every state has been moved. Set up the backend with init, and run switch again")?;
    Journal::all_or_nothing(|journal| {
        project.withdraw_ferrox(journal)?;
        project.uninstall(journal)?;
        project.lock(journal, &lock_file::with_entries(&project.lock_file()?, ""))?;
        journal.clear(Path::new(SETTINGS_FILE))
    })
}

fn describe(route: &Route, tool: &Tool) {
    let stand_in = |what: &str| {
        format!(
            "copy {what} to {PLUGINS}, as bpg/proxmox in a version that fits the project\n  - replace the entry for bpg/proxmox in {LOCK_FILE}"
        )
    };
    let (steps, untouched) = match route {
        Route::ThisBinary => (stand_in("this binary"), "Your .tf files, your state and your cluster are"),
        Route::Mirror(mirror) => {
            let steps = stand_in(&format!("Ferrox from {}", mirror.location));
            (
                format!("{steps}\n  - write {SETTINGS_FILE} for other checkouts"),
                "Your .tf files, your state and your cluster are",
            )
        }
        Route::Source(address) => {
            let steps = format!(
                "make the project's own modules ask for {address}\n  - name that address in the state of each workspace"
            );
            (steps, "Your cluster is")
        }
    };
    println!(
        "Switching this project to Ferrox. This will:
  - {steps}
  - note in {} what was there
  - run `{tool} init`
{untouched} not touched.\n",
        record::NAME
    );
}

fn conclude(route: &Route, record: &Record) {
    let team = match route {
        Route::ThisBinary => {
            "This binary serves only this kind of machine. For a team or a CI runner, use --source or --mirror."
                .to_owned()
        }
        Route::Mirror(_) => format!(
            "Commit {LOCK_FILE}, {SETTINGS_FILE} and {}. Other checkouts run `{BINARY} switch`,\n    or set TF_CLI_CONFIG_FILE={SETTINGS_FILE} and run init.",
            record::NAME
        ),
        Route::Source(_) => {
            format!("Commit the edited files, {LOCK_FILE} and {}. Other checkouts only run init.", record::NAME)
        }
    };
    println!("\nThe project now runs Ferrox.\n\n  - {team}");
    if let Some(target) = &record.lock_link {
        println!(
            "  - {LOCK_FILE} was a link to {}, which stays as it is. This project now has its own.",
            target.display()
        );
    }
    println!(
        "  - After the first apply, bpg's provider refuses this state, so everyone who shares it must switch too.
  - New content in a snippet or image no longer rebuilds the guests made from it. To keep those rebuilds, set
    rebuild_guests_on_file_change = true in the provider block.
  - To go back, run `{BINARY} switch --undo`."
    );
}
