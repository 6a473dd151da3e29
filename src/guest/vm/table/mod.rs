//! The attributes of `proxmox_virtual_environment_vm`.

mod cloud_init;
mod devices;
mod drives;
mod system;

use tfplug::Type;

use super::kinds::{Hotplug, Machine};
use crate::guest::kinds::{self, DNS_NAME, SECONDS, TAGS, VOLUME};
use crate::guest::model::{POOL, STARTED, VMID};
use crate::table::kind::{Flag, Int, OneOf, Opaque, Prose, Span, Text, Words};
use crate::table::{Attr, Slots, Syntax, block, derived, key, local, sub};

const TEXTS: Opaque = Opaque(|| Type::List(Box::new(Type::String)));
const LISTS_OF_TEXTS: Opaque = Opaque(|| Type::List(Box::new(Type::List(Box::new(Type::String)))));

#[rustfmt::skip]
pub const VM: &[Attr] = &[
    key("id", &Text, VMID, "The vmid, as text.").computed(),
    key("vm_id", &kinds::VMID, VMID, "The vmid. A free one is drawn if this is left out.").chosen().replaces(),
    local("node_name", &Text, "The node to run on. Changing it replaces the VM unless `migrate` is set.").chosen(),
    local("allowed_nodes", &Words::unordered(&Text, ","), "In place of `node_name`: a new VM goes to the one of these with the most free memory."),
    derived("current_node_name", &Text, "The node that the VM is on, which HA may have changed."),
    local("migrate", &Flag, "Move the VM when `node_name` changes, live if it can be.").or("0"),
    block("clone", Slots::Optional, CLONE, "Make the VM as a copy of another.").history(),
    key("name", &DNS_NAME, "name", "The VM's name, which cloud-init makes its host name.").or(""),
    key("description", &Prose, "description", "Notes, shown as Markdown in Proxmox.").or(""),
    key("tags", &TAGS, "tags", "Tags. Their order and case do not matter."),
    key("pool_id", &Text, POOL, "The pool to put the VM in.").also_computed().implied("").never_inherited(),
    key("template", &Flag, "template", "Make the VM a template. This cannot be undone.").or_implied("0").quiet().never_inherited(),
    key("protection", &Flag, "protection", "Have Proxmox refuse to delete the VM or its disks.").or_implied("0"),

    key("started", &Flag, STARTED, "Keep the VM running. A template never runs.").or("1").never_inherited(),
    key("on_boot", &Flag, "onboot", "Start the VM when its node boots.").or("1").implied("0").never_inherited(),
    block("startup", Slots::Device("startup"), system::STARTUP, "The VM's place in the node's start and shutdown."),
    local("reboot", &Flag, "Restart the VM once after its first boot.").or("0"),
    local("reboot_after_update", &Flag, "Allow a restart when a change is waiting for one.").or("1"),
    local("stop_on_destroy", &Flag, "Cut the power on destroy instead of shutting down.").or("0"),
    local("purge_on_destroy", &Flag, "Also take the VM out of HA, backup and replication jobs.").or("1").must_be_recorded(),
    local("delete_unreferenced_disks_on_destroy", &Flag, "Also delete volumes that bear the vmid and that no guest has attached.").or("1").must_be_recorded(),

    key("acpi", &Flag, "acpi", "Give the guest ACPI, by which it is asked to shut down.").or_implied("1"),
    key("bios", &OneOf(&["seabios", "ovmf"]), "bios", "The firmware. `ovmf` is UEFI, and wants an `efi_disk`.").or_implied("seabios"),
    sub("boot_order", &Words::ordered(&Text, ";"), ("boot", "order"), "The devices to boot from, such as `scsi0` and `net0`.").chosen(),
    key("hook_script_file_id", &VOLUME, "hookscript", "An executable snippet that runs as the VM starts and stops. Only root@pam may set it.").or(""),
    key("hotplug", &Hotplug, "hotplug", "What may change while the VM runs.").also_computed().implied(Hotplug::DEFAULT).quiet(),
    key("keyboard_layout", &Text, "keyboard", "The console's keyboard layout.").or("en-us"),
    key("kvm_arguments", &Prose, "args", "More arguments for QEMU. Only root@pam may set them.").or(""),
    key("machine", &Machine, "machine", "The chipset, such as `q35`, with any options.").or(""),
    key("scsi_hardware", &Text, "scsihw", "The SCSI controller, such as `virtio-scsi-single`.").or("virtio-scsi-pci").implied("lsi"),
    key("tablet_device", &Flag, "tablet", "Give the console an absolute pointer.").or_implied("1"),
    block("cpu", Slots::Always, system::CPU, "The processors."),
    block("memory", Slots::Always, system::MEMORY, "The memory."),
    block("numa", Slots::Named("numa"), system::NUMA, "A NUMA node of the guest."),
    block("operating_system", Slots::Always, system::OPERATING_SYSTEM, "What the guest runs."),
    block("smbios", Slots::Always, system::SMBIOS, "What the firmware says of the machine."),
    block("amd_sev", Slots::Device("amd-sev"), system::AMD_SEV, "Memory encryption on AMD hosts. Only root@pam may set it."),

    block("disk", Slots::Named("disk"), drives::DISK, "A disk. Removing the block detaches it and keeps its volume."),
    block("cdrom", Slots::Named("cdrom"), drives::CDROM, "A CD drive."),
    block("efi_disk", Slots::Device("efidisk0"), drives::EFI_DISK, "The volume for UEFI variables."),
    block("tpm_state", Slots::Device("tpmstate0"), drives::TPM_STATE, "A TPM, and the volume for its state."),
    block("initialization", Slots::Optional, cloud_init::INITIALIZATION, "The cloud-init drive and what it holds."),

    block("network_device", Slots::Numbered("net"), devices::NETWORK_DEVICE, "A network card. The first is `net0`.")
        .written_as(Syntax::AttributeAsBlocks).also_computed().at_most(32),
    block("audio_device", Slots::Device("audio0"), devices::AUDIO_DEVICE, "A sound card."),
    block("hostpci", Slots::Named("hostpci"), devices::HOSTPCI, "A PCI device of the host.").at_most(16),
    block("rng", Slots::Device("rng0"), devices::RNG, "A source of entropy."),
    block("serial_device", Slots::Numbered("serial"), devices::SERIAL_DEVICE, "A serial port.").at_most(4),
    block("usb", Slots::Numbered("usb"), devices::USB, "A USB device of the host."),
    block("vga", Slots::Device("vga"), devices::VGA, "The display.").also_computed(),
    block("virtiofs", Slots::Numbered("virtiofs"), devices::VIRTIOFS, "A folder shared by the host.").at_most(10),
    block("watchdog", Slots::Device("watchdog"), devices::WATCHDOG, "A hardware watchdog."),

    block("agent", Slots::Always, AGENT, "The QEMU guest agent, which reports the addresses."),
    local("filter_interfaces", &Flag, "Leave the interfaces of containers and CNIs out of the address lists.").or("1").must_be_recorded(),
    local("ignore_interfaces", &Words::unordered(&Text, "\n"), "More interfaces to leave out, by name. `*` matches anything.").must_be_recorded(),
    derived("network_interface_names", &TEXTS, "The guest's interfaces, in its own order."),
    derived("ipv4_addresses", &LISTS_OF_TEXTS, "The IPv4 addresses of each interface."),
    derived("ipv6_addresses", &LISTS_OF_TEXTS, "The IPv6 addresses of each interface."),
    derived("mac_addresses", &TEXTS, "The MAC address of each interface, or without an agent of each network card.").also_computed(),
    derived("primary_ipv4", &Text, "The guest's main IPv4 address. A static one is known at plan."),
    derived("primary_ipv6", &Text, "The guest's main IPv6 address. A static one is known at plan."),

    local("timeout_create", &SECONDS, "Seconds to wait for the creation, and for each change of hardware.").or("1800"),
    local("timeout_clone", &SECONDS, "Seconds to wait for the clone.").or("1800"),
    local("timeout_migrate", &SECONDS, "Seconds to wait for a migration.").or("1800"),
    local("timeout_move_disk", &SECONDS, "Seconds to wait for a disk to move.").or("1800"),
    local("timeout_reboot", &SECONDS, "Seconds that a restart waits for the shutdown before it cuts the power.").or("1800"),
    local("timeout_shutdown_vm", &SECONDS, "Seconds to wait for a shutdown before cutting the power.").or("1800"),
    local("timeout_start_vm", &SECONDS, "Seconds to wait for a start.").or("1800"),
    local("timeout_stop_vm", &SECONDS, "Seconds to wait for the power to be cut.").or("300"),
];

