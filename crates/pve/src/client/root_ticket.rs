//! Acting as `root@pam` on the nodes, with a ticket that root signs over SSH.

use std::time::SystemTime;

use futures_util::future::BoxFuture;
use tokio::sync::Mutex;

use super::auth::{Proof, proof_of_ticket};
use crate::{Client, Error, Method, Result};

const MODULES: [&str; 2] = ["-MPVE::Cluster", "-MPVE::AccessControl"];
const SIGN: &str = r#"PVE::Cluster::cfs_update(); print "$_\n" for PVE::AccessControl::assemble_ticket(q(root@pam)), PVE::AccessControl::assemble_csrf_prevention_token(q(root@pam))"#;

/// The ticket, which every node takes, and when to get the next.
#[derive(Default)]
pub struct RootTicket(Mutex<Option<(Proof, SystemTime)>>);

impl Client {
    /// A clone whose writes under `/nodes` are those of `root@pam`. The SSH user must be root.
    #[must_use]
    pub fn with_root_ticket(&self) -> Self {
        Self { uses_root_ticket: true, ..self.clone() }
    }

    /// Whether it may make the changes to a guest that Proxmox keeps for `root@pam`.
    pub fn writes_guests_as_root(&self) -> bool {
        self.uses_root_ticket || self.is_root_pam()
    }

    /// `None` for a call that goes with the client's own login. A plan only reads, and so needs no SSH. The reads after
    /// a write are root's, since they follow root's tasks.
    pub(super) fn proof_of_root<'a>(&'a self, method: Method, node: &'a str) -> BoxFuture<'a, Result<Option<Proof>>> {
        Box::pin(async move {
            if !self.uses_root_ticket || node.is_empty() || node.starts_with('/') {
                return Ok(None);
            }
            let mut held = self.shared.root_ticket.0.lock().await;
            if held.as_ref().map_or(method != Method::Get, |(_, renew_at)| SystemTime::now() >= *renew_at) {
                // Finding the node's address takes calls of its own.
                let own = Self { uses_root_ticket: false, ..self.clone() };
                let printed = own.ssh(node).run(&["perl", MODULES[0], MODULES[1], "-e", SIGN], false).await?;
                let mut lines = printed.lines().rev();
                let signed =
                    lines.next().zip(lines.next()).and_then(|(csrf_token, ticket)| proof_of_ticket(ticket, csrf_token));
                *held =
                    Some(signed.ok_or_else(|| Error::Invalid(format!("Node {node} did not sign a ticket for root")))?);
            }
            Ok(held.as_ref().map(|(proof, _)| proof.clone()))
        })
    }
}
