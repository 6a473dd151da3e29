//! Growing and moving a guest's volumes.

use super::{Digest, GuestKind};
use crate::{Deadline, Guest, Method, Params, Refusal, Result, Size, Slot, TaskEnd, Vmid};

/// Where a volume goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MoveOptions {
    /// The storage, which may be the present one if the format changes.
    pub storage: String,
    /// The format of a VM's disk there, such as `qcow2`.
    pub format: Option<String>,
}

impl Guest {
    /// Grows a volume. Proxmox cannot shrink one.
    pub async fn resize(&self, slot: Slot, to: Size, digest: Option<&Digest>, by: Deadline) -> Result<TaskEnd> {
        let resize = async |size: &str| {
            let params = Params::new().with_opt("digest", digest).with("disk", slot).with("size", size);
            Ok(self.run(Method::Put, "resize", params, by).await?.end)
        };
        let result: Result<TaskEnd> = resize(&to.to_string()).await;
        match result {
            // A resize that broke off has grown only the volume. The root's size counts in whole GiB.
            Err(error) if slot == Slot::Root && error.is(Refusal::AlreadyThatSize) => resize("+1M").await,
            result => result,
        }
    }

    /// Hands a volume to another guest of the same kind on the node, which renames it. A container's root cannot go.
    pub async fn give_volume(&self, slot: Slot, (receiver, target): (Vmid, Slot), by: Deadline) -> Result<TaskEnd> {
        let (route, key) = self.mover();
        let params = Params::new().with(key, slot).with("target-vmid", receiver).with(format!("target-{key}"), target);
        Ok(self.run(Method::Post, route, params, by).await?.end)
    }

    /// The route that moves a volume, and its word for one.
    fn mover(&self) -> (&'static str, &'static str) {
        match self.kind {
            GuestKind::Vm => ("move_disk", "disk"),
            GuestKind::Container => ("move_volume", "volume"),
        }
    }

    /// Copies a volume to a new one with a new name, and frees the old one.
    pub async fn move_disk(
        &self,
        slot: Slot,
        to: &MoveOptions,
        digest: Option<&Digest>,
        by: Deadline,
    ) -> Result<TaskEnd> {
        let (route, key) = self.mover();
        let params = Params::new()
            .with_opt("digest", digest)
            .with("storage", &to.storage)
            .with("delete", true)
            .with_opt("format", to.format.as_ref())
            .with(key, slot);
        Ok(self.run(Method::Post, route, params, by).await?.end)
    }
}
