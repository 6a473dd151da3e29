//! ACME accounts and DNS plugins.

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value as Json, json};
use tfplug::{Type, Value};

use super::MODIFY;
use crate::context::ServedDataSource;
use crate::engine::{Hooks, Lookup, Object, Target, Write, both_names};
use crate::table::kind::{CONFIG_ID, Flag, Int, Text, WORD_LIST};
use crate::table::{Attr, Kind, Pairs, Slots, Spec, Syntax, block, derived, identifier, key, local, shown, write_only};

const ROOT_ONLY: &str = "A login as `root@pam`. Proxmox takes no API token for this.";
const BINDING: &str = "A credential for a certificate authority that requires external account binding (EAB).";

#[rustfmt::skip]
const ACCOUNT_TABLE: &[Attr] = &[
    local("name", &CONFIG_ID, "The name of the account.").also_computed().or("default").replaces(),
    key("contact", &Addresses, "contact", "The contact email addresses, separated by commas.").required(),
    key("directory", &Text, "directory", "The URL of the authority's ACME directory. By default, that of Let's Encrypt.").history().replaces_when_recorded(),
    key("tos", &Text, "tos", "The URL of the terms of service. Setting it accepts those terms.").history(),
    key("eab_kid", &Text, "eab-kid", BINDING).sensitive().unreadable().history().replaces_when_recorded(),
    key("eab_hmac_key", &Text, "eab-hmac-key", BINDING).sensitive().unreadable().history().replaces_when_recorded(),
    shown("location", &Text, "location", "The account's URL at the authority."),
    shown("created_at", &Text, "created", "When the account was registered."),
];

const ACCOUNT_SPEC: Spec = Spec {
    names: both_names!("acme_account"),
    doc: "An account with a certificate authority.",
    attrs: ACCOUNT_TABLE,
    import_id: Some("default"),
    privileges: ROOT_ONLY,
};

pub static ACCOUNT: Object =
    Object::member(ACCOUNT_SPEC, "ACME account", "/cluster/acme/account/{name}", "name").hooks(&Account);

struct Addresses;

impl Kind for Addresses {
    fn decode(&self, text: &str) -> Option<Value> {
        Some(text.replace("mailto:", "").into())
    }

    fn canonical(&self, text: String) -> String {
        WORD_LIST.canonical(text)
    }
}

struct Account;

#[async_trait]
impl Hooks for Account {
    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let flatten = |live: Json| {
            let own = &live["account"];
            json!({
                "contact": own["contact"], "created": own["createdAt"], "status": own["status"],
                "directory": live["directory"], "location": live["location"], "tos": live["tos"],
            })
        };
        Ok(target.fetch().await?.map(flatten))
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let terms = write.withhold("tos");
        write.wanted.put("tos_url", terms);
        write.create().await
    }
}

const DATA: Pairs = Pairs(&Text, '=', '\n');

#[rustfmt::skip]
const PLUGIN_TABLE: &[Attr] = &[
    identifier("plugin", &CONFIG_ID, "The name of the plugin."),
    key("api", &Text, "api", "The DNS provider, by its name in acme.sh, such as `cf`.").required(),
    key("data", &DATA, "data", "The DNS provider's settings and credentials."),
    write_only::secret("data_wo", &DATA),
    write_only::version("data_wo_version", "Change this to send `data_wo` again."),
    key("validation_delay", &Int::within(0, 172_800), "validation-delay", "Seconds to wait for a new DNS record to spread before it is checked.").also_computed().or_implied("30"),
    key("disable", &Flag, "disable", "Turn the plugin off.").implied("0").quiet(),
    derived("digest", &Text, "A checksum of all plugins' settings. Setting it has no effect.").also_computed(),
];

const PLUGIN_SPEC: Spec = Spec {
    names: both_names!("acme_dns_plugin"),
    doc: "A way to answer an ACME challenge through DNS.",
    attrs: PLUGIN_TABLE,
    import_id: Some("cloudflare"),
    privileges: MODIFY,
};

pub static PLUGIN: Object = Object::member(PLUGIN_SPEC, "ACME plugin", "/cluster/acme/plugins/{plugin}", "id")
    .listed_as("plugin")
    .of_type("dns")
    .varying(&["digest"])
    .with_digest()
    .hooks(&Plugin);

struct Plugin;

impl Hooks for Plugin {
    fn decode(&self, live: &Json, _: &Value, state: &mut Value) {
        state.set("digest", live["digest"].as_str());
    }

    /// Proxmox takes the data in base64, and gives it back plain.
    fn encode(&self, Write { live, wanted, .. }: &mut Write<'_>) {
        if let Some(data) = wanted.get("data").filter(|data| live.get("data") != Some(data)) {
            wanted.set("data", STANDARD.encode(data));
        }
    }
}

#[rustfmt::skip]
const REGISTRATION: &[Attr] = &[
    shown("contact", &WORD_LIST, "contact", "The account's contact addresses."),
    shown("created_at", &Text, "created", "When the account was registered."),
    shown("status", &Text, "status", "The account's status, such as `valid`."),
];

pub fn data_sources() -> Vec<ServedDataSource> {
    let kind = [shown("type", &Text, "type", "The kind of plugin: `dns` or `standalone`.")];
    let registration =
        block("account", Slots::Always, REGISTRATION, "The account as the certificate authority has recorded it.")
            .written_as(Syntax::Object)
            .computed();
    [
        Lookup::twin(&ACCOUNT, "One ACME account.").with(&[registration]),
        Lookup::list(&ACCOUNT, both_names!("acme_accounts"), "Every ACME account.", "None.").column(
            "accounts",
            "name",
            Type::Set,
            "The name of each account.",
        ),
        Lookup::one(&PLUGIN, both_names!("acme_plugin"), "One ACME plugin.", MODIFY).with(&kind),
        Lookup::list(&PLUGIN, both_names!("acme_plugins"), "Every ACME plugin.", MODIFY)
            .of_any_type()
            .rows_with(&kind)
            .never_null(&["api"])
            .entries("plugins", Syntax::List, "The plugins."),
    ]
    .map(Lookup::serve)
    .into()
}
