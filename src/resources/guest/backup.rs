//! `proxmox_backup`: the newest backup of a guest.

use std::sync::Arc;

use async_trait::async_trait;
use pve::guest::Backup;
use pve::{Client, Vmid};
use tfplug::{Block, DataSource, Diagnostic, Diagnostics, Value};

use super::planning::kinds::{GIVEN_VMID, STORAGE};
use super::planning::state::vmid_in;
use crate::context::{Context, ServedDataSource};
use crate::report::OrReport;
use crate::table::kind::{Int, Text};
use crate::table::{self, Attr, Spec, derived, local};

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    local("vm_id", &GIVEN_VMID, "The vmid of the guest that was backed up. The guest need not exist any more.").required(),
    local("datastore_id", &STORAGE, "The storage that holds the backups.").required(),
    local("node_name", &Text, "The node to look on. By default, each node that is online and has the storage. The result names the node that has the backup.").also_computed(),
    derived("archive", &Text, "The backup's id, for `restore.archive`."),
    derived("time", &Int::ANY, "When it was begun, in seconds since 1970."),
    derived("size", &Int::ANY, "Its size in bytes."),
    derived("notes", &Text, "Its notes."),
];

static SPEC: Spec = Spec {
    names: &["proxmox_backup"],
    doc: "The newest backup of a VM or a container on a storage. It is an error if there is none.",
    attrs: TABLE,
    import_id: None,
    privileges: "`VM.Backup` on the vmid; `Datastore.Audit` and `Datastore.AllocateSpace` on the storage.",
};

struct NewestBackup;

pub fn data_source() -> ServedDataSource {
    (&SPEC, Arc::new(NewestBackup))
}

/// One node is enough for a storage that is shared.
async fn nodes_with(client: &Client, storage: &str) -> pve::Result<Vec<String>> {
    let mut found = Vec::new();
    for node in client.nodes().await?.iter().filter(|node| !node.is_offline()) {
        match client.storages_on(&node.name).await?.iter().find(|other| other.name == storage && other.active) {
            Some(status) if status.shared => return Ok(vec![node.name.clone()]),
            Some(_) => found.push(node.name.clone()),
            None => {}
        }
    }
    Ok(found)
}

async fn newest(
    client: &Client,
    node: Option<&str>,
    storage: &str,
    vmid: Vmid,
) -> pve::Result<Option<(String, Backup)>> {
    let nodes = match node {
        Some(node) => vec![node.to_owned()],
        None => nodes_with(client, storage).await?,
    };
    let mut newest_of_each = Vec::new();
    for node in nodes {
        newest_of_each.extend(client.backups(&node, storage, vmid).await?.pop().map(|backup| (node, backup)));
    }
    Ok(newest_of_each.into_iter().max_by_key(|(_, backup)| backup.time))
}

#[async_trait]
impl DataSource<Context> for NewestBackup {
    fn schema(&self) -> Block {
        SPEC.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(TABLE, config, diagnostics);
    }

    async fn read(&self, context: &Context, mut config: Value, _: &mut Diagnostics) -> Result<Value, Diagnostic> {
        let (vmid, storage) = (
            vmid_in(config.get("vm_id")).unwrap_or(Vmid::new(0)),
            config.get("datastore_id").as_str().unwrap_or_default(),
        );
        let found = newest(context.client()?, config.get("node_name").as_text(), storage, vmid).await;
        let (node, backup) = found.or_report(format!("Could not list the backups on {storage}"))?.ok_or_else(|| {
            let cure = format!("Check the arguments. Proxmox hides backups from a login that lacks VM.Backup on /vms/{vmid} or Datastore.AllocateSpace on the storage.");
            Diagnostic::error(format!("There is no backup of guest {vmid} on {storage}"), cure)
        })?;
        config.set("node_name", node);
        config.set("archive", backup.archive);
        config.set("time", backup.time);
        config.set("size", backup.size);
        config.set("notes", backup.notes);
        Ok(config)
    }
}
