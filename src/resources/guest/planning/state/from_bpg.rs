//! What a guest's state from bpg's provider must not be taken to mean.

use tfplug::{Diagnostic, Value};

use crate::resources::guest::planning::attributes::blocks;
use crate::table::{Origin, Record};

const ACCOUNT: &str = "initialization.user_account";
const HIDES_ACCOUNT_NOTE: &str = "hides_account";
const ALL_CORES_NOTE: &str = "all cores";

/// That provider keeps in its state the disks that an earlier Ferrox mirrored there, and drops the record that no
/// configuration named them. It would have removed them itself if there were any `disk` block.
pub fn disown_unnamed_disks(record: &mut Record, prior: &Value, config: &Value) -> Option<Diagnostic> {
    let slots = Vec::from_iter(prior.get("disk").items().iter().filter_map(|disk| disk.get("interface").as_str()));
    let has_no_block = config.get("disk").items().is_empty() && !config.get("disk").is_unknown();
    (record.is_from_bpg && has_no_block && !slots.is_empty() && record.disown("disk")).then(|| {
        let detail = "bpg's provider wrote this state, and it does not say whether a block ever did. So that is left alone. \
                      To be rid of a disk, remove it in Proxmox, under the VM's hardware.";
        Diagnostic::warning(format!("The VM has {}, which no `disk` block describes", slots.join(", ")), detail)
    })
}

/// That provider's state lacks the account that a clone inherited. Its password would make the whole VM sensitive, and
/// an output of the VM an error. So it stays out until the configuration has the block.
pub fn hide_inherited_account(record: &mut Record, is_first_look: bool, before: &Value, after: &mut Value) {
    if is_first_look && record.origin == Origin::Cloned && before.at(ACCOUNT).items().is_empty() {
        record.notes.insert(HIDES_ACCOUNT_NOTE.to_owned(), String::new());
    }
    if record.notes.contains_key(HIDES_ACCOUNT_NOTE) && !record.owns(ACCOUNT) {
        blocks(after, "initialization").iter_mut().for_each(|block| block.set("user_account", Value::List(Vec::new())));
    }
}

fn lacks_cores(container: &Value) -> bool {
    container.at("cpu.cores").as_int().is_none_or(|cores| cores == 0)
}

/// Since 0.122 that provider gives a container no limit by default. Such a one must not get ours.
pub fn note_unlimited_cores(record: &mut Record, is_first_look: bool, container: &Value) {
    if is_first_look && lacks_cores(container) {
        record.notes.insert(ALL_CORES_NOTE.to_owned(), String::new());
    }
}

pub fn has_no_limit_on_cores(record: &Record, container: &Value) -> bool {
    (record.is_from_bpg || record.notes.contains_key(ALL_CORES_NOTE)) && lacks_cores(container)
}
