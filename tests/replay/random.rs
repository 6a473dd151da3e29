//! What Proxmox and the simulator each make up: task IDs, digests, MAC addresses, UUIDs and times.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

static MADE_UP: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        "UPID:pve1(:[0-9A-F]{8,9}){3}",
        "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        "BC:24:11(:[0-9A-F]{2}){3}",
        r"ctime=\d+",
    ];
    Regex::new(&patterns.join("|")).unwrap()
});

/// Spares most texts the regular expression, which is slow without optimization.
fn may_be_made_up(text: &str) -> bool {
    ["UPID:", "BC:24:11", "ctime="].iter().any(|mark| text.contains(mark))
        || text.split('-').any(|part| part.len() == 4)
}

/// Pairs each recorded value with the simulator's. A pair holds for the rest of the scenario, so a MAC address that
/// only one side draws anew is a difference.
#[derive(Default)]
pub struct Pairs {
    parts: HashMap<String, String>,
    whole: HashMap<String, String>,
}

impl Pairs {
    /// Pairs the values that appear for the first time, by their places in two texts.
    pub fn learn(&mut self, recorded: &str, simulated: &str) {
        if !may_be_made_up(recorded) {
            return;
        }
        for (recorded, simulated) in MADE_UP.find_iter(recorded).zip(MADE_UP.find_iter(simulated)) {
            let (recorded, simulated) = (recorded.as_str().to_owned(), simulated.as_str().to_owned());
            // Two guests may be made within one second on one side only.
            if recorded.starts_with("ctime=") || !self.parts.contains_key(&recorded) {
                self.parts.insert(recorded, simulated);
            }
        }
    }

    /// Pairs two digests, times or volumes. Only the latest such pair counts.
    pub fn set(&mut self, recorded: &str, simulated: &str) {
        self.whole.insert(recorded.to_owned(), simulated.to_owned());
    }

    /// A recorded text, with the simulator's values in it.
    pub fn translate(&self, text: &str) -> String {
        let first = text.split(',').next().unwrap_or_default();
        let paired = |found: &Captures| self.parts.get(&found[0]).map_or(&found[0], String::as_str).to_owned();
        match self.whole.get(first) {
            Some(simulated) => text.replacen(first, simulated, 1),
            None if may_be_made_up(text) => MADE_UP.replace_all(text, paired).into_owned(),
            None => text.to_owned(),
        }
    }

    /// Translates a part of a request. A value that the client chose itself must come back as it is.
    pub fn send(&mut self, text: &str) -> String {
        self.learn(text, text);
        self.translate(text)
    }
}
