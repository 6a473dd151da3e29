//! The resource behind bridges, VLANs and bonds.

use async_trait::async_trait;
use pve::network::{Interface, Network};
use tfplug::{Block, Change, Diagnostic, Diagnostics, Failure, Instance, Plan, PlanRequest, Resource, Value};

use super::rules::{self, Draft};
use super::staged::Wanted;
use super::{UNRELOADED, apply, messages, text, write};
use crate::context::Context;
use crate::report::OrReport;
use crate::table::{self, Keys, Origin, Record, Spec, Start};
use crate::upcoming::{Thing, Upcoming};

/// A note from the last refresh: the keys of this interface that have staged changes.
const STAGED: &str = "staged";
/// A note from the last refresh: Proxmox no longer lists the interface, but no reload has taken it down.
const UNLISTED: &str = "unlisted";

const KERNEL_NAME_LIMIT: usize = 15;

pub struct InterfaceType {
    pub spec: Spec,
    pub pve_type: &'static str,
    pub rules: fn(&mut Draft<'_>),
}

impl InterfaceType {
    /// The state that mirrors `live`.
    pub fn mirror(&self, live: &Interface, prior: &Value) -> Value {
        let keys = Keys::from_json(&live.fields);
        let mut state = table::read(self.spec.attrs, &keys, prior);
        // Only a VLAN-aware bridge has `vids`, and it always does.
        if self.pve_type == "bridge" && (state.get("vids").is_null() || keys.get("bridge_vids").is_none()) {
            state.set("vids", keys.get("bridge_vids"));
        }
        state
    }

    pub fn check_type(&self, node: &str, live: &Interface) -> Result<(), Diagnostic> {
        // Proxmox knows a bond only by a name like bond0.
        let found = if live.text("slaves").is_some() && live.kind() == "unknown" { "bond".into() } else { live.kind() };
        if found == self.pve_type {
            return Ok(());
        }
        Err(Diagnostic::error(
            format!("{} on {node} is not of type {}", live.name, self.pve_type),
            format!("Its type is {found}. Use the resource for that type; `state rm` makes this one forget it."),
        ))
    }

    /// Whether whatever is staged for the requested interface may be activated as ours.
    pub fn owns_staged(&self, request: &Wanted<'_>, network: &Network) -> bool {
        let name = text(request.planned, "name");
        match (network.staged_for(name), network.interface(name)) {
            (Some(change), Some(live)) => request.accounts_for(change.keys(), &self.mirror(live, &Value::Null)),
            (Some(_), None) => request.record.notes.contains_key(UNRELOADED),
            (None, _) => true,
        }
    }

    /// Tells at plan what the apply would run into.
    async fn look_ahead(
        &self,
        context: &Context,
        request: &Wanted<'_>,
        prior: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let (node, name) = (text(request.planned, "node_name"), request.planned.get("name").as_text());
        let Some(client) = context.client().ok().filter(|_| !node.is_empty()) else { return Ok(()) };
        messages::check_node(client, node).await?;
        if client.is_down(node).await {
            return Ok(());
        }
        let Ok(turn) = context.network.turn(client, node, name).await else { return Ok(()) };
        let live = name.and_then(|name| turn.network().interface(name)).filter(|_| !prior.is_null());
        let writes = write::needed(self, prior, request.planned, live).is_some();
        if let Some(live) = live.filter(|_| writes) {
            write::refuse_loss_of_dhcp(live, request.planned)?;
        }
        let mut foreign = turn.foreign_changes();
        if self.owns_staged(request, turn.network()) {
            foreign.retain(|change| name.is_none() || change.interface.as_deref() != name);
        }
        let may_reload = writes || request.planned.has_unknown() || request.record.notes.contains_key(UNRELOADED);
        if may_reload && wants_reload(request.config) && !foreign.is_empty() {
            let will_activate = context.behaviour.activate_foreign_network_changes;
            diagnostics.push(messages::foreign_at_plan(node, &foreign, will_activate));
        }
        Ok(())
    }
}

fn wants_reload(config: &Value) -> bool {
    config.get("reload").as_bool() != Some(false)
}

/// Whether the interface needs an apply even if its state is as configured. Asks only what both plans of a run agree on.
fn is_unfinished(request: &Wanted<'_>, prior: &Value) -> bool {
    let notes = &request.record.notes;
    let is_ours = |keys: &String| request.planned.has_unknown() || request.accounts_for(keys.split_whitespace(), prior);
    let awaits_reload = notes.contains_key(UNRELOADED) || notes.get(STAGED).is_some_and(is_ours);
    notes.contains_key(UNLISTED) || (awaits_reload && wants_reload(request.config))
}

pub fn id(object: &Value) -> Value {
    let parts = object.get("node_name").as_str().zip(object.get("name").as_str());
    parts.map_or(Value::Unknown, |(node, name)| format!("{node}:{name}").into())
}

#[async_trait]
impl Resource<Context> for &'static InterfaceType {
    fn schema(&self) -> Block {
        self.spec.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(self.spec.attrs, config, diagnostics);
        for name in ["node_name", "name"].into_iter().filter(|name| config.get(name).as_str() == Some("")) {
            diagnostics.push(Diagnostic::error(format!("Invalid value for {name}"), "It must not be empty.").at(name));
        }
        if text(config, "name").len() > KERNEL_NAME_LIMIT {
            let detail = format!("Proxmox accepts it, but Linux allows {KERNEL_NAME_LIMIT} characters. Shorten it.");
            diagnostics.push(Diagnostic::warning("This name may make the reload fail", detail).at("name"));
        }
    }

