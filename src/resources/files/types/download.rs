//! `proxmox_download_file`: a file that a node fetches from a URL.

use std::time::Duration;

use async_trait::async_trait;
use pve::storage::{Download, UrlMetadata};
use pve::{Client, Deadline, Refusal, TlsVersion};
use tfplug::{Diagnostic, Diagnostics, Value};

use crate::report::OrReport;
use crate::resources::files::content::names::{self, BY_API, FileName, Name};
use crate::resources::files::content::text;
use crate::resources::files::content::web::{self, Stamp, Web};
use crate::resources::files::lifecycle::content_record::ContentRecord;
use crate::resources::files::lifecycle::file_type::{
    DATASTORE_ID, FilePlan, FileSpec, FileType, ID, NODE_NAME, Occupant, TransferError, TransferJob, Transferred,
    unchecked,
};
use crate::resources::files::transfer::fetch::fetch;
use crate::resources::files::transfer::send::SshOptions;
use crate::resources::files::transfer::source::{Location, Source, in_time};
use crate::table::kind::{AnyCase, Flag, Int, OneOf, Pattern, Text};
use crate::table::{Attr, Spec, derived, local};

const CHECK_TIME: Duration = Duration::from_secs(60);

#[rustfmt::skip]
pub const OVERWRITE_UNMANAGED: Attr =
    local("overwrite_unmanaged", &Flag, "Replace a file of that name that this resource did not make.").or("0").also_computed();
pub const UPLOAD_TIMEOUT: Attr =
    local("upload_timeout", &Int::at_least(1), "The seconds that a transfer may take.").or("600").also_computed();
pub const SIZE: Attr = derived("size", &Int::ANY, "The size of the stored file, in bytes.");

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID,
    NODE_NAME,
    DATASTORE_ID,
    local("content_type", &OneOf(BY_API), "`import` for a disk image, `iso` for an installer, `vztmpl` for a container template.").required().replaces().sent_as("content"),
    local("url", &Pattern(r"https?://[^\r\n]+", "an HTTP or HTTPS URL"), "The URL to download.").required().history(),
    local("file_name", &FileName, "The name to store the file under. By default the file name in the URL.").chosen().sent_as("filename"),
    local("checksum", &AnyCase(&Text), "The digest that the download must have, before it is unpacked."),
    local("checksum_algorithm", &OneOf(&["md5", "sha1", "sha224", "sha256", "sha384", "sha512"]), "The algorithm of `checksum`."),
    local("decompression_algorithm", &OneOf(&["gz", "lzo", "zst", "bz2", "xz"]), "Unpack the download with this algorithm. A node can unpack only `iso` content, and not `xz`. In other cases, the machine that runs Ferrox fetches, unpacks and uploads the file.").sent_as("compression"),
    local("verify", &Flag, "Check the TLS certificate of the URL's server.").or("1").also_computed(),
    local("overwrite", &Flag, "Fetch the file again when its size changes, at the URL or on the storage.").or("1").also_computed(),
    OVERWRITE_UNMANAGED,
    UPLOAD_TIMEOUT,
    SIZE,
];

static ABOUT: FileSpec = FileSpec {
    spec: Spec {
        names: &["proxmox_virtual_environment_download_file", "proxmox_download_file"],
        doc: "An image or a container template that a node downloads from a URL. New content updates it in place.",
        attrs: TABLE,
        import_id: Some("pve1/local:import/debian.qcow2"),
        privileges: "`Datastore.Audit`, `Datastore.AllocateTemplate` and `Datastore.Allocate` on the storage, \
                     and `Sys.AccessNetwork` on the node.",
    },
    content_types: BY_API,
    size: "size",
    timeout: "upload_timeout",
    is_fetched: true,
};

pub struct DownloadFile;

fn download(file: &Value) -> Download<'_> {
    Download {
        url: text(file, "url"),
        checksum: file.get("checksum_algorithm").as_text().zip(file.get("checksum").as_text().map(str::trim)),
        compression: file.get("decompression_algorithm").as_text(),
        verify_certificates: file.get("verify").as_bool() != Some(false),
    }
}

/// The source as this machine fetches it, if a node would not unpack it.
fn through_here(file: &Value) -> Option<Source<'_>> {
    let Download { url, checksum, compression, verify_certificates } = download(file);
    let node_can = compression? != "xz" && text(file, "content_type") == "iso";
    let web = Web { url, insecure: !verify_certificates, min_tls: TlsVersion::V1_2 };
    (!node_can).then_some(Source { location: Location::Url(web), checksum, is_packed: true })
}

async fn metadata(client: &Client, file: &Value) -> pve::Result<UrlMetadata> {
    let Download { url, verify_certificates, .. } = download(file);
    client.url_metadata(text(file, "node_name"), url, verify_certificates).await
}

fn as_stored(file: &Value, published: &str) -> String {
    if download(file).compression.is_some() { names::unpacked(published) } else { published }.to_owned()
}

async fn published_size(file_plan: &FilePlan<'_>) -> Result<Option<u64>, String> {
    match through_here(file_plan.wanted) {
        Some(source) => Ok(in_time(file_plan.context, Deadline::after(CHECK_TIME), source.stamp()).await?.size),
        None => {
            let client = file_plan.context.client().map_err(|error| error.detail)?;
            Ok(metadata(client, file_plan.wanted).await.map_err(|error| error.to_string())?.size)
        }
    }
}

