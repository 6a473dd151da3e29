//! The system inside a running guest: whether its agent answers, and the interfaces that it has.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::script::{Address, Interface, Script};
use crate::qemu::inside::user_data::UserData;

/// One run of a guest, from its start to its stop.
#[derive(Debug)]
pub struct RunningSystem {
    pub started: Instant,
    pub paused: bool,
    pub ended: CancellationToken,
    /// `ipconfigN` by NIC index as the guest read it when it booted.
    pub ip_configs: BTreeMap<u32, String>,
    pub user_data: UserData,
    pub progress: Progress,
    /// Commands started through the agent, by process ID.
    pub processes: BTreeMap<u64, Vec<String>>,
    /// What the agent will tell of each command other than cloud-init's, once it has ended.
    pub results: BTreeMap<u64, serde_json::Value>,
}

/// How far the guest is in its script.
#[derive(Debug)]
pub struct Progress {
    since: Instant,
    queries: u64,
    answers: u64,
    address_queries: u64,
    pub cloud_init_queries: u64,
}

impl Default for Progress {
    fn default() -> Self {
        Self { since: Instant::now(), queries: 0, answers: 0, address_queries: 0, cloud_init_queries: 0 }
    }
}

/// A virtual NIC with the settings that the guest was given for it.
pub struct Nic {
    pub index: u32,
    pub name: String,
    pub mac: String,
    pub link_down: bool,
    pub ipv4: Option<String>,
    pub ipv6: Option<String>,
}

impl RunningSystem {
    pub fn new(ip_configs: BTreeMap<u32, String>, user_data: UserData) -> Self {
        let (started, progress, processes) = (Instant::now(), Progress::default(), BTreeMap::new());
        Self {
            started,
            paused: false,
            ended: CancellationToken::new(),
            ip_configs,
            user_data,
            progress,
            processes,
            results: BTreeMap::new(),
        }
    }

    fn is_rebooting(&self, script: &Script) -> bool {
        script.reboot.as_ref().is_some_and(|reboot| {
            let begins = script.agent_after_queries.saturating_add(reboot.after_queries);
            self.progress.answers >= reboot.after_queries
                && self.progress.queries < begins.saturating_add(reboot.silent_queries)
        })
    }

    /// Whether the agent would answer now.
    pub fn agent_is_up(&self, script: &Script) -> bool {
        !script.agent_absent
            && !self.paused
            && self.progress.since.elapsed() >= Duration::from_millis(script.agent_after_ms)
            && self.progress.queries >= script.agent_after_queries
            && !self.is_rebooting(script)
    }

    /// Counts one call to the agent, and tells whether it is answered.
    pub fn query_agent(&mut self, script: &Script) -> bool {
        if self.is_rebooting(script) {
            self.processes.clear();
        }
        let answered = self.agent_is_up(script);
        self.progress.answers += u64::from(answered);
        // Calls made before a timed start do not bring a scripted reboot closer.
        let is_on_time = self.progress.since.elapsed() >= Duration::from_millis(script.agent_after_ms);
        self.progress.queries += u64::from(is_on_time);
        answered
    }

    /// The interfaces as the guest lists them for one more query. `serial` differs on every query.
    pub fn interfaces(&mut self, script: &Script, vmid: u32, nics: &[Nic], serial: u64) -> Vec<Interface> {
        let loopback = Interface {
            name: "lo".to_owned(),
            mac: Some("00:00:00:00:00:00".to_owned()),
            addresses: vec![Address::new(Ipv4Addr::LOCALHOST, 8), Address::new(Ipv6Addr::LOCALHOST, 128)],
        };
        let scripted = |interface: &Interface| {
            let nic = nics.iter().find(|nic| interface.mac == Some(format!("net{}", nic.index)));
            let mac = nic.map(|nic| nic.mac.to_lowercase()).or_else(|| interface.mac.clone());
            Interface { mac, ..interface.clone() }
        };
        let mut interfaces = vec![loopback];
        interfaces.extend(script.interfaces_before.iter().map(scripted));
        interfaces.extend(nics.iter().map(|nic| self.interface_of(nic, script, vmid, serial)));
        interfaces.extend(script.interfaces_after.iter().map(scripted));
        interfaces.extend((0..script.churning_interfaces).map(|number| pod_interface(number, serial)));
        self.progress.address_queries += 1;
        interfaces
    }

    fn interface_of(&self, nic: &Nic, script: &Script, vmid: u32, serial: u64) -> Interface {
        let key = format!("net{}", nic.index);
        let queries = self.progress.address_queries;
        let is_configured = queries >= script.address_after_queries
            && self.progress.since.elapsed() >= Duration::from_millis(script.address_after_ms);
        let mut addresses = Vec::new();
        if is_configured && !nic.link_down {
            let change = script.address_change.as_ref().filter(|change| queries >= change.after_queries);
            let scripted = change.and_then(|change| change.addresses.get(&key)).or(script.addresses.get(&key));
            addresses = scripted.cloned().unwrap_or_else(|| configured_addresses(nic, vmid));
            if script.rotating_ipv6 {
                addresses.push(Address::new(on_site(nic, 0x5a5a_0000_0000_0000 | serial), 64));
            }
        }
        if !nic.link_down {
            addresses.push(link_local(&nic.mac));
        }
        let name = script.interface_names.get(&key).unwrap_or(&nic.name).clone();
        Interface { name, mac: Some(nic.mac.to_lowercase()), addresses }
    }
}

fn configured_addresses(nic: &Nic, vmid: u32) -> Vec<Address> {
    let [_, _, high, low] = vmid.to_be_bytes();
    let ipv4 = nic.ipv4.as_deref().and_then(|setting| match setting {
        "dhcp" => Some(Address::new([10, 100 + nic.index as u8, high, low], 16)),
        fixed => fixed.parse().ok().map(Address),
    });
    let ipv6 = nic.ipv6.as_deref().and_then(|setting| match setting {
        "dhcp" => Some(Address::new(on_site(nic, vmid.into()), 128)),
        "auto" => Some(Address::new(on_site(nic, eui64(&nic.mac)), 64)),
        fixed => fixed.parse().ok().map(Address),
    });
    ipv4.into_iter().chain(ipv6).collect()
}

/// An address in the NIC's own part of the documentation prefix.
fn on_site(nic: &Nic, host: u64) -> Ipv6Addr {
    Ipv6Addr::from((0x2001_0db8 << 96) | (u128::from(nic.index) << 64) | u128::from(host))
}

fn eui64(mac: &str) -> u64 {
    let mac = u64::from_str_radix(&mac.replace(':', ""), 16).unwrap_or_default();
    (((mac >> 24) << 40) | (0xfffe << 24) | (mac & 0xff_ffff)) ^ (1 << 57)
}

fn link_local(mac: &str) -> Address {
    Address::new(Ipv6Addr::from((0xfe80 << 112) | u128::from(eui64(mac))), 64)
}

/// The host end of a pod's link, as a Kubernetes network plugin makes and removes them.
fn pod_interface(number: u16, serial: u64) -> Interface {
    let [_, _, _, _, _, octets @ ..] = serial.to_be_bytes();
    let octets = [&[0x06][..], &octets, &number.to_be_bytes()].concat();
    let mac = octets.iter().map(|octet| format!("{octet:02x}")).collect::<Vec<_>>().join(":");
    Interface { name: format!("lxc{}", hex::encode(octets)), addresses: vec![link_local(&mac)], mac: Some(mac) }
}
