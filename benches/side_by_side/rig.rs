//! One provider, a simulator of its own and a working folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use pve_sim::{Options, Sim};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Rig {
    pub sim: Sim,
    folder: TempDir,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub seconds: f64,
    pub requests: f64,
    pub writes: f64,
    pub ssh_connections: f64,
    pub kib: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

impl Rig {
    pub fn new(provider: &Path, node_count: usize) -> Self {
        let nodes = (1..=node_count).map(|number| format!("pve{number}")).collect();
        let rig = Self { sim: Sim::start(Options { nodes, ..Options::default() }), folder: TempDir::new().unwrap() };
        let (home, port) = (rig.folder.path().display(), rig.sim.ssh_port());
        // The CLI starts a provider several times, and GNU time notes what each process used.
        let wrapper =
            format!("#!/bin/sh\nexec /usr/bin/time -a -o '{home}/usage' -f '%U %S %M' '{}'\n", provider.display());
        rig.write("terraform-provider-proxmox", &wrapper);
        fs::set_permissions(rig.folder.path().join("terraform-provider-proxmox"), fs::Permissions::from_mode(0o755))
            .unwrap();
        let overrides =
            ["terraform.io", "opentofu.org"].map(|host| format!("\"registry.{host}/bpg/proxmox\" = \"{home}\"\n"));
        rig.write("settings", &format!("provider_installation {{\ndev_overrides {{\n{}}}\n}}\n", overrides.concat()));
        let node =
            |number| format!("node {{\nname = \"pve{number}\"\naddress = \"127.0.0.{number}\"\nport = {port}\n}}\n");
        let nodes: String = (1..=node_count).map(node).collect();
        let versions = "terraform {\nrequired_providers {\nproxmox = { source = \"bpg/proxmox\" }\n}\n}";
        rig.write("provider.tf", &format!("{versions}\nprovider \"proxmox\" {{\nssh {{\n{nodes}}}\n}}\n"));
        rig
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    /// Setting up runs at full speed. What is measured runs at a cluster's.
    pub fn slow_down(&self) {
        for (name, millis) in [
            ("latency", 20),
            ("task.default", 100),
            ("task.qmclone", 300),
            ("task.qmstart", 500),
            ("task.srvreload", 2000),
        ] {
            self.sim.set_delay(name, Duration::from_millis(millis));
        }
    }

    pub fn control(&self, method: &str, path: &str, body: Value) -> Value {
        self.sim.control(method, &format!("/_sim/{path}"), body).unwrap()
    }

    pub fn run(&self, arguments: &str) -> Sample {
        let home = self.folder.path();
        let mut command = Command::new(std::env::var("FERROX_CLIS").unwrap().split(':').next().unwrap());
        command.args(arguments.split(' ')).current_dir(home).env_clear().envs(self.sim.env());
        command.env("HOME", home).env("TF_CLI_CONFIG_FILE", home.join("settings")).env("CHECKPOINT_DISABLE", "1");
        let ssh_connections = || self.control("GET", "ssh", json!(null))["connections"].as_f64().unwrap();
        let earlier_connections = ssh_connections();
        self.write("usage", "");
        self.sim.clear_requests();

        let start = Instant::now();
        let output = command.output().unwrap();
        let seconds = start.elapsed().as_secs_f64();

        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        let usage = fs::read_to_string(home.join("usage")).unwrap();
        let processes: Vec<Vec<f64>> =
            usage.lines().filter_map(|line| line.split(' ').map(|number| number.parse().ok()).collect()).collect();
        let requests = self.sim.requests();
        Sample {
            seconds,
            requests: requests.len() as f64,
            writes: requests.iter().filter(|request| request.is_write()).count() as f64,
            ssh_connections: ssh_connections() - earlier_connections,
            kib: requests.iter().map(|request| request.request_bytes + request.reply_bytes).sum::<u64>() as f64
                / 1024.0,
            cpu_seconds: processes.iter().map(|numbers| numbers[0] + numbers[1]).sum(),
            peak_mib: processes.iter().map(|numbers| numbers[2] / 1024.0).fold(0.0, f64::max),
        }
    }
}
