//! `datacenter.cfg`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde_json::{Value, json};

use crate::api::{Call, Perm, Router};
use crate::qemu::schema::KEYBOARDS;
use crate::schema::formats::{self, ensure};
use crate::schema::{
    BOOL, INT, Kind, Param, Props, TEXT, int_from, matches, number, number_from, one_of, opt, parse_props, props, req,
    split_list,
};
use crate::section::{Section, as_comment, locked, typed, typed_props};
use crate::storage::BANDWIDTH;
use crate::{Release, Result, State, Version, fail, stored};

const DEFAULT_MAC_PREFIX: &str = "BC:24:11";
const TAGS: Kind = Kind::Pattern(r"\w[\w+.-]*(;\w[\w+.-]*)*");
const WHEN: Kind = one_of(&["always", "never"]);
const LANGUAGES: &[&str] = &[
    "ar", "ca", "da", "de", "en", "es", "eu", "fa", "fr", "hr", "he", "it", "ja", "ka", "kr", "nb", "nl", "nn", "pl",
    "pt_BR", "ru", "sl", "sv", "tr", "ukr", "zh_CN", "zh_TW",
];
const MAC_PREFIX: Kind = Kind::Format(|text| {
    let valid = matches("(?i)[a-f0-9][02468ace](:[a-f0-9]{2}){0,2}(:[a-f0-9]?)?", text);
    ensure(valid, "value is not a valid unicast MAC address prefix")
});
const SENDER: Kind = Kind::Format(|text| if text.is_empty() { Ok(()) } else { formats::email(text) });
const CHANNEL: Kind = props(&[
    req("type", one_of(&["secure", "insecure"])).default_key(),
    opt("network", Kind::Format(|text| formats::cidr_v6(text).or(formats::cidr_v4(text)))),
]);
const NEXT_ID: Kind = props(&[opt("lower", INT), opt("upper", INT)]);

const fn rebalancing(name: &'static str, kind: Kind) -> Param {
    opt(name, kind).since(Version::V9).requires("ha-auto-rebalance")
}

const SCHEDULER: Kind = props(&[
    opt("ha", one_of(&["basic", "static"])).until(Version::V8),
    opt("ha", one_of(&["basic", "static", "dynamic"])).since(Version::V9),
    opt("ha-rebalance-on-start", BOOL),
    opt("ha-auto-rebalance", BOOL).since(Version::V9),
    rebalancing("ha-auto-rebalance-hold-duration", number_from(0.0)),
    rebalancing("ha-auto-rebalance-margin", number(0.0, 100.0)),
    rebalancing("ha-auto-rebalance-method", one_of(&["bruteforce", "topsis"])),
    rebalancing("ha-auto-rebalance-threshold", number(0.0, 100.0)),
]);
const NOTIFY: Kind = props(&[
    opt("fencing", WHEN),
    opt("package-updates", one_of(&["auto", "always", "never"])),
    opt("replication", WHEN),
    opt("target-fencing", TEXT),
    opt("target-package-updates", TEXT),
    opt("target-replication", TEXT),
]);
const TAG_STYLE: Kind = props(&[
    opt("case-sensitive", BOOL),
    opt("color-map", Kind::Pattern(r"(\w[\w+.-]*(:[0-9a-fA-F]{6}){1,2};)*\w[\w+.-]*(:[0-9a-fA-F]{6}){1,2}")),
    opt("ordering", one_of(&["config", "alphabetical"])),
    opt("shape", one_of(&["full", "circle", "dense", "none"])),
]);
const TAG_ACCESS: Kind =
    props(&[opt("user-allow", one_of(&["none", "list", "existing", "free"])), opt("user-allow-list", TAGS)]);
pub(crate) const LOCATION: Param = opt(
    "location",
    props(&[
        req("latitude", number(-90.0, 90.0)),
        req("longitude", number(-180.0, 180.0)),
        opt("name", TEXT).max_length(128),
    ]),
)
.since_release(Release::V9_2);
const KEYS: &[Param] = &[
    LOCATION,
    opt("bwlimit", BANDWIDTH),
    opt("consent-text", TEXT).max_length(65536),
    opt("console", one_of(&["applet", "vv", "html5", "xtermjs"])),
    opt("crs", SCHEDULER),
    opt("description", TEXT).max_length(65536),
    opt("email_from", SENDER),
    opt("fencing", one_of(&["watchdog", "hardware", "both"])),
    opt("ha", props(&[req("shutdown_policy", one_of(&["freeze", "failover", "conditional", "migrate"]))])),
    opt("http_proxy", Kind::Pattern("http://.*")),
    opt("keyboard", one_of(KEYBOARDS)),
    opt("language", one_of(LANGUAGES)),
    opt("mac_prefix", MAC_PREFIX),
    opt("max_workers", int_from(1)),
    opt("migration", CHANNEL),
    opt("next-id", NEXT_ID),
    opt("notify", NOTIFY),
    opt("registered-tags", TAGS),
    opt("replication", CHANNEL).since(Version::V9),
    opt("tag-style", TAG_STYLE),
    opt("user-tag-access", TAG_ACCESS),
    opt("webauthn", props(&[opt("allow-subdomains", BOOL), opt("id", TEXT), opt("origin", TEXT), opt("rp", TEXT)])),
];

/// The keys of `datacenter.cfg`, each with its value as text.
#[derive(Clone, Default)]
pub struct Options(BTreeMap<String, String>);

