//! Volume groups, thin pools and file systems on a node's disks.
//!
//! Proxmox refuses a disk that holds anything. It would destroy these with all that is in them, which is refused here.

use async_trait::async_trait;
use pve::{Method, Params, lenient};
use serde_json::{Value as Json, json};
use tfplug::{Diagnostic, Diagnostics, Value};

use super::zfs::{ADD_STORAGE, CLEANUP_CONFIG, CLEANUP_DISKS, layout};
use super::{MODIFY, NODE_NAME};
use crate::engine::{self, Hooks, ID, Object, Target, Write};
use crate::report::OrReport;
use crate::table::kind::{Absolute, OneOf, Pattern};
use crate::table::{Attr, Record, Spec, identifier, shown};

const NAME: Attr = identifier(
    "name",
    &Pattern(r"(?i)[a-z][a-z0-9_.-]*[a-z0-9]", "a letter followed by letters, digits, `.`, `_` and `-`"),
    "Its name.",
);
const DEVICE: Attr = layout(
    "device",
    &Pattern("/dev/.+", "a path under `/dev`, such as `/dev/sdb`"),
    "The disk or partition. It must be unused, and is never wiped to make it so.",
)
.required();
const GROUPS: &str = "/nodes/{node_name}/disks/lvm";

const LVM_TABLE: &[Attr] = &[ID, NODE_NAME, NAME, DEVICE, ADD_STORAGE, CLEANUP_CONFIG, CLEANUP_DISKS];

#[rustfmt::skip]
const DIRECTORY_TABLE: &[Attr] = &[
    ID, NODE_NAME, NAME, DEVICE, ADD_STORAGE, CLEANUP_CONFIG,
    layout("filesystem", &OneOf(&["ext4", "xfs"]), "The file system. By default, `ext4`."),
    shown("path", &crate::table::kind::Text, "path", "Where it is mounted."),
];

const fn on_a_disk(
    names: &'static [&'static str],
    attrs: &'static [Attr],
    doc: &'static str,
    path: &'static str,
    kind: &'static Disk,
) -> Object {
    let spec = Spec { names, doc, attrs, import_id: Some("pve1/fast"), privileges: MODIFY };
    let noun = match kind {
        Disk::Group => "volume group",
        Disk::ThinPool => "thin pool",
        Disk::Directory => "file system",
    };
    Object::member(spec, noun, path, "name").id("{node_name}/{name}").hooks(kind)
}

#[rustfmt::skip]
pub static ALL: [Object; 3] = [
    on_a_disk(&["proxmox_node_disk_lvm"], LVM_TABLE, "An LVM volume group on a node's disk. It is not destroyed while it holds a volume.", "/nodes/{node_name}/disks/lvm/{name}", &Disk::Group),
    on_a_disk(&["proxmox_node_disk_lvmthin"], LVM_TABLE, "An LVM thin pool on a node's disk, in a volume group of the same name. It is not destroyed while it holds a volume.", "/nodes/{node_name}/disks/lvmthin/{name}", &Disk::ThinPool),
    on_a_disk(&["proxmox_node_disk_directory"], DIRECTORY_TABLE, "A file system on a node's disk, mounted under `/mnt/pve`. A destroy is refused while a storage in it holds a volume. Otherwise it only unmounts the disk, since Proxmox cannot tell what other files are there.", "/nodes/{node_name}/disks/directory/{name}", &Disk::Directory),
];

enum Disk {
    Group,
    ThinPool,
    Directory,
}

async fn group(target: &Target<'_>, name: &str) -> pve::Result<Option<Json>> {
    let tree: Json = target.client.get(target.path_to(GROUPS)?, ()).await?;
    let found = tree["children"].as_array().into_iter().flatten().find(|group| group["name"] == name);
    Ok(found.map(|group| json!({"vg": name, "volumes": group["lvcount"], "device": group["children"][0]["name"]})))
}

