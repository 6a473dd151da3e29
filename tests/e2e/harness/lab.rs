//! A simulator and a working folder.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pve_sim::{LoggedRequest, Options, Sim, Version};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::run::Running;
use super::{Cli, Run, archive_requests};

pub const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-proxmox");
const VERSIONS: &str = "terraform {\n  required_providers {\n    proxmox = { source = \"bpg/proxmox\" }\n  }\n}\n";

pub struct Lab {
    pub sim: Arc<Sim>,
    pub cli: Cli,
    pub version: Version,
    nodes: Vec<String>,
    home: TempDir,
    env: Mutex<BTreeMap<String, String>>,
    /// Whether nothing has happened since the last empty plan.
    is_settled: AtomicBool,
    runs_ferrox: AtomicBool,
}

impl Lab {
    pub(super) fn new(cli: &Cli, options: Options) -> Self {
        let (version, nodes) = (options.version, options.nodes.clone());
        let sim = Sim::start(options);
        sim.set_delay("auth_failure", Duration::from_millis(10));
        sim.set_delay("agent_timeout", Duration::from_millis(10));
        sim.set_delay("follow_up", Duration::from_millis(10));
        Self::in_new_folder(Arc::new(sim), cli, version, nodes)
    }

    fn in_new_folder(sim: Arc<Sim>, cli: &Cli, version: Version, nodes: Vec<String>) -> Self {
        let env = Mutex::new(sim.env().into_iter().map(|(name, value)| (name.to_owned(), value)).collect());
        let (home, [is_settled, runs_ferrox]) = (TempDir::new().unwrap(), [true, true].map(AtomicBool::new));
        let lab = Self { sim, cli: cli.clone(), version, nodes, home, env, is_settled, runs_ferrox };
        lab.file("versions.tf", VERSIONS);
        lab.file("main.tf", "");
        lab.provider("");
        lab.use_provider(Path::new(PROVIDER));
        lab
    }

    /// Runs `test` in a second working folder, on the same simulator.
    pub fn in_another_folder(&self, test: impl FnOnce(&Self)) {
        let other = Self::in_new_folder(self.sim.clone(), &self.cli, self.version, self.nodes.clone());
        test(&other);
        other.settle();
    }

    fn settle(&self) {
        if !self.is_settled.load(Ordering::SeqCst) {
            self.assert_empty_plan();
        }
    }

    pub(super) fn finish(&self) {
        self.settle();
        self.clear_requests();
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// A path in the working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home().join("project").join(name)
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Replaces `main.tf`.
    pub fn write(&self, hcl: &str) {
        self.unsettle();
        self.file("main.tf", hcl);
    }

    /// The `node` blocks that lead SSH to the simulator.
    pub fn ssh_nodes(&self) -> String {
        let block = |(index, name): (usize, &String)| {
            let (address, port) = (format!("127.0.0.{}", index + 1), self.sim.ssh_port());
            format!("node {{\nname = \"{name}\"\naddress = \"{address}\"\nport = {port}\n}}\n")
        };
        self.nodes.iter().enumerate().map(block).collect()
    }

    /// Sets the arguments of the provider block. It gets an `ssh` block too, unless they have one.
    pub fn provider(&self, arguments: &str) {
        let ssh = if arguments.contains("ssh {") { String::new() } else { format!("ssh {{\n{}}}", self.ssh_nodes()) };
        self.file("provider.tf", format!("provider \"proxmox\" {{\n{arguments}\n{ssh}\n}}\n"));
    }

    /// Has the CLI run this binary as `bpg/proxmox`, with no `init`.
    pub fn use_provider(&self, binary: &Path) {
        self.runs_ferrox.store(binary == Path::new(PROVIDER), Ordering::SeqCst);
        let folder = binary.parent().unwrap();
        let overrides = ["registry.terraform.io", "registry.opentofu.org"]
            .map(|host| format!("\"{host}/bpg/proxmox\" = {folder:?}"));
        let settings = format!("provider_installation {{\ndev_overrides {{\n{}\n}}\n}}\n", overrides.join("\n"));
        let file = self.home().join("overrides.tfrc");
        fs::write(&file, settings).unwrap();
        self.set_env("TF_CLI_CONFIG_FILE", file.to_str());
    }

    /// Sets a variable for later runs, or removes it.
    pub fn set_env(&self, name: &str, value: Option<&str>) {
        let mut env = self.env.lock().unwrap();
        match value {
            Some(value) => env.insert(name.to_owned(), value.to_owned()),
            None => env.remove(name),
        };
    }

    /// Some of what Proxmox allows is only for root's password, and not for its token.
    pub fn log_in_as_root(&self) {
        self.set_env("PROXMOX_VE_API_TOKEN", None);
        self.set_env("PROXMOX_VE_USERNAME", Some("root@pam"));
        self.set_env("PROXMOX_VE_PASSWORD", Some(self.sim.password()));
    }

    /// Makes a user in the simulator, and uses its token from now on.
    pub fn log_in_as(&self, user: Value) {
        self.set_env("PROXMOX_VE_API_TOKEN", self.control("POST", "users", user)["token"].as_str());
    }

    /// A program in the working folder, with the lab's environment and none of the user's.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        // Collecting garbage is a third of the CLI's time in a run this short.
        command.env("HOME", self.home()).envs([("CHECKPOINT_DISABLE", "1"), ("TF_INPUT", "0"), ("GOGC", "800")]);
        command.envs([("TF_LOG_CORE", "warn"), ("TF_CLI_ARGS", "-no-color")]).envs(&*self.env.lock().unwrap());
        command
    }

