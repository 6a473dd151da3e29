//! The test of identity for what other resources file under a vmid, such as firewall rules.

use std::time::Duration;

use async_trait::async_trait;
use pve::guest::{GuestKind, GuestLists};
use pve::{Client, Deadline, Guest, Vmid};
use tfplug::{Diagnostic, Value};

use super::container::Lxc;
use super::guards::identity::{self, Verdict, Verdicts};
use super::lookup::live::Live;
use super::planning::identity::{Identity, stranger};
use super::planning::model::Hardware;
use super::planning::state::vmid_in;
use super::vm::Qemu;
use crate::context::Context;
use crate::engine::{Owner, Standing};
use crate::table::Record;

/// How long a refresh waits for that of the guest's own resource, where the CLI knows of no order between them.
const PATIENCE: Duration = Duration::from_secs(2);

/// Takes the vmid from the resource's value, if that names a guest.
pub struct FiledUnderGuest(pub fn(&Value) -> Option<Vmid>);

pub const BY_VM_ID: FiledUnderGuest = FiledUnderGuest(|value| vmid_in(value.get("vm_id")));

fn refusal(guest: &Guest) -> Diagnostic {
    stranger(guest, &format!("If that {} is to have it, import it or apply afterwards.", guest.kind))
}

pub fn hardware_of(kind: GuestKind) -> &'static dyn Hardware {
    if kind == GuestKind::Vm { &Qemu } else { &Lxc }
}

/// `None` if there is no guest, or none that can be read. That proves no stranger.
async fn find(context: &Context, client: &Client, vmid: Vmid, is_afresh: bool) -> Option<Live> {
    let known = context.shared::<GuestLists>().in_cluster(client).await.ok()?.get(&vmid).cloned();
    if let Some(live) = read(client, known).await {
        return Some(live);
    }
    if !is_afresh {
        return None;
    }
    read(client, GuestLists::default().in_cluster(client).await.ok()?.get(&vmid).cloned()).await
}

async fn read(client: &Client, listed: Option<pve::guest::ListedGuest>) -> Option<Live> {
    let listed = listed?;
    if client.is_down(&listed.node).await {
        return None;
    }
    let kind = listed.kind()?;
    Live::find(&client.guest(kind, &listed.node, listed.vmid), hardware_of(kind)).await.ok()?
}

#[async_trait]
impl Owner for FiledUnderGuest {
    async fn confirm(
        &self,
        context: &Context,
        value: &Value,
        record: &mut Record,
        is_for_a_write: bool,
    ) -> Result<Standing, Diagnostic> {
        let Some(vmid) = self.0(value) else { return Ok(Standing::Same) };
        let (client, verdicts, mut standing) = (context.client()?, context.shared::<Verdicts>(), Standing::Same);
        // A guest that its own resource stands for is ours, also where that has replaced it.
        if let Some(Verdict::Ours { identity, is_new }) = verdicts.of(vmid) {
            Identity::copy(&identity, record);
            standing = if is_new { Standing::Renewed } else { Standing::Same };
            if !is_for_a_write {
                return Ok(standing);
            }
        }
        let Some(live) = find(context, client, vmid, is_for_a_write).await else { return Ok(standing) };
        let hardware = hardware_of(live.guest.kind);
        if !identity::is_recorded(context, &live, hardware, record).await {
            let judged = || async { Ok(verdicts.of(vmid)) };
            let Ok(Verdict::Ours { identity, .. }) = client.poll(Deadline::after(PATIENCE), "the guest", judged).await
            else {
                return Err(refusal(&live.guest));
            };
            Identity::copy(&identity, record);
            if !identity::is_recorded(context, &live, hardware, record).await {
                return Err(refusal(&live.guest));
            }
        }
        identity::note(&live, hardware, record).await;
        Ok(standing)
    }

    fn check_new(&self, context: &Context, value: &Value) -> Result<(), Diagnostic> {
        match self.0(value).and_then(|vmid| context.shared::<Verdicts>().of(vmid)) {
            Some(Verdict::Stranger(guest)) => {
                let mut refusal = refusal(&guest);
                refusal.detail =
                    "Nothing new is filed under it. The warning on the guest's own resource has the cure.".to_owned();
                Err(refusal)
            }
            _ => Ok(()),
        }
    }
}
