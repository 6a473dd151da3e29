//! What earlier releases exported, forwarded to what has replaced it.

#![allow(deprecated)]

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::guest::agent::{Answer, Interface};
use crate::guest::cloud_init::Verdict;
use crate::guest::{GuestKind, GuestLists, ListedGuest, Status, Whereabouts};
use crate::{ApiPath, Client, Deadline, Error, Method, Params, Result, TaskEnd, Vmid, VolumeId};

/// The address of a guest, with a plain number for its vmid.
#[deprecated = "use `pve::Guest`"]
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Guest {
    pub client: Client,
    pub kind: GuestKind,
    pub node: String,
    pub vmid: u32,
}

impl fmt::Display for Guest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.typed().fmt(f)
    }
}

#[allow(missing_docs)]
impl Guest {
    fn typed(&self) -> crate::Guest {
        self.client.guest(self.kind, &self.node, Vmid::new(self.vmid))
    }

    pub fn on(&self, node: &str) -> Self {
        Self { node: node.to_owned(), ..self.clone() }
    }

    pub fn uncancellable(&self) -> Self {
        Self { client: self.client.uncancellable(), ..self.clone() }
    }

    pub fn path(&self, tail: &'static str) -> ApiPath {
        self.typed().path(tail)
    }

    pub async fn config(&self) -> Result<Value> {
        self.client.get(self.path("config"), ()).await
    }

    pub async fn status(&self) -> Result<Status> {
        self.typed().status().await
    }

    pub async fn pending_keys(&self) -> Result<Vec<String>> {
        self.typed().pending_keys().await
    }

    pub async fn run(&self, method: Method, tail: &'static str, params: Params, deadline: Deadline) -> Result<TaskEnd> {
        self.client.run_task(method, self.path(tail), params, deadline).await
    }

    pub async fn await_tasks(&self, deadline: Deadline) -> Result<bool> {
        self.typed().await_tasks(deadline).await
    }

    pub async fn whereabouts(&self) -> Result<Whereabouts> {
        self.typed().whereabouts().await
    }

    pub async fn pool(&self) -> Result<Option<String>> {
        self.typed().pool().await
    }
}

/// A guest as a list shows it.
#[deprecated = "use `ListedGuest`"]
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "ListedGuest")]
#[allow(missing_docs)]
pub struct Listed {
    pub vmid: u32,
    pub node: String,
    pub kind: String,
    pub name: String,
    pub status: String,
    pub tags: String,
    pub template: bool,
    pub pool: Option<String>,
}

impl From<ListedGuest> for Listed {
    fn from(ListedGuest { vmid, node, api_kind, name, status, tags, template, pool, .. }: ListedGuest) -> Self {
        Self { vmid: vmid.get(), node, kind: api_kind, name, status, tags, template, pool }
    }
}

#[allow(missing_docs)]
impl Listed {
    pub fn tag_list(&self) -> impl Iterator<Item = &str> {
        self.tags.split([';', ',', ' ']).filter(|tag| !tag.is_empty())
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        self.tag_list().any(|own| own.eq_ignore_ascii_case(tag))
    }
}

/// The lists of guests, each read once for all callers.
#[deprecated = "use `GuestLists`"]
#[derive(Default)]
pub struct Directory(GuestLists);

fn untyped(list: Arc<BTreeMap<Vmid, ListedGuest>>) -> Arc<BTreeMap<u32, Listed>> {
    Arc::new(list.iter().map(|(vmid, guest)| (vmid.get(), guest.clone().into())).collect())
}

#[allow(missing_docs)]
impl Directory {
    pub async fn in_cluster(&self, client: &Client) -> Result<Arc<BTreeMap<u32, Listed>>> {
        self.0.in_cluster(client).await.map(untyped)
    }

    pub async fn on_node(&self, client: &Client, node: &str, kind: GuestKind) -> Result<Arc<BTreeMap<u32, Listed>>> {
        self.0.on_node(client, node, kind).await.map(untyped)
    }
}

/// Asks guest agents.
#[deprecated = "use `ask_agent`, `wait_for_agent` and `wait_for_cloud_init` of `pve::Guest`"]
#[derive(Default)]
pub struct Agents(());

#[allow(missing_docs)]
impl Agents {
    pub async fn ask(&self, vm: &Guest) -> Answer {
        vm.typed().ask_agent().await
    }

    pub async fn wait(&self, vm: &Guest, deadline: Deadline, is_ready: impl Fn(&[Interface]) -> bool) -> Answer {
        vm.typed().wait_for_agent(deadline, is_ready).await
    }

    pub async fn wait_for_cloud_init(&self, vm: &Guest, deadline: Deadline) -> Result<Verdict> {
        vm.typed().wait_for_cloud_init(deadline).await
    }
}

impl Client {
    /// The lowest free vmid.
    #[deprecated = "use `lowest_free_vmid`"]
    pub async fn next_vmid(&self) -> Result<u32> {
        self.lowest_free_vmid().await.map(Vmid::get)
    }

    /// Whether no guest has the vmid.
    #[deprecated = "use `is_free`"]
    pub async fn is_vmid_free(&self, vmid: u32) -> Result<bool> {
        self.is_free(Vmid::new(vmid)).await
    }
}

impl VolumeId {
    /// The guest that owns the volume.
    #[deprecated = "use `owner_vmid`"]
    pub fn owner(&self) -> Option<u32> {
        self.owner_vmid().map(Vmid::get)
    }
}

impl Error {
    /// Whether Proxmox's message, or what it says of a parameter, contains `text`.
    #[deprecated = "use `refusal`"]
    pub fn says(&self, text: &str) -> bool {
        self.message().is_some_and(|message| message.contains(text))
            || self.parameter_errors().iter().any(|(_, problem)| problem.contains(text))
    }
}
