//! Asking the manager for something. A request that is taken has not been carried out, and may never be.

use serde_json::{Value, json};

use super::manager::Disarmed;
use super::service::{Command, Phase, ResourceSettings, set_wanted};
use super::{MODIFY, SID, sid, sid_of, vmid_in};
use crate::api::{Call, Router};
use crate::guest::Id;
use crate::schema::{formats, req};
use crate::{Result, State, Version, fail, task};

/// What a call to a guest turns into when HA manages it.
pub enum Request {
    Start,
    Stop { timeout: u64 },
    Migrate { node: String },
}

pub fn routes(router: &mut Router) {
    let moves = [
        ("/cluster/ha/resources/{sid}/migrate", Phase::Migrate),
        ("/cluster/ha/resources/{sid}/relocate", Phase::Relocate),
    ];
    for (path, phase) in moves {
        let route = router.post(path, MODIFY).params(SID).params(&[req("node", formats::NODE)]);
        route.run(move |state, call| request_move(state, call, phase));
    }
}

/// Whether calls to the guest go through the manager.
pub fn is_managed(state: &State, vmid: u32) -> bool {
    let wanted = state.guests.get(vmid).and_then(|guest| ResourceSettings::of(state, guest));
    wanted.is_some_and(|wanted| wanted.state != "ignored") && state.ha.manager.disarmed != Some(Disarmed::Ignore)
}

pub fn check_not_in_error(state: &State, vmid: u32) -> Result<()> {
    match state.ha.manager.services.get(&vmid) {
        Some(service) if service.phase == Phase::Error && is_managed(state, vmid) => {
            fail!("service '{}' in error state, must be disabled and fixed first", service.sid)
        }
        _ => Ok(()),
    }
}

fn request_move(state: &mut State, call: &Call, phase: Phase) -> Result<Value> {
    let (sid, node) = (sid(state, call)?, call.params.text("node"));
    if !is_managed(state, vmid_in(&sid)) {
        fail!("resource '{sid}' is not HA managed");
    }
    check_not_in_error(state, vmid_in(&sid))?;
    state.ha.manager.commands.push((vmid_in(&sid), Command::Move(phase, node.to_owned())));
    Ok(if state.version >= Version::V9 { json!({ "sid": sid, "requested-node": node }) } else { Value::Null })
}

impl Request {
    /// Starts the task that files it.
    pub fn spawn(self, state: &mut State, call: &Call, id: Id) -> String {
        let sid = sid_of(&id);
        let (kind, line, command) = match &self {
            Self::Start => ("hastart", format!("start for {id}"), format!("set {sid} --state started")),
            Self::Stop { timeout } => ("hastop", format!("stop for {id}"), format!("crm-command stop {sid} {timeout}")),
            Self::Migrate { node } => {
                ("hamigrate", format!("migration for {id} to node {node}"), format!("migrate {sid} {node}"))
            }
        };
        task::spawn(state, call, kind, id.vmid, move |task| async move {
            task.log(format!("Requesting HA {line}"));
            task.work().await?;
            if let Err(error) = task.cluster.with(|state| self.file(state, &id)) {
                task.log(error.to_string());
                fail!("command 'ha-manager {command}' failed: exit code 255");
            }
            Ok(())
        })
    }

    fn file(self, state: &mut State, id: &Id) -> Result<()> {
        state.nodes.check_quorum()?;
        check_not_in_error(state, id.vmid)?;
        state.ha.steering.note_request();
        match self {
            Self::Start => set_wanted(state, id, "started"),
            Self::Stop { timeout } => state.ha.manager.commands.push((id.vmid, Command::Stop { timeout })),
            Self::Migrate { node } => state.ha.manager.commands.push((id.vmid, Command::Move(Phase::Migrate, node))),
        }
        Ok(())
    }
}
