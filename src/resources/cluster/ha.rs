//! High availability.

use async_trait::async_trait;
use pve::{Method, Params, Vmid};
use serde_json::Value as Json;
use tfplug::{Diagnostic, Type, Value};

use super::AUDIT;
use crate::context::ServedDataSource;
use crate::engine::{self, Draft, Hooks, ID, Lookup, Object, Target, both_names};
use crate::resources::guest::{FiledUnderGuest, PlannedPower};
use crate::table::kind::{CONFIG_ID, Flag, Int, OneOf, Pattern, Text, Words};
use crate::table::text::{Note, Remark};
use crate::table::{Attr, Pairs, Record, Spec, identifier, key, local, toggle};

const PRIVILEGES: &str = "`Sys.Console` and `Sys.Audit` on `/`.";
const COMMENT: Attr = key("comment", &Note::BYTES, "comment", "A note.");
const NODES: Attr = key(
    "nodes",
    &Pairs(&Int::within(0, 1000), ':', ','),
    "nodes",
    "A map from each node to its priority, or to null. Nodes with a higher priority are preferred.",
);
const SID: Pattern = Pattern(r"(vm|ct):\d+", "a kind of guest and its vmid, such as `vm:100` or `ct:200`");

#[rustfmt::skip]
const RESOURCE_TABLE: &[Attr] = &[
    ID, COMMENT,
    identifier("resource_id", &SID, "The guest."),
    key("type", &OneOf(&["vm", "ct"]), "type", "The kind of guest, which `resource_id` already says.").chosen().history(),
    key("state", &OneOf(&["started", "stopped", "disabled", "ignored", "enabled"]), "state", "The state to keep the guest in. It should agree with the guest's own `started`.").also_computed().or_implied("started"),
    key("group", &Text, "group", "The guest's HA group, on Proxmox VE 8."),
    key("max_restart", &Int::within(0, 10), "max_restart", "How often to try a start on one node.").implied("1"),
    key("max_relocate", &Int::within(0, 10), "max_relocate", "How many other nodes to try when the guest fails to start.").implied("1"),
    key("failback", &Flag, "failback", "Move the guest back when a preferred node returns.").implied("1").since(9, 0),
    key("auto_rebalance", &Flag, "auto-rebalance", "Let HA move the guest to even out the load.").implied("1").quiet().since(9, 2),
];

const RESOURCE_SPEC: Spec = Spec {
    names: both_names!("haresource"),
    doc: "Puts a guest in the care of the HA manager.",
    attrs: RESOURCE_TABLE,
    import_id: Some("vm:100"),
    privileges: PRIVILEGES,
};

pub static RESOURCE: Object =
    Object::member(RESOURCE_SPEC, "HA resource", "/cluster/ha/resources/{resource_id}", "sid")
        .with_digest()
        .filed_under(&FiledUnderGuest(vmid_of))
        .hooks(&Power);

fn vmid_of(resource: &Value) -> Option<Vmid> {
    resource.get("resource_id").as_str()?.split_once(':')?.1.parse().ok()
}

/// Proxmox writes each start and stop of the guest into `state`, so the guest's `started` is the same setting.
struct Power;

/// In the private data that is planned for a new HA resource: its id, if the plan knows it.
const ID_NOTE: &str = "planned id";

#[async_trait]
impl Hooks for Power {
    /// Proxmox would take the guest out of its rules, and delete a rule that is left empty.
    async fn delete_replaced(&self, target: &Target<'_>, successor: &Record) -> pve::Result<()> {
        let may_be_the_same = successor.notes.get(ID_NOTE).is_none_or(|id| id == target.text("resource_id"));
        if may_be_the_same && target.client.version().await?.at_least(9, 1) {
            return target.send(Method::Delete, &target.path, Params::new().with("purge", false)).await;
        }
        target.delete().await
    }

