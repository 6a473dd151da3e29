//! Choosing a node for a service, by its group or rule and by how many services each node has.

use std::collections::BTreeMap;

use super::service::{Phase, ResourceSettings, Service, number};
use crate::State;
use crate::schema::split_list;
use crate::section::text;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Preference {
    /// The present node, unless a rule prefers another.
    Stay,
    Best,
    /// A node on which the start has not failed yet.
    Next,
}

/// The nodes that are up and may run the service, each with its priority. Tells too whether it fails back.
fn candidates<'a>(state: &'a State, service: &Service, wanted: &ResourceSettings) -> (BTreeMap<&'a str, i64>, bool) {
    let rule = state.ha.rules.values().find(|rule| {
        let is_in_force = text(rule, "type") == "node-affinity" && number(rule, "disable") != Some(1);
        is_in_force && split_list(text(rule, "resources")).any(|sid| sid == service.sid)
    });
    let affinity = rule.or(state.ha.groups.get(&wanted.group));
    let is_on = |key| affinity.is_some_and(|affinity| number(affinity, key) == Some(1));
    let others = state.nodes.members.iter().filter(|_| !is_on("strict") && !is_on("restricted"));
    let mut nodes: BTreeMap<_, _> = others.map(|node| (node.name.as_str(), -1)).collect();
    for entry in affinity.into_iter().flat_map(|affinity| split_list(text(affinity, "nodes"))) {
        let (node, priority) = entry.split_once(':').unwrap_or((entry, ""));
        nodes.insert(node, priority.parse().unwrap_or(0));
    }
    nodes.retain(|node, _| state.nodes.get(node).is_ok() && state.ha.manager.is_online(node));
    (nodes, wanted.fails_back && !is_on("nofailback"))
}

fn load(state: &State, node: &str) -> usize {
    let is_here = |other: &&Service| match other.phase {
        Phase::Stopped | Phase::RequestStart => false,
        Phase::RequestStartBalance => other.target.as_deref() == Some(node),
        _ => other.node == node || other.target.as_deref() == Some(node),
    };
    state.ha.manager.services.values().filter(is_here).count()
}

pub fn select_node(
    state: &State,
    service: &Service,
    wanted: &ResourceSettings,
    preference: Preference,
) -> Option<String> {
    let (allowed, fails_back) = candidates(state, service, wanted);
    let (top, here) = (allowed.values().max()?, service.node.as_str());
    if preference == Preference::Stay && allowed.get(here).is_some_and(|priority| priority == top || !fails_back) {
        return Some(here.to_owned());
    }
    let has_failed = |node: &str| preference == Preference::Next && service.failed_nodes.iter().any(|it| it == node);
    let preferred = allowed.iter().filter(|(node, priority)| *priority == top && !has_failed(node));
    preferred.map(|(node, _)| *node).min_by_key(|node| load(state, node)).map(str::to_owned)
}
