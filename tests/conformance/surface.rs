//! Our schema may only add to bpg's.

use std::collections::BTreeMap;

use ferrox::provider::{self, Ferrox, Spec};
use ferrox::table;
use serde_json::Value as Json;
use tfplug::{Attribute, AttributeType, Block, Nesting, Presence, Provider, Type, Value};

use crate::{Faults, assert_none, reference};

/// An attribute or a block.
#[derive(Default)]
struct Member {
    ty: String,
    is_required: bool,
    is_settable: bool,
    is_sensitive: bool,
    is_write_only: bool,
    /// A field of an object type, which has no flags of its own.
    is_field: bool,
    max_items: Option<usize>,
}

/// By dotted path.
type Members = BTreeMap<String, Member>;

fn rows<const COLUMNS: usize>(file: &str) -> Vec<[String; COLUMNS]> {
    let row = |line: &str| line.split('\t').map(str::to_owned).collect::<Vec<_>>().try_into().unwrap();
    reference(&format!("compat/{file}")).lines().skip(1).map(row).collect()
}

fn spec(kind: &str, name: &str) -> Option<&'static Spec> {
    let specs: Vec<&Spec> = match kind {
        "resource" => provider::resources().iter().map(|(spec, _)| *spec).collect(),
        _ => provider::data_sources().iter().map(|(spec, _)| *spec).collect(),
    };
    specs.into_iter().find(|spec| spec.names.contains(&name))
}

fn served_schema(kind: &str, name: &str) -> Option<Block> {
    match kind {
        "provider" => Some(Ferrox.schema()),
        "resource" => Ferrox.resources().iter().find(|(other, _)| other == name).map(|(_, served)| served.schema()),
        _ => Ferrox.data_sources().iter().find(|(other, _)| other == name).map(|(_, served)| served.schema()),
    }
}

#[test]
#[ignore = "needs the tables of bpg's interface"]
fn the_schema_only_adds_to_that_of_bpg() {
    let mut types: BTreeMap<(String, String), Members> = BTreeMap::new();
    for [kind, name, path, ty, flags, _] in rows("bpg-surface.tsv") {
        types.entry((kind, name)).or_default().insert(path, Member::listed(ty, &flags));
    }
    let mut faults = Faults::new();
    for ((kind, name), theirs) in &types {
        let problems = served_schema(kind, name).map_or(vec!["is missing".to_owned()], |block| {
            let mut ours = Members::new();
            add_block(&mut ours, "", &block);
            compare(theirs, &ours)
        });
        // It takes any type, since bpg's provider has made an object of that text.
        let problems = problems.iter().filter(|problem| !problem.starts_with("erasure_coding"));
        faults.extend(problems.map(|problem| format!("{kind} {name} {problem}")));
    }
    assert_none(&faults);
}

#[test]
#[ignore = "needs the tables of bpg's interface"]
fn both_names_of_a_type_are_one_type() {
    let is_served =
        |[kind, name, alias]: &[String; 3]| spec(kind, name).is_some_and(|spec| spec.names.contains(&&**alias));
    assert_none(&rows("bpg-aliases.tsv").iter().filter(|row| !is_served(row)).map(|row| row.join(" ")).collect());
}

#[test]
#[ignore = "needs the tables of bpg's interface"]
fn what_bpg_imports_can_be_imported() {
    let importable = rows("bpg-ids.tsv").into_iter().filter(|[_, _, import_id]| import_id != "(not importable)");
    let names = importable.map(|[name, ..]| name);
    assert_none(&names.filter(|name| spec("resource", name).is_none_or(|spec| spec.import_id.is_none())).collect());
}

#[test]
#[ignore = "needs the tables of bpg's interface"]
fn the_defaults_are_those_of_bpg() {
    let mut faults = Faults::new();
    for [kind, name, path, _, _, default] in rows("bpg-surface.tsv") {
        let theirs = match serde_json::from_str(&default) {
            Ok(Json::Bool(flag)) => Value::from(flag),
            Ok(Json::Number(number)) => number.as_f64().into(),
            Ok(Json::String(text)) => text.into(),
            _ => continue,
        };
        let Some(attr) = spec(&kind, &name).and_then(|spec| table::find(spec.attrs, &path)) else { continue };
        // bpg never sends its `false`, so Proxmox's own default is what its users have.
        let is_deliberate = name.ends_with("container") && path == "disk.replicate";
        if !is_deliberate && !attr.same(&attr.default_value(), &theirs) {
            faults.insert(format!("{name} {path} has the default {:?}, not {default}", attr.default));
        }
    }
    assert_none(&faults);
}

