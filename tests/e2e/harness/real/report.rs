//! The lines from which `scripts/test-real.sh` makes its table. Each has fields that are separated by tabs.

use std::fs::OpenOptions;
use std::io::Write;
use std::time::Instant;

use crate::harness::Cli;

/// Names the file for the lines, and thereby turns the tests to a real cluster.
pub const REPORT_VARIABLE: &str = "FERROX_REAL_CLUSTER_REPORT";

fn append(line: &str) {
    let file = OpenOptions::new().create(true).append(true).open(std::env::var_os(REPORT_VARIABLE).unwrap());
    file.unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
}

fn row(result: &str, note: &str) {
    append(&format!("{result}\t{}\t{note}", std::thread::current().name().unwrap()));
}

pub fn heading(version: &str, nodes: usize) {
    let (ferrox, cli) = (env!("CARGO_PKG_VERSION"), &Cli::all()[0]);
    append(&format!("heading\tFerrox {ferrox} with {cli} on Proxmox VE {version}, nodes: {nodes}"));
}

pub fn needs_the_simulator() {
    row("simulator", "");
}

pub fn not_run(lacking: &str) {
    row("not run", &format!("needs {lacking}"));
}

/// A scenario that has begun. It has failed unless it says otherwise.
pub struct Row {
    started: Instant,
    result: &'static str,
}

impl Row {
    pub fn begin() -> Self {
        Self { started: Instant::now(), result: "failed" }
    }

    pub fn pass(mut self) {
        self.result = "passed";
    }
}

impl Drop for Row {
    fn drop(&mut self) {
        row(self.result, &format!("{} s", self.started.elapsed().as_secs()));
        eprintln!("{}: {}", self.result, std::thread::current().name().unwrap());
    }
}
