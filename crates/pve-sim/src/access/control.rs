//! `/_sim/users`: a user with its grants and a token, in one request.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::acl::normalize;
use super::{Access, AclEntry, PASSWORD, Privileges, Subject, Token, totp_code};
use crate::api::{Control, Router};
use crate::cluster::random_uuid;
use crate::schema::matches;
use crate::{ApiError, Result, State};

pub fn routes(router: &mut Router) {
    router.control("POST", "/_sim/users", add_user);
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewUser {
    user: String,
    password: Option<String>,
    totp: Option<String>,
    /// For each path, the privileges and roles to grant.
    #[serde(default)]
    grants: BTreeMap<String, Vec<String>>,
    /// Privileges to leave out of every grant.
    #[serde(default)]
    without: Privileges,
}

fn expand(access: &Access, names: impl IntoIterator<Item = String>) -> Result<Privileges> {
    let mut privileges = Privileges::new();
    for name in names {
        match access.roles.get(&name) {
            Some(role) => privileges.extend(role.iter().cloned()),
            None if access.roles.values().any(|role| role.contains(&name)) => privileges.extend([name]),
            None => return Err(ApiError::new(400, format!("this release has no privilege or role '{name}'"))),
        }
    }
    Ok(privileges)
}

/// Makes a user with a token that shares its privileges. For a user that exists, replaces the grants.
fn add_user(state: &mut State, request: &Control) -> Result<Value> {
    let (new, access): (NewUser, _) = (request.parse()?, &mut state.access);
    if !matches(r"[^\s:/!]+@[A-Za-z][\w.-]+", &new.user) {
        return Err(ApiError::new(400, "'user' needs a realm, as in ci@pve"));
    }
    if new.totp.as_ref().is_some_and(|secret| totp_code(secret, 0).is_none()) {
        return Err(ApiError::new(400, "'totp' must be in base 32"));
    }
    let without = expand(access, new.without)?;
    let grants = new.grants.into_iter().map(|(path, names)| Ok((normalize(&path), &expand(access, names)? - &without)));
    let grants: Vec<(String, Privileges)> = grants.collect::<Result<_>>()?;
    let subject = Subject::User(new.user.clone());
    access.acl.retain(|entry| entry.subject != subject);
    for (path, privileges) in grants {
        let role = format!("Sim{}", access.roles.len());
        access.roles.insert(role.clone(), privileges);
        access.acl.push(AclEntry { path, subject: subject.clone(), role, propagate: true });
    }
    let user = access.users.entry(new.user.clone()).or_default();
    (user.password, user.totp) = (new.password.or(Some(PASSWORD.to_owned())), new.totp);
    let token = user.tokens.entry("sim".into()).or_insert_with(|| Token { secret: random_uuid(), ..Token::default() });
    Ok(json!({"user": new.user, "password": user.password, "token": format!("{}!sim={}", new.user, token.secret)}))
}
