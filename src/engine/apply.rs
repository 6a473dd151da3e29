//! Carries out a plan, and settles by looking what no reply confirmed.

use pve::{Error, Outcome, Refusal};
use serde_json::Value as Json;
use tfplug::{Change, Diagnostic, Failure, Instance, Value};

use super::target::Turns;
use super::{Object, Standing, Target, Write};
use crate::context::Context;
use crate::report::{self, Arguments};
use crate::table::{self, Record, Transition, without_unknowns, write_only};

pub(super) const ATTEMPTS: u32 = 4;

/// Whether a fresh read and another try may get further.
pub(super) fn may_try_again(error: &Error) -> bool {
    let is_unclear = error.outcome() == Outcome::MayHaveHappened && error.is_transient();
    is_unclear || error.is(Refusal::StaleDigest)
}

fn explain(verb: &str, target: &Target<'_>, config: &Value, error: &Error) -> Diagnostic {
    let object = target.object;
    let own_name = |parameter: &str| object.path.names().last().filter(|_| object.id_key == Some(parameter));
    let summary = format!("Could not {verb} {}", object.label(target.value));
    let arguments = Arguments { attrs: object.spec.attrs, config };
    arguments.failure_with_keys(summary, error, |parameter| own_name(parameter).unwrap_or(parameter).to_owned())
}

fn already_exists(target: &Target<'_>) -> Diagnostic {
    let (object, value) = (target.object, target.value);
    let id = object.import.and_then(|import| import.text(value)).or_else(|| object.id_of(value));
    let cure = match id.filter(|_| object.spec.import_id.is_some()) {
        Some(id) => format!("To manage it here, import it with the id {id:?}. Otherwise choose another name."),
        None => "Remove it, or choose another name.".to_owned(),
    };
    Diagnostic::error(format!("The {} already exists", object.label(value)), format!("It was left as it is. {cure}"))
}

struct Apply<'a> {
    target: Target<'a>,
    change: &'a Change,
    /// The plan, with what the writes have returned.
    outcome: Value,
}

pub async fn put(object: &'static Object, context: &Context, mut change: Change) -> Result<Instance, Failure> {
    let mut record = Record::open(&change.planned.private, object.spec.attrs, &change.prior)?;
    let standing = object.confirm_owner(context, &change.planned.value, &mut record, true).await?;
    let target = Target::new(object, context, &change.planned.value, &record)?;
    let _turn = context.shared::<Turns>().take(&target.parent).await;
    if standing == Standing::Renewed && !change.prior.is_null() {
        let found = target.find().await.map_err(|error| explain("read", &target, &change.config, &error))?;
        change.prior = found.map_or(Value::Null, |live| object.mirror(&live, &change.prior));
    }
    let mut apply = Apply { target, change: &change, outcome: change.planned.value.clone() };
    if change.prior.is_null() && object.id_key.is_some() {
        apply.create().await?;
    } else {
        apply.update().await?;
    }
    apply.finish().await
}

/// Refuses a change that would take from a list what the plan did not know of. `planned` is null for a delete.
pub(super) fn refuse_unforeseen(
    object: &Object,
    prior: &Value,
    planned: &Value,
    live: &Json,
) -> Result<(), Diagnostic> {
    let list = table::unforeseen_entry(object.spec.attrs, prior, planned, &object.mirror(live, prior));
    list.map_or(Ok(()), |list| Err(report::list_has_grown(format!("The {}", object.label(prior)), list)))
}

