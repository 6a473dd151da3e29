//! What Proxmox drops together with a vmid, when a guest is replaced.
//!
//! The plan names each thing. If the new guest is planned under the same vmid, the destroy keeps a copy and the create
//! puts it back. Only the destroy of a replacement is told of its successor, so a guest that merely gets the same vmid
//! inherits nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use pve::guest::{Belongings, RuleMembers};
use pve::{Guest, Vmid};
use tfplug::{Diagnostic, Diagnostics};

use crate::context::Context;
use crate::report::{self, OrReport};
use crate::table::Record;

/// In the private data that is planned for a new guest: its vmid, if the plan knows it.
const VMID_NOTE: &str = "planned vmid";
/// Likewise, if the plan has named what its predecessor loses.
const ANNOUNCED_NOTE: &str = "losses announced";

/// In the record of a guest that did not get its predecessor's firewall: the parts of that, a line each.
const FIREWALL_NOTE: &str = "missing firewall";

/// The guests whose replacement this run has planned with warnings that the CLI shows.
#[derive(Default)]
pub struct Announced(Mutex<BTreeSet<Vmid>>);

impl Announced {
    pub fn has(&self, vmid: Vmid) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).contains(&vmid)
    }
}

/// What is to be handed to the guest of each vmid.
#[derive(Default)]
struct Bequests {
    waiting: Mutex<BTreeMap<Vmid, Bequest>>,
    /// Held for each edit of a job or a rule, which guests may share.
    turn: tokio::sync::Mutex<RuleMembers>,
}

pub struct Bequest {
    belongings: Belongings,
    /// Unless the configuration decides it.
    pool: Option<String>,
}

/// The guest that is to be replaced.
pub struct Predecessor<'a> {
    pub guest: &'a Guest,
    pub record: &'a Record,
    pub purges: bool,
}

pub fn note_successor(record: &mut Record, vmid: Option<Vmid>, is_announced: bool) {
    record.notes.extend(vmid.map(|vmid| (VMID_NOTE.to_owned(), vmid.to_string())));
    record.notes.extend(is_announced.then(|| (ANNOUNCED_NOTE.to_owned(), String::new())));
}

/// The error that named the parts was in an earlier run, and this one is about to start the guest without them.
pub fn missing_firewall(guest: &Guest, record: &Record) -> Option<Diagnostic> {
    let detail = format!(
        "It could not be put back, and nothing holds a copy now. A resource makes its own part again. Give the guest \
         the others by hand before you apply, and they are carried over:{}",
        record.notes.get(FIREWALL_NOTE)?
    );
    Some(Diagnostic::warning(format!("{guest} lacks the firewall of the guest that it replaced"), detail))
}

pub fn forget_missing_firewall(record: &mut Record) {
    record.notes.remove(FIREWALL_NOTE);
}

fn lines(names: &[String]) -> String {
    names.iter().map(|name| format!("\n  - {name}")).collect()
}

impl Predecessor<'_> {
    async fn read(&self) -> pve::Result<Bequest> {
        let belongings = self.guest.belongings(self.purges).await?;
        Ok(Bequest { pool: belongings.pool().filter(|_| !self.record.owns("pool_id")).map(str::to_owned), belongings })
    }

    /// Warns in the plan.
    pub async fn announce(&self, context: &Context, keeps_vmid: bool, diagnostics: &mut Diagnostics) {
        context.shared::<Announced>().0.lock().unwrap_or_else(PoisonError::into_inner).insert(self.guest.vmid);
        if self.guest.client.is_down(&self.guest.node).await {
            return;
        }
        match self.read().await {
            Ok(bequest) => diagnostics.extend(bequest.warning(self.guest, keeps_vmid)),
            Err(error) => {
                let failure =
                    report::failure(format!("Could not list what Proxmox drops together with {}", self.guest), &error);
                diagnostics.push(Diagnostic::warning(failure.summary, failure.detail));
            }
        }
    }

    /// Reads, just before the destroy, what the successor is to have. Warns if the plan could not.
    pub async fn gather(
        &self,
        successor: &Record,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Bequest>, Diagnostic> {
        let keeps_vmid = successor.notes.get(VMID_NOTE) == Some(&self.guest.vmid.to_string());
        let is_announced = successor.notes.contains_key(ANNOUNCED_NOTE);
        if is_announced && !keeps_vmid {
            return Ok(None);
        }
        let bequest =
            self.read().await.or_report(format!("Could not list what Proxmox drops together with {}", self.guest))?;
        diagnostics.extend(bequest.warning(self.guest, keeps_vmid).filter(|_| !is_announced));
        Ok(keeps_vmid.then_some(bequest))
    }
}

