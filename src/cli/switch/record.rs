//! What a switch has done, in a file for the team to commit. With it, any checkout can repeat the switch or undo it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::disk;
use super::journal::Journal;

pub const NAME: &str = "ferrox-switch.json";
const FORMAT: u32 = 1;

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Record {
    format: u32,
    /// The entries that the lock file had for bpg's provider.
    pub lock_entries: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mirror: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// By file, what its entries in `required_providers` said.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub requirements: BTreeMap<String, Vec<Spelling>>,
    /// Where the lock file led, if it was a link.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock_link: Option<PathBuf>,
}

/// Two values as they were written, with their quotes.
#[derive(Clone, Deserialize, Serialize)]
pub struct Spelling {
    pub source: String,
    pub version: Option<String>,
}

impl Record {
    pub fn read() -> Result<Option<Self>> {
        let text = disk::read(Path::new(NAME))?;
        if text.is_empty() {
            return Ok(None);
        }
        let record: Self = serde_json::from_str(&text).with_context(|| format!("Could not parse {NAME}"))?;
        ensure!(record.format <= FORMAT, "A newer Ferrox wrote {NAME}. Use that release, or a later one.");
        Ok(Some(record))
    }

    pub fn save(&mut self, journal: &mut Journal) -> Result<()> {
        self.format = FORMAT;
        journal.replace(Path::new(NAME), serde_json::to_string_pretty(self)? + "\n")
    }
}
