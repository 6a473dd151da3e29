//! The SSH protocol: logins, and channels that run a command or SFTP.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use russh::keys::PrivateKey;
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::server::{Auth, ChannelOpenHandle, Config, Handler, Msg, Session, VerifiedPublicKey};
use russh::{Channel, ChannelId, ChannelMsg, ChannelReadHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use super::accounts::Account;
use super::shell::{Output, Shell};
use super::{Login, sftp};
use crate::http::accept;
use crate::schema::glob;
use crate::storage::{Blob, BlobWriter};

const STDERR: u32 = 1;

/// The same in every run: ports get reused, and a new key on an old port would upset `known_hosts`.
fn host_key() -> PrivateKey {
    Ed25519Keypair::from_seed(b"pve-sim host key, not a secret..").into()
}

pub(super) fn public_host_key() -> String {
    host_key().public_key().to_openssh().unwrap_or_default()
}

pub(super) async fn serve(listener: TcpListener, login: Login) {
    let config = Arc::new(Config { keys: vec![host_key()], auth_rejection_time: Duration::ZERO, ..Config::default() });
    loop {
        let stream = accept(&listener).await;
        let (link, silent) = login.cluster.with(|state| {
            state.ssh.connections += 1;
            let node = state.nodes.get(&login.node).ok().filter(|node| node.online);
            (node.and_then(|node| node.link.open()), state.ssh.silent)
        });
        if let Some(link) = link {
            tokio::spawn(relay(stream, link, (!silent).then(|| (config.clone(), login.clone()))));
        }
    }
}

/// The session gets the socket's bytes and not the socket, so that a link that drops can cut it.
async fn relay(mut stream: TcpStream, link: CancellationToken, server: Option<(Arc<Config>, Login)>) {
    let (mut near, far) = tokio::io::duplex(64 << 10);
    tokio::spawn(async move {
        match server {
            Some((config, login)) => drop(russh::server::run_stream(config, far, login).await),
            None => drop(tokio::io::copy(&mut { far }, &mut tokio::io::sink()).await),
        }
    });
    link.run_until_cancelled(tokio::io::copy_bidirectional(&mut stream, &mut near)).await;
}

impl Login {
    fn admit(&mut self, user: &str, proves: impl Fn(&Account) -> bool) -> Auth {
        if !self.cluster.with(|state| state.ssh.accounts.get(user).is_some_and(proves)) {
            // Naming the methods keeps the one that failed on offer, as OpenSSH does.
            let methods = [russh::MethodKind::PublicKey, russh::MethodKind::Password];
            return Auth::Reject { proceed_with_methods: Some(methods[..].into()), partial_success: false };
        }
        self.user = user.to_owned();
        Auth::Accept
    }
}

impl Handler for Login {
    type Error = russh::Error;

    async fn auth_password(&mut self, user: &str, password: &str) -> Result<Auth, Self::Error> {
        Ok(self.admit(user, |account| account.password.as_deref() == Some(password)))
    }

    async fn auth_publickey(&mut self, user: &str, key: VerifiedPublicKey<'_>) -> Result<Auth, Self::Error> {
        let key = key.public_key.to_openssh().unwrap_or_default();
        Ok(self.admit(user, |account| account.has_key(&key)))
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        tokio::spawn(serve_channel(self.clone(), channel));
        reply.accept().await;
        Ok(())
    }

    async fn exec_request(&mut self, channel: ChannelId, _: &[u8], session: &mut Session) -> Result<(), Self::Error> {
        session.channel_success(channel)
    }

    async fn shell_request(&mut self, channel: ChannelId, session: &mut Session) -> Result<(), Self::Error> {
        session.channel_failure(channel)
    }

    async fn subsystem_request(
        &mut self,
        channel: ChannelId,
        name: &str,
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        if name == "sftp" { session.channel_success(channel) } else { session.channel_failure(channel) }
    }
}

async fn serve_channel(login: Login, mut channel: Channel<Msg>) -> Result<(), russh::Error> {
    while let Some(message) = channel.wait().await {
        match message {
            ChannelMsg::Exec { command, .. } => {
                return execute(login, channel, &String::from_utf8_lossy(&command)).await;
            }
            ChannelMsg::RequestSubsystem { name, .. } if name == "sftp" => {
                login.record("sftp");
                russh_sftp::server::run(channel.into_stream(), sftp::Sftp::new(login)).await;
                break;
            }
            _ => {}
        }
    }
    Ok(())
}

async fn execute(login: Login, channel: Channel<Msg>, line: &str) -> Result<(), russh::Error> {
    let (reader, writer) = channel.split();
    let input = tokio::spawn(read_input(reader)).map(|input| input.unwrap_or_else(|_| Blob::new(b""))).boxed().shared();
    let place = login.record(line);
    let failure = login.cluster.with(|state| {
        let index = state.ssh.failures.iter().position(|failure| glob(&failure.command, line))?;
        Some(state.ssh.failures.remove(index))
    });
    let output = match failure {
        Some(failure) => Output::failure(1, failure.message),
        None => Shell::new(login.clone()).run_text(line, input).await,
    };
    login.cluster.state().ssh.log[place].status = Some(output.status);
    writer.data(&output.stdout[..]).await?;
    writer.extended_data(STDERR, &output.stderr[..]).await?;
    writer.exit_status(output.status).await?;
    writer.eof().await?;
    writer.close().await
}

/// If the connection is lost, the command gets what has arrived.
async fn read_input(mut reader: ChannelReadHalf) -> Blob {
    let mut input = BlobWriter::new(None);
    loop {
        match reader.wait().await {
            Some(ChannelMsg::Data { data }) => input.write(&data),
            Some(ChannelMsg::Eof | ChannelMsg::Close) | None => return input.finish(),
            Some(_) => {}
        }
    }
}
