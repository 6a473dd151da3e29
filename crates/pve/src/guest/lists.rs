//! Which guests exist, and where.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::GuestKind;
use crate::{Client, Error, Guest, Params, PerKey, Refusal, Result, Vmid, lenient, path};

/// A guest as a list shows it. In the cluster's list, `name` and `status` lag by up to ten seconds.
#[derive(Clone, Debug, Deserialize)]
pub struct ListedGuest {
    /// Its number.
    pub vmid: Vmid,
    /// Its node. Only the cluster's list has this.
    #[serde(default)]
    pub node: String,
    #[serde(default, rename = "type")]
    pub(crate) api_kind: String,
    /// A VM's name, or a container's host name.
    #[serde(default, deserialize_with = "lenient::text")]
    pub name: String,
    /// `running`, `stopped` or `unknown`.
    #[serde(default)]
    pub status: String,
    /// Its tags in one text. [`Self::tag_list`] splits them.
    #[serde(default, deserialize_with = "lenient::text")]
    pub tags: String,
    /// Whether it is a template.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub template: bool,
    /// Absent too if the caller may not audit the pool.
    #[serde(default)]
    pub pool: Option<String>,
    #[serde(default)]
    pub(crate) hastate: Option<String>,
}

impl ListedGuest {
    /// Whether it is a VM or a container. Only the cluster's list is sure to tell.
    pub fn kind(&self) -> Option<GuestKind> {
        [GuestKind::Vm, GuestKind::Container].into_iter().find(|kind| kind.api_name() == self.api_kind)
    }

    /// Whether it is an HA resource. Only the cluster's list tells.
    pub fn is_ha_managed(&self) -> bool {
        self.hastate.is_some()
    }

    /// Its tags, one by one.
    pub fn tag_list(&self) -> impl Iterator<Item = &str> {
        self.tags.split([';', ',', ' ']).filter(|tag| !tag.is_empty())
    }

    /// Whether it has the tag, in any case.
    pub fn has_tag(&self, tag: &str) -> bool {
        self.tag_list().any(|own| own.eq_ignore_ascii_case(tag))
    }
}

/// Where a guest is.
#[derive(Debug, PartialEq, Eq)]
pub enum Whereabouts {
    /// On this node.
    On(String),
    /// Proven: the vmid is free, or a guest of the other kind holds it.
    Gone,
    /// The vmid is taken, by a guest that the caller may not see.
    Hidden,
}

type List = Arc<BTreeMap<Vmid, ListedGuest>>;

/// A node's guests of one kind, or `None` for the whole cluster's.
type Extent = Option<(String, GuestKind)>;

/// The lists of guests, each read once for all callers.
#[derive(Default)]
pub struct GuestLists {
    lists: PerKey<Extent, OnceCell<List>>,
}

impl GuestLists {
    /// The cluster's guests when the first caller asked.
    pub async fn in_cluster(&self, client: &Client) -> Result<List> {
        self.once(client, None).await
    }

    /// A node's guests, with their true status when the first caller asked.
    pub async fn on_node(&self, client: &Client, node: &str, kind: GuestKind) -> Result<List> {
        self.once(client, Some((node.to_owned(), kind))).await
    }

    async fn once(&self, client: &Client, extent: Extent) -> Result<List> {
        let cell = self.lists.get(extent.clone());
        cell.get_or_try_init(|| list(client, &extent)).await.cloned()
    }
}

async fn list(client: &Client, extent: &Extent) -> Result<List> {
    let guests: Vec<ListedGuest> = match extent {
        Some((node, kind)) => client.get(path!("nodes", node, kind.api_name()), ()).await?,
        None => client.get(path!("cluster", "resources"), Params::new().with("type", "vm")).await?,
    };
    Ok(Arc::new(guests.into_iter().map(|guest| (guest.vmid, guest)).collect()))
}

impl Client {
    /// The lowest free vmid. Nothing reserves it.
    pub async fn lowest_free_vmid(&self) -> Result<Vmid> {
        let reply: Value = self.get(path!("cluster", "nextid"), ()).await?;
        lenient::as_integer(&reply)
            .map(Vmid::new)
            .ok_or_else(|| Error::Invalid("Proxmox offered a vmid that is no number".into()))
    }

    /// The highest vmid that the cluster hands out. Without `Sys.Audit` on `/`, a limit that was set is hidden.
    pub async fn highest_automatic_vmid(&self) -> Result<Option<Vmid>> {
        let options: Value = self.get(path!("cluster", "options"), ()).await?;
        Ok(lenient::as_integer::<u32>(&options["next-id"]["upper"]).map(|upper| Vmid::new(upper.saturating_sub(1))))
    }

    /// Whether no guest has the vmid. It needs no privilege, and so tells a guest that is gone from one that is hidden.
    pub async fn is_free(&self, vmid: Vmid) -> Result<bool> {
        match self.get::<Value>(path!("cluster", "nextid"), Params::new().with("vmid", vmid)).await {
            Ok(_) => Ok(true),
            Err(error) if error.is(Refusal::AlreadyExists) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

impl Guest {
    /// Asks afresh. A node answers alike for a guest that is gone and one that is elsewhere.
    pub async fn whereabouts(&self) -> Result<Whereabouts> {
        if self.client.is_free(self.vmid).await? {
            return Ok(Whereabouts::Gone);
        }
        Ok(match list(&self.client, &None).await?.get(&self.vmid) {
            Some(listed) if listed.kind() == Some(self.kind) => Whereabouts::On(listed.node.clone()),
            Some(_) => Whereabouts::Gone,
            None => Whereabouts::Hidden,
        })
    }

    /// The pool that the guest is in now, as far as the caller may see.
    pub async fn pool(&self) -> Result<Option<String>> {
        Ok(list(&self.client, &None).await?.get(&self.vmid).and_then(|listed| listed.pool.clone()))
    }
}
