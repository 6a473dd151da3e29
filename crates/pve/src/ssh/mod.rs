//! SSH to a node, for what the API cannot do: writing snippets and backups, and importing a disk from a path.
//!
//! A node gets one connection that all callers share, because sshd drops new connections when more than ten are
//! logging in at once.

mod address;
mod command;
mod connect;
mod known_hosts;
mod upload;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use russh::Channel;
use russh::client::Msg;
use secrecy::SecretString;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use self::connect::Connection;
pub use self::upload::{Transfer, UploadError};
use crate::{Client, Error, PerKey, Result};

/// sshd allows ten sessions on a connection, and counts those that are still closing.
const MAX_CHANNELS: usize = 6;

/// How to reach the nodes over SSH. The agent, the key and the password are tried in that order.
#[derive(Clone, Debug, Default)]
pub struct SshConfig {
    /// The user on the nodes. Anyone but root needs sudo for privileged commands.
    pub username: String,
    /// That user's password.
    pub password: Option<SecretString>,
    /// In PEM or OpenSSH form, without a passphrase.
    pub private_key: Option<SecretString>,
    /// Try the keys of the SSH agent.
    pub use_agent: bool,
    /// Let commands on the node use the agent.
    pub forward_agent: bool,
    /// The agent's socket, or its pipe on Windows.
    pub agent_socket: Option<PathBuf>,
    /// A proxy to connect through.
    pub socks5: Option<Socks5>,
    /// By node name. Other nodes are looked up in `address_source`.
    pub nodes: HashMap<String, Address>,
    /// Where to look up a node that `nodes` lacks.
    pub address_source: AddressSource,
    /// In place of `~/.ssh/known_hosts`.
    pub known_hosts: Option<PathBuf>,
    /// The settings are not known yet, so that their absence means nothing.
    pub is_pending: bool,
}

impl SshConfig {
    fn missing_login(&self) -> Option<&'static str> {
        if self.username.is_empty() {
            return Some("no SSH user name is set");
        }
        let has_proof = self.use_agent || self.private_key.is_some() || self.password.is_some();
        (!has_proof).then_some("no SSH agent, private key or password is set")
    }
}

/// A SOCKS5 proxy.
#[derive(Clone, Debug)]
pub struct Socks5 {
    /// `host:port`.
    pub server: String,
    /// The user and the password, if it wants them.
    pub login: Option<(String, SecretString)>,
}

/// Where a node's sshd listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A host name or an IP address.
    pub host: String,
    /// The TCP port.
    pub port: u16,
}

/// Where a node's address is looked up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AddressSource {
    /// The node's network configuration, and failing that its name.
    #[default]
    Api,
    /// This machine's resolver, by the node's name.
    Dns,
}

/// How far SSH got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SshStep {
    /// Looking up the node's address.
    FindAddress,
    /// Opening the TCP connection.
    Connect,
    /// Waiting for the banner and the exchange of keys.
    Handshake,
    /// Comparing the host key with `known_hosts`.
    CheckHostKey,
    /// Logging in.
    LogIn,
    /// Opening a session on the connection.
    OpenSession,
    /// Getting sudo to run the command.
    Sudo,
    /// Running the command.
    Run,
    /// Sending a file.
    Transfer,
}

impl fmt::Display for SshStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FindAddress => "looking up its address",
            Self::Connect => "connecting",
            Self::Handshake => "waiting for the SSH banner and handshake",
            Self::CheckHostKey => "checking the host key",
            Self::LogIn => "logging in",
            Self::OpenSession => "opening a session",
            Self::Sudo => "using sudo",
            Self::Run => "running a command",
            Self::Transfer => "transferring a file",
        })
    }
}

/// A node as errors name it.
#[derive(Clone)]
struct Target(String);

impl Target {
    fn error(&self, step: SshStep, cause: impl fmt::Display) -> Error {
        Error::Ssh { target: self.0.clone(), step, cause: cause.to_string() }
    }
}

