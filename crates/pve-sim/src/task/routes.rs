//! Reading and stopping tasks.

use serde_json::{Value, json};

use super::{TaskRecord, pstart};
use crate::api::{Call, Perm, Reply, Router};
use crate::schema::{BOOL, INT, Param, TEXT, formats, int_from, matches, one_of, opt};
use crate::{ApiError, Result, State};

const PAGE: &[Param] = &[opt("start", int_from(0)), opt("limit", int_from(0))];
const FILTERS: &[Param] = &[
    opt("source", one_of(&["archive", "active", "all"])),
    opt("errors", BOOL),
    opt("since", INT),
    opt("until", INT),
    opt("statusfilter", TEXT),
    opt("typefilter", TEXT),
    opt("userfilter", TEXT),
    opt("vmid", formats::VMID),
];

pub fn routes(router: &mut Router) {
    router.get("/cluster/tasks", Perm::User).run(list_cluster);
    router.get("/nodes/{node}/tasks", Perm::User).params(PAGE).params(FILTERS).run(list);
    router.get("/nodes/{node}/tasks/{upid}/status", Perm::User).run(status);
    router.get("/nodes/{node}/tasks/{upid}/log", Perm::User).params(PAGE).run(log);
    router.delete("/nodes/{node}/tasks/{upid}", Perm::User).run(stop);
    router.control("GET", "/_sim/tasks", |state, _| {
        Ok(state.tasks.iter().map(|task| with(summary(task), "log", Some(task.log.clone()))).collect())
    });
}

fn check_access(state: &State, call: &Call, task: &TaskRecord, privilege: &str) -> Result<()> {
    if call.caller == task.owner || (call.caller.token.is_none() && call.caller.user == task.owner.user) {
        return Ok(());
    }
    state.access.check(&call.caller, &format!("/nodes/{}", task.node), &[privilege])
}

fn find<'a>(state: &'a State, call: &Call, privilege: &str) -> Result<&'a TaskRecord> {
    let upid = call.params.text("upid");
    if !matches(r"UPID:[\w-]+:[[:xdigit:]]{8}:[[:xdigit:]]{8,9}:[[:xdigit:]]{8}:[^:\s]+:[^:\s]*:[^:\s]+:", upid) {
        return Err(ApiError::param("upid", "unable to parse worker upid"));
    }
    let task = state.tasks.find(upid).filter(|task| task.node == call.node);
    let task = task.ok_or_else(|| ApiError::param("upid", "no such task"))?;
    check_access(state, call, task, privilege)?;
    Ok(task)
}

fn with(mut object: Value, key: &str, value: Option<impl Into<Value>>) -> Value {
    if let Some(value) = value {
        object[key] = value.into();
    }
    object
}

fn identity(task: &TaskRecord) -> Value {
    let fields = json!({
        "upid": task.upid, "node": task.node, "pid": task.pid, "pstart": pstart(task.pid),
        "starttime": task.started, "type": task.kind, "id": task.id, "user": task.owner.user,
    });
    with(fields, "tokenid", task.owner.token.clone())
}

fn summary(task: &TaskRecord) -> Value {
    with(with(identity(task), "endtime", task.ended), "status", Some(task.exit_status.as_deref().unwrap_or("RUNNING")))
}

fn status(state: &mut State, call: &Call) -> Result<Value> {
    let task = find(state, call, "Sys.Audit")?;
    let status = if task.exit_status.is_some() { "stopped" } else { "running" };
    Ok(with(with(identity(task), "status", Some(status)), "exitstatus", task.exit_status.clone()))
}

fn page(call: &Call, rows: Vec<Value>) -> Reply {
    let limit = match call.params.number("limit").unwrap_or(50) {
        0 => usize::MAX,
        limit => limit,
    };
    let total = rows.len();
    let rows: Value = rows.into_iter().skip(call.params.number("start").unwrap_or(0)).take(limit).collect();
    if total == 0 { rows.into() } else { Reply::from(rows).with("total", total) }
}

fn log(state: &mut State, call: &Call) -> Result<Reply> {
    let task = find(state, call, "Sys.Audit")?;
    let lines = task.log.iter().map(String::as_str).chain(task.log.is_empty().then_some("no content"));
    Ok(page(call, lines.zip(1..).map(|(text, number)| json!({"n": number, "t": text})).collect()))
}

fn stop(state: &mut State, call: &Call) -> Result<()> {
    find(state, call, "Sys.Modify").map(TaskRecord::interrupt)
}

fn passes_filters(call: &Call, task: &TaskRecord) -> bool {
    let params = &call.params;
    let outcome = match task.exit_status.as_deref() {
        None => "unknown",
        Some("OK") => "ok",
        Some(_) if task.failure().is_none() => "warning",
        Some(_) => "error",
    };
    let from_source = match params.get("source").unwrap_or("archive") {
        "archive" => task.exit_status.is_some(),
        "active" => task.exit_status.is_none(),
        _ => true,
    };
    from_source
        && !(params.flag("errors") && outcome == "ok")
        && (params.get("statusfilter").is_none() || params.list("statusfilter").contains(&outcome))
        && params.get("typefilter").is_none_or(|kind| kind == task.kind)
        && params.get("userfilter").is_none_or(|user| task.owner.to_string().contains(user))
        && params.get("vmid").is_none_or(|vmid| vmid == task.id)
        && params.number("since").is_none_or(|since| task.started >= since)
        && params.number("until").is_none_or(|until| task.started <= until)
}

fn visible<'a>(state: &'a State, call: &'a Call) -> impl Iterator<Item = &'a TaskRecord> {
    state.tasks.iter().rev().filter(|task| check_access(state, call, task, "Sys.Audit").is_ok())
}

/// A running task is listed as the file of active tasks has it, where a token is part of the user.
fn as_in_active_file(task: &TaskRecord) -> Value {
    let mut row = summary(task);
    (row["user"], row["saved"]) = (task.owner.to_string().into(), "0".into());
    row.as_object_mut().map(|row| row.remove("tokenid"));
    row
}

fn list(state: &mut State, call: &Call) -> Result<Reply> {
    let tasks = visible(state, call).filter(|task| task.node == call.node && passes_filters(call, task));
    let describe = |task: &TaskRecord| match task.exit_status {
        Some(_) => summary(task),
        None => as_in_active_file(task),
    };
    Ok(page(call, tasks.map(describe).collect()))
}

fn list_cluster(state: &mut State, call: &Call) -> Result<Value> {
    Ok(visible(state, call).map(summary).collect())
}
