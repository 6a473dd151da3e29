//! How the system inside a guest behaves. Queries and times count from the guest's latest start.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

/// The default is a well-behaved guest: its agent answers at once and it shuts down when asked.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Script {
    /// The agent never answers.
    pub agent_absent: bool,
    /// The agent is silent for this many milliseconds.
    pub agent_after_ms: u64,
    /// The agent leaves this many queries unanswered.
    pub agent_after_queries: u64,
    /// A restart that the guest makes by itself.
    pub reboot: Option<Reboot>,
    /// The NICs have no address for this many milliseconds.
    pub address_after_ms: u64,
    /// The NICs have no address for this many queries.
    pub address_after_queries: u64,
    /// Addresses by NIC key, in place of those from the config or from DHCP.
    pub addresses: BTreeMap<String, Vec<Address>>,
    /// Other addresses that the guest takes later.
    pub address_change: Option<AddressChange>,
    /// Names by NIC key, in place of `ethN`.
    pub interface_names: BTreeMap<String, String>,
    /// Further interfaces, which the agent lists before the NICs.
    pub interfaces_before: Vec<Interface>,
    /// Further interfaces, which the agent lists after the NICs.
    pub interfaces_after: Vec<Interface>,
    /// How many `lxc*` interfaces differ at each query, as on a Kubernetes node.
    pub churning_interfaces: u16,
    /// The IPv6 address differs at each query, as with privacy extensions.
    pub rotating_ipv6: bool,
    /// The guest shuts down only when asked through its agent.
    pub ignores_acpi: bool,
    /// The guest never shuts down, however it is asked.
    pub ignores_shutdown: bool,
    /// How many milliseconds a shutdown takes.
    pub shutdown_delay_ms: u64,
    /// The guest does not release a device that is unplugged while it runs.
    pub refuses_unplug: bool,
    /// Makes a start fail with this message.
    pub start_error: Option<String>,
    /// How cloud-init ends.
    pub cloud_init: CloudInit,
    /// For how many queries of its status cloud-init is still running.
    pub cloud_init_after_queries: u64,
    /// The agent refuses to run commands.
    pub exec_disabled: bool,
    /// The HA manager is in charge of the guest, without an HA resource.
    pub ha_managed: bool,
}

/// The guest restarts itself, as after a kernel upgrade on first boot.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Reboot {
    /// How many queries come before the restart.
    pub after_queries: u64,
    /// How many queries then go unanswered.
    pub silent_queries: u64,
}

/// The guest takes other addresses, as with a new DHCP lease.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct AddressChange {
    /// How many queries come before the change.
    pub after_queries: u64,
    /// The new addresses, by NIC key.
    pub addresses: BTreeMap<String, Vec<Address>>,
}

/// A network interface that exists only inside the guest.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Interface {
    /// What the guest calls it, such as `docker0`.
    pub name: String,
    /// A MAC, or a NIC key for that NIC's MAC, as a bridge inside the guest has it.
    #[serde(default)]
    pub mac: Option<String>,
    /// The addresses that the agent reports for it.
    #[serde(default)]
    pub addresses: Vec<Address>,
}

impl Interface {
    /// As the agent lists it; `families` are its words for IPv4 and IPv6.
    pub fn describe(&self, families: [&str; 2]) -> Value {
        let address = |Address(network): &Address| {
            let family = families[usize::from(network.addr().is_ipv6())];
            json!({"ip-address": network.addr(), "ip-address-type": family, "prefix": network.prefix_len()})
        };
        let mut entry = json!({"name": self.name});
        if let Some(mac) = &self.mac {
            entry["hardware-address"] = mac.as_str().into();
        }
        if !self.addresses.is_empty() {
            entry["ip-addresses"] = self.addresses.iter().map(address).collect();
        }
        entry
    }
}

/// What `cloud-init status` ends up saying.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CloudInit {
    /// It ran without a problem.
    #[default]
    Done,
    /// It finished, with errors that it could recover from.
    Degraded,
    /// It failed.
    Error,
    /// It is installed and switched off.
    Disabled,
    /// The guest has no such command.
    Missing,
}

/// An address with its prefix length.
#[derive(Clone, Copy, Debug)]
pub struct Address(pub IpNet);

impl Address {
    /// An address with its prefix length. One that is too long becomes that of a single host.
    pub fn new(ip: impl Into<IpAddr>, prefix: u8) -> Self {
        let ip = ip.into();
        Self(IpNet::new(ip, prefix).unwrap_or_else(|_| ip.into()))
    }
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let explain = |_| serde::de::Error::custom(format!("'{text}' is not an address such as 10.0.0.5/24"));
        text.parse().map(Self).map_err(explain)
    }
}

/// Scripts may be set before their guest exists. The ID wins over the name, and the name over the default.
#[derive(Debug, Default)]
pub struct Scripts {
    /// The scripts of guests with these numbers.
    pub by_vmid: BTreeMap<u32, Script>,
    /// The scripts of guests with these names.
    pub by_name: BTreeMap<String, Script>,
    /// The script of every other guest.
    pub default: Script,
}

impl Scripts {
    /// The script that a guest with this number and name follows.
    pub fn find(&self, vmid: u32, name: Option<&str>) -> &Script {
        self.by_vmid.get(&vmid).or_else(|| self.by_name.get(name?)).unwrap_or(&self.default)
    }
}
