//! The data source `proxmox_datastores`.

use async_trait::async_trait;
use pve::storage::{StorageFilter, StorageStatus};
use tfplug::{Block, DataSource, Diagnostic, Diagnostics, Value};

use crate::context::Context;
use crate::report::OrReport;
use crate::resources::files::content::text;
use crate::table::kind::{Decimal, Flag, Int, Text, Words};
use crate::table::{self, Attr, Slots, Spec, Syntax, block, derived, local};

const CONTENT_TYPES: Words = Words::set(&Text, ",");

const FILTERS: &[Attr] = &[
    local("id", &Text, "Only the storage of this name."),
    local("content_types", &CONTENT_TYPES, "Only storages that take one of these types of content."),
    local("target", &Text, "Only shared storages that this other node has too."),
];

const DATASTORE: &[Attr] = &[
    local("id", &Text, "The storage's name.").required(),
    local("node_name", &Text, "The node that was asked.").required(),
    local("type", &Text, "The storage's type, such as `dir` or `lvmthin`.").required(),
    derived("content_types", &CONTENT_TYPES, "The types of content that the storage takes."),
    local("active", &Flag, "Whether the storage can be used now."),
    local("enabled", &Flag, "Whether the storage is enabled on the node."),
    local("shared", &Flag, "Whether all nodes see the same content."),
    local("space_total", &Int::ANY, "The storage's capacity in bytes."),
    local("space_used", &Int::ANY, "The bytes in use."),
    local("space_available", &Int::ANY, "The bytes that are free."),
    local("space_used_fraction", &Decimal(1.0), "The share of the capacity that is in use, from 0 to 1."),
];

pub static SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_datastores", "proxmox_datastores"],
    doc: "The storages of a node, and how full they are.",
    attrs: &[
        local("node_name", &Text, "The node to ask.").required(),
        block("filters", Slots::Optional, FILTERS, "Which storages to list.").written_as(Syntax::Object),
        block("datastores", Slots::Numbered(""), DATASTORE, "The storages that were found, sorted by name.")
            .written_as(Syntax::List)
            .also_computed(),
    ],
    import_id: None,
    privileges: "`Datastore.Audit` or `Datastore.AllocateSpace` on each storage. A storage without either is left out.",
};

fn describe(node: &str, storage: &StorageStatus) -> Value {
    Value::object([
        ("id", storage.name.as_str().into()),
        ("node_name", node.into()),
        ("type", storage.kind.as_str().into()),
        ("content_types", Value::list(storage.content_types())),
        ("active", storage.active.into()),
        ("enabled", storage.enabled.into()),
        ("shared", storage.shared.into()),
        ("space_total", storage.total.into()),
        ("space_used", storage.used.into()),
        ("space_available", storage.avail.into()),
        ("space_used_fraction", storage.used_fraction.into()),
    ])
}

pub struct Datastores;

#[async_trait]
impl DataSource<Context> for Datastores {
    fn schema(&self) -> Block {
        SPEC.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(SPEC.attrs, config, diagnostics);
    }

    async fn read(&self, context: &Context, mut config: Value, _: &mut Diagnostics) -> Result<Value, Diagnostic> {
        let (node, filters) = (text(&config, "node_name"), config.get("filters"));
        let content_types = Vec::from_iter(filters.get("content_types").items().iter().filter_map(Value::as_text));
        let filter = StorageFilter {
            id: filters.get("id").as_text(),
            content_types: &content_types,
            shared_with: filters.get("target").as_text(),
        };
        let listed = context.client()?.storages_matching(node, filter).await;
        let mut storages: Vec<StorageStatus> = listed.or_report(format!("Could not list the storages of {node}"))?;
        storages.sort_by(|left, right| left.name.cmp(&right.name));
        let found = Value::list(storages.iter().map(|storage| describe(node, storage)));
        config.set("datastores", found);
        Ok(config)
    }
}
