//! The plan's check that the cluster has what a new or changed guest needs.
//!
//! Something else in the run may still provide it, so a finding is a warning unless the provider's `preflight` asks for
//! errors. A list that cannot be read causes no finding.

mod checks;
mod needs;
mod safeguards;
mod template;

use pve::guest::{GuestKind, GuestLists};
use pve::{Client, Vmid, VolumeId};
use tfplug::{Diagnostic, Diagnostics, Severity, Value};

use self::checks::Checks;
use self::needs::Need;
use super::guards::identity::{Verdict, Verdicts};
use super::planning::intent::UNKNOWN_NODE;
use super::planning::key::Key;
use super::planning::model::Model;
use super::planning::settings::Settings;
use super::planning::state::vmid_of;
use super::planning::step::Goal;
use crate::context::Context;
use crate::report;
use crate::table::{self, Keys};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Create,
    Update,
    /// The guest stays, and only needs its source.
    Rebuild,
    /// Of the guest with this vmid, which is destroyed first.
    Replace(Option<Vmid>),
    /// The same under `-replace`, when the CLI shows only errors.
    ForcedReplace(Option<Vmid>),
}

/// How sure the apply is to fail for want of something.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// The guest may do without it, or get it in time.
    Other,
    /// No guest can be made without it.
    Place,
    /// It is what the guest is made from.
    Source,
    /// Nothing in the run can change it.
    Certain,
}

pub struct Preflight<'a> {
    pub model: &'a dyn Model,
    pub context: &'a Context,
    pub config: &'a Value,
    pub settings: &'a Settings,
    pub occasion: Occasion,
}

