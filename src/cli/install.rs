//! `install`: puts the binary in the plugin folder that both CLIs search.

use anyhow::Context;
use std::path::PathBuf;

use anyhow::Result;

use super::package::{self, OWN_SOURCE};

#[derive(clap::Args)]
pub struct Options {
    /// Install into this filesystem mirror instead of the user's plugin folder
    #[arg(long, value_name = "DIR")]
    mirror: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    let mirror = options.mirror.clone().or_else(user_plugin_dir);
    let mirror = mirror.context("Could not find your home folder. Name a folder with --mirror.")?;
    let (source, target) =
        (package::this_binary()?, package::path_in(&mirror.join(OWN_SOURCE), env!("CARGO_PKG_VERSION")));
    let replaces_another_build = target.exists() && !package::have_same_bytes(&source, &target);
    package::copy(&source, &target)?;
    println!(
        r#"Installed {}

Use it with:

  terraform {{
    required_providers {{
      proxmox = {{ source = "{OWN_SOURCE}" }}
    }}
  }}

A module that asks for bpg/proxmox would still get bpg's provider. In a project with such a module, write bpg/proxmox
as the source, and run `switch`."#,
        target.display()
    );
    if replaces_another_build {
        println!(
            "\nIt replaces another build of this version. Where a .terraform.lock.hcl has that build's checksum, \
             delete the entry for {OWN_SOURCE} and run init."
        );
    }
    Ok(())
}

fn user_plugin_dir() -> Option<PathBuf> {
    let user_dir = package::user_dir()?;
    let own_dir = user_dir.join(if cfg!(windows) { "terraform.d" } else { ".terraform.d" });
    // Once ~/.terraform.d exists, OpenTofu stops reading its settings and credentials from the XDG folder.
    let has_xdg_settings = package::path_variable("XDG_CONFIG_HOME").is_some_and(|dir| dir.join("opentofu").exists());
    if cfg!(target_os = "linux") && has_xdg_settings && !own_dir.exists() {
        let data_dir = package::path_variable("XDG_DATA_HOME").unwrap_or_else(|| user_dir.join(".local/share"));
        return Some(data_dir.join("terraform/plugins"));
    }
    Some(own_dir.join("plugins"))
}
