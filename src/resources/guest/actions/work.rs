//! What each action does.

use std::time::UNIX_EPOCH;

use pve::guest::{GuestKind, Hold, MigrateOptions};
use pve::{Deadline, VolumeId};
use tfplug::{Diagnostic, Diagnostics, Invocation, Value};

use crate::context::Context;
use crate::report::{self, OrReport};
use crate::resources::guest::guards::volumes::{self, Question};
use crate::resources::guest::lifecycle::ha_request::HaRequest;
use crate::resources::guest::lifecycle::power;
use crate::resources::guest::lifecycle::reconcile::report_task;
use crate::resources::guest::lookup::census::Census;
use crate::resources::guest::lookup::inventory::Inventory;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::owner::hardware_of;
use crate::resources::guest::planning::settings::Timeouts;
use crate::resources::guest::snapshot;

pub struct Work<'a> {
    pub context: &'a Context,
    /// With its defaults.
    pub config: &'a Value,
    pub live: Live,
    pub timeouts: Timeouts,
    pub invocation: &'a Invocation,
    pub diagnostics: &'a mut Diagnostics,
}

impl<'a> Work<'a> {
    fn text(&self, name: &str) -> &'a str {
        self.config.get(name).as_str().unwrap_or_default()
    }

    fn deadline(&self) -> Deadline {
        Deadline::after(self.timeouts.configure)
    }

    pub async fn start(&mut self) -> Result<(), Diagnostic> {
        if !self.live.is_running {
            self.invocation.progress(format!("Starting {}", self.live.guest));
            power::start(&mut self.live, &self.timeouts, self.diagnostics).await?;
        }
        self.invocation.progress(format!("{} is running", self.live.guest));
        Ok(())
    }

    pub async fn shut_down(&mut self) -> Result<(), Diagnostic> {
        if self.live.is_running {
            self.invocation.progress(format!("Shutting down {}", self.live.guest));
            power::shut_down(&mut self.live, self.timeouts.shutdown, &self.timeouts, self.diagnostics).await?;
        }
        self.invocation.progress(format!("{} is off", self.live.guest));
        Ok(())
    }

    /// Also after Ctrl-C, so that an action leaves no guest off by accident.
    async fn start_again(&mut self) -> Result<(), Diagnostic> {
        self.live.guest = self.live.guest.uncancellable();
        self.live = Live::load(&self.live.guest, hardware_of(self.live.guest.kind)).await?;
        self.start().await
    }

    pub async fn reboot(&mut self) -> Result<(), Diagnostic> {
        if !self.live.is_running {
            return Err(Diagnostic::error(
                format!("{} is not running", self.live.guest),
                "It was left off. `proxmox_guest_start` starts it.",
            ));
        }
        self.shut_down().await?;
        self.start_again().await
    }

    /// `fate` completes "Proxmox would".
    async fn refuse_if_shared(&self, volumes: &[VolumeId], fate: &str) -> Result<(), Diagnostic> {
        let guest = &self.live.guest;
        let question = Question { node: &guest.node, volumes, asker: Some(guest.vmid), is_about_all: false };
        let usage = volumes::usage(self.context, &guest.client, &question).await;
        usage.or_report(format!("Could not find out who uses the disks of {guest}"))?.refuse_for(guest, fate)
    }

    pub async fn migrate(&mut self) -> Result<(), Diagnostic> {
        let (guest, node) = (self.live.guest.clone(), self.text("node_name"));
        let nodes = guest.client.nodes().await.or_report("Could not list the nodes")?;
        if !nodes.iter().any(|other| other.name == node) {
            return Err(report::no_such_node(node, nodes));
        }
        if guest.node != node {
            let mut local = Vec::new();
            for reference in guest.references().await.or_report(format!("Could not read {guest}"))? {
                let is_shared =
                    self.context.shared::<Inventory>().may_be_shared(&guest.client, reference.volume.storage()).await;
                local.extend(
                    (!is_shared && reference.volume.owner_vmid() == Some(guest.vmid)).then_some(reference.volume),
                );
            }
            self.refuse_if_shared(&local, "move or rename").await?;
            let must_restart = guest.kind == GuestKind::Container && self.live.is_running;
            if must_restart {
                self.shut_down().await?;
            }
            let moved = self.send_migration(node).await;
            let restarted = if must_restart { self.start_again().await } else { Ok(()) };
            moved.and(restarted)?;
        }
        self.invocation.progress(format!("{guest} is on {node}"));
        Ok(())
    }

    async fn send_migration(&mut self, node: &str) -> Result<(), Diagnostic> {
        self.invocation.progress(format!("Migrating {} from {} to {node}", self.live.guest, self.live.guest.node));
        let request = HaRequest::Migrate(MigrateOptions {
            node: node.to_owned(),
            is_live: self.live.is_running,
            ..MigrateOptions::default()
        });
        let (is_managed, by) = (self.live.is_ha_managed(), self.deadline());
        let sent = request.send(&mut self.live.guest, is_managed, by).await;
        self.context.shared::<Census>().forget_places();
        report_task(
            &self.live.guest,
            sent.or_report(format!("Could not migrate {}", self.live.guest))?.end,
            self.diagnostics,
        );
        self.live.guest.node = node.to_owned();
        Ok(())
    }

    pub async fn take_snapshot(&mut self) -> Result<(), Diagnostic> {
        let by_time = format!("action-{}", UNIX_EPOCH.elapsed().unwrap_or_default().as_millis());
        let (guest, name) = (&self.live.guest, self.config.get("name").as_text().unwrap_or(&by_time));
        let summary = format!("Could not take a snapshot of {guest}");
        if guest.snapshot(name).await.or_report(&summary)?.is_some() {
            return Err(Diagnostic::error(
                summary,
                format!("It has one named {name}. Choose another `name`, or leave that out."),
            )
            .at("name"));
        }
        self.invocation.progress(format!("Taking the snapshot {name} of {guest}"));
        report_task(
            guest,
            snapshot::take(guest, name, self.config, self.deadline()).await.or_report(summary)?,
            self.diagnostics,
        );
        Ok(())
    }

    pub async fn roll_back(&mut self) -> Result<(), Diagnostic> {
        let (guest, name) = (self.live.guest.clone(), self.text("name"));
        let summary = format!("Could not roll back {guest}");
        let names = guest.snapshot_names().await.or_report(&summary)?;
        if !names.iter().any(|other| other == name) {
            let others = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            return Err(Diagnostic::error(summary, format!("It has no snapshot {name}. It has {others}.")).at("name"));
        }
        let references = guest.references().await.or_report(&summary)?.into_iter();
        let rewound = references.filter(|reference| matches!(&reference.hold, Hold::Snapshot(other) if other == name));
        self.refuse_if_shared(&Vec::from_iter(rewound.map(|reference| reference.volume)), "overwrite").await?;
        self.invocation.progress(format!("Rolling {guest} back to {name}"));
        report_task(&guest, guest.roll_back(name, self.deadline()).await.or_report(summary)?, self.diagnostics);
        self.context.shared::<Census>().forget(guest.vmid);
        if self.config.get("start").as_bool().unwrap_or(self.live.is_running) {
            self.start_again().await
        } else {
            Ok(())
        }
    }

    pub async fn back_up(&mut self) -> Result<(), Diagnostic> {
        let (guest, storage) = (&self.live.guest, self.text("datastore_id"));
        self.invocation.progress(format!("Backing up {guest} to {storage}"));
        let backup = guest
            .back_up(storage, self.text("notes"), self.deadline())
            .await
            .or_report(format!("Could not back up {guest}"))?;
        self.invocation.progress(format!("The backup is {}", backup.archive));
        Ok(())
    }
}
