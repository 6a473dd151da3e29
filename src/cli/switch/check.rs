//! `switch --check`: asks the CLI which provider it runs. That covers overrides, caches and Terragrunt alike.

use anyhow::{Context, Result, ensure};
use serde_json::Value as Json;

use super::is_bpg;
use crate::cli::package::OWN_ARGUMENT;
use crate::cli::terraform::Tool;

pub fn run(tool: &Tool) -> Result<()> {
    let printed = tool
        .run(&["providers", "schema", "-json", "-no-color"])
        .context("Could not ask the providers. Run init first, or `switch` if you have pulled a switch")?;
    let report: Json = serde_json::from_str(&printed).context("The CLI printed something other than schemas")?;
    let (mut has_ferrox, mut has_bpg) = (false, false);
    for (address, schemas) in report["provider_schemas"].as_object().into_iter().flatten() {
        if schemas["provider"]["block"]["attributes"].get(OWN_ARGUMENT).is_some() {
            println!("{address} runs Ferrox.");
            has_ferrox = true;
        } else if is_bpg(address) {
            println!("{address} runs bpg's provider.");
            has_bpg = true;
        }
    }
    ensure!(
        !has_bpg,
        "This folder would run bpg's provider. Run `switch` here, or set up the project's mirror and run init."
    );
    ensure!(has_ferrox, "This folder uses neither Ferrox nor bpg's provider.");
    Ok(())
}