    fn plan(&self, draft: &mut Draft<'_>) {
        let sid = draft.planned.get("resource_id").as_str().unwrap_or_default().to_owned();
        if draft.prior.is_null() && !sid.is_empty() {
            draft.record.notes.insert(ID_NOTE.to_owned(), sid.clone());
        }
        let Some(started) = vmid_of(draft.planned).and_then(|vmid| draft.context.shared::<PlannedPower>().of(vmid))
        else {
            return;
        };
        // The default does not undo a stop that the guest's resource makes. An apply plans again and may not see that
        // resource, so this holds only where nothing else is left to apply.
        let mut unchanged = draft.planned.clone();
        unchanged.set("state", draft.prior.get("state").clone());
        let is_unsaid = draft.config.get("state").is_null() && !draft.record.owns("state");
        let follows_guest = matches!(draft.prior.get("state").as_str(), Some("started" | "stopped"));
        if !started && is_unsaid && follows_guest && unchanged == *draft.prior {
            *draft.planned = unchanged;
            return;
        }
        let (state, agreeing) = match (draft.planned.get("state").as_str(), started) {
            (Some(state @ ("started" | "enabled")), false) => (state, "stopped"),
            (Some(state @ ("stopped" | "disabled")), true) => (state, "started"),
            _ => return,
        };
        let detail = format!(
            "Its guest has `started = {started}`, and the HA manager will undo that. Set `state = \"{agreeing}\"`, or \
             change the guest's `started`."
        );
        draft.diagnostics.push(Diagnostic::warning(format!("HA is to keep {sid} {state}"), detail).at("state"));
    }

    /// A restart rewrites `enabled` as `started`, which means the same.
    fn decode(&self, _live: &Json, prior: &Value, state: &mut Value) {
        if (prior.get("state").as_str(), state.get("state").as_str()) == (Some("enabled"), Some("started")) {
            state.set("state", "enabled");
        }
    }
}

#[rustfmt::skip]
const GROUP_TABLE: &[Attr] = &[
    ID, COMMENT, NODES.required(),
    identifier("group", &CONFIG_ID, "The name of the group."),
    toggle("restricted", "restricted", false, "Never run the group's guests on nodes outside the group."),
    toggle("no_failback", "nofailback", false, "Leave a guest where it is when a preferred node returns."),
];

const GROUP_SPEC: Spec = Spec {
    names: both_names!("hagroup"),
    doc: "An HA group: the nodes on which its guests should run, on Proxmox VE 8.",
    attrs: GROUP_TABLE,
    import_id: Some("front"),
    privileges: PRIVILEGES,
};

pub static GROUP: Object = Object::member(GROUP_SPEC, "HA group", "/cluster/ha/groups/{group}", "group")
    .with_digest()
    .dropped_in(9, "Use `proxmox_harule` with `type = \"node-affinity\"`, and `state rm` this one.");

#[rustfmt::skip]
const RULE_TABLE: &[Attr] = &[
    ID, NODES,
    key("comment", &Remark, "comment", "A note."),
    identifier("rule", &CONFIG_ID, "The name of the rule."),
    key("type", &OneOf(&["node-affinity", "resource-affinity"]), "type", "Whether the rule ties guests to nodes or to each other.").required().replaces(),
    key("resources", &Words::set(&SID, ","), "resources", "The guests, which must be HA resources.").required(),
    toggle("strict", "strict", false, "Never run the guests on nodes other than `nodes`.").quiet(),
    key("affinity", &OneOf(&["positive", "negative"]), "affinity", "Whether the guests are kept together (`positive`) or apart (`negative`)."),
    toggle("disable", "disable", false, "Turn the rule off.").quiet(),
];

const RULE_SPEC: Spec = Spec {
    names: both_names!("harule"),
    doc: "A rule for where HA guests run, on Proxmox VE 9.",
    attrs: RULE_TABLE,
    import_id: Some("front"),
    privileges: PRIVILEGES,
};

pub static RULE: Object = Object::member(RULE_SPEC, "HA rule", "/cluster/ha/rules/{rule}", "rule")
    .with_digest()
    .always_sends(&["type", "resources"])
    .unescapes(&["comment"])
    .since(9, 0)
    .hooks(&Rule);

struct Rule;

impl Hooks for Rule {
    fn plan(&self, draft: &mut Draft<'_>) {
        if let Some(kind) = draft.config.get("type").as_str() {
            engine::at_least_one(draft, &[if kind == "node-affinity" { "nodes" } else { "affinity" }]);
        }
    }
}

pub fn data_sources() -> Vec<ServedDataSource> {
    let groups = Lookup::list(&GROUP, both_names!("hagroups"), "Every HA group, on Proxmox VE 8.", AUDIT)
        .id(ID, "hagroups")
        .column("group_ids", "group", Type::Set, "The name of each group.");
    let resources = Lookup::list(&RESOURCE, both_names!("haresources"), "Every HA resource.", AUDIT)
        .id(ID, "haresources:{type}|haresources")
        .filter(local("type", &OneOf(&["vm", "ct"]), "Only guests of this kind."))
        .column("resource_ids", "resource_id", Type::Set, "The id of each.");
    let twins = [Lookup::twin(&GROUP, "One HA group, on Proxmox VE 8."), Lookup::twin(&RESOURCE, "One HA resource.")];
    twins.into_iter().chain([groups, resources]).map(Lookup::serve).collect()
}
