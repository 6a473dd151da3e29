//! Authentication realms. No directory is contacted, so a sync finds nobody.

use serde_json::Value;

use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, Kind, Param, TEXT, int, one_of, opt, parse_props, print_props, props, req};
use crate::section::{self, EDIT, Section, SectionType, Sections, locked, text, with};
use crate::{ApiError, Release, Result, State, Version, fail, task};

const LOCK: &str = "file-domains_cfg";
const ONE: &str = "/access/domains/{realm}";
const ID: &[Param] = &[req("realm", Kind::Pattern(r"[A-Za-z][\w.-]+")).max_length(32)];
const SYNC: &[Param] = &[
    opt("enable-new", BOOL),
    opt("full", BOOL),
    opt("purge", BOOL),
    opt("remove-vanished", Kind::Pattern("((acl|properties|entry);)*(acl|properties|entry)|none")),
    opt("scope", one_of(&["users", "groups", "both"])),
];
const FIXED: &[Param] = &[opt("username-claim", TEXT)];
const KEYS: &[Param] = &[
    opt("acr-values", TEXT),
    opt("audiences", TEXT).since_release(Release::V9_2),
    opt("autocreate", BOOL),
    opt("base_dn", TEXT),
    opt("bind_dn", TEXT),
    opt("capath", TEXT),
    opt("case-sensitive", BOOL),
    opt("cert", TEXT),
    opt("certkey", TEXT),
    opt("client-id", TEXT),
    opt("client-key", TEXT),
    opt("comment", TEXT).max_length(4096),
    opt("default", BOOL),
    opt("domain", Kind::Pattern(r"\S+")),
    opt("filter", TEXT),
    opt("group_classes", TEXT),
    opt("group_dn", TEXT),
    opt("group_filter", TEXT),
    opt("group_name_attr", TEXT),
    opt("groups-autocreate", BOOL),
    opt("groups-claim", TEXT),
    opt("groups-overwrite", BOOL),
    opt("issuer-url", TEXT),
    opt("mode", one_of(&["ldap", "ldaps", "ldap+starttls"])),
    opt("port", int(1, 65535)),
    opt("prompt", TEXT),
    opt("query-userinfo", BOOL),
    opt("scopes", TEXT),
    opt("secure", BOOL),
    opt("server1", TEXT),
    opt("server2", TEXT),
    opt("sslversion", one_of(&["tlsv1", "tlsv1_1", "tlsv1_2", "tlsv1_3"])),
    opt("sync-defaults-options", props(SYNC)),
    opt("sync_attributes", Kind::Pattern(r"\w+=[^,]+(,\s*\w+=[^,]+)*")),
    opt("user_attr", Kind::Pattern(r"\S{2,}")),
    opt("user_classes", TEXT),
    opt("verify", BOOL),
];
const EXTRAS: &[Param] = &[opt("password", TEXT), opt("check-connection", BOOL)];

pub fn built_in() -> Sections {
    let realm = |(name, comment): (&str, &str)| {
        (
            name.to_owned(),
            Section::from_iter([("type".to_owned(), name.into()), ("comment".to_owned(), comment.into())]),
        )
    };
    [("pam", "Linux PAM standard authentication"), ("pve", "Proxmox VE authentication server")].map(realm).into()
}

fn section_type(name: &str) -> SectionType {
    let (name, required, optional) = match name {
        "ldap" => (
            "ldap",
            "server1 base_dn user_attr",
            "server2 bind_dn password port secure sslversion default comment verify capath cert certkey filter \
             sync_attributes user_classes group_dn group_name_attr group_filter group_classes sync-defaults-options \
             mode case-sensitive",
        ),
        "ad" => (
            "ad",
            "server1 domain",
            "server2 bind_dn password port secure sslversion default comment verify capath cert certkey filter \
             sync_attributes user_classes group_dn group_name_attr group_filter group_classes sync-defaults-options \
             mode case-sensitive base_dn user_attr",
        ),
        "openid" => (
            "openid",
            "issuer-url client-id",
            "client-key autocreate username-claim groups-claim groups-autocreate groups-overwrite prompt scopes \
             acr-values audiences default comment query-userinfo",
        ),
        _ => ("pve", "", "default comment"),
    };
    SectionType { name, required, optional, fixed: "username-claim" }
}