/// How many volumes the storages in a folder hold on this node.
async fn volumes_under(target: &Target<'_>, folder: &str) -> pve::Result<u64> {
    let (storages, node): (Vec<Json>, _) =
        (target.client.get(target.path_to("/storage")?, ()).await?, target.text("node_name"));
    let is_in_it = |storage: &&Json| {
        let is_here = storage["nodes"].as_str().is_none_or(|nodes| nodes.split(',').any(|other| other == node));
        is_here
            && storage["path"]
                .as_str()
                .is_some_and(|path| (Absolute::tidy(path) + "/").starts_with(&format!("{folder}/")))
    };
    let mut count = 0;
    for storage in storages.iter().filter(is_in_it) {
        let names = json!({"node": node, "storage": storage["storage"]}).into();
        let content = engine::fetch(&target.client, "/nodes/{node}/storage/{storage}/content", &names).await?;
        count += content.as_array().map_or(0, Vec::len) as u64;
    }
    Ok(count)
}

impl Disk {
    /// Why it must stay, if it must.
    async fn objection(&self, target: &Target<'_>) -> pve::Result<Option<String>> {
        let Some(live) = self.fetch(target).await? else { return Ok(None) };
        // Where the count is missing, it is taken to hold one.
        let logical = lenient::as_u64(&live["volumes"]);
        let count = match self {
            Self::Group => logical.unwrap_or(1),
            Self::ThinPool => logical.map_or(1, |count| count.saturating_sub(1)),
            Self::Directory => volumes_under(target, live["path"].as_str().unwrap_or_default()).await?,
        };
        let what = if count == 1 { "a volume".to_owned() } else { format!("{count} volumes") };
        Ok((count > 0).then(|| format!("{} on {} holds {what}", target.name, target.text("node_name"))))
    }
}

#[async_trait]
impl Hooks for Disk {
    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        match self {
            Self::Group => group(target, &target.name).await,
            Self::ThinPool => match target.siblings().await?.iter().find(|pool| pool["lv"] == target.name) {
                Some(pool) => group(target, pool["vg"].as_str().unwrap_or_default()).await,
                None => Ok(None),
            },
            Self::Directory => Ok(target
                .siblings()
                .await?
                .into_iter()
                .find(|mount| mount["path"] == format!("/mnt/pve/{}", target.name))),
        }
    }

    fn decode(&self, live: &Json, _: &Value, state: &mut Value) {
        // Of a file system, Proxmox tells only the path by its uuid.
        if state.get("device").is_null() && !matches!(self, Self::Directory) {
            state.set("device", live["device"].as_str());
        }
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let params = write
            .create_params()
            .with_opt("device", write.config.get("device").as_text())
            .with_opt("filesystem", write.config.get("filesystem").as_text())
            .with_opt("add_storage", write.config.get("add_storage").as_bool());
        write.target.send(Method::Post, &write.target.parent, params).await
    }

    async fn review_delete(&self, target: &Target<'_>, _: &mut Record, diagnostics: &mut Diagnostics) {
        let warn = |summary| Diagnostic::warning(summary, "Unless this apply removes that first, it will fail here.");
        diagnostics.extend(self.objection(target).await.ok().flatten().map(warn));
    }

    async fn should_delete(
        &self,
        target: &Target<'_>,
        _: &mut Record,
        _: Option<&Record>,
        _: &mut Diagnostics,
    ) -> Result<bool, Diagnostic> {
        let objection = self.objection(target).await.or_report(format!("Could not tell what {} holds", target.name))?;
        let cure =
            "It was left as it is. Move or delete what it holds. To keep it and only stop managing it, use `state rm`.";
        objection.map_or(Ok(true), |summary| Err(Diagnostic::error(summary, cure)))
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        let Some(live) = self.fetch(target).await? else { return Ok(()) };
        let params = Params::new()
            .with("cleanup-config", target.setting("cleanup_config").is_true())
            .with("cleanup-disks", target.setting("cleanup_disks").is_true())
            .with_opt("volume-group", live["vg"].as_str().filter(|_| matches!(self, Self::ThinPool)));
        target.send(Method::Delete, &target.path, params).await
    }
}
