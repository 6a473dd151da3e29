//! Every delay of one simulator.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::{Control, Router};
use crate::{ApiError, State};

/// Time-outs default to Proxmox's own; work takes no time unless it is given some.
#[derive(Debug, Clone)]
pub struct Settings {
    /// Added to every API request, as a network would.
    pub latency: Duration,
    /// How long a 401 is held back.
    pub auth_failure: Duration,
    /// How long a file or storage lock is waited for.
    pub lock_timeout: Duration,
    /// How long the proxy waits for a handler before it answers 596.
    pub proxy_timeout: Duration,
    /// How long an idle connection stays open.
    pub idle_timeout: Duration,
    /// How long a new file is missing from its storage's listing.
    pub listing_lag: Duration,
    /// How long a call waits for a guest agent that does not answer.
    pub agent_timeout: Duration,
    /// How long after its task Proxmox does what it only filed. It is also the length of the HA manager's round.
    pub follow_up: Duration,
    /// Caps the wait for a guest that ignores a shutdown, whatever the request's `timeout`.
    pub longest_shutdown_wait: Duration,
    /// How often the cluster's list learns of names and power states.
    pub statistics_interval: Duration,
    /// How long each type of task works, by the type in its UPID. `default` covers the types not named.
    pub tasks: BTreeMap<String, Duration>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            latency: Duration::ZERO,
            auth_failure: Duration::from_secs(3),
            lock_timeout: Duration::from_secs(10),
            proxy_timeout: Duration::from_secs(30),
            idle_timeout: Duration::from_secs(5),
            listing_lag: Duration::ZERO,
            agent_timeout: Duration::from_secs(3),
            follow_up: Duration::from_millis(200),
            longest_shutdown_wait: Duration::from_secs(86_400),
            statistics_interval: Duration::from_secs(10),
            tasks: BTreeMap::new(),
        }
    }
}

impl Settings {
    fn delays(&mut self) -> Vec<(&'static str, &mut Duration)> {
        vec![
            ("latency", &mut self.latency),
            ("auth_failure", &mut self.auth_failure),
            ("lock_timeout", &mut self.lock_timeout),
            ("proxy_timeout", &mut self.proxy_timeout),
            ("idle_timeout", &mut self.idle_timeout),
            ("listing_lag", &mut self.listing_lag),
            ("agent_timeout", &mut self.agent_timeout),
            ("follow_up", &mut self.follow_up),
            ("longest_shutdown_wait", &mut self.longest_shutdown_wait),
            ("statistics_interval", &mut self.statistics_interval),
        ]
    }

    /// Sets a delay by the name of its field, or a task's duration as `task.<type>`.
    pub fn set(&mut self, name: &str, value: Duration) -> Result<(), String> {
        if let Some(kind) = name.strip_prefix("task.") {
            self.tasks.insert(kind.to_owned(), value);
            return Ok(());
        }
        let delays = self.delays();
        let known = delays.iter().map(|(known, _)| *known).collect::<Vec<_>>().join(", ");
        let found = delays.into_iter().find(|(known, _)| *known == name);
        *found.ok_or_else(|| format!("no delay is named '{name}'; use task.<type> or one of {known}"))?.1 = value;
        Ok(())
    }

    /// Every setting, under the name that [`Settings::set`] takes.
    pub fn list(&self) -> BTreeMap<String, Duration> {
        let tasks = self.tasks.iter().map(|(kind, value)| (format!("task.{kind}"), *value));
        self.clone().delays().into_iter().map(|(name, value)| (name.to_owned(), *value)).chain(tasks).collect()
    }

    /// How long a task of this type works: its own setting, else `default`, else no time.
    pub fn task_duration(&self, kind: &str) -> Duration {
        self.tasks.get(kind).or(self.tasks.get("default")).copied().unwrap_or_default()
    }
}

/// A duration that JSON spells as `"1500ms"` or `"2s"`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = humantime::DurationError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        humantime::parse_duration(&text).map(Self)
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        humantime::format_duration(span.0).to_string()
    }
}

/// How long a call keeps one of its node's workers busy.
#[derive(Debug, Clone, Copy, Deserialize)]
pub(crate) struct Cost {
    each: Span,
    /// More for each guest, disk or firewall rule that it lists.
    per_entry: Option<Span>,
}

impl Cost {
    pub(crate) fn of(&self, entries: usize) -> Duration {
        self.each.0
            + self
                .per_entry
                .map_or(Duration::ZERO, |span| span.0.saturating_mul(entries.try_into().unwrap_or(u32::MAX)))
    }
}

/// By the method and the pattern of a route, such as `GET /nodes/{node}/qemu`. `default` covers the others.
pub(crate) type Costs = BTreeMap<String, Cost>;

pub(crate) fn routes(router: &mut Router) {
    router.control("GET", "/_sim/delays", |state, _| {
        Ok(state.settings.list().into_iter().map(|(name, value)| (name, json!(Span(value)))).collect())
    });
    router.control("PUT", "/_sim/delays", set_delays);
    router.control("PUT", "/_sim/costs", |state, request| {
        state.costs = request.parse()?;
        Ok(Value::Null)
    });
}

fn set_delays(state: &mut State, request: &Control) -> crate::Result<Value> {
    let mut settings = state.settings.clone();
    for (name, Span(value)) in request.parse::<BTreeMap<String, Span>>()? {
        settings.set(&name, value).map_err(|problem| ApiError::new(400, problem))?;
    }
    state.settings = settings;
    Ok(Value::Null)
}
