//! `proxmox_virtual_environment_container`.

mod addresses;
mod hardware;
mod merge;
mod mounts;
mod table;
mod view;

use async_trait::async_trait;
pub use hardware::write_id_maps;
use pve::Params;
use tfplug::{Diagnostic, Diagnostics, Path, Value};

use self::table::CONTAINER;
use super::common::{self, is_given};
use super::kinds::PublicKeys;
use super::model::{Hardware, Look, Model, Proposal};
use super::settings::{Reader, Settings, Timeouts};
use crate::provider::{Context, Spec};
use crate::table::{Edit, Kind, Planned, Record};

/// The key of a view that holds the `lxc.idmap` lines.
pub const ID_MAPS: &str = "idmap";

static SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_container"],
    doc: "A container, made from an archive or as a clone, or a template.",
    attrs: CONTAINER,
    import_id: Some("pve1/200"),
    privileges: "`VM.Allocate`, `VM.Audit`, `VM.Config.*` and `VM.PowerMgmt` on `/vms`; `Datastore.AllocateSpace` and \
                 `Datastore.Audit` on its storages; `SDN.Use` on its bridges. To clone, `VM.Clone`; to migrate, \
                 `VM.Migrate`; for a privileged one on Proxmox VE 9, `Sys.Modify` on `/`.",
};

pub struct Container;

#[async_trait]
impl Model for Container {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    fn hardware(&self) -> &'static dyn Hardware {
        &hardware::Lxc
    }

    fn settings(&self, state: &Value, record: &Record) -> Settings {
        let reader = Reader { attrs: CONTAINER, state, record };
        let (create, shutdown) = (reader.seconds("timeout_create"), reader.seconds("timeout_delete"));
        let (clone, others) = (reader.seconds("timeout_clone"), Timeouts::all(reader.seconds("timeout_update")));
        reader.settings(Timeouts { create, start: create, clone, shutdown, restart: shutdown, ..others })
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        common::validate(config, diagnostics);
        for (index, mount) in config.get("mount_point").items().iter().enumerate() {
            let is_storage = mount.get("volume").as_text().is_some_and(|source| !source.contains([':', '/']));
            if is_storage && !is_given(mount.get("size")) {
                let path = Path::from("mount_point").index(index);
                diagnostics.push(
                    Diagnostic::error(
                        format!("{path} has no size"),
                        "A new volume needs one, such as `size = \"10G\"`.",
                    )
                    .at(path),
                );
            }
        }
    }

    fn merge(&self, record: &Record, base: &Value, config: &Value) -> Planned {
        merge::merge(record, base, config)
    }

    fn edits(&self, base: &Value, target: &Value) -> Vec<Edit> {
        merge::edits(base, target)
    }

    fn birth_params(&self, config: &Value) -> Params {
        let account = config.at("initialization.user_account").item(0);
        Params::new()
            .with_opt("ostemplate", config.at("operating_system.template_file_id").as_text())
            .with_opt("password", account.get("password").as_text().or(account.get("password_wo").as_text()))
            .with_opt("ssh-public-keys", PublicKeys.encode(account.get("keys")))
    }

    async fn review(&self, context: &Context, proposal: Proposal<'_>, diagnostics: &mut Diagnostics) {
        review(context, &proposal, diagnostics);
        let Proposal { prior, planned, addresses_may_change, .. } = proposal;
        if addresses_may_change {
            ["ipv4", "ipv6"].iter().for_each(|name| planned.set(name, Value::Unknown));
        }
        if planned.get("node_name") != prior.get("node_name") {
            planned.set("current_node_name", Value::Unknown);
        }
    }

    async fn observe(&self, _: &Context, look: Look<'_>, state: &mut Value, diagnostics: &mut Diagnostics) {
        state.set("current_node_name", look.live.guest.node.as_str());
        addresses::observe(look, state, diagnostics).await;
    }
}

fn review(context: &Context, Proposal { prior, config, planned, .. }: &Proposal<'_>, diagnostics: &mut Diagnostics) {
    let is_clone = is_given(config.get("clone"));
    if prior.is_null() && !is_clone && !is_given(config.at("operating_system.template_file_id")) {
        let cure = "Set `operating_system.template_file_id`, or add a `clone` block.";
        diagnostics.push(Diagnostic::error("The container has nothing to be made from", cure));
    }
    if prior.is_null() && is_clone && is_given(config.at("initialization.user_account")) {
        let detail = "Proxmox sets root's credentials only when it unpacks an archive. A clone has its template's.";
        diagnostics.push(Diagnostic::warning("`user_account` has no effect on a clone", detail).at("initialization"));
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
    let needs_ssh = planned.get("idmap").items() != prior.get("idmap").items();
    if let Some(missing) = context.client().ok().and_then(|client| client.missing_ssh_login()).filter(|_| needs_ssh) {
        let detail = format!("The API has no call for id maps, and {missing}. Add an `ssh` block to the provider.");
        diagnostics.push(Diagnostic::error("`idmap` needs SSH", detail).at("idmap"));
    }
    let mounts = planned.get("mount_point");
    for old in prior.get("mount_point").items().iter().filter(|_| !mounts.is_unknown()) {
        let stays = |new: &Value| ["path", "path_in_datastore"].iter().any(|name| new.get(name) == old.get(name));
        if !mounts.items().iter().any(stays) {
            let summary = format!("{} will be unmounted", old.get("path").as_str().unwrap_or_default());
            let detail = "Its data is kept. If it is the container's own volume, it shows as an unused disk.";
            diagnostics.push(Diagnostic::warning(summary, detail).at("mount_point"));
        }
    }
}
