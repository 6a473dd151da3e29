//! The parts of a request, as plain values that keep users' text from becoming syntax.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Error, PropertyString, Result, Size, Slot, Upid, Vmid, VolumeId};

/// The HTTP methods of the API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Reads.
    Get,
    /// Creates something, or starts an action.
    Post,
    /// Changes something.
    Put,
    /// Removes something.
    Delete,
}

impl From<Method> for reqwest::Method {
    fn from(method: Method) -> Self {
        match method {
            Method::Get => Self::GET,
            Method::Post => Self::POST,
            Method::Put => Self::PUT,
            Method::Delete => Self::DELETE,
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        reqwest::Method::from(*self).fmt(f)
    }
}

/// Builds an [`ApiPath`] from one value for each segment: `path!("nodes", node, "qemu", vmid)`.
#[macro_export]
macro_rules! path {
    ($($segment:expr),+ $(,)?) => {
        $crate::ApiPath::default()$(.join(&$segment))+
    };
}

/// A path below `/api2/json`. One with a segment that would lead elsewhere fails when it is sent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ApiPath {
    segments: Vec<String>,
}

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

impl ApiPath {
    /// This path with one more segment. The segment is escaped when it is sent.
    #[must_use]
    pub fn join(&self, segment: impl fmt::Display) -> Self {
        let mut longer = self.clone();
        longer.segments.push(segment.to_string());
        longer
    }

    pub(crate) fn segments(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().map(String::as_str)
    }

    /// The node that serves this path, if it names one.
    pub fn node(&self) -> Option<&str> {
        match self.segments.as_slice() {
            [nodes, node, ..] if nodes == "nodes" => Some(node),
            _ => None,
        }
    }

    pub(crate) fn encode(&self) -> Result<String> {
        let mut encoded = String::new();
        for (index, segment) in self.segments.iter().enumerate() {
            // Proxmox decodes a path before it splits it, so an escaped slash is harmless only at the end,
            // where volume ids and networks need one.
            let misplaced_slash = segment.contains('/') && index + 1 < self.segments.len();
            if misplaced_slash || segment.split('/').any(|part| matches!(part, "" | "." | "..")) {
                return Err(Error::Invalid(format!("{segment:?} is not a name that Proxmox can look up (in {self})")));
            }
            encoded.push('/');
            encoded.extend(utf8_percent_encode(segment, RESERVED));
        }
        Ok(encoded)
    }
}

impl From<&ApiPath> for ApiPath {
    fn from(path: &ApiPath) -> Self {
        path.clone()
    }
}

impl fmt::Display for ApiPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.segments.iter().try_for_each(|segment| write!(f, "/{segment}"))
    }
}

/// A value as Proxmox wants it in a form or a property string.
pub trait ToParam {
    /// The text to send. A flag is `0` or `1`.
    fn to_param(&self) -> String;
}

impl ToParam for bool {
    fn to_param(&self) -> String {
        u8::from(*self).to_string()
    }
}

impl<T: ToParam + ?Sized> ToParam for &T {
    fn to_param(&self) -> String {
        (**self).to_param()
    }
}

macro_rules! sent_as_displayed {
    ($($type:ty),+) => {$(
        impl ToParam for $type {
            fn to_param(&self) -> String {
                self.to_string()
            }
        }
    )+};
}
sent_as_displayed!(
    str,
    String,
    u8,
    u16,
    u32,
    u64,
    usize,
    i32,
    i64,
    f64,
    PropertyString,
    Size,
    Slot,
    Upid,
    Vmid,
    VolumeId
);

/// Parameters in the order given. A key that is repeated makes an array.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Params(Vec<(String, String)>);

impl Params {
    /// No parameters.
    pub fn new() -> Self {
        Self::default()
    }

    /// These parameters and one more.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl ToParam) -> Self {
        self.push(key, value);
        self
    }

    /// The same, unless the value is `None`.
    #[must_use]
    pub fn with_opt(self, key: impl Into<String>, value: Option<impl ToParam>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    /// Adds a parameter.
    pub fn push(&mut self, key: impl Into<String>, value: impl ToParam) {
        self.0.push((key.into(), value.to_param()));
    }

    /// The first value of a key.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find_map(|(name, value)| (name == key).then_some(value))
    }

    /// The keys with their values, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn encode(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(self.iter()).finish()
    }
}

/// Shows keys only: values can be passwords.
impl fmt::Debug for Params {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(|(key, _)| key)).finish()
    }
}

impl<K: Into<String>, V: ToParam> Extend<(K, V)> for Params {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
        pairs.into_iter().for_each(|(key, value)| self.push(key, value));
    }
}

impl<K: Into<String>, V: ToParam> FromIterator<(K, V)> for Params {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut params = Self::new();
        params.extend(pairs);
        params
    }
}

impl From<&Params> for Params {
    fn from(params: &Params) -> Self {
        params.clone()
    }
}

impl From<()> for Params {
    fn from((): ()) -> Self {
        Self::new()
    }
}

#[derive(Debug)]
pub(crate) struct Request {
    pub method: Method,
    pub path: ApiPath,
    pub params: Params,
    /// Whether the log may have those of the values that no name marks as secret.
    pub shows_values: bool,
}

impl Request {
    pub fn new(method: Method, path: impl Into<ApiPath>, params: impl Into<Params>) -> Self {
        Self { method, path: path.into(), params: params.into(), shows_values: true }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_stay_text() {
        let path = path!("nodes", "a b?#%", "content", "local:iso/é.iso");
        assert_eq!(path.encode().unwrap(), "/nodes/a%20b%3F%23%25/content/local%3Aiso%2F%C3%A9.iso");
        assert_eq!(path.node(), Some("a b?#%"));
    }

    #[test]
    fn segments_that_lead_elsewhere_are_refused() {
        for node in ["", ".", "..", "pve1/qemu"] {
            assert!(path!("nodes", node, "status").encode().is_err(), "{node}");
        }
        assert!(path!("content", "local:iso/../x").encode().is_err());
    }

    #[test]
    fn a_form_escapes_every_separator_and_hides_its_values() {
        let params = Params::new().with("a", "x;y=z&+ ").with("on", true).with_opt("none", None::<u32>).with("a", 2);
        assert_eq!(params.encode(), "a=x%3By%3Dz%26%2B+&on=1&a=2");
        assert_eq!(format!("{params:?}"), r#"["a", "on", "a"]"#);
    }
}
