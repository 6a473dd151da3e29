//! One provider, a cluster and a working folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use pve_sim::{Options, Sim};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Rig {
    /// `None` on a real cluster.
    sim: Option<Sim>,
    provider: PathBuf,
    folder: TempDir,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub seconds: f64,
    pub requests: f64,
    pub kib: f64,
    /// The provider's, like `peak_mib`.
    pub cpu_seconds: f64,
    pub peak_mib: f64,
    pub cli_cpu_seconds: f64,
    /// All else on this machine, which is the cluster if that runs here.
    pub other_cpu_seconds: f64,
}

/// What GNU time is to print: user seconds, system seconds and peak KiB.
const USAGE: &str = "%U %S %M";

/// What a call costs its worker, as measured on Proxmox's own code: milliseconds, and more for each entry of its list.
const COSTS: &[(&str, f64, f64)] = &[
    ("default", 15.0, 0.0),
    ("GET /nodes/{node}/qemu/{vmid}/config", 4.0, 0.0),
    ("GET /nodes/{node}/qemu/{vmid}/pending", 4.0, 0.0),
    ("GET /nodes/{node}/lxc/{vmid}/config", 4.0, 0.0),
    ("GET /nodes/{node}/lxc/{vmid}/pending", 4.0, 0.0),
    ("GET /cluster/resources", 4.0, 0.05),
    ("GET /cluster/firewall/groups/{group}", 3.0, 0.03),
    ("GET /nodes/{node}/qemu", 10.0, 0.25),
    ("GET /nodes/{node}/network", 25.0, 0.0),
    ("GET /nodes/{node}/storage", 120.0, 0.0),
    ("GET /nodes/{node}/storage/{storage}/status", 120.0, 0.0),
    ("GET /nodes/{node}/storage/{storage}/content", 28.0, 20.0),
    ("POST /nodes/{node}/qemu", 33.0, 0.0),
    ("POST /nodes/{node}/lxc", 49.0, 0.0),
    ("PUT /nodes/{node}/qemu/{vmid}/config", 20.0, 0.0),
    ("PUT /nodes/{node}/lxc/{vmid}/config", 32.0, 0.0),
    ("DELETE /nodes/{node}/qemu/{vmid}", 33.0, 0.0),
    ("DELETE /nodes/{node}/lxc/{vmid}", 33.0, 0.0),
];

/// How long tasks take, in seconds. The first three are as on Proxmox's own code.
pub const CREATE_VM: f64 = 0.1;
pub const CREATE_CONTAINER: f64 = 0.4;
pub const DESTROY: f64 = 0.04;
pub const CLONE: f64 = 0.3;
pub const START: f64 = 0.5;
pub const RELOAD: f64 = 2.0;
pub const OTHER_TASK: f64 = 0.1;

/// Whether the cluster in the `PROXMOX_VE_*` variables is measured. It must be one that may be filled and emptied.
pub fn is_real() -> bool {
    crate::setting("DISPOSABLE").is_some()
}

/// The size of each reply so far, if `ACCESS_LOG` names pveproxy's log.
fn logged_replies() -> Vec<u64> {
    let log = crate::setting("ACCESS_LOG").map(|path| fs::read_to_string(path).unwrap());
    log.unwrap_or_default().lines().map(|line| line.rsplit(' ').next().unwrap().parse().unwrap_or(0)).collect()
}

