//! Ceph's pools.

use async_trait::async_trait;
use pve::{Method, Params};
use serde_json::{Value as Json, json};
use tfplug::{Diagnostic, Diagnostics, Type, Value};

use crate::engine::Draft;
use crate::engine::{Hooks, ID, Object, Target, Write};
use crate::resources::cluster::MODIFY;
use crate::table::kind::require;
use crate::table::kind::{Decimal, Flag, Int, OneOf, Pattern, Text};
use crate::table::{Attr, Capacity, Kind, Spec, identifier, key, local, shown, sub};
use crate::table::{Keys, Slots, Syntax, block};

const fn setting(name: &'static str, kind: &'static dyn Kind, doc: &'static str) -> Attr {
    key(name, kind, name, doc).chosen()
}

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID,
    local("node_name", &Text, "Any node that runs Ceph.").required(),
    identifier("name", &Pattern(r"[^:/\s]+", "a name without `:`, `/` or spaces"), "The name of the pool."),
    setting("application", &OneOf(&["rbd", "cephfs", "rgw"]), "What the pool is used for."),
    setting("size", &Int::within(1, 7), "How many copies of the data the pool keeps."),
    setting("min_size", &Int::within(1, 7), "How many copies must be up for I/O to go on."),
    setting("crush_rule", &Text, "The CRUSH rule that places the copies."),
    setting("pg_num", &Int::within(1, 32768), "The number of placement groups."),
    setting("pg_num_min", &Int::within(0, 32768), "The fewest placement groups that the autoscaler may leave."),
    setting("pg_autoscale_mode", &OneOf(&["on", "off", "warn"]), "Whether the autoscaler changes the number of placement groups, only warns, or is off."),
    key("target_size", &Capacity, "target_size", "The size that the autoscaler should expect the pool to reach.").implied("0"),
    key("target_size_ratio", &Decimal(f64::INFINITY), "target_size_ratio", "The share of the cluster's space that the autoscaler should expect the pool to use."),
    shown("pool_id", &Int::ANY, "pool", "Ceph's number for the pool."),
    shown("metadata_pool_name", &Text, "metadata_name", "With erasure coding, the name of the pool for metadata."),
    shown("metadata_pool_id", &Int::ANY, "metadata_id", "With erasure coding, Ceph's number for the pool for metadata."),
    part("data_pool", DATA_POOL, "The pool that holds the data. Its settings are the same as the arguments of their names, so set each in one place."),
    local("erasure_coding", &Erasure, "Settings for erasure coding: an object with `k` and `m`, and perhaps `failure_domain`, `device_class` and `profile`, or text such as `k=2,m=1`. Ceph then has two pools, whose names end in `-data` and `-metadata`.").history().replaces_when_recorded(),
    local("add_storages", &Flag, "Also make a storage of the same name.").history(),
    local("remove_storages", &Flag, "On destroy, remove the storages that use the pool.").also_computed().or("0").must_be_recorded(),
    local("remove_ecprofile", &Flag, "On destroy, remove the pool's erasure-code profile.").also_computed().or("1").must_be_recorded(),
    local("force_destroy", &Flag, "Destroy the pool even if it holds disks.").also_computed().or("0").must_be_recorded(),
];

/// The table of a pool that is a part of something, and is filed under this key.
macro_rules! part_table {
    ($key:literal) => {
        &[
            sub("name", &Text, ($key, "name"), "The pool's name.").computed(),
            sub("pool_id", &Int::ANY, ($key, "id"), "Ceph's number for the pool.").computed(),
            sub("crush_rule", &Text, ($key, "crush_rule"), "The CRUSH rule that places the copies.").chosen(),
            sub("size", &const { Int::within(1, 32) }, ($key, "size"), "How many copies or chunks the pool keeps.")
                .chosen(),
            sub(
                "min_size",
                &const { Int::within(1, 32) },
                ($key, "min_size"),
                "How many of them must be up for I/O to go on.",
            )
            .chosen(),
        ]
    };
}

pub const DATA_POOL: &[Attr] = part_table!("data_pool");
pub const METADATA_POOL: &[Attr] = part_table!("metadata_pool");
const PART_SETTINGS: [&str; 3] = ["crush_rule", "size", "min_size"];

pub const fn part(name: &'static str, attrs: &'static [Attr], doc: &'static str) -> Attr {
    block(name, Slots::Always, attrs, doc).written_as(Syntax::Object).also_computed()
}

/// A row of the list of pools, for the table of a part.
pub fn as_part(row: &Json) -> Json {
    json!({"name": row["pool_name"], "id": row["pool"], "crush_rule": row["crush_rule_name"], "size": row["size"], "min_size": row["min_size"]})
}

/// The settings of a part that are to change.
pub fn part_changes(live: &Keys, wanted: &Keys, key: &str) -> Vec<(&'static str, String)> {
    let new = |name| Some((name, wanted.sub(key, name).filter(|text| live.sub(key, name).as_ref() != Some(text))?));
    PART_SETTINGS.into_iter().filter_map(new).collect()
}

/// bpg's provider took text up to 0.118, and takes an object since.
struct Erasure;

impl Kind for Erasure {
    fn wire(&self) -> Type {
        Type::dynamic()
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        let is_known = |(name, _): (&String, &Value)| {
            ["k", "m", "failure_domain", "device_class", "profile"].contains(&name.as_str())
        };
        let is_object = ["k", "m"].iter().all(|name| !value.get(name).is_null()) && value.fields().all(is_known);
        require(value.as_str().is_some() || is_object, || {
            "text, or an object with `k` and `m` and no more than `failure_domain`, `device_class` and `profile`"
                .to_owned()
        })
    }

