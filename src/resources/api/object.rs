//! `proxmox_api_object`.
//!
//! Proxmox respells some values and hides others. So the record notes what it held under each key just after our write,
//! and only a departure from that is drift.

use async_trait::async_trait;
use pve::{Outcome, Params, is_secret_parameter};
use tfplug::{
    Block, Change, Diagnostic, Diagnostics, Failure, Instance, Path, Plan, PlanRequest, Resource, Type, Value,
};

use super::address::{self, Address};
use super::body::{self, meaning};
use super::remote::Remote;
use crate::context::Context;
use crate::engine;
use crate::report::{self, OrReport, without_secrets};
use crate::table::kind::TEXT_MAP;
use crate::table::kind::{Flag, Opaque, Text, WORD_LIST};
use crate::table::{self, Attr, Origin, Record, Spec, derived, local, write_only};

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    derived("id", &Text, "The object's path."),
    local("collection", &Text, "The path that lists such objects, such as `/cluster/jobs/realm-sync`."),
    local("name_key", &Text, "With `collection`: the key of `body` whose value is the last step of the object's path."),
    local("path", &Text, "In place of `collection`: the path of settings that always exist, such as `/cluster/options`."),
    local("body", &Opaque(Type::dynamic), "The keys to set, by Proxmox's names. A list is sent as an array, and an object as a property string.").required(),
    local("secrets", &TEXT_MAP, "More keys, which are never read back or shown.").sensitive(),
    write_only::secret("secrets_wo", &TEXT_MAP),
    write_only::version("secrets_wo_version", "Change this to send `secrets_wo` again."),
    local("replace_on", &WORD_LIST, "The keys of `body` that Proxmox cannot change. A change to one replaces the object."),
    local("reset_on_destroy", &Flag, "With `path`: a destroy removes the keys of `body`. Set it to false where Proxmox cannot remove them.").or("1"),
];

pub static SPEC: Spec = Spec {
    names: &["proxmox_api_object"],
    doc: "Any object or settings of the API that have no type of their own. It manages only the keys that it sets.",
    attrs: TABLE,
    import_id: Some("/cluster/jobs/realm-sync/nightly"),
    privileges: "Whatever Proxmox asks for at that path.",
};

pub struct ApiObject;

fn remote(context: &Context, object: &Value) -> Result<Remote, Diagnostic> {
    let address = Address::of(object)?
        .ok_or_else(|| Diagnostic::error("It is not clear which object is meant", "Set `collection` or `path`."))?;
    Ok(Remote::new(context.client()?, address))
}

fn explain(verb: &str, remote: &Remote, config: &Value, error: &pve::Error) -> Diagnostic {
    let mut failure = report::failure(format!("Could not {verb} {}", remote.address.path), error);
    let in_body = config
        .get("body")
        .fields()
        .filter(|(key, _)| is_secret_parameter(key))
        .filter_map(|(_, value)| value.as_text());
    failure.detail =
        without_secrets(&failure.detail, table::secrets_in(TABLE, config).into_iter().chain(in_body).collect());
    if verb == "update" && matches!(error.status(), Some(400 | 500 | 501)) && remote.address.member.is_some() {
        failure.detail += "\n\nIf Proxmox takes that key only when it creates the object, name it in `replace_on`.";
    }
    failure
}

/// Whether an import has read all that the configuration asks for, so that there is nothing to do.
fn is_satisfied(prior: &Value, config: &Value) -> bool {
    config.get("body").fields().all(|(key, value)| is_held(prior.get("body").get(key), value))
        && config.get("secrets").is_null()
        && ["collection", "name_key", "path", "secrets_wo_version"]
            .iter()
            .all(|name| prior.get(name) == config.get(name))
        && config.get("reset_on_destroy").is_null()
}

/// Proxmox often leaves out a flag that is off.
fn is_held(held: &Value, wanted: &Value) -> bool {
    wanted.is_null() || meaning(held) == meaning(wanted) || (held.is_null() && wanted.as_bool() == Some(false))
}

/// The keys that an update sets and removes.
fn edits(Change { prior, planned, config }: &Change, record: &Record, live: &Value) -> Params {
    let (old, new, mut params) = (prior.get("body"), planned.value.get("body"), Params::new());
    // A flag that Proxmox lacks may well be on.
    for (key, value) in
        new.fields().filter(|(key, value)| old.get(key) != *value && meaning(live.get(key)) != meaning(value))
    {
        body::push(&mut params, key, value);
    }
    let has_new_version = prior.is_null() || prior.get("secrets_wo_version") != config.get("secrets_wo_version");
    let secrets = config.get("secrets").fields().filter(|(key, value)| prior.get("secrets").get(key) != *value);
    for (key, value) in secrets.chain(config.get("secrets_wo").fields().filter(|_| has_new_version)) {
        body::push(&mut params, key, value);
    }
    let is_kept =
        |key: &str| ["body", "secrets", "secrets_wo"].iter().any(|name| body::is_set(config.get(name).get(key)));
    params.extend(record.notes.keys().filter(|key| !is_kept(key)).map(|key| ("delete", key)));
    params
}

