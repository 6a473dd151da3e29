//! Scheduled backup jobs. None of them ever runs.

use super::calendar::SCHEDULE;
use crate::api::{Call, Perm, Router};
use crate::cluster::random_uuid;
use crate::schema::formats::{self, ensure};
use crate::schema::{BOOL, INT, Kind, Param, TEXT, int, int_from, matches, one_of, opt, parse_props, props};
use crate::section::{self, Section, SectionType, locked, text, typed_props};
use crate::storage::{RETENTION, RETENTION_KEYS};
use crate::{ApiError, Release, Result, State, Version, fail};

const LOCK: &str = "file-jobs_cfg";
const FLEECING: Kind = props(&[opt("enabled", BOOL).default_key(), opt("storage", formats::STORAGE_ID)]);
const PERFORMANCE: Kind = props(&[opt("max-workers", int(1, 256)), opt("pbs-entries-max", int_from(1))]);
const KEYS: &[Param] = &[
    SCHEDULE,
    opt("all", BOOL),
    opt("bwlimit", int_from(0)),
    opt("comment", TEXT).max_length(512),
    opt("compress", one_of(&["0", "1", "gzip", "lzo", "zstd"])),
    opt("dumpdir", TEXT),
    opt("enabled", BOOL),
    opt("exclude", Kind::List(formats::vmid)),
    opt("exclude-path", TEXT).array(),
    opt("fleecing", FLEECING),
    opt("ionice", int(0, 8)),
    opt("lockwait", int_from(0)),
    opt("mailnotification", one_of(&["always", "failure"])),
    opt("mailto", Kind::List(recipient)),
    opt("maxfiles", int_from(1)).until_release(Release::V9_1),
    opt("mode", one_of(&["snapshot", "suspend", "stop"])),
    opt("node", formats::NODE),
    opt("notes-template", TEXT).max_length(1024).requires("storage"),
    opt("notification-mode", one_of(&["auto", "legacy-sendmail", "notification-system"])),
    opt("pbs-change-detection-mode", one_of(&["legacy", "data", "metadata"])),
    opt("performance", PERFORMANCE),
    opt("pigz", INT),
    opt("pool", TEXT),
    opt("protected", BOOL).requires("storage"),
    opt("prune-backups", RETENTION),
    opt("quiet", BOOL),
    opt("remove", BOOL),
    opt("repeat-missed", BOOL),
    opt("script", TEXT),
    opt("stdexcludes", BOOL),
    opt("stop", BOOL),
    opt("stopwait", int_from(0)),
    opt("storage", formats::STORAGE_ID),
    opt("tmpdir", TEXT),
    opt("vmid", Kind::List(formats::vmid)),
    opt("zstd", INT),
];
/// The older way to give a schedule.
const CRON: &[Param] = &[opt("starttime", Kind::Pattern(r"\d{1,2}:\d{1,2}")), opt("dow", TEXT).requires("starttime")];
const JOB: SectionType = SectionType {
    name: "vzdump",
    required: "schedule",
    optional: "all bwlimit comment compress dumpdir enabled exclude exclude-path fleecing ionice lockwait \
               mailnotification mailto maxfiles mode node notes-template notification-mode pbs-change-detection-mode \
               performance pigz pool protected prune-backups quiet remove repeat-missed script stdexcludes stop \
               stopwait storage tmpdir vmid zstd",
    fixed: "",
};

fn recipient(text: &str) -> Result<(), String> {
    let valid = matches(r"[\w+~-]+(\.[\w+~-]+)*", text) || formats::email(text).is_ok();
    ensure(valid, "value does not look like a valid email address or user name")
}

pub fn routes(router: &mut Router) {
    let (audit, modify) = (Perm::All("/", &["Sys.Audit"]), Perm::All("/", &["Sys.Modify"]));
    router.get("/cluster/backup", audit).run(|state, _| Ok(state.datacenter.backup_jobs.clone()));
    router.get("/cluster/backup/{id}", audit).run(|state, call| {
        let index = position(state, call).ok_or_else(|| no_such_job(call))?;
        Ok(state.datacenter.backup_jobs[index].clone())
    });
    let (id, delete) = (opt("id", formats::CONFIG_ID), opt("delete", Kind::List(formats::config_id)));
    router.post("/cluster/backup", modify).params(KEYS).params(CRON).params(&[id]).run_async(locked(LOCK, "", create));
    let edit = router.put("/cluster/backup/{id}", modify).params(KEYS).params(CRON).params(&[delete]);
    edit.run_async(locked(LOCK, "", update));
    router.delete("/cluster/backup/{id}", modify).run_async(locked(LOCK, "", |state, call| {
        let index = position(state, call).ok_or_else(|| no_such_job(call).prefixed(""))?;
        state.datacenter.backup_jobs.remove(index);
        Ok(())
    }));
}

fn position(state: &State, call: &Call) -> Option<usize> {
    state.datacenter.backup_jobs.iter().position(|job| text(job, "id") == call.params.text("id"))
}

fn no_such_job(call: &Call) -> ApiError {
    ApiError::param("id", format!("No such job '{}'", call.params.text("id")))
}

