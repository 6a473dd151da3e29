//! Data sources: one object, a list of them, or any one read.

use std::sync::Arc;

use async_trait::async_trait;
use pve::Params;
use serde_json::Value as Json;
use tfplug::{Block, DataSource, Diagnostic, Diagnostics, Presence, Type, Value};

use super::template::{Template, api_path};
use super::{Object, Target, keys_of};
use crate::provider::{Context, ServedDataSource, Spec};
use crate::report::OrReport;
use crate::table::{self, Attr, Kind, Pve, Record, Replace, Shape, Slots, Syntax};

type Names = &'static [&'static str];

/// A resource's attributes as a data source has them: read-only, and without what Proxmox does not give back.
pub fn outputs(attrs: &[Attr]) -> Vec<Attr> {
    attrs.iter().filter(|attr| !attr.is_unreadable && !attr.is(Pve::Local)).map(output).collect()
}

fn output(attr: &Attr) -> Attr {
    let empty_default = attr.default.filter(|default| default.is_empty());
    let implied = attr.implied.or(empty_default);
    let mut output =
        Attr { default: None, implied, replace: Replace::Never, deprecation: None, since: None, ..attr.computed() };
    if attr.is(Pve::Derived) {
        output.presence = attr.presence;
    }
    if let Shape::Group(group) = &mut output.shape {
        group.attrs = group.attrs.iter().map(self::output).collect::<Vec<_>>().leak();
        group.syntax = match group.syntax {
            Syntax::Blocks | Syntax::UnorderedBlocks => Syntax::AttributeAsBlocks,
            Syntax::BlockSet => Syntax::PlainSet,
            Syntax::SingleBlock => Syntax::Object,
            nested => nested,
        };
    }
    output
}

fn input(attr: &Attr) -> Attr {
    let presence = if attr.presence == Presence::Required { attr.presence } else { Presence::Optional };
    Attr { presence, replace: Replace::Never, is_chosen: false, ..*attr }
}

/// The type of a data source's column.
struct Column(Type);

impl Kind for Column {
    fn wire(&self) -> Type {
        self.0.clone()
    }
}

