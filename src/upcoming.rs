//! What this run will make or change, so that a guest's plan does not call it missing.
//!
//! The CLI plans a resource before those that refer to it, both in a plan and again in an apply.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use tfplug::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Thing {
    Storage,
    /// A bridge or a VNet.
    Bridge,
    Pool,
    /// Of a device or a folder.
    Mapping,
    File,
    /// A `proxmox_disk`.
    Disk,
    /// By its vmid.
    Guest,
    /// By its name.
    Template,
    /// Anything that may give the caller a privilege.
    Grant,
}

/// A thing with its name and its node. `None` stands for any.
type Announcement = (Thing, Option<String>, Option<String>);

#[derive(Default)]
pub struct Upcoming(Mutex<HashSet<Announcement>>);

impl Upcoming {
    /// A name or a node that is null or unknown may turn out to be any.
    pub fn announce(&self, thing: Thing, name: &Value, node: &Value) {
        let text = |value: &Value| value.as_text().map(str::to_owned);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert((thing, text(name), text(node)));
    }

    /// Without a name or a node, any will do.
    pub fn includes(&self, thing: Thing, name: Option<&str>, node: Option<&str>) -> bool {
        let fits = |announced: &Option<String>, wanted: Option<&str>| {
            announced.as_deref().zip(wanted).is_none_or(|(a, b)| a == b)
        };
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.iter().any(|announced| announced.0 == thing && fits(&announced.1, name) && fits(&announced.2, node))
    }
}
