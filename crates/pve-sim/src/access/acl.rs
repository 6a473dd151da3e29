//! Reading and changing who may do what.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::{Access, AclEntry, Caller, Subject};
use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, Kind, Param, TEXT, matches, opt, req};
use crate::{ApiError, Release, Result, State, fail};

const CHANGE: &[Param] = &[
    req("path", TEXT),
    req("roles", Kind::List(super::roles::name)),
    opt("users", TEXT),
    opt("groups", Kind::List(super::groups::name)),
    opt("tokens", TEXT),
    opt("propagate", BOOL),
    opt("delete", BOOL),
];

/// The paths that are always in the answer about a caller's permissions.
const TOP_PATHS: &[&str] = &["/", "/access", "/access/groups", "/nodes", "/pool", "/sdn", "/storage", "/vms"];

pub fn routes(router: &mut Router) {
    router.get("/access/acl", Perm::User).run(list);
    router.put("/access/acl", Perm::Custom(may_change)).params(CHANGE).run_async(change);
    router.get("/access/permissions", Perm::User).params(&[opt("path", TEXT), opt("userid", TEXT)]).run(permissions);
}

pub(super) fn normalize(path: &str) -> String {
    format!("/{}", path.split('/').filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/"))
}

fn has_valid_letters(path: &str) -> bool {
    path != "0" && matches(r"[\w./-]+", path)
}

/// Whether a normalized path is one that rights can be granted on.
fn is_known(path: &str, release: Release) -> bool {
    let shapes = [
        (Release::V8_4, r"/|/access(/(groups|realm)(/[^/]+)?)?|/(nodes|storage)(/[^/]+)?|/vms(/[1-9]\d{2,})?"),
        (Release::V8_4, r"/pool(/[^/]+){0,3}|/mapping(/[^/]+){0,2}|/sdn|/sdn/(dns|ipams)(/[A-Za-z0-9]+)?"),
        (Release::V8_4, r"/sdn/controllers(/[\w-]+)?|/sdn/zones(/[^/]+(/[^/]+(/[1-9]\d{0,3})?)?)?"),
        (Release::V9_1, r"/sdn/fabrics(/[A-Za-z0-9]+)?"),
        (Release::V9_2, r"/sdn/(prefix-lists|route-maps)(/[A-Za-z0-9]+)?"),
    ];
    shapes.into_iter().any(|(since, shape)| since <= release && matches(shape, path))
}

/// Without `Permissions.Modify`, a caller hands out or takes away only what it holds itself.
fn check_holds_role(access: &Access, call: &Call, path: &str, role: &str) -> Result<()> {
    let held = access.privileges(&call.caller, path);
    let needs = match role {
        _ if held.contains("Permissions.Modify") => return Ok(()),
        "NoAccess" => "",
        _ if !access.roles[role].is_subset(&held) => " or superset of privileges.",
        _ => return Ok(()),
    };
    let verb = if call.params.flag("delete") { "remove" } else { "add" };
    Err(ApiError::param("role", format!("Cannot {verb} role '{role}' - requires 'Permissions.Modify'{needs}")))
}

/// Whoever may allocate a guest, a storage or a pool may also hand out rights on it.
pub(super) fn check_may_grant(access: &Access, caller: &Caller, path: &str) -> Result<()> {
    let allocators = [("/vms/", "VM.Allocate"), ("/storage/", "Datastore.Allocate"), ("/pool/", "Pool.Allocate")];
    let allocate = allocators.iter().filter(|(prefix, _)| path.starts_with(prefix)).map(|(_, privilege)| *privilege);
    access.check_any(caller, path, &["Permissions.Modify"].into_iter().chain(allocate).collect::<Vec<_>>())
}

fn may_change(state: &State, call: &Call) -> Result<()> {
    if !call.caller.is_root() && !has_valid_letters(call.params.text("path")) {
        return Err(ApiError::forbidden(""));
    }
    check_may_grant(&state.access, &call.caller, &normalize(call.params.text("path")))
}

fn list(state: &mut State, call: &Call) -> Result<Value> {
    let access = &state.access;
    let audits = access.allows(&call.caller, "/access", "Sys.Audit");
    let visible =
        access.acl.iter().filter(|entry| audits || check_may_grant(access, &call.caller, &entry.path).is_ok());
    let describe = |entry: &AclEntry| {
        let (kind, id) = match &entry.subject {
            Subject::User(id) => ("user", id),
            Subject::Group(id) => ("group", id),
            Subject::Token(id) => ("token", id),
        };
        json!({"path": entry.path, "type": kind, "ugid": id, "roleid": entry.role, "propagate": u8::from(entry.propagate)})
    };
    Ok(visible.map(describe).collect())
}

fn check_exists(access: &Access, subject: &Subject) -> Result<()> {
    match subject {
        Subject::User(id) if !access.users.contains_key(id) => fail!("user '{id}' does not exist"),
        Subject::Group(id) if !access.groups.contains_key(id) => fail!("group '{id}' does not exist"),
        Subject::Token(id) => {
            let (user, token) = id.rsplit_once('!').unwrap_or((id, ""));
            match access.users.get(user) {
                None => fail!("no such user ('{user}')"),
                Some(owner) if !owner.tokens.contains_key(token) => fail!("no such token '{token}' for user '{user}'"),
                Some(_) => Ok(()),
            }
        }
        _ => Ok(()),
    }
}

async fn change(call: Call) -> Result<()> {
    let named =
        |key, subject: fn(String) -> Subject| call.params.list(key).into_iter().map(move |id| subject(id.into()));
    let subjects: Vec<Subject> = named("groups", Subject::Group)
        .chain(named("users", Subject::User))
        .chain(named("tokens", Subject::Token))
        .collect();
    if subjects.is_empty() {
        let problem = "either 'users', 'groups' or 'tokens' is required.";
        return Err(ApiError::params(["users", "groups", "tokens"].map(|key| (key.into(), problem.into())).into()));
    }
    let given = call.params.text("path");
    let (path, propagate) = (normalize(given), call.params.bool("propagate").unwrap_or(true));
    if !has_valid_letters(given) || !(call.params.flag("delete") || is_known(&path, call.cluster.release())) {
        return Err(ApiError::param("path", format!("invalid ACL path '{given}'")));
    }
    let edit = |access: &mut Access| {
        let roles = call.params.list("roles");
        if let Some(role) = roles.iter().find(|role| !access.roles.contains_key(**role)) {
            fail!("role '{role}' does not exist");
        }
        roles.iter().try_for_each(|role| check_holds_role(access, &call, &path, role))?;
        subjects.iter().try_for_each(|subject| check_exists(access, subject))?;
        for (role, subject) in roles.iter().flat_map(|role| subjects.iter().map(move |subject| (*role, subject))) {
            access.acl.retain(|old| (&old.path, &old.subject, old.role.as_str()) != (&path, subject, role));
            if !call.params.flag("delete") {
                access.acl.push(AclEntry {
                    path: path.clone(),
                    subject: subject.clone(),
                    role: role.into(),
                    propagate,
                });
            }
        }
        Ok(())
    };
    call.cluster.edit_access("ACL update failed: ", edit).await
}

fn permissions(state: &mut State, call: &Call) -> Result<Value> {
    let access = &state.access;
    let subject = match call
        .params
        .get("userid")
        .map(|id| id.split_once('!').map_or((id, None), |(user, token)| (user, Some(token))))
    {
        Some((user, token)) => Caller { user: user.to_owned(), token: token.map(str::to_owned) },
        None => call.caller.clone(),
    };
    if subject != call.caller && (subject.user != call.caller.user || call.caller.token.is_some()) {
        access.check(&call.caller, "/access", &["Sys.Audit"])?;
    }
    let asked = call.params.get("path").map(normalize);
    let paths: BTreeSet<&str> = match &asked {
        Some(path) => BTreeSet::from([path.as_str()]),
        None => TOP_PATHS.iter().copied().chain(access.acl.iter().map(|entry| entry.path.as_str())).collect(),
    };
    let held_on = |path: &str| -> Map<String, Value> {
        let below = access.privileges(&subject, &format!("{}/-", path.trim_end_matches('/')));
        let with_propagation = |name: String| (name.clone(), u8::from(below.contains(&name)).into());
        access.privileges(&subject, path).into_iter().map(with_propagation).collect()
    };
    let held = paths.into_iter().map(|path| (path, held_on(path)));
    Ok(held.filter(|(_, privileges)| asked.is_some() || !privileges.is_empty()).collect())
}
