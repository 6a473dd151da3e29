//! A workspace's state. It passes through pipes, so an encrypted one never lies on disk in clear.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::{RawValue, to_raw_value};
use tfplug::Value;

use super::Tool;

/// What is not edited keeps its text, since the CLI's numbers have more digits than ours.
#[derive(Clone, Default)]
pub struct State {
    pub serial: u64,
    resources: Vec<Box<RawValue>>,
    fields: BTreeMap<String, Box<RawValue>>,
}

#[derive(Deserialize)]
struct Known {
    version: u64,
    serial: u64,
    #[serde(default)]
    resources: Vec<Box<RawValue>>,
}

impl State {
    fn parse(text: &str) -> Result<Self> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        // The parser's own error may quote a secret.
        let parts = serde_json::from_str(text).ok().zip(serde_json::from_str(text).ok());
        let (Known { version, serial, resources }, fields) =
            parts.context("The CLI printed something other than a state")?;
        ensure!(version == 4, "The state has the format {version}, and only 4 is known.");
        Ok(Self { serial, resources, fields })
    }

    pub fn to_json(&self) -> Result<String> {
        let mut fields = self.fields.clone();
        fields.insert("serial".to_owned(), to_raw_value(&self.serial)?);
        fields.insert("resources".to_owned(), to_raw_value(&self.resources)?);
        Ok(serde_json::to_string_pretty(&fields)?)
    }

    /// The resources and the data sources.
    pub fn resources(&self) -> impl Iterator<Item = Json> {
        self.resources.iter().map(|resource| serde_json::from_str(resource.get()).unwrap_or_default())
    }

    /// The state after `edit` has seen each resource; `None` if it has changed nothing.
    pub fn edited(&self, mut edit: impl FnMut(&mut Json) -> Result<()>) -> Result<Option<Self>> {
        let (mut next, mut has_changed) = (Self { serial: self.serial.saturating_add(1), ..self.clone() }, false);
        for (before, text) in self.resources().zip(&mut next.resources) {
            let mut after = before.clone();
            edit(&mut after)?;
            if after != before {
                (*text, has_changed) = (to_raw_value(&after)?, true);
            }
        }
        Ok(has_changed.then_some(next))
    }

    /// A resource's address, without an index.
    pub fn address_of(resource: &Json) -> String {
        let parts = ["module", "type", "name"].into_iter().filter_map(|field| resource[field].as_str());
        Vec::from_iter(parts).join(".")
    }

    /// The address of a resource's provider, such as `registry.opentofu.org/bpg/proxmox`.
    pub fn provider_of(resource: &Json) -> &str {
        let reference = resource["provider"].as_str().unwrap_or_default();
        reference.rsplit_once("provider[\"").and_then(|(_, rest)| rest.split('"').next()).unwrap_or_default()
    }
}

impl Tool {
    pub fn pull(&self) -> Result<State> {
        State::parse(&self.run(&["state", "pull"])?)
    }

    /// The CLI refuses if someone else has written a state with that serial meanwhile.
    pub fn push(&self, state: &State) -> Result<()> {
        self.run_with_input(&["state", "push", "-"], &state.to_json()?).map(drop)
    }
}

pub fn to_json(value: &Value) -> Json {
    match value {
        Value::Null | Value::Unknown => Json::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::String(text) => text.as_str().into(),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.as_str(), to_json(field))).collect(),
    }
}
