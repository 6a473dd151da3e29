//! What is said of one type of object.

use pve::Subject;
use serde_json::Value as Json;
use tfplug::{Diagnostic, Value};

use super::hooks::{Hooks, Owner, Plain};
use super::keys_of;
use super::template::Template;
use crate::context::Context;
use crate::report::OrReport;
use crate::table::{self, Spec};
use crate::upcoming::Thing;

type Names = &'static [&'static str];

pub struct Object {
    pub spec: Spec,
    pub(super) noun: &'static str,
    pub(super) path: Template,
    /// The parameter of a create, and the field of a listing, that is the path's last segment. Settings have none.
    pub(super) id_key: Option<&'static str>,
    /// The field of a listing, where that is another.
    pub(super) listed_as: Option<&'static str>,
    pub(super) is_overwriting: bool,
    pub(super) id: Option<Template>,
    pub(super) import: Option<Template>,
    pub(super) pve_type: Option<&'static str>,
    pub(super) gone_with: &'static [Subject],
    pub(super) is_created_in_place: bool,
    pub(super) always_sent: Names,
    pub(super) arrays: Names,
    pub(super) unescaped: Names,
    pub(super) varying: Names,
    pub(super) clears_with_empty: bool,
    pub(super) is_in_lower_case: bool,
    pub(super) has_digest: bool,
    pub(super) resets_on_destroy: bool,
    since: Option<(u32, u32)>,
    dropped: Option<(u32, &'static str)>,
    pub(super) hooks: &'static dyn Hooks,
    pub(super) owner: Option<&'static dyn Owner>,
    pub(super) provides: Option<Thing>,
}

impl Object {
    /// Settings that always exist: GET and PUT at `path`. A destroy leaves them as they are.
    ///
    /// `noun` names it in messages: "Could not read {noun} {id}".
    pub const fn settings(spec: Spec, noun: &'static str, path: &'static str) -> Self {
        Self {
            spec,
            noun,
            path: Template(path),
            id_key: None,
            listed_as: None,
            is_overwriting: false,
            id: None,
            import: None,
            pve_type: None,
            gone_with: &[],
            is_created_in_place: false,
            always_sent: &[],
            arrays: &[],
            unescaped: &[],
            varying: &[],
            clears_with_empty: false,
            is_in_lower_case: false,
            has_digest: false,
            resets_on_destroy: false,
            since: None,
            dropped: None,
            hooks: &Plain,
            owner: None,
            provides: None,
        }
    }

    /// GET, PUT and DELETE at `path`; a POST to its parent, with the last segment as `id_key`, creates it.
    pub const fn member(spec: Spec, noun: &'static str, path: &'static str, id_key: &'static str) -> Self {
        Self { id_key: Some(id_key), ..Self::settings(spec, noun, path) }
    }

    /// The id in state, which `import` takes too. By default it is the last attribute in the path.
    pub const fn id(self, template: &'static str) -> Self {
        Self { id: Some(Template(template)), ..self }
    }

    /// What `import` takes, where that is not the id. `""` takes any text. Needs the spec's `import_id`.
    pub const fn imported_as(self, template: &'static str) -> Self {
        Self { import: Some(Template(template)), ..self }
    }

    /// Its collection holds several types. This one is sent as `type` by a create, and checked by a read.
    pub const fn of_type(self, pve_type: &'static str) -> Self {
        Self { pve_type: Some(pve_type), ..self }
    }

    /// The field that names it in a listing, where that is not the parameter of a create.
    pub const fn listed_as(self, field: &'static str) -> Self {
        Self { listed_as: Some(field), ..self }
    }

    /// A create leaves it to Proxmox to refuse one that exists.
    pub const fn overwriting(self) -> Self {
        Self { is_overwriting: true, ..self }
    }

    /// It is gone if Proxmox does not find one of these. That is for where no listing can tell.
    pub const fn gone_when(self, gone_with: &'static [Subject]) -> Self {
        Self { gone_with, ..self }
    }

    /// A create is a POST to its own path.
    pub const fn created_in_place(self) -> Self {
        Self { is_created_in_place: true, ..self }
    }

    /// Keys that an update needs even if they do not change.
    pub const fn always_sends(self, always_sent: Names) -> Self {
        Self { always_sent, ..self }
    }

    /// Keys that are arrays, here with one item on each line. The key of a listed group is one without being named.
    pub const fn arrays(self, arrays: Names) -> Self {
        Self { arrays, ..self }
    }

    /// Keys whose text Proxmox percent-decodes as it arrives, and then gives back plain.
    pub const fn unescapes(self, unescaped: Names) -> Self {
        Self { unescaped, ..self }
    }

