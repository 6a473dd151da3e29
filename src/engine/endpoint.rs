//! An API path that a user has written out.

use pve::{Client, Deadline, Method, Params};
use serde_json::Value as Json;

use super::target::TASK_TIMEOUT;
use super::template::api_path;

#[derive(Clone, PartialEq, Eq)]
pub struct Endpoint(Vec<String>);

impl Endpoint {
    /// `None` unless it starts with a slash, and has no step that leads elsewhere. Every other character stays text.
    pub fn parse(text: &str) -> Option<Self> {
        let steps = Vec::from_iter(text.strip_prefix('/')?.trim_end_matches('/').split('/').map(str::to_owned));
        steps.iter().all(|step| !matches!(step.as_str(), "" | "." | "..") && !step.contains('?')).then_some(Self(steps))
    }

    pub fn steps(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }

    /// The path without its last step, and that step.
    pub fn split(&self) -> Option<(Self, &str)> {
        let (name, parent) = self.0.split_last().filter(|(_, parent)| !parent.is_empty())?;
        Some((Self(parent.to_vec()), name))
    }

    pub async fn get(&self, client: &Client, params: Params) -> pve::Result<Json> {
        client.get(api_path(&self.0), params).await
    }

    /// Waits for the call's task, if it starts one.
    pub async fn send(&self, client: &Client, method: Method, params: &Params) -> pve::Result<()> {
        client.run_task(method, api_path(&self.0), params, Deadline::after(TASK_TIMEOUT)).await.map(drop)
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "/{}", self.0.join("/"))
    }
}
