//! Where a scenario runs: on which CLIs, on which releases, and whether on a real cluster too.

use pve_sim::Release;

use super::ground::setting;
use super::{Cli, Fence, Lab, Need, ground, is_real, real};

/// With `FERROX_SPREAD`, each test gets only one of the releases, chosen by its name.
fn releases() -> Vec<Release> {
    let list = setting("FERROX_RELEASES").unwrap_or("9.1,8.4,9.2".to_owned());
    let all = Vec::from_iter(list.split(',').map(|release| release.parse().unwrap()));
    let turn: usize = std::thread::current().name().unwrap_or_default().bytes().map(usize::from).sum();
    if setting("FERROX_SPREAD").is_some() { vec![all[turn % all.len()]] } else { all }
}

/// Runs on the simulator only, with the first CLI and the first release.
pub fn scenario(test: impl FnOnce(&Lab)) {
    scenario_with(&Cli::all()[0], releases()[0], test);
}

pub fn on_every_cli(test: impl Fn(&Lab)) {
    Cli::all().iter().for_each(|cli| scenario_with(cli, releases()[0], &test));
}

/// For what came with 1.11 of both CLIs, or shortly before.
pub fn on_recent_clis(test: impl Fn(&Lab)) {
    let recent: Vec<_> = Cli::all().iter().filter(|cli| cli.version >= (1, 11)).collect();
    assert!(!recent.is_empty(), "this test needs OpenTofu or Terraform 1.11 in FERROX_CLIS");
    recent.into_iter().for_each(|cli| scenario_with(cli, releases()[0], &test));
}

fn cli_with_actions() -> &'static Cli {
    let cli = Cli::all().iter().find(|cli| !cli.is_tofu && cli.version >= (1, 14));
    cli.expect("this test needs Terraform 1.14 in FERROX_CLIS")
}

/// For Terraform 1.14 and later.
pub fn with_actions(test: impl FnOnce(&Lab)) {
    if is_real() { real::needs_the_simulator() } else { scenario_with(cli_with_actions(), releases()[0], test) }
}

pub fn on_every_release(test: impl Fn(&Lab)) {
    releases().iter().for_each(|release| on_release(*release, &test));
}

/// For what only this release does.
pub fn on_release(release: Release, test: impl FnOnce(&Lab)) {
    scenario_with(&Cli::all()[0], release, test);
}

/// For what came with this release. Runs on the first release, unless that is older.
pub fn since(release: Release, test: impl FnOnce(&Lab)) {
    on_release(releases()[0].max(release), test);
}

pub fn scenario_with(cli: &Cli, release: Release, test: impl FnOnce(&Lab)) {
    if is_real() { real::needs_the_simulator() } else { simulate(cli, release, None, test) }
}

fn simulate(cli: &Cli, release: Release, fence: Option<Fence>, test: impl FnOnce(&Lab)) {
    println!("=== {cli} against {release}");
    let lab = Lab::on_simulator(cli, release, fence);
    test(&lab);
    lab.finish();
}

/// Runs on the simulator, or under `make test-real` on a real cluster. The scenario gets as many vmids as it takes.
pub fn anywhere<const N: usize>(needs: &[Need], test: impl Fn(&Lab, [u32; N])) {
    portable(&Cli::all()[..1], &releases()[..1], needs, test);
}

pub fn anywhere_on_every_cli<const N: usize>(needs: &[Need], test: impl Fn(&Lab, [u32; N])) {
    portable(Cli::all(), &releases()[..1], needs, test);
}

pub fn anywhere_with_actions<const N: usize>(needs: &[Need], test: impl Fn(&Lab, [u32; N])) {
    portable(
        if is_real() { Cli::all() } else { std::slice::from_ref(cli_with_actions()) },
        &releases()[..1],
        &[needs, &[Need::Actions]].concat(),
        test,
    );
}

pub fn anywhere_on_every_release<const N: usize>(needs: &[Need], test: impl Fn(&Lab, [u32; N])) {
    portable(&Cli::all()[..1], &releases(), needs, test);
}

fn portable<const N: usize>(clis: &[Cli], releases: &[Release], needs: &[Need], test: impl Fn(&Lab, [u32; N])) {
    let vmids: [u32; N] = std::array::from_fn(|index| ground().vmids.start() + index as u32);
    if is_real() {
        return real::run(needs, &vmids, |lab| test(lab, vmids));
    }
    let suitable = |release: &Release| match () {
        () if needs.contains(&Need::Release8) => Release::V8_4,
        () if needs.contains(&Need::Release9) => Release::V9_1.max(*release),
        () => *release,
    };
    for release in releases.iter().map(suitable).collect::<std::collections::BTreeSet<_>>() {
        for cli in clis {
            simulate(cli, release, Fence::around(needs, &vmids), |lab| {
                if needs.iter().any(|need| matches!(need.placeholder(), Some("ARCHIVE" | "CLOUD_IMAGE"))) {
                    lab.add_images();
                }
                test(lab, vmids);
            });
        }
    }
}
