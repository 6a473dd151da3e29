//! The operations that the API lacks, or keeps for root, and that therefore go over SSH.

use super::{ConfigPatch, Digest};
use crate::{Deadline, Error, Guest, Payload, Result, Slot, TaskEnd, ToParam, VolumeId};

impl Guest {
    /// Fills a new disk of a VM from an image that is stored as `iso`, which Proxmox imports only by its path and only
    /// for root. `drive` is the text that allocates the disk, such as `local-lvm:0,discard=on`.
    pub async fn import_file(
        &self,
        slot: Slot,
        file: &VolumeId,
        drive: &str,
        digest: Option<&Digest>,
        by: Deadline,
    ) -> Result<TaskEnd> {
        let path = by.limit(&format!("the path of {file}"), self.path_on_node(file)).await??;
        let drive = format!("{drive},import-from={path}");
        if self.client.is_root_pam() {
            let patch = ConfigPatch { set: [(slot.to_string(), drive)].into(), delete: Vec::new(), is_slow: true };
            return self.configure(&patch, digest, by).await;
        }
        let (vmid, option, digest) = (self.vmid.to_string(), format!("--{slot}"), digest.map(Digest::to_param));
        let mut command = vec!["qm", "set", &vmid, &option, &drive];
        command.extend(digest.iter().flat_map(|digest| ["--digest", digest]));
        by.limit(&format!("the import of {file}"), self.client.ssh(&self.node).run(&command, true)).await??;
        Ok(TaskEnd::default())
    }

    async fn path_on_node(&self, file: &VolumeId) -> Result<String> {
        let path = if self.client.is_root_pam() {
            self.client.storage(&self.node, file.storage()).path_on_node(file).await?
        } else {
            let output = self.client.ssh(&self.node).run(&["pvesm", "path", &file.to_string()], true).await?;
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

    /// Replaces the `lxc.idmap` lines of a container's file, with two commands that a sudoers file can name exactly.
    /// The new lines go at the end, so the container must have no snapshot and no pending change.
    pub async fn write_id_maps(&self, lines: &[String], by: Deadline) -> Result<()> {
        if !lines.is_empty() && !self.pending_keys().await?.is_empty() {
            return Err(Error::Invalid(
                "The container has pending changes, and its new id maps would be filed among those. Restart it, and apply again".into(),
            ));
        }
        let (file, shell) = (format!("/etc/pve/lxc/{}.conf", self.vmid), self.client.ssh(&self.node));
        let write = async {
            shell.run(&["sed", "-i", r"/^lxc\.idmap:/d", &file], true).await?;
            let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
            if text.is_empty() { Ok(()) } else { shell.append(&file, &Payload::from_bytes(text)).await }
        };
        by.limit("the id maps", write).await?
    }
}
