//! Seeded chains of edits, outside changes and imports. Each guest of a batch has a chain of its own.
//!
//! A configuration is a draw from the rows of the attribute tables, which cover the schema. `FERROX_CHAINS` is the
//! number of chains of each kind of guest, and `FERROX_SEED` the seed of the first.

use pve_sim::Release;
use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;
use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::Value;

use crate::attribute_table::{self, Row};

const BATCH: u32 = 100;
const STEPS: usize = 4;
const BYSTANDER: u32 = 99_999;
/// What a guest needs for these cannot be drawn at random, or the simulator's node cannot start it.
const STAYS_OFF: [&str; 9] =
    ["hook_script", "hostpci", "aarch64", "numa {", "hugepages", "amd_sev", "protection", "/mnt/", "/dev/ttyS0"];

const VOLUMES: [&str; 5] = ["disk {", "mount_point", "tpm_state", "initialization", "cdrom"];

const SAFEGUARDS: [&str; 4] = [
    "",
    "rollout { group = \"all\"; max_unavailable = 5 }",
    "backup_on_destroy = \"local\"",
    "snapshot_before_update = true",
];

struct Chain<'a> {
    vmid: u32,
    rng: Rng,
    /// Each row with its stage; none while it has not been set yet.
    rows: Vec<(&'a Row, Option<usize>)>,
    may_run: bool,
    is_started: bool,
    safeguard: &'static str,
    /// An import forgets what was set before, so from then on a removal may leave the value alone.
    was_imported: bool,
}

/// The top-level names and the config keys that a row uses.
fn footprint(row: &Row) -> BTreeSet<String> {
    let stages = row.0.iter();
    let names = stages.clone().flat_map(|(body, _)| {
        spread(body).lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect::<Vec<_>>()
    });
    let keys = stages.flat_map(|(_, holds)| holds.as_object().unwrap().keys().cloned());
    // Proxmox pins the machine version of a Windows guest.
    let keys = keys.map(|key| if key == "ostype" { "machine".to_owned() } else { key });
    names
        .chain(keys)
        .filter(|name| !["", "}", "type", "enabled", "datastore_id", "size", "device"].contains(&name.as_str()))
        .collect()
}

impl<'a> Chain<'a> {
    fn draw(vmid: u32, seed: u32, table: &'a [Row]) -> Self {
        let mut rng = Rng::with_seed(seed.into());
        let (mut rows, mut used) = (Vec::new(), BTreeSet::new());
        for row in (0..5).map(|_| &table[rng.usize(..table.len())]) {
            if used.is_disjoint(&footprint(row)) {
                used.extend(footprint(row));
                rows.push((row, None));
            }
        }
        // Proxmox refuses to change the volumes of a protected guest.
        let has_volumes = rows.iter().any(|(row, _)| VOLUMES.iter().any(|word| row.0[0].0.contains(word)));
        rows.retain(|(row, _)| !(has_volumes && row.0[0].0.contains("protection")));
        let may_run =
            !rows.iter().flat_map(|(row, _)| &row.0).any(|(body, _)| STAYS_OFF.iter().any(|word| body.contains(word)));
        // A root volume starts out larger than its row makes it.
        rows.iter_mut().filter(|(row, _)| row.0[0].1.get("rootfs").is_some()).for_each(|(_, stage)| *stage = Some(0));
        // A snapshot keeps volumes where they are, and a bind mount or a raw file takes none.
        let can_snapshot = !has_volumes && may_run && table.iter().any(|row| row.0[0].0.contains("tpm_state"));
        let safeguard = rng.choice(&SAFEGUARDS[..if can_snapshot { 4 } else { 3 }]).unwrap();
        Self { vmid, rng, rows, may_run, safeguard, is_started: false, was_imported: false }
    }

    fn edit(&mut self, is_first: bool) {
        for (_, stage) in &mut self.rows {
            if self.rng.bool() && !(is_first && stage.is_some()) {
                *stage = Some(stage.map_or(0, |stage| (stage + 1).min(2)));
            }
        }
        self.is_started = self.may_run && self.rng.u8(..4) > 0;
    }

    fn stages(&self) -> impl Iterator<Item = &(&'static str, Value)> {
        self.rows.iter().filter_map(|(row, stage)| Some(&row.0[(*stage)?]))
    }

    fn body(&self) -> String {
        self.stages().fold(format!("started = {}; {}", self.is_started, self.safeguard), |body, (more, _)| {
            format!("{body}; {more}")
        })
    }