impl Apply<'_> {
    fn keep(&mut self, results: &Value) {
        results.fields().for_each(|(name, value)| self.outcome.set(name, value.clone()));
    }

    fn explain(&self, verb: &str, error: &Error) -> Diagnostic {
        explain(verb, &self.target, &self.change.config, error)
    }

    async fn create(&mut self) -> Result<(), Failure> {
        let hooks = self.target.object.hooks;
        let is_overwriting = self.target.object.is_overwriting;
        if !is_overwriting && self.target.find().await.map_err(|error| self.explain("create", &error))?.is_some() {
            return Err(already_exists(&self.target).into());
        }
        let mut was_unclear = false;
        loop {
            let mut write = Write::planned(self.target.clone(), &Value::Null, &self.change.config, None);
            let sent = hooks.create(&mut write).await;
            self.keep(&write.results);
            let Err(error) = sent else { return Ok(()) };
            let mut diagnostic = self.explain("create", &error);
            if let Some(parent) = self.target.client.missing_parent(&self.target.path, &error).await {
                diagnostic.detail = format!("There is no {parent}. Create that first, or check the arguments.");
                return Err(diagnostic.into());
            }
            let is_taken = error.is(Refusal::AlreadyExists) || error.is(Refusal::AlreadySo);
            if (is_taken && !was_unclear) || is_overwriting {
                return Err(diagnostic.into());
            }
            let last_look = Target { client: self.target.client.uncancellable(), ..self.target.clone() };
            match last_look.find().await {
                // A create of several calls may have stopped half-way, and an update does the rest.
                Ok(Some(live)) if may_try_again(&error) || is_taken => return self.complete(&live).await,
                Ok(Some(_)) => return Err(Failure::leaving(self.instance(&self.outcome), diagnostic)),
                Ok(None) if may_try_again(&error) && !was_unclear => was_unclear = true,
                Err(_) if error.outcome() == Outcome::MayHaveHappened => {
                    return Err(Failure::leaving(self.instance(&self.outcome), diagnostic));
                }
                _ => return Err(diagnostic.into()),
            }
        }
    }

    async fn complete(&mut self, live: &Json) -> Result<(), Failure> {
        let object = self.target.object;
        let found = object.mirror(live, &without_unknowns(self.target.value));
        let mut write = Write::planned(self.target.clone(), &found, &self.change.config, Some(live));
        let sent = object.hooks.update(&mut write).await;
        self.keep(&write.results);
        sent.map_err(|error| Failure::leaving(self.instance(&self.outcome), self.explain("create", &error)))
    }

    async fn update(&mut self) -> Result<(), Failure> {
        let (object, Change { prior, config, .. }) = (self.target.object, self.change);
        let (mut attempts, mut was_unclear, mut first_found) = (0, false, None);
        let failure = loop {
            let live = match self.target.find().await {
                Ok(live) => live.ok_or_else(|| self.vanished())?,
                Err(error) => break self.explain("read", &error),
            };
            object.check_type(&live, self.target.value)?;
            // After a lost reply, a half-made entry of our own would look like someone else's.
            if !prior.is_null() && !was_unclear {
                refuse_unforeseen(object, prior, self.target.value, &live)?;
            }
            let mut write = Write::planned(self.target.clone(), prior, config, Some(&live));
            write.is_repeated = attempts > 0;
            let sent = object.hooks.update(&mut write).await;
            self.keep(&write.results);
            first_found.get_or_insert(live);
            attempts += 1;
            match sent {
                Ok(()) => return Ok(()),
                Err(error) if may_try_again(&error) && attempts < ATTEMPTS => {
                    was_unclear |= !error.is(Refusal::StaleDigest)
                }
                Err(error) => break self.explain("update", &error),
            }
        };
        Err(match first_found.filter(|_| prior.is_null()) {
            Some(first_found) => self.keeping_what_was_written(&first_found, failure).await,
            None => failure.into(),
        })
    }

    /// Settings that a create has written in part go into the state, or nothing would ever take them back.
    async fn keeping_what_was_written(&self, first_found: &Json, failure: Diagnostic) -> Failure {
        let (object, known) = (self.target.object, without_unknowns(&self.outcome));
        let last_look = Target { client: self.target.client.uncancellable(), ..self.target.clone() };
        match last_look.find().await.ok().flatten().map(|live| object.mirror(&live, &known)) {
            Some(found) if found != object.mirror(first_found, &known) => {
                Failure::leaving(self.instance(&found), failure)
            }
            _ => failure.into(),
        }
    }

    fn vanished(&self) -> Diagnostic {
        let summary = format!("The {} does not exist", self.target.object.label(self.target.value));
        Diagnostic::error(
            summary,
            "It, or what it belongs to, is not in Proxmox. Check the configuration and plan again.",
        )
    }

    /// Reads whatever the plan left open.
    async fn finish(mut self) -> Result<Instance, Failure> {
        let object = self.target.object;
        if object.has_derived_id() && self.outcome.get("id").is_unknown() {
            self.outcome.set("id", object.id_of(&self.outcome).map_or(Value::Unknown, Value::from));
        }
        if !self.outcome.has_unknown() {
            return Ok(self.instance(&self.outcome));
        }
        let known = without_unknowns(&self.outcome);
        let last_look = Target { client: self.target.client.uncancellable(), value: &known, ..self.target.clone() };
        let problem = match last_look.find().await {
            Ok(Some(live)) => {
                let actual = object.mirror(&live, &self.outcome);
                return Ok(self.instance(&table::settle(object.spec.attrs, &self.outcome, &actual)));
            }
            Ok(None) => self.vanished(),
            Err(error) => self.explain("read", &error),
        };
        Err(Failure::leaving(self.instance(&known), problem))
    }

    fn instance(&self, value: &Value) -> Instance {
        let (attrs, Change { prior, config, .. }) = (self.target.object.spec.attrs, self.change);
        let mut record =
            self.target.record.after_apply(attrs, Transition { prior, planned: self.target.value, config });
        write_only::note_use(attrs, config, &mut record);
        Instance { value: without_unknowns(value), private: record.to_bytes() }
    }
}
