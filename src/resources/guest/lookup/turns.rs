//! The guests that an earlier run has left in the middle of their turns.

use std::collections::BTreeSet;

use futures_util::StreamExt;
use pve::guest::{GuestLists, Whereabouts};
use pve::{Client, Guest};

use crate::resources::guest::planning::rollout::turn::Turn;

const READS_AT_ONCE: usize = 16;

#[derive(Default)]
pub struct Unfinished {
    pub turns: Vec<(Guest, Turn)>,
    /// The nodes whose guests could not be read.
    pub unseen_nodes: BTreeSet<String>,
}

/// Only a config shows the notes, so this reads that of every guest.
pub async fn find(client: &Client) -> pve::Result<Unfinished> {
    let listed = GuestLists::default().in_cluster(client).await?;
    let guests = listed.values().filter_map(|listed| Some(client.guest(listed.kind()?, &listed.node, listed.vmid)));
    let read = |mut guest: Guest| async move {
        let turn = if client.is_down(&guest.node).await { None } else { Some(turn_of(&mut guest).await) };
        (guest, turn)
    };
    let mut answers = futures_util::stream::iter(Vec::from_iter(guests)).map(read).buffered(READS_AT_ONCE);
    let mut found = Unfinished::default();
    while let Some((guest, turn)) = answers.next().await {
        match turn {
            None => drop(found.unseen_nodes.insert(guest.node)),
            Some(turn) => found.turns.extend(turn?.map(|turn| (guest, turn))),
        }
    }
    Ok(found)
}

async fn turn_of(guest: &mut Guest) -> pve::Result<Option<Turn>> {
    let config = match guest.read_config().await {
        Err(error) if matches!(error.status(), Some(403 | 500)) => match guest.whereabouts().await? {
            Whereabouts::On(node) => {
                guest.node = node;
                guest.read_config().await?
            }
            Whereabouts::Gone | Whereabouts::Hidden => return Ok(None),
        },
        config => config?,
    };
    Ok(config.description().and_then(|notes| Turn::split(notes, guest.vmid).1))
}
