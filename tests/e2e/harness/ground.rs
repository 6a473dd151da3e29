//! The part of a cluster that portable scenarios may use, and the placeholders that stand for its names.

use std::env;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use serde_json::Value;

use super::hcl::{ARCHIVE, IMAGE};

const USAGE: &str = "run make test-real NODE=pve1 STORAGE=local-lvm VMIDS=9900-9909";

pub struct Ground {
    pub vmids: RangeInclusive<u32>,
    /// Each placeholder that has a value, such as `("NODE", "pve1")`.
    names: Vec<(&'static str, String)>,
}

/// Each placeholder, which is also the variable that sets it on a real cluster, with its value on the simulator.
const PLACEHOLDERS: [(&str, &str); 10] = [
    ("NODE", "pve1"),
    ("OTHER_NODE", "pve2"),
    // Not the provider's default, so that a scenario which forgets to name its storage fails.
    ("STORAGE", "local-zfs"),
    ("OTHER_STORAGE", "local-lvm"),
    ("SHARED_STORAGE", "shared"),
    ("FILE_STORAGE", "local"),
    ("BRIDGE", "vmbr0"),
    ("ARCHIVE", ARCHIVE),
    ("CLOUD_IMAGE", IMAGE),
    ("NAME_PREFIX", "ferrox-test"),
];

static GROUND: LazyLock<Ground> = LazyLock::new(|| if is_real() { Ground::given() } else { Ground::simulated() });

pub fn ground() -> &'static Ground {
    &GROUND
}

/// Whether `make test-real` started the tests.
pub fn is_real() -> bool {
    setting(super::real::REPORT_VARIABLE).is_some()
}

pub(super) fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|text| !text.is_empty())
}

impl Ground {
    fn simulated() -> Self {
        Self { vmids: 9900..=9999, names: PLACEHOLDERS.map(|(name, value)| (name, value.to_owned())).to_vec() }
    }

    fn given() -> Self {
        for name in ["NODE", "STORAGE", "VMIDS"] {
            assert!(setting(name).is_some(), "{name} is missing; {USAGE}");
        }
        let range = setting("VMIDS").unwrap();
        let ends = range.split_once('-').and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
        let vmids = ends.filter(|vmids| *vmids.start() >= 100 && !vmids.is_empty());
        let value = |(name, simulated): (&'static str, &str)| {
            Some((name, setting(name).or((name == "NAME_PREFIX").then(|| simulated.to_owned()))?))
        };
        Self {
            vmids: vmids.unwrap_or_else(|| panic!("VMIDS must be a range from 100 up, not {range}; {USAGE}")),
            names: PLACEHOLDERS.into_iter().filter_map(value).collect(),
        }
    }

    pub fn name(&self, placeholder: &str) -> Option<&str> {
        self.names.iter().find(|(name, _)| *name == placeholder).map(|(_, value)| value.as_str())
    }

    /// What the names of our pools, files and lasting disks begin with.
    pub fn prefix(&self) -> String {
        fill("$NAME_PREFIX-")
    }
}

/// Puts in the names for `$NODE`, `$STORAGE` and the other placeholders.
pub fn fill(text: &str) -> String {
    ground().names.iter().fold(text.to_owned(), |text, (name, value)| text.replace(&format!("${name}"), value))
}

/// The same for every text in a value, keys included.
pub fn filled(value: &Value) -> Value {
    serde_json::from_str(&fill(&value.to_string())).unwrap()
}
