//! Seeded chains of edits to two guests that share volumes, while other people and faults get in the way.
//!
//! Many chains share one configuration, each with vmids of its own. `FERROX_CHAINS` is their number, and `FERROX_SEED`
//! the seed of the first. Only the order in which the CLI happens to work is not repeatable.

mod edits;
mod model;
mod oracle;
mod trouble;

use fastrand::Rng;
use serde_json::{Value, json};

use self::model::{Chain, Kind};
use self::oracle::Snapshot;
use crate::harness::hcl::*;
use crate::harness::*;

const BATCH: u32 = 30;
const STEPS: u32 = 5;
/// A plan that failed, one that was refused, and the one that undoes what was refused, with room to spare.
const MOST_APPLIES: usize = 5;

fn make_templates(lab: &Lab) {
    lab.add_images();
    for vmid in Kind::Vm.templates() {
        lab.make_template(vmid, json!({"scsi0": "local-lvm:1"}));
    }
    for vmid in Kind::Container.templates() {
        let config = json!({"vmid": vmid, "ostemplate": ARCHIVE, "unprivileged": 1, "rootfs": "local-lvm:1"});
        lab.api("POST", "/nodes/pve1/lxc", config);
        lab.api("POST", &format!("/nodes/pve1/lxc/{vmid}/template"), json!({}));
    }
}

/// With an `import` block for whatever a killed apply has made and not saved, as the errors advise.
fn configuration(lab: &Lab, chains: &mut [Chain], step: u32, cluster: &Snapshot) -> String {
    let saved = Vec::from_iter(lab.instances().into_iter().map(|(address, _)| address));
    let mut hcl = resource("terraform_data", "step", &format!("input = \"{step}\""));
    for guest in chains.iter_mut().flat_map(|chain| &mut chain.guests) {
        hcl += &guest.hcl();
        for (address, id) in guest.existing(cluster).into_iter().filter(|(address, _)| !saved.contains(address)) {
            guest.was_imported |= address == guest.address();
            hcl += &spread(&format!("import {{ to = {address}; id = \"{id}\" }}"));
        }
    }
    hcl
}

/// Plans and applies until the plan is empty. Only the first apply meets trouble.
fn converge(lab: &Lab, chains: &mut [Chain], step: u32, rng: &mut Rng) {
    let mut last_output = String::new();
    for attempt in 0..=MOST_APPLIES {
        let planned = Snapshot::take(lab);
        lab.write(&configuration(lab, chains, step, &planned));
        let plan = lab.run(&["plan", "-detailed-exitcode", "-out=saved"]);
        if plan.code == 0 {
            return;
        }
        assert!(plan.code == 2 && attempt < MOST_APPLIES, "step {step}: {}\n{last_output}", plan.text);
        let changes = lab.saved_changes();
        if attempt == 0 {
            chains.iter_mut().for_each(|chain| trouble::meddle(lab, chain, &planned));
        }
        let before = Snapshot::take(lab);
        let run = if attempt == 0 { trouble::apply(lab, chains, rng) } else { lab.apply_saved() };
        let after = Snapshot::take(lab);
        let mut strangers = Vec::new();
        for chain in chains.iter_mut() {
            let faults = oracle::judge_apply(chain, &changes, [&planned, &before, &after]);
            assert!(faults.is_empty(), "step {step}, apply {attempt}: {faults:#?}\n{chain}\n{}", run.text);
            chain.follow(lab, &run, &changes, &mut strangers);
        }
        forget(lab, &strangers);
        last_output = run.text;
    }
}

fn forget(lab: &Lab, addresses: &[String]) {
    let saved = Vec::from_iter(lab.instances().into_iter().map(|(address, _)| address));
    let known = Vec::from_iter(addresses.iter().filter(|address| saved.contains(address)).map(String::as_str));
    if !known.is_empty() {
        lab.run(&[&["state", "rm"], &known[..]].concat()).expect(0);
    }
}

fn run_batch(lab: &Lab, seeds: std::ops::Range<u32>) {
    println!("FERROX_SEED={} FERROX_CHAINS={}", seeds.start, seeds.len());
    make_templates(lab);
    let (mut rng, mut chains) = (Rng::with_seed(seeds.start.into()), Vec::from_iter(seeds.map(Chain::new)));
    for step in 0..STEPS {
        let cluster = Snapshot::take(lab);
        chains.iter_mut().for_each(|chain| chain.edit(&cluster));
        converge(lab, &mut chains, step, &mut rng);
        let cluster = Snapshot::take(lab);
        for chain in &mut chains {
            let faults = oracle::judge_result(chain, &cluster);
            assert!(faults.is_empty(), "after step {step}: {faults:#?}\n{chain}");
        }
    }
    assert_eq!(lab.control("GET", "faults", Value::Null), json!([]));
}

#[test]
fn nothing_is_lost_and_nothing_is_unplanned() {
    let first = scale("FERROX_SEED", 1);
    let end = first + scale("FERROX_CHAINS", 60);
    for start in (first..end).step_by(BATCH as usize) {
        scenario(|lab| run_batch(lab, start..end.min(start + BATCH)));
    }
}
