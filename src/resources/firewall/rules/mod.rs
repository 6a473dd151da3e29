//! Lists of rules, and security groups. Only its position names a rule, and each edit shifts the others.

mod writing;

use async_trait::async_trait;
use pve::Error;
use serde_json::{Value as Json, json};
use tfplug::{Diagnostic, Diagnostics, Value};

use self::writing::{is_unfinished, write_rules};
use super::lists;
use super::options::LOG_LEVEL;
use super::scope::{self, PRIVILEGES, by_guest};
use crate::engine::{Draft, Hooks, Object, SETTABLE_ID, Target, Write};
use crate::table::kind::{AnyCase, Flag, Int, Line, OneOf, Text};
use crate::table::text::Note;
use crate::table::{self, Attr, Slots, Spec, block, derived, identifier, key};

#[rustfmt::skip]
const RULE: &[Attr] = &[
    key("type", &OneOf(&["in", "out", "forward"]), "type", "The direction of the traffic.").never_null(),
    key("action", &OneOf(&["ACCEPT", "DROP", "REJECT"]), "action", "What happens to a packet that matches.").never_null(),
    key("security_group", &AnyCase(&Text), "group", "In place of `type` and `action`: a security group whose rules apply at this position.").or(""),
    key("enabled", &Flag, "enable", "Whether the rule is in force.").or("1").implied("0"),
    key("source", &Line, "source", "The source to match: addresses, a range, an alias, or `+` and the name of an IP set.").or(""),
    key("dest", &Line, "dest", "The destination to match: addresses, a range, an alias, or `+` and the name of an IP set.").or(""),
    key("proto", &Line, "proto", "The protocol, such as `tcp`.").or(""),
    key("sport", &Line, "sport", "Source ports, such as `80,8000:8080`.").or(""),
    key("dport", &Line, "dport", "Destination ports.").or(""),
    key("macro", &AnyCase(&Text), "macro", "A named protocol and ports, such as `SSH`.").or(""),
    key("iface", &Line, "iface", "The interface. For a guest, a card such as `net0`.").or(""),
    key("log", &LOG_LEVEL, "log", "The log level for packets that match.").or(""),
    key("comment", &Note::UNICODE, "comment", "A note.").or(""),
    derived("pos", &Int::ANY, "The rule's position, counted from 0."),
];
pub const RULES_BLOCK: Attr =
    block("rule", Slots::Listed("rules"), RULE, "A rule. Rules are tried in the order of their blocks.");

const TABLE: &[Attr] = &[SETTABLE_ID, scope::NODE_NAME, scope::VM_ID, scope::CONTAINER_ID, RULES_BLOCK];

const SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_firewall_rules"],
    doc: "All the firewall rules of the cluster, of a node or of a guest. Use at most one such resource for each.",
    attrs: TABLE,
    import_id: Some("vm/pve1/100"),
    privileges: PRIVILEGES,
};

pub static RULES: Object = Object::settings(
    SPEC,
    "firewall rules of",
    by_guest!(path "rules" "/nodes/{node_name}/firewall/rules|/cluster/firewall/"),
)
.imported_as(by_guest!(id "" "node/{node_name}|cluster"))
.filed_under(&scope::GUEST)
.hooks(&Rules);

const fn ignored(attr: Attr) -> Attr {
    Attr { doc: "Has no effect.", replace: table::Replace::Never, ..attr }
        .deprecated("A security group belongs to the cluster. Leave this out.")
}

#[rustfmt::skip]
const GROUP_TABLE: &[Attr] = &[
    SETTABLE_ID,
    identifier("name", &lists::NAME, "The name of the group, of at most 18 characters."),
    key("comment", &Note::UNICODE, "comment", "A note.").or(""),
    RULES_BLOCK, ignored(scope::NODE_NAME), ignored(scope::VM_ID), ignored(scope::CONTAINER_ID),
];

