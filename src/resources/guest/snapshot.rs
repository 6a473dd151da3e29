//! `proxmox_snapshot`, and the list of a guest's snapshots.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use pve::guest::{GuestKind, GuestLists, Snapshot, SnapshotOptions};
use pve::{Deadline, Error, Guest, TaskEnd};
use serde_json::{Value as Json, json};
use tfplug::{Block, DataSource, Diagnostic, Diagnostics, Value};

use super::lookup::by_vmid;
use super::lookup::census::Census;
use super::owner::BY_VM_ID;
use super::planning::kinds::{GIVEN_VMID, SNAPSHOT};
use super::planning::state::vmid_in;
use crate::context::{Context, ServedDataSource};
use crate::engine::{Draft, Hooks, ID, Object, Target, Write, keys_of};
use crate::report::OrReport;
use crate::table::kind::{Flag, Int, Prose, Span, Text};
use crate::table::{self, Attr, Slots, Spec, Syntax, block, identifier, key, local, shown};

const HAS_MEMORY: Attr = shown("has_memory", &Flag, "vmstate", "Whether it holds the memory of a running VM.");
const TIME: Attr = shown("time", &Int::ANY, "snaptime", "When it was taken, in seconds since 1970.");
const DESCRIPTION: Attr = key("description", &Prose, "description", "Notes on the snapshot.");
pub const INCLUDE_MEMORY: Attr = local(
    "include_memory",
    &Flag,
    "Save the memory too, so that a rollback leaves the VM running where it was. The VM must run.",
)
.or("0");

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID,
    identifier("vm_id", &GIVEN_VMID, "The VM or the container, on whichever node it is."),
    identifier("name", &SNAPSHOT, "The snapshot's name.").sent_as("snapname"),
    DESCRIPTION,
    INCLUDE_MEMORY.history().replaces_when_recorded(),
    local("timeout", &Span, "How long taking or deleting it may take.").or("30m"),
    HAS_MEMORY,
    TIME,
];

const SPEC: Spec = Spec {
    names: &["proxmox_snapshot"],
    doc: "A snapshot of a VM or a container. Destroying this resource deletes the snapshot, and never rolls back to it.",
    attrs: TABLE,
    import_id: Some("100/before-upgrade"),
    privileges: "`VM.Audit` and `VM.Snapshot` on the guest.",
};

/// The path only names the snapshot. The hooks find the guest's node and kind.
pub static SNAPSHOT_OF_A_GUEST: Object = Object::member(SPEC, "snapshot", "/vms/{vm_id}/snapshot/{name}", "snapname")
    .id("{vm_id}/{name}")
    .filed_under(&BY_VM_ID)
    .hooks(&OfAGuest);

fn as_reply(snapshot: &Snapshot) -> Json {
    let Snapshot { name, description, time, has_memory, parent, .. } = snapshot;
    json!({"name": name, "description": description, "snaptime": time, "vmstate": u8::from(*has_memory), "parent": parent})
}

/// Refuses a name that Proxmox keeps for itself.
pub fn check_name(config: &Value, diagnostics: &mut Diagnostics) {
    let is_reserved = |name: &&str| ["current", "vzdump"].contains(name) || name.eq_ignore_ascii_case("pending");
    if let Some(name) = config.get("name").as_str().filter(is_reserved) {
        let cure = format!("Proxmox keeps the name {name} for itself. Choose another.");
        diagnostics.push(Diagnostic::error("Invalid value for name", cure).at("name"));
    }
}

/// Takes the snapshot that the arguments `description` and `include_memory` ask for.
pub async fn take(guest: &Guest, name: &str, arguments: &Value, by: Deadline) -> pve::Result<TaskEnd> {
    let options = SnapshotOptions {
        description: arguments.get("description").as_text(),
        with_memory: arguments.get("include_memory").is_true(),
    };
    if options.with_memory && (guest.kind == GuestKind::Container || !guest.status().await?.is_running()) {
        return Err(Error::Invalid(format!(
            "Only a running VM has memory to save, and {guest} is none. Leave out `include_memory`"
        )));
    }
    if !guest.can_snapshot().await? {
        return Err(Error::Invalid(format!(
            "The storage of {guest} cannot take a snapshot. ZFS, Ceph, LVM-thin and qcow2 files can"
        )));
    }
    guest.take_snapshot(name, options, by).await
}

struct OfAGuest;

