//! Proxmox's own commands.

use serde_json::{Map, Value};

use super::Login;
use super::shell::{Input, Output};
use crate::ApiError;
use crate::guest::GuestKind;
use crate::qemu::qm;

/// How these programs exit when they die.
const DIED: u32 = 255;

pub(super) async fn run(login: &Login, program: &str, words: &[&str]) -> Output {
    if !login.is_root() {
        return Output::failure(
            DIED,
            "ipcc_send_rec[1] failed: Is a directory\nUnable to load access control list: Is a directory",
        );
    }
    let (operands, options) = split_options(words);
    let unknown = || Err(ApiError::failed(format!("ERROR: pve-sim does not know '{program} {}'", words.join(" "))));
    let outcome = match (program, &operands[..]) {
        ("pvesm", ["apiinfo"]) => Ok("APIVER 12\nAPIAGE 3\n".to_owned()),
        ("pvesm", ["path", volid]) => login.cluster.with(|state| state.storage.path(volid)).map(|path| path + "\n"),
        ("pvesm", ["free", volid]) => free(login, volid).await,
        ("qm", [] | ["help"]) => Ok("USAGE: qm <COMMAND> [ARGS] [OPTIONS]\n".to_owned()),
        ("qm", _) => qm::run(&login.cluster, &login.nodes, &operands, options).await.unwrap_or_else(unknown),
        _ => unknown(),
    };
    outcome.map_or_else(|error| Output::failure(DIED, error.to_string()), Output::success)
}

/// `pct exec` is the only command of `pct` here.
pub(super) async fn pct(login: &Login, arguments: &[String], input: Input) -> Output {
    let ([action, vmid, dashes], argv) = match arguments.split_first_chunk() {
        Some(split) if login.is_root() => split,
        _ => return Output::failure(DIED, "ERROR: pve-sim knows only 'pct exec <vmid> -- <command>', as root"),
    };
    let found = login.cluster.with(|state| {
        let guest = state.guests.get(vmid.parse().ok()?).filter(|_| action == "exec" && dashes == "--")?;
        (guest.id.kind == GuestKind::Lxc && login.nodes.contains(&guest.id.node))
            .then(|| (guest.id.clone(), guest.run.is_some()))
    });
    match found {
        Some((id, true)) => super::guest::run_with(&login.cluster, &id, argv, input).await,
        Some(_) => Output::failure(DIED, format!("container '{vmid}' not running!")),
        None => Output::failure(2, format!("Configuration file 'nodes/{}/lxc/{vmid}.conf' does not exist", login.node)),
    }
}

/// What the Perl script prints that signs a ticket for root with the cluster's key.
pub(super) fn root_ticket(login: &Login) -> Output {
    if !login.is_root() {
        return Output::failure(DIED, "unable to open file '/etc/pve/priv/authkey.key' - Permission denied");
    }
    let reply = login.cluster.with(|state| state.access.ticket_for_root());
    Output::success(
        ["ticket", "CSRFPreventionToken"].map(|key| format!("{}\n", reply[key].as_str().unwrap_or_default())).concat(),
    )
}

/// It takes names that no path of the API can hold.
async fn free(login: &Login, volid: &str) -> crate::Result<String> {
    let _lock = login.cluster.lock_storage(&login.node, volid.split(':').next().unwrap_or_default()).await?;
    login.cluster.with(|state| state.storage.free(&login.node, volid))?;
    Ok(format!("Removed volume '{volid}'\n"))
}

/// An option is `-name value`, `--name value` or `--name=value`.
fn split_options<'a>(words: &[&'a str]) -> (Vec<&'a str>, Map<String, Value>) {
    let (mut operands, mut options, mut words) = (Vec::new(), Map::new(), words.iter().copied());
    while let Some(word) = words.next() {
        if word.starts_with('-') {
            let option = word.trim_start_matches('-');
            let (name, value) = option.split_once('=').unwrap_or_else(|| (option, words.next().unwrap_or("1")));
            options.insert(name.to_owned(), value.into());
        } else {
            operands.push(word);
        }
    }
    (operands, options)
}
