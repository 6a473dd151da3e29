//! Turning one list of rules into another, while the firewall reads it and other people may write to it.

use pve::{Error, Method, Params, Refusal};
use serde_json::Value as Json;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices};
use tfplug::Value;

use super::{RULE, read, with_group_apart};
use crate::engine::Target;
use crate::table::{self, Keys};

/// A rule in a form that can be compared.
type Settings = Vec<(String, String)>;

fn rule_in(row: &Json) -> Value {
    table::read(RULE, &Keys::from_json(row), &Value::Null)
}

async fn read_rules(target: &Target<'_>) -> pve::Result<Vec<Value>> {
    Ok(read(target).await?.iter().map(rule_in).collect())
}

fn params_of(rule: &Value) -> Settings {
    let mut keys: Keys = table::edits(RULE, &Value::Null, rule)
        .into_iter()
        .filter_map(|edit| Some((edit.place.key, edit.text?)))
        .collect();
    keys.set("enable", if rule.get("enabled").is_true() { "1" } else { "0" });
    keys.put("macro", keys.get("macro").map(str::to_lowercase));
    if let Some(group) = keys.remove("group") {
        keys.set("type", "group");
        keys.set("action", group.to_lowercase());
    }
    keys.iter().map(|(key, text)| (key.to_owned(), text.to_owned())).collect()
}

fn is_same(left: &Value, right: &Value) -> bool {
    params_of(left) == params_of(right) || table::agree(RULE, left, right)
}

fn disabled(rule: &Value) -> Value {
    let mut rule = rule.clone();
    rule.set("enabled", false);
    rule
}

/// Whether the rules are what a create leaves when it is killed: the last few, of which some are not in force yet.
pub async fn is_unfinished(target: &Target<'_>, wanted: &[Value]) -> pve::Result<bool> {
    let live = read_rules(target).await?;
    let Some(missing) = wanted.len().checked_sub(live.len()) else { return Ok(false) };
    let pairs = || live.iter().zip(&wanted[missing..]);
    let is_complete = missing == 0 && pairs().all(|(live, wanted)| is_same(live, wanted));
    Ok(!is_complete && pairs().all(|(live, wanted)| is_same(live, wanted) || is_same(live, &disabled(wanted))))
}

/// Inserts before it deletes, so the rules that stay are there and in order throughout.
pub async fn write_rules(target: &Target<'_>, wanted: &[Value]) -> pve::Result<()> {
    let mut list = List { target, rules: read_rules(target).await? };
    let [old, new] = [&list.rules[..], wanted].map(|rules| Vec::from_iter(rules.iter().map(params_of)));
    let (mut position, mut surplus) = (0, Vec::new());
    for (tag, old, new) in capture_diff_slices(Algorithm::Myers, &old, &new).iter().map(DiffOp::as_tag_tuple) {
        position += old.len();
        if tag == DiffTag::Equal {
            continue;
        }
        surplus.extend(position - old.len()..position);
        if position == 0 {
            list.prepend(&wanted[new.clone()]).await?;
        } else {
            for (place, index) in (position..).zip(new.clone()) {
                list.insert(&wanted[index], place).await.map_err(|error| naming_rule(index, error))?;
            }
        }
        position += new.len();
    }
    if list.rules.len() > old.len() && read(target).await?.len() != list.rules.len() {
        return Err(overtaken());
    }
    // From the end, so that the others keep their positions.
    for position in surplus.into_iter().rev() {
        list.send(Method::Delete, position, Params::new(), position).await?;
    }
    Ok(())
}

/// Proxmox names the parameter that it refused, and cannot know which block that came from.
fn naming_rule(index: usize, error: Error) -> Error {
    match error.parameter_errors() {
        [] => error,
        _ => Error::Invalid(format!("Proxmox refused rule[{index}]. {error}")),
    }
}

fn overtaken() -> Error {
    let problem = "Someone else is changing these rules, so the work was stopped, and new rules may be missing or \
                   disabled. Plan again";
    Error::Invalid(problem.into())
}

struct List<'a> {
    target: &'a Target<'a>,
    /// What Proxmox holds, unless someone else has written.
    rules: Vec<Value>,
}

impl List<'_> {
    /// Writes to a position, if the rule at `landmark` shows that nothing above it has come or gone. That one rule comes
    /// with the digest of the whole list.
    async fn send(&self, method: Method, position: usize, params: Params, landmark: usize) -> pve::Result<()> {
        let found = with_group_apart(self.target.client.get(self.target.path.join(landmark), ()).await?);
        if !is_same(&rule_in(&found), &self.rules[landmark]) {
            return Err(overtaken());
        }
        let params = params.with_opt("digest", found["digest"].as_str());
        let sent = self.target.send(method, &self.target.path.join(position), params).await;
        sent.map_err(|error| if error.is(Refusal::StaleDigest) { overtaken() } else { error })
    }

    /// Proxmox puts a new rule at the top.
    async fn add(&mut self, rule: Value) -> pve::Result<()> {
        let params: Params = params_of(&rule).into_iter().filter(|(key, _)| key != "macro").collect();
        self.target
            .send(Method::Post, &self.target.path, params.with_opt("macro", rule.get("macro").as_text()))
            .await?;
        self.rules.insert(0, rule);
        Ok(())
    }

    /// Puts the rule at a position in force, if it is to be.
    async fn enable(&mut self, rule: &Value, position: usize) -> pve::Result<()> {
        if rule.get("enabled").is_true() {
            self.send(Method::Put, position, Params::new().with("enable", true), position).await?;
            self.rules[position] = rule.clone();
        }
        Ok(())
    }

    /// The rule stays disabled until it is in its place.
    async fn insert(&mut self, rule: &Value, position: usize) -> pve::Result<()> {
        self.add(disabled(rule)).await?;
        self.send(Method::Put, 0, Params::new().with("moveto", (position + 1).to_string()), position).await?;
        self.rules[..=position].rotate_left(1);
        self.enable(rule, position).await
    }

    /// Adds the list's first rules, from the last one up. None is in force before an earlier one that could overrule it.
    async fn prepend(&mut self, rules: &[Value]) -> pve::Result<()> {
        let verdict = |rule: &Value| rule.get("security_group").as_text().is_none().then(|| rule.get("action").clone());
        let agrees_with_the_first = |rule: &&Value| verdict(rule).is_some() && verdict(rule) == verdict(&rules[0]);
        let unopposed = rules.iter().take_while(agrees_with_the_first).count().max(1);
        for (index, rule) in rules.iter().enumerate().rev() {
            let rule = if index < unopposed { rule.clone() } else { disabled(rule) };
            self.add(rule).await.map_err(|error| naming_rule(index, error))?;
        }
        for (index, rule) in rules.iter().enumerate().skip(unopposed) {
            self.enable(rule, index).await?;
        }
        Ok(())
    }
}
