//! What a chain's configuration says, and its HCL.

use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;
use regex_lite::Regex;
use serde_json::{Value, json};

use super::oracle::{Snapshot, is_deleted, is_rebuilt};
use crate::harness::hcl::*;
use crate::harness::{Lab, Run};

const RULES: &str = "proxmox_virtual_environment_firewall_rules";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Vm,
    Container,
}

impl Kind {
    pub fn pick<T>(self, for_a_vm: T, for_a_container: T) -> T {
        if self == Self::Vm { for_a_vm } else { for_a_container }
    }

    pub fn templates(self) -> [u32; 2] {
        self.pick([900, 901], [902, 903])
    }
}

#[derive(Clone, Debug)]
pub struct Volume {
    /// 0 is the system's. No number is used twice.
    pub number: u8,
    pub storage: String,
    pub size: u64,
    /// The id of another guest's volume.
    pub borrowed: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub template: Option<u32>,
    pub node: &'static str,
    pub is_started: bool,
    pub memory: u32,
    /// In the order of their blocks.
    pub volumes: Vec<Volume>,
    pub ports: Vec<u16>,
    pub has_ha: bool,
    /// It takes turns with the other guest, and a new template rebuilds it.
    pub is_rolled: bool,

    /// Picks the argument that is not known in the first plan of a step.
    pub unknown: Option<usize>,
}

#[derive(Debug)]
pub struct Guest {
    pub kind: Kind,
    pub vmid: u32,
    pub config: Option<Config>,
    /// What to go back to if this step is refused.
    pub previous: Option<Config>,
    /// The `disk_id` that each volume has had since it was made.
    pub disks: BTreeMap<u8, u64>,
    pub last_number: u8,
    /// What was not in the configuration at an import is left alone.
    pub was_imported: bool,
    /// Someone else's guest has the vmid.
    pub is_lost: bool,
}

pub struct Chain {
    pub rng: Rng,
    /// The second may borrow from the first.
    pub guests: [Guest; 2],
    pub history: Vec<String>,
}

impl Volume {
    /// A VM's slot, or a container's path.
    pub fn place(&self, kind: Kind) -> String {
        kind.pick(
            format!("scsi{}", self.number),
            if self.number == 0 { "/".to_owned() } else { format!("/m{}", self.number) },
        )
    }

    fn block(&self, kind: Kind) -> String {
        let (Self { storage, size, .. }, place) = (self, self.place(kind));
        match (kind, &self.borrowed) {
            (Kind::Vm, borrowed) => {
                let path = borrowed.iter().map(|id| format!("; path_in_datastore = \"{}\"", &id[storage.len() + 1..]));
                disk(&place, &format!("datastore_id = \"{storage}\"; size = {size}{}", path.collect::<String>()))
            }
            _ if self.number == 0 => format!("disk {{ datastore_id = \"{storage}\"; size = {size} }}; "),
            (_, borrowed) => {
                let volume = borrowed.as_ref().unwrap_or(storage);
                format!("mount_point {{ path = \"{place}\"; volume = \"{volume}\"; size = \"{size}G\" }}; ")
            }
        }
    }
}

