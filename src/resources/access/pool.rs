//! Pools and their members. A nested pool is reached only by a parameter, never by a path.

use async_trait::async_trait;
use pve::{Method, Params};
use serde_json::{Value as Json, json};
use tfplug::{Diagnostics, Type, Value};

use crate::context::ServedDataSource;
use crate::engine::{self, Hooks, ID, Lookup, Object, SETTABLE_ID, Target, Write, both_names};
use crate::resources::guest::BY_VM_ID;
use crate::table::kind::{Int, Pattern, Text};
use crate::table::text::Remark;
use crate::table::{Attr, Slots, Spec, Syntax, block, identifier, key, local, shown};
use crate::upcoming::Thing;

const POOL_ID: Pattern =
    Pattern(r"[\w.-]+(/[\w.-]+){0,2}", "a name, or for a nested pool up to three names joined by `/`");

#[rustfmt::skip]
const MEMBER: &[Attr] = &[
    shown("id", &Text, "id", "The member's id, such as `qemu/100`."),
    shown("type", &Text, "type", "The kind of member: `qemu`, `lxc` or `storage`."),
    shown("node_name", &Text, "node", "The node that the member is on.").implied(""),
    shown("vm_id", &Int::ANY, "vmid", "A guest's vmid.").implied("0"),
    shown("datastore_id", &Text, "storage", "A storage's name.").implied(""),
];

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    SETTABLE_ID,
    identifier("pool_id", &POOL_ID, "The name of the pool."),
    key("comment", &Remark, "comment", "A note.").or(""),
    block("members", Slots::Listed("members"), MEMBER, "The guests and storages in the pool.").written_as(Syntax::AttributeAsBlocks).computed(),
];

const SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_pool"],
    doc: "A pool, which groups guests and storages for permissions.",
    attrs: TABLE,
    import_id: Some("lab"),
    privileges: "`Pool.Allocate` and `Pool.Audit` on `/pool`.",
};

pub static POOL: Object =
    Object::member(SPEC, "pool", "/pools/{pool_id}", "poolid").clears_with_empty().provides(Thing::Pool).hooks(&Pool);

#[rustfmt::skip]
const MEMBERSHIP_TABLE: &[Attr] = &[
    ID,
    identifier("pool_id", &POOL_ID, "The pool."),
    local("vm_id", &Int::at_least(100), "The guest to put in the pool. The guest leaves any other pool.").replaces(),
    local("storage_id", &Text, "The storage to put in the pool.").replaces(),
    shown("type", &Text, "type", "The kind of member: `vm` or `storage`."),
];

const MEMBERSHIP_SPEC: Spec = Spec {
    names: both_names!("pool_membership"),
    doc: "The membership of one guest or storage in a pool.",
    attrs: MEMBERSHIP_TABLE,
    import_id: Some("lab/vm/100"),
    privileges: "`Pool.Allocate` and `Pool.Audit` on the pool; `VM.Allocate` or `Datastore.Allocate` on the member.",
};

pub static MEMBERSHIP: Object = Object::member(MEMBERSHIP_SPEC, "pool member", "/pools/{pool_id}", "poolid")
    .id("{pool_id}/vm/{vm_id}|{pool_id}/storage/{storage_id}")
    .filed_under(&BY_VM_ID)
    .provides(Thing::Grant)
    .hooks(&Membership);

fn address(target: &Target<'_>) -> Params {
    Params::new().with("poolid", &target.name)
}

struct Pool;

#[async_trait]
impl Hooks for Pool {
    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        match target.client.get::<Vec<Json>>(&target.parent, address(target)).await {
            Err(error) if target.is_gone(&error).await => Ok(None),
            rows => Ok(rows?.pop()),
        }
    }

    async fn update(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let Some(params) = write.update_params() else { return Ok(()) };
        write.target.send(Method::Put, &write.target.parent, params.with("poolid", &write.target.name)).await
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        target.send(Method::Delete, &target.parent, address(target)).await
    }
}

struct Membership;

fn member(target: &Target<'_>) -> Params {
    address(target)
        .with_opt("vms", target.value.get("vm_id").as_int())
        .with_opt("storage", target.value.get("storage_id").as_text())
}

#[async_trait]
impl Hooks for Membership {
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        engine::exactly_one(config, &["vm_id", "storage_id"], diagnostics);
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let (pool, vmid) = (Pool.fetch(target).await?.unwrap_or_default(), target.value.get("vm_id").as_int());
        let is_it = |row: &Json| match vmid {
            Some(_) => pve::lenient::as_i64(&row["vmid"]) == vmid,
            None => row["storage"] == target.text("storage_id"),
        };
        let is_member = pool["members"].as_array().is_some_and(|members| members.iter().any(is_it));
        Ok(is_member.then(|| json!({"type": if vmid.is_some() { "vm" } else { "storage" }})))
    }

    async fn create(&self, Write { target, .. }: &mut Write<'_>) -> pve::Result<()> {
        target.send(Method::Put, &target.parent, member(target).with("allow-move", true)).await
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        target.send(Method::Put, &target.parent, member(target).with("delete", true)).await
    }
}

pub fn data_sources() -> Vec<ServedDataSource> {
    let all = Lookup::list(
        &POOL,
        &["proxmox_virtual_environment_pools"],
        "Every pool, sorted by name.",
        "`Pool.Audit` on `/pool`.",
    )
    .id(SETTABLE_ID, "pools")
    .column("pool_ids", "pool_id", Type::List, "The name of each pool.");
    vec![Lookup::twin(&POOL, "One pool, with its members.").serve(), all.serve()]
}
