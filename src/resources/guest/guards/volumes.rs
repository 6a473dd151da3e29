//! The second guard: the one authority on who uses a volume. Whatever frees, moves or renames one asks here first.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use pve::guest::{Hold, Reference};
use pve::{Client, Deadline, Guest, PerKey, Vmid, VolumeId};
use tfplug::Diagnostic;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use crate::context::Context;
use crate::report::{self, OrReport};
use crate::resources::guest::lookup::census::{Census, Findings, Search};
use crate::resources::guest::lookup::inventory::Inventory;
use crate::resources::guest::planning::contract::disturbances;
use crate::resources::guest::planning::kinds::volume_in;
use crate::resources::guest::planning::step::refusals;
use crate::resources::guest::planning::step::{Goal, Step};
use crate::table::Keys;

/// How long another guest's call may take to arrive, if the CLI sends both at once.
const ARRIVAL: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Question<'a> {
    /// Where the volumes are. On a storage that is not shared, another node's volume of the same name is another one.
    pub node: &'a str,
    pub volumes: &'a [VolumeId],
    /// The guest whose own use does not count.
    pub asker: Option<Vmid>,
    /// Also about any other volume that bears the asker's vmid, on any storage.
    pub is_about_all: bool,
}

/// A guest that needs a volume.
#[derive(Clone, Debug)]
pub struct User {
    pub vmid: Vmid,
    pub volume: VolumeId,
    pub hold: Hold,
}

#[derive(Default)]
pub struct Usage {
    pub users: Vec<User>,
    /// Why there may be more, as a sentence.
    pub blind_spot: Option<String>,
}

impl Usage {
    /// Refuses a step of this guest if any other is a user. `fate` completes "Proxmox would", as in "delete".
    pub fn refuse_for(&self, guest: &Guest, fate: &str) -> Result<(), Diagnostic> {
        self.users
            .first()
            .map_or(Ok(()), |user| Err(refusal(format!("Another guest uses a disk of {guest}"), fate, user)))
    }
}

impl User {
    /// A sentence on how it holds the volume, which is called `name`, and one on how to end that.
    pub fn explain(&self, name: &dyn fmt::Display) -> String {
        let vmid = self.vmid;
        match &self.hold {
            Hold::Snapshot(snapshot) => {
                format!("Guest {vmid} has {name} in its snapshot {snapshot}. Delete that snapshot first.")
            }
            Hold::UntilRestart => format!("Guest {vmid} has {name} attached until its next start. Restart it first."),
            _ => format!("Guest {vmid} has {name} attached. Detach it there first."),
        }
    }
}

pub async fn usage(context: &Context, client: &Client, question: &Question<'_>) -> pve::Result<Usage> {
    let first = survey(context, client, question).await?;
    if first.users.is_empty() {
        return Ok(first);
    }
    // Nobody is refused on an old answer.
    first.users.iter().for_each(|user| context.shared::<Census>().forget(user.vmid));
    survey(context, client, question).await
}

async fn survey(context: &Context, client: &Client, question: &Question<'_>) -> pve::Result<Usage> {
    let (census, inventory) = (context.shared::<Census>(), context.shared::<Inventory>());
    let mut reaches_other_nodes = question.is_about_all;
    for volume in question.volumes {
        reaches_other_nodes |= inventory.may_be_shared(client, volume.storage()).await;
    }
    let mut owners = BTreeSet::from_iter(question.volumes.iter().map(VolumeId::owner_vmid));
    owners.extend(question.is_about_all.then_some(question.asker));
    let search =
        Search { node: (!reaches_other_nodes).then_some(question.node), asker: question.asker, owners: &owners };
    let (found, sees_all) =
        tokio::join!(census.search(client, &search), inventory.has_privilege(client, "/vms/", "VM.Audit"));
    let Findings { references, blind_spot } = found?;
    let unaudited = || "The login cannot see every guest, since it lacks VM.Audit on /vms.".to_owned();
    let mut usage = Usage { users: Vec::new(), blind_spot: blind_spot.or((sees_all != Some(true)).then(unaudited)) };
    for (other, Reference { volume, hold, .. }) in references {
        let is_asked =
            question.volumes.contains(&volume) || (question.is_about_all && volume.owner_vmid() == question.asker);
        if is_asked && (other.node == question.node || inventory.may_be_shared(client, volume.storage()).await) {
            usage.users.push(User { vmid: other.vmid, volume, hold });
        }
    }
    Ok(usage)
}

