//! Reloading a node's network, and the ways in which that goes wrong.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::edit::MODIFY;
use super::file::File;
use super::{Network, active, ifreload};
use crate::api::{Call, Control, Router};
use crate::schema::{BOOL, opt};
use crate::settings::Span;
use crate::task::{self, Task};
use crate::{Result, State, Version, fail};

#[derive(Default)]
pub(super) struct Reloads {
    started: u64,
    failed: u64,
    running: u64,
    most_at_once: u64,
    to_fail: u64,
    extra_duration: Duration,
    drops_connections: bool,
    outage: Option<Duration>,
}

pub fn routes(router: &mut Router) {
    router.put("/nodes/{node}/network", MODIFY).params(&[opt("regenerate-frr", BOOL).since(Version::V9)]).run(reload);
    router.control("GET", "/_sim/nodes/{node}/network", |state, request| {
        Ok(describe(&state.nodes.get(request.params.text("node"))?.network))
    });
    router.control("PUT", "/_sim/nodes/{node}/network", |state, request| {
        script(&mut state.nodes.get_mut(request.params.text("node"))?.network, request).map(|()| Value::Null)
    });
    router.control("PUT", "/_sim/network", |state, request| {
        state.nodes.members.iter_mut().try_for_each(|node| script(&mut node.network, request)).map(|()| Value::Null)
    });
}

fn with_network<T>(task: &Task, action: impl FnOnce(&mut Network) -> T) -> Result<T> {
    task.cluster.with(|state| Ok(action(&mut state.nodes.get_mut(&task.node)?.network)))
}

fn reload(state: &mut State, call: &Call) -> Result<String> {
    Ok(task::spawn(state, call, "srvreload", "networking", |task| async move {
        let (file, alone) = with_network(&task, |network| {
            if let Some(staged) = network.staged.take() {
                network.current = staged;
            }
            let reloads = &mut network.reloads;
            (reloads.started, reloads.running) = (reloads.started + 1, reloads.running + 1);
            reloads.most_at_once = reloads.most_at_once.max(reloads.running);
            (network.current.clone(), reloads.running == 1)
        })?;
        let outcome = match alone {
            true => bring_up(&task, &file).await,
            false => report(&task, &["error: Another instance of this program is already running.".into()], 89),
        };
        with_network(&task, |Network { reloads, .. }| {
            reloads.running -= 1;
            reloads.failed += u64::from(outcome.is_err());
        })?;
        outcome
    }))
}

/// Proxmox logs only the lines that begin with a name, and repeats that name. A warning does not show in the result.
fn report(task: &Task, output: &[String], failure_code: u8) -> Result<()> {
    for line in output {
        let subject = line.split(' ').nth(1).and_then(|word| word.strip_suffix(':'));
        subject.inspect(|subject| task.log(format!("{subject} : {line} ")));
    }
    if output.iter().any(|line| line.starts_with("error: ")) {
        fail!("command 'ifreload -a' failed: exit code {failure_code}");
    }
    Ok(())
}

async fn bring_up(task: &Task, file: &str) -> Result<()> {
    let (extra, drops, outage, doomed) = with_network(task, |Network { reloads, .. }| {
        let doomed = reloads.to_fail > 0;
        reloads.to_fail -= u64::from(doomed);
        (reloads.extra_duration, reloads.drops_connections, reloads.outage, doomed)
    })?;
    let duration = extra.saturating_add(task.cluster.with(|state| state.settings.task_duration("srvreload")));
    let work = async {
        task.sleep(extra).await?;
        task.work().await
    };
    let disturb = async {
        if drops {
            task.sleep(duration / 2).await?;
            task.cluster.state().nodes.get_mut(&task.node)?.link.drop_for(outage.unwrap_or(duration / 4));
        }
        Ok(())
    };
    tokio::try_join!(work, disturb)?;
    let output = match doomed {
        true => vec!["error: vmbr0: simulated failure".to_owned()],
        false => with_network(task, |network| ifreload::run(network, file, &File::parse(file).interfaces))?,
    };
    report(task, &output, 1)
}

fn describe(network: &Network) -> Value {
    let active = active(&network.running);
    let interfaces = network.running.iter().filter(|(name, _)| *name != "lo");
    let running: Map<String, Value> =
        interfaces.map(|(name, interface)| (name.clone(), interface.to_json(active.contains(name.as_str())))).collect();
    json!({
        "running": running, "file": network.current, "staged": network.staged,
        "reloads": network.reloads.started, "failed_reloads": network.reloads.failed,
        "max_concurrent_reloads": network.reloads.most_at_once,
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Script {
    drop_connections: Option<bool>,
    outage: Option<Span>,
    extra_duration: Option<Span>,
    fail_reloads: Option<u64>,
    /// Replaces `/etc/network/interfaces`, and the running network with it.
    file: Option<String>,
}

fn script(network: &mut Network, request: &Control) -> Result<()> {
    let (script, reloads): (Script, _) = (request.parse()?, &mut network.reloads);
    reloads.drops_connections = script.drop_connections.unwrap_or(reloads.drops_connections);
    reloads.outage = script.outage.map(|span| span.0).or(reloads.outage);
    reloads.extra_duration = script.extra_duration.map_or(reloads.extra_duration, |span| span.0);
    reloads.to_fail = script.fail_reloads.unwrap_or(reloads.to_fail);
    if let Some(file) = script.file {
        (network.running, network.current) = (File::parse(&file).interfaces, file);
    }
    Ok(())
}
