//! HA groups, which Proxmox VE 9 has turned into rules.

use super::{AUDIT, COMMENT, LOCK, MODIFY, NODES, describe, listing};
use crate::api::{Call, Router};
use crate::schema::{BOOL, Param, formats, one_of, opt, req};
use crate::section::{self, EDIT, SectionType, Sections, locked, text};
use crate::{Result, State, Version, fail};

const ONE: &str = "/cluster/ha/groups/{group}";
const ID: &[Param] = &[req("group", formats::CONFIG_ID)];
const KEYS: &[Param] = &[COMMENT, opt("nodes", NODES), opt("nofailback", BOOL), opt("restricted", BOOL)];
const GROUP: SectionType =
    SectionType { name: "group", required: "nodes", optional: "comment nofailback restricted", fixed: "" };

pub fn routes(router: &mut Router) {
    router.get("/cluster/ha/groups", AUDIT).run(|state, call| Ok(listing(file(state, "index groups")?, "group", call)));
    router.get(ONE, AUDIT).params(ID).run(|state, call| {
        let (groups, id) = (file(state, "read group")?, call.params.text("group"));
        let Some(group) = groups.get(id) else { fail!("no such ha group '{id}'") };
        Ok(describe(groups, "group", id, group))
    });
    let creation = [ID, KEYS, &[opt("type", one_of(&["group"]))]].concat();
    router.post("/cluster/ha/groups", MODIFY).params(&creation).run_async(locked(LOCK, "", create));
    router.put(ONE, MODIFY).params(&[ID, KEYS, EDIT].concat()).run_async(locked(LOCK, "", update));
    router.delete(ONE, MODIFY).params(ID).run_async(locked(LOCK, "", delete));
}

fn file<'a>(state: &'a mut State, action: &str) -> Result<&'a mut Sections> {
    if state.version >= Version::V9 {
        fail!("cannot {action}: ha groups have been migrated to rules");
    }
    Ok(&mut state.ha.groups)
}

fn create(state: &mut State, call: &Call) -> Result<()> {
    let (groups, id) = (file(state, "create group")?, call.params.text("group"));
    if groups.contains_key(id) {
        fail!("create group failed: ha group ID '{id}' already defined");
    }
    groups.insert(id.to_owned(), GROUP.create(section::values(&call.params, KEYS))?);
    section::reread(groups.values_mut());
    Ok(())
}

fn update(state: &mut State, call: &Call) -> Result<()> {
    let (groups, id) = (file(state, "update group")?, call.params.text("group"));
    section::check_digest(call, &section::digest(groups))?;
    let Some(group) = groups.get_mut(id) else { fail!("update group failed: no such ha group '{id}'") };
    *group = GROUP.update(group, section::values(&call.params, KEYS), &call.params.list("delete"))?;
    section::reread(state.ha.groups.values_mut());
    Ok(())
}

fn delete(state: &mut State, call: &Call) -> Result<()> {
    let id = call.params.text("group");
    if let Some((sid, _)) = state.ha.resources.iter().find(|(_, resource)| text(resource, "group") == id) {
        fail!("delete group failed: ha group is used by service '{sid}'");
    }
    file(state, "delete group")?.remove(id);
    Ok(())
}
