//! Notification targets and matchers. Nothing is ever sent.

use serde_json::{Value, json};

use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, INT, Kind, Param, TEXT, formats, one_of, opt, req};
use crate::section::{self, Section, Sections, locked, text, with};
use crate::{ApiError, Result, State};

const LOCK: &str = "file-notifications_cfg";
const COMMON: &[Param] = &[opt("comment", TEXT), opt("disable", BOOL)];
const MAIL: &[Param] =
    &[opt("author", TEXT), opt("from-address", TEXT), opt("mailto", TEXT).array(), opt("mailto-user", TEXT).array()];
const SMTP: &[Param] = &[
    opt("mode", one_of(&["insecure", "starttls", "tls"])),
    opt("password", TEXT),
    opt("port", INT),
    opt("server", TEXT),
    opt("username", TEXT),
];
const WEBHOOK: &[Param] = &[
    opt("body", Kind::Pattern("[A-Za-z0-9+/=]*")),
    opt("header", Kind::Pattern("name=[^,]+,value=[A-Za-z0-9+/=]*")).array(),
    opt("method", one_of(&["post", "put", "get"])),
    opt("secret", Kind::Pattern("name=[^,]+(,value=[A-Za-z0-9+/=]*)?")).array(),
    opt("url", TEXT),
];
const MATCHER: &[Param] = &[
    opt("invert-match", BOOL),
    opt("match-calendar", TEXT).array(),
    opt("match-field", Kind::Pattern("(exact|regex):[^=]+=.*")).array(),
    opt("match-severity", TEXT).array(),
    opt("mode", one_of(&["all", "any"])),
    opt("target", formats::CONFIG_ID).array(),
];

#[derive(Clone, Copy)]
struct Family {
    kind: &'static str,
    keys: &'static [&'static [Param]],
    required: &'static [&'static str],
}

const FAMILIES: [Family; 5] = [
    Family { kind: "gotify", keys: &[&[opt("server", TEXT), opt("token", TEXT)]], required: &["server", "token"] },
    Family { kind: "sendmail", keys: &[MAIL], required: &[] },
    Family { kind: "smtp", keys: &[MAIL, SMTP], required: &["server", "from-address"] },
    Family { kind: "webhook", keys: &[WEBHOOK], required: &["url", "method"] },
    Family { kind: "matcher", keys: &[MATCHER], required: &[] },
];

/// Targets and matchers share one set of names.
pub struct Notifications(Sections);

impl Default for Notifications {
    fn default() -> Self {
        let built_in = json!({
            "mail-to-root": {"type": "sendmail", "mailto-user": ["root@pam"], "origin": "builtin"},
            "default-matcher": {"type": "matcher", "mode": "all", "target": ["mail-to-root"], "origin": "builtin"},
        });
        Self(serde_json::from_value(built_in).unwrap_or_default())
    }
}

pub fn routes(router: &mut Router) {
    let path = "/mapping/notifications";
    let (audit, modify) = (Perm::Any(path, &["Mapping.Modify", "Mapping.Audit"]), Perm::All(path, &["Mapping.Modify"]));
    for family in FAMILIES {
        let tail = if family.kind == "matcher" { "matchers".to_owned() } else { format!("endpoints/{}", family.kind) };
        let all: &'static str = format!("/cluster/notifications/{tail}").leak();
        let (one, name) = (format!("{all}/{{name}}").leak() as &str, [req("name", formats::CONFIG_ID)]);
        router.get(all, audit).run(move |state, _| {
            let own = state.datacenter.notifications.0.iter().filter(|(_, entry)| entry["type"] == family.kind);
            Ok(own.map(|(name, entry)| describe(name, entry)).collect::<Value>())
        });
        router.get(one, audit).params(&name).run(move |state, call| {
            let mut entry = describe(call.params.text("name"), family.find(state, call)?);
            entry["digest"] = section::digest(&state.datacenter.notifications.0).into();
            entry.as_object_mut().map(|entry| entry.remove("origin"));
            Ok(entry)
        });
        let creation = family.params().into_iter().map(|mut param| {
            param.required = family.required.contains(&param.name);
            param
        });
        let create = locked(LOCK, "", move |state, call| family.create(state, call));
        router.post(all, modify).params(&Vec::from_iter(creation)).params(&name).run_async(create);
        let edit = [opt("delete", formats::CONFIG_ID).array(), opt("digest", TEXT)];
        let update = locked(LOCK, "", move |state, call| family.update(state, call));
        router.put(one, modify).params(&family.params()).params(&name).params(&edit).run_async(update);
        router
            .delete(one, modify)
            .params(&name)
            .run_async(locked(LOCK, "", move |state, call| family.delete(state, call)));
    }
}

