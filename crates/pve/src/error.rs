//! Failures, and what each says about whether the call took effect.

use crate::ssh::SshStep;
use crate::{ParseError, Upid};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What is known about a call that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It did not reach the node that would have run it.
    NeverSent,
    /// Proxmox said that it failed. Like any Proxmox operation, it may have done part of its work first.
    Refused,
    /// No verdict came. Look before sending it again.
    MayHaveHappened,
}

/// A `call` is a method and a path, such as `GET /nodes/pve1/qemu`. Parameters are left out, as they can be secret.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A field of [`Config`](crate::Config) that cannot be used.
    #[error("{name} {problem}")]
    Setting { name: &'static str, problem: String },
    /// A value that cannot be sent or understood.
    #[error("{0}")]
    Invalid(String),
    #[error("cannot connect to {endpoint}: {cause}")]
    Connect { endpoint: String, cause: String },
    #[error("no secure connection to {endpoint}: {cause}")]
    Tls { endpoint: String, cause: String, bad_certificate: bool },
    #[error("Proxmox did not accept the login of {user}: {message}")]
    Auth { user: String, message: String },
    #[error("{call}: {message}")]
    Permission { call: String, message: String, path: Option<String>, privilege: Option<String> },
    /// The node that was contacted could not pass the call on.
    #[error("node {node} cannot be reached: {message} (HTTP {status})")]
    NodeUnreachable { node: String, status: u16, message: String },
    #[error("{call}: {message}{} (HTTP {status})", list_parameters(parameters))]
    Api { call: String, status: u16, message: String, parameters: Vec<(String, String)> },
    #[error("{call}: the connection was lost: {cause}")]
    ConnectionLost { call: String, cause: String },
    #[error("{call}: the reply cannot be used: {cause}")]
    BadReply { call: String, cause: String },
    #[error("task {} on node {} failed: {exit_status}", upid.kind(), upid.node())]
    Task { upid: Upid, exit_status: String, log_tail: Vec<String> },
    /// A task was started, but its status cannot be read.
    #[error("lost track of task {upid}: {cause}")]
    TaskLost { upid: Upid, cause: Box<Error> },
    /// `target` is the node, with its address and port once they are known.
    #[error("SSH to {target} failed while {step}: {cause}")]
    Ssh { target: String, step: SshStep, cause: String },
    #[error("{program} on node {node} ended with status {status}: {output}")]
    Command { node: String, program: String, status: u32, output: String },
    #[error("timed out waiting for {what}")]
    Deadline { what: String },
    #[error("interrupted")]
    Cancelled { outcome: Outcome },
}

fn list_parameters(parameters: &[(String, String)]) -> String {
    parameters.iter().map(|(name, problem)| format!(" {name}: {problem}")).collect::<Vec<_>>().join(";")
}

/// Proxmox's own status for "could not connect to the other node".
const PROXY_NOT_CONNECTED: u16 = 595;

impl Error {
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Setting { .. } | Self::Invalid(_) | Self::Connect { .. } | Self::Tls { .. } => Outcome::NeverSent,
            Self::NodeUnreachable { status: PROXY_NOT_CONNECTED, .. } => Outcome::NeverSent,
            // Proxmox sends nothing above 501 for a call that it has seen through; a gateway does.
            Self::Api { status: 502.., .. } => Outcome::MayHaveHappened,
            Self::Task { exit_status, .. } if exit_status == "unexpected status" => Outcome::MayHaveHappened,
            Self::Auth { .. } | Self::Permission { .. } | Self::Api { .. } | Self::Task { .. } => Outcome::Refused,
            Self::NodeUnreachable { .. }
            | Self::ConnectionLost { .. }
            | Self::BadReply { .. }
            | Self::TaskLost { .. }
            | Self::Deadline { .. } => Outcome::MayHaveHappened,
            Self::Ssh { step: SshStep::Run | SshStep::Transfer, .. } => Outcome::MayHaveHappened,
            Self::Ssh { .. } => Outcome::NeverSent,
            Self::Command { .. } => Outcome::Refused,
            Self::Cancelled { outcome } => *outcome,
        }
    }

    /// The HTTP status, if there was a reply.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Auth { .. } => Some(401),
            Self::Permission { .. } => Some(403),
            Self::NodeUnreachable { status, .. } | Self::Api { status, .. } => Some(*status),
            _ => None,
        }
    }

    /// Proxmox's own words: the message of a reply, the exit status of a task, or what a command printed.
    pub fn message(&self) -> Option<&str> {
        match self {
            Self::Auth { message, .. }
            | Self::Permission { message, .. }
            | Self::NodeUnreachable { message, .. }
            | Self::Api { message, .. }
            | Self::Command { output: message, .. }
            | Self::Task { exit_status: message, .. } => Some(message),
            _ => None,
        }
    }

    /// Whether Proxmox's message, or what it says of a parameter, contains `text`.
    pub fn says(&self, text: &str) -> bool {
        self.message().is_some_and(|message| message.contains(text))
            || self.parameter_errors().iter().any(|(_, problem)| problem.contains(text))
    }

    /// The parameters that a 400 reply refused, each with the reason.
    pub fn parameter_errors(&self) -> &[(String, String)] {
        match self {
            Self::Api { parameters, .. } => parameters,
            _ => &[],
        }
    }

    /// Proxmox gave up waiting for the lock of a guest or a storage. This is not a guest's `lock` setting.
    pub fn is_lock_timeout(&self) -> bool {
        (self.says("can't lock file") && self.says("got timeout")) || self.says("got lock request timeout")
    }

    /// Proxmox could not start the task. What the call had reserved or locked for it stays so.
    pub fn is_worker_failure(&self) -> bool {
        self.says("start worker failed") || self.says("starting worker failed")
    }

    pub fn is_cancelled(&self) -> bool {
        matches!(self, Self::Cancelled { .. })
    }

    pub fn is_deadline(&self) -> bool {
        matches!(self, Self::Deadline { .. })
    }

    /// The way to the node failed, and may work again in a moment.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Connect { .. }
                | Self::ConnectionLost { .. }
                | Self::NodeUnreachable { .. }
                | Self::Api { status: 429 | 502..=504 | 520..=530, .. }
        )
    }
}

impl From<ParseError> for Error {
    fn from(error: ParseError) -> Self {
        Self::Invalid(error.to_string())
    }
}

/// The innermost error's text. The outer layers of an HTTP error say only "error sending request", and quote the URL.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
