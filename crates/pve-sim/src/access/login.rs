//! Proving who one is: tokens, tickets and the second factor.

use std::collections::HashMap;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{Access, Caller, User};
use crate::api::{Call, Perm, Router};
use crate::cluster::now;
use crate::schema::{BOOL, Param, TEXT, matches, opt, req};
use crate::{ApiError, Result, State, Version};

const TICKET_SECONDS: u64 = 2 * 60 * 60;
const TOTP_STEP_SECONDS: u64 = 30;

const LOGIN: &[Param] = &[
    req("username", TEXT).max_length(64),
    req("password", TEXT),
    opt("realm", TEXT).max_length(32),
    opt("otp", TEXT),
    opt("tfa-challenge", TEXT),
    opt("new-format", BOOL),
];

struct Ticket {
    user: String,
    issued: u64,
    csrf_token: String,
    /// Whether it is only the challenge for a second factor.
    partial: bool,
}

#[derive(Default)]
pub struct Tickets(HashMap<String, Ticket>);

impl Tickets {
    fn valid(&self, ticket: &str) -> Option<&Ticket> {
        self.0.get(ticket).filter(|ticket| now() < ticket.issued + TICKET_SECONDS)
    }

    fn issue(&mut self, user: &str, partial: bool) -> Value {
        let issued = now();
        let signature =
            || BASE64_STANDARD.encode(std::iter::repeat_with(|| fastrand::u8(..)).take(32).collect::<Vec<_>>());
        let subject = if partial { "!tfa!%7B%22totp%22%3Atrue%7D" } else { user };
        let (ticket, csrf_token) =
            (format!("PVE:{subject}:{issued:08X}::{}", signature()), format!("{issued:08X}:{}", signature()));
        let mut reply = json!({"username": user, "ticket": ticket, "CSRFPreventionToken": csrf_token});
        if partial {
            reply["NeedTFA"] = 1.into();
        }
        self.0.insert(ticket, Ticket { user: user.to_owned(), issued, csrf_token, partial });
        reply
    }
}

impl Access {
    pub(crate) fn ticket_for_root(&mut self) -> Value {
        self.tickets.issue("root@pam", false)
    }
}

/// The headers of a request that say who makes it.
pub struct Credentials<'a> {
    /// The `Authorization` header, which carries an API token.
    pub authorization: Option<&'a str>,
    /// The `Cookie` header, which carries a ticket.
    pub cookie: Option<&'a str>,
    /// The `CSRFPreventionToken` header.
    pub csrf_token: Option<&'a str>,
    /// Whether the request is one that a ticket alone does not authorize.
    pub needs_csrf_token: bool,
}

fn value_named(header: Option<&str>, name: &str) -> Option<String> {
    let value = header?.split(';').find_map(|part| part.trim().strip_prefix(name)?.strip_prefix(['=', ' ']))?;
    Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
}

impl Credentials<'_> {
    /// The caller, or the reason phrase of the 401.
    pub fn verify(&self, state: &State) -> Result<Caller, String> {
        let vague = |why: String| if state.version == Version::V8 { why } else { "Authentication failed!".to_owned() };
        let ticket = value_named(self.cookie, "PVEAuthCookie").or(value_named(self.authorization, "PVEAuthCookie"));
        let Some(ticket) = ticket else {
            let token = value_named(self.authorization, "PVEAPIToken").ok_or("No ticket")?;
            return verify_token(&state.access, &token).map_err(vague);
        };
        let tickets = &state.access.tickets;
        let ticket = tickets.valid(&ticket).ok_or_else(|| vague("permission denied - invalid PVE ticket".into()))?;
        if ticket.partial {
            return Err("No ticket".to_owned());
        }
        active_user(&state.access, &ticket.user).map_err(vague)?;
        // A CSRF token is bound to its user, not to its ticket.
        let accepts = |other: &Ticket| other.user == ticket.user && Some(other.csrf_token.as_str()) == self.csrf_token;
        if self.needs_csrf_token && !tickets.0.keys().filter_map(|key| tickets.valid(key)).any(accepts) {
            return Err("Permission denied - invalid csrf token".to_owned());
        }
        Ok(Caller { user: ticket.user.clone(), token: None })
    }
}

fn has_expired(expire: u64) -> bool {
    expire != 0 && expire < now()
}

fn active_user<'a>(access: &'a Access, name: &str) -> Result<&'a User, String> {
    match access.users.get(name) {
        None => Err(format!("no such user ('{name}')")),
        Some(user) if user.disabled => Err(format!("user '{name}' is disabled")),
        Some(user) if has_expired(user.expire) => Err(format!("user '{name}' access expired")),
        Some(user) => Ok(user),
    }
}

