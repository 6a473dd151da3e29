//! Users and their passwords.

use serde_json::{Value, json};

use super::{LOCK, Subject, User, guards, tokens};
use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, Kind, Param, TEXT, formats, int_from, opt, req};
use crate::section::{locked, text, with};
use crate::{ApiError, Result, State, fail, stored};

pub const ID: Param = req("userid", Kind::Pattern(r"[^\s:/]+@[A-Za-z][\w.-]+")).max_length(64);
pub const MODIFY: Perm = Perm::All("/access/groups", &["User.Modify"]);
const PASSWORD: Param = opt("password", TEXT).min_length(8).max_length(64);
const DETAILS: &[Param] = &[
    opt("comment", TEXT).max_length(2048),
    opt("email", Kind::Format(|text| if text.is_empty() { Ok(()) } else { formats::email(text) })),
    opt("firstname", TEXT).max_length(1024),
    opt("keys", Kind::Pattern("[0-9a-zA-Z!=]{0,4096}")),
    opt("lastname", TEXT).max_length(1024),
];
const STANDING: &[Param] = &[ID, opt("enable", BOOL), opt("expire", int_from(0)), opt("groups", TEXT)];

pub fn routes(router: &mut Router) {
    let one = "/access/users/{userid}";
    router.get("/access/users", Perm::User).params(&[opt("full", BOOL), opt("enabled", BOOL)]).run(list);
    router.get(one, guards::READ_USER).params(&[ID]).run(|state, call| {
        let user = find(state, call)?;
        let tokens: Value = user.tokens.iter().map(|(name, token)| (name, tokens::describe(token))).collect();
        let mut reply = describe(user);
        (reply["groups"], reply["tokens"]) =
            (json!(user.groups), if user.tokens.is_empty() { Value::Null } else { tokens });
        Ok(reply)
    });
    let create = locked(LOCK, "create user failed: ", create);
    router
        .post("/access/users", guards::CREATE_USER)
        .params(&[DETAILS, STANDING, &[PASSWORD]].concat())
        .run_async(create);
    let edit = router
        .put(one, guards::UPDATE_USER)
        .params(&[DETAILS, STANDING, &[opt("append", BOOL).requires("groups")]].concat());
    edit.run_async(locked(LOCK, "update user failed: ", |state, call| {
        let user = find(state, call)?.clone();
        save(state, call, user)
    }));
    router.delete(one, guards::DELETE_USER).params(&[ID]).run_async(locked(LOCK, "delete user failed: ", delete));
    let change =
        [ID, req("password", TEXT).min_length(8).max_length(64), opt("confirmation-password", TEXT).min_length(5)];
    router.put("/access/password", Perm::User).params(&change).run(change_password);
}

pub fn find<'a>(state: &'a mut State, call: &Call) -> Result<&'a mut User> {
    let id = call.params.text("userid");
    state.access.users.get_mut(id).ok_or_else(|| ApiError::failed(format!("no such user ('{id}')")))
}

fn describe(user: &User) -> Value {
    let mut reply = with(&user.details, [("enable", u8::from(!user.disabled).into()), ("expire", user.expire.into())]);
    // A line of the file loses only the empty fields at its end.
    if ["comment", "keys"].iter().any(|key| user.details.contains_key(*key)) {
        reply["email"] = text(&user.details, "email").into();
    }
    reply
}

fn list(State { access, .. }: &mut State, call: &Call) -> Result<Value> {
    let sees_all = access.check_any(&call.caller, "/access/groups", &["User.Modify", "Sys.Audit"]).is_ok();
    let row = |(id, user): (&String, &User)| {
        let mut row = describe(user);
        row["userid"] = id.as_str().into();
        if let Some(realm) = id.rsplit('@').next().and_then(|realm| access.realms.get(realm)) {
            row["realm-type"] = realm["type"].clone();
        }
        if call.params.flag("full") {
            row["tokens"] = if user.tokens.is_empty() { Value::Null } else { tokens::list(user) };
            row["groups"] = Vec::from_iter(user.groups.iter().cloned()).join(",").into();
        }
        row
    };
    let is_listed = |(id, user): &(&String, &User)| {
        (sees_all || **id == call.caller.user) && call.params.bool("enabled") != Some(user.disabled)
    };
    Ok(access.users.iter().filter(is_listed).map(row).collect())
}

fn check_takes_password(state: &State, id: &str) -> Result<()> {
    let realm = id.rsplit('@').next().unwrap_or_default();
    match state.access.realms.get(realm).map(|realm| text(realm, "type")) {
        None => fail!("auth domain '{realm}' does not exist"),
        Some("pve" | "pam") => Ok(()),
        Some(kind) => fail!("can't set password on auth type '{kind}'"),
    }
}

fn create(state: &mut State, call: &Call) -> Result<()> {
    let (id, password) = (call.params.text("userid"), call.params.get("password").map(str::to_owned));
    if state.access.users.contains_key(id) {
        fail!("user '{id}' already exists");
    }
    if password.is_some() {
        check_takes_password(state, id)?;
    }
    save(state, call, User { password, ..User::default() })
}

fn save(state: &mut State, call: &Call, mut user: User) -> Result<()> {
    user.disabled = call.params.bool("enable").map_or(user.disabled, |enable| !enable);
    user.expire = call.params.number("expire").unwrap_or(user.expire);
    user.groups.retain(|_| call.params.get("groups").is_none() || call.params.flag("append"));
    for group in call.params.list("groups") {
        if !state.access.groups.contains_key(group) {
            fail!("no such group '{group}'");
        }
        user.groups.insert(group.to_owned());
    }
    let details = DETAILS.iter().filter_map(|param| Some((param.name, call.params.get(param.name)?)));
    user.details.extend(details.map(|(key, text)| (key.to_owned(), stored::in_user_file(text).into())));
    user.details.retain(|_, value| value != "");
    state.access.users.insert(call.params.text("userid").to_owned(), user);
    Ok(())
}

fn delete(State { access, .. }: &mut State, call: &Call) -> Result<()> {
    let id = call.params.text("userid");
    access.users.remove(id);
    access.acl.retain(|entry| match &entry.subject {
        Subject::User(user) => user != id,
        Subject::Token(token) => !token.starts_with(&format!("{id}!")),
        Subject::Group(_) => true,
    });
    Ok(())
}

/// Never for a token, and for anyone but root only with the caller's own password.
fn change_password(state: &mut State, call: &Call) -> Result<()> {
    if call.caller.token.is_some() {
        return Err(ApiError::forbidden("URI '/access/password' not available with API token, need proper ticket.\n"));
    }
    if !call.caller.is_root() {
        let own = state.access.users.get(&call.caller.user).and_then(|user| user.password.as_deref());
        match call.params.get("confirmation-password") {
            None => return Err(ApiError::param("confirmation-password", "password is required to modify user")),
            given if given != own => fail!("authentication failure"),
            _ if call.caller.user != call.params.text("userid") => MODIFY.check(state, call)?,
            _ => {}
        }
    }
    check_takes_password(state, call.params.text("userid"))?;
    find(state, call)?.password = call.params.get("password").map(str::to_owned);
    Ok(())
}
