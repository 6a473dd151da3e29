//! What IP sets and security groups share: one call creates and renames them, and only an empty one can go.

use std::collections::BTreeMap;

use serde_json::json;

use super::{COMMENT, DIGEST, File, Level, List, file, with_digest, writable};
use crate::api::{Call, Router};
use crate::schema::{BOOL, Kind, opt, req};
use crate::section::Section;
use crate::{ApiError, Result, State, fail, stored};

pub const NAME: Kind = Kind::Pattern("[A-Za-z][A-Za-z0-9_-]+");

#[derive(Clone, Copy)]
pub struct Family {
    tail: &'static str,
    id_key: &'static str,
    noun: &'static str,
    longest: usize,
    of: fn(&mut File) -> &mut BTreeMap<String, List>,
}

pub const IP_SETS: Family =
    Family { tail: "ipset", id_key: "name", noun: "IPSet", longest: 64, of: |file| &mut file.ip_sets };
pub const GROUPS: Family =
    Family { tail: "groups", id_key: "group", noun: "Security group", longest: 18, of: |file| &mut file.groups };

pub fn routes(router: &mut Router, level: Level, family: Family) {
    let (Family { tail, id_key, .. }, (audit, modify)) = (family, level.permissions());
    router.get(level.path(tail), audit).run(move |state, call| {
        let row = |list: &List| {
            let comment = (!list.comment.is_empty()).then(|| ("comment".to_owned(), json!(list.comment)));
            Section::from_iter(comment.into_iter().chain([(id_key.to_owned(), json!(list.name))]))
        };
        Ok(with_digest(&(family.of)(file(state, call)).values().map(row).collect::<Vec<_>>()))
    });
    let keys = [req(id_key, NAME).max_length(family.longest), opt("rename", NAME), COMMENT, DIGEST];
    router.post(level.path(tail), modify).params(&keys).run(move |state, call| family.save(state, call));
    let force = Vec::from_iter((tail == "ipset").then_some(opt("force", BOOL)));
    let removal = router.delete(level.path(&format!("{tail}/{{{id_key}}}")), modify);
    removal.params(&force).run(move |state, call| family.delete(state, call));
}

impl Family {
    fn save(self, state: &mut State, call: &Call) -> Result<()> {
        let (lists, name, noun) = ((self.of)(writable(state, call)?), call.params.text(self.id_key), self.noun);
        let refuse = |problem| Err(ApiError::param(self.id_key, problem));
        let (key, old_key) = (name.to_lowercase(), call.params.get("rename").map(str::to_lowercase));
        let mut list = match &old_key {
            Some(old) if !lists.contains_key(old) => return refuse(format!("{noun} '{old}' does not exist")),
            Some(old) if *old != key && lists.contains_key(&key) => {
                return refuse(format!("{noun} '{name}' does already exist"));
            }
            Some(old) => lists.remove(old).unwrap_or_default(),
            None if lists.contains_key(&key) => return refuse(format!("{noun} '{name}' already exists")),
            None => List::default(),
        };
        list.name = key.clone();
        list.comment =
            call.params.get("comment").map_or(list.comment, |text| stored::firewall_comment(text).to_owned());
        lists.insert(key, list);
        Ok(())
    }

    fn delete(self, state: &mut State, call: &Call) -> Result<()> {
        let (lists, name) = ((self.of)(writable(state, call)?), call.params.text(self.id_key));
        match lists.get(name) {
            None if self.tail == "ipset" => fail!("no such IPSet '{name}'"),
            None => fail!("no such security group '{name}'"),
            Some(list) if !list.entries.is_empty() && !call.params.flag("force") => {
                fail!("{} '{name}' is not empty", self.noun)
            }
            Some(_) => lists.remove(name),
        };
        Ok(())
    }
}
