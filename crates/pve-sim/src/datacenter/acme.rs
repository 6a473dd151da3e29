//! ACME accounts and challenge plugins. No authority is contacted: the simulator plays each one.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, Kind, Param, TEXT, formats, int, one_of, opt, req};
use crate::section::{self, EDIT, Section, SectionType, Sections, locked, text, with};
use crate::{ApiError, Result, State, fail, task};

const LOCK: &str = "file-priv_acme_plugins_cfg";
const ACCOUNT: &str = "/cluster/acme/account/{name}";
const PLUGIN: &str = "/cluster/acme/plugins/{id}";
const DEFAULT_DIRECTORY: &str = "https://acme-v02.api.letsencrypt.org/directory";
const REGISTRATION: &[Param] = &[
    req("contact", Kind::List(formats::email)),
    opt("directory", Kind::Pattern("https?://.*")),
    opt("eab-hmac-key", TEXT).requires("eab-kid"),
    opt("eab-kid", TEXT).requires("eab-hmac-key"),
    opt("name", formats::CONFIG_ID),
    opt("tos_url", TEXT),
];
const ID: &[Param] = &[req("id", formats::CONFIG_ID)];
const PLUGIN_TYPES: Kind = one_of(&["dns", "standalone"]);
const PLUGIN_KEYS: &[Param] = &[
    opt("api", Kind::Pattern("[a-z0-9_]+")),
    opt("data", TEXT),
    opt("disable", BOOL),
    opt("nodes", Kind::List(formats::node)),
    opt("validation-delay", int(0, 172_800)),
];

#[derive(Default)]
pub struct Acme {
    accounts: BTreeMap<String, Value>,
    plugins: Sections,
}

impl Acme {
    pub fn has_account(&self, name: &str) -> bool {
        self.accounts.contains_key(name)
    }

    pub fn has_plugin(&self, id: &str) -> bool {
        self.plugins().contains_key(id)
    }

    /// `standalone` is always among them.
    fn plugins(&self) -> Sections {
        let mut plugins = self.plugins.clone();
        plugins.insert("standalone".to_owned(), Section::from_iter([("type".to_owned(), "standalone".into())]));
        plugins
    }

    fn describe_plugin(&self, id: &str, plugin: &Section) -> Value {
        with(plugin, [("plugin", id.into()), ("digest", section::digest(&self.plugins).into())])
    }
}

pub fn routes(router: &mut Router) {
    router
        .get("/cluster/acme/account", Perm::User)
        .run(|state, _| Ok(state.datacenter.acme.accounts.keys().map(|name| json!({"name": name})).collect::<Value>()));
    router.post("/cluster/acme/account", Perm::Root).params(REGISTRATION).run(register);
    router.get(ACCOUNT, Perm::Root).run(|state, call| account(state, call).cloned());
    router.put(ACCOUNT, Perm::Root).params(&[opt("contact", Kind::List(formats::email))]).run(|state, call| {
        let mut changed = account(state, call)?.clone();
        if !call.params.list("contact").is_empty() {
            changed["account"]["contact"] = contacts(call);
        }
        Ok(store_account(state, call, "acmeupdate", Some(changed)))
    });
    router.delete(ACCOUNT, Perm::Root).run(|state, call| {
        account(state, call)?;
        Ok(store_account(state, call, "acmedeactivate", None))
    });

    let modify = Perm::All("/", &["Sys.Modify"]);
    router.get("/cluster/acme/plugins", modify).params(&[opt("type", PLUGIN_TYPES)]).run(list_plugins);
    router.get(PLUGIN, modify).params(ID).run(|state, call| {
        let (acme, id) = (&state.datacenter.acme, call.params.text("id"));
        let plugin = acme.plugins().get(id).map(|plugin| acme.describe_plugin(id, plugin));
        plugin.ok_or_else(|| ApiError::failed(format!("ACME plugin '{id}' not defined")))
    });
    let add = router.post("/cluster/acme/plugins", modify).params(ID).params(PLUGIN_KEYS);
    add.params(&[req("type", PLUGIN_TYPES)]).run_async(locked(LOCK, "", add_plugin));
    router.put(PLUGIN, modify).params(ID).params(EDIT).params(PLUGIN_KEYS).run_async(locked(LOCK, "", update_plugin));
    router.delete(PLUGIN, modify).params(ID).run_async(locked(LOCK, "", |state, call| {
        state.datacenter.acme.plugins.remove(call.params.text("id"));
        Ok(())
    }));
}

