//! What in the user's CLI configuration bears on a switch.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::project::PLUGINS;
use crate::cli::package::{path_variable, user_dir};

/// Each configuration file, without its comment lines.
pub struct Settings(Vec<(PathBuf, String)>);

impl Settings {
    pub fn read() -> Self {
        let read = |path: PathBuf| {
            let text = fs::read_to_string(&path).ok()?;
            let lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#') && !line.starts_with("//"));
            Some((path, lines.collect::<Vec<_>>().join("\n")))
        };
        Self(files().into_iter().filter_map(read).collect())
    }

    /// A `provider_installation` block turns off the folders that the CLI searches by itself.
    pub fn require_implied_mirrors(&self, mirror: Option<&str>) -> Result<()> {
        let is_in_the_way = |text: &str| {
            text.contains("provider_installation")
                && [PLUGINS].into_iter().chain(mirror).all(|place| !text.contains(place))
        };
        let Some((path, _)) = self.0.iter().find(|(_, text)| is_in_the_way(text)) else { return Ok(()) };
        bail!(
            r#"{} has a provider_installation block, so the CLI would not look in {PLUGINS}. Nothing was changed.

Point TF_CLI_CONFIG_FILE, for this project, at a copy of that file in which the block begins with

  filesystem_mirror {{
    path    = "{PLUGINS}"
    include = ["bpg/proxmox"]
  }}

and in which every other method has exclude = ["bpg/proxmox"]. Then run switch again."#,
            path.display()
        )
    }

    pub fn has_plugin_cache(&self) -> bool {
        path_variable("TF_PLUGIN_CACHE_DIR").is_some()
            || self.0.iter().any(|(_, text)| text.contains("plugin_cache_dir"))
    }
}

fn files() -> Vec<PathBuf> {
    if let Some(file) = path_variable("TF_CLI_CONFIG_FILE").or_else(|| path_variable("TERRAFORM_CONFIG")) {
        return vec![file];
    }
    let (names, own_dir) = if cfg!(windows) {
        (["tofu.rc", "terraform.rc"], "terraform.d")
    } else {
        ([".tofurc", ".terraformrc"], ".terraform.d")
    };
    let Some(user_dir) = user_dir() else { return Vec::new() };
    let xdg_dir = path_variable("XDG_CONFIG_HOME").map(|dir| dir.join("opentofu"));
    let listed = [user_dir.join(own_dir)].into_iter().chain(xdg_dir).flat_map(fs::read_dir).flatten().flatten();
    let is_settings = |path: &PathBuf| path.ends_with("tofurc") || path.extension().is_some_and(|end| end == "tfrc");
    listed.map(|entry| entry.path()).filter(is_settings).chain(names.map(|name| user_dir.join(name))).collect()
}
