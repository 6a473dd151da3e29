//! What is measured.

use std::path::Path;
use std::time::Duration;

use serde_json::json;

use crate::rig::{Rig, Sample};

const APPLY: &str = "apply -auto-approve";

/// Takes one more sample each time that it is called.
pub type Contestant = (&'static str, Box<dyn FnMut() -> Sample>);

pub struct Workload {
    pub name: &'static str,
    /// Whether the peer takes part.
    pub is_shared: bool,
    pub enter: fn(&'static Path, &'static str) -> Vec<Contestant>,
}

const fn shared(name: &'static str, enter: fn(&'static Path, &'static str) -> Vec<Contestant>) -> Workload {
    Workload { name, is_shared: true, enter }
}

pub const ALL: [Workload; 10] = [
    shared("validate-1", |provider, who| afresh(provider, who, 1, vms(1, "a"), "validate")),
    shared("plan-50", |provider, who| plan(provider, who, 50, 0)),
    shared("plan-500", |provider, who| plan(provider, who, 500, 0)),
    Workload { is_shared: false, ..shared("plan-5000", |provider, who| plan(provider, who, 5000, 0)) },
    shared("dead-agents-100", |provider, who| plan(provider, who, 100, 10)),
    shared("clones-50", |provider, who| afresh(provider, who, 5, CLONES.to_owned(), APPLY)),
    shared("tags-100", tags),
    shared("network-60", |provider, who| afresh(provider, who, 3, network(false), APPLY)),
    Workload {
        is_shared: false,
        ..shared("network-60-applier", |provider, who| afresh(provider, who, 3, network(true), APPLY))
    },
    shared("snippets-50", |provider, who| afresh(provider, who, 5, SNIPPETS.to_owned(), APPLY)),
];

fn vms(count: u32, tag: &str) -> String {
    format!(
        r#"resource "proxmox_virtual_environment_vm" "all" {{
  count     = {count}
  vm_id     = 1000 + count.index
  node_name = "pve${{count.index % 5 + 1}}"
  name      = "vm-${{count.index}}"
  tags      = ["{tag}"]
  agent {{
    enabled = true
    timeout = "2m"
  }}
  disk {{
    interface = "scsi0"
  }}
  network_device {{}}
}}"#
    )
}

const CLONES: &str = r#"resource "proxmox_virtual_environment_vm" "all" {
  count     = 50
  node_name = "pve1"
  name      = "vm-${count.index}"
  clone {
    vm_id = 9000
    full  = false
  }
  initialization {
    ip_config {
      ipv4 {
        address = "10.0.0.${count.index + 1}/24"
      }
    }
    user_account {
      username = "admin"
    }
  }
}"#;

const SNIPPETS: &str = r##"resource "proxmox_virtual_environment_file" "all" {
  count        = 50
  node_name    = "pve${count.index % 5 + 1}"
  datastore_id = "local"
  content_type = "snippets"
  source_raw {
    file_name = "s${count.index}.yaml"
    data      = "#cloud-config\nhostname: h${count.index}\n"
  }
}"##;

fn network(has_applier: bool) -> String {
    let common = format!(
        "count = 30\nnode_name = \"pve${{count.index % 3 + 1}}\"{}",
        if has_applier { "\nreload = false" } else { "" }
    );
    let appliers = if has_applier { APPLIERS } else { "" };
    format!(
        r#"resource "proxmox_network_linux_vlan" "all" {{
  {common}
  name = "bond0.${{count.index + 10}}"
}}
resource "proxmox_network_linux_bridge" "all" {{
  {common}
  name  = "vmbr${{count.index + 10}}"
  ports = [proxmox_network_linux_vlan.all[count.index].name]
}}
{appliers}"#
    )
}

const APPLIERS: &str = r#"resource "proxmox_network_applier" "all" {
  count      = 3
  node_name  = "pve${count.index + 1}"
  depends_on = [proxmox_network_linux_bridge.all]
}"#;

/// Each sample starts from a new cluster.
fn afresh(
    provider: &'static Path,
    who: &'static str,
    nodes: usize,
    hcl: String,
    command: &'static str,
) -> Vec<Contestant> {
    let sample = move || {
        let rig = Rig::new(provider, nodes);
        let template =
            json!({"vmid": 9000, "scsi0": "local-lvm:8", "ide2": "local-lvm:cloudinit", "net0": "virtio,bridge=vmbr0"});
        rig.sim.call("POST", "/nodes/pve1/qemu", template).unwrap();
        rig.sim.call("POST", "/nodes/pve1/qemu/9000/template", json!({})).unwrap();
        rig.write("main.tf", &hcl);
        rig.slow_down();
        rig.run(command)
    };
    vec![(who, Box::new(sample))]
}

/// Running VMs that the provider has made itself.
fn populated(provider: &Path, count: u32) -> Rig {
    let rig = Rig::new(provider, 5);
    rig.write("main.tf", &vms(count, "a"));
    rig.run("apply -auto-approve -parallelism=100");
    // Proxmox's statistics, which the cluster's list of guests shows, trail by ten seconds.
    rig.control("POST", "statistics", json!({}));
    std::thread::sleep(Duration::from_millis(500));
    rig.slow_down();
    rig
}

fn plan(provider: &Path, who: &'static str, count: u32, dead_agents: u32) -> Vec<Contestant> {
    let rig = std::rc::Rc::new(populated(provider, count));
    for index in 0..dead_agents {
        // Two on each node, spread over the list.
        rig.control("PUT", &format!("guests/{}", 1000 + index * 11), json!({"agent_absent": true}));
    }
    let same = rig.clone();
    let mut contestants: Vec<Contestant> = vec![(who, Box::new(move || rig.run("plan")))];
    if who == crate::FERROX {
        contestants.push(("floor", Box::new(move || same.run("plan -refresh=false"))));
    }
    contestants
}

fn tags(provider: &'static Path, who: &'static str) -> Vec<Contestant> {
    let (rig, mut round) = (populated(provider, 100), 0);
    let sample = move || {
        round += 1;
        rig.write("main.tf", &vms(100, &format!("t{round}")));
        rig.run(APPLY)
    };
    vec![(who, Box::new(sample))]
}
