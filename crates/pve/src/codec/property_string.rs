use std::fmt;

use super::ParseError;
use crate::ToParam;

/// A list like `local-lvm:vm-100-disk-0,discard=on,size=8G`. It keeps its order, and keys that nobody asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PropertyString {
    /// The key whose value is written without its name.
    default_key: Option<String>,
    entries: Vec<(String, String)>,
}

impl PropertyString {
    /// An empty list. `default_key` is the key whose value may be written without its name.
    pub fn new(default_key: Option<&str>) -> Self {
        Self { default_key: default_key.map(str::to_owned), entries: Vec::new() }
    }

    /// Reads a list. A key that is given twice is an error.
    pub fn parse(text: &str, default_key: Option<&str>) -> Result<Self, ParseError> {
        let mut parsed = Self::new(default_key);
        for part in text.split(',').filter(|part| !part.trim().is_empty()) {
            let (key, value) = part
                .split_once('=')
                .or(default_key.map(|key| (key, part)))
                .filter(|(key, _)| !key.is_empty())
                .ok_or_else(|| ParseError::new(part, "of the form key=value"))?;
            if parsed.get(key).is_some() {
                return Err(ParseError(format!("the option {key:?} is given twice")));
            }
            parsed.insert(key, value.to_owned());
        }
        Ok(parsed)
    }

    /// The value of a key.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find_map(|(name, value)| (name == key).then_some(value))
    }

    /// Replaces a value where it stands, or adds it. The format has no escapes, so some values cannot be written.
    pub fn set(&mut self, key: &str, value: impl ToParam) -> Result<(), ParseError> {
        let value = value.to_param();
        let breaks_out = |c: char| c == ',' || c.is_ascii_control();
        if key.is_empty() || key.contains(|c| c == '=' || breaks_out(c)) {
            return Err(ParseError::new(key, "the name of an option"));
        }
        if value.trim().is_empty() || value.contains(breaks_out) {
            return Err(ParseError(format!("the option {key:?} cannot be empty, or hold a comma or a line break")));
        }
        match self.entries.iter_mut().find(|(name, _)| name == key) {
            Some((_, old)) => *old = value,
            None => self.insert(key, value),
        }
        Ok(())
    }

    /// Takes a key out, and returns its value.
    pub fn remove(&mut self, key: &str) -> Option<String> {
        let index = self.entries.iter().position(|(name, _)| name == key)?;
        Some(self.entries.remove(index).1)
    }

    /// The keys with their values, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Whether it has no key.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    fn insert(&mut self, key: &str, value: String) {
        let index = if self.is_default(key) { 0 } else { self.entries.len() };
        self.entries.insert(index, (key.to_owned(), value));
    }

    fn is_default(&self, key: &str) -> bool {
        self.default_key.as_deref() == Some(key)
    }
}

impl fmt::Display for PropertyString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (key, value)) in self.iter().enumerate() {
            if index > 0 {
                f.write_str(",")?;
            }
            // Written bare, a value with `=` would be read as another key, and a blank one as nothing.
            if self.is_default(key) && !value.contains('=') && !value.trim().is_empty() {
                f.write_str(value)?;
            } else {
                write!(f, "{key}={value}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_edit_keeps_the_rest() {
        let mut drive = PropertyString::parse("future=x=y,,file=local:1,ssd=1,size=8G", Some("file")).unwrap();
        drive.set("ssd", false).unwrap();
        assert_eq!(drive.remove("size").as_deref(), Some("8G"));
        assert_eq!(drive.to_string(), "local:1,future=x=y,ssd=0");
    }

    #[test]
    fn malformed_lists_are_refused() {
        for (text, default_key) in [("bare", None), ("=x", None), ("a=1,a=2", None), ("x,file=y", Some("file"))] {
            assert!(PropertyString::parse(text, default_key).is_err(), "{text}");
        }
    }

    proptest! {
        #[test]
        fn whatever_parses_survives_printing(text in "[ab=, \n]{0,12}|\\PC*", default_key in proptest::option::of(Just("a"))) {
            if let Ok(parsed) = PropertyString::parse(&text, default_key) {
                prop_assert_eq!(PropertyString::parse(&parsed.to_string(), default_key), Ok(parsed));
            }
        }

        #[test]
        fn a_value_never_becomes_another_key(key in "[ab]", value in "[ab=, \n]{0,8}|\\PC*") {
            let mut list = PropertyString::new(Some("a"));
            if list.set(&key, &value).is_ok() {
                let read = PropertyString::parse(&list.to_string(), Some("a")).unwrap();
                prop_assert_eq!(read.iter().collect::<Vec<_>>(), [(key.as_str(), value.as_str())]);
                prop_assert!(!value.contains('\n'));
            }
        }
    }
}
