//! A VM's addresses in the state: when the agent is asked, and what stands in while it is silent.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use ipnet::IpNet;
use pve::Deadline;
use pve::guest::agent::{Answer, Interface};
use tfplug::{Diagnostic, Diagnostics, Value};

use super::planning::hardware::macs;
use super::table::VM;
use crate::context::Context;
use crate::resources::guest::lifecycle::guest_type::AddressQuery;
use crate::resources::guest::planning::interfaces::{self, Filter};
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::has_agent;
use crate::resources::guest::planning::settings::Reader;
use crate::resources::guest::planning::state::view_of;
use crate::resources::guest::planning::wanted_address::WantedAddress;
use crate::table::kind::Span;
use crate::table::{Keys, Origin};

const LISTS: [&str; 4] = ["network_interface_names", "mac_addresses", "ipv4_addresses", "ipv6_addresses"];
const PRIMARIES: [(&str, &str); 2] = [("primary_ipv4", "ip"), ("primary_ipv6", "ip6")];

/// Plans the addresses as unknown, but for those that cloud-init sets.
pub fn leave_open(planned: &mut Value) {
    LISTS.iter().for_each(|list| planned.set(list, Value::Unknown));
    let view = view_of(VM, planned);
    for (name, field) in PRIMARIES {
        planned.set(name, static_address(&view, 0, field).map_or(Value::Unknown, |address| address.to_string().into()));
    }
}

/// The address that `ip_config` gives a card.
fn static_address(view: &Keys, card: u8, field: &str) -> Option<IpAddr> {
    view.sub(Key::Addresses(card), field)?.parse::<IpNet>().ok().map(|network| network.addr())
}

pub async fn observe(context: &Context, query: AddressQuery<'_>, state: &mut Value, diagnostics: &mut Diagnostics) {
    let view = &query.live.view;
    let setting = |name: &str| query.record.setting(VM, state, name);
    let patterns = setting("ignore_interfaces");
    let filter = Filter {
        uses_built_in_names: setting("filter_interfaces").is_true(),
        patterns: patterns.items().iter().filter_map(Value::as_str).collect(),
        macs: macs(view).into_iter().map(|(_, mac)| mac).collect(),
    };
    let interfaces = if has_agent(view) && query.live.is_running && !setting("agent.wait_for_ip.disabled").is_true() {
        let is_configured = ["agent.enabled", "agent.timeout"].iter().any(|path| query.record.owns(path));
        let own_timeout = setting("agent.timeout").as_str().and_then(Span::parse).filter(|_| is_configured);
        let wait = Wait {
            timeout: own_timeout.unwrap_or(context.behaviour.inherited_agent_timeout),
            is_configured,
            source: setting("clone.vm_id").as_int().filter(|_| query.record.origin == Origin::Cloned),
            address: WantedAddress::read(&Reader { attrs: VM, state, record: query.record }),
        };
        ask(&query, &filter, &wait, diagnostics).await
    } else {
        Vec::new()
    };

    let addresses = |is_v6: bool| {
        Value::list(interfaces.iter().map(|interface| {
            Value::list(interface.addresses.iter().filter(|address| address.is_ipv6() == is_v6).map(IpAddr::to_string))
        }))
    };
    let listed_macs = interfaces.iter().map(|interface| interface.mac.clone()).collect();
    state.set("network_interface_names", Value::list(interfaces.iter().map(|interface| interface.name.as_str())));
    state.set("mac_addresses", Value::list(if interfaces.is_empty() { filter.macs.clone() } else { listed_macs }));
    state.set("ipv4_addresses", addresses(false));
    state.set("ipv6_addresses", addresses(true));
    for (name, field) in PRIMARIES {
        let seen = || filter.reachable(&interfaces).find(|address| address.is_ipv6() == (field == "ip6")).copied();
        state.set(name, static_address(view, 0, field).or_else(seen).map(|address| address.to_string()));
    }
}

struct Wait {
    timeout: Duration,
    /// Whether the configuration asks for the agent, as opposed to the VM just having it.
    is_configured: bool,
    /// The template of a clone.
    source: Option<i64>,
    address: WantedAddress,
}

