//! The third guard: a write under a vmid first proves that the guest is the recorded one.

use std::sync::{Mutex, PoisonError};

use pve::guest::GuestKind;
use pve::{Guest, PerKey, Upid, Vmid};

use crate::context::Context;
use crate::resources::guest::lookup::inventory::Inventory;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::planning::identity::{HISTORY_NOTE, History, Identity};
use crate::resources::guest::planning::model::Hardware;
use crate::table::Record;

/// What a guest's own resource has found under its vmid in this run.
#[derive(Clone)]
pub enum Verdict {
    /// `identity` has only the notes of its identity. It `is_new` if this run has made it.
    Ours {
        identity: Box<Record>,
        is_new: bool,
    },
    Stranger(Guest),
}

#[derive(Default)]
pub struct Verdicts(PerKey<Vmid, Mutex<Option<Verdict>>>);

impl Verdicts {
    pub fn of(&self, vmid: Vmid) -> Option<Verdict> {
        self.0.get(vmid).lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn accept(&self, vmid: Vmid, record: &Record, is_new: bool) {
        let mut identity = Box::default();
        Identity::copy(record, &mut identity);
        self.set(vmid, Verdict::Ours { identity, is_new });
    }

    /// A second resource may stand for the guest that is there.
    pub fn reject(&self, guest: &Guest) {
        self.0
            .get(guest.vmid)
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get_or_insert(Verdict::Stranger(guest.clone()));
    }

    fn set(&self, vmid: Vmid, verdict: Verdict) {
        *self.0.get(vmid).lock().unwrap_or_else(PoisonError::into_inner) = Some(verdict);
    }
}

/// Whether the guest may be the one in the record. It is a stranger only if an identity was recorded, and differs.
pub async fn is_recorded(context: &Context, live: &Live, hardware: &dyn Hardware, record: &mut Record) -> bool {
    let found = hardware.identity(&live.view);
    let Some(known) = Identity::recorded(record).filter(|known| !found.shares_a_mark(known)) else { return true };
    let history = match live.guest.kind {
        GuestKind::Container => history(context, &live.guest, record).await.unwrap_or(History::Unknown),
        GuestKind::Vm => History::Unknown,
    };
    let is_stranger = found.is_stranger(&known, history);
    if history == History::Restored && !is_stranger {
        record.notes.remove(HISTORY_NOTE);
    }
    !is_stranger
}

/// A container has no uuid, and may have no card. But its node has logged each task that destroyed one.
async fn history(context: &Context, guest: &Guest, record: &Record) -> Option<History> {
    let (node, known) = record.notes.get(HISTORY_NOTE)?.split_once(' ')?;
    if guest.client.is_down(node).await {
        return None;
    }
    let is_news = |latest: &Upid| {
        Upid::parse(known).ok().is_none_or(|known| *latest != known && latest.start_time() >= known.start_time())
    };
    let Some(destroy) = guest.on(node).latest_success("destroy").await.ok()?.filter(is_news) else {
        // Without this, the list has only the caller's own tasks.
        let sees_all =
            context.shared::<Inventory>().has_privilege(&guest.client, &format!("/nodes/{node}"), "Sys.Audit").await?;
        return sees_all.then_some(History::Unbroken);
    };
    let restore = guest.latest_success("restore").await.ok()?;
    Some(if restore.is_some_and(|restore| restore.start_time() >= destroy.start_time()) {
        History::Restored
    } else {
        History::Destroyed
    })
}

/// Records how to recognise the guest.
pub async fn note(live: &Live, hardware: &dyn Hardware, record: &mut Record) {
    let (guest, identity) = (&live.guest, hardware.identity(&live.view));
    let has_lost_its_cards =
        identity.macs.is_empty() && Identity::recorded(record).is_some_and(|known| !known.macs.is_empty());
    identity.note_in(record);
    let is_noted = record.notes.get(HISTORY_NOTE).is_some_and(|note| note.split(' ').next() == Some(&guest.node));
    if guest.kind == GuestKind::Container && (!is_noted || has_lost_its_cards) {
        record.notes.remove(HISTORY_NOTE);
        if let Ok(latest) = guest.latest_success("destroy").await {
            let latest = latest.map(|task| task.to_string()).unwrap_or_default();
            record.notes.insert(HISTORY_NOTE.to_owned(), format!("{} {latest}", guest.node));
        }
    }
}
