//! A file on a storage as a resource: its refresh and its import.

use std::time::Duration;

use async_trait::async_trait;
use pve::storage::Volume;
use pve::{Client, Deadline, VolumeId};
use tfplug::{Block, Change, Diagnostic, Diagnostics, Failure, Instance, Plan, PlanRequest, Resource, Value};

use super::content_record::ContentRecord;
use super::file_type::{FileType, unchecked};
use super::locks::LatestTransfers;
use super::{plan, write};
use crate::context::Context;
use crate::report::OrReport;
use crate::resources::files::content::names::BY_API;
use crate::resources::files::content::text;
use crate::table::{self, Attr, Origin, Record};
use crate::upcoming::{Thing, Upcoming};

/// Enough for a node to read through a large image.
const DIGEST_TIME: Duration = Duration::from_secs(300);

pub struct FileResource(pub &'static dyn FileType);

impl FileResource {
    fn attrs(&self) -> &'static [Attr] {
        self.0.about().spec.attrs
    }
}

pub fn volume_of(state: &Value) -> Result<VolumeId, Diagnostic> {
    VolumeId::parse(text(state, "id")).map_err(|error| {
        Diagnostic::error(
            "The state has no usable id",
            format!("{error}. Remove the resource from state and import it."),
        )
    })
}

/// The digest and the mode of a stored file, which only SSH can tell.
async fn inspect(client: &Client, node: &str, volume: &VolumeId) -> pve::Result<(String, Option<u32>)> {
    let content_type = volume.content_type().unwrap_or_default();
    let path =
        format!("{}/{}", client.storage(node, volume.storage()).directory(content_type).await?, volume.file_name());
    let shell = client.ssh(node);
    let ask = async {
        let mode = if BY_API.contains(&content_type) { None } else { shell.mode(&path).await? };
        Ok((shell.sha256(&path).await?, mode))
    };
    Deadline::after(DIGEST_TIME).limit(&format!("the digest of {volume}"), ask).await?
}

/// Notes whether the stored file is still the one that was transferred.
async fn compare(
    client: &Client,
    node: &str,
    volume: &VolumeId,
    found: &Volume,
    content_record: &mut ContentRecord,
) -> pve::Result<()> {
    let Some(size) = found.size else { return Ok(()) };
    content_record.is_altered = *content_record.size.get_or_insert(size) != size;
    content_record.ctime = content_record.ctime.or(found.ctime);
    // A snippet is edited by hand, and often keeps its size.
    let is_suspect =
        !content_record.is_altered && content_record.ctime != found.ctime && volume.content_type() == Some("snippets");
    if is_suspect && content_record.sha256.is_some() && client.missing_ssh_login().is_none() {
        let (sha256, mode) = inspect(client, node, volume).await?;
        content_record.is_altered =
            content_record.sha256 != Some(sha256) || content_record.mode.is_some_and(|own| Some(own) != mode);
        if !content_record.is_altered {
            content_record.ctime = found.ctime;
        }
    }
    Ok(())
}

#[async_trait]
impl Resource<Context> for FileResource {
    fn schema(&self) -> Block {
        self.0.about().spec.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(self.attrs(), config, diagnostics);
        self.0.validate(config, diagnostics);
    }

