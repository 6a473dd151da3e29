//! What a handler is given, and what it returns.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::access::Caller;
use crate::schema::split_list;
use crate::storage::Blob;
use crate::task::TaskFault;
use crate::{ApiError, Cluster, Result};

/// The parameters of a call as text, from its path, query and body alike.
#[derive(Debug, Clone, Default)]
pub struct Params(BTreeMap<String, Vec<String>>);

impl Params {
    /// Booleans become `0` or `1`, and nulls are left out.
    pub fn from_json(object: &Value) -> Self {
        let text = |value: &Value| match value {
            Value::String(text) => text.clone(),
            Value::Bool(flag) => u8::from(*flag).to_string(),
            other => other.to_string(),
        };
        let items = |value: &Value| match value {
            Value::Array(items) => items.iter().map(text).collect(),
            single => vec![text(single)],
        };
        let entries = object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        Self(entries.map(|(key, value)| (key.clone(), items(value))).collect())
    }

    /// Reads a form or a query as Proxmox does: `;` separates too, and a value ends at a second `=`.
    pub fn from_form(form: &[u8]) -> Self {
        let mut params = Self::default();
        for pair in form.split(|byte| matches!(byte, b'&' | b';')) {
            let pieces: Vec<&[u8]> = pair.split(|byte| *byte == b'=').take(2).collect();
            if pieces.len() == 2 {
                form_urlencoded::parse(&pieces.join(&b'=')).for_each(|(key, value)| params.push(key, value));
            }
        }
        params
    }

    /// Strings, and arrays of strings for keys that were repeated.
    pub fn to_json(&self) -> Map<String, Value> {
        let value = |items: &[String]| match items {
            [single] => Value::from(single.as_str()),
            several => Value::from(several),
        };
        self.0.iter().map(|(key, items)| (key.clone(), value(items))).collect()
    }

    /// Adds a value, keeping any that the key already has.
    pub fn push(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.0.entry(key.into()).or_default().push(value.into());
    }

    /// Makes this the key's only value.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.0.insert(key.into(), vec![value.into()]);
    }

    /// Takes over the keys of `other`, whose values win.
    pub fn merge(&mut self, other: Params) {
        self.0.extend(other.0);
    }

    /// The key's first value.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).first().map(String::as_str)
    }

    /// A required parameter; empty if absent.
    pub fn text(&self, key: &str) -> &str {
        self.get(key).unwrap_or_default()
    }

    /// The key's first value as a number; `None` if it is missing or does not parse.
    pub fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse().ok()
    }

    /// Whether the key's value is `1`; `None` if it is missing.
    pub fn bool(&self, key: &str) -> Option<bool> {
        self.get(key).map(|value| value == "1")
    }

    /// A boolean that defaults to false.
    pub fn flag(&self, key: &str) -> bool {
        self.bool(key).unwrap_or(false)
    }

    /// The items of an array.
    pub fn all(&self, key: &str) -> &[String] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    /// The items of a list that is separated by commas, semicolons or spaces.
    pub fn list(&self, key: &str) -> Vec<&str> {
        self.all(key).iter().flat_map(|text| split_list(text)).collect()
    }

    /// Every key with its first value, sorted.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(key, items)| Some((key.as_str(), items.first()?.as_str())))
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&str, &[String])> + Clone {
        self.0.iter().map(|(key, items)| (key.as_str(), items.as_slice()))
    }
}

/// One API call, with parameters that have passed the route's table.
#[derive(Clone)]
pub struct Call {
    /// The cluster that the call is made to.
    pub cluster: Cluster,
    /// Who makes the call.
    pub caller: Caller,
    /// The node on which the handler runs: the one in the path, else the one that was contacted.
    pub node: String,
    /// From the path, the query and the body.
    pub params: Params,
    /// The file that came with an upload.
    pub upload: Option<Blob>,
    pub(crate) task_fault: Option<TaskFault>,
}

/// One request under `/_sim/`.
pub struct Control {
    /// The cluster that the request steers.
    pub cluster: Cluster,
    /// From the path and the query.
    pub params: Params,
    /// The request's JSON body.
    pub body: Value,
}

impl Control {
    /// The body as a `T`; no body counts as `{}`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let body = if self.body.is_null() { Value::Object(Map::new()) } else { self.body.clone() };
        serde_json::from_value(body).map_err(|error| ApiError::new(400, format!("invalid body: {error}")))
    }
}

/// What a successful call returns.
#[derive(Debug, Clone, Default)]
pub struct Reply {
    /// The `data` member of the JSON body.
    pub data: Value,
    /// Siblings of `data`, such as `total` and `changes`.
    pub extra: Map<String, Value>,
}

impl Reply {
    /// Adds a sibling of `data`.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.extra.insert(key.to_owned(), value.into());
        self
    }

    /// The whole JSON body: `data` and its siblings.
    pub fn into_json(mut self) -> Value {
        self.extra.insert("data".to_owned(), self.data);
        Value::Object(self.extra)
    }
}

impl<T: Into<Value>> From<T> for Reply {
    fn from(data: T) -> Self {
        Self { data: data.into(), extra: Map::new() }
    }
}