    /// Runs one of the binary's own commands.
    pub fn ferrox(&self, arguments: &[&str]) -> Run {
        let mut command = self.command(PROVIDER);
        command.args(arguments);
        Running::start(command, false).wait()
    }

    fn unsettle(&self) {
        self.is_settled.store(false, Ordering::SeqCst);
    }

    /// Starts the CLI and does not wait for it.
    pub fn start(&self, arguments: &[&str]) -> Running {
        if !matches!(arguments.first(), Some(&("plan" | "show" | "validate" | "providers"))) {
            self.unsettle();
        }
        let mut command = self.command(&self.cli.path);
        command.args(arguments);
        Running::start(command, self.runs_ferrox.load(Ordering::SeqCst))
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.start(arguments).wait()
    }

    /// Applies `hcl`, and proves that the next plan is empty.
    #[track_caller]
    pub fn apply(&self, hcl: &str) -> Run {
        self.write(hcl);
        self.apply_again()
    }

    /// The same for the configuration as it stands.
    #[track_caller]
    pub fn apply_again(&self) -> Run {
        let run = self.run(&["apply", "-auto-approve"]).expect(0);
        self.assert_empty_plan();
        run
    }

    #[track_caller]
    pub fn apply_fails(&self, hcl: &str) -> Run {
        self.write(hcl);
        self.run(&["apply", "-auto-approve"]).expect(1)
    }

    /// Plans the configuration as it stands. The code is 0 for an empty plan, 1 for an error and 2 for changes.
    pub fn plan(&self) -> Run {
        self.run(&["plan", "-detailed-exitcode"])
    }

    /// Plans `hcl`, and puts the earlier configuration back.
    pub fn plan_of(&self, hcl: &str) -> Run {
        let earlier = fs::read(self.path("main.tf")).unwrap();
        self.file("main.tf", hcl);
        let run = self.plan();
        self.file("main.tf", earlier);
        run
    }

    #[track_caller]
    pub fn plan_fails(&self, hcl: &str) -> Run {
        self.plan_of(hcl).expect(1)
    }

    #[track_caller]
    pub fn assert_empty_plan(&self) -> Run {
        let run = self.plan();
        assert_eq!(run.code, 0, "the plan is not empty:\n{}", run.text);
        self.is_settled.store(true, Ordering::SeqCst);
        run
    }

    /// Removes a resource from the state, imports it, and proves that the plan is empty.
    #[track_caller]
    pub fn reimport(&self, address: &str, id: &str) -> Run {
        self.run(&["state", "rm", address]).expect(0);
        self.run(&["import", address, id]).expect(0);
        self.assert_empty_plan()
    }

    /// Destroys everything and empties `main.tf`. With nothing in state either, there is nothing left to plan.
    #[track_caller]
    pub fn destroy(&self) -> Run {
        let run = self.run(&["destroy", "-auto-approve"]).expect(0);
        assert_eq!(self.instances(), []);
        self.file("main.tf", "");
        self.is_settled.store(true, Ordering::SeqCst);
        run
    }

    /// Someone else's call to Proxmox, as root. Waits for its task, and is not logged.
    #[track_caller]
    pub fn api(&self, method: &str, path: &str, params: Value) -> Value {
        if method != "GET" && !self.instances().is_empty() {
            self.unsettle();
        }
        self.sim.call(method, path, params).unwrap_or_else(|error| panic!("{method} {path}: {error:?}"))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.api("GET", path, json!({}))
    }

    /// A request under `/_sim/`; `path` is what follows that.
    #[track_caller]
    pub fn control(&self, method: &str, path: &str, body: Value) -> Value {
        let path = format!("/_sim/{}", path.trim_start_matches("/_sim").trim_start_matches('/'));
        self.sim.control(method, &path, body).unwrap_or_else(|error| panic!("{method} {path}: {error:?}"))
    }

    /// Adds a fault rule, and returns its path for [`Self::control`].
    #[track_caller]
    pub fn fault(&self, rule: Value) -> String {
        format!("faults/{}", self.control("POST", "faults", rule)["id"])
    }

    /// The requests since the last [`Self::clear_requests`] that may have changed something.
    pub fn writes(&self) -> Vec<LoggedRequest> {
        self.sim.requests().into_iter().filter(LoggedRequest::is_write).collect()
    }

    /// The same as lines such as `PUT /pools`.
    pub fn write_lines(&self) -> Vec<String> {
        self.writes().iter().map(|request| format!("{} {}", request.method, request.path)).collect()
    }

    pub fn clear_requests(&self) {
        if self.runs_ferrox.load(Ordering::SeqCst) {
            archive_requests(&self.sim, self.version);
        }
        self.sim.clear_requests();
    }
}
