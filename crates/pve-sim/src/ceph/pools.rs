//! Ceph's pools. An erasure-coded one is really two, `<name>-data` and `<name>-metadata`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::monitor::Pool;
use super::{AUDIT, installed};
use crate::api::{Call, Params, Perm, Router};
use crate::schema::{
    BOOL, Kind, NUMBER, Param, Props, TEXT, formats, int, int_from, one_of, opt, parse_props, parse_size, props, req,
};
use crate::storage::{StorageConfig, StorageKind};
use crate::task::{self, Task};
use crate::{ApiError, Result, State, fail};

const NAME: Param = req("name", Kind::Pattern(r"[^:/\s]+"));
const SETTINGS: &[Param] = &[
    opt("application", one_of(&["rbd", "cephfs", "rgw"])),
    opt("crush_rule", TEXT),
    opt("min_size", int(1, 7)),
    opt("pg_autoscale_mode", one_of(&["on", "off", "warn"])),
    opt("pg_num", int(1, 32768)),
    opt("pg_num_min", Kind::Int { min: None, max: Some(32768) }),
    opt("size", int(1, 7)),
    opt("target_size", Kind::Pattern(r"\d+(\.\d+)?[KMGT]?")),
    opt("target_size_ratio", NUMBER),
];
const DEFAULTS: [(&str, &str); 5] =
    [("application", "rbd"), ("min_size", "2"), ("pg_autoscale_mode", "warn"), ("pg_num", "128"), ("size", "3")];
const ERASURE: Kind = props(&[
    req("k", int_from(2)),
    req("m", int_from(1)),
    opt("device-class", TEXT),
    opt("failure-domain", TEXT),
    opt("profile", TEXT),
]);

type Settings = BTreeMap<&'static str, String>;

pub fn routes(router: &mut Router) {
    let (all, one) = ("/nodes/{node}/ceph/pool", "/nodes/{node}/ceph/pool/{name}");
    let modify = Perm::All("/", &["Sys.Modify"]);
    router.get(all, AUDIT).run(list);
    router.get("/nodes/{node}/ceph/pool/{name}/status", AUDIT).params(&[opt("verbose", BOOL)]).run(read);
    let creation = [NAME, opt("add_storages", BOOL), opt("erasure-coding", ERASURE)];
    router.post(all, modify).params(SETTINGS).params(&creation).run(create);
    router.put(one, modify).params(SETTINGS).params(&[NAME]).run(update);
    let removal = [opt("force", BOOL), opt("remove_ecprofile", BOOL), opt("remove_storages", BOOL)];
    router.delete(one, modify).params(&removal).run(delete);
}

fn describe(pool: &Pool, extra: Value) -> Value {
    let held = |key: &str| pool.settings.get(key).cloned().unwrap_or_default();
    let same = ["size", "min_size", "pg_num", "pg_num_min", "crush_rule", "pg_autoscale_mode", "target_size_ratio"];
    let fields = same.map(|key| (key, held(key))).into_iter().chain([("target_size", held("target_size_bytes"))]);
    let extra = extra.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value.clone()));
    fields.chain(extra).collect()
}

fn list(state: &mut State, _: &Call) -> Result<Value> {
    let ceph = installed(state)?;
    let row = |(name, pool): (&String, &Pool)| {
        let rule = pool.settings.get("crush_rule").and_then(Value::as_str);
        let applications: Value = pool.application.iter().map(|application| (application, json!({}))).collect();
        let extra = json!({
            "pool": pool.id, "pool_name": name, "application_metadata": applications,
            "type": if pool.erasure_profile.is_some() { "erasure" } else { "replicated" },
            "crush_rule": ceph.rules.iter().position(|known| Some(known.as_str()) == rule), "crush_rule_name": rule,
        });
        describe(pool, extra)
    };
    Ok(ceph.pools.iter().map(row).collect())
}

fn read(state: &mut State, call: &Call) -> Result<Value> {
    let name = call.params.text("name");
    let pool = installed(state)?.pool(name)?;
    let mut extra = json!({"id": pool.id, "name": name, "pgp_num": pool.settings.get("pg_num"), "hashpspool": true});
    if call.params.flag("verbose") {
        extra["application_list"] = json!(Vec::from_iter(&pool.application));
    }
    Ok(describe(pool, extra))
}

fn requested(params: &Params) -> Settings {
    let setting = |param: &Param| match (param.name, params.get(param.name)?) {
        ("target_size", size) => Some(("target_size_bytes", parse_size(size)?.to_string())),
        (key, text) => Some((key, text.to_owned())),
    };
    SETTINGS.iter().filter_map(setting).collect()
}

/// Sets one by one, and goes on after a refusal. `size` comes first, as it resets `min_size`.
fn apply(task: &Task, name: &str, mut settings: Settings) -> Result<()> {
    let (held, is_erasure) = task
        .cluster
        .with(|state| state.ceph.pool(name).map(|pool| (pool.settings.clone(), pool.erasure_profile.is_some())))?;
    settings.retain(|key, _| !(is_erasure && matches!(*key, "size" | "crush_rule")));
    let mut refused = Vec::new();
    for (key, text) in settings.remove_entry("size").into_iter().chain(settings) {
        if held.get(key).is_some_and(|value| value.to_string().trim_matches('"') == text) {
            task.log(format!("skipping '{key}', did not change"));
            continue;
        }
        task.log(format!("pool {name}: applying {key} = {text}"));
        if let Err(why) = task.cluster.with(|state| state.ceph.set(name, key, &text)) {
            task.log(format!("error with 'osd pool set': mon_cmd failed - {why}"));
            refused.push(key);
        }
    }
    refused.sort_unstable();
    if refused.is_empty() { Ok(()) } else { fail!("Could not set: {}", refused.join(", ")) }
}

