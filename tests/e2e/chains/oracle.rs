//! Judges by what the simulator holds and what the plan showed. Nothing here asks the provider.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::model::{Chain, Guest};
use crate::harness::*;

/// A volume in a guest's config.
#[derive(Clone, Debug, PartialEq)]
pub struct Held {
    pub key: String,
    pub volid: String,
    /// The simulator's `disk_id`, which follows the data through moves. Unlike `content_id`, no clone shares it.
    pub disk: u64,
    content: u64,
    pub size: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub node: String,
    pub is_running: bool,
    starts: u64,
    config: Value,
    has_pending: bool,
    /// By a VM's slot or a container's path. An unused one is under its key.
    pub volumes: BTreeMap<String, Held>,
    /// The keys whose volumes do not exist.
    dangling: Vec<String>,
    pub ports: Vec<u16>,
}

pub struct Snapshot {
    pub guests: BTreeMap<u32, Found>,
    pub ha: BTreeSet<String>,
    /// The volid of each `disk_id` on any storage.
    disks: BTreeMap<u64, String>,
}

impl Held {
    pub fn storage(&self) -> &str {
        self.volid.split(':').next().unwrap()
    }

    pub fn is_of(&self, vmid: u32) -> bool {
        self.volid.contains(&format!("-{vmid}-"))
    }
}

fn items(list: Value) -> Vec<Value> {
    serde_json::from_value(list).unwrap()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

impl Found {
    fn is_being_rebuilt(&self) -> bool {
        self.config["description"].to_string().contains("scratch")
    }

    fn read(lab: &Lab, guest: &Value) -> Self {
        let (config, number) = (&guest["config"], |value: &Value| value.as_u64().unwrap());
        let held = |(key, volume): (&String, &Value)| {
            let path = text(&config[key]).split(',').find_map(|part| part.strip_prefix("mp=").map(str::to_owned));
            let [disk, content, size] = ["disk_id", "content_id", "size"].map(|field| number(&volume[field]));
            let place = path.unwrap_or_else(|| key.replace("rootfs", "/"));
            (place, Held { key: key.clone(), volid: text(&volume["volid"]), disk, content, size })
        };
        let is_dangling = |(key, value): &(&String, &Value)| {
            value.to_string().contains("-disk-") && !key.starts_with("unused") && guest["volumes"].get(key).is_none()
        };
        let rules = lab.get(&format!(
            "/nodes/{}/{}/{}/firewall/rules",
            text(&guest["node"]),
            text(&guest["type"]),
            guest["vmid"]
        ));
        Self {
            node: text(&guest["node"]),
            is_running: guest["status"] == "running",
            starts: number(&guest["starts"]),
            config: config.clone(),
            has_pending: guest["pending"] != json!({}) || guest["pending_deletes"] != json!([]),
            volumes: guest["volumes"].as_object().unwrap().iter().map(held).collect(),
            dangling: config.as_object().unwrap().iter().filter(is_dangling).map(|(key, _)| key.clone()).collect(),
            ports: items(rules).iter().map(|rule| text(&rule["dport"]).parse().unwrap()).collect(),
        }
    }
}

impl Snapshot {
    /// Waits for the tasks that a killed provider has left, and for the HA manager.
    pub fn take(lab: &Lab) -> Self {
        let is_idle =
            |node: &&str| lab.api("GET", &format!("/nodes/{node}/tasks"), json!({"source": "active"})) == json!([]);
        eventually(|| {
            let services = lab.control("GET", "ha", Value::Null)["services"].as_object().unwrap().clone();
            let is_settled = |service: &Value| service["state"] == "started" || service["state"] == "stopped";
            services.values().all(is_settled) && ["pve1", "pve2"].iter().all(is_idle)
        });
        let mut disks = BTreeMap::new();
        for (node, volid) in
            ["pve1", "pve2"].into_iter().flat_map(|node| lab.volumes(node).into_iter().map(move |id| (node, id)))
        {
            let path = format!("nodes/{node}/volumes/{}", utf8_percent_encode(&volid, NON_ALPHANUMERIC));
            disks.insert(lab.control("GET", &path, Value::Null)["disk_id"].as_u64().unwrap(), volid);
        }
        let guests = items(lab.control("GET", "guests", Value::Null));
        Self {
            guests: guests
                .iter()
                .map(|guest| (guest["vmid"].to_string().parse().unwrap(), Found::read(lab, guest)))
                .collect(),
            ha: items(lab.get("/cluster/ha/resources")).iter().map(|entry| text(&entry["sid"])).collect(),
            disks,
        }
    }

    fn system_disk(&self, guest: &Guest) -> Option<u64> {
        Some(self.guests.get(&guest.vmid)?.volumes.get(guest.kind.pick("scsi0", "/"))?.disk)
    }

    fn is_in_use(&self, vmid: u32, disk: u64) -> bool {
        self.guests.get(&vmid).is_some_and(|guest| {
            guest.volumes.values().any(|held| held.disk == disk && !held.key.starts_with("unused"))
        })
    }

    /// Its plan then warns that an unfinished rebuild is taken back.
    fn has_a_turn(&self, vmid: u32) -> bool {
        self.guests.get(&vmid).is_some_and(Found::is_being_rebuilt)
    }

    pub fn is_held_by(&self, vmid: u32, disk: u64) -> bool {
        self.guests.get(&vmid).is_some_and(|guest| guest.volumes.values().any(|held| held.disk == disk))
    }
}

fn change_of<'a>(changes: &'a [Value], address: &str) -> &'a Value {
    changes.iter().find(|change| change["address"] == address).map_or(&Value::Null, |change| &change["change"])
}

