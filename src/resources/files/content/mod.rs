//! The names and the bytes of files, on this machine and on the web. Nothing here talks to Proxmox.

pub mod iso9660;
pub mod names;
pub mod snippets;
pub mod unpack;
pub mod web;

use tfplug::Value;

/// A text argument of a file, by its dotted name. It is empty if it is unset.
pub fn text<'a>(object: &'a Value, dotted: &str) -> &'a str {
    object.at(dotted).as_str().unwrap_or_default()
}
