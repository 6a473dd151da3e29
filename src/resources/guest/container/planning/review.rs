//! What a container's plan tells the user.

use tfplug::{Diagnostic, Diagnostics, Value};

use super::merge::{Predecessor, predecessor};
use crate::resources::guest::planning::attributes::{inherits, is_given};
use crate::resources::guest::planning::model::Proposal;
use crate::resources::guest::planning::review::cards;
use crate::table::Transition;

/// `missing_ssh_login` is why SSH is certain to fail, if it is.
pub fn review(
    Proposal { prior, config, planned, .. }: &Proposal<'_>,
    missing_ssh_login: Option<&str>,
    diagnostics: &mut Diagnostics,
) {
    let is_clone = inherits(config);
    if prior.is_null() && !is_clone && !is_given(config.at("operating_system.template_file_id")) {
        let cure = "Set `operating_system.template_file_id`, or add a `clone` or a `restore` block.";
        diagnostics.push(Diagnostic::error("The container has nothing to be made from", cure));
    }
    if prior.is_null() && is_clone && is_given(config.at("initialization.user_account")) {
        let detail = "Proxmox sets root's credentials only when it unpacks an archive. A clone has its template's.";
        diagnostics.push(Diagnostic::warning("`user_account` has no effect on a clone", detail).at("initialization"));
    }
    let is_first = |name: &str| {
        let has_it = |state: &Value| {
            let value = state.at("initialization.user_account").at(name);
            !value.is_null() && value.as_str() != Some("")
        };
        has_it(planned) && !has_it(prior)
    };
    if !prior.is_null() && (is_first("password") || is_first("password_wo_version")) {
        let detail = "Proxmox sets root's password only when it creates the container, so this one is only recorded. \
                      If the container has another, run `passwd` in it, or replace it.";
        diagnostics.push(Diagnostic::warning("The container keeps its password", detail).at("initialization"));
    }
    let interfaces = planned.get("network_interface");
    for (index, addresses) in config.at("initialization.ip_config").items().iter().enumerate() {
        let is_missing =
            interfaces.item(index).is_null() || interfaces.item(index).get("enabled").as_bool() == Some(false);
        if is_missing
            && !(is_clone && prior.is_null())
            && addresses.fields().any(|(_, family)| !family.items().is_empty())
        {
            let cure =
                "Each `ip_config` belongs to the `network_interface` at the same position. Add one, or remove it.";
            diagnostics.push(
                Diagnostic::error(format!("ip_config[{index}] has no network interface"), cure).at("initialization"),
            );
        }
    }
    for name in ["idmap", "lxc_config"].into_iter().filter(|name| planned.get(name).items() != prior.get(name).items())
    {
        diagnostics.extend(missing_ssh_login.map(|missing| {
            let detail = format!("The API has no call for it, and {missing}. Add an `ssh` block to the provider.");
            Diagnostic::error(format!("`{name}` needs SSH"), detail).at(name)
        }));
    }
    if let Some(missing) =
        missing_ssh_login.filter(|_| is_given(config.at("rollout.ready_command")) && planned != prior)
    {
        let detail =
            format!("The API runs no command in a container, and {missing}. Add an `ssh` block to the provider.");
        diagnostics.push(Diagnostic::error("`ready_command` needs SSH", detail).at("rollout"));
    }
    diagnostics
        .extend(cards::refuse_crossed(Transition { prior, planned, config }, "network_interface", &["name"]).err());
    warn_of_renumbered_interfaces(prior.get("network_interface"), interfaces, diagnostics);
    let mounts = planned.get("mount_point");
    for (index, mount) in mounts.items().iter().enumerate() {
        diagnostics.extend(review_rename(mount, predecessor(prior.get("mount_point"), mounts, index)));
    }
    for old in prior.get("mount_point").items().iter().filter(|_| !mounts.is_unknown()) {
        let stays = |new: &Value| ["path", "path_in_datastore"].iter().any(|name| new.get(name) == old.get(name));
        if !mounts.items().iter().any(stays) {
            let summary = format!("{} will be unmounted", old.get("path").as_str().unwrap_or_default());
            let detail = "Its data is kept. If it is the container's own volume, it shows as an unused disk.";
            diagnostics.push(Diagnostic::warning(summary, detail).at("mount_point"));
        }
    }
}

fn warn_of_renumbered_interfaces(before: &Value, after: &Value, diagnostics: &mut Diagnostics) {
    for (from, old) in before.items().iter().enumerate() {
        let to = after.items().iter().position(|new| new.get("name") == old.get("name"));
        if let Some((name, to)) = old.get("name").as_text().zip(to.filter(|to| *to != from)) {
            let detail = format!(
                "A firewall rule with `iface = \"net{from}\"`, and the `ip_config` at that position, no longer apply to it. \
                 To keep the numbers, leave the blocks in their order, with `enabled = false` in one that is to go."
            );
            diagnostics.push(
                Diagnostic::warning(format!("{name} goes from net{from} to net{to}"), detail).at("network_interface"),
            );
        }
    }
}

fn review_rename(mount: &Value, predecessor: Predecessor<'_>) -> Option<Diagnostic> {
    let text = |mount: &Value, name: &str| mount.get(name).as_str().unwrap_or_default().to_owned();
    let path = text(mount, "path");
    let said = match predecessor {
        Predecessor::Known(old) if old.get("path") != mount.get("path") => Diagnostic::warning(
            format!("{path} will have the data of {}", text(old, "path")),
            "For an empty volume, remove the old block in one apply and add the new one in the next.",
        ),
        Predecessor::Unclear(removed) => {
            let choices = Vec::from_iter(
                removed.iter().map(|old| format!("\"{}\" ({})", text(old, "path_in_datastore"), text(old, "path"))),
            );
            let detail = format!(
                "Several mount points come or go at once. To keep the data of one, set `volume` to {}. For an empty \
                 volume, remove the old blocks in one apply and add the new one in the next.",
                choices.join(" or ")
            );
            Diagnostic::error(format!("It is not clear which data {path} is to have"), detail)
        }
        _ => return None,
    };
    Some(said.at("mount_point"))
}
