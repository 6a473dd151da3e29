//! Finding the guest to clone, by its vmid or by a template's name and tags.

use futures_util::future::try_join_all;
use pve::guest::{GuestKind, GuestLists, Whereabouts};
use pve::{Guest, PerKey, Vmid};
use tfplug::Diagnostic;
use tokio::sync::OnceCell;

use super::live::Live;
use crate::context::Context;
use crate::report::OrReport;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::model::Hardware;
use crate::resources::guest::planning::settings::{Selector, Source};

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
                .find(|node| !node.is_offline())
                .map_or("", |node| &node.name),
        };
        (home.to_owned(), source.vmid)
    } else {
        // A template that this run has made is not in the lists that it read before.
        let mut matches = matches(context, &GuestLists::default(), kind, source).await?;
        matches.truncate(if node.is_some() { usize::MAX } else { 1 });
        choose(matches, &source.selector, node)?
    };
    read(context, hardware, &Guest { client, kind, node: home, vmid }).await
}

async fn read(context: &Context, hardware: &dyn Hardware, original: &Guest) -> Result<Live, Diagnostic> {
    let read = || async { Live::find(original, hardware).await?.ok_or_else(|| missing(original)) };
    context.shared::<Originals>().0.get(original.vmid).get_or_try_init(read).await.cloned()
}

pub fn missing(original: &Guest) -> Diagnostic {
    let cure = "Create the template first, or clone the vmid that it has.";
    Diagnostic::error(format!("There is no {original} to clone"), cure).at("clone")
}

pub fn unused_image(key: Key<'_>, image: &str, template: &Guest) -> Diagnostic {
    let detail = format!(
        "An image only fills a new disk, and the clone gets this one from {template}. Put {image} in a slot that is free there."
    );
    Diagnostic::warning(format!("{} will have the template's content", key.name()), detail).at("disk")
}

/// Whether a guest is proven gone. One that the cluster's list had is taken to be there.
pub async fn is_gone(context: &Context, original: &Guest) -> bool {
    let listed = context.shared::<GuestLists>().in_cluster(&original.client).await;
    let is_listed = listed
        .is_ok_and(|guests| guests.get(&original.vmid).is_some_and(|listed| listed.kind() == Some(original.kind)));
    !is_listed && original.whereabouts().await.is_ok_and(|found| found == Whereabouts::Gone)
}

/// The source as this run's lists have it, for a plan. `None` if it cannot be read.
pub async fn peek(context: &Context, hardware: &dyn Hardware, source: &Source, node: Option<&str>) -> Option<Live> {
    let (client, lists) = (context.client().ok()?, context.shared::<GuestLists>());
    let (home, vmid) = match source.selector.is_empty() {
        true => (lists.in_cluster(client).await.ok()?.get(&source.vmid)?.node.clone(), source.vmid),
        false => choose(matches(context, &lists, hardware.kind(), source).await.ok()?, &source.selector, node).ok()?,
    };
    if client.is_down(&home).await {
        return None;
    }
    read(context, hardware, &client.guest(hardware.kind(), &home, vmid)).await.ok()
}

/// Why no template can be chosen by its name and tags, if none can.
pub async fn unmatched(context: &Context, kind: GuestKind, source: &Source, node: Option<&str>) -> Option<Diagnostic> {
    let matches = matches(context, &context.shared::<GuestLists>(), kind, source).await.ok()?;
    (node.is_some() || matches.is_empty()).then(|| choose(matches, &source.selector, node).err()).flatten()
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
    let nodes = nodes.filter(|node| source.node.as_ref().map_or(!node.is_offline(), |only| *only == node.name));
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
