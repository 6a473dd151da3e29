//! A provider that keeps notes as JSON files in a folder. `main.tf` beside this file uses it.

mod dig;
mod note;
mod wait;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use tfplug::{
    Action, Attribute, Block, ByName, CancellationToken, DataSource, Diagnostic, Diagnostics, Function, Presence,
    Provider, Resource, Type, Value, async_trait,
};

fn main() -> ExitCode {
    if !tfplug::launched_by_cli() {
        eprintln!("This is a provider. Terraform or OpenTofu starts it.");
        return ExitCode::FAILURE;
    }
    match tfplug::serve(Notes) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("The provider could not start: {error}");
            ExitCode::FAILURE
        }
    }
}

struct Notes;

#[async_trait]
impl Provider for Notes {
    type Context = Folder;

    fn legacy_type_system(&self) -> bool {
        false
    }

    fn schema(&self) -> Block {
        let folder = Attribute::new("folder", Type::String, Presence::Required, "The folder that holds the notes.");
        Block { description: "Keeps notes in files.".into(), attributes: vec![folder], blocks: Vec::new() }
    }

    fn resources(&self) -> ByName<dyn Resource<Folder>> {
        // One resource under two names, so that a `moved` block can go from the old name to the new.
        let note = Arc::new(note::Note);
        vec![("notes_note".into(), note.clone()), ("notes_memo".into(), note)]
    }

    fn data_sources(&self) -> ByName<dyn DataSource<Folder>> {
        Vec::new()
    }

    fn functions(&self) -> ByName<dyn Function> {
        vec![("dig".into(), Arc::new(dig::Dig))]
    }

    fn actions(&self) -> ByName<dyn Action<Folder>> {
        vec![("notes_wait".into(), Arc::new(wait::Wait))]
    }

    fn validate(&self, _: &Value, _: &mut Diagnostics) {}

    async fn configure(&self, config: Value, _: CancellationToken, _: &mut Diagnostics) -> Result<Folder, Diagnostic> {
        let missing = || Diagnostic::error("The folder is not known", "Give a path that is known at plan time.");
        Ok(Folder(config.get("folder").as_text().ok_or_else(|| missing().at("folder"))?.into()))
    }
}

struct Folder(PathBuf);

impl Folder {
    /// The file of the note that a configuration or a state names.
    fn file(&self, object: &Value) -> Result<PathBuf, Diagnostic> {
        let name = object.get("name").as_str().unwrap_or_default();
        check_name(name)?;
        Ok(self.0.join(format!("{name}.json")))
    }
}

fn validate_name(config: &Value, diagnostics: &mut Diagnostics) {
    diagnostics.extend(config.get("name").as_str().and_then(|name| check_name(name).err()));
}

fn check_name(name: &str) -> Result<(), Diagnostic> {
    if name.is_empty() || !name.chars().all(char::is_alphanumeric) {
        return Err(Diagnostic::error("Invalid name of a note", "Use only letters and digits.").at("name"));
    }
    Ok(())
}
