//! Choosing among `allowed_nodes`: the one with the most free memory, counting the guests of this run.
//!
//! A node's statistics lag by ten seconds and show only what a guest has touched so far. So they are read once, and
//! each guest that this run creates is charged to its node in full.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tfplug::{Diagnostic, Value};

use super::source;
use crate::context::Context;
use crate::report::OrReport;
use crate::resources::guest::planning::model::Model;
use crate::resources::guest::planning::settings::Settings;
use crate::resources::guest::planning::state::view_of;
use crate::table::Keys;

/// Proxmox's default for both kinds of guest.
const DEFAULT_MEBIBYTES: i128 = 512;

/// By node, the bytes promised to the guests of this run.
#[derive(Default)]
pub struct PromisedMemory(Mutex<BTreeMap<String, i128>>);

impl PromisedMemory {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, i128>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn memory_in(view: &Keys) -> Option<i128> {
    view.main("memory", "current")?.parse::<u32>().ok().map(i128::from)
}

/// Gives a guest that is arriving on a node its `node_name`, unless it has one.
pub async fn place(
    model: &dyn Model,
    context: &Context,
    settings: &Settings,
    planned: &mut Value,
) -> Result<(), Diagnostic> {
    let mut memory = memory_in(&view_of(model.spec().attrs, planned));
    if let Some(node) = planned.get("node_name").as_text() {
        *context.shared::<PromisedMemory>().lock().entry(node.to_owned()).or_default() +=
            memory.unwrap_or(DEFAULT_MEBIBYTES) << 20;
        return Ok(());
    }
    if let (None, Some(source)) = (memory, &settings.source) {
        memory = memory_in(&source::find(context, model.hardware(), source, None).await?.view);
    }
    let nodes = context.client()?.nodes().await.or_report("Could not list the nodes")?;
    let refusal =
        |detail: String| Diagnostic::error("There is no node to place the guest on", detail).at("allowed_nodes");
    if let Some(unknown) = settings.allowed_nodes.iter().find(|name| !nodes.iter().any(|node| node.name == **name)) {
        return Err(refusal(format!("The cluster has no node {unknown}. Correct `allowed_nodes`.")));
    }
    let promised = context.shared::<PromisedMemory>();
    let mut promised = promised.lock();
    let candidates = nodes.iter().filter(|node| node.is_online() && settings.allowed_nodes.contains(&node.name));
    let free = candidates.filter_map(|node| {
        let unused = i128::from(node.memory_total?) - i128::from(node.memory_used?);
        Some((unused - promised.get(&node.name).copied().unwrap_or_default(), std::cmp::Reverse(&node.name)))
    });
    let (_, std::cmp::Reverse(node)) = free.max().ok_or_else(|| {
        refusal("None of `allowed_nodes` is online, or the login lacks Sys.Audit on /nodes to see their memory.".into())
    })?;
    *promised.entry(node.clone()).or_default() += memory.unwrap_or(DEFAULT_MEBIBYTES) << 20;
    planned.set("node_name", node.as_str());
    Ok(())
}
