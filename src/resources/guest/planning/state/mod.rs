//! What a guest's state says of it.

pub mod from_bpg;
pub mod password;
pub mod withheld;

use pve::Vmid;
use tfplug::{Diagnostic, Instance, Value};

use super::contract::impact;
use super::key::VMID;
use crate::table::{self, Attr, Keys, Record};

/// The note that names the guest's node when that is not the configured one.
pub const NODE_NOTE: &str = "node";

/// The note that lists the keys which a failed apply left waiting for a restart.
pub const RESTART_OWED_NOTE: &str = "restart_owed";

/// The note on an imported guest whose creation a killed run did not finish.
pub const UNFINISHED_NOTE: &str = "unfinished";

/// The view that a state describes.
pub fn view_of(attrs: &'static [Attr], state: &Value) -> Keys {
    let mut view = Keys::default();
    super::extra::edits(attrs, &Value::Null, state).iter().for_each(|edit| edit.write(&mut view));
    view
}

/// The vmid in a state, if it is known.
pub fn vmid_of(attrs: &'static [Attr], state: &Value) -> Option<Vmid> {
    let holders = attrs.iter().filter(|attr| attr.is(table::Pve::Key(VMID)));
    holders.filter_map(|attr| attr.encode(state.get(attr.name))?.parse().ok()).next()
}

/// The vmid in a number, such as another resource's `vm_id`.
pub fn vmid_in(number: &Value) -> Option<Vmid> {
    number.as_int()?.try_into().ok().map(Vmid::new)
}

/// The node on which the guest was last seen.
pub fn node_of<'a>(state: &'a Value, record: &'a Record) -> &'a str {
    record.notes.get(NODE_NOTE).map(String::as_str).or(state.get("node_name").as_str()).unwrap_or_default()
}

/// Whether the CLI has dropped the private data, as it does when the provider dies in an update. bpg knows no `apply_impact`.
pub fn has_lost_its_record(state: &Instance) -> bool {
    state.private.is_empty() && !state.value.get(impact::NAME).is_null()
}

pub fn record_of(attrs: &'static [Attr], state: &Instance) -> Result<Record, Diagnostic> {
    if has_lost_its_record(state) {
        Ok(Record::recovered(attrs, &state.value))
    } else {
        Record::open(&state.private, attrs, &state.value)
    }
}
