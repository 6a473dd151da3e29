//! Which of a guest's interfaces reach the state, and when a new answer is news.
//!
//! People index the lists by position, so nothing is ever sorted.

use std::collections::BTreeSet;
use std::net::IpAddr;

use pve::guest::agent::{Interface, is_reachable};

/// One for each pod or container: dropped wherever they stand.
const PER_POD: [&str; 3] = ["lxc*", "cali*", "veth*"];
/// Dropped only after the last real card, where that moves no position that anyone uses.
const VIRTUAL: [&str; 24] = [
    "cilium_*",
    "docker*",
    "br-*",
    "flannel*",
    "cni*",
    "kube-*",
    "vxlan*",
    "tunl*",
    "genev_sys*",
    "weave*",
    "datapath",
    "podman*",
    "nodelocaldns",
    "ovs-system",
    "ovn*",
    "antrea-*",
    "virbr*",
    "vnet*",
    "tap*",
    "fwbr*",
    "fwln*",
    "fwpr*",
    "lxdbr*",
    "incusbr*",
];

pub struct Filter<'a> {
    pub uses_built_in_names: bool,
    pub patterns: Vec<&'a str>,
    /// Of the VM's network cards.
    pub macs: Vec<String>,
}

impl Filter<'_> {
    pub fn apply(&self, interfaces: &[Interface]) -> Vec<Interface> {
        let is_named =
            |interface: &Interface, patterns: &[&str]| patterns.iter().any(|pattern| matches(pattern, &interface.name));
        // Windows calls a Hyper-V card "vEthernet", so the names are compared in their case.
        let is_dropped = |interface: &Interface| {
            is_named(interface, &self.patterns) || (self.uses_built_in_names && is_named(interface, &PER_POD))
        };
        let mut kept: Vec<Interface> = interfaces.iter().filter(|interface| !is_dropped(interface)).cloned().collect();
        if self.uses_built_in_names {
            let tail = kept.iter().rposition(|interface| self.macs.contains(&interface.mac)).map_or(0, |last| last + 1);
            kept.extract_if(tail.., |interface| is_named(interface, &VIRTUAL)).for_each(drop);
        }
        kept
    }

    /// The addresses that others can reach, those on the VM's own cards first.
    pub fn reachable<'a>(&'a self, interfaces: &'a [Interface]) -> impl Iterator<Item = &'a IpAddr> {
        let on_cards =
            self.macs.iter().flat_map(|mac| interfaces.iter().filter(move |interface| interface.mac == *mac));
        on_cards.chain(interfaces).flat_map(|interface| &interface.addresses).filter(|address| is_reachable(address))
    }
}

/// `*` matches any run of characters.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |inner, part| Some(inner.split_once(part)?.1))).is_some()
}

/// `fresh`, with whatever has not really changed kept as it was in `known`.
pub fn steady(known: &[Interface], mut fresh: Vec<Interface>) -> Vec<Interface> {
    let position = |interface: &Interface| known.iter().position(|old| old.name == interface.name);
    for interface in &mut fresh {
        let Some(old) = position(interface).and_then(|index| known.get(index)) else { continue };
        let (old_v6, old_v4) = split(old);
        let (new_v6, new_v4) = split(interface);
        let is_same_v4 = BTreeSet::from_iter(&old_v4) == BTreeSet::from_iter(&new_v4);
        let v6 = if only_rotated(&old_v6, &new_v6) { old_v6 } else { new_v6 };
        interface.addresses = [if is_same_v4 { old_v4 } else { new_v4 }, v6].concat();
    }
    if fresh.len() == known.len() && fresh.iter().all(|interface| position(interface).is_some()) {
        fresh.sort_by_key(position);
    }
    fresh
}

fn split(interface: &Interface) -> (Vec<IpAddr>, Vec<IpAddr>) {
    interface.addresses.iter().partition(|address| address.is_ipv6())
}

/// Privacy addresses come and go beside a stable one: each /64 is still there, and keeps an address.
fn only_rotated(old: &[IpAddr], new: &[IpAddr]) -> bool {
    let network = |address: &IpAddr| match address {
        IpAddr::V6(address) => address.to_bits() >> 64,
        IpAddr::V4(_) => 0,
    };
    let networks = |addresses: &mut dyn Iterator<Item = &IpAddr>| addresses.map(network).collect::<BTreeSet<_>>();
    let lasting = networks(&mut old.iter().filter(|address| new.contains(address)));
    lasting == networks(&mut old.iter()) && lasting == networks(&mut new.iter())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn interface(name: &str, mac: &str, addresses: &[&str]) -> Interface {
        Interface {
            name: name.into(),
            mac: mac.into(),
            addresses: addresses.iter().map(|text| text.parse().unwrap()).collect(),
        }
    }

    #[test]
    fn virtual_interfaces_keep_their_place_before_the_last_card() {
        let all = ["lo", "tunl0", "lxc1", "eth0", "cilium_host", "wg0", "my-7-x"]
            .map(|name| interface(name, if name == "eth0" { "A" } else { "" }, &[]));
        let filter = Filter { uses_built_in_names: true, patterns: vec!["my*7*x"], macs: vec!["A".into()] };
        let names: Vec<_> = filter.apply(&all).into_iter().map(|interface| interface.name).collect();
        assert_eq!(names, ["lo", "tunl0", "eth0", "wg0"]);
    }

    #[test]
    fn order_and_privacy_addresses_are_no_news_but_a_new_address_is() {
        let known = [interface("lo", "", &[]), interface("eth0", "A", &["192.0.2.1", "2001:db8::1", "2001:db8::aa"])];
        let rotated = vec![interface("eth0", "A", &["2001:db8::bb", "2001:db8::1", "192.0.2.1"]), known[0].clone()];
        assert_eq!(steady(&known, rotated), known);
        let renumbered = vec![known[0].clone(), interface("eth0", "A", &["192.0.2.2", "2001:db8::2"])];
        assert_eq!(steady(&known, renumbered.clone()), renumbered);
    }
}
