//! Proxmox's section files, such as `storage.cfg`: named sections, each with the keys that its type allows.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use serde_json::{Map, Value};

use crate::api::{Call, Params};
use crate::cluster::sha1_hex;
use crate::schema::{Kind, Param, Props, TEXT, formats, opt};
use crate::{Result, State, fail, stored};

/// The keys of one section, with their values.
pub type Section = Map<String, Value>;
/// The sections of one file, by name.
pub type Sections = BTreeMap<String, Section>;

/// What every update takes.
pub const EDIT: &[Param] =
    &[opt("delete", Kind::List(formats::config_id)).max_length(4096), opt("digest", TEXT).max_length(64)];

/// The keys of one type of section, separated by spaces.
pub struct SectionType {
    /// What a section of this type has as its `type`.
    pub name: &'static str,
    /// The keys that every such section must have.
    pub required: &'static str,
    /// The keys that it may have besides.
    pub optional: &'static str,
    /// Those of the above that can be given only at creation.
    pub fixed: &'static str,
}

/// Whether a list that is separated by spaces has a word.
pub(crate) fn has(keys: &str, key: &str) -> bool {
    keys.split_whitespace().any(|known| known == key)
}

impl SectionType {
    /// Whether the key is required or optional for this type.
    pub fn allows(&self, key: &str) -> bool {
        has(self.required, key) || has(self.optional, key)
    }

    /// A new section of this type. Fails if a required key is missing.
    pub fn create(&self, values: Section) -> Result<Section> {
        if let Some(key) = self.required.split_whitespace().find(|key| !values.contains_key(*key)) {
            fail!("missing value for required option '{key}'");
        }
        self.store(Section::from_iter([("type".to_owned(), self.name.into())]), values)
    }

    /// A copy of `section` with keys set and deleted. Fixed keys cannot be set, nor required ones deleted.
    pub fn update(&self, section: &Section, values: Section, delete: &[&str]) -> Result<Section> {
        if let Some(key) = values.keys().find(|key| has(self.fixed, key)) {
            fail!("can't change value of fixed parameter '{key}'");
        }
        let mut section = section.clone();
        for &key in delete {
            match key {
                _ if !self.allows(key) => fail!("no such option '{key}'"),
                _ if has(self.required, key) => fail!("unable to delete required option '{key}'"),
                _ if has(self.fixed, key) => fail!("unable to delete fixed option '{key}'"),
                _ if values.contains_key(key) => fail!("cannot set and delete property '{key}' at the same time!"),
                _ => section.remove(key),
            };
        }
        self.store(section, values)
    }

    /// What is left of the values once the file has been written and read again.
    fn store(&self, mut section: Section, values: Section) -> Result<Section> {
        for (key, value) in values {
            if !self.allows(&key) {
                fail!("unexpected property '{key}'");
            }
            if has_line_feed(&value) {
                fail!("property contains a line feed");
            }
            let value = match (key.as_str(), value.as_str()) {
                ("comment", Some(text)) => self.stored_comment(text)?.into(),
                _ => trimmed(value),
            };
            if value == "" || key == "disable" && value == 0 {
                section.remove(&key);
            } else {
                section.insert(key, value);
            }
        }
        Ok(section)
    }

    fn stored_comment(&self, text: &str) -> Result<String> {
        Ok(match self.name {
            name if has(HA_RULES, name) => stored::escaped(&stored::decoded_too_early(text)?).to_owned(),
            name if escapes_comment(name) => stored::escaped(text).to_owned(),
            _ => stored::trimmed(stored::unless_false(text)).to_owned(),
        })
    }
}

const HA_RULES: &str = "node-affinity resource-affinity";

/// Realms, backup jobs, replication jobs and HA rules percent-encode their comments.
fn escapes_comment(section_type: &str) -> bool {
    has("ad ldap openid pam pve vzdump local", section_type) || has(HA_RULES, section_type)
}

fn trimmed(mut value: Value) -> Value {
    stored::texts_in(&mut value).into_iter().for_each(|text| *text = stored::trimmed(text).to_owned());
    value
}

/// Call it with all the sections of a file after each write, which may garble any of them.
pub(crate) fn reread<'a>(file: impl IntoIterator<Item = &'a mut Section>) {
    let unescaped = |section: &'a mut Section| {
        let is_escaped = escapes_comment(text(section, "type"));
        section.iter_mut().filter(move |(key, _)| !(is_escaped && *key == "comment"))
    };
    stored::reread(file.into_iter().flat_map(unescaped).flat_map(|(_, value)| stored::texts_in(value)));
}

fn has_line_feed(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.contains(['\n', '\r']))
        || value.as_array().is_some_and(|items| items.iter().any(has_line_feed))
}

/// A value as JSON of its parameter's type.
pub fn typed(kind: Kind, text: &str) -> Value {
    match kind {
        Kind::Bool | Kind::Int { .. } | Kind::Number { .. } => text.parse().unwrap_or_else(|_| text.into()),
        _ => text.into(),
    }
}

/// A parsed property string, as the API returns it: only booleans become numbers.
pub fn typed_props(kind: Kind, props: &Props) -> Value {
    let is_flag = |key: &str| kind.keys().any(|param| param.name == key && matches!(param.kind, Kind::Bool));
    props.iter().map(|(key, text)| (key.clone(), typed(if is_flag(key) { Kind::Bool } else { TEXT }, text))).collect()
}

/// Those parameters of a call that `table` declares.
pub fn values(params: &Params, table: &[Param]) -> Section {
    let value = |(key, first): (&str, &str)| {
        let param = table.iter().find(|param| param.is_named(key))?;
        let value = match param.kind {
            _ if param.is_array() => params.all(key).into(),
            Kind::List(_) => params.all(key).join(",").into(),
            kind => typed(kind, first),
        };
        Some((key.to_owned(), value))
    };
    params.iter().filter_map(value).collect()
}

/// The text under a key; empty if there is none.
pub fn text<'a>(section: &'a Section, key: &str) -> &'a str {
    section.get(key).and_then(Value::as_str).unwrap_or_default()
}

/// A section with more keys, as a reply.
pub fn with<const N: usize>(section: &Section, more: [(&str, Value); N]) -> Value {
    section.clone().into_iter().chain(more.map(|(key, value)| (key.to_owned(), value))).collect()
}

/// Changes whenever anything in the file does.
pub fn digest(file: &impl std::fmt::Debug) -> String {
    sha1_hex(format!("{file:?}"))
}

/// Fails if the call has a `digest` that is neither empty nor `current`.
pub fn check_digest(call: &Call, current: &str) -> Result<()> {
    if call.params.get("digest").is_some_and(|given| !given.is_empty() && given != current) {
        fail!("detected modified configuration - file changed by other user? Try again.");
    }
    Ok(())
}

/// Free text that is kept as comment lines, as it is read back.
pub fn as_comment(text: &str) -> String {
    stored::comment_lines(text)
}

/// A handler for `run_async` that edits a file under its cluster lock. With a `prefix`, any failure is a 500.
pub fn locked<T: 'static>(
    lock: &'static str,
    prefix: &'static str,
    edit: impl Fn(&mut State, &Call) -> Result<T> + Copy + Send + Sync + 'static,
) -> impl Fn(Call) -> BoxFuture<'static, Result<T>> + Send + Sync + 'static {
    move |call| {
        Box::pin(async move {
            let lock = call.cluster.lock_cluster(lock).await;
            let outcome = lock.and_then(|_lock| call.cluster.with(|state| edit(state, &call)));
            outcome.map_err(|error| if prefix.is_empty() { error } else { error.prefixed(prefix) })
        })
    }
}
