//! The declaration of one attribute.

use pve::latin1;
use tfplug::{Presence, Type, Value};

use super::effect::{Effect, RootOnly};
use crate::table::{Group, Kind, Place};

#[derive(Clone, Copy)]
pub struct Attr {
    pub name: &'static str,
    pub doc: &'static str,
    pub shape: Shape,
    pub presence: Presence,
    /// What an object that we create gets when the configuration is silent, in Proxmox's spelling.
    pub default: Option<&'static str>,
    /// What Proxmox means by an absent key.
    pub implied: Option<&'static str>,
    pub omits_implied: bool,
    pub is_main: bool,
    pub is_chosen: bool,
    pub is_history: bool,
    pub stays_when_removed: bool,
    pub is_never_null: bool,
    pub is_unreadable: bool,
    pub must_be_recorded: bool,
    pub is_never_inherited: bool,
    pub is_sensitive: bool,
    pub is_write_only: bool,
    pub replace: Replace,
    pub deprecation: Option<&'static str>,
    /// The first version of Proxmox VE that has it.
    pub since: Option<(u32, u32)>,
    /// The first version that no longer has it.
    pub until: Option<(u32, u32)>,
    /// What bpg's provider writes when the configuration is silent, although its schema has no default.
    pub unasked: Option<&'static str>,
    /// When a running guest takes a change of it.
    pub effect: Option<Effect>,
    pub root_only: Option<RootOnly>,
    /// The parameter that a provider-only attribute is sent as, where that is not its name.
    pub parameter: Option<&'static str>,
    /// A write-only secret that may not be written without its version.
    pub needs_version: bool,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Leaf(&'static dyn Kind, Pve),
    Group(Group),
}

/// Where Proxmox keeps a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pve {
    Key(&'static str),
    /// A sub-key of a property string.
    Sub(&'static str, &'static str),
    /// A sub-key of the enclosing block's key.
    Field(&'static str),
    /// The whole value of the enclosing block's key.
    Whole,
    /// The name of the enclosing block's key.
    Slot,
    /// Whether the enclosing block's key exists.
    Switch,
    /// Nowhere: only the provider uses it.
    Local,
    /// The resource's own code works it out.
    Derived,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Replace {
    Never,
    /// Whenever the plan differs from the state.
    Always,
    /// Only when a value that an apply recorded is changed to another one.
    WhenRecorded,
}

pub const fn attr(name: &'static str, kind: &'static dyn Kind, pve: Pve, doc: &'static str) -> Attr {
    Attr::new(name, Shape::Leaf(kind, pve), doc)
}

pub const fn key(name: &'static str, kind: &'static dyn Kind, key: &'static str, doc: &'static str) -> Attr {
    attr(name, kind, Pve::Key(key), doc)
}

pub const fn sub(
    name: &'static str,
    kind: &'static dyn Kind,
    (key, sub_key): (&'static str, &'static str),
    doc: &'static str,
) -> Attr {
    attr(name, kind, Pve::Sub(key, sub_key), doc)
}

pub const fn field(name: &'static str, kind: &'static dyn Kind, sub_key: &'static str, doc: &'static str) -> Attr {
    attr(name, kind, Pve::Field(sub_key), doc)
}

pub const fn local(name: &'static str, kind: &'static dyn Kind, doc: &'static str) -> Attr {
    attr(name, kind, Pve::Local, doc)
}

pub const fn derived(name: &'static str, kind: &'static dyn Kind, doc: &'static str) -> Attr {
    attr(name, kind, Pve::Derived, doc).computed()
}

/// A part of an object's address.
pub const fn identifier(name: &'static str, kind: &'static dyn Kind, doc: &'static str) -> Attr {
    local(name, kind, doc).required().replaces()
}

/// A key that can only be read.
pub const fn shown(name: &'static str, kind: &'static dyn Kind, key: &'static str, doc: &'static str) -> Attr {
    attr(name, kind, Pve::Key(key), doc).computed()
}

/// A flag that is `implied` unless it is set, here and in Proxmox.
pub const fn toggle(name: &'static str, key: &'static str, implied: bool, doc: &'static str) -> Attr {
    attr(name, &crate::table::kind::Flag, Pve::Key(key), doc).also_computed().implied(if implied { "1" } else { "0" })
}

/// Looks an attribute up by dotted names: `"cpu.cores"`.
pub fn find(attrs: &'static [Attr], dotted: &str) -> Option<&'static Attr> {
    let (name, rest) = dotted.split_once('.').map_or((dotted, None), |(name, rest)| (name, Some(rest)));
    let found = attrs.iter().find(|attr| attr.name == name)?;
    match rest {
        Some(rest) => find(found.group()?.attrs, rest),
        None => Some(found),
    }
}

impl Attr {
    pub(in crate::table) const fn new(name: &'static str, shape: Shape, doc: &'static str) -> Self {
        Self {
            name,
            doc,
            shape,
            presence: Presence::Optional,
            default: None,
            implied: None,
            omits_implied: false,
            is_main: false,
            is_chosen: false,
            is_history: false,
            stays_when_removed: false,
            is_never_null: false,
            is_unreadable: false,
            must_be_recorded: false,
            is_never_inherited: false,
            is_sensitive: false,
            is_write_only: false,
            replace: Replace::Never,
            deprecation: None,
            since: None,
            until: None,
            unasked: None,
            effect: None,
            root_only: None,
            parameter: None,
            needs_version: false,
        }
    }

    /// The same attribute under the name that another type gives it.
    pub const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub const fn required(self) -> Self {
        Self { presence: Presence::Required, ..self }
    }

    /// Read-only.
    pub const fn computed(self) -> Self {
        Self { presence: Presence::Computed, is_chosen: true, ..self }
    }

    /// Optional and computed in the schema; an absent key reads as its implied value.
    pub const fn also_computed(self) -> Self {
        Self { presence: Presence::OptionalComputed, ..self }
    }

    /// Picked at creation if the configuration is silent, and kept from then on.
    pub const fn chosen(self) -> Self {
        Self { is_chosen: true, ..self.also_computed() }
    }

    pub const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    pub const fn implied(self, implied: &'static str) -> Self {
        Self { implied: Some(implied), ..self }
    }

    /// A default that is Proxmox's own too.
    pub const fn or_implied(self, value: &'static str) -> Self {
        self.or(value).implied(value)
    }

    /// The implied value is never sent, for Proxmox may refuse the key whatever its value.
    pub const fn quiet(self) -> Self {
        Self { omits_implied: true, ..self }
    }

    /// The sub-key that a property string may spell without its name.
    pub const fn main(self) -> Self {
        Self { is_main: true, ..self }
    }

    /// Matters only at creation: adding or removing it later is no change.
    pub const fn history(self) -> Self {
        Self { is_history: true, ..self }
    }

    /// Removing the argument resets nothing.
    pub const fn stays_when_removed(self) -> Self {
        Self { stays_when_removed: true, ..self }
    }

    /// Unset, it reads as `""`, `0`, `false` or `[]`, as it does with bpg's provider.
    pub const fn never_null(self) -> Self {
        Self { is_never_null: true, ..self }
    }

    /// Proxmox takes it but never gives it back.
    pub const fn unreadable(self) -> Self {
        Self { is_unreadable: true, ..self }
    }

    /// A provider-only setting that guards data, and so takes one update after an import.
    pub const fn must_be_recorded(self) -> Self {
        Self { must_be_recorded: true, ..self }
    }

    /// A clone gets the default, not its template's value.
    pub const fn never_inherited(self) -> Self {
        Self { is_never_inherited: true, ..self }
    }

    pub const fn sensitive(self) -> Self {
        Self { is_sensitive: true, ..self }
    }

    /// The parameter of Proxmox that it becomes, so that a refusal of that parameter points here.
    pub const fn sent_as(self, parameter: &'static str) -> Self {
        Self { parameter: Some(parameter), ..self }
    }

    pub const fn replaces(self) -> Self {
        Self { replace: Replace::Always, ..self }
    }

    pub const fn replaces_when_recorded(self) -> Self {
        Self { replace: Replace::WhenRecorded, ..self }
    }

    /// `advice` is shown to whoever writes the attribute.
    pub const fn deprecated(self, advice: &'static str) -> Self {
        Self { deprecation: Some(advice), ..self }
    }

    pub const fn since(self, major: u32, minor: u32) -> Self {
        Self { since: Some((major, minor)), ..self }
    }

    pub const fn until(self, major: u32, minor: u32) -> Self {
        Self { until: Some((major, minor)), ..self }
    }

    /// In bpg's state, this value is no sign that the configuration wrote it, and any other is.
    pub const fn unasked(self, value: &'static str) -> Self {
        Self { unasked: Some(value), ..self }
    }

    pub fn group(&self) -> Option<&Group> {
        match &self.shape {
            Shape::Group(group) => Some(group),
            Shape::Leaf(..) => None,
        }
    }

    pub fn kind(&self) -> Option<&'static dyn Kind> {
        match self.shape {
            Shape::Leaf(kind, _) => Some(kind),
            Shape::Group(_) => None,
        }
    }

    pub fn is(&self, wanted: Pve) -> bool {
        matches!(self.shape, Shape::Leaf(_, pve) if pve == wanted)
    }

    /// Where the value lives, given the key of the enclosing block.
    pub fn place(&self, slot: &str) -> Option<Place> {
        let (key, sub_key) = match self.shape {
            Shape::Leaf(_, Pve::Key(key)) => (key, None),
            Shape::Leaf(_, Pve::Sub(key, sub_key)) => (key, Some(sub_key)),
            Shape::Leaf(_, Pve::Field(sub_key)) => (slot, Some(sub_key)),
            Shape::Leaf(_, Pve::Whole) => (slot, None),
            _ => return None,
        };
        Some(Place { key: key.to_owned(), sub_key, is_main: self.is_main })
    }

    /// Proxmox's text for a value; `None` for every spelling of "unset".
    pub fn encode(&self, value: &Value) -> Option<String> {
        if value.is_null() { None } else { self.kind()?.encode(value) }
    }

    pub fn decode(&self, text: Option<&str>) -> Value {
        text.and_then(|text| self.parse(text)).unwrap_or_else(|| self.absent())
    }

    fn parse(&self, text: &str) -> Option<Value> {
        if self.is_read_as_bytes() { self.kind()?.decode(&latin1::mend(text)) } else { self.kind()?.decode(text) }
    }

    fn is_read_as_bytes(&self) -> bool {
        let is_read = !self.is_unreadable && ![Pve::Local, Pve::Derived, Pve::Slot].into_iter().any(|pve| self.is(pve));
        is_read && self.kind().is_some_and(Kind::is_kept_as_bytes)
    }

    /// How state spells a key that Proxmox does not have.
    pub fn absent(&self) -> Value {
        let parse = |text: Option<&str>| text.zip(self.kind()).and_then(|(text, kind)| kind.decode(text));
        if self.is_never_null {
            return match self.kind().map(Kind::wire) {
                Some(Type::String) => "".into(),
                Some(Type::Number) => Value::Int(0),
                Some(Type::Bool) => false.into(),
                _ => Value::List(Vec::new()),
            };
        }
        if self.default.is_none() && matches!(self.presence, Presence::Optional) {
            return Value::Null;
        }
        let unset_default = || parse(self.default).filter(|default| self.encode(default).is_none());
        parse(self.implied).or_else(unset_default).unwrap_or_default()
    }

    pub fn default_value(&self) -> Value {
        self.decode(self.default)
    }

    /// Whether Proxmox would treat the two values alike.
    pub fn same(&self, left: &Value, right: &Value) -> bool {
        !left.has_unknown()
            && !right.has_unknown()
            && (left == right || self.same_text(self.encode(left).as_deref(), self.encode(right).as_deref()))
    }

    pub fn same_text(&self, left: Option<&str>, right: Option<&str>) -> bool {
        let meaning = |text: Option<&str>| {
            let kind = self.kind()?;
            let canonical = |text: &str| {
                let stored = if self.is_read_as_bytes() { text.trim_ascii() } else { text };
                self.parse(stored).and_then(|value| kind.encode(&value))
            };
            text.and_then(canonical).or_else(|| self.implied.and_then(canonical)).map(|text| kind.canonical(text))
        };
        meaning(left) == meaning(right)
    }

    /// Whether the configuration says anything here. Modules pass `""` for "nothing".
    pub fn is_written(&self, config: &Value) -> bool {
        let leaves_the_choice = self.is_chosen && !config.has_unknown() && self.encode(config).is_none();
        !config.is_null() && config.as_str() != Some("") && !leaves_the_choice
    }
}
