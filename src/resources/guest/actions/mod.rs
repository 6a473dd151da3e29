//! The actions on a guest, which Terraform 1.14 and later can run.

mod work;

use std::sync::Arc;

use async_trait::async_trait;
use tfplug::{Action, Block, Diagnostic, Diagnostics, Invocation, Value};

use self::work::Work;
use super::lookup::by_vmid;
use super::lookup::live::Live;
use super::owner::{BY_VM_ID, hardware_of};
use super::planning::kinds::{GIVEN_VMID, SNAPSHOT, STORAGE};
use super::planning::settings::Timeouts;
use super::snapshot::{INCLUDE_MEMORY, check_name};
use crate::context::{Context, ServedAction};
use crate::engine::Owner;
use crate::report::OrReport;
use crate::table::kind::{Flag, Prose, Span, Text};
use crate::table::{self, Attr, Record, Spec, local};

const GUEST: Attr = local("vm_id", &GIVEN_VMID, "The VM or the container, on whichever node it is.").required();
const TIMEOUT: Attr = local("timeout", &Span, "How long each step may take.").or("30m");
const PATIENCE: Attr =
    local("timeout", &Span, "How long the guest may take to shut down. Then its power is cut, with a warning.")
        .or("10m");
const POWER: &str = "`VM.Audit` and `VM.PowerMgmt` on the guest.";

#[derive(Clone, Copy)]
enum Verb {
    Start,
    ShutDown,
    Reboot,
    Migrate,
    Snapshot,
    RollBack,
    BackUp,
}

struct GuestAction(Verb, Spec);

const fn action(
    verb: Verb,
    names: &'static [&'static str],
    doc: &'static str,
    attrs: &'static [Attr],
    privileges: &'static str,
) -> GuestAction {
    GuestAction(verb, Spec { names, doc, attrs, import_id: None, privileges })
}

#[rustfmt::skip]
static ACTIONS: [GuestAction; 7] = [
    action(Verb::Start, &["proxmox_guest_start"], "Starts a guest, unless it runs.", &[GUEST, TIMEOUT], POWER),
    action(Verb::ShutDown, &["proxmox_guest_shutdown"], "Shuts a guest down, unless it is off. The next apply starts it again if its resource has `started = true`.", &[GUEST, PATIENCE], POWER),
    action(Verb::Reboot, &["proxmox_guest_reboot"], "Shuts a running guest down and starts it again. That puts its pending changes in force. It takes no turn in a `rollout`.", &[GUEST, PATIENCE], POWER),
    action(Verb::Migrate, &["proxmox_guest_migrate"], "Moves a guest to another node, with its local volumes. A VM keeps running, and a container is restarted. Its resource follows it there.", &[
        GUEST,
        local("node_name", &Text, "The node to go to.").required(),
        TIMEOUT.or("6h"),
    ], "`VM.Audit` on `/vms`, `VM.Migrate` on the guest, and `VM.PowerMgmt` for a running container."),
    action(Verb::Snapshot, &["proxmox_guest_snapshot"], "Takes a snapshot of a guest. No state has it, so nothing deletes it.", &[
        GUEST,
        local("name", &SNAPSHOT, "The snapshot's name, which must be free. By default it is `action-` and the time."),
        local("description", &Prose, "Notes on the snapshot."),
        INCLUDE_MEMORY,
        TIMEOUT,
    ], "`VM.Audit` and `VM.Snapshot` on the guest."),
    action(Verb::RollBack, &["proxmox_guest_rollback"], "Puts a guest's disks and settings back to a snapshot. All that was written since is lost, also on an attached `proxmox_disk`. The next plan shows where the settings differ from the configuration.", &[
        GUEST,
        local("name", &SNAPSHOT, "The snapshot.").required(),
        local("start", &Flag, "Start the guest afterwards. By default it is started if it was running. A snapshot with memory always leaves it running."),
        TIMEOUT,
    ], "`VM.Audit` on `/vms`; `VM.Snapshot.Rollback` and `VM.PowerMgmt` on the guest."),
    action(Verb::BackUp, &["proxmox_guest_backup"], "Backs a guest up, and prunes no other backup. The guest keeps running if its storage allows that.", &[
        GUEST,
        local("datastore_id", &STORAGE, "The storage for the backup.").required(),
        local("notes", &Prose, "Notes on the backup. Proxmox fills in `{{guestname}}`, `{{vmid}}`, `{{node}}` and `{{cluster}}`.").or("{{guestname}}"),
        TIMEOUT.or("6h"),
    ], "`VM.Audit` and `VM.Backup` on the guest; `Datastore.AllocateSpace` and `Datastore.Audit` on the storage."),
];

pub fn actions() -> Vec<ServedAction> {
    ACTIONS.iter().map(|action| (&action.1, Arc::new(action) as _)).collect()
}

#[async_trait]
impl Action<Context> for &'static GuestAction {
    fn schema(&self) -> Block {
        self.1.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(self.1.attrs, config, diagnostics);
        check_name(config, diagnostics);
    }

    async fn plan(&self, context: &Context, config: Value, _: &mut Diagnostics) -> Result<(), Diagnostic> {
        BY_VM_ID.check_new(context, &config)
    }

    async fn invoke(
        &self,
        context: &Context,
        mut config: Value,
        invocation: &Invocation,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        for attr in self.1.attrs {
            config.set(attr.name, Record::default().setting(self.1.attrs, &config, attr.name));
        }
        BY_VM_ID.check_new(context, &config)?;
        BY_VM_ID.confirm(context, &config, &mut Record::default(), true).await?;
        let listener = invocation.clone();
        let client = context.client()?.reporting_to(move |line| listener.progress(line));
        let guest = by_vmid::named_in(&client, &config).await.or_report("Could not find the guest")?;
        let (hardware, limit) =
            (hardware_of(guest.kind), config.get("timeout").as_str().and_then(Span::parse).unwrap_or_default());
        let mut live = Live::load(&guest, hardware).await?;
        live.await_ha(hardware, limit).await?;
        let mut work = Work { context, config: &config, live, timeouts: Timeouts::all(limit), invocation, diagnostics };
        match self.0 {
            Verb::Start => work.start().await,
            Verb::ShutDown => work.shut_down().await,
            Verb::Reboot => work.reboot().await,
            Verb::Migrate => work.migrate().await,
            Verb::Snapshot => work.take_snapshot().await,
            Verb::RollBack => work.roll_back().await,
            Verb::BackUp => work.back_up().await,
        }
    }
}
