//! API tokens, whose secret is shown once.

use serde_json::{Value, json};

use super::guards::TOKENS;
use super::users::{ID, find};
use super::{LOCK, Subject, Token, User};
use crate::api::{Call, Router};
use crate::cluster::random_uuid;
use crate::schema::{BOOL, Kind, Param, TEXT, int_from, opt, req};
use crate::section::locked;
use crate::{ApiError, Release, Result, State, Version, stored};

const ONE: &str = "/access/users/{userid}/token/{tokenid}";
const NAMES: &[Param] = &[ID, req("tokenid", Kind::Pattern(r"[A-Za-z][\w.-]+"))];
const KEYS: &[Param] = &[opt("comment", TEXT), opt("expire", int_from(0)), opt("privsep", BOOL)];

pub fn routes(router: &mut Router) {
    router.get("/access/users/{userid}/token", TOKENS).params(&[ID]).run(|state, call| Ok(list(find(state, call)?)));
    router.get(ONE, TOKENS).params(NAMES).run(|state, call| Ok(describe(token(state, call)?)));
    router.post(ONE, TOKENS).params(NAMES).params(KEYS).run_async(locked(LOCK, "", create));
    let edit = router.put(ONE, TOKENS).params(NAMES).params(KEYS).params(&[opt("delete", TEXT).since(Version::V9)]);
    edit.params(&[opt("regenerate", BOOL).since_release(Release::V9_2)]).run_async(locked(LOCK, "", update));
    router.delete(ONE, TOKENS).params(NAMES).run_async(locked(LOCK, "", |state, call| {
        token(state, call)?;
        find(state, call)?.tokens.remove(call.params.text("tokenid"));
        state.access.acl.retain(|entry| entry.subject != Subject::Token(full_id(call)));
        Ok(())
    }));
}

fn full_id(call: &Call) -> String {
    format!("{}!{}", call.params.text("userid"), call.params.text("tokenid"))
}

pub fn list(user: &User) -> Value {
    let row = |(name, token): (&String, &Token)| {
        let mut row = describe(token);
        row["tokenid"] = name.as_str().into();
        row
    };
    user.tokens.iter().map(row).collect()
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

fn amend(token: &mut Token, call: &Call) {
    token.privsep = call.params.bool("privsep").unwrap_or(token.privsep);
    token.expire = call.params.number("expire").unwrap_or(token.expire);
    if call.params.get("comment").is_some() || call.params.list("delete").contains(&"comment") {
        token.comment = stored::in_user_file(call.params.text("comment")).to_owned();
    }
}

/// The reply to a write repeats the parameters as they came, as text.
fn echo(mut reply: Value, call: &Call) -> Value {
    for param in KEYS {
        if let Some(text) = call.params.get(param.name).filter(|text| !text.is_empty()) {
            reply[param.name] = text.into();
        }
    }
    reply
}

fn update(state: &mut State, call: &Call) -> Result<Value> {
    let version = state.version;
    let token = token(state, call)?;
    if let Some(key) = call.params.list("delete").into_iter().find(|key| *key != "comment") {
        return Err(
            ApiError::param("delete", format!("unknown option '{key}'")).prefixed("updating token info failed: ")
        );
    }
    // Version 8 takes an empty comment for none given, so a comment can't be removed there.
    let kept = (version == Version::V8 && stored::unless_false(call.params.text("comment")).is_empty())
        .then(|| token.comment.clone());
    amend(token, call);
    token.comment = kept.unwrap_or(token.comment.clone());
    let mut reply = echo(describe(token), call);
    if call.params.flag("regenerate") {
        token.secret = random_uuid();
        (reply["value"], reply["full-tokenid"]) = (token.secret.as_str().into(), full_id(call).into());
    }
    Ok(reply)
}

fn create(state: &mut State, call: &Call) -> Result<Value> {
    let (user, name) = (find(state, call)?, call.params.text("tokenid"));
    if user.tokens.contains_key(name) {
        return Err(ApiError::param("tokenid", "Token already exists."));
    }
    let mut token = Token { secret: random_uuid(), privsep: true, ..Token::default() };
    amend(&mut token, call);
    let reply =
        json!({"info": echo(json!({"privsep": 1}), call), "value": token.secret, "full-tokenid": full_id(call)});
    user.tokens.insert(name.to_owned(), token);
    Ok(reply)
}
