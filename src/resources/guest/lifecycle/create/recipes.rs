//! The calls that make a guest from a template, or from a backup.

use pve::VolumeId;
use pve::guest::{CloneOptions, GuestKind, RestoreOptions};
use tfplug::Diagnostic;

use super::request::Recipe;
use crate::context::Context;
use crate::report::OrReport;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::lookup::source;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::storage_in;
use crate::resources::guest::planning::model::Hardware;
use crate::resources::guest::planning::rollout::turn::Turn;
use crate::resources::guest::planning::safeguards::Restore;
use crate::resources::guest::planning::settings::Source;
use crate::table::Keys;

/// A recipe that still lacks its marker.
pub struct Origination {
    pub recipe: Recipe,
    /// The node on which the guest first appears.
    pub node: String,
    /// The notes of what it is made from, which the marker displaces.
    pub description: Option<String>,
}

/// `wanted` is the view that the guest is to have on `node`.
pub async fn cloning(
    context: &Context,
    hardware: &dyn Hardware,
    source: &Source,
    node: &str,
    wanted: &Keys,
) -> Result<Origination, Diagnostic> {
    let original = source::find(context, hardware, source, Some(node)).await?;
    let home = &original.guest.node;
    let mut storage = source.options.storage.as_deref();
    let mut goes_straight_there = false;
    if home != node {
        let storages = original
            .guest
            .client
            .storages_on(home)
            .await
            .or_report(format!("Could not list the storages of {home}"))?;
        let is_shared = |name: &str| storages.iter().any(|storage| storage.name == name && storage.shared);
        let volumes = hardware.volumes(&original.view);
        let mut sources = volumes.iter().filter_map(|volume| VolumeId::parse(volume).ok());
        // Otherwise Proxmox can only clone on the source's node, and the reconcile migrates the clone.
        goes_straight_there = sources.all(|volume| is_shared(volume.storage())) && storage.is_none_or(is_shared);
        // A container's volumes are copied by the source's node, so only where they land matters.
        goes_straight_there |= hardware.kind() == GuestKind::Container && storage.is_some_and(is_shared);
        storage = storage.filter(|name| storages.iter().any(|storage| storage.name == *name));
    }
    let options = CloneOptions {
        storage: storage.map(str::to_owned),
        node: goes_straight_there.then(|| node.to_owned()),
        pool: source.options.pool.as_deref().or(wanted.get(Key::Pool)).map(str::to_owned),
        name: wanted.get("name").or(wanted.get("hostname")).map(str::to_owned),
        ..source.options.clone()
    };
    Ok(Origination {
        node: if goes_straight_there { node } else { home }.to_owned(),
        description: original.view.get("description").map(str::to_owned),
        recipe: Recipe::Clone { original: original.guest.clone(), options },
    })
}

pub async fn restoring(
    context: &Context,
    hardware: &dyn Hardware,
    restore: &Restore,
    node: &str,
    wanted: &Keys,
) -> Result<Origination, Diagnostic> {
    let (client, archive) = (context.client()?, &restore.archive);
    let summary = format!("Could not read the backup {archive}");
    let config =
        client.archived_config(node, archive).await.or_report(&summary).map_err(|error| error.at("restore"))?;
    let original = VolumeId::parse(archive).ok().and_then(|archive| archive.backed_up_guest()).map(|(_, vmid)| vmid);
    let is_unique = match (restore.is_unique, original) {
        (Some(is_unique), _) => is_unique,
        (None, Some(original)) => !client.is_free(original).await.or_report(&summary)?,
        (None, None) => true,
    };
    // Proxmox would put a container's volumes on `local`.
    let of_the_root =
        || storage_in(wanted, Key::Root).or_else(|| storage_in(&hardware.expand(config.as_json()), Key::Root));
    let options = RestoreOptions {
        archive: archive.clone(),
        storage: restore.storage.clone().or_else(of_the_root),
        is_unique,
        description: None,
        pool: wanted.get(Key::Pool).map(str::to_owned),
    };
    let description = config.description().and_then(|notes| Turn::split(notes, pve::Vmid::new(0)).0);
    Ok(Origination { recipe: Recipe::Restore(options), node: node.to_owned(), description })
}

/// A backup has a copy of each attached `proxmox_disk`, whose slot the configuration then gives to the disk itself.
pub fn displaced_copies(Live { guest, view, .. }: &Live) -> Option<Diagnostic> {
    let copies = Vec::from_iter(view.numbered("unused").map(|(number, volume)| format!("unused{number} ({volume})")));
    let detail = format!(
        "The configuration attaches other volumes in their slots, and those keep their present data. The backup's are {}. \
         Take from them what you need, and remove them in Proxmox.",
        copies.join(", ")
    );
    (!copies.is_empty()).then(|| Diagnostic::warning(format!("{guest} does not use all disks of its backup"), detail))
}
