//! Rewrites a state for bpg's provider.
//!
//! Ours mirrors all that a guest has, and its private data says what the configuration owns. bpg's provider takes
//! everything in state as owned, and cannot parse our private data.

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;
use tfplug::{Instance, Value};

use super::{is_bpg, source};
use crate::cli::terraform::{State, to_json};
use crate::context::ServedResource;
use crate::provider;
use crate::resources::guest;
use crate::table::{self, Origin};

/// What we compute for a guest, and some release of bpg's provider would take for a removed argument.
const NOT_COMPUTED_BY_BPG: [&str; 2] = ["boot_order", "pool_id"];

#[derive(Default)]
pub struct Handover {
    pub state: State,
    /// The blocks that each guest's state loses.
    pub pruned: Vec<(String, Vec<String>)>,
    /// The guests of which it is not known what the configuration owns.
    pub unowned: Vec<String>,
}

impl Handover {
    /// `None` if Ferrox has left no trace in the state. What is under `own_address` moves to `bpg_address`.
    pub fn of(state: &State, own_address: Option<&str>, bpg_address: &str) -> Result<Option<Self>> {
        let (mut handover, served, guests) = (Self::default(), provider::resources(), guest::resources());
        let edited = state.edited(|resource| {
            let provider = State::provider_of(resource).to_owned();
            if own_address.is_some_and(|own| source::is_same(&provider, own)) {
                resource["provider"] =
                    resource["provider"].as_str().map(|text| text.replace(&provider, bpg_address)).into();
            }
            let type_name = resource["type"].as_str().unwrap_or_default().to_owned();
            let has_type = |(spec, _): &&ServedResource| spec.names.contains(&type_name.as_str());
            let is_ours = resource["mode"] == "managed" && is_bpg(State::provider_of(resource));
            let Some((spec, _)) = served.iter().find(has_type).filter(|_| is_ours) else { return Ok(()) };
            let address = State::address_of(resource);
            for instance in resource.get_mut("instances").and_then(Json::as_array_mut).into_iter().flatten() {
                let address = instance.get("index_key").map_or(address.clone(), |key| format!("{address}[{key}]"));
                handover.convert(instance, address, spec.attrs, guests.iter().any(|guest| has_type(&guest)))?;
            }
            Ok(())
        })?;
        Ok(edited.map(|state| Self { state, ..handover }))
    }

    fn convert(
        &mut self,
        instance: &mut Json,
        address: String,
        attrs: &'static [table::Attr],
        is_guest: bool,
    ) -> Result<()> {
        let private =
            instance["private"].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok()).unwrap_or_default();
        let has_record = serde_json::from_slice::<Json>(&private).is_ok_and(|private| private.get("ferrox").is_some());
        let is_ours = has_record || instance["schema_version"] != 0;
        let Some(fields) = instance.as_object_mut().filter(|_| is_ours) else { return Ok(()) };
        fields.insert("schema_version".to_owned(), 0.into());
        fields.retain(|name, _| !["private", "identity", "identity_schema_version"].contains(&name.as_str()));
        // A mark that bpg's schema would not set shows as an update.
        if let Some(marks) = fields.get_mut("sensitive_attributes").and_then(Json::as_array_mut) {
            marks.retain(|path| !path.to_string().contains("_wo\""));
        }
        let Some(attributes) = fields.get_mut("attributes") else { return Ok(()) };
        let state = Instance { value: attributes.clone().into(), private };
        let record = guest::record_of(attrs, &state).map_err(|error| anyhow!("{address}: {}", error.detail))?;
        let mut value = table::with_settings(attrs, &record, state.value);
        if is_guest && record.origin == Origin::Imported && (!record.is_applied || !has_record) {
            self.unowned.push(address);
        } else if is_guest {
            let blocks = table::keep_owned(attrs, &record, &mut value);
            for name in NOT_COMPUTED_BY_BPG.into_iter().filter(|name| !record.owns(name)) {
                if table::find(attrs, name).is_some_and(|attr| attr.encode(value.get(name)).is_some()) {
                    value.set(name, Value::Null);
                }
            }
            self.pruned.extend((!blocks.is_empty()).then_some((address, blocks)));
        }
        *attributes = to_json(&value);
        // bpg's provider has no dynamic attribute, and a state wraps one with its type.
        for attr in attrs.iter().filter(|attr| attr.kind().is_some_and(|kind| kind.wire().is_dynamic())) {
            attributes[attr.name] = to_json(value.get(attr.name).get("value").or(value.get(attr.name)));
        }
        // A state that has it and no private data would be taken for ours after another switch.
        attributes.as_object_mut().map(|attributes| attributes.remove(guest::IMPACT));
        Ok(())
    }
}