impl Preflight<'_> {
    pub async fn check_new(&self, planned: &Value, diagnostics: &mut Diagnostics) {
        let (kind, vmid) = (self.model.hardware().kind(), vmid_of(self.model.spec().attrs, planned));
        let (nothing, edits) = (Keys::default(), self.model.edits(&Value::Null, planned));
        let mut goal = Goal::new(vmid, &nothing, &edits, &self.settings.images);
        goal.wanted.put(Key::Node, planned.get("node_name").as_text());
        let source = self.settings.source.as_ref();
        if goal.wanted.get(Key::Pool).is_none() {
            goal.wanted.put(Key::Pool, source.and_then(|source| source.options.pool.as_deref()));
        }
        // The pool in which it is made may give the caller every privilege on it.
        let is_pool_open = planned.get("pool_id").is_unknown() || planned.at("clone.pool_id").is_unknown();
        let guest_path = format!("/vms/{}", vmid.map(|vmid| vmid.to_string()).unwrap_or_default());
        let paths = [guest_path].into_iter().chain(goal.wanted.get(Key::Pool).map(|pool| format!("/pool/{pool}")));
        let Some(checks) = self.begin(&goal, paths.filter(|_| !is_pool_open).collect(), diagnostics).await else {
            return;
        };

        let archive = self
            .model
            .creation_settings(self.config)
            .get("ostemplate")
            .and_then(|archive| VolumeId::parse(archive).ok());
        let storage = source.and_then(|source| source.options.storage.clone());
        let mut causes = needs::of(kind, &goal);
        // A clone's own volumes are not there yet.
        causes.retain(
            |(need, ..)| !matches!(need, Need::Volume(volume) if !self.settings.is_from_nothing() && volume.owner_vmid() == vmid),
        );
        causes.push((Need::OnGuest(&["VM.Allocate"]), Key::Vmid.to_string(), None));
        causes.extend(
            archive
                .filter(|_| self.settings.is_from_nothing())
                .map(|archive| (Need::Image(archive), "ostemplate".to_owned(), None)),
        );
        causes.extend(storage.map(|storage| (Need::Storage(storage), "storage".to_owned(), None)));
        let is_privileged = kind == GuestKind::Container
            && self.settings.is_from_nothing()
            && planned.get("unprivileged").as_bool() == Some(false);
        if is_privileged && checks.client.version().await.is_ok_and(|version| version.at_least(9, 0)) {
            causes.push((Need::Privilege("/".to_owned(), "Sys.Modify"), "unprivileged".to_owned(), None));
        }
        self.check_all(&checks, causes, diagnostics).await;
        diagnostics.extend(self.check_new_safeguards(&checks, &goal).await);
        if let Some(vmid) = vmid.filter(|_| self.occasion != Occasion::Rebuild) {
            diagnostics.extend(self.taken(checks.client, vmid).await.map(|finding| self.judge(Weight::Other, finding)));
        }
        if let Some(source) = source.filter(|_| !self.config.get("clone").has_unknown()) {
            let findings = template::check(self, &checks, source, &goal, diagnostics).await;
            diagnostics.extend(findings.into_iter().map(|(weight, finding)| self.judge(weight, finding)));
        }
    }

    pub async fn check_update(&self, goal: &Goal<'_>, may_restart: bool, diagnostics: &mut Diagnostics) {
        let mut causes = needs::of(self.model.hardware().kind(), goal);
        causes.extend(may_restart.then(|| (Need::OnGuest(&["VM.PowerMgmt"]), String::new(), None)));
        let paths = Vec::from_iter(goal.vmid.map(|vmid| format!("/vms/{vmid}")));
        if !causes.is_empty()
            && let Some(checks) = self.begin(goal, paths, diagnostics).await
        {
            self.check_all(&checks, causes, diagnostics).await;
        }
    }

    /// Checks the node. `None` if nothing more is to be checked.
    async fn begin<'a>(
        &'a self,
        goal: &'a Goal<'_>,
        guest_paths: Vec<String>,
        diagnostics: &mut Diagnostics,
    ) -> Option<Checks<'a>> {
        let (client, is_on) = (self.context.client().ok()?, self.context.behaviour.preflight.is_some());
        let node = goal.wanted.get(Key::Node).filter(|node| *node != UNKNOWN_NODE);
        if let Some(node) = node.filter(|_| is_on || goal.changes(Key::Node)) {
            let nodes = client.nodes().await.ok()?;
            match nodes.iter().find(|other| other.name == node) {
                Some(found) if found.is_offline() && self.replaces_one_elsewhere(client, node).await => {
                    diagnostics.push(self.judge(Weight::Source, report::node_down(node)))
                }
                Some(found) if found.is_offline() => diagnostics.push(report::node_down(node)),
                Some(_) => {
                    return is_on.then(|| {
                        Checks::new(self.context, client, self.model.hardware().kind(), Some(node), guest_paths)
                    });
                }
                None => diagnostics.push(report::no_such_node(node, nodes)),
            }
            return None;
        }
        is_on.then(|| Checks::new(self.context, client, self.model.hardware().kind(), None, guest_paths))
    }

    async fn replaces_one_elsewhere(&self, client: &Client, node: &str) -> bool {
        let (Occasion::Replace(Some(vmid)) | Occasion::ForcedReplace(Some(vmid))) = self.occasion else { return false };
        let guests = self.context.shared::<GuestLists>().in_cluster(client).await.unwrap_or_default();
        guests.get(&vmid).is_some_and(|guest| guest.node != node)
    }

    async fn check_all(&self, checks: &Checks<'_>, causes: Vec<needs::Cause>, diagnostics: &mut Diagnostics) {
        let mut checked = Vec::new();
        for (need, key, sub_key) in causes {
            if checked.contains(&need) {
                continue;
            }
            if let Some((weight, mut finding)) = checks.check(&need).await {
                finding.path = table::path_of_parameter(self.model.spec().attrs, self.config, &key, sub_key);
                diagnostics.push(self.judge(weight, finding));
            }
            checked.push(need);
        }
    }

    /// A guest of this state may be on its way out, as a tainted one is.
    async fn taken(&self, client: &Client, vmid: Vmid) -> Option<Diagnostic> {
        let is_ours = matches!(self.context.shared::<Verdicts>().of(vmid), Some(Verdict::Ours { .. }));
        if is_ours || [Occasion::Replace(Some(vmid)), Occasion::ForcedReplace(Some(vmid))].contains(&self.occasion) {
            return None;
        }
        let guests = self.context.shared::<GuestLists>().in_cluster(client).await.ok()?;
        let node = &guests.get(&vmid)?.node;
        let detail = format!(
            "A guest on node {node} has it. To manage that one, import \"{node}/{vmid}\". Otherwise choose another vmid."
        );
        (!client.is_free(vmid).await.ok()?)
            .then(|| Diagnostic::error(format!("vmid {vmid} is taken"), detail).at("vm_id"))
    }

    fn judge(&self, weight: Weight, mut finding: Diagnostic) -> Diagnostic {
        let (is_fatal, outlook) = match self.occasion {
            _ if weight == Weight::Certain => return finding,
            Occasion::Create | Occasion::Update | Occasion::Rebuild => {
                (false, "Unless this run changes that, the apply will fail.")
            }
            replacement => {
                let least = if matches!(replacement, Occasion::Replace(_)) { Weight::Source } else { Weight::Place };
                (
                    weight >= least,
                    "Unless this run changes that, the guest will be destroyed and then cannot be made again.",
                )
            }
        };
        finding.severity = self.context.behaviour.preflight.filter(|_| !is_fatal).unwrap_or(Severity::Error);
        finding.detail += &format!("\n\n{outlook}");
        if finding.is_error() {
            finding.detail += " If it does, refer to the resource that sees to it, or set `preflight = \"off\"` in the provider block.";
        }
        finding
    }
}
