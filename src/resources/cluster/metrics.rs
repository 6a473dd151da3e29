//! Servers that the nodes send their statistics to.

use super::MODIFY;
use crate::context::ServedDataSource;
use crate::engine::{ID, Lookup, Object, both_names};
use crate::table::kind::{CONFIG_ID, Flag, Int, Line, OneOf, Text};
use crate::table::{Attr, Spec, identifier, key, toggle, write_only};

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID,
    identifier("name", &CONFIG_ID, "The name of the entry."),
    key("type", &OneOf(&["graphite", "influxdb", "opentelemetry"]), "type", "The protocol. `opentelemetry` needs Proxmox VE 9.").required().replaces(),
    key("server", &Line, "server", "The server's name or address.").required(),
    key("port", &Int::within(1, 65536), "port", "The server's port.").required(),
    toggle("disable", "disable", false, "Stop sending metrics to this server.").quiet(),
    key("mtu", &Int::within(512, 65536), "mtu", "The largest UDP packet."),
    key("timeout", &Int::at_least(0), "timeout", "Seconds to wait for a TCP connection."),
    key("graphite_path", &Line, "path", "What the names of the metrics start with."),
    key("graphite_proto", &OneOf(&["udp", "tcp"]), "proto", "The transport."),
    key("influx_db_proto", &OneOf(&["udp", "http", "https"]), "influxdbproto", "The transport."),
    key("influx_organization", &Line, "organization", "The organisation."),
    key("influx_bucket", &Line, "bucket", "The bucket or database."),
    key("influx_api_path_prefix", &Line, "api-path-prefix", "A prefix for the path of InfluxDB's API, for a server behind a proxy."),
    key("influx_max_body_size", &Int::at_least(1), "max-body-size", "The most bytes in a request."),
    key("influx_verify", &Flag, "verify-certificate", "Check the server's certificate.").implied("1"),
    key("influx_token", &Text, "token", "The access token.").sensitive().unreadable(),
    write_only::secret("influx_token_wo", &Text),
    write_only::version("influx_token_wo_version", "Change this to send `influx_token_wo` again."),
    key("opentelemetry_proto", &OneOf(&["http", "https"]), "otel-protocol", "The transport.").since(9, 0),
    key("opentelemetry_path", &Line, "otel-path", "The path of the endpoint.").since(9, 0),
    key("opentelemetry_timeout", &Int::within(1, 10), "otel-timeout", "Seconds to wait for a reply.").since(9, 0),
    key("opentelemetry_headers", &Line, "otel-headers", "More headers, as JSON in base64.").sensitive().since(9, 0),
    key("opentelemetry_resource_attributes", &Line, "otel-resource-attributes", "More attributes, as JSON in base64.").since(9, 0),
    key("opentelemetry_verify_ssl", &Flag, "otel-verify-ssl", "Check the server's certificate.").since(9, 0),
    key("opentelemetry_max_body_size", &Int::at_least(1024), "otel-max-body-size", "The most bytes in a request.").since(9, 0),
    key("opentelemetry_compression", &OneOf(&["none", "gzip"]), "otel-compression", "The compression.").since(9, 0),
];

const SPEC: Spec = Spec {
    names: both_names!("metrics_server"),
    doc: "A Graphite, InfluxDB or OpenTelemetry server that the nodes send their statistics to.",
    attrs: TABLE,
    import_id: Some("influx"),
    privileges: MODIFY,
};

pub static SERVER: Object = Object::member(SPEC, "metrics server", "/cluster/metrics/server/{name}", "id")
    .created_in_place()
    .always_sends(&["server", "port"]);

pub fn data_sources() -> Vec<ServedDataSource> {
    vec![Lookup::twin(&SERVER, "One metrics server.").serve()]
}
