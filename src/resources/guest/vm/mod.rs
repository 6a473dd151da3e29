//! VMs. `proxmox_virtual_environment_vm` is the full type; two smaller ones share its hardware.

mod addresses;
mod bare;
mod cloned;
mod kinds;
mod planning;
mod readiness;
mod table;

use async_trait::async_trait;
use pve::{Size, Slot};
use tfplug::{Diagnostics, Value};

pub use self::bare::BareVm;
pub use self::cloned::ClonedVm;
pub use self::kinds::CD_SLOT;
pub use self::planning::hardware::Qemu;
use self::planning::{hardware, merge, renames, review};
pub use self::readiness::wait_for_cloud_init;
use self::table::VM;
use super::lifecycle::guest_type::{AddressQuery, GuestType};
use super::planning::model::{Hardware, Model, Proposal};
use super::planning::settings::{Image, Reader, Settings, Timeouts};
use super::planning::state::withheld::Leaf;
use crate::context::Context;
use crate::resources::files::Snippets;
use crate::table::kind::Span;
use crate::table::{Edit, Planned, Record, Spec};

const PRIVILEGES: &str = "`VM.Allocate`, `VM.Audit`, `VM.Config.*` and `VM.PowerMgmt` on `/vms`; \
    `Datastore.AllocateSpace` and `Datastore.Audit` on its storages; `SDN.Use` on its bridges. To clone, `VM.Clone`; \
    to migrate, `VM.Migrate`; for addresses, `VM.GuestAgent.Audit` (`VM.Monitor` on Proxmox VE 8). For a custom CPU \
    model, even one that a clone inherits, `Mapping.Use` on `/mapping/cpu/<name>` (before Proxmox VE 9.2, `Sys.Audit` \
    on `/nodes`). For other mappings, `Mapping.Use` on them. For `startup`, `Sys.Modify` on `/`; for a `cdrom` that is the \
    host's drive, `Sys.Console` on `/`.";

static SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_vm"],
    doc: "A virtual machine or a VM template, made from scratch or as a clone.",
    attrs: VM,
    import_id: Some("pve1/100"),
    privileges: PRIVILEGES,
};

pub struct Vm;

impl Model for Vm {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    fn hardware(&self) -> &'static dyn Hardware {
        &hardware::Qemu
    }

    fn settings(&self, state: &Value, record: &Record) -> Settings {
        let reader = Reader { attrs: VM, state, record };
        let timeouts = Timeouts {
            clone: reader.seconds("timeout_clone"),
            migrate: reader.seconds("timeout_migrate"),
            move_disk: reader.seconds("timeout_move_disk"),
            start: reader.seconds("timeout_start_vm"),
            shutdown: reader.seconds("timeout_shutdown_vm"),
            restart: reader.seconds("timeout_reboot"),
            stop: reader.seconds("timeout_stop_vm"),
            ..Timeouts::all(reader.seconds("timeout_create"))
        };
        Settings { images: state.get("disk").items().iter().filter_map(image).collect(), ..reader.settings(timeouts) }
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

    fn open_leaves(&self, planned: &Value, is_renamed: &dyn Fn(&str) -> bool) -> Vec<Leaf> {
        renames::open_leaves(planned, is_renamed)
    }

    fn note_renames(&self, record: &mut Record, before: &Value, after: &Value, config: Option<&Value>) {
        renames::note(record, before, after, config);
    }
}

fn image(disk: &Value) -> Option<(Slot, Image)> {
    let image = Image {
        volume: merge::image_of(disk).as_text()?.to_owned(),
        // bpg's default, which Proxmox replaces with raw on a storage that lacks it.
        format: disk.get("file_id").as_text().map(|_| "qcow2"),
        least_size: Size::from_gib(if disk.get("size").is_unknown() { 8 } else { 0 }),
    };
    Some((disk.get("interface").as_text()?.parse().ok()?, image))
}

#[async_trait]
impl GuestType for Vm {
    async fn review(&self, context: &Context, proposal: Proposal<'_>, diagnostics: &mut Diagnostics) {
        let snippets = context.shared::<Snippets>();
        if let Err(error) = review::review(&proposal, |id| snippets.is_cloud_config(id), diagnostics) {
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

    async fn observe(
        &self,
        context: &Context,
        mut query: AddressQuery<'_>,
        state: &mut Value,
        diagnostics: &mut Diagnostics,
    ) {
        state.set("current_node_name", query.live.guest.node.as_str());
        let setting = |name: &str| query.record.setting(VM, state, name);
        if query.has_booted && setting("agent.wait_for_cloud_init").is_true() {
            let timeout = setting("agent.timeout").as_str().and_then(Span::parse).unwrap_or_default();
            if let Err(error) = readiness::wait_for_cloud_init(&query.live.guest, timeout, diagnostics).await {
                diagnostics.push(error);
                query.should_wait = false;
            }
        }
        addresses::observe(context, query, state, diagnostics).await;
    }
}
