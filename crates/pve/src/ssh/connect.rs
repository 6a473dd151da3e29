//! Opening a connection and logging in.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use russh::client::{ChannelOpenHandle, Handle, Handler, Msg, Session};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{HashAlg, PrivateKeyWithHashAlg, PublicKeyOrCertificate};
use russh::{Channel, Preferred};
use secrecy::ExposeSecret;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_socks::tcp::Socks5Stream;

use super::known_hosts::KnownHost;
use super::{Address, SshConfig, SshStep, Target};
use crate::Result;

const STEP_TIMEOUT: Duration = Duration::from_secs(15);
/// An agent may be waiting for its owner to touch a key.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(15);

pub struct Connection {
    handle: Handle<Events>,
    forward_agent: bool,
    pub target: Target,
}

impl Connection {
    pub async fn open(config: &SshConfig, address: Address, target: Target) -> Result<Self> {
        let known = KnownHost::load(config, &address).map_err(|cause| target.error(SshStep::CheckHostKey, cause))?;
        let stream = target.step(SshStep::Connect, STEP_TIMEOUT, dial(config, &address)).await?;
        let mut preferred = Preferred::default();
        known.prefer_recorded(preferred.key.to_mut());
        let settings =
            russh::client::Config { preferred, keepalive_interval: Some(KEEPALIVE_INTERVAL), ..Default::default() };
        let events = Events { known, forward_agent: config.forward_agent, agent_socket: config.agent_socket.clone() };
        let handshake = async {
            match russh::client::connect_stream(Arc::new(settings), stream, events).await {
                Ok(handle) => Ok(Ok(handle)),
                Err(Failure::HostKey(cause)) => Ok(Err(target.error(SshStep::CheckHostKey, cause))),
                Err(Failure::Protocol(error)) => Err(error),
            }
        };
        let mut handle = target.step(SshStep::Handshake, STEP_TIMEOUT, handshake).await??;
        target.step(SshStep::LogIn, LOGIN_TIMEOUT, log_in(&mut handle, config)).await?;
        tracing::debug!(user = config.username, "connected over SSH to {}", target.0);
        Ok(Self { handle, forward_agent: config.forward_agent, target })
    }

    pub async fn open_channel(&self) -> Result<Channel<Msg>> {
        let open = async {
            let channel = self.handle.channel_open_session().await?;
            if self.forward_agent {
                channel.agent_forward(false).await?;
            }
            Ok::<_, russh::Error>(channel)
        };
        self.target.step(SshStep::OpenSession, STEP_TIMEOUT, open).await
    }
}

impl Target {
    async fn step<T, E: std::fmt::Display>(
        &self,
        step: SshStep,
        limit: Duration,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        match tokio::time::timeout(limit, work).await {
            Ok(result) => result.map_err(|cause| self.error(step, cause)),
            Err(_) => Err(self.error(step, format!("no answer within {} seconds", limit.as_secs()))),
        }
    }
}

