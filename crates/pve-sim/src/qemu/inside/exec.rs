//! Commands that the agent runs. A guest has `cloud-init`, and the small programs of a node.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::api::Call;
use crate::guest::Id;
use crate::guest::script::CloudInit;
use crate::ssh::guest;
use crate::{ApiError, Result, State, fail};

const PLAIN_USER: &str =
    "'user' of type string is deprecated in 22.2 and scheduled to be removed in 27.2. Use 'users' list instead.";

pub fn start(state: &mut State, call: &Call, id: &Id) -> Result<Value> {
    let (script, command) = (state.guests.script(id.vmid).clone(), call.params.all("command"));
    if script.exec_disabled {
        fail!("Agent error: Command guest-exec has been disabled");
    }
    refuse_beyond_ascii(id, "guest-exec", &command.concat())?;
    let program = command.first().map_or("", String::as_str);
    let is_cloud_init =
        matches!(program, "cloud-init" | "/usr/bin/cloud-init") && script.cloud_init != CloudInit::Missing;
    if !is_cloud_init && !guest::has_program(program) {
        // The agent's error has typographic quotes, which Proxmox fails to put into a status line.
        return Err(ApiError::new(596, "Broken pipe"));
    }
    let guest = id.get_mut(state)?;
    let pid = 1000 + guest.counters.agent_queries;
    guest.run.iter_mut().for_each(|run| drop(run.processes.insert(pid, command.to_vec())));
    if !is_cloud_init {
        launch(call, id.clone(), pid)?;
    }
    Ok(json!({ "pid": pid }))
}

/// Perl hands on each character as one byte.
fn bytes_of(text: &str) -> Result<Vec<u8>> {
    text.chars()
        .map(|letter| u8::try_from(letter).map_err(|_| ApiError::failed("Wide character in subroutine entry")))
        .collect()
}

fn launch(call: &Call, id: Id, pid: u64) -> Result<()> {
    let argv = call.params.all("command").to_vec();
    let (cluster, input) = (call.cluster.clone(), bytes_of(call.params.text("input-data"))?);
    tokio::spawn(async move {
        let (status, output, errors) = guest::run(&cluster, &id, &argv, &input).await;
        let mut result = json!({ "exited": 1, "exitcode": status });
        for (name, bytes) in
            [("out-data", output), ("err-data", errors)].into_iter().filter(|(_, bytes)| !bytes.is_empty())
        {
            result[name] = String::from_iter(bytes.into_iter().map(char::from)).into();
        }
        cluster.with(|state| id.get_mut(state).ok()?.run.as_mut()?.results.insert(pid, result));
    });
    Ok(())
}

pub fn write_file(state: &mut State, call: &Call, id: &Id) -> Result<Value> {
    refuse_beyond_ascii(id, "guest-file-open", call.params.text("file"))?;
    let content = match call.params.bool("encode") {
        Some(false) => BASE64_STANDARD
            .decode(call.params.text("content"))
            .map_err(|_| ApiError::failed("Agent error: Base64 data contains invalid characters"))?,
        _ => bytes_of(call.params.text("content"))?,
    };
    guest::put_file(state, id, call.params.text("file"), &content);
    Ok(Value::Null)
}

/// The result of a command that has ended can be read once.
pub fn status(state: &mut State, call: &Call, id: &Id) -> Result<Value> {
    let (script, pid) = (state.guests.script(id.vmid).clone(), call.params.number("pid").unwrap_or_default());
    let Some(run) = id.get_mut(state)?.run.as_mut() else { fail!("{id} is not running") };
    let Some(command) = run.processes.remove(&pid) else { fail!("Agent error: PID ld does not exist") };
    if !command.first().is_some_and(|program| program.ends_with("cloud-init")) {
        return Ok(run.results.remove(&pid).unwrap_or_else(|| {
            run.processes.insert(pid, command);
            json!({ "exited": 0 })
        }));
    }
    let has = |word: &str| command.iter().any(|argument| argument == word);
    if !has("status") {
        return Ok(json!({ "exited": 1, "exitcode": 2, "err-data": "usage: cloud-init [-h] ...\n" }));
    }
    let is_running = run.progress.cloud_init_queries < script.cloud_init_after_queries;
    run.progress.cloud_init_queries += 1;
    if is_running && (has("--wait") || has("-w")) {
        run.processes.insert(pid, command);
        return Ok(json!({ "exited": 0 }));
    }
    let mut complaints = json!({});
    if run.user_data.has_plain_user {
        complaints["DEPRECATED"] = json!([PLAIN_USER]);
    }
    if script.cloud_init == CloudInit::Degraded {
        complaints["WARNING"] = json!(["Failed loading yaml blob"]);
    }
    let (status, extended, code) = match script.cloud_init {
        _ if is_running => ("running", "running", 0),
        CloudInit::Done if run.user_data.has_plain_user => ("done", "degraded done", 2),
        CloudInit::Degraded => ("done", "degraded done", 2),
        CloudInit::Error => ("error", "error - done", 1),
        CloudInit::Disabled => ("disabled", "disabled", 0),
        CloudInit::Done | CloudInit::Missing => ("done", "done", 0),
    };
    let errors = Vec::from_iter((code == 1).then_some("('scripts_user', RuntimeError('Runparts: 1 failures'))"));
    let output = if has("json") || has("--format=json") {
        json!({ "status": status, "extended_status": extended, "errors": errors, "recoverable_errors": complaints })
            .to_string()
    } else if has("--long") {
        format!("status: {status}\nextended_status: {extended}\nerrors: {errors:?}")
    } else {
        format!("status: {status}")
    };
    Ok(json!({ "exited": 1, "exitcode": code, "out-data": output + "\n" }))
}

/// Proxmox counts the request's characters and writes that many of its bytes, so the agent waits for the rest.
fn refuse_beyond_ascii(id: &Id, command: &str, text: &str) -> Result<()> {
    if text.is_ascii() { Ok(()) } else { fail!("{id} qga command '{command}' failed - got timeout") }
}
