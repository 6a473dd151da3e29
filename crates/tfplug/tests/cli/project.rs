//! A folder in which a real CLI runs the example provider.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::{env, fs};

use serde_json::{Value as Json, json};
use tempfile::TempDir;

const HEADER: &str = r#"
terraform {
  required_providers {
    notes = { source = "example.com/example/notes" }
  }
}
provider "notes" { folder = "." }
"#;

/// The first minor versions of 1.x that have a feature.
pub struct Since {
    pub terraform: u32,
    pub tofu: Option<u32>,
}

struct Cli {
    path: PathBuf,
    is_tofu: bool,
    minor: u32,
}

static CLIS: LazyLock<Vec<Cli>> = LazyLock::new(|| {
    let on_path = |name: &str| {
        let name = format!("{name}{}", env::consts::EXE_SUFFIX);
        env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(&name)).find(|path| path.is_file())
    };
    let paths: Vec<_> = match env::var_os("TFPLUG_CLIS").filter(|paths| !paths.is_empty()) {
        Some(paths) => env::split_paths(&paths).collect(),
        None => ["tofu", "terraform"].into_iter().filter_map(on_path).collect(),
    };
    let identify = |path: PathBuf| {
        let output = Command::new(&path).arg("version").env("CHECKPOINT_DISABLE", "1").output();
        let text = String::from_utf8(output.unwrap_or_else(|error| panic!("{path:?}: {error}")).stdout).unwrap();
        Cli { path, is_tofu: text.starts_with("OpenTofu"), minor: text.split('.').nth(1).unwrap().parse().unwrap() }
    };
    paths.into_iter().map(identify).collect()
});

/// `cargo test` builds examples, but not when `--test` names one target.
static EXAMPLE: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples");
    let binary = folder.join("notes").with_extension(env::consts::EXE_EXTENSION);
    let sources = ["src", "examples"].map(|name| last_edit(&Path::new(env!("CARGO_MANIFEST_DIR")).join(name)));
    let built = binary.metadata().and_then(|binary| binary.modified()).ok();
    assert!(
        built >= sources.into_iter().max().flatten(),
        "the example is not up to date; run `cargo test` without `--test`"
    );
    binary
});

fn last_edit(path: &Path) -> Option<std::time::SystemTime> {
    if path.is_dir() {
        return path.read_dir().unwrap().filter_map(|entry| last_edit(&entry.unwrap().path())).max();
    }
    let is_built_in = path.extension()? == "rs" && !path.ends_with("tests.rs");
    is_built_in.then(|| path.metadata().unwrap().modified().unwrap())
}

/// Runs a scenario with each CLI that has the feature, and fails if none does.
pub fn with_clis(since: Since, scenario: impl Fn(&Project)) {
    let has_feature = |cli: &&Cli| {
        let first = if cli.is_tofu { since.tofu } else { Some(since.terraform) };
        first.is_some_and(|first| cli.minor >= first)
    };
    let (clis, too_old): (Vec<_>, Vec<_>) = CLIS.iter().partition(has_feature);
    too_old.iter().for_each(|cli| println!("{} lacks the feature", cli.path.display()));
    let tofu = since.tofu.map(|minor| format!(" or OpenTofu 1.{minor}")).unwrap_or_default();
    assert!(
        !clis.is_empty(),
        "this test needs at least Terraform 1.{}{tofu}, on PATH or in TFPLUG_CLIS",
        since.terraform
    );
    for cli in clis {
        println!("with {}", cli.path.display());
        scenario(&Project::new(cli));
    }
}

pub struct Project {
    cli: &'static Cli,
    folder: TempDir,
}

impl Project {
    fn new(cli: &'static Cli) -> Self {
        let project = Self { cli, folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap() };
        let binary = project.path("terraform-provider-notes").with_extension(env::consts::EXE_EXTENSION);
        fs::hard_link(&*EXAMPLE, &binary).or_else(|_| fs::copy(&*EXAMPLE, &binary).map(drop)).unwrap();
        let overrides = format!("dev_overrides {{ \"example.com/example/notes\" = {:?} }}", project.folder.path());
        project.write("cli.tfrc", &format!("provider_installation {{\n{overrides}\n}}\n"));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn json(&self, name: &str) -> Json {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    pub fn configure(&self, hcl: &str) {
        self.write("main.tf", &format!("{HEADER}{hcl}"));
    }

    /// Starts from a state that holds one resource, named `a`.
    pub fn store(&self, type_name: &str, version: u32, attributes: Json) {
        let resource = json!({
            "mode": "managed", "type": type_name, "name": "a", "provider": "provider[\"example.com/example/notes\"]",
            "instances": [{"schema_version": version, "attributes": attributes}],
        });
        let state =
            json!({"version": 4, "terraform_version": "1.0.0", "serial": 1, "lineage": "a", "resources": [resource]});
        self.write("terraform.tfstate", &state.to_string());
    }

    /// The state file's entry for the resource of this name.
    pub fn stored(&self, name: &str) -> Json {
        let state = self.json("terraform.tfstate");
        let resource = state["resources"].as_array().unwrap().iter().find(|resource| resource["name"] == name);
        resource.unwrap()["instances"][0].clone()
    }

    pub fn output(&self, name: &str) -> Json {
        self.json("terraform.tfstate")["outputs"][name]["value"].clone()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.cli.path);
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TF_")) {
            command.env_remove(name);
        }
        command.args(arguments.split(' ')).current_dir(&self.folder).env("TF_CLI_CONFIG_FILE", self.path("cli.tfrc"));
        command.envs([("CHECKPOINT_DISABLE", "1"), ("TF_INPUT", "0"), ("TF_CLI_ARGS", "-no-color")]);
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        self.ends_with(0, arguments)
    }

    #[track_caller]
    pub fn fail(&self, arguments: &str) -> String {
        self.ends_with(1, arguments)
    }

    #[track_caller]
    pub fn apply(&self) -> String {
        self.run("apply -auto-approve")
    }

    #[track_caller]
    pub fn plans_nothing(&self) {
        self.run("plan -detailed-exitcode");
    }

    #[track_caller]
    fn ends_with(&self, code: i32, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{arguments}: {}", words(&output));
        words(&output)
    }
}

/// All that a CLI printed, on one line, since it wraps and aligns its text.
pub fn words(output: &Output) -> String {
    let printed = [&output.stdout[..], &output.stderr].concat();
    String::from_utf8_lossy(&printed).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn assert_says(printed: &str, expected: &str) {
    assert!(printed.contains(expected), "expected {expected:?} in: {printed}");
}
