//! Carrying out the plan of a file.

use std::time::{Duration, UNIX_EPOCH};

use pve::storage::{StorageDefinition, StorageStatus, Volume};
use pve::{Client, Deadline, VolumeId};
use tfplug::{Change, Diagnostic, Diagnostics, Failure, Instance, Value};

use super::content_record::ContentRecord;
use super::file_type::{FileType, Occupant, TransferError, TransferJob, Transferred};
use super::locks::FileLocks;
use super::resource::volume_of;
use crate::context::Context;
use crate::report::OrReport;
use crate::resources::files::content::text;
use crate::table::{self, Record, Transition};

/// How long a shared storage may take to list a file that has been written.
const LISTING_TIME: Duration = Duration::from_secs(30);
const DELETE_TIME: Duration = Duration::from_secs(600);

pub async fn apply(
    file_type: &dyn FileType,
    context: &Context,
    change: Change,
    diagnostics: &mut Diagnostics,
) -> Result<Instance, Failure> {
    let (about, client, wanted) = (file_type.about(), context.client()?, &change.planned.value);
    let attrs = about.spec.attrs;
    let before = Record::open(&change.planned.private, attrs, &change.prior)?;
    let record =
        before.after_apply(attrs, Transition { prior: &change.prior, planned: wanted, config: &change.config });
    if !wanted.get(about.size).is_unknown() {
        return Ok(Instance { value: wanted.clone(), private: record.to_bytes() });
    }
    let (node, volume) = (text(wanted, "node_name"), final_volume(file_type, client, &change).await?);
    let old = if change.prior.is_null() { None } else { Some(volume_of(&change.prior)?) };
    let is_shared = usable_storage(client, node, &volume).await?;
    let mut lock = context.shared::<FileLocks>().hold(&volume, node, is_shared).await;
    let is_ours = old.as_ref() == Some(&volume) || ContentRecord::of(&before).unfinished == Some(volume.to_string());
    let occupant = occupant(client, node, &volume, is_ours).await?;
    let seconds = wanted.get(about.timeout).as_int().unwrap_or_default().unsigned_abs();
    let job = TransferJob {
        attrs,
        context,
        client,
        wanted,
        volume: &volume,
        occupant,
        deadline: Deadline::after(Duration::from_secs(seconds)),
    };
    let mut facts = Value::object([("id", volume.to_string().into()), ("file_name", volume.file_name().into())]);
    facts.set("content_type", volume.content_type());
    if occupant == Occupant::Foreign {
        // The file's former resource tells by its time of change that it was written again, and that counts in seconds.
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let transferred = match transfer(file_type, &job).await {
        Ok(transferred) => transferred,
        Err(failure) if failure.touched && old.is_none() => {
            return Err(damaged(table::settle(attrs, wanted, &facts), record, failure.diagnostic));
        }
        Err(failure) if failure.touched && old.as_ref() == Some(&volume) => {
            return Err(damaged(change.prior.clone(), before, failure.diagnostic));
        }
        Err(failure) if failure.touched => {
            let content_record = ContentRecord { unfinished: Some(volume.to_string()), ..ContentRecord::of(&before) };
            let state = Instance { value: change.prior.clone(), private: content_record.kept_in(before) };
            return Err(Failure::leaving(state, failure.diagnostic));
        }
        Err(failure) => return Err(failure.diagnostic.into()),
    };
    lock.is_written = true;
    drop(lock);
    diagnostics.extend(remarks(&job, &transferred));
    facts.set(about.size, transferred.content_record.size);
    transferred.facts.into_iter().for_each(|(name, value)| facts.set(name, value));
    if let Some(old) = old.filter(|old| *old != volume)
        && let Err(failure) = delete(context, node, &old).await
    {
        let detail = format!("{}\n\n{volume} has taken its place. Delete it by hand.", failure.detail);
        diagnostics.push(Diagnostic::warning(failure.summary, detail));
    }
    Ok(Instance { value: table::settle(attrs, wanted, &facts), private: transferred.content_record.kept_in(record) })
}

async fn final_volume(file_type: &dyn FileType, client: &Client, change: &Change) -> Result<VolumeId, Diagnostic> {
    let wanted = &change.planned.value;
    if !wanted.get("id").is_unknown() {
        return volume_of(wanted);
    }
    let mut name = file_type.name(&change.config, &change.prior)?;
    if name.file_name.is_none() {
        name.file_name = file_type.ask_name(client, wanted).await?;
    }
    let nameless = || Diagnostic::error("The file has no name", "Its source does not tell one. Set file_name.");
    name.volume(wanted.get("datastore_id"))?.ok_or_else(nameless)
}

async fn status(client: &Client, node: &str, volume: &VolumeId) -> Result<StorageStatus, Diagnostic> {
    let storage = volume.storage();
    client.storage(node, storage).status().await.or_report(format!("Could not use storage {storage} on {node}"))
}

/// Tells whether it is shared. Proxmox would refuse an upload only after all of it has arrived, and SSH not at all.
async fn usable_storage(client: &Client, node: &str, volume: &VolumeId) -> Result<bool, Diagnostic> {
    let content_type = volume.content_type().unwrap_or_default();
    // A status measures the storage, which takes many times as long as reading its definition.
    let definitions = client.storage_definitions().await.unwrap_or_default();
    let is_fit = |storage: &&StorageDefinition| {
        let is_here = storage.nodes().next().is_none() || storage.nodes().any(|other| other == node);
        storage.name == volume.storage() && is_here && !storage.is_disabled && storage.allows(content_type)
    };
    if let Some(storage) = definitions.iter().find(is_fit) {
        return Ok(storage.shared);
    }
    let status = status(client, node, volume).await?;
    if status.allows(content_type) {
        return Ok(status.shared);
    }
    let (storage, allowed) = (volume.storage(), status.content_types().collect::<Vec<_>>().join(","));
    let cure = if status.holds_files() {
        format!(
            "Choose another datastore_id, or enable it:\n\n  pvesm set {storage} --content {allowed},{content_type}"
        )
    } else {
        format!("A storage of type {} holds no files. Choose another datastore_id.", status.kind)
    };
    Err(Diagnostic::error(format!("Storage {storage} does not take `{content_type}` content"), cure).at("datastore_id"))
}

async fn occupant(client: &Client, node: &str, volume: &VolumeId, is_ours: bool) -> Result<Occupant, Diagnostic> {
    let found = client.storage(node, volume.storage()).look_up(volume).await;
    Ok(match found.or_report(format!("Could not look for {volume} on {node}"))? {
        None => Occupant::None,
        Some(_) if is_ours => Occupant::Ours,
        Some(_) => Occupant::Foreign,
    })
}

/// Transfers the content, and waits until the storage lists all of it.
async fn transfer(file_type: &dyn FileType, job: &TransferJob<'_>) -> Result<Transferred, TransferError> {
    let mut transferred = file_type.transfer(job).await?;
    let (storage, size) = (job.storage(), transferred.content_record.size);
    let is_whole = |listed: &Volume| size.is_none() || listed.size == size;
    let probe = || async { Ok(storage.find(job.volume).await?.filter(is_whole)) };
    let what = format!("the storage to list all of {}, though its transfer ended well", job.volume.file_name());
    let deadline = job.deadline.min(Deadline::after(LISTING_TIME));
    let listed = job.client.poll(deadline, &what, probe).await.map_err(|error| job.failure(&error, true))?;
    (transferred.content_record.size, transferred.content_record.ctime) = (listed.size, listed.ctime);
    transferred.content_record.written_at = UNIX_EPOCH.elapsed().ok().and_then(|age| age.as_millis().try_into().ok());
    Ok(transferred)
}

fn remarks(job: &TransferJob<'_>, transferred: &Transferred) -> Diagnostics {
    let mut remarks = Vec::new();
    if job.occupant == Occupant::Foreign {
        let detail = "The file now belongs to this resource, and is deleted with it.";
        remarks.push(Diagnostic::warning(format!("{} already existed on {}", job.volume, job.node()), detail));
    }
    if !transferred.end.warnings.is_empty() {
        remarks.push(Diagnostic::warning(
            format!("Proxmox has a warning about {}", job.volume),
            transferred.end.warnings.join("\n"),
        ));
    }
    remarks
}

fn damaged(value: Value, record: Record, mut diagnostic: Diagnostic) -> Failure {
    diagnostic.detail.push_str("\n\nThe stored file may be damaged or missing. The next plan sends it again.");
    let content_record = ContentRecord { is_damaged: true, ..ContentRecord::of(&record) };
    Failure::leaving(Instance { value, private: content_record.kept_in(record) }, diagnostic)
}

/// Deletes a file, unless another resource of this run has made it its own.
pub async fn delete(context: &Context, node: &str, volume: &VolumeId) -> Result<(), Diagnostic> {
    let client = context.client()?;
    let lock = context.shared::<FileLocks>().hold(volume, node, status(client, node, volume).await?.shared).await;
    if !lock.is_written {
        let deleted = client.storage(node, volume.storage()).delete(volume, Deadline::after(DELETE_TIME)).await;
        deleted.or_report(format!("Could not delete {volume} on {node}"))?;
    }
    Ok(())
}
