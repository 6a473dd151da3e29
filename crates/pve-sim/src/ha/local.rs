//! Each node's local manager, which runs the ordinary tasks that a service's state calls for.

use serde_json::{Value, json};

use super::service::{Exit, Phase, ResourceSettings, Service};
use crate::access::Caller;
use crate::api::{Call, Params};
use crate::guest::operations::{migrate, power};
use crate::guest::{GuestKind, Id};
use crate::{Cluster, Result, State};

struct Job {
    cluster: Cluster,
    /// The guest on the node that the manager takes it to be on.
    id: Id,
    phase: Phase,
    uid: u64,
    target: Option<String>,
    timeout: Option<u64>,
}

/// Starts the work that is due. A node does one thing at a time for a service, and each thing once.
pub fn round(state: &mut State, cluster: &Cluster) {
    if state.ha.manager.disarmed.is_some() && !state.ha.manager.services.values().any(Service::is_moving) {
        return;
    }
    for (vmid, service) in &state.ha.manager.services {
        let has_work = match service.phase {
            Phase::RequestStart | Phase::Fence | Phase::Recovery | Phase::Freeze | Phase::Error => false,
            Phase::Stopped => true,
            _ => service.exit.is_none(),
        };
        let is_up = state.nodes.get(&service.node).is_ok_and(|node| node.online);
        let Some(guest) = state.guests.get(*vmid).filter(|_| has_work && is_up) else { continue };
        if state.ha.at_work.insert(*vmid) {
            let Service { phase, uid, timeout, .. } = *service;
            let id = Id { node: service.node.clone(), ..guest.id.clone() };
            tokio::spawn(
                Job { cluster: cluster.clone(), id, phase, uid, target: service.target.clone(), timeout }.run(),
            );
        }
    }
}

impl Job {
    async fn run(self) {
        let exit = self.work().await.unwrap_or(Exit::Died);
        let state = &mut *self.cluster.state();
        state.ha.at_work.remove(&self.id.vmid);
        let wanted = state.guests.get(self.id.vmid).and_then(|guest| ResourceSettings::of(state, guest));
        let service = state.ha.manager.services.get_mut(&self.id.vmid).filter(|service| service.uid == self.uid);
        let (Some(service), Some(wanted)) = (service, wanted) else { return };
        if self.phase == Phase::Started && exit == Exit::Failed && service.restarts < wanted.max_restart {
            service.restarts += 1;
        } else {
            (service.exit, service.restarts) = (Some(exit), 0);
        }
    }

    async fn work(&self) -> Result<Exit> {
        if !self.is_here() {
            return Ok(Exit::WrongNode);
        }
        let is_done = match (self.phase, &self.target) {
            (Phase::RequestStartBalance, _) if self.is_running() => return Ok(Exit::Ignored),
            (_, Some(target)) => {
                let is_live = self.phase == Phase::Migrate && self.id.kind == GuestKind::Qemu;
                if !is_live {
                    self.shut_down().await?;
                }
                let params = json!({ "target": target, "online": is_live, "force": true, "with-local-disks": true });
                self.task(params, migrate::migrate_directly).await?;
                !self.is_here()
            }
            (Phase::Started, None) => {
                if !self.is_running() {
                    self.task(Value::Null, |state, call, id| Ok(power::spawn_start(state, call, id))).await?;
                }
                self.is_running()
            }
            _ => {
                self.shut_down().await?;
                !self.is_running()
            }
        };
        Ok(if is_done { Exit::Success } else { Exit::Failed })
    }

    /// A VM that outlasts the timeout loses its power. A container is left running.
    async fn shut_down(&self) -> Result<()> {
        match self.timeout.unwrap_or(60) {
            _ if !self.is_running() => Ok(()),
            0 => self.task(Value::Null, |state, call, id| Ok(power::spawn_stop(state, call, id))).await,
            timeout => {
                let params = json!({ "timeout": timeout, "forceStop": self.id.kind == GuestKind::Qemu });
                self.task(params, |state, call, id| Ok(power::spawn_shutdown(state, call, id))).await
            }
        }
    }

    /// Runs a task as root. Only the look at the guest afterwards counts, and not how the task ends.
    async fn task(&self, params: Value, spawn: fn(&mut State, &Call, Id) -> Result<String>) -> Result<()> {
        let (cluster, node, params) = (self.cluster.clone(), self.id.node.clone(), Params::from_json(&params));
        let call = Call { cluster, caller: Caller::root(), node, params, upload: None, task_fault: None };
        let upid = self.cluster.with(|state| spawn(state, &call, self.id.clone()))?;
        self.cluster.wait_for_task(&upid).await.ok();
        Ok(())
    }

    fn is_here(&self) -> bool {
        self.cluster.with(|state| self.id.get(state).is_ok())
    }

    fn is_running(&self) -> bool {
        self.cluster.with(|state| self.id.is_running(state))
    }
}
