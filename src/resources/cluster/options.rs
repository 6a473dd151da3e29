//! The cluster's options, and its version.

use super::MODIFY;
use crate::context::ServedDataSource;
use crate::engine::{Hooks, ID, Lookup, Object, Write, both_names};
use crate::table::kind::{AnyCase, Flag, Int, Line, OneOf, Prose, Text};
use crate::table::{Attr, Slots, Spec, Syntax, block, field, key, shown, sub};

const fn bandwidth(name: &'static str, sub_key: &'static str, doc: &'static str) -> Attr {
    sub(name, &const { Int::at_least(0) }, ("bwlimit", sub_key), doc)
}

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID,
    key("description", &Prose, "description", "Notes on the datacenter."),
    key("language", &Text, "language", "The language of the web interface, such as `en`."),
    key("keyboard", &Text, "keyboard", "The keyboard layout of consoles, such as `en-us`."),
    key("console", &OneOf(&["applet", "vv", "html5", "xtermjs"]), "console", "The viewer that a console opens in."),
    key("email_from", &Line, "email_from", "The sender of notifications."),
    key("http_proxy", &Line, "http_proxy", "A proxy for the nodes' downloads."),
    key("mac_prefix", &AnyCase(&Text), "mac_prefix", "The prefix of new MAC addresses.").chosen(),
    key("max_workers", &Int::at_least(1), "max_workers", "How many guests a bulk action handles at once on a node."),
    sub("migration_type", &OneOf(&["secure", "insecure"]), ("migration", "type"), "Whether migrations are encrypted.").main().implied("secure"),
    sub("migration_cidr", &Text, ("migration", "network"), "The network that migrations use."),
    sub("ha_shutdown_policy", &OneOf(&["freeze", "failover", "conditional", "migrate"]), ("ha", "shutdown_policy"), "What HA does with the guests of a node that shuts down."),
    sub("crs_ha", &OneOf(&["basic", "static", "dynamic"]), ("crs", "ha"), "How HA chooses a node.").chosen(),
    sub("crs_ha_rebalance_on_start", &Flag, ("crs", "ha-rebalance-on-start"), "Choose a node again whenever an HA guest starts."),
    sub("crs_ha_auto_rebalance", &Flag, ("crs", "ha-auto-rebalance"), "Move HA guests to even out the load.").since(9, 2),
    sub("crs_ha_auto_rebalance_method", &OneOf(&["bruteforce", "topsis"]), ("crs", "ha-auto-rebalance-method"), "How HA chooses which guests to move to even out the load.").since(9, 2),
    sub("crs_ha_auto_rebalance_threshold", &Int::within(0, 100), ("crs", "ha-auto-rebalance-threshold"), "The imbalance of load, in percent, at which HA starts to move guests.").since(9, 2),
    sub("crs_ha_auto_rebalance_margin", &Int::within(0, 100), ("crs", "ha-auto-rebalance-margin"), "The least gain in balance, in percent, for which HA moves a guest.").since(9, 2),
    sub("crs_ha_auto_rebalance_hold_duration", &Int::at_least(0), ("crs", "ha-auto-rebalance-hold-duration"), "For how many of the HA manager's rounds an imbalance must last before a guest is moved.").since(9, 2),
    bandwidth("bandwidth_limit_default", "default", "The most KiB per second for any transfer that has no limit of its own."),
    bandwidth("bandwidth_limit_clone", "clone", "The most KiB per second for a clone."),
    bandwidth("bandwidth_limit_migration", "migration", "The most KiB per second for a migration."),
    bandwidth("bandwidth_limit_move", "move", "The most KiB per second for the move of a disk."),
    bandwidth("bandwidth_limit_restore", "restore", "The most KiB per second for a restore."),
    block("next_id", Slots::Device("next-id"), NEXT_ID, "The range in which Proxmox looks for a free vmid.").written_as(Syntax::Object),
    block("notify", Slots::Device("notify"), NOTIFY, "Notification settings from before Proxmox VE 8.1, which it keeps and no longer uses.").written_as(Syntax::Object),
];

#[rustfmt::skip]
const NEXT_ID: &[Attr] = &[
    field("lower", &Int::within(100, 999_999_999), "lower", "The lowest vmid."),
    field("upper", &Int::within(100, 1_000_000_000), "upper", "The end of the range. This vmid itself is not used."),
];

const WHEN: OneOf = OneOf(&["always", "never"]);

#[rustfmt::skip]
const NOTIFY: &[Attr] = &[
    field("ha_fencing_mode", &WHEN, "fencing", "When to report that a node was fenced."),
    field("ha_fencing_target", &Text, "target-fencing", "Where to report that a node was fenced."),
    field("package_updates", &OneOf(&["auto", "always", "never"]), "package-updates", "When to report new packages."),
    field("package_updates_target", &Text, "target-package-updates", "Where to report new packages."),
    field("replication", &WHEN, "replication", "When to report a failed replication."),
    field("replication_target", &Text, "target-replication", "Where to report a failed replication."),
];

const SPEC: Spec = Spec {
    names: both_names!("cluster_options"),
    doc: "The datacenter's options. A destroy removes those that the configuration set.",
    attrs: TABLE,
    import_id: Some("cluster"),
    privileges: MODIFY,
};

pub static OPTIONS: Object = Object::settings(SPEC, "options of the", "/cluster/options")
    .id("cluster")
    .imported_as("")
    .resets_on_destroy()
    .hooks(&Options);

struct Options;

impl Hooks for Options {
    fn encode(&self, Write { wanted, .. }: &mut Write<'_>) {
        if wanted.get("migration").is_some() && wanted.main("migration", "type").is_none() {
            wanted.put_sub("migration", "type", Some("secure"));
        }
    }
}

#[rustfmt::skip]
const VERSION: &[Attr] = &[
    shown("version", &Text, "version", "The version, such as `9.1.1`."),
    shown("release", &Text, "release", "The release, such as `9.1`."),
    shown("repository_id", &Text, "repoid", "The commit that this version was built from."),
];

pub fn data_sources() -> Vec<ServedDataSource> {
    let doc = "The version of Proxmox VE on the node behind the endpoint.";
    vec![Lookup::at("/version", VERSION, both_names!("version"), doc, "None.").id(ID, "version").serve()]
}
