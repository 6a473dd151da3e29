//! Pulling images from OCI registries, which Proxmox VE 9.1 added. A reference is the URL `docker://<reference>`.

use super::transfer::{ALLOCATE_TEMPLATE, normalized};
use crate::api::{Call, Perm, Router};
use crate::schema::{Kind, Param, TEXT, opt, req};
use crate::{Result, State, Version, fail, task};

const REFERENCE: &str = r"([A-Za-z0-9][A-Za-z0-9.-]*(:\d+)?/)?[a-z0-9][a-z0-9._/-]*:\w[\w.-]{0,127}";
const PULL: &[Param] = &[req("reference", Kind::Pattern(REFERENCE)), opt("filename", TEXT).max_length(255)];

pub fn routes(router: &mut Router) {
    router
        .post("/nodes/{node}/storage/{storage}/oci-registry-pull", Perm::Custom(may_pull))
        .since(Version::V9)
        .params(PULL)
        .run(pull);
}

fn may_pull(state: &State, call: &Call) -> Result<()> {
    ALLOCATE_TEMPLATE.check(state, call)?;
    Perm::All("/nodes/{node}", &["Sys.AccessNetwork"]).check(state, call)
}

fn pull(state: &mut State, call: &Call) -> Result<String> {
    let (storage, reference) = (call.params.text("storage"), call.params.text("reference"));
    let config = state.storage.usable(&call.node, storage)?;
    if !config.kind.holds_files() {
        fail!("can't upload to storage type '{}', not a file based storage!", config.kind.name());
    }
    if !config.allows("vztmpl") {
        fail!("storage '{storage}' is not configured for content-type 'vztmpl'");
    }
    let filename = format!("{}.tar", normalized(call.params.get("filename").unwrap_or(reference)));
    let (volid, url) = (format!("{storage}:vztmpl/{filename}"), format!("docker://{reference}"));
    if state.storage.find(&call.node, &volid).is_some() {
        fail!("refusing to override existing file '{filename}'");
    }
    Ok(task::spawn(state, call, "ociregistrypull", filename.clone(), |task| async move {
        task.work().await?;
        let remote = task.cluster.with(|state| state.storage.urls.download(&url));
        if remote.failure().is_some() {
            task.log(format!("initializing source {url}: manifest unknown"));
            fail!("command 'skopeo copy {url}' failed: exit code 1");
        }
        task.cluster.with(|state| state.storage.put_file(&task.node, &volid, remote.file(&url, &filename, None)))
    }))
}
