//! The new volumes of a rebuild. They are made in a guest of their own while the old system still runs.

use pve::guest::{ConfigPatch, CreateOptions, GuestKind};
use pve::{Size, Slot, Vmid};
use tfplug::{Diagnostic, Diagnostics};

use crate::context::Context;
use crate::resources::guest::lifecycle::create::recipes::{self, Origination};
use crate::resources::guest::lifecycle::create::request::Recipe;
use crate::resources::guest::lifecycle::reconcile::Reconciler;
use crate::resources::guest::lifecycle::scratch::{self, Scratch};
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::lookup::vmid;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::{size_in, storage_in};
use crate::resources::guest::planning::model::{Hardware, as_if_new};
use crate::resources::guest::planning::rollout::rebuild::{Rebuild, system_key};
use crate::resources::guest::planning::rollout::turn::{Swap, Turn, free_unused_numbers, volume_of};
use crate::resources::guest::planning::settings::Settings;
use crate::resources::guest::planning::sizes::is_as_wanted;
use crate::resources::guest::planning::state::view_of;
use crate::resources::guest::planning::step::{Goal, Step};
use crate::table::{Edit, Keys};

/// The size of the volume that stands in for a root which is given away.
const STAND_IN: Size = Size::from_mib(64);

fn scratch_of<'a>(context: &'a Context, hardware: &'a dyn Hardware, owner: Vmid, settings: &Settings) -> Scratch<'a> {
    Scratch {
        context,
        hardware,
        purpose: format!("It holds new volumes for guest {owner}."),
        timeout: settings.timeouts.clone,
    }
}

/// Destroys the guest in which a rebuild of this one has made its volumes, if that is still there.
pub async fn discard_scratch(
    context: &Context,
    live: &Live,
    hardware: &dyn Hardware,
    settings: &Settings,
) -> Result<(), Diagnostic> {
    let Some(swap) = live.turn.as_ref().and_then(|turn| turn.swap.as_ref()).filter(|swap| swap.drives.is_empty())
    else {
        return Ok(());
    };
    scratch_of(context, hardware, live.guest.vmid, settings).discard(&live.guest.client, Vmid::new(swap.scratch)).await
}

/// Makes each volume on the node and the storage, and in the size, that `wanted` has. Returns the guest that holds them.
pub async fn make(reconciler: &mut Reconciler<'_>, rebuild: &Rebuild, wanted: &Keys) -> Result<Live, Diagnostic> {
    let Reconciler { model, hardware, context, config, .. } = *reconciler;
    let (as_new, settings) = as_if_new(model, config);
    let live = bring_about(reconciler, rebuild, wanted, &settings).await?;
    let mut warnings = Diagnostics::new();
    let mut scratch = Reconciler::new(model, context, config, &settings, live, &mut warnings);
    let view = scratch.live.view.clone();
    let is_needed = |key: &Key<'_>| *key == Key::Root || rebuild.from_template.contains(&key.to_string());
    if let Some(key) = system_key(wanted).filter(|key| is_needed(key) && view.get(*key).is_none()) {
        let detail = format!(
            "The guest boots from {0}, and its new template has no {0}. Give the template's disk that slot.",
            key.name()
        );
        return Err(Diagnostic::error(
            format!("{} cannot be rebuilt from that template", reconciler.live.guest),
            detail,
        )
        .at("clone"));
    }
    let surplus = Key::all_in(&view).filter(|key| (key.is_drive() || key.is_mount()) && !is_needed(key));
    let unwanted = surplus.chain(["protection", "onboot"].map(Key::Setting));
    scratch.reconcile(&Vec::from_iter(unwanted.map(|key| Edit::of_key(key, None)))).await?;
    let is_at_hand = |key: &Key<'_>| view.get(*key).is_some() || rebuild.from_images.contains(&key.to_string());
    let mut edits = Vec::from_iter(rebuild.keys().filter(is_at_hand).flat_map(|key| placement(key, wanted)));
    edits.push(Edit::of_key(Key::Node, wanted.get(Key::Node)));
    scratch.reconcile(&edits).await?;
    let growth = growth(rebuild, &scratch.live.view, wanted, &view_of(model.spec().attrs, &as_new))?;
    scratch.reconcile(&growth).await?;
    if hardware.kind() == GuestKind::Container
        && scratch.live.view.is_on("unprivileged") != wanted.is_on("unprivileged")
    {
        let detail =
            "Only one of the container and its new template is unprivileged, so their files have other owners.";
        return Err(Diagnostic::error(
            format!("{} cannot be rebuilt from that template", reconciler.live.guest),
            detail,
        )
        .at("clone"));
    }
    Ok(scratch.live)
}

fn placement(key: Key<'_>, wanted: &Keys) -> Vec<Edit> {
    let storage = storage_in(wanted, key)
        .map(|storage| Edit::of_sub_key(key, if key.is_mount() { "source" } else { "storage" }, &storage));
    let format =
        wanted.sub(key, "format").filter(|_| key != Key::Tpm).map(|format| Edit::of_sub_key(key, "format", &format));
    storage.into_iter().chain(format).collect()
}