pub fn routes(router: &mut Router) {
    let allocate = Perm::All("/access/realm", &["Realm.Allocate"]);
    router.get("/access/domains", Perm::World).run(|state, _| {
        let row = |(id, realm): (&String, &Section)| {
            let mut shown = realm.clone();
            shown.retain(|key, _| ["type", "comment", "default"].contains(&key.as_str()));
            with(&shown, [("realm", id.as_str().into())])
        };
        Ok(state.access.realms.iter().map(row).collect::<Value>())
    });
    router
        .get(ONE, Perm::Any("/access/realm", &["Realm.Allocate", "Sys.Audit"]))
        .params(ID)
        .run(|state, call| Ok(with(find(state, call)?, [("digest", section::digest(&state.access.realms).into())])));
    let creation = [ID, KEYS, FIXED, EXTRAS, &[req("type", one_of(&["ad", "ldap", "openid"]))]].concat();
    router.post("/access/domains", allocate).params(&creation).run_async(locked(
        LOCK,
        "add auth server failed: ",
        create,
    ));
    let edit = router.put(ONE, allocate).params(&[ID, KEYS, EXTRAS, EDIT].concat());
    edit.run_async(locked(LOCK, "update auth server failed: ", update));
    router.delete(ONE, allocate).params(ID).run_async(locked(LOCK, "delete auth server failed: ", |state, call| {
        let id = call.params.text("realm");
        state.datacenter.secrets.remove(&password_name(call));
        let Some(_) = state.access.realms.remove(id) else { fail!("authentication domain '{id}' does not exist") };
        Ok(())
    }));
    let sync_route = router.post("/access/domains/{realm}/sync", super::users::MODIFY);
    sync_route.params(ID).params(SYNC).params(&[opt("dry-run", BOOL)]).run(sync);
}

fn find<'a>(state: &'a State, call: &Call) -> Result<&'a Section> {
    let id = call.params.text("realm");
    state.access.realms.get(id).ok_or_else(|| ApiError::failed(format!("domain '{id}' does not exist")))
}

fn password_name(call: &Call) -> String {
    format!("realm/{}/password", call.params.text("realm"))
}

fn create(state: &mut State, call: &Call) -> Result<()> {
    if find(state, call).is_ok() {
        fail!("domain '{}' already exists", call.params.text("realm"));
    }
    let values = section::values(&call.params, &[KEYS, FIXED].concat());
    save(state, call, section_type(call.params.text("type")).create(values)?);
    Ok(())
}

fn update(state: &mut State, call: &Call) -> Result<()> {
    section::check_digest(call, &section::digest(&state.access.realms))?;
    let (old, values) = (find(state, call)?, section::values(&call.params, KEYS));
    save(state, call, section_type(text(old, "type")).update(old, values, &call.params.list("delete"))?);
    Ok(())
}

/// Only one realm can be the default.
fn save(state: &mut State, call: &Call, mut realm: Section) {
    if let Some(options) = realm.get_mut("sync-defaults-options") {
        *options = reprinted_sync_options(options.as_str().unwrap_or_default()).into();
    }
    if let Some(password) = call.params.get("password") {
        state.datacenter.secrets.insert(password_name(call), password.into());
    } else if call.params.list("delete").contains(&"password") {
        state.datacenter.secrets.remove(&password_name(call));
    }
    if call.params.flag("default") {
        state.access.realms.values_mut().for_each(|other| drop(other.remove("default")));
    }
    state.access.realms.insert(call.params.text("realm").to_owned(), realm);
    section::reread(state.access.realms.values_mut());
}

/// The older `full` and `purge` give way to `remove-vanished`.
fn reprinted_sync_options(text: &str) -> String {
    let mut options = parse_props(props(SYNC), text, Version::V9).unwrap_or_default();
    let older = [("full", "entry;properties"), ("purge", "acl")].into_iter();
    let vanished = Vec::from_iter(older.filter_map(|(key, meaning)| (options.remove(key)? == "1").then_some(meaning)));
    if !vanished.is_empty() {
        options.entry("remove-vanished".to_owned()).or_insert(vanished.join(";"));
    }
    print_props(props(SYNC), &options)
}

fn sync(state: &mut State, call: &Call) -> Result<String> {
    let realm = find(state, call).map_err(|_| ApiError::param("realm", "Realm does not exist."))?;
    if !matches!(text(realm, "type"), "ldap" | "ad") {
        fail!("Cannot sync realm type '{}'! Only LDAP/AD realms can be synced.", text(realm, "type"));
    }
    if call.params.get("scope").is_none() && !text(realm, "sync-defaults-options").contains("scope=") {
        return Err(ApiError::param("scope", "Not passed as parameter and not defined in realm default sync options."));
    }
    let kind = if call.params.flag("dry-run") { "auth-realm-sync-test" } else { "auth-realm-sync" };
    Ok(task::spawn(state, call, kind, call.params.text("realm"), |task| async move { task.work().await }))
}