/// The guests that this run is changing or destroying, and that may be about to give a volume up.
#[derive(Default)]
pub struct GuestsAtWork(PerKey<Vmid, RwLock<()>>);

/// Holds off the guests that wait for this one, until it ends or waits itself.
pub struct Work {
    lock: Arc<RwLock<()>>,
    held: Option<OwnedRwLockReadGuard<()>>,
}

impl Work {
    pub async fn begin(context: &Context, vmid: Vmid) -> Self {
        let lock = context.shared::<GuestsAtWork>().0.get(vmid);
        Self { held: Some(Arc::clone(&lock).read_owned().await), lock }
    }

    /// The usage, once this run's work on each of the users is over.
    pub async fn settled_usage(
        &mut self,
        context: &Context,
        guest: &Guest,
        question: &Question<'_>,
    ) -> Result<Usage, Diagnostic> {
        let ask = || async {
            let summary = format!("Could not find out who uses the disks of {guest}");
            usage(context, &guest.client, question).await.map_err(|error| report::failure(summary, &error))
        };
        let first = ask().await?;
        if first.users.is_empty() {
            return Ok(first);
        }
        self.held = None;
        tokio::time::sleep(ARRIVAL).await;
        for user in &first.users {
            let lock = context.shared::<GuestsAtWork>().0.get(user.vmid);
            let is_over = || async { Ok(lock.try_write().ok().map(drop)) };
            drop(guest.client.poll(Deadline::after(PATIENCE), "another guest", is_over).await);
        }
        self.held = Some(Arc::clone(&self.lock).read_owned().await);
        ask().await
    }
}

/// `fate` completes "Proxmox would", as in "delete".
pub fn refusal(summary: String, fate: &str, user: &User) -> Diagnostic {
    let detail =
        format!("{} Proxmox would {fate} that volume, so this step was not taken.", user.explain(&user.volume));
    Diagnostic::error(summary, detail)
}

/// The volumes among these that bear the vmid.
pub fn owned_by(vmid: Vmid, volumes: impl IntoIterator<Item = String>) -> Vec<VolumeId> {
    volumes
        .into_iter()
        .filter_map(|volume| VolumeId::parse(&volume).ok())
        .filter(|volume| volume.owner_vmid() == Some(vmid))
        .collect()
}

/// Proxmox would keep the name of a missing volume as a pending change, and give that name to the next new volume.
/// Whatever cannot be looked up is left to Proxmox.
pub async fn refuse_missing(client: &Client, nodes: &[&str], goal: &Goal<'_>) -> Result<(), Diagnostic> {
    for (key, volume) in refusals::volumes_to_attach(goal) {
        let mut is_missing = true;
        for node in nodes {
            is_missing =
                is_missing && matches!(client.storage(node, volume.storage()).look_up(&volume).await, Ok(None));
        }
        if is_missing {
            let detail = format!(
                "{} names it, and nothing was changed. It may have been moved, which renames a volume.",
                key.name()
            );
            return Err(Diagnostic::error(
                format!("There is no volume {volume} on node {}", nodes.join(" or ")),
                detail,
            ));
        }
    }
    Ok(())
}

/// Proxmox would refuse only once the guest is off.
pub async fn refuse_move_of_a_snapshot(guest: &Guest, view: &Keys, steps: &[&Step]) -> Result<(), Diagnostic> {
    let moves = steps.iter().filter(|step| matches!(step, Step::Move { .. })).flat_map(|step| disturbances(view, step));
    let moved = Vec::from_iter(moves.filter_map(|(_, key)| volume_in(view, key)));
    if moved.is_empty() || view.get("parent").is_none() {
        return Ok(());
    }
    let references = guest.references().await.or_report(format!("Could not read {guest}"))?;
    let mut kept = references.into_iter().filter(|reference| matches!(reference.hold, Hold::Snapshot(_)));
    kept.find(|reference| moved.contains(&reference.volume.to_string())).map_or(Ok(()), |reference| {
        let user = User { vmid: guest.vmid, volume: reference.volume, hold: reference.hold };
        Err(Diagnostic::error(format!("A disk of {guest} cannot move"), user.explain(&user.volume)))
    })
}
