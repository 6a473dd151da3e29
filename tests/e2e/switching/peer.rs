//! The comparison with a binary of bpg's provider, whose path is in `FERROX_PEER`. `make compare` runs it.

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;

use super::{checkouts, fixtures, snapshot, team};
use crate::examples::{self, in_repository};
use crate::harness::*;

pub fn binary() -> PathBuf {
    env::var_os("FERROX_PEER").expect("FERROX_PEER must be the path of bpg's provider").into()
}

fn release() -> String {
    env::var("FERROX_PEER_RELEASE").unwrap_or_else(|_| "0.111".to_owned())
}

/// The examples of the types that bpg's provider 0.111 has too.
pub fn shared_examples(lab: &Lab, kind: &str) -> String {
    let ours_alone = "api api_object backup ceph_fs ceph_mds cloud_init_iso cloudinit_bootstrap custom_cpu_model disk guest_exec \
        network_applier network_ovs_bond network_ovs_bridge network_ovs_port node_disk_directory node_disk_lvm node_disk_lvmthin \
        notification_gotify notification_matcher notification_sendmail notification_smtp notification_webhook realm_ad \
        sdn_controller_bgp sdn_dns sdn_ipam sdn_vnet_firewall sdn_vnet_firewall_rules snapshot snapshots storage_btrfs \
        storage_cephfs storage_iscsi storage_rbd storage_zfs_iscsi";
    let all = examples::for_release(lab, &in_repository("examples").join(kind));
    all.filter(|(name, _)| ours_alone.split(' ').all(|own| *name != format!("proxmox_{own}")))
        .map(|(_, hcl)| hcl)
        .collect()
}

/// Installs the peer as a registry would, and applies with it.
fn apply_with_peer(lab: &Lab, hcl: &str) {
    lab.use_provider(&binary());
    checkouts::offer_bpg(lab, Some(&binary()), &format!("{}.1", release()));
    lab.write(hcl);
    lab.run(&["init"]).expect(0);
    lab.run(&["apply", "-auto-approve"]).expect(0);
}

/// Goes to Ferrox and back. `edit` changes the configuration in between.
fn round_trip(lab: &Lab, edit: impl FnOnce()) {
    let cli = lab.cli.path.to_str().unwrap();
    // 0.66 never settles on a bare clone, also on its own.
    let assert_peer_settles = || (release() != "0.66").then(|| lab.assert_empty_plan());
    assert_peer_settles();
    lab.clear_requests();
    lab.ferrox(&["switch", "--cli", cli]).expect(0);
    lab.assert_empty_plan();
    lab.assert_no_writes();
    edit();
    lab.apply_again().assert_says("1 changed");
    lab.ferrox(&["switch", "--undo", "--cli", cli]).expect(0);
    assert_peer_settles();
    lab.destroy();
}

/// Applies with each provider on a cluster of its own, and holds what differs against the list of that name.
fn compare(name: &str, hcl: impl Fn(&Lab) -> String, [old, new]: [&str; 2]) {
    let (mut theirs, mut ours) = (BTreeSet::new(), BTreeSet::new());
    scenario(|lab| {
        lab.apply(&hcl(lab));
        ours = snapshot::take(lab);
    });
    scenario(|lab| {
        let hcl = hcl(lab);
        apply_with_peer(lab, &hcl);
        theirs = snapshot::take(lab);
        let only = |whose: &str, one: &BTreeSet<String>, other| {
            one.difference(other).map(|line| format!("{line} ({whose})\n")).collect::<Vec<_>>()
        };
        let mut lines = [only("bpg", &theirs, &ours), only("Ferrox", &ours, &theirs)].concat();
        lines.sort();
        expectorate::assert_contents(
            in_repository(&format!("tests/fixtures/bpg-differences/{name}-{}.txt", lab.release)),
            &lines.concat(),
        );
        round_trip(lab, || lab.write(&hcl.replacen(old, new, 1)));
    });
}

#[test]
#[ignore = "needs bpg's provider"]
fn the_demo() {
    compare(
        "demo",
        |lab| examples::whole(lab, "demo").replace("terraform.local/ferrox", "bpg"),
        ["\"debian-13\"", "\"renamed\""],
    );
}

#[test]
#[ignore = "needs bpg's provider"]
fn the_examples_of_the_reference() {
    let hcl = |lab: &Lab| {
        examples::prepare(lab);
        shared_examples(lab, "resources")
    };
    compare("reference", hcl, ["Experiments", "Trials"]);
}

/// Older releases pass this too. `FERROX_RECORD=1` keeps the state as the fixture of `FERROX_PEER_RELEASE`.
#[test]
#[ignore = "needs bpg's provider"]
fn a_bare_clone_and_files() {
    scenario(|lab| {
        apply_with_peer(lab, &fixtures::prepare(lab));
        if env::var_os("FERROX_RECORD").is_some() {
            fixtures::record(lab, &release());
        }
        round_trip(lab, || lab.set_env("TF_VAR_description", Some("second")));
    });
}

#[test]
#[ignore = "needs bpg's provider"]
fn a_team_switches_and_goes_back() {
    team::through_each_route(Some(&binary()));
}
