//! Finding out who has a volume attached, before it is freed.

use pve::guest::{GuestKind, GuestLists, Whereabouts};
use pve::{Client, Guest, Subject, Vmid};

/// One of the volumes that a guest other than their owner has in its config, and that guest. A drive
/// whose removal is pending counts, since the guest still runs on it.
pub async fn find_user(client: &Client, owner: Vmid, volumes: &[String]) -> pve::Result<Option<(String, Vmid)>> {
    let listed = GuestLists::default().in_cluster(client).await?;
    for other in listed.values().filter(|other| other.vmid != owner) {
        let guest = client.guest(other.kind().unwrap_or(GuestKind::Container), &other.node, other.vmid);
        let Some(texts) = texts_of(&guest).await? else { continue };
        let mut parts = texts.iter().flat_map(|text| text.split([',', '=']));
        if let Some(volume) = parts.find(|part| volumes.iter().any(|id| id == part)) {
            return Ok(Some((volume.to_owned(), other.vmid)));
        }
    }
    Ok(None)
}

/// `None` only for a guest that is proven gone: one that has left its node may have taken the volume along.
async fn texts_of(guest: &Guest) -> pve::Result<Option<Vec<String>>> {
    match guest.current_and_pending_texts().await {
        Err(error) if error.is_not_found(Subject::Guest) => match guest.whereabouts().await? {
            Whereabouts::Gone => Ok(None),
            Whereabouts::On(node) => guest.on(&node).current_and_pending_texts().await.map(Some),
            Whereabouts::Hidden => Err(error),
        },
        texts => texts.map(Some),
    }
}
