//! What the HA manager shows of a guest and of itself.

use std::fmt;

use serde_json::Value;

use super::GuestKind;
use crate::{Client, Guest, Params, Result, lenient, path};

/// The manager's view of a guest, which trails the guest itself by a round or two.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HaState {
    /// The manager has not taken the guest on yet.
    Queued,
    /// The guest runs, or the manager is trying to start it.
    Started,
    /// The guest is off, as it should be.
    Stopped,
    /// A state on the way to another, such as `request_stop` or `migrate`. A request that comes now is lost.
    Busy(String),
    /// The manager leaves the guest alone until HA is armed again, or its node is back from a restart.
    Frozen,
    /// The manager has given up, and refuses requests.
    Error,
}

impl HaState {
    pub(super) fn of(ha: &Value) -> Option<Self> {
        ha.get("managed").and_then(lenient::as_bool)?.then(|| match ha.get("state").and_then(Value::as_str) {
            None => Self::Queued,
            Some("started") => Self::Started,
            Some("stopped") => Self::Stopped,
            Some("freeze") => Self::Frozen,
            Some("error") => Self::Error,
            Some(other) => Self::Busy(other.to_owned()),
        })
    }
}

/// Proxmox's word for it.
impl fmt::Display for HaState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Queued => "queued",
            Self::Started => "started",
            Self::Stopped => "stopped",
            Self::Busy(word) => word,
            Self::Frozen => "freeze",
            Self::Error => "error",
        })
    }
}

impl Guest {
    /// Its name as an HA resource, such as `vm:100`.
    pub fn ha_id(&self) -> String {
        format!("{}:{}", if self.kind == GuestKind::Vm { "vm" } else { "ct" }, self.vmid)
    }
}

impl Client {
    /// Needs `Sys.Audit` on `/`.
    pub async fn is_ha_disarmed(&self) -> Result<bool> {
        let entries: Vec<Value> = self.get(path!("cluster", "ha", "status", "current"), ()).await?;
        Ok(entries.iter().filter_map(|entry| entry.get("armed-state")?.as_str()).any(|word| word.starts_with("disarm")))
    }

    /// The state that keeps the HA manager from moving guests to a node, such as `offline` or `maintenance`.
    pub async fn ha_obstacle_on(&self, node: &str) -> Result<Option<String>> {
        let nodes: Vec<Value> = self.get(path!("cluster", "resources"), Params::new().with("type", "node")).await?;
        let Some(entry) = nodes.iter().find(|entry| entry["node"] == node) else { return Ok(None) };
        let offline = entry["status"].as_str().filter(|word| *word == "offline");
        Ok(offline.or(entry["hastate"].as_str().filter(|word| *word != "online")).map(str::to_owned))
    }
}
