//! Starting and stopping, and the requests that end before the guest has done as asked.

use std::time::Duration;

use crate::access::Caller;
use crate::api::{Call, Params};
use crate::guest::checks::check_hookscript;
use crate::guest::config::option;
use crate::guest::rights::check_root_options;
use crate::guest::system::RunningSystem;
use crate::guest::{GuestKind, Id};
use crate::ha::requests::{Request, is_managed};
use crate::schema::{BOOL, Param, int_from, opt};
use crate::task::{Task, pause};
use crate::{ApiError, Cluster, Result, State, fail, lxc, qemu};

pub const SKIP_LOCK: Param = opt("skiplock", BOOL);
pub const TIMEOUT: Param = opt("timeout", int_from(0));

/// Runs `action` a moment after the call has ended, as root, with nobody waiting for it.
pub fn follow_up(call: &Call, params: Params, action: impl FnOnce(&mut State, &Call) + Send + 'static) {
    let call = Call { caller: Caller::root(), params, task_fault: None, ..call.clone() };
    tokio::spawn(async move {
        pause(call.cluster.with(|state| state.settings.follow_up)).await;
        action(&mut call.cluster.state(), &call);
    });
}

pub fn start(state: &mut State, call: &Call, id: Id) -> Result<String> {
    check_root_options(call, &["skiplock", "stateuri", "migratedfrom", "force-cpu", "targetstorage"])?;
    if id.kind == GuestKind::Lxc && id.is_running(state) {
        fail!("{id} already running");
    }
    state.nodes.check_quorum()?;
    if is_managed(state, id.vmid) {
        return Ok(Request::Start.spawn(state, call, id));
    }
    Ok(spawn_start(state, call, id))
}

pub fn spawn_start(state: &mut State, call: &Call, id: Id) -> String {
    let kind = id.kind.task("start");
    id.spawn_locked(state, call, &kind, |task, call, id| async move { boot(&task, &call, &id).await })
}

/// The start that `start=1` asks for: a task of its own, which its caller neither waits for nor hears of.
pub fn start_unawaited(state: &mut State, call: &Call, id: Id) {
    let (call, delay) = (Call { task_fault: None, ..call.clone() }, state.settings.follow_up);
    if is_managed(state, id.vmid) {
        return drop(Request::Start.spawn(state, &call, id));
    }
    let kind = id.kind.task("start");
    id.spawn_locked(state, &call, &kind, move |task, call, id| async move {
        task.sleep(delay).await?;
        boot(&task, &call, &id).await
    });
}

/// Starts a guest whose file lock is held.
pub async fn boot(task: &Task, call: &Call, id: &Id) -> Result<()> {
    let script = task.cluster.with(|state| {
        if id.get(state)?.config.flag("template") {
            fail!("you can't start a {} if it's a template", id.kind.pick("vm", "CT"));
        }
        let is_hibernated = id.get(state)?.config.get("lock") == Some("suspended");
        let config = id.load_unless_locked(state, is_hibernated || call.params.flag("skiplock"))?;
        if id.is_running(state) {
            fail!("{id} already running");
        }
        if let Some(script) = config.get("hookscript") {
            let prefix = format!("hookscript error for {} on pre-start: ", id.vmid);
            check_hookscript(state, &id.node, script).map_err(|error| error.prefixed(&prefix))?;
        }
        Ok(state.guests.script(id.vmid).clone())
    })?;
    take_pending(task, id).await;
    match id.kind {
        GuestKind::Qemu => qemu::running::launch::prepare(task, id)?,
        GuestKind::Lxc => lxc::power::prepare(task, id)?,
    }
    task.work().await?;
    if let Some(error) = script.start_error {
        fail!("{error}");
    }
    let mut state = task.cluster.state();
    let user_data = qemu::inside::user_data::UserData::found_by(&state, id.get(&state)?);
    let guest = id.get_mut(&mut state)?;
    let ip_configs = guest.cloud_init.as_ref().map(|image| image.ip_configs.clone()).unwrap_or_default();
    guest.run = Some(RunningSystem::new(ip_configs, user_data));
    guest.counters.starts += 1;
    Ok(())
}