pub fn is_deleted(changes: &[Value], address: &str) -> bool {
    change_of(changes, address)["actions"].as_array().is_some_and(|actions| actions.contains(&json!("delete")))
}

pub fn is_rebuilt(changes: &[Value], address: &str) -> bool {
    let change = change_of(changes, address);
    let is_open = change["after_unknown"]["apply_impact"] == true && change["after"]["rollout"][0]["rebuild"] == true;
    is_open || change["after"]["apply_impact"].as_array().is_some_and(|words| words.contains(&json!("rebuild")))
}

/// What one apply did beyond its plan. The snapshots are from the plan, and from before and after the apply.
pub fn judge_apply(chain: &Chain, changes: &[Value], [planned, before, after]: [&Snapshot; 3]) -> Vec<String> {
    let mut faults = Vec::new();
    for guest in &chain.guests {
        let (vmid, is_deleted) = (guest.vmid, is_deleted(changes, &guest.address()));
        let mut fault = |words: String| faults.push(format!("{vmid}: {words}"));
        let own = before.disks.iter().filter(|(_, volid)| volid.contains(&format!("-{vmid}-")));
        for (disk, volid) in own.filter(|(disk, _)| !after.disks.contains_key(disk)) {
            let is_rebuilt = is_rebuilt(changes, &guest.address()) && planned.system_disk(guest) == Some(*disk);
            let is_left_over = !planned.is_in_use(vmid, *disk) && planned.has_a_turn(vmid);
            let is_a_new_system = planned.has_a_turn(vmid) && planned.system_disk(guest) == Some(*disk);
            let is_excused =
                is_rebuilt || is_left_over || is_a_new_system || (is_deleted && planned.disks.contains_key(disk));
            if !is_excused {
                fault(format!("{volid} was lost"));
            }
        }
        let [old, new] = [before, after].map(|cluster| cluster.guests.get(&vmid));
        new.iter().flat_map(|new| &new.dangling).for_each(|key| fault(format!("{key} was freed or renamed under it")));
        match (planned.guests.get(&vmid), old, new) {
            _ if guest.is_lost && old != new => fault(format!("a stranger was changed from {old:?} to {new:?}")),
            _ if guest.is_lost || is_deleted => {}
            (Some(seen), Some(old), Some(new)) => {
                unplanned(change_of(changes, &guest.address()), [seen, old, new]).into_iter().for_each(fault);
            }
            (_, Some(_), None) => fault("it was destroyed".to_owned()),
            _ => {}
        }
    }
    faults
}

