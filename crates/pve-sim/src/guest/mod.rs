//! What VMs and containers have in common.
//!
//! A handler names its guest with an [`Id`], loads a copy of the [`Config`], and saves it again, as Proxmox does
//! with the file. What is not saved is lost when the handler fails.

/// The pattern of a route below one guest of either kind.
macro_rules! guest_path {
    ($kind:expr, $rest:literal) => {
        match $kind {
            $crate::guest::GuestKind::Qemu => concat!("/nodes/{node}/qemu/{vmid}", $rest),
            $crate::guest::GuestKind::Lxc => concat!("/nodes/{node}/lxc/{vmid}", $rest),
        }
    };
}

pub(crate) mod checks;
pub mod config;
mod control;
pub mod drive;
mod id;
pub(crate) mod operations;
pub(crate) mod rights;
pub(crate) mod schema;
pub mod script;
pub(crate) mod system;
pub(crate) mod tags;
pub(crate) mod volumes;

use self::operations::{backup, destroy, read, resources, snapshot};
use std::collections::BTreeMap;

pub use self::config::Config;
pub use self::id::Id;
use self::script::{Script, Scripts};
use self::system::RunningSystem;
use crate::api::{Call, Router};
use crate::qemu::cloud_init::Image;
use crate::schema::Param;
use crate::{Result, State, fail};
use serde::Serialize;

/// Whether a guest is a VM or a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GuestKind {
    /// A virtual machine.
    Qemu,
    /// A container.
    Lxc,
}

impl GuestKind {
    fn pick<T>(self, qemu: T, lxc: T) -> T {
        match self {
            Self::Qemu => qemu,
            Self::Lxc => lxc,
        }
    }

    /// `qemu` or `lxc`, as in the API's paths.
    pub fn name(self) -> &'static str {
        self.pick("qemu", "lxc")
    }

    /// What error texts call a guest of this kind.
    pub fn label(self) -> &'static str {
        self.pick("VM", "CT")
    }

    /// The type of content that a storage must allow for its disks.
    pub fn content(self) -> &'static str {
        self.pick("images", "rootdir")
    }

    fn task(self, action: &str) -> String {
        format!("{}{action}", self.pick("qm", "vz"))
    }

    /// The declaration of a configuration key.
    pub fn key(self, key: &str) -> Option<&'static Param> {
        self.pick(crate::qemu::schema::CONFIG, crate::lxc::schema::CONFIG).iter().find(|param| param.is_named(key))
    }
}

/// What has happened to a guest since it was created.
#[derive(Debug, Default, Serialize)]
pub struct Counters {
    /// How often it was started.
    pub starts: u64,
    /// How often it shut down in good order.
    pub shutdowns: u64,
    /// How often its power was cut.
    pub hard_stops: u64,
    /// How often it was reset.
    pub resets: u64,
    /// How often it moved to another node.
    pub migrations: u64,
    /// How often its agent was asked something.
    pub agent_queries: u64,
    /// How often its cloud-init image was rebuilt.
    pub cloud_init_rebuilds: u64,
}

/// A VM or a container.
#[derive(Debug)]
pub struct Guest {
    /// Its kind, its number and the node that it is on.
    pub id: Id,
    /// Its configuration file.
    pub config: Config,
    /// `None` while the guest is stopped.
    pub run: Option<RunningSystem>,
    /// What has happened to it, for tests to assert on.
    pub counters: Counters,
    /// The cloud-init image as it was last built.
    pub cloud_init: Option<Image>,
    /// Whether an HA resource names it.
    pub is_ha_resource: bool,
    /// What Proxmox is told when it makes a guest and does not keep: the source, a container's password.
    pub made_with: BTreeMap<&'static str, String>,
}

impl Guest {
    /// A VM's `name`, or a container's `hostname`.
    pub fn name(&self) -> Option<&str> {
        self.config.get(self.id.kind.pick("name", "hostname"))
    }

    fn is_paused(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.paused)
    }

    /// `running` or `stopped`, as the API says it.
    pub fn status(&self) -> &'static str {
        if self.run.is_some() { "running" } else { "stopped" }
    }
}

/// All VMs and containers, and the scripts that they follow.
#[derive(Debug, Default)]
pub struct Guests {
    all: BTreeMap<u32, Guest>,
    scripts: Scripts,
    statistics: resources::Statistics,
    /// What each backup holds, by the `content_id` of its file.
    archives: BTreeMap<u32, backup::Archive>,
}

impl Guests {
    /// The guest with this number, of either kind and on any node.
    pub fn get(&self, vmid: u32) -> Option<&Guest> {
        self.all.get(&vmid)
    }

    /// Every guest, by rising vmid.
    pub fn iter(&self) -> impl Iterator<Item = &Guest> {
        self.all.values()
    }

    /// How the guest with this number behaves, or will once it exists.
    pub fn script(&self, vmid: u32) -> &Script {
        self.scripts.find(vmid, self.get(vmid).and_then(Guest::name))
    }

    /// Whether the HA manager is in charge of the guest, through a resource or its script.
    pub fn is_ha_managed(&self, vmid: u32) -> bool {
        self.get(vmid).is_some_and(|guest| guest.is_ha_resource || self.script(vmid).ha_managed)
    }

    /// Fails if a guest has this number.
    pub fn check_unused(&self, vmid: u32) -> Result<()> {
        match self.get(vmid) {
            Some(Guest { id, .. }) => fail!("{id} already exists on node '{}'", id.node),
            None => Ok(()),
        }
    }
}

pub(crate) fn routes(router: &mut Router) {
    control::routes(router);
    backup::routes(router);
    resources::routes(router);
    for kind in [GuestKind::Qemu, GuestKind::Lxc] {
        read::routes(router, kind);
        snapshot::routes(router, kind);
        destroy::routes(router, kind);
    }
}

/// Makes a route's handler from one that is told its guest.
pub(crate) fn on<T>(
    kind: GuestKind,
    handler: fn(&mut State, &Call, Id) -> Result<T>,
) -> impl Fn(&mut State, &Call) -> Result<T> {
    move |state, call| handler(state, call, Id::of(kind, call))
}
