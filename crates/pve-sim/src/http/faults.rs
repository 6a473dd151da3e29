//! Faults: rules that make chosen requests go wrong.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::response::Outcome;
use crate::api::{AuthorizedCall, Control, Params, Router};
use crate::schema::glob;
use crate::settings::Span;
use crate::task::{TaskFault, pause};
use crate::{ApiError, Cluster, Result, State};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Effect {
    Error,
    Cut,
    Delay,
    Hold,
    Call,
    TaskError,
    TaskWarning,
    TaskHold,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct OtherCall {
    method: String,
    path: String,
    #[serde(default)]
    params: Value,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Fault {
    method: Option<String>,
    /// A route's pattern, or a path in which `*` stands for anything.
    path: Option<String>,
    /// Parameters that the request must have, with `*` likewise.
    #[serde(default)]
    params: BTreeMap<String, String>,
    #[serde(default)]
    skip: u64,
    /// Once if absent, and without end if 0.
    times: Option<u64>,
    effect: Effect,
    /// Strikes when the handler has done its work, not before.
    #[serde(default)]
    pub after: bool,
    status: Option<u16>,
    message: Option<String>,
    #[serde(default)]
    errors: BTreeMap<String, String>,
    duration: Option<Span>,
    call: Option<OtherCall>,
    #[serde(skip_deserializing)]
    id: u64,
    #[serde(skip_deserializing)]
    matched: u64,
    #[serde(skip_deserializing)]
    fired: u64,
    #[serde(skip)]
    release: CancellationToken,
}

impl Fault {
    fn check(&self) -> Result<()> {
        let problem = match self.effect {
            Effect::Delay if self.duration.is_none() => "the effect 'delay' needs a 'duration'",
            Effect::Call if self.call.is_none() => "the effect 'call' needs a 'call'",
            _ if self.status.is_some_and(|status| !(400..600).contains(&status)) => "'status' must be from 400 to 599",
            _ => return Ok(()),
        };
        Err(ApiError::new(400, problem))
    }

    fn matches(&self, path: &str, AuthorizedCall { route, call }: &AuthorizedCall) -> bool {
        let names_route = |wanted: &str| wanted == route.pattern.replace("*}", "}");
        self.method.as_ref().is_none_or(|method| method.eq_ignore_ascii_case(route.method))
            && self.path.as_ref().is_none_or(|wanted| names_route(wanted) || glob(wanted, path))
            && self.params.iter().all(|(key, wanted)| call.params.get(key).is_some_and(|value| glob(wanted, value)))
    }

    fn message(&self) -> String {
        self.message.clone().unwrap_or_else(|| "simulated failure".to_owned())
    }

    pub fn on_task(&self) -> Option<TaskFault> {
        match self.effect {
            Effect::TaskError => Some(TaskFault::Fail(self.message())),
            Effect::TaskWarning => Some(TaskFault::Warn(self.message())),
            Effect::TaskHold => Some(TaskFault::Hold(self.release.clone())),
            _ => None,
        }
    }

    /// Takes effect, and returns what the client gets if that is not the handler's reply.
    pub async fn strike(&self, cluster: &Cluster) -> Option<Outcome> {
        match self.effect {
            Effect::Error => {
                let error = ApiError::new(self.status.unwrap_or(500), self.message());
                let error = ApiError { errors: self.errors.clone(), ..error };
                return Some(if error.status == 401 { Outcome::Bare(error) } else { error.into() });
            }
            Effect::Cut => return Some(Outcome::Cut),
            Effect::Delay => pause(self.duration?.0).await,
            Effect::Hold => self.release.cancelled().await,
            Effect::Call => {
                let OtherCall { method, path, params } = self.call.as_ref()?;
                let outcome = if path.starts_with("/_sim/") {
                    cluster.control(method, path, Params::default(), params.clone())
                } else {
                    cluster.call(method, path, params).await
                };
                return outcome.err().map(|error| error.prefixed("pve-sim: the call of a fault failed: ").into());
            }
            Effect::TaskError | Effect::TaskWarning | Effect::TaskHold => {}
        }
        None
    }
}

/// The fault rules that have been posted under `/_sim/`.
#[derive(Default)]
pub struct Faults {
    rules: Vec<Fault>,
    last_id: u64,
}

impl Faults {
    /// Counts a request against every rule, and returns those that fire.
    pub(super) fn fire(&mut self, path: &str, request: &AuthorizedCall) -> Vec<Fault> {
        let path = percent_decode_str(path).decode_utf8_lossy();
        let mut firing = Vec::new();
        for rule in self.rules.iter_mut().filter(|rule| rule.matches(&path, request)) {
            rule.matched += 1;
            if rule.matched > rule.skip && (rule.times == Some(0) || rule.fired < rule.times.unwrap_or(1)) {
                rule.fired += 1;
                firing.push(rule.clone());
            }
        }
        firing
    }
}

pub(crate) fn routes(router: &mut Router) {
    router.control("POST", "/_sim/faults", add);
    router.control("GET", "/_sim/faults", |state, _| Ok(json!(state.faults.rules)));
    router.control("GET", "/_sim/faults/{id}", |state, request| Ok(json!(state.faults.rules[index(state, request)?])));
    router.control("DELETE", "/_sim/faults/{id}", |state, request| {
        let fault = state.faults.rules.remove(index(state, request)?);
        fault.release.cancel();
        Ok(json!(fault))
    });
    router.control("DELETE", "/_sim/faults", |state, _| {
        state.faults.rules.drain(..).for_each(|fault| fault.release.cancel());
        Ok(Value::Null)
    });
}

fn add(state: &mut State, request: &Control) -> Result<Value> {
    let fault: Fault = request.parse()?;
    fault.check()?;
    state.faults.last_id += 1;
    state.faults.rules.push(Fault { id: state.faults.last_id, ..fault });
    Ok(json!({"id": state.faults.last_id}))
}

fn index(state: &State, request: &Control) -> Result<usize> {
    let found = state.faults.rules.iter().position(|fault| Some(fault.id) == request.params.number("id"));
    found.ok_or_else(|| ApiError::new(404, format!("there is no fault {}", request.params.text("id"))))
}