/// Ends the guest's run, if it has one.
pub fn power_off(state: &mut State, id: &Id, is_clean: bool) {
    let Ok(guest) = id.get_mut(state) else { return };
    let Some(run) = guest.run.take() else { return };
    run.ended.cancel();
    if is_clean {
        guest.counters.shutdowns += 1;
    } else {
        guest.counters.hard_stops += 1;
    }
}

/// A container refuses to be stopped twice, while a VM does not mind.
fn check_stoppable(state: &State, call: &Call, id: &Id) -> Result<()> {
    check_root_options(call, &["skiplock", "keepActive", "migratedfrom"])?;
    if id.kind == GuestKind::Lxc && !id.is_running(state) {
        fail!("{id} not running");
    }
    Ok(())
}

pub fn stop(state: &mut State, call: &Call, id: Id) -> Result<String> {
    check_stoppable(state, call, &id)?;
    let overrule = call.params.flag("overrule-shutdown");
    if is_managed(state, id.vmid) {
        if overrule {
            return Err(ApiError::param("overrule-shutdown", "Not applicable for HA resources."));
        }
        return Ok(Request::Stop { timeout: 0 }.spawn(state, call, id));
    }
    let (shutdown, vmid) = (id.kind.task("shutdown"), id.vmid.to_string());
    for task in state.tasks.running().filter(|task| overrule && task.kind == shutdown && task.id == vmid) {
        task.interrupt();
    }
    Ok(spawn_stop(state, call, id))
}

/// Whether there is anything to stop.
fn is_to_stop(cluster: &Cluster, call: &Call, id: &Id) -> Result<bool> {
    let state = cluster.state();
    Ok(id.check_running(&state)? && id.load_unless_locked(&state, call.params.flag("skiplock")).map(|_| true)?)
}

pub fn spawn_stop(state: &mut State, call: &Call, id: Id) -> String {
    let kind = id.kind.task("stop");
    id.spawn_locked(state, call, &kind, |task, call, id| async move {
        if is_to_stop(&task.cluster, &call, &id)? {
            task.work().await?;
            task.cluster.with(|state| power_off(state, &id, false));
            take_pending(&task, &id).await;
        }
        Ok(())
    })
}

/// Pending changes take effect at a start, and when a task has stopped the guest. A failure is only logged.
async fn take_pending(task: &Task, id: &Id) {
    let taken = async {
        match id.kind {
            GuestKind::Qemu => task.cluster.with(|state| qemu::pending::apply(state, id, &[])).map(drop),
            GuestKind::Lxc => {
                lxc::pending::apply(&task.cluster, id, task.cluster.with(|state| id.load(state))?, None).await.map(drop)
            }
        }
    };
    if let Err(error) = taken.await {
        task.log(error.to_string());
    }
}

fn is_paused(state: &State, id: &Id) -> bool {
    id.get(state).is_ok_and(crate::guest::Guest::is_paused)
}

pub fn shutdown(state: &mut State, call: &Call, id: Id) -> Result<String> {
    check_stoppable(state, call, &id)?;
    if is_paused(state, &id) && !call.params.flag("forceStop") {
        fail!("VM is paused - cannot shutdown");
    }
    if is_managed(state, id.vmid) {
        return Ok(Request::Stop { timeout: call.params.number("timeout").unwrap_or(60) }.spawn(state, call, id));
    }
    Ok(spawn_shutdown(state, call, id))
}