/// How long this machine's cores have worked. Linux counts hundredths of a second, idle time in the fourth and fifth place.
fn busy_seconds() -> f64 {
    let counts = fs::read_to_string("/proc/stat").unwrap_or_default();
    let ticks = counts.split_whitespace().skip(1).take(7).enumerate().filter(|(place, _)| !(3..=4).contains(place));
    ticks.map(|(_, ticks)| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

impl Rig {
    pub fn new(provider: &Path, node_count: usize) -> Self {
        let nodes = (1..=node_count).map(|number| format!("pve{number}")).collect();
        let sim = (!is_real()).then(|| Sim::start(Options { nodes, ..Options::default() }));
        let rig = Self { sim, provider: provider.to_owned(), folder: TempDir::new().unwrap() };
        let (home, port) = (rig.folder.path().display(), rig.sim.as_ref().map_or(22, Sim::ssh_port));
        // The CLI starts a provider several times, and GNU time notes what each process used.
        let wrapper = format!(
            "#!/bin/sh\nexec /usr/bin/time -a -o '{home}/usage' -f '{USAGE}' '{}' \"$@\"\n",
            provider.display()
        );
        rig.write("terraform-provider-proxmox", &wrapper);
        fs::set_permissions(rig.folder.path().join("terraform-provider-proxmox"), fs::Permissions::from_mode(0o755))
            .unwrap();
        let overrides =
            ["terraform.io", "opentofu.org"].map(|host| format!("\"registry.{host}/bpg/proxmox\" = \"{home}\"\n"));
        rig.write("settings", &format!("provider_installation {{\ndev_overrides {{\n{}}}\n}}\n", overrides.concat()));
        let node =
            |number| format!("node {{\nname = \"pve{number}\"\naddress = \"127.0.0.{number}\"\nport = {port}\n}}\n");
        let nodes: String = (1..=node_count).filter(|_| !is_real()).map(node).collect();
        let versions = "terraform {\nrequired_providers {\nproxmox = { source = \"bpg/proxmox\" }\n}\n}";
        rig.write("provider.tf", &format!("{versions}\nprovider \"proxmox\" {{\nssh {{\n{nodes}}}\n}}\n"));
        rig
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    /// Setting up runs at full speed. What is measured runs at a cluster's.
    pub fn slow_down(&self) {
        let Some(sim) = &self.sim else { return };
        let span = |millis: f64| format!("{:.0}us", millis * 1000.0);
        let cost = |(route, each, more): &(&'static str, _, _)| {
            (*route, json!({"each": span(*each), "per_entry": span(*more)}))
        };
        self.control("PUT", "costs", COSTS.iter().map(cost).collect());
        for (name, seconds) in [
            ("latency", 0.005),
            ("task.default", OTHER_TASK),
            ("task.qmcreate", CREATE_VM),
            ("task.vzcreate", CREATE_CONTAINER),
            ("task.qmdestroy", DESTROY),
            ("task.vzdestroy", DESTROY),
            ("task.qmclone", CLONE),
            ("task.qmstart", START),
            ("task.srvreload", RELOAD),
        ] {
            sim.set_delay(name, Duration::from_secs_f64(seconds));
        }
    }

    pub fn sim(&self) -> &Sim {
        self.sim.as_ref().expect("this workload needs the simulator")
    }

    pub fn control(&self, method: &str, path: &str, body: Value) -> Value {
        self.sim().control(method, &format!("/_sim/{path}"), body).unwrap()
    }

    /// Runs the CLI.
    pub fn run(&self, arguments: &str) -> Sample {
        self.measure(Path::new(&cli()), arguments)
    }

    /// Runs a command of the provider itself.
    pub fn run_provider(&self, arguments: &str) -> Sample {
        self.measure(&self.provider, arguments)
    }

    /// The CPU seconds and the peak MiB of each process that GNU time has noted in a file.
    fn usage(&self, name: &str) -> Vec<(f64, f64)> {
        let numbers = |line: &str| line.split(' ').map(|number| number.parse().ok()).collect::<Option<Vec<f64>>>();
        let text = fs::read_to_string(self.folder.path().join(name)).unwrap();
        text.lines().filter_map(numbers).map(|numbers| (numbers[0] + numbers[1], numbers[2] / 1024.0)).collect()
    }

    fn measure(&self, program: &Path, arguments: &str) -> Sample {
        let (home, mut command) = (self.folder.path(), Command::new("/usr/bin/time"));
        command.args(["-o", "total", "-f", USAGE]).arg(program);
        command.args(arguments.split(' ')).current_dir(home).env_clear();
        match &self.sim {
            Some(sim) => command.envs(sim.env()),
            None => command.envs(std::env::vars().filter(|(name, _)| name.starts_with("PROXMOX_VE_"))),
        };
        command.env("HOME", home).env("TF_CLI_CONFIG_FILE", home.join("settings")).env("CHECKPOINT_DISABLE", "1");
        self.write("usage", "");
        self.sim.iter().for_each(Sim::clear_requests);
        let (earlier_replies, busy_before) = (logged_replies().len(), busy_seconds());

        let start = Instant::now();
        let output = command.output().unwrap();
        let (seconds, busy) = (start.elapsed().as_secs_f64(), busy_seconds() - busy_before);

        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        let (processes, total_cpu) = (self.usage("usage"), self.usage("total")[0].0);
        let cpu_seconds = processes.iter().map(|(cpu, _)| cpu).sum();
        let simulated = self.sim.iter().flat_map(Sim::requests).map(|call| call.request_bytes + call.reply_bytes);
        let sizes = Vec::from_iter(simulated.chain(logged_replies().split_off(earlier_replies)));
        Sample {
            seconds,
            requests: sizes.len() as f64,
            kib: sizes.iter().sum::<u64>() as f64 / 1024.0,
            cpu_seconds,
            peak_mib: processes.iter().map(|(_, mib)| *mib).fold(0.0, f64::max),
            cli_cpu_seconds: total_cpu - cpu_seconds,
            other_cpu_seconds: (busy - total_cpu).max(0.0),
        }
    }
}

pub fn cli() -> String {
    std::env::var("FERROX_CLIS").unwrap().split(':').next().unwrap().to_owned()
}
