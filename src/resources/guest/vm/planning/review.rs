//! What a VM's validation and plan tell the user.

use tfplug::{Diagnostic, Diagnostics, Path, Value};

use super::drives::can_import_by_id;
use super::merge::{disk_at, image_of, missing_on, removed_devices};
use crate::resources::guest::planning::attributes;
use crate::resources::guest::planning::model::Proposal;
use crate::resources::guest::planning::review::cards;
use crate::table::Transition;

pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
    attributes::validate(config, diagnostics);
    validate_agent(config, diagnostics);
    for (index, disk) in config.get("disk").items().iter().enumerate() {
        validate_disk(disk, &Path::from("disk").index(index), diagnostics);
    }
    if config.get("rng").items().len() > 1 {
        diagnostics.push(Diagnostic::error("A VM can have only one `rng`", "Remove the other blocks.").at("rng"));
    }
    for (name, address) in [("hostpci", "id"), ("usb", "host")] {
        for (index, device) in config.get(name).items().iter().enumerate() {
            if device.get(address).as_text().is_some() && device.get("mapping").as_text().is_some() {
                let summary = format!("{name}[{index}] has both `{address}` and `mapping`");
                diagnostics.push(Diagnostic::error(summary, "Keep one of them.").at(Path::from(name).index(index)));
            }
        }
    }
}

fn validate_agent(config: &Value, diagnostics: &mut Diagnostics) {
    let agent = config.get("agent").item(0);
    let may_inherit = agent.get("enabled").is_null() && attributes::inherits(config);
    let has_agent = may_inherit || agent.get("enabled").is_unknown() || agent.get("enabled").is_true();
    if agent.get("wait_for_cloud_init").is_true() && !has_agent {
        let error = Diagnostic::error(
            "`wait_for_cloud_init` needs the guest agent",
            "Add `enabled = true` to the `agent` block.",
        );
        diagnostics.push(error.at("agent"));
    }
}

fn validate_disk(disk: &Value, path: &Path, diagnostics: &mut Diagnostics) {
    if disk.get("import_from").as_text().is_some() && disk.get("file_id").as_text().is_some() {
        diagnostics.push(
            Diagnostic::error(format!("{path} has both `import_from` and `file_id`"), "Keep one of them.")
                .at(path.clone()),
        );
    }
    if let Some(image) =
        disk.get("import_from").as_text().filter(|image| image.contains(':') && !can_import_by_id(image))
    {
        let detail = format!(
            "{image} is not `import` content, the only kind of file that Proxmox imports by its id. Store it with \
             `content_type = \"import\"` under a name ending in .qcow2 or .raw, or use `file_id` instead."
        );
        diagnostics
            .push(Diagnostic::error("`import_from` cannot read this file", detail).at(path.attribute("import_from")));
    }
    warn_of_what_the_bus_lacks(disk.get("interface").as_str().unwrap_or_default(), disk, path, diagnostics);
}

pub fn warn_of_what_the_bus_lacks(slot: &str, disk: &Value, path: &Path, diagnostics: &mut Diagnostics) {
    for (option, bus) in missing_on(slot) {
        let value = disk.get(option);
        if value.is_true() || value.as_text().is_some() || value.as_int().is_some_and(|count| count > 0) {
            let summary = format!("`{option}` has no effect on a {bus} disk");
            diagnostics
                .push(Diagnostic::warning(summary, "Leave it out, or use a SCSI slot.").at(path.attribute(option)));
        }
    }
}

/// `is_cloud_config` tells whether a file of this run gives a snippet's id a `#cloud-config` document.
pub fn review(
    proposal: &Proposal<'_>,
    is_cloud_config: impl Fn(&str) -> bool,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let Proposal { prior, config, planned, .. } = proposal;
    let mut warn =
        |at: &str, summary: String, detail: &str| diagnostics.push(Diagnostic::warning(summary, detail).at(at));
    if let Some(id) = config.at("initialization.meta_data_file_id").as_text().filter(|id| is_cloud_config(id)) {
        warn(
            "initialization.0.meta_data_file_id",
            format!("{id} is a #cloud-config document, not meta-data"),
            "Cloud-init reads only keys such as `instance-id` and `local-hostname` from meta-data, and ignores the rest. \
             Move these settings to the user data, and leave `meta_data_file_id` out.",
        );
    }
    if !config.get("mac_addresses").items().is_empty() && config.get("mac_addresses") != prior.get("mac_addresses") {
        warn(
            "mac_addresses",
            "Setting `mac_addresses` has no effect".to_owned(),
            "Set `mac_address` in a `network_device` block.",
        );
    }
    for disk in prior.get("disk").items().iter().filter(|_| !planned.get("disk").is_unknown()) {
        let (interface, slot) = (disk.get("interface"), disk.get("interface").as_str().unwrap_or_default());
        let (after, format) = (disk_at(planned, interface), disk_at(config, interface).get("file_format"));
        if after.is_null() {
            warn(
                "disk",
                format!("{slot} will be detached"),
                "Its volume is kept. If it is the VM's own, it shows as an unused disk.",
            );
        } else if image_of(after) != image_of(disk) && !config.at("rollout.rebuild").is_true() {
            warn(
                "disk",
                format!("{slot} keeps its content"),
                "An image only fills a new disk. To start from the new one, apply with `-replace`.",
            );
        } else if format.as_text().is_some() && format != after.get("file_format") {
            warn("disk", format!("{slot} stays raw"), "Its storage has no other format. Leave `file_format` out.");
        }
    }
    let changes =
        |path: &str| !prior.at(path).is_null() && !planned.at(path).is_null() && prior.at(path) != planned.at(path);
    if changes("efi_disk.type") || changes("efi_disk.pre_enrolled_keys") {
        warn(
            "efi_disk",
            "The EFI variables will start afresh".to_owned(),
            "The VM gets a new EFI volume. The old one stays as an unused disk.",
        );
    }
    if changes("tpm_state.version") {
        warn(
            "tpm_state",
            "The TPM will start blank".to_owned(),
            "Keys sealed in it, such as BitLocker's, are lost to the guest. The old volume stays as an unused disk.",
        );
    }
    let change = Transition { prior, planned, config };
    cards::refuse_crossed(change, "network_device", &["bridge", "vlan_id"])?;
    refuse_lost_boot_device(change)?;
    let memory = |name: &str| planned.get("memory").item(0).get(name).as_int();
    match memory("floating").zip(memory("dedicated")) {
        Some((floating, dedicated)) if floating > dedicated && planned.get("memory") != prior.get("memory") => {
            Err(Diagnostic::error(
                "`memory.floating` is more than `memory.dedicated`",
                format!("Ballooning cannot leave the guest {floating} MiB of {dedicated}. Lower `floating`."),
            )
            .at("memory"))
        }
        _ => Ok(()),
    }
}

/// Proxmox would take the device out of the boot order, and the VM would not come up again.
fn refuse_lost_boot_device(Transition { prior, planned, config }: Transition<'_>) -> Result<(), Diagnostic> {
    let order = config.get("boot_order").items();
    if order.is_empty() || prior.is_null() {
        return Ok(());
    }
    let removed = removed_devices(prior, planned).unwrap_or_default();
    removed.iter().find(|device| order.contains(&device.as_str().into())).map_or(Ok(()), |device| {
        let cure = format!("Take {device} out of `boot_order` too, or keep its block.");
        Err(Diagnostic::error(format!("{device} would be removed, and `boot_order` names it"), cure).at("boot_order"))
    })
}
