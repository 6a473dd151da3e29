//! `proxmox_cloud_init_iso`: cloud-init data as a NoCloud image, which the API takes where it takes no snippet.

use async_trait::async_trait;
use pve::Payload;
use tfplug::{Diagnostic, Diagnostics, Value};

use super::download::{OVERWRITE_UNMANAGED, SIZE, UPLOAD_TIMEOUT};
use crate::resources::files::content::names::{FileName, Name};
use crate::resources::files::content::text;
use crate::resources::files::content::{iso9660, snippets};
use crate::resources::files::lifecycle::file_type::{
    DATASTORE_ID, FilePlan, FileSpec, FileType, ID, NODE_NAME, TransferError, TransferJob, Transferred,
};
use crate::resources::files::transfer::send::{SshOptions, send};
use crate::table::kind::Text;
use crate::table::{Attr, Spec, derived, local};

const LABEL: &str = "cidata";
/// Each argument and its file, in the order of the files' names.
const PARTS: [(&str, &str); 4] = [
    ("meta_data", "meta-data"),
    ("network_config", "network-config"),
    ("user_data", "user-data"),
    ("vendor_data", "vendor-data"),
];

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID,
    NODE_NAME,
    DATASTORE_ID,
    local("file_name", &FileName, "The name to store the image under. It must end in `.iso`.").required().sent_as("filename"),
    local("user_data", &Text, "The user data, such as a `#cloud-config` document."),
    local("meta_data", &Text, "The meta-data. By default only an `instance-id`, which changes with the name and the other data."),
    local("vendor_data", &Text, "The vendor data, which the user data overrides."),
    local("network_config", &Text, "The network configuration, in cloud-init's version 1 or 2. Without it the guest uses DHCP."),
    OVERWRITE_UNMANAGED,
    UPLOAD_TIMEOUT,
    SIZE,
    derived("sha256", &Text, "The image's digest."),
];

static ABOUT: FileSpec = FileSpec {
    spec: Spec {
        names: &["proxmox_cloud_init_iso"],
        doc: "Cloud-init data as a NoCloud image, uploaded through the API with no SSH. A VM attaches it as a CD-ROM. \
              The same arguments give the same bytes.",
        attrs: TABLE,
        import_id: Some("pve1/local:iso/web-cidata.iso"),
        privileges: "`Datastore.Audit`, `Datastore.AllocateTemplate` and `Datastore.Allocate` on the storage.",
    },
    content_types: &["iso"],
    size: "size",
    timeout: "upload_timeout",
    is_fetched: false,
};

pub struct CloudInitIso;

/// Cloud-init runs again when this changes.
fn default_meta_data(iso: &Value) -> String {
    let inputs = ["file_name", "user_data", "vendor_data", "network_config"].map(|name| text(iso, name));
    let digest = Payload::from_bytes(inputs.join("\0"));
    format!("instance-id: iid-{:.32}\n", digest.sha256())
}

/// The image for the arguments of this type.
pub fn image(iso: &Value) -> Payload {
    let default_meta_data = default_meta_data(iso);
    // Cloud-init ignores an image that lacks either of the first two.
    let content = |argument| match argument {
        "meta_data" => Some(iso.get(argument).as_text().unwrap_or(&default_meta_data)),
        "user_data" => Some(text(iso, argument)),
        _ => iso.get(argument).as_text(),
    };
    let files: Vec<_> =
        PARTS.iter().filter_map(|(argument, name)| Some((*name, content(*argument)?.as_bytes()))).collect();
    Payload::from_bytes(iso9660::image(LABEL, &files))
}

#[async_trait]
impl FileType for CloudInitIso {
    fn about(&self) -> &'static FileSpec {
        &ABOUT
    }

    fn name(&self, config: &Value, _prior: &Value) -> Result<Name, Diagnostic> {
        Ok(Name {
            content_type: Some("iso".to_owned()),
            file_name: config.get("file_name").as_str().map(str::to_owned),
        })
    }

    async fn is_stale(&self, file_plan: &FilePlan<'_>, diagnostics: &mut Diagnostics) -> Result<bool, Diagnostic> {
        let FilePlan { wanted, prior, content_record, .. } = file_plan;
        for (argument, _) in PARTS {
            diagnostics.extend(
                snippets::lint(argument, text(wanted, argument).as_bytes()).map(|warning| warning.at(argument)),
            );
        }
        if snippets::is_cloud_config(text(wanted, "meta_data").as_bytes()) {
            let cure = "Cloud-init ignores such settings in meta-data. Move them to user_data.";
            diagnostics.push(Diagnostic::warning("meta_data is a #cloud-config document", cure).at("meta_data"));
        }
        // An imported image is left alone until the configuration says what is in it.
        let is_blank = |iso: &Value| PARTS.iter().all(|(argument, _)| iso.get(argument).is_null());
        let is_open = PARTS.iter().any(|(argument, _)| wanted.get(argument).is_unknown());
        Ok(is_open
            || (!(is_blank(wanted) && is_blank(prior))
                && content_record.sha256.as_deref() != Some(image(wanted).sha256())))
    }

    async fn transfer(&self, job: &TransferJob<'_>) -> Result<Transferred, TransferError> {
        job.ensure_may_write("overwrite_unmanaged")?;
        let image = image(job.wanted);
        let transferred = send(job, &image, SshOptions::default()).await?;
        Ok(Transferred { facts: vec![("sha256", image.sha256().into())], ..transferred })
    }
}
