//! A node's resolver, time zone, hosts file and notes.

use async_trait::async_trait;
use pve::{Method, Params};
use serde_json::{Value as Json, json};
use tfplug::{Diagnostic, Diagnostics, Type, Value};
use time::format_description::well_known::Rfc3339;
use time::{OffsetDateTime, UtcOffset};

use super::{MODIFY, NODE_NAME};
use crate::context::ServedDataSource;
use crate::engine::{Hooks, ID, Lookup, Object, SETTABLE_ID, Target, Write};
use crate::table::kind::{Line, Opaque, Pattern, Prose, Text, WORD_LIST, Words};
use crate::table::{Attr, Kind, Slots, Spec, Syntax, block, derived, key, shown};

#[rustfmt::skip]
const DNS_TABLE: &[Attr] = &[
    SETTABLE_ID, NODE_NAME,
    key("domain", &Line, "search", "The search domain.").required(),
    key("servers", &Words::ordered(&Text, ","), "servers", "Up to three name servers.").never_null(),
];

const DNS_SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_dns"],
    doc: "A node's name resolution. A destroy leaves it as it is.",
    attrs: DNS_TABLE,
    import_id: Some("pve1"),
    privileges: MODIFY,
};

pub static DNS: Object = Object::settings(DNS_SPEC, "resolver of", "/nodes/{node_name}/dns")
    .id("{node_name}_dns")
    .imported_as("{node_name}")
    .hooks(&Resolver);

const SERVER_KEYS: [&str; 3] = ["dns1", "dns2", "dns3"];

struct Resolver;

#[async_trait]
impl Hooks for Resolver {
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        if config.get("servers").items().len() > SERVER_KEYS.len() {
            diagnostics
                .push(Diagnostic::error("Invalid value for servers", "Proxmox keeps three at most.").at("servers"));
        }
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let servers = |live: &Json| SERVER_KEYS.iter().filter_map(|key| live.get(key).cloned()).collect::<Json>();
        Ok(target.fetch().await?.map(|live| json!({"search": live["search"], "servers": servers(&live)})))
    }

    /// Proxmox writes the file from the request alone.
    async fn update(&self, Write { target, wanted, .. }: &mut Write<'_>) -> pve::Result<()> {
        let servers: Params =
            SERVER_KEYS.into_iter().zip(wanted.get("servers").into_iter().flat_map(|all| all.split(','))).collect();
        target.send(Method::Put, &target.path, servers.with_opt("search", wanted.get("search"))).await
    }
}

#[rustfmt::skip]
const TIME_TABLE: &[Attr] = &[
    SETTABLE_ID, NODE_NAME,
    key("time_zone", &Text, "timezone", "The time zone, such as `Europe/Vienna`.").required(),
    derived("utc_time", &Text, "The node's time in UTC. In a resource, this is the time of the resource's last change."),
    derived("local_time", &Text, "The node's time in its own time zone. In a resource, this is the time of the resource's last change."),
];

const TIME_SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_time"],
    doc: "A node's time zone. A destroy leaves it as it is.",
    attrs: TIME_TABLE,
    import_id: Some("pve1"),
    privileges: MODIFY,
};

pub static TIME: Object = Object::settings(TIME_SPEC, "time zone of", "/nodes/{node_name}/time")
    .id("{node_name}_time")
    .imported_as("{node_name}")
    .varying(&["utc_time", "local_time"])
    .hooks(&Clock);

struct Clock;

impl Hooks for Clock {
    fn decode(&self, live: &Json, prior: &Value, state: &mut Value) {
        let [utc, local] = ["time", "localtime"].map(|key| pve::lenient::as_i64(&live[key]).unwrap_or_default());
        let at = |offset: i64| {
            let offset = UtcOffset::from_whole_seconds(offset.try_into().ok()?).ok()?;
            OffsetDateTime::from_unix_timestamp(utc).ok()?.checked_to_offset(offset)?.format(&Rfc3339).ok()
        };
        if prior.get("utc_time").as_text().is_none() {
            state.set("utc_time", at(0));
            state.set("local_time", at(local.saturating_sub(utc)));
        }
    }
}

