//! A node's network: the file in force, the staged file that all callers share, and what is really running.

mod check;
mod edit;
mod file;
mod ifreload;
mod ovs;
mod reload;

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use similar::TextDiff;

pub(crate) use self::edit::interface_name;
use self::file::File;
use crate::api::Router;
use crate::schema::split_list;

/// Network cards that nothing uses yet.
const FREE_CARDS: [&str; 4] = ["eno1", "eno2", "eno3", "eno4"];
const USED_CARDS: [&str; 3] = ["enp1s0f0", "enp1s0f1", "enp2s0"];

pub(crate) fn routes(router: &mut Router) {
    edit::routes(router);
    reload::routes(router);
}

/// An interface, under the keys that the API uses.
#[derive(Debug, Clone, Default)]
struct Interface {
    keys: BTreeMap<String, String>,
    /// `inet` and `inet6`: one stanza each.
    families: Vec<&'static str>,
    /// Its place in the file; `None` if it is not there yet.
    priority: Option<usize>,
    /// Lines that the API has no key for.
    options: Vec<String>,
}

impl Interface {
    fn get(&self, key: &str) -> Option<&str> {
        self.keys.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn set(&mut self, key: &str, value: impl Into<String>) {
        self.keys.insert(key.to_owned(), value.into());
    }

    fn kind(&self) -> &str {
        self.get("type").unwrap_or_default()
    }

    fn autostart(&self) -> bool {
        self.get("autostart") == Some("1")
    }

    fn list(&self, key: &str) -> impl Iterator<Item = &str> {
        split_list(self.get(key).unwrap_or_default())
    }

    /// The ports of a bridge or the slaves of a bond.
    fn members(&self) -> impl Iterator<Item = &str> {
        ["bridge_ports", "slaves", "ovs_ports", "ovs_bonds"].into_iter().flat_map(|key| self.list(key))
    }

    fn to_json(&self, active: bool) -> Value {
        let typed = |(key, value): (&String, &String)| match key.as_str() {
            "autostart" | "bridge_vlan_aware" | "exists" => (key.clone(), json!(u8::from(value == "1"))),
            _ => (key.clone(), json!(value)),
        };
        let lists = [("families", json!(self.families))].into_iter();
        let extra = lists
            .chain(self.priority.map(|priority| ("priority", json!(priority))))
            .chain((self.kind() == "vlan" && self.get("exists").is_none()).then_some(("exists", Value::Null)))
            .chain(active.then_some(("active", json!(1))))
            .chain((!self.options.is_empty()).then(|| ("options", json!(self.options))));
        self.keys.iter().map(typed).chain(extra.map(|(key, value)| (key.to_owned(), value))).collect()
    }
}

type Interfaces = BTreeMap<String, Interface>;

/// The parent and the tag in a name such as `bond0.10`.
fn split_vlan_name(name: &str) -> Option<(&str, u64)> {
    let (parent, tag) = name.rsplit_once('.')?;
    Some((parent, tag.parse().ok()?))
}

/// The interfaces that start by themselves, and all that those are built on.
fn active(interfaces: &Interfaces) -> BTreeSet<&str> {
    let mut waiting: Vec<&str> =
        interfaces.iter().filter(|(_, interface)| interface.autostart()).map(|(name, _)| name.as_str()).collect();
    let mut active = BTreeSet::new();
    while let Some(name) = waiting.pop() {
        if let (true, Some(interface)) = (active.insert(name), interfaces.get(name)) {
            waiting.extend(interface.members().chain(interface.get("vlan-raw-device")));
        }
    }
    active
}

/// One node's network: its file, any staged edits, and the interfaces that are up.
pub struct Network {
    /// `/etc/network/interfaces`.
    current: String,
    /// `/etc/network/interfaces.new`.
    staged: Option<String>,
    /// What the reloads have made of the file.
    running: Interfaces,
    reloads: reload::Reloads,
}

impl Network {
    /// A network as the installer and an editor leave it, so that Proxmox's first write reformats the file.
    pub fn new(address: Ipv4Addr) -> Self {
        let cards: String =
            FREE_CARDS.iter().chain(&USED_CARDS).map(|card| format!("iface {card} inet manual\n\n")).collect();
        let current = format!(
            "auto lo\niface lo inet loopback\n\n{cards}\
             auto vmbr0\niface vmbr0 inet static\n\taddress {address}/24\n\tgateway 127.0.0.254\n\
             \tbridge-ports enp2s0\n\tbridge-stp off\n\tbridge-fd 0\n\n\
             auto bond0\niface bond0 inet manual\n\tbond-slaves enp1s0f0 enp1s0f1\n\tbond-miimon 100\n\
             \tbond-mode active-backup\n\n\nsource /etc/network/interfaces.d/*\n"
        );
        Self { running: File::parse(&current).interfaces, current, staged: None, reloads: reload::Reloads::default() }
    }

    /// What the API shows: the staged file if there is one.
    fn read(&self) -> File {
        File::parse(self.staged.as_ref().unwrap_or(&self.current))
    }

    /// Whether a guest could be plugged into this bridge now.
    pub fn has_bridge(&self, name: &str) -> bool {
        self.running.get(name).is_some_and(|interface| matches!(interface.kind(), "bridge" | "OVSBridge"))
            && active(&self.running).contains(name)
    }

    /// The MTU that an interface runs with, or 1500 if it sets none or does not exist.
    pub fn running_mtu(&self, name: &str) -> u32 {
        self.running.get(name).and_then(|interface| interface.get("mtu")?.parse().ok()).unwrap_or(1500)
    }

    /// The text of `/etc/network/interfaces`, or of the staged file.
    pub fn text(&self, staged: bool) -> Option<&str> {
        if staged { self.staged.as_deref() } else { Some(&self.current) }
    }

    /// The staged changes as `diff -u` prints them.
    fn changes(&self) -> Option<String> {
        let staged = self.staged.as_ref().filter(|staged| **staged != self.current)?;
        let header = |suffix: &str, age: u64| {
            let time = humantime::format_rfc3339_nanos(SystemTime::now() - Duration::from_secs(age)).to_string();
            format!("/etc/network/interfaces{suffix}\t{}", time.replace('T', " ").replace('Z', " +0000"))
        };
        Some(
            TextDiff::from_lines(&self.current, staged)
                .unified_diff()
                .header(&header("", 60), &header(".new", 0))
                .to_string(),
        )
    }
}
