//! `proxmox_disk`: a volume that outlives the VMs which attach it.
//!
//! Proxmox takes a volume's owner from the vmid in its name, and frees only a guest's own volumes with that guest. So
//! this one bears a vmid that no guest has.

mod growth;

use async_trait::async_trait;
use pve::guest::Hold;
use pve::{Deadline, Error, Method, Params, Vmid, VolumeId, lenient};
use serde_json::{Value as Json, json};
use std::cmp::Ordering;
use tfplug::{Diagnostic, Diagnostics, Value};

use crate::engine::{Draft, Hooks, ID, Object, Target, Write};
use crate::report::OrReport;
use crate::resources::guest::guards::release::{DELETE_TIMEOUT, DeferredDeletes, PlannedDetachments};
use crate::resources::guest::guards::volumes::{self, Question, Usage};
use crate::resources::guest::lookup::inventory::Inventory;
use crate::resources::guest::planning::kinds::{STORAGE, VMID};
use crate::resources::guest::planning::sizes::{self, EXACT_GIB};
use crate::table::Keys;
use crate::table::kind::{OneOf, Pattern, Text};
use crate::table::{Attr, Record, Spec, key, local};
use crate::upcoming::Thing;

/// In the private data that is planned for a new disk: its id, if the plan knows it.
const ID_NOTE: &str = "planned id";
/// The plan of a delete leaves the volume to the guests that have it.
const DEFERRED_NOTE: &str = "deferred";
/// A delete has failed since a guest had the volume, whose plan may detach it.
const REFUSED_NOTE: &str = "refused";

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID,
    local("node_name", &Text, "A node that has the storage. On shared storage, this need not be the VM's node.").required(),
    local("datastore_id", &STORAGE, "The storage.").required().replaces().sent_as("storage"),
    local("name", &Pattern(r"[\w.+:@-]+", "made of letters, digits and any of `_.+:@-`"), "The part of the volume's name that sets it apart from the others on the storage.").required().replaces(),
    local("owner_vm_id", &VMID, "The vmid in the volume's name. Never create a guest with this vmid, since destroying that guest could delete the volume.").also_computed().or("999999999").replaces(),
    key("size", &EXACT_GIB, "size", "The size in GiB, which may be a fraction. It can only grow, also while a VM runs with the disk.").required(),
    key("file_format", &OneOf(&["raw", "qcow2", "vmdk"]), "format", "The format, on a storage that holds files. LVM takes `qcow2` from Proxmox VE 9 on.").also_computed().or("raw").replaces(),
    key("path_in_datastore", &Text, "path", "The value for `path_in_datastore` in a VM's `disk` block.").computed(),
];

const SPEC: Spec = Spec {
    names: &["proxmox_disk"],
    doc: "A disk that a VM can attach, and that stays when the VM is replaced or destroyed.",
    attrs: TABLE,
    import_id: Some("pve1/local-lvm/999999999/data"),
    privileges: "`Datastore.Allocate` and `Datastore.AllocateSpace` on the storage; `VM.Audit` on `/vms`. To grow it, `VM.Config.Disk` on the VM that has it, or `VM.Allocate` too on `/vms` if none has.",
};

pub static DISK: Object =
    Object::member(SPEC, "disk", "/nodes/{node_name}/storage/{datastore_id}/content/{name}", "volid")
        .id("{datastore_id}/{owner_vm_id}/{name}")
        .imported_as("{node_name}/{datastore_id}/{owner_vm_id}/{name}")
        .provides(Thing::Disk)
        .hooks(&Disk);

struct Disk;

fn owner(target: &Target<'_>) -> Vmid {
    Vmid::new(target.value.get("owner_vm_id").as_int().and_then(|vmid| vmid.try_into().ok()).unwrap_or_default())
}

fn stem(target: &Target<'_>) -> String {
    format!("vm-{}-{}", owner(target), target.name)
}

fn volume(target: &Target<'_>) -> pve::Result<VolumeId> {
    Ok(VolumeId::parse(&format!("{}:{}", target.text("datastore_id"), target.text("path_in_datastore")))?)
}

async fn usage(target: &Target<'_>) -> pve::Result<Usage> {
    let question =
        Question { node: target.text("node_name"), volumes: &[volume(target)?], asker: None, is_about_all: false };
    volumes::usage(target.context, &target.client, &question).await
}

