//! Declaring a data source: one object, a list of them, or any one read.

mod read;

use std::sync::Arc;

use pve::Params;
use serde_json::Value as Json;
use tfplug::{Presence, Type, Value};

use super::Object;
use super::template::Template;
use crate::context::ServedDataSource;
use crate::table::{self, Attr, Kind, Pve, Replace, Shape, Slots, Spec, Syntax};

type Names = &'static [&'static str];

/// A resource's attributes as a data source has them: read-only, and without what Proxmox does not give back.
pub fn outputs(attrs: &[Attr]) -> Vec<Attr> {
    attrs.iter().filter(|attr| !attr.is_unreadable && !attr.is(Pve::Local)).map(output).collect()
}

pub fn output(attr: &Attr) -> Attr {
    let empty_default = attr.default.filter(|default| default.is_empty());
    let implied = attr.implied.or(empty_default);
    let mut output = Attr {
        default: None,
        implied,
        replace: Replace::Never,
        deprecation: None,
        since: None,
        until: None,
        effect: None,
        root_only: None,
        ..attr.computed()
    };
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

    /// Has these attributes of a row read as [`Attr::never_null`] says. Call it before `entries`.
    pub fn never_null(mut self, names: &[&str]) -> Self {
        self.row_attrs.iter_mut().filter(|attr| names.contains(&attr.name)).for_each(|attr| *attr = attr.never_null());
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
}

fn merge(attrs: &mut Vec<Attr>, more: &[Attr]) {
    attrs.retain(|attr| more.iter().all(|other| other.name != attr.name));
    attrs.extend(more);
}
