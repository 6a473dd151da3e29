//! Planning a guest: the merge, where it lives, and what the user should know before the apply.

use tfplug::{Diagnostic, Diagnostics, Instance, Path, Plan, PlanRequest, Value};

use super::live::{node_of, view_of, vmid_of};
use super::model::{Model, NODE, Proposal, STARTED};
use super::reconcile::restart_forbidden;
use super::settings::Settings;
use super::source;
use super::step::Goal;
use super::unsent;
use super::update::RESTART_OWED_NOTE;
use crate::provider::Context;
use crate::table::{Edit, Keys, MASK, Origin, Record, Slots, Start, write_only_edits};

/// What an update will do. The plan and the apply both work it out from the two states, and so agree.
pub struct Intent {
    pub before: Keys,
    pub edits: Vec<Edit>,
    /// `None` leaves the power as it is.
    pub ends_running: Option<bool>,
    /// The keys that a running guest might take only at a restart.
    pub restart_causes: Vec<String>,
    pub changes_networking: bool,
    is_restart_allowed: bool,
}

impl Intent {
    pub fn new(model: &dyn Model, record: &Record, settings: &Settings, [prior, planned, config]: [&Value; 3]) -> Self {
        let hardware = model.hardware();
        let mut before = view_of(model.spec().attrs, prior);
        before.set(NODE, node_of(prior, record));
        let mut edits = model.edits(prior, planned);
        edits.extend(write_only_edits(model.spec().attrs, prior, planned, config));
        // The first update after an import only records a password: the guest has had it all along.
        edits.retain(|edit| record.is_applied || edit.text.is_none() || before.get(&edit.place.key) != Some(MASK));
        let node = planned.get("node_name");
        if settings.migrates && node != prior.get("node_name") && node.as_str() != before.get(NODE) {
            edits.push(Edit::of_key(NODE, node.as_str().or(Some("(known after apply)"))));
        }

        let edit_of = |key: &str| edits.iter().find(|edit| edit.place.key == key && !edit.is_unknown());
        let is_template = edit_of("template").map_or(before.is_on("template"), |edit| edit.text.is_some());
        let ends_running =
            if is_template { Some(false) } else { edit_of(STARTED).map(|edit| edit.text.as_deref() == Some("1")) };
        let changes = || edits.iter().filter(|edit| edit.is_change());
        let mut restart_causes: Vec<String> = changes()
            .filter(|edit| hardware.may_need_restart(&before, edit))
            .map(|edit| edit.place.key.rsplit('/').next().unwrap_or_default().to_owned())
            .chain(record.notes.get(RESTART_OWED_NOTE).cloned())
            .collect();
        restart_causes.sort();
        restart_causes.dedup();
        let changes_networking = changes().any(|edit| hardware.affects_addresses(edit));
        Self {
            before,
            edits,
            ends_running,
            restart_causes,
            changes_networking,
            is_restart_allowed: settings.may_restart,
        }
    }

    pub fn may_restart(&self) -> bool {
        self.is_restart_allowed && !self.restart_causes.is_empty()
    }
}

/// What a configuration is laid over; `base` is null for a guest that does not exist yet.
pub fn start<'a>(record: &Record, base: &'a Value) -> Start<'a> {
    match (base.is_null(), record.origin) {
        (false, _) => Start::State(base),
        (true, Origin::Cloned) => Start::Template,
        (true, _) => Start::Nothing,
    }
}

pub fn first_record(model: &dyn Model, config: &Value) -> Record {
    let is_clone = model.settings(config, &Record::default()).source.is_some();
    Record::new(if is_clone { Origin::Cloned } else { Origin::Created })
}

