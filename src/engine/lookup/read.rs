//! Reading a data source.

use async_trait::async_trait;
use serde_json::Value as Json;
use tfplug::{Block, DataSource, Diagnostic, Diagnostics, Presence, Value};

use super::{Lookup, Source};
use crate::context::Context;
use crate::engine::template::{Template, api_path};
use crate::engine::{Object, Target, keys_of};
use crate::report::OrReport;
use crate::table::{self, Attr, Pve, Record};

impl Lookup {
    /// `attrs` as the reply has them, over the arguments in `config`.
    fn fill(attrs: &[Attr], reply: &Json, arrays: &[&str], config: &Value) -> Value {
        let mut value = table::read(attrs, &keys_of(reply, attrs, arrays), &Value::Null);
        for attr in attrs.iter().filter(|attr| !attr.is(Pve::Derived)) {
            let is_argument = attr.presence != Presence::Computed;
            match config.get(attr.name) {
                Value::Null if attr.is(Pve::Local) && is_argument => value.set(attr.name, attr.default_value()),
                Value::Null => {}
                written => value.set(attr.name, written.clone()),
            }
        }
        value
    }

    fn describe(object: &Object, attrs: &[Attr], live: &Json, config: &Value) -> Value {
        let mut value = Self::fill(attrs, live, object.arrays, config);
        object.hooks.decode(live, &Value::Null, &mut value);
        if object.has_derived_id() && value.get("id").is_null() {
            value.set("id", object.id_of(&value));
        }
        value
    }

    async fn read_one(
        &self,
        object: &'static Object,
        context: &Context,
        config: &Value,
    ) -> Result<(Json, Value), Diagnostic> {
        let (config, record) = (Self::fill(self.spec.attrs, &Json::Null, &[], config), Record::default());
        let arguments = config.fields().filter(|(name, _)| {
            table::find(self.spec.attrs, name).is_some_and(|attr| attr.presence != Presence::Computed)
        });
        let config =
            Value::object(arguments.filter(|(_, value)| !value.is_null()).map(|(name, value)| (name, value.clone())));
        let label = object.label(&config);
        let live = Target::new(object, context, &config, &record)?.find().await;
        let live = live.or_report(format!("Could not read {label}"))?;
        let live = live.ok_or_else(|| Diagnostic::error(format!("There is no {label}"), "Check the arguments."))?;
        object.check_type(&live, &config)?;
        let value = Self::describe(object, self.spec.attrs, &live, &config);
        Ok((live, value))
    }

    async fn read_list(
        &self,
        object: &'static Object,
        context: &Context,
        config: &Value,
    ) -> Result<(Json, Value), Diagnostic> {
        let (own, id_key) =
            (object.path.names().last().unwrap_or_default(), object.listed_as.or(object.id_key).unwrap_or_default());
        let named = |name: Value| {
            let mut identity = Value::object([(own, name)]);
            object
                .path
                .names()
                .filter(|name| *name != own)
                .for_each(|name| identity.set(name, config.get(name).clone()));
            identity
        };
        let parent = Target::new(object, context, &named("-".into()), &Record::default())?.parent;
        let listing = context.client()?.get(&parent, (self.query)(config)).await;
        let mut listing: Vec<Json> = listing.or_report(format!("Could not read {parent}"))?;
        listing.iter_mut().for_each(self.reshape);
        listing.retain(|row| self.is_of_any_type || object.pve_type.is_none_or(|own| row["type"] == own));
        listing.sort_by(|a, b| a[id_key].as_str().cmp(&b[id_key].as_str()));
        let row = |row: &Json| Self::describe(object, &self.row_attrs, row, &named(row[id_key].as_str().into()));
        let passes = |row: &Value| self.filters.iter().all(|name| config.get(name).or(row.get(name)) == row.get(name));
        let rows: Vec<Value> = listing.iter().map(row).filter(passes).collect();
        let mut value = config.clone();
        for (name, of) in &self.lists {
            value.set(name, Value::list(rows.iter().map(|row| of.map_or(row, |of| row.get(of)).clone())));
        }
        Ok((listing.into(), value))
    }

    async fn read_at(&self, path: Template, context: &Context, config: &Value) -> Result<(Json, Value), Diagnostic> {
        let missing =
            || Diagnostic::error("An argument is empty", format!("Check {}.", Vec::from_iter(path.names()).join(", ")));
        let path = api_path(&path.segments(config).ok_or_else(missing)?);
        let reply: Json =
            context.client()?.get(&path, (self.query)(config)).await.or_report(format!("Could not read {path}"))?;
        let keys = if reply.is_array() { serde_json::json!({"items": reply}) } else { reply.clone() };
        Ok((reply, Self::fill(self.spec.attrs, &keys, &[], config)))
    }
}

#[async_trait]
impl DataSource<Context> for &'static Lookup {
    fn schema(&self) -> Block {
        self.spec.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(self.spec.attrs, config, diagnostics);
    }

    async fn read(&self, context: &Context, config: Value, _: &mut Diagnostics) -> Result<Value, Diagnostic> {
        if let Source::One(object) | Source::List(object) = self.source {
            object.check_release(context).await?;
        }
        let (reply, mut value) = match self.source {
            Source::One(object) => self.read_one(object, context, &config).await?,
            Source::List(object) => self.read_list(object, context, &config).await?,
            Source::At(path) => self.read_at(path, context, &config).await?,
        };
        if let Some(id) = self.id {
            value.set("id", id.text(&value));
        }
        (self.finish)(&reply, &mut value);
        Ok(value)
    }
}
