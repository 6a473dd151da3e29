//! A scenario is a closure over a [`Lab`]: a fresh simulator, and a working folder for one CLI.
//!
//! ```text
//! scenario(|lab| {
//!     lab.apply(HCL);                                  // also proves that the next plan is empty
//!     assert_eq!(lab.get("/pools")[0]["poolid"], "a"); // what Proxmox holds
//!     lab.plan_fails(BAD_HCL).assert_says("must be");  // leaves the configuration as it was
//! });
//! ```
//!
//! Every scenario ends with an empty plan, so one that provokes a failure must repair it or `destroy`. Every run fails
//! on a complaint about the provider in the CLI's log that `complaints.rs` does not list.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `FERROX_CLIS` | The CLIs, separated like `PATH`. By default, `tofu` or else `terraform` from `PATH` |
//! | `FERROX_REQUEST_LOG` | A folder for the requests of each scenario, for the conformance check |
//! | `FERROX_SHOW` | Print every run's output |

mod cli;
mod complaints;
mod guests;
pub mod hcl;
mod lab;
mod run;
mod state;

use std::io::Write;

use pve_sim::{Options, Sim, Version};

pub use cli::Cli;
pub use lab::{Lab, PROVIDER};
pub use run::Run;

/// Runs on the first CLI, against Proxmox VE 9.
pub fn scenario(test: impl FnOnce(&Lab)) {
    scenario_with(&Cli::all()[0], Options::default(), test);
}

pub fn on_every_cli(test: impl Fn(&Lab)) {
    Cli::all().iter().for_each(|cli| scenario_with(cli, Options::default(), &test));
}

/// Runs on the first CLI, against Proxmox VE 8.4 and 9.
pub fn on_both_versions(test: impl Fn(&Lab)) {
    for version in [Version::V8, Version::V9] {
        scenario_with(&Cli::all()[0], Options { version, ..Options::default() }, &test);
    }
}

pub fn on_version_8(test: impl FnOnce(&Lab)) {
    scenario_with(&Cli::all()[0], Options { version: Version::V8, ..Options::default() }, test);
}

pub fn scenario_with(cli: &Cli, options: Options, test: impl FnOnce(&Lab)) {
    println!("=== {cli} against {:?}", options.version);
    let lab = Lab::new(cli, options);
    test(&lab);
    lab.finish();
}

/// Hands the requests that the simulator has logged so far to the conformance check.
fn archive_requests(sim: &Sim, version: Version) {
    let Some(folder) = std::env::var_os("FERROX_REQUEST_LOG") else { return };
    let prefix = if version == Version::V8 { "8-" } else { "9-" };
    let (file, _) =
        tempfile::Builder::new().prefix(prefix).suffix(".jsonl").tempfile_in(folder).unwrap().keep().unwrap();
    let mut file = std::io::BufWriter::new(file);
    for request in &sim.requests() {
        writeln!(file, "{}", serde_json::to_string(request).unwrap()).unwrap();
    }
}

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

/// For what came with 1.11 of both CLIs, or shortly before.
pub fn on_recent_clis(test: impl Fn(&Lab)) {
    let recent: Vec<_> = Cli::all().iter().filter(|cli| cli.version >= (1, 11)).collect();
    assert!(!recent.is_empty(), "this test needs OpenTofu or Terraform 1.11 in FERROX_CLIS");
    recent.into_iter().for_each(|cli| scenario_with(cli, Default::default(), &test));
}
