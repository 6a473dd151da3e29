//! Creating a guest, from nothing, as a clone or from a backup.

pub mod recipes;
pub mod request;

use self::recipes::Origination;
use super::marker::UNCONFIRMED_NOTE;
use crate::resources::guest::guards::volumes;
use crate::resources::guest::lookup::census::Census;
use crate::resources::guest::planning::contract::facts::Facts;
use crate::resources::guest::planning::extra;
use crate::resources::guest::planning::kinds::volume_in;
use crate::resources::guest::planning::model::first_record;
use crate::resources::guest::planning::state::withheld::Withheld;
use std::time::Duration;

use pve::guest::CreateOptions;
use pve::{Deadline, Guest};
use tfplug::{Change, Diagnostic, Diagnostics, Failure, Instance, Value};

use self::request::{CreateError, CreateRequest, Recipe};
use super::finish::{Ending, finish};
use super::guest_type::{AddressQuery, GuestType};
use super::marker;
use super::reconcile::Reconciler;
use super::replacement::Bequest;
use crate::context::Context;
use crate::report::Arguments;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::lookup::{placement, source, vmid};
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::settings::Settings;
use crate::resources::guest::planning::state::{view_of, vmid_of};
use crate::resources::guest::planning::step::Goal;
use crate::table::{self, Edit, Keys, Origin, Record, Transition, write_only};

const PROTECTION: &str = "protection";
const MOST_RACES: u32 = 20;
/// A node that cannot start tasks at all must not be filled with empty guests.
const MOST_RESERVATIONS: u32 = 2;

pub async fn create(
    model: &dyn GuestType,
    context: &Context,
    mut change: Change,
    diagnostics: &mut Diagnostics,
) -> Result<Instance, Failure> {
    let (attrs, hardware) = (model.spec().attrs, model.hardware());
    let planned = &mut change.planned.value;
    let withheld = Withheld::disclose(planned, &mut Record::open(&change.planned.private, attrs, &Value::Null)?);
    let record = first_record(model, &change.config)
        .after_apply(attrs, Transition { prior: &Value::Null, planned, config: &change.config });
    let settings = model.settings(planned, &record);
    placement::place(model, context, &settings, planned).await?;
    let planned = &change.planned.value;
    let node = planned.get("node_name").as_str().unwrap_or_default();
    let mut creation = Creation { model, context, change: &change, settings: &settings, record, marker: marker::new() };

    let vmid = vmid_of(attrs, planned);
    let bequest = vmid.and_then(|vmid| Bequest::take(context, vmid));
    let (live, description) = match creation.bring_about(node, diagnostics).await {
        Ok(made) => made,
        Err(failure) => {
            diagnostics.extend(bequest.zip(vmid).and_then(|(bequest, vmid)| bequest.lost(vmid)));
            return Err(failure);
        }
    };

    let mut reconciler = Reconciler::new(model, context, &change.config, &settings, live, diagnostics);
    let (edits, mut last_edits) = creation.edits(&mut reconciler, description);
    if settings.source.is_some() {
        let view = &reconciler.live.view;
        let cloned = Key::all_in(view)
            .filter(|key| key.holds_data())
            .filter_map(|key| Some((key.to_string(), volume_in(view, key)?)));
        Facts::edit(&mut creation.record, |facts| facts.cloned = Some(cloned.collect()));
    }
    let mut addresses = Value::Null;
    let mut result = creation.set_up(&mut reconciler, &edits, bequest, &mut addresses).await;
    if result.is_err() || reconciler.diagnostics.iter().any(Diagnostic::is_error) {
        // The CLI will replace it, which protection would forbid.
        last_edits.push(Edit::of_key(PROTECTION, None));
    }

    // From here on the guest is in the state, whatever has happened to it.
    reconciler.live.guest = reconciler.live.guest.uncancellable();
    let unmarked = async {
        if result.is_ok() {
            // A start changes the digest, and replacing our own marker needs none.
            reconciler.live.digest = None;
        } else {
            reconciler.live.reload(hardware).await?;
        }
        reconciler.reconcile(&last_edits).await
    };
    let unmarked = unmarked.await;
    result = result.and(unmarked);
    let change = Transition { prior: &Value::Null, planned: &withheld.hidden_in(planned), config: &change.config };
    let ending =
        Ending { change, record: creation.record, addresses: &addresses, has_nothing_pending: true, outcome: result };
    finish(model, context, reconciler.live, ending).await
}

struct Creation<'a> {
    model: &'a dyn GuestType,
    context: &'a Context,
    change: &'a Change,
    settings: &'a Settings,
    record: Record,
    marker: String,
}

impl<'a> Creation<'a> {
    fn planned(&self) -> &Value {
        &self.change.planned.value
    }

    fn wanted(&self) -> Keys {
        view_of(self.model.spec().attrs, self.planned())
    }

