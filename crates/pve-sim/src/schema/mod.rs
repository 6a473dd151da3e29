//! Parameter tables, and the checks that Proxmox makes against them.
//!
//! ```
//! use pve_sim::schema::{BOOL, Param, formats, int, one_of, opt, props, req};
//!
//! const NIC: &[Param] = &[
//!     req("model", one_of(&["e1000", "virtio"])).default_key(),
//!     opt("macaddr", formats::MAC),
//!     Param::key_alias("virtio", "model", "macaddr"),
//!     opt("tag", int(1, 4094)),
//! ];
//! const CONFIG: &[Param] = &[opt("onboot", BOOL), opt("net", props(NIC)).indexed(32)];
//! ```

pub mod formats;
mod property;

use std::collections::{BTreeMap, HashMap};
use std::sync::{LazyLock, Mutex, PoisonError};

pub use property::{Props, format_size, parse_bool, parse_props, parse_size, print_props};
use regex_lite::Regex;

use crate::{Release, Version};

/// Says why a text is not of some format; the answer follows `invalid format - `.
pub type FormatCheck = fn(&str) -> Result<(), String>;

/// What a parameter's value must be.
#[derive(Clone, Copy)]
pub enum Kind {
    /// A flag.
    Bool,
    /// A whole number.
    Int {
        /// The lowest that is allowed, if there is a limit.
        min: Option<i64>,
        /// The highest that is allowed, if there is a limit.
        max: Option<i64>,
    },
    /// A number that may have a fraction.
    Number {
        /// The lowest that is allowed, if there is a limit.
        min: Option<f64>,
        /// The highest that is allowed, if there is a limit.
        max: Option<f64>,
    },
    /// Any text.
    Text,
    /// One of these words.
    Enum(&'static [&'static str]),
    /// A regular expression that the whole value must match.
    Pattern(&'static str),
    /// Text that this function accepts.
    Format(FormatCheck),
    /// Items of one format, separated by commas, semicolons or spaces.
    List(FormatCheck),
    /// A property string. Its table comes in two parts, so that tables can share keys.
    Props(&'static [Param], &'static [&'static [Param]]),
}

/// A flag.
pub const BOOL: Kind = Kind::Bool;
/// Any text.
pub const TEXT: Kind = Kind::Text;
/// Any whole number.
pub const INT: Kind = Kind::Int { min: None, max: None };
/// Any number.
pub const NUMBER: Kind = Kind::Number { min: None, max: None };

/// A whole number from `min` to `max`, both included.
pub const fn int(min: i64, max: i64) -> Kind {
    Kind::Int { min: Some(min), max: Some(max) }
}

/// A whole number of at least `min`.
pub const fn int_from(min: i64) -> Kind {
    Kind::Int { min: Some(min), max: None }
}

/// A number from `min` to `max`, both included.
pub const fn number(min: f64, max: f64) -> Kind {
    Kind::Number { min: Some(min), max: Some(max) }
}

/// A number of at least `min`.
pub const fn number_from(min: f64) -> Kind {
    Kind::Number { min: Some(min), max: None }
}

/// One of these words.
pub const fn one_of(values: &'static [&'static str]) -> Kind {
    Kind::Enum(values)
}

/// A property string with these keys.
pub const fn props(table: &'static [Param]) -> Kind {
    Kind::Props(table, &[])
}

/// A property string whose keys come from several tables.
pub const fn props_of(tables: &'static [&'static [Param]]) -> Kind {
    Kind::Props(&[], tables)
}

/// A parameter of a call, or a key of a property string.
#[derive(Clone, Copy)]
pub struct Param {
    /// The name as the API spells it.
    pub name: &'static str,
    /// What its value must be.
    pub kind: Kind,
    /// Whether leaving it out is an error.
    pub required: bool,
    /// For `net[n]` and the like: how many there are.
    pub count: Option<u32>,
    repeated: bool,
    min_length: usize,
    max_length: usize,
    since: Release,
    until: Release,
    default_key: bool,
    alias: Option<&'static str>,
    key_alias: Option<&'static str>,
    requires: Option<&'static str>,
}

