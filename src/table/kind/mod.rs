//! The types of attributes. Each checks, encodes, decodes and compares its own values.

mod pairs;
pub mod text;
mod units;

use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;
use regex_lite::Regex;
use tfplug::{Type, Value};

pub use self::pairs::Pairs;
pub use self::units::{Capacity, Timestamp};

pub trait Kind: Sync {
    fn wire(&self) -> Type {
        Type::String
    }

    /// Judges a known value. The error completes the sentence "It must be ...".
    fn check(&self, _value: &Value) -> Result<(), String> {
        Ok(())
    }

    /// Proxmox's text for a value, or `None` if the value means "unset".
    fn encode(&self, value: &Value) -> Option<String> {
        value.as_text().map(str::to_owned)
    }

    /// Takes every form that Proxmox emits.
    fn decode(&self, text: &str) -> Option<Value> {
        Some(text.into())
    }

    /// Maps encoded texts that mean the same to one text.
    fn canonical(&self, text: String) -> String {
        text
    }

    /// What the state shows of a value that Proxmox holds, given what it showed before.
    fn as_shown(&self, held: Value, _before: &Value) -> Value {
        held
    }

    /// Whether what Proxmox holds fulfils what is wanted, although the two are not the same.
    fn fulfils(&self, _held: &str, _wanted: &str) -> bool {
        false
    }

    /// Whether Proxmox puts the text on a line of a file as it is, and so gives it back trimmed and perhaps
    /// [garbled](pve::latin1).
    fn is_kept_as_bytes(&self) -> bool {
        true
    }

    /// The values allowed, for the manual.
    fn limits(&self) -> Option<String> {
        None
    }
}

pub fn require(holds: bool, expectation: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(expectation()) }
}

/// Any text.
pub struct Text;

impl Kind for Text {}

/// Any number of lines, which Proxmox stores without trailing white space.
pub struct Prose;

impl Kind for Prose {
    fn encode(&self, value: &Value) -> Option<String> {
        value.as_text().filter(|text| !super::text::is_dropped(text)).map(str::to_owned)
    }

    fn is_kept_as_bytes(&self) -> bool {
        false
    }

    fn canonical(&self, text: String) -> String {
        text.trim_end().lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
    }
}

pub struct Flag;

impl Kind for Flag {
    fn wire(&self) -> Type {
        Type::Bool
    }

    fn encode(&self, value: &Value) -> Option<String> {
        value.as_bool().map(|flag| u8::from(flag).to_string())
    }

    fn decode(&self, text: &str) -> Option<Value> {
        match text.to_ascii_lowercase().as_str() {
            "1" | "on" | "yes" | "true" => Some(true.into()),
            "" | "0" | "off" | "no" | "false" => Some(false.into()),
            _ => None,
        }
    }
}

pub struct Int {
    min: i64,
    max: i64,
    unset: Option<i64>,
}

impl Int {
    pub const ANY: Self = Self::at_least(i64::MIN);

    pub const fn within(min: i64, max: i64) -> Self {
        Self { min, max, unset: None }
    }

    pub const fn at_least(min: i64) -> Self {
        Self::within(min, i64::MAX)
    }

    /// One more value, which means "unset".
    pub const fn or_unset(self, unset: i64) -> Self {
        Self { unset: Some(unset), ..self }
    }
}

impl Kind for Int {
    fn wire(&self) -> Type {
        Type::Number
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        let fits = |number| (self.min..=self.max).contains(&number) || Some(number) == self.unset;
        require(value.as_int().is_some_and(fits), || self.limits().unwrap_or_else(|| "a whole number".to_owned()))
    }

    fn encode(&self, value: &Value) -> Option<String> {
        value.as_int().filter(|number| Some(*number) != self.unset).map(|number| number.to_string())
    }

    fn decode(&self, text: &str) -> Option<Value> {
        let rounded = || text.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| number as i64);
        text.parse().ok().or_else(rounded).map(Value::Int)
    }

    fn limits(&self) -> Option<String> {
        let range = match (self.min, self.max) {
            (i64::MIN, i64::MAX) => return None,
            (min, i64::MAX) => format!("a whole number of at least {min}"),
            (min, max) => format!("a whole number from {min} to {max}"),
        };
        Some(self.unset.map_or(range.clone(), |unset| format!("{range}, or {unset} for none")))
    }
}

/// A number that may have a fraction, from zero, which means "unset", up to this one.
pub struct Decimal(pub f64);

impl Kind for Decimal {
    fn wire(&self) -> Type {
        Type::Number
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        let fits = value.as_float().is_some_and(|number| (0.0..=self.0).contains(&number));
        require(fits, || self.limits().unwrap_or_default())
    }

    fn encode(&self, value: &Value) -> Option<String> {
        value.as_float().filter(|number| *number != 0.0).map(|number| number.to_string())
    }

