//! Failures, and what each says about whether the call took effect.

use std::fmt;

use ref_cast::RefCast;

use crate::ssh::SshStep;
use crate::{ParseError, Refusal, Upid};

/// The result of a call of the client.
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

/// A failure of the client. [`Error::outcome`] says whether the call took effect, and [`Error::refusal`] why not.
///
/// Where a lower layer failed, `source()` gives that layer's cause. Errors are cloned for all who shared a call, so
/// the cause is kept as text.
#[derive(Clone, Debug)]
pub enum Error {
    /// A field of [`Config`](crate::Config) cannot be used.
    Setting {
        /// The setting's name.
        name: &'static str,
        /// What is wrong with it, as the rest of a sentence.
        problem: String,
    },
    /// A value cannot be sent or understood.
    Invalid(String),
    /// No connection could be made.
    Connect {
        /// The URL that was tried.
        endpoint: String,
        /// What the system said.
        cause: String,
    },
    /// The TLS handshake failed.
    Tls {
        /// The URL that was tried.
        endpoint: String,
        /// What the TLS library said.
        cause: String,
        /// Whether it failed over the server's certificate.
        bad_certificate: bool,
    },
    /// The login, the ticket or the token was not accepted.
    Auth {
        /// The user or the token.
        user: String,
        /// Proxmox's words.
        message: String,
    },
    /// The caller lacks a privilege.
    Permission {
        /// The method and the path, such as `GET /nodes/pve1/qemu`. Parameters are left out, as they can be secret.
        call: String,
        /// Proxmox's words.
        message: String,
        /// Where the privilege is missing, if Proxmox says so.
        path: Option<String>,
        /// The privilege, or several that would each do, joined by `|`.
        privilege: Option<String>,
    },
    /// The node that was contacted could not pass the call on.
    NodeUnreachable {
        /// The node that the call was for.
        node: String,
        /// The HTTP status, from 595 to 599.
        status: u16,
        /// Proxmox's words.
        message: String,
    },
    /// Proxmox, or a gateway in front of it, answered with another error.
    Api {
        /// The method and the path.
        call: String,
        /// The HTTP status.
        status: u16,
        /// Proxmox's words.
        message: String,
        /// The parameters that it refused, each with the reason.
        parameters: Vec<(String, String)>,
    },
    /// The connection ended before the reply did.
    ConnectionLost {
        /// The method and the path.
        call: String,
        /// What the system said.
        cause: String,
    },
    /// The reply is not what the API sends.
    BadReply {
        /// The method and the path.
        call: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A task ended with an error.
    Task {
        /// The task.
        upid: Upid,
        /// Its error.
        exit_status: String,
        /// The last lines of its log.
        log_tail: Vec<String>,
    },
    /// A task was started, but its status cannot be read.
    TaskLost {
        /// The task.
        upid: Upid,
        /// Why the status cannot be read.
        cause: Box<Error>,
    },
    /// SSH to a node failed.
    Ssh {
        /// The node, with its address and port once they are known.
        target: String,
        /// How far it got.
        step: SshStep,
        /// What went wrong there.
        cause: String,
    },
    /// A command on a node ended with an error.
    Command {
        /// The node.
        node: String,
        /// The program, without its arguments.
        program: String,
        /// Its exit status.
        status: u32,
        /// The last lines that it printed.
        output: String,
    },
    /// A wait ran out of time.
    Deadline {
        /// What was waited for.
        what: String,
    },
    /// The client's cancellation token was cancelled.
    Cancelled {
        /// What is known of the call that was under way.
        outcome: Outcome,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setting { name, problem } => write!(f, "{name} {problem}"),
            Self::Invalid(problem) => f.write_str(problem),
            Self::Connect { endpoint, cause } => write!(f, "cannot connect to {endpoint}: {cause}"),
            Self::Tls { endpoint, cause, .. } => write!(f, "no secure connection to {endpoint}: {cause}"),
            Self::Auth { user, message } => write!(f, "Proxmox did not accept the login of {user}: {message}"),
            Self::Permission { call, message, .. } => write!(f, "{call}: {message}"),
            Self::NodeUnreachable { node, status, message } => {
                write!(f, "node {node} cannot be reached: {message} (HTTP {status})")
            }
            Self::Api { call, status, message, parameters } => {
                let parameters = Vec::from_iter(parameters.iter().map(|(name, problem)| format!(" {name}: {problem}")));
                write!(f, "{call}: {message}{} (HTTP {status})", parameters.join(";"))
            }
            Self::ConnectionLost { call, cause } => write!(f, "{call}: the connection was lost: {cause}"),
            Self::BadReply { call, cause } => write!(f, "{call}: the reply cannot be used: {cause}"),
            Self::Task { upid, exit_status, .. } => {
                write!(f, "task {} on node {} failed: {exit_status}", upid.kind(), upid.node())
            }
            Self::TaskLost { upid, cause } => write!(f, "lost track of task {upid}: {cause}"),
            Self::Ssh { target, step, cause } => write!(f, "SSH to {target} failed while {step}: {cause}"),
            Self::Command { node, program, status, output } => {
                write!(f, "{program} on node {node} ended with status {status}: {output}")
            }
            Self::Deadline { what } => write!(f, "timed out waiting for {what}"),
            Self::Cancelled { .. } => f.write_str("interrupted"),
        }
    }
}

/// The text of a lower layer's error, as an error.
#[derive(Debug, RefCast, thiserror::Error)]
#[error("{0}")]
#[repr(transparent)]
struct Cause(String);

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::TaskLost { cause, .. } => Some(&**cause),
            Self::Connect { cause, .. }
            | Self::Tls { cause, .. }
            | Self::ConnectionLost { cause, .. }
            | Self::BadReply { cause, .. }
            | Self::Ssh { cause, .. } => Some(Cause::ref_cast(cause)),
            _ => None,
        }
    }
}

/// Proxmox's own status for "could not connect to the other node".
const PROXY_NOT_CONNECTED: u16 = 595;

impl Error {
    /// Whether the call may have taken effect.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Setting { .. } | Self::Invalid(_) | Self::Connect { .. } | Self::Tls { .. } => Outcome::NeverSent,
            Self::NodeUnreachable { status: PROXY_NOT_CONNECTED, .. } => Outcome::NeverSent,
            // Proxmox sends nothing above 501 for a call that it has seen through; a gateway does.
            Self::Api { status: 502.., .. } => Outcome::MayHaveHappened,
            Self::Task { .. } if self.is(Refusal::TaskVanished) => Outcome::MayHaveHappened,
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

    /// The parameters that a 400 reply refused, each with the reason.
    pub fn parameter_errors(&self) -> &[(String, String)] {
        match self {
            Self::Api { parameters, .. } => parameters,
            _ => &[],
        }
    }

    /// Whether the client was cancelled.
    pub fn is_cancelled(&self) -> bool {
        matches!(self, Self::Cancelled { .. })
    }

    /// Whether a wait ran out of time.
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

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn the_chain_of_sources_leads_to_the_first_cause() {
        let lost = Error::ConnectionLost { call: "GET /version".into(), cause: "connection reset".into() };
        let upid = "UPID:pve1:00000001:00000002:00000003:qmstart:100:root@pam:".parse().unwrap();
        let error = Error::TaskLost { upid, cause: Box::new(lost) };
        assert!(matches!(error.source().unwrap().downcast_ref(), Some(Error::ConnectionLost { .. })));
        assert_eq!(root_cause(&error), "connection reset");
    }
}
