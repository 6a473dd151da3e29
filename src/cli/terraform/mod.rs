//! The user's `tofu`, `terraform` or `terragrunt`, run in the current folder.

mod plan;
mod state;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value as Json;

pub use self::plan::{Plan, Problem};
pub use self::state::{State, to_json};
use super::configuration;

pub const LOCK_FILE: &str = ".terraform.lock.hcl";

#[derive(Clone)]
pub struct Tool {
    program: PathBuf,
    variables: Vec<(&'static str, OsString)>,
    /// None stands for the selected one.
    workspace: Option<String>,
}

struct Output {
    has_succeeded: bool,
    printed: String,
    complaints: String,
}

fn is_runnable(program: &Path) -> bool {
    Command::new(program).arg("--version").env("CHECKPOINT_DISABLE", "1").output().is_ok()
}

impl Tool {
    pub fn choose(named: Option<&Path>) -> Result<Self> {
        if let Some(program) = named {
            ensure!(is_runnable(program), "Could not run {}. Check the --cli option.", program.display());
        }
        let mut tool = Self { program: named.unwrap_or(Path::new("")).into(), variables: Vec::new(), workspace: None };
        if Path::new("terragrunt.hcl").exists() && !tool.is_terragrunt() {
            if is_runnable(Path::new("terragrunt")) {
                tool.variables.extend(named.map(|program| ("TG_TF_PATH", program.into())));
                tool.program = "terragrunt".into();
                return Ok(tool);
            }
            let has_own_files = !configuration::files_in(Path::new("."))?.is_empty();
            ensure!(has_own_files, "This is a Terragrunt unit, and terragrunt is not on PATH. Name it with --cli.");
        }
        if named.is_none() {
            tool.program = usual_program()?.into();
        }
        Ok(tool)
    }

    pub fn is_terragrunt(&self) -> bool {
        self.to_string().starts_with("terragrunt")
    }

    /// Where the CLI runs. Terragrunt copies the unit and its module to a folder of its own.
    pub fn working_dir(&self) -> Result<PathBuf> {
        if !self.is_terragrunt() {
            return Ok(PathBuf::new());
        }
        let output = self.start(&["info", "print"], "")?;
        let info: Json = serde_json::from_str(&output.printed).unwrap_or_default();
        let dir = info["working_dir"].as_str().map(PathBuf::from);
        dir.with_context(|| format!("`{self} info print` named no working folder. {}", output.complaints.trim_end()))
    }

    pub fn use_plugin_cache(&mut self, dir: PathBuf) {
        self.variables.push(("TF_PLUGIN_CACHE_DIR", dir.into()));
    }

    /// Installs modules and providers. A backend that is set up stays as it is, and one that needs options is skipped.
    pub fn init(&self) -> Result<()> {
        let Err(with_backend) = self.run(&["init", "-input=false", "-no-color"]) else { return Ok(()) };
        let Err(without) = self.run(&["init", "-backend=false", "-input=false", "-no-color"]) else { return Ok(()) };
        // The first error says why, unless it is about a backend that is not set up.
        let has_reached_the_providers = |error: &anyhow::Error| error.to_string().contains("provider plugins");
        Err(if has_reached_the_providers(&without) && !has_reached_the_providers(&with_backend) {
            without
        } else {
            with_backend
        })
    }

    /// This tool once for each workspace.
    pub fn in_each_workspace(&self) -> Result<Vec<Self>> {
        let listed = match self.run(&["workspace", "list", "-no-color"]) {
            Err(error) if error.to_string().contains("not supported") => return Ok(vec![self.clone()]),
            listed => listed?,
        };
        let names = listed.lines().filter_map(|line| line.strip_prefix("* ").or(line.strip_prefix("  ")));
        let names = names.map(str::trim).filter(|name| !name.is_empty());
        Ok(names.map(|name| Self { workspace: Some(name.to_owned()), ..self.clone() }).collect())
    }

    pub fn workspace(&self) -> &str {
        self.workspace.as_deref().unwrap_or("default")
    }

    /// Returns what the command printed.
    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        self.run_with_input(arguments, "")
    }

    fn run_with_input(&self, arguments: &[&str], input: &str) -> Result<String> {
        let Output { has_succeeded, printed, complaints } = self.run_cli(arguments, input)?;
        // A state holds secrets, and must not end up in an error.
        let shown = if arguments.first() == Some(&"state") { "" } else { &printed };
        ensure!(has_succeeded, "`{self} {}` failed:\n{shown}{}", arguments.join(" "), complaints.trim_end());
        Ok(printed)
    }

    fn run_cli(&self, arguments: &[&str], input: &str) -> Result<Output> {
        let prefix: &[&str] = if self.is_terragrunt() { &["run", "--tf-forward-stdout", "--"] } else { &[] };
        self.start(&[prefix, arguments].concat(), input)
    }

    fn start(&self, arguments: &[&str], input: &str) -> Result<Output> {
        let mut command = Command::new(&self.program);
        command.args(arguments).envs(self.variables.iter().cloned()).env("TG_NON_INTERACTIVE", "true");
        command.envs(self.workspace.iter().map(|name| ("TF_WORKSPACE", name)));
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let output = child.and_then(|mut child| {
            let stdin = child.stdin.take();
            std::thread::scope(|scope| {
                // A CLI that stops reading says why, and that is the better error.
                scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
                child.wait_with_output()
            })
        });
        let output = output.with_context(|| format!("Could not run {self}"))?;
        let [printed, complaints] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into());
        Ok(Output { has_succeeded: output.status.success(), printed, complaints })
    }
}

/// Each CLI would rewrite the other's lock file for its own registry.
fn usual_program() -> Result<&'static str> {
    let lock_file = fs::read_to_string(LOCK_FILE).unwrap_or_default();
    let both = ["tofu", "terraform"];
    match both.into_iter().find(|name| lock_file.contains(&format!("\"{name} init\""))) {
        Some(writer) if is_runnable(Path::new(writer)) => Ok(writer),
        Some(writer) => {
            bail!("{writer} wrote {LOCK_FILE}, and is not on PATH. Name the program that you use with --cli.")
        }
        None => {
            let found = both.into_iter().find(|name| is_runnable(Path::new(name)));
            found.context("Neither tofu nor terraform is on PATH. Name the one that you use with --cli.")
        }
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Path::new(self.program.file_stem().unwrap_or_default()).display().fmt(formatter)
    }
}
