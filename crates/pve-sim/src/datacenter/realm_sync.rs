//! Scheduled syncs of a realm. None of them ever runs.

use serde_json::Value;

use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, Param, TEXT, formats, one_of, opt, req};
use crate::section::{self, SectionType, locked, with};
use crate::{ApiError, fail};

const LOCK: &str = "file-jobs_cfg";
const ID: Param = req("id", formats::CONFIG_ID);
const KEYS: &[Param] = &[
    req("schedule", TEXT),
    opt("comment", TEXT),
    opt("enable-new", BOOL),
    opt("enabled", BOOL),
    opt("remove-vanished", TEXT),
    opt("scope", one_of(&["users", "groups", "both"])),
];
const REALM: Param = opt("realm", TEXT);
const JOB: SectionType = SectionType {
    name: "realm-sync",
    required: "schedule realm scope",
    optional: "comment enable-new enabled remove-vanished",
    fixed: "realm",
};

pub fn routes(router: &mut Router) {
    let (one, audit) = ("/cluster/jobs/realm-sync/{id}", Perm::All("/", &["Sys.Audit"]));
    let modify = Perm::All("/access/groups", &["User.Modify"]);
    router.get("/cluster/jobs/realm-sync", audit).run(|state, _| {
        Ok(state
            .datacenter
            .sync_jobs
            .iter()
            .map(|(id, job)| with(job, [("id", id.as_str().into())]))
            .collect::<Value>())
    });
    router.get(one, audit).run(|state, call| {
        state.datacenter.sync_jobs.get(call.params.text("id")).cloned().ok_or_else(|| missing(call))
    });
    router.post(one, modify).params(KEYS).params(&[ID, REALM]).run_async(locked(LOCK, "", |state, call| {
        let (id, realm) = (call.params.text("id"), call.params.text("realm"));
        if state.datacenter.sync_jobs.contains_key(id) {
            fail!("Job '{id}' already exists");
        }
        if state.access.realms.get(realm).is_none_or(|realm| realm["type"] != "ldap" && realm["type"] != "ad") {
            fail!("Only LDAP/AD realms can be synced.");
        }
        state
            .datacenter
            .sync_jobs
            .insert(id.to_owned(), JOB.create(section::values(&call.params, &[KEYS, &[REALM]].concat()))?);
        Ok(())
    }));
    router.put(one, modify).params(KEYS).params(&[ID, section::EDIT[0]]).run_async(locked(LOCK, "", |state, call| {
        let job = state.datacenter.sync_jobs.get_mut(call.params.text("id")).ok_or_else(|| missing(call))?;
        *job = JOB.update(job, section::values(&call.params, KEYS), &call.params.list("delete"))?;
        Ok(())
    }));
    router.delete(one, Perm::All("/", &["Sys.Modify"])).run_async(locked(LOCK, "", |state, call| {
        state.datacenter.sync_jobs.remove(call.params.text("id")).map(drop).ok_or_else(|| missing(call))
    }));
}

fn missing(call: &Call) -> ApiError {
    ApiError::param("id", format!("No such job '{}'", call.params.text("id")))
}