pub fn spawn_shutdown(state: &mut State, call: &Call, id: Id) -> String {
    let kind = id.kind.task("shutdown");
    id.spawn_locked(state, call, &kind, |task, call, id| async move {
        if is_to_stop(&task.cluster, &call, &id)? {
            task.work().await?;
            shut_down(&task, &id, call.params.number("timeout"), call.params.flag("forceStop")).await?;
            take_pending(&task, &id).await;
        }
        Ok(())
    })
}

/// A VM's task ends when it is down; a container's also starts it again.
pub fn reboot(state: &mut State, call: &Call, id: Id) -> Result<String> {
    if is_paused(state, &id) {
        fail!("VM is paused - cannot shutdown");
    }
    if !id.check_running(state)? {
        fail!("VM {} not running", id.vmid);
    }
    let kind = id.kind.task("reboot");
    Ok(id.spawn_locked(state, call, &kind, |task, call, id| async move {
        if !is_to_stop(&task.cluster, &call, &id)? {
            return Ok(());
        }
        task.work().await?;
        shut_down(&task, &id, call.params.number("timeout"), id.kind == GuestKind::Lxc).await?;
        match id.kind {
            GuestKind::Qemu => follow_up(&call, Params::default(), |state, call| drop(spawn_start(state, call, id))),
            GuestKind::Lxc => boot(&task, &call, &id).await?,
        }
        Ok(())
    }))
}

/// Asks the system inside to power off. It does so in its own time, even if nobody waits for it any more.
pub fn request_shutdown(state: &mut State, cluster: &Cluster, id: &Id, through_agent: bool) {
    let script = state.guests.script(id.vmid);
    let delay = Duration::from_millis(script.shutdown_delay_ms);
    let Some(run) = id.get(state).ok().and_then(|guest| guest.run.as_ref()) else { return };
    if script.ignores_shutdown || (script.ignores_acpi && !through_agent) || run.paused {
        return;
    }
    if delay.is_zero() {
        return power_off(state, id, true);
    }
    let (cluster, id, ended) = (cluster.clone(), id.clone(), run.ended.clone());
    tokio::spawn(async move {
        if ended.run_until_cancelled(pause(delay)).await.is_some() {
            cluster.with(|state| power_off(state, &id, true));
        }
    });
}

/// Asks a guest to power off, and waits up to `timeout` seconds for that.
pub async fn shut_down(task: &Task, id: &Id, timeout: Option<u64>, force: bool) -> Result<()> {
    let (run, config, agent_answers, settings) = task.cluster.with(|state| -> Result<_> {
        let guest = id.get(state)?;
        let run = guest.run.as_ref().map(|run| (run.ended.clone(), run.paused));
        let agent = guest.run.as_ref().filter(|_| qemu::inside::agent::is_enabled(&guest.config));
        let agent_answers = agent.map(|run| run.agent_is_up(state.guests.script(id.vmid)));
        Ok((run, guest.config.clone(), agent_answers, state.settings.clone()))
    })?;
    let Some((ended, is_paused)) = run else { return Ok(()) };
    let configured = config.get("startup").and_then(|startup| option(startup, "down")?.parse().ok());
    let timeout = Duration::from_secs(if is_paused { 0 } else { timeout.or(configured).unwrap_or(60) });
    if agent_answers == Some(false) && !is_paused {
        task.sleep(settings.agent_timeout).await?;
    }
    if !(force && timeout.is_zero()) {
        task.cluster.with(|state| request_shutdown(state, &task.cluster, id, agent_answers == Some(true)));
    }
    let waiting = tokio::time::timeout(timeout.min(settings.longest_shutdown_wait), ended.cancelled());
    if task.unless_stopped(waiting).await?.is_ok() && !timeout.is_zero() {
        return Ok(());
    }
    if !force {
        fail!("{}", id.kind.pick("VM quit/powerdown failed - got timeout", "container did not stop"));
    }
    task.log(format!("{} still running - terminating now with SIGTERM", id.kind.label()));
    task.cluster.with(|state| power_off(state, id, false));
    Ok(())
}
