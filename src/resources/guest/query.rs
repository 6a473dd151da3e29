//! Finding the guests of a cluster, for `terraform query` and for `adopt`.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::try_join_all;
use pve::Vmid;
use pve::guest::{GuestLists, ListedGuest};
use tfplug::{Block, Diagnostic, Diagnostics, Found, List, Value};

use super::lifecycle::guest_type::GuestType;
use super::lifecycle::refresh;
use super::planning::kinds::{TAGS, VMID};
use super::{container, vm};
use crate::context::Context;
use crate::report::OrReport;
use crate::table::kind::{Text, Words};
use crate::table::{self, Attr, Spec, local};

const ARGUMENTS: &[Attr] = &[
    local("node_name", &Text, "Only the guests on this node."),
    local("pool_id", &Text, "Only the guests in this pool."),
    local("tags", &TAGS, "Only the guests that have all of these tags."),
    local("vm_ids", &Words::unordered(&VMID, ","), "Only these guests."),
];

const VMS: Spec = Spec {
    names: &["proxmox_virtual_environment_vm"],
    doc: "Finds VMs to import, for `terraform query`.",
    attrs: ARGUMENTS,
    import_id: None,
    privileges: "`VM.Audit` on the guests.",
};
const CONTAINERS: Spec = Spec {
    names: &["proxmox_virtual_environment_container"],
    doc: "Finds containers to import, for `terraform query`.",
    ..VMS
};
pub const LIST_SPECS: [&Spec; 2] = [&VMS, &CONTAINERS];

/// Which guests are meant. An empty list allows any.
#[derive(Default)]
pub struct Selection {
    pub nodes: Vec<String>,
    pub pools: Vec<String>,
    /// A guest must have all of them.
    pub tags: Vec<String>,
    pub vmids: Vec<Vmid>,
}

impl Selection {
    fn allows(&self, guest: &ListedGuest) -> bool {
        let is_among =
            |wanted: &[String], own: Option<&String>| wanted.is_empty() || own.is_some_and(|own| wanted.contains(own));
        is_among(&self.nodes, Some(&guest.node))
            && is_among(&self.pools, guest.pool.as_ref())
            && self.tags.iter().all(|tag| guest.has_tag(tag))
            && (self.vmids.is_empty() || self.vmids.contains(&guest.vmid))
    }

    /// By vmid.
    pub async fn find(&self, context: &Context) -> Result<Vec<ListedGuest>, Diagnostic> {
        let all = context
            .shared::<GuestLists>()
            .in_cluster(context.client()?)
            .await
            .or_report("Could not list the guests")?;
        Ok(all.values().filter(|guest| self.allows(guest)).cloned().collect())
    }
}

/// Whether a guest that was listed is proven gone by now, so that failing to read it is no fault.
pub async fn has_been_deleted(context: &Context, vmid: Vmid) -> bool {
    let Ok(client) = context.client() else { return false };
    client.is_free(vmid).await.unwrap_or(false)
}

pub fn lists() -> Vec<(String, Arc<dyn List<Context>>)> {
    let models: [&'static dyn GuestType; 2] = [&vm::Vm, &container::Container];
    models.into_iter().map(|model| (model.spec().name().to_owned(), Arc::new(Query(model)) as _)).collect()
}

struct Query(&'static dyn GuestType);

#[async_trait]
impl List<Context> for Query {
    fn schema(&self) -> Block {
        table::schema(ARGUMENTS, "Finds guests to import.")
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(ARGUMENTS, config, diagnostics);
    }

    async fn list(&self, context: &Context, config: Value, wants_state: bool) -> Result<Vec<Found>, Diagnostic> {
        let text = |value: &Value| value.as_text().map(str::to_owned);
        let selection = Selection {
            nodes: Vec::from_iter(text(config.get("node_name"))),
            pools: Vec::from_iter(text(config.get("pool_id"))),
            tags: config.get("tags").items().iter().filter_map(text).collect(),
            vmids: config
                .get("vm_ids")
                .items()
                .iter()
                .filter_map(|vmid| vmid.as_int()?.try_into().ok())
                .map(Vmid::new)
                .collect(),
        };
        let mut guests = selection.find(context).await?;
        guests.retain(|guest| guest.kind() == Some(self.0.hardware().kind()));
        let describe = |ListedGuest { node, vmid, name, .. }| async move {
            let id = format!("{node}/{vmid}");
            let value = if wants_state {
                match refresh::import(self.0, context, &id).await {
                    Err(_) if has_been_deleted(context, vmid).await => return Ok(None),
                    imported => imported?.value,
                }
            } else {
                Value::object([("vm_id", vmid.get().into())])
            };
            Ok::<_, Diagnostic>(Some(Found { name: format!("{id} {name}").trim_end().to_owned(), value }))
        };
        Ok(try_join_all(guests.into_iter().map(describe)).await?.into_iter().flatten().collect())
    }
}