/// A parameter that may be left out.
pub const fn opt(name: &'static str, kind: Kind) -> Param {
    Param {
        name,
        kind,
        required: false,
        count: None,
        repeated: false,
        min_length: 0,
        max_length: usize::MAX,
        since: Release::V8_4,
        until: Release::V9_2,
        default_key: false,
        alias: None,
        key_alias: None,
        requires: None,
    }
}

/// A parameter that must be given.
pub const fn req(name: &'static str, kind: Kind) -> Param {
    Param { required: true, ..opt(name, kind) }
}

impl Param {
    /// In a property string, another name for the key `target`.
    pub const fn alias(name: &'static str, target: &'static str) -> Self {
        Self { alias: Some(target), ..opt(name, TEXT) }
    }

    /// In a property string, `<name>=<value>` stands for `<key>=<name>,<target>=<value>`.
    pub const fn key_alias(name: &'static str, key: &'static str, target: &'static str) -> Self {
        Self { key_alias: Some(key), ..Self::alias(name, target) }
    }

    /// Stands for `<name>0` up to `<name><count - 1>`.
    pub const fn indexed(self, count: u32) -> Self {
        Self { count: Some(count), ..self }
    }

    /// An array, which a form sends as a repeated key.
    pub const fn array(self) -> Self {
        Self { repeated: true, ..self }
    }

    /// Refuses a value that is shorter than this.
    pub const fn min_length(self, min_length: usize) -> Self {
        Self { min_length, ..self }
    }

    /// Refuses a value that is longer than this.
    pub const fn max_length(self, max_length: usize) -> Self {
        Self { max_length, ..self }
    }

    /// Makes it exist only from this major version on.
    pub const fn since(self, since: Version) -> Self {
        self.since_release(Release::first_of(since))
    }

    /// Makes it exist only from this release on.
    pub const fn since_release(self, since: Release) -> Self {
        Self { since, ..self }
    }

    /// Makes it exist only up to and including this major version.
    pub const fn until(self, until: Version) -> Self {
        self.until_release(Release::last_of(until))
    }

    /// Makes it exist only up to and including this release.
    pub const fn until_release(self, until: Release) -> Self {
        Self { until, ..self }
    }

    /// In a property string, the key whose value may stand alone.
    pub const fn default_key(self) -> Self {
        Self { default_key: true, ..self }
    }

    /// May be given only together with `other`.
    pub const fn requires(self, other: &'static str) -> Self {
        Self { requires: Some(other), ..self }
    }

    /// Whether a request may give it several times.
    pub fn is_array(&self) -> bool {
        self.repeated
    }

    /// Whether any release of `version` has it.
    pub fn exists_in(&self, version: Version) -> bool {
        (self.since.version()..=self.until.version()).contains(&version)
    }

    fn exists_in_release(&self, release: Release) -> bool {
        (self.since..=self.until).contains(&release)
    }

    /// Whether `key` names this parameter, or one of its indexes.
    pub fn is_named(&self, key: &str) -> bool {
        let Some(count) = self.count else { return key == self.name };
        let Some(digits) = key.strip_prefix(self.name) else { return false };
        digits.parse::<u32>().is_ok_and(|index| index < count && index.to_string() == digits)
    }

    /// Checks one value; the error is Proxmox's text for this parameter.
    pub fn check(&self, key: &str, value: &str, version: Version) -> Result<(), String> {
        self.check_in(key, value, Release::last_of(version))
    }

    fn check_in(&self, key: &str, value: &str, release: Release) -> Result<(), String> {
        self.kind.check(key, value, release)?;
        match value.chars().count() {
            length if length > self.max_length => Err(format!("value may only be {} characters long", self.max_length)),
            length if length < self.min_length => {
                Err(format!("value must be at least {} characters long", self.min_length))
            }
            _ => Ok(()),
        }
    }
}

impl Kind {
    /// The keys of a property string; none for any other kind.
    pub fn keys(&self) -> impl Iterator<Item = &'static Param> + Clone + use<> {
        let (own, shared): (&'static [Param], &'static [&'static [Param]]) = match *self {
            Kind::Props(own, shared) => (own, shared),
            _ => (&[], &[]),
        };
        own.iter().chain(shared.iter().copied().flatten())
    }

