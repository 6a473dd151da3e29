//! Groups of users.

use serde_json::{Value, json};

use super::{Access, LOCK, Subject};
use crate::api::{Call, Perm, Router};
use crate::schema::{Kind, TEXT, formats, matches, opt, req};
use crate::section::locked;
use crate::{ApiError, Result, State, fail, stored};

pub fn routes(router: &mut Router) {
    let (one, allocate) = ("/access/groups/{groupid}", Perm::All("/access/groups", &["Group.Allocate"]));
    let keys = [req("groupid", Kind::Format(name)), opt("comment", TEXT)];
    router.get("/access/groups", Perm::User).run(|State { access, .. }, call| {
        let may_see = ["User.Modify", "Sys.Audit", "Group.Allocate"];
        let is_visible =
            |id: &&String| access.check_any(&call.caller, &format!("/access/groups/{id}"), &may_see).is_ok();
        let row = |id: &String| describe(access, id, json!({"groupid": id, "users": members(access, id).join(",")}));
        Ok(access.groups.keys().filter(is_visible).map(row).collect::<Value>())
    });
    router.get(one, Perm::Any("/access/groups", &["Sys.Audit", "Group.Allocate"])).run(|state, call| {
        let id = call.params.text("groupid");
        comment(state, call)?;
        Ok(describe(&state.access, id, json!({"members": members(&state.access, id)})))
    });
    router.post("/access/groups", allocate).params(&keys).run_async(locked(
        LOCK,
        "create group failed: ",
        |state, call| {
            let id = call.params.text("groupid");
            if state.access.groups.contains_key(id) {
                fail!("group '{id}' already exists");
            }
            state.access.groups.insert(id.to_owned(), stored::in_user_file(call.params.text("comment")).to_owned());
            Ok(())
        },
    ));
    router.put(one, allocate).params(&keys).run_async(locked(LOCK, "update group failed: ", |state, call| {
        let comment = comment(state, call)?;
        *comment = stored::in_user_file(call.params.get("comment").unwrap_or(comment)).to_owned();
        Ok(())
    }));
    router.delete(one, allocate).run_async(locked(LOCK, "delete group failed: ", |state, call| {
        let id = call.params.text("groupid");
        comment(state, call)?;
        state.access.groups.remove(id);
        state.access.users.values_mut().for_each(|user| user.groups.retain(|group| group != id));
        state.access.acl.retain(|entry| entry.subject != Subject::Group(id.to_owned()));
        Ok(())
    }));
}

pub(super) fn name(text: &str) -> Result<(), String> {
    formats::ensure(matches(r"[\w.-]+", text), format!("group name '{text}' contains invalid characters"))
}

fn comment<'a>(state: &'a mut State, call: &Call) -> Result<&'a mut String> {
    let id = call.params.text("groupid");
    state.access.groups.get_mut(id).ok_or_else(|| ApiError::failed(format!("group '{id}' does not exist")))
}

fn members(access: &Access, id: &str) -> Vec<String> {
    access.users.iter().filter(|(_, user)| user.groups.contains(id)).map(|(name, _)| name.clone()).collect()
}

fn describe(access: &Access, id: &str, mut reply: Value) -> Value {
    if let Some(comment) = access.groups.get(id).filter(|comment| !comment.is_empty()) {
        reply["comment"] = comment.as_str().into();
    }
    reply
}
