//! Whose firewall a resource belongs to: the cluster's, a node's or a guest's.

use tfplug::{Diagnostic, Diagnostics, Value};

use crate::resources::guest::{FiledUnderGuest, vmid_in};
use crate::table::kind::{Int, Text};
use crate::table::{Attr, local};

const VMID: Int = Int::within(100, 999_999_999);
pub const NODE_NAME: Attr =
    local("node_name", &Text, "The node, or the node of the guest. Leave it out for the cluster.");
pub const VM_ID: Attr = local("vm_id", &VMID, "The VM.").replaces();
pub const CONTAINER_ID: Attr = local("container_id", &VMID, "The container.").replaces();
pub const GUEST: FiledUnderGuest = FiledUnderGuest(|value| vmid_in(value.get("vm_id").or(value.get("container_id"))));

pub const PRIVILEGES: &str =
    "`Sys.Modify` and `Sys.Audit` on `/` or on the node; for a guest, `VM.Config.Network` and `VM.Audit`.";

/// The forms of a path or an import id, for a VM, for a container, and then the others.
macro_rules! by_guest {
    (path $tail:literal $($other:literal)?) => {
        concat!(
            "/nodes/{node_name}/qemu/{vm_id}/firewall/", $tail, "|/nodes/{node_name}/lxc/{container_id}/firewall/", $tail,
            $("|", $other, $tail)?
        )
    };
    (id $tail:literal $($other:literal)?) => {
        concat!("vm/{node_name}/{vm_id}", $tail, "|container/{node_name}/{container_id}", $tail, $("|", $other, $tail)?)
    };
}

pub(super) use by_guest;

pub fn validate(config: &Value, allows_a_node: bool, diagnostics: &mut Diagnostics) {
    let [node, vm, container] = ["node_name", "vm_id", "container_id"].map(|name| config.get(name));
    let (has_node, has_guest) = (node.as_text().is_some(), vm.as_int().or(container.as_int()).is_some());
    let problem = match () {
        () if vm.as_int().and(container.as_int()).is_some() => "Keep either `vm_id` or `container_id`.",
        () if has_guest && !has_node && !node.is_unknown() => "Add the guest's `node_name`.",
        () if has_node && vm.is_null() && container.is_null() && !allows_a_node => {
            "A node has none of these. Add `vm_id` or `container_id`."
        }
        () => return,
    };
    diagnostics.push(Diagnostic::error("It is not clear whose firewall is meant", problem));
}

/// bpg's id: a checksum of the API's path.
pub fn checksum_id(prefix: &str, value: &Value, tail: &str) -> Option<String> {
    let [node, vm, container] = ["node_name", "vm_id", "container_id"].map(|name| value.get(name));
    let owner = match (node.as_text(), vm.as_int(), container.as_int()) {
        _ if node.is_unknown() || vm.is_unknown() || container.is_unknown() => return None,
        (Some(node), Some(vmid), _) => format!("nodes/{node}/qemu/{vmid}"),
        (Some(node), _, Some(vmid)) => format!("nodes/{node}/lxc/{vmid}"),
        (Some(node), ..) => format!("nodes/{node}"),
        (None, ..) => "cluster".to_owned(),
    };
    let mut checksum = flate2::Crc::new();
    checksum.update(format!("{owner}/firewall/{tail}").as_bytes());
    Some(format!("{prefix}-{}", checksum.sum()))
}
