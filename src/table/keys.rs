//! An object's settings as Proxmox has them: text under keys.

use std::borrow::Cow;
use std::collections::BTreeMap;

use pve::PropertyString;
use serde_json::Value as Json;

/// What Proxmox gives for a secret that is set.
pub const MASK: &str = "**********";
/// The sub-key under which a property string's nameless value is filed.
const NAMELESS: &str = "*";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Keys(BTreeMap<String, String>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub key: String,
    pub sub_key: Option<&'static str>,
    pub is_main: bool,
}

impl Place {
    pub fn of_key(key: &str) -> Self {
        Self { key: key.to_owned(), sub_key: None, is_main: false }
    }
}

/// The name of a key, or a type that stands for one.
pub trait AsKey {
    fn as_key(&self) -> Cow<'_, str>;
}

impl<T: AsRef<str> + ?Sized> AsKey for &T {
    fn as_key(&self) -> Cow<'_, str> {
        (**self).as_ref().into()
    }
}

impl AsKey for String {
    fn as_key(&self) -> Cow<'_, str> {
        self.into()
    }
}

/// A list of scalars is joined with commas. Anything deeper has no text.
pub fn text_of(value: &Json) -> Option<String> {
    match value {
        Json::String(text) => Some(text.clone()),
        Json::Number(number) => Some(number.to_string()),
        Json::Bool(flag) => Some(u8::from(*flag).to_string()),
        Json::Array(items) => Some(items.iter().map(text_of).collect::<Option<Vec<_>>>()?.join(",")),
        Json::Null | Json::Object(_) => None,
    }
}

impl Keys {
    /// Takes the fields of a reply.
    pub fn from_json(object: &Json) -> Self {
        object.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key, text_of(value)?))).collect()
    }

    pub fn get(&self, key: impl AsKey) -> Option<&str> {
        self.0.get(&*key.as_key()).map(String::as_str)
    }

    pub fn is_on(&self, key: impl AsKey) -> bool {
        self.get(key) == Some("1")
    }

    pub fn set(&mut self, key: impl AsKey, text: impl Into<String>) {
        self.0.insert(key.as_key().into_owned(), text.into());
    }

    /// Sets a key, or removes it for `None`.
    pub fn put(&mut self, key: impl AsKey, text: Option<impl Into<String>>) {
        let key = &*key.as_key();
        match text {
            Some(text) => self.set(key, text),
            None => drop(self.remove(key)),
        }
    }

    pub fn remove(&mut self, key: impl AsKey) -> Option<String> {
        self.0.remove(&*key.as_key())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, text)| (key.as_str(), text.as_str()))
    }

    /// The keys `<prefix>N`, by number.
    pub fn numbered<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (u8, &'a str)> {
        self.iter().filter_map(move |(key, text)| Some((key.strip_prefix(prefix)?.parse().ok()?, text)))
    }

    /// The keys `<family>/<name>`, by name.
    pub fn family<'a>(&'a self, family: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.iter().filter_map(move |(key, text)| Some((key.strip_prefix(family)?.strip_prefix('/')?, text)))
    }

    pub fn sub(&self, key: impl AsKey, sub_key: &str) -> Option<String> {
        self.properties(key).get(sub_key).map(str::to_owned)
    }

    /// The sub-key that may go without its name.
    pub fn main(&self, key: impl AsKey, sub_key: &str) -> Option<String> {
        let key = &*key.as_key();
        self.sub(key, sub_key).or_else(|| self.sub(key, NAMELESS))
    }

    /// Sets or removes one sub-key and keeps the others. A key left without any goes too.
    pub fn put_sub(&mut self, key: impl AsKey, sub_key: &str, text: Option<&str>) {
        let key = &*key.as_key();
        let mut properties = self.properties(key);
        match text {
            Some(text) => {
                // Validation has refused text that would spill into another sub-key, and so does `set`.
                if let Err(error) = properties.set(sub_key, text) {
                    tracing::warn!(key, sub_key, %error, "left a sub-key as it was");
                }
            }
            None => drop(properties.remove(sub_key)),
        }
        self.put(key, Some(properties.to_string()).filter(|text| !text.is_empty()));
    }

    /// Writes the name too, unless the value has gone without it so far.
    pub fn put_main(&mut self, key: impl AsKey, sub_key: &str, text: Option<&str>) {
        let key = &*key.as_key();
        let needs_name = self.sub(key, NAMELESS).is_none() || text.is_some_and(|text| text.contains('='));
        let (kept, dropped) = if needs_name { (sub_key, NAMELESS) } else { (NAMELESS, sub_key) };
        self.put_sub(key, dropped, None);
        self.put_sub(key, kept, text);
    }

    pub fn at(&self, place: &Place) -> Option<String> {
        match place.sub_key {
            None => self.get(&place.key).map(str::to_owned),
            Some(sub_key) if place.is_main => self.main(&place.key, sub_key),
            Some(sub_key) => self.sub(&place.key, sub_key),
        }
    }

    pub fn put_at(&mut self, place: &Place, text: Option<&str>) {
        match place.sub_key {
            None => self.put(&place.key, text),
            Some(sub_key) if place.is_main => self.put_main(&place.key, sub_key, text),
            Some(sub_key) => self.put_sub(&place.key, sub_key, text),
        }
    }

    /// The keys whose text differs in `wanted`, with that text; `None` for one that is gone.
    pub fn changes_to<'a>(&'a self, wanted: &'a Self) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
        let changed = wanted.iter().filter(|(key, text)| self.get(key) != Some(text));
        let gone = self.iter().filter(|(key, _)| wanted.get(key).is_none());
        changed.map(|(key, text)| (key, Some(text))).chain(gone.map(|(key, _)| (key, None)))
    }

    fn properties(&self, key: impl AsKey) -> PropertyString {
        PropertyString::parse(self.get(key).unwrap_or_default(), Some(NAMELESS))
            .unwrap_or_else(|_| PropertyString::new(Some(NAMELESS)))
    }
}

impl<K: Into<String>, T: Into<String>> FromIterator<(K, T)> for Keys {
    fn from_iter<I: IntoIterator<Item = (K, T)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, text)| (key.into(), text.into())).collect())
    }
}