/// In bytes. Of a qcow2 volume on LVM that is not in use, Proxmox tells only the size with the format's own tables.
fn size_of(row: &Json, known: &Value) -> Option<u64> {
    let Some(bound) = lenient::as_u64(&row["approximate-size"]) else { return lenient::as_u64(&row["size"]) };
    let known = sizes::size_of(known.get("size")).map(pve::Size::bytes);
    known.filter(|known| (bound - bound / 100..=bound).contains(known)).or(Some(bound))
}

#[async_trait]
impl Hooks for Disk {
    fn plan(&self, draft: &mut Draft<'_>) {
        if growth::change(draft) == Some(Ordering::Less) {
            let old = draft.prior.get("size").as_float().unwrap_or_default();
            draft.refuse(
                "size",
                format!("Proxmox cannot shrink a volume. Keep {old}, or add a smaller disk and copy the data."),
            );
        }
    }

    async fn review(&self, draft: &mut Draft<'_>) {
        let (prior, planned) = (draft.prior, &*draft.planned);
        if prior.is_null() {
            draft.record.notes.extend(DISK.id_of(planned).map(|id| (ID_NOTE.to_owned(), id)));
            if planned.get("name").as_str() == Some("cloudinit") {
                draft.refuse(
                    "name",
                    "Proxmox takes a volume of that name for a cloud-init drive, and overwrites it. Choose another.",
                );
            }
            return;
        }
        let Ok(old) = Target::new(&DISK, draft.context, prior, draft.record) else { return };
        let (node, storage) = (planned.get("node_name"), old.text("datastore_id"));
        let problem = if !draft.requires_replace.is_empty() {
            let is_same_name = DISK.id_of(planned) == DISK.id_of(prior);
            let user = if is_same_name {
                usage(&old).await.ok().and_then(|usage| usage.users.into_iter().next())
            } else {
                None
            };
            user.map(|user| {
                (
                    "file_format",
                    format!(
                        "{} Or give the new disk another `name`, so that the guest can go from one to the other.",
                        user.explain(&"the old disk")
                    ),
                )
            })
        } else if node.as_text().is_some_and(|node| node != old.text("node_name"))
            && !draft.context.shared::<Inventory>().may_be_shared(&old.client, storage).await
        {
            let Ok(new) = Target::new(&DISK, draft.context, planned, draft.record) else { return };
            let cure = format!(
                "{storage} is not shared, and Proxmox cannot move this volume to another node. Keep `node_name`, or add \
                 a second disk on that node and copy the data."
            );
            matches!(self.fetch(&new).await, Ok(None)).then_some(("node_name", cure))
        } else if growth::change(draft) == Some(Ordering::Greater) {
            // One that has it attached may give it up in this run, and is then found out at apply.
            let users = usage(&old).await.map(|usage| usage.users).unwrap_or_default();
            let obstacle = growth::handler(&old, &users).await.err().filter(|error| matches!(error, Error::Invalid(_)));
            draft.diagnostics.extend(obstacle.map(|error| {
                Diagnostic::warning("The disk cannot grow as things stand", format!("{error}.")).at("size")
            }));
            None
        } else {
            None
        };
        if let Some((attribute, problem)) = problem {
            draft.refuse(attribute, problem);
        }
    }

    async fn review_delete(&self, target: &Target<'_>, record: &mut Record, diagnostics: &mut Diagnostics) {
        let (Ok(volume), Ok(Usage { users, .. })) = (volume(target), usage(target).await) else { return };
        for user in &users {
            let is_detached = match user.hold {
                Hold::Attached => {
                    target.context.shared::<PlannedDetachments>().includes(&target.client, user.vmid, &volume).await
                }
                _ => Some(false),
            };
            let detail = match is_detached {
                Some(true) => continue,
                None if record.notes.contains_key(REFUSED_NOTE) => format!(
                    "The apply leaves the deletion to the update of guest {}. If this plan does not detach the disk there, \
                     the volume stays, and only leaves the state.",
                    user.vmid
                ),
                _ => {
                    let detail = format!("{} The apply will fail otherwise.", user.explain(&"it"));
                    return diagnostics.push(Diagnostic::warning(format!("{volume} is in use"), detail));
                }
            };
            diagnostics.push(Diagnostic::warning(format!("{volume} is in use"), detail));
        }
        record.notes.extend((!users.is_empty()).then(|| (DEFERRED_NOTE.to_owned(), String::new())));
    }

