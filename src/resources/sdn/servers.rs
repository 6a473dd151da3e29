//! Servers outside the cluster that keep a zone's addresses and names.

use super::PRIVILEGES;
use crate::engine::Object;
use crate::table::kind::{AnyCase, Int, Line, OneOf, Pattern, Text};
use crate::table::{Attr, Spec, identifier, key, write_only};

const NAME: Attr = identifier(
    "id",
    &Pattern("(?i)[a-z][a-z0-9]+", "a letter followed by letters and digits"),
    "The name that zones use.",
);
const URL: Attr = key("url", &Line, "url", "The URL of the server's API.").required();
const FINGERPRINT: Attr = key(
    "fingerprint",
    &AnyCase(&Text),
    "fingerprint",
    "The SHA-256 of the server's certificate, if no authority signed it.",
);

#[rustfmt::skip]
const IPAM_TABLE: &[Attr] = &[
    NAME, URL, FINGERPRINT,
    key("type", &OneOf(&["netbox", "phpipam"]), "type", "The server's software.").required().replaces(),
    key("section", &Int::at_least(0), "section", "For `phpipam`, which needs it: the number of the section."),
    key("token", &Line, "token", "The API token. A new entry needs it, in one of its two forms.").sensitive().stays_when_removed(),
    write_only::secret("token_wo", &Line),
    write_only::version("token_wo_version", "Change this to send `token_wo` again."),
];

const IPAM_SPEC: Spec = Spec {
    names: &["proxmox_sdn_ipam"],
    doc: "A NetBox or phpIPAM server that hands out the addresses of zones. Proxmox tries the connection at each change.",
    attrs: IPAM_TABLE,
    import_id: Some("netbox"),
    privileges: PRIVILEGES,
};

pub static IPAM: Object = Object::member(IPAM_SPEC, "IPAM", "/cluster/sdn/ipams/{id}", "ipam").with_digest();

#[rustfmt::skip]
const DNS_TABLE: &[Attr] = &[
    NAME, URL, FINGERPRINT,
    key("ttl", &Int::at_least(0), "ttl", "How many seconds a record may be cached."),
    key("reverse_mask_v6", &Int::within(1, 128), "reversemaskv6", "The prefix length of the zones for reverse lookups of IPv6 addresses."),
    key("key", &Line, "key", "The API key. A new entry needs it, in one of its two forms.").sensitive().stays_when_removed(),
    write_only::secret("key_wo", &Line),
    write_only::version("key_wo_version", "Change this to send `key_wo` again."),
];

const DNS_SPEC: Spec = Spec {
    names: &["proxmox_sdn_dns"],
    doc: "A PowerDNS server in which zones register their guests. Proxmox tries the connection at each change.",
    attrs: DNS_TABLE,
    import_id: Some("powerdns"),
    privileges: PRIVILEGES,
};

pub static DNS: Object =
    Object::member(DNS_SPEC, "DNS server", "/cluster/sdn/dns/{id}", "dns").of_type("powerdns").with_digest();
