//! What the network resources tell their user.

use pve::network::{ReloadError, StagedChange};
use pve::{Client, Refusal, TaskEnd};
use tfplug::{Diagnostic, Diagnostics};

use crate::report;

const SETTING: &str = "activate_foreign_network_changes";

pub fn list(changes: &[StagedChange]) -> String {
    changes.iter().map(|change| format!("  {change}")).collect::<Vec<_>>().join("\n")
}

/// A node that cannot be asked just now may well answer by the time of the apply, so only a missing one is an error.
pub async fn check_node(client: &Client, node: &str) -> Result<(), Diagnostic> {
    let nodes = client.nodes().await.unwrap_or_default();
    if nodes.is_empty() || nodes.iter().any(|other| other.name == node) {
        Ok(())
    } else {
        Err(report::no_such_node(node, nodes))
    }
}

pub fn unreadable(node: &str) -> String {
    format!("Could not read the network of {node}")
}

pub fn foreign_at_plan(node: &str, changes: &[StagedChange], will_activate: bool) -> Diagnostic {
    let outlook = if will_activate {
        format!("The reload will activate them too, as {SETTING} is set.")
    } else {
        format!("The apply will stop here, unless other resources of this run ask for just that. {}", cure())
    };
    Diagnostic::warning(
        format!("Network changes are already staged on {node}"),
        format!("{}\n\n{outlook}", list(changes)),
    )
}

fn cure() -> String {
    format!("Apply or revert them under System > Network, or set {SETTING} in the provider block.")
}

pub fn reload_failure(node: &str, error: &ReloadError) -> Diagnostic {
    match error {
        ReloadError::Foreign(changes) => Diagnostic::error(
            format!("Someone else has staged network changes on {node}"),
            format!("{}\n\nA reload would activate them, so none was made. {}", list(changes), cure()),
        ),
        ReloadError::Failed(error) => {
            let mut failure = report::failure(format!("Could not reload the network of {node}"), error);
            failure
                .detail
                .push_str("\n\nThe running network may differ from what Proxmox shows. Apply again to reload.");
            if error.is(Refusal::ReloadFailed) {
                failure.detail.push_str(&format!(
                    " A fault in any interface of the node fails the reload, and Proxmox does not log every cause. \
                     `ifreload -a` on {node} prints them all."
                ));
            }
            failure
        }
    }
}

/// Passes on what a reload said.
pub fn report_reload(
    node: &str,
    verdict: Result<TaskEnd, ReloadError>,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let warnings = verdict.map_err(|error| reload_failure(node, &error))?.warnings;
    if !warnings.is_empty() {
        let detail = format!("{}\n\nThe running network may differ from what Proxmox shows.", warnings.join("\n"));
        diagnostics.push(Diagnostic::warning(format!("The reload of {node} gave warnings"), detail));
    }
    Ok(())
}

pub fn already_exists(node: &str, name: &str) -> Diagnostic {
    let detail = format!("Import it with the id \"{node}:{name}\", or choose another name.");
    Diagnostic::error(format!("{node} already has an interface {name}"), detail).at("name")
}

pub fn deletion_staged(node: &str, name: &str) -> Diagnostic {
    Diagnostic::warning(
        format!("The deletion of {name} on {node} is only staged"),
        "As reload is false, the interface runs until the next reload or boot. A proxmox_network_applier makes that \
         reload: one whose triggers change, or on destroy one that the interface depends on.",
    )
}