    fn check(&self, key: &str, value: &str, release: Release) -> Result<(), String> {
        let wrong_type = |name: &str| format!("type check ('{name}') failed - got '{value}'");
        let invalid = |why: String| format!("invalid format - {why}\n");
        match *self {
            Kind::Bool if !matches!(value, "0" | "1") => Err(wrong_type("boolean")),
            Kind::Int { min, max } => check_range(value.parse().map_err(|_| wrong_type("integer"))?, min, max),
            Kind::Number { min, max } => {
                let number = value.parse::<f64>().ok().filter(|number| number.is_finite());
                check_range(number.ok_or_else(|| wrong_type("number"))?, min, max)
            }
            Kind::Enum(values) if !values.contains(&value) => {
                Err(format!("value '{value}' does not have a value in the enumeration '{}'", values.join(", ")))
            }
            Kind::Pattern(pattern) if !matches(pattern, value) => Err("value does not match the regex pattern".into()),
            Kind::Format(check) => check(value).map_err(invalid),
            Kind::List(check) => split_list(value).try_for_each(check).map_err(invalid),
            Kind::Props(..) => property::parse_at(key, *self, value, release).map(drop).map_err(invalid),
            Kind::Bool | Kind::Text | Kind::Enum(_) | Kind::Pattern(_) => Ok(()),
        }
    }
}

fn check_range<T: PartialOrd + std::fmt::Display>(value: T, min: Option<T>, max: Option<T>) -> Result<(), String> {
    match (min, max) {
        (Some(min), _) if value < min => Err(format!("value must have a minimum value of {min}")),
        (_, Some(max)) if value > max => Err(format!("value must have a maximum value of {max}")),
        _ => Ok(()),
    }
}

/// Checks values against a table, and returns what is wrong with each key.
pub fn check_all<'a>(
    table: impl Iterator<Item = &'a Param> + Clone,
    values: impl Iterator<Item = (&'a str, &'a [String])> + Clone,
    version: Version,
) -> BTreeMap<String, String> {
    check_all_in(table, values, Release::last_of(version))
}

pub(crate) fn check_all_in<'a>(
    table: impl Iterator<Item = &'a Param> + Clone,
    values: impl Iterator<Item = (&'a str, &'a [String])> + Clone,
    release: Release,
) -> BTreeMap<String, String> {
    let table = table.filter(|param| param.exists_in_release(release));
    let missing = table.clone().filter(|param| param.required && !values.clone().any(|(key, _)| key == param.name));
    let mut errors: BTreeMap<String, String> =
        missing.map(|param| (param.name.into(), "property is missing and it is not optional".into())).collect();
    let is_given = |name: &str| values.clone().any(|(key, _)| key == name);
    for param in table.clone().filter(|param| is_given(param.name)) {
        let missing = param.requires.filter(|other| !is_given(other));
        let problem = format!("missing property - '{}' requires this property", param.name);
        errors.extend(missing.map(|other| (other.to_owned(), problem)));
    }
    for (key, items) in values {
        let outcome = match table.clone().find(|param| param.is_named(key)) {
            None => Err("property is not defined in schema and the schema does not allow additional properties".into()),
            Some(param) if items.len() > 1 && !param.repeated && !matches!(param.kind, Kind::List(_)) => {
                Err("type check ('string') failed - got ARRAY".into())
            }
            Some(param) => items.iter().try_for_each(|item| param.check_in(key, item, release)),
        };
        errors.extend(outcome.err().map(|problem| (key.to_owned(), problem)));
    }
    errors
}

/// The items of a list, which commas, semicolons, NULs or white space separate. Empty ones are skipped.
pub fn split_list(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| matches!(letter, ',' | ';' | '\0') || letter.is_whitespace())
        .filter(|item| !item.is_empty())
}

/// Whether the whole of `text` matches `pattern`.
pub fn matches(pattern: &'static str, text: &str) -> bool {
    static COMPILED: LazyLock<Mutex<HashMap<&'static str, Regex>>> = LazyLock::new(Mutex::default);
    let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    let compile = || Regex::new(&format!("^(?:{pattern})$")).expect("patterns are constants of this crate");
    compiled.entry(pattern).or_insert_with(compile).is_match(text)
}

/// Whether `text` matches `pattern`, in which `*` stands for anything.
pub fn glob(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let Some(text) = text.strip_prefix(start) else { return false };
    (0..=text.len()).filter_map(|at| text.get(at..)).any(|tail| glob(rest, tail))
}