fn check_rights(state: &State, call: &Call, storage: &str) -> Result<()> {
    let is_touched = |key: &&str| call.params.get(key).is_some() || call.params.list("delete").contains(key);
    if let Some(key) = ["tmpdir", "dumpdir", "script"].into_iter().find(is_touched).filter(|_| !call.caller.is_root()) {
        return Err(ApiError::param(key, "Only root may set this option."));
    }
    if let Some(storage) =
        parse_props(FLEECING, call.params.text("fleecing"), state.version).unwrap_or_default().get("storage")
    {
        state.access.check(&call.caller, &format!("/storage/{storage}"), &["Datastore.AllocateSpace"])?;
    }
    if let Some(pool) = call.params.get("pool").filter(|pool| !pool.is_empty()) {
        state.access.check_pool_exists(pool)?;
        state.access.check(&call.caller, &format!("/pool/{pool}"), &["VM.Backup"])?;
    }
    let storage = call.params.get("storage").or(Some(storage).filter(|id| !id.is_empty())).unwrap_or("local");
    state.access.check(&call.caller, &format!("/storage/{storage}"), &["Datastore.Allocate"])
}

/// The keys that a call sets, with property strings parsed, as they are returned.
fn values(call: &Call) -> Result<Section> {
    let mut values = section::values(&call.params, KEYS);
    if let Some(time) = call.params.get("starttime") {
        let schedule = format!("{} {time}", call.params.list("dow").join(","));
        if values.insert("schedule".to_owned(), schedule.into()).is_some() {
            return Err(ApiError::param("starttime", "'starttime' and 'schedule' cannot both be set"));
        }
    }
    for (key, kind) in [("fleecing", FLEECING), ("performance", PERFORMANCE), ("prune-backups", RETENTION_KEYS)] {
        let Some(text) = call.params.get(key).filter(|text| !text.is_empty()) else { continue };
        let mut props = parse_props(kind, text, call.cluster.version).unwrap_or_default();
        props.remove("keep-all");
        if key == "prune-backups" && props.values().all(|count| count == "0") {
            props = [("keep-all".to_owned(), "1".to_owned())].into();
        }
        // Version 8 leaves a boolean as text where it stands without its key, as it does in the file.
        let is_bare = key == "fleecing" && call.cluster.version == Version::V8;
        values.insert(key.to_owned(), typed_props(if is_bare { TEXT } else { kind }, &props));
    }
    Ok(values)
}

fn is_set(job: &Section, key: &str) -> bool {
    job.get(key).is_some_and(|value| value != 0 && value != "")
}

/// These checks run under the file's lock, where a 400 turns into a 500.
fn verify(job: &mut Section, is_whole: bool) -> Result<()> {
    let refuse = |key: &str, problem: &str| Err(ApiError::param(key, problem).prefixed(""));
    if let Some(key) = ["all", "exclude", "pool"].into_iter().find(|key| is_set(job, key) && is_set(job, "vmid")) {
        return refuse(key, "option conflicts with option 'vmid'");
    }
    let variables = text(job, "notes-template").split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0));
    let mut variables = variables.filter(|name| matches(r"[^\s{}]+", name));
    if let Some(name) = variables.find(|name| !matches("cluster|guestname|node|vmid", name)) {
        return refuse("notes-template", &format!("found unknown: variable '{name}'"));
    }
    if job.contains_key("exclude") && !is_set(job, "pool") {
        job.insert("all".to_owned(), 1.into());
    }
    if is_whole && !["all", "stop", "pool", "vmid"].iter().any(|key| is_set(job, key)) {
        return refuse("vmid", "property is missing");
    }
    Ok(())
}

fn create(state: &mut State, call: &Call) -> Result<()> {
    check_rights(state, call, "")?;
    let mut values = values(call)?;
    if !values.contains_key("schedule") {
        return Err(ApiError::param("schedule", "neither 'starttime' nor 'schedule' were set"));
    }
    let id = call.params.get("id").map_or_else(random_uuid, str::to_owned);
    if position(state, call).is_some() {
        fail!("Job '{id}' already exists");
    }
    verify(&mut values, true)?;
    let mut job = JOB.create(values)?;
    job.entry("enabled").or_insert(1.into());
    job.insert("id".to_owned(), id.into());
    state.datacenter.backup_jobs.push(job);
    section::reread(&mut state.datacenter.backup_jobs);
    Ok(())
}

fn update(state: &mut State, call: &Call) -> Result<()> {
    let (mut values, delete) = (values(call)?, call.params.list("delete"));
    if values.is_empty() && delete.is_empty() {
        fail!("no options specified");
    }
    verify(&mut values, false)?;
    let Some(index) = position(state, call) else { fail!("no such vzdump job") };
    let mut job = state.datacenter.backup_jobs[index].clone();
    check_rights(state, call, text(&job, "storage"))?;
    for key in delete {
        if !JOB.allows(key) || key == "enabled" || key == "schedule" {
            return Err(ApiError::param("delete", format!("unknown option '{key}'")).prefixed(""));
        }
        job.remove(key);
    }
    let (names_guests, takes_all) = (values.contains_key("vmid"), is_set(&values, "all"));
    let mut job = JOB.update(&job, values, &[])?;
    let displaced: &[&str] = match () {
        () if names_guests => &["all", "exclude", "pool"],
        () if takes_all => &["vmid", "pool"],
        () if is_set(&job, "pool") => &["vmid", "all", "exclude"],
        () => &[],
    };
    job.retain(|key, _| !displaced.contains(&key.as_str()));
    verify(&mut job, true)?;
    state.datacenter.backup_jobs[index] = job;
    section::reread(&mut state.datacenter.backup_jobs);
    Ok(())
}
