//! Planning a guest: the pure [`Review`], and the checks that need the cluster or the run's other guests.

use std::sync::OnceLock;

use pve::{Client, PerKey, Vmid, VolumeId};
use tfplug::{Diagnostic, Diagnostics, Instance, Plan, PlanRequest, Value};

use super::destroy;
use super::guest_type::GuestType;
use super::marker::MARKER;
use super::replacement::{self, Announced, Predecessor};
use crate::context::Context;
use crate::resources::guest::guards::identity::{Verdict, Verdicts};
use crate::resources::guest::guards::release::{Detachment, PlannedDetachments};
use crate::resources::guest::lookup::live::address_of;
use crate::resources::guest::lookup::vmid::TakenVmids;
use crate::resources::guest::planning::contract::facts::Facts;
use crate::resources::guest::planning::contract::{Disturbance, impact};
use crate::resources::guest::planning::identity;
use crate::resources::guest::planning::kinds::volume_in;
use crate::resources::guest::planning::model::{Proposal, as_if_new, first_record};
use crate::resources::guest::planning::review::{Outlook, Review};
use crate::resources::guest::planning::review::{safeguards, unsent};
use crate::resources::guest::planning::rollout::rebuild::Rebuild;
use crate::resources::guest::planning::safeguards::refuse_skipped;
use crate::resources::guest::planning::settings::Settings;
use crate::resources::guest::planning::sizes;
use crate::resources::guest::planning::state::withheld::Withheld;
use crate::resources::guest::planning::state::{UNFINISHED_NOTE, from_bpg, password, record_of, vmid_of};
use crate::resources::guest::preflight::{Occasion, Preflight};
use crate::table::{self, Origin, Record, Transition};
use crate::upcoming::{Thing, Upcoming};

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
    request: PlanRequest,
    diagnostics: &mut Diagnostics,
) -> Result<Plan, Diagnostic> {
    let (attrs, PlanRequest { prior, mut config }) = (model.spec().attrs, request);
    let mut record = if prior.value.is_null() { first_record(model, &config) } else { record_of(attrs, &prior)? };
    let Instance { value: prior, private } = prior;
    diagnostics.extend(unsent::leave_out(attrs, &mut record, &prior, &mut config));
    diagnostics.extend(from_bpg::disown_unnamed_disks(&mut record, &prior, &config));
    sizes::spell_as_in_state(&record, &prior, &mut config);
    Rebuild::note(None, &mut record);
    let planner = Planner { model, context, prior: &prior, config: &config };
    let unsent_password = password::taken_on_trust(&record, &prior, &config);
    let (planned, requires_replace) = if prior.is_null() {
        // The CLI plans a replacement a second time, as a create that has the old private data.
        let predecessor = (!private.is_empty()).then(|| Record::open(&private, attrs, &Value::Null)).transpose()?;
        (planner.create(&mut record, predecessor.as_ref(), diagnostics).await?, Vec::new())
    } else {
        planner.update(&mut record, diagnostics).await?
    };

    diagnostics.extend(unsent_password.filter(|_| planned != prior && requires_replace.is_empty()));

    let is_managed_power = record.origin != Origin::Imported || !config.get("started").is_null();
    if let Some((vmid, started)) =
        vmid_of(attrs, &planned).zip(planned.get("started").as_bool()).filter(|_| is_managed_power)
    {
        context.shared::<PlannedPower>().0.get(vmid).get_or_init(|| started);
    }
    if planned != prior {
        context.check_version(attrs, &config, diagnostics).await?;
        planner.announce(&planned);
    }
    Ok(Plan { planned: Instance { value: planned, private: record.to_bytes() }, requires_replace })
}

struct Planner<'a> {
    model: &'a dyn GuestType,
    context: &'a Context,
    prior: &'a Value,
    config: &'a Value,
}

