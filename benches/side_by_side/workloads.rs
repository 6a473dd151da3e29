//! What is measured, and the floor of each.

use std::path::Path;
use std::time::Duration;

use serde_json::json;

use crate::configurations::{self as hcl, running_vms};
use crate::rig::{self, CLONE, CREATE_CONTAINER, CREATE_VM, DESTROY, OTHER_TASK, RELOAD, Rig, START, Sample};

const APPLY: &str = "apply -auto-approve";

/// How many resources the CLI works on at once.
const PARALLELISM: u32 = 10;

/// How long Proxmox waits for an agent that never answers, in seconds.
const SILENCE: f64 = 3.0;

pub struct Measurement {
    pub name: String,
    pub sample: Sample,
    /// The CLI's own time, and the waves of tasks that the work cannot do without.
    pub floor: f64,
}

pub struct Workload {
    pub name: &'static str,
    /// Whether the peer takes part.
    pub is_shared: bool,
    /// Whether it can do without the simulator.
    pub runs_anywhere: bool,
    /// Whether it takes so long that it runs only when it is named.
    pub is_long: bool,
    /// One round, which starts from nothing.
    pub run: fn(&Path) -> Vec<Measurement>,
}

const fn shared(name: &'static str, run: fn(&Path) -> Vec<Measurement>) -> Workload {
    Workload { name, is_shared: true, runs_anywhere: false, is_long: false, run }
}

const fn own(name: &'static str, run: fn(&Path) -> Vec<Measurement>) -> Workload {
    Workload { is_shared: false, ..shared(name, run) }
}

const fn anywhere(workload: Workload) -> Workload {
    Workload { runs_anywhere: true, ..workload }
}

const fn long(workload: Workload) -> Workload {
    Workload { is_long: true, ..workload }
}

#[rustfmt::skip]
pub const ALL: &[Workload] = &[
    anywhere(shared("vms-100", |provider| vms(provider, "vms-100", 100, 1))),
    anywhere(shared("containers-20", |provider| life(provider, "containers-20", 1, |tag| hcl::containers(20, tag), 20, CREATE_CONTAINER))),
    anywhere(shared("rules-500", |provider| life(provider, "rules-500", 1, |tag| hcl::rules(500, tag), 0, 0.0))),
    shared("plan-50", |provider| plan(provider, "plan-50", 50, 0)),
    shared("plan-500", |provider| plan(provider, "plan-500", 500, 0)),
    shared("dead-agents-100", |provider| plan(provider, "dead-agents-100", 100, 10)),
    shared("clones-50", |provider| afresh(provider, "clones-50", 5, hcl::CLONES, waves(50, CLONE + START))),
    shared("network-60", |provider| afresh(provider, "network-60", 3, &hcl::network(false), waves(60, RELOAD))),
    own("network-60-applier", |provider| afresh(provider, "network-60-applier", 3, &hcl::network(true), RELOAD)),
    shared("snippets-50", |provider| afresh(provider, "snippets-50", 5, hcl::SNIPPETS, 0.0)),
    own("rollout-10", rollout),
    own("adopt-100", adopt),
    // These show how the work grows.
    own("rules-50", |provider| life(provider, "rules-50", 1, |tag| hcl::rules(50, tag), 0, 0.0)),
    own("disks-3", |provider| vms(provider, "disks-3", 20, 3)),
    own("disks-30", |provider| vms(provider, "disks-30", 20, 30)),
    own("nodes-5", |provider| life(provider, "nodes-5", 5, |tag| hcl::spread_vms(5, tag), 10, CREATE_VM)),
    own("nodes-50", |provider| life(provider, "nodes-50", 50, |tag| hcl::spread_vms(50, tag), 100, CREATE_VM)),
    own("vms-1000", |provider| vms(provider, "vms-1000", 1000, 1)),
    long(own("vms-5000", |provider| vms(provider, "vms-5000", 5000, 1))),
    long(own("plan-5000", |provider| plan(provider, "plan-5000", 5000, 0))),
];

fn waves(resources: u32, seconds: f64) -> f64 {
    f64::from(resources.div_ceil(PARALLELISM)) * seconds
}