#[rustfmt::skip]
const CLONE: &[Attr] = &[
    local("vm_id", &kinds::VMID, "The template or VM to copy.").history().replaces_when_recorded(),
    local("name", &Text, "In place of `vm_id`: the name of the template.").history().replaces_when_recorded(),
    local("tags", &TAGS, "In place of `vm_id`, alone or with `name`: tags that the template has.").history().replaces_when_recorded(),
    local("node_name", &Text, "The node that it is on. It is found if this is left out.").or("").history(),
    local("datastore_id", &Text, "The storage for a full clone's disks.").or("").history().replaces_when_recorded(),
    local("full", &Flag, "Copy the disks. A linked clone shares its template's instead.").or("1").history().replaces_when_recorded(),
    local("retries", &Int::at_least(0), "How often to try a clone whose task fails. Waiting for a lock does not count.").or("1").history(),
];

#[rustfmt::skip]
const AGENT: &[Attr] = &[
    sub("enabled", &Flag, ("agent", "enabled"), "Talk to the agent. The guest must run `qemu-guest-agent`.").main().or_implied("0"),
    sub("trim", &Flag, ("agent", "fstrim_cloned_disks"), "Trim the file systems after a disk moves.").or_implied("0"),
    sub("type", &OneOf(&["virtio", "isa"]), ("agent", "type"), "The channel to the agent.").or_implied("virtio"),
    local("timeout", &Span, "How long a start waits for an address. Running out is a warning.").or("15m"),
    local("wait_for_cloud_init", &Flag, "After a start, wait until cloud-init has finished. Its failure, or running out of `timeout`, fails the apply.").or("0"),
    block("wait_for_ip", Slots::Optional, WAIT_FOR_IP, "What a start waits for. By default, any address that others can reach."),
];

const WAIT_FOR_IP: &[Attr] = &[
    local("disabled", &Flag, "Never ask the agent for addresses.").or("0"),
    local("ipv4", &Flag, "Wait for an IPv4 address.").or("0"),
    local("ipv6", &Flag, "Wait for an IPv6 address.").or("0"),
];
