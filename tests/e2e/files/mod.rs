//! Files that are uploaded, downloaded and built.

mod downloads;
mod images;
#[cfg(target_os = "linux")]
mod real_sshd;
mod uploads;

const FILE: &str = "proxmox_virtual_environment_file";
const DOWNLOAD: &str = "proxmox_virtual_environment_download_file";

fn without_ssh(lab: &crate::harness::Lab) {
    lab.file("provider.tf", "");
    lab.set_env("PROXMOX_VE_SSH_USERNAME", None);
    lab.set_env("PROXMOX_VE_SSH_PASSWORD", None);
}

fn ssh_connections(lab: &crate::harness::Lab) -> u64 {
    lab.control("GET", "ssh", serde_json::Value::Null)["connections"].as_u64().unwrap()
}
