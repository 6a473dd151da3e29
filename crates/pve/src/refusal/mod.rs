//! Why Proxmox refused a call.
//!
//! Proxmox answers 500 to nearly everything, so only its words tell one cause from another. They are read in this
//! module and nowhere else, and always together with the status: a gateway's error page proves nothing.

mod logs;
mod phrases;
mod race;

pub use logs::{UnfreedDisk, tells_of_failed_node, tells_of_power_cut};
pub(crate) use logs::{is_sudo_refusal, missing_privilege};

use crate::Error;

/// The cause of an error that Proxmox, a task or a command on a node has reported. See [`Error::refusal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// Something that the call names, or needs, is not there.
    NotFound(Subject),
    /// The vmid, the name or the file is taken.
    AlreadyExists,
    /// Something else is so already: an id is defined, a guest is in the pool, a port is in use.
    AlreadySo,
    /// The guest's config has a `lock`, as during a backup.
    Locked,
    /// The container has the lock `disk`, as while it is being cloned.
    LockedForDisks,
    /// Proxmox gave up waiting for the lock on a file or a storage. The call did nothing.
    LockTimeout,
    /// Someone has changed the configuration since its digest was read.
    StaleDigest,
    /// The guest has `protection` set.
    Protected,
    /// Proxmox could not start the task. What the call had reserved or locked for it stays so.
    WorkerFailed,
    /// The task ended without a verdict, as when its node restarts.
    TaskVanished,
    /// The guest is running, and the call is for one that is off.
    AlreadyRunning,
    /// The guest is off, and the call is for one that runs.
    NotRunning,
    /// The VM is paused, and so cannot shut down.
    Paused,
    /// The guest was asked to shut down, and did not in the time allowed.
    ShutdownTimedOut,
    /// A running VM has not given up a device. The removal stays pending, and the rest of the write has taken effect.
    UnplugRefused,
    /// A running VM could not take a change for another reason. That change stays pending.
    HotPlugFailed,
    /// The guest is on the node that it was to migrate to.
    AlreadyOnNode,
    /// The request could not be filed with the HA manager.
    HaRequestFailed,
    /// The container's volume has the size asked for, although its config says less.
    AlreadyThatSize,
    /// A file does not have the checksum that was given.
    ChecksumMismatch,
    /// The volume exists, and has no bytes.
    EmptyVolume,
    /// The storage is not enabled on this node.
    StorageNotOnNode,
    /// The storage is disabled.
    StorageDisabled,
    /// The storage does not take this type of content.
    WrongContent,
    /// The storage is full.
    NoSpace,
    /// Only `root@pam` may do this, and not through a token.
    RootOnly,
    /// The cluster does not let the caller set this tag.
    RestrictedTag,
    /// Proxmox VE 9.2 has checked a tag that nobody sent. A create with tags meets this where tags are restricted.
    PhantomTag,
    /// The caller lacks `VM.Config.Options` on the guest, which its tags need.
    OptionsForbidden,
    /// The cluster has lost its quorum.
    NoQuorum,
    /// `ifreload` failed on the node.
    ReloadFailed,
    /// The guest agent may not run commands, or cannot run this one.
    AgentCannotRun,
    /// The guest agent answered with another error.
    AgentFailed,
    /// The guest agent took a command, and did not answer in time.
    AgentTimedOut,
    /// Proxmox broke off its reply.
    BrokenReply,
    /// The SSH user may not open the file.
    FileForbidden,
    /// The edit would leave an interface of the node naming another that is not there.
    DanglingInterface,

    /// A gateway has put its own page in the place of Proxmox's words.
    Unexplained,
    /// Ceph has no metadata server that could take a new file system.
    NoMetadataServer,
}

/// What a [`Refusal::NotFound`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    /// A guest. It may be on another node.
    Guest,
    /// A node.
    Node,
    /// A storage.
    Storage,
    /// A volume or a file.
    Volume,
    /// A drive of a guest.
    Drive,
    /// A user.
    User,
    /// An API token.
    Token,
    /// An authentication realm.
    Realm,
    /// A pool.
    Pool,
    /// A guest or a storage in a pool.
    PoolMember,
    /// A network interface of a node.
    Interface,
    /// An SDN fabric, or a node in one.
    Fabric,
    /// Anything else.
    Other,
}

impl Error {
    /// The cause of the error, if Proxmox's status and words name one that is known here.
    pub fn refusal(&self) -> Option<Refusal> {
        match phrases::read(self)? {
            // One reply can hold several failures.
            Refusal::UnplugRefused if !phrases::are_all_unplugs(self) => Some(Refusal::HotPlugFailed),
            refusal => Some(refusal),
        }
    }

    /// Whether the error is this refusal.
    pub fn is(&self, refusal: Refusal) -> bool {
        self.refusal() == Some(refusal)
    }

    /// Whether Proxmox says that it did not find this. That is seldom proof that it is gone.
    pub fn is_not_found(&self, subject: Subject) -> bool {
        self.is(Refusal::NotFound(subject))
    }

    /// The parameters that Proxmox refused. Of a property string, it may name the sub-key too.
    pub fn refused_parameters(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.parameter_errors().iter().map(|(name, problem)| {
            let sub_key = problem.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('.')?.split_once(':'));
            (name.as_str(), sub_key.map(|(sub_key, _)| sub_key))
        })
    }

    /// Whether the guest has a `lock` of any kind.
    pub fn is_locked(&self) -> bool {
        matches!(self.refusal(), Some(Refusal::Locked | Refusal::LockedForDisks))
    }

    /// Whether Proxmox gave up waiting for the lock on a file or a storage. This is not a guest's `lock`.
    pub fn is_lock_timeout(&self) -> bool {
        self.is(Refusal::LockTimeout)
    }
}