#[derive(Clone, Copy)]
enum Source {
    One(&'static Object),
    List(&'static Object),
    At(Template),
}

/// A data source under construction; `serve` ends it.
pub struct Lookup {
    spec: Spec,
    attrs: Vec<Attr>,
    source: Source,
    id: Option<Template>,
    /// Each list's name, with the attribute of a row that it collects, or `None` for whole rows.
    lists: Vec<(&'static str, Option<&'static str>)>,
    row_attrs: Vec<Attr>,
    filters: Vec<&'static str>,
    is_of_any_type: bool,
    query: fn(&Value) -> Params,
    reshape: fn(&mut Json),
    finish: fn(&Json, &mut Value),
}

impl Lookup {
    fn new(source: Source, spec: Spec) -> Self {
        let (attrs, lists, row_attrs, filters) = (spec.attrs.to_vec(), Vec::new(), Vec::new(), Vec::new());
        Self {
            spec,
            attrs,
            source,
            id: None,
            lists,
            row_attrs,
            filters,
            is_of_any_type: false,
            query: |_| Params::new(),
            reshape: |_| (),
            finish: |_, _| (),
        }
    }

    /// One object, with its resource's attributes. Those in its path are the arguments.
    pub fn one(object: &'static Object, names: Names, doc: &'static str, privileges: &'static str) -> Self {
        let spec = Spec { names, doc, attrs: &[], import_id: None, privileges };
        let is_argument = |attr: &&Attr| !attr.is(Pve::Derived) && object.path.names().any(|name| name == attr.name);
        let arguments: Vec<Attr> = object.spec.attrs.iter().filter(is_argument).map(input).collect();
        Self::new(Source::One(object), spec).with(&outputs(object.spec.attrs)).with(&arguments)
    }

    /// The listing of a member's collection, sorted by id. Add `entries` or `column`s.
    pub fn list(object: &'static Object, names: Names, doc: &'static str, privileges: &'static str) -> Self {
        let spec = Spec { names, doc, attrs: &[], import_id: None, privileges };
        let own = object.spec.attrs.iter().filter(|attr| object.path.names().last() == Some(attr.name)).map(output);
        Self { row_attrs: outputs(object.spec.attrs), ..Self::new(Source::List(object), spec) }
            .rows_with(&own.collect::<Vec<_>>())
    }

    /// One GET, read by a table of its own. A reply that is an array is filed under the key `items`.
    pub fn at(
        path: &'static str,
        attrs: &'static [Attr],
        names: Names,
        doc: &'static str,
        privileges: &'static str,
    ) -> Self {
        Self::new(Source::At(Template(path)), Spec { names, doc, attrs, import_id: None, privileges })
    }

    /// [`Self::one`] under the resource's own names and privileges.
    pub fn twin(object: &'static Object, doc: &'static str) -> Self {
        Self::one(object, object.spec.names, doc, object.spec.privileges)
    }

    /// Adds attributes, or replaces those of the same names.
    pub fn with(mut self, attrs: &[Attr]) -> Self {
        merge(&mut self.attrs, attrs);
        self
    }

    /// Leaves attributes out, of rows too.
    pub fn without(mut self, names: &[&str]) -> Self {
        self.attrs.retain(|attr| !names.contains(&attr.name));
        self.row_attrs.retain(|attr| !names.contains(&attr.name));
        self
    }

    /// Adds the attribute `id`, made from this template.
    pub fn id(self, attr: Attr, template: &'static str) -> Self {
        Self { id: Some(Template(template)), ..self.with(&[attr]) }
    }

    /// Adds attributes to each row, or replaces them. Call it before `entries` and `column`.
    pub fn rows_with(mut self, attrs: &[Attr]) -> Self {
        merge(&mut self.row_attrs, attrs);
        self
    }

    /// Lists the whole collection, not only the object's own type.
    pub fn of_any_type(self) -> Self {
        Self { is_of_any_type: true, ..self }
    }

    /// The rows as a list of objects: `Syntax::List` is a nested attribute, `AttributeAsBlocks` a plain `list(object)`.
    pub fn entries(mut self, name: &'static str, syntax: Syntax, doc: &'static str) -> Self {
        self.lists.push((name, None));
        let rows = table::block(name, Slots::Listed(name), self.row_attrs.clone().leak(), doc);
        self.with(&[rows.written_as(syntax).computed()])
    }

    /// One attribute of every row, as a `Type::List` or a `Type::Set`.
    pub fn column(
        mut self,
        name: &'static str,
        of: &'static str,
        collection: fn(Box<Type>) -> Type,
        doc: &'static str,
    ) -> Self {
        self.lists.push((name, Some(of)));
        let item = self.row_attrs.iter().find(|attr| attr.name == of).and_then(Attr::kind).map(|kind| kind.wire());
        let kind = Box::leak(Box::new(Column(collection(Box::new(item.unwrap_or(Type::String))))));
        self.with(&[table::derived(name, kind, doc)])
    }

    /// An optional argument that keeps only the rows whose attribute of the same name equals it.
    pub fn filter(mut self, argument: Attr) -> Self {
        self.filters.push(argument.name);
        self.with(&[argument])
    }

    /// The parameters of a listing or a GET, given the arguments.
    pub fn query(self, query: fn(&Value) -> Params) -> Self {
        Self { query, ..self }
    }

    /// Amends each row of a listing before it is read.
    pub fn reshaping(self, reshape: fn(&mut Json)) -> Self {
        Self { reshape, ..self }
    }

    /// Amends the result, given the reply.
    pub fn finish(self, finish: fn(&Json, &mut Value)) -> Self {
        Self { finish, ..self }
    }

    pub fn serve(mut self) -> ServedDataSource {
        self.spec.attrs = std::mem::take(&mut self.attrs).leak();
        let lookup: &'static Self = Box::leak(Box::new(self));
        (&lookup.spec, Arc::new(lookup))
    }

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
        let live = object.hooks.fetch(&Target::new(object, context, &config, &record)?).await;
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

fn merge(attrs: &mut Vec<Attr>, more: &[Attr]) {
    attrs.retain(|attr| more.iter().all(|other| other.name != attr.name));
    attrs.extend(more);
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