fn describe(name: &str, entry: &Section) -> Value {
    let mut shown = entry.clone();
    shown.retain(|key, _| !["type", "token", "password"].contains(&key.as_str()));
    for secret in shown.get_mut("secret").and_then(Value::as_array_mut).into_iter().flatten() {
        *secret = secret.as_str().and_then(|text| text.split(',').next()).into();
    }
    with(&shown, [("name", name.into())])
}

fn refuse<T>(problem: String) -> Result<T> {
    Err(ApiError::new(400, problem))
}

impl Family {
    fn params(self) -> Vec<Param> {
        [COMMON, &self.keys.concat()].concat()
    }

    fn find<'a>(self, state: &'a State, call: &Call) -> Result<&'a Section> {
        let (name, noun) = (call.params.text("name"), if self.kind == "matcher" { "matcher" } else { "endpoint" });
        let found = state.datacenter.notifications.0.get(name).filter(|entry| text(entry, "type") == self.kind);
        found.ok_or_else(|| ApiError::new(404, format!("{noun} '{name}' not found")))
    }

    fn create(self, state: &mut State, call: &Call) -> Result<()> {
        let name = call.params.text("name");
        if state.datacenter.notifications.0.contains_key(name) {
            return refuse(format!("Cannot create '{name}', an entity with the same name already exists"));
        }
        self.save(
            state,
            call,
            Section::from_iter([("type".into(), self.kind.into()), ("origin".into(), "user-created".into())]),
        )
    }

    fn update(self, state: &mut State, call: &Call) -> Result<()> {
        section::check_digest(call, &section::digest(&state.datacenter.notifications.0))?;
        let mut entry = self.find(state, call)?.clone();
        for key in call.params.all("delete") {
            if self.required.contains(&key.as_str()) || self.params().iter().all(|param| param.name != key) {
                return refuse(format!("unknown variant `{key}`"));
            }
            entry.remove(key);
        }
        if entry["origin"] == "builtin" {
            entry["origin"] = "modified-builtin".into();
        }
        self.save(state, call, entry)
    }

    fn save(self, state: &mut State, call: &Call, mut entry: Section) -> Result<()> {
        let (name, all) = (call.params.text("name"), &mut state.datacenter.notifications.0);
        entry.extend(section::values(&call.params, &self.params()));
        if matches!(self.kind, "sendmail" | "smtp")
            && !entry.contains_key("mailto")
            && !entry.contains_key("mailto-user")
        {
            return refuse("must at least provide one recipient, either in mailto or in mailto-user".to_owned());
        }
        if let Some(target) = call
            .params
            .all("target")
            .iter()
            .find(|target| all.get(*target).is_none_or(|other| other["type"] == "matcher"))
        {
            return Err(ApiError::new(404, format!("endpoint '{target}' does not exist")));
        }
        state.datacenter.secrets.retain(|key, _| !key.starts_with(&format!("notifications/{name}/")));
        let secrets = ["token", "password", "secret"]
            .into_iter()
            .filter_map(|key| Some((format!("notifications/{name}/{key}"), entry.get(key)?.clone())));
        state.datacenter.secrets.extend(secrets);
        all.insert(name.to_owned(), entry);
        Ok(())
    }

    fn delete(self, state: &mut State, call: &Call) -> Result<()> {
        self.find(state, call)?;
        let (name, all) = (call.params.text("name"), &mut state.datacenter.notifications.0);
        let uses_it = |entry: &Section| {
            entry.get("target").and_then(Value::as_array).is_some_and(|targets| targets.contains(&name.into()))
        };
        if let Some((user, _)) = all.iter().find(|(_, entry)| uses_it(entry)) {
            return refuse(format!("cannot delete '{name}', referenced by: {user}"));
        }
        all.remove(name);
        state.datacenter.secrets.retain(|key, _| !key.starts_with(&format!("notifications/{name}/")));
        Ok(())
    }
}
