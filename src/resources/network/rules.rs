//! How the attributes of an interface bear on each other.
//!
//! Proxmox silently drops a setting that does not go with the others, which would show as a change in every plan.
//! Here such a setting is an error if the configuration wrote it, and else is planned to go.

use tfplug::{Diagnostic, Diagnostics, Value};

use super::tables::ALL_VLANS;
use super::text;
use crate::table::{self, Attr};

/// A plan that the rules may still amend.
pub struct Draft<'a> {
    pub attrs: &'static [Attr],
    pub config: &'a Value,
    pub prior: &'a Value,
    pub planned: &'a mut Value,
    pub diagnostics: &'a mut Diagnostics,
}

impl Draft<'_> {
    fn is_set(&self, object: &Value, name: &str) -> bool {
        table::find(self.attrs, name).is_some_and(|attr| attr.encode(object.get(name)).is_some())
    }

    fn refuse(&mut self, name: &str, detail: String) {
        self.diagnostics.push(Diagnostic::error(format!("Invalid value for {name}"), detail).at(name));
    }

    /// Proxmox keeps `name` only if the planned value of `decider` passes `test`.
    fn keep_only_if(&mut self, name: &str, decider: &str, test: impl Fn(&Value) -> bool, need: &str) {
        let decider = self.planned.get(decider);
        if decider.has_unknown() {
            if !self.is_set(self.config, name) && self.is_set(self.planned, name) {
                self.planned.set(name, Value::Unknown);
            }
        } else if !test(decider) {
            if self.is_set(self.config, name) {
                self.refuse(name, format!("Proxmox drops it without {need}. Set that, or leave {name} out."));
            } else if self.is_set(self.planned, name) {
                self.planned.set(name, Value::Null);
            }
        }
    }

    /// Settles an attribute that a VLAN cannot do without, and that its name may give.
    fn take_from_name(&mut self, name: &str, given: Option<Value>) {
        let interface = text(self.planned, "name").to_owned();
        let (written, is_written) = (self.config.get(name), self.is_set(self.config, name));
        match given {
            Some(given) if is_written && *written != given => {
                let detail = format!("The name {interface} says otherwise, and Proxmox goes by the name.");
                self.refuse(name, format!("{detail} Leave {name} out, or choose a name such as vlan_lab."));
            }
            Some(given) => self.planned.set(name, given),
            None if is_written || written.is_unknown() => {}
            None if self.is_set(self.prior, name) => self.planned.set(name, self.prior.get(name).clone()),
            None => {
                let detail =
                    format!("The name {interface} does not give it. Set it, or choose a name such as eno1.10.");
                self.diagnostics.push(Diagnostic::error(format!("This VLAN needs {name}"), detail).at("name"));
            }
        }
    }
}

pub fn gateways(draft: &mut Draft<'_>) {
    let is_set = |address: &Value| address.as_text().is_some();
    draft.keep_only_if("gateway6", "address6", is_set, "address6");
    // An interface that has only an IPv6 address has no IPv4 section to hold a gateway.
    if !is_set(draft.planned.get("address")) && draft.planned.get("address6").is_unknown() {
        draft.keep_only_if("gateway", "address6", is_set, "address");
    } else if is_set(draft.planned.get("address6")) || draft.planned.get("address6").is_unknown() {
        draft.keep_only_if("gateway", "address", is_set, "address");
    }
}

pub fn bridge(draft: &mut Draft<'_>) {
    if !draft.is_set(draft.planned, "vids") && !draft.planned.get("vids").is_unknown() {
        let is_written = draft.is_set(draft.config, "vids");
        draft.planned.set("vids", if is_written { text(draft.config, "vids") } else { ALL_VLANS });
    }
    draft.keep_only_if("vids", "vlan_aware", Value::is_true, "vlan_aware = true");
}

pub fn vlan(draft: &mut Draft<'_>) {
    let Some(name) = draft.planned.get("name").as_str().map(str::to_owned) else {
        for name in ["interface", "vlan"] {
            if !draft.is_set(draft.config, name) {
                draft.planned.set(name, Value::Unknown);
            }
        }
        return;
    };
    let (parent, tag) = parent_and_tag(&name);
    if tag.is_some_and(|tag| !(1..=4094).contains(&tag)) {
        draft.refuse("name", format!("The tag in {name} must be from 1 to 4094."));
    }
    draft.take_from_name("interface", parent.map(Value::from));
    draft.take_from_name("vlan", tag.map(Value::from));
}

/// What a VLAN's name gives.
fn parent_and_tag(name: &str) -> (Option<&str>, Option<i64>) {
    match name.rsplit_once('.') {
        Some((parent, tag)) => (Some(parent), tag.parse().ok()),
        None => (None, name.strip_prefix("vlan").and_then(|tag| tag.parse().ok())),
    }
}

pub fn bond(draft: &mut Draft<'_>) {
    let is_any_of = |modes: &'static [&str]| move |mode: &Value| modes.contains(&mode.as_str().unwrap_or_default());
    draft.keep_only_if("bond_primary", "bond_mode", is_any_of(&["active-backup"]), r#"bond_mode = "active-backup""#);
    let hashing = r#"bond_mode = "balance-xor" or "802.3ad""#;
    draft.keep_only_if("bond_xmit_hash_policy", "bond_mode", is_any_of(&["balance-xor", "802.3ad"]), hashing);
    let (primary, slaves) = (text(draft.planned, "bond_primary"), draft.planned.get("slaves"));
    let is_member = |slave: &Value| slave.as_str().is_none_or(|names| names.split(' ').any(|name| name == primary));
    if !primary.is_empty() && !slaves.is_unknown() && !slaves.items().iter().any(is_member) {
        draft.refuse("bond_primary", format!("It must be one of slaves, but is {primary:?}."));
    }
}

pub fn open_vswitch(draft: &mut Draft<'_>) {
    let is_own = |option: &str| ["tag=", "bond_mode=", "lacp="].iter().any(|start| option.starts_with(start));
    if text(draft.config, "options").split_whitespace().any(is_own) {
        draft.refuse(
            "options",
            "Proxmox takes `tag`, `bond_mode` and `lacp` out of it. Use `vlan` and `bond_mode`.".to_owned(),
        );
    }
    let is_numbered = |name: &str| name.strip_prefix("bond").is_some_and(|number| number.parse::<u32>().is_ok());
    let is_bond = table::find(draft.attrs, "slaves").is_some();
    if draft.planned.get("name").as_str().is_some_and(|name| is_bond && !is_numbered(name)) {
        draft.refuse("name", "Proxmox knows a bond only by a name such as bond1.".to_owned());
    }
}
