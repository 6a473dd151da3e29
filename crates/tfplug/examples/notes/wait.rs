//! An action that reports progress and can be interrupted.

use std::time::Duration;

use tfplug::{Action, Attribute, Block, Diagnostic, Diagnostics, Invocation, Presence, Type, Value, async_trait};

use crate::{Folder, validate_name};

pub struct Wait;

#[async_trait]
impl Action<Folder> for Wait {
    fn schema(&self) -> Block {
        let attributes = vec![
            Attribute::new("name", Type::String, Presence::Required, "The note to wait for."),
            Attribute::new("seconds", Type::Number, Presence::Required, "How long to wait."),
        ];
        Block { description: "Waits until a note exists.".into(), attributes, blocks: Vec::new() }
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate_name(config, diagnostics);
    }

    async fn plan(&self, folder: &Folder, _: Value, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
        if !folder.0.is_dir() {
            diagnostics.push(Diagnostic::warning("The folder does not exist", "No note can appear until it does."));
        }
        Ok(())
    }

    async fn invoke(
        &self,
        folder: &Folder,
        config: Value,
        invocation: &Invocation,
        _: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let file = folder.file(&config)?;
        let mut seconds_left = config.get("seconds").as_float().unwrap_or_default();
        while !file.exists() {
            if seconds_left <= 0.0 {
                return Err(Diagnostic::error("The note did not appear", "Create it, or wait longer.").at("seconds"));
            }
            invocation.progress(format!("Waiting for {seconds_left} s more"));
            let pause = tokio::time::sleep(Duration::from_secs(1));
            if invocation.stop().run_until_cancelled(pause).await.is_none() {
                return Err(Diagnostic::error("The wait was interrupted", "The note had not appeared yet."));
            }
            seconds_left -= 1.0;
        }
        invocation.progress("The note is there");
        Ok(())
    }
}
