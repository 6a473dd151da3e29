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
    pub agent_absent: bool,
    pub agent_after_ms: u64,
    pub agent_after_queries: u64,
    pub reboot: Option<Reboot>,
    pub address_after_ms: u64,
    pub address_after_queries: u64,
    /// Addresses by NIC key, in place of those from the config or from DHCP.
    pub addresses: BTreeMap<String, Vec<Address>>,
    pub address_change: Option<AddressChange>,
    /// Names by NIC key, in place of `ethN`.
    pub interface_names: BTreeMap<String, String>,
    pub interfaces_before: Vec<Interface>,
    pub interfaces_after: Vec<Interface>,
    pub churning_interfaces: u16,
    pub rotating_ipv6: bool,
    pub ignores_acpi: bool,
    pub ignores_shutdown: bool,
    pub shutdown_delay_ms: u64,
    pub refuses_unplug: bool,
    pub start_error: Option<String>,
    pub cloud_init: CloudInit,
    pub cloud_init_after_queries: u64,
    pub exec_disabled: bool,
    pub ha_managed: bool,
}

/// The guest restarts itself, as after a kernel upgrade on first boot.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Reboot {
    pub after_queries: u64,
    pub silent_queries: u64,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct AddressChange {
    pub after_queries: u64,
    pub addresses: BTreeMap<String, Vec<Address>>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Interface {
    pub name: String,
    /// A MAC, or a NIC key for that NIC's MAC, as a bridge inside the guest has it.
    #[serde(default)]
    pub mac: Option<String>,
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
    #[default]
    Done,
    Degraded,
    Error,
    Disabled,
    Missing,
}

/// An address with its prefix length.
#[derive(Clone, Copy, Debug)]
pub struct Address(pub IpNet);

impl Address {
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
    pub by_vmid: BTreeMap<u32, Script>,
    pub by_name: BTreeMap<String, Script>,
    pub default: Script,
}

impl Scripts {
    pub fn find(&self, vmid: u32, name: Option<&str>) -> &Script {
        self.by_vmid.get(&vmid).or_else(|| self.by_name.get(name?)).unwrap_or(&self.default)
    }
}
