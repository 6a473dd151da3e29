//! `adopt`: writes the import blocks and the configuration for what a cluster already has. It only reads from Proxmox.

mod candidates;
mod managed;
mod objects;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use futures_util::future::join_all;
use pve::Vmid;
use tfplug::{Diagnostic, Presence, Severity, Value};

use self::candidates::Candidate;
use self::managed::Managed;
use super::hcl;
use super::progress::Progress;
use super::terraform::{Problem, Tool};
use crate::context::{Context, ServedResource};
use crate::provider;
use crate::resources::guest::has_been_deleted;
use crate::table::{Attr, Group};

#[derive(clap::Args)]
pub struct Options {
    /// Also pools, users, realms, grants, storages, nodes' disks, firewalls, HA, SDN, notifications and backup jobs
    #[arg(long, conflicts_with_all = ["node", "pool", "tag", "vmid"])]
    all: bool,
    /// Only what is on this node; may be repeated
    #[arg(long, value_name = "NAME")]
    node: Vec<String>,
    /// Only the guests in this pool; may be repeated
    #[arg(long, value_name = "NAME")]
    pool: Vec<String>,
    /// Only the guests with this tag; if repeated, with all of them
    #[arg(long, value_name = "TAG")]
    tag: Vec<String>,
    /// Only this guest; may be repeated
    #[arg(long, value_name = "VMID")]
    vmid: Vec<Vmid>,
    /// Leave out bridges, VLANs and bonds, as --pool, --tag and --vmid do
    #[arg(long)]
    no_networks: bool,
    /// The file to write, which must not exist
    #[arg(long, value_name = "FILE", default_value = "adopted.tf")]
    out: PathBuf,
    /// The tofu or terraform to run [default: the one that wrote the lock file, else whichever is on PATH]
    #[arg(long, value_name = "PROGRAM")]
    cli: Option<PathBuf>,
    /// Options for the plan, such as -var-file=prod.tfvars
    #[arg(last = true, value_name = "PLAN OPTIONS")]
    plan_options: Vec<String>,
}

/// One thing in the file.
struct Entry {
    name: String,
    address: String,
    /// Its import block and its resource block.
    text: String,
}

fn plain(diagnostic: Diagnostic) -> anyhow::Error {
    anyhow!("{}. {}", diagnostic.summary, diagnostic.detail)
}

pub async fn run(options: &Options) -> Result<()> {
    let out = options.out.display();
    ensure!(!options.out.exists(), "{out} exists, and was left as it is. Name another file with --out.");
    let (context, resources) = (provider::connect(&Value::Null, Default::default()), provider::resources());
    let candidates = candidates::find(options, &context).await.map_err(plain)?;
    ensure!(!candidates.is_empty(), "Nothing matches. Check the options, and that the login has VM.Audit on /vms.");
    let tool = Tool::choose(options.cli.as_deref());
    let mut managed = Managed::read(&tool, &resources)?;

    let progress = Progress::new("Reading", candidates.len());
    let states =
        join_all(candidates.iter().map(|candidate| progress.count(import(&context, &resources, candidate)))).await;
    drop(progress);
    let (mut entries, mut failures) = (Vec::new(), Vec::new());
    for (candidate, state) in candidates.iter().zip(states) {
        match (state, candidate.vmid) {
            (Ok((served, state)), _) => entries.extend(entry_for(candidate, served, state, &mut managed)),
            (Err(_), Some(vmid)) if has_been_deleted(&context, vmid).await => {
                println!("Guest {vmid} was deleted meanwhile.")
            }
            (Err(error), _) => failures.push(format!("{candidate}: {}", plain(error))),
        }
    }
    if !entries.is_empty() {
        File::create_new(&options.out).with_context(|| format!("Could not create {out}"))?;
        write(&options.out, &entries)?;
        let checked = tool.and_then(|tool| keep_what_plans_empty(&tool, options, &mut entries));
        let count = format!("{} resource{}", entries.len(), if entries.len() == 1 { "" } else { "s" });
        match checked {
            Ok(()) if entries.is_empty() => {
                fs::remove_file(&options.out).with_context(|| format!("Could not remove {out}"))?
            }
            Ok(()) => println!("Wrote {count} to {out}. A plan shows as many imports, and no change to them."),
            Err(error) => println!(
                "Wrote {count} to {out}, and could not plan: {error:#}\nA plan should show as many imports, and no change."
            ),
        }
    }
    if entries.is_empty() {
        println!("Nothing is left to adopt, so {out} was not written.");
    }
    ensure!(failures.is_empty(), "These were left out:\n{}", failures.join("\n"));
    Ok(())
}

