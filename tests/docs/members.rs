//! The tables of a type's arguments and attributes.

use ferrox::table::{Attr, Effect, Group, Pve, Replace, Shape, Slots, Syntax};
use tfplug::{Presence, Type, Value};

/// The environment variables that stand in for an argument, by its dotted name.
type Variables<'a> = &'a [(&'a str, &'a [&'a str])];

const EFFECT_LEGEND: &str = "\"Change while running\" says what a running guest does with a change. If the change \
    needs a restart, Ferrox [restarts the guest](../guides/restarts.md) only if this type has `reboot_after_update` \
    and it is true, and otherwise warns.\n\n";

pub fn tables(attrs: &[Attr], variables: Variables<'_>) -> String {
    let (attributes, arguments): (Vec<&Attr>, Vec<&Attr>) = attrs.iter().partition(|attr| is_read_only(attr));
    let parts =
        [("Arguments", arguments), ("Attributes", attributes)].into_iter().filter(|(_, attrs)| !attrs.is_empty());
    let section = |(title, attrs): (&str, Vec<&Attr>)| {
        let text = with_nested("", &attrs, None, variables);
        let legend = if text.contains("| Change while running |") { EFFECT_LEGEND } else { "" };
        format!("## {title}\n\n{legend}{text}")
    };
    parts.map(section).collect::<Vec<_>>().join("\n")
}

fn is_read_only(attr: &Attr) -> bool {
    attr.presence == Presence::Computed
}

fn with_nested(prefix: &str, attrs: &[&Attr], outer: Option<Effect>, variables: Variables<'_>) -> String {
    let mut attrs = attrs.to_vec();
    attrs.sort_by_key(|attr| (attr.presence != Presence::Required, is_read_only(attr)));
    let has_effects = attrs.iter().any(|attr| effect_of(attr, outer).is_some());
    let mut text = match has_effects {
        true => "| Name | Type | Description | Change while running |\n|---|---|---|---|\n".to_owned(),
        false => "| Name | Type | Description |\n|---|---|---|\n".to_owned(),
    };
    for attr in &attrs {
        text += &row(&format!("{prefix}{}", attr.name), attr, variables);
        text.extend(has_effects.then(|| format!(" {} |", effect_of(attr, outer).map(describe).unwrap_or_default())));
        text.push('\n');
    }
    for (attr, group) in attrs.iter().filter_map(|attr| Some((attr, attr.group()?))) {
        let path = format!("{prefix}{}", attr.name);
        text += &format!(
            "\n### `{path}`\n\n{}",
            with_nested(&format!("{path}."), &Vec::from_iter(group.attrs), attr.effect.or(outer), variables)
        );
    }
    text
}

/// A block shows the effect of adding or removing it, and so has none if it only groups its arguments.
fn effect_of(attr: &Attr, outer: Option<Effect>) -> Option<Effect> {
    let reaches_the_guest = match attr.group() {
        Some(group) => !matches!(group.slots, Slots::Always | Slots::Optional),
        None => {
            (attr.place("").is_some() || attr.is(Pve::Switch)) && !is_read_only(attr) && attr.replace == Replace::Never
        }
    };
    attr.effect.or(outer).filter(|_| reaches_the_guest)
}

fn describe(effect: Effect) -> String {
    match effect {
        Effect::AtOnce => "At once".to_owned(),
        Effect::AtRestart | Effect::ReadAtBoot => "Needs a restart".to_owned(),
        Effect::AtOnceWhenAdded => "Needs a restart, unless the block is new".to_owned(),
        Effect::AtOnceWhileOn => "At once, but a change to or from 0 needs a restart".to_owned(),
        Effect::HotPlug(feature) => format!("Hot-plugged if the VM's `hotplug` has `{feature}`, else needs a restart"),
    }
}

fn row(path: &str, attr: &Attr, variables: Variables<'_>) -> String {
    let (name, mut ty) = match &attr.shape {
        Shape::Leaf(kind, _) => (format!("`{}`", attr.name), type_name(&kind.wire())),
        Shape::Group(group) => (format!("[`{}`](#{})", attr.name, path.replace('.', "")), group_name(group)),
    };
    let flags = [
        (attr.presence == Presence::Required, ", required"),
        (is_read_only(attr) && path.contains('.'), ", read-only"),
        (attr.is_sensitive, ", sensitive"),
    ];
    ty.extend(flags.iter().filter(|(holds, _)| *holds).map(|(_, flag)| *flag));
    let variable = variables.iter().find(|(name, _)| *name == path);
    let variable = variable.map(|(_, names)| format!("Environment: `{}`.", names.join("`, `")));
    let sentences: Vec<String> = [attr.description()].into_iter().chain(notes(attr)).chain(variable).collect();
    format!("| {name} | {ty} | {} |", cell(&sentences.join(" ")))
}

fn notes(attr: &Attr) -> Vec<String> {
    if is_read_only(attr) {
        return Vec::new();
    }
    let default = attr.default_value();
    let has_default = attr.default.is_some_and(|text| !text.is_empty()) && !default.is_null();
    let notes = [
        attr.kind().and_then(|kind| kind.limits()).map(|limits| requirement(&limits)),
        has_default.then(|| format!("Default: `{}`.", literal(&default))),
        (attr.replace != Replace::Never).then(|| "A change replaces the resource.".to_owned()),
        attr.stays_when_removed.then(|| "Removing the argument keeps the value.".to_owned()),
        attr.since.map(|(major, minor)| format!("Needs Proxmox VE {major}.{minor} or later.")),
        attr.until.map(|(major, minor)| format!("Proxmox VE {major}.{minor} and later do not have this setting.")),
        attr.deprecation.map(|advice| format!("**Deprecated.** {advice}")),
    ];
    notes.into_iter().flatten().collect()
}

/// The limits of a list or a map are said of its members.
fn requirement(limits: &str) -> String {
    let subjects = [("a list in which each item is ", "Each item"), ("a map in which each value is ", "Each value")];
    let of_members = subjects.into_iter().find_map(|(prefix, subject)| Some((subject, limits.strip_prefix(prefix)?)));
    let (subject, limits) = of_members.unwrap_or(("The value", limits));
    match limits.strip_prefix("one of ") {
        Some(only) if !only.contains(", ") => format!("{subject} must be {only}."),
        _ => format!("{subject} must be {limits}."),
    }
}

pub fn cell(text: &str) -> String {
    text.replace('|', "\\|").replace('\n', " ")
}

fn literal(value: &Value) -> String {
    match value {
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::String(text) => format!("{text:?}"),
        Value::List(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields: Vec<_> = fields.iter().map(|(name, field)| format!("{name} = {}", literal(field))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        Value::Null | Value::Unknown => "null".to_owned(),
    }
}

fn type_name(ty: &Type) -> String {
    match ty {
        Type::List(item) => format!("list({})", type_name(item)),
        Type::Set(item) => format!("set({})", type_name(item)),
        Type::Map(item) => format!("map({})", type_name(item)),
        Type::Object(fields) => format!("object: {}", Vec::from_iter(fields.keys().cloned()).join(", ")),
        primitive => format!("{primitive:?}").to_lowercase(),
    }
}

fn group_name(group: &Group) -> String {
    match (group.syntax, group.max_items) {
        (Syntax::Object, _) => "object".to_owned(),
        (Syntax::List, _) => "list(object)".to_owned(),
        (Syntax::Set, _) => "set(object)".to_owned(),
        (Syntax::Map, _) => "map(object)".to_owned(),
        (_, 0) => "blocks".to_owned(),
        (_, 1) => "block".to_owned(),
        (_, max) => format!("up to {max} blocks"),
    }
}
