//! Times the real CLI with Ferrox, and with the provider in `PEER`. Prints a Markdown table.
//!
//! `docs/performance.md` has the settings.

mod configurations;
mod rig;
mod workloads;

use std::env;
use std::path::{Path, PathBuf};

use rig::Sample;
use workloads::{Measurement, Workload};

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|text| !text.is_empty())
}

/// The median of one figure of the measurement at `index`, over the rounds.
fn median(rounds: &[Vec<Measurement>], index: usize, figure: impl Fn(&Measurement) -> f64) -> Option<f64> {
    let mut figures = Vec::from_iter(rounds.iter().filter_map(|round| round.get(index)).map(figure));
    figures.sort_by(f64::total_cmp);
    figures.get(figures.len() / 2).copied()
}

fn row(own: &[Vec<Measurement>], peers: &[Vec<Measurement>], index: usize) -> String {
    let both = |digits: usize, figure: fn(&Sample) -> f64| {
        let medians =
            [own, peers].into_iter().filter_map(|rounds| median(rounds, index, |taken| figure(&taken.sample)));
        Vec::from_iter(medians.map(|median| format!("{median:.digits$}"))).join(" / ")
    };
    let seconds = |rounds| median(rounds, index, |taken| taken.sample.seconds);
    let ratio = seconds(peers).zip(seconds(own)).map(|(peer, own)| format!("{:.1}", peer / own)).unwrap_or_default();
    format!(
        "| `{}` | {} | {:.2} | {ratio} | {} | {} | {} | {} | {} | {} |",
        own[0][index].name,
        both(2, |sample| sample.seconds),
        median(own, index, |taken| taken.floor).unwrap_or_default(),
        both(0, |sample| sample.requests),
        both(0, |sample| sample.kib),
        both(2, |sample| sample.cpu_seconds),
        both(2, |sample| sample.cli_cpu_seconds),
        both(2, |sample| sample.other_cpu_seconds),
        both(0, |sample| sample.peak_mib),
    )
}

fn main() {
    let ferrox = Path::new(env!("CARGO_BIN_EXE_terraform-provider-proxmox"));
    let peer = setting("PEER").map(|path| PathBuf::from(path).canonicalize().expect("PEER is no file"));
    let rounds = setting("ROUNDS").map_or(3, |text| text.parse().expect("ROUNDS is no number"));
    let is_wanted = |workload: &Workload| match setting("ONLY") {
        Some(names) => names.split(' ').any(|name| name == workload.name),
        None => !workload.is_long,
    };

    println!(
        "| Workload | Seconds | Floor | Times as fast | Requests | KiB | Provider CPU s | CLI CPU s | Other CPU s | Peak MiB |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|");
    for workload in
        workloads::ALL.iter().filter(|workload| is_wanted(workload) && (workload.runs_anywhere || !rig::is_real()))
    {
        let (mut own, mut peers) = (Vec::new(), Vec::new());
        for _ in 0..rounds {
            own.push((workload.run)(ferrox));
            peers.extend(peer.as_deref().filter(|_| workload.is_shared).map(workload.run));
        }
        (0..own[0].len()).for_each(|index| println!("{}", row(&own, &peers, index)));
    }
}
