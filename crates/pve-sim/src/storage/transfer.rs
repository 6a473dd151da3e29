//! Getting files onto a storage: uploads and downloads.

use serde_json::{Value, json};

use super::Blob;
use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, Kind, Param, TEXT, matches, one_of, opt, req};
use crate::task::{self, Task};
use crate::{ApiError, Result, State, Version, fail};

const FILE: &[Param] = &[
    req("content", one_of(&["iso", "vztmpl", "import"])),
    req("filename", TEXT).max_length(255),
    opt("checksum", TEXT),
    opt("checksum-algorithm", one_of(&["md5", "sha1", "sha224", "sha256", "sha384", "sha512"])),
];
const URL: &[Param] = &[req("url", Kind::Pattern("https?://.*")), opt("verify-certificates", BOOL)];
pub(super) const ALLOCATE_TEMPLATE: Perm = Perm::All("/storage/{storage}", &["Datastore.AllocateTemplate"]);

pub fn routes(router: &mut Router) {
    router.post("/nodes/{node}/storage/{storage}/upload", ALLOCATE_TEMPLATE).params(FILE).not_proxied().run(upload);
    router
        .post("/nodes/{node}/storage/{storage}/download-url", Perm::Custom(may_download))
        .params(FILE)
        .params(URL)
        .params(&[opt("compression", one_of(&["gz", "lzo", "zst", "bz2"]))])
        .run(download);
    router.get("/nodes/{node}/query-url-metadata", Perm::Custom(may_reach_out)).params(URL).run(metadata);
}

fn may_reach_out(state: &State, call: &Call) -> Result<()> {
    Perm::All("/", &["Sys.Audit", "Sys.Modify"])
        .check(state, call)
        .or_else(|_| Perm::All("/nodes/{node}", &["Sys.AccessNetwork"]).check(state, call))
        .map_err(|_| ApiError::forbidden(""))
}

fn may_download(state: &State, call: &Call) -> Result<()> {
    ALLOCATE_TEMPLATE.check(state, call)?;
    may_reach_out(state, call)
}

pub(super) fn normalized(filename: &str) -> String {
    let keep = |letter: char| if letter.is_ascii_alphanumeric() || "_.-".contains(letter) { letter } else { '_' };
    filename.rsplit(['/', '\\']).next().unwrap_or_default().chars().map(keep).collect()
}

/// Where a file goes, and what it must be.
struct Target {
    node: String,
    volid: String,
    path: String,
    filename: String,
    content: String,
    /// The algorithm and the value.
    checksum: Option<(String, String)>,
}

impl Target {
    fn new(state: &State, call: &Call) -> Result<Self> {
        let params = &call.params;
        let checksum = match (params.get("checksum-algorithm"), params.get("checksum")) {
            (Some(algorithm), Some(value)) => Some((algorithm.to_owned(), value.to_ascii_lowercase())),
            (None, None) => None,
            (None, _) => {
                return Err(ApiError::param(
                    "checksum-algorithm",
                    "missing property - 'checksum' requires this property",
                ));
            }
            (_, None) => {
                return Err(ApiError::param(
                    "checksum",
                    "missing property - 'checksum-algorithm' requires this property",
                ));
            }
        };
        let filename = normalized(params.text("filename"));
        let content = params.text("content");
        let volid = format!("{}:{content}/{filename}", params.text("storage"));
        let too_new = state.version == Version::V8 && filename.ends_with(".tar");
        let path = state.storage.path(&volid).ok().filter(|_| !too_new && !filename.ends_with(".ovf"));
        let problem = if content == "import" { "invalid filename or wrong extension" } else { "wrong file extension" };
        let path = path.ok_or_else(|| ApiError::param("filename", problem))?;
        Ok(Self { node: params.text("node").to_owned(), volid, path, filename, content: content.to_owned(), checksum })
    }

    /// What a checksum mismatch says, if there is one.
    fn mismatch(&self, file: &Blob) -> Option<String> {
        let (algorithm, expected) = self.checksum.as_ref()?;
        let actual = file.checksum(algorithm).unwrap_or_else(|| "unknown".to_owned());
        (actual != *expected).then(|| format!("checksum mismatch: got '{actual}' != expect '{expected}'"))
    }

