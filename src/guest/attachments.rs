//! Finding out who has a volume attached, before it is freed.

use pve::Client;
use pve::guest::{Directory, Guest, GuestKind, Whereabouts};
use serde_json::Value as Json;

/// One of the volumes that a guest other than their owner has in its config, and that guest.
pub async fn find_user(client: &Client, owner: u32, volumes: &[String]) -> pve::Result<Option<(String, u32)>> {
    let listed = Directory::default().in_cluster(client).await?;
    for other in listed.values().filter(|other| other.vmid != owner) {
        let kind = if other.kind == GuestKind::Vm.api_name() { GuestKind::Vm } else { GuestKind::Container };
        let config =
            config_of(&Guest { client: client.clone(), kind, node: other.node.clone(), vmid: other.vmid }).await?;
        let texts = config.as_object().into_iter().flatten().filter_map(|(_, text)| text.as_str());
        let mut parts = texts.flat_map(|text| text.split([',', '=']));
        if let Some(volume) = parts.find(|part| volumes.iter().any(|id| id == part)) {
            return Ok(Some((volume.to_owned(), other.vmid)));
        }
    }
    Ok(None)
}

/// Null only for a guest that is proven gone: one that has left its node may have taken the volume along.
async fn config_of(guest: &Guest) -> pve::Result<Json> {
    match guest.config().await {
        Err(error) if error.says("does not exist") => match guest.whereabouts().await? {
            Whereabouts::Gone => Ok(Json::Null),
            Whereabouts::On(node) => guest.on(&node).config().await,
            Whereabouts::Hidden => Err(error),
        },
        config => config,
    }
}
