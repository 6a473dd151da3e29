//! A guest's configuration file: the keys in force, the pending section and the snapshots.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::cluster::sha1_hex;
use crate::schema::parse_bool;
use crate::{ApiError, Result, fail};

/// One section of the file.
pub type Section = BTreeMap<String, String>;

const ESCAPED_IN_COMMENTS: &AsciiSet = &CONTROLS.add(b':').add(b'%');
const UNUSED_SLOTS: u32 = 256;

/// The contents of one guest's configuration file.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The keys in force.
    pub current: Section,
    /// Values that wait to come into force, such as at the next start.
    pub pending: Section,
    /// Keys waiting to be deleted, and whether their volume goes with them.
    pub deletes: BTreeMap<String, bool>,
    /// The keys of each snapshot, by its name.
    pub snapshots: BTreeMap<String, Section>,
    /// Keys changed since the cloud-init image was built, with the value that the image holds.
    pub cloud_init: BTreeMap<String, Option<String>>,
    /// A container's `lxc.*` lines, which no API call writes.
    pub raw: Vec<(String, String)>,
}

impl Config {
    /// A file that only reserves its ID.
    pub fn locked(kind: &str) -> Self {
        let mut config = Self::default();
        config.set("lock", kind);
        config
    }

    /// The value in force, ignoring any that is pending.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.current.get(key).map(String::as_str)
    }

    /// Whether the value in force is `1`.
    pub fn flag(&self, key: &str) -> bool {
        self.get(key) == Some("1")
    }

    /// The value in force as a number; `None` if it is missing or does not parse.
    pub fn number(&self, key: &str) -> Option<u64> {
        self.get(key)?.parse().ok()
    }

    /// Sockets times cores, each of which defaults to one.
    pub fn max_cpus(&self) -> u64 {
        self.number("sockets").unwrap_or(1).saturating_mul(self.number("cores").unwrap_or(1))
    }

    /// Puts a value in force at once.
    pub fn set(&mut self, key: &str, value: impl Into<String>) {
        self.current.insert(key.to_owned(), value.into());
    }

    /// Makes a value pending, and cancels a pending deletion of its key.
    pub fn stage(&mut self, key: &str, value: impl Into<String>) {
        self.deletes.remove(key);
        self.pending.insert(key.to_owned(), value.into());
    }

    /// The keys as they will be once all that is pending has been applied.
    pub fn with_pending(&self) -> Section {
        let mut section = self.current.clone();
        section.extend(self.pending.clone());
        section.retain(|key, _| !self.deletes.contains_key(key));
        section
    }

    /// Forgets pending changes that would change nothing.
    pub fn drop_idle_changes(&mut self) {
        self.pending.retain(|key, value| self.current.get(key) != Some(value));
        self.deletes.retain(|key, _| self.current.contains_key(key));
    }

    /// Puts one pending value or deletion in force.
    pub fn commit(&mut self, key: &str) {
        if self.deletes.remove(key).is_some() {
            self.current.remove(key);
        }
        if let Some(value) = self.pending.remove(key) {
            self.set(key, value);
        }
    }

    /// Deletions first, as Proxmox applies them.
    pub fn waiting_keys(&self) -> Vec<String> {
        self.deletes.keys().chain(self.pending.keys()).cloned().collect()
    }

    /// Drops any pending value or deletion of a key.
    pub fn revert(&mut self, key: &str) {
        self.pending.remove(key);
        self.deletes.remove(key);
    }

    /// Fails if the guest is protected, with a message that begins with `refusal`.
    pub fn check_protection(&self, refusal: &str) -> Result<()> {
        if self.flag("protection") {
            fail!("{refusal} - protection mode enabled");
        }
        Ok(())
    }

    /// Fails if a digest is given and the file has changed since it was read.
    pub fn check_digest(&self, digest: Option<&str>) -> Result<()> {
        if digest.is_some_and(|digest| digest != self.digest()) {
            fail!("detected modified configuration - file changed by other user? Try again.");
        }
        Ok(())
    }

    /// The same check, in the words of a VM's handlers.
    pub fn check_checksum(&self, digest: Option<&str>) -> Result<()> {
        self.check_digest(digest).map_err(|_| ApiError::failed("checksum mismatch (file change by other user?)"))
    }

    /// The keys of a snapshot, or those in force.
    pub fn section(&self, snapshot: Option<&str>) -> Result<&Section> {
        let Some(name) = snapshot else { return Ok(&self.current) };
        self.snapshots.get(name).ok_or_else(|| ApiError::failed(format!("snapshot '{name}' does not exist")))
    }

    /// The keys in force, the pending ones, and those of each snapshot.
    pub fn sections(&self) -> impl Iterator<Item = &Section> {
        [&self.current, &self.pending].into_iter().chain(self.snapshots.values())
    }

    /// Lists a volume under the lowest free `unusedN`.
    pub fn add_unused(&mut self, volid: &str) {
        if self.current.iter().any(|(key, value)| is_key(key, "unused") && value == volid) {
            return;
        }
        let free = (0..UNUSED_SLOTS).map(|slot| format!("unused{slot}")).find(|key| self.get(key).is_none());
        if let Some(key) = free {
            self.set(&key, volid);
        }
    }

    /// The file as it lies in `/etc/pve`.
    pub fn text(&self) -> String {
        let mut text = section_text(&self.current);
        text.extend(self.raw.iter().map(|(key, value)| format!("{key}: {value}\n")));
        let mut pending = self.pending.clone();
        if !self.deletes.is_empty() {
            let keys = self.deletes.iter().map(|(key, force)| format!("{}{key}", if *force { "!" } else { "" }));
            pending.insert("delete".to_owned(), keys.collect::<Vec<_>>().join(","));
        }
        let delivered: Section =
            self.cloud_init.iter().map(|(key, old)| (key.clone(), old.clone().unwrap_or_default())).collect();
        let special = [("PENDING", &pending), ("special:cloudinit", &delivered)];
        let snapshots = self.snapshots.iter().map(|(name, section)| (name.as_str(), section));
        for (name, section) in special.into_iter().chain(snapshots).filter(|(_, section)| !section.is_empty()) {
            text += &format!("\n[{name}]\n{}", section_text(section));
        }
        text
    }

    /// The SHA-1 of the file's text, in hex.
    pub fn digest(&self) -> String {
        sha1_hex(self.text())
    }
}

