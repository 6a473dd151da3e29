//! Filling a disk from an image that is stored as `iso`, which Proxmox imports only by its path and only for root.

use pve::guest::Guest;
use pve::{Deadline, Error, Method, Params, TaskEnd, VolumeId, path};

pub async fn import_file(
    vm: &Guest,
    slot: &str,
    file: &str,
    drive: &str,
    guard: Params,
    deadline: Deadline,
) -> pve::Result<TaskEnd> {
    let path = deadline.limit(&format!("the path of {file}"), path_on_node(vm, file)).await??;
    let drive = format!("{drive},import-from={path}");
    if vm.client.is_root_pam() {
        return vm.run(Method::Post, "config", guard.with(slot, drive), deadline).await;
    }
    let (vmid, option) = (vm.vmid.to_string(), format!("--{slot}"));
    let mut command = vec!["qm", "set", &vmid, &option, &drive];
    command.extend(guard.get("digest").into_iter().flat_map(|digest| ["--digest", digest]));
    deadline.limit(&format!("the import of {file}"), vm.client.ssh(&vm.node).run(&command, true)).await??;
    Ok(TaskEnd::default())
}

async fn path_on_node(vm: &Guest, file: &str) -> pve::Result<String> {
    let id = VolumeId::parse(file)?;
    let path = if vm.client.is_root_pam() {
        let about: serde_json::Value =
            vm.client.get(path!("nodes", vm.node, "storage", id.storage(), "content", id), ()).await?;
        about.get("path").and_then(|path| path.as_str()).unwrap_or_default().to_owned()
    } else {
        let output = vm.client.ssh(&vm.node).run(&["pvesm", "path", file], true).await?;
        // A login script may print first.
        output.lines().next_back().unwrap_or_default().to_owned()
    };
    if !path.starts_with('/') || path.contains(',') {
        return Err(Error::Invalid(format!(
            "{file} is at {path:?}, which Proxmox cannot import from; rename the file"
        )));
    }
    Ok(path)
}
