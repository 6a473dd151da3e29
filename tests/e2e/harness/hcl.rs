//! HCL written on one line: `; ` and the spaces inside braces stand for line breaks.

pub const VM: &str = "proxmox_virtual_environment_vm";
pub const CONTAINER: &str = "proxmox_virtual_environment_container";
/// Files that [`super::Lab::add_images`] puts on every node.
pub const IMAGE: &str = "local:import/debian.qcow2";
pub const ARCHIVE: &str = "local:vztmpl/debian.tar.zst";

pub fn spread(text: &str) -> String {
    text.replace("; ", "\n").replace("{ ", "{\n").replace(" }", "\n}") + "\n"
}

pub fn resource(kind: &str, name: &str, body: &str) -> String {
    format!("resource \"{kind}\" \"{name}\" {{\n{}}}\n", spread(body))
}

/// On pve1, unless `body` says where.
pub fn on_node(kind: &str, name: &str, body: &str) -> String {
    let is_placed = ["node_name", "allowed_nodes"].iter().any(|start| body.starts_with(start));
    resource(kind, name, &if is_placed { body.to_owned() } else { format!("node_name = \"pve1\"; {body}") })
}

/// The resource `v<vmid>`.
pub fn vm(vmid: u32, body: &str) -> String {
    on_node(VM, &format!("v{vmid}"), &format!("{body}; vm_id = {vmid}"))
}

/// The resource `c<vmid>`: unprivileged and from [`ARCHIVE`], unless it is a clone.
pub fn container(vmid: u32, body: &str) -> String {
    let source = format!("unprivileged = true; operating_system {{ template_file_id = \"{ARCHIVE}\" }}");
    let source = if body.contains("clone {") || body.contains("operating_system") { "" } else { &source };
    on_node(CONTAINER, &format!("c{vmid}"), &format!("{body}; vm_id = {vmid}; {source}"))
}

/// The file `<name>.yaml` on pve1. `data` is an expression.
pub fn snippet(name: &str, data: &str) -> String {
    let head = "node_name = \"pve1\"\ndatastore_id = \"local\"\ncontent_type = \"snippets\"";
    let source = format!("source_raw {{\nfile_name = \"{name}.yaml\"\ndata = {data}\n}}");
    format!("resource \"proxmox_virtual_environment_file\" \"{name}\" {{\n{head}\n{source}\n}}\n")
}
