//! One guest in the manager's care: what is wanted of it, and how far that has got.

use std::collections::BTreeMap;

use serde::Serialize;

use super::sid_of;
use crate::State;
use crate::guest::{Guest, Id};
use crate::section::{Section, text};

/// What Proxmox calls the state of a service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Stopped,
    RequestStop,
    RequestStart,
    RequestStartBalance,
    Started,
    Migrate,
    Relocate,
    Fence,
    Recovery,
    Freeze,
    Error,
}

pub enum Command {
    /// A timeout of zero cuts the power.
    Stop { timeout: u64 },
    /// The phase is `Migrate` or `Relocate`.
    Move(Phase, String),
}

impl Command {
    pub fn target(&self) -> Option<&str> {
        match self {
            Self::Stop { .. } => None,
            Self::Move(_, node) => Some(node),
        }
    }
}

/// How a node's work on a service ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success,
    /// The task ran, and the guest is not as it should be.
    Failed,
    /// The call was refused before it had a task.
    Died,
    WrongNode,
    /// A guest that runs already is not rebalanced.
    Ignored,
}

pub struct Service {
    pub sid: String,
    pub phase: Phase,
    pub node: String,
    pub target: Option<String>,
    pub timeout: Option<u64>,
    pub command: Option<Command>,
    pub failed_nodes: Vec<String>,
    /// Whether the node has confirmed a start.
    pub is_running: bool,
    /// Tells one stay in a phase from the next, so that a late result is not taken for the new one's.
    pub uid: u64,
    pub exit: Option<Exit>,
    pub reads_since_exit: u32,
    pub restarts: usize,
    pub dropped_requests: u64,
}

impl Service {
    pub fn new(wanted: &ResourceSettings) -> Self {
        Self {
            sid: sid_of(&wanted.id),
            phase: if wanted.is_started() { Phase::RequestStart } else { Phase::RequestStop },
            node: wanted.id.node.clone(),
            target: None,
            timeout: None,
            command: None,
            failed_nodes: Vec::new(),
            is_running: false,
            uid: fastrand::u64(..),
            exit: None,
            reads_since_exit: 0,
            restarts: 0,
            dropped_requests: 0,
        }
    }

    /// A change of state erases all that was noted on the service, a request that is still waiting included.
    pub fn enter(&mut self, phase: Phase) {
        self.dropped_requests += u64::from(self.command.take().is_some());
        (self.phase, self.uid, self.is_running, self.reads_since_exit) = (phase, fastrand::u64(..), false, 0);
        (self.target, self.timeout, self.exit) = (None, None, None);
    }

    pub fn move_to(&mut self, phase: Phase, node: String) {
        self.enter(phase);
        self.target = Some(node);
    }

    pub fn is_moving(&self) -> bool {
        matches!(self.phase, Phase::Migrate | Phase::Relocate)
    }

    /// The node's result, which is kept from the manager for `lag` reads of the status or until a request comes.
    pub fn outcome(&self, lag: u32) -> Option<Exit> {
        self.exit.filter(|_| self.reads_since_exit >= lag || self.command.is_some())
    }
}

/// A resource's settings, with their defaults.
pub struct ResourceSettings {
    pub id: Id,
    pub state: String,
    pub group: String,
    pub fails_back: bool,
    pub max_restart: usize,
    pub max_relocate: usize,
}

/// A number or a flag, which a section may hold as text.
pub fn number(section: &Section, key: &str) -> Option<usize> {
    section.get(key)?.to_string().trim_matches('"').parse().ok()
}

impl ResourceSettings {
    /// A guest that is `ha_managed` by its script has default settings, and no entry in the list of resources.
    pub fn of(state: &State, guest: &Guest) -> Option<Self> {
        let (vmid, unlisted) = (guest.id.vmid, Section::new());
        if !state.guests.is_ha_managed(vmid) {
            return None;
        }
        let resource = state.ha.resources.get(&sid_of(&guest.id));
        let wanted = match resource.map(|resource| text(resource, "state")) {
            Some("" | "enabled") => "started",
            Some(wanted) => wanted,
            None => state.ha.unlisted.get(&vmid).copied().unwrap_or(as_it_is(guest)),
        };
        let resource = resource.unwrap_or(&unlisted);
        Some(Self {
            id: guest.id.clone(),
            state: wanted.to_owned(),
            group: text(resource, "group").to_owned(),
            fails_back: number(resource, "failback") != Some(0),
            max_restart: number(resource, "max_restart").unwrap_or(1),
            max_relocate: number(resource, "max_relocate").unwrap_or(1),
        })
    }

    pub fn is_started(&self) -> bool {
        self.state == "started"
    }
}

fn as_it_is(guest: &Guest) -> &'static str {
    if guest.run.is_some() { "started" } else { "stopped" }
}

/// The resources that are not ignored, by vmid. A scripted guest is wanted as it is when it is first seen here.
pub fn all_wanted(state: &mut State) -> BTreeMap<u32, ResourceSettings> {
    state.ha.unlisted.retain(|vmid, _| state.guests.is_ha_managed(*vmid));
    for guest in state.guests.iter().filter(|guest| state.guests.is_ha_managed(guest.id.vmid)) {
        state.ha.unlisted.entry(guest.id.vmid).or_insert(as_it_is(guest));
    }
    let all = state.guests.iter().filter_map(|guest| ResourceSettings::of(state, guest));
    all.filter(|wanted| wanted.state != "ignored").map(|wanted| (wanted.id.vmid, wanted)).collect()
}

/// Starts and stops are written into the resource.
pub fn set_wanted(state: &mut State, id: &Id, wanted: &'static str) {
    state.ha.unlisted.insert(id.vmid, wanted);
    if let Some(resource) = state.ha.resources.get_mut(&sid_of(id)) {
        resource.insert("state".to_owned(), wanted.into());
    }
}
