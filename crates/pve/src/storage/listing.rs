//! What a storage holds.

use std::time::Instant;

use serde::Deserialize;
use serde_json::Value;

use super::{Storage, has_a_route};
use crate::guest::GuestKind;
use crate::{Error, Params, PerKey, Refusal, Result, Subject, Vmid, VolumeId, latin1, lenient};

/// A file or a disk, as a listing shows it.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Volume {
    /// Text, not a [`VolumeId`]: one oddly named file must not spoil a listing.
    pub volid: String,
    /// Its type of content, such as `iso` or `images`.
    #[serde(default)]
    pub content: Option<String>,
    /// Of a qcow2 volume on LVM that is not in use, Proxmox knows only an upper bound.
    #[serde(default, alias = "approximate-size", deserialize_with = "lenient::optional")]
    pub size: Option<u64>,
    /// Such as `qcow2`.
    #[serde(default)]
    pub format: Option<String>,
    /// The guest that it is filed under.
    #[serde(default, deserialize_with = "lenient::optional")]
    pub vmid: Option<u32>,
    /// When a file was last changed, in seconds since 1970.
    #[serde(default, deserialize_with = "lenient::optional")]
    pub ctime: Option<u64>,
}

/// The last listing of each folder. It serves all who asked before it was requested, so it is never stale.
#[derive(Default)]
pub(crate) struct Listings(PerKey<String, tokio::sync::Mutex<Option<Listing>>>);

struct Listing {
    requested: Instant,
    volumes: Result<Vec<Volume>>,
}

impl Storage<'_> {
    /// Proxmox leaves out, without a word, content types that are not enabled and volumes the caller may not use.
    pub async fn list(&self, content_type: Option<&str>) -> Result<Vec<Volume>> {
        let asked = Instant::now();
        let folder = format!("{}/{}/{}", self.node, self.id, content_type.unwrap_or_default());
        let slot = self.client.shared.listings.0.get(folder);
        let mut last = slot.lock().await;
        if let Some(listing) = last.as_ref().filter(|listing| listing.requested > asked) {
            return listing.volumes.clone();
        }
        let requested = Instant::now();
        let params = Params::new().with_opt("content", content_type);
        let mut volumes: Result<Vec<Volume>> = self.client.get(self.path("content"), params).await;
        for volume in volumes.iter_mut().flatten() {
            volume.volid = latin1::mend(&volume.volid);
        }
        if !self.client.cancellation().is_cancelled() {
            *last = Some(Listing { requested, volumes: volumes.clone() });
        }
        volumes
    }

    /// The volumes that Proxmox files under a vmid, read afresh.
    pub async fn volumes_of(&self, vmid: Vmid) -> Result<Vec<Volume>> {
        self.client.get(self.path("content"), Params::new().with("vmid", vmid)).await
    }

    /// The disks of a guest, read afresh. Without a type of content, Proxmox would open each of them twice.
    pub async fn disks_of(&self, vmid: Vmid, kind: GuestKind) -> Result<Vec<Volume>> {
        let params = Params::new().with("vmid", vmid).with("content", kind.content_type());
        self.client.get(self.path("content"), params).await
    }

    /// Where a volume is on the node, as a file or a device.
    pub async fn path_on_node(&self, volume: &VolumeId) -> Result<String> {
        let about: Value = self.client.get(self.path("content").join(volume), ()).await?;
        Ok(about["path"].as_str().unwrap_or_default().to_owned())
    }

    /// A volume's entry in the listing.
    pub async fn find(&self, volume: &VolumeId) -> Result<Option<Volume>> {
        let volid = volume.to_string();
        let content_type = volume.content_type();
        Ok(self.list(content_type).await?.into_iter().find(|listed| listed.volid == volid))
    }

    /// Like [`Storage::find`], but `None` is proof. Of a volume that the listing hides, only the id is filled in.
    pub async fn look_up(&self, volume: &VolumeId) -> Result<Option<Volume>> {
        let path = self.path("content").join(volume);
        match self.find(volume).await {
            Ok(None) => {}
            Err(error) if self.client.missing_parent(&path, &error).await.is_some() => return Ok(None),
            listed => return listed,
        }

        let exists = if has_a_route(volume) {
            match self.client.get::<Value>(path, ()).await {
                Err(error) if error.is_not_found(Subject::Volume) => false,
                Err(error) if error.is(Refusal::Unexplained) && self.lists_all_like(volume).await? => false,
                Err(error) if !error.is(Refusal::EmptyVolume) => return Err(error),
                _ => true,
            }
        } else if self.lists_all_like(volume).await? {
            false
        } else {
            return Err(Error::Invalid(format!(
                "A name with a space shows only in the storage's listing, which needs Datastore.Allocate on \
                 /storage/{} and the content type `{}` enabled",
                self.id,
                volume.content_type().unwrap_or_default()
            )));
        };
        Ok(exists.then(|| Volume { volid: volume.to_string(), ..Volume::default() }))
    }

    /// Whether the listing shows the caller every file of the volume's type.
    async fn lists_all_like(&self, volume: &VolumeId) -> Result<bool> {
        let (path, content_type) = (format!("/storage/{}", self.id), volume.content_type().unwrap_or_default());
        let is_public = ["iso", "vztmpl", "import"].contains(&content_type);
        let may_see_all =
            is_public || self.client.permissions(Some(&path)).await?[&path].get("Datastore.Allocate").is_some();
        Ok(may_see_all && self.status().await?.allows(content_type))
    }
}
