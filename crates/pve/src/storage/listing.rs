//! What a storage holds.

use std::time::Instant;

use serde::Deserialize;
use serde_json::Value;

use super::Storage;
use crate::{Params, PerKey, Result, VolumeId, lenient};

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Volume {
    /// Text, not a [`VolumeId`]: one oddly named file must not spoil a listing.
    pub volid: String,
    #[serde(default)]
    pub content: Option<String>,
    #[serde(default, deserialize_with = "lenient::optional")]
    pub size: Option<u64>,
    #[serde(default)]
    pub format: Option<String>,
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
            volume.volid = as_written(&volume.volid).unwrap_or_else(|| volume.volid.clone());
        }
        if !self.client.cancellation().is_cancelled() {
            *last = Some(Listing { requested, volumes: volumes.clone() });
        }
        volumes
    }

    /// A volume's entry in the listing.
    pub async fn find(&self, volume: &VolumeId) -> Result<Option<Volume>> {
        let volid = volume.to_string();
        let content_type = volume.content_type();
        Ok(self.list(content_type).await?.into_iter().find(|listed| listed.volid == volid))
    }

    /// Like [`Storage::find`], but `None` is proof. Of a volume that the listing hides, only the id is filled in.
    pub async fn look_up(&self, volume: &VolumeId) -> Result<Option<Volume>> {
        const ABSENT: [&str; 5] = [
            "volume_size_info on '",
            "Failed to find logical volume",
            "no such logical volume",
            "dataset does not exist",
            "No such file or directory",
        ];
        if let Some(listed) = self.find(volume).await? {
            return Ok(Some(listed));
        }
        match self.client.get::<Value>(self.path("content").join(volume), ()).await {
            Err(error) if ABSENT.iter().any(|words| error.says(words)) => Ok(None),
            Err(error) if !error.says("has size zero") => Err(error),
            _ => Ok(Some(Volume { volid: volume.to_string(), ..Volume::default() })),
        }
    }
}

/// Perl takes the bytes of a file's name for Latin-1 characters.
fn as_written(listed: &str) -> Option<String> {
    String::from_utf8(listed.chars().map(|letter| u8::try_from(letter).ok()).collect::<Option<_>>()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_was_encoded_twice_is_mended() {
        assert_eq!(as_written("caf\u{c3}\u{a9}.yaml").as_deref(), Some("café.yaml"));
        assert_eq!(as_written("café.yaml"), None);
    }
}