/// The CLI's own time is that of the same plan without a refresh. An apply also needs its CPU time, on all cores at best.
fn measure(rig: &Rig, name: &str, command: &str, tasks: f64) -> Measurement {
    let plan = if command.starts_with("destroy") { "plan -refresh=false -destroy" } else { "plan -refresh=false" };
    let (planning, sample) = (rig.run(plan).seconds, rig.run(command));
    let cores = std::thread::available_parallelism().unwrap().get() as f64;
    let own = if command == "plan" { planning } else { planning.max(sample.cli_cpu_seconds / cores) };
    Measurement { name: name.to_owned(), sample, floor: own + tasks }
}

fn vms(provider: &Path, name: &str, count: u32, disks: u32) -> Vec<Measurement> {
    life(provider, name, 1, |tag| hcl::stopped_vms(count, disks, tag), count, CREATE_VM)
}

/// Create, plan, change and destroy. Each of the `guests` takes a task of `creation` seconds to make.
fn life(
    provider: &Path,
    name: &str,
    nodes: usize,
    configuration: impl Fn(&str) -> String,
    guests: u32,
    creation: f64,
) -> Vec<Measurement> {
    let rig = Rig::new(provider, nodes);
    if !rig::is_real() {
        rig.control("PUT", &format!("nodes/pve1/volumes/{}", hcl::archive()), json!({"content": "archive"}));
    }
    rig.slow_down();
    let stages = [
        ("create", "a", APPLY, waves(guests, creation)),
        ("plan", "a", "plan", 0.0),
        ("change", "b", APPLY, 0.0),
        ("destroy", "b", "destroy -auto-approve", waves(guests, DESTROY)),
    ];
    let stage = |(stage, tag, command, tasks)| {
        rig.write("main.tf", &configuration(tag));
        measure(&rig, &format!("{name} {stage}"), command, tasks)
    };
    stages.map(stage).into()
}

fn afresh(provider: &Path, name: &str, nodes: usize, hcl: &str, tasks: f64) -> Vec<Measurement> {
    let rig = Rig::new(provider, nodes);
    let template =
        json!({"vmid": 9000, "scsi0": "local-lvm:8", "ide2": "local-lvm:cloudinit", "net0": "virtio,bridge=vmbr0"});
    rig.sim().call("POST", "/nodes/pve1/qemu", template).unwrap();
    rig.sim().call("POST", "/nodes/pve1/qemu/9000/template", json!({})).unwrap();
    rig.write("main.tf", hcl);
    rig.slow_down();
    vec![measure(&rig, name, APPLY, tasks)]
}

/// Running VMs that the provider has made itself.
fn populated(provider: &Path, hcl: &str) -> Rig {
    let rig = Rig::new(provider, 5);
    rig.write("main.tf", hcl);
    rig.run("apply -auto-approve -parallelism=100");
    // Proxmox's statistics, which the cluster's list of guests shows, trail by ten seconds.
    rig.control("POST", "statistics", json!({}));
    std::thread::sleep(Duration::from_millis(500));
    rig.slow_down();
    rig
}

fn plan(provider: &Path, name: &str, count: u32, dead_agents: u32) -> Vec<Measurement> {
    let rig = populated(provider, &running_vms(count, ""));
    for index in 0..dead_agents {
        // Two on each node, spread over the list.
        rig.control("PUT", &format!("guests/{}", 1000 + index * 11), json!({"agent_absent": true}));
    }
    vec![measure(&rig, name, "plan", waves(dead_agents, SILENCE))]
}

/// Ten restarts, one after another.
fn rollout(provider: &Path) -> Vec<Measurement> {
    let hcl = |cores: u32| running_vms(10, &format!("rollout {{ group = \"all\" }}\ncpu {{ cores = {cores} }}"));
    let rig = populated(provider, &hcl(1));
    rig.write("main.tf", &hcl(2));
    vec![measure(&rig, "rollout-10", APPLY, 10.0 * (OTHER_TASK + START))]
}

/// The command ends with a plan of its imports, whose floor is that of any plan.
fn adopt(provider: &Path) -> Vec<Measurement> {
    let rig = populated(provider, &running_vms(100, ""));
    let floor = rig.run("plan -refresh=false").seconds;
    ["main.tf", "terraform.tfstate"].into_iter().for_each(|name| rig.write(name, ""));
    let sample = rig.run_provider(&format!("adopt --no-networks --cli {}", rig::cli()));
    vec![Measurement { name: "adopt-100".to_owned(), sample, floor }]
}
