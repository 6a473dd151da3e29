//! The one place where a failure of the client becomes words.

use pve::ssh::SshStep;
use pve::{Error, Outcome, Refusal, Subject};
use tfplug::{Diagnostic, Value};

use crate::table::{self, Attr};

/// What happened, in Proxmox's words where it has any, and then what to do about it.
pub fn failure(summary: impl Into<String>, error: &Error) -> Diagnostic {
    let mut detail = sentence(error);
    if let Error::Task { log_tail, .. } = error
        && !log_tail.is_empty()
    {
        detail.push_str("\n\nThe end of the task's log:");
        detail.extend(log_tail.iter().map(|line| format!("\n  {line}")));
    }
    let mut detail = pve::without_url_secrets(&detail);
    if let Some(cure) = cure(error) {
        detail.push_str("\n\n");
        detail.push_str(&cure);
    }
    Diagnostic::error(summary, detail)
}

/// One summary for all resources of a node, so that the CLI folds the warnings into one.
pub fn node_down(node: &str) -> Diagnostic {
    let detail = "What is on it keeps its last known state. A change to any of that fails until the node is back.";
    Diagnostic::warning(format!("Node {node} cannot be reached"), detail)
}

pub fn no_such_node(node: &str, nodes: &[pve::Node]) -> Diagnostic {
    let detail =
        format!("Set node_name to one of {}.", Vec::from_iter(nodes.iter().map(|node| node.name.as_str())).join(", "));
    Diagnostic::error(format!("The cluster has no node {node:?}"), detail).at("node_name")
}

/// An apply has found what its plan did not know of. `change` says what, as a sentence.
pub fn changed_since_the_plan(subject: impl std::fmt::Display, change: &str) -> Diagnostic {
    let detail = format!("{change} The apply stopped before doing more than the plan showed. Plan again.");
    Diagnostic::error(format!("{subject} has changed since the plan"), detail)
}

/// The same for a list that has gained an entry.
pub fn list_has_grown(subject: impl std::fmt::Display, list: &str) -> Diagnostic {
    changed_since_the_plan(subject, &format!("Someone has added to `{list}`, and that entry would be removed."))
        .at(list)
}

/// The cure for an old object that Proxmox will not delete while the new one is not there yet.
pub const CREATE_FIRST: &str = "The CLI deletes the old one before it updates what refers to it. If it is still in use, add \
    `lifecycle { create_before_destroy = true }` to this resource, which reverses that order.";

/// The configuration that a write was made from. Every failed write is reported through it.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub attrs: &'static [Attr],
    pub config: &'a Value,
}

impl Arguments<'_> {
    /// A [`failure`] that points at the argument which Proxmox refused, and has no secret that Proxmox quoted.
    pub fn failure(self, summary: impl Into<String>, error: &Error) -> Diagnostic {
        self.failure_with_keys(summary, error, str::to_owned)
    }

    /// The same for a table whose keys are not Proxmox's. `key_of` gives the table's key for a parameter.
    pub fn failure_with_keys(
        self,
        summary: impl Into<String>,
        error: &Error,
        key_of: impl Fn(&str) -> String,
    ) -> Diagnostic {
        let mut diagnostic = failure(summary, error);
        diagnostic.path = error
            .refused_parameters()
            .find_map(|(name, sub_key)| table::path_of_parameter(self.attrs, self.config, &key_of(name), sub_key));
        diagnostic.detail = without_secrets(&diagnostic.detail, table::secrets_in(self.attrs, self.config));
        diagnostic
    }
}

pub fn without_secrets(text: &str, mut secrets: Vec<&str>) -> String {
    // One secret may be a part of another.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let secrets = secrets.into_iter().map(str::trim).filter(|secret| !secret.is_empty());
    secrets.fold(text.to_owned(), |text, secret| masked(&text, secret))
}

/// A short secret may be a part of some word by chance, and a mask in that word would give it away.
fn masked(text: &str, secret: &str) -> String {
    let is_in_words = |letter: char| letter.is_alphanumeric() || matches!(letter, '-' | '_');
    let (mut result, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let is_a_part = text[..start].ends_with(is_in_words) || text[end..].starts_with(is_in_words);
        if secret.len() >= 8 || !is_a_part {
            result.extend([&text[done..start], "(sensitive)"]);
            done = end;
        }
    }
    result + &text[done..]
}

pub trait OrReport<T> {
    /// `summary` says what could not be done: "Could not start VM 100".
    fn or_report(self, summary: impl Into<String>) -> Result<T, Diagnostic>;
}

impl<T> OrReport<T> for pve::Result<T> {
    fn or_report(self, summary: impl Into<String>) -> Result<T, Diagnostic> {
        self.map_err(|error| failure(summary, &error))
    }
}

fn sentence(error: &Error) -> String {
    let text = error.to_string();
    let text = text.trim_end_matches('.');
    let mut letters = text.chars();
    match (error, letters.next()) {
        (Error::Setting { .. }, _) => format!("The provider's {text}."),
        (Error::Command { .. } | Error::Invalid(_), _) | (_, None) => format!("{text}."),
        (_, Some(first)) => format!("{}{}.", first.to_uppercase(), letters.as_str()),
    }
}

const CHECK_ENDPOINT: &str = "Check the provider's endpoint. It should look like https://pve.example.com:8006/.";

