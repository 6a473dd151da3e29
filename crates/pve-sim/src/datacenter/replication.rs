//! Storage replication jobs. None of them ever copies anything.

use serde_json::Value;

use super::calendar::SCHEDULE;
use crate::api::{Call, Params, Perm, Router};
use crate::guest::drive::drives;
use crate::guest::operations::power::follow_up;
use crate::schema::{BOOL, Kind, Param, TEXT, formats, number_from, one_of, opt, req};
use crate::section::{self, EDIT, SectionType, locked, with};
use crate::storage::StorageKind;
use crate::{Result, State, Version, fail};

const LOCK: &str = "file-replication_cfg";
const JOB: &str = "/cluster/replication/{id}";
const ID: &[Param] = &[req("id", Kind::Pattern(r"[1-9]\d{2,8}-\d{1,9}"))];
const KEYS: &[Param] = &[
    SCHEDULE,
    opt("comment", TEXT).max_length(4096),
    opt("disable", BOOL),
    opt("rate", number_from(1.0)),
    opt("remove_job", one_of(&["local", "full"])),
    opt("source", formats::NODE),
];
const TARGET: &[Param] = &[req("target", formats::NODE)];
const LOCAL: SectionType = SectionType {
    name: "local",
    required: "target",
    optional: "comment disable rate schedule remove_job source",
    fixed: "target",
};
const REPLICATE: Perm = Perm::Custom(|state, call| match state.version {
    Version::V8 => state.access.check(&call.caller, "/storage", &["Datastore.Allocate"]),
    Version::V9 => state.access.check(&call.caller, &format!("/vms/{}", parts(call).0), &["VM.Replicate"]),
});

pub fn routes(router: &mut Router) {
    router.get("/cluster/replication", Perm::User).run(|state, _| {
        Ok(state
            .datacenter
            .replication_jobs
            .iter()
            .map(|(id, job)| with(job, [("id", id.as_str().into())]))
            .collect::<Value>())
    });
    router.get(JOB, Perm::User).params(ID).run(|state, call| {
        let (jobs, id) = (&state.datacenter.replication_jobs, call.params.text("id"));
        let Some(job) = jobs.get(id) else { fail!("no such replication job '{id}'") };
        Ok(with(job, [("id", id.into()), ("digest", section::digest(jobs).into())]))
    });
    let creation = [ID, KEYS, TARGET, &[req("type", one_of(&["local"]))]].concat();
    router.post("/cluster/replication", REPLICATE).params(&creation).run_async(locked(LOCK, "", create));
    router.put(JOB, REPLICATE).params(&[ID, KEYS, EDIT].concat()).run_async(locked(LOCK, "", update));
    let removal = [opt("keep", BOOL), opt("force", BOOL)];
    router.delete(JOB, REPLICATE).params(ID).params(&removal).run_async(locked(LOCK, "", delete));
}

/// The guest and the job's number.
fn parts(call: &Call) -> (u32, u32) {
    let (guest, number) = call.params.text("id").split_once('-').unwrap_or_default();
    (guest.parse().unwrap_or_default(), number.parse().unwrap_or_default())
}

fn create(state: &mut State, call: &Call) -> Result<()> {
    let (id, (vmid, number), target) = (call.params.text("id"), parts(call), call.params.text("target"));
    let Some(guest) = state.guests.get(vmid) else { fail!("Guest '{vmid}' does not exist.") };
    if state.nodes.get(target).is_err() {
        fail!("Target '{target}' does not exist.");
    }
    if guest.id.node == target {
        fail!("Source and target must not be identical");
    }
    let wanted =
        |(_, drive): &(&str, crate::guest::drive::Drive)| !drive.is_cdrom() && drive.get("replicate") != Some("0");
    let volumes: Vec<_> = drives(&guest.config.current).filter(wanted).map(|(_, drive)| drive).collect();
    for volume in &volumes {
        if state.storage.config(volume.storage().unwrap_or_default())?.kind != StorageKind::ZfsPool {
            fail!("missing replicate feature on volume '{}'", volume.volume);
        }
    }
    if volumes.is_empty() {
        fail!("No replicatable volumes found");
    }
    if state.datacenter.replication_jobs.contains_key(id) {
        fail!("replication job '{id}' already exists");
    }
    let mut job = LOCAL.create(section::values(&call.params, &[KEYS, TARGET].concat()))?;
    job.entry("source").or_insert(guest.id.node.as_str().into());
    job.extend([("guest".to_owned(), vmid.into()), ("jobnum".to_owned(), number.into())]);
    state.datacenter.replication_jobs.insert(id.to_owned(), job);
    Ok(())
}

fn update(state: &mut State, call: &Call) -> Result<()> {
    let (jobs, id) = (&mut state.datacenter.replication_jobs, call.params.text("id"));
    section::check_digest(call, &section::digest(jobs))?;
    let Some(job) = jobs.get_mut(id) else { fail!("no such job '{id}'") };
    *job = LOCAL.update(job, section::values(&call.params, KEYS), &call.params.list("delete"))?;
    Ok(())
}

/// Without `force` the job is only marked, and goes at its next run.
fn delete(state: &mut State, call: &Call) -> Result<()> {
    let (jobs, id) = (&mut state.datacenter.replication_jobs, call.params.text("id").to_owned());
    if call.params.flag("force") {
        jobs.remove(&id);
        return Ok(());
    }
    let Some(job) = jobs.get_mut(&id) else { fail!("no such job '{id}'") };
    job.insert("remove_job".to_owned(), if call.params.flag("keep") { "local" } else { "full" }.into());
    follow_up(call, Params::default(), move |state, _| {
        state.datacenter.replication_jobs.retain(|other, job| *other != id || !job.contains_key("remove_job"));
    });
    Ok(())
}