fn compare(theirs: &Members, ours: &Members) -> Vec<String> {
    let changed = theirs.iter().filter_map(|(path, member)| {
        let problem = ours.get(path).map_or(Some("is missing".to_owned()), |own| own.departure_from(member))?;
        // bpg's plugin library refuses an `id`, and nobody can write a field of a list that is only computed.
        let is_moot = path == "id"
            || path.split_once('.').and_then(|(list, _)| theirs.get(list)).is_some_and(|list| !list.is_settable);
        (!(is_moot && problem == "cannot be set")).then(|| format!("{path} {problem}"))
    });
    let added = ours.iter().filter(|(path, member)| {
        let parent = path.rsplit_once('.').map(|(parent, _)| theirs.get(parent));
        // Whoever writes an object has to spell out each of its fields.
        let must_be_written = member.is_required || (member.is_field && member.is_settable);
        !theirs.contains_key(*path) && must_be_written && parent.is_none_or(|parent| parent.is_some())
    });
    changed.chain(added.map(|(path, _)| format!("{path} is new and required"))).collect()
}

impl Member {
    fn listed(ty: String, flags: &str) -> Self {
        let has = |flag| flags.split(',').any(|other| other == flag);
        Self {
            ty,
            is_required: has("required"),
            is_settable: has("required") || has("optional"),
            is_sensitive: has("sensitive"),
            is_write_only: has("write-only"),
            is_field: false,
            max_items: flags.split(',').find_map(|flag| flag.strip_prefix("max-items=")?.parse().ok()),
        }
    }

    fn departure_from(&self, theirs: &Self) -> Option<String> {
        let problems = [
            (self.ty != theirs.ty, format!("is {}, not {}", self.ty, theirs.ty)),
            (self.is_required && !theirs.is_required, "is newly required".to_owned()),
            (!self.is_settable && theirs.is_settable, "cannot be set".to_owned()),
            // An output of a newly sensitive attribute is an error.
            (
                !self.is_field && !self.is_write_only && self.is_sensitive != theirs.is_sensitive,
                "differs in being sensitive".to_owned(),
            ),
            (self.is_write_only != theirs.is_write_only, "differs in being write-only".to_owned()),
            (
                self.max_items.is_some_and(|max| max < theirs.max_items.unwrap_or(usize::MAX)),
                "takes fewer blocks".to_owned(),
            ),
        ];
        problems.into_iter().find_map(|(holds, problem)| holds.then_some(problem))
    }
}

fn add_block(members: &mut Members, prefix: &str, block: &Block) {
    block.attributes.iter().for_each(|attribute| add_attribute(members, prefix, attribute));
    for nested in &block.blocks {
        let path = format!("{prefix}{}", nested.name);
        add_block(members, &format!("{path}."), &nested.block);
        let member = Member {
            ty: format!("block-{:?}", nested.nesting).to_lowercase(),
            is_required: nested.min_items > 0,
            is_settable: true,
            max_items: Some(nested.max_items).filter(|max| *max > 0 && nested.nesting != Nesting::Single),
            ..Member::default()
        };
        members.insert(path, member);
    }
}

fn add_attribute(members: &mut Members, prefix: &str, attribute: &Attribute) {
    let (path, is_settable) = (format!("{prefix}{}", attribute.name), attribute.presence != Presence::Computed);
    let ty = match &attribute.ty {
        AttributeType::Plain(ty) => add_fields(members, &path, ty, is_settable),
        AttributeType::Nested(nesting, attributes) => {
            attributes.iter().for_each(|inner| add_attribute(members, &format!("{path}."), inner));
            format!("{nesting:?}-attr").to_lowercase().replace("single", "object")
        }
    };
    let member = Member {
        ty,
        is_required: attribute.presence == Presence::Required,
        is_settable,
        is_sensitive: attribute.sensitive,
        is_write_only: attribute.write_only,
        ..Member::default()
    };
    members.insert(path, member);
}

/// Adds the fields of any object in `ty`, and returns the type's name.
fn add_fields(members: &mut Members, path: &str, ty: &Type, is_settable: bool) -> String {
    match ty {
        Type::List(item) => format!("list({})", add_fields(members, path, item, is_settable)),
        Type::Set(item) => format!("set({})", add_fields(members, path, item, is_settable)),
        Type::Map(item) => format!("map({})", add_fields(members, path, item, is_settable)),
        Type::Object(fields) => {
            for (name, field) in fields {
                let path = format!("{path}.{name}");
                let ty = add_fields(members, &path, field, is_settable);
                members.insert(path, Member { ty, is_settable, is_field: true, ..Member::default() });
            }
            "object".to_owned()
        }
        primitive => format!("{primitive:?}").to_lowercase(),
    }
}
