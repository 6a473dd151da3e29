//! Files and volumes on a storage.

mod listing;
mod transfer;

use serde::Deserialize;

pub(crate) use self::listing::Listings;
pub use self::listing::Volume;
pub use self::transfer::Download;
use crate::{
    ApiPath, Client, Deadline, Error, Method, Outcome, Params, Result, TaskEnd, TaskFilter, VolumeId, lenient, path,
};

/// How long a shared storage may go on listing a file that was deleted.
const LISTING_TIME: std::time::Duration = std::time::Duration::from_secs(30);

/// A storage as one node sees it.
#[derive(Clone, Copy, Debug)]
pub struct Storage<'a> {
    client: &'a Client,
    node: &'a str,
    id: &'a str,
}

/// What a node says of a storage.
#[derive(Clone, Debug, Deserialize)]
pub struct StorageStatus {
    /// Only in a node's list.
    #[serde(rename = "storage", default)]
    pub name: String,
    /// Such as `dir` or `lvmthin`.
    #[serde(rename = "type", default)]
    pub kind: String,
    #[serde(default)]
    content: String,
    /// Whether all nodes see the same content.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub shared: bool,
    /// Whether it can be used now.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub active: bool,
    /// Whether it is enabled on the node.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub enabled: bool,
    /// Its capacity in bytes.
    #[serde(default, deserialize_with = "lenient::optional")]
    pub total: Option<u64>,
    /// The bytes in use.
    #[serde(default, deserialize_with = "lenient::optional")]
    pub used: Option<u64>,
    /// The bytes that are free.
    #[serde(default, deserialize_with = "lenient::optional")]
    pub avail: Option<u64>,
    /// The share that is in use, from 0 to 1.
    #[serde(default, deserialize_with = "lenient::optional")]
    pub used_fraction: Option<f64>,
}

impl StorageStatus {
    /// The types of content that it takes.
    pub fn content_types(&self) -> impl Iterator<Item = &str> {
        self.content.split(',').filter(|content| !content.is_empty())
    }

    /// Whether the storage is a folder, and so can hold more than disks.
    pub fn holds_files(&self) -> bool {
        ["dir", "nfs", "cifs", "cephfs", "btrfs", "glusterfs"].contains(&self.kind.as_str())
    }

    /// Whether it takes this type of content.
    pub fn allows(&self, content_type: &str) -> bool {
        self.content_types().any(|allowed| allowed == content_type)
    }
}

/// A storage as the cluster defines it.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct StorageDefinition {
    /// Its name.
    #[serde(rename = "storage")]
    pub name: String,
    /// Such as `dir` or `lvmthin`.
    #[serde(rename = "type", default)]
    pub kind: String,
    /// Whether all nodes see the same content.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub shared: bool,
    /// Whether it is turned off on every node.
    #[serde(rename = "disable", default, deserialize_with = "lenient::flag")]
    pub is_disabled: bool,
    #[serde(default)]
    content: String,
    #[serde(default)]
    nodes: String,
}

impl StorageDefinition {
    /// The nodes that it is confined to. None means that every node has it.
    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        self.nodes.split(',').filter(|node| !node.is_empty())
    }

    /// Whether it takes this type of content.
    pub fn allows(&self, content_type: &str) -> bool {
        self.content.split(',').any(|allowed| allowed == content_type)
    }
}

/// What a web server says of a URL.
#[derive(Clone, Debug, Deserialize)]
pub struct UrlMetadata {
    /// The name that it suggests for the file.
    #[serde(default)]
    pub filename: Option<String>,
    /// The file's size in bytes.
    #[serde(default, deserialize_with = "lenient::optional")]
    pub size: Option<u64>,
}

/// Which of a node's storages to list. The default is all.
#[derive(Clone, Copy, Debug, Default)]
pub struct StorageFilter<'a> {
    /// Only the storage of this name.
    pub id: Option<&'a str>,
    /// Only those that take one of these types of content.
    pub content_types: &'a [&'a str],
    /// Only shared storages that this other node has too.
    pub shared_with: Option<&'a str>,
}

