//! The cluster's manager, which once a round works out the next state of each service.

use std::collections::BTreeMap;

use super::placement::{Preference, select_node};
use super::service::{Command, Exit, Phase, ResourceSettings, Service, all_wanted, set_wanted};
use crate::State;
use crate::guest::operations::power::power_off;
use crate::guest::{GuestKind, Id};

/// Proxmox gives up on a silent node after one minute, and gets its lock after two. A round takes ten seconds.
const ROUNDS_TO_FENCE: u32 = 6;
const ROUNDS_TO_RECOVER: u32 = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Disarmed {
    Freeze,
    Ignore,
}

#[derive(Default)]
pub struct Manager {
    pub services: BTreeMap<u32, Service>,
    /// The requests that were filed since the last round.
    pub commands: Vec<(u32, Command)>,
    pub disarmed: Option<Disarmed>,
    /// What `disarmed` becomes in the next round.
    pub asked_to_disarm: Option<Disarmed>,
    /// The time of the last round that had a service to look after.
    pub timestamp: Option<u64>,
    pub dropped_requests: u64,
    rounds_offline: BTreeMap<String, u32>,
}

impl Manager {
    pub fn node_state(&self, node: &str) -> &'static str {
        match self.rounds_offline.get(node) {
            None => "online",
            Some(_) if self.services.values().any(|other| other.node == node && other.phase == Phase::Fence) => "fence",
            Some(_) => "unknown",
        }
    }

    pub fn is_online(&self, node: &str) -> bool {
        !self.rounds_offline.contains_key(node)
    }

    fn is_offline_for(&self, node: &str, rounds: u32) -> bool {
        self.rounds_offline.get(node).is_some_and(|offline| *offline > rounds)
    }
}

pub fn round(state: &mut State) {
    let wanted = all_wanted(state);
    let manager = &mut state.ha.manager;
    for node in &state.nodes.members {
        if node.online {
            manager.rounds_offline.remove(&node.name);
        } else {
            *manager.rounds_offline.entry(node.name.clone()).or_default() += 1;
        }
    }
    if manager.disarmed.is_none() {
        manager.services.retain(|vmid, _| wanted.contains_key(vmid));
        for (vmid, wanted) in &wanted {
            manager.services.entry(*vmid).or_insert_with(|| Service::new(wanted));
        }
    }
    if !manager.services.is_empty() {
        manager.timestamp = Some(crate::cluster::now());
    }
    take_commands(manager, &wanted);
    let is_moving = |service: &Service| matches!(service.phase, Phase::Fence | Phase::Recovery) || service.is_moving();
    let is_armed = manager.disarmed.is_none();
    if !is_armed && !manager.services.values().any(is_moving) {
        return disarm(manager);
    }
    for (vmid, wanted) in &wanted {
        let Some(mut service) = state.ha.manager.services.remove(vmid) else { continue };
        while is_armed || is_moving(&service) {
            let phase = service.phase;
            advance(state, &mut service, wanted);
            if service.phase == phase {
                break;
            }
        }
        state.ha.manager.dropped_requests += std::mem::take(&mut service.dropped_requests);
        state.ha.manager.services.insert(*vmid, service);
    }
}

/// A command is only noted on its service, where the next one or a change of state erases it.
fn take_commands(manager: &mut Manager, wanted: &BTreeMap<u32, ResourceSettings>) {
    for (vmid, command) in std::mem::take(&mut manager.commands) {
        let is_possible = command.target().is_none_or(|node| manager.is_online(node));
        match manager.services.get_mut(&vmid) {
            Some(service) if is_possible && command.target() != Some(&service.node) => {
                service.dropped_requests += u64::from(service.command.replace(command).is_some());
            }
            _ => manager.dropped_requests += 1,
        }
    }
    if std::mem::replace(&mut manager.disarmed, manager.asked_to_disarm) == Some(Disarmed::Ignore) {
        // The guests may have been moved by hand.
        for (service, wanted) in manager.services.iter_mut().filter_map(|(vmid, it)| Some((it, wanted.get(vmid)?))) {
            service.node.clone_from(&wanted.id.node);
        }
    }
}

fn disarm(manager: &mut Manager) {
    for service in manager.services.values_mut() {
        manager.dropped_requests += u64::from(service.command.take().is_some());
        if manager.disarmed == Some(Disarmed::Freeze) && !matches!(service.phase, Phase::Freeze | Phase::Error) {
            service.enter(Phase::Freeze);
        }
    }
}

