//! A working folder, and the runs of the CLI in it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use pve_sim::Release;
use serde_json::Value;
use tempfile::TempDir;

use super::cluster::{Call, Cluster};
use super::real::Remote;
use super::run::Running;
use super::{Cli, Fence, Run, fill};

pub const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-proxmox");
const VERSIONS: &str = "terraform {\n  required_providers {\n    proxmox = { source = \"bpg/proxmox\" }\n  }\n}\n";

pub struct Lab {
    pub sim: Cluster,
    pub cli: Cli,
    pub release: Release,
    pub(super) fence: Option<Fence>,
    /// In seconds since 1970.
    pub(super) began: u64,
    pub(super) undo_calls: Mutex<Vec<Call>>,
    home: TempDir,
    env: Mutex<BTreeMap<String, String>>,
    /// Whether nothing has happened since the last empty plan.
    is_settled: AtomicBool,
    runs_ferrox: AtomicBool,
}

impl Lab {
    pub(super) fn on_simulator(cli: &Cli, release: Release, fence: Option<Fence>) -> Self {
        Self::in_new_folder(Cluster::simulate(release), cli, release, fence)
    }

    pub(super) fn on_real_cluster(cli: &Cli, remote: &'static Remote, fence: Option<Fence>) -> Self {
        Self::in_new_folder(Cluster::Real(remote, Default::default()), cli, remote.release, fence)
    }

    fn in_new_folder(sim: Cluster, cli: &Cli, release: Release, fence: Option<Fence>) -> Self {
        let (env, undo_calls) = (Mutex::new(sim.variables().into_iter().collect()), Mutex::default());
        let (home, [is_settled, runs_ferrox]) = (TempDir::new().unwrap(), [true, true].map(AtomicBool::new));
        let began = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
        let lab = Self { sim, cli: cli.clone(), release, fence, began, undo_calls, home, env, is_settled, runs_ferrox };
        lab.file("versions.tf", VERSIONS);
        lab.file("main.tf", "");
        lab.provider("");
        lab.use_provider(Path::new(PROVIDER));
        lab
    }

    /// Runs `test` in a second working folder, on the same cluster.
    pub fn in_another_folder(&self, test: impl FnOnce(&Self)) {
        let other = Self::in_new_folder(self.sim.clone(), &self.cli, self.release, self.fence.clone());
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
        self.file("main.tf", fill(hcl));
    }

    /// The `node` blocks that lead SSH to the cluster.
    pub fn ssh_nodes(&self) -> String {
        let block = |[name, address, port]: [String; 3]| {
            format!("node {{\nname = \"{name}\"\naddress = \"{address}\"\nport = {port}\n}}\n")
        };
        self.sim.ssh_addresses().into_iter().map(block).collect()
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
        let overrides = ["registry.terraform.io/bpg", "registry.opentofu.org/bpg", "terraform.local/ferrox"]
            .map(|namespace| format!("\"{namespace}/proxmox\" = {folder:?}"));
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
        let password = self.sim.real().map_or_else(|| self.sim.password().to_owned(), Remote::root_password);
        self.set_env("PROXMOX_VE_API_TOKEN", None);
        self.set_env("PROXMOX_VE_USERNAME", Some("root@pam"));
        self.set_env("PROXMOX_VE_PASSWORD", Some(&password));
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
        self.run_in("", PROVIDER, arguments)
    }

    /// Runs any program in a folder that is named from the working folder.
    pub fn run_in(&self, folder: &str, program: impl AsRef<OsStr>, arguments: &[&str]) -> Run {
        let mut command = self.command(program);
        command.current_dir(self.path(folder)).args(arguments.iter().map(|argument| fill(argument)));
        Running::start(command, false, self.sim.clone()).wait()
    }

    pub(super) fn runs_ferrox(&self) -> bool {
        self.runs_ferrox.load(Ordering::SeqCst)
    }

    pub(super) fn unsettle(&self) {
        self.is_settled.store(false, Ordering::SeqCst);
    }

    /// Starts the CLI and does not wait for it.
    pub fn start(&self, arguments: &[&str]) -> Running {
        if !matches!(arguments.first(), Some(&("plan" | "show" | "validate" | "providers"))) {
            self.unsettle();
        }
        let mut command = self.command(&self.cli.path);
        command.args(arguments.iter().map(|argument| fill(argument)));
        Running::start(command, self.runs_ferrox(), self.sim.clone())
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
        self.file("main.tf", fill(hcl));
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

    /// Destroys what a scenario left in its state, whatever has become of its configuration and its login.
    pub(super) fn destroy_what_is_in_state(&self) {
        if self.instances().is_empty() {
            return;
        }
        let cleaner = Self::in_new_folder(self.sim.clone(), &self.cli, self.release, None);
        cleaner.file("terraform.tfstate", self.state_file().to_string());
        let output = cleaner.command(&self.cli.path).args(["destroy", "-auto-approve"]).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        eprint!("{}", errors.find("Error: ").map_or("", |start| &errors[start..]));
    }
}