pub(crate) struct Pool {
    config: SshConfig,
    links: PerKey<String, Link>,
}

struct Link {
    state: tokio::sync::Mutex<LinkState>,
    channels: Arc<Semaphore>,
}

enum LinkState {
    Idle,
    Open(Arc<Connection>),
    Failed { at: Instant, error: Error },
}

impl Pool {
    pub fn new(config: SshConfig) -> Self {
        Self { config, links: PerKey::default() }
    }

    fn link(&self, node: &str) -> Arc<Link> {
        let new = || Link { state: LinkState::Idle.into(), channels: Arc::new(Semaphore::new(MAX_CHANNELS)) };
        self.links.get_or(node.to_owned(), new)
    }
}

/// SSH access to one node. It connects when first used.
#[derive(Clone, Copy, Debug)]
pub struct Shell<'a> {
    client: &'a Client,
    node: &'a str,
}

/// What must live as long as a channel is in use.
struct Lease {
    connection: Arc<Connection>,
    _slot: Option<OwnedSemaphorePermit>,
}

impl Lease {
    fn error(&self, step: SshStep, cause: impl fmt::Display) -> Error {
        self.connection.target.error(step, cause)
    }
}

impl Client {
    /// SSH access to a node. Nothing is sent yet.
    pub fn ssh<'a>(&'a self, node: &'a str) -> Shell<'a> {
        Shell { client: self, node }
    }

    /// Why SSH is certain to fail, if the settings alone show it.
    pub fn missing_ssh_login(&self) -> Option<&'static str> {
        let config = &self.shared.ssh.config;
        config.missing_login().filter(|_| !config.is_pending)
    }
}

impl Shell<'_> {
    fn config(&self) -> &SshConfig {
        &self.client.shared.ssh.config
    }

    fn is_root(&self) -> bool {
        self.config().username == "root"
    }

    async fn open_channel(&self) -> Result<(Channel<Msg>, Lease)> {
        self.client.before_sending(self.wait_for_channel()).await?
    }

    async fn wait_for_channel(&self) -> Result<(Channel<Msg>, Lease)> {
        let asked = Instant::now();
        let link = self.client.shared.ssh.link(self.node);
        let slot = Arc::clone(&link.channels).acquire_owned().await.ok();
        let mut connection = self.connection(&link, asked, None).await?;
        let channel = match connection.open_channel().await {
            Ok(channel) => channel,
            // A shared connection can die while it is idle.
            Err(_) => {
                connection = self.connection(&link, asked, Some(&connection)).await?;
                connection.open_channel().await?
            }
        };
        Ok((channel, Lease { connection, _slot: slot }))
    }

    async fn connection(
        &self,
        link: &Link,
        asked: Instant,
        broken: Option<&Arc<Connection>>,
    ) -> Result<Arc<Connection>> {
        let mut state = link.state.lock().await;
        match &*state {
            LinkState::Open(open) if !broken.is_some_and(|broken| Arc::ptr_eq(broken, open)) => {
                return Ok(Arc::clone(open));
            }
            // Those who queued behind an attempt share its failure, and do not each wait out a time-out.
            LinkState::Failed { at, error } if *at >= asked => return Err(error.clone()),
            _ => {}
        }
        let result = self.connect().await.map(Arc::new);
        *state = match &result {
            Ok(connection) => LinkState::Open(Arc::clone(connection)),
            Err(error) => LinkState::Failed { at: Instant::now(), error: error.clone() },
        };
        result
    }

    async fn connect(&self) -> Result<Connection> {
        let config = self.config();
        let node = Target(format!("node {}", self.node));
        if let Some(missing) = config.missing_login() {
            return Err(node.error(SshStep::LogIn, missing));
        }
        let address = address::find(self.client, config, self.node).await.map_err(|error| match error {
            Error::Cancelled { .. } => error,
            _ => node.error(SshStep::FindAddress, error),
        })?;
        let target = Target(format!("node {} ({}, port {})", self.node, address.host, address.port));
        Connection::open(config, address, target).await
    }
}
