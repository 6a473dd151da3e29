//! What gets between a plan and its result: other people, faults and `kill -9`.

use fastrand::Rng;
use serde_json::{Value, json};

use super::model::{Chain, Guest, Kind};
use super::oracle::Snapshot;
use crate::faults::{merged, mishaps};
use crate::harness::hcl::ARCHIVE;
use crate::harness::*;

const WRITES: [&str; 4] = ["POST", "POST", "PUT", "DELETE"];

/// Someone else changes one of the chain's guests.
pub fn meddle(lab: &Lab, chain: &mut Chain, cluster: &Snapshot) {
    let Chain { rng, guests, history } = chain;
    let guest = &mut guests[rng.usize(..2)];
    let is_in_ha = cluster.ha.contains(&guest.sid()) || guest.config.as_ref().is_some_and(|config| config.has_ha);
    let Some(found) = cluster.guests.get(&guest.vmid).filter(|_| !is_in_ha && !guest.is_lost) else { return };
    let all = format!("/nodes/{}/{}", found.node, guest.kind.pick("qemu", "lxc"));
    let (vmid, path) = (guest.vmid, format!("{all}/{}", guest.vmid));
    let add_rule = || {
        let rule = json!({"type": "in", "action": "DROP", "proto": "tcp", "dport": "999", "enable": 1});
        lab.api("POST", &format!("{path}/firewall/rules"), rule);
    };
    let add_volume = |key: &str, place: &str| {
        let volume = guest.kind.pick("shared:1".to_owned(), format!("shared:1,mp={place}"));
        lab.api(guest.kind.pick("POST", "PUT"), &format!("{path}/config"), json!({key: volume}));
    };
    let may_plug = guest.kind == Kind::Vm || !found.is_running;
    let event = match rng.u8(..12) {
        0 | 1 => {
            lab.api("POST", &format!("{path}/status/{}", if found.is_running { "stop" } else { "start" }), json!({}));
            "turned on or off"
        }
        2 if may_plug && !found.volumes.values().any(|held| ["scsi30", "mp30"].contains(&held.key.as_str())) => {
            add_volume(guest.kind.pick("scsi30", "mp30"), "/theirs");
            "gave a volume to"
        }
        3..6 if may_plug => {
            let Some((number, place)) = leaving(guest) else { return };
            let Some(held) = found.volumes.get(&place) else { return };
            add_volume(&held.key, &place);
            // If the removal is refused and taken back, the block stands for the new volume.
            guest.disks.remove(&number);
            "swapped a volume of"
        }
        6 | 7 if !found.ports.is_empty() && guest.config.as_ref().is_some_and(|config| !config.ports.is_empty()) => {
            add_rule();
            "gave a rule to"
        }
        8 if !found.volumes.values().any(|held| cluster.is_held_by(vmid + 1, held.disk))
            && !is_being_lent(guests, vmid) =>
        {
            let kind = guests[0].kind;
            drop(lab.try_api("POST", &format!("{path}/status/stop"), json!({})));
            lab.api("DELETE", &path, json!({}));
            let container = json!({"vmid": vmid, "ostemplate": ARCHIVE, "rootfs": "local-lvm:1"});
            lab.api("POST", &all, kind.pick(json!({"vmid": vmid, "scsi0": "local-lvm:1"}), container));
            add_rule();
            guests.iter_mut().for_each(|guest| guest.is_lost |= guest.vmid == vmid);
            "took the vmid of"
        }
        _ => return,
    };
    history.push(format!("someone {event} {vmid}"));
}

/// The number and the place of a volume that this step removes.
fn leaving(guest: &Guest) -> Option<(u8, String)> {
    let stays = |number| guest.config.iter().flat_map(|config| &config.volumes).any(|volume| volume.number == number);
    let mut old = guest.previous.iter().flat_map(|config| &config.volumes);
    old.find(|volume| volume.number != 0 && !stays(volume.number))
        .map(|volume| (volume.number, volume.place(guest.kind)))
}

fn is_being_lent([lender, borrower]: &[Guest; 2], vmid: u32) -> bool {
    lender.vmid == vmid
        && borrower.config.iter().flat_map(|config| &config.volumes).any(|volume| volume.borrowed.is_some())
}

/// Applies the saved plan with a fault at some write of every other chain. Half the time the provider is killed too.
pub fn apply(lab: &Lab, chains: &mut [Chain], rng: &mut Rng) -> Run {
    for Chain { rng, guests, history } in chains.iter_mut() {
        let vmid = guests[rng.usize(..2)].vmid;
        let write = match rng.u8(..8) {
            0 => json!({"method": "POST", "params": {rng.choice(["vmid", "newid"]).unwrap(): vmid.to_string()}}),
            1..5 => {
                json!({"method": rng.choice(WRITES), "path": format!("*{vmid}*"), "skip": rng.u8(..3) * rng.u8(..3)})
            }
            _ => continue,
        };
        let fault = merged(write, &rng.choice(mishaps()).unwrap());
        history.push(fault.to_string());
        lab.fault(fault);
    }
    let hold = json!({"method": rng.choice(WRITES), "skip": rng.usize(..2 * chains.len()), "effect": "hold", "after": rng.bool()});
    let hold = rng.bool().then(|| lab.fault(hold));
    let mut running = lab.start(&["apply", "saved"]);
    if let Some(hold) = hold {
        eventually(|| running.has_ended() || lab.control("GET", &hold, Value::Null)["fired"] == 1);
        running.kill_providers();
        chains.iter_mut().for_each(|chain| chain.history.push("kill -9".to_owned()));
    }
    let run = running.wait();
    lab.control("DELETE", "faults", Value::Null);
    run
}