async fn guest_of(target: &Target<'_>) -> pve::Result<Guest> {
    by_vmid::named_in(&target.client, target.value).await
}

fn deadline(target: &Target<'_>) -> Deadline {
    Deadline::after(target.setting("timeout").as_str().and_then(Span::parse).unwrap_or(Duration::ZERO))
}

#[async_trait]
impl Hooks for OfAGuest {
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        check_name(config, diagnostics);
    }

    /// The guest's own update may still move its disks, so this only warns.
    async fn review(&self, draft: &mut Draft<'_>) {
        let vmid = vmid_in(draft.planned.get("vm_id")).filter(|_| draft.prior.is_null());
        let Some((client, vmid)) = draft.context.client().ok().zip(vmid) else { return };
        let Ok(Some(guest)) = by_vmid::find_in(&draft.context.shared::<GuestLists>(), client, vmid).await else {
            return;
        };
        if !client.is_down(&guest.node).await && guest.can_snapshot().await.is_ok_and(|can| !can) {
            let detail = "ZFS, Ceph, LVM-thin and qcow2 files can. The apply fails unless it first moves the guest's disks there.";
            draft.diagnostics.push(
                Diagnostic::warning(format!("The storage of {guest} cannot take a snapshot"), detail).at("vm_id"),
            );
        }
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let (client, state) = (&target.client, target.value);
        let Some(vmid) = vmid_in(state.get("vm_id")) else { return Ok(None) };
        if let Ok(Some(listed)) = by_vmid::find_in(&target.context.shared::<GuestLists>(), client, vmid).await {
            if client.is_down(&listed.node).await && state.get("time").as_int().is_some() {
                let (description, has_memory) = (state.get("description").as_str(), state.get("has_memory").is_true());
                return Ok(Some(
                    json!({"description": description, "snaptime": state.get("time").as_int(), "vmstate": u8::from(has_memory)}),
                ));
            }
            if let Ok(found) = listed.snapshot(&target.name).await {
                return Ok(found.as_ref().map(as_reply));
            }
        }
        let Some(guest) = by_vmid::find(client, vmid).await? else { return Ok(None) };
        Ok(guest.snapshot(&target.name).await?.as_ref().map(as_reply))
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let (target, guest) = (&write.target, guest_of(&write.target).await?);
        let taken = take(&guest, &target.name, target.value, deadline(target)).await;
        target.context.shared::<Census>().forget(guest.vmid);
        taken.map(drop)
    }

    async fn update(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let wanted = write.wanted.get("description");
        if DESCRIPTION.same_text(write.live.get("description"), wanted) {
            return Ok(());
        }
        guest_of(&write.target).await?.describe_snapshot(&write.target.name, wanted.unwrap_or_default()).await
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        guest_of(target).await?.delete_snapshot(&target.name, deadline(target)).await.map(drop)
    }
}

#[rustfmt::skip]
const ENTRY: &[Attr] = &[
    shown("name", &Text, "name", "The snapshot's name."),
    DESCRIPTION.computed(),
    HAS_MEMORY,
    TIME,
    shown("parent", &Text, "parent", "The snapshot that the guest had come from."),
];

static LIST_SPEC: Spec = Spec {
    names: &["proxmox_snapshots"],
    doc: "The snapshots of a VM or a container.",
    attrs: &[
        local("vm_id", &GIVEN_VMID, "The VM or the container.").required(),
        block("snapshots", Slots::Listed("snapshots"), ENTRY, "Its snapshots, oldest first.")
            .written_as(Syntax::List)
            .computed(),
    ],
    import_id: None,
    privileges: "`VM.Audit` on the guest.",
};

struct Snapshots;

pub fn data_source() -> ServedDataSource {
    (&LIST_SPEC, Arc::new(Snapshots))
}

#[async_trait]
impl DataSource<Context> for Snapshots {
    fn schema(&self) -> Block {
        LIST_SPEC.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(LIST_SPEC.attrs, config, diagnostics);
    }

    async fn read(&self, context: &Context, mut config: Value, _: &mut Diagnostics) -> Result<Value, Diagnostic> {
        let client = context.client()?;
        let listed = async { by_vmid::named_in(client, &config).await?.snapshots().await };
        let listed = listed.await.or_report("Could not list the snapshots")?;
        let entry = |snapshot| table::read(ENTRY, &keys_of(&as_reply(snapshot), ENTRY, &[]), &Value::Null);
        config.set("snapshots", Value::list(listed.iter().map(entry)));
        Ok(config)
    }
}
