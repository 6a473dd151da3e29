//! Whether a clone can be made from its template as planned.

use tfplug::{Diagnostic, Diagnostics};

use super::checks::{Checks, Finding};
use super::{Preflight, Weight};
use crate::resources::guest::lookup::source;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::size_in;
use crate::resources::guest::planning::settings::Source;
use crate::resources::guest::planning::sizes::is_as_wanted;
use crate::resources::guest::planning::step::Goal;
use crate::upcoming::Thing;

pub async fn check(
    Preflight { model, context, .. }: &Preflight<'_>,
    checks: &Checks<'_>,
    source: &Source,
    goal: &Goal<'_>,
    diagnostics: &mut Diagnostics,
) -> Vec<Finding> {
    let (hardware, client) = (model.hardware(), checks.client);
    let missing = if source.selector.is_empty() {
        if checks.upcoming.includes(Thing::Guest, Some(&source.vmid.to_string()), None) {
            return Vec::new();
        }
        let original = client.guest(hardware.kind(), "", source.vmid);
        source::is_gone(context, &original).await.then(|| source::missing(&original))
    } else {
        if checks.upcoming.includes(Thing::Template, source.selector.name.as_deref(), None) {
            return Vec::new();
        }
        source::unmatched(context, hardware.kind(), source, checks.node).await
    };
    if let Some(missing) = missing {
        return vec![(Weight::Source, missing)];
    }
    let Some(original) = source::peek(context, hardware, source, checks.node).await else { return Vec::new() };

    let mut findings =
        Vec::from_iter(checks.privilege(&[format!("/vms/{}", original.guest.vmid)], &["VM.Clone"]).await);
    for key in Key::all_in(&goal.wanted).filter(|key| key.holds_data() && original.view.get(*key).is_some()) {
        let (name, template) = (key.name(), &original.guest);
        if let Some((wanted, inherited)) = size_in(&goal.wanted, key)
            .zip(size_in(&original.view, key))
            .filter(|(wanted, inherited)| wanted < inherited && !is_as_wanted(*inherited, *wanted))
        {
            let cure = format!(
                "That is its size in {template}, and Proxmox can only grow a volume. Set `size` to {} or more.",
                inherited.exact_gib()
            );
            findings.push((
                Weight::Certain,
                Diagnostic::error(format!("{name} cannot shrink from {inherited} to {wanted}"), cure),
            ));
        }
        diagnostics.extend(
            key.slot()
                .and_then(|slot| goal.images.get(&slot))
                .map(|image| source::unused_image(key, &image.volume, template)),
        );
    }
    findings
}