fn unplanned(change: &Value, [seen, old, new]: [&Found; 3]) -> Vec<String> {
    let is_open = |name: &str| change["after_unknown"][name] == true;
    let shows = |word: &str| {
        is_open("apply_impact")
            || change["after"]["apply_impact"].as_array().is_some_and(|words| words.contains(&json!(word)))
    };
    let shows_a_stop =
        is_open("started") || (change["before"]["started"] == true && change["after"]["started"] == false);
    let was_stopped = !new.is_running || new.starts > old.starts;
    let mut faults = Vec::new();
    let mut check = |is_a_fault: bool, words: String| faults.extend(is_a_fault.then_some(words));
    check(
        old.is_running && was_stopped && !shows("restart") && !shows_a_stop,
        "it was stopped or restarted".to_owned(),
    );
    check(old.node != new.node && !shows("migrate"), "it was migrated".to_owned());
    for (place, held) in old.volumes.iter().filter(|(place, _)| !place.starts_with("unused")) {
        let was_seen = seen.volumes.get(place).is_some_and(|other| other.disk == held.disk);
        match new.volumes.get(place).filter(|other| other.disk == held.disk) {
            None if ["scsi0", "/"].contains(&place.as_str()) && (shows("rebuild") || seen.is_being_rebuilt()) => {}
            None => check(!was_seen || !shows("detach"), format!("{place} was detached")),
            Some(kept) => {
                check(kept.storage() != held.storage() && !(was_seen && shows("move")), format!("{place} was moved"))
            }
        }
    }
    for port in old.ports.iter().filter(|port| !new.ports.contains(port)) {
        check(!seen.ports.contains(port), format!("the rule for {port} was deleted"));
    }
    faults
}

/// How the cluster differs from the configuration once the plan is empty. Learns which disk each new volume is.
pub fn judge_result(chain: &mut Chain, cluster: &Snapshot) -> Vec<String> {
    let guests = chain.guests.iter_mut().filter(|guest| !guest.is_lost);
    guests
        .flat_map(|guest| {
            departures(guest, cluster).into_iter().map(|words| format!("{}: {words}", guest.vmid)).collect::<Vec<_>>()
        })
        .collect()
}

fn departures(guest: &mut Guest, cluster: &Snapshot) -> Vec<String> {
    let (config, found) = match (&guest.config, cluster.guests.get(&guest.vmid)) {
        (Some(config), Some(found)) => (config, found),
        (None, None) => return Vec::new(),
        (_, found) => return vec![format!("it is {found:?}")],
    };
    let wanted = json!([config.node, config.is_started, config.memory.to_string(), config.ports, config.has_ha, false]);
    let memory = found.config["memory"].to_string().replace(|letter: char| !letter.is_ascii_digit(), "");
    let held = json!([
        found.node,
        found.is_running,
        memory,
        found.ports,
        cluster.ha.contains(&guest.sid()),
        found.has_pending
    ]);
    let mut faults = Vec::from_iter((wanted != held).then(|| format!("it has {held}, not {wanted}")));
    for volume in &config.volumes {
        let place = volume.place(guest.kind);
        let is_right = found.volumes.get(&place).is_some_and(|held| {
            let is_known = guest.disks.values().any(|disk| *disk == held.disk);
            let template =
                config.template.filter(|_| volume.number == 0).map(|vmid| &cluster.guests[&vmid].volumes[&place]);
            (held.storage(), held.size) == (&volume.storage, volume.size << 30)
                && volume.borrowed.as_ref().is_none_or(|volid| *volid == held.volid)
                && template.is_none_or(|template| template.content == held.content)
                && guest
                    .disks
                    .insert(volume.number, held.disk)
                    .map_or(!is_known || volume.borrowed.is_some(), |disk| disk == held.disk)
        });
        faults.extend((!is_right).then(|| format!("{place} is {:?}, not {volume:?}", found.volumes.get(&place))));
    }
    for volume in guest.previous.iter().flat_map(|config| &config.volumes).filter(|_| !guest.was_imported) {
        let (place, is_removed) =
            (volume.place(guest.kind), config.volumes.iter().all(|other| other.number != volume.number));
        faults.extend((is_removed && found.volumes.contains_key(&place)).then(|| format!("{place} is still attached")));
    }
    faults
}
