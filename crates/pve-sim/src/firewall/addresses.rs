//! Aliases, and the entries of IP sets.

use std::net::IpAddr;

use ipnet::IpNet;

use super::lists::{self, NAME};
use super::{COMMENT, DIGEST, File, Level, amend, file, with_digest, writable};
use crate::api::{Call, Router};
use crate::schema::formats::ensure;
use crate::schema::{BOOL, Kind, Param, TEXT, matches, opt, req};
use crate::section::{Section, text};
use crate::{ApiError, Result, State, fail};

const CIDR: Kind = Kind::Format(|text| {
    let is_valid = text.parse::<IpNet>().is_ok() || text.parse::<IpAddr>().is_ok() || is_name(text);
    ensure(is_valid, "value does not look like a valid IP address or CIDR network")
});
const ALIAS: &[Param] = &[req("name", NAME).max_length(64), req("cidr", CIDR), COMMENT];
const ENTRY: &[Param] = &[opt("nomatch", BOOL), COMMENT];

pub fn routes(router: &mut Router, level: Level) {
    let (all, one, (audit, modify)) = (level.path("aliases"), level.path("aliases/{name}"), level.permissions());
    router
        .get(all, audit)
        .run(|state, call| Ok(with_digest(&Vec::from_iter(file(state, call).aliases.values().cloned()))));
    router.get(one, audit).run(|state, call| alias(file(state, call), call).cloned());
    router.post(all, modify).params(ALIAS).run(|state, call| save_alias(writable(state, call)?, call, None));
    router.put(one, modify).params(ALIAS).params(&[opt("rename", NAME), DIGEST]).run(|state, call| {
        let file = writable(state, call)?;
        alias(file, call)?;
        save_alias(file, call, Some(call.params.text("name").to_lowercase()))
    });
    router.delete(one, modify).params(&[DIGEST]).run(|state, call| {
        writable(state, call)?.aliases.remove(&call.params.text("name").to_lowercase());
        Ok(())
    });

    lists::routes(router, level, lists::IP_SETS);
    let (all, one) = (level.path("ipset/{name}"), level.path("ipset/{name}/{cidr*}"));
    router.get(all, audit).run(|state, call| Ok(with_digest(entries(file(state, call), call)?)));
    router.post(all, modify).params(ENTRY).params(&[req("cidr", CIDR)]).run(add_entry);
    router.put(one, modify).params(ENTRY).params(&[DIGEST]).run(|state, call| {
        let entries = entries(writable(state, call)?, call)?;
        let found = entries.iter_mut().find(|entry| text(entry, "cidr") == call.params.text("cidr"));
        *found.ok_or_else(|| ApiError::param("cidr", "no such IP/Network"))? = entry(call, call.params.text("cidr"));
        Ok(())
    });
    router.delete(one, modify).params(&[opt("digest", TEXT)]).run(|state, call| {
        entries(writable(state, call)?, call)?.retain(|entry| text(entry, "cidr") != call.params.text("cidr"));
        Ok(())
    });
}

pub fn is_name(text: &str) -> bool {
    matches("(dc/|guest/)?[A-Za-z][A-Za-z0-9_-]+", text)
}

/// Whether the alias or IP set that a rule or an entry names exists, here or in the cluster.
pub fn check_reference(state: &mut State, call: &Call, reference: &str) -> Result<(), String> {
    let name = reference.rsplit(['/', '+']).next().unwrap_or_default();
    let files = files(state, call);
    match reference.strip_prefix('+') {
        Some(_) => ensure(files.iter().any(|file| file.ip_sets.contains_key(name)), format!("no such ipset '{name}'")),
        None if is_name(reference) => {
            let exists = files.iter().any(|file| file.aliases.contains_key(&name.to_lowercase()));
            ensure(exists, format!("no such alias '{reference}'"))
        }
        None => Ok(()),
    }
}

/// The call's own file, then the cluster's.
fn files(state: &mut State, call: &Call) -> [File; 2] {
    [file(state, call).clone(), state.firewall.0.get("").cloned().unwrap_or_default()]
}

pub fn ip_version_of_alias(state: &mut State, call: &Call, reference: &str) -> Option<u8> {
    let (scope, name) = reference.split_once('/').unwrap_or(("", reference));
    let files = files(state, call);
    let alias =
        files.iter().skip(usize::from(scope == "dc")).find_map(|file| file.aliases.get(&name.to_lowercase()))?;
    alias["ipversion"].as_u64()?.try_into().ok()
}

/// A single address loses its prefix length.
fn stored(network: IpNet) -> String {
    if network.prefix_len() == network.max_prefix_len() { network.addr().to_string() } else { network.to_string() }
}

fn alias<'a>(file: &'a File, call: &Call) -> Result<&'a Section> {
    file.aliases.get(&call.params.text("name").to_lowercase()).ok_or_else(|| ApiError::param("name", "no such alias"))
}

/// An update replaces the whole alias, so a comment that it lacks is lost.
fn save_alias(file: &mut File, call: &Call, old_key: Option<String>) -> Result<()> {
    let (name, cidr) = (call.params.get("rename").unwrap_or(call.params.text("name")), call.params.text("cidr"));
    let key = name.to_lowercase();
    if file.aliases.contains_key(&key) && old_key.as_ref() != Some(&key) {
        return Err(ApiError::param("name", format!("alias '{name}' already exists")));
    }
    let mut alias = Section::from_iter([
        ("name".to_owned(), name.into()),
        ("cidr".to_owned(), cidr.parse().map_or_else(|_| cidr.to_owned(), stored).into()),
        ("ipversion".to_owned(), if cidr.contains(':') { 6 } else { 4 }.into()),
    ]);
    amend(&mut alias, call, &[COMMENT]);
    file.aliases.retain(|other, _| old_key.as_ref() != Some(other));
    file.aliases.insert(key, alias);
    Ok(())
}

fn entries<'a>(file: &'a mut File, call: &Call) -> Result<&'a mut Vec<Section>> {
    let name = call.params.text("name");
    let Some(set) = file.ip_sets.get_mut(name) else { fail!("no such IPSet '{name}'") };
    Ok(&mut set.entries)
}

fn entry(call: &Call, cidr: &str) -> Section {
    let mut entry = Section::from_iter([("cidr".to_owned(), cidr.into())]);
    amend(&mut entry, call, ENTRY);
    entry.retain(|_, value| value != 0);
    entry
}

/// A network loses its host bits, and the file keeps its entries sorted.
fn add_entry(state: &mut State, call: &Call) -> Result<()> {
    let given = call.params.text("cidr");
    check_reference(state, call, given).map_err(ApiError::failed)?;
    let cidr = given.parse().map_or_else(|_| given.to_owned(), |network: IpNet| stored(network.trunc()));
    let entries = entries(writable(state, call)?, call)?;
    if entries.iter().any(|entry| text(entry, "cidr") == cidr) {
        return Err(ApiError::param("cidr", format!("address '{cidr}' already exists")));
    }
    if cidr.ends_with("/0") {
        return Err(ApiError::param("cidr", "a zero prefix is not allowed in ipset entries"));
    }
    entries.push(entry(call, &cidr));
    entries.sort_by(|left, right| text(left, "cidr").cmp(text(right, "cidr")));
    Ok(())
}
