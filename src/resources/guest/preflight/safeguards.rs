//! Whether the cluster allows the snapshots, backups, restores and checks of readiness that a guest asks for.

use pve::guest::GuestKind;
use pve::{Guest, VolumeId};
use tfplug::{Diagnostic, Diagnostics, Severity};

use super::checks::Checks;
use super::needs::Need;
use super::{Preflight, Weight};
use crate::resources::guest::planning::contract::Contract;
use crate::resources::guest::planning::intent::Intent;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::{has_agent, storage_in};
use crate::resources::guest::planning::review::safeguards::no_snapshot_possible;
use crate::resources::guest::planning::step::Goal;
use crate::upcoming::Thing;

impl Preflight<'_> {
    pub(super) async fn check_new_safeguards(&self, checks: &Checks<'_>, goal: &Goal<'_>) -> Vec<Diagnostic> {
        let kind = self.model.hardware().kind();
        let mut findings = Vec::new();
        if let Some(archive) = self.settings.restore.as_ref().and_then(|restore| VolumeId::parse(&restore.archive).ok())
        {
            let finding = match archive.backed_up_guest() {
                _ if archive.content_type() != Some("backup") => Some((
                    Weight::Certain,
                    Diagnostic::error(
                        format!("{archive} is no backup"),
                        "The data source `proxmox_backup` finds the id of one.",
                    ),
                )),
                Some((other, _)) if other != kind => Some((
                    Weight::Certain,
                    Diagnostic::error(
                        format!("{archive} is the backup of a {other}"),
                        format!("Restore it with the resource for a {other}."),
                    ),
                )),
                _ => checks.check(&Need::Image(archive)).await,
            };
            findings.extend(finding.map(|(weight, finding)| (weight, finding.at("restore"))));
        }
        let mut findings = Vec::from_iter(findings.into_iter().map(|(weight, finding)| self.judge(weight, finding)));
        findings.extend(self.backup_storage(checks).await);
        if self.settings.takes_snapshots {
            let storages = checks.inventory.storages(checks.client).await.unwrap_or_default();
            let is_raw = |key| {
                let is_plain = |name| {
                    storages.iter().any(|storage| {
                        storage.name == name && ["dir", "nfs", "cifs", "lvm"].contains(&storage.kind.as_str())
                    })
                };
                let by_default = kind == GuestKind::Container
                    || (self.settings.is_from_nothing() && self.settings.images.is_empty());
                storage_in(&goal.wanted, key).is_some_and(is_plain)
                    && goal.wanted.sub(key, "format").map_or(by_default, |format| format != "qcow2")
            };
            if Key::all_in(&goal.wanted).filter(|key| key.holds_data()).any(is_raw) {
                findings.push(Diagnostic {
                    severity: Severity::Warning,
                    ..no_snapshot_possible(&format!("the new {kind}"))
                });
            }
        }
        findings
    }

    pub async fn check_safeguards(
        &self,
        guest: &Guest,
        intent: &Intent,
        contract: &Contract,
        diagnostics: &mut Diagnostics,
    ) {
        let Self { settings, context, .. } = self;
        let is_rolled = settings.rollout.is_set() && contract.may_restart;
        if !(settings.takes_snapshots || settings.backup_storage.is_some() || is_rolled)
            || guest.client.is_down(&guest.node).await
        {
            return;
        }
        if settings.takes_snapshots
            && !intent.before.is_on("template")
            && guest.can_snapshot().await.is_ok_and(|can| !can)
        {
            // What is not known yet may turn out to be no change.
            let is_certain = intent.takes_a_snapshot(settings) && !self.config.has_unknown();
            let severity = if is_certain { Severity::Error } else { Severity::Warning };
            diagnostics.push(Diagnostic { severity, ..no_snapshot_possible(guest) });
        }
        if context.behaviour.preflight.is_none() {
            return;
        }
        let checks =
            Checks::new(context, &guest.client, guest.kind, Some(&guest.node), vec![format!("/vms/{}", guest.vmid)]);
        diagnostics.extend(self.backup_storage(&checks).await);
        let mut findings = Vec::new();
        if intent.takes_a_snapshot(settings) {
            findings.extend(checks.check(&Need::OnGuest(&["VM.Snapshot"])).await);
        }
        let runs_a_command =
            intent.before.get(Key::CloudInit).is_some() || !settings.rollout.readiness.command.is_empty();
        if is_rolled && has_agent(&intent.before) && runs_a_command {
            let is_recent = guest.client.version().await.is_ok_and(|version| version.at_least(9, 0));
            findings.extend(
                checks
                    .check(&Need::OnGuest(if is_recent { &["VM.GuestAgent.Unrestricted"] } else { &["VM.Monitor"] }))
                    .await,
            );
        }
        diagnostics.extend(findings.into_iter().map(|(weight, finding)| self.judge(weight, finding)));
    }

    async fn backup_storage(&self, checks: &Checks<'_>) -> Option<Diagnostic> {
        let name = self
            .settings
            .backup_storage
            .as_deref()
            .filter(|name| !checks.upcoming.includes(Thing::Storage, Some(name), None))?;
        let finding = match checks.storage(name, "backup").await {
            None => checks.check(&Need::OnGuest(&["VM.Backup"])).await,
            finding => finding,
        };
        let (_, mut finding) = finding?;
        finding.severity = self.context.behaviour.preflight?;
        finding.detail += "\n\nUntil then, the backup fails, and the guest can be neither destroyed nor rebuilt.";
        Some(finding.at("backup_on_destroy"))
    }
}