fn cure(error: &Error) -> Option<String> {
    let fixed = match error {
        Error::Connect { .. } | Error::BadReply { .. } | Error::Api { status: 300..=399 | 404 | 405, .. } => {
            CHECK_ENDPOINT
        }
        Error::Tls { bad_certificate: true, .. } => {
            "Set the provider's ca_certificate to the text of /etc/pve/pve-root-ca.pem, and use a name in endpoint \
             that the certificate has. Or set insecure = true, which turns the check off."
        }
        Error::Tls { .. } => {
            "Check the port in the provider's endpoint. For a gateway without TLS 1.3, set min_tls = \"1.2\"."
        }
        Error::Auth { user, .. } if user.contains('!') => {
            "Check the provider's api_token (user@realm!name=secret), and that the token has not expired."
        }
        Error::Auth { .. } => "Check the provider's username, password and otp, or get a fresh auth_ticket.",
        _ if error.is(Refusal::RestrictedTag) || error.is(Refusal::PhantomTag) => RESTRICTED_TAG,
        _ if error.is_not_found(Subject::Pool) => "Check pool_id, or create the pool first.",
        Error::Permission { path, privilege, .. } => return Some(grant(path.as_deref(), privilege.as_deref())),
        Error::NodeUnreachable { .. } => "Check that the node is up and that the other nodes can reach it.",
        Error::Ssh { step, .. } => ssh_cure(*step)?,
        Error::Deadline { .. } => "If it only needs more time, raise the resource's timeout.",
        Error::Cancelled { outcome: Outcome::MayHaveHappened } | Error::TaskLost { .. } => {
            "Proxmox may still finish what it began. The next plan shows how things stand."
        }
        Error::Api { call, .. } if error.is(Refusal::WorkerFailed) && call.ends_with("/move_volume") => {
            "That has left the container locked. Run `pct unlock` with its vmid on its node, and apply again."
        }
        _ if error.has_lost_a_race() => "If someone was deleting that at the same time, run this again.",
        _ => refusal_cure(error.refusal()?)?,
    };
    Some(fixed.to_owned())
}

const RESTRICTED_TAG: &str = "The cluster restricts that tag (Datacenter > Options > User Tag Access, and Registered \
                              Tags). Allow it there, leave it out of `tags`, or grant the provider's user Sys.Modify on /.";

fn refusal_cure(refusal: Refusal) -> Option<&'static str> {
    Some(match refusal {
        Refusal::LockTimeout => "Another task held the lock for too long. Apply again when it has ended.",
        Refusal::NotFound(Subject::Node) => "The cluster has no node of that name. Check node_name.",
        Refusal::NotFound(Subject::Storage) => "Check datastore_id. `pvesm status` on the node lists its storages.",
        Refusal::StorageNotOnNode => "Choose a datastore_id that this node has.",
        Refusal::StorageDisabled => "Enable the storage, or choose another datastore_id.",
        Refusal::WrongContent => {
            "Enable that content type for the storage (Datacenter > Storage > Edit > Content), or choose another \
             datastore_id."
        }
        Refusal::RootOnly => {
            "Proxmox lets only root@pam do this, and not through an API token. Log in with username and password, or \
             leave the argument out."
        }
        Refusal::Locked | Refusal::LockedForDisks => {
            "Wait for the task that holds the lock. If none is running, `qm unlock` or `pct unlock` clears it."
        }
        Refusal::AlreadyThatSize => "An earlier resize broke off half-way. Choose a slightly larger `size`.",
        Refusal::NoQuorum => "The cluster has lost its quorum. Bring enough nodes back, then apply again.",
        Refusal::NoSpace => "Free some space on the storage, or choose another datastore_id.",
        _ => return None,
    })
}

fn grant(path: Option<&str>, privilege: Option<&str>) -> String {
    let what = match (path, privilege) {
        (Some(path), Some(privilege)) => format!("{} on {path}", privilege.replace('|', " or ")),
        _ => "the privileges that this resource's page lists".to_owned(),
    };
    let how = path.filter(|path| path.starts_with("/mapping/cpu/")).map(|path| {
        format!(
            " A custom CPU model needs this since Proxmox VE 9.2, also to clone a VM that has one: \
             `pveum acl modify {path} --roles PVEMappingUser --users USER`."
        )
    });
    format!(
        "Grant the provider's user {what}. A token with privilege separation needs the grant too.{}",
        how.unwrap_or_default()
    )
}

fn ssh_cure(step: SshStep) -> Option<&'static str> {
    match step {
        SshStep::FindAddress | SshStep::Connect | SshStep::Handshake => {
            Some("Give the node's SSH address and port in a node block inside the provider's ssh block.")
        }
        SshStep::LogIn => Some(
            "In the provider's ssh block, set username, and agent = true, private_key or password. An API token does \
             not work for SSH, and ~/.ssh/config is not read.",
        ),
        SshStep::Sudo => {
            Some("Allow that command for the user in the node's sudoers, with NOPASSWD, or log in as root.")
        }
        SshStep::CheckHostKey | SshStep::OpenSession | SshStep::Run | SshStep::Transfer => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_secret_is_masked_only_where_it_stands_alone() {
        assert_eq!(masked("storage 'local-x', password=local", "local"), "storage 'local-x', password=(sensitive)");
        assert_eq!(masked("POST /nodes: 'e'", "e"), "POST /nodes: '(sensitive)'");
        assert_eq!(masked("x%3Dhunter22y", "hunter22"), "x%3D(sensitive)y");
    }

    #[test]
    fn a_failed_task_shows_its_log_and_a_cure() {
        let error = Error::Task {
            upid: "UPID:pve1:00000001:00000002:00000003:qmclone:900:root@pam:".parse().unwrap(),
            exit_status: "clone failed: No space left on device".into(),
            log_tail: vec!["transferred 1 GiB".into()],
        };
        assert_eq!(
            failure("Could not clone", &error).detail,
            "Task qmclone on node pve1 failed: clone failed: No space left on device.\n\n\
             The end of the task's log:\n  transferred 1 GiB\n\n\
             Free some space on the storage, or choose another datastore_id."
        );
    }
}
