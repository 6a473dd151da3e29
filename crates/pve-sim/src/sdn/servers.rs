//! IPAM and DNS servers. Each passes its connection test. An edit of one is in force at once.

use serde_json::Value;

use super::section::{self, EDIT, Plugin, Sections, named, other, text};
use super::{ALLOCATE, LOCK_TOKEN, Sdn, died, locked};
use crate::api::{Call, Perm, Router};
use crate::schema::{INT, Kind, Param, TEXT, one_of, opt, req};
use crate::{ApiError, Result, State, fail};

const FINGERPRINT: Param = opt("fingerprint", Kind::Pattern("([A-Fa-f0-9]{2}:){31}[A-Fa-f0-9]{2}"));
const IPAM_KEYS: &[Param] = &[FINGERPRINT, opt("section", INT), opt("token", TEXT), opt("url", TEXT)];
const DNS_KEYS: &[Param] =
    &[FINGERPRINT, opt("key", TEXT), opt("reversemaskv6", INT), opt("ttl", INT), opt("url", TEXT)];

/// By the parameter that names one: `ipam` or `dns`.
#[derive(Clone, Copy)]
struct Family(&'static str);

fn plugin(kind: &str) -> Plugin {
    match kind {
        "netbox" => Plugin { kind: "netbox", schema: IPAM_KEYS, required: "url token", optional: "fingerprint" },
        "phpipam" => {
            Plugin { kind: "phpipam", schema: IPAM_KEYS, required: "url token section", optional: "fingerprint" }
        }
        _ => Plugin {
            kind: "powerdns",
            schema: DNS_KEYS,
            required: "url key",
            optional: "fingerprint reversemaskv6 ttl",
        },
    }
}

pub fn routes(router: &mut Router) {
    let families = [
        (Family("ipam"), "/cluster/sdn/ipams", "/sdn/ipams", IPAM_KEYS, one_of(&["netbox", "phpipam"])),
        (Family("dns"), "/cluster/sdn/dns", "/sdn/dns", DNS_KEYS, one_of(&["powerdns"])),
    ];
    for (family, all, guarded, keys, types) in families {
        let (one, allocate): (&str, _) = (format!("{all}/{{{}}}", family.0).leak(), Perm::All(guarded, ALLOCATE));
        let id = [req(family.0, Kind::Pattern("(?i)[a-z][a-z0-9]+")), LOCK_TOKEN];
        router.get(all, Perm::User).run(move |state, _| {
            let names = Vec::from_iter(family.of(&mut state.sdn).keys().cloned());
            names.iter().map(|name| family.describe(&mut state.sdn, name)).collect::<Result<Value>>()
        });
        router.get(one, allocate).run(move |state, call| family.describe(&mut state.sdn, call.params.text(family.0)));
        router
            .post(all, allocate)
            .params(keys)
            .params(&id)
            .params(&[req("type", types)])
            .run(move |state, call| family.create(state, call));
        router
            .put(one, allocate)
            .params(keys)
            .params(&id)
            .params(EDIT)
            .run(move |state, call| family.update(state, call));
        router.delete(one, allocate).params(&id).run(move |state, call| family.delete(state, call));
    }
}

fn missing(id: &str) -> ApiError {
    ApiError::failed(format!("sdn '{id}' does not exist"))
}

impl Family {
    fn of(self, sdn: &mut Sdn) -> &mut Sections {
        if self.0 == "dns" { &mut sdn.servers.defined_dns } else { &mut sdn.servers.defined_ipams }
    }

    fn describe(self, sdn: &mut Sdn, id: &str) -> Result<Value> {
        let all = self.of(sdn);
        let mut server = named(self.0, id, all.get(id).ok_or_else(|| missing(id))?.clone());
        server["digest"] = section::digest(all).into();
        Ok(server)
    }

    fn create(self, state: &mut State, call: &Call) -> Result<()> {
        let (id, server) = (call.params.text(self.0), plugin(call.params.text("type")).create(&call.params)?);
        locked(state, call, &format!("create sdn {} object failed", self.0), |sdn| {
            if self.of(sdn).contains_key(id) {
                fail!("sdn {} object ID '{id}' already defined", self.0);
            }
            self.of(sdn).insert(id.to_owned(), server);
            Ok(())
        })
    }

    fn update(self, state: &mut State, call: &Call) -> Result<()> {
        let id = call.params.text(self.0);
        locked(state, call, &format!("update sdn {} object failed", self.0), |sdn| {
            section::check_digest(self.of(sdn), &call.params)?;
            let mut server = self.of(sdn).get(id).ok_or_else(|| missing(id))?.clone();
            plugin(text(&server, "type")).update(&mut server, &call.params)?;
            self.of(sdn).insert(id.to_owned(), server);
            Ok(())
        })
    }

    fn delete(self, state: &mut State, call: &Call) -> Result<()> {
        let id = call.params.text(self.0);
        locked(state, call, &format!("delete sdn {} object failed", self.0), |sdn| {
            if let Some((zone, _)) = other(&sdn.edited.zones, "", |zone| self.0 == "ipam" && text(zone, "ipam") == id) {
                return Err(died(format!("ipam {id} is used by {zone}")));
            }
            self.of(sdn).remove(id).map(drop).ok_or_else(|| missing(id))
        })
    }
}
