//! A node's network interfaces.
//!
//! Proxmox keeps one staged copy of a node's interfaces file for all callers. Edits go to that copy, reads show it as
//! if it were in force, and a reload activates all of it. [`NetworkQueue`] makes that safe for many callers at once.

mod pace;
mod queue;
mod reload;
mod staged;
mod stanza;

use serde_json::Value;

pub use queue::{NetworkQueue, ReloadError, Turn};
pub use staged::StagedChange;

use crate::{Client, Method, Params, Refusal, Result, Subject, lenient, path};

/// A field that is added to an Open vSwitch bridge: those of its `ovs_ports` that are network cards.
pub const OVS_CARDS: &str = "ovs_cards";

/// An interface as the staged file has it, or the active one if nothing is staged.
#[derive(Clone, Debug)]
pub struct Interface {
    /// Such as `vmbr0`.
    pub name: String,
    /// Proxmox's reply, an object.
    pub fields: Value,
}

impl Interface {
    fn name_cards(&mut self, all: &[Interface]) {
        let Some(ports) = self.text("ovs_ports") else { return };
        let cards =
            ports.split_whitespace().filter(|port| all.iter().any(|other| other.name == *port && other.is_card()));
        self.fields[OVS_CARDS] = Vec::from_iter(cards).join(" ").into();
    }

    fn is_card(&self) -> bool {
        matches!(self.kind().as_str(), "eth" | "OVSPort")
    }

    /// One of its fields, as text.
    pub fn text(&self, key: &str) -> Option<String> {
        self.fields.get(key).and_then(lenient::as_text)
    }

    /// Such as `bridge`, `bond`, `vlan` or `eth`.
    pub fn kind(&self) -> String {
        self.text("type").unwrap_or_default()
    }
}

/// A node's interfaces, and how they differ from what the last reload was given.
#[derive(Clone, Debug, Default)]
pub struct Network {
    /// Lacks the bridges that the caller has no SDN privilege on.
    pub interfaces: Vec<Interface>,
    /// What the next reload would change.
    pub staged: Vec<StagedChange>,
}

impl Network {
    /// The interface of this name.
    pub fn interface(&self, name: &str) -> Option<&Interface> {
        self.interfaces.iter().find(|interface| interface.name == name)
    }

    /// What is staged for the interface of this name.
    pub fn staged_for(&self, name: &str) -> Option<&StagedChange> {
        self.staged.iter().find(|change| change.interface.as_deref() == Some(name))
    }
}

/// One edit of the staged file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InterfaceWrite {
    /// Adds the interface with these settings.
    Create(Params),
    /// Changes these settings of the interface.
    Update(Params),
    /// Removes the interface.
    Delete,
}

impl Client {
    /// Reads a node's network. `wanted` is in the result unless it is proven absent, even if the list hides it.
    pub async fn network(&self, node: &str, wanted: Option<&str>) -> Result<Network> {
        let (mut interfaces, diff) = self.listing(node).await?;
        if let Some(name) = wanted.filter(|name| interfaces.iter().all(|listed| listed.name != *name)) {
            interfaces.extend(self.interface(node, name).await?);
        }
        Ok(Network { staged: staged::changes(&diff, &interfaces), interfaces })
    }

    /// The same in one round trip, for a caller that others wait behind.
    async fn network_at_once(&self, node: &str, wanted: Option<&str>) -> Result<Network> {
        let Some(name) = wanted else { return self.network(node, None).await };
        let (listing, single) = tokio::join!(self.listing(node), self.interface(node, name));
        let (mut interfaces, diff) = listing?;
        if interfaces.iter().all(|listed| listed.name != name) {
            interfaces.extend(single?);
        }
        Ok(Network { staged: staged::changes(&diff, &interfaces), interfaces })
    }

    /// The interfaces that the caller may see, and the diff of what is staged.
    async fn listing(&self, node: &str) -> Result<(Vec<Interface>, String)> {
        let reply = self.call::<Vec<Value>>(Method::Get, path!("nodes", node, "network"), ()).await?;
        let named = |fields: Value| Some(Interface { name: fields.get("iface")?.as_str()?.to_owned(), fields });
        let mut interfaces: Vec<_> = reply.data.into_iter().filter_map(named).collect();
        // Proxmox 9 lists a hidden bridge that has other names, with nothing but those.
        interfaces.retain(|interface| !interface.kind().is_empty());
        let listed = interfaces.clone();
        interfaces.iter_mut().for_each(|interface| interface.name_cards(&listed));
        let diff = reply.siblings.get("changes").and_then(Value::as_str).unwrap_or_default();
        Ok((interfaces, diff.to_owned()))
    }

    /// Reads one interface. `None` means that the node has none of that name.
    pub async fn interface(&self, node: &str, name: &str) -> Result<Option<Interface>> {
        match self.get(path!("nodes", node, "network", name), ()).await {
            Ok(fields) => {
                let mut interface = Interface { name: name.to_owned(), fields };
                if interface.text("ovs_ports").is_some() {
                    interface.name_cards(&self.listing(node).await?.0);
                }
                Ok(Some(interface))
            }
            Err(error) if error.is_not_found(Subject::Interface) => Ok(None),
            Err(error) if error.is(Refusal::Unexplained) && self.is_unlisted(node, name).await? => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Whether the list lacks an interface that it would show the caller.
    async fn is_unlisted(&self, node: &str, name: &str) -> Result<bool> {
        let path = format!("/sdn/zones/localnetwork/{name}");
        let held = self.permissions(Some(&path)).await?;
        let may_see = ["SDN.Audit", "SDN.Use"].iter().any(|privilege| held[&path].get(privilege).is_some());
        Ok(may_see && self.listing(node).await?.0.iter().all(|listed| listed.name != name))
    }

    async fn write_interface(&self, node: &str, name: &str, write: InterfaceWrite) -> Result<()> {
        let list = path!("nodes", node, "network");
        let (method, path, params) = match write {
            InterfaceWrite::Create(params) => (Method::Post, list, params.with("iface", name)),
            InterfaceWrite::Update(params) => (Method::Put, list.join(name), params),
            InterfaceWrite::Delete => (Method::Delete, list.join(name), Params::new()),
        };
        self.call::<Value>(method, path, params).await.map(drop)
    }
}