/// The name under which Proxmox stores an upload or a download. It changes names without saying so.
pub fn stored_name(file_name: &str) -> String {
    let base = file_name.rsplit(['/', '\\']).next().unwrap_or_default();
    base.chars().map(|c| if c.is_ascii_alphanumeric() || "_.-".contains(c) { c } else { '_' }).collect()
}

impl Client {
    /// A storage on a node. Nothing is sent yet.
    pub fn storage<'a>(&'a self, node: &'a str, id: &'a str) -> Storage<'a> {
        Storage { client: self, node, id }
    }

    /// The cluster's storages, as far as the caller may use them. No node is asked about them.
    pub async fn storage_definitions(&self) -> Result<Vec<StorageDefinition>> {
        self.get(path!("storage"), ()).await
    }

    /// The storages that are enabled on a node, as far as the caller may use them.
    pub async fn storages_on(&self, node: &str) -> Result<Vec<StorageStatus>> {
        self.get(path!("nodes", node, "storage"), Params::new().with("enabled", true)).await
    }

    /// The storages of a node, disabled ones too, that pass the filter and that the caller may use.
    pub async fn storages_matching(&self, node: &str, filter: StorageFilter<'_>) -> Result<Vec<StorageStatus>> {
        let content = Some(filter.content_types.join(",")).filter(|types| !types.is_empty());
        let params = Params::new()
            .with_opt("storage", filter.id)
            .with_opt("content", content)
            .with_opt("target", filter.shared_with);
        self.get(path!("nodes", node, "storage"), params).await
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

    /// Reads its type, its content types and how full it is.
    pub async fn status(&self) -> Result<StorageStatus> {
        self.client.get(self.path("status"), ()).await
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

    /// Frees a volume. Proxmox does not check whether a guest uses it. A file with a space in its name takes SSH.
    pub async fn delete(&self, volume: &VolumeId, deadline: Deadline) -> Result<TaskEnd> {
        if !has_a_route(volume) {
            let (shell, id) = (self.client.ssh(self.node), volume.to_string());
            deadline.limit(&format!("the deletion of {id}"), shell.run(&["pvesm", "free", &id], true)).await??;
            // It reports success for a file that it did not find, as when it has misread the name.
            let is_gone = || async { Ok(self.find(volume).await?.is_none().then(TaskEnd::default)) };
            return self
                .client
                .poll(deadline.min(Deadline::after(LISTING_TIME)), &format!("{id} to go after `pvesm free`"), is_gone)
                .await;
        }
        let delete = || self.client.run_task(Method::Delete, self.path("content").join(volume), (), deadline);
        match delete().await {
            Err(error) if is_unanswered(&error) => {
                self.outwait(self.node, "imgdel", |id| id.ends_with(self.id), deadline).await?;
                if self.look_up(volume).await?.is_some() { delete().await } else { Ok(TaskEnd::default()) }
            }
            result => result,
        }
    }

    /// Waits for tasks whose ids do not name a volume. Their verdicts may be about another one, and are dropped.
    async fn outwait(&self, node: &str, kind: &str, has_id: impl Fn(&str) -> bool, deadline: Deadline) -> Result<()> {
        let filter = TaskFilter { kind: Some(kind), ..TaskFilter::default() };
        let mut running = self.client.active_tasks(node, filter).await.unwrap_or_default();
        running.retain(|task| has_id(task.upid.id()));
        self.client.outwait(&running, deadline).await
    }

    /// Waits for a task whose start went unanswered, if it is running.
    async fn follow_running(&self, kind: &str, id: &str, deadline: Deadline) -> Result<Option<TaskEnd>> {
        let filter = TaskFilter { kind: Some(kind), ..TaskFilter::default() };
        match self.client.active_tasks(self.node, filter).await?.iter().find(|task| task.upid.id() == id) {
            Some(task) => self.client.wait_task(&task.upid, deadline).await.map(Some),
            None => Ok(None),
        }
    }
}

/// The reply was lost on the way, so a look tells whether the call ran.
fn is_unanswered(error: &Error) -> bool {
    error.is_transient() && error.outcome() == Outcome::MayHaveHappened
}

/// No path of the API may hold white space, so such a file shows in listings and nowhere else.
fn has_a_route(volume: &VolumeId) -> bool {
    !volume.name().contains(|c: char| c.is_ascii_whitespace())
}
