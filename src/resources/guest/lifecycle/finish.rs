//! The state that an apply leaves: its plan if it went well, else whatever exists.

use pve::ToParam;
use tfplug::{Diagnostic, Failure, Instance, Value};

use super::guest_type::GuestType;
use crate::context::Context;
use crate::resources::guest::guards::identity::{self, Verdicts};
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::planning::contract::facts::{Facts, Pending};
use crate::resources::guest::planning::contract::impact;
use crate::resources::guest::planning::extra;
use crate::resources::guest::planning::identity::Identity;
use crate::resources::guest::planning::state::UNFINISHED_NOTE;
use crate::table::{self, Pve, Record, Transition};

pub struct Ending<'a> {
    /// With the plan as it was shown.
    pub change: Transition<'a>,
    pub record: Record,
    pub addresses: &'a Value,
    /// Whether the guest is known to have no change that waits for a restart.
    pub has_nothing_pending: bool,
    pub outcome: Result<(), Diagnostic>,
}

pub async fn finish(
    model: &dyn GuestType,
    context: &Context,
    mut live: Live,
    ending: Ending<'_>,
) -> Result<Instance, Failure> {
    let Ending { change: Transition { prior, planned, config }, mut record, addresses, has_nothing_pending, outcome } =
        ending;
    let (attrs, hardware) = (model.spec().attrs, model.hardware());
    let is_current = outcome.is_ok() || live.reload(hardware).await.is_ok();
    identity::note(&live, hardware, &mut record).await;
    live.note_in(&mut record);
    let digest = live.digest.as_ref().filter(|_| has_nothing_pending && outcome.is_ok()).map(ToParam::to_param);
    Facts::edit(&mut record, |facts| facts.pending = Pending { digest, ..Pending::default() });
    if !is_current {
        // A write whose result is unknown may have changed the uuid and the MACs.
        Identity::forget(&mut record);
    }
    context.shared::<Verdicts>().accept(live.guest.vmid, &record, prior.is_null());

    let has_failed_update = outcome.is_err() && !prior.is_null();
    let mut actual = live.state(model, if has_failed_update { prior } else { planned });
    if has_failed_update && !planned.get(extra::NAME).is_null() {
        // A key that the failed apply did write is ours to remove.
        let written = planned.get(extra::NAME).fields().chain(prior.get(extra::NAME).fields());
        actual.set(extra::NAME, Value::object(written.map(|(name, text)| (name, text.clone()))));
        extra::mirror(&live.view, &mut actual);
    }
    for attr in attrs.iter().filter(|attr| attr.is(Pve::Derived)) {
        actual.set(attr.name, addresses.get(attr.name).clone());
    }
    model.note_renames(&mut record, prior, &actual, Some(config));
    let mut value = match &outcome {
        Ok(()) if prior.is_null() => table::settle_new(attrs, planned, &actual),
        Ok(()) => table::settle(attrs, planned, &actual),
        Err(_) => actual,
    };
    if !planned.get(impact::NAME).is_null() {
        value.set(impact::NAME, impact::none());
    }
    if outcome.is_ok() {
        record.notes.remove(UNFINISHED_NOTE);
        super::replacement::forget_missing_firewall(&mut record);
    }
    Facts::edit(&mut record, |facts| {
        facts.backup_storage = value.get("backup_on_destroy").as_text().map(str::to_owned)
    });
    let state = Instance { value, private: record.to_bytes() };
    match outcome {
        Ok(()) => Ok(state),
        Err(error) => Err(Failure::leaving(state, error)),
    }
}
