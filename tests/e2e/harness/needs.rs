//! What a portable scenario asks of a cluster beyond one node, one storage and its vmids.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// It changes settings of the cluster or of a node.
    Disposable,
    /// `$FILE_STORAGE`, which takes ISO images, snippets and images to import.
    Files,
    /// `$BRIDGE`, for the cards of guests.
    Bridge,
    /// `$ARCHIVE`, to make containers from.
    Containers,
    /// Containers that start.
    RunningContainers,
    /// `$CLOUD_IMAGE`, which boots and has cloud-init and the guest agent.
    CloudImage,
    /// `$OTHER_NODE`, which has the same storages.
    OtherNode,
    OtherStorage,
    SharedStorage,
    /// The password of root@pam.
    Root,
    Ssh,
    /// The first CLI is Terraform 1.14 or later.
    Actions,
    Release8,
    Release9,
    /// `local`, `local-lvm`, `local-zfs` and `vmbr0`, which the provider's defaults and some tables name.
    StockNames,
    /// The unused cards `eno1` to `eno4`, and `bond0`.
    SpareCards,
}

impl Need {
    /// The placeholder that must have a value.
    pub fn placeholder(self) -> Option<&'static str> {
        Some(match self {
            Self::Files => "FILE_STORAGE",
            Self::Bridge => "BRIDGE",
            Self::Containers | Self::RunningContainers => "ARCHIVE",
            Self::CloudImage => "CLOUD_IMAGE",
            Self::OtherNode => "OTHER_NODE",
            Self::OtherStorage => "OTHER_STORAGE",
            Self::SharedStorage => "SHARED_STORAGE",
            _ => return None,
        })
    }
}