    fn departures(&self, lab: &Lab) -> Vec<String> {
        let general = |(key, wanted): (&String, &Value)| match wanted.as_str() {
            _ if key.starts_with("unused") => None,
            // A volume's number depends on the other rows.
            Some(parts) => {
                let is_kept = |part: &&str| !(part.contains('#') || (self.was_imported && part.starts_with('!')));
                Some(parts.split(',').filter(is_kept).collect::<Vec<_>>().join(","))
                    .filter(|parts| !parts.is_empty())
                    .map(|parts| (key.clone(), json!(parts)))
            }
            None => (!self.was_imported).then(|| (key.clone(), Value::Null)),
        };
        let checked = self.rows.iter().filter_map(|(row, stage)| {
            stage.filter(|stage| !self.was_imported || *stage == 0).map(|stage| &row.0[stage].1)
        });
        let mut departures = lab
            .departures(self.vmid, &checked.flat_map(|holds| holds.as_object().unwrap()).filter_map(general).collect());
        departures.extend(
            ((lab.guest(self.vmid)["status"] == "running") != self.is_started)
                .then(|| format!("the power of {}", self.vmid)),
        );
        departures
    }
}

fn disks(guest: &Value) -> BTreeSet<String> {
    let volumes = guest["volumes"].as_object().into_iter().flatten().map(|(_, volume)| volume);
    volumes
        .filter(|volume| volume["volid"].to_string().contains("-disk-"))
        .map(|volume| volume["content_id"].to_string())
        .collect()
}

fn run_batch(lab: &Lab, kind: &str, mut chains: Vec<Chain<'_>>) {
    let (label, api_name, block): (_, _, fn(u32, &str) -> String) =
        if kind == VM { ("v", "qemu", vm) } else { ("c", "lxc", container) };
    lab.add_images();
    attribute_table::prepare(lab);
    lab.make_vm(BYSTANDER, json!({"scsi0": "local-lvm:1"}));
    lab.api("POST", &format!("/nodes/pve1/qemu/{BYSTANDER}/status/start"), json!({}));
    let bystander = lab.guest(BYSTANDER);
    for step in 0..STEPS {
        let (mut imports, mut forgotten) = (String::new(), Vec::new());
        for chain in &mut chains {
            let address = format!("{kind}.{label}{}", chain.vmid);
            let path = format!("/nodes/pve1/{api_name}/{}", chain.vmid);
            match if step == 0 { 0 } else { chain.rng.u8(..8) } {
                0..5 => chain.edit(step == 0),
                5 => drop(lab.api("PUT", &format!("{path}/config"), json!({"description": "drift", "tags": "drift"}))),
                6 if chain.is_started => drop(lab.api("POST", &format!("{path}/status/stop"), json!({}))),
                _ => {
                    imports += &spread(&format!("import {{ to = {address}; id = \"{}\" }}", chain.vmid));
                    forgotten.push(address);
                    chain.was_imported = true;
                }
            }
        }
        if !forgotten.is_empty() {
            lab.run(&["state", "rm"].into_iter().chain(forgotten.iter().map(String::as_str)).collect::<Vec<_>>())
                .expect(0);
        }
        let before: Vec<_> =
            chains.iter().map(|chain| if step == 0 { Value::Null } else { lab.guest(chain.vmid) }).collect();
        let run = lab.apply(&chains.iter().fold(imports, |hcl, chain| hcl + &block(chain.vmid, &chain.body())));
        for (chain, before) in chains.iter().zip(before).filter(|(_, before)| step == 0 || !before.is_null()) {
            let (after, context) = (lab.guest(chain.vmid), format!("step {step} of {}: {}", chain.vmid, chain.body()));
            assert_eq!(chain.departures(lab), [""; 0], "{context}");
            assert!(disks(&after).is_superset(&disks(&before)), "a disk was lost in {context}");
            let has_restarted = before["status"] == "running" && after["starts"] != before["starts"];
            assert!(
                !has_restarted || run.says(&format!("{} will be restarted", chain.vmid)),
                "an unannounced restart in {context}"
            );
        }
        assert_eq!(lab.guest(BYSTANDER), bystander);
    }
}

fn run(kind: &str, table: &[Row], oldest: Release) {
    let (first, count) = (scale("FERROX_SEED", 1), scale("FERROX_CHAINS", 60));
    for start in (first..first + count).step_by(BATCH as usize) {
        let chains = (start..(start + BATCH).min(first + count)).map(|seed| Chain::draw(10_000 + seed, seed, table));
        since(oldest, |lab| run_batch(lab, kind, chains.collect()));
    }
}

#[test]
fn of_vms() {
    run(VM, &crate::vm::attributes::rows(), Release::V8_4);
}

#[test]
fn of_containers() {
    run(CONTAINER, &crate::container::attributes::rows(), Release::V9_1);
}
