//! API tokens, whose secret is shown once.

use serde_json::{Value, json};

use super::users::{ID, MODIFY, find};
use super::{LOCK, Subject, Token};
use crate::api::{Call, Perm, Router};
use crate::cluster::random_uuid;
use crate::schema::{BOOL, Kind, Param, TEXT, int_from, opt, req};
use crate::section::locked;
use crate::{ApiError, Result, State, Version};

const ONE: &str = "/access/users/{userid}/token/{tokenid}";
const NAMES: &[Param] = &[ID, req("tokenid", Kind::Pattern(r"[A-Za-z][\w.-]+"))];
const KEYS: &[Param] = &[opt("comment", TEXT), opt("expire", int_from(0)), opt("privsep", BOOL)];
const OWNER: Perm = Perm::Custom(|state, call| {
    if call.caller.to_string() == call.params.text("userid") { Ok(()) } else { MODIFY.check(state, call) }
});

pub fn routes(router: &mut Router) {
    router.get("/access/users/{userid}/token", OWNER).params(&[ID]).run(|state, call| {
        let row = |(name, token): (&String, &Token)| {
            let mut row = describe(token);
            row["tokenid"] = name.as_str().into();
            row
        };
        Ok(find(state, call)?.tokens.iter().map(row).collect::<Value>())
    });
    router.get(ONE, OWNER).params(NAMES).run(|state, call| Ok(describe(token(state, call)?)));
    router.post(ONE, OWNER).params(NAMES).params(KEYS).run_async(locked(LOCK, "", create));
    let edit = router.put(ONE, OWNER).params(NAMES).params(KEYS).params(&[opt("delete", TEXT).since(Version::V9)]);
    edit.run_async(locked(LOCK, "", |state, call| Ok(amend(token(state, call)?, call))));
    router.delete(ONE, OWNER).params(NAMES).run_async(locked(LOCK, "", |state, call| {
        token(state, call)?;
        find(state, call)?.tokens.remove(call.params.text("tokenid"));
        state.access.acl.retain(|entry| entry.subject != Subject::Token(full_id(call)));
        Ok(())
    }));
}

fn full_id(call: &Call) -> String {
    format!("{}!{}", call.params.text("userid"), call.params.text("tokenid"))
}

pub fn describe(token: &Token) -> Value {
    let mut reply = json!({"privsep": u8::from(token.privsep), "expire": token.expire});
    if !token.comment.is_empty() {
        reply["comment"] = token.comment.as_str().into();
    }
    reply
}

fn token<'a>(state: &'a mut State, call: &Call) -> Result<&'a mut Token> {
    let [user, name] = ["userid", "tokenid"].map(|key| call.params.text(key));
    let missing = || ApiError::failed(format!("no such token '{name}' for user '{user}'"));
    find(state, call)?.tokens.get_mut(name).ok_or_else(missing)
}

fn amend(token: &mut Token, call: &Call) -> Value {
    token.privsep = call.params.bool("privsep").unwrap_or(token.privsep);
    token.expire = call.params.number("expire").unwrap_or(token.expire);
    if call.params.get("comment").is_some() || call.params.list("delete").contains(&"comment") {
        token.comment = call.params.text("comment").to_owned();
    }
    describe(token)
}

fn create(state: &mut State, call: &Call) -> Result<Value> {
    let (user, name) = (find(state, call)?, call.params.text("tokenid"));
    if user.tokens.contains_key(name) {
        return Err(ApiError::param("tokenid", "Token already exists."));
    }
    let mut token = Token { secret: random_uuid(), privsep: true, ..Token::default() };
    let reply = json!({"info": amend(&mut token, call), "value": token.secret, "full-tokenid": full_id(call)});
    user.tokens.insert(name.to_owned(), token);
    Ok(reply)
}
