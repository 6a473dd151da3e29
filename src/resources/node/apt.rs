//! A node's package sources. The API can add one and turn one off, but not remove one.

use async_trait::async_trait;
use pve::{Method, Params};
use serde_json::Value as Json;
use tfplug::Value;

use super::{MODIFY, NODE_NAME};
use crate::context::ServedDataSource;
use crate::engine::{Hooks, ID, Lookup, Object, Target, Write, both_names};
use crate::table::kind::{Int, Text, WORD_LIST};
use crate::table::{Attr, Replace, Spec, identifier, shown, toggle};

const PATH: &str = "/nodes/{node}/apt/repositories";
const NODE: Attr = NODE_NAME.named("node");

const FILE_PATH: Attr = identifier("file_path", &Text, "The file that lists the package source.");
const INDEX: Attr =
    identifier("index", &Int::at_least(0), "The position of the package source in its file, counted from 0.");

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID, NODE,
    FILE_PATH,
    INDEX,
    toggle("enabled", "Enabled", true, "Whether APT uses the package source.").or("1"),
    shown("file_type", &Text, "FileType", "The format of the file: `list` or `sources`."),
    shown("package_types", &WORD_LIST, "Types", "The types of package: `deb`, `deb-src` or both."),
    shown("uris", &WORD_LIST, "URIs", "The URIs of the package source."),
    shown("suites", &WORD_LIST, "Suites", "The suites of the package source."),
    shown("components", &WORD_LIST, "Components", "The components of the package source."),
    shown("comment", &Text, "Comment", "The comment above the package source.").implied(""),
];

const SPEC: Spec = Spec {
    names: both_names!("apt_repository"),
    doc: "Turns one of a node's package sources on or off. A destroy leaves it as it is.",
    attrs: TABLE,
    import_id: Some("pve1,/etc/apt/sources.list.d/pve-enterprise.sources,0"),
    privileges: MODIFY,
};

pub static REPOSITORY: Object =
    Object::settings(SPEC, "package source", PATH).imported_as("{node},{file_path},{index}").hooks(&Repository);

/// As bpg's provider spells the parts of an id.
fn slug(text: &str) -> String {
    text.trim_start_matches('/').to_lowercase().replace(|letter| !matches!(letter, 'a'..='z' | '1'..='9' | '_'), "_")
}

fn files(listing: &Json) -> impl Iterator<Item = (&Json, &[Json])> {
    listing["files"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|file| Some((&file["path"], file["repositories"].as_array()?.as_slice())))
}

struct Repository;

#[async_trait]
impl Hooks for Repository {
    fn id(&self, _: &Object, value: &Value) -> Option<String> {
        let (node, file) = (value.get("node").as_str()?.to_lowercase(), slug(value.get("file_path").as_str()?));
        Some(format!("apt_repository_{node}_{file}_{}", value.get("index").as_int()?))
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let listing: Json = target.client.get(&target.path, ()).await?;
        let index = target.value.get("index").as_int().and_then(|index| usize::try_from(index).ok());
        let file = files(&listing).find(|(path, _)| *path == target.text("file_path"));
        Ok(file.zip(index).and_then(|((_, sources), index)| sources.get(index).cloned()))
    }

    async fn update(&self, Write { target, .. }: &mut Write<'_>) -> pve::Result<()> {
        let params =
            Params::new().with("path", target.text("file_path")).with_opt("index", target.value.get("index").as_int());
        target.send(Method::Post, &target.path, params.with("enabled", target.value.get("enabled").is_true())).await
    }
}

#[rustfmt::skip]
const STANDARD_TABLE: &[Attr] = &[
    ID, NODE,
    identifier("handle", &Text, "Proxmox's name for the package source, such as `no-subscription` or `ceph-squid-enterprise`."),
    shown("name", &Text, "name", "The title of the package source."),
    shown("description", &Text, "description", "What it is for."),
    shown("file_path", &Text, "path", "The file that lists the package source."),
    shown("index", &Int::ANY, "index", "The position of the package source in its file, counted from 0."),
    shown("status", &Int::ANY, "status", "1 if APT uses the package source, else 0.").implied("0"),
];

const STANDARD_SPEC: Spec = Spec {
    names: both_names!("apt_standard_repository"),
    doc: "Adds one of Proxmox's own package sources to a node. A destroy leaves it there.",
    attrs: STANDARD_TABLE,
    import_id: Some("pve1,no-subscription"),
    privileges: MODIFY,
};

const fn standard(hooks: &'static Standard) -> Object {
    Object::member(STANDARD_SPEC, "package source", "/nodes/{node}/apt/repositories/{handle}", "handle")
        .imported_as("{node},{handle}")
        .overwriting()
        .hooks(hooks)
}

pub static STANDARD: Object = standard(&Standard { must_be_added: true });
static OFFERED: Object = standard(&Standard { must_be_added: false });

struct Standard {
    must_be_added: bool,
}

/// Whether a source is the one behind a handle, such as `test` or `ceph-squid-no-subscription`.
fn has_handle(source: &Json, handle: &str) -> bool {
    let ceph = handle.strip_prefix("ceph-").and_then(|rest| rest.split_once('-'));
    let (folder, channel) =
        ceph.map_or(("/pve".to_owned(), handle), |(release, channel)| (format!("/ceph-{release}"), channel));
    let texts = |key: &str| source[key].as_array().into_iter().flatten().filter_map(Json::as_str);
    texts("URIs").any(|uri| uri.trim_end_matches('/').ends_with(&folder))
        && texts("Components").any(|component| component.ends_with(channel))
}

#[async_trait]
impl Hooks for Standard {
    fn id(&self, _: &Object, value: &Value) -> Option<String> {
        let (node, handle) = (value.get("node").as_str()?.to_lowercase(), slug(value.get("handle").as_str()?));
        Some(format!("apt_standard_repository_{node}_{handle}"))
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let listing: Json = target.client.get(&target.parent, ()).await?;
        let offered =
            listing["standard-repos"].as_array().into_iter().flatten().find(|row| row["handle"] == target.name);
        let Some(mut row) = offered.filter(|row| !self.must_be_added || !row["status"].is_null()).cloned() else {
            return Ok(None);
        };
        let place = files(&listing).find_map(|(path, sources)| {
            Some((path, sources.iter().position(|source| has_handle(source, &target.name))?))
        });
        if let Some((path, index)) = place {
            (row["path"], row["index"]) = (path.clone(), index.into());
        }
        Ok(Some(row))
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        write.target.send(Method::Put, &write.target.parent, write.create_params()).await
    }

    async fn delete(&self, _: &Target<'_>) -> pve::Result<()> {
        Ok(())
    }
}

pub fn data_sources() -> Vec<ServedDataSource> {
    let one = Lookup::twin(&REPOSITORY, "One of a node's package sources.")
        .with(&[FILE_PATH, INDEX].map(|attr| Attr { replace: Replace::Never, ..attr }));
    vec![
        one.serve(),
        Lookup::twin(&OFFERED, "One of Proxmox's own package sources, and whether a node has it.").serve(),
    ]
}
