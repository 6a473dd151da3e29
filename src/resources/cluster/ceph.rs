//! Ceph's pools and its health.

use async_trait::async_trait;
use pve::{Method, Params};
use serde_json::{Value as Json, json};

use super::{AUDIT, MODIFY};
use crate::context::ServedDataSource;
use crate::engine::{Hooks, ID, Lookup, Object, Target, Write};
use crate::table::kind::{Decimal, Flag, Int, OneOf, Pattern, Text, WORD_LIST};
use crate::table::{Attr, Capacity, Kind, Spec, identifier, key, local, shown, sub};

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
    local("erasure_coding", &Text, "Settings for erasure coding, such as `k=2,m=1`. Ceph then has two pools, whose names end in `-data` and `-metadata`.").history().replaces_when_recorded(),
    local("add_storages", &Flag, "Also make a storage of the same name.").history(),
    local("remove_storages", &Flag, "On destroy, remove the storages that use the pool.").also_computed().or("0").must_be_recorded(),
    local("remove_ecprofile", &Flag, "On destroy, remove the pool's erasure-code profile.").also_computed().or("1").must_be_recorded(),
    local("force_destroy", &Flag, "Destroy the pool even if it holds disks.").also_computed().or("0").must_be_recorded(),
];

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
    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let reshape = |mut row: Json| {
            row["application"] = json!(row["application_metadata"].as_object().and_then(|all| all.keys().next()));
            row["crush_rule"] = row["crush_rule_name"].take();
            row
        };
        Ok(rows(target).await?.pop().map(reshape))
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let params = write
            .create_params()
            .with_opt("erasure-coding", write.config.get("erasure_coding").as_text())
            .with_opt("add_storages", write.config.get("add_storages").as_bool());
        write.target.send(Method::Post, &write.target.parent, params).await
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

#[rustfmt::skip]
const STATUS: &[Attr] = &[
    local("node_name", &Text, "The node to ask. By default, the one behind the endpoint."),
    shown("id", &Text, "fsid", "The Ceph cluster's id, which is also in `fsid`."),
    shown("fsid", &Text, "fsid", "The Ceph cluster's id."),
    sub("health_status", &Text, ("health", "status"), "Ceph's health, such as `HEALTH_OK`.").computed(),
    shown("quorum_names", &WORD_LIST, "quorum_names", "The monitors that are in quorum."),
];

pub fn data_sources() -> Vec<ServedDataSource> {
    let path = "/nodes/{node_name}/ceph/status|/cluster/ceph/status";
    vec![Lookup::at(path, STATUS, &["proxmox_ceph_status"], "Ceph's health.", AUDIT).serve()]
}
