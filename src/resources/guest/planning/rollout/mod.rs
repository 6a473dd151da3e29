//! The `rollout` block: guests that go down in turns.

pub mod rebuild;
pub mod turn;

use std::time::Duration;

use tfplug::{Diagnostic, Value};

use super::settings::Reader;
use super::wanted_address::WantedAddress;
use crate::table::kind::{Command, Flag, Int, Pattern, Span};
use crate::table::{Attr, Slots, block, local};

pub const ROLLOUT: Attr = block(
    "rollout",
    Slots::Optional,
    TABLE,
    "Restart or rebuild the guests of a group in turns, each when the last is ready.",
);

const GROUP: Pattern = Pattern(r"[\w.:/-]{1,64}", "up to 64 letters, digits and any of `_.:/-`");

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    local("group", &GROUP, "The group's name. It holds for the whole cluster, and for VMs and containers alike.").required().must_be_recorded(),
    local("max_unavailable", &Int::within(1, 100_000), "How many guests of the group may be down at once.").or("1"),
    local("rebuild", &Flag, "When the guest's template, image or cloud-init file changes, replace only the volumes that came from there, and keep the guest.").or("0"),
    local("ready_command", &Command, "A program and its arguments, which is run in the guest until it succeeds. Only then is the guest ready."),
    local("ready_timeout", &Span, "How long the guest may take from its start until it is ready.").or("15m"),
];

#[derive(Clone)]
pub struct Rollout {
    pub group: String,
    pub max_unavailable: usize,
    pub readiness: Readiness,
}

/// What a guest must show to count as up.
#[derive(Clone)]
pub struct Readiness {
    pub command: Vec<String>,
    pub timeout: Duration,
    pub asks_for_addresses: bool,
    pub address: WantedAddress,
}

impl Rollout {
    /// The group's name is empty where there is no block.
    pub fn read(reader: &Reader<'_>) -> Self {
        let command = reader.value("rollout.ready_command");
        Self {
            group: reader.text("rollout.group").unwrap_or_default(),
            max_unavailable: reader.count("rollout.max_unavailable").max(1) as usize,
            readiness: Readiness {
                command: command.items().iter().filter_map(Value::as_str).map(str::to_owned).collect(),
                timeout: reader.span("rollout.ready_timeout"),
                asks_for_addresses: !reader.value("agent.wait_for_ip.disabled").is_true(),
                address: WantedAddress::read(reader),
            },
        }
    }

    pub fn is_set(&self) -> bool {
        !self.group.is_empty()
    }
}

/// One summary for the whole group, so that the CLI folds the warnings into one.
pub fn not_rolled(state: &Value, what: &str, advice: &str) -> Option<Diagnostic> {
    let group = state.at("rollout.group").as_text()?;
    let detail = format!("`max_unavailable` does not hold for it, so several guests may go down at once. {advice}");
    Some(Diagnostic::warning(format!("{what} in the group {group} is not rolled"), detail))
}
