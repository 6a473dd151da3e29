//! Finding the guest to clone, by its vmid or by a template's name and tags.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use pve::guest::{GuestKind, GuestLists};
use pve::{Guest, PerKey, Vmid};
use tfplug::{Diagnostic, Diagnostics, Value};
use tokio::sync::OnceCell;

use super::live::Live;
use crate::context::Context;
use crate::report::OrReport;
use crate::resources::guest::planning::model::{Hardware, Model};
use crate::resources::guest::planning::settings::{Selector, Source};
use crate::resources::guest::planning::step::Goal;

/// The sources that this run has read, so that a hundred clones cost one read. A write to one forgets it.
#[derive(Default)]
pub struct Originals(PerKey<Vmid, OnceCell<Live>>);

impl Originals {
    pub fn forget(&self, vmid: Vmid) {
        self.0.forget(&vmid);
    }
}

/// `node` is where the clone will be; without it, any of several matches will do.
pub async fn find(
    context: &Context,
    hardware: &dyn Hardware,
    source: &Source,
    node: Option<&str>,
) -> Result<Live, Diagnostic> {
    let (client, kind) = (context.client()?.clone(), hardware.kind());
    let (home, vmid) = if source.selector.is_empty() {
        let home = match source.node.as_deref().or(node) {
            Some(home) => home,
            None => client
                .nodes()
                .await
                .or_report("Could not list the nodes")?
                .iter()
                .find(|node| node.is_online())
                .map_or("", |node| &node.name),
        };
        (home.to_owned(), source.vmid)
    } else {
        // A template that this run has made is not in the lists that it read before.
        let mut matches = matches(context, &GuestLists::default(), kind, source).await?;
        matches.truncate(if node.is_some() { usize::MAX } else { 1 });
        choose(matches, &source.selector, node)?
    };
    let original = Guest { client, kind, node: home, vmid };
    let read = || async {
        Live::find(&original, hardware).await?.ok_or_else(|| {
            let cure = "Create the template first, or clone the vmid that it has.";
            Diagnostic::error(format!("There is no {original} to clone"), cure).at("clone")
        })
    };
    context.shared::<Originals>().0.get(vmid).get_or_try_init(read).await.cloned()
}

/// Warns of a disk that is smaller than the template's, which the same run may still replace.
pub async fn review_sizes(
    model: &dyn Model,
    context: &Context,
    source: &Source,
    planned: &Value,
) -> Option<Diagnostic> {
    let mut sizes = model.edits(&Value::Null, planned);
    sizes.retain(|edit| edit.place.sub_key == Some("size") && !edit.is_unknown());
    sizes.first()?;
    let original = find(context, model.hardware(), source, planned.get("node_name").as_str()).await.ok()?;
    sizes.retain(|edit| original.view.get(&edit.place.key).is_some());
    let images = BTreeMap::new();
    let problem =
        model.hardware().steps(&Goal::new(Some(original.guest.vmid), &original.view, &sizes, &images)).err()?;
    let detail = format!("That is its size in {}, so the apply will fail. {}", original.guest, problem.detail);
    Some(Diagnostic::warning(problem.summary, detail))
}

/// Only warns, because the same run may still make or remove a template.
pub async fn review(
    context: &Context,
    kind: GuestKind,
    source: &Source,
    node: Option<&str>,
    diagnostics: &mut Diagnostics,
) {
    if source.selector.is_empty() {
        return;
    }
    let Ok(matches) = matches(context, &context.shared::<GuestLists>(), kind, source).await else { return };
    if let Some(problem) =
        (node.is_some() || matches.is_empty()).then(|| choose(matches, &source.selector, node).err()).flatten()
    {
        let detail = format!("Unless this run changes that, the apply will fail. {}", problem.detail);
        diagnostics.push(Diagnostic::warning(problem.summary, detail).at("clone"));
    }
}

/// Asks the nodes, since the cluster's own list learns of names and templates late.
async fn matches(
    context: &Context,
    lists: &GuestLists,
    kind: GuestKind,
    source: &Source,
) -> Result<Vec<(String, Vmid)>, Diagnostic> {
    const SUMMARY: &str = "Could not look for the template";
    let client = context.client()?;
    let nodes = client.nodes().await.or_report(SUMMARY)?.iter();
    let nodes = nodes.filter(|node| source.node.as_ref().map_or(node.is_online(), |only| *only == node.name));
    let found = try_join_all(nodes.map(|node| async move {
        let listed = lists.on_node(client, &node.name, kind).await?;
        let found = listed.values().filter(|guest| source.selector.matches(guest));
        Ok(found.map(|guest| (node.name.clone(), guest.vmid)).collect::<Vec<_>>())
    }));
    Ok(found.await.or_report(SUMMARY)?.concat())
}

/// Clusters without shared storage keep a copy of each template on every node, so the clone's own node comes first.
fn choose(
    mut matches: Vec<(String, Vmid)>,
    selector: &Selector,
    node: Option<&str>,
) -> Result<(String, Vmid), Diagnostic> {
    if matches.iter().any(|(home, _)| Some(home.as_str()) == node) {
        matches.retain(|(home, _)| Some(home.as_str()) == node);
    }
    let (summary, cure) = match &matches[..] {
        [only] => return Ok(only.clone()),
        [] => (
            format!("No template has {selector}"),
            "Check the spelling, and that the login has VM.Audit on it.".to_owned(),
        ),
        several => {
            let all: Vec<_> = several.iter().map(|(home, vmid)| format!("{vmid} on {home}")).collect();
            let cure =
                format!("They are {}. Narrow the choice with `tags` or `node_name`, or use `vm_id`.", all.join(", "));
            (format!("Several templates have {selector}"), cure)
        }
    };
    Err(Diagnostic::error(summary, cure).at("clone"))
}
