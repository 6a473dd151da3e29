//! Replays recordings of Proxmox's own API code on the simulator, and compares the replies.
//!
//! `FERROX_SHARED` names a folder whose `transcripts/` has files such as `9.1-vms.jsonl`. Each scenario gets a new
//! simulator of its release. `races.jsonl` is left out: its failures come from what ran at the same moment, which
//! it does not record.

mod compare;
mod excuses;
mod node;
mod random;
mod session;
mod transcript;

use std::collections::{BTreeMap, BTreeSet};

use pve_sim::Release;

use crate::compare::Difference;
use crate::excuses::{Case, EXCUSES, Excuse};
use crate::session::Session;
use crate::transcript::{Call, Scenario};

#[derive(Default)]
struct Tally {
    compared: usize,
    excused: usize,
    /// How many replies each excuse was needed for, by its reason.
    excuses: BTreeMap<&'static str, usize>,
    /// By route and field: how often it differs, and the first example.
    faults: BTreeMap<String, (usize, String)>,
}

impl Tally {
    fn add(&mut self, scenario: &Scenario, call: &Call, differences: &[Difference]) {
        let mut reasons = BTreeSet::new();
        for difference in differences {
            if let Some(excuse) = (Case { scenario, call, difference }).excuse() {
                reasons.insert(excuse.reason);
                continue;
            }
            let kind = format!("{} {} {}", scenario.release, call.route(), difference.field);
            let example = || format!("{}:{} ({}): {difference}", scenario.file, call.line, scenario.name);
            self.faults.entry(kind).or_insert_with(|| (0, example())).0 += 1;
        }
        self.compared += 1;
        self.excused += usize::from(!reasons.is_empty());
        reasons.into_iter().for_each(|reason| *self.excuses.entry(reason).or_default() += 1);
    }
}

#[tokio::main(flavor = "current_thread")]
async fn replay(release: Release) -> Tally {
    let mut tally = Tally::default();
    for scenario in transcript::load(release) {
        let mut session = Session::start(&scenario);
        for call in &scenario.calls {
            tally.add(&scenario, call, &session.replay(call).await);
        }
    }
    tally
}

#[test]
#[ignore = "needs the recordings of Proxmox's own code"]
fn the_simulator_answers_as_proxmox_did() {
    let threads = Vec::from_iter(Release::ALL.iter().map(|release| std::thread::spawn(|| replay(*release))));
    let tallies = Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()));
    let mut faults = Vec::new();
    for (release, Tally { compared, excused, faults: own, .. }) in Release::ALL.iter().zip(&tallies) {
        println!("{release}: {compared} replies compared, {excused} of them with an excused difference");
        faults.extend(own.iter().map(|(kind, (count, example))| format!("{kind}, {count} times\n    {example}")));
    }
    for Excuse { reason, .. } in EXCUSES {
        let count: usize = tallies.iter().filter_map(|tally| tally.excuses.get(reason)).sum();
        println!("{count:6}  {reason}");
        faults.extend((count == 0).then(|| format!("No reply needs this excuse any more: {reason}")));
    }
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}
