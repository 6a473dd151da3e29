//! A guest as it is now.

use std::time::Duration;

use pve::guest::{Digest, GuestConfig, HaState, Whereabouts};
use pve::{Deadline, Guest, Subject};
use tfplug::{Diagnostic, Value};

use super::ha;
use crate::report::{self, OrReport};
use crate::resources::guest::planning::contract::facts::Facts;
use crate::resources::guest::planning::extra;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::model::{Hardware, Model};
use crate::resources::guest::planning::rollout::turn::Turn;
use crate::resources::guest::planning::state::{NODE_NOTE, node_of, view_of, vmid_of};
use crate::table::{self, Keys, MASK, Record};

#[derive(Clone)]
pub struct Live {
    pub guest: Guest,
    pub view: Keys,
    /// The keys as Proxmox has them.
    pub config: Keys,
    /// The turn that its notes tell of. The view has them without that line.
    pub turn: Option<Turn>,
    /// The view without an unfinished rebuild, if there is one.
    undone: Option<Keys>,
    /// What guards the next write, if anything should.
    pub digest: Option<Digest>,
    pub is_running: bool,
    /// The HA manager's last known view. It is read together with the power state.
    pub ha: Option<HaState>,
}

impl Live {
    /// Reads the config, following a guest that has moved. `None` means proven gone. The power state is left off.
    pub async fn find(guest: &Guest, hardware: &dyn Hardware) -> Result<Option<Self>, Diagnostic> {
        let mut guest = guest.clone();
        let mut moves = 0;
        loop {
            let error = match guest.read_config().await {
                Ok(config) => return Ok(Some(Self::new(guest, hardware, &config))),
                Err(error) => error,
            };
            let summary = format!("Could not read {guest} on node {}", guest.node);
            if error.status().is_none_or(|status| status == 401) {
                return Err(report::failure(summary, &error));
            }
            match guest.whereabouts().await {
                Ok(Whereabouts::Gone) => return Ok(None),
                Ok(Whereabouts::On(node)) if node != guest.node && moves < 3 => guest = guest.on(&node),
                _ => return Err(report::failure(summary, &error)),
            }
            moves += 1;
        }
    }

    /// Reads the config and the power state of a guest that should be there.
    pub async fn load(guest: &Guest, hardware: &dyn Hardware) -> Result<Self, Diagnostic> {
        Self::find_with_power(guest, hardware).await?.ok_or_else(|| vanished(guest))
    }

    /// Reads only the config, for work that is the same whether or not the guest runs.
    pub async fn load_as_off(guest: &Guest, hardware: &dyn Hardware) -> Result<Self, Diagnostic> {
        let mut live = Self::find(guest, hardware).await?.ok_or_else(|| vanished(guest))?;
        live.set_running(false);
        Ok(live)
    }

    pub async fn find_with_power(guest: &Guest, hardware: &dyn Hardware) -> Result<Option<Self>, Diagnostic> {
        let mut guest = guest.clone();
        let mut moves = 0;
        loop {
            let (found, status) = tokio::join!(Self::find(&guest, hardware), guest.status());
            let Some(mut live) = found? else { return Ok(None) };
            let has_moved =
                live.guest.node != guest.node || status.as_ref().is_err_and(|error| error.is_not_found(Subject::Guest));
            if has_moved && moves < 3 {
                (guest, moves) = (live.guest, moves + 1);
                continue;
            }
            let status = status.or_report(format!("Could not read the status of {guest}"))?;
            live.set_running(status.is_running());
            live.ha = status.ha_state();
            return Ok(Some(live));
        }
    }

    /// Lets the HA manager finish a start, a stop or a move that it has begun, and reads the guest again.
    pub async fn await_ha(&mut self, hardware: &dyn Hardware, limit: Duration) -> Result<(), Diagnostic> {
        if self.ha != Some(HaState::Queued) && !ha::is_at_rest(self.ha.as_ref(), self.is_running) {
            let settled = ha::settle(&mut self.guest, Deadline::after(limit)).await;
            settled.or_report(format!("The HA manager is still at work on {}", self.guest))?;
            *self = Self::load(&self.guest, hardware).await?;
        }
        Ok(())
    }

