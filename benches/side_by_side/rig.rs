//! One provider, a cluster and a working folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use pve_sim::{Options, Sim};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Rig {
    /// `None` on a real cluster.
    sim: Option<Sim>,

    folder: TempDir,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub seconds: f64,
    pub requests: f64,

    pub kib: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

/// What a call costs its worker, as measured on Proxmox's own code: milliseconds, and more for each guest or disk listed.
const COSTS: [(&str, f64, f64); 10] = [
    ("default", 15.0, 0.0),
    ("GET /cluster/resources", 10.0, 0.1),
    ("GET /nodes/{node}/qemu", 10.0, 0.6),
    ("GET /nodes/{node}/storage", 170.0, 0.0),
    ("GET /nodes/{node}/storage/{storage}/content", 40.0, 53.0),
    ("GET /nodes/{node}/tasks/{upid}/status", 25.0, 0.0),
    ("GET /nodes/{node}/tasks/{upid}/log", 25.0, 0.0),
    ("POST /nodes/{node}/qemu", 60.0, 0.0),
    ("PUT /nodes/{node}/qemu/{vmid}/config", 40.0, 0.0),
    ("DELETE /nodes/{node}/qemu/{vmid}", 60.0, 0.0),
];

/// Whether the cluster in the `PROXMOX_VE_*` variables is measured. It must be one that may be filled and emptied.
pub fn is_real() -> bool {
    crate::setting("DISPOSABLE").is_some()
}

/// The requests so far, if `ACCESS_LOG` names pveproxy's log.
fn logged_requests() -> Vec<String> {
    let log = crate::setting("ACCESS_LOG").map(|path| fs::read_to_string(path).unwrap());
    log.unwrap_or_default().lines().map(str::to_owned).collect()
}

impl Rig {
    pub fn new(provider: &Path, node_count: usize) -> Self {
        let nodes = (1..=node_count).map(|number| format!("pve{number}")).collect();
        let sim = (!is_real()).then(|| Sim::start(Options { nodes, ..Options::default() }));
        let rig = Self { sim, folder: TempDir::new().unwrap() };
        let (home, port) = (rig.folder.path().display(), rig.sim.as_ref().map_or(22, Sim::ssh_port));
        // The CLI starts a provider several times, and GNU time notes what each process used.
        let wrapper = format!(
            "#!/bin/sh\nexec /usr/bin/time -a -o '{home}/usage' -f '%U %S %M' '{}' \"$@\"\n",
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
        let costs =
            COSTS.map(|(route, each, per_entry)| (route, json!({"each": span(each), "per_entry": span(per_entry)})));
        self.control("PUT", "costs", Value::from_iter(costs));
        for (name, millis) in [
            ("latency", 5),
            ("task.default", 100),
            ("task.qmclone", 300),
            ("task.qmstart", 500),
            ("task.srvreload", 2000),
        ] {
            sim.set_delay(name, Duration::from_millis(millis));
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
        self.measure(Command::new(cli()), arguments)
    }

    /// Runs a command of the provider itself.
    pub fn run_provider(&self, arguments: &str) -> Sample {
        self.measure(Command::new(self.folder.path().join("terraform-provider-proxmox")), arguments)
    }

    fn measure(&self, mut command: Command, arguments: &str) -> Sample {
        let home = self.folder.path();
        command.args(arguments.split(' ')).current_dir(home).env_clear();
        match &self.sim {
            Some(sim) => command.envs(sim.env()),
            None => command.envs(std::env::vars().filter(|(name, _)| name.starts_with("PROXMOX_VE_"))),
        };
        command.env("HOME", home).env("TF_CLI_CONFIG_FILE", home.join("settings")).env("CHECKPOINT_DISABLE", "1");
        self.write("usage", "");
        self.sim.iter().for_each(Sim::clear_requests);
        let earlier_requests = logged_requests().len();

        let start = Instant::now();
        let output = command.output().unwrap();
        let seconds = start.elapsed().as_secs_f64();

        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        let usage = fs::read_to_string(home.join("usage")).unwrap();
        let processes: Vec<Vec<f64>> =
            usage.lines().filter_map(|line| line.split(' ').map(|number| number.parse().ok()).collect()).collect();
        let requests = self.sim.as_ref().map(Sim::requests).unwrap_or_default();
        Sample {
            seconds,
            requests: (requests.len() + logged_requests().len() - earlier_requests) as f64,
            kib: requests.iter().map(|request| request.request_bytes + request.reply_bytes).sum::<u64>() as f64
                / 1024.0,
            cpu_seconds: processes.iter().map(|numbers| numbers[0] + numbers[1]).sum(),
            peak_mib: processes.iter().map(|numbers| numbers[2] / 1024.0).fold(0.0, f64::max),
        }
    }
}

pub fn cli() -> String {
    std::env::var("FERROX_CLIS").unwrap().split(':').next().unwrap().to_owned()
}
