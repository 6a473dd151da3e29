//! A block that comes back while the removal of its volume still waits for a restart.
//!
//! The config shows such a volume as gone, so the block would get a blank one in the place of the guest's data.

use pve::Deadline;
use tfplug::Diagnostic;

use super::reconcile::Reconciler;
use crate::report::OrReport;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::volume_in;
use crate::resources::guest::planning::step::Goal;
use crate::resources::guest::planning::step::refusals;
use crate::table::Edit;

pub async fn take_back_removals(reconciler: &mut Reconciler<'_>, edits: &[Edit]) -> Result<(), Diagnostic> {
    let (guest, view) = (reconciler.live.guest.clone(), reconciler.live.view.clone());
    let goal = Goal::new(Some(guest.vmid), &view, edits, &reconciler.settings.images);
    let mut added =
        Vec::from_iter(Key::all_in(&goal.wanted).filter(|key| key.holds_data() && view.get(*key).is_none()));
    if added.is_empty() {
        return Ok(());
    }
    let going = guest.superseded_values().await.or_report(format!("Could not read the pending changes of {guest}"))?;
    let (going, named) = (reconciler.hardware.expand(&going), refusals::volumes_to_attach(&goal));
    added.retain(|key| {
        let wants_another = |old: &String| named.iter().any(|(other, new)| other == key && new.to_string() != *old);
        Key::named(&view, &key.name_in(&going)).is_none()
            && volume_in(&going, *key).is_some_and(|old| !wants_another(&old))
    });
    if added.is_empty() {
        return Ok(());
    }
    let mut keys = Vec::from_iter(added.iter().map(|key| key.name_in(&going)));
    // Proxmox took the disk out of the boot order too.
    let order = going.sub("boot", "order").unwrap_or_default();
    if order.split(';').any(|device| keys.iter().any(|key| key == device)) && !goal.changes(Key::Setting("boot")) {
        keys.push("boot".to_owned());
    }
    let reverted =
        guest.revert(&keys, reconciler.live.digest.as_ref(), Deadline::after(reconciler.settings.timeouts.configure));
    reverted.await.or_report(format!("Could not take back the removal of {} from {guest}", keys.join(", ")))?;
    reconciler.live.reload(reconciler.hardware).await?;
    for key in added {
        reconciler.guards.iter_mut().for_each(|guards| guards.contract.expect(key, &going));
        let detail = "Its removal was still waiting for a restart, and was taken back. For an empty volume, restart the \
                      guest between removing the block and adding it.";
        reconciler.diagnostics.push(Diagnostic::warning(format!("{} of {guest} keeps its data", key.name()), detail));
    }
    Ok(())
}
