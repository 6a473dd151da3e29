//! Sizes and points in time.

use pve::Size;
use tfplug::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::require;
use crate::table::Kind;

/// A size with its unit. `1024M` and `1G` are the same.
pub struct Capacity;

impl Kind for Capacity {
    fn check(&self, value: &Value) -> Result<(), String> {
        let is_size =
            value.as_str().is_some_and(|text| Size::parse(text).is_ok_and(|size| size.mib() > 0 || size.bytes() == 0));
        require(is_size, || self.limits().unwrap_or_default())
    }

    fn encode(&self, value: &Value) -> Option<String> {
        Size::parse(value.as_text()?).ok().map(|size| size.to_string())
    }

    fn limits(&self) -> Option<String> {
        Some("a size with its unit, such as `512M` or `10G`".to_owned())
    }
}

/// RFC 3339 in the configuration, and seconds since 1970 in Proxmox.
pub struct Timestamp;

impl Kind for Timestamp {
    fn check(&self, value: &Value) -> Result<(), String> {
        require(self.encode(value).is_some(), || self.limits().unwrap_or_default())
    }

    fn encode(&self, value: &Value) -> Option<String> {
        Some(OffsetDateTime::parse(value.as_text()?, &Rfc3339).ok()?.unix_timestamp().to_string())
    }

    fn decode(&self, text: &str) -> Option<Value> {
        Some(OffsetDateTime::from_unix_timestamp(text.parse().ok()?).ok()?.format(&Rfc3339).ok()?.into())
    }

    fn limits(&self) -> Option<String> {
        Some("a time such as `2030-01-31T12:00:00Z`".to_owned())
    }
}
