//! Asking a VM's guest agent for its addresses.
//!
//! A question that the agent does not answer blocks one of the node's three API workers for three seconds. So only two
//! are ever open per node, and a wait asks less and less often. Running out of time is a result here and not an error:
//! the VM is fine, and the caller needs to know what was seen in order to say what to do.

use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};

use serde_json::Value;
use tokio::sync::Semaphore;

use super::{Guest, Whereabouts};
use crate::{Deadline, Error, PerKey};

const OPEN_QUESTIONS_PER_NODE: usize = 2;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    pub name: String,
    /// In upper case.
    pub mac: String,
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

#[derive(Clone, Debug)]
pub enum Answer {
    Interfaces(Vec<Interface>),
    /// The agent is not there, not yet, or not any more.
    Silence,
    /// Asking again would not help.
    Forbidden(Error),
}

#[derive(Default)]
pub struct Agents {
    open_questions: PerKey<String, Semaphore>,
}

impl Agents {
    /// Asks once.
    pub async fn ask(&self, vm: &Guest) -> Answer {
        self.try_asking(vm).await.unwrap_or(Answer::Silence)
    }

    /// `None` if the VM is not on that node.
    async fn try_asking(&self, vm: &Guest) -> Option<Answer> {
        match self.in_turn(vm, vm.client.get_once::<Value>(vm.path("agent/network-get-interfaces"), ())).await {
            Ok(reply) => Some(match reply.get("result").and_then(Value::as_array) {
                Some(entries) => Answer::Interfaces(entries.iter().map(Interface::from_json).collect()),
                None => Answer::Silence,
            }),
            Err(error @ Error::Permission { .. }) => Some(Answer::Forbidden(error)),
            Err(error) => {
                tracing::debug!(%error, "the guest agent did not answer");
                (!error.says("Configuration file 'nodes/")).then_some(Answer::Silence)
            }
        }
    }

    /// The same for a VM that may have moved, whose new node it notes.
    async fn ask_wherever(&self, vm: &Mutex<Guest>) -> Answer {
        let here = vm.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let answer = self.try_asking(&here).await;
        if answer.is_none()
            && let Ok(Whereabouts::On(node)) = here.whereabouts().await
        {
            vm.lock().unwrap_or_else(PoisonError::into_inner).node = node;
        }
        answer.unwrap_or(Answer::Silence)
    }

    /// Asks until `is_ready`, through reboots and moves of the guest. At the deadline, or when interrupted, gives the
    /// last list that it saw.
    pub async fn wait(&self, vm: &Guest, deadline: Deadline, is_ready: impl Fn(&[Interface]) -> bool) -> Answer {
        let (last_seen, address) = (Mutex::new(Answer::Silence), Mutex::new(vm.clone()));
        let probe = || async {
            Ok(match self.ask_wherever(&address).await {
                Answer::Silence => None,
                Answer::Interfaces(interfaces) if !is_ready(&interfaces) => {
                    *last_seen.lock().unwrap_or_else(PoisonError::into_inner) = Answer::Interfaces(interfaces);
                    None
                }
                answer => Some(answer),
            })
        };
        let answer = vm.client.poll(deadline, "the guest agent", probe).await;
        answer.unwrap_or_else(|_| last_seen.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    pub(super) async fn in_turn<T>(&self, vm: &Guest, question: impl Future<Output = T>) -> T {
        let questions = self.open_questions.get_or(vm.node.clone(), || Semaphore::new(OPEN_QUESTIONS_PER_NODE));
        let _permit = questions.acquire().await;
        question.await
    }
}