#[async_trait]
impl FileType for DownloadFile {
    fn about(&self) -> &'static FileSpec {
        &ABOUT
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        for (given, needed) in [("checksum", "checksum_algorithm"), ("checksum_algorithm", "checksum")] {
            if config.get(given).as_text().is_some() && config.get(needed).is_null() {
                diagnostics
                    .push(Diagnostic::error(format!("{given} needs {needed}"), "Set both, or neither.").at(given));
            }
        }
        if text(config, "decompression_algorithm") == "lzo"
            && config.get("content_type").as_text().is_some_and(|kind| kind != "iso")
        {
            let cure = "Set content_type = \"iso\", or use a gz, xz, zst or bz2 file.";
            diagnostics.push(
                Diagnostic::error("Only `iso` content can be unpacked from lzo", cure).at("decompression_algorithm"),
            );
        }
    }

    fn name(&self, config: &Value, prior: &Value) -> Result<Name, Diagnostic> {
        let (content_type, url) = (config.get("content_type").as_text(), text(config, "url"));
        if prior.is_null() && config.get("url").as_str() == Some("") {
            return Err(Diagnostic::error("The file has no source", "Set url to an HTTP or HTTPS URL.").at("url"));
        }
        let published = Some(as_stored(config, names::last_segment(url)))
            .filter(|_| !config.get("url").is_unknown() && !config.get("decompression_algorithm").is_unknown());
        let is_usable = |name: &String| names::has_ending(content_type.unwrap_or_default(), name);
        let old_url = text(prior, "url");
        let is_as_before = old_url.is_empty() || published == Some(as_stored(prior, names::last_segment(old_url)));
        let file_name = match config.get("file_name") {
            Value::String(name) if !name.is_empty() => Some(name.clone()),
            Value::Unknown => None,
            _ if !prior.is_null() && is_as_before => Some(text(prior, "file_name").to_owned()),
            _ => published.filter(is_usable),
        };
        Ok(Name { content_type: content_type.map(str::to_owned), file_name })
    }

    async fn ask_name(&self, client: &Client, wanted: &Value) -> Result<Option<String>, Diagnostic> {
        let summary = format!("Could not ask {} for the file's name", web::shown(text(wanted, "url")));
        Ok(metadata(client, wanted).await.or_report(summary)?.filename.map(|name| as_stored(wanted, &name)))
    }

    async fn is_stale(&self, file_plan: &FilePlan<'_>, diagnostics: &mut Diagnostics) -> Result<bool, Diagnostic> {
        let FilePlan { wanted, prior, content_record, .. } = file_plan;
        let source = ["url", "checksum", "checksum_algorithm", "decompression_algorithm"];
        if file_plan.is_new() || source.iter().any(|name| wanted.get(name).is_unknown()) {
            return Ok(true);
        }
        let (now, before) = (download(wanted), download(prior));
        let is_recorded = !before.url.is_empty();
        let digest = |download: Download<'_>| download.checksum.map(|(_, digest)| digest.to_lowercase());
        let has_new_checksum = now.checksum.is_some() && digest(now) != digest(before);
        if now.url.is_empty() {
            return Ok(false);
        }
        if is_recorded && (now.url != before.url || now.compression != before.compression || has_new_checksum) {
            return Ok(true);
        }
        // A checksum pins the content, whatever the URL serves now.
        if is_recorded && (now.checksum.is_some() || wanted.get("overwrite").as_bool() == Some(false)) {
            return Ok(false);
        }
        let unpacked_as_is = Stamp::of_size(content_record.size.filter(|_| now.compression.is_none()));
        match published_size(file_plan).await {
            Ok(size) => Ok(content_record
                .stamp
                .as_ref()
                .unwrap_or(&unpacked_as_is)
                .differs(&Stamp::of_size(size))
                .unwrap_or(!is_recorded)),
            Err(cause) => {
                let cause = format!("{cause}. With overwrite = false the URL is not checked");
                diagnostics.push(unchecked(&web::shown(now.url), &cause).at("url"));
                Ok(false)
            }
        }
    }

    async fn transfer(&self, job: &TransferJob<'_>) -> Result<Transferred, TransferError> {
        if let Some(source) = through_here(job.wanted) {
            job.ensure_may_write("overwrite_unmanaged")?;
            return source.send(job, SshOptions::default()).await;
        }
        let (storage, download) = (job.storage(), download(job.wanted));
        let can_verify =
            job.occupant != Occupant::None && download.checksum.is_some() && download.compression.is_none();
        if can_verify {
            match storage.download(job.volume, download, job.deadline).await {
                Ok(end) => return Ok(Transferred { end, ..Transferred::default() }),
                Err(error) if error.is(Refusal::ChecksumMismatch) => {}
                Err(error) => return Err(job.failure(&error, false)),
            }
        }
        job.ensure_may_write("overwrite_unmanaged")?;
        // Some servers answer only the download itself.
        let stamp = metadata(job.client, job.wanted).await.ok().map(|about| Stamp::of_size(about.size));
        let end = fetch(job, |file| async move { storage.download(&file, download, job.deadline).await }).await?;
        Ok(Transferred { content_record: ContentRecord { stamp, ..ContentRecord::default() }, end, facts: Vec::new() })
    }
}
