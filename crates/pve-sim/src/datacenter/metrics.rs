//! External metric servers. Each passes its connection test, and nothing is sent to any.

use serde_json::{Value, json};

use crate::api::{Call, Perm, Router};
use crate::schema::formats::{self, ensure};
use crate::schema::{BOOL, Kind, Param, TEXT, int, int_from, one_of, opt, req};
use crate::section::{self, EDIT, Section, SectionType, locked, text};
use crate::{ApiError, Result, State, Version, fail};

const LOCK: &str = "file-status_cfg";
const SERVER: &str = "/cluster/metrics/server/{id}";
const ID: &[Param] = &[req("id", formats::CONFIG_ID)];
const ADDRESS: Kind = Kind::Format(|text| {
    ensure(
        formats::ip(text).or(formats::dns_name(text)).is_ok(),
        format!("value does not look like a valid address: {text}"),
    )
});
const GRAPHITE_PATH: Kind =
    Kind::Format(|text| ensure(formats::dns_name(text).is_ok(), "value does not look like a valid graphite path"));
const TYPE: &[Param] = &[
    req("type", one_of(&["graphite", "influxdb"])).until(Version::V8),
    req("type", one_of(&["graphite", "influxdb", "opentelemetry"])).since(Version::V9),
];
const KEYS: &[Param] = &[
    req("server", ADDRESS),
    req("port", int(1, 65536)),
    opt("api-path-prefix", TEXT),
    opt("bucket", TEXT),
    opt("disable", BOOL),
    opt("influxdbproto", one_of(&["udp", "http", "https"])),
    opt("max-body-size", int_from(1)),
    opt("mtu", int(512, 65536)),
    opt("organization", TEXT),
    opt("otel-compression", one_of(&["none", "gzip"])).since(Version::V9),
    opt("otel-headers", TEXT).max_length(1024).since(Version::V9),
    opt("otel-max-body-size", int_from(1024)).since(Version::V9),
    opt("otel-path", TEXT).since(Version::V9),
    opt("otel-protocol", one_of(&["http", "https"])).since(Version::V9),
    opt("otel-resource-attributes", TEXT).max_length(1024).since(Version::V9),
    opt("otel-timeout", int(1, 10)).since(Version::V9),
    opt("otel-verify-ssl", BOOL).since(Version::V9),
    opt("path", GRAPHITE_PATH),
    opt("proto", one_of(&["udp", "tcp"])),
    opt("timeout", int_from(0)),
    opt("verify-certificate", BOOL),
];
const TOKEN: &[Param] = &[opt("token", TEXT)];

fn section_type(name: &str) -> SectionType {
    let (name, optional) = match name {
        "graphite" => ("graphite", "disable mtu proto timeout path"),
        "influxdb" => (
            "influxdb",
            "disable mtu organization bucket token influxdbproto timeout max-body-size api-path-prefix \
             verify-certificate",
        ),
        _ => (
            "opentelemetry",
            "disable otel-protocol otel-path otel-timeout otel-headers otel-verify-ssl otel-max-body-size \
             otel-resource-attributes otel-compression",
        ),
    };
    SectionType { name, required: "server port", optional, fixed: "" }
}

pub fn routes(router: &mut Router) {
    let (audit, modify) = (Perm::All("/", &["Sys.Audit"]), Perm::All("/", &["Sys.Modify"]));
    router.get("/cluster/metrics/server", audit).run(list);
    router.get(SERVER, audit).params(ID).run(|state, call| {
        let id = call.params.text("id");
        let missing = || ApiError::failed(format!("status server entry '{id}' does not exist"));
        state.datacenter.metric_servers.get(id).cloned().ok_or_else(missing)
    });
    router.post(SERVER, modify).params(&[ID, TYPE, KEYS, TOKEN].concat()).run_async(locked(LOCK, "", create));
    router.put(SERVER, modify).params(&[ID, EDIT, KEYS, TOKEN].concat()).run_async(locked(LOCK, "", update));
    router.delete(SERVER, modify).params(ID).run_async(locked(LOCK, "", |state, call| {
        state.datacenter.secrets.remove(&token_name(call));
        let removed = state.datacenter.metric_servers.remove(call.params.text("id"));
        removed.map(drop).ok_or_else(|| ApiError::failed("cannot lookup undefined type!"))
    }));
}

fn list(state: &mut State, _: &Call) -> Result<Value> {
    let describe = |(id, server): (&String, &Section)| {
        let disable = u8::from(server.contains_key("disable"));
        json!({"id": id, "disable": disable, "type": server["type"], "server": server["server"], "port": server["port"]})
    };
    Ok(state.datacenter.metric_servers.iter().map(describe).collect())
}

fn token_name(call: &Call) -> String {
    format!("metrics/{}/token", call.params.text("id"))
}

fn save(state: &mut State, call: &Call, server: Section) {
    if let Some(token) = call.params.get("token").filter(|_| text(&server, "type") == "influxdb") {
        state.datacenter.secrets.insert(token_name(call), token.into());
    } else if call.params.list("delete").contains(&"token") {
        state.datacenter.secrets.remove(&token_name(call));
    }
    state.datacenter.metric_servers.insert(call.params.text("id").to_owned(), server);
    section::reread(state.datacenter.metric_servers.values_mut());
}

fn create(state: &mut State, call: &Call) -> Result<()> {
    let id = call.params.text("id");
    if state.datacenter.metric_servers.contains_key(id) {
        fail!("Metric server '{id}' already exists");
    }
    save(state, call, section_type(call.params.text("type")).create(section::values(&call.params, KEYS))?);
    Ok(())
}

fn update(state: &mut State, call: &Call) -> Result<()> {
    let (servers, id) = (&state.datacenter.metric_servers, call.params.text("id"));
    section::check_digest(call, &section::digest(servers))?;
    let Some(old) = servers.get(id) else { fail!("no such server '{id}'") };
    let values = section::values(&call.params, KEYS);
    let server = section_type(text(old, "type")).update(old, values, &call.params.list("delete"))?;
    save(state, call, server);
    Ok(())
}