impl Planner<'_> {
    fn vmid_in(&self, state: &Value) -> Option<Vmid> {
        vmid_of(self.model.spec().attrs, state)
    }

    fn settings(&self, record: &Record, prior: &Value, planned: &Value) -> Settings {
        self.model.settings(
            planned,
            &record.after_apply(self.model.spec().attrs, Transition { prior, planned, config: self.config }),
        )
    }

    fn review<'a>(&'a self, record: &'a Record, settings: &'a Settings) -> Review<'a> {
        let user_other_than_root =
            self.context.client().ok().filter(|client| !client.writes_guests_as_root()).map(Client::user);
        let is_strict = self.context.behaviour.preflight == Some(tfplug::Severity::Error);
        Review {
            model: self.model,
            user_other_than_root,
            is_strict,
            may_a_disk_grow: self.context.shared::<Upcoming>().includes(Thing::Disk, None, None),
            record,
            settings,
            prior: self.prior,
            config: self.config,
        }
    }

    fn preflight<'a>(&'a self, settings: &'a Settings, occasion: Occasion) -> Preflight<'a> {
        Preflight { model: self.model, context: self.context, config: self.config, settings, occasion }
    }

    async fn create(
        &self,
        record: &mut Record,
        predecessor: Option<&Record>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Value, Diagnostic> {
        let Self { model, context, prior, config } = *self;
        let mut planned = model.merge(record, prior, config).value;
        let (settings, vmid) = (self.settings(record, prior, &planned), self.vmid_in(&planned));
        if let Some(vmid) = vmid {
            context.shared::<TakenVmids>().claim(vmid);
            // The destroy of a tainted guest gets no private data, and so knows less than its refresh did.
            if let Some(Verdict::Stranger(guest)) = context.shared::<Verdicts>().of(vmid) {
                return Err(identity::stranger(&guest, &destroy::cure_for_a_stranger(&guest)));
            }
        }
        let facts = predecessor.map(Facts::of);
        let replaced = facts.as_ref().and_then(|facts| facts.vmid).map(Vmid::new);
        self.review(record, &settings).create(&planned, replaced, diagnostics)?;
        let is_announced = replaced.is_some_and(|replaced| context.shared::<Announced>().has(replaced));
        if let Some((replaced, facts)) = replaced.zip(facts) {
            let name = format!("{} {replaced}", model.hardware().kind());
            if facts.is_protected {
                return Err(destroy::protected(name));
            }
            safeguards::refuse_backup_set_too_late(&name, facts.backup_storage.as_deref(), config)?;
            if facts.backup_storage.is_some() {
                refuse_skipped(&name, &facts.skipped_by_backup)?;
            }
        }
        if !is_announced {
            let occasion =
                if predecessor.is_some() { Occasion::ForcedReplace(replaced.or(vmid)) } else { Occasion::Create };
            self.preflight(&settings, occasion).check_new(&planned, diagnostics).await;
        }
        model
            .review(context, Proposal { prior, config, planned: &mut planned, addresses_may_change: true }, diagnostics)
            .await;
        planned.set(impact::NAME, impact::none());
        Withheld::withhold(&model.open_leaves(&planned, &|_| false), &mut planned, record);
        replacement::note_successor(record, vmid, is_announced);
        Ok(planned)
    }

    async fn update(
        &self,
        record: &mut Record,
        diagnostics: &mut Diagnostics,
    ) -> Result<(Value, Vec<tfplug::Path>), Diagnostic> {
        let Self { model, context, prior, config } = *self;
        let has_marker = |state: &Value| state.get("description").as_str().is_some_and(|text| text.contains(MARKER));
        if record.origin == Origin::Imported && !record.is_applied && has_marker(prior) {
            record.origin = first_record(model, config).origin;
            record.notes.insert(UNFINISHED_NOTE.to_owned(), String::new());
        }
        let table::Planned { value: mut planned, mut requires_replace } = model.merge(record, prior, config);
        if record.notes.contains_key(UNFINISHED_NOTE) && has_marker(&planned) {
            planned.set(
                "description",
                table::find(model.spec().attrs, "description").map(table::Attr::default_value).unwrap_or_default(),
            );
        }
        // After a lost record, the table would leave the block in force.
        if config.get("rollout") == &Value::List(Vec::new()) && !prior.get("rollout").items().is_empty() {
            planned.set("rollout", Value::List(Vec::new()));
        }
        let settings = self.settings(record, prior, &planned);
        requires_replace.extend(self.review(record, &settings).node(&mut planned, diagnostics));
        let change = Transition { prior, planned: &planned, config };
        if let Some(rebuild) = Rebuild::instead_of(&requires_replace, model, record, change)? {
            Rebuild::note(Some(&rebuild), record);
            requires_replace.clear();
        }
        if !requires_replace.is_empty() {
            self.replace(record, diagnostics).await?;
            return Ok((planned, requires_replace));
        }

        Rebuild::record_sources(model, record, config, &mut planned);
        let Outlook { addresses_may_change, contract, intent } =
            self.review(record, &settings).update(&mut planned, diagnostics)?;
        let (vmid, detached) = (self.vmid_in(prior), contract.volumes_for(Disturbance::Detach));
        let undecided = planned.get(impact::NAME).is_unknown().then_some(None);
        self.note_detachment(Detachment::Of(
            detached.map(|volume| volume.map(str::to_owned)).chain(undecided).collect(),
        ));
        model
            .review(context, Proposal { prior, config, planned: &mut planned, addresses_may_change }, diagnostics)
            .await;
        if let Some(intent) = intent {
            let preflight = self.preflight(&settings, Occasion::Update);
            preflight.check_update(&intent.goal(vmid, &settings), contract.may_restart, diagnostics).await;
            if let Ok(guest) = context.client().and_then(|client| address_of(client, model, prior, record)) {
                preflight.check_safeguards(&guest, &intent, &contract, diagnostics).await;
            }
            if contract.rebuild.is_some() {
                self.check_source(diagnostics).await;
            }
            let is_rebuilt = |volume: &str| {
                let mut keys = contract.rebuild.iter().flat_map(Rebuild::keys);
                keys.any(|key| {
                    [&intent.before, &intent.goal(vmid, &settings).wanted]
                        .iter()
                        .any(|view| volume_in(view, key).as_deref() == Some(volume))
                })
            };
            let is_renamed = |volume: &str| {
                let is_local = |volume: &VolumeId| intent.facts.surroundings.is_shared(volume.storage()) != Some(true);
                let is_moved = |volume: VolumeId| {
                    (contract.may_migrate && is_local(&volume) && volume.owner_vmid() == vmid)
                        || intent.may_become_a_template()
                };
                VolumeId::parse(volume).is_ok_and(is_moved) || is_rebuilt(volume)
            };
            let mut leaves = model.open_leaves(&planned, &is_renamed);
            leaves.extend(contract.rebuild.iter().flat_map(|rebuild| rebuild.open_sizes(&planned, config)));
            Withheld::withhold(&leaves, &mut planned, record);
        }
        Ok((planned, requires_replace))
    }

    /// A rebuild needs what a new guest would.
    async fn check_source(&self, diagnostics: &mut Diagnostics) {
        let (planned, settings) = as_if_new(self.model, self.config);
        self.preflight(&settings, Occasion::Rebuild).check_new(&planned, diagnostics).await;
    }

    /// The CLI shows no warning from its second call, so all that can be said of the new guest is said here.
    async fn replace(&self, record: &Record, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
        let Self { model, context, prior, config } = *self;
        if let Some(vmid) = self.vmid_in(prior) {
            safeguards::refuse_backup_set_too_late(
                &format!("{} {vmid}", model.hardware().kind()),
                prior.get("backup_on_destroy").as_text(),
                config,
            )?;
        }
        destroy::plan(model, context, prior, record, diagnostics)?;
        let (fresh, new) = (first_record(model, config), Planner { prior: &Value::Null, ..*self });
        let (mut planned, settings) = as_if_new(model, config);
        new.review(&fresh, &settings).create(&planned, self.vmid_in(prior), diagnostics)?;
        self.preflight(&settings, Occasion::Replace(self.vmid_in(prior))).check_new(&planned, diagnostics).await;
        model
            .review(
                context,
                Proposal { prior: &Value::Null, config, planned: &mut planned, addresses_may_change: true },
                diagnostics,
            )
            .await;
        if let Ok(client) = context.client() {
            let guest = &address_of(client, model, prior, record)?;
            let predecessor = Predecessor { guest, record, purges: model.settings(prior, record).purges_on_destroy };
            predecessor.announce(context, self.vmid_in(&planned) == Some(guest.vmid), diagnostics).await;
        }
        Ok(())
    }

    fn note_detachment(&self, detachment: Detachment) {
        if let Some(vmid) = self.vmid_in(self.prior) {
            self.context.shared::<PlannedDetachments>().note(vmid, detachment);
        }
    }

    /// Others may be cloned from it.
    fn announce(&self, planned: &Value) {
        let upcoming = self.context.shared::<Upcoming>();
        if let Some(vmid) = self.vmid_in(planned) {
            upcoming.announce(Thing::Guest, &vmid.to_string().into(), &Value::Null);
        }
        if planned.get("template").is_true() || planned.get("template").is_unknown() {
            upcoming.announce(
                Thing::Template,
                planned.get("name").or(planned.at("initialization.hostname")),
                &Value::Null,
            );
        }
    }
}
