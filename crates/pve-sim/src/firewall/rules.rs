//! Rules, which only their positions tell apart. A new one always goes to the top.

use serde_json::Value;

use super::options::LOG_LEVEL;
use super::traffic::{self, ADDRESSES, DESTINATION_PORTS, ICMP_TYPE, PROTOCOL, SOURCE_PORTS};
use super::{COMMENT, DIGEST, Level, amend, file, with_digest};
use crate::api::{Call, Router};
use crate::schema::{Kind, Param, TEXT, formats, int_from, matches, one_of, opt, req};
use crate::section::{self, Section, text, with};
use crate::{ApiError, Result, State, fail};

const TYPE: Kind = one_of(&["in", "out", "forward", "group"]);
const ACTION: Kind = Kind::Pattern("[A-Za-z][A-Za-z0-9_-]+");
const KEYS: &[Param] = &[
    COMMENT,
    opt("action", ACTION).max_length(20),
    opt("dest", ADDRESSES).max_length(512),
    opt("dport", DESTINATION_PORTS),
    opt("enable", int_from(0)),
    opt("icmp-type", ICMP_TYPE),
    opt("iface", Kind::Format(crate::network::interface_name)),
    opt("log", LOG_LEVEL),
    opt("macro", TEXT).max_length(128),
    opt("proto", PROTOCOL),
    opt("source", ADDRESSES).max_length(512),
    opt("sport", SOURCE_PORTS),
    opt("type", TYPE),
];

pub fn routes(router: &mut Router, level: Level, tail: &str) {
    let (all, one, (audit, modify)) = (level.path(tail), level.path(&format!("{tail}/{{pos}}")), level.permissions());
    let position = [req("pos", int_from(0))];
    router.get(all, audit).run(|state, call| Ok(numbered(rules(state, call)?)));
    router.get(one, audit).params(&position).run(|state, call| {
        let rules = rules(state, call)?;
        let mut rule = with(&rules[index(rules, call)?], [("digest", section::digest(&&rules[..]).into())]);
        // Proxmox echoes the part of the path, which is text.
        rule["pos"] = call.params.text("pos").into();
        Ok(rule)
    });
    let creation = [req("type", TYPE), req("action", ACTION), opt("pos", int_from(0)), DIGEST];
    router.post(all, modify).params(KEYS).params(&creation).run(|state, call| {
        let mut rule = Section::from_iter([("enable".to_owned(), 0.into())]);
        amend(&mut rule, call, KEYS);
        verify(state, call, &mut rule)?;
        rules(state, call)?.insert(0, rule);
        Ok(())
    });
    let change = [opt("moveto", int_from(0)), opt("delete", Kind::List(formats::config_id)), DIGEST];
    router.put(one, modify).params(KEYS).params(&position).params(&change).run(update);
    router.delete(one, modify).params(&position).params(&[DIGEST]).run(|state, call| {
        state.nodes.check_quorum()?;
        let rules = rules(state, call)?;
        rules.remove(index(rules, call)?);
        Ok(())
    });
}

fn rules<'a>(state: &'a mut State, call: &Call) -> Result<&'a mut Vec<Section>> {
    let file = file(state, call);
    let Some(name) = call.params.get("group") else { return Ok(&mut file.rules) };
    let Some(group) = file.groups.get_mut(name) else { fail!("no such security group '{name}'") };
    Ok(&mut group.entries)
}

fn numbered(rules: &[Section]) -> Vec<Value> {
    let mut rows = with_digest(rules);
    rows.iter_mut().enumerate().for_each(|(position, row)| row["pos"] = position.into());
    rows
}

fn index(rules: &[Section], call: &Call) -> Result<usize> {
    section::check_digest(call, &section::digest(&rules))?;
    match call.params.number("pos") {
        Some(position) if position < rules.len() => Ok(position),
        _ => fail!("no rule at position {}", call.params.text("pos")),
    }
}

/// `moveto` counts positions as they were before the move.
fn update(state: &mut State, call: &Call) -> Result<()> {
    state.nodes.check_quorum()?;
    let mut all = rules(state, call)?.clone();
    let position = index(&all, call)?;
    match call.params.number::<usize>("moveto").filter(|target| *target != position) {
        Some(target) => {
            let rule = all.remove(position);
            all.insert((target - usize::from(target > position)).min(all.len()), rule);
        }
        None => {
            amend(&mut all[position], call, KEYS);
            verify(state, call, &mut all[position])?;
        }
    }
    *rules(state, call)? = all;
    Ok(())
}

fn verify(state: &mut State, call: &Call, rule: &mut Section) -> Result<()> {
    state.nodes.check_quorum()?;
    let refuse = |key: &str, problem: String| Err(ApiError::param(key, problem));
    let [kind, action, interface] = ["type", "action", "iface"].map(|key| text(rule, key));
    let (is_in_group, is_of_guest) = (call.params.get("group").is_some(), call.params.get("vmid").is_some());
    match kind {
        "group" if is_in_group => return refuse("type", "security groups not allowed".into()),
        "in" | "out" if call.params.get("vnet").is_some() => {
            return refuse("type", format!("invalid rule type '{kind}' for rule_env 'vnet'"));
        }
        "forward" if is_of_guest => return refuse("type", "invalid rule type 'forward' for rule_env 'vm'".into()),
        "forward" if action == "REJECT" => {
            return refuse("action", "cannot define REJECT rules on forward chain".into());
        }
        "in" | "out" | "forward" if !matches("ACCEPT|DROP|REJECT", action) => {
            return refuse("action", format!("unknown action '{action}'"));
        }
        _ if is_in_group && !interface.is_empty() => {
            return refuse("type", "parameter -i not allowed for this rule type".into());
        }
        _ if is_of_guest && !matches(r"(net\d+)?", interface) => {
            return refuse("iface", r"value does not match the regex pattern 'net\d+'".into());
        }
        _ => {}
    }
    traffic::settle(state, call, rule)?;
    if rule["type"] == "group" {
        rule.retain(|key, _| section::has("type action enable iface comment", key));
    }
    Ok(())
}