const HOST_NAME: Pattern = Pattern("[.a-zA-Z0-9-]+", "a host name");

#[rustfmt::skip]
const ENTRY: &[Attr] = &[
    key("address", &Pattern("[0-9a-fA-F.:]+", "an IP address"), "address", "The address.").required(),
    key("hostnames", &Words::ordered(&HOST_NAME, ","), "names", "The host names of the address.").required(),
];

#[rustfmt::skip]
const HOSTS_TABLE: &[Attr] = &[
    SETTABLE_ID, NODE_NAME,
    block("entry", Slots::Listed("lines"), ENTRY, "A line of the file.").required(),
    block("entries", Slots::Listed("lines"), ENTRY, "The lines of the file.").written_as(Syntax::AttributeAsBlocks).computed(),
    derived("addresses", &WORD_LIST, "The address on each line."),
    derived("hostnames", &Opaque(|| Type::List(Box::new(WORD_LIST.wire()))), "The names on each line."),
    shown("digest", &Text, "digest", "A checksum of the file."),
];

const HOSTS_SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_hosts"],
    doc: "All of a node's `/etc/hosts`. Keep the line with the node's own name. A destroy leaves the file as it is.",
    attrs: HOSTS_TABLE,
    import_id: Some("pve1"),
    privileges: MODIFY,
};

pub static HOSTS: Object = Object::settings(HOSTS_SPEC, "hosts file of", "/nodes/{node_name}/hosts")
    .id("{node_name}_hosts")
    .imported_as("{node_name}")
    .varying(&["entries", "addresses", "hostnames", "digest"])
    .hooks(&Hosts);

struct Hosts;

#[async_trait]
impl Hooks for Hosts {
    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let entry = |line: &str| {
            let mut words = line.split('#').next()?.split_whitespace();
            Some(json!({"address": words.next()?, "names": Vec::from_iter(words)}))
        };
        let lines = |live: &Json| live["data"].as_str().unwrap_or_default().lines().filter_map(entry).collect::<Json>();
        Ok(target.fetch().await?.map(|live| json!({"digest": live["digest"], "lines": lines(&live)})))
    }

    fn decode(&self, _: &Json, _: &Value, state: &mut Value) {
        for (name, of) in [("addresses", "address"), ("hostnames", "hostnames")] {
            state.set(name, Value::list(state.get("entries").items().iter().map(|entry| entry.get(of).clone())));
        }
    }

    async fn update(&self, Write { target, live, .. }: &mut Write<'_>) -> pve::Result<()> {
        let line = |entry: &Value| {
            let words =
                [entry.get("address")].into_iter().chain(entry.get("hostnames").items()).filter_map(Value::as_text);
            Vec::from_iter(words).join("\t") + "\n"
        };
        let data: String = target.value.get("entry").items().iter().map(line).collect();
        target
            .send(Method::Post, &target.path, Params::new().with("data", data).with_opt("digest", live.get("digest")))
            .await
    }
}

const CONFIG_TABLE: &[Attr] =
    &[ID, NODE_NAME, key("description", &Prose, "description", "Notes, shown as Markdown in Proxmox.")];

const CONFIG_SPEC: Spec = Spec {
    names: &["proxmox_node_config"],
    doc: "A node's notes. A destroy removes them.",
    attrs: CONFIG_TABLE,
    import_id: Some("pve1"),
    privileges: MODIFY,
};

pub static CONFIG: Object =
    Object::settings(CONFIG_SPEC, "configuration of", "/nodes/{node_name}/config").with_digest().resets_on_destroy();

pub fn data_sources() -> Vec<ServedDataSource> {
    [
        Lookup::twin(&DNS, "A node's name resolution."),
        Lookup::twin(&TIME, "A node's time and time zone."),
        Lookup::twin(&HOSTS, "A node's `/etc/hosts`.").without(&["entry"]),
        Lookup::twin(&CONFIG, "A node's notes.").finish(|_, config| {
            config.set("description", config.get("description").as_str().map(|text| text.trim_end().to_owned()))
        }),
    ]
    .map(Lookup::serve)
    .into()
}
