//! Facts about the cluster that are read once for all callers.

use std::collections::BTreeMap;

use serde::Deserialize;
use tokio::sync::OnceCell;

use crate::{Client, ParseError, Result, lenient, path};

#[derive(Default)]
pub(crate) struct ClusterCache {
    version: OnceCell<Version>,
    nodes: OnceCell<Vec<Node>>,
}

/// The version of Proxmox VE on the node behind the endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    /// Such as the 9 of 9.1.
    pub major: u32,
    /// Such as the 1 of 9.1.
    pub minor: u32,
}

impl Version {
    /// Whether it is this version or a later one.
    pub fn at_least(self, major: u32, minor: u32) -> bool {
        self >= Self { major, minor }
    }

    fn parse(text: &str) -> Result<Self, ParseError> {
        let mut numbers = text.split(|c: char| !c.is_ascii_digit()).map(str::parse);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(major)), Some(Ok(minor))) => Ok(Self { major, minor }),
            _ => Err(ParseError::new(text, "a Proxmox VE version")),
        }
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// A member of the cluster.
#[derive(Clone, Debug, Deserialize)]
pub struct Node {
    /// Its name, such as `pve1`.
    #[serde(rename = "node")]
    pub name: String,
    /// `online`, `offline` or `unknown`, as of the first time that anyone asked.
    #[serde(default)]
    pub status: String,
    /// In bytes. Absent for a caller without `Sys.Audit` on the node.
    #[serde(default, rename = "maxmem", deserialize_with = "crate::lenient::optional")]
    pub memory_total: Option<u64>,
    /// The bytes of that in use, as of up to ten seconds before.
    #[serde(default, rename = "mem", deserialize_with = "crate::lenient::optional")]
    pub memory_used: Option<u64>,
}

impl Node {
    /// Whether the cluster listed it as online.
    pub fn is_online(&self) -> bool {
        self.status == "online"
    }

    /// Whether the cluster has lost it. A node whose statistics are stuck is `unknown`, and may well answer.
    pub fn is_offline(&self) -> bool {
        self.status == "offline"
    }
}

impl Client {
    /// The version of Proxmox VE. It is read once.
    pub async fn version(&self) -> Result<Version> {
        #[derive(Deserialize)]
        struct About {
            version: String,
        }
        let read = || async { Ok(Version::parse(&self.get::<About>(path!("version"), ()).await?.version)?) };
        self.shared.cluster.version.get_or_try_init(read).await.copied()
    }

    /// The names of the CPU models that a node offers to the caller. Custom ones begin with `custom-`.
    pub async fn cpu_models(&self, node: &str) -> Result<Vec<String>> {
        let models: Vec<serde_json::Value> = self.get(path!("nodes", node, "capabilities", "qemu", "cpu"), ()).await?;
        Ok(models.iter().filter_map(|model| model["name"].as_str().map(str::to_owned)).collect())
    }

    /// Whether the cluster listed the node as offline. A list that cannot be read proves nothing.
    pub async fn is_down(&self, node: &str) -> bool {
        self.nodes().await.is_ok_and(|nodes| nodes.iter().any(|other| other.name == node && other.is_offline()))
    }

    /// Each VNet that the caller may see, with its zone.
    pub async fn vnets(&self) -> Result<BTreeMap<String, String>> {
        let rows: Vec<serde_json::Value> = self.get(path!("cluster", "sdn", "vnets"), ()).await?;
        Ok(rows.iter().filter_map(|row| lenient::as_text(&row["vnet"]).zip(lenient::as_text(&row["zone"]))).collect())
    }

    /// The PCI mappings whose devices can follow a running VM, as far as the caller may see them.
    pub async fn live_migration_mappings(&self) -> Result<Vec<String>> {
        let rows: Vec<serde_json::Value> = self.get(path!("cluster", "mapping", "pci"), ()).await?;
        let capable = rows.iter().filter(|row| lenient::as_bool(&row["live-migration-capable"]) == Some(true));
        Ok(capable.filter_map(|row| lenient::as_text(&row["id"])).collect())
    }

    /// The nodes of each mapping that the caller may see. `family` is `pci`, `usb` or `dir`.
    pub async fn mapped_nodes(&self, family: &str) -> Result<std::collections::BTreeMap<String, Vec<String>>> {
        let rows: Vec<serde_json::Value> = self.get(path!("cluster", "mapping", family), ()).await?;
        let nodes = |row: &serde_json::Value| {
            let entries = row["map"].as_array().into_iter().flatten().filter_map(serde_json::Value::as_str);
            entries
                .flat_map(|entry| entry.split(','))
                .filter_map(|part| part.strip_prefix("node="))
                .map(str::to_owned)
                .collect()
        };
        Ok(rows.iter().filter_map(|row| Some((lenient::as_text(&row["id"])?, nodes(row)))).collect())
    }

    /// The cluster's nodes, sorted by name.
    pub async fn nodes(&self) -> Result<&[Node]> {
        let read = || async {
            let mut nodes: Vec<Node> = self.get(path!("nodes"), ()).await?;
            nodes.sort_by(|a, b| a.name.cmp(&b.name));
            Ok(nodes)
        };
        self.shared.cluster.nodes.get_or_try_init(read).await.map(Vec::as_slice)
    }
}
