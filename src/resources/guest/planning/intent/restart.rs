//! What a running guest takes at once, as its attributes declare it.
//!
//! This decides only what the plan warns of. At apply, Proxmox's list of pending changes has the last word.

use tfplug::Diagnostic;

use crate::resources::guest::planning::extra;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::model::Model;
use crate::table::{self, Edit, Effect, Keys, Place};

/// Whether a running guest might take the edit only at its next start.
pub fn may_be_needed(model: &dyn Model, view: &Keys, edit: &Edit) -> bool {
    let key = Key::of(&edit.place.key);
    let is_new = view.get(key).is_none();
    let is_no_change = !edit.is_unknown() && view.at(&edit.place) == edit.text;
    // A disk that moves gets a name that is not known yet, and stays the same disk to the guest.
    let is_renamed = !is_new && edit.is_unknown() && edit.place.sub_key == Some("volume");
    if is_no_change || is_renamed || key.is_outside_the_config() {
        return false;
    }
    if let Some(is_needed) = extra::needs_a_restart(edit) {
        return is_needed;
    }
    let declared = table::declared_at(model.spec().attrs, &edit.place);
    let of_new_device = declared.device.filter(|_| is_new).and_then(|device| device.effect);
    let is_on = |text: Option<&str>| text.is_some_and(|text| text != "0");
    match of_new_device.or(declared.effect).unwrap_or(Effect::AtRestart) {
        Effect::AtOnce => false,
        Effect::AtRestart => true,
        Effect::AtOnceWhenAdded => !is_new,
        Effect::AtOnceWhileOn => !(is_on(view.get(key)) && is_on(edit.text.as_deref())),
        Effect::HotPlug(feature) => !model.hardware().can_hot_plug(view, key, feature),
        Effect::ReadAtBoot => model.hardware().reads_data_at_boot(view),
    }
}

/// Whether a config key takes effect only at the next boot, although Proxmox never lists it as pending.
pub fn is_read_at_boot(model: &dyn Model, view: &Keys, key: &str) -> bool {
    table::declared_at(model.spec().attrs, &Place::of_key(key)).effect == Some(Effect::ReadAtBoot)
        && model.hardware().reads_data_at_boot(view)
}

pub fn forbidden(guest: &impl std::fmt::Display, reason: &str) -> Diagnostic {
    Diagnostic::error(
        format!("{guest} must be off for this change"),
        format!(
            "That is because {reason}. Allow a restart with `reboot_after_update = true`, or set `started = false`."
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resources::guest::planning::toy::Toy;

    #[test]
    fn a_new_device_follows_its_block_and_an_old_one_the_attribute() {
        let needs_one = |live: &[(&str, &str)], field| {
            may_be_needed(&Toy, &live.iter().copied().collect(), &Edit::of_sub_key("net0", field, "b"))
        };
        assert!(!needs_one(&[("net0", "bridge=a")], "bridge"));
        assert!(needs_one(&[("net0", "bridge=a")], "model"));
        assert!(needs_one(&[], "bridge"));
        assert!(!needs_one(&[("hotplug", "network")], "bridge"));
    }

    #[test]
    fn a_key_that_declares_nothing_needs_a_restart_if_it_changes() {
        let view = Keys::from_iter([("other", "1")]);
        assert!(may_be_needed(&Toy, &view, &Edit::of_key("other", Some("2"))));
        assert!(!may_be_needed(&Toy, &view, &Edit::of_key("other", Some("1"))));
        assert_eq!(["ciuser", "cores"].map(|key| is_read_at_boot(&Toy, &view, key)), [true, false]);
    }
}
