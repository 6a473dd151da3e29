//! The user's `tofu` or `terraform`.

use anyhow::Context;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

pub struct Tool {
    program: PathBuf,
    plugin_cache: Option<PathBuf>,
}

impl Tool {
    pub fn choose(named: Option<&Path>, lock_file: &str) -> Result<Self> {
        let is_terraforms = lock_file.contains("\"registry.terraform.io/") && !lock_file.contains("\"tofu init\"");
        let usual = if is_terraforms { ["terraform", "tofu"] } else { ["tofu", "terraform"] };
        let programs = named.map_or_else(|| usual.map(PathBuf::from).into(), |program| vec![program.to_owned()]);
        let runs =
            |program: &PathBuf| Command::new(program).arg("-help").env("CHECKPOINT_DISABLE", "1").output().is_ok();
        let program = programs.into_iter().find(runs).with_context(|| match named {
            Some(program) => format!("Could not run {}. Check the --cli option.", program.display()),
            None => "Neither tofu nor terraform is on PATH. Name the one that you use with --cli.".to_owned(),
        })?;
        Ok(Self { program, plugin_cache: None })
    }

    pub fn use_plugin_cache(&mut self, dir: PathBuf) {
        self.plugin_cache = Some(dir);
    }

    /// Installs modules and providers. The backend stays as it was set up, which may have taken options.
    pub fn init(&self) -> Result<()> {
        self.run(None, &["init", "-backend=false", "-input=false", "-no-color"]).map(drop)
    }

    pub fn workspaces(&self) -> Result<Vec<String>> {
        let listed = self.run(None, &["workspace", "list"])?;
        let names = listed.lines().filter_map(|line| line.strip_prefix("* ").or(line.strip_prefix("  ")));
        Ok(names.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect())
    }

    /// Returns what the command printed.
    pub fn run(&self, workspace: Option<&str>, arguments: &[&str]) -> Result<String> {
        let output = Command::new(&self.program)
            .args(arguments)
            .envs(workspace.map(|name| ("TF_WORKSPACE", name)))
            .envs(self.plugin_cache.iter().map(|dir| ("TF_PLUGIN_CACHE_DIR", dir)))
            .stdin(Stdio::null())
            .output()
            .with_context(|| format!("Could not run {self}"))?;
        let [printed, complaints] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        // A state holds secrets, and must not end up in an error.
        let shown = if arguments.first() == Some(&"state") { "" } else { &printed };
        ensure!(output.status.success(), "`{self} {}` failed:\n{shown}{}", arguments.join(" "), complaints.trim_end());
        Ok(printed.into_owned())
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Path::new(self.program.file_stem().unwrap_or_default()).display().fmt(formatter)
    }
}
