//! Finding a guest of either kind, on any node.

use pve::guest::GuestLists;
use pve::{Client, Error, Guest, Vmid};
use tfplug::Value;

use crate::resources::guest::planning::state::vmid_in;

/// Asks afresh. `None` means proven gone.
pub async fn find(client: &Client, vmid: Vmid) -> pve::Result<Option<Guest>> {
    find_in(&GuestLists::default(), client, vmid).await
}

/// The same by lists that may have been read before.
pub async fn find_in(lists: &GuestLists, client: &Client, vmid: Vmid) -> pve::Result<Option<Guest>> {
    let listed = lists.in_cluster(client).await?;
    match listed.get(&vmid).and_then(|listed| Some(client.guest(listed.kind()?, &listed.node, vmid))) {
        None if !client.is_free(vmid).await? => {
            Err(Error::Invalid(format!("The login cannot see guest {vmid}. Grant it VM.Audit on /vms/{vmid}")))
        }
        found => Ok(found),
    }
}

/// For a guest that must be there.
pub async fn get(client: &Client, vmid: Vmid) -> pve::Result<Guest> {
    find(client, vmid).await?.ok_or_else(|| Error::Invalid(format!("There is no guest {vmid}. Check `vm_id`")))
}

/// The guest that the attribute `vm_id` names.
pub async fn named_in(client: &Client, arguments: &Value) -> pve::Result<Guest> {
    get(client, vmid_in(arguments.get("vm_id")).unwrap_or(Vmid::new(0))).await
}

/// Whether the guest that the attribute `vm_id` names is proven gone.
pub async fn is_gone(lists: &GuestLists, client: &Client, arguments: &Value) -> bool {
    let Some(vmid) = vmid_in(arguments.get("vm_id")) else { return false };
    matches!(find_in(lists, client, vmid).await, Ok(None))
}
