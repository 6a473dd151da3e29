//! When the rounds happen, and `/_sim/ha`, which steers them.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::service::{Command, Phase};
use super::{local, manager};
use crate::api::{Control, Router};
use crate::guest::GuestKind;
use crate::settings::Span;
use crate::{ApiError, Cluster, Result, State};

/// The longest pause also bounds how late a shorter round takes effect.
const PAUSES: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(100)];

pub struct RoundControls {
    round: Option<Duration>,
    is_paused: bool,
    pub lag_in_reads: u32,
    pub rule_updates_need_resources: bool,
    waiting_since: Instant,
    has_request: bool,
}

impl Default for RoundControls {
    fn default() -> Self {
        Self {
            round: None,
            is_paused: false,
            lag_in_reads: 0,
            rule_updates_need_resources: false,
            waiting_since: Instant::now(),
            has_request: false,
        }
    }
}

impl RoundControls {
    /// The first request after a round waits for a whole one, as if it had just missed the last.
    pub fn note_request(&mut self) {
        if !std::mem::replace(&mut self.has_request, true) {
            self.waiting_since = Instant::now();
        }
    }
}

/// Never returns.
pub async fn run(cluster: Cluster) {
    loop {
        let pause = cluster.with(|state| {
            let length = state.ha.steering.round.unwrap_or(state.settings.follow_up);
            if !state.ha.steering.is_paused && state.ha.steering.waiting_since.elapsed() >= length {
                round(state, &cluster);
            }
            length.checked_sub(state.ha.steering.waiting_since.elapsed()).unwrap_or(length)
        });
        tokio::time::sleep(pause.clamp(PAUSES[0], PAUSES[1])).await;
    }
}

fn round(state: &mut State, cluster: &Cluster) {
    (state.ha.steering.waiting_since, state.ha.steering.has_request) = (Instant::now(), false);
    if state.nodes.quorate {
        manager::round(state);
        local::round(state, cluster);
    }
}

pub fn routes(router: &mut Router) {
    router.control("GET", "/_sim/ha", |state, _| Ok(describe(state)));
    router.control("PUT", "/_sim/ha", steer);
    router.control("POST", "/_sim/ha/round", |state, control| {
        round(state, &control.cluster);
        Ok(Value::Null)
    });
    router.control("POST", "/_sim/ha/rebalance", rebalance);
}

fn describe(state: &State) -> Value {
    let manager = &state.ha.manager;
    json!({
        "services": super::status::services(state),
        "at_work": state.ha.at_work,
        "dropped_requests": manager.dropped_requests,
    })
}

fn steer(state: &mut State, control: &Control) -> Result<Value> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        round: Option<Span>,
        paused: Option<bool>,
        lag_in_reads: Option<u32>,
        rule_updates_need_resources: Option<bool>,
    }
    let (body, steering) = (control.parse::<Body>()?, &mut state.ha.steering);
    steering.round = body.round.map(|Span(round)| round).or(steering.round);
    steering.is_paused = body.paused.unwrap_or(steering.is_paused);
    steering.lag_in_reads = body.lag_in_reads.unwrap_or(steering.lag_in_reads);
    steering.rule_updates_need_resources =
        body.rule_updates_need_resources.unwrap_or(steering.rule_updates_need_resources);
    Ok(Value::Null)
}

/// A round in which the manager decides by itself to move a guest.
fn rebalance(state: &mut State, control: &Control) -> Result<Value> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        vmid: u32,
        node: String,
    }
    let Body { vmid, node } = control.parse()?;
    state.nodes.get(&node)?;
    if state.ha.manager.services.get(&vmid).is_none_or(|service| service.phase != Phase::Started) {
        return Err(ApiError::new(409, format!("guest {vmid} is no HA service in the state 'started'")));
    }
    let is_vm = state.guests.get(vmid).is_some_and(|guest| guest.id.kind == GuestKind::Qemu);
    state.ha.manager.commands.push((vmid, Command::Move(if is_vm { Phase::Migrate } else { Phase::Relocate }, node)));
    round(state, &control.cluster);
    Ok(Value::Null)
}
