//! The record of the API requests that came over HTTP.

use std::collections::VecDeque;

use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::api::{Params, Router};

/// Older requests are forgotten, so that a simulator can run for days.
const KEPT: usize = 100_000;
const LOGIN: &str = "/access/ticket";
const HIDDEN: &str = "<hidden>";

/// One API request, and what it was answered.
#[derive(Debug, Clone, Default, Serialize)]
pub struct LoggedRequest {
    /// Counts up in the order of arrival.
    pub id: u64,
    /// The HTTP method, in capitals.
    pub method: String,
    /// What follows `/api2/json`, decoded and without the query.
    pub path: String,
    /// The path as Proxmox's schema writes it, such as `/nodes/{node}/qemu`; `None` if there is no such route.
    pub route: Option<String>,
    /// The user or token; empty if there was none.
    pub caller: String,
    /// From the query and the body: strings, and arrays of strings for repeated keys.
    pub params: Map<String, Value>,
    /// `None` while the request is being served, and if its connection was cut.
    pub status: Option<u16>,
    /// The whole JSON body, `data` and its siblings; null if there was none.
    pub reply: Value,
    /// The size of the request's body.
    pub request_bytes: u64,
    /// The size of the reply's body.
    pub reply_bytes: u64,
}

impl LoggedRequest {
    /// Whether it is neither a `GET` nor a login.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && self.path != LOGIN
    }

    /// A parameter's value; `None` if it is missing or was repeated.
    pub fn param(&self, name: &str) -> Option<&str> {
        self.params.get(name)?.as_str()
    }

    pub(super) fn set_params(&mut self, params: &Params) {
        self.params = params.to_json();
        if self.path == LOGIN {
            hide(&mut self.params, &["password", "otp", "tfa-challenge"]);
        }
    }

    pub(super) fn close(&mut self, status: Option<u16>, reply: Option<Value>, reply_bytes: u64) {
        (self.status, self.reply, self.reply_bytes) = (status, reply.unwrap_or_default(), reply_bytes);
        if let Some(data) = self.reply.get_mut("data").and_then(Value::as_object_mut).filter(|_| self.path == LOGIN) {
            hide(data, &["ticket", "CSRFPreventionToken"]);
        }
    }
}

fn hide(object: &mut Map<String, Value>, secrets: &[&str]) {
    object.iter_mut().filter(|(key, _)| secrets.contains(&key.as_str())).for_each(|(_, value)| *value = HIDDEN.into());
}

/// The API requests that came over HTTP, and a count of connections.
#[derive(Default)]
pub struct RequestLog {
    entries: VecDeque<LoggedRequest>,
    last_id: u64,
    /// TLS connections accepted.
    pub connections: u64,
}

impl RequestLog {
    /// The requests, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &LoggedRequest> {
        self.entries.iter()
    }

    /// Forgets the requests, and counts connections from zero again.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.connections = 0;
    }

    pub(super) fn open(&mut self, method: &str, path: &str, route: Option<&str>, request_bytes: u64) -> u64 {
        if self.entries.len() == KEPT {
            self.entries.pop_front();
        }
        self.last_id += 1;
        self.entries.push_back(LoggedRequest {
            id: self.last_id,
            method: method.to_owned(),
            path: percent_decode_str(path).decode_utf8_lossy().into_owned(),
            route: route.map(|pattern| pattern.replace("*}", "}")),
            request_bytes,
            ..LoggedRequest::default()
        });
        self.last_id
    }

    pub(super) fn update(&mut self, id: u64, change: impl FnOnce(&mut LoggedRequest)) {
        if let Ok(index) = self.entries.binary_search_by_key(&id, |entry| entry.id) {
            change(&mut self.entries[index]);
        }
    }
}

pub fn routes(router: &mut Router) {
    router.control("GET", "/_sim/requests", |state, _| Ok(json!(state.requests.entries)));
    router.control("GET", "/_sim/connections", |state, _| Ok(state.requests.connections.into()));
    router.control("DELETE", "/_sim/requests", |state, _| {
        state.requests.clear();
        Ok(Value::Null)
    });
}