    fn decode(&self, text: &str) -> Option<Value> {
        text.parse::<f64>().ok().filter(|number| number.is_finite()).map(Value::from)
    }

    fn limits(&self) -> Option<String> {
        Some(if self.0.is_finite() { format!("a number from 0 to {}", self.0) } else { "0 or more".to_owned() })
    }
}

pub struct OneOf(pub &'static [&'static str]);

impl Kind for OneOf {
    fn check(&self, value: &Value) -> Result<(), String> {
        require(value.as_str().is_some_and(|text| self.0.contains(&text)), || self.limits().unwrap_or_default())
    }

    fn limits(&self) -> Option<String> {
        Some(format!("one of `{}`", self.0.join("`, `")))
    }
}

/// Text that wholly matches a regular expression, and the words that describe it.
pub struct Pattern(pub &'static str, pub &'static str);

impl Kind for Pattern {
    fn check(&self, value: &Value) -> Result<(), String> {
        let pattern = Regex::new(&format!("^(?:{})$", self.0)).map_err(|error| error.to_string())?;
        require(value.as_str().is_some_and(|text| pattern.is_match(text)), || self.1.to_owned())
    }

    fn limits(&self) -> Option<String> {
        Some(self.1.to_owned())
    }
}

/// Another kind of text, compared without regard to case.
pub struct AnyCase(pub &'static dyn Kind);

impl Kind for AnyCase {
    fn check(&self, value: &Value) -> Result<(), String> {
        self.0.check(value)
    }

    fn canonical(&self, text: String) -> String {
        text.to_lowercase()
    }

    fn limits(&self) -> Option<String> {
        self.0.limits()
    }
}

/// An absolute path, which means the same with a slash at its end or with a doubled one.
pub struct Absolute(pub Pattern);

impl Absolute {
    pub fn tidy(path: &str) -> String {
        format!("/{}", Vec::from_iter(path.split('/').filter(|step| !step.is_empty())).join("/"))
    }
}

impl Kind for Absolute {
    fn check(&self, value: &Value) -> Result<(), String> {
        self.0.check(value)
    }

    fn canonical(&self, text: String) -> String {
        Self::tidy(&text)
    }

    fn limits(&self) -> Option<String> {
        self.0.limits()
    }
}

/// An IP address, with or without a prefix length, or one of a few words such as `dhcp`.
pub struct Address {
    pub v6: bool,
    pub has_prefix: bool,
    pub words: &'static [&'static str],
}

impl Address {
    pub const V4: Self = Self { v6: false, has_prefix: false, words: &[] };
    pub const V6: Self = Self { v6: true, ..Self::V4 };
    pub const CIDR4: Self = Self { has_prefix: true, ..Self::V4 };
    pub const CIDR6: Self = Self { has_prefix: true, ..Self::V6 };

    fn parse(&self, text: &str) -> Option<String> {
        let (address, printed) = if self.has_prefix {
            text.parse::<IpNet>().map(|network| (network.addr(), network.to_string())).ok()?
        } else {
            text.parse::<IpAddr>().map(|address| (address, address.to_string())).ok()?
        };
        (address.is_ipv6() == self.v6).then_some(printed)
    }
}

impl Kind for Address {
    fn check(&self, value: &Value) -> Result<(), String> {
        let is_valid = |text: &str| self.words.contains(&text) || self.parse(text).is_some();
        require(value.as_str().is_some_and(is_valid), || self.limits().unwrap_or_default())
    }

    fn canonical(&self, text: String) -> String {
        self.parse(&text).unwrap_or(text)
    }

    fn limits(&self) -> Option<String> {
        let form = match (self.v6, self.has_prefix) {
            (false, false) => "an IPv4 address such as `192.0.2.1`",
            (false, true) => "an IPv4 address with its prefix length, such as `192.0.2.10/24`",
            (true, false) => "an IPv6 address such as `2001:db8::1`",
            (true, true) => "an IPv6 address with its prefix length, such as `2001:db8::10/64`",
        };
        Some(self.words.iter().fold(form.to_owned(), |forms, word| format!("{forms}, or `{word}`")))
    }
}

/// A length of time such as `90s` or `1h30m`.
pub struct Span;

impl Span {
    pub fn parse(text: &str) -> Option<Duration> {
        humantime::parse_duration(text).ok()
    }
}

impl Kind for Span {
    fn check(&self, value: &Value) -> Result<(), String> {
        require(value.as_str().and_then(Self::parse).is_some(), || self.limits().unwrap_or_default())
    }

    fn canonical(&self, text: String) -> String {
        Self::parse(&text).map_or(text, |span| span.as_nanos().to_string())
    }

    fn limits(&self) -> Option<String> {
        Some("a duration with its unit, such as `90s`, `15m` or `1h30m`".to_owned())
    }
}

