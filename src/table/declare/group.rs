//! Nested blocks, and how their entries are told apart.

use tfplug::{Path, Value};

use crate::table::{Attr, Keys, Pve, Shape};

#[derive(Clone, Copy)]
pub struct Group {
    pub slots: Slots,
    pub syntax: Syntax,
    pub attrs: &'static [Attr],
    /// Zero for no limit.
    pub max_items: usize,
}

/// How entries map to Proxmox's keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slots {
    /// One entry of settings that every object has.
    Always,
    /// One entry, which exists if any of its values does.
    Optional,
    /// One entry, which is this key.
    Device(&'static str),
    /// Entry N is the key `<prefix>N`.
    Numbered(&'static str),
    /// An entry of a map is named as its key is: `<prefix>N`.
    Keyed(&'static str),
    /// An entry is the key `<family>/<name>`, its name being its [`Pve::Slot`] attribute or its key in a map.
    Named(&'static str),
    /// The entries are the lines of this key: property strings if they have fields, JSON objects if they have keys.
    Listed(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Blocks,
    /// A list of blocks whose order means nothing.
    UnorderedBlocks,
    BlockSet,
    /// A list of objects that people may write as blocks.
    AttributeAsBlocks,
    /// A set of objects whose attributes have no flags of their own.
    PlainSet,
    /// One block, which is an object and not a list.
    SingleBlock,
    Object,
    List,
    Set,
    Map,
}

pub const fn block(name: &'static str, slots: Slots, attrs: &'static [Attr], doc: &'static str) -> Attr {
    let max_items = if matches!(slots, Slots::Always | Slots::Optional | Slots::Device(_)) { 1 } else { 0 };
    Attr::new(name, Shape::Group(Group { slots, syntax: Syntax::Blocks, attrs, max_items }), doc)
}

impl Attr {
    pub const fn at_most(mut self, max_items: usize) -> Self {
        if let Shape::Group(group) = &mut self.shape {
            group.max_items = max_items;
        }
        self
    }

    pub const fn written_as(mut self, syntax: Syntax) -> Self {
        if let Shape::Group(group) = &mut self.shape {
            group.syntax = syntax;
        }
        self
    }
}

impl Group {
    /// The entries of a value, each under the name that identifies it: its index, its slot, or "" for a single one.
    pub fn entries<'a>(&self, value: &'a Value) -> Vec<(String, &'a Value)> {
        match (self.syntax, value) {
            (Syntax::Map, _) => value.fields().map(|(name, entry)| (name.clone(), entry)).collect(),
            (Syntax::Object | Syntax::SingleBlock, Value::Object(_)) => vec![(String::new(), value)],
            _ => value.items().iter().enumerate().map(|(index, entry)| (self.name_of(index, entry), entry)).collect(),
        }
    }

    pub fn entry<'a>(&self, value: &'a Value, name: &str) -> &'a Value {
        match (self.syntax, value) {
            (Syntax::Map, _) => value.get(name),
            (Syntax::Object | Syntax::SingleBlock, Value::Object(_)) if name.is_empty() => value,
            _ => {
                let mut entries = value.items().iter().enumerate();
                entries
                    .find(|(index, entry)| self.name_of(*index, entry) == name)
                    .map_or(&Value::Null, |(_, entry)| entry)
            }
        }
    }

    fn name_of(&self, index: usize, entry: &Value) -> String {
        match self.slots {
            Slots::Numbered(_) => index.to_string(),
            Slots::Named(_) => self
                .member(Pve::Slot)
                .and_then(|slot| slot.encode(entry.get(slot.name)).or(slot.default.map(str::to_owned)))
                .unwrap_or_default(),
            _ => String::new(),
        }
    }

    pub fn build(&self, entries: Vec<(String, Value)>) -> Value {
        match self.syntax {
            Syntax::Map | Syntax::Object | Syntax::List | Syntax::Set if entries.is_empty() => Value::Null,
            Syntax::Map => Value::object(entries),
            Syntax::Object | Syntax::SingleBlock => {
                entries.into_iter().next().map(|(_, entry)| entry).unwrap_or_default()
            }
            _ => Value::list(entries.into_iter().map(|(_, entry)| entry)),
        }
    }

    pub(in crate::table) fn member(&self, pve: Pve) -> Option<&'static Attr> {
        self.attrs.iter().find(|attr| attr.is(pve))
    }

    /// The key of an entry, if it has one of its own.
    pub fn own_slot(&self, name: &str) -> Option<String> {
        match self.slots {
            Slots::Always | Slots::Optional | Slots::Listed(_) => None,
            Slots::Device(key) => Some(key.to_owned()),
            Slots::Numbered(prefix) => Some(format!("{prefix}{name}")),
            Slots::Keyed(_) => Some(name.to_owned()),
            Slots::Named(family) => Some(format!("{family}/{name}")),
        }
    }

    pub(in crate::table) fn slot(&self, name: &str, outer: &str) -> String {
        self.own_slot(name).unwrap_or_else(|| outer.to_owned())
    }

    /// Where the CLI finds an entry. It cannot point into a set.
    pub(in crate::table) fn path_of(&self, group: &Path, index: usize, name: &str) -> Path {
        match self.syntax {
            Syntax::Map => group.key(name),
            Syntax::Object | Syntax::SingleBlock | Syntax::Set | Syntax::BlockSet => group.clone(),
            _ => group.index(index),
        }
    }

    /// The names of the entries that Proxmox holds, in natural order.
    pub(in crate::table) fn live_names(&self, keys: &Keys, outer: &str) -> Vec<String> {
        let mut names: Vec<String> = match self.slots {
            Slots::Numbered(prefix) => keys.numbered(prefix).map(|(number, _)| number.to_string()).collect(),
            Slots::Keyed(prefix) => keys.numbered(prefix).map(|(number, _)| format!("{prefix}{number}")).collect(),
            Slots::Named(family) => keys.family(family).map(|(name, _)| name.to_owned()).collect(),
            Slots::Always => vec![String::new()],
            Slots::Device(key) | Slots::Listed(key) => keys.get(key).map(|_| String::new()).into_iter().collect(),
            Slots::Optional => self.holds_any(keys, outer).then(String::new).into_iter().collect(),
        };
        names.sort_by_cached_key(|name| {
            let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
            (stem.to_owned(), name.len(), name.clone())
        });
        names
    }

    fn holds_any(&self, keys: &Keys, slot: &str) -> bool {
        self.attrs.iter().any(|attr| match attr.group() {
            Some(inner) if inner.slots == Slots::Always => inner.holds_any(keys, slot),
            Some(inner) => !inner.live_names(keys, slot).is_empty(),
            None => attr.place(slot).is_some_and(|place| keys.at(&place).is_some()),
        })
    }

    pub fn is_local(&self) -> bool {
        self.attrs.iter().all(|attr| attr.group().map_or(attr.is(Pve::Local), Group::is_local))
    }

    pub fn is_switched_off(&self, entry: &Value) -> bool {
        self.member(Pve::Switch).is_some_and(|switch| entry.get(switch.name).as_bool() == Some(false))
    }

    /// Whether an entry asks for nothing that Proxmox would not do without it. An unknown counts as nothing.
    pub fn is_void(&self, entry: &Value) -> bool {
        if let Some(switch) = self.member(Pve::Switch) {
            return !entry.get(switch.name).is_true();
        }
        if matches!(self.slots, Slots::Named(_) | Slots::Keyed(_)) {
            return entry.is_null();
        }
        self.attrs.iter().all(|attr| {
            let value = entry.get(attr.name);
            match attr.group() {
                Some(inner) => inner.entries(value).iter().all(|(_, entry)| inner.is_void(entry)),
                // A write-only secret shows only in its version.
                None if attr.needs_version => attr.version_in(entry).is_null(),
                None => attr.place("").is_none() || value.has_unknown() || attr.same(value, &Value::Null),
            }
        })
    }

    pub(in crate::table) fn is_hole(&self, entry: &Value) -> bool {
        matches!(self.slots, Slots::Numbered(_)) && *entry == self.hole()
    }

    /// What stands in a numbered list for a key that is missing below a higher one.
    pub(in crate::table) fn hole(&self) -> Value {
        Value::object(self.attrs.iter().map(|attr| {
            let value = match attr.shape {
                Shape::Group(inner) => inner.build(Vec::new()),
                Shape::Leaf(_, Pve::Switch) => false.into(),
                Shape::Leaf(_, Pve::Whole) => "".into(),
                Shape::Leaf(..) if attr.presence == tfplug::Presence::Required => attr.decode(Some("")),
                Shape::Leaf(..) => attr.absent(),
            };
            (attr.name, value)
        }))
    }
}

/// Joins the parts of a path in a [`Record`](crate::table::Record), leaving out empty ones.
pub(in crate::table) fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() || name.is_empty() { format!("{parent}{name}") } else { format!("{parent}.{name}") }
}
