//! A resource with a dynamic attribute and a state upgrade.

use std::fmt::Display;
use std::io::ErrorKind;

use tfplug::{
    Attribute, Block, Change, Diagnostic, Diagnostics, Failure, Instance, Plan, PlanRequest, Presence, Resource, Type,
    Value, async_trait,
};
use tokio::fs;

use crate::{Folder, validate_name};

pub struct Note;

#[async_trait]
impl Resource<Folder> for Note {
    fn schema(&self) -> Block {
        let attributes = vec![
            Attribute::new("name", Type::String, Presence::Required, "The file's name, without `.json`."),
            Attribute::new("content", Type::dynamic(), Presence::Optional, "Any value."),
            Attribute::new("size", Type::Number, Presence::Computed, "The file's length in bytes."),
        ];
        Block { description: "A value in a JSON file.".into(), attributes, blocks: Vec::new() }
    }

    fn schema_version(&self) -> u32 {
        1
    }

    fn upgrade_state(&self, version: u32, mut state: Value, _: &mut Diagnostics) -> Result<Value, Diagnostic> {
        // Version 0 called the name `title`.
        if version == 0 {
            state.set("name", state.get("title").clone());
        }
        Ok(state)
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate_name(config, diagnostics);
    }

    async fn read(
        &self,
        folder: &Folder,
        mut state: Instance,
        _: &mut Diagnostics,
    ) -> Result<Option<Instance>, Diagnostic> {
        let text = match fs::read_to_string(folder.file(&state.value)?).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other.map_err(failed)?,
        };
        state.value.set("content", serde_json::from_str::<serde_json::Value>(&text).map_err(failed)?);
        state.value.set("size", text.len() as u64);
        Ok(Some(state))
    }

    async fn plan(&self, _: &Folder, request: PlanRequest, _: &mut Diagnostics) -> Result<Plan, Diagnostic> {
        let (prior, mut value) = (request.prior.value, request.config);
        let changes = |name| prior.get(name) != value.get(name);
        let requires_replace = if changes("name") { vec!["name".into()] } else { Vec::new() };
        let size = if changes("name") || changes("content") { Value::Unknown } else { prior.get("size").clone() };
        value.set("size", size);
        Ok(Plan { planned: Instance { value, private: Vec::new() }, requires_replace })
    }

    async fn create(
        &self,
        folder: &Folder,
        change: Change,
        diagnostics: &mut Diagnostics,
    ) -> Result<Instance, Failure> {
        self.update(folder, change, diagnostics).await
    }

    async fn update(&self, folder: &Folder, change: Change, _: &mut Diagnostics) -> Result<Instance, Failure> {
        let mut state = change.planned;
        let text = state.value.get("content").to_json().ok_or_else(|| failed("JSON cannot hold it"))?.to_string();
        fs::write(folder.file(&state.value)?, &text).await.map_err(failed)?;
        state.value.set("size", text.len() as u64);
        Ok(state)
    }

    async fn delete(&self, folder: &Folder, state: Instance, _: &mut Diagnostics) -> Result<(), Failure> {
        match fs::remove_file(folder.file(&state.value)?).await {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(failed(error).into()),
            _ => Ok(()),
        }
    }

    async fn import(&self, _: &Folder, id: &str, _: &mut Diagnostics) -> Result<Instance, Diagnostic> {
        Ok(Instance { value: Value::object([("name", id.into())]), private: Vec::new() })
    }
}

fn failed(cause: impl Display) -> Diagnostic {
    Diagnostic::error("Cannot use the note's file", format!("The cause: {cause}."))
}
