//! Roles, and the privileges and roles that Proxmox comes with.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Access, Privileges};
use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, Kind, TEXT, formats, matches, opt, req};
use crate::{ApiError, Result, Version, fail};

/// For each group, what its roles `Auditor`, `User` and `Admin` add in turn, and what only `Administrator` has.
const GROUPS: &[(&str, [&str; 4])] = &[
    (
        "VM",
        [
            "VM.Audit VM.GuestAgent.Audit",
            "VM.Config.CDROM VM.Config.Cloudinit VM.Console VM.Backup VM.PowerMgmt VM.GuestAgent.FileRead \
             VM.GuestAgent.FileWrite VM.GuestAgent.FileSystemMgmt",
            "VM.Config.Disk VM.Config.CPU VM.Config.Memory VM.Config.Network VM.Config.HWType VM.Config.Options \
             VM.Allocate VM.Clone VM.Migrate VM.Monitor VM.Snapshot VM.Snapshot.Rollback VM.Replicate \
             VM.GuestAgent.Unrestricted",
            "",
        ],
    ),
    ("Sys", ["Sys.Audit", "", "Sys.Console Sys.Syslog", "Sys.PowerMgmt Sys.Modify Sys.Incoming Sys.AccessNetwork"]),
    ("Datastore", ["Datastore.Audit", "Datastore.AllocateSpace", "Datastore.Allocate Datastore.AllocateTemplate", ""]),
    ("SDN", ["SDN.Audit", "SDN.Use", "SDN.Allocate", ""]),
    ("User", ["", "", "User.Modify Group.Allocate Realm.AllocateUser", "Realm.Allocate Permissions.Modify"]),
    ("Pool", ["Pool.Audit", "Pool.Audit", "Pool.Allocate", ""]),
    ("Mapping", ["Mapping.Audit", "Mapping.Use", "Mapping.Modify", ""]),
];

fn exists_in(privilege: &str, version: Version) -> bool {
    match version {
        Version::V8 => !privilege.starts_with("VM.GuestAgent.") && privilege != "VM.Replicate",
        Version::V9 => privilege != "VM.Monitor",
    }
}

pub fn built_in(version: Version) -> BTreeMap<String, Privileges> {
    let mut roles = BTreeMap::from([("NoAccess".to_owned(), Privileges::new())]);
    let mut grant = |role: &str, lists: &[&str]| {
        let privileges = lists.iter().flat_map(|list| list.split_whitespace()).filter(|name| exists_in(name, version));
        roles.entry(role.to_owned()).or_default().extend(privileges.map(str::to_owned));
    };
    for (group, levels) in GROUPS {
        grant("PVEAuditor", &levels[..1]);
        if !levels[1].is_empty() {
            grant(&format!("PVE{group}User"), &levels[..2]);
        }
        grant(&format!("PVE{group}Admin"), &levels[..3]);
        grant("PVEAdmin", &levels[..if *group == "Mapping" { 2 } else { 3 }]);
        grant("Administrator", levels);
    }
    grant("PVETemplateUser", &["VM.Audit VM.Clone"]);
    roles
}

pub fn routes(router: &mut Router) {
    let (one, modify) = ("/access/roles/{roleid}", Perm::All("/access", &["Sys.Modify"]));
    let keys = [req("roleid", Kind::Format(name)), opt("privs", TEXT)];
    router.get("/access/roles", Perm::User).run(|state, _| {
        let special = built_in(state.version);
        let row = |(name, privileges): (&String, &Privileges)| {
            let privileges = Vec::from_iter(privileges.iter().cloned()).join(",");
            json!({"roleid": name, "privs": privileges, "special": u8::from(special.contains_key(name))})
        };
        Ok(state.access.roles.iter().map(row).collect::<Value>())
    });
    router.get(one, Perm::User).run(|state, call| {
        let name = call.params.text("roleid");
        let Some(privileges) = state.access.roles.get(name) else { fail!("role '{name}' does not exist") };
        Ok(privileges.iter().map(|privilege| (privilege, 1)).collect::<Value>())
    });
    router.post("/access/roles", modify).params(&keys).run_async(create);
    let edit = router.put(one, modify).params(&keys).params(&[opt("append", BOOL).requires("privs")]);
    edit.run_async(update);
    router.delete(one, modify).run_async(delete);
}

pub(super) fn name(text: &str) -> Result<(), String> {
    formats::ensure(matches(r"[\w.-]+", text), format!("role name '{text}' contains invalid characters"))
}

fn requested(call: &Call) -> Result<Privileges> {
    let (roles, given) = (built_in(call.cluster.version), call.params.list("privs"));
    match given.iter().find(|name| !roles["Administrator"].contains(**name)) {
        Some(name) => Err(ApiError::param("privs", format!("invalid format - invalid privilege '{name}'\n"))),
        None => Ok(given.into_iter().map(str::to_owned).collect()),
    }
}

/// The name of the call's role, unless Proxmox comes with it.
fn custom<'a>(call: &'a Call, action: &str) -> Result<&'a str> {
    let name = call.params.text("roleid");
    if built_in(call.cluster.version).contains_key(name) {
        fail!("auto-generated role '{name}' cannot be {action}");
    }
    Ok(name)
}

async fn create(call: Call) -> Result<()> {
    let (name, privileges) = (call.params.text("roleid"), requested(&call)?);
    if name.to_uppercase().starts_with("PVE") {
        let problem = "cannot use role ID starting with the (case-insensitive) 'PVE' namespace";
        return Err(ApiError::param("roleid", problem));
    }
    let edit = |access: &mut Access| {
        if access.roles.contains_key(name) {
            fail!("role '{name}' already exists");
        }
        access.roles.insert(name.to_owned(), privileges);
        Ok(())
    };
    call.cluster.edit_access("create role failed: ", edit).await
}

async fn update(call: Call) -> Result<()> {
    let (given, name) = (requested(&call)?, custom(&call, "modified")?);
    let edit = |access: &mut Access| {
        let Some(role) = access.roles.get_mut(name) else { fail!("role '{name}' does not exist") };
        role.retain(|_| call.params.flag("append"));
        role.extend(given);
        Ok(())
    };
    call.cluster.edit_access("update role failed: ", edit).await
}

async fn delete(call: Call) -> Result<()> {
    let name = custom(&call, "deleted")?;
    let edit = |access: &mut Access| {
        let Some(_) = access.roles.remove(name) else { fail!("role '{name}' does not exist") };
        access.acl.retain(|entry| entry.role != name);
        Ok(())
    };
    call.cluster.edit_access("delete role failed: ", edit).await
}
