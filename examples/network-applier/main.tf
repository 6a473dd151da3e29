# VLANs and bridges on every node, with one reload per node for each apply.

terraform {
  required_providers {
    proxmox = {
      source = "terraform.local/ferrox/proxmox"
    }
  }
}

# The endpoint and the credentials come from the PROXMOX_VE_* variables.
provider "proxmox" {}

variable "nodes" {
  type    = set(string)
  default = ["pve1", "pve2", "pve3"]
}

variable "vlans" {
  description = "What each VLAN is for, by its tag."
  type        = map(string)
  default     = { 10 = "guests", 20 = "storage" }
}

locals {
  networks = {
    for pair in setproduct(var.nodes, keys(var.vlans)) :
    "${pair[0]}:${pair[1]}" => { node = pair[0], tag = pair[1] }
  }
}

# The interfaces depend on this applier, so a destroy reaches it last, when their deletions are staged.
resource "proxmox_network_applier" "after_destroy" {
  for_each = var.nodes

  node_name = each.key
  on_create = false
}

resource "proxmox_network_linux_vlan" "this" {
  for_each   = local.networks
  depends_on = [proxmox_network_applier.after_destroy]

  node_name = each.value.node
  name      = "bond0.${each.value.tag}"
  reload    = false
}

resource "proxmox_network_linux_bridge" "this" {
  for_each = local.networks

  node_name = each.value.node
  name      = "vmbr${each.value.tag}"
  ports     = [proxmox_network_linux_vlan.this[each.key].name]
  comment   = var.vlans[each.value.tag]
  reload    = false
}

# This one depends on the interfaces, and reloads a node whenever any of its interfaces comes, changes or goes.
# Let guests that use the bridges depend on it.
resource "proxmox_network_applier" "after_changes" {
  for_each = var.nodes

  node_name  = each.key
  on_destroy = false
  triggers = {
    vlans   = sha1(jsonencode([for vlan in proxmox_network_linux_vlan.this : vlan if vlan.node_name == each.key]))
    bridges = sha1(jsonencode([for bridge in proxmox_network_linux_bridge.this : bridge if bridge.node_name == each.key]))
  }
}