    fn store(&self, task: &Task, file: Blob) -> Result<()> {
        let declared =
            self.filename.rsplit('.').next().filter(|end| self.content == "import" && matches("qcow2|vmdk", end));
        if let Some(format) = declared.filter(|format| *format != file.image_format()) {
            fail!("qemu-img: Could not open '{}': Image is not in {format} format", self.path);
        }
        if self.content != "vztmpl" && file.has_backing_file() {
            fail!("backing file not allowed for untrusted image '{}'!", self.path);
        }
        task.cluster.with(|state| state.storage.put_file(&self.node, &self.volid, file))
    }
}

fn upload(state: &mut State, call: &Call) -> Result<String> {
    let (node, content) = (call.params.text("node"), call.params.text("content"));
    let config = state.storage.usable(node, call.params.text("storage"))?;
    if !config.kind.holds_files() {
        fail!("can't upload to storage type '{}'", config.kind.name());
    }
    let target = Target::new(state, call)?;
    if !config.allows(content) {
        fail!("storage '{}' does not support '{content}' content", config.id);
    }
    if !state.nodes.get(node)?.online {
        fail!("can't activate storage '{}' on node '{node}': No route to host", config.id);
    }
    let file = call.upload.clone().ok_or_else(|| ApiError::failed("missing temporary file name"))?;
    Ok(task::spawn(state, call, "imgcopy", "", |task| async move {
        task.log(format!("target node: {}", target.node));
        task.log(format!("target file: {}", target.path));
        task.log(format!("file size is: {}", file.len()));
        target.mismatch(&file).map_or(Ok(()), |mismatch| fail!("{mismatch}"))?;
        task.work().await?;
        target.store(&task, file).map_err(|error| error.prefixed("import failed: "))?;
        task.log("finished file import successfully");
        Ok(())
    }))
}

fn download(state: &mut State, call: &Call) -> Result<String> {
    let config = state.storage.usable(&call.node, call.params.text("storage"))?;
    let content = call.params.text("content");
    if !config.kind.holds_files() {
        fail!("can't upload to storage type '{}', not a file based storage!", config.kind.name());
    }
    if !config.allows(content) {
        fail!("storage '{}' is not configured for content-type '{content}'", config.id);
    }
    let target = Target::new(state, call)?;
    let (url, compressed) = (call.params.text("url").to_owned(), call.params.get("compression").is_some());
    Ok(task::spawn(state, call, "download", target.filename.clone(), move |task| fetch(task, target, url, compressed)))
}

async fn fetch(task: Task, target: Target, url: String, compressed: bool) -> Result<()> {
    if compressed && target.content != "iso" {
        fail!("decompression not supported for {}", target.content);
    }
    let existing = task.cluster.with(|state| state.storage.find(&target.node, &target.volid)?.data.clone());
    if let Some(existing) = existing {
        if target.checksum.is_none() {
            fail!("refusing to override existing file '{}'", target.path);
        }
        target.mismatch(&existing).map_or(Ok(()), |mismatch| fail!("{mismatch}, aborting"))?;
        task.log("OK, got correct file already, no need to download");
        return Ok(());
    }
    task.log(format!("downloading {url} to {}", target.path));
    task.work().await?;
    let remote = task.cluster.with(|state| state.storage.urls.download(&url));
    if let Some(status) = remote.failure() {
        task.log(format!("HTTP request sent, awaiting response... {status}"));
        fail!("download failed: exit code 8");
    }
    let file = remote.file(&url, &target.filename, target.checksum.as_ref());
    target.mismatch(&file).map_or(Ok(()), |mismatch| fail!("{mismatch}"))?;
    target.store(&task, if compressed { remote.unpacked(&url, &target.filename) } else { file })?;
    task.log(format!("download of '{url}' to '{}' finished", target.path));
    Ok(())
}

fn metadata(state: &mut State, call: &Call) -> Result<Value> {
    let url = call.params.text("url");
    let remote = state.storage.urls.look_up(url);
    if let Some(status) = remote.failure() {
        fail!("invalid server response: '{status}'");
    }
    let mut reply = json!({"filename": remote.filename(url), "mimetype": "application/octet-stream"});
    if !remote.hide_size {
        reply["size"] = remote.size().into();
    }
    Ok(reply)
}
