//! A guest that exists only for a moment, since Proxmox makes and grows some volumes only within one. It never runs.

use std::time::Duration;

use pve::guest::DestroyOptions;
use pve::{Deadline, Guest, TaskFilter, Vmid};
use tfplug::{Diagnostic, Diagnostics, Value};

use super::create::request::{CreateError, CreateRequest, Recipe};
use super::marker;
use crate::context::Context;
use crate::report::{Arguments, OrReport};
use crate::resources::guest::guards::volumes::{self, Question};
use crate::resources::guest::lookup::by_vmid;
use crate::resources::guest::lookup::census::Census;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::model::Hardware;
use crate::table::Keys;

pub const NAME: &str = "ferrox-scratch";
/// How many vmids to draw for one before giving up.
pub const MOST_RACES: u32 = 20;

pub struct Scratch<'a> {
    pub context: &'a Context,
    pub hardware: &'a dyn Hardware,
    /// The sentence in its notes by which a later run knows it.
    pub purpose: String,
    pub timeout: Duration,
}

impl Scratch<'_> {
    /// `None` if someone else has taken the vmid.
    pub async fn make(
        &self,
        vmid: Vmid,
        node: &str,
        recipe: &Recipe,
        attempts: u32,
    ) -> Result<Option<Live>, Diagnostic> {
        let marker = format!("{} {}", marker::new(), self.purpose);
        let request = CreateRequest {
            recipe: recipe.clone().with_description(&marker),
            node: node.to_owned(),
            attempts,
            deadline: Deadline::after(self.timeout),
            arguments: Arguments { attrs: &[], config: &Value::Null },
            wanted: Keys::default(),
        };
        let guest = self.context.client()?.guest(self.hardware.kind(), node, vmid);
        match request.send(&guest, self.hardware, &marker, &mut Diagnostics::new()).await {
            Ok(()) => {}
            Err(CreateError::Taken(_)) => return Ok(None),
            Err(CreateError::LeftReservation(error) | CreateError::Failed(error) | CreateError::Unclear(error)) => {
                return Err(error);
            }
        }
        let mut live = Live::load(&guest, self.hardware).await?;
        live.view.put(Key::Pool, recipe.pool());
        Ok(Some(live))
    }

    /// Destroys the guest under this vmid, if that is ours.
    pub async fn discard(&self, client: &pve::Client, vmid: Vmid) -> Result<(), Diagnostic> {
        let (summary, by) =
            (format!("Could not remove guest {vmid}, which Ferrox made for a moment"), Deadline::after(self.timeout));
        let found = by_vmid::find(client, vmid).await.or_report(&summary)?;
        let Some(guest) = found.filter(|guest| guest.kind == self.hardware.kind()) else { return Ok(()) };
        let mut live = Live::find(&guest, self.hardware).await?;
        if live.as_ref().is_some_and(|live| live.view.get("lock").is_some()) {
            await_its_making(&guest, by).await.or_report(&summary)?;
            live = Live::find(&guest, self.hardware).await?;
        }
        let Some(Live { guest, view, .. }) = live.filter(|live| marker::carries(live, &self.purpose)) else {
            return Ok(());
        };
        let own = volumes::owned_by(vmid, self.hardware.volumes(&view));
        if !own.is_empty() {
            let question = Question { node: &guest.node, volumes: &own, asker: Some(vmid), is_about_all: false };
            let usage = volumes::usage(self.context, client, &question).await.or_report(&summary)?;
            usage.users.first().map_or(Ok(()), |user| Err(volumes::refusal(summary.clone(), "delete", user)))?;
        }
        if view.is_on("protection") {
            let patch = pve::guest::ConfigPatch { delete: vec!["protection".to_owned()], ..Default::default() };
            guest.configure(&patch, None, by).await.or_report(&summary)?;
        }
        let destroyed = guest.destroy(DestroyOptions::default(), by).await;
        if destroyed.is_err() {
            guest.await_tasks(by).await.or_report(&summary)?;
            if !client.is_free(vmid).await.or_report(&summary)? {
                destroyed.or_report(&summary)?;
            }
        }
        self.context.shared::<Census>().note_destroyed(vmid);
        Ok(())
    }
}

/// A killed run may have left that task at work. A clone's is filed under its template.
async fn await_its_making(guest: &Guest, by: Deadline) -> pve::Result<()> {
    let kind = guest.kind.task_type("clone");
    for task in
        guest.client.active_tasks(&guest.node, TaskFilter { kind: Some(&kind), ..TaskFilter::default() }).await?
    {
        drop(guest.client.wait_task(&task.upid, by).await);
    }
    guest.await_tasks(by).await.map(drop)
}

pub fn no_free_vmid() -> Diagnostic {
    Diagnostic::error(
        "Could not find a free vmid",
        "Ferrox needs one for a moment, and others took each that was drawn.",
    )
}
