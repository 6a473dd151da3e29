//! `proxmox_virtual_environment_file`: content from the configuration, a path or a URL.

mod freshness;
mod table;

use async_trait::async_trait;
use pve::{Payload, TlsVersion};
use tfplug::{Diagnostic, Diagnostics, Value};

use crate::resources::files::content::names::{self, BY_API, Name};
use crate::resources::files::content::text;
use crate::resources::files::content::web::{Web, is_url};
use crate::resources::files::lifecycle::file_type::{
    FilePlan, FileSpec, FileType, TransferError, TransferJob, Transferred,
};
use crate::resources::files::transfer::send::{SshOptions, send};
use crate::resources::files::transfer::source::{Location, Source};

pub struct File;

fn has(file: &Value, block: &str) -> bool {
    file.get(block).is_unknown() || !file.get(block).items().is_empty()
}

fn raw_content(file: &Value) -> Option<Vec<u8>> {
    let mut content = file.at("source_raw.data").as_str()?.as_bytes().to_vec();
    let size = usize::try_from(file.at("source_raw.resize").as_int().unwrap_or_default()).unwrap_or_default();
    content.resize(size.max(content.len()), b' ');
    Some(content)
}

fn source(file: &Value) -> Option<Source<'_>> {
    let block = file.get("source_file").item(0);
    let path = block.get("path").as_str()?;
    let min_tls = TlsVersion::at_least(text(block, "min_tls")).unwrap_or_default();
    let web = Web { url: path, insecure: block.get("insecure").is_true(), min_tls };
    Some(Source {
        location: if is_url(path) { Location::Url(web) } else { Location::Path(path) },
        checksum: block.get("checksum").as_text().map(|digest| ("sha256", digest.trim())),
        is_packed: block.get("decompression_algorithm").as_text().is_some(),
    })
}

/// The mode, where it has an effect.
fn mode(file: &Value) -> Option<u32> {
    let is_sent_by_ssh = !BY_API.contains(&text(file, "content_type"));
    u32::from_str_radix(text(file, "file_mode"), 8).ok().filter(|_| is_sent_by_ssh)
}

/// The name that the source has by itself.
fn source_name(file: &Value) -> Option<String> {
    if has(file, "source_raw") {
        return file.at("source_raw.file_name").as_str().map(str::to_owned);
    }
    let source = source(file).filter(|_| !file.at("source_file.decompression_algorithm").is_unknown())?;
    let name = match source.location {
        Location::Url(web) => percent_encoding::percent_decode_str(names::last_segment(web.url)).decode_utf8_lossy(),
        Location::Path(path) => std::path::Path::new(path).file_name().unwrap_or_default().to_string_lossy(),
    };
    Some(if source.is_packed { names::unpacked(&name) } else { &name }.to_owned())
}

/// The source's own name decides before the one that it is stored under.
fn guess_content_type(file: &Value, file_name: &str) -> Result<Option<String>, Diagnostic> {
    let Some(own_name) = source_name(file) else { return Ok(None) };
    let fitting = names::content_type_of(&own_name).filter(|guess| names::has_ending(guess, file_name));
    let guess = fitting.or_else(|| names::content_type_of(file_name)).ok_or_else(|| {
        let cure = "Set content_type to `snippets`, `iso`, `import`, `vztmpl` or `backup`.";
        Diagnostic::error(format!("The name {file_name:?} does not tell the type of its content"), cure)
    })?;
    Ok(Some(guess.to_owned()))
}

#[async_trait]
impl FileType for File {
    fn about(&self) -> &'static FileSpec {
        &table::ABOUT
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        let mut refuse =
            |at: &str, summary: &str, cure: &str| diagnostics.push(Diagnostic::error(summary, cure).at(at));
        if !config.get("source_file").items().is_empty() && !config.get("source_raw").items().is_empty() {
            refuse("source_raw", "The file has both source_file and source_raw", "Keep one of them.");
        }
        if config.get("id").as_text().is_some() {
            refuse(
                "id",
                "The id of a file cannot be set",
                "It follows from datastore_id, content_type and the file's name.",
            );
        }
        let size = text(config, "source_raw.data").len();
        if config.at("source_raw.resize").as_int().is_some_and(|limit| limit > 0 && limit.unsigned_abs() < size as u64)
        {
            let cure = format!("data has {size} bytes, and is never cut. Raise resize, or leave it out.");
            refuse("source_raw.0.resize", "source_raw.resize is too small", &cure);
        }
    }

    fn name(&self, config: &Value, prior: &Value) -> Result<Name, Diagnostic> {
        let of_prior = |name| prior.get(name).as_text().map(str::to_owned);
        let file_name = match config.at("source_file.file_name") {
            Value::String(name) if !name.is_empty() => Some(name.clone()),
            Value::Unknown => None,
            _ if has(config, "source_file") || has(config, "source_raw") => source_name(config),
            // An imported file needs no source until it has to be made again.
            _ => Some(of_prior("file_name").ok_or_else(no_source)?),
        };
        let content_type = match (config.get("content_type"), &file_name) {
            (Value::String(content_type), _) if !content_type.is_empty() => Some(content_type.clone()),
            (Value::Unknown, _) | (_, None) => None,
            (_, Some(name)) => match of_prior("content_type").filter(|kept| names::has_ending(kept, name)) {
                None => guess_content_type(config, name)?,
                kept => kept,
            },
        };
        Ok(Name { content_type, file_name })
    }

    async fn is_stale(&self, file_plan: &FilePlan<'_>, diagnostics: &mut Diagnostics) -> Result<bool, Diagnostic> {
        let wanted = file_plan.wanted;
        if wanted.get("file_mode").as_text().is_some() && mode(wanted).is_none() {
            let cause = "Only snippets and backups take a mode. Proxmox sets that of other files.";
            diagnostics.push(Diagnostic::warning("file_mode has no effect here", cause).at("file_mode"));
        }
        Ok(freshness::is_stale(file_plan, diagnostics).await)
    }

    async fn transfer(&self, job: &TransferJob<'_>) -> Result<Transferred, TransferError> {
        job.ensure_may_write("overwrite")?;
        let options = SshOptions { mode: mode(job.wanted), sftp: text(job.wanted, "upload_mode") == "sftp" };
        let mut transferred = match (raw_content(job.wanted), source(job.wanted)) {
            (Some(content), _) => send(job, &Payload::from_bytes(content), options).await?,
            (None, Some(source)) => source.send(job, options).await?,
            (None, None) => return Err(no_source().into()),
        };
        let modified = transferred.content_record.stamp.as_ref().and_then(|stamp| stamp.modified.clone());
        transferred.facts = vec![
            ("file_tag", transferred.content_record.sha256.clone().into()),
            ("file_modification_date", modified.into()),
        ];
        Ok(transferred)
    }
}

fn no_source() -> Diagnostic {
    Diagnostic::error("The file has no source", "Add a source_raw or a source_file block.")
}
