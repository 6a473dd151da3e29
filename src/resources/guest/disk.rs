//! `proxmox_disk`: a volume that outlives the VMs which attach it.
//!
//! Proxmox takes a volume's owner from the vmid in its name, and frees only a guest's own volumes with that guest. So
//! this one bears a vmid that no guest has.

use async_trait::async_trait;
use pve::{Deadline, Error, Method, Params, Vmid, VolumeId, lenient};
use serde_json::{Value as Json, json};
use tfplug::Value;

use super::lookup::attachments::find_user;
use super::planning::kinds::{Gibibytes, STORAGE, VMID};
use crate::engine::{Draft, Hooks, ID, Object, Target, Write};
use crate::table::kind::{OneOf, Pattern, Text};
use crate::table::{Attr, Spec, key, local};

const DELETE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(1800);

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID,
    local("node_name", &Text, "A node that has the storage. On shared storage, this need not be the VM's node.").required(),
    local("datastore_id", &STORAGE, "The storage.").required().replaces().sent_as("storage"),
    local("name", &Pattern(r"\w[\w-]*", "made of letters, digits, `_` and `-`"), "The part of the volume's name that sets it apart from the others on the storage.").required().replaces(),
    local("owner_vm_id", &VMID, "The vmid in the volume's name. Never create a guest with this vmid, since destroying that guest could delete the volume.").also_computed().or("999999999").replaces(),
    key("size", &Gibibytes, "size", "The size in GiB. Proxmox can grow only a volume that its owner has attached, so this cannot change.").required(),
    key("file_format", &OneOf(&["raw", "qcow2", "vmdk"]), "format", "The format, on a storage that holds files. LVM takes `qcow2` from Proxmox VE 9 on.").also_computed().or("raw").replaces(),
    key("path_in_datastore", &Text, "path", "The value for `path_in_datastore` in a VM's `disk` block.").computed(),
];

const SPEC: Spec = Spec {
    names: &["proxmox_disk"],
    doc: "A disk that a VM can attach, and that stays when the VM is replaced or destroyed.",
    attrs: TABLE,
    import_id: Some("pve1/local-lvm/999999999/data"),
    privileges: "`Datastore.Allocate` and `Datastore.AllocateSpace` on the storage; `VM.Audit` on `/vms`.",
};

pub static DISK: Object =
    Object::member(SPEC, "disk", "/nodes/{node_name}/storage/{datastore_id}/content/{name}", "volid")
        .id("{datastore_id}/{owner_vm_id}/{name}")
        .imported_as("{node_name}/{datastore_id}/{owner_vm_id}/{name}")
        .hooks(&Disk);

struct Disk;

fn owner(target: &Target<'_>) -> Vmid {
    Vmid::new(target.value.get("owner_vm_id").as_int().and_then(|vmid| vmid.try_into().ok()).unwrap_or_default())
}

fn stem(target: &Target<'_>) -> String {
    format!("vm-{}-{}", owner(target), target.name)
}

/// In bytes. Of a qcow2 volume on LVM that is not in use, Proxmox tells only the size with the format's own tables.
fn size_of(row: &Json, known: &Value) -> Option<u64> {
    let Some(bound) = lenient::as_u64(&row["approximate-size"]) else { return lenient::as_u64(&row["size"]) };
    let known = known.get("size").as_int().map(|gibibytes| gibibytes.unsigned_abs().saturating_mul(1 << 30));
    known.filter(|known| (bound - bound / 100..=bound).contains(known)).or(Some(bound))
}

#[async_trait]
impl Hooks for Disk {
    fn plan(&self, draft: &mut Draft<'_>) {
        let old = draft.prior.get("size").as_int().filter(|_| draft.requires_replace.is_empty());
        if let Some(old) = old.filter(|old| draft.planned.get("size").as_int().is_some_and(|new| new != *old)) {
            draft.refuse("size", format!("Proxmox has no call that resizes this volume. Keep {old}, or grow it with the storage's own tools first."));
        }
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let rows: Vec<Json> = target.client.get(&target.parent, Params::new().with("vmid", owner(target))).await?;
        let describe = |row: &Json| {
            let id = VolumeId::parse(row["volid"].as_str()?).ok()?;
            let is_it = id.name().rsplit('/').next()?.split('.').next()? == stem(target);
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

    async fn update(&self, _write: &mut Write<'_>) -> pve::Result<()> {
        Ok(())
    }

    /// Proxmox would free the volume under a running VM.
    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        let (node, storage) = (target.text("node_name"), target.text("datastore_id"));
        let id = format!("{storage}:{}", target.text("path_in_datastore"));
        if let Some((_, vmid)) = find_user(&target.client, owner(target), std::slice::from_ref(&id)).await? {
            return Err(Error::Invalid(format!("Guest {vmid} has it attached. Detach it there first")));
        }
        target
            .client
            .storage(node, storage)
            .delete(&VolumeId::parse(&id)?, Deadline::after(DELETE_TIMEOUT))
            .await
            .map(drop)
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
