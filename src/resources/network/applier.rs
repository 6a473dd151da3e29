//! `proxmox_network_applier`: one reload for the edits that interfaces have only staged.

use async_trait::async_trait;
use pve::network::StagedChange;
use tfplug::{Block, Change, Diagnostic, Diagnostics, Failure, Instance, Plan, PlanRequest, Resource, Value};

use super::apply::unreloaded;
use super::tables::{PRIVILEGES, TIMEOUT_RELOAD};
use super::{UNRELOADED, messages, seconds, text};
use crate::context::Context;
use crate::report::OrReport;
use crate::table::kind::TEXT_MAP;
use crate::table::kind::{Flag, Text};
use crate::table::{self, Attr, Origin, Record, Spec, Start, Transition, derived, local};

/// A note: the staged changes that the last refresh showed, one a line. No others may be activated.
const SHOWN: &str = "shown";

const TABLE: &[Attr] = &[
    derived("id", &Text, "The node's name."),
    local("node_name", &Text, "The node to reload.").required().replaces(),
    local("on_create", &Flag, "Reload when the applier is created.").or("1").also_computed(),
    local("on_destroy", &Flag, "Reload when the applier is destroyed.").or("1").also_computed(),
    local("triggers", &TEXT_MAP, "Any values. When one of them changes, the applier reloads the node again."),
    TIMEOUT_RELOAD,
];

pub static SPEC: Spec = Spec {
    names: &["proxmox_network_applier"],
    doc: "Reloads a node's network once, to activate what interfaces with `reload = false` have staged.",
    attrs: TABLE,
    import_id: None,
    privileges: PRIVILEGES,
};

pub struct Applier;

fn staged_warning(node: &str, changes: &[StagedChange]) -> Diagnostic {
    let outlook = "An applier activates them when it is created or destroyed, or when its triggers change. \
                   So does the node's next boot.";
    let detail = format!("{}\n\n{outlook}", messages::list(changes));
    Diagnostic::warning(format!("Network changes are already staged on {node}"), detail)
}

/// `shown` is `None` for a new applier, to which the CLI hands nothing from its first plan.
async fn reload(
    context: &Context,
    applier: &Value,
    shown: Option<&str>,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let node = text(applier, "node_name");
    let mut turn = context.network.turn(context.client()?, node, None).await.or_report(messages::unreadable(node))?;
    let was_shown =
        |change: &StagedChange| shown.is_none_or(|shown| shown.lines().any(|line| line == change.to_string()));
    turn.accept(turn.foreign_changes().into_iter().filter(was_shown));
    let timeout = seconds(applier.get("timeout_reload").or(&TIMEOUT_RELOAD.default_value()));
    messages::report_reload(node, turn.reload(timeout).await, diagnostics)
}

fn shown(record: &Record) -> Option<&str> {
    Some(record.notes.get(SHOWN).map_or("", String::as_str))
}

fn applied(change: &Change, record: &Record) -> Instance {
    let mut value = change.planned.value.clone();
    value.set("id", value.get("node_name").clone());
    let mut record =
        record.after_apply(TABLE, Transition { prior: &change.prior, planned: &value, config: &change.config });
    record.notes.clear();
    Instance { value, private: record.to_bytes() }
}

#[async_trait]
impl Resource<Context> for Applier {
    fn schema(&self) -> Block {
        SPEC.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(TABLE, config, diagnostics);
    }

    async fn read(
        &self,
        context: &Context,
        state: Instance,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Instance>, Diagnostic> {
        let mut record = Record::open(&state.private, TABLE, &state.value)?;
        let node = text(&state.value, "node_name");
        let staged = context.client()?.network(node, None).await.or_report(messages::unreadable(node))?.staged;
        diagnostics.extend((!staged.is_empty()).then(|| staged_warning(node, &staged)));
        record.notes.insert(SHOWN.to_owned(), staged.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));
        Ok(Some(Instance { private: record.to_bytes(), ..state }))
    }

    async fn plan(
        &self,
        context: &Context,
        request: PlanRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan, Diagnostic> {
        let (config, prior) = (&request.config, &request.prior.value);
        let (record, start) = if prior.is_null() {
            (Record::new(Origin::Created), Start::Nothing)
        } else {
            (Record::open(&request.prior.private, TABLE, prior)?, Start::State(prior))
        };
        let table::Planned { mut value, requires_replace } = table::plan(TABLE, &record, start, config);
        value.set("triggers", config.get("triggers").clone());
        if record.notes.contains_key(UNRELOADED) {
            value.set("id", Value::Unknown);
        }
        if let (Value::Null, Ok(client), Some(node)) = (prior, context.client(), config.get("node_name").as_str()) {
            messages::check_node(client, node).await?;
            let staged = context.network.turn(client, node, None).await.map(|turn| turn.foreign_changes());
            diagnostics.extend(staged.ok().filter(|all| !all.is_empty()).map(|all| staged_warning(node, &all)));
        }
        Ok(Plan { planned: Instance { value, private: record.to_bytes() }, requires_replace })
    }

    async fn create(
        &self,
        context: &Context,
        change: Change,
        diagnostics: &mut Diagnostics,
    ) -> Result<Instance, Failure> {
        if change.planned.value.get("on_create").is_true() {
            reload(context, &change.planned.value, None, diagnostics).await?;
        }
        Ok(applied(&change, &Record::new(Origin::Created)))
    }

    async fn update(
        &self,
        context: &Context,
        change: Change,
        diagnostics: &mut Diagnostics,
    ) -> Result<Instance, Failure> {
        let (prior, planned) = (&change.prior, &change.planned.value);
        let record = Record::open(&change.planned.private, TABLE, prior)?;
        let is_triggered = !prior.get("triggers").fields().eq(planned.get("triggers").fields());
        if is_triggered || record.notes.contains_key(UNRELOADED) {
            let verdict = reload(context, planned, shown(&record), diagnostics).await;
            verdict.map_err(|diagnostic| Failure::leaving(unreloaded(prior, &record), diagnostic))?;
        }
        Ok(applied(&change, &record))
    }

    async fn delete(&self, context: &Context, state: Instance, diagnostics: &mut Diagnostics) -> Result<(), Failure> {
        let record = Record::open(&state.private, TABLE, &state.value)?;
        if record.setting(TABLE, &state.value, "on_destroy").is_true() {
            reload(context, &state.value, shown(&record), diagnostics).await?;
        }
        Ok(())
    }
}
