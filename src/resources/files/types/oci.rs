//! `proxmox_oci_image`: a container image that a node pulls from a registry.

use async_trait::async_trait;
use tfplug::{Diagnostic, Diagnostics, Value};

use super::download::{OVERWRITE_UNMANAGED, SIZE, UPLOAD_TIMEOUT};
use crate::resources::files::content::names::Name;
use crate::resources::files::content::text;
use crate::resources::files::lifecycle::file_type::{
    DATASTORE_ID, FilePlan, FileSpec, FileType, ID, NODE_NAME, TransferError, TransferJob, Transferred,
};
use crate::resources::files::transfer::fetch::fetch;
use crate::table::kind::{Flag, Pattern};
use crate::table::{Attr, Spec, local};

const REFERENCE: Pattern = Pattern(
    r"[A-Za-z0-9][\w.:/-]*:\w[\w.-]{0,127}",
    "an image with its tag, such as `registry.example.com/team/app:1.2`",
);

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID,
    NODE_NAME,
    DATASTORE_ID,
    local("reference", &REFERENCE, "The image to pull.").required().history().since(9, 1),
    local("file_name", &Pattern(r".+\.tar", "a name that ends in `.tar`"), "The name to store the image under. By default `<image>_<tag>.tar`.").chosen().sent_as("filename"),
    local("overwrite", &Flag, "Pull the image again when the stored file's size changes.").or("1").also_computed(),
    OVERWRITE_UNMANAGED,
    UPLOAD_TIMEOUT,
    SIZE,
];

static ABOUT: FileSpec = FileSpec {
    spec: Spec {
        names: &["proxmox_virtual_environment_oci_image", "proxmox_oci_image"],
        doc: "A container template that a node pulls from an OCI registry. It needs Proxmox VE 9.1. \
              A tag that moves in the registry is not noticed.",
        attrs: TABLE,
        import_id: Some("pve1/local:vztmpl/app_1.2.tar"),
        privileges: "`Datastore.Audit`, `Datastore.AllocateTemplate` and `Datastore.Allocate` on the storage, \
                     and `Sys.AccessNetwork` on the node.",
    },
    content_types: &["vztmpl"],
    size: "size",
    timeout: "upload_timeout",
    is_fetched: true,
};

pub struct OciImage;

/// Whether the configuration names another image than state does. An imported one has none recorded.
fn has_new_reference(wanted: &Value, prior: &Value) -> bool {
    prior.is_null() || (prior.get("reference").as_text().is_some() && wanted.get("reference") != prior.get("reference"))
}

#[async_trait]
impl FileType for OciImage {
    fn about(&self) -> &'static FileSpec {
        &ABOUT
    }

    fn name(&self, config: &Value, prior: &Value) -> Result<Name, Diagnostic> {
        let of_reference =
            |reference: &str| format!("{}.tar", reference.rsplit('/').next().unwrap_or_default().replace(':', "_"));
        let file_name = match config.get("file_name") {
            Value::String(name) if !name.is_empty() => Some(name.clone()),
            Value::Unknown => None,
            _ if has_new_reference(config, prior) => config.get("reference").as_str().map(of_reference),
            _ => Some(text(prior, "file_name").to_owned()),
        };
        Ok(Name { content_type: Some("vztmpl".to_owned()), file_name })
    }

    async fn is_stale(&self, file_plan: &FilePlan<'_>, diagnostics: &mut Diagnostics) -> Result<bool, Diagnostic> {
        if file_plan.is_new() {
            file_plan.context.check_version(TABLE, file_plan.wanted, diagnostics).await?;
        }
        Ok(has_new_reference(file_plan.wanted, file_plan.prior))
    }

    async fn transfer(&self, job: &TransferJob<'_>) -> Result<Transferred, TransferError> {
        job.ensure_may_write("overwrite_unmanaged")?;
        let (storage, reference) = (job.storage(), text(job.wanted, "reference"));
        let end = fetch(job, |file| async move { storage.pull(&file, reference, job.deadline).await }).await?;
        Ok(Transferred { end, ..Transferred::default() })
    }
}
