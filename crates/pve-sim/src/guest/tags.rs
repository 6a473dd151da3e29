//! Which tags a caller may put on a guest or take off it.

use std::collections::BTreeSet;

use super::Id;
use super::rights::check_tags;
use crate::access::Caller;
use crate::api::Call;
use crate::schema::split_list;
use crate::{ApiError, Result, State};

fn is_privileged(state: &State, caller: &Caller) -> bool {
    state.access.allows(caller, "/", "Sys.Modify")
}

/// The tags that the web interface offers to a caller.
pub fn allowed(state: &State, caller: &Caller) -> BTreeSet<String> {
    let (rules, is_privileged) = (state.datacenter.options.tag_rules(), is_privileged(state, caller));
    let mode = if is_privileged { "free" } else { &rules.mode };
    let visible = state.guests.iter().filter(|guest| {
        matches!(mode, "free" | "existing")
            && state.access.allows(caller, &format!("/vms/{}", guest.id.vmid), "VM.Audit")
    });
    let mut tags: BTreeSet<_> =
        visible.flat_map(|guest| split_list(guest.config.get("tags").unwrap_or_default())).map(str::to_owned).collect();
    tags.extend(rules.listed.into_iter().filter(|_| mode != "none"));
    if is_privileged { &tags | &rules.registered } else { &tags - &rules.registered }
}

pub fn check_change(state: &State, call: &Call, id: &Id, old: &str, new: &str) -> Result<()> {
    check_tags(state, call, id)?;
    if is_privileged(state, &call.caller) {
        return Ok(());
    }
    let (rules, allowed) = (state.datacenter.options.tag_rules(), allowed(state, &call.caller));
    let is_refused = |tag: &&&str| rules.registered.contains(**tag) || rules.mode != "free" && !allowed.contains(**tag);
    let [old, new] = [old, new].map(|tags| BTreeSet::from_iter(split_list(tags)));
    match old.symmetric_difference(&new).find(is_refused) {
        Some(tag) => Err(ApiError::forbidden(&format!("/, Sys.Modify for modifying tag '{tag}'"))),
        None => Ok(()),
    }
}
