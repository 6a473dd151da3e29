//! The calls for one object, of which nothing is known but its address.

use pve::{Client, Error, Method, Params};
use serde_json::Value as Json;
use tfplug::Value;

use super::address::{Address, Member};
use super::body;
use crate::engine::Endpoint;
use crate::table::text_of;

const NO_SUCH_CALL: u16 = 501;

pub struct Remote {
    pub client: Client,
    pub address: Address,
}

/// The keys under which a row has this name.
fn keys_with<'a>(row: &'a Json, name: &'a str) -> impl Iterator<Item = &'a String> {
    row.as_object()
        .into_iter()
        .flatten()
        .filter(move |(_, value)| text_of(value).as_deref() == Some(name))
        .map(|(key, _)| key)
}

impl Remote {
    /// Any value may be a secret, so none is logged.
    pub fn new(client: &Client, address: Address) -> Self {
        Self { client: client.logging_no_values(), address }
    }

    /// Takes the path for a member if its parent lists it. A parent that only lists its children's names does not count.
    pub async fn discover(client: &Client, path: Endpoint) -> Self {
        let mut member = None;
        if let Some((collection, name)) = path.split() {
            let listing = collection.get(client, Params::new()).await.unwrap_or_default();
            let rows =
                listing.as_array().into_iter().flatten().filter(|row| row.as_object().is_some_and(|row| row.len() > 1));
            let key =
                rows.flat_map(|row| keys_with(row, name)).min_by_key(|key| !["id", "name"].contains(&key.as_str()));
            member = key.map(|key| Member { collection, name_key: key.clone(), name: name.to_owned() });
        }
        Self::new(client, Address { path, member })
    }

    /// Its keys, or `None` if its collection lacks it.
    pub async fn find(&self) -> pve::Result<Option<Value>> {
        let (error, member) = match (self.address.path.get(&self.client, Params::new()).await, &self.address.member) {
            (Err(error), Some(member)) if matches!(error.status(), Some(400 | 404 | 500 | NO_SUCH_CALL)) => {
                (error, member)
            }
            (found, _) => return found.map(|reply| Some(body::keys_of(reply))),
        };
        let Json::Array(rows) = member.collection.get(&self.client, Params::new()).await? else { return Err(error) };
        let is_it = |row: &Json| {
            keys_with(row, &member.name).any(|key| *key == member.name_key || row[&member.name_key].is_null())
        };
        match rows.into_iter().find(is_it) {
            Some(row) if error.status() == Some(NO_SUCH_CALL) => Ok(Some(row.into())),
            Some(_) => Err(error),
            None => Ok(None),
        }
    }

    /// Some collections take a POST, and for the others it goes to the member's own path.
    pub async fn create(&self, member: &Member, params: &Params) -> pve::Result<()> {
        match member.collection.send(&self.client, Method::Post, params).await {
            Err(error) if error.status() == Some(NO_SUCH_CALL) => {
                self.address.path.send(&self.client, Method::Post, params).await
            }
            sent => sent,
        }
    }

    /// Sends only what changes, since an update may refuse a key that only a create takes. If Proxmox then asks for
    /// more, that comes from `others`.
    pub async fn update(&self, mut params: Params, others: &[&Value]) -> pve::Result<()> {
        if params.is_empty() {
            return Ok(());
        }
        let Err(error) = self.address.path.send(&self.client, Method::Put, &params).await else { return Ok(()) };
        let sent = params.clone();
        for (key, _) in error.parameter_errors().iter().filter(|(key, _)| sent.get(key).is_none()) {
            let known = others.iter().map(|values| values.get(key)).find(|value| body::is_set(value));
            body::push(&mut params, key, known.unwrap_or(&Value::Null));
        }
        if params == sent { Err(error) } else { self.address.path.send(&self.client, Method::Put, &params).await }
    }

    pub async fn delete(&self) -> Result<(), Error> {
        let Err(error) = self.address.path.send(&self.client, Method::Delete, &Params::new()).await else {
            return Ok(());
        };
        if matches!(self.find().await, Ok(None)) { Ok(()) } else { Err(error) }
    }
}
