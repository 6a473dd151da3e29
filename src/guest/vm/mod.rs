//! `proxmox_virtual_environment_vm`.

mod addresses;
mod drives;
mod hardware;
mod hotplug;
mod import_file;
mod interfaces;
mod kinds;
mod merge;
mod readiness;
mod review;
mod table;
mod view;

use std::time::Duration;

use async_trait::async_trait;
use pve::Size;
use tfplug::{Diagnostics, Value};

pub use import_file::import_file;

use self::table::VM;
use super::model::{Hardware, Image, Look, Model, Proposal, Settings, Source, Timeouts};
use super::source::Selector;
use crate::provider::{Context, Spec};
use crate::table::kind::Span;
use crate::table::{Edit, Planned, Record};

static SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_vm"],
    doc: "A virtual machine, made from nothing or as a clone, or a template.",
    attrs: VM,
    import_id: Some("pve1/100"),
    privileges: "`VM.Allocate`, `VM.Audit`, `VM.Config.*` and `VM.PowerMgmt` on `/vms`; `Datastore.AllocateSpace` and \
                 `Datastore.Audit` on its storages; `SDN.Use` on its bridges. To clone, `VM.Clone`; to migrate, \
                 `VM.Migrate`; for addresses, `VM.GuestAgent.Audit` (`VM.Monitor` on Proxmox VE 8).",
};

pub struct Vm;

#[async_trait]
impl Model for Vm {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    fn hardware(&self) -> &'static dyn Hardware {
        &hardware::Qemu
    }

    fn settings(&self, state: &Value, record: &Record) -> Settings {
        let setting = |name: &str| record.setting(VM, state, name);
        let text = |name: &str| setting(name).as_text().map(str::to_owned);
        let count = |name: &str| setting(name).as_int().and_then(|count| u32::try_from(count).ok()).unwrap_or_default();
        let seconds = |name: &str| Duration::from_secs(count(name).into());
        let texts = |name: &str| setting(name).items().iter().filter_map(Value::as_text).map(str::to_owned).collect();
        let is_clone = ["clone.vm_id", "clone.name", "clone.tags"].iter().any(|name| !setting(name).is_null());
        Settings {
            allowed_nodes: texts("allowed_nodes"),
            source: is_clone.then(|| Source {
                vmid: count("clone.vm_id"),
                selector: Selector { name: text("clone.name"), tags: texts("clone.tags") },
                node: text("clone.node_name"),
                storage: text("clone.datastore_id"),
                is_full: setting("clone.full").as_bool() != Some(false),
                attempts: count("clone.retries"),
            }),
            images: state.get("disk").items().iter().filter_map(image).collect(),
            migrates: setting("migrate").is_true(),
            may_restart: setting("reboot_after_update").as_bool() != Some(false),
            restarts_after_create: setting("reboot").is_true(),
            stops_on_destroy: setting("stop_on_destroy").is_true(),
            purges_on_destroy: setting("purge_on_destroy").is_true(),
            deletes_unreferenced_disks: setting("delete_unreferenced_disks_on_destroy").is_true(),
            timeouts: Timeouts {
                create: seconds("timeout_create"),
                clone: seconds("timeout_clone"),
                configure: seconds("timeout_create"),
                migrate: seconds("timeout_migrate"),
                move_disk: seconds("timeout_move_disk"),
                start: seconds("timeout_start_vm"),
                shutdown: seconds("timeout_shutdown_vm"),
                restart: seconds("timeout_reboot"),
                stop: seconds("timeout_stop_vm"),
            },
        }
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        review::validate(config, diagnostics);
    }

    fn merge(&self, record: &Record, base: &Value, config: &Value) -> Planned {
        merge::merge(record, base, config)
    }

    fn edits(&self, base: &Value, target: &Value) -> Vec<Edit> {
        merge::edits(base, target)
    }

    async fn review(&self, context: &Context, proposal: Proposal<'_>, diagnostics: &mut Diagnostics) {
        if let Err(error) = review::review(context, &proposal, diagnostics) {
            diagnostics.push(error);
        }
        let Proposal { prior, planned, addresses_may_change, .. } = proposal;
        let changes = |path: &str| planned.at(path) != prior.at(path);
        let is_moving = changes("node_name");
        if addresses_may_change
            || ["filter_interfaces", "ignore_interfaces", "agent.wait_for_ip.disabled"].into_iter().any(changes)
        {
            addresses::leave_open(planned);
        }
        if is_moving {
            planned.set("current_node_name", Value::Unknown);
        }
    }

    async fn observe(&self, context: &Context, mut look: Look<'_>, state: &mut Value, diagnostics: &mut Diagnostics) {
        state.set("current_node_name", look.live.guest.node.as_str());
        let setting = |name: &str| look.record.setting(VM, state, name);
        if look.has_booted && setting("agent.wait_for_cloud_init").is_true() {
            let timeout = setting("agent.timeout").as_str().and_then(Span::parse).unwrap_or_default();
            if let Err(error) = readiness::wait_for_cloud_init(context, &look.live.guest, timeout, diagnostics).await {
                diagnostics.push(error);
                look.should_wait = false;
            }
        }
        addresses::observe(context, look, state, diagnostics).await;
    }
}

fn image(disk: &Value) -> Option<(String, Image)> {
    let image = Image {
        volume: merge::image_of(disk).as_text()?.to_owned(),
        // bpg's default, which Proxmox replaces with raw on a storage that lacks it.
        format: disk.get("file_id").as_text().map(|_| "qcow2"),
        least_size: Size::from_gib(if disk.get("size").is_unknown() { 8 } else { 0 }),
    };
    Some((disk.get("interface").as_text()?.to_owned(), image))
}