    /// The new guest as it first appears, and the description that the marker displaces.
    async fn bring_about(&self, node: &str, diagnostics: &mut Diagnostics) -> Result<(Live, Option<String>), Failure> {
        let (context, hardware, settings) = (self.context, self.model.hardware(), self.settings);
        let marked = |made: Origination, attempts, limit| {
            (self.request(made.recipe.with_description(&self.marker), &made.node, attempts, limit), made.description)
        };
        let (request, description) = match (&settings.source, &settings.restore) {
            (Some(source), _) => marked(
                recipes::cloning(context, hardware, source, node, &self.wanted()).await?,
                source.attempts,
                settings.timeouts.clone,
            ),
            (_, Some(restore)) => marked(
                recipes::restoring(context, hardware, restore, node, &self.wanted()).await?,
                1,
                settings.backup_timeout,
            ),
            (None, None) => (self.creating(node).await?, None),
        };
        let guest = self.make(&request, node, diagnostics).await?;
        self.context.shared::<Census>().note_made(&guest);
        let gone = || {
            Diagnostic::error(
                format!("{guest} was created, and is gone again"),
                "Someone deleted it at once. Apply again.",
            )
        };
        let found = Live::find(&guest, self.model.hardware()).await.and_then(|live| live.ok_or_else(gone));
        let mut live = found.map_err(|error| self.unconfirmed(&guest, error))?;
        live.set_running(false);
        live.view.put(Key::Pool, request.recipe.pool());
        if let Recipe::Clone { original, .. } = &request.recipe {
            let filled = self.settings.images.iter().filter(|(slot, _)| live.view.get(Key::Disk(**slot)).is_some());
            diagnostics
                .extend(filled.map(|(slot, image)| source::unused_image(Key::Disk(*slot), &image.volume, original)));
        }
        Ok((live, description))
    }

    fn write_only_edits(&self) -> Vec<Edit> {
        write_only::edits(
            self.model.spec().attrs,
            Transition { prior: &Value::Null, planned: self.planned(), config: &self.change.config },
        )
    }