    async fn read(
        &self,
        context: &Context,
        state: Instance,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Instance>, Diagnostic> {
        if context.is_out_of_reach(&state.value, diagnostics).await {
            return Ok(Some(state));
        }
        let mut record = Record::open(&state.private, self.spec.attrs, &state.value)?;
        let (node, name) = (text(&state.value, "node_name"), text(&state.value, "name"));
        let network = context.client()?.network(node, Some(name)).await.or_report(messages::unreadable(node))?;
        let staged = network.staged_for(name);
        record.notes.retain(|note, _| note == UNRELOADED);
        let value = if let Some(live) = network.interface(name) {
            self.check_type(node, live)?;
            record.notes.extend(staged.map(|change| (STAGED.to_owned(), Vec::from_iter(change.keys()).join(" "))));
            self.mirror(live, &state.value)
        } else {
            let reloads = record.setting(self.spec.attrs, &state.value, "reload").is_true();
            if staged.is_none() && !(reloads && record.notes.contains_key(UNRELOADED)) {
                return Ok(None);
            }
            record.notes.insert(UNLISTED.to_owned(), String::new());
            state.value
        };
        Ok(Some(Instance { value, private: record.to_bytes() }))
    }

    async fn plan(
        &self,
        context: &Context,
        request: PlanRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan, Diagnostic> {
        let (attrs, config, prior) = (self.spec.attrs, &request.config, &request.prior.value);
        let (record, start) = if prior.is_null() {
            (Record::new(Origin::Created), Start::Nothing)
        } else {
            (Record::open(&request.prior.private, attrs, prior)?, Start::State(prior))
        };
        let table::Planned { mut value, requires_replace } = table::plan(attrs, &record, start, config);
        value.set("id", id(config));
        // The CLI plans a replacement again, as a create.
        if requires_replace.is_empty() {
            let mut draft = Draft { attrs, config, prior, planned: &mut value, diagnostics };
            rules::gateways(&mut draft);
            (self.rules)(&mut draft);
            let shows_no_change = value == *prior || value.has_unknown();
            if shows_no_change && is_unfinished(&Wanted { attrs, record: &record, config, planned: &value }, prior) {
                value.set("id", Value::Unknown);
                let detail = "Proxmox's settings for it are not known to be in force. The update sees to that.";
                diagnostics.push(Diagnostic::warning(format!("{} is not active yet", text(prior, "id")), detail));
            }
            if value != *prior {
                context.shared::<Upcoming>().announce(Thing::Bridge, value.get("name"), value.get("node_name"));
                let request = Wanted { attrs, record: &record, config, planned: &value };
                self.look_ahead(context, &request, prior, diagnostics).await?;
            }
        }
        Ok(Plan { planned: Instance { value, private: record.to_bytes() }, requires_replace })
    }

    async fn create(
        &self,
        context: &Context,
        change: Change,
        diagnostics: &mut Diagnostics,
    ) -> Result<Instance, Failure> {
        apply::put(self, context, change, diagnostics).await
    }

    async fn update(
        &self,
        context: &Context,
        change: Change,
        diagnostics: &mut Diagnostics,
    ) -> Result<Instance, Failure> {
        apply::put(self, context, change, diagnostics).await
    }

    async fn delete(&self, context: &Context, state: Instance, diagnostics: &mut Diagnostics) -> Result<(), Failure> {
        apply::delete(self, context, state, diagnostics).await
    }

    async fn import(&self, context: &Context, id: &str, _: &mut Diagnostics) -> Result<Instance, Diagnostic> {
        let Some((node, name)) = id.split_once(':').filter(|(node, name)| !node.is_empty() && !name.is_empty()) else {
            let detail = format!("Write it as node:name, such as {}.", self.spec.import_id.unwrap_or_default());
            return Err(Diagnostic::error(format!("{id:?} is not the id of an interface"), detail));
        };
        let client = context.client()?;
        messages::check_node(client, node).await?;
        let network = client.network(node, Some(name)).await.or_report(messages::unreadable(node))?;
        let live = network.interface(name).ok_or_else(|| {
            let names: Vec<_> = network.interfaces.iter().map(|interface| interface.name.as_str()).collect();
            Diagnostic::error(format!("{node} has no interface {name}"), format!("It lists {}.", names.join(", ")))
        })?;
        let mut value = self.mirror(live, &Value::Null);
        for (attribute, text) in [("id", id), ("node_name", node), ("name", name)] {
            value.set(attribute, text);
        }
        Ok(Instance { value, private: Record::new(Origin::Imported).to_bytes() })
    }

    fn generate_config(&self, state: Value) -> Value {
        table::generate_config(self.spec.attrs, &state)
    }
}