/// `written` has the sizes that the configuration sets.
fn growth(rebuild: &Rebuild, made: &Keys, wanted: &Keys, written: &Keys) -> Result<Vec<Edit>, Diagnostic> {
    let mut edits = Vec::new();
    for key in rebuild.keys().filter(|key| !matches!(key, Key::Efi | Key::Tpm)) {
        let Some((held, size)) = size_in(made, key).zip(size_in(wanted, key)) else { continue };
        if held < size {
            edits.push(Edit::of_sub_key(key, "size", &size.to_string()));
        } else if size_in(written, key).is_some() && held > size && !is_as_wanted(held, size) {
            let cure = format!(
                "The new source has that size, and Proxmox can only grow a volume. Set `size` to {} or more.",
                held.exact_gib()
            );
            return Err(Diagnostic::error(format!("{} cannot shrink from {held} to {size}", key.name()), cure));
        }
    }
    Ok(edits)
}

/// The turn names each vmid before it is used, so that no run can leave a guest which the next does not find.
async fn bring_about(
    reconciler: &mut Reconciler<'_>,
    rebuild: &Rebuild,
    wanted: &Keys,
    settings: &Settings,
) -> Result<Live, Diagnostic> {
    let Reconciler { model, hardware, context, config, .. } = *reconciler;
    let node = wanted.get(Key::Node).unwrap_or_default();
    let source = settings.source.as_ref().filter(|_| !rebuild.from_template.is_empty());
    let mut own =
        Keys::from_iter([(if hardware.kind() == GuestKind::Vm { "name" } else { "hostname" }, scratch::NAME)]);
    own.put(Key::Pool, wanted.get(Key::Pool));
    let Origination { recipe, node, .. } = match source {
        Some(source) => recipes::cloning(context, hardware, source, node, &own).await?,
        None => {
            let mut edits = Vec::from_iter(own.iter().map(|(key, text)| Edit::of_key(key, Some(text))));
            if let Some(size) = wanted.sub(Key::Root, "size") {
                edits.extend(["unprivileged", "ostype", "arch"].map(|key| Edit::of_key(key, wanted.get(key))));
                edits.extend(placement(Key::Root, wanted).into_iter().chain([Edit::of_sub_key(
                    Key::Root,
                    "size",
                    &size,
                )]));
            }
            let mut params = model.creation_settings(config);
            params.extend(hardware.creation(&Goal::new(None, &Keys::default(), &edits, &settings.images))?.iter());
            let options = CreateOptions { settings: params, description: None, pool: own.remove(Key::Pool) };
            Origination { recipe: Recipe::FromNothing(options), node: node.to_owned(), description: None }
        }
    };
    let scratch = scratch_of(context, hardware, reconciler.live.guest.vmid, settings);
    for _ in 0..scratch::MOST_RACES {
        let vmid = vmid::draw_scratch(context);
        let arrivals = free_unused_numbers(&reconciler.live.config).take(rebuild.keys().count()).collect();
        let swap = Some(Swap { scratch: vmid.get(), arrivals, ..Swap::default() });
        super::mark(reconciler, reconciler.live.turn.clone().map(|turn| Turn { swap, ..turn })).await?;
        if let Some(live) = scratch.make(vmid, &node, &recipe, source.map_or(1, |source| source.attempts)).await? {
            return Ok(live);
        }
    }
    Err(scratch::no_free_vmid())
}

/// Hands a volume to another guest, as one of its unused ones.
pub async fn hand_over(scratch: &mut Reconciler<'_>, key: Key<'_>, to: (Vmid, Slot)) -> Result<(), Diagnostic> {
    let slot = match key {
        Key::Root => set_root_aside(scratch).await?,
        _ => key.name_in(&scratch.live.view).parse().unwrap_or(Slot::Root),
    };
    scratch.amend(|live| live.config.get(slot.to_string()).map(|_| Step::Give { slot, to })).await
}

/// Proxmox gives no root away, and lets no container go without one. So a small volume takes its place.
async fn set_root_aside(scratch: &mut Reconciler<'_>) -> Result<Slot, Diagnostic> {
    let (mount, unused) = (Slot::Mount(u8::MAX).to_string(), Slot::Unused(u8::MAX));
    let root = volume_of(scratch.live.config.get("rootfs").unwrap_or_default()).to_owned();
    let request = format!(
        "{}:{},mp=/ferrox",
        storage_in(&scratch.live.view, Key::Root).unwrap_or_default(),
        STAND_IN.exact_gib()
    );
    let patch = ConfigPatch { set: [(mount.clone(), request)].into(), ..ConfigPatch::default() };
    scratch.amend(|live| live.config.get(&mount).is_none().then(|| Step::Configure(patch.clone()))).await?;
    let exchange = |live: &Live| {
        let set =
            [("rootfs".to_owned(), volume_of(live.config.get(&mount)?).to_owned()), (unused.to_string(), root.clone())];
        Some(Step::Configure(ConfigPatch { set: set.into(), delete: vec![mount.clone()], is_slow: false }))
    };
    scratch.amend(exchange).await.map(|()| unused)
}
