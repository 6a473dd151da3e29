//! Growing a lasting disk. Proxmox resizes a volume only through a VM that has it attached.

use std::cmp::Ordering;
use std::time::Duration;

use pve::guest::{CreateOptions, GuestKind, Hold};
use pve::{Deadline, Error, Guest, Params, Size, Slot};
use tfplug::Diagnostic;

use super::{usage, volume};
use crate::engine::{Draft, Target};
use crate::resources::guest::guards::volumes::User;
use crate::resources::guest::lifecycle::create::request::Recipe;
use crate::resources::guest::lifecycle::scratch::{self, Scratch};
use crate::resources::guest::lookup::census::Census;
use crate::resources::guest::lookup::{by_vmid, vmid};
use crate::resources::guest::planning::rollout::turn::volume_of;
use crate::resources::guest::planning::sizes::size_of;
use crate::resources::guest::vm::Qemu;
use crate::table::Keys;

const TIMEOUT: Duration = Duration::from_secs(1800);

/// How the planned size compares with the present one, where the disk is kept.
pub fn change(draft: &Draft<'_>) -> Option<Ordering> {
    let (old, new) = size_of(draft.prior.get("size")).zip(size_of(draft.planned.get("size")))?;
    draft.requires_replace.is_empty().then(|| new.cmp(&old))
}

/// The VM to grow it through. That must be the one that runs, or QEMU would not learn of the new size.
pub async fn handler(target: &Target<'_>, users: &[User]) -> pve::Result<Option<Guest>> {
    let (mut running, mut stopped) = (None::<Guest>, None);
    for user in users.iter().filter(|user| !matches!(user.hold, Hold::Snapshot(_))) {
        let guest = by_vmid::get(&target.client, user.vmid).await?;
        if guest.kind == GuestKind::Container || user.hold != Hold::Attached {
            let advice = user.explain(&"it");
            return Err(Error::Invalid(format!(
                "Proxmox grows this volume only through a VM that keeps it attached. {}",
                advice.trim_end_matches('.')
            )));
        }
        if !guest.status().await?.is_running() {
            stopped = Some(guest);
        } else if let Some(other) = running.replace(guest).filter(|other| other.vmid != user.vmid) {
            return Err(Error::Invalid(format!(
                "{other} and VM {} both run with it, and only one would learn of the new size. Shut one down",
                user.vmid
            )));
        }
    }
    Ok(running.or(stopped))
}

pub async fn grow(target: &Target<'_>, size: Size) -> pve::Result<()> {
    let (volume, usage) = (volume(target)?.to_string(), usage(target).await?);
    let scratch = Scratch {
        context: target.context,
        hardware: &Qemu,
        purpose: format!("It holds {volume} while that grows."),
        timeout: TIMEOUT,
    };
    let vm = match (handler(target, &usage.users).await?, usage.blind_spot) {
        (Some(vm), _) => vm,
        (None, Some(blind_spot)) => {
            return Err(Error::Invalid(format!("{blind_spot} So it is not known whether a VM runs with the disk")));
        }
        (None, None) => hold_in(&scratch, target.text("node_name"), &volume).await.map_err(in_words)?,
    };
    let grown = async {
        let config = vm.read_config().await?;
        let keys = Keys::from_json(config.as_json());
        let slot =
            keys.iter().filter(|(_, text)| volume_of(text) == volume).find_map(|(key, _)| key.parse::<Slot>().ok());
        let slot = slot.ok_or_else(|| Error::Invalid(format!("{vm} has just given up the disk. Apply again")))?;
        tracing::debug!("step: grow {volume} to {size} through {vm}");
        vm.resize(slot, size, config.digest().as_ref(), Deadline::after(TIMEOUT)).await.map(drop)
    };
    let grown = grown.await;
    // The VM may also be one that a killed run has left.
    scratch.discard(&target.client.uncancellable(), vm.vmid).await.map_err(in_words)?;
    grown
}

async fn hold_in(scratch: &Scratch<'_>, node: &str, volume: &str) -> Result<Guest, Diagnostic> {
    let settings = Params::new().with("name", scratch::NAME).with("scsi0", volume);
    let recipe = Recipe::FromNothing(CreateOptions { settings, description: None, pool: None });
    for _ in 0..scratch::MOST_RACES {
        if let Some(live) = scratch.make(vmid::draw_scratch(scratch.context), node, &recipe, 1).await? {
            scratch.context.shared::<Census>().note_made(&live.guest);
            return Ok(live.guest);
        }
    }
    Err(scratch::no_free_vmid())
}

fn in_words(failure: Diagnostic) -> Error {
    Error::Invalid(format!("{}. {}", failure.summary, failure.detail))
}