pub(crate) struct TagRules {
    /// Which tags anyone may set: `none`, `list`, `existing` or `free`.
    pub mode: String,
    pub listed: BTreeSet<String>,
    /// These need `Sys.Modify`.
    pub registered: BTreeSet<String>,
}

impl Options {
    pub(crate) fn tag_rules(&self) -> TagRules {
        let access = self.props("user-tag-access", TAG_ACCESS);
        let tags =
            |list: Option<&String>| list.into_iter().flat_map(|list| split_list(list)).map(str::to_owned).collect();
        TagRules {
            mode: access.get("user-allow").map_or("free", String::as_str).to_owned(),
            listed: tags(access.get("user-allow-list")),
            registered: tags(self.0.get("registered-tags")),
        }
    }

    pub(crate) fn console(&self) -> Option<&str> {
        self.0.get("console").map(|console| if console == "applet" { "html5" } else { console })
    }

    fn props(&self, key: &str, kind: Kind) -> Props {
        self.0.get(key).and_then(|text| parse_props(kind, text, Version::V9).ok()).unwrap_or_default()
    }

    /// Where `/cluster/nextid` looks.
    pub fn id_range(&self) -> Range<u32> {
        let bounds = self.props("next-id", NEXT_ID);
        let bound = |key: &str, default| bounds.get(key).and_then(|text| text.parse().ok()).unwrap_or(default);
        bound("lower", 100)..bound("upper", 1_000_000)
    }

    pub(crate) fn rebalances_on_start(&self) -> bool {
        self.props("crs", SCHEDULER).get("ha-rebalance-on-start").is_some_and(|flag| flag == "1")
    }

    fn mac_prefix(&self) -> &str {
        self.0.get("mac_prefix").map_or(DEFAULT_MAC_PREFIX, String::as_str)
    }

    /// A new MAC address that begins with the cluster's prefix.
    pub fn random_mac(&self) -> String {
        let prefix = self.mac_prefix();
        let random = (0..6).map(|_| format!("{:02X}", fastrand::u8(..))).collect::<Vec<_>>().join(":");
        format!("{}{}", prefix.to_uppercase(), random.get(prefix.len()..).unwrap_or_default())
    }

    /// A guest's tags as they are stored.
    pub fn normalized_tags(&self, text: &str) -> String {
        let style = self.props("tag-style", TAG_STYLE);
        let is = |key: &str, wanted: &str| style.get(key).is_some_and(|value| value == wanted);
        let spell = |tag: &str| if is("case-sensitive", "1") { tag.to_owned() } else { tag.to_lowercase() };
        let mut seen = BTreeSet::new();
        let mut tags: Vec<_> = split_list(text).map(spell).filter(|tag| seen.insert(tag.clone())).collect();
        if !is("ordering", "config") {
            tags.sort();
        }
        tags.join(";")
    }
}

pub fn routes(router: &mut Router) {
    router.get("/cluster/options", Perm::User).run(read);
    router
        .put("/cluster/options", Perm::All("/", &["Sys.Modify"]))
        .params(KEYS)
        .params(&[opt("delete", Kind::List(formats::config_id))])
        .run_async(locked("file-datacenter_cfg", "", write));
}

fn read(state: &mut State, call: &Call) -> Result<Value> {
    let options = &state.datacenter.options;
    let describe = |param: &Param| {
        let text = options.0.get(param.name)?;
        let value = match (param.name, param.kind) {
            ("description", _) => as_comment(text).into(),
            ("console", _) => options.console().into(),
            ("location", _) => text.as_str().into(),
            ("registered-tags", _) => text.split(';').collect(),
            (name, kind @ Kind::Props(..)) if name != "bwlimit" => typed_props(kind, &options.props(name, kind)),
            (_, Kind::Int { .. }) => text.as_str().into(),
            (_, kind) => typed(kind, text),
        };
        Some((param.name.to_owned(), value))
    };
    let mut reply: Section = KEYS.iter().filter_map(describe).collect();
    if let Some(list) = reply.get_mut("user-tag-access").and_then(|access| access.get_mut("user-allow-list")) {
        *list = json!(options.tag_rules().listed);
    }
    reply.entry("description").or_insert("".into());
    reply.insert("mac_prefix".to_owned(), options.mac_prefix().into());
    if !state.access.allows(&call.caller, "/", "Sys.Audit") {
        reply.retain(|key, _| key == "console" || key == "tag-style");
    }
    reply.insert("allowed-tags".to_owned(), json!(crate::guest::tags::allowed(state, &call.caller)));
    Ok(reply.into())
}

fn write(state: &mut State, call: &Call) -> Result<()> {
    let (mut options, delete) = (state.datacenter.options.clone(), call.params.list("delete"));
    options.0.extend(call.params.iter().map(|(key, value)| (key.to_owned(), value.to_owned())));
    let unescaped = options.0.iter_mut().filter(|(key, _)| *key != "description");
    stored::reread(unescaped.map(|(_, value)| {
        *value = stored::trimmed(value).to_owned();
        value
    }));
    options.0.retain(|key, value| {
        let is_default = key == "mac_prefix" && value.eq_ignore_ascii_case(DEFAULT_MAC_PREFIX);
        key != "delete" && !delete.contains(&key.as_str()) && !value.is_empty() && !is_default
    });
    let Range { start, end } = options.id_range();
    if start > end {
        fail!("lower ({start}) <= upper ({end}) boundary rule broken");
    }
    state.datacenter.options = options;
    Ok(())
}
