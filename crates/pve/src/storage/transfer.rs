//! Getting a file onto a storage through the API.

use std::time::Duration;

use super::{Storage, is_unanswered, stored_name};
use crate::request::Request;
use crate::{Deadline, Error, Method, Params, Payload, Result, TaskEnd, VolumeId};

/// How long a file whose upload went unanswered gets to show up.
const ARRIVAL_TIME: Duration = Duration::from_secs(3);

/// What a node should fetch. Proxmox never overwrites a file with a download.
#[derive(Clone, Copy)]
pub struct Download<'a> {
    /// An HTTP or HTTPS URL.
    pub url: &'a str,
    /// The algorithm and the digest, of the bytes before decompression.
    pub checksum: Option<(&'a str, &'a str)>,
    /// How to unpack it, such as `zst`. A node does that only for `iso` content.
    pub compression: Option<&'a str>,
    /// Whether to check the server's certificate.
    pub verify_certificates: bool,
}

impl Storage<'_> {
    /// Uploads an `iso`, `vztmpl` or `import` file, replacing any of that name.
    /// The node checks the digest before it touches the old file.
    pub async fn upload(&self, file: &VolumeId, payload: &Payload, deadline: Deadline) -> Result<TaskEnd> {
        let fields = Params::new()
            .with_opt("content", file.content_type())
            .with("checksum-algorithm", "sha256")
            .with("checksum", payload.sha256());
        let request = Request::new(Method::Post, self.path("upload"), fields);
        let file_name = stored_name(file.file_name());
        let what = format!("the upload of {file_name}");
        let send = || deadline.limit(&what, self.client.post_file(&request, &file_name, payload));
        let is_new = self.find(file).await?.is_none();
        let upid = match send().await? {
            Err(error) if is_unanswered(&error) => {
                if let Some(refusal) = self.missing_upload_privilege(&request).await {
                    return Err(refusal);
                }
                // The copy runs on whichever node took the request.
                for node in self.client.nodes().await.unwrap_or_default().iter().filter(|node| node.is_online()) {
                    self.outwait(&node.name, "imgcopy", |_| true, deadline).await?;
                }
                // An old file cannot be told from the new one, and the same bytes twice do no harm.
                let arrival = || self.client.poll(Deadline::after(ARRIVAL_TIME), &what, || self.find(file));
                if is_new && arrival().await.is_ok() {
                    return Ok(TaskEnd::default());
                }
                send()
                    .await?
                    .map_err(|second| if second.is_transient() || second.is_cancelled() { error } else { second })?
            }
            upid => upid?,
        };
        self.client.wait_task(&upid, deadline).await
    }

    /// Proxmox refuses an upload without reading it, which the sender sees only as a broken connection.
    async fn missing_upload_privilege(&self, request: &Request) -> Option<Error> {
        const PRIVILEGE: &str = "Datastore.AllocateTemplate";
        let path = format!("/storage/{}", self.id);
        let granted: serde_json::Value =
            self.client.get_once(crate::access::permissions_path(), Params::new().with("path", &path)).await.ok()?;
        granted.get(&path)?.get(PRIVILEGE).is_none().then(|| Error::Permission {
            call: request.to_string(),
            message: format!("Permission check failed ({path}, {PRIVILEGE})"),
            path: Some(path),
            privilege: Some(PRIVILEGE.to_owned()),
        })
    }

    /// If the file exists, this succeeds only if it has the checksum, and fetches nothing.
    pub async fn download(&self, file: &VolumeId, download: Download<'_>, deadline: Deadline) -> Result<TaskEnd> {
        let (algorithm, checksum) = download.checksum.unzip();
        let params = Params::new()
            .with("url", download.url)
            .with_opt("content", file.content_type())
            .with("filename", file.file_name())
            .with("verify-certificates", download.verify_certificates)
            .with_opt("checksum-algorithm", algorithm)
            .with_opt("checksum", checksum)
            .with_opt("compression", download.compression);
        self.fetch(file, ("download-url", "download"), params, deadline).await
    }

    /// Pulls an image from an OCI registry into a `vztmpl` file whose name ends in `.tar`, and which must not exist.
    pub async fn pull(&self, file: &VolumeId, reference: &str, deadline: Deadline) -> Result<TaskEnd> {
        let params =
            Params::new().with("reference", reference).with_opt("filename", file.file_name().strip_suffix(".tar"));
        self.fetch(file, ("oci-registry-pull", "ociregistrypull"), params, deadline).await
    }

    async fn fetch(
        &self,
        file: &VolumeId,
        (route, task): (&str, &str),
        params: Params,
        deadline: Deadline,
    ) -> Result<TaskEnd> {
        let run = || self.client.run_task(Method::Post, self.path(route), &params, deadline);
        let is_new = self.find(file).await?.is_none();
        match run().await {
            Err(error) if is_unanswered(&error) => match self.follow_running(task, file.file_name(), deadline).await? {
                Some(end) => Ok(end),
                None if is_new && self.look_up(file).await?.is_some() => Ok(TaskEnd::default()),
                None => run().await,
            },
            result => result,
        }
    }
}