fn advance(state: &mut State, service: &mut Service, wanted: &ResourceSettings) {
    let is_node_lost = state.ha.manager.is_offline_for(&service.node, ROUNDS_TO_FENCE);
    let at_rest = if wanted.is_started() { Phase::Started } else { Phase::RequestStop };
    match service.phase {
        Phase::Stopped => when_stopped(service, wanted, is_node_lost),
        Phase::Started if is_node_lost => service.enter(Phase::Fence),
        Phase::Started if state.ha.manager.is_online(&service.node) => when_started(state, service, wanted),
        Phase::RequestStart => {
            let rebalances = state.datacenter.options.rebalances_on_start();
            let best = select_node(state, service, wanted, Preference::Best);
            match best.filter(|node| rebalances && *node != service.node) {
                Some(node) => service.move_to(Phase::RequestStartBalance, node),
                None => service.enter(Phase::Started),
            }
        }
        Phase::RequestStop | Phase::Migrate | Phase::Relocate | Phase::RequestStartBalance => {
            match (service.outcome(state.ha.steering.lag_in_reads), service.target.clone()) {
                (None, _) if is_node_lost => service.enter(Phase::Fence),
                (None, _) => {}
                (Some(Exit::Success), None) => service.enter(Phase::Stopped),
                (Some(_), None) | (Some(Exit::WrongNode), _) => service.enter(Phase::Error),
                (Some(Exit::Success), Some(target)) => {
                    service.node = target;
                    service.enter(at_rest);
                }
                (Some(_), Some(_)) => service.enter(at_rest),
            }
        }
        Phase::Fence if is_node_lost && !state.ha.manager.is_offline_for(&service.node, ROUNDS_TO_RECOVER) => {}
        Phase::Fence => {
            power_off(state, &wanted.id, false);
            service.enter(Phase::Recovery);
        }
        Phase::Recovery => match select_node(state, service, wanted, Preference::Best) {
            Some(node) => {
                steal(state, &wanted.id, &node);
                service.node = node;
                service.enter(at_rest);
            }
            None if wanted.state == "disabled" => service.enter(Phase::Stopped),
            None => {}
        },
        Phase::Freeze => service.enter(at_rest),
        Phase::Error if wanted.state == "disabled" => {
            service.failed_nodes.clear();
            service.enter(Phase::Stopped);
        }
        Phase::Started | Phase::Error => {}
    }
}

/// Only the configuration moves, so a guest with local disks will not start.
fn steal(state: &mut State, id: &Id, node: &str) {
    if let Ok(guest) = id.get_mut(state) {
        guest.config.current.remove("lock");
        guest.id.node = node.to_owned();
    }
}

fn when_stopped(service: &mut Service, wanted: &ResourceSettings, is_node_lost: bool) {
    match service.command.take() {
        Some(Command::Move(phase, node)) => service.move_to(phase, node),
        _ if wanted.state == "disabled" => {}
        _ if is_node_lost => service.enter(Phase::Fence),
        _ if wanted.is_started() => service.enter(Phase::RequestStart),
        _ => {}
    }
}

fn when_started(state: &mut State, service: &mut Service, wanted: &ResourceSettings) {
    if !wanted.is_started() {
        return service.enter(Phase::RequestStop);
    }
    match service.command.take() {
        Some(Command::Move(phase, node)) => service.move_to(phase, node),
        Some(Command::Stop { timeout }) => {
            service.enter(Phase::RequestStop);
            service.timeout = Some(timeout);
            set_wanted(state, &wanted.id, "stopped");
        }
        None => keep_running(state, service, wanted),
    }
}

fn keep_running(state: &State, service: &mut Service, wanted: &ResourceSettings) {
    let mut preference = Preference::Stay;
    match service.exit.take() {
        None => {}
        Some(Exit::Success) => {
            service.failed_nodes.clear();
            service.is_running = true;
        }
        Some(exit) => {
            service.is_running = false;
            service.failed_nodes.push(service.node.clone());
            if exit == Exit::Died || service.failed_nodes.len() > wanted.max_relocate {
                return service.enter(Phase::Error);
            }
            preference = Preference::Next;
        }
    }
    if let Some(node) = select_node(state, service, wanted, preference).filter(|node| *node != service.node) {
        service.move_to(if wanted.id.kind == GuestKind::Qemu { Phase::Migrate } else { Phase::Relocate }, node);
    }
}
