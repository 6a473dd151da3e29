//! Files and volumes on a storage.

use serde::Deserialize;
use serde_json::Value;

use crate::request::Request;
use crate::{ApiPath, Client, Deadline, Error, Method, Params, Payload, Result, TaskEnd, VolumeId, lenient, path};

/// A storage as one node sees it.
#[derive(Clone, Copy, Debug)]
pub struct Storage<'a> {
    client: &'a Client,
    node: &'a str,
    id: &'a str,
}

#[derive(Clone, Debug, Deserialize)]
pub struct StorageStatus {
    /// Only in a node's list.
    #[serde(rename = "storage", default)]
    pub name: String,
    #[serde(rename = "type", default)]
    pub kind: String,
    #[serde(default)]
    content: String,
    #[serde(default, deserialize_with = "lenient::flag")]
    pub shared: bool,
    #[serde(default, deserialize_with = "lenient::flag")]
    pub active: bool,
}

impl StorageStatus {
    pub fn content_types(&self) -> impl Iterator<Item = &str> {
        self.content.split(',').filter(|content| !content.is_empty())
    }

    pub fn allows(&self, content_type: &str) -> bool {
        self.content_types().any(|allowed| allowed == content_type)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Volume {
    /// Text, not a [`VolumeId`]: one oddly named file must not spoil a listing.
    pub volid: String,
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

/// What a node should fetch. Proxmox never overwrites a file with a download.
#[derive(Clone, Copy)]
pub struct Download<'a> {
    pub url: &'a str,
    pub content_type: &'a str,
    pub file_name: &'a str,
    /// The algorithm and the digest, of the bytes before decompression.
    pub checksum: Option<(&'a str, &'a str)>,
    pub compression: Option<&'a str>,
    pub verify_certificates: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct UrlMetadata {
    #[serde(default)]
    pub filename: Option<String>,
    #[serde(default, deserialize_with = "lenient::optional")]
    pub size: Option<u64>,
}

/// The name under which Proxmox stores an upload or a download. It changes names without saying so.
pub fn stored_name(file_name: &str) -> String {
    let base = file_name.rsplit(['/', '\\']).next().unwrap_or_default();
    base.chars().map(|c| if c.is_ascii_alphanumeric() || "_.-".contains(c) { c } else { '_' }).collect()
}

impl Client {
    pub fn storage<'a>(&'a self, node: &'a str, id: &'a str) -> Storage<'a> {
        Storage { client: self, node, id }
    }

    /// The storages that are enabled on a node, as far as the caller may use them.
    pub async fn storages_on(&self, node: &str) -> Result<Vec<StorageStatus>> {
        self.get(path!("nodes", node, "storage"), Params::new().with("enabled", true)).await
    }

    /// Has a node ask a web server about a URL.
    pub async fn url_metadata(&self, node: &str, url: &str, verify_certificates: bool) -> Result<UrlMetadata> {
        let params = Params::new().with("url", url).with("verify-certificates", verify_certificates);
        self.get(path!("nodes", node, "query-url-metadata"), params).await
    }
}

impl Storage<'_> {
    fn path(&self, last: &str) -> ApiPath {
        path!("nodes", self.node, "storage", self.id, last)
    }

    pub async fn status(&self) -> Result<StorageStatus> {
        self.client.get(self.path("status"), ()).await
    }

    /// Proxmox leaves out, without a word, content types that are not enabled and volumes the caller may not use.
    pub async fn list(&self, content_type: Option<&str>) -> Result<Vec<Volume>> {
        self.client.get(self.path("content"), Params::new().with_opt("content", content_type)).await
    }

    pub async fn find(&self, volume: &VolumeId) -> Result<Option<Volume>> {
        let volid = volume.to_string();
        Ok(self.list(volume.content_type()).await?.into_iter().find(|listed| listed.volid == volid))
    }

    /// The folder on the node that holds one type of content.
    pub async fn directory(&self, content_type: &str) -> Result<String> {
        #[derive(Deserialize)]
        struct Definition {
            path: Option<String>,
            #[serde(rename = "content-dirs", default)]
            content_dirs: String,
        }
        let Definition { path, content_dirs } = self.client.get(path!("storage", self.id), ()).await?;
        let root = path
            .filter(|path| path.starts_with('/'))
            .ok_or_else(|| Error::Invalid(format!("storage {} is not a folder, so it cannot take files", self.id)))?;
        let custom = content_dirs.split(',').find_map(|entry| entry.strip_prefix(content_type)?.strip_prefix('='));
        let folder = custom.unwrap_or(match content_type {
            "backup" => "dump",
            "iso" => "template/iso",
            "vztmpl" => "template/cache",
            other => other,
        });
        Ok(format!("{}/{}", root.trim_end_matches('/'), folder.trim_matches('/')))
    }

    /// Proxmox does not check whether a guest uses the volume.
    pub async fn delete(&self, volume: &VolumeId, deadline: Deadline) -> Result<TaskEnd> {
        self.client.run_task(Method::Delete, self.path("content").join(volume), (), deadline).await
    }

    /// Uploads an `iso`, `vztmpl` or `import` file as [`stored_name`], replacing any file of that name.
    /// The node checks the digest before it touches the old file.
    pub async fn upload(
        &self,
        content_type: &str,
        file_name: &str,
        payload: &Payload,
        deadline: Deadline,
    ) -> Result<TaskEnd> {
        let fields = Params::new()
            .with("content", stored_name(content_type))
            .with("checksum-algorithm", "sha256")
            .with("checksum", payload.sha256());
        let request = Request::new(Method::Post, self.path("upload"), fields);
        let file_name = stored_name(file_name);
        let transfer = self.client.post_file(&request, &file_name, payload);
        match deadline.limit(&format!("the upload of {file_name}"), transfer).await? {
            Ok(upid) => self.client.wait_task(&upid, deadline).await,
            Err(error @ Error::ConnectionLost { .. }) => {
                Err(self.missing_upload_privilege(&request).await.unwrap_or(error))
            }
            Err(error) => Err(error),
        }
    }

    /// Proxmox refuses an upload without reading it, which the sender sees only as a broken connection.
    async fn missing_upload_privilege(&self, request: &Request) -> Option<Error> {
        const PRIVILEGE: &str = "Datastore.AllocateTemplate";
        let path = format!("/storage/{}", self.id);
        let params = Params::new().with("path", &path);
        let granted: Value = self.client.get_once(path!("access", "permissions"), params).await.ok()?;
        granted.get(&path)?.get(PRIVILEGE).is_none().then(|| Error::Permission {
            call: request.to_string(),
            message: format!("Permission check failed ({path}, {PRIVILEGE})"),
            path: Some(path),
            privilege: Some(PRIVILEGE.to_owned()),
        })
    }

    pub async fn download(&self, download: Download<'_>, deadline: Deadline) -> Result<TaskEnd> {
        let (algorithm, checksum) = download.checksum.unzip();
        let params = Params::new()
            .with("url", download.url)
            .with("content", download.content_type)
            .with("filename", download.file_name)
            .with("verify-certificates", download.verify_certificates)
            .with_opt("checksum-algorithm", algorithm)
            .with_opt("checksum", checksum)
            .with_opt("compression", download.compression);
        self.client.run_task(Method::Post, self.path("download-url"), params, deadline).await
    }
}
