//! A container's file under `/etc/pve`, where the `lxc.*` lines are edited by hand.

use crate::State;
use crate::guest::{GuestKind, Id};

/// The container whose file is at `path` on one of `nodes`.
fn owner(state: &State, nodes: &[String], path: &str) -> Option<Id> {
    let vmid = path.strip_prefix("/etc/pve/lxc/")?.strip_suffix(".conf")?.parse().ok()?;
    let id = &state.guests.get(vmid)?.id;
    (id.kind == GuestKind::Lxc && nodes.contains(&id.node)).then(|| id.clone())
}

pub fn read(state: &State, nodes: &[String], path: &str) -> Option<String> {
    Some(owner(state, nodes, path)?.get(state).ok()?.config.text())
}

/// Lines after the first section header belong to a snapshot or to what is pending, and have no effect.
pub fn write(state: &mut State, nodes: &[String], path: &str, text: &str) -> Option<()> {
    let lines = text.lines().take_while(|line| !line.starts_with('[')).filter(|line| line.starts_with("lxc."));
    let pairs = lines.filter_map(|line| line.split_once([':', '=']));
    let raw = pairs.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect();
    owner(state, nodes, path)?.edit(state, |config| config.raw = raw).ok()
}
