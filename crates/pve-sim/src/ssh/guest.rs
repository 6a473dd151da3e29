//! Commands inside a guest. They are interpreted like a node's, over files that belong to the guest's system volume.

use futures_util::FutureExt;

use super::shell::{Input, Output, Shell};
use super::{Login, commands};
use crate::guest::Id;
use crate::guest::drive::drives;
use crate::storage::Blob;
use crate::{Cluster, State};

/// What stands for the node in the login of a guest. A new system volume has none of the old one's files.
fn place(state: &State, id: &Id) -> String {
    let config = id.load(state).unwrap_or_default();
    let mut disks = drives(&config.current).filter(|(key, _)| ["rootfs", "scsi0", "virtio0", "sata0"].contains(key));
    let volume = disks.find_map(|(_, drive)| state.storage.find(&id.node, &drive.volume));
    format!("guest {}", volume.map_or(id.vmid, |volume| volume.disk_id))
}

fn login(cluster: &Cluster, state: &State, id: &Id) -> Login {
    let node = place(state, id);
    Login { cluster: cluster.clone(), nodes: vec![node.clone()], node, user: "root".to_owned() }
}

impl Login {
    pub(super) fn is_in_a_guest(&self) -> bool {
        self.node.starts_with("guest ")
    }
}

/// Whether a guest has the program.
pub(crate) fn has_program(program: &str) -> bool {
    commands::PROGRAMS.contains(&program.rsplit('/').next().unwrap_or_default())
}

pub(super) async fn run_with(cluster: &Cluster, id: &Id, argv: &[String], input: Input) -> Output {
    let Some((program, arguments)) = argv.split_first() else { return Output::failure(255, "missing command") };
    let login = cluster.with(|state| login(cluster, state, id));
    Box::pin(Shell::new(login).invoke(program, arguments, &input)).await
}

/// Returns the exit status, the output and the errors.
pub(crate) async fn run(cluster: &Cluster, id: &Id, argv: &[String], input: &[u8]) -> (u32, Vec<u8>, Vec<u8>) {
    let output = run_with(cluster, id, argv, std::future::ready(Blob::new(input)).boxed().shared()).await;
    (output.status, output.stdout, output.stderr)
}

/// Puts a file into a guest, whatever its path looks like.
pub(crate) fn put_file(state: &mut State, id: &Id, path: &str, bytes: &[u8]) {
    let place = place(state, id);
    state.ssh.files.put(&place, path, Blob::new(bytes));
}

/// A guest's files, each with its mode and its content.
pub(crate) fn files(state: &State, id: &Id) -> serde_json::Value {
    let describe = |(path, file): (&str, &super::files::File)| {
        let text = file.data.bytes().filter(|bytes| bytes.len() < 4096).map(String::from_utf8_lossy);
        let facts = serde_json::json!({"mode": format!("{:o}", file.mode), "sha256": file.data.checksum("sha256"), "text": text});
        (path.to_owned(), facts)
    };
    state.ssh.files.of(&place(state, id)).map(describe).collect()
}