fn account_name(call: &Call) -> &str {
    call.params.get("name").unwrap_or("default")
}

fn account<'a>(state: &'a State, call: &Call) -> Result<&'a Value> {
    let name = account_name(call);
    let missing = || ApiError::param("name", format!("ACME account config file '{name}' does not exist."));
    state.datacenter.acme.accounts.get(name).ok_or_else(missing)
}

fn contacts(call: &Call) -> Value {
    call.params.list("contact").iter().map(|address| format!("mailto:{address}")).collect()
}

fn register(state: &mut State, call: &Call) -> Result<String> {
    let (name, directory) = (account_name(call), call.params.get("directory").unwrap_or(DEFAULT_DIRECTORY));
    if account(state, call).is_ok() {
        return Err(ApiError::param("name", format!("ACME account config file '{name}' already exists.")));
    }
    let created = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
    let mut account = json!({
        "account": {"contact": contacts(call), "createdAt": created, "status": "valid"},
        "directory": directory,
        "location": format!("{}/acct/{}", directory.trim_end_matches("/directory"), fastrand::u32(..)),
    });
    if let Some(terms) = call.params.get("tos_url") {
        account["tos"] = terms.into();
    }
    Ok(store_account(state, call, "acmeregister", Some(account)))
}

/// Starts the task that talks to the authority, and then writes or removes the account's file.
fn store_account(state: &mut State, call: &Call, kind: &str, account: Option<Value>) -> String {
    let name = account_name(call).to_owned();
    task::spawn(state, call, kind, "", |task| async move {
        let _lock = task.cluster.lock_cluster(&format!("acme-{name}")).await?;
        task.work().await?;
        task.cluster.with(|state| match account {
            Some(account) => state.datacenter.acme.accounts.insert(name, account),
            None => state.datacenter.acme.accounts.remove(&name),
        });
        Ok(())
    })
}

fn list_plugins(state: &mut State, call: &Call) -> Result<Value> {
    let (acme, mut plugins) = (&state.datacenter.acme, state.datacenter.acme.plugins());
    plugins.retain(|_, plugin| call.params.get("type").is_none_or(|kind| kind == text(plugin, "type")));
    Ok(plugins.iter().map(|(id, plugin)| acme.describe_plugin(id, plugin)).collect())
}

fn plugin_type(name: &str) -> SectionType {
    match name {
        "dns" => {
            SectionType { name: "dns", required: "api", optional: "data nodes disable validation-delay", fixed: "" }
        }
        _ => SectionType { name: "standalone", required: "", optional: "nodes disable", fixed: "" },
    }
}

/// `data` is sent in base 64, and returned as plain text.
fn decode_data(call: &Call, mut plugin: Section) -> Section {
    if let Some(data) = call.params.get("data").map(|data| data.trim_end_matches('=')).filter(|data| !data.is_empty()) {
        let bytes = BASE64_STANDARD_NO_PAD.decode(data).or_else(|_| BASE64_URL_SAFE_NO_PAD.decode(data));
        plugin.insert("data".to_owned(), String::from_utf8_lossy(&bytes.unwrap_or_default()).into());
    }
    plugin
}

fn add_plugin(state: &mut State, call: &Call) -> Result<()> {
    let id = call.params.text("id");
    if state.datacenter.acme.has_plugin(id) {
        fail!("ACME plugin ID '{id}' already exists");
    }
    let plugin = plugin_type(call.params.text("type")).create(section::values(&call.params, PLUGIN_KEYS))?;
    state.datacenter.acme.plugins.insert(id.to_owned(), decode_data(call, plugin));
    Ok(())
}

fn update_plugin(state: &mut State, call: &Call) -> Result<()> {
    let (acme, id) = (&mut state.datacenter.acme, call.params.text("id"));
    section::check_digest(call, &section::digest(&acme.plugins))?;
    let Some(old) = acme.plugins().remove(id) else { fail!("ACME plugin ID '{id}' does not exist") };
    let values = section::values(&call.params, PLUGIN_KEYS);
    let plugin = plugin_type(text(&old, "type")).update(&old, values, &call.params.list("delete"))?;
    acme.plugins.insert(id.to_owned(), decode_data(call, plugin));
    Ok(())
}