fn make(task: &Task, name: &str, settings: Settings, erasure_profile: Option<String>) -> Result<()> {
    let pg_num = settings.get("pg_num").and_then(|text| text.parse().ok()).unwrap_or_default();
    task.cluster.state().ceph.create(name, pg_num, erasure_profile);
    apply(task, name, settings)
}

fn create(state: &mut State, call: &Call) -> Result<String> {
    state.nodes.check_quorum()?;
    let (name, ceph) = (call.params.text("name").to_owned(), installed(state)?);
    let erasure = call.params.get("erasure-coding").and_then(|text| parse_props(ERASURE, text, state.version).ok());
    let profile = erasure.as_ref().and_then(|erasure| erasure.get("profile"));
    if let Some(profile) = profile.filter(|profile| !ceph.profiles.contains_key(*profile)) {
        fail!("Erasure code profile '{profile}' does not exist.");
    }
    let adds_storage = call.params.bool("add_storages").unwrap_or(erasure.is_some());
    if adds_storage {
        state.access.check(&call.caller, "/storage", &["Datastore.Allocate"])?;
        formats::storage_id(&name).map_err(ApiError::failed)?;
    }
    let mut settings: Settings = DEFAULTS.map(|(key, text)| (key, text.to_owned())).into();
    settings.extend(requested(&call.params));
    Ok(task::spawn(state, call, "cephcreatepool", name.clone(), move |task| async move {
        task.work().await?;
        let mut storage = StorageConfig::new(&name, StorageKind::Rbd);
        if let Some(erasure) = erasure {
            storage.options.insert("data-pool".to_owned(), make_data_pool(&task, &name, &erasure, &settings)?);
            storage.options.insert("pool".to_owned(), format!("{name}-metadata"));
            settings.insert("pg_num", "32".to_owned());
        }
        make(&task, storage.option("pool"), settings, None)?;
        let storages = &mut task.cluster.state().storage.configs;
        if adds_storage && storages.contains_key(&name) {
            fail!("adding PVE storage for ceph pool '{name}' failed: storage ID '{name}' already defined");
        }
        storages.extend(adds_storage.then_some((name, storage)));
        Ok(())
    }))
}

fn make_data_pool(task: &Task, name: &str, erasure: &Props, settings: &Settings) -> Result<String> {
    let profile = erasure.get("profile").cloned().unwrap_or_else(|| format!("pve_ec_{name}"));
    let chunks = |key: &str| erasure.get(key).and_then(|count| count.parse().ok()).unwrap_or(1);
    task.cluster.state().ceph.profiles.entry(profile.clone()).or_insert((chunks("k"), chunks("m")));
    let (pool, mut settings) = (format!("{name}-data"), settings.clone());
    settings.remove("min_size");
    make(task, &pool, settings, Some(profile)).map(|()| pool)
}

fn update(state: &mut State, call: &Call) -> Result<String> {
    installed(state)?;
    let (name, settings) = (call.params.text("name").to_owned(), requested(&call.params));
    Ok(task::spawn(state, call, "cephsetpool", name.clone(), |task| async move {
        task.work().await?;
        apply(&task, &name, settings)
    }))
}

fn delete(state: &mut State, call: &Call) -> Result<String> {
    installed(state)?;
    if call.params.flag("remove_storages") {
        state.access.check(&call.caller, "/storage", &["Datastore.Allocate"])?;
    }
    let params = call.params.clone();
    Ok(task::spawn(state, call, "cephdestroypool", call.params.text("name"), |task| async move {
        task.work().await?;
        task.cluster.with(|state| destroy(state, &task.node, &params))
    }))
}

fn destroy(state: &mut State, node: &str, params: &Params) -> Result<()> {
    let State { ceph, storage, .. } = state;
    let name = params.text("name");
    let uses_pool = |config: &&StorageConfig| {
        config.kind == StorageKind::Rbd && [config.option("pool"), config.option("data-pool")].contains(&name)
    };
    let users: Vec<StorageConfig> = storage.configs.values().filter(uses_pool).cloned().collect();
    for user in users.iter().filter(|_| !params.flag("force")) {
        if !ceph.pools.contains_key(user.option("pool")) {
            fail!("rbd error: rbd: error opening pool '{}': (2) No such file or directory", user.option("pool"));
        }
        if storage.list(node, &user.id).next().is_some() {
            fail!("ceph pool '{name}' still in use by storage '{}'", user.id);
        }
    }
    if let Some(profile) = ceph.pool(name)?.erasure_profile.clone() {
        ceph.rules.retain(|rule| rule != name);
        ceph.profiles.retain(|known, _| *known != profile || params.bool("remove_ecprofile") == Some(false));
    }
    ceph.pools.remove(name);
    for user in users.iter().filter(|user| params.flag("remove_storages") && user.option("monhost").is_empty()) {
        crate::storage::remove(state, &user.id);
    }
    Ok(())
}