/// The planned state, with a note of what Proxmox holds under each key of the configuration.
async fn settle(remote: &Remote, change: &Change) -> Instance {
    let live = Remote::find(remote).await.ok().flatten();
    let mut record = Record::new(Origin::Created);
    record.is_applied = true;
    for (key, value) in change.config.get("body").fields().filter(|(_, value)| body::is_set(value)) {
        record.notes.insert(key.clone(), meaning(live.as_ref().map_or(value, |live| live.get(key))));
    }
    let secrets = ["secrets", "secrets_wo"].into_iter().flat_map(|name| change.config.get(name).fields());
    record.notes.extend(secrets.filter(|(_, value)| !value.is_null()).map(|(key, _)| (key.clone(), String::new())));
    let mut value = change.planned.value.clone();
    value.set("id", remote.address.path.to_string());
    Instance { value, private: record.to_bytes() }
}

#[async_trait]
impl Resource<Context> for ApiObject {
    fn schema(&self) -> Block {
        SPEC.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(TABLE, config, diagnostics);
        engine::exactly_one(config, &["collection", "path"], diagnostics);
        diagnostics.extend(Address::of(config).err());
        let mut refuse =
            |problem: String| diagnostics.push(Diagnostic::error("Invalid value for body", problem).at("body"));
        if !matches!(config.get("body"), Value::Object(_) | Value::Unknown) {
            refuse("It must be an object, such as `{ comment = \"a\" }`.".to_owned());
        }
        for (key, value) in config.get("body").fields() {
            if ["delete", "digest"].contains(&key.as_str()) {
                refuse(format!("`{key}` is no setting. To remove a key from Proxmox, take it out of `body`."));
            } else if !value.has_unknown() && body::texts(value).is_none() {
                refuse(format!(
                    "`{key}` must be a plain value, an object of values without commas, or a list of either."
                ));
            }
        }
    }

    async fn read(
        &self,
        context: &Context,
        mut state: Instance,
        _: &mut Diagnostics,
    ) -> Result<Option<Instance>, Diagnostic> {
        let (remote, record) = (remote(context, &state.value)?, Record::open(&state.private, TABLE, &state.value)?);
        let found = remote.find().await.or_report(format!("Could not read {}", remote.address.path))?;
        let Some(live) = found else { return Ok(None) };
        let name_key = state.value.get("name_key").as_str();
        let current = |(key, known): (&String, &Value)| {
            let is_unchanged = match record.notes.get(key) {
                Some(held) => [held, &meaning(known)].contains(&&meaning(live.get(key))),
                None => is_held(live.get(key), known),
            };
            (key.clone(), if is_unchanged || name_key == Some(key) { known } else { live.get(key) }.clone())
        };
        state.value.set("body", Value::object(state.value.get("body").fields().map(current)));
        Ok(Some(state))
    }

    async fn plan(&self, _: &Context, request: PlanRequest, _: &mut Diagnostics) -> Result<Plan, Diagnostic> {
        let (Instance { value: prior, private }, mut planned) = (request.prior, request.config);
        let id = Address::of(&planned)?.map_or(Value::Unknown, |address| address.path.to_string().into());
        let is_fixed = |key: &String| {
            planned.get("replace_on").has_unknown() || planned.get("replace_on").items().contains(&key.as_str().into())
        };
        let record = Record::open(&private, TABLE, &prior)?;
        let is_import = !prior.is_null() && !record.is_applied && record.origin == Origin::Imported;
        let (old, new) = (prior.get("body"), planned.get("body"));
        let differs = |key: &String| {
            new.get(key).has_unknown()
                || if is_import {
                    !is_held(old.get(key), new.get(key))
                } else {
                    meaning(old.get(key)) != meaning(new.get(key))
                }
        };
        let is_other =
            id != *prior.get("id") || old.fields().chain(new.fields()).any(|(key, _)| is_fixed(key) && differs(key));
        let causes =
            ["collection", "name_key", "path", "body"].into_iter().filter(|name| prior.get(name) != planned.get(name));
        let requires_replace = causes.filter(|_| is_other && !prior.is_null()).map(Path::from).collect();
        if is_import && !is_other && !planned.has_unknown() && is_satisfied(&prior, &planned) {
            planned = prior;
        }
        planned.set("id", id);
        planned.set("secrets_wo", Value::Null);
        Ok(Plan { planned: Instance { value: planned, private }, requires_replace })
    }

