//! Roles, and the privileges and roles that Proxmox comes with.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{LOCK, Privileges};
use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, Kind, TEXT, opt, req};
use crate::section::locked;
use crate::{ApiError, Result, State, Version, fail};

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
    let keys = [req("roleid", Kind::Pattern(r"[\w.-]+")), opt("privs", TEXT)];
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
    router.post("/access/roles", modify).params(&keys).run_async(locked(LOCK, "create role failed: ", create));
    let edit = router.put(one, modify).params(&keys).params(&[opt("append", BOOL).requires("privs")]);
    edit.run_async(locked(LOCK, "update role failed: ", |state, call| {
        let (given, role) = (requested(state, call)?, custom(state, call, "modified")?);
        role.retain(|_| call.params.flag("append"));
        role.extend(given);
        Ok(())
    }));
    router.delete(one, modify).run_async(locked(LOCK, "delete role failed: ", |state, call| {
        custom(state, call, "deleted")?;
        state.access.roles.remove(call.params.text("roleid"));
        state.access.acl.retain(|entry| entry.role != call.params.text("roleid"));
        Ok(())
    }));
}

fn requested(state: &State, call: &Call) -> Result<Privileges> {
    let (known, given) = (&state.access.roles["Administrator"], call.params.list("privs"));
    match given.iter().find(|name| !known.contains(**name)) {
        Some(name) => Err(ApiError::param("privs", format!("invalid format - invalid privilege '{name}'"))),
        None => Ok(given.into_iter().map(str::to_owned).collect()),
    }
}

fn custom<'a>(state: &'a mut State, call: &Call, action: &str) -> Result<&'a mut Privileges> {
    let name = call.params.text("roleid");
    if built_in(state.version).contains_key(name) {
        fail!("auto-generated role '{name}' cannot be {action}");
    }
    state.access.roles.get_mut(name).ok_or_else(|| ApiError::failed(format!("role '{name}' does not exist")))
}

fn create(state: &mut State, call: &Call) -> Result<()> {
    let (name, privileges) = (call.params.text("roleid"), requested(state, call)?);
    if name.to_uppercase().starts_with("PVE") {
        return Err(ApiError::param(
            "roleid",
            "cannot use role ID starting with the (case-insensitive) 'PVE' namespace",
        ));
    }
    if state.access.roles.contains_key(name) {
        fail!("role '{name}' already exists");
    }
    state.access.roles.insert(name.to_owned(), privileges);
    Ok(())
}