async fn dial(config: &SshConfig, address: &Address) -> io::Result<TcpStream> {
    let destination = (address.host.as_str(), address.port);
    let stream = match &config.socks5 {
        None => TcpStream::connect(destination).await?,
        Some(proxy) => {
            let server = proxy.server.as_str();
            let tunnel = match &proxy.login {
                Some((user, password)) => {
                    Socks5Stream::connect_with_password(server, destination, user, password.expose_secret()).await
                }
                None => Socks5Stream::connect(server, destination).await,
            };
            tunnel.map_err(|error| io::Error::other(format!("SOCKS5 proxy {server}: {error}")))?.into_inner()
        }
    };
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Tries the agent, the key and the password in turn. The error says what became of each.
async fn log_in(handle: &mut Handle<Events>, config: &SshConfig) -> Result<(), String> {
    let user = config.username.as_str();
    let mut failures = Vec::new();
    if config.use_agent {
        match with_agent(handle, user, config.agent_socket.as_deref()).await {
            Ok(()) => return Ok(()),
            Err(cause) => failures.push(format!("agent: {cause}")),
        }
    }
    if let Some(key) = &config.private_key {
        match with_key(handle, user, key.expose_secret()).await {
            Ok(()) => return Ok(()),
            Err(cause) => failures.push(format!("private key: {cause}")),
        }
    }
    if let Some(password) = &config.password {
        match handle.authenticate_password(user, password.expose_secret()).await {
            Ok(result) if result.success() => return Ok(()),
            Ok(_) => failures.push("password: refused".to_owned()),
            Err(error) => failures.push(format!("password: {error}")),
        }
    }
    Err(format!("user {user} was not let in ({})", failures.join("; ")))
}

type Attempt = Result<(), Box<dyn std::error::Error + Send + Sync>>;

async fn with_agent(handle: &mut Handle<Events>, user: &str, socket: Option<&Path>) -> Attempt {
    let mut agent = AgentClient::connect(open_agent(socket).await?);
    let identities = agent.request_identities().await?;
    let count = identities.len();
    let hash = rsa_hash(handle).await;
    for identity in identities {
        let result = match identity {
            AgentIdentity::PublicKey { key, .. } => {
                let hash = hash.filter(|_| key.algorithm().is_rsa());
                handle.authenticate_publickey_with(user, key, hash, &mut agent).await?
            }
            AgentIdentity::Certificate { certificate, .. } => {
                let hash = hash.filter(|_| certificate.algorithm().is_rsa());
                handle.authenticate_certificate_with(user, certificate, hash, &mut agent).await?
            }
        };
        if result.success() {
            return Ok(());
        }
    }
    Err(format!("none of its {count} keys was accepted").into())
}

async fn with_key(handle: &mut Handle<Events>, user: &str, text: &str) -> Attempt {
    // Keys arrive through heredocs and Windows editors.
    let text: String = text.trim_start_matches('\u{feff}').lines().flat_map(|line| [line.trim(), "\n"]).collect();
    let key = russh::keys::decode_secret_key(&text, None).map_err(|error| match error {
        russh::keys::Error::KeyIsEncrypted => "it has a passphrase, so load it into an agent",
        _ => "it is not the text of a private key in OpenSSH or PEM form",
    })?;
    let key = PrivateKeyWithHashAlg::new(Arc::new(key), rsa_hash(handle).await);
    if handle.authenticate_publickey(user, key).await?.success() { Ok(()) } else { Err("refused".into()) }
}

async fn rsa_hash(handle: &Handle<Events>) -> Option<HashAlg> {
    handle.best_supported_rsa_hash().await.ok().flatten().unwrap_or(Some(HashAlg::Sha256))
}

#[cfg(unix)]
async fn open_agent(socket: Option<&Path>) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
    let socket = socket.ok_or_else(|| io::Error::other("SSH_AUTH_SOCK is not set"))?;
    let stream = tokio::net::UnixStream::connect(socket).await;
    stream.map_err(|error| io::Error::other(format!("{}: {error}", socket.display())))
}

#[cfg(windows)]
async fn open_agent(socket: Option<&Path>) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
    let pipe = socket.unwrap_or(Path::new(r"\\.\pipe\openssh-ssh-agent"));
    let stream = tokio::net::windows::named_pipe::ClientOptions::new().open(pipe);
    stream.map_err(|error| io::Error::other(format!("{}: {error}", pipe.display())))
}

struct Events {
    known: KnownHost,
    forward_agent: bool,
    agent_socket: Option<PathBuf>,
}

#[derive(Debug)]
enum Failure {
    HostKey(String),
    Protocol(russh::Error),
}

impl From<russh::Error> for Failure {
    fn from(error: russh::Error) -> Self {
        Self::Protocol(error)
    }
}

impl Handler for Events {
    type Error = Failure;

    async fn check_server_key(&mut self, presented: &PublicKeyOrCertificate) -> Result<bool, Failure> {
        match presented {
            PublicKeyOrCertificate::PublicKey { key, .. } => {
                self.known.check(key).map(|()| true).map_err(Failure::HostKey)
            }
            PublicKeyOrCertificate::Certificate(_) => {
                Err(Failure::HostKey("host certificates are not supported".into()))
            }
        }
    }

    /// Dropping `reply` refuses the channel.
    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _session: &mut Session,
    ) -> Result<(), Failure> {
        if self.forward_agent
            && let Ok(mut agent) = open_agent(self.agent_socket.as_deref()).await
        {
            reply.accept().await;
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut agent).await });
        }
        Ok(())
    }
}
