//! The HCL of the workloads.

use crate::setting;

pub fn running_vms(count: u32, rest: &str) -> String {
    format!(
        r#"resource "proxmox_virtual_environment_vm" "all" {{
  count     = {count}
  vm_id     = 1000 + count.index
  node_name = "pve${{count.index % 5 + 1}}"
  name      = "vm-${{count.index}}"
  {rest}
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

pub const CLONES: &str = r#"resource "proxmox_virtual_environment_vm" "all" {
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

pub const SNIPPETS: &str = r##"resource "proxmox_virtual_environment_file" "all" {
  count        = 50
  node_name    = "pve${count.index % 5 + 1}"
  datastore_id = "local"
  content_type = "snippets"
  source_raw {
    file_name = "s${count.index}.yaml"
    data      = "#cloud-config\nhostname: h${count.index}\n"
  }
}"##;

pub fn network(has_applier: bool) -> String {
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

/// Where the guests of a workload go that may run on a real cluster.
fn place(count: u32) -> String {
    let (node, first) = (setting("NODE").unwrap_or("pve1".into()), setting("FIRST_VMID").unwrap_or("9000".into()));
    format!("count = {count}\nvm_id = {first} + count.index\nnode_name = \"{node}\"\nstarted = false")
}

fn storage() -> String {
    setting("STORAGE").unwrap_or("local".into())
}

fn vms(place: &str, storage: &str, disks: u32, tag: &str) -> String {
    let disk = |slot| format!("disk {{\ninterface = \"scsi{slot}\"\ndatastore_id = \"{storage}\"\nsize = 1\n}}\n");
    let disks: String = (0..disks).map(disk).collect();
    format!("resource \"proxmox_virtual_environment_vm\" \"all\" {{\n{place}\ntags = [\"{tag}\"]\n{disks}}}\n")
}

pub fn stopped_vms(count: u32, disks: u32, tag: &str) -> String {
    vms(&place(count), &storage(), disks, tag)
}

/// Two on each node, with their disks on a storage that all share.
pub fn spread_vms(nodes: u32, tag: &str) -> String {
    let node = format!("node_name = \"pve${{count.index % {nodes} + 1}}\"");
    vms(&format!("count = {}\nvm_id = 1000 + count.index\n{node}\nstarted = false", 2 * nodes), "shared", 1, tag)
}

pub fn archive() -> String {
    setting("ARCHIVE").unwrap_or("local:vztmpl/ct.tar.zst".into())
}

pub fn containers(count: u32, tag: &str) -> String {
    let system = format!("operating_system {{\ntemplate_file_id = \"{}\"\n}}", archive());
    let disk = format!("disk {{\ndatastore_id = \"{}\"\nsize = 1\n}}", storage());
    let body = format!(
        "{}\nunprivileged = true\ninitialization {{ hostname = \"bench\" }}\ntags = [\"{tag}\"]\n{system}\n{disk}",
        place(count)
    );
    format!("resource \"proxmox_virtual_environment_container\" \"all\" {{\n{body}\n}}\n")
}

/// `tag` goes into the comment of one rule.
pub fn rules(count: u32, tag: &str) -> String {
    format!(
        r#"resource "proxmox_virtual_environment_cluster_firewall_security_group" "all" {{
          name = "ferrox-bench"
          dynamic "rule" {{
            for_each = range({count})
            content {{
              type    = "in"
              action  = "ACCEPT"
              proto   = "tcp"
              dport   = 1000 + rule.value
              comment = rule.value == 0 ? "{tag}" : "same"
            }}
          }}
        }}"#
    )
}