    fn request(&self, recipe: Recipe, node: &str, attempts: u32, limit: Duration) -> CreateRequest<'a> {
        let attrs = self.model.spec().attrs;
        let mut wanted = Keys::default();
        self.model.edits(&Value::Null, self.planned()).iter().for_each(|edit| edit.write(&mut wanted));
        let arguments = Arguments { attrs, config: &self.change.config };
        CreateRequest { recipe, node: node.to_owned(), attempts, deadline: Deadline::after(limit), arguments, wanted }
    }

    async fn creating(&self, node: &str) -> Result<CreateRequest<'a>, Diagnostic> {
        let mut edits = [self.model.edits(&Value::Null, self.planned()), self.write_only_edits()].concat();
        edits.retain(|edit| !["description", PROTECTION].contains(&edit.place.key.as_str()));
        let mut settings = self.model.creation_settings(&self.change.config);
        let nothing = Keys::default();
        let goal = Goal::new(None, &nothing, &edits, &self.settings.images);
        settings.extend(self.model.hardware().creation(&goal)?.iter());
        volumes::refuse_missing(self.context.client()?, &[node], &goal).await?;
        let options =
            CreateOptions { settings, description: Some(self.marker.clone()), pool: self.wanted().remove(Key::Pool) };
        Ok(self.request(Recipe::FromNothing(options), node, 1, self.settings.timeouts.create))
    }

    /// Sends the request, under another vmid if the one that was drawn is lost. `node` is where the guest is to end up.
    async fn make(
        &self,
        request: &CreateRequest<'_>,
        node: &str,
        diagnostics: &mut Diagnostics,
    ) -> Result<Guest, Failure> {
        let (client, kind) = (self.context.client()?, self.model.hardware().kind());
        let fixed = vmid_of(self.model.spec().attrs, self.planned());
        if fixed.is_none() {
            let wanted = self.wanted();
            let name = wanted.get("name").or(wanted.get("hostname"));
            for node in [&request.node, node] {
                marker::warn_of_leftovers(self.context, client, kind, node, name, diagnostics).await;
            }
        }
        let (mut races_lost, mut reservations) = (0, 0);
        loop {
            let vmid = match fixed {
                Some(vmid) => vmid,
                None => vmid::draw(self.context, races_lost).await?,
            };
            let guest = client.guest(kind, &request.node, vmid);
            tracing::debug!("step: make {guest} on {}", guest.node);
            match request.send(&guest, self.model.hardware(), &self.marker, diagnostics).await {
                Ok(()) => return Ok(guest),
                Err(CreateError::Taken(_)) if fixed.is_none() && races_lost < MOST_RACES => races_lost += 1,
                Err(CreateError::LeftReservation(error)) if fixed.is_none() && reservations < MOST_RESERVATIONS => {
                    reservations += 1;
                    let summary = format!("A failed create left {guest} behind, and another vmid is used");
                    diagnostics.push(Diagnostic::warning(summary, error.detail));
                }
                Err(CreateError::Taken(error) | CreateError::LeftReservation(error) | CreateError::Failed(error)) => {
                    return Err(error.into());
                }
                Err(CreateError::Unclear(error)) => return Err(self.unconfirmed(&guest, error)),
            }
        }
    }

    /// A failure that keeps the vmid in the state. The next refresh looks for the marker, and keeps or drops it.
    fn unconfirmed(&self, guest: &Guest, error: Diagnostic) -> Failure {
        let attrs = self.model.spec().attrs;
        let known =
            table::read(attrs, &Keys::from_iter([(Key::Vmid.to_string(), guest.vmid.to_string())]), &Value::Null);
        let mut record = self.record.clone();
        record.notes.insert(UNCONFIRMED_NOTE.to_owned(), self.marker.clone());
        let value = table::settle(attrs, self.planned(), &known);
        Failure::leaving(Instance { value, private: record.to_bytes() }, error)
    }

    /// What is left to do to the new guest, and apart from that what comes last: its description and its protection.
    fn edits(&mut self, reconciler: &mut Reconciler<'_>, description: Option<String>) -> (Vec<Edit>, Vec<Edit>) {
        let attrs = self.model.spec().attrs;
        let mut target = self.planned().clone();
        let mut base = Value::Null;
        let storage = self.settings.source.as_ref().and_then(|source| source.options.storage.as_deref());
        let mut edits = storage.map(|storage| storage_edits(&reconciler.live.view, storage)).unwrap_or_default();
        if self.record.origin == Origin::Cloned {
            let mut clone = reconciler.live.clone();
            clone.view.put("description", description);
            edits.iter().for_each(|edit| edit.write(&mut clone.view));
            base = clone.state(self.model, &Value::Null);
            let fresh = Record::new(Origin::Cloned);
            target = self.model.merge(&fresh, &base, &self.change.config).value;
            self.record = fresh
                .after_apply(attrs, Transition { prior: &base, planned: self.planned(), config: &self.change.config });
            extra::note_inherited(&mut self.record, &clone.view, &base, &target);
        } else {
            reconciler.secrets.extend(self.wanted().iter().map(|(key, text)| (key.to_owned(), text.to_owned())));
        }
        edits.extend(self.model.edits(&base, &target));
        edits.extend(self.write_only_edits().into_iter().filter(|_| self.record.origin == Origin::Cloned));
        edits.retain(|edit| !["description", PROTECTION].contains(&edit.place.key.as_str()));
        edits.push(Edit::of_key(Key::Node, self.planned().get("node_name").as_str()));
        let wanted = view_of(attrs, &target);
        let mut unmark = Edit::of_key("description", wanted.get("description"));
        unmark.attr = table::find(attrs, "description");
        // A type that has no such attribute keeps its template's.
        let is_protected =
            if table::find(attrs, PROTECTION).is_some() { &wanted } else { &reconciler.live.view }.is_on(PROTECTION);
        edits.extend(reconciler.live.view.is_on(PROTECTION).then(|| Edit::of_key(PROTECTION, None)));
        (edits, [unmark].into_iter().chain(is_protected.then(|| Edit::of_key(PROTECTION, Some("1")))).collect())
    }

    async fn set_up(
        &mut self,
        reconciler: &mut Reconciler<'_>,
        edits: &[Edit],
        bequest: Option<Bequest>,
        addresses: &mut Value,
    ) -> Result<(), Diagnostic> {
        let mut configured = reconciler.reconcile(edits).await;
        if let Some(bequest) = bequest {
            let guest = reconciler.live.guest.uncancellable();
            let restored = bequest.restore(self.context, &guest, configured.is_ok(), reconciler.diagnostics).await;
            if restored.is_err() {
                bequest.note_missing_firewall(&mut self.record);
            }
            configured = configured.and(restored);
        }
        configured?;
        if self.settings.restore.is_some() {
            reconciler.diagnostics.extend(recipes::displaced_copies(&reconciler.live));
        }
        let wanted = self.wanted();
        let should_run = wanted.is_on(Key::Started) && !wanted.is_on("template");
        if should_run {
            reconciler.start().await?;
        }
        // A guest that has only just been powered on would not hear a request to shut down.
        *addresses = self.observe(reconciler).await;
        if should_run && self.settings.restarts_after_create {
            reconciler.restart().await?;
            *addresses = self.observe(reconciler).await;
        }
        Ok(())
    }

    async fn observe(&self, reconciler: &mut Reconciler<'_>) -> Value {
        let mut state = self.planned().clone();
        let has_booted = reconciler.live.is_running;
        let query = AddressQuery {
            live: &reconciler.live,
            record: &self.record,
            prior: &Value::Null,
            should_wait: true,
            has_booted,
        };
        self.model.observe(self.context, query, &mut state, reconciler.diagnostics).await;
        state
    }
}

/// Puts a clone's own volumes on the storage asked for, where the clone call could not.
fn storage_edits(view: &Keys, storage: &str) -> Vec<Edit> {
    let volumes = view.iter().filter(|(key, _)| *key != "description" && view.sub(key, "volume").is_some());
    let misplaced = volumes.filter(|(key, _)| view.sub(key, "storage").is_some_and(|other| other != storage));
    misplaced.map(|(key, _)| Edit::of_sub_key(key, "storage", storage)).collect()
}
