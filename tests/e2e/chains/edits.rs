//! The edits that a user makes to a chain's configuration. Each is one that a plan should accept.

use fastrand::Rng;

use super::model::{Chain, Config, Guest, Kind, Volume};
use super::oracle::Snapshot;

const STORAGES: [&str; 3] = ["local-lvm", "local-zfs", "shared"];

fn storage(rng: &mut Rng) -> String {
    rng.choice(STORAGES).unwrap().to_owned()
}

fn other_node(node: &str) -> &'static str {
    if node == "pve1" { "pve2" } else { "pve1" }
}

impl Chain {
    pub fn edit(&mut self, cluster: &Snapshot) {
        for guest in &mut self.guests {
            guest.config.iter_mut().for_each(|config| config.unknown = None);
            guest.previous = guest.config.clone();
        }
        // Nothing orders the two guests, so the lender rests while its volume is being borrowed.
        let resting = usize::from(self.rng.u8(..3) == 0 && self.borrow(cluster));
        for guest in self.guests.iter_mut().skip(resting).filter(|guest| !guest.is_lost) {
            let edits = match guest.config {
                None => vec![guest.create(&mut self.rng)],
                Some(_) if self.rng.u8(..10) == 0 => guest.config.take().map(|_| "remove").into_iter().collect(),
                Some(_) => (0..self.rng.u8(..4)).filter_map(|_| guest.edit(&mut self.rng, cluster)).collect(),
            };
            if let Some(config) = &mut guest.config {
                config.unknown = (self.rng.u8(..3) == 0).then(|| self.rng.usize(..10_000));
            }
            self.history.push(format!("{edits:?} of {}: {:?}", guest.vmid, guest.config));
        }
        // While the borrower is being replaced, no guest uses the volume.
        let [lender, borrower] = &mut self.guests;
        let may_be_replaced = borrower.config.as_ref().zip(borrower.previous.as_ref()).is_some_and(|(new, old)| {
            new.volumes.iter().any(|volume| volume.borrowed.is_some())
                && (new.unknown.is_some() || new.template != old.template)
        });
        if may_be_replaced {
            lender.config = lender.previous.clone();
            self.history.push("the first guest stays as it was".to_owned());
        }
    }

    fn borrow(&mut self, cluster: &Snapshot) -> bool {
        let [lender, borrower] = &mut self.guests;
        let (Some(owner), Some(config)) =
            (cluster.guests.get(&lender.vmid).filter(|_| !lender.is_lost), &mut borrower.config)
        else {
            return false;
        };
        let free = owner
            .volumes
            .values()
            .filter(|held| held.is_of(lender.vmid) && !cluster.is_held_by(borrower.vmid, held.disk));
        let within_reach = Vec::from_iter(free.filter(|held| owner.node == config.node || held.storage() == "shared"));
        let Some(held) = self.rng.choice(within_reach).filter(|_| !config.has_ha) else { return false };
        borrower.last_number += 1;
        borrower.disks.insert(borrower.last_number, held.disk);
        let (storage, borrowed) = (held.storage().to_owned(), Some(held.volid.clone()));
        config.volumes.push(Volume { number: borrower.last_number, storage, size: held.size >> 30, borrowed });
        true
    }
}

impl Guest {
    fn new_volume(&mut self, rng: &mut Rng) -> Volume {
        self.last_number += 1;
        Volume { number: self.last_number, storage: storage(rng), size: rng.u64(1..3), borrowed: None }
    }

    fn create(&mut self, rng: &mut Rng) -> &'static str {
        let mut volumes = vec![Volume { number: 0, storage: storage(rng), size: 1, borrowed: None }];
        volumes.extend((0..rng.u8(..3)).map(|_| self.new_volume(rng)));
        self.config = Some(Config {
            template: rng.bool().then(|| self.kind.templates()[0]),
            node: if rng.u8(..4) == 0 { "pve2" } else { "pve1" },
            is_started: rng.u8(..3) > 0,
            memory: 1024,
            volumes,
            ports: (1..rng.u16(..4)).collect(),
            has_ha: rng.u8(..6) == 0,
            is_rolled: rng.bool(),

            unknown: None,
        });
        "create"
    }

    fn edit(&mut self, rng: &mut Rng, cluster: &Snapshot) -> Option<&'static str> {
        let new = self.new_volume(rng);
        let (config, previous) = (self.config.as_mut()?, self.previous.as_ref()?);
        let lacks = |some: &Config, other: &Config| {
            other.volumes.iter().any(|old| some.volumes.iter().all(|new| new.number != old.number))
        };
        // A mount that comes as another goes may be a rename, and Ferrox would ask.
        let [has_added, has_removed] =
            [lacks(previous, config), lacks(config, previous)].map(|has| has && self.kind == Kind::Container);
        let index = rng.usize(..config.volumes.len());
        let (is_own, disk) = (config.volumes[index].borrowed.is_none(), self.disks.get(&config.volumes[index].number));
        let is_lent = disk.is_some_and(|disk| cluster.is_held_by(self.vmid + 1, *disk));
        let is_tied = cluster.guests[&self.vmid]
            .volumes
            .values()
            .any(|held| !held.is_of(self.vmid) && held.storage() != "shared")
            || config.volumes.iter().any(|volume| volume.borrowed.is_some() && volume.storage != "shared");
        Some(match rng.u8(..14) {
            0 if !has_removed => {
                config.volumes.insert(index, new);
                "add a volume"
            }
            1 | 2 if !has_added && config.volumes[index].number != 0 => {
                config.volumes.remove(index);
                "remove a volume"
            }
            3 if is_own && !is_lent => {
                config.volumes[index].size += 1;
                "grow"
            }
            4 | 5 if is_own => {
                config.volumes[index].storage = storage(rng);
                "move"
            }
            6 => {
                rng.shuffle(&mut config.volumes);
                rng.shuffle(&mut config.ports);
                "reorder"
            }
            7 => {
                config.memory += 256;
                "memory"
            }
            8 => {
                config.is_started ^= true;
                "power"
            }
            9 if !is_tied && !config.has_ha && !previous.has_ha => {
                config.node = other_node(config.node);
                "migrate"
            }
            10 => {
                config.ports.retain(|_| rng.bool());
                config.ports.extend(rng.bool().then_some(100 + u16::from(new.number)));
                "firewall"
            }
            11 if config.node == previous.node => {
                config.has_ha ^= true;
                "HA"
            }
            12 | 13 if !self.was_imported => {
                config.template = Some(config.template? ^ 1);
                "replace"
            }
            _ => return None,
        })
    }
}