async fn ask(
    query: &AddressQuery<'_>,
    filter: &Filter<'_>,
    wait: &Wait,
    diagnostics: &mut Diagnostics,
) -> Vec<Interface> {
    let vm = &query.live.guest;
    let has = |interfaces: &[Interface], is_wanted: fn(&IpAddr) -> bool| {
        filter.reachable(&filter.apply(interfaces)).any(is_wanted)
    };
    let is_ready = |interfaces: &[Interface]| wait.address.is_among(interfaces, filter);
    let answer = if query.should_wait {
        vm.wait_for_agent(Deadline::after(wait.timeout), is_ready).await
    } else {
        vm.ask_agent().await
    };

    let known = filter.apply(&interfaces_in(query.prior));
    let assigned = assigned_by_cloud_init(&query.live.view);
    let (interfaces, is_stand_in) = match &answer {
        Answer::Interfaces(fresh) if has(fresh, |_| true) => (interfaces::steady(&known, filter.apply(fresh)), false),
        _ if !assigned.is_empty() && (query.should_wait || known.is_empty()) => (assigned, true),
        Answer::Interfaces(fresh) if !has(&known, |_| true) => (interfaces::steady(&known, filter.apply(fresh)), false),
        _ => (known, false),
    };
    let is_satisfied = matches!(&answer, Answer::Interfaces(fresh) if is_ready(fresh));
    let is_interrupted = vm.client.cancellation().is_cancelled();
    if matches!(answer, Answer::Forbidden(_)) || (query.should_wait && !is_satisfied && !is_interrupted) {
        diagnostics.push(explain(query, wait, &answer, is_stand_in));
    }
    interfaces
}

fn interfaces_in(state: &Value) -> Vec<Interface> {
    let [names, macs, ipv4, ipv6] = LISTS.map(|list| state.get(list));
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let interface = |(index, name)| {
        let addresses = ipv4.item(index).items().iter().chain(ipv6.item(index).items());
        let addresses = addresses.filter_map(|address| address.as_str()?.split('%').next()?.parse().ok()).collect();
        Interface { name: text(name), mac: text(macs.item(index)), addresses }
    };
    names.items().iter().enumerate().map(interface).collect()
}

/// What the agent of a Linux guest would say, if cloud-init sets any static address.
fn assigned_by_cloud_init(view: &Keys) -> Vec<Interface> {
    let card = |(number, mac): (u8, String)| {
        let addresses = ["ip", "ip6"].iter().filter_map(|field| static_address(view, number, field)).collect();
        Interface { name: format!("eth{number}"), mac, addresses }
    };
    let cards: Vec<Interface> = macs(view).into_iter().map(card).collect();
    let is_in_force = view.get(Key::CloudInit).is_some() && view.sub("cicustom", "network").is_none();
    if !is_in_force || cards.iter().all(|card| card.addresses.is_empty()) {
        return Vec::new();
    }
    let addresses = vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    [vec![Interface { name: "lo".to_owned(), mac: "00:00:00:00:00:00".to_owned(), addresses }], cards].concat()
}

fn explain(query: &AddressQuery<'_>, wait: &Wait, answer: &Answer, is_stand_in: bool) -> Diagnostic {
    let (vm, timeout) = (&query.live.guest, humantime::format_duration(wait.timeout));
    let (summary, cure) = match answer {
        Answer::Forbidden(error) => (
            format!("Not allowed to ask the guest agent of {vm}"),
            format!(
                "Grant VM.GuestAgent.Audit (on Proxmox VE 8, VM.Monitor) on /vms/{}. Proxmox said: {error}",
                vm.vmid
            ),
        ),
        Answer::Silence => (
            format!("The guest agent of {vm} did not answer within {timeout}"),
            "Install and start qemu-guest-agent in the guest, best in its image. If it only comes up late, allow more \
             with `agent { timeout = \"20m\" }`. To do without it, set `agent { enabled = false }`."
                .to_owned(),
        ),
        Answer::Interfaces(_) => (
            format!("The guest agent of {vm} answered, but without the address waited for, within {timeout}"),
            "Check the guest's network, its DHCP server and `wait_for_ip`, or raise `agent.timeout`.".to_owned(),
        ),
    };
    let origin = match (wait.is_configured, wait.source) {
        (true, _) => "The `agent` block turns the agent on.".to_owned(),
        (false, Some(template)) => {
            format!(
                "The VM inherits `agent: 1` from template {template}, so the provider's `inherited_agent_timeout` applies."
            )
        }
        (false, None) => {
            "The VM has `agent: 1` in Proxmox, so the provider's `inherited_agent_timeout` applies.".to_owned()
        }
    };
    let lists =
        if is_stand_in { " The address lists hold loopback and the static addresses from cloud-init." } else { "" };
    Diagnostic::warning(summary, format!("The VM is running and is in the state. {origin}{lists}\n\n{cure}"))
}
