//! From a plan to the request that stages it.

use pve::Params;
use pve::network::OVS_CARDS;
use pve::network::{Interface, InterfaceWrite};
use tfplug::{Diagnostic, Value};

use super::interface::InterfaceType;
use crate::table::{self, Keys};

/// An update works out the address families from the request alone, so each must repeat the addresses.
const ADDRESSES: [(&str, &str, &str); 2] = [("cidr", "method", "address"), ("cidr6", "method6", "address6")];

/// What turns `live` into `planned`, if anything. Only what differs between `prior` and `planned` is touched.
pub fn needed(
    kind: &InterfaceType,
    prior: &Value,
    planned: &Value,
    live: Option<&Interface>,
) -> Option<InterfaceWrite> {
    let params = Params::new().with("type", kind.pve_type);
    let Some(live) = live else {
        let mut keys = Keys::default();
        table::edits(kind.spec.attrs, &Value::Null, planned).iter().for_each(|edit| edit.write(&mut keys));
        join_ports(&Keys::default(), &mut keys);
        return Some(InterfaceWrite::Create(keys.iter().fold(params, |params, (key, text)| params.with(key, text))));
    };
    let held = Keys::from_json(&live.fields);
    let mut wanted = held.clone();
    table::edits(kind.spec.attrs, prior, planned).iter().for_each(|edit| edit.apply(&mut wanted));
    join_ports(&held, &mut wanted);
    held.changes_to(&wanted).next()?;

    let mut sent: Keys = held.changes_to(&wanted).filter_map(|(key, text)| Some((key, text?))).collect();
    ADDRESSES.iter().for_each(|(key, ..)| sent.put(key, wanted.get(key)));
    let deleted: Vec<_> = held.changes_to(&wanted).filter(|(_, text)| text.is_none()).map(|(key, _)| key).collect();
    let params = params.with_opt("delete", (!deleted.is_empty()).then(|| deleted.join(",")));
    Some(InterfaceWrite::Update(sent.iter().fold(params, |params, (key, text)| params.with(key, text))))
}

/// The API cannot edit an interface without turning off its DHCP or SLAAC, which could cut the node off.
pub fn refuse_loss_of_dhcp(live: &Interface, planned: &Value) -> Result<(), Diagnostic> {
    for (_, method_key, attribute) in ADDRESSES {
        let method = live.text(method_key).filter(|method| method != "static" && method != "manual");
        let address = planned.get(attribute);
        if let Some(method) = method.filter(|_| address.as_text().is_none() && !address.is_unknown()) {
            let detail = format!(
                "It gets its address by \"{method}\", which any edit through the API would turn off. \
                 Set {attribute}, or make this change in the node's /etc/network/interfaces."
            );
            return Err(Diagnostic::error(format!("Cannot change {} without losing its address", live.name), detail));
        }
    }
    Ok(())
}

/// An Open vSwitch bridge has one list for its cards, its bonds and its internal ports. Only the cards change here.
fn join_ports(held: &Keys, wanted: &mut Keys) {
    let words = |keys: &Keys, key: &str| {
        Vec::from_iter(keys.get(key).unwrap_or_default().split_whitespace().map(str::to_owned))
    };
    let (old, new) = (words(held, OVS_CARDS), words(wanted, OVS_CARDS));
    wanted.put(OVS_CARDS, held.get(OVS_CARDS));
    if old != new {
        let others = words(held, "ovs_ports").into_iter().filter(|port| !old.contains(port));
        wanted.put("ovs_ports", Some(Vec::from_iter(others.chain(new)).join(" ")).filter(|ports| !ports.is_empty()));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_edit_that_would_end_dhcp_is_refused_unless_it_sets_an_address() {
        let live = Interface { name: "vmbr0".into(), fields: json!({"method": "dhcp", "method6": "manual"}) };
        assert!(refuse_loss_of_dhcp(&live, &Value::Null).is_err());
        assert!(refuse_loss_of_dhcp(&live, &Value::object([("address", "192.0.2.1/24".into())])).is_ok());
    }
}
