//! The checks of each node: its storages, SSH and sudo, and its guests' agents.

use std::time::Duration;

use futures_util::future::join_all;
use pve::guest::agent::Answer;
use pve::guest::{GuestKind, GuestLists};
use pve::ssh::SshStep;
use pve::{Client, Deadline, Error, Vmid};

use super::Finding;
use crate::cli::progress::Progress;
use crate::resources::guest::has_agent;
use crate::table::Keys;

const SSH_TIME: Duration = Duration::from_secs(120);
const CONTENT_TYPES: [&str; 6] = ["images", "rootdir", "iso", "vztmpl", "import", "snippets"];

pub async fn examine(client: &Client) -> Vec<Finding> {
    let nodes = match client.nodes().await {
        Ok(nodes) => nodes,
        Err(error) => return vec![Finding::failed("nodes", error, "pvecm status")],
    };
    let progress = Progress::new("Checking nodes", nodes.len());
    let of_node = async |node: &pve::Node| {
        let name = &node.name;
        if !node.is_online() {
            return vec![Finding::failed("nodes", format!("{name} is offline"), "start it, or see pvecm status")];
        }
        let (storages, ssh, agents) = tokio::join!(storages(client, name), ssh(client, name), agents(client, name));
        let unreadable = |check, error: Error| {
            vec![Finding::failed(check, format!("{name}: {error}"), "run doctor again when the rest passes")]
        };
        let storages = storages.unwrap_or_else(|error| unreadable("storage", error));
        storages.into_iter().chain(ssh).chain(agents.unwrap_or_else(|error| unreadable("agent", error))).collect()
    };
    let mut findings: Vec<_> =
        join_all(nodes.iter().map(|node| progress.count(of_node(node)))).await.into_iter().flatten().collect();
    if let Some(missing) = client.missing_ssh_login() {
        let problem = format!("not checked, because {missing}. Only snippets, backups, disk.file_id and idmap need it");
        findings.push(Finding::warning(
            "ssh",
            &problem,
            "export PROXMOX_VE_SSH_USERNAME=root PROXMOX_VE_SSH_AGENT=true",
        ));
    }
    findings
}

async fn storages(client: &Client, node: &str) -> pve::Result<Vec<Finding>> {
    let mut storages = client.storages_on(node).await?;
    storages.retain(|storage| storage.active);
    let missing: Vec<&str> =
        CONTENT_TYPES.into_iter().filter(|content| !storages.iter().any(|storage| storage.allows(content))).collect();
    if missing.is_empty() {
        return Ok(vec![Finding::ok("storage", format!("{node} has a place for every type of content"))]);
    }
    let cure = match storages.iter().find(|storage| storage.holds_files()) {
        Some(folder) => format!(
            "pvesm set {} --content {}",
            folder.name,
            Vec::from_iter(folder.content_types().chain(missing.clone())).join(",")
        ),
        None => format!("pvesm add dir files --path /var/lib/files --content {}", missing.join(",")),
    };
    Ok(vec![Finding::failed("storage", format!("no storage on {node} takes {}", missing.join(", ")), cure)])
}

async fn ssh(client: &Client, node: &str) -> Option<Finding> {
    if client.missing_ssh_login().is_some() {
        return None;
    }
    let shell = client.ssh(node);
    let answer =
        Deadline::after(SSH_TIME).limit(&format!("pvesm on {node}"), shell.run(&["pvesm", "apiinfo"], true)).await;
    Some(match answer.and_then(|result| result) {
        Ok(_) => Finding::ok("ssh", format!("{node} takes the login, with the right to run pvesm")),
        Err(error @ Error::Ssh { step: SshStep::Sudo, .. }) => {
            Finding::failed("sudo", error, sudoers(client, node).await)
        }
        Err(error @ Error::Ssh { step: SshStep::LogIn, .. }) => {
            Finding::failed("ssh", error, "ssh-copy-id USER@NODE, and export PROXMOX_VE_SSH_AGENT=true")
        }
        Err(error @ Error::Ssh { step: SshStep::CheckHostKey, .. }) => {
            Finding::failed("ssh", error, "if the node was reinstalled, ssh-keygen -R ADDRESS")
        }
        Err(error) => Finding::failed(
            "ssh",
            error,
            format!("doctor --ssh-node {node}=HOST:PORT, and the same in the provider's ssh block"),
        ),
    })
}

/// The command that allows writing snippets, and nothing else. A wildcard in sudoers also matches `/..` and further
/// arguments, and so would allow any file.
async fn sudoers(client: &Client, node: &str) -> String {
    let mut commands = vec!["/usr/sbin/pvesm apiinfo".to_owned()];
    for storage in
        client.storages_on(node).await.unwrap_or_default().iter().filter(|storage| storage.allows("snippets"))
    {
        let folder = client.storage(node, &storage.name).directory("snippets").await.ok();
        let is_plain =
            |folder: &String| folder.chars().all(|letter| letter.is_ascii_alphanumeric() || "/_.-".contains(letter));
        let pattern = folder.filter(is_plain).map(|folder| folder.replace('.', "[.]"));
        commands.extend(pattern.map(|folder| format!("/usr/bin/tee ^{folder}/[a-zA-Z0-9_][a-zA-Z0-9_.-]*$")));
    }
    format!("echo 'USER ALL=(root) NOPASSWD: {}' > /etc/sudoers.d/terraform", commands.join(", "))
}

async fn agents(client: &Client, node: &str) -> pve::Result<Vec<Finding>> {
    let listed = GuestLists::default().on_node(client, node, GuestKind::Vm).await?;
    let check = async |vmid: Vmid| {
        let vm = client.guest(GuestKind::Vm, node, vmid);
        let config = Keys::from_json(vm.read_config().await.ok()?.as_json());
        let is_silent = has_agent(&config) && matches!(vm.ask_agent().await, Answer::Silence);
        let cure = format!(
            "in the guest, apt install qemu-guest-agent && systemctl start qemu-guest-agent; or qm set {vmid} --agent 0"
        );
        is_silent.then(|| {
            Finding::failed("agent", format!("{vm} on {node} has its agent enabled, and it does not answer"), cure)
        })
    };
    let running = listed.values().filter(|vm| vm.status == "running");
    let mut findings: Vec<_> = join_all(running.map(|vm| check(vm.vmid))).await.into_iter().flatten().collect();
    findings.extend(findings.is_empty().then(|| Finding::ok("agent", format!("no agent on {node} is silent"))));
    Ok(findings)
}
