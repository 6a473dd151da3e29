//! A container's addresses in the state.

use std::time::Duration;

use pve::guest::agent::{Interface, is_reachable};
use pve::{Deadline, Guest};
use tfplug::{Diagnostic, Diagnostics, Value};

use super::planning::hardware::macs;
use super::table::CONTAINER;
use crate::resources::guest::lifecycle::guest_type::AddressQuery;
use crate::resources::guest::planning::interfaces::Filter;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::settings::Reader;
use crate::resources::guest::planning::wanted_address::{Patience, WantedAddress};

const UNASKED_WAIT: Duration = Duration::from_secs(10);

async fn ask(container: &Guest, filter: &Filter<'_>) -> Option<Vec<Interface>> {
    let mut interfaces = container.container_interfaces().await.ok()?;
    interfaces.retain(|interface| interface.name != "lo");
    Some(filter.apply(&interfaces))
}

pub async fn observe(query: AddressQuery<'_>, state: &mut Value, diagnostics: &mut Diagnostics) {
    let (container, view) = (&query.live.guest, &query.live.view);
    let filter = Filter { uses_built_in_names: true, patterns: Vec::new(), macs: macs(view) };
    let reader = Reader { attrs: CONTAINER, state, record: query.record };
    let (wanted, own_limit) =
        (WantedAddress::read(&reader), Patience::parse(&reader.value("wait_for_ip.timeout")).unwrap_or_default());
    let is_ready = |interfaces: &[Interface]| wanted.is_among(interfaces, &filter);
    let is_asked = wanted.is_particular() || !own_limit.is_zero();
    let is_connected = query.live.is_running && !filter.macs.is_empty();
    let mut found = if is_connected { ask(container, &filter).await } else { Some(Vec::new()) };
    let expects_one = is_asked || Key::all_in(view).any(|key| matches!(key, Key::Addresses(_)));
    if is_connected && query.should_wait && expects_one && !found.as_deref().is_some_and(is_ready) {
        let usual_limit = if is_asked { reader.seconds("timeout_create") } else { UNASKED_WAIT };
        let limit = if own_limit.is_zero() { usual_limit } else { own_limit };
        let probe = || async { Ok(ask(container, &filter).await.filter(|interfaces| is_ready(interfaces))) };
        match container.client.poll(Deadline::after(limit), "an address", probe).await {
            Ok(interfaces) => found = Some(interfaces),
            Err(error) if error.is_cancelled() => {}
            Err(_) => diagnostics.push(Diagnostic::warning(
                format!("{container} got no address within {}", humantime::format_duration(limit)),
                "It is running and is in the state. Check its network and its DHCP server. To wait longer, set \
                 `wait_for_ip.timeout`.",
            )),
        }
    }
    for (name, is_v6) in [("ipv4", false), ("ipv6", true)] {
        let known = query.prior.get(name);
        let pick = |interface: &Interface| {
            let own = || interface.addresses.iter().filter(|address| address.is_ipv6() == is_v6);
            // The one in the state stays for as long as the interface has it.
            let kept = own().find(|address| known.get(&interface.name).as_str() == Some(&address.to_string()));
            let address = kept.or_else(|| own().find(|address| is_reachable(address))).or_else(|| own().next())?;
            Some((interface.name.clone(), address.to_string().into()))
        };
        let last_known = || known.fields().map(|(name, address)| (name.clone(), address.clone())).collect();
        let addresses: Vec<_> = found.as_ref().map_or_else(last_known, |found| found.iter().filter_map(pick).collect());
        state.set(name, Value::object(addresses));
    }
}
