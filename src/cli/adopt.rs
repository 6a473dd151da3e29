//! `adopt`: writes the import blocks and the configuration for what a cluster already has. It only reads from Proxmox.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow, ensure};
use futures_util::future::join_all;
use pve::Vmid;
use pve::guest::GuestKind;
use tfplug::{Diagnostic, Value};

use super::hcl;
use super::progress::Progress;
use crate::context::{Context, ServedResource};
use crate::provider;
use crate::report::OrReport;
use crate::resources::guest::{Selection, has_been_deleted};

#[derive(clap::Args)]
pub struct Options {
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
}

struct Candidate {
    type_name: String,
    id: String,
    vmid: Option<Vmid>,
    /// What to call it, unless it has a name of its own.
    fallback_label: String,
}

fn plain(diagnostic: Diagnostic) -> anyhow::Error {
    anyhow!("{}. {}", diagnostic.summary, diagnostic.detail)
}

pub async fn run(options: &Options) -> Result<()> {
    let out = options.out.display();
    ensure!(!options.out.exists(), "{out} exists, and was left as it is. Name another file with --out.");
    let (context, resources) = (provider::connect(&Value::Null, Default::default()), provider::resources());
    let candidates = candidates(options, &context).await.map_err(plain)?;
    ensure!(!candidates.is_empty(), "Nothing matches. Check the options, and that the login has VM.Audit on /vms.");

    let progress = Progress::new("Reading", candidates.len());
    let configs =
        join_all(candidates.iter().map(|candidate| progress.count(read(&context, &resources, candidate)))).await;
    drop(progress);
    let (mut labels, mut blocks, mut failures) = (BTreeSet::new(), Vec::new(), Vec::new());
    for (candidate, config) in candidates.iter().zip(configs) {
        match config {
            Ok((attrs, config)) => blocks.extend(write(candidate, attrs, &config, &mut labels)),
            Err(error) => match candidate.vmid {
                Some(vmid) if has_been_deleted(&context, vmid).await => println!("Guest {vmid} was deleted meanwhile."),
                _ => failures.push(format!("{}: {}", candidate.id, plain(error))),
            },
        }
    }
    let file = File::create_new(&options.out);
    file.and_then(|mut file| file.write_all(blocks.join("\n").as_bytes()))
        .with_context(|| format!("Could not write {out}"))?;
    println!("Wrote {} resources to {out}. A plan should now show as many imports, and no change.", labels.len());
    ensure!(failures.is_empty(), "These were left out:\n{}", failures.join("\n"));
    Ok(())
}

async fn candidates(options: &Options, context: &Context) -> Result<Vec<Candidate>, Diagnostic> {
    let Options { node, pool, tag, vmid, no_networks, .. } = options;
    let selection = Selection { nodes: node.clone(), pools: pool.clone(), tags: tag.clone(), vmids: vmid.clone() };
    let guest = |guest: pve::guest::ListedGuest| {
        let kind = if guest.kind() == Some(GuestKind::Vm) { "vm" } else { "container" };
        let (id, fallback_label) = (format!("{}/{}", guest.node, guest.vmid), format!("{kind}_{}", guest.vmid));
        Candidate {
            type_name: format!("proxmox_virtual_environment_{kind}"),
            id,
            vmid: Some(guest.vmid),
            fallback_label,
        }
    };
    let mut candidates: Vec<_> = selection.find(context).await?.into_iter().map(guest).collect();
    if *no_networks || !(pool.is_empty() && tag.is_empty() && vmid.is_empty()) {
        return Ok(candidates);
    }
    let client = context.client()?;
    let nodes = client.nodes().await.or_report("Could not list the nodes")?.iter().map(|listed| &listed.name);
    for node in nodes.filter(|name| node.is_empty() || node.contains(name)) {
        let mut network =
            client.network(node, None).await.or_report(format!("Could not read the network of {node}"))?;
        network.interfaces.retain(|interface| ["bridge", "vlan", "bond"].contains(&interface.kind().as_str()));
        network.interfaces.sort_by(|left, right| left.name.cmp(&right.name));
        candidates.extend(network.interfaces.iter().map(|interface| Candidate {
            type_name: format!("proxmox_network_linux_{}", interface.kind()),
            id: format!("{node}:{}", interface.name),
            vmid: None,
            fallback_label: format!("{node}_{}", interface.name),
        }));
    }
    Ok(candidates)
}

type Table = &'static [crate::table::Attr];

async fn read(
    context: &Context,
    resources: &[ServedResource],
    candidate: &Candidate,
) -> Result<(Table, Value), Diagnostic> {
    let found = resources.iter().find(|(spec, _)| spec.names.contains(&candidate.type_name.as_str()));
    let (spec, resource) = found.ok_or_else(|| Diagnostic::error("There is no such resource", &candidate.type_name))?;
    let state = resource.import(context, &candidate.id, &mut Vec::new()).await?;
    Ok((spec.attrs, resource.generate_config(state.value)))
}

/// The import block and the resource block.
fn write(candidate: &Candidate, attrs: Table, config: &Value, labels: &mut BTreeSet<String>) -> [String; 2] {
    let Candidate { type_name, id, fallback_label, .. } = candidate;
    let own_name = config.get("name").or(config.at("initialization.hostname")).as_text().filter(|_| id.contains('/'));
    let first_choice = hcl::label(own_name.unwrap_or(fallback_label));
    let mut choices = [first_choice.clone()].into_iter().chain((2..).map(|number| format!("{first_choice}_{number}")));
    let label = choices.find(|label| labels.insert(format!("{type_name}.{label}"))).unwrap_or_default();
    [
        hcl::wrap("import", &[("to", format!("{type_name}.{label}")), ("id", hcl::quoted(id))], Vec::new()),
        hcl::block(&format!("resource \"{type_name}\" \"{label}\""), attrs, config),
    ]
}
