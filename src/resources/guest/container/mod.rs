//! `proxmox_virtual_environment_container`.

mod addresses;
mod planning;
mod table;

use async_trait::async_trait;
use pve::{Client, Params};
use tfplug::{Diagnostic, Diagnostics, Path, Value};

pub use self::planning::hardware::Lxc;
use self::planning::{hardware, merge, raw_lines, review};
use self::table::CONTAINER;
use super::lifecycle::guest_type::{AddressQuery, GuestType};
use super::planning::attributes::{self, is_given};
use super::planning::kinds::PublicKeys;
use super::planning::model::{Hardware, Model, Proposal};
use super::planning::settings::{Reader, Settings, Timeouts};
use super::planning::state::withheld::Leaf;
use crate::context::Context;
use crate::table::{Edit, Kind, Planned, Record, Spec, write_only};

static SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_container"],
    doc: "A container or a container template, made from an archive or as a clone.",
    attrs: CONTAINER,
    import_id: Some("pve1/200"),
    privileges: "`VM.Allocate`, `VM.Audit`, `VM.Config.*` and `VM.PowerMgmt` on `/vms`; `Datastore.AllocateSpace` and \
                 `Datastore.Audit` on its storages; `SDN.Use` on its bridges. To clone, `VM.Clone`; to migrate, \
                 `VM.Migrate`; for a privileged one on Proxmox VE 9, `Sys.Modify` on `/`.",
};

pub struct Container;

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
        let migrate =
            Some(reader.seconds("timeout_migrate")).filter(|limit| !limit.is_zero()).unwrap_or(others.migrate);
        reader.settings(Timeouts { create, start: create, clone, migrate, shutdown, restart: shutdown, ..others })
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        attributes::validate(config, diagnostics);
        raw_lines::validate(config, diagnostics);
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

    fn open_leaves(&self, planned: &Value, is_renamed: &dyn Fn(&str) -> bool) -> Vec<Leaf> {
        merge::open_leaves(planned, is_renamed)
    }

    fn creation_settings(&self, config: &Value) -> Params {
        let account = config.at("initialization.user_account").item(0);
        Params::new()
            .with_opt("ostemplate", config.at("operating_system.template_file_id").as_text())
            .with_opt("password", write_only::either_form(account, "password"))
            .with_opt("ssh-public-keys", PublicKeys.encode(account.get("keys")))
    }
}

#[async_trait]
impl GuestType for Container {
    async fn review(&self, context: &Context, proposal: Proposal<'_>, diagnostics: &mut Diagnostics) {
        review::review(&proposal, context.client().ok().and_then(Client::missing_ssh_login), diagnostics);
        let Proposal { prior, planned, addresses_may_change, .. } = proposal;
        if addresses_may_change {
            ["ipv4", "ipv6"].iter().for_each(|name| planned.set(name, Value::Unknown));
        }
        if planned.get("node_name") != prior.get("node_name") {
            planned.set("current_node_name", Value::Unknown);
        }
    }

    async fn observe(&self, _: &Context, query: AddressQuery<'_>, state: &mut Value, diagnostics: &mut Diagnostics) {
        state.set("current_node_name", query.live.guest.node.as_str());
        addresses::observe(query, state, diagnostics).await;
    }
}
