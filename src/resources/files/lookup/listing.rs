//! The data sources `proxmox_file` and `proxmox_files`.

use async_trait::async_trait;
use pve::storage::Volume;
use regex_lite::Regex;
use tfplug::{Block, DataSource, Diagnostic, Diagnostics, Value};

use crate::context::Context;
use crate::report::OrReport;
use crate::resources::files::content::text;
use crate::table::kind::{Int, OneOf, Text};
use crate::table::{self, Attr, Slots, Spec, Syntax, block, derived, local};

const CONTENT_TYPES: OneOf = OneOf(&["backup", "images", "import", "iso", "rootdir", "snippets", "vztmpl"]);
const PRIVILEGES: &str =
    "`Datastore.Audit` on the storage. Proxmox lists snippets only to those with `Datastore.Allocate`.";

const NODE_NAME: Attr = local("node_name", &Text, "The node to ask.").required();
const DATASTORE_ID: Attr = local("datastore_id", &Text, "The storage to look at.").required();
const ID: Attr = derived("id", &Text, "The file's volume id.");
const SIZE: Attr = derived("file_size", &Int::ANY, "The file's size in bytes.");
const FORMAT: Attr = derived("file_format", &Text, "The file's format, such as `iso` or `qcow2`.");
const VMID: Attr = derived("vmid", &Int::ANY, "The guest that the file belongs to, if any.");

pub static FILE: Spec = Spec {
    names: &["proxmox_virtual_environment_file", "proxmox_file"],
    doc: "One file on a storage. It is an error if there is none of that name.",
    attrs: &[
        NODE_NAME,
        DATASTORE_ID,
        local("content_type", &CONTENT_TYPES, "The type of the file.").required(),
        local("file_name", &Text, "The file's name.").required(),
        ID,
        SIZE,
        FORMAT,
        VMID,
    ],
    import_id: None,
    privileges: PRIVILEGES,
};

const ENTRY: &[Attr] = &[
    ID,
    derived("content_type", &Text, "The file's type of content."),
    derived("file_name", &Text, "The file's name. Empty for a disk that is not a file."),
    SIZE,
    FORMAT,
    VMID,
];

pub static FILES: Spec = Spec {
    names: &["proxmox_files"],
    doc: "The files and disks on a storage.",
    attrs: &[
        NODE_NAME,
        DATASTORE_ID,
        local("content_type", &CONTENT_TYPES, "List only this type of content."),
        local("file_name_regex", &Text, "List only the files whose name holds a match of this regular expression."),
        block("files", Slots::Numbered(""), ENTRY, "The files and disks that were found, sorted by id.")
            .written_as(Syntax::List)
            .computed(),
    ],
    import_id: None,
    privileges: PRIVILEGES,
};

fn describe(volume: Volume) -> Value {
    Value::object([
        ("file_name", volume.volid.split_once('/').map_or("", |(_, name)| name).into()),
        ("id", volume.volid.into()),
        ("content_type", volume.content.into()),
        ("file_size", volume.size.into()),
        ("file_format", volume.format.into()),
        ("vmid", volume.vmid.into()),
    ])
}

async fn list(context: &Context, config: &Value) -> Result<Vec<Value>, Diagnostic> {
    let (node, storage) = (text(config, "node_name"), text(config, "datastore_id"));
    let listed = context.client()?.storage(node, storage).list(config.get("content_type").as_text()).await;
    let mut volumes = listed.or_report(format!("Could not list storage {storage} on {node}"))?;
    volumes.sort_by(|left, right| left.volid.cmp(&right.volid));
    Ok(volumes.into_iter().map(describe).collect())
}

pub struct OneFile;

#[async_trait]
impl DataSource<Context> for OneFile {
    fn schema(&self) -> Block {
        FILE.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(FILE.attrs, config, diagnostics);
    }

    async fn read(&self, context: &Context, mut config: Value, _: &mut Diagnostics) -> Result<Value, Diagnostic> {
        let found =
            list(context, &config).await?.into_iter().find(|file| file.get("file_name") == config.get("file_name"));
        let found = found.ok_or_else(|| {
            let [node, storage, kind, name] =
                ["node_name", "datastore_id", "content_type", "file_name"].map(|name| text(&config, name));
            let cure = format!(
                "Storage {storage} on {node} lists no `{kind}` file of that name. Check file_name and content_type."
            );
            Diagnostic::error(format!("There is no file {name:?}"), cure).at("file_name")
        })?;
        for attr in [ID, SIZE, FORMAT, VMID] {
            config.set(attr.name, found.get(attr.name).clone());
        }
        Ok(config)
    }
}

pub struct Files;

fn name_filter(config: &Value) -> Result<Regex, Diagnostic> {
    Regex::new(text(config, "file_name_regex")).map_err(|error| {
        Diagnostic::error("Invalid value for file_name_regex", format!("It is not a regular expression: {error}."))
            .at("file_name_regex")
    })
}

#[async_trait]
impl DataSource<Context> for Files {
    fn schema(&self) -> Block {
        FILES.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(FILES.attrs, config, diagnostics);
        diagnostics.extend(name_filter(config).err());
    }

    async fn read(&self, context: &Context, mut config: Value, _: &mut Diagnostics) -> Result<Value, Diagnostic> {
        let (filter, mut files) = (name_filter(&config)?, list(context, &config).await?);
        files.retain(|file| filter.is_match(text(file, "file_name")));
        config.set("files", Value::List(files));
        Ok(config)
    }
}