    /// Reads the config again, keeping what is not in it.
    pub async fn reload(&mut self, hardware: &dyn Hardware) -> Result<(), Diagnostic> {
        let mut fresh = Self::find(&self.guest, hardware).await?.ok_or_else(|| vanished(&self.guest))?;
        fresh.set_running(self.is_running);
        fresh.ha = self.ha.take();
        fresh.view.put(Key::Pool, self.view.get(Key::Pool));
        *self = fresh;
        Ok(())
    }

    fn new(guest: Guest, hardware: &dyn Hardware, read: &GuestConfig) -> Self {
        let (notes, turn) = read.description().map(|notes| Turn::split(notes, guest.vmid)).unwrap_or_default();
        let view_of = |config: &serde_json::Value| {
            let mut view = hardware.expand(config);
            view.put("description", notes.as_deref());
            view.set(Key::Vmid, guest.vmid.to_string());
            view.set(Key::Node, &guest.node);
            view
        };
        let config = Keys::from_json(read.as_json());
        let undone = turn.as_ref().and_then(|turn| turn.swap.as_ref()).map(|swap| {
            let mut undone = serde_json::Value::from_iter(swap.undone(&config).iter());
            undone["lxc"] = read.as_json()["lxc"].clone();
            view_of(&undone)
        });
        Self {
            view: view_of(read.as_json()),
            guest,
            config,
            turn,
            undone,
            digest: read.digest(),
            is_running: false,
            ha: None,
        }
    }

    /// The view that states and plans go by. The next apply takes an unfinished rebuild back, so they do not see one.
    pub fn settled_view(&self) -> Keys {
        let Some(mut view) = self.undone.clone() else { return self.view.clone() };
        [Key::Node, Key::Started, Key::Pool].into_iter().for_each(|key| view.put(key, self.view.get(key)));
        view
    }

    pub fn is_ha_managed(&self) -> bool {
        self.ha.is_some()
    }

    pub fn set_running(&mut self, is_running: bool) {
        self.is_running = is_running;
        self.view.set(Key::Started, if is_running { "1" } else { "0" });
    }

    /// The state that mirrors the guest. What Proxmox cannot tell is taken from `prior`.
    pub fn state(&self, model: &dyn Model, prior: &Value) -> Value {
        let attrs = model.spec().attrs;
        let before = view_of(attrs, prior);
        let mut view = self.settled_view();
        for (key, _) in self.view.iter().filter(|(_, text)| *text == MASK) {
            view.set(key, before.get(key).unwrap_or(MASK));
        }
        // A template never runs, so `started` means nothing to it.
        if view.is_on("template") && before.get(Key::Started).is_some() {
            view.put(Key::Started, before.get(Key::Started));
        }
        model.hardware().keep_spelling(&mut view, &before);
        let mut state = table::read(attrs, &view, prior);
        extra::mirror(&view, &mut state);
        state
    }

    /// Remembers where the guest is, and what a plan must know of it.
    pub fn note_in(&self, record: &mut Record) {
        record.notes.insert(NODE_NOTE.to_owned(), self.guest.node.clone());

        Facts::edit(record, |facts| {
            facts.take_from(self.guest.vmid, &self.settled_view());
            facts.unfinished_turn = self.turn.clone();
        });
    }
}

fn vanished(guest: &Guest) -> Diagnostic {
    Diagnostic::error(format!("{guest} no longer exists"), "Someone deleted it after the plan was made. Plan again.")
}

pub fn address_of(
    client: &pve::Client,
    model: &dyn Model,
    state: &Value,
    record: &Record,
) -> Result<Guest, Diagnostic> {
    let vmid = vmid_of(model.spec().attrs, state).ok_or_else(|| {
        Diagnostic::error("The state holds no vmid", "Remove the resource from the state, and import the guest again.")
    })?;
    Ok(client.guest(model.hardware().kind(), node_of(state, record), vmid))
}
