//! The types of values that only interfaces have.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use tfplug::Value;

use crate::table::Kind;
use crate::table::kind::{Pattern, Prose, require};

pub const INTERFACE_NAME: Pattern = Pattern(
    r"[a-zA-Z][a-zA-Z0-9_]{1,20}([:.][0-9]+)?",
    "an interface name such as `vmbr1` or `eno1.10`: a letter, then letters, digits or `_`, and an optional `.<tag>`",
);

/// Prose to which Proxmox adds a final line break.
pub struct Comment;

impl Kind for Comment {
    fn encode(&self, value: &Value) -> Option<String> {
        Prose.encode(value)
    }

    fn decode(&self, text: &str) -> Option<Value> {
        Some(text.trim_end().into())
    }

    fn canonical(&self, text: String) -> String {
        Prose.canonical(text)
    }

    fn is_kept_as_bytes(&self) -> bool {
        false
    }
}

/// VLAN ids and ranges of them, in one string.
pub struct VlanIds;

impl VlanIds {
    fn words(text: &str) -> impl Iterator<Item = &str> {
        text.split([' ', ',', ';']).filter(|word| !word.is_empty())
    }

    fn range(word: &str) -> Option<RangeInclusive<u16>> {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        let (first, last) = (first.parse().ok()?, last.parse().ok()?);
        (2 <= first && (first < last || !word.contains('-')) && last <= 4094).then_some(first..=last)
    }

    fn ids(text: &str) -> Option<BTreeSet<u16>> {
        Some(Self::words(text).map(Self::range).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

impl Kind for VlanIds {
    fn check(&self, value: &Value) -> Result<(), String> {
        require(value.as_str().and_then(Self::ids).is_some(), || self.limits().unwrap_or_default())
    }

    /// An update stores other separators as they come, and the reload then fails on them.
    fn encode(&self, value: &Value) -> Option<String> {
        Some(Self::words(value.as_str()?).collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
    }

    fn canonical(&self, text: String) -> String {
        Self::ids(&text).map_or(text, |ids| format!("{ids:?}"))
    }

    fn limits(&self) -> Option<String> {
        Some("VLAN ids from 2 to 4094 and ranges of them, such as `10 20 100-199`".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vlan_ids_are_a_set() {
        assert_eq!(VlanIds.canonical("12 10-11 10".into()), VlanIds.canonical("10-12".into()));
        assert_eq!(VlanIds.encode(&"10, 20;30".into()).as_deref(), Some("10 20 30"));
        for bad in ["1", "4095", "20-10", "10-", "ten", "10\nup reboot"] {
            assert!(VlanIds.check(&bad.into()).is_err(), "{bad}");
        }
    }
}
