//! VMs and containers. Each operation on one is a method of [`crate::Guest`], and its options are here.

pub mod agent;
mod backups;
mod belongings;
pub mod cloud_init;
mod config;
mod create;
mod disks;
pub mod exec;
mod ha;
pub(crate) mod handle;
mod lists;
mod node_files;
mod power;
mod raw_settings;
mod references;
mod snapshots;

use std::fmt;

pub use backups::{Backup, RestoreOptions};
pub use belongings::{Belongings, RuleMembers};
pub use config::{ConfigPatch, Digest, GuestConfig};
pub use create::{CloneOptions, CreateOptions, DestroyOptions};
pub use disks::MoveOptions;
pub use ha::HaState;
pub use lists::{GuestLists, ListedGuest, Whereabouts};
pub use power::{MigrateOptions, PowerAction, Status};
pub use raw_settings::is_raw_setting;
pub use references::{Hold, Reference};
pub use snapshots::{Snapshot, SnapshotOptions};

#[allow(deprecated)]
pub use crate::deprecated::{Directory, Guest, Listed};

/// The two kinds of guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GuestKind {
    /// A QEMU virtual machine.
    Vm,
    /// An LXC container.
    Container,
}

impl GuestKind {
    /// Its name in paths and lists.
    pub fn api_name(self) -> &'static str {
        match self {
            Self::Vm => "qemu",
            Self::Container => "lxc",
        }
    }

    /// The type of content that its disks are to a storage.
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Vm => "images",
            Self::Container => "rootdir",
        }
    }

    /// The type of the task that does `verb`, such as `qmclone`.
    pub fn task_type(self, verb: &str) -> String {
        format!("{}{verb}", if self == Self::Vm { "qm" } else { "vz" })
    }
}

impl fmt::Display for GuestKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Vm { "VM" } else { "container" })
    }
}