fn section_text(section: &Section) -> String {
    let description = section.get("description").into_iter().flat_map(|text| text.lines());
    let comments = description.map(|line| format!("#{}\n", utf8_percent_encode(line, ESCAPED_IN_COMMENTS)));
    let keys = section.iter().filter(|(key, _)| *key != "description").map(|(key, value)| format!("{key}: {value}\n"));
    comments.chain(keys).collect()
}

/// The `N` of a key `<family>N`.
pub fn key_index(key: &str, family: &str) -> Option<u32> {
    key.strip_prefix(family)?.parse().ok()
}

/// Whether `key` is `family` followed by a number, as `net0` is of `net`.
pub fn is_key(key: &str, family: &str) -> bool {
    key_index(key, family).is_some()
}

/// A key without its index: `scsi` for `scsi12`.
pub fn family(key: &str) -> &str {
    key.trim_end_matches(|c: char| c.is_ascii_digit())
}

/// The values of `<family>N`, in the order of `N`.
pub fn indexed<'a>(section: &'a Section, family: &str) -> Vec<(u32, &'a str)> {
    let mut found: Vec<_> =
        section.iter().filter_map(|(key, value)| Some((key_index(key, family)?, value.as_str()))).collect();
    found.sort_unstable();
    found
}

/// One named part of a property string that was checked when it was stored.
pub fn option<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.split(',').find_map(|part| part.strip_prefix(name)?.strip_prefix('='))
}

/// The part of a property string whose name may be left out.
pub fn main_option<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    option(text, name).or_else(|| text.split(',').find(|part| !part.is_empty() && !part.contains('=')))
}

/// Whether a value is present and one of Proxmox's spellings of true.
pub fn is_on(value: Option<&str>) -> bool {
    value.and_then(parse_bool).unwrap_or(false)
}
