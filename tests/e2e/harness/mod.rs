//! A scenario is a closure over a [`Lab`]: a cluster, and a working folder for one CLI.
//!
//! ```text
//! anywhere(&[Need::Bridge], |lab, [id]| {               // the simulator, or a real cluster
//!     lab.apply(&vm(id, HCL));                          // also proves that the next plan is empty
//!     lab.assert_config(id, json!({"net0": "bridge=$BRIDGE"}));
//! });
//! scenario(|lab| {                                      // only the simulator, with its faults and scripts
//!     lab.fault(RULE);
//!     lab.plan_fails(HCL).assert_says("must be");       // leaves the configuration as it was
//! });
//! ```
//!
//! Prefer [`anywhere`]. Such a scenario takes its vmids from the closure's array and its names from the placeholders in
//! `ground.rs`, and says what else it needs. It fails if it writes to anything more.
//!
//! Every scenario ends with an empty plan, so one that provokes a failure must repair it or `destroy`. Every run fails
//! on a complaint about the provider in the CLI's log that `complaints.rs` does not list.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `FERROX_CLIS` | The CLIs, separated like `PATH`. By default, `tofu` or else `terraform` from `PATH` |
//! | `FERROX_RELEASES` | The releases to simulate, separated by commas. By default, `9.1,8.4,9.2` |
//! | `FERROX_REQUEST_LOG` | A folder for the requests of each scenario, for the conformance check |
//! | `FERROX_SHOW` | Print every run's output |

mod cli;
mod cluster;
mod complaints;
mod fence;
mod ground;
mod guests;
pub mod hcl;
mod lab;
mod needs;
mod plans;
mod real;
mod run;
mod scenarios;
mod state;

pub use cli::Cli;
use fence::Fence;
pub use ground::{fill, filled, ground, is_real};
pub use lab::{Lab, PROVIDER};
pub use needs::Need;
pub use run::Run;
pub use scenarios::*;

/// A number from the environment, for the tests that can run at a larger scale than CI's.
pub fn scale(variable: &str, default: u32) -> u32 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

/// Polls until `is_done`.
#[track_caller]
pub fn eventually(mut is_done: impl FnMut() -> bool) {
    for _ in 0..12_000 {
        if is_done() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("it never happened");
}
