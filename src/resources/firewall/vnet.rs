//! The firewall between the guests of a VNet.

use async_trait::async_trait;
use serde_json::Value as Json;
use tfplug::{Diagnostic, Diagnostics, Path, Value};

use super::options::log_level;
use super::rules::{RULES_BLOCK, Rules};
use crate::engine::{Draft, Hooks, ID, Object, Target, Write};
use crate::table::kind::{OneOf, Text};
use crate::table::{Attr, Spec, identifier, key, toggle};

const PRIVILEGES: &str = "`SDN.Allocate` and `SDN.Audit` on the VNet.";
const VNET: Attr = identifier("vnet", &Text, "The VNet. An applier must have put it in force.");

#[rustfmt::skip]
const OPTIONS_TABLE: &[Attr] = &[
    ID, VNET,
    toggle("enabled", "enable", false, "Apply the VNet's rules. That takes `nftables` in the firewall of each node.").or("1"),
    key("forward_policy", &OneOf(&["ACCEPT", "DROP"]), "policy_forward", "What happens to traffic that no rule matches.").also_computed().or_implied("ACCEPT"),
    log_level("log_level_forward", "The log level for traffic that the policy stops.").also_computed(),
];

const OPTIONS_SPEC: Spec = Spec {
    names: &["proxmox_sdn_vnet_firewall"],
    doc: "The firewall's options for one VNet. A destroy puts Proxmox's defaults back.",
    attrs: OPTIONS_TABLE,
    import_id: Some("guests"),
    privileges: PRIVILEGES,
};

pub static OPTIONS: Object =
    Object::settings(OPTIONS_SPEC, "firewall options of", "/cluster/sdn/vnets/{vnet}/firewall/options")
        .with_digest()
        .resets_on_destroy()
        .hooks(&Options);

const RULES_SPEC: Spec = Spec {
    names: &["proxmox_sdn_vnet_firewall_rules"],
    doc: "All the firewall rules of one VNet. Their `type` is `forward`.",
    attrs: &[ID, VNET, RULES_BLOCK],
    import_id: Some("guests"),
    privileges: PRIVILEGES,
};

pub static RULES: Object =
    Object::settings(RULES_SPEC, "firewall rules of", "/cluster/sdn/vnets/{vnet}/firewall/rules").hooks(&VnetRules);

/// Only the list of VNets proves that one is gone.
async fn unless_gone(target: &Target<'_>, read: pve::Result<Option<Json>>) -> pve::Result<Option<Json>> {
    let Err(error) = read else { return read };
    let vnets: Vec<Json> = target.client.get(target.path_to("/cluster/sdn/vnets")?, ()).await?;
    let is_gone = error.status() == Some(500) && vnets.iter().all(|vnet| vnet["vnet"] != target.text("vnet"));
    if is_gone { Ok(None) } else { Err(error) }
}

struct Options;

#[async_trait]
impl Hooks for Options {
    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        unless_gone(target, target.fetch().await).await
    }
}

struct VnetRules;

#[async_trait]
impl Hooks for VnetRules {
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        Rules.validate(config, diagnostics);
        for (index, rule) in config.get("rule").items().iter().enumerate() {
            if matches!(rule.get("type").as_str(), Some("in" | "out")) {
                let error = Diagnostic::error(
                    format!("Invalid value for rule[{index}].type"),
                    "In a VNet, it must be `forward`.",
                );
                diagnostics.push(error.at(Path::from("rule").index(index)));
            }
        }
    }

    fn plan(&self, draft: &mut Draft<'_>) {
        Rules.plan(draft);
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        unless_gone(target, Rules.fetch(target).await).await
    }

    fn decode(&self, live: &Json, prior: &Value, state: &mut Value) {
        Rules.decode(live, prior, state);
    }

    async fn update(&self, write: &mut Write<'_>) -> pve::Result<()> {
        Rules.update(write).await
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        Rules.delete(target).await
    }
}
