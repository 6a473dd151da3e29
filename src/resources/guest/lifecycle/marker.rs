//! The description that a guest carries until its creation is complete.
//!
//! The call that creates or clones a guest sets a marker with a random number as its description. Whatever becomes of
//! the reply, a look at the vmid then tells our guest from the winner of a race, and from one that a killed run left.

use pve::Client;
use pve::guest::{GuestKind, GuestLists};
use tfplug::{Diagnostic, Diagnostics};

use crate::context::Context;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::lookup::vmid::TakenVmids;

pub const MARKER: &str = "Ferrox is creating this guest. If this text stays, the run was killed.";

/// The note that holds the marker of a guest that may or may not have been created.
pub const UNCONFIRMED_NOTE: &str = "unconfirmed";

pub fn new() -> String {
    format!("{MARKER} [{:016x}]", fastrand::u64(..))
}

pub fn carries(live: &Live, marker: &str) -> bool {
    live.view.get("description").is_some_and(|description| description.contains(marker))
}

/// Warns of the guests of this name that a killed run left on a node. Only a config shows the marker.
pub async fn warn_of_leftovers(
    context: &Context,
    client: &Client,
    kind: GuestKind,
    node: &str,
    name: Option<&str>,
    diagnostics: &mut Diagnostics,
) {
    const MOST_READ: usize = 50;
    let Ok(listed) = context.shared::<GuestLists>().on_node(client, node, kind).await else { return };
    let is_nameless =
        |other: &str| other.is_empty() || ["VM ", "CT", "Copy-of-"].iter().any(|start| other.starts_with(start));
    let is_suspect = |other: &str| name.map_or(is_nameless(other), |name| name == other);
    let taken = context.shared::<TakenVmids>();
    let suspects = listed.values().rev().filter(|other| is_suspect(&other.name) && !taken.has(other.vmid));
    for vmid in suspects.map(|other| other.vmid).take(MOST_READ) {
        // Claiming it makes this the only look at it.
        taken.claim(vmid);
        let config = client.guest(kind, node, vmid).read_config().await;
        if config.is_ok_and(|config| config.description().is_some_and(|text| text.contains(MARKER))) {
            diagnostics.push(Diagnostic::warning(
                format!("{kind} {vmid} was left unfinished"),
                format!(
                    "Unless another run is creating it now, an earlier one was killed while it did, and this one \
                     makes a second {kind}. Delete {kind} {vmid}, or import \"{node}/{vmid}\" to keep it."
                ),
            ));
        }
    }
}