const GROUP_SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_cluster_firewall_security_group"],
    doc: "A named list of rules, which other lists can include.",
    attrs: GROUP_TABLE,
    import_id: Some("web"),
    privileges: "`Sys.Modify` and `Sys.Audit` on `/`.",
};

pub static SECURITY_GROUP: Object =
    Object::member(GROUP_SPEC, "security group", "/cluster/firewall/groups/{name}", "group")
        .in_lower_case()
        .hooks(&Group);

/// Proxmox files the use of a group as a rule whose action is the group's name.
fn with_group_apart(mut rule: Json) -> Json {
    if rule["type"] == "group" {
        (rule["group"], rule["type"]) = (rule["action"].take(), Json::Null);
    }
    rule
}

async fn read(target: &Target<'_>) -> pve::Result<Vec<Json>> {
    Ok(target.client.get::<Vec<Json>>(&target.path, ()).await?.into_iter().map(with_group_apart).collect())
}

fn number(object: &mut Value) {
    let rules = object.get_mut("rule").map(Value::items_mut).unwrap_or_default();
    rules.iter_mut().zip(0_i64..).for_each(|(rule, position)| rule.set("pos", position));
}

fn validate_rules(config: &Value, diagnostics: &mut Diagnostics) {
    for (index, rule) in config.get("rule").items().iter().enumerate().filter(|(_, rule)| !rule.has_unknown()) {
        let has = |name: &str| rule.get(name).as_text().is_some();
        let is_complete = has("security_group") || (has("type") && has("action"));
        if !is_complete {
            let error = Diagnostic::error(
                format!("rule[{index}] is incomplete"),
                "Set `type` and `action`, or `security_group`.",
            );
            diagnostics.push(error.at(tfplug::Path::from("rule").index(index)));
        }
    }
}

pub struct Rules;

#[async_trait]
impl Hooks for Rules {
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        scope::validate(config, true, diagnostics);
        validate_rules(config, diagnostics);
    }

    fn plan(&self, draft: &mut Draft<'_>) {
        number(draft.planned);
        let is_of_a_guest = !draft.planned.get("vm_id").or(draft.planned.get("container_id")).is_null();
        if !draft.prior.is_null() && !is_of_a_guest && draft.planned.get("node_name") != draft.prior.get("node_name") {
            draft.requires_replace.push("node_name".into());
        }
    }

    fn id(&self, _: &Object, value: &Value) -> Option<String> {
        scope::checksum_id("rule", value, "rules")
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        Ok(Some(json!({"rules": read(target).await?})))
    }

    fn decode(&self, _: &Json, _: &Value, state: &mut Value) {
        number(state);
    }

    async fn update(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let wanted = write.target.value.get("rule").items();
        let has_found_rules = write.prior.is_null() && write.live.get("rules").is_some() && !write.is_repeated;
        if has_found_rules && !is_unfinished(&write.target, wanted).await? {
            return Err(Error::Invalid(
                "There are rules already, which were left as they are. Import them, or remove them".into(),
            ));
        }
        if write.changes("rule") { write_rules(&write.target, wanted).await } else { Ok(()) }
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        write_rules(target, &[]).await
    }
}

struct Group;

#[async_trait]
impl Hooks for Group {
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate_rules(config, diagnostics);
    }

    fn plan(&self, draft: &mut Draft<'_>) {
        number(draft.planned);
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let Some(group) = lists::find(target, "group").await? else { return Ok(None) };
        Ok(Some(json!({"comment": group["comment"], "rules": read(target).await?})))
    }

    fn decode(&self, _: &Json, _: &Value, state: &mut Value) {
        number(state);
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        write.withhold("rules");
        write.create().await?;
        write_rules(&write.target, write.target.value.get("rule").items()).await
    }

    async fn update(&self, write: &mut Write<'_>) -> pve::Result<()> {
        lists::write_comment(write, "group").await?;
        if write.changes("rule") {
            write_rules(&write.target, write.target.value.get("rule").items()).await
        } else {
            Ok(())
        }
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        write_rules(target, &[]).await?;
        target.delete().await
    }
}