    async fn read(
        &self,
        context: &Context,
        state: Instance,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Instance>, Diagnostic> {
        let (about, client) = (self.0.about(), context.client()?);
        if context.is_out_of_reach(&state.value, diagnostics).await {
            return Ok(Some(state));
        }
        let Instance { mut value, private } = state;
        let (record, volume) = (Record::open(&private, self.attrs(), &value)?, volume_of(&value)?);
        let node = text(&value, "node_name");
        let found = client.storage(node, volume.storage()).look_up(&volume).await;
        let Some(found) = found.or_report(format!("Could not look for {volume} on {node}"))? else { return Ok(None) };
        let mut content_record = ContentRecord::of(&record);
        let (transfers, written_at) =
            (context.shared::<LatestTransfers>(), content_record.written_at.unwrap_or_default());
        transfers.note(&volume, node, written_at);
        if content_record.is_superseded || content_record.ctime.is_some_and(|ctime| Some(ctime) != found.ctime) {
            content_record.is_superseded = transfers.has_later(client, &volume, node, written_at).await;
        }
        if about.is_fetched {
            content_record.size = content_record.size.or(value.get(about.size).as_int().map(i64::unsigned_abs));
        }
        if let Err(error) = compare(client, node, &volume, &found, &mut content_record).await {
            diagnostics.push(unchecked(&volume.to_string(), &error.to_string()));
        }
        // Without an exception for it, bpg's state of a raw source would gain a size, and so drift.
        if found.size.is_some() && (!value.get(about.size).is_null() || !record.is_from_bpg) {
            value.set(about.size, found.size);
        }
        Ok(Some(Instance { value, private: content_record.kept_in(record) }))
    }

    async fn plan(
        &self,
        context: &Context,
        request: PlanRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan, Diagnostic> {
        let prior = request.prior.value.clone();
        let plan = plan::plan(self.0, context, request, diagnostics).await?;
        let planned = &plan.planned.value;
        if planned.get("id") != prior.get("id") || !plan.requires_replace.is_empty() {
            context.shared::<Upcoming>().announce(Thing::File, planned.get("id"), planned.get("node_name"));
        }
        Ok(plan)
    }

    async fn create(
        &self,
        context: &Context,
        change: Change,
        diagnostics: &mut Diagnostics,
    ) -> Result<Instance, Failure> {
        write::apply(self.0, context, change, diagnostics).await
    }

    async fn update(
        &self,
        context: &Context,
        change: Change,
        diagnostics: &mut Diagnostics,
    ) -> Result<Instance, Failure> {
        write::apply(self.0, context, change, diagnostics).await
    }

    async fn delete(&self, context: &Context, state: Instance, _: &mut Diagnostics) -> Result<(), Failure> {
        if ContentRecord::of(&Record::open(&state.private, self.attrs(), &state.value)?).is_superseded {
            return Ok(());
        }
        Ok(write::delete(context, text(&state.value, "node_name"), &volume_of(&state.value)?).await?)
    }

    async fn import(&self, context: &Context, id: &str, _: &mut Diagnostics) -> Result<Instance, Diagnostic> {
        let (about, client) = (self.0.about(), context.client()?);
        let parts = id.split_once('/').and_then(|(node, volume)| Some((node, VolumeId::parse(volume).ok()?)));
        let is_ours = |volume: &VolumeId| {
            about.content_types.iter().any(|kind| volume.name() == format!("{kind}/{}", volume.file_name()))
        };
        let (node, volume) = parts.filter(|(node, volume)| !node.is_empty() && is_ours(volume)).ok_or_else(|| {
            let (example, types) = (about.spec.import_id.unwrap_or_default(), about.content_types.join(", "));
            let form = format!(
                "Write it as node/storage:content_type/file_name, like {example}. The content types are {types}."
            );
            Diagnostic::error(format!("{id:?} is not the id of such a file"), form)
        })?;
        let mut content_record = ContentRecord::default();
        if !about.is_fetched && client.missing_ssh_login().is_none() {
            match inspect(client, node, &volume).await {
                Ok((sha256, mode)) => (content_record.sha256, content_record.mode) = (Some(sha256), mode),
                Err(error) => tracing::debug!(%error, "the content of {volume} stays unknown"),
            }
        }
        // A required source is blank rather than null, so that a generated configuration is valid.
        let required = self.attrs().iter().filter(|attr| attr.presence == tfplug::Presence::Required);
        let mut value = Value::object(required.map(|attr| (attr.name, "".into())));
        value.set("id", volume.to_string());
        value.set("node_name", node);
        value.set("datastore_id", volume.storage());
        value.set("content_type", volume.content_type());
        value.set("file_name", volume.file_name());
        Ok(Instance { value, private: content_record.kept_in(Record::new(Origin::Imported)) })
    }

    fn generate_config(&self, state: Value) -> Value {
        table::generate_config(self.attrs(), &state)
    }
}
