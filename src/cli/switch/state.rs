//! Rewrites a state for bpg's provider.
//!
//! Ours mirrors all that a guest has, and its private data says what the configuration owns. bpg's provider takes
//! everything in state as owned, and cannot parse our private data.

use anyhow::Context;
use anyhow::{Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;
use tfplug::Value;

use super::ADDRESSES;
use crate::context::ServedResource;
use crate::provider;
use crate::table::{self, Origin, Record};

#[derive(Default)]
pub struct Handover {
    pub state: String,
    /// The blocks that each guest's state loses.
    pub pruned: Vec<(String, Vec<String>)>,
    /// The guests of which it is not known what the configuration owns.
    pub unowned: Vec<String>,
}

impl Handover {
    /// `None` if Ferrox has left no trace in the state.
    pub fn of(text: &str) -> Result<Option<Self>> {
        if text.trim().is_empty() {
            return Ok(None);
        }
        let before: Json = serde_json::from_str(text).context("The state is not JSON")?;
        ensure!(before["version"] == 4, "The state has the format {}, and only 4 is known.", before["version"]);
        let (mut state, mut handover) = (before.clone(), Self::default());
        let (served, guests) = (provider::resources(), crate::resources::guest::resources());
        for resource in items(&mut state, "resources").filter(|resource| is_ours(resource)) {
            let type_name = resource["type"].as_str().unwrap_or_default().to_owned();
            let has_type = |(spec, _): &&ServedResource| spec.names.contains(&type_name.as_str());
            let Some((spec, _)) = served.iter().find(has_type) else { continue };
            let address = [&resource["module"], &resource["type"], &resource["name"]].map(Json::as_str);
            let address = address.into_iter().flatten().collect::<Vec<_>>().join(".");
            for instance in items(resource, "instances") {
                let address = instance.get("index_key").map_or(address.clone(), |key| format!("{address}[{key}]"));
                handover.convert(instance, address, spec.attrs, guests.iter().any(|guest| has_type(&guest)))?;
            }
        }
        if state == before {
            return Ok(None);
        }
        state["serial"] = before["serial"].as_u64().unwrap_or_default().saturating_add(1).into();
        Ok(Some(Self { state: serde_json::to_string_pretty(&state)?, ..handover }))
    }

    fn convert(
        &mut self,
        instance: &mut Json,
        address: String,
        attrs: &'static [table::Attr],
        is_guest: bool,
    ) -> Result<()> {
        let private = instance["private"].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
        let (Some(private), Some(fields)) = (private, instance.as_object_mut()) else { return Ok(()) };
        if !serde_json::from_slice::<Json>(&private).is_ok_and(|private| private.get("ferrox").is_some()) {
            return Ok(());
        }
        fields.retain(|name, _| !["private", "identity", "identity_schema_version"].contains(&name.as_str()));
        // A mark that bpg's schema would not set shows as an update.
        if let Some(marks) = fields.get_mut("sensitive_attributes").and_then(Json::as_array_mut) {
            marks.retain(|path| !path.to_string().contains("_wo\""));
        }
        let Some(attributes) = fields.get_mut("attributes") else { return Ok(()) };
        let value = from_json(attributes);
        let record = Record::open(&private, attrs, &value).map_err(|error| anyhow!("{address}: {}", error.detail))?;
        let mut value = table::with_settings(attrs, &record, value);
        if is_guest && record.origin == Origin::Imported && !record.is_applied {
            self.unowned.push(address);
        } else if is_guest {
            let blocks = table::keep_owned(attrs, &record, &mut value);
            // Older releases of bpg's provider do not compute it.
            if !record.owns("boot_order") && !value.get("boot_order").is_null() {
                value.set("boot_order", Value::Null);
            }
            self.pruned.extend((!blocks.is_empty()).then_some((address, blocks)));
        }
        *attributes = to_json(&value);
        Ok(())
    }
}

fn items<'a>(object: &'a mut Json, name: &str) -> impl Iterator<Item = &'a mut Json> + use<'a> {
    object.get_mut(name).and_then(Json::as_array_mut).into_iter().flatten()
}

fn is_ours(resource: &Json) -> bool {
    let provider = resource["provider"].as_str().unwrap_or_default();
    resource["mode"] == "managed" && ADDRESSES.iter().any(|address| provider.contains(&format!("\"{address}\"")))
}

fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Value::Int),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::list(items.iter().map(from_json)),
        Json::Object(fields) => Value::object(fields.iter().map(|(name, field)| (name, from_json(field)))),
    }
}

fn to_json(value: &Value) -> Json {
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
