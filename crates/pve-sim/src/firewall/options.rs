//! The options of the cluster, of a node and of a guest.

use super::{Level, amend, file, writable};
use crate::api::Router;
use crate::schema::{BOOL, INT, Kind, Param, TEXT, int, int_from, one_of, opt, props, req};
use crate::section::{self, EDIT, with};
use crate::{Result, State, fail};

pub const LOG_LEVEL: Kind = one_of(&["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug", "nolog"]);
const POLICY: Kind = one_of(&["ACCEPT", "REJECT", "DROP"]);
const RATE_LIMIT: Kind = props(&[
    req("enable", BOOL).default_key(),
    opt("burst", int_from(0)),
    opt("rate", Kind::Pattern(r"[1-9]\d*/(second|minute|hour|day)")),
]);
const CLUSTER: &[Param] = &[
    opt("ebtables", BOOL),
    opt("enable", int_from(0)),
    opt("log_ratelimit", RATE_LIMIT),
    opt("policy_forward", one_of(&["ACCEPT", "DROP"])),
    opt("policy_in", POLICY),
    opt("policy_out", POLICY),
];
const NODE: &[Param] = &[
    opt("enable", BOOL),
    opt("log_level_forward", LOG_LEVEL),
    opt("log_level_in", LOG_LEVEL),
    opt("log_level_out", LOG_LEVEL),
    opt("log_nf_conntrack", BOOL),
    opt("ndp", BOOL),
    opt("nf_conntrack_allow_invalid", BOOL),
    opt("nf_conntrack_helpers", TEXT),
    opt("nf_conntrack_max", int_from(32768)),
    opt("nf_conntrack_tcp_timeout_established", int_from(7875)),
    opt("nf_conntrack_tcp_timeout_syn_recv", int(30, 60)),
    opt("nftables", BOOL),
    opt("nosmurfs", BOOL),
    opt("protection_synflood", BOOL),
    opt("protection_synflood_burst", INT),
    opt("protection_synflood_rate", INT),
    opt("smurf_log_level", LOG_LEVEL),
    opt("tcp_flags_log_level", LOG_LEVEL),
    opt("tcpflags", BOOL),
];
const VNET: &[Param] =
    &[opt("enable", BOOL), opt("log_level_forward", LOG_LEVEL), opt("policy_forward", one_of(&["ACCEPT", "DROP"]))];
const GUEST: &[Param] = &[
    opt("dhcp", BOOL),
    opt("enable", BOOL),
    opt("ipfilter", BOOL),
    opt("log_level_in", LOG_LEVEL),
    opt("log_level_out", LOG_LEVEL),
    opt("macfilter", BOOL),
    opt("ndp", BOOL),
    opt("policy_in", POLICY),
    opt("policy_out", POLICY),
    opt("radv", BOOL),
];

pub fn routes(router: &mut Router, level: Level) {
    let (path, (audit, modify)) = (level.path("options"), level.permissions());
    let keys = match level {
        Level::Cluster => CLUSTER,
        Level::Node => NODE,
        Level::Guest(_) => GUEST,
        Level::Vnet => VNET,
    };
    router.get(path, audit).run(|state, call| {
        let options = &file(state, call).options;
        Ok(with(options, [("digest", section::digest(options).into())]))
    });
    router.put(path, modify).params(keys).params(EDIT).run(move |state: &mut State, call| -> Result<()> {
        let options = &mut writable(state, call)?.options;
        section::check_digest(call, &section::digest(options))?;
        if let Some(key) =
            call.params.list("delete").into_iter().find(|key| keys.iter().all(|param| param.name != *key))
        {
            fail!("no such option '{key}'");
        }
        amend(options, call, keys);
        Ok(())
    });
}
