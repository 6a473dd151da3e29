//! `wait_for_ip`: which addresses end the wait for a guest.

use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;
use pve::guest::agent::Interface;
use regex_lite::Regex;
use tfplug::Value;

use super::interfaces::Filter;
use super::settings::Reader;
use crate::table::Kind;
use crate::table::kind::{Span, require};

pub struct Network;

impl Kind for Network {
    fn check(&self, value: &Value) -> Result<(), String> {
        require(value.as_str().is_some_and(|text| text.parse::<IpNet>().is_ok()), || {
            "a network such as `192.0.2.0/24`".to_owned()
        })
    }
}

/// A duration, or a number of seconds as the other time-outs of a container are.
pub struct Patience;

impl Patience {
    pub fn parse(value: &Value) -> Option<Duration> {
        let text = value.as_str()?;
        text.parse().ok().map(Duration::from_secs).or_else(|| Span::parse(text))
    }
}

impl Kind for Patience {
    fn check(&self, value: &Value) -> Result<(), String> {
        require(Self::parse(value).is_some(), || "a duration such as `2m`, or a number of seconds".to_owned())
    }
}

pub struct NamePattern;

fn whole_name(pattern: &Value) -> Option<Regex> {
    Regex::new(&format!("^(?:{})$", pattern.as_str()?)).ok()
}

impl Kind for NamePattern {
    fn check(&self, value: &Value) -> Result<(), String> {
        require(whole_name(value).is_some(), || "a regular expression such as `eth.*`".to_owned())
    }
}

#[derive(Clone)]
pub struct WantedAddress {
    needs_ipv4: bool,
    needs_ipv6: bool,
    networks: Vec<IpNet>,
    names: Vec<Regex>,
}

impl WantedAddress {
    pub fn read(reader: &Reader<'_>) -> Self {
        let setting = |name: &str| {
            let [of_a_vm, of_a_container] =
                ["agent.wait_for_ip", "wait_for_ip"].map(|block| reader.value(&format!("{block}.{name}")));
            of_a_vm.or(&of_a_container).clone()
        };
        Self {
            needs_ipv4: setting("ipv4").is_true(),
            needs_ipv6: setting("ipv6").is_true(),
            networks: setting("cidrs").items().iter().filter_map(|network| network.as_str()?.parse().ok()).collect(),
            names: setting("interfaces").items().iter().filter_map(whole_name).collect(),
        }
    }

    /// Whether the configuration asks for more than any address at all.
    pub fn is_particular(&self) -> bool {
        self.needs_ipv4 || self.needs_ipv6 || !self.networks.is_empty() || !self.names.is_empty()
    }

    pub fn is_among(&self, interfaces: &[Interface], filter: &Filter<'_>) -> bool {
        // An interface that is asked for by its name counts even if the address lists leave it out.
        let is_named = |interface: &&Interface| self.names.iter().any(|name| name.is_match(&interface.name));
        let counted = if self.names.is_empty() {
            filter.apply(interfaces)
        } else {
            interfaces.iter().filter(is_named).cloned().collect()
        };
        let is_within = |address: &&IpAddr| {
            self.networks.is_empty() || self.networks.iter().any(|network| network.contains(*address))
        };
        let has = |is_wanted: fn(&IpAddr) -> bool| filter.reachable(&counted).filter(is_within).any(is_wanted);
        // A guest without a network card has no address to wait for.
        (has(|_| true) || (filter.macs.is_empty() && !self.is_particular()))
            && (!self.needs_ipv4 || has(IpAddr::is_ipv4))
            && (!self.needs_ipv6 || has(IpAddr::is_ipv6))
    }
}
