//! Planning a guest: the pure [`Review`], and the checks that need the cluster or the run's other guests.

use crate::resources::guest::planning::model::first_record;
use std::sync::OnceLock;

use pve::{Client, PerKey, Vmid};
use tfplug::{Diagnostic, Diagnostics, Instance, Plan, PlanRequest};

use super::guest_type::GuestType;
use crate::context::Context;
use crate::resources::guest::lookup::source;
use crate::resources::guest::lookup::vmid::TakenVmids;
use crate::resources::guest::planning::model::Proposal;
use crate::resources::guest::planning::review::Review;
use crate::resources::guest::planning::state::vmid_of;
use crate::resources::guest::planning::unsent;
use crate::table::{Origin, Record, Transition};

/// By vmid, the `started` of each guest that this run has planned. The guest's HA resource should agree with it.
#[derive(Default)]
pub struct PlannedPower(PerKey<Vmid, OnceLock<bool>>);

impl PlannedPower {
    pub fn of(&self, vmid: Vmid) -> Option<bool> {
        self.0.get(vmid).get().copied()
    }
}

pub async fn plan(
    model: &dyn GuestType,
    context: &Context,
    mut request: PlanRequest,
    diagnostics: &mut Diagnostics,
) -> Result<Plan, Diagnostic> {
    let attrs = model.spec().attrs;
    let (prior, config) = (&request.prior.value, &mut request.config);
    let mut record =
        if prior.is_null() { first_record(model, config) } else { Record::open(&request.prior.private, attrs, prior)? };
    diagnostics.extend(unsent::leave_out(attrs, &mut record, prior, config));
    let config = &*config;
    let merged = model.merge(&record, prior, config);
    let (mut planned, mut requires_replace) = (merged.value, merged.requires_replace);
    let settings =
        model.settings(&planned, &record.after_apply(attrs, Transition { prior, planned: &planned, config }));
    let user_other_than_root = context.client().ok().filter(|client| !client.is_root_pam()).map(Client::user);
    let review = Review { model, user_other_than_root, record: &record, settings: &settings, prior, config };

    let addresses_may_change = if prior.is_null() {
        if let Some(vmid) = vmid_of(attrs, &planned) {
            context.shared::<TakenVmids>().claim(vmid);
        }
        review.create(&planned, diagnostics)?;
        if let Some(source) = settings.source.as_ref().filter(|_| !config.get("clone").has_unknown()) {
            source::review(context, model.hardware().kind(), source, planned.get("node_name").as_str(), diagnostics)
                .await;
            diagnostics.extend(source::review_sizes(model, context, source, &planned).await);
        }
        true
    } else {
        requires_replace.extend(review.node(&mut planned, diagnostics));
        // A replacement is planned again, as a create.
        !requires_replace.is_empty() || review.update(&planned, diagnostics)?
    };
    let is_managed_power = record.origin != Origin::Imported || !config.get("started").is_null();
    if let Some((vmid, started)) =
        vmid_of(attrs, &planned).zip(planned.get("started").as_bool()).filter(|_| is_managed_power)
    {
        context.shared::<PlannedPower>().0.get(vmid).get_or_init(|| started);
    }
    if planned != *prior {
        context.check_version(attrs, config, diagnostics).await?;
    }
    if prior.is_null() || requires_replace.is_empty() {
        let proposal = Proposal { prior, config, planned: &mut planned, addresses_may_change };
        model.review(context, proposal, diagnostics).await;
    }
    Ok(Plan { planned: Instance { value: planned, private: record.to_bytes() }, requires_replace })
}