    /// Proxmox would free the volume under a running VM.
    async fn should_delete(
        &self,
        target: &Target<'_>,
        record: &mut Record,
        successor: Option<&Record>,
        diagnostics: &mut Diagnostics,
    ) -> Result<bool, Diagnostic> {
        let summary = format!("Could not delete disk {}", DISK.id_of(target.value).unwrap_or_default());
        let (volume, Usage { users, blind_spot }) =
            (volume(target).or_report(&summary)?, usage(target).await.or_report(&summary)?);
        let has_another_name =
            successor.is_some_and(|successor| successor.notes.get(ID_NOTE) != DISK.id_of(target.value).as_ref());
        let may_defer = record.notes.remove(DEFERRED_NOTE).is_some() || has_another_name;
        if let Some(user) = users.iter().find(|user| !may_defer || user.hold != Hold::Attached) {
            let mut detail = user.explain(&"it");
            if user.hold == Hold::Attached && successor.is_none() {
                record.notes.insert(REFUSED_NOTE.to_owned(), String::new());
                detail += " If this plan does that, apply again: the CLI has put the deletion first.";
            }
            return Err(Diagnostic::error(summary, detail));
        }
        if let Some(blind_spot) = blind_spot {
            return Err(Diagnostic::error(
                summary,
                format!("{blind_spot} So it is not known who uses the volume, and it was kept."),
            ));
        }
        let node = target.text("node_name");
        for user in &users {
            target.context.shared::<DeferredDeletes>().add(user.vmid, node, &volume);
            let detail = format!(
                "If this apply does not detach it there, it stays. `pvesm free {volume}` on node {node} then deletes it."
            );
            diagnostics.push(Diagnostic::warning(
                format!("{volume} is deleted once guest {} has given it up", user.vmid),
                detail,
            ));
        }
        Ok(users.is_empty())
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let rows: Vec<Json> = target.client.get(&target.parent, Params::new().with("vmid", owner(target))).await?;
        let describe = |row: &Json| {
            let id = VolumeId::parse(row["volid"].as_str()?).ok()?;
            let rest = id.file_name().strip_prefix(&stem(target))?;
            let is_it = ["", ".raw", ".qcow2", ".vmdk"].contains(&rest);
            is_it.then(|| json!({"path": id.name(), "size": size_of(row, target.value), "format": row["format"]}))
        };
        Ok(rows.iter().find_map(describe))
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let (target, format) = (&write.target, write.target.text("file_format"));
        if !target.client.is_free(owner(target)).await? {
            return Err(Error::Invalid(format!(
                "Guest {} would take the volume with it. Choose another owner_vm_id",
                owner(target)
            )));
        }
        let storage = target.client.storage(target.text("node_name"), target.text("datastore_id")).status().await?;
        let is_named_by_format = storage.holds_files() || (storage.kind == "lvm" && format == "qcow2");
        let name = if is_named_by_format { format!("{}.{format}", stem(target)) } else { stem(target) };
        let params = Params::new().with("vmid", owner(target)).with("filename", name).with("format", format);
        target.send(Method::Post, &target.parent, params.with_opt("size", write.wanted.get("size"))).await
    }

    async fn update(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let size_in = |keys: &Keys| pve::Size::parse(keys.get("size")?).ok();
        match size_in(&write.live).zip(size_in(&write.wanted)) {
            Some((held, wanted)) if write.changes("size") && held < wanted => growth::grow(&write.target, wanted).await,
            _ => Ok(()),
        }
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        let storage = target.client.storage(target.text("node_name"), target.text("datastore_id"));
        storage.delete(&volume(target)?, Deadline::after(DELETE_TIMEOUT)).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_approximate_size_is_no_change_of_a_large_volume() {
        let known = |gibibytes: i64| Value::object([("size", Value::Int(gibibytes))]);
        let row = json!({"approximate-size": 8194_u64 << 30});
        assert_eq!(size_of(&row, &known(8192)), Some(8192 << 30));
        assert_eq!(size_of(&row, &known(4096)), Some(8194 << 30));
        assert_eq!(size_of(&json!({"size": 1 << 30}), &known(2)), Some(1 << 30));
    }
}
