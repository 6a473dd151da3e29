//! Creating a guest, from nothing or as a clone.

use pve::guest::{Guest, GuestKind};
use pve::{Deadline, VolumeId, path};
use tfplug::{Change, Diagnostic, Diagnostics, Failure, Instance, Value};

use super::birth::{self, Birth, Miscarriage, UNCONFIRMED_NOTE};
use super::live::{Live, view_of, vmid_of};
use super::model::{Look, Model, NODE, POOL, STARTED, VMID};
use super::reconcile::Run;
use super::settings::{Settings, Source};
use super::step::Goal;
use super::update::finish;
use super::{placement, plan, source, vmid};
use crate::provider::Context;
use crate::report::OrReport;
use crate::table::{self, Edit, Keys, Origin, Record};

const MOST_RACES: u32 = 20;
/// A node that cannot start tasks at all must not be filled with empty guests.
const MOST_HUSKS: u32 = 2;

pub async fn create(
    model: &dyn Model,
    context: &Context,
    mut change: Change,
    diagnostics: &mut Diagnostics,
) -> Result<Instance, Failure> {
    let (attrs, hardware) = (model.spec().attrs, model.hardware());
    let planned = &mut change.planned.value;
    let record = plan::first_record(model, &change.config).after_apply(attrs, &change.config, &Value::Null, planned);
    let settings = model.settings(planned, &record);
    placement::place(model, context, &settings, planned).await?;
    let planned = &change.planned.value;
    let node = planned.get("node_name").as_str().unwrap_or_default().to_owned();
    let guest = Guest { client: context.client()?.clone(), kind: hardware.kind(), node, vmid: 0 };
    let mut creation =
        Creation { model, context, change: &change, settings: &settings, record, marker: birth::new_marker() };

    let (birth, nursery, description) = match &settings.source {
        Some(source) => creation.cloning(&guest, source).await?,
        None => (creation.creating(&guest)?, guest, None),
    };
    let guest = creation.deliver(&birth, nursery, diagnostics).await?;
    let mut live = Live::find(&guest, hardware)
        .await
        .and_then(|live| {
            live.ok_or_else(|| {
                Diagnostic::error(
                    format!("{guest} was created, and is gone again"),
                    "Someone deleted it at once. Apply again.",
                )
            })
        })
        .map_err(|error| creation.unconfirmed(&guest, error))?;
    live.set_running(false);
    live.view.put(POOL, birth.params.get("pool"));

    let mut run = Run::new(hardware, &settings, live, diagnostics);
    let (edits, last_edits) = creation.edits(&mut run, description);
    let mut addresses = Value::Null;
    let mut result = creation.set_up(&mut run, &edits, &mut addresses).await;
    // From here on the guest is in the state, whatever has happened to it.
    run.live.guest = run.live.guest.uncancellable();
    let unmarked = async {
        if result.is_ok() {
            // A start changes the digest, and replacing our own marker needs none.
            run.live.view.remove("digest");
        } else {
            run.live.reload(hardware).await?;
        }
        run.reconcile(&last_edits).await
    };
    let unmarked = unmarked.await;
    result = result.and(unmarked);
    finish(model, run.live, creation.record, [&Value::Null, planned], &addresses, result).await
}

struct Creation<'a> {
    model: &'a dyn Model,
    context: &'a Context,
    change: &'a Change,
    settings: &'a Settings,
    record: Record,
    marker: String,
}