    async fn create(
        &self,
        context: &Context,
        change: Change,
        diagnostics: &mut Diagnostics,
    ) -> Result<Instance, Failure> {
        let remote = remote(context, &change.config)?;
        let Some(member) = &remote.address.member else { return self.update(context, change, diagnostics).await };
        let (path, explain) = (&remote.address.path, |error| explain("create", &remote, &change.config, &error));
        if remote.find().await.map_err(explain)?.is_some() {
            let cure = format!("It was left as it is. To manage it here, import it with the id \"{path}\".");
            return Err(Diagnostic::error(format!("{path} already exists"), cure).into());
        }
        let mut params = Params::new();
        for (key, value) in
            ["body", "secrets", "secrets_wo"].into_iter().flat_map(|name| change.config.get(name).fields())
        {
            body::push(&mut params, key, value);
        }
        match remote.create(member, &params).await {
            Ok(()) => Ok(settle(&remote, &change).await),
            Err(error) if error.outcome() != Outcome::MayHaveHappened && !matches!(error, pve::Error::Task { .. }) => {
                Err(explain(error).into())
            }
            Err(error) => match remote.find().await {
                Ok(Some(_)) if error.is_transient() => Ok(settle(&remote, &change).await),
                Ok(None) => Err(explain(error).into()),
                _ => Err(Failure::leaving(settle(&remote, &change).await, explain(error))),
            },
        }
    }

    async fn update(&self, context: &Context, change: Change, _: &mut Diagnostics) -> Result<Instance, Failure> {
        let (remote, record) =
            (remote(context, &change.config)?, Record::open(&change.planned.private, TABLE, &change.prior)?);
        let record = if change.prior.is_null() { Record::default() } else { record };
        let explain = |error| explain("update", &remote, &change.config, &error);
        let live = remote.find().await.map_err(explain)?;
        let live = live.ok_or_else(|| report::changed_since_the_plan(&remote.address.path, "It is gone."))?;
        let others = [change.config.get("body"), change.config.get("secrets"), change.config.get("secrets_wo"), &live];
        remote.update(edits(&change, &record, &live), &others).await.map_err(explain)?;
        Ok(settle(&remote, &change).await)
    }

    async fn delete(&self, context: &Context, state: Instance, _: &mut Diagnostics) -> Result<(), Failure> {
        let (remote, record) = (remote(context, &state.value)?, Record::open(&state.private, TABLE, &state.value)?);
        let deleted = if remote.address.member.is_some() {
            remote.delete().await
        } else if record.setting(TABLE, &state.value, "reset_on_destroy").is_true() {
            remote.update(record.notes.keys().map(|key| ("delete", key)).collect(), &[]).await
        } else {
            Ok(())
        };
        deleted.map_err(|error| {
            let mut failure = explain("delete", &remote, &state.value, &error);
            if remote.address.member.is_none() {
                failure.detail += "\n\nIf Proxmox cannot remove these keys, apply `reset_on_destroy = false` first.";
            }
            failure.into()
        })
    }

    async fn import(&self, context: &Context, id: &str, _: &mut Diagnostics) -> Result<Instance, Diagnostic> {
        let path = address::endpoint(id, "id")?;
        address::refuse_if_guarded(&path, "id")?;
        let remote = Remote::discover(context.client()?, path).await;
        let Address { path, member } = &remote.address;
        let live = remote.find().await.or_report(format!("Could not read {path}"))?;
        let live = live.ok_or_else(|| Diagnostic::error(format!("There is no {path}"), "Check the id."))?;
        // Free text is hidden from the log, but is no secret.
        let is_shown =
            |key: &str| ["comment", "description"].contains(&key) || (key != "digest" && !is_secret_parameter(key));
        let keys = live.fields().filter(|(key, value)| is_shown(key) && body::is_set(value));
        let mut body = Value::object(keys.map(|(key, value)| (key, value.clone())));
        let mut value = Value::object([("id", path.to_string().into())]);
        match member {
            Some(member) => {
                body.set(&member.name_key, member.name.as_str());
                value.set("collection", member.collection.to_string());
                value.set("name_key", member.name_key.as_str());
            }
            None => value.set("path", path.to_string()),
        }
        value.set("body", body);
        Ok(Instance { value, private: Record::new(Origin::Imported).to_bytes() })
    }

    fn generate_config(&self, mut state: Value) -> Value {
        state.set("id", Value::Null);
        state
    }
}
