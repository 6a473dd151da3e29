//! Aliases and IP sets.

use std::net::IpAddr;

use async_trait::async_trait;
use ipnet::IpNet;
use pve::{Method, Params};
use serde_json::{Value as Json, json};
use tfplug::{Diagnostics, Value};

use super::lists;
use super::scope::{self, PRIVILEGES, by_guest};
use crate::engine::{Hooks, Object, SETTABLE_ID, Target, Write};
use crate::table::kind::Flag;
use crate::table::text::Note;
use crate::table::{self, Attr, Keys, Kind, Slots, Spec, Syntax, agree, block, identifier, key};

/// An address, a network or the name of an alias.
struct Network {
    keeps_host_bits: bool,
}

impl Kind for Network {
    fn canonical(&self, text: String) -> String {
        match text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)) {
            Ok(network) if self.keeps_host_bits => network.to_string(),
            Ok(network) => network.trunc().to_string(),
            Err(_) => text.to_lowercase(),
        }
    }
}

const ENTRY: Network = Network { keeps_host_bits: false };
const COMMENT: Attr = key("comment", &Note::UNICODE, "comment", "A note.").or("");
const NODE_NAME: Attr = Attr { doc: "The node of the guest. Leave it out for the cluster.", ..scope::NODE_NAME };

#[rustfmt::skip]
const ALIAS_TABLE: &[Attr] = &[
    SETTABLE_ID, NODE_NAME, scope::VM_ID, scope::CONTAINER_ID, COMMENT,
    identifier("name", &lists::NAME, "The name that rules use."),
    key("cidr", &Network { keeps_host_bits: true }, "cidr", "The address or network.").required(),
];

const ALIAS_SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_firewall_alias"],
    doc: "A name for an address or a network, in the cluster or in one guest.",
    attrs: ALIAS_TABLE,
    import_id: Some("cluster/office"),
    privileges: PRIVILEGES,
};

pub static ALIAS: Object =
    Object::member(ALIAS_SPEC, "alias", by_guest!(path "aliases/{name}" "/cluster/firewall/"), "name")
        .imported_as(by_guest!(id "/{name}" "cluster"))
        .clears_with_empty()
        .always_sends(&["cidr", "comment"])
        .filed_under(&scope::GUEST)
        .hooks(&Alias);

struct Alias;

#[async_trait]
impl Hooks for Alias {
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        scope::validate(config, false, diagnostics);
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        lists::find(target, "name").await
    }
}

const ENTRY_NAME: Attr = key("name", &ENTRY, "cidr", "An address, a network or an alias.").required();

#[rustfmt::skip]
const CIDR: &[Attr] = &[
    ENTRY_NAME,
    key("nomatch", &Flag, "nomatch", "Exclude this address or network from a wider entry of the set.").or_implied("0"),
    COMMENT,
];

/// What identifies an entry.
const ADDRESS: &[Attr] = &[ENTRY_NAME];

#[rustfmt::skip]
const SET_TABLE: &[Attr] = &[
    SETTABLE_ID, NODE_NAME, scope::VM_ID, scope::CONTAINER_ID, COMMENT,
    identifier("name", &lists::NAME, "The name that rules use, after a `+`."),
    block("cidr", Slots::Listed("entries"), CIDR, "An entry of the set.").written_as(Syntax::UnorderedBlocks),
];

const SET_SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_firewall_ipset"],
    doc: "A named set of addresses and networks, in the cluster or in one guest.",
    attrs: SET_TABLE,
    import_id: Some("cluster/admins"),
    privileges: PRIVILEGES,
};

pub static IP_SET: Object =
    Object::member(SET_SPEC, "IP set", by_guest!(path "ipset/{name}" "/cluster/firewall/"), "name")
        .imported_as(by_guest!(id "/{name}" "cluster"))
        .in_lower_case()
        .filed_under(&scope::GUEST)
        .hooks(&IpSet);

struct IpSet;

/// Adds before it removes, so that no address which stays is ever missing.
async fn write_entries(target: &Target<'_>) -> pve::Result<()> {
    let rows: Vec<Json> = target.client.get(&target.path, ()).await?;
    let live: Vec<Value> = rows.iter().map(|row| table::read(CIDR, &Keys::from_json(row), &Value::Null)).collect();
    let wanted = target.value.get("cidr").items();
    let path_of = |entry: &Value| target.path.join(entry.get("name").as_str().unwrap_or_default());
    for (index, entry) in wanted.iter().enumerate() {
        if wanted[..index].iter().any(|earlier| agree(ADDRESS, earlier, entry)) {
            continue;
        }
        let params = Params::new()
            .with("nomatch", entry.get("nomatch").is_true())
            .with_opt("comment", COMMENT.encode(entry.get("comment")));
        match live.iter().find(|old| agree(ADDRESS, old, entry)) {
            Some(old) if agree(CIDR, old, entry) => {}
            Some(old) => target.send(Method::Put, &path_of(old), params).await?,
            None => {
                target.send(Method::Post, &target.path, params.with_opt("cidr", entry.get("name").as_str())).await?
            }
        }
    }
    for old in live.iter().filter(|old| !wanted.iter().any(|entry| agree(ADDRESS, old, entry))) {
        target.send(Method::Delete, &path_of(old), ()).await?;
    }
    Ok(())
}

#[async_trait]
impl Hooks for IpSet {
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::refuse_contradictions(config, "cidr", CIDR, ADDRESS, diagnostics);
        scope::validate(config, false, diagnostics);
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let Some(set) = lists::find(target, "name").await? else { return Ok(None) };
        let entries: Json = target.client.get(&target.path, ()).await?;
        Ok(Some(json!({"comment": set["comment"], "entries": entries})))
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        write.withhold("entries");
        write.create().await?;
        write_entries(&write.target).await
    }

    async fn update(&self, write: &mut Write<'_>) -> pve::Result<()> {
        lists::write_comment(write, "name").await?;
        if write.changes("cidr") { write_entries(&write.target).await } else { Ok(()) }
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        target.send(Method::Delete, &target.path, Params::new().with("force", true)).await
    }
}
