//! The nodes' SSH servers. Commands are interpreted here: no real shell runs, and no file of the host is touched.
//!
//! All nodes share one port, and a connection's node follows from the address dialled, `127.0.0.<n>`. Where the
//! system has only `127.0.0.1`, as macOS does, every node reports that address and a connection stands for them all.

mod accounts;
mod commands;
mod files;
pub(crate) mod guest;
mod parse;
mod proxmox;
mod server;
mod sftp;
mod shell;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::accounts::Account;
use crate::api::{Control, Router};
use crate::network::Network;
use crate::{Cluster, Result, State};

const BIND_ATTEMPTS: usize = 20;

/// What the SSH servers share: accounts, scripted failures, a log, and files that are no volumes.
pub struct Ssh {
    accounts: BTreeMap<String, Account>,
    /// Accept connections and then say nothing.
    silent: bool,
    failures: Vec<Failure>,
    connections: u64,
    log: Vec<LogEntry>,
    files: files::OtherFiles,
}

impl Default for Ssh {
    fn default() -> Self {
        let accounts = ["root", "terraform"].map(|name| (name.to_owned(), Account::default())).into();
        Self {
            accounts,
            silent: false,
            failures: Vec::new(),
            connections: 0,
            log: Vec::new(),
            files: Default::default(),
        }
    }
}

#[derive(Serialize)]
struct LogEntry {
    node: String,
    user: String,
    /// As it was sent; `sftp` for that subsystem.
    command: String,
    status: Option<u32>,
}

/// Makes the next command line that matches fail without running.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Failure {
    command: String,
    message: String,
}

/// Who is logged in, and where.
#[derive(Clone)]
struct Login {
    cluster: Cluster,
    /// The node that is read from.
    node: String,
    /// The nodes that are written to: more than one only if they share an address.
    nodes: Vec<String>,
    user: String,
}

impl Login {
    fn is_root(&self) -> bool {
        self.user == "root"
    }

    /// Logs a command and returns its place in the log.
    fn record(&self, command: &str) -> usize {
        let log = &mut self.cluster.state().ssh.log;
        log.push(LogEntry {
            node: self.node.clone(),
            user: self.user.clone(),
            command: command.to_owned(),
            status: None,
        });
        log.len() - 1
    }
}

/// Listens for every node, and returns the port.
pub(crate) fn start(cluster: &Cluster) -> io::Result<u16> {
    let mut state = cluster.state();
    let addresses: Vec<Ipv4Addr> = state.nodes.members.iter().map(|node| node.address).collect();
    let listeners = match bind_all(&addresses) {
        Err(error) if error.kind() == ErrorKind::AddrNotAvailable => {
            for node in &mut state.nodes.members {
                (node.address, node.network) = (Ipv4Addr::LOCALHOST, Network::new(Ipv4Addr::LOCALHOST));
            }
            bind_all(&[Ipv4Addr::LOCALHOST])?
        }
        listeners => listeners?,
    };
    let mut port = 0;
    for listener in listeners {
        let address = listener.local_addr()?;
        let here = state.nodes.members.iter().filter(|node| node.address == address.ip());
        let nodes: Vec<String> = here.map(|node| node.name.clone()).collect();
        let node = nodes.first().cloned().unwrap_or_default();
        listener.set_nonblocking(true)?;
        tokio::spawn(server::serve(
            listener.try_into()?,
            Login { cluster: cluster.clone(), node, nodes, user: String::new() },
        ));
        port = address.port();
    }
    Ok(port)
}

/// Binds one port on all `addresses`. The port that is free on the first may be taken on another.
fn bind_all(addresses: &[Ipv4Addr]) -> io::Result<Vec<TcpListener>> {
    let attempt = || {
        let mut port = 0;
        let bind = |address: &Ipv4Addr| {
            let listener = TcpListener::bind((*address, port))?;
            port = listener.local_addr()?.port();
            Ok(listener)
        };
        addresses.iter().map(bind).collect::<io::Result<Vec<_>>>()
    };
    let settled = |outcome: &io::Result<_>| !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::AddrInUse);
    std::iter::repeat_with(attempt).take(BIND_ATTEMPTS).find(settled).unwrap_or(Err(ErrorKind::AddrInUse.into()))
}

pub(crate) fn routes(router: &mut Router) {
    router.control("GET", "/_sim/ssh", |state, _| {
        let Ssh { connections, log, files, .. } = &state.ssh;
        Ok(json!({"connections": connections, "commands": log, "other_files": files.paths(), "host_key": server::public_host_key()}))
    });
    router.control("PUT", "/_sim/ssh", configure);
    router.control("PUT", "/_sim/ssh/users/{user}", |state, request| {
        state.ssh.accounts.insert(request.params.text("user").to_owned(), request.parse()?);
        Ok(Value::Null)
    });
}

fn configure(state: &mut State, request: &Control) -> Result<Value> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Change {
        silent: Option<bool>,
        fail: Option<Failure>,
    }
    let change: Change = request.parse()?;
    state.ssh.silent = change.silent.unwrap_or(state.ssh.silent);
    state.ssh.failures.extend(change.fail);
    Ok(Value::Null)
}
