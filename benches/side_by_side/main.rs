//! Times the real CLI with Ferrox, and with the provider in `PEER`, against the simulator. Prints a Markdown table.
//!
//! `ROUNDS` is the number of samples, and `ONLY` a list of workloads with spaces between them.

mod rig;
mod workloads;

use std::env;
use std::path::{Path, PathBuf};

use rig::Sample;

const FERROX: &str = "Ferrox";

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|text| !text.is_empty())
}

fn row(workload: &str, who: &str, samples: &[Sample]) -> String {
    let sorted = |figure: fn(&Sample) -> f64| {
        let mut figures: Vec<f64> = samples.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures
    };
    let median = |figure| sorted(figure)[samples.len() / 2];
    let times = sorted(|sample| sample.seconds);
    format!(
        "| {workload} | {who} | {:.2} ({:.2} to {:.2}) | {} | {} | {} | {:.0} | {:.2} | {:.0} |",
        times[times.len() / 2],
        times[0],
        times[times.len() - 1],
        median(|sample| sample.requests),
        median(|sample| sample.writes),
        median(|sample| sample.ssh_connections),
        median(|sample| sample.kib),
        median(|sample| sample.cpu_seconds),
        median(|sample| sample.peak_mib),
    )
}

fn main() {
    let ferrox = Path::new(env!("CARGO_BIN_EXE_terraform-provider-proxmox"));
    let peer = setting("PEER")
        .map(|path| &*Box::leak(PathBuf::from(path).canonicalize().expect("PEER is no file").into_boxed_path()));
    let rounds = setting("ROUNDS").map_or(3, |text| text.parse().expect("ROUNDS is no number"));
    let is_wanted = |name: &str| setting("ONLY").is_none_or(|names| names.split(' ').any(|other| other == name));
    println!("| Workload | Provider | Seconds | Requests | Writes | SSH logins | KiB | CPU s | Peak MiB |");
    println!("|---|---|---|---|---|---|---|---|---|");
    for workload in workloads::ALL.iter().filter(|workload| is_wanted(workload.name)) {
        let mut contestants = (workload.enter)(ferrox, FERROX);
        contestants
            .extend(peer.filter(|_| workload.is_shared).into_iter().flat_map(|peer| (workload.enter)(peer, "bpg")));
        let mut samples = vec![Vec::new(); contestants.len()];
        for _ in 0..rounds {
            contestants.iter_mut().zip(&mut samples).for_each(|((_, sample), taken)| taken.push(sample()));
        }
        contestants.iter().zip(&samples).for_each(|((who, _), taken)| println!("{}", row(workload.name, who, taken)));
    }
}
