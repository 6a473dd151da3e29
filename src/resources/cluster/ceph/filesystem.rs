//! CephFS, and the metadata servers that it needs.

use std::time::Duration;

use async_trait::async_trait;
use pve::{Deadline, Error, Method, Params, Refusal};
use serde_json::{Value as Json, json};

use super::pool::{DATA_POOL, METADATA_POOL, as_part, part, part_changes};
use crate::engine::{Hooks, ID, Object, Target, Write};
use crate::resources::cluster::MODIFY;
use crate::table::kind::{Int, Pattern, Text};
use crate::table::{Attr, Spec, identifier, local};

/// A metadata server of the same apply needs a moment to stand by.
const WAIT_FOR_A_SERVER: Duration = Duration::from_secs(60);
const POOLS: &str = "/nodes/{node_name}/ceph/pool";
const PARTS: [&str; 2] = ["metadata_pool", "data_pool"];

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID,
    local("node_name", &Text, "Any node that runs Ceph.").required(),
    identifier("name", &Pattern(r"[^:/\s]+", "a name without `:`, `/` or spaces"), "The name of the file system. Its pools have `_data` and `_metadata` after that."),
    local("pg_num", &Int::within(8, 32768), "The number of placement groups that the data pool starts with. A later change has no effect.").history(),
    part("data_pool", DATA_POOL, "The pool for the files' content."),
    part("metadata_pool", METADATA_POOL, "The pool for folders and file attributes."),
];

const SPEC: Spec = Spec {
    names: &["proxmox_ceph_fs"],
    doc: "A Ceph file system. It needs a `proxmox_ceph_mds` that stands by. Ferrox cannot see what it holds, and so never \
          destroys it: a destroy fails, with the steps to take, until the file system is gone.",
    attrs: TABLE,
    import_id: Some("pve1/files"),
    privileges: MODIFY,
};

pub static FILESYSTEM: Object = Object::member(SPEC, "Ceph file system", "/nodes/{node_name}/ceph/fs/{name}", "name")
    .imported_as("{node_name}/{name}")
    .hooks(&Filesystem);

struct Filesystem;

#[async_trait]
impl Hooks for Filesystem {
    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let Some(own) = target.find_in_listing().await? else { return Ok(None) };
        let pools: Vec<Json> = target.client.get(target.path_to(POOLS)?, ()).await?;
        let of = |key: &str| json!(pools.iter().find(|pool| pool["pool_name"] == own[key]).map(as_part));
        Ok(Some(PARTS.into_iter().map(|key| (key, of(key))).collect()))
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let (target, deadline) = (&write.target, Deadline::after(WAIT_FOR_A_SERVER));
        let params = Params::new().with_opt("pg_num", write.config.get("pg_num").as_int());
        let attempt = || async {
            match target.send(Method::Post, &target.path, &params).await {
                Err(error) if error.is(Refusal::NoMetadataServer) && !deadline.has_passed() => Ok(None),
                sent => sent.map(Some),
            }
        };
        target.client.poll(deadline, "a metadata server that stands by", attempt).await?;
        self.update(write).await
    }

    async fn update(&self, Write { target, live, wanted, .. }: &mut Write<'_>) -> pve::Result<()> {
        for key in PARTS {
            let mut params = Params::from_iter(part_changes(live, wanted, key));
            // Ceph works `min_size` out again whenever `size` is set.
            if params.get("size").is_some() && params.get("min_size").is_none() {
                params = params.with_opt("min_size", wanted.sub(key, "min_size"));
            }
            let pool =
                live.sub(key, "name").unwrap_or_else(|| format!("{}_{}", target.name, key.trim_end_matches("_pool")));
            if !params.is_empty() {
                target.send(Method::Put, &target.path_to(POOLS)?.join(pool), params).await?;
            }
        }
        Ok(())
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        Err(Error::Invalid(format!(
            "That would erase every file in it, and so is left to you. Remove its storages, unmount it on each node, and \
             run `ceph fs fail {0}` and `pveceph fs destroy {0} --remove-pools 1`. Then apply again. To keep it, use `state rm`",
            target.name
        )))
    }
}

const SERVER_TABLE: &[Attr] = &[
    ID,
    identifier("node_name", &Text, "The node that runs it."),
    identifier(
        "name",
        &Pattern("(?i)[a-z]([a-z0-9-]*[a-z0-9])?", "a letter followed by letters, digits and `-`"),
        "A name that no other metadata server has.",
    ),
];

const SERVER_SPEC: Spec = Spec {
    names: &["proxmox_ceph_mds"],
    doc: "A metadata server for Ceph file systems. Each file system takes one, and the others stand by.",
    attrs: SERVER_TABLE,
    import_id: Some("pve1/pve1"),
    privileges: MODIFY,
};

pub static SERVER: Object =
    Object::member(SERVER_SPEC, "metadata server", "/nodes/{node_name}/ceph/mds/{name}", "name")
        .imported_as("{node_name}/{name}")
        .created_in_place()
        .hooks(&Server);

struct Server;

/// Each call rewrites `ceph.conf` without a lock.
#[derive(Default)]
struct CephConf(tokio::sync::Mutex<()>);

#[async_trait]
impl Hooks for Server {
    /// Any node lists those of the whole cluster.
    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let is_here = |row: &Json| row["host"].as_str().is_none_or(|host| host == target.text("node_name"));
        Ok(target.find_in_listing().await?.filter(is_here))
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let file = write.target.context.shared::<CephConf>();
        let _turn = file.0.lock().await;
        write.create().await
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        let file = target.context.shared::<CephConf>();
        let _turn = file.0.lock().await;
        target.delete().await
    }
}
