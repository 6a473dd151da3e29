//! Finding out who has a volume attached, before it is freed.

use pve::guest::{GuestConfig, GuestKind, GuestLists, Whereabouts};
use pve::{Client, Guest, Subject, Vmid};

/// One of the volumes that a guest other than their owner has in its config, and that guest.
pub async fn find_user(client: &Client, owner: Vmid, volumes: &[String]) -> pve::Result<Option<(String, Vmid)>> {
    let listed = GuestLists::default().in_cluster(client).await?;
    for other in listed.values().filter(|other| other.vmid != owner) {
        let guest = client.guest(other.kind().unwrap_or(GuestKind::Container), &other.node, other.vmid);
        let Some(config) = config_of(&guest).await? else { continue };
        let texts = config.as_json().as_object().into_iter().flatten().filter_map(|(_, text)| text.as_str());
        let mut parts = texts.flat_map(|text| text.split([',', '=']));
        if let Some(volume) = parts.find(|part| volumes.iter().any(|id| id == part)) {
            return Ok(Some((volume.to_owned(), other.vmid)));
        }
    }
    Ok(None)
}

/// `None` only for a guest that is proven gone: one that has left its node may have taken the volume along.
async fn config_of(guest: &Guest) -> pve::Result<Option<GuestConfig>> {
    match guest.read_config().await {
        Err(error) if error.is_not_found(Subject::Guest) => match guest.whereabouts().await? {
            Whereabouts::Gone => Ok(None),
            Whereabouts::On(node) => guest.on(&node).read_config().await.map(Some),
            Whereabouts::Hidden => Err(error),
        },
        config => config.map(Some),
    }
}
