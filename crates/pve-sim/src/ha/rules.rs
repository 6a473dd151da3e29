//! HA rules. Each is checked by itself, and not against the others.

use super::{AUDIT, COMMENT, LOCK, MODIFY, NODES, describe, listing};
use crate::Version::V9;
use crate::api::{Call, Router};
use crate::schema::{BOOL, Kind, Param, formats, one_of, opt, req, split_list};
use crate::section::{self, EDIT, Section, SectionType, Sections, locked, text};
use crate::{ApiError, Result, State, fail};

const ALL: &str = "/cluster/ha/rules";
const ONE: &str = "/cluster/ha/rules/{rule}";
const TYPES: Kind = one_of(&["node-affinity", "resource-affinity"]);
const ID: &[Param] = &[req("rule", formats::CONFIG_ID)];
const KEYS: &[Param] = &[
    COMMENT,
    opt("affinity", one_of(&["positive", "negative"])),
    opt("disable", BOOL),
    opt("nodes", NODES),
    opt("resources", Kind::Pattern(r"(vm|ct):\d+(,(vm|ct):\d+)*")),
    opt("strict", BOOL),
];

pub fn routes(router: &mut Router) {
    router
        .get(ALL, AUDIT)
        .since(V9)
        .params(&[opt("type", TYPES)])
        .run(|state, call| Ok(listing(&state.ha.rules, "rule", call)));
    router.get(ONE, AUDIT).since(V9).params(ID).run(|state, call| {
        let id = call.params.text("rule");
        let Some(rule) = state.ha.rules.get(id) else { fail!("no such ha rule '{id}'") };
        Ok(describe(&state.ha.rules, "rule", id, rule))
    });
    let write = [ID, KEYS, &[req("type", TYPES)]].concat();
    router.post(ALL, MODIFY).since(V9).params(&write).run_async(locked(LOCK, "create ha rule failed: ", create));
    let edit = router.put(ONE, MODIFY).since(V9).params(&write).params(EDIT);
    edit.run_async(locked(LOCK, "update HA rules failed: ", update));
    router.delete(ONE, MODIFY).since(V9).params(ID).run_async(locked(
        LOCK,
        "delete ha rule failed: ",
        |state, call| {
            state.ha.rules.remove(call.params.text("rule"));
            renumber(&mut state.ha.rules);
            Ok(())
        },
    ));
}

fn section_type(name: &str) -> SectionType {
    let (name, required, optional) = match name {
        "node-affinity" => ("node-affinity", "resources nodes", "strict disable comment"),
        _ => ("resource-affinity", "resources affinity", "disable comment"),
    };
    SectionType { name, required, optional, fixed: "" }
}

fn create(state: &mut State, call: &Call) -> Result<()> {
    let id = call.params.text("rule");
    if state.ha.rules.contains_key(id) {
        fail!("HA rule '{id}' already defined");
    }
    store(state, id, section_type(call.params.text("type")).create(section::values(&call.params, KEYS))?)
}

fn update(state: &mut State, call: &Call) -> Result<()> {
    let id = call.params.text("rule");
    section::check_digest(call, &section::digest(&state.ha.rules))?;
    let Some(old) = state.ha.rules.get(id) else { fail!("HA rule '{id}' does not exist") };
    if state.ha.steering.rule_updates_need_resources && call.params.get("resources").is_none() {
        fail!("Can't use an undefined value as a HASH reference");
    }
    let values = section::values(&call.params, KEYS);
    store(state, id, section_type(text(old, "type")).update(old, values, &call.params.list("delete"))?)
}

fn store(state: &mut State, id: &str, mut rule: Section) -> Result<()> {
    let resources: Vec<&str> = split_list(text(&rule, "resources")).collect();
    let unmanaged: Vec<&str> = resources.iter().copied().filter(|sid| !state.ha.resources.contains_key(*sid)).collect();
    if !unmanaged.is_empty() {
        fail!("cannot use unmanaged resource(s) {}.", unmanaged.join(", "));
    }
    let nodes = split_list(text(&rule, "nodes")).filter_map(|node| node.split(':').next());
    let unknown: Vec<&str> = nodes.filter(|node| state.nodes.get(node).is_err()).collect();
    if !unknown.is_empty() {
        fail!("cannot use non-existent node(s) {}.", unknown.join(", "));
    }
    if rule.contains_key("affinity") && resources.len() < 2 {
        return Err(ApiError::param("resources", "rule is ineffective as there are less than two resources"));
    }
    let order = state.ha.rules.get(id).and_then(|old| old.get("order").cloned());
    rule.insert("order".to_owned(), order.unwrap_or((state.ha.rules.len() + 1).into()));
    state.ha.rules.insert(id.to_owned(), rule);
    Ok(())
}

/// A rule's `order` is its place in the file, so a deletion leaves no gap.
pub fn renumber(rules: &mut Sections) {
    let mut rules: Vec<_> = rules.values_mut().collect();
    rules.sort_by_key(|rule| rule.get("order").and_then(serde_json::Value::as_u64));
    for (index, rule) in rules.into_iter().enumerate() {
        rule.insert("order".to_owned(), (index + 1).into());
    }
}
