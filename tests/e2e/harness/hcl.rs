//! HCL written on one line: `; ` and the spaces inside braces stand for line breaks.

use super::{fill, is_real, real};

pub const VM: &str = "proxmox_virtual_environment_vm";
pub const CONTAINER: &str = "proxmox_virtual_environment_container";
/// Files that [`super::Lab::add_images`] puts on every node.
pub const IMAGE: &str = "local:import/debian.qcow2";
pub const ARCHIVE: &str = "local:vztmpl/debian.tar.zst";

pub fn spread(text: &str) -> String {
    text.replace("; ", "\n").replace("{ ", "{\n").replace(" }", "\n}") + "\n"
}

pub fn resource(kind: &str, name: &str, body: &str) -> String {
    fill(&format!("resource \"{kind}\" \"{name}\" {{\n{}}}\n", spread(body)))
}

/// On the first node, unless `body` says where.
pub fn on_node(kind: &str, name: &str, body: &str) -> String {
    let is_placed = ["node_name", "allowed_nodes"].iter().any(|start| body.starts_with(start));
    resource(kind, name, &if is_placed { body.to_owned() } else { format!("node_name = \"$NODE\"; {body}") })
}

/// The resource `v<vmid>`.
pub fn vm(vmid: u32, body: &str) -> String {
    // A real VM without a system ignores a shutdown, which would take half an hour.
    let timeouts =
        ["timeout_shutdown_vm", "timeout_reboot"].into_iter().filter(|name| is_real() && !body.contains(name));
    let body = timeouts.fold(body.to_owned(), |body, name| format!("{body}; {name} = 2"));
    on_node(VM, &format!("v{vmid}"), &format!("{body}; vm_id = {vmid}"))
}

/// The resource `c<vmid>`: unprivileged and from the given archive, unless it is a clone.
pub fn container(vmid: u32, body: &str) -> String {
    let source = "unprivileged = true; operating_system { template_file_id = \"$ARCHIVE\" }";
    let power = if real::containers_stay_off() && !body.contains("started =") { "started = false" } else { "" };
    let source = if ["clone {", "restore {", "operating_system"].iter().any(|source| body.contains(source)) {
        ""
    } else {
        source
    };
    on_node(CONTAINER, &format!("c{vmid}"), &format!("{body}; vm_id = {vmid}; {source}; {power}"))
}

/// The file `<name>.yaml` on the first node. `data` is an expression.
pub fn snippet(name: &str, data: &str) -> String {
    let head = fill("node_name = \"$NODE\"\ndatastore_id = \"$FILE_STORAGE\"\ncontent_type = \"snippets\"");
    let source = format!("source_raw {{\nfile_name = \"{name}.yaml\"\ndata = {data}\n}}");
    format!("resource \"proxmox_virtual_environment_file\" \"{name}\" {{\n{head}\n{source}\n}}\n")
}

/// The same, with the prefix in the file's name.
pub fn own_snippet(name: &str, data: &str) -> String {
    snippet(name, data).replacen("file_name = \"", &fill("file_name = \"$NAME_PREFIX-"), 1)
}

/// A `disk` block on the given storage.
pub fn disk(slot: &str, rest: &str) -> String {
    let storage = if rest.contains("datastore_id") { "" } else { "datastore_id = \"$STORAGE\"; " };
    format!("disk {{ interface = \"{slot}\"; {storage}{rest} }}; ")
}

/// A `network_device` block on the given bridge.
pub const CARD: &str = "network_device { bridge = \"$BRIDGE\" }; ";