impl Creation<'_> {
    fn planned(&self) -> &Value {
        &self.change.planned.value
    }

    fn wanted(&self) -> Keys {
        view_of(self.model.spec().attrs, self.planned())
    }

    fn write_only_edits(&self) -> Vec<Edit> {
        table::write_only_edits(self.model.spec().attrs, &Value::Null, self.planned(), &self.change.config)
    }

    fn creating(&self, guest: &Guest) -> Result<Birth, Diagnostic> {
        let mut edits = [self.model.edits(&Value::Null, self.planned()), self.write_only_edits()].concat();
        edits.retain(|edit| edit.place.key != "description");
        let mut params = self.model.birth_params(&self.change.config);
        let goal_params =
            self.model.hardware().creation(&Goal::new(0, &Keys::default(), &edits, &self.settings.images))?;
        params.extend(goal_params.iter());
        Ok(Birth {
            path: path!("nodes", guest.node, guest.kind.api_name()),
            params: params.with_opt("pool", self.wanted().get(POOL)),
            task_node: guest.node.clone(),
            original: None,
            attempts: 1,
            deadline: Deadline::after(self.settings.timeouts.create),
        })
    }

    /// The clone call, where it leaves the clone, and the description that the marker displaces.
    async fn cloning(&self, guest: &Guest, source: &Source) -> Result<(Birth, Guest, Option<String>), Diagnostic> {
        let hardware = self.model.hardware();
        let original = source::find(self.context, hardware, source, Some(&guest.node)).await?;
        let home = &original.guest.node;
        let mut storage = source.storage.as_deref();
        let mut goes_straight_there = false;
        if *home != guest.node {
            let storages =
                guest.client.storages_on(home).await.or_report(format!("Could not list the storages of {home}"))?;
            let is_shared = |name: &str| storages.iter().any(|storage| storage.name == name && storage.shared);
            let volumes = hardware.volumes(&original.view);
            let mut sources = volumes.iter().filter_map(|volume| VolumeId::parse(volume).ok());
            // Otherwise Proxmox can only clone on the source's node, and the reconcile migrates the clone.
            goes_straight_there = sources.all(|volume| is_shared(volume.storage())) && storage.is_none_or(is_shared);
            // A container's volumes are copied by the source's node, so only where they land matters.
            goes_straight_there |= guest.kind == GuestKind::Container && storage.is_some_and(is_shared);
            storage = storage.filter(|name| storages.iter().any(|storage| storage.name == *name));
        }
        let wanted = self.wanted();
        let params = source
            .options
            .clone()
            .with("full", source.is_full)
            .with_opt("storage", storage)
            .with_opt("target", goes_straight_there.then_some(&guest.node))
            .with_opt("pool", wanted.get(POOL).filter(|_| source.options.get("pool").is_none()))
            .with_opt("name", wanted.get("name"))
            .with_opt("hostname", wanted.get("hostname"));
        let birth = Birth {
            path: original.guest.path("clone"),
            params,
            task_node: home.clone(),
            original: Some(original.guest.clone()),
            attempts: source.attempts,
            deadline: Deadline::after(self.settings.timeouts.clone),
        };
        let nursery = if goes_straight_there { guest.clone() } else { guest.on(home) };
        Ok((birth, nursery, original.view.get("description").map(str::to_owned)))
    }

    async fn deliver(&self, birth: &Birth, mut guest: Guest, diagnostics: &mut Diagnostics) -> Result<Guest, Failure> {
        let fixed = vmid_of(self.model.spec().attrs, self.planned());
        if fixed.is_none() {
            let wanted = self.wanted();
            let name = wanted.get("name").or(wanted.get("hostname"));
            let home = guest.on(self.planned().get("node_name").as_str().unwrap_or_default());
            for place in [&guest, &home] {
                birth::warn_of_leftovers(self.context, place, name, diagnostics).await;
            }
        }
        let (mut races_lost, mut husks) = (0, 0);
        loop {
            guest.vmid = match fixed {
                Some(vmid) => vmid,
                None => vmid::draw(self.context, races_lost).await?,
            };
            match birth.deliver(&guest, self.model.hardware(), &self.marker, diagnostics).await {
                Ok(()) => return Ok(guest),
                Err(Miscarriage::Taken(_)) if fixed.is_none() && races_lost < MOST_RACES => races_lost += 1,
                Err(Miscarriage::Stillborn(error)) if fixed.is_none() && husks < MOST_HUSKS => {
                    husks += 1;
                    let summary = format!("A failed create left {guest} behind, and another vmid is used");
                    diagnostics.push(Diagnostic::warning(summary, error.detail));
                }
                Err(Miscarriage::Taken(error) | Miscarriage::Stillborn(error) | Miscarriage::Failed(error)) => {
                    return Err(error.into());
                }
                Err(Miscarriage::Unclear(error)) => return Err(self.unconfirmed(&guest, error)),
            }
        }
    }

    /// A failure that keeps the vmid in the state. The next refresh looks for the marker, and keeps or drops it.
    fn unconfirmed(&self, guest: &Guest, error: Diagnostic) -> Failure {
        let attrs = self.model.spec().attrs;
        let known = table::read(attrs, &Keys::from_iter([(VMID, guest.vmid.to_string())]), &Value::Null);
        let mut record = self.record.clone();
        record.notes.insert(UNCONFIRMED_NOTE.to_owned(), self.marker.clone());
        let value = table::settle(attrs, self.planned(), &known);
        Failure::leaving(Instance { value, private: record.to_bytes() }, error)
    }

    /// What is left to do to the newborn guest, and apart from that what replaces the marker in the end.
    fn edits(&mut self, run: &mut Run<'_>, description: Option<String>) -> (Vec<Edit>, Vec<Edit>) {
        let attrs = self.model.spec().attrs;
        let mut target = self.planned().clone();
        let mut base = Value::Null;
        let storage = self.settings.source.as_ref().and_then(|source| source.storage.as_deref());
        let mut edits = storage.map(|storage| storage_edits(&run.live.view, storage)).unwrap_or_default();
        if self.record.origin == Origin::Cloned {
            let mut newborn = run.live.clone();
            newborn.view.put("description", description);
            edits.iter().for_each(|edit| edit.write(&mut newborn.view));
            base = newborn.state(self.model, &Value::Null);
            let fresh = Record::new(Origin::Cloned);
            target = self.model.merge(&fresh, &base, &self.change.config).value;
            self.record = fresh.after_apply(attrs, &self.change.config, &base, self.planned());
        } else {
            run.secrets.extend(self.wanted().iter().map(|(key, text)| (key.to_owned(), text.to_owned())));
        }
        edits.extend(self.model.edits(&base, &target));
        edits.extend(self.write_only_edits().into_iter().filter(|_| self.record.origin == Origin::Cloned));
        edits.retain(|edit| edit.place.key != "description");
        edits.push(Edit::of_key(NODE, self.planned().get("node_name").as_str()));
        let description = view_of(attrs, &target).remove("description");
        let mut unmark = Edit::of_key("description", description.as_deref());
        unmark.attr = table::find(attrs, "description");
        (edits, vec![unmark])
    }

    async fn set_up(&self, run: &mut Run<'_>, edits: &[Edit], addresses: &mut Value) -> Result<(), Diagnostic> {
        run.reconcile(edits).await?;
        let wanted = self.wanted();
        let should_run = wanted.is_on(STARTED) && !wanted.is_on("template");
        if should_run {
            run.start().await?;
        }
        // A guest that has only just been powered on would not hear a request to shut down.
        *addresses = self.observe(run).await;
        if should_run && self.settings.restarts_after_create {
            run.restart().await?;
            *addresses = self.observe(run).await;
        }
        Ok(())
    }

    async fn observe(&self, run: &mut Run<'_>) -> Value {
        let mut state = self.planned().clone();
        let has_booted = run.live.is_running;
        let look = Look { live: &run.live, record: &self.record, prior: &Value::Null, should_wait: true, has_booted };
        self.model.observe(self.context, look, &mut state, run.diagnostics).await;
        state
    }
}

/// Puts a clone's own volumes on the storage asked for, where the clone call could not.
fn storage_edits(view: &Keys, storage: &str) -> Vec<Edit> {
    let volumes = view.iter().filter(|(key, _)| *key != "description" && view.sub(key, "volume").is_some());
    let misplaced = volumes.filter(|(key, _)| view.sub(key, "storage").is_some_and(|other| other != storage));
    misplaced.map(|(key, _)| Edit::of_sub_key(key, "storage", storage)).collect()
}
