//! Making a guest, making it a template, and destroying it.

use super::GuestKind;
use crate::{Deadline, Finished, Guest, Method, Params, Result, TaskEnd, Upid, Vmid, path};

/// A guest to make from nothing.
#[derive(Clone, Debug, Default)]
pub struct CreateOptions {
    /// Its config in Proxmox's own keys, with what only a create takes, such as a container's `ostemplate`.
    pub settings: Params,
    /// Its notes.
    pub description: Option<String>,
    /// The pool to put it in.
    pub pool: Option<String>,
}

/// A copy to make of a guest.
#[derive(Clone, Debug, Default)]
pub struct CloneOptions {
    /// Copy the disks. A linked clone shares those of its template instead.
    pub is_full: bool,
    /// The storage for a full clone's disks.
    pub storage: Option<String>,
    /// The format of a full clone's disks.
    pub format: Option<String>,
    /// The node for the clone. Proxmox allows another than the original's only with shared storage.
    pub node: Option<String>,
    /// The snapshot to copy.
    pub snapshot: Option<String>,
    /// The most KiB to copy in a second.
    pub bandwidth_limit: Option<i64>,
    /// A VM's name, or a container's host name.
    pub name: Option<String>,
    /// Notes in place of the original's.
    pub description: Option<String>,
    /// The pool to put it in.
    pub pool: Option<String>,
}

/// What goes with a guest, apart from the volumes that it owns and has in its config.
#[derive(Clone, Copy, Debug, Default)]
pub struct DestroyOptions {
    /// Take it out of HA, and of backup and replication jobs.
    pub purge: bool,
    /// Free every volume that bears its vmid, even one that another guest has attached.
    pub unreferenced_disks: bool,
}

impl Guest {
    /// Starts the task that makes this guest. The caller follows it, and stops it if the guest is no longer wanted.
    pub async fn begin_create(&self, options: &CreateOptions) -> Result<Upid> {
        let params = options
            .settings
            .clone()
            .with_opt("pool", options.pool.as_ref())
            .with("vmid", self.vmid)
            .with_opt("description", options.description.as_ref());
        self.client.post(path!("nodes", self.node, self.kind.api_name()), params).await
    }

    /// Starts the task that copies this guest. It runs on this guest's node, and bears this guest's vmid.
    pub async fn begin_clone(&self, new: Vmid, options: &CloneOptions) -> Result<Upid> {
        let params = Params::new()
            .with("newid", new)
            .with("full", options.is_full)
            .with_opt("storage", options.storage.as_ref())
            .with_opt("format", options.format.as_ref())
            .with_opt("target", options.node.as_ref())
            .with_opt("snapname", options.snapshot.as_ref())
            .with_opt("bwlimit", options.bandwidth_limit)
            .with_opt(if self.kind == GuestKind::Vm { "name" } else { "hostname" }, options.name.as_ref())
            .with_opt("description", options.description.as_ref())
            .with_opt("pool", options.pool.as_ref());
        self.client.post(self.path("clone"), params).await
    }

    /// Makes the guest a template, which renames its volumes and cannot be undone.
    pub async fn make_template(&self, by: Deadline) -> Result<TaskEnd> {
        let end = self.run(Method::Post, "template", Params::new(), by).await?.end;
        // For a container, Proxmox starts the task and does not say which.
        if self.kind == GuestKind::Container {
            self.await_tasks(by).await?;
        }
        Ok(end)
    }

    /// Deletes a guest that is off. The task's log may name [disks that stayed](crate::UnfreedDisk).
    pub async fn destroy(&self, options: DestroyOptions, by: Deadline) -> Result<Finished> {
        let params =
            Params::new().with("purge", options.purge).with("destroy-unreferenced-disks", options.unreferenced_disks);
        self.run(Method::Delete, "", params, by).await
    }
}