async fn import<'a>(
    context: &Context,
    resources: &'a [ServedResource],
    candidate: &Candidate,
) -> Result<(&'a ServedResource, Value), Diagnostic> {
    let found = resources.iter().find(|(spec, _)| spec.names.contains(&candidate.type_name.as_str()));
    let served = found.ok_or_else(|| Diagnostic::error("There is no such resource", &candidate.type_name))?;
    Ok((served, served.1.import(context, &candidate.id, &mut Vec::new()).await?.value))
}

/// Says why, where it gives none.
fn entry_for(candidate: &Candidate, served: &ServedResource, state: Value, managed: &mut Managed) -> Option<Entry> {
    let (Candidate { type_name, id, .. }, (spec, resource)) = (candidate, served);
    if let Some(address) = managed.address_of(spec, id, &state) {
        println!("Skipped {candidate}: the project has it as {address}.");
        return None;
    }
    let mut config = resource.generate_config(state);
    // Each grant is a resource of its own.
    if !config.get("acl").items().is_empty() {
        config.set("acl", Value::List(Vec::new()));
    }
    let mut problems = Vec::from_iter(lacking(spec.attrs, &config).map(|name| {
        Diagnostic::error(format!("It needs `{name}`"), "Proxmox does not have that, or does not tell it.")
    }));
    resource.validate(&config, &mut problems);
    if let Some(problem) = problems.into_iter().find(|problem| problem.severity == Severity::Error) {
        println!("Left out {candidate}: {}", plain(problem));
        return None;
    }
    let own_name =
        config.get("name").or(config.at("initialization.hostname")).as_text().filter(|_| candidate.vmid.is_some());
    let label = free_label(type_name, own_name.unwrap_or(&candidate.label), &mut managed.addresses);
    let address = format!("{type_name}.{label}");
    let import = hcl::wrap("import", &[("to", address.clone()), ("id", hcl::quoted(id))], Vec::new());
    let text =
        format!("{import}\n{}", hcl::block(&format!("resource \"{type_name}\" \"{label}\""), spec.attrs, &config));
    Some(Entry { name: candidate.to_string(), address, text })
}

/// A required argument that the configuration lacks.
fn lacking(attrs: &[Attr], config: &Value) -> Option<&'static str> {
    attrs.iter().find_map(|attr| {
        let value = config.get(attr.name);
        let within =
            |group: &Group| group.entries(value).into_iter().find_map(|(_, entry)| lacking(group.attrs, entry));
        if attr.presence == Presence::Required && value.is_null() {
            Some(attr.name)
        } else {
            attr.group().and_then(within)
        }
    })
}

fn free_label(type_name: &str, name: &str, taken: &mut BTreeSet<String>) -> String {
    let first_choice = hcl::label(name);
    let mut choices = [first_choice.clone()].into_iter().chain((2..).map(|number| format!("{first_choice}_{number}")));
    choices.find(|label| taken.insert(format!("{type_name}.{label}"))).unwrap_or_default()
}

fn write(out: &Path, entries: &[Entry]) -> Result<()> {
    let text = Vec::from_iter(entries.iter().map(|entry| entry.text.as_str())).join("\n");
    fs::write(out, text).with_context(|| format!("Could not write {}", out.display()))
}

/// Plans the file, and takes out what has an error or a change, until nothing has.
fn keep_what_plans_empty(tool: &Tool, options: &Options, entries: &mut Vec<Entry>) -> Result<()> {
    let is_here = super::configuration::files_in(Path::new("."))?
        .iter()
        .any(|file| file.canonicalize().ok() == options.out.canonicalize().ok());
    ensure!(is_here, "The file is no part of this folder's configuration.");
    while !entries.is_empty() {
        let (plan, count, mut first_line) = (tool.plan(&options.plan_options)?, entries.len(), 1);
        // Such an error, like a missing init, may point at any resource and is about none.
        if let Some(problem) = plan.errors.iter().find(|problem| problem.summary.to_lowercase().contains("provider")) {
            bail!("{problem}");
        }
        entries.retain(|entry| {
            let lines = first_line..first_line + entry.text.lines().count();
            first_line = lines.end + 1;
            let is_about_it = |problem: &&Problem| {
                let is_within = |(file, line): &(String, usize)| options.out.ends_with(file) && lines.contains(line);
                problem.address.as_ref() == Some(&entry.address) || problem.place.as_ref().is_some_and(is_within)
            };
            let error = plan.errors.iter().find(is_about_it).map(Problem::cause);
            let change = plan.actions.get(&entry.address).map(|action| format!("The plan would {action} it."));
            error.or(change).inspect(|reason| println!("Left out {}: {reason}", entry.name)).is_none()
        });
        if entries.len() == count {
            return plan.complete().map(drop);
        }
        write(&options.out, entries)?;
    }
    Ok(())
}