    fn encode(&self, value: &Value) -> Option<String> {
        let pair = |(name, item): (&String, &Value)| {
            Some(format!("{}={}", name.replace('_', "-"), Text.encode(item).or_else(|| Int::ANY.encode(item))?))
        };
        Text.encode(value)
            .or(Some(Vec::from_iter(value.fields().filter_map(pair)).join(",")))
            .filter(|text| !text.is_empty())
    }

    fn canonical(&self, text: String) -> String {
        let mut pairs = Vec::from_iter(text.split(',').filter(|pair| *pair != "failure-domain=host"));
        pairs.sort_unstable();
        pairs.join(",")
    }
}

const SPEC: Spec = Spec {
    names: &["proxmox_ceph_pool"],
    doc: "A Ceph pool.",
    attrs: TABLE,
    import_id: Some("pve1/guests"),
    privileges: MODIFY,
};

pub static POOL: Object = Object::member(SPEC, "Ceph pool", "/nodes/{node_name}/ceph/pool/{name}", "name")
    .id("{node_name}/{name}")
    .hooks(&Pool);

struct Pool;

/// The pool's own row, or the two of an erasure-coded one with its data pool last.
async fn rows(target: &Target<'_>) -> pve::Result<Vec<Json>> {
    let all = target.siblings().await?;
    let named = |ending: &str| all.iter().find(|row| row["pool_name"] == format!("{}{ending}", target.name)).cloned();
    let data = named("-data").filter(|row| row["type"] == "erasure");
    Ok(match (named(""), data) {
        (None, Some(data)) => named("-metadata").into_iter().chain([data]).collect(),
        (own, _) => own.into_iter().collect(),
    })
}

#[async_trait]
impl Hooks for Pool {
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        for name in PART_SETTINGS {
            let both = [config.get(name), config.get("data_pool").get(name)];
            if both[0] != both[1] && both.iter().all(|value| !value.is_null() && !value.is_unknown()) {
                let summary = format!("`{name}` and `data_pool.{name}` differ");
                diagnostics
                    .push(Diagnostic::error(summary, "Both describe the pool that holds the data. Keep one.").at(name));
            }
        }
    }

    /// Each of the two names of a setting follows the other.
    fn plan(&self, draft: &mut Draft<'_>) {
        for name in PART_SETTINGS {
            let (own, inner) = (draft.config.get(name), draft.config.get("data_pool").get(name));
            if own.is_null() && !inner.is_null() {
                draft.planned.set(name, inner.clone());
            } else if let Some(part) = draft
                .planned
                .get_mut("data_pool")
                .filter(|part| !own.is_null() && !part.is_unknown() && !part.is_null())
            {
                part.set(name, own.clone());
            }
        }
    }

    fn encode(&self, write: &mut Write<'_>) {
        let changes = part_changes(&write.live, &write.wanted, "data_pool");
        write.withhold("data_pool");
        changes.into_iter().for_each(|(name, text)| write.wanted.set(name, text));
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let mut rows = rows(target).await?;
        let (data, metadata) = (rows.pop(), rows.pop().unwrap_or_default());
        let reshape = |mut row: Json| {
            row["data_pool"] = as_part(&row);
            (row["metadata_name"], row["metadata_id"]) = (metadata["pool_name"].clone(), metadata["pool"].clone());
            row["application"] = json!(row["application_metadata"].as_object().and_then(|all| all.keys().next()));
            row["crush_rule"] = row["crush_rule_name"].take();
            row
        };
        Ok(data.map(reshape))
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let params = write
            .create_params()
            .with_opt("erasure-coding", Erasure.encode(write.config.get("erasure_coding")))
            .with_opt("add_storages", write.config.get("add_storages").as_bool());
        let (target, min_size) = (&write.target, write.wanted.get("min_size"));
        let is_coded = params.get("erasure-coding").is_some();
        target.send(Method::Post, &target.parent, params).await?;
        // With erasure coding, Proxmox has given that to the pool for metadata.
        match min_size.filter(|_| is_coded) {
            Some(size) => {
                target
                    .send(
                        Method::Put,
                        &target.parent.join(format!("{}-data", target.name)),
                        Params::new().with("min_size", size),
                    )
                    .await
            }
            None => Ok(()),
        }
    }

    async fn update(&self, Write { target, live, wanted, .. }: &mut Write<'_>) -> pve::Result<()> {
        let mut params: Params = live.changes_to(wanted).map(|(key, text)| (key, text.unwrap_or("0"))).collect();
        if params.is_empty() {
            return Ok(());
        }
        // Ceph works `min_size` out again whenever `size` is set.
        if params.get("size").is_some() && params.get("min_size").is_none() {
            params = params.with_opt("min_size", wanted.get("min_size"));
        }
        target.send(Method::Put, &target.parent.join(live.get("pool_name").unwrap_or_default()), params).await
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        let flags = [
            ("force", "force_destroy"),
            ("remove_storages", "remove_storages"),
            ("remove_ecprofile", "remove_ecprofile"),
        ];
        let params: Params = flags.into_iter().map(|(key, name)| (key, target.setting(name).is_true())).collect();
        for row in rows(target).await?.iter().rev() {
            target
                .send(Method::Delete, &target.parent.join(row["pool_name"].as_str().unwrap_or_default()), &params)
                .await?;
        }
        Ok(())
    }
}
