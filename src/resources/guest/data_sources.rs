//! The data sources that find guests.

use std::sync::Arc;

use async_trait::async_trait;
use pve::Vmid;
use pve::guest::{GuestKind, GuestLists, ListedGuest};
use regex_lite::Regex;
use tfplug::{Block, DataSource, Diagnostic, Diagnostics, Type, Value};

use super::lookup::live::Live;
use super::planning::kinds::{TAGS, VMID};
use super::planning::model::Model;
use super::vm::BareVm;
use crate::context::{Context, ServedDataSource};
use crate::engine::{SETTABLE_ID, outputs};
use crate::report::{self, OrReport};
use crate::table::kind::{Flag, OneOf, Opaque, Text, Words};
use crate::table::{self, Attr, Slots, Spec, Syntax, block, derived, local};

const STATUS: Attr = derived("status", &Text, "The guest's status: `running` or `stopped`.");
const NODE: Attr = local("node_name", &Text, "The node that it is on.").required();
const PRIVILEGES: &str = "`VM.Audit` on the guests.";

const VM_ID: Attr = local("vm_id", &VMID, "The guest's vmid.").required();
const NAME: Attr = derived("name", &Text, "The guest's name.");
const TAG_LIST: Attr = derived("tags", &Opaque(|| Type::List(Box::new(Type::String))), "The guest's tags, sorted.");
const TEMPLATE: Attr = derived("template", &Flag, "Whether the guest is a template.").also_computed();

const ONE: &[Attr] = &[SETTABLE_ID, NODE, VM_ID, NAME, TAG_LIST, STATUS.also_computed(), TEMPLATE];
const ENTRY: &[Attr] = &[NODE, VM_ID, NAME, TAG_LIST, STATUS.also_computed(), TEMPLATE];

const FILTER: &[Attr] = &[
    local("name", &OneOf(&["name", "template", "status", "node_name"]), "The attribute to compare.").required(),
    local("values", &Words::ordered(&Text, "\n"), "The values, of which one must match.").required(),
    local("regex", &Flag, "Take the values as regular expressions.").or("0"),
];

const fn many(name: &'static str) -> [Attr; 5] {
    [
        SETTABLE_ID,
        local("node_name", &Text, "Look only on this node."),
        local("tags", &TAGS, "Tags that a guest must have to be listed."),
        block("filter", Slots::Numbered(""), FILTER, "A condition that a guest must meet to be listed."),
        block(name, Slots::Listed(name), ENTRY, "The guests that were found, sorted by node and vmid.")
            .written_as(Syntax::AttributeAsBlocks)
            .computed(),
    ]
}

struct Search {
    spec: Spec,
    kind: GuestKind,
    /// The attribute that lists the guests, unless one is asked for.
    list: Option<&'static str>,
}

const fn search(
    names: &'static [&'static str],
    doc: &'static str,
    attrs: &'static [Attr],
    kind: GuestKind,
    list: Option<&'static str>,
) -> Search {
    Search { spec: Spec { names, doc, attrs, import_id: None, privileges: PRIVILEGES }, kind, list }
}

const VMS: [Attr; 5] = many("vms");
const CONTAINERS: [Attr; 5] = many("containers");

#[rustfmt::skip]
static SEARCHES: [Search; 4] = [
    search(&["proxmox_virtual_environment_vm"], "The name, tags and status of one VM.", ONE, GuestKind::Vm, None),
    search(&["proxmox_virtual_environment_vms"], "The VMs that meet some conditions.", &VMS, GuestKind::Vm, Some("vms")),
    search(&["proxmox_virtual_environment_container"], "The name, tags and status of one container.", ONE, GuestKind::Container, None),
    search(&["proxmox_virtual_environment_containers"], "The containers that meet some conditions.", &CONTAINERS, GuestKind::Container, Some("containers")),
];

pub fn data_sources() -> Vec<ServedDataSource> {
    let mut attrs = outputs(BareVm.spec().attrs);
    attrs.retain(|attr| !["id", "timeouts"].contains(&attr.name));
    attrs
        .iter_mut()
        .filter(|attr| ["name", "description"].contains(&attr.name))
        .for_each(|attr| *attr = attr.never_null());
    let timeouts = table::find(BareVm.spec().attrs, "timeouts");
    attrs.extend([local("id", &VMID, "The guest's vmid.").required(), NODE, STATUS].iter().chain(timeouts));
    let doc = "The processors, display and CD drives of one VM.";
    let spec = Box::leak(Box::new(Spec {
        doc,
        attrs: attrs.leak(),
        import_id: None,
        privileges: PRIVILEGES,
        ..*BareVm.spec()
    }));
    let searches = SEARCHES.iter().map(|search| -> ServedDataSource { (&search.spec, Arc::new(search)) });
    searches.chain([(&*spec, Arc::new(Details(spec)) as _)]).collect()
}

