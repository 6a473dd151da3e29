//! Whether a file's source still is what was last transferred.

use std::time::Duration;

use pve::{Deadline, Payload};
use tfplug::{Diagnostic, Diagnostics, Value};
use tokio::io::AsyncReadExt;

use super::{has, mode, raw_content, source};
use crate::resources::files::content::snippets::Snippets;
use crate::resources::files::content::snippets::{self, MAX_BYTES};
use crate::resources::files::content::text;
use crate::resources::files::content::web::Stamp;
use crate::resources::files::lifecycle::file_type::{FilePlan, unchecked};
use crate::resources::files::transfer::source::{Location, Source, in_time};

pub async fn is_stale(file_plan: &FilePlan<'_>, diagnostics: &mut Diagnostics) -> bool {
    let FilePlan { wanted, prior, content_record, .. } = file_plan;
    let has_new_content = match (raw_content(wanted), source(wanted)) {
        (Some(content), _) => raw_differs(file_plan, content, diagnostics).await,
        (None, Some(source)) if !wanted.get("source_file").has_unknown() => {
            source_differs(file_plan, source, diagnostics).await
        }
        _ => has(wanted, "source_raw") || has(wanted, "source_file"),
    };
    let is_forced =
        wanted.at("source_file.changed").is_true() && prior.at("source_file.changed").as_bool() == Some(false);
    let has_new_mode = mode(wanted) != mode(prior) && (mode(wanted).is_none() || mode(wanted) != content_record.mode);
    let is_open = wanted.get("file_mode").is_unknown() || wanted.get("source_raw").has_unknown();
    has_new_content || is_forced || has_new_mode || is_open
}

fn is_snippet(file_plan: &FilePlan<'_>) -> bool {
    text(file_plan.wanted, "content_type") == "snippets"
}

async fn lint(file_plan: &FilePlan<'_>, payload: &Payload, at: &str, diagnostics: &mut Diagnostics) {
    if !is_snippet(file_plan) || payload.size() > MAX_BYTES {
        return;
    }
    let (Ok(mut reader), mut content) = (payload.open().await, Vec::new()) else { return };
    if reader.read_to_end(&mut content).await.is_ok() {
        let id = file_plan.volume.map(ToString::to_string);
        id.iter().for_each(|id| file_plan.context.shared::<Snippets>().note(id, &content));
        diagnostics
            .extend(snippets::lint(id.as_deref().unwrap_or("The snippet"), &content).map(|warning| warning.at(at)));
    }
}

async fn raw_differs(file_plan: &FilePlan<'_>, content: Vec<u8>, diagnostics: &mut Diagnostics) -> bool {
    let payload = Payload::from_bytes(content.clone());
    lint(file_plan, &payload, "source_raw.0.data", diagnostics).await;
    match &file_plan.content_record.sha256 {
        Some(stored) => stored != payload.sha256(),
        None => raw_content(file_plan.prior) != Some(content),
    }
}

async fn source_differs(file_plan: &FilePlan<'_>, source: Source<'_>, diagnostics: &mut Diagnostics) -> bool {
    let FilePlan { wanted, prior, content_record, context, .. } = file_plan;
    let is_same_argument = |name| text(wanted, name) == text(prior, name);
    // What the arguments alone tell.
    let verdict = match (source.checksum, content_record.source_sha256()) {
        _ if file_plan.is_new() || source.is_packed != content_record.packed_sha256.is_some() => Some(true),
        (Some((_, pinned)), Some(sent)) => Some(!pinned.eq_ignore_ascii_case(sent)),
        (_, None) if !is_same_argument("source_file.path") || !is_same_argument("source_file.checksum") => Some(true),
        _ => None,
    };
    let is_url = matches!(source.location, Location::Url(_));
    if let Some(verdict) = verdict.filter(|_| is_url && !is_snippet(file_plan)) {
        return verdict;
    }
    let seconds = wanted.get("timeout_upload").as_int().map_or(u64::MAX, i64::unsigned_abs);
    let deadline = Deadline::after(Duration::from_secs(seconds));
    let is_moved = !is_same_argument("source_file.path");
    match in_time(context, deadline, examine(file_plan, source, is_moved, diagnostics)).await {
        Ok(differs) => verdict.unwrap_or(differs),
        Err(cause) if verdict.unwrap_or(is_moved && has(prior, "source_file") || has(prior, "source_raw")) => {
            let detail = format!("{cause}.\n\nThe apply fails, unless another resource provides the file first.");
            let summary = format!("{} cannot be used yet", source.shown());
            diagnostics.push(Diagnostic::warning(summary, detail).at("source_file.0.path"));
            true
        }
        Err(cause) => {
            diagnostics.push(unchecked(&source.shown(), &cause).at("source_file.0.path"));
            false
        }
    }
}

/// Reads the content where that is cheap or there is a digest to compare with, and else goes by size and date.
async fn examine(
    file_plan: &FilePlan<'_>,
    source: Source<'_>,
    is_moved: bool,
    diagnostics: &mut Diagnostics,
) -> Result<bool, String> {
    let (content_record, is_url) = (file_plan.content_record, matches!(source.location, Location::Url(_)));
    let sent = content_record.source_sha256();
    let stamp = if is_snippet(file_plan) || (!is_url && sent.is_some()) {
        let local = source.get(&file_plan.context.behaviour.tmp_dir).await?;
        lint(file_plan, &local.payload, "source_file.0.path", diagnostics).await;
        if let Some(sent) = sent {
            return Ok(sent != local.payload.sha256());
        }
        local.stamp.clone()
    } else {
        source.stamp().await?
    };
    let unknowable = || "The server tells neither its size, nor its date, nor a tag. Set checksum".to_owned();
    match &content_record.stamp {
        _ if is_moved => Ok(true),
        Some(sent) if is_url => sent.differs(&stamp).ok_or_else(unknowable),
        _ => stamp_in_state(file_plan.prior, content_record.size).differs(&stamp).ok_or_else(unknowable),
    }
}

/// All that state without a digest tells, as bpg's does. A date would change with every checkout of the source.
fn stamp_in_state(prior: &Value, stored_size: Option<u64>) -> Stamp {
    Stamp::of_size(stored_size.or(prior.get("file_size").as_int().map(i64::unsigned_abs)))
}
