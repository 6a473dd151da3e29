//! Asking a VM's guest agent for its addresses.
//!
//! A question that the agent does not answer blocks one of the node's three API workers for three seconds. So only two
//! are ever open per node, and a wait asks less and less often. Running out of time is a result here and not an error:
//! the VM is fine, and the caller needs to know what was seen in order to say what to do.

use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};

use serde_json::Value;
use tokio::sync::Semaphore;

use super::Whereabouts;
#[allow(deprecated)]
pub use crate::deprecated::Agents;
use crate::{Deadline, Error, Guest, Subject};

const OPEN_QUESTIONS_PER_NODE: usize = 2;

/// A network interface inside a guest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    /// The guest's name for it, such as `eth0`.
    pub name: String,
    /// In upper case.
    pub mac: String,
    /// Its addresses, in the guest's order.
    pub addresses: Vec<IpAddr>,
}

impl Interface {
    /// Reads an entry of an agent's or a container's list, in which any field may be missing.
    pub fn from_json(entry: &Value) -> Self {
        let text = |object: &Value, field: &str| object.get(field).and_then(Value::as_str).unwrap_or("").to_owned();
        // Windows appends the zone to a link-local address.
        let address = |entry: &Value| text(entry, "ip-address").split('%').next()?.parse().ok();
        let addresses = entry.get("ip-addresses").and_then(Value::as_array).into_iter().flatten();
        Self {
            name: text(entry, "name"),
            mac: text(entry, "hardware-address").to_uppercase(),
            addresses: addresses.filter_map(address).collect(),
        }
    }
}

/// Whether another machine could reach the guest at this address.
pub fn is_reachable(address: &IpAddr) -> bool {
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    !(is_link_local || address.is_loopback() || address.is_unspecified() || address.is_multicast())
}

/// What came of asking an agent for its interfaces.
#[derive(Clone, Debug)]
pub enum Answer {
    /// The agent's list, in its own order.
    Interfaces(Vec<Interface>),
    /// The agent is not there, not yet, or not any more.
    Silence,
    /// Asking again would not help.
    Forbidden(Error),
}

impl Guest {
    /// A running container's interfaces, as its node sees them. The call is not repeated.
    pub async fn container_interfaces(&self) -> crate::Result<Vec<Interface>> {
        let listed: Vec<Value> = self.client.get_once(self.path("interfaces"), ()).await?;
        Ok(listed.iter().map(Interface::from_json).collect())
    }

    /// Asks a VM's agent once for its interfaces.
    pub async fn ask_agent(&self) -> Answer {
        self.try_asking().await.unwrap_or(Answer::Silence)
    }

    /// `None` if the VM is not on that node.
    async fn try_asking(&self) -> Option<Answer> {
        match self.in_turn(self.client.get_once::<Value>(self.path("agent/network-get-interfaces"), ())).await {
            Ok(reply) => Some(match reply.get("result").and_then(Value::as_array) {
                Some(entries) => Answer::Interfaces(entries.iter().map(Interface::from_json).collect()),
                None => Answer::Silence,
            }),
            Err(error @ Error::Permission { .. }) => Some(Answer::Forbidden(error)),
            Err(error) => {
                tracing::debug!(%error, "the guest agent did not answer");
                (!error.is_not_found(Subject::Guest)).then_some(Answer::Silence)
            }
        }
    }

    /// The same for a VM that may have moved, whose new node it notes.
    async fn ask_wherever(vm: &Mutex<Guest>) -> Answer {
        let here = vm.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let answer = here.try_asking().await;
        if answer.is_none()
            && let Ok(Whereabouts::On(node)) = here.whereabouts().await
        {
            vm.lock().unwrap_or_else(PoisonError::into_inner).node = node;
        }
        answer.unwrap_or(Answer::Silence)
    }

    /// Asks until `is_ready`, through reboots and moves of the guest. At the deadline, or when interrupted, gives the
    /// last list that it saw.
    pub async fn wait_for_agent(&self, deadline: Deadline, is_ready: impl Fn(&[Interface]) -> bool) -> Answer {
        let (last_seen, address) = (Mutex::new(Answer::Silence), Mutex::new(self.clone()));
        let probe = || async {
            Ok(match Self::ask_wherever(&address).await {
                Answer::Silence => None,
                Answer::Interfaces(interfaces) if !is_ready(&interfaces) => {
                    *last_seen.lock().unwrap_or_else(PoisonError::into_inner) = Answer::Interfaces(interfaces);
                    None
                }
                answer => Some(answer),
            })
        };
        let answer = self.client.poll(deadline, "the guest agent", probe).await;
        answer.unwrap_or_else(|_| last_seen.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    pub(super) async fn in_turn<T>(&self, question: impl Future<Output = T>) -> T {
        // An agent takes one connection, and a second would spend its few seconds waiting.
        let _line = self.client.shared.agent_lines.get(self.vmid).lock_owned().await;
        let questions =
            self.client.shared.agent_questions.get_or(self.node.clone(), || Semaphore::new(OPEN_QUESTIONS_PER_NODE));
        let _permit = questions.acquire().await;
        question.await
    }
}