fn describe(node: &str, guest: &ListedGuest) -> Value {
    let mut tags: Vec<&str> = guest.tag_list().collect();
    tags.sort_unstable();
    Value::object([
        ("id", guest.vmid.to_string().into()),
        ("node_name", node.into()),
        ("vm_id", guest.vmid.get().into()),
        ("name", guest.name.as_str().into()),
        ("tags", Value::list(tags)),
        ("status", guest.status.as_str().into()),
        ("template", guest.template.into()),
    ])
}

fn passes(guest: &Value, filter: &Value) -> Result<bool, Diagnostic> {
    let field = guest.get(filter.get("name").as_str().unwrap_or_default());
    let own = field.as_bool().map_or_else(|| field.as_str().unwrap_or_default().to_owned(), |flag| flag.to_string());
    let mut matches = false;
    for value in filter.get("values").items().iter().filter_map(Value::as_str) {
        let refuse =
            |error| Diagnostic::error(format!("{value:?} is no regular expression"), format!("{error}.")).at("filter");
        matches |= if filter.get("regex").is_true() {
            Regex::new(value).map_err(refuse)?.is_match(&own)
        } else {
            value == own
        };
    }
    Ok(matches)
}

impl Search {
    /// Reads afresh, since a data source may come after a guest of the same run.
    async fn guests(
        &self,
        context: &Context,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<Vec<Value>, Diagnostic> {
        let (client, guest_lists, only) = (context.client()?, GuestLists::default(), config.get("node_name").as_text());
        let nodes = match only {
            Some(node) => vec![node],
            None => client
                .nodes()
                .await
                .or_report("Could not list the nodes")?
                .iter()
                .map(|node| node.name.as_str())
                .collect(),
        };
        let lists =
            futures_util::future::join_all(nodes.iter().map(|node| guest_lists.on_node(client, node, self.kind))).await;
        let mut guests = Vec::new();
        for (node, list) in nodes.iter().zip(lists) {
            match list {
                Ok(list) => guests.extend(list.values().map(|guest| describe(node, guest))),
                Err(pve::Error::NodeUnreachable { .. }) if only.is_none() => {
                    diagnostics.push(Diagnostic::warning(
                        format!("Node {node} is unreachable"),
                        "Its guests are missing from the list.",
                    ));
                }
                Err(error) => return Err(report::failure(format!("Could not list the guests of {node}"), &error)),
            }
        }
        Ok(guests)
    }
}

#[async_trait]
impl DataSource<Context> for &'static Search {
    fn schema(&self) -> Block {
        self.spec.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(self.spec.attrs, config, diagnostics);
    }

    async fn read(
        &self,
        context: &Context,
        mut config: Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<Value, Diagnostic> {
        let guests = self.guests(context, &config, diagnostics).await?;
        let Some(list) = self.list else {
            let summary =
                format!("There is no {} {} on that node", self.kind, config.get("vm_id").as_int().unwrap_or_default());
            let found = guests.into_iter().find(|guest| guest.get("vm_id") == config.get("vm_id"));
            return found.ok_or_else(|| {
                Diagnostic::error(summary, "Check `vm_id` and `node_name`, and that the login has VM.Audit on it.")
            });
        };
        let mut found = Vec::new();
        for guest in guests {
            let has_tag = |tag: &str| {
                guest.get("tags").items().iter().filter_map(Value::as_str).any(|own| own.eq_ignore_ascii_case(tag))
            };
            let has_tags = config.get("tags").items().iter().filter_map(Value::as_text).all(has_tag);
            let verdicts: Result<Vec<_>, _> =
                config.get("filter").items().iter().map(|filter| passes(&guest, filter)).collect();
            if has_tags && !verdicts?.contains(&false) {
                found.push(guest);
            }
        }
        config.set("id", list);
        config.set(list, Value::List(found));
        Ok(config)
    }
}

struct Details(&'static Spec);

#[async_trait]
impl DataSource<Context> for Details {
    fn schema(&self) -> Block {
        self.0.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(self.0.attrs, config, diagnostics);
    }

    async fn read(&self, context: &Context, config: Value, _: &mut Diagnostics) -> Result<Value, Diagnostic> {
        let vmid = Vmid::new(config.get("id").as_int().and_then(|vmid| vmid.try_into().ok()).unwrap_or_default());
        let vm = context.client()?.guest(GuestKind::Vm, config.get("node_name").as_str().unwrap_or_default(), vmid);
        let live = Live::find_with_power(&vm, BareVm.hardware()).await?;
        let live = live.ok_or_else(|| Diagnostic::error(format!("There is no {vm}"), "Check `id`.").at("id"))?;
        let mut value = table::read(self.0.attrs, &live.view, &Value::Null);
        ["id", "node_name", "timeouts"].iter().for_each(|name| value.set(name, config.get(name).clone()));

        value.set("status", if live.is_running { "running" } else { "stopped" });
        Ok(value)
    }
}