impl Bequest {
    fn names(&self) -> Vec<String> {
        let pool = self.pool.iter().map(|pool| format!("its place in the pool {pool}"));
        self.belongings.firewall_names().into_iter().chain(pool).chain(self.belongings.membership_names()).collect()
    }

    fn warning(&self, guest: &Guest, keeps_vmid: bool) -> Option<Diagnostic> {
        let (mut kept, mut lost, mut paragraphs) = (self.names(), self.belongings.personal_names(), Vec::new());
        if !keeps_vmid {
            lost.splice(..0, kept.drain(..));
        }
        if !kept.is_empty() {
            paragraphs.push(format!(
                "Proxmox drops these with the guest, and Ferrox puts them back before the new one starts:{}",
                lines(&kept)
            ));
        }
        if !lost.is_empty() {
            let vmid_advice = if keeps_vmid {
                ""
            } else {
                " With a `vm_id` that stays the same, Ferrox puts back all but grants and snapshots."
            };
            paragraphs.push(format!(
                "Proxmox drops these with the guest, and they are not put back:{}\n\nA resource makes its own again in the \
                 next apply, or in this one with `replace_triggered_by` on the guest's `id`.{vmid_advice}",
                lines(&lost)
            ));
        }
        if self.belongings.is_partial() {
            paragraphs.push(
                "The login lacks Sys.Audit on /, so the guest may leave HA and backup jobs without that showing here."
                    .to_owned(),
            );
        }
        (!paragraphs.is_empty()).then(|| {
            Diagnostic::warning(
                format!("Replacing {guest} drops what is filed under its vmid"),
                paragraphs.join("\n\n"),
            )
        })
    }

    pub fn leave(self, context: &Context, vmid: Vmid) {
        context.shared::<Bequests>().waiting.lock().unwrap_or_else(PoisonError::into_inner).insert(vmid, self);
    }

    pub fn take(context: &Context, vmid: Vmid) -> Option<Self> {
        context.shared::<Bequests>().waiting.lock().unwrap_or_else(PoisonError::into_inner).remove(&vmid)
    }

    pub fn note_missing_firewall(&self, record: &mut Record) {
        record.notes.insert(FIREWALL_NOTE.to_owned(), lines(&self.belongings.firewall_names()));
    }

    /// For a successor that could not be made.
    pub fn lost(&self, vmid: Vmid) -> Option<Diagnostic> {
        let names = self.names();
        let detail = format!(
            "They went with the old guest. A resource makes its own again; the others must be made by hand:{}",
            lines(&names)
        );
        (!names.is_empty())
            .then(|| Diagnostic::warning(format!("What was filed under vmid {vmid} could not be put back"), detail))
    }

    /// Fails if the firewall cannot be put back, since the guest must not start without it. HA is only for one that `is_whole`.
    pub async fn restore(
        &self,
        context: &Context,
        guest: &Guest,
        is_whole: bool,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let firewall = match self.belongings.restore_firewall(guest).await {
            Err(_) => self.belongings.restore_firewall(guest).await,
            restored => restored,
        };
        let bequests = context.shared::<Bequests>();
        let mut failures = self
            .belongings
            .restore_memberships(guest, is_whole && firewall.is_ok(), &mut *bequests.turn.lock().await)
            .await;
        if let Some(pool) = &self.pool
            && guest.pool().await.is_ok_and(|own| own.is_none())
        {
            let joined = guest.join_pool(pool, pve::Deadline::after(std::time::Duration::from_secs(60))).await;
            failures.extend(joined.err().map(|error| (format!("its place in the pool {pool}"), error)));
        }
        if !failures.is_empty() {
            let causes = Vec::from_iter(failures.iter().map(|(name, error)| format!("{name}: {error}")));
            let detail = format!(
                "A resource makes its own again in the next apply; the others must be made by hand:{}",
                lines(&causes)
            );
            diagnostics.push(Diagnostic::warning(format!("{guest} did not get all that its predecessor had"), detail));
        }
        firewall.map_err(|error| {
            let mut failure = report::failure(format!("Could not put back the firewall of {guest}"), &error);
            failure.detail += &format!(
                "\n\nThe guest was not started. Its predecessor had:{}",
                lines(&self.belongings.firewall_names())
            );
            failure
        })
    }
}
