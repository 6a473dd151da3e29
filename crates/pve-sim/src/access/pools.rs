//! Pools and their members.

use serde_json::{Value, json};

use super::acl::check_may_grant;
use super::{Access, Pool};
use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, Kind, Param, TEXT, formats, matches, one_of, opt, req};
use crate::{ApiError, Result, Version, fail, stored};

const ID: Param = req("poolid", formats::POOL_ID);
const TYPE: Param = opt("type", one_of(&["qemu", "lxc", "storage"]));
const UPDATE: &[Param] = &[
    ID,
    opt("comment", TEXT),
    opt("vms", Kind::List(formats::vmid)),
    opt("storage", Kind::List(formats::storage_id)),
    opt("allow-move", BOOL),
    opt("delete", BOOL),
];

pub fn routes(router: &mut Router) {
    let allocate = Perm::All("/pool/{poolid}", &["Pool.Allocate"]);
    router.get("/pools", Perm::User).params(&[opt("poolid", formats::POOL_ID), TYPE]).run_async(list);
    router.get("/pools/{poolid}", Perm::All("/pool/{poolid}", &["Pool.Audit"])).params(&[TYPE]).run_async(read);
    router.post("/pools", allocate).params(&[ID, opt("comment", TEXT)]).run_async(create);
    for pattern in ["/pools", "/pools/{poolid}"] {
        router.put(pattern, allocate).params(UPDATE).run_async(update);
        router.delete(pattern, allocate).params(&[ID]).run_async(delete);
    }
}

fn find<'a>(access: &'a mut Access, id: &str) -> Result<&'a mut Pool> {
    access.pools.get_mut(id).ok_or_else(|| ApiError::failed(format!("pool '{id}' does not exist")))
}

fn stored_comment(text: &str) -> Option<String> {
    Some(stored::in_user_file(text).to_owned()).filter(|text| !text.is_empty())
}

fn describe(id: &str, pool: &Pool) -> Value {
    match &pool.comment {
        Some(comment) => json!({"poolid": id, "comment": comment}),
        None => json!({"poolid": id}),
    }
}

async fn resources(call: &Call) -> Result<Vec<Value>> {
    let all = call.cluster.call("GET", "/cluster/resources", &Value::Null).await?;
    Ok(all.as_array().cloned().unwrap_or_default())
}

async fn list(call: Call) -> Result<Value> {
    if let Some(id) = call.params.get("poolid") {
        call.cluster.with(|state| state.access.check(&call.caller, &format!("/pool/{id}"), &["Pool.Audit"]))?;
        return Ok(json!([read(call).await?]));
    }
    let state = call.cluster.state();
    let visible = |id: &str| state.access.allows(&call.caller, &format!("/pool/{id}"), "Pool.Audit");
    Ok(state.access.pools.iter().filter(|(id, _)| visible(id)).map(|(id, pool)| describe(id, pool)).collect())
}

async fn read(call: Call) -> Result<Value> {
    let id = call.params.text("poolid");
    let pool = call.cluster.with(|state| find(&mut state.access, id).cloned())?;
    let is_member = |row: &Value| {
        pool.guests.iter().any(|vmid| row["vmid"] == *vmid) || pool.storages.iter().any(|name| row["storage"] == **name)
    };
    let wanted = |row: &Value| call.params.get("type").is_none_or(|kind| row["type"] == kind);
    let mut reply = describe(id, &pool);
    let mut members: Vec<_> = resources(&call).await?.into_iter().filter(|row| is_member(row) && wanted(row)).collect();
    members.iter_mut().filter_map(Value::as_object_mut).for_each(|row| drop(row.remove("pool")));
    members.sort_by_key(|row| row["type"] == "storage");
    reply["members"] = members.into();
    Ok(reply)
}

async fn create(call: Call) -> Result<()> {
    let id = call.params.text("poolid");
    let edit = |access: &mut Access| {
        if access.pools.contains_key(id) {
            fail!("pool '{id}' already exists");
        }
        if let Some((parent, _)) = id.rsplit_once('/').filter(|(parent, _)| !access.pools.contains_key(*parent)) {
            fail!("parent '{parent}' of pool '{id}' does not exist");
        }
        if call.cluster.version >= Version::V9 && !matches("(.*/)?[A-Za-z][^/]*", id) {
            fail!("pool name must start with a letter");
        }
        let comment = stored_comment(call.params.text("comment"));
        access.pools.insert(id.to_owned(), Pool { comment, ..Pool::default() });
        Ok(())
    };
    call.cluster.edit_access("create pool failed: ", edit).await
}

async fn update(call: Call) -> Result<()> {
    let existing = resources(&call).await?;
    let edit = |access: &mut Access| {
        let before = access.pools.clone();
        change_members(access, &call, &existing).inspect_err(|_| access.pools = before)
    };
    call.cluster.edit_access("update pools failed: ", edit).await
}

fn change_members(access: &mut Access, call: &Call, existing: &[Value]) -> Result<()> {
    let (id, remove) = (call.params.text("poolid"), call.params.flag("delete"));
    let pool = find(access, id)?;
    if let Some(comment) = call.params.get("comment") {
        pool.comment = stored_comment(comment);
    }
    for vmid in call.params.list("vms").iter().filter_map(|vmid| vmid.parse::<u32>().ok()) {
        check_may_grant(access, &call.caller, &format!("/vms/{vmid}"))?;
        match access.pool_of(vmid).map(str::to_owned) {
            current if remove && current.as_deref() != Some(id) => fail!("VM {vmid} is not a pool member"),
            _ if !remove && !existing.iter().any(|row| row["vmid"] == vmid) => fail!("no such VMID '{vmid}'"),
            Some(current) if !remove && current == id => fail!("VM {vmid} is already a pool member"),
            Some(current) if !remove && !call.params.flag("allow-move") => {
                fail!("VM {vmid} belongs already to pool '{current}' and 'allow-move' is not set")
            }
            Some(current) => {
                access.check(&call.caller, &format!("/pool/{current}"), &["Pool.Allocate"])?;
                find(access, &current)?.guests.remove(&vmid);
            }
            None => {}
        }
        if !remove {
            access.add_to_pool(id, vmid);
        }
    }
    for storage in call.params.list("storage") {
        check_may_grant(access, &call.caller, &format!("/storage/{storage}"))?;
        let members = &mut find(access, id)?.storages;
        if remove && !members.remove(storage) {
            fail!("Storage '{storage}' is not a pool member");
        }
        if !remove && !members.insert(storage.to_owned()) {
            fail!("Storage '{storage}' is already a pool member");
        }
    }
    Ok(())
}

async fn delete(call: Call) -> Result<()> {
    let id = call.params.text("poolid");
    let edit = |access: &mut Access| {
        let pool = find(access, id)?.clone();
        if let Some(child) = access.pools.keys().find(|other| other.starts_with(&format!("{id}/"))) {
            fail!("pool '{id}' is not empty (contains pool '{child}')");
        }
        if let Some(vmid) = pool.guests.first() {
            fail!("pool '{id}' is not empty (contains VM {vmid})");
        }
        if let Some(storage) = pool.storages.first() {
            fail!("pool '{id}' is not empty (contains storage '{storage}')");
        }
        access.pools.remove(id);
        access.acl.retain(|entry| entry.path != format!("/pool/{id}"));
        Ok(())
    };
    call.cluster.edit_access("delete pool failed: ", edit).await
}