fn verify_token(access: &Access, text: &str) -> Result<Caller, String> {
    let (id, secret) = text.rsplit_once('=').ok_or("no tokenid specified")?;
    let (user, name) = id.rsplit_once('!').ok_or("no tokenid specified")?;
    match active_user(access, user)?.tokens.get(name) {
        None => Err(format!("no such token '{name}' for user '{user}'")),
        Some(token) if has_expired(token.expire) => Err(format!("token '{name}' access expired")),
        Some(token) if token.secret != secret => Err("invalid token value!".to_owned()),
        Some(_) => Ok(Caller { user: user.to_owned(), token: Some(name.to_owned()) }),
    }
}

/// The six digits of RFC 6238 for a secret in base 32, at a time in seconds since the epoch.
pub fn totp_code(secret: &str, time: u64) -> Option<String> {
    let (mut key, mut bits, mut count) = (Vec::new(), 0u32, 0);
    for letter in secret.trim_end_matches('=').chars() {
        bits = bits << 5 | "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567".find(letter.to_ascii_uppercase())? as u32;
        count += 5;
        if count >= 8 {
            count -= 8;
            key.push((bits >> count) as u8);
        }
    }
    let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &key);
    let tag = hmac::sign(&key, &(time / TOTP_STEP_SECONDS).to_be_bytes());
    let offset = usize::from(tag.as_ref().last()? & 0xf);
    let number = u32::from_be_bytes(tag.as_ref().get(offset..offset + 4)?.try_into().ok()?);
    Some(format!("{:06}", (number & 0x7fff_ffff) % 1_000_000))
}

fn passes_totp(secret: &str, response: &str) -> bool {
    let times = [now() - TOTP_STEP_SECONDS, now(), now() + TOTP_STEP_SECONDS];
    times.iter().filter_map(|time| totp_code(secret, *time)).any(|code| response == format!("totp:{code}"))
}

/// Whether the login still lacks its second factor, or `None` if it is refused.
fn judge(access: &Access, name: &str, call: &Call) -> Option<bool> {
    let (user, password) = (active_user(access, name).ok()?, call.params.text("password"));
    let holds =
        |ticket, partial| access.tickets.valid(ticket).is_some_and(|own| own.user == name && own.partial == partial);
    if let Some(challenge) = call.params.get("tfa-challenge") {
        let response = call.params.get("otp").unwrap_or(password);
        return (holds(challenge, true) && passes_totp(user.totp.as_ref()?, response)).then_some(false);
    }
    match (&user.totp, call.params.get("otp")) {
        _ if holds(password, false) => Some(false),
        _ if user.password.as_deref() != Some(password) => None,
        (Some(secret), Some(response)) => passes_totp(secret, response).then_some(false),
        (secret, _) => Some(secret.is_some()),
    }
}

fn login(state: &mut State, call: &Call) -> Result<Value> {
    let name = match (call.params.text("username"), call.params.get("realm")) {
        (name, Some(realm)) if !name.contains('@') => format!("{name}@{realm}"),
        (name, _) => name.to_owned(),
    };
    let partial = judge(&state.access, &name, call).ok_or_else(|| ApiError::new(401, "authentication failure"))?;
    let mut reply = state.access.tickets.issue(&name, partial);
    if !partial {
        reply["cap"] = capabilities(&state.access, &Caller { user: name, token: None });
    }
    Ok(reply)
}

/// What the user may do anywhere in each part of the web interface.
fn capabilities(access: &Access, caller: &Caller) -> Value {
    let parts = [
        ("vms", "/vms", r"VM\..*|Permissions.Modify"),
        ("access", "/access/groups", r"(User|Group)\..*|Permissions.Modify"),
        ("storage", "/storage", r"Datastore\..*|Permissions.Modify"),
        ("nodes", "/nodes", r"Sys\..*|Permissions.Modify"),
        ("sdn", "/sdn", r"SDN\..*|Permissions.Modify"),
        ("mapping", "/mapping", r"Mapping\..*|Permissions.Modify"),
        ("dc", "/", r"Sys.Audit|Sys.Modify|SDN\..*"),
    ];
    let held_in = |(part, top, wanted): (&'static str, &str, &'static str)| {
        let counts = |path: &&str| match path.split('/').nth(1) {
            Some("pool") => matches!(part, "vms" | "storage"),
            first => first == Some(part),
        };
        let paths = access.acl.iter().map(|entry| entry.path.as_str()).filter(counts).chain([top]);
        let held = paths.flat_map(|path| access.privileges(caller, path)).filter(|name| matches(wanted, name));
        (part, held.map(|name| (name, 1)).collect::<Value>())
    };
    parts.into_iter().map(held_in).collect()
}

pub fn routes(router: &mut Router) {
    router.post("/access/ticket", Perm::World).params(LOGIN).run(login);
    router.control("DELETE", "/_sim/tickets", |state, _| {
        state.access.tickets.0.clear();
        Ok(Value::Null)
    });
}