pub async fn plan(
    model: &dyn Model,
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
    let settings = model.settings(&planned, &record.after_apply(attrs, config, prior, &planned));
    let planning = Planning { model, context, record: &record, settings: &settings, prior, config };

    let addresses_may_change = if prior.is_null() {
        planning.review_create(&planned, diagnostics)?;
        if let Some(source) = settings.source.as_ref().filter(|_| !config.get("clone").has_unknown()) {
            source::review(context, model.hardware().kind(), source, planned.get("node_name").as_str(), diagnostics)
                .await;
            diagnostics.extend(source::review_sizes(model, context, source, &planned).await);
        }
        true
    } else {
        requires_replace.extend(planning.review_node(&mut planned, diagnostics));
        // A replacement is planned again, as a create.
        !requires_replace.is_empty() || planning.review_update(&planned, diagnostics)?
    };
    let is_managed_power = record.origin != Origin::Imported || !config.get("started").is_null();
    if let Some((vmid, started)) =
        vmid_of(attrs, &planned).zip(planned.get("started").as_bool()).filter(|_| is_managed_power)
    {
        context.guests.planned_power.get(vmid).get_or_init(|| started);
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

struct Planning<'a> {
    model: &'a dyn Model,
    context: &'a Context,
    record: &'a Record,
    settings: &'a Settings,
    prior: &'a Value,
    config: &'a Value,
}

impl Planning<'_> {
    fn vmid(&self) -> u32 {
        vmid_of(self.model.spec().attrs, self.prior).unwrap_or_default()
    }

    fn name(&self) -> String {
        format!("{} {}", self.model.hardware().kind(), self.vmid())
    }

    fn review_create(&self, planned: &Value, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
        if let Some(vmid) = vmid_of(self.model.spec().attrs, planned) {
            self.context.guests.vmids.claim(vmid);
        }
        let edits = self.model.edits(&Value::Null, planned);
        self.warn_of_root_only(&edits, diagnostics);
        match &self.settings.source {
            Some(source) if !source.is_full && source.storage.is_some() => Err(Diagnostic::error(
                "A linked clone cannot choose its storage",
                "It stays beside its template's disks. Make a full clone, or leave the storage out.",
            )
            .at("clone")),
            None if !self.config.has_unknown() => {
                self.model.hardware().creation(&Goal::new(0, &Keys::default(), &edits, &self.settings.images)).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// The state keeps the configured node, so that a guest which HA moved is no change.
    fn review_node(&self, planned: &mut Value, diagnostics: &mut Diagnostics) -> Option<Path> {
        if self.config.get("node_name").as_text().is_none() && !self.config.get("node_name").is_unknown() {
            self.review_allowed_nodes(planned, diagnostics);
            return None;
        }
        let (actual, wanted) = (node_of(self.prior, self.record), planned.get("node_name"));
        let is_edited = wanted != self.prior.get("node_name");
        if wanted.as_str() == Some(actual) || (is_edited && self.settings.migrates) {
            return None;
        }
        // Right after an import, a difference is no edit: the guest had moved before.
        if is_edited && (self.record.is_applied || self.record.is_from_bpg) {
            return Some("node_name".into());
        }
        let wanted = wanted.as_str().unwrap_or("another node");
        let detail = format!("It is managed where it is, and not moved. Set `node_name = \"{actual}\"` to say so.");
        let summary = format!("{} is on node {actual}, not on {wanted}", self.name());
        diagnostics.push(Diagnostic::warning(summary, detail).at("node_name"));
        None
    }

    /// A guest moves only if `migrate` is set and an edit of the list has ruled its node out.
    fn review_allowed_nodes(&self, planned: &mut Value, diagnostics: &mut Diagnostics) {
        let (actual, allowed) = (node_of(self.prior, self.record), self.config.get("allowed_nodes"));
        if allowed.items().contains(&actual.into()) {
            return;
        }
        if self.settings.migrates && planned.get("allowed_nodes") != self.prior.get("allowed_nodes") {
            planned.set("node_name", Value::Unknown);
        } else if !allowed.has_unknown() {
            let summary = format!("{} is on node {actual}, which `allowed_nodes` leaves out", self.name());
            let detail = "It is managed where it is. With `migrate = true`, a change of the list moves it.";
            diagnostics.push(Diagnostic::warning(summary, detail).at("allowed_nodes"));
        }
    }

    /// Tells whether the addresses may change.
    fn review_update(&self, planned: &Value, diagnostics: &mut Diagnostics) -> Result<bool, Diagnostic> {
        self.warn_of_unlisted_devices(planned, diagnostics);
        if planned == self.prior && !self.record.notes.contains_key(RESTART_OWED_NOTE) {
            return Ok(false);
        }
        let hardware = self.model.hardware();
        let intent = Intent::new(self.model, self.record, self.settings, [self.prior, planned, self.config]);
        self.warn_of_root_only(&intent.edits, diagnostics);
        let goal = Goal::new(self.vmid(), &intent.before, &intent.edits, &self.settings.images);
        let steps = match goal.steps(hardware) {
            // What looks wrong may only be incomplete.
            Err(_) if intent.edits.iter().any(|edit| edit.is_unknown() && edit.place.sub_key == Some("storage")) => {
                Vec::new()
            }
            steps => steps?,
        };
        let was_running = intent.before.is_on(STARTED) && !intent.before.is_on("template");
        let power_may_change = intent.ends_running.is_some_and(|ends_running| ends_running != was_running)
            || intent.edits.iter().any(|edit| edit.is_unknown() && ["template", STARTED].contains(&&*edit.place.key));
        if !was_running || intent.ends_running == Some(false) {
            return Ok(power_may_change || intent.changes_networking);
        }
        let (name, causes) = (self.name(), intent.restart_causes.join(", "));
        let power_off = goal.needs_power_off(hardware, &steps);
        match &power_off {
            Some(reason) if !self.settings.may_restart => return Err(restart_forbidden(&name, reason)),
            Some(reason) => diagnostics
                .push(Diagnostic::warning(format!("{name} will be restarted"), format!("That is because {reason}."))),
            None if intent.may_restart() => diagnostics.push(Diagnostic::warning(
                format!("{name} will be restarted"),
                format!("The restart is left out if Proxmox can change {causes} in the running guest."),
            )),
            None => {}
        }
        Ok(power_may_change || intent.changes_networking || intent.may_restart() || power_off.is_some())
    }

    fn warn_of_root_only(&self, edits: &[Edit], diagnostics: &mut Diagnostics) {
        let Some(client) = self.context.client().ok().filter(|client| !client.is_root_pam()) else { return };
        let hardware = self.model.hardware();
        let root_only =
            edits.iter().filter(|edit| edit.is_change() && !edit.is_unknown() && hardware.is_root_only(edit));
        for edit in root_only {
            let key = edit.place.key.rsplit('/').next().unwrap_or_default();
            let refuser = match edit.place.sub_key {
                Some("romfile") => "That is for its `rom_file`. Proxmox VE 9.2, like late updates of 8.4,",
                _ => "Proxmox",
            };
            let detail = format!(
                "{refuser} will refuse it from {}, and from root's API tokens too. Log in with `username = \"root@pam\"` \
                 and its password, or set it on a template and clone that.",
                client.user()
            );
            diagnostics.push(Diagnostic::warning(format!("Only root@pam may change `{key}`"), detail));
        }
    }

    fn warn_of_unlisted_devices(&self, planned: &Value, diagnostics: &mut Diagnostics) {
        if self.record.origin != Origin::Imported || self.record.is_applied {
            return;
        }
        for attr in self.model.spec().attrs {
            let Some(group) = attr.group().filter(|group| matches!(group.slots, Slots::Named(_) | Slots::Numbered(_)))
            else {
                continue;
            };
            let written = self.config.get(attr.name);
            let others = group.entries(planned.get(attr.name)).into_iter();
            let others = others.filter(|(name, entry)| group.entry(written, name).is_null() && !group.is_void(entry));
            let slots = others.filter_map(|(name, _)| group.own_slot(&name));
            let slots: Vec<String> =
                slots.map(|slot| slot.split_once('/').map_or(&*slot, |(_, name)| name).to_owned()).collect();
            if !slots.is_empty() && !group.entries(written).is_empty() {
                let summary =
                    format!("{} has {}, which no `{}` block describes", self.name(), slots.join(", "), attr.name);
                let detail = "That is left alone. To manage it, add a block; to be rid of it, remove it in Proxmox, \
                              under the guest's hardware or resources.";
                diagnostics.push(Diagnostic::warning(summary, detail).at(attr.name));
            }
        }
    }
}
