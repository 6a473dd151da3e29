//! Who may read and change a user. `root@pam` itself passes without a look at the user.

use super::Access;
use crate::api::{Call, Perm};
use crate::{ApiError, Result, fail};

const MODIFY: &[&str] = &["User.Modify"];

pub const READ_USER: Perm = Perm::Custom(|state, call| on_user(&state.access, call, &["User.Modify", "Sys.Audit"]));
pub const CREATE_USER: Perm = Perm::Custom(|state, call| {
    on_realm(&state.access, call)?;
    on_named_groups(&state.access, call)
});
pub const UPDATE_USER: Perm = Perm::Custom(|state, call| {
    check_exists(&state.access, call)?;
    on_named_groups(&state.access, call)?;
    on_user(&state.access, call, MODIFY)
});
pub const DELETE_USER: Perm = Perm::Custom(|state, call| {
    on_realm(&state.access, call)?;
    on_user(&state.access, call, MODIFY)
});
/// Either of two checks will do, so the refusal gives no reason, not even that the user is missing.
pub const TOKENS: Perm = Perm::Custom(|state, call| {
    if call.caller.to_string() == call.params.text("userid") {
        return Ok(());
    }
    on_user(&state.access, call, MODIFY).map_err(|_| ApiError::forbidden(""))
});

fn check_exists(access: &Access, call: &Call) -> Result<()> {
    let id = call.params.text("userid");
    if !call.caller.is_root() && !access.users.contains_key(id) {
        fail!("no such user ('{id}')");
    }
    Ok(())
}

fn on_realm(access: &Access, call: &Call) -> Result<()> {
    let realm = call.params.text("userid").rsplit('@').next().unwrap_or_default();
    access.check(&call.caller, &format!("/access/realm/{realm}"), &["Realm.AllocateUser"])
}

/// A privilege on all groups will do, or on one that the user is in.
fn on_user(access: &Access, call: &Call, privileges: &[&str]) -> Result<()> {
    check_exists(access, call)?;
    let groups = access.users.get(call.params.text("userid")).into_iter().flat_map(|user| &user.groups);
    let mut paths = groups.map(|group| format!("/access/groups/{group}")).chain(["/access/groups".to_owned()]);
    if paths.any(|path| access.check_any(&call.caller, &path, privileges).is_ok()) {
        return Ok(());
    }
    Err(ApiError::forbidden(""))
}

/// Without the privilege on all groups, the call must name groups, and only those that the caller has it on.
fn on_named_groups(access: &Access, call: &Call) -> Result<()> {
    let (on_all, groups) = (access.check(&call.caller, "/access/groups", MODIFY), call.params.list("groups"));
    if on_all.is_ok() || groups.is_empty() {
        return on_all;
    }
    groups.iter().try_for_each(|group| access.check(&call.caller, &format!("/access/groups/{group}"), MODIFY))
}