/// Several values under one key.
pub struct Words {
    word: &'static dyn Kind,
    separator: &'static str,
    keeps_order: bool,
    is_set: bool,
}

impl Words {
    pub const fn ordered(word: &'static dyn Kind, separator: &'static str) -> Self {
        Self { word, separator, keeps_order: true, is_set: false }
    }

    /// A list in the schema, but order and duplicates mean nothing.
    pub const fn unordered(word: &'static dyn Kind, separator: &'static str) -> Self {
        Self { keeps_order: false, ..Self::ordered(word, separator) }
    }

    pub const fn set(word: &'static dyn Kind, separator: &'static str) -> Self {
        Self { is_set: true, ..Self::unordered(word, separator) }
    }

    fn split<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str> {
        // Proxmox takes any of the three in a list, and gives back whichever it was sent.
        let separators: &[char] = if self.separator == "\n" { &['\n'] } else { &[',', ';', ' '] };
        text.split(separators).map(str::trim).filter(|word| !word.is_empty())
    }

    fn words(&self, value: &Value) -> Vec<String> {
        let texts: Vec<String> = value.items().iter().filter_map(|item| self.word.encode(item)).collect();
        let mut words = Vec::new();
        for word in texts.iter().flat_map(|text| self.split(text)) {
            if self.keeps_order || !words.iter().any(|seen| seen == word) {
                words.push(word.to_owned());
            }
        }
        words
    }
}

impl Kind for Words {
    fn wire(&self) -> Type {
        let word = Box::new(self.word.wire());
        if self.is_set { Type::Set(word) } else { Type::List(word) }
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        let check = |word: &String| self.word.check(&self.word.decode(word).unwrap_or_default());
        self.words(value).iter().try_for_each(check).map_err(|each| format!("a list in which each item is {each}"))
    }

    fn encode(&self, value: &Value) -> Option<String> {
        Some(self.words(value).join(self.separator)).filter(|text| !text.is_empty())
    }

    fn decode(&self, text: &str) -> Option<Value> {
        Some(Value::list(self.split(text).filter_map(|word| self.word.decode(word))))
    }

    fn canonical(&self, text: String) -> String {
        let mut words: Vec<_> = self.split(&text).map(|word| self.word.canonical(word.to_owned())).collect();
        if !self.keeps_order {
            words.sort();
            words.dedup();
        }
        words.join(self.separator)
    }

    fn limits(&self) -> Option<String> {
        self.word.limits().map(|each| format!("a list in which each item is {each}"))
    }
}

/// Lists and sets of plain words, separated by commas.
pub const WORD_LIST: Words = Words::unordered(&Text, ",");
pub const WORD_SET: Words = Words::set(&Text, ",");
/// What names a section in most of Proxmox's files.
pub const CONFIG_ID: Pattern = Pattern(r"(?i)[a-z][a-z0-9_-]+", "a letter followed by letters, digits, `_` and `-`");

/// Text that is kept on one line of a file, without the spaces around it.
pub struct Line;

impl Kind for Line {
    fn check(&self, value: &Value) -> Result<(), String> {
        require(!value.as_str().unwrap_or_default().trim().contains(['\n', '\r']), || "one line".to_owned())
    }

    fn encode(&self, value: &Value) -> Option<String> {
        value.as_str().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
    }
}

/// A program and its arguments, each exactly as it is written.
pub struct Command;

impl Kind for Command {
    fn wire(&self) -> Type {
        Type::List(Box::new(Type::String))
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        let is_word = |word: &Value| word.as_str().is_some_and(|word| !word.contains('\0'));
        let names_a_program = value.items().first().is_none_or(|program| program.as_text().is_some());
        require(names_a_program && value.items().iter().all(is_word), || {
            "a program and its arguments, none of which is null or holds a NUL character".to_owned()
        })
    }

    fn encode(&self, value: &Value) -> Option<String> {
        let words = Vec::from_iter(value.items().iter().filter_map(Value::as_str));
        serde_json::to_string(&words).ok().filter(|_| !words.is_empty())
    }

    fn decode(&self, text: &str) -> Option<Value> {
        serde_json::from_str::<Vec<String>>(text).ok().map(Value::list)
    }
}

/// A value of any type that only the resource's own code handles.
pub struct Opaque(pub fn() -> Type);

impl Kind for Opaque {
    fn wire(&self) -> Type {
        self.0()
    }

    fn encode(&self, value: &Value) -> Option<String> {
        Some(format!("{value:?}"))
    }
}

/// Any texts, by name.
pub const TEXT_MAP: Opaque = Opaque(|| Type::Map(Box::new(Type::String)));

/// The lower bounds that bpg's provider takes. TLS 1.0 and 1.1 are never spoken.
pub const TLS_VERSIONS: OneOf = OneOf(&["1.0", "1.1", "1.2", "1.3"]);
