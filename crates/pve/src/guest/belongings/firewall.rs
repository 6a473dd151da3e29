//! A guest's firewall file, which the API shows in four parts.

use serde_json::Value;

use super::{params_of, text};
use crate::{Guest, Params, Result};

#[derive(Debug, Default)]
pub struct Firewall {
    options: Value,
    aliases: Vec<Value>,
    /// Each set with its entries.
    ip_sets: Vec<(Value, Vec<Value>)>,
    rules: Vec<Value>,
}

const RULE_FACTS: &[&str] = &["pos", "ipversion", "errors"];

impl Firewall {
    pub async fn read(guest: &Guest) -> Result<Self> {
        let list = |tail| guest.client.get::<Vec<Value>>(guest.path(tail), ());
        let (options, aliases, sets, rules) = tokio::try_join!(
            guest.client.get(guest.path("firewall/options"), ()),
            list("firewall/aliases"),
            list("firewall/ipset"),
            list("firewall/rules")
        )?;
        let mut ip_sets = Vec::new();
        for set in sets {
            let entries = guest.client.get(guest.path("firewall/ipset").join(text(&set, "name")), ()).await?;
            ip_sets.push((set, entries));
        }
        Ok(Self { options, aliases, ip_sets, rules })
    }

    pub fn names(&self) -> Vec<String> {
        let settings = |row: &Value| {
            Vec::from_iter(params_of(row, RULE_FACTS).iter().map(|(key, text)| format!("{key}={text}"))).join(" ")
        };
        let options = Some(settings(&self.options)).filter(|options| !options.is_empty());
        let aliases = self
            .aliases
            .iter()
            .map(|alias| format!("the firewall alias {} ({})", text(alias, "name"), text(alias, "cidr")));
        let sets = self.ip_sets.iter().map(|(set, entries)| {
            let addresses = Vec::from_iter(entries.iter().map(|entry| text(entry, "cidr")));
            format!("the IP set {} ({})", text(set, "name"), addresses.join(" "))
        });
        let rules =
            self.rules.iter().map(|rule| format!("the firewall rule {} ({})", text(rule, "pos"), settings(rule)));
        options
            .map(|options| format!("the firewall options ({options})"))
            .into_iter()
            .chain(aliases)
            .chain(sets)
            .chain(rules)
            .collect()
    }

    /// Rules name aliases and sets, so those come first.
    pub async fn restore(&self, guest: &Guest) -> Result<()> {
        if self.names().is_empty() {
            return Ok(());
        }
        let (client, present) = (&guest.client, Self::read(guest).await?);
        for alias in &self.aliases {
            let path = guest.path("firewall/aliases");
            if present.aliases.iter().any(|other| other["name"] == alias["name"]) {
                client.put::<Value>(path.join(text(alias, "name")), params_of(alias, &["name", "ipversion"])).await?;
            } else {
                client.post::<Value>(path, params_of(alias, &["ipversion"])).await?;
            }
        }
        for (set, entries) in &self.ip_sets {
            let path = guest.path("firewall/ipset").join(text(set, "name"));
            if present.ip_sets.iter().any(|(other, _)| other["name"] == set["name"]) {
                client.delete::<Value>(&path, Params::new().with("force", true)).await?;
            }
            client.post::<Value>(guest.path("firewall/ipset"), params_of(set, &[])).await?;
            for entry in entries {
                client.post::<Value>(&path, params_of(entry, &["errors"])).await?;
            }
        }
        for _ in present.rules.iter().filter(|_| !self.rules.is_empty()) {
            client.delete::<Value>(guest.path("firewall/rules/0"), ()).await?;
        }
        // Proxmox puts each new rule at the top.
        for rule in self.rules.iter().rev() {
            client.post::<Value>(guest.path("firewall/rules"), params_of(rule, RULE_FACTS)).await?;
        }
        let (options, inherited) = (params_of(&self.options, &[]), params_of(&present.options, &[]));
        if !options.is_empty() {
            let surplus = Vec::from_iter(inherited.iter().map(|(key, _)| key).filter(|key| options.get(key).is_none()));
            let params = options.with_opt("delete", (!surplus.is_empty()).then(|| surplus.join(",")));
            client.put::<Value>(guest.path("firewall/options"), params).await?;
        }
        Ok(())
    }
}