    /// Proxmox files it under its name in lower case, and finds it by no other.
    pub const fn in_lower_case(self) -> Self {
        Self { is_in_lower_case: true, ..self }
    }

    /// Computed attributes that any update may change.
    pub const fn varying(self, varying: Names) -> Self {
        Self { varying, ..self }
    }

    /// An update has no `delete`: a key is cleared by sending it empty.
    pub const fn clears_with_empty(self) -> Self {
        Self { clears_with_empty: true, ..self }
    }

    /// An update carries the `digest` of the read that it rests on, and starts over if that is stale.
    pub const fn with_digest(self) -> Self {
        Self { has_digest: true, ..self }
    }

    /// A destroy of settings removes the keys that the configuration owned.
    pub const fn resets_on_destroy(self) -> Self {
        Self { resets_on_destroy: true, ..self }
    }

    pub const fn since(self, major: u32, minor: u32) -> Self {
        Self { since: Some((major, minor)), ..self }
    }

    /// The first major version that lacks it, and what to use there.
    pub const fn dropped_in(self, major: u32, advice: &'static str) -> Self {
        Self { dropped: Some((major, advice)), ..self }
    }

    pub const fn hooks(self, hooks: &'static dyn Hooks) -> Self {
        Self { hooks, ..self }
    }

    /// It is filed under something whose identity each write must prove.
    pub const fn filed_under(self, owner: &'static dyn Owner) -> Self {
        Self { owner: Some(owner), ..self }
    }

    /// A guest may need it, by the last name in its path.
    pub const fn provides(self, thing: Thing) -> Self {
        Self { provides: Some(thing), ..self }
    }

    /// `None` while an attribute in it is unknown.
    pub fn id_of(&self, value: &Value) -> Option<String> {
        self.hooks.id(self, value)
    }

    /// The id by its template, or else the last name in the path.
    pub(super) fn declared_id(&self, value: &Value) -> Option<String> {
        match self.id {
            Some(template) => template.text(value),
            None => value.get(self.path.names().last()?).as_text().map(str::to_owned),
        }
    }

    /// "role Deploy".
    pub(super) fn label(&self, value: &Value) -> String {
        let id = self.import.and_then(|import| import.text(value)).or_else(|| self.id_of(value));
        format!("{} {}", self.noun, id.unwrap_or_default()).trim_end().to_owned()
    }

    /// The state that mirrors `live`.
    pub fn mirror(&self, live: &Json, prior: &Value) -> Value {
        let mut state = table::read(self.spec.attrs, &keys_of(live, self.spec.attrs, self.arrays), prior);
        self.hooks.decode(live, prior, &mut state);
        if self.has_derived_id() && state.get("id").as_text().is_none() {
            state.set("id", self.id_of(&state));
        }
        state
    }

    /// The same without a prior state, of which only the attributes in `identity` are known.
    pub(super) fn mirror_anew(&self, live: &Json, identity: &Value) -> Value {
        let mut state = table::read(self.spec.attrs, &keys_of(live, self.spec.attrs, self.arrays), &Value::Null);
        for (name, value) in identity.fields().filter(|(_, value)| !value.is_null()) {
            state.set(name, value.clone());
        }
        self.mirror(live, &state)
    }

    pub(super) fn has_derived_id(&self) -> bool {
        table::find(self.spec.attrs, "id").is_some_and(|id| id.is(table::Pve::Derived))
    }

    pub(super) fn check_type(&self, live: &Json, value: &Value) -> Result<(), Diagnostic> {
        match (self.pve_type, live["type"].as_str()) {
            (Some(wanted), Some(found)) if wanted != found => Err(Diagnostic::error(
                format!("The {} is not of type {wanted}", self.label(value)),
                format!("Its type is {found}. Use the resource for that type; `state rm` makes this one forget it."),
            )),
            _ => Ok(()),
        }
    }

    /// Refuses a cluster whose version lacks this type.
    pub(super) async fn check_release(&self, context: &Context) -> Result<(), Diagnostic> {
        let is_gated = self.since.is_some() || self.dropped.is_some();
        let Some(client) = context.client().ok().filter(|_| is_gated) else { return Ok(()) };
        let version = client.version().await.or_report("Could not read the version of Proxmox VE")?;
        let (needed, advice) = match (self.since, self.dropped) {
            (Some((major, minor)), _) if !version.at_least(major, minor) => (format!("{major}.{minor}"), "Upgrade it."),
            (_, Some((major, advice))) if version.major >= major => ((major - 1).to_string(), advice),
            _ => return Ok(()),
        };
        let summary = format!("This {} needs Proxmox VE {needed}", self.noun);
        Err(Diagnostic::error(summary, format!("The cluster runs {version}. {advice}")))
    }
}