/// Makes one of the arguments depend on a value that changes with each step.
fn with_unknown(body: &str, pick: usize) -> String {
    let values = Regex::new(r#" = ("[^"]*"|\w+)"#).unwrap();
    let values = Vec::from_iter(values.captures_iter(body).map(|found| found.get(1).unwrap()));
    let value = values[pick % values.len()];
    let unknown = format!("[{}][terraform_data.step.output == \"\" ? 1 : 0]", value.as_str());
    format!("{}{unknown}{}", &body[..value.start()], &body[value.end()..])
}

impl Guest {
    pub fn address(&self) -> String {
        format!("{}.g{}", self.kind.pick(VM, CONTAINER), self.vmid)
    }

    /// Its own, its firewall's and its HA entry's.
    fn addresses(&self) -> [String; 3] {
        [self.address(), format!("{RULES}.g{}", self.vmid), format!("proxmox_haresource.g{}", self.vmid)]
    }

    pub fn sid(&self) -> String {
        format!("{}:{}", self.kind.pick("vm", "ct"), self.vmid)
    }

    /// The address and the import id of each configured resource whose object is in the cluster.
    pub fn existing(&self, cluster: &Snapshot) -> Vec<(String, String)> {
        let Some((config, found)) = self.config.as_ref().zip(cluster.guests.get(&self.vmid)) else { return Vec::new() };
        let place = format!("{}/{}", found.node, self.vmid);
        let ids = [
            Some(place.clone()),
            (!config.ports.is_empty() && !found.ports.is_empty())
                .then(|| format!("{}/{place}", self.kind.pick("vm", "container"))),
            (config.has_ha && cluster.ha.contains(&self.sid())).then(|| self.sid()),
        ];
        self.addresses().into_iter().zip(ids).filter_map(|(address, id)| Some((address, id?))).collect()
    }

    pub fn hcl(&self) -> String {
        let Some(Config { template, node, is_started, memory, volumes, ports, has_ha, is_rolled, unknown }) =
            &self.config
        else {
            return String::new();
        };
        let (Self { kind, vmid, .. }, address) = (self, self.address());
        let mut body = format!(
            "node_name = \"{node}\"; vm_id = {vmid}; started = {is_started}; memory {{ dedicated = {memory} }}; "
        );
        body += &match template {
            Some(template) => format!("clone {{ vm_id = {template} }}; "),
            None => {
                kind.pick("", "unprivileged = true; operating_system { template_file_id = \"$ARCHIVE\" }; ").to_owned()
            }
        };
        body.extend(volumes.iter().map(|volume| volume.block(*kind)));
        let rule = |port| format!("rule {{ type = \"in\"; action = \"DROP\"; proto = \"tcp\"; dport = \"{port}\" }}; ");
        let mut rules: String = ports.iter().map(rule).collect();
        match unknown {
            Some(pick) if pick % 8 == 0 && !ports.is_empty() => rules = with_unknown(&rules, pick / 8),
            Some(pick) => body = with_unknown(&body, pick / 8),
            None => {}
        }
        if *is_rolled {
            body += &format!("rollout {{ group = \"g{}\"; rebuild = true }}; ", vmid / 2);
        }

        let name = format!("g{vmid}");
        let mut hcl = resource(kind.pick(VM, CONTAINER), &name, &(body + "migrate = true"));
        if !ports.is_empty() {
            let owner =
                format!("node_name = {address}.node_name; {} = {address}.vm_id", kind.pick("vm_id", "container_id"));
            hcl += &resource(RULES, &name, &(rules + &owner));
        }
        if *has_ha {
            let state = if *is_started { "started" } else { "stopped" };
            let entry =
                format!("resource_id = \"{}:${{{address}.vm_id}}\"; state = \"{state}\"", kind.pick("vm", "ct"));
            hcl += &resource("proxmox_haresource", &name, &entry);
        }
        hcl
    }
}

impl Chain {
    pub fn new(seed: u32) -> Self {
        let mut rng = Rng::with_seed(seed.into());
        let kind = if rng.bool() { Kind::Vm } else { Kind::Container };
        let guest = |index| Guest {
            kind,
            vmid: 100_000 + 2 * seed + index,
            config: None,
            previous: None,
            disks: BTreeMap::new(),
            last_number: 0,
            was_imported: false,
            is_lost: false,
        };
        Self { rng, guests: [0, 1].map(guest), history: Vec::new() }
    }

    /// Does what the errors of an apply advise. `strangers` gets the addresses to take out of the state.
    pub fn follow(&mut self, lab: &Lab, run: &Run, changes: &[Value], strangers: &mut Vec<String>) {
        for guest in &mut self.guests {
            let name = format!("{} {}", guest.kind.pick("VM", "container"), guest.vmid);
            guest.was_imported |= run.text.contains("Plugin did not respond");
            let refusals = [
                format!("Another guest uses a disk of {name}"),
                format!("{name} cannot be destroyed while another guest"),
            ];
            if run.warnings().contains(&format!("{name} needs a restart").as_str()) {
                let found = lab.guest(guest.vmid);
                let path = format!(
                    "/nodes/{}/{}/{}",
                    found["node"].as_str().unwrap(),
                    guest.kind.pick("qemu", "lxc"),
                    guest.vmid
                );
                ["stop", "start"]
                    .iter()
                    .for_each(|verb| drop(lab.api("POST", &format!("{path}/status/{verb}"), json!({}))));
            }
            if guest.is_lost {
                guest.config = None;
                strangers.extend(guest.addresses());
            } else if refusals.iter().any(|refusal| run.errors().iter().any(|error| error.starts_with(refusal))) {
                self.history.push(format!("{name} was refused"));
                guest.config = guest.previous.clone();
            } else if is_deleted(changes, &guest.address()) {
                guest.disks.clear();
            } else if is_rebuilt(changes, &guest.address()) {
                guest.disks.remove(&0);
            }
        }
    }
}

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hcl = self.guests.iter().map(|guest| guest.hcl().replace('\n', " "));
        write!(f, "{}", Vec::from_iter(self.history.iter().cloned().chain(hcl)).join("\n"))
    }
}
