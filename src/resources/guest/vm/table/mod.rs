//! The attributes of `proxmox_virtual_environment_vm`.

mod cloud_init;
pub mod devices;
pub mod drives;
pub mod system;

use tfplug::Type;

use super::kinds::{Hotplug, Machine};
use crate::resources::guest::planning::kinds::{DNS_NAME, SECONDS, VOLUME};
use crate::resources::guest::planning::{attributes, extra, rollout, safeguards};
use crate::table::kind::{Flag, Line, OneOf, Opaque, Span, Text, Words};
use crate::table::{Attr, Slots, Syntax, block, derived, key, local, sub};

const TEXTS: Opaque = Opaque(|| Type::List(Box::new(Type::String)));
const LISTS_OF_TEXTS: Opaque = Opaque(|| Type::List(Box::new(Type::List(Box::new(Type::String)))));

#[rustfmt::skip]
pub const VM: &[Attr] = &[
    attributes::ID,
    attributes::VM_ID,
    attributes::NODE_NAME,
    attributes::ALLOWED_NODES,
    attributes::CURRENT_NODE_NAME,
    attributes::MIGRATE,
    attributes::APPLY_IMPACT,
    attributes::CLONE,
    safeguards::RESTORE,
    key("name", &DNS_NAME, "name", "The VM's name. Cloud-init uses it as the host name.").or("").at_once(),
    attributes::DESCRIPTION,
    attributes::TAG_LIST,
    attributes::POOL_ID,
    attributes::TEMPLATE,
    attributes::PROTECTION,

    attributes::IS_STARTED,
    attributes::ON_BOOT,
    attributes::STARTUP,
    local("reboot", &Flag, "Restart the VM once after its first boot.").or("0"),
    attributes::REBOOT_AFTER_UPDATE,
    attributes::STOP_ON_DESTROY,
    attributes::PURGE_ON_DESTROY,
    attributes::SWEEP_ON_DESTROY,
    safeguards::BACKUP_ON_DESTROY,
    safeguards::SNAPSHOT_BEFORE_UPDATE,
    rollout::ROLLOUT,
    extra::EXTRA_CONFIG,

    key("acpi", &Flag, "acpi", "Turn on ACPI, through which Proxmox asks the guest to shut down.").or_implied("1").needs_restart(),
    key("bios", &OneOf(&["seabios", "ovmf"]), "bios", "The firmware. `ovmf` is UEFI, and should have an `efi_disk`.").or_implied("seabios").needs_restart(),
    sub("boot_order", &Words::ordered(&Text, ";"), ("boot", "order"), "The devices to boot from, such as `scsi0` and `net0`.").chosen().needs_restart(),
    key("hook_script_file_id", &VOLUME, "hookscript", "An executable snippet that runs as the VM starts and stops.").or("").at_once().root_only(),
    key("hotplug", &Hotplug, "hotplug", "The kinds of hardware that can be added or removed while the VM runs.").also_computed().implied(Hotplug::DEFAULT).quiet().needs_restart(),
    key("keyboard_layout", &Text, "keyboard", "The console's keyboard layout.").or("en-us").needs_restart(),
    key("kvm", &Flag, "kvm", "Use the host's hardware virtualization. Without it, QEMU emulates the processor.").implied("1").needs_restart(),
    key("kvm_arguments", &Line, "args", "More arguments for QEMU.").or("").needs_restart().root_only(),
    key("localtime", &Flag, "localtime", "Keep the guest's clock in local time. By default, only that of Windows is.").needs_restart(),
    key("machine", &Machine, "machine", "The chipset, such as `q35`, with any options.").or("").needs_restart(),
    key("scsi_hardware", &Text, "scsihw", "The SCSI controller, such as `virtio-scsi-single`.").or("virtio-scsi-pci").implied("lsi").needs_restart(),
    key("tablet_device", &Flag, "tablet", "Give the VM a tablet device, so that the console's pointer follows your mouse exactly.").or_implied("1").needs_restart(),
    block("cpu", Slots::Always, system::CPU, "The processors.").needs_restart(),
    block("memory", Slots::Always, system::MEMORY, "The memory.").needs_restart(),
    block("numa", Slots::Named("numa"), system::NUMA, "A NUMA node of the guest.").needs_restart(),
    block("operating_system", Slots::Always, system::OPERATING_SYSTEM, "The guest's operating system.").needs_restart(),
    block("smbios", Slots::Always, system::SMBIOS, "The SMBIOS data: how the firmware describes the machine to the guest.").needs_restart(),
    block("amd_sev", Slots::Device("amd-sev"), system::AMD_SEV, "Memory encryption on AMD hosts.").needs_restart().root_only(),

    block("disk", Slots::Named("disk"), drives::DISK, "A disk. Removing the block detaches it and keeps its volume. Only SCSI and VirtIO disks can be hot-plugged.").hot_plugs("disk"),
    block("cdrom", Slots::Named("cdrom"), drives::CDROM, "A CD drive.").needs_restart(),
    block("efi_disk", Slots::Device("efidisk0"), drives::EFI_DISK, "The volume for UEFI variables.").needs_restart(),
    block("tpm_state", Slots::Device("tpmstate0"), drives::TPM_STATE, "A TPM, and the volume for its state.").needs_restart(),
    block("initialization", Slots::Optional, cloud_init::INITIALIZATION, "The cloud-init drive and what it holds.").needs_restart(),

    block("network_device", Slots::Numbered("net"), devices::NETWORK_DEVICE, "A network card. The first is `net0`.")
        .written_as(Syntax::AttributeAsBlocks).also_computed().at_most(32).hot_plugs("network"),
    block("audio_device", Slots::Device("audio0"), devices::AUDIO_DEVICE, "A sound card.").needs_restart(),
    block("hostpci", Slots::Named("hostpci"), devices::HOSTPCI, "A PCI device of the host.").at_most(16).needs_restart(),
    block("rng", Slots::Device("rng0"), devices::RNG, "A source of entropy. A VM can have one.").at_most(0).needs_restart(),
    block("serial_device", Slots::Numbered("serial"), devices::SERIAL_DEVICE, "A serial port.").at_most(4).needs_restart(),
    block("usb", Slots::Numbered("usb"), devices::USB, "A USB device of the host.").needs_restart(),
    block("vga", Slots::Device("vga"), devices::VGA, "The display.").also_computed().needs_restart(),
    block("virtiofs", Slots::Numbered("virtiofs"), devices::VIRTIOFS, "A folder shared by the host.").at_most(10).needs_restart(),
    block("watchdog", Slots::Device("watchdog"), devices::WATCHDOG, "A hardware watchdog.").needs_restart(),

    block("agent", Slots::Always, AGENT, "The QEMU guest agent, which reports the addresses.").needs_restart(),
    local("filter_interfaces", &Flag, "Leave the interfaces of containers and CNIs out of the address lists.").or("1").must_be_recorded(),
    local("ignore_interfaces", &Words::unordered(&Text, "\n"), "More interfaces to leave out, by name. `*` matches anything.").must_be_recorded(),
    derived("network_interface_names", &TEXTS, "The guest's interfaces, in its own order."),
    derived("ipv4_addresses", &LISTS_OF_TEXTS, "The IPv4 addresses of each interface."),
    derived("ipv6_addresses", &LISTS_OF_TEXTS, "The IPv6 addresses of each interface."),
    derived("mac_addresses", &TEXTS, "The MAC address of each interface. Without an agent, the MAC address of each network card.").also_computed(),
    derived("primary_ipv4", &Text, "The guest's main IPv4 address. A static one is known at plan."),
    derived("primary_ipv6", &Text, "The guest's main IPv6 address. A static one is known at plan."),

    local("timeout_create", &SECONDS, "Seconds to wait for the creation, and for each change of hardware.").or("1800"),
    safeguards::TIMEOUT_BACKUP,
    local("timeout_clone", &SECONDS, "Seconds to wait for the clone.").or("1800"),
    local("timeout_migrate", &SECONDS, "Seconds to wait for a migration.").or("1800"),
    local("timeout_move_disk", &SECONDS, "Seconds to wait for a disk to move.").or("1800"),
    local("timeout_reboot", &SECONDS, "Seconds that a restart waits for the shutdown before it cuts the power.").or("1800"),
    local("timeout_shutdown_vm", &SECONDS, "Seconds to wait for a shutdown before cutting the power.").or("1800"),
    local("timeout_start_vm", &SECONDS, "Seconds to wait for a start.").or("1800"),
    local("timeout_stop_vm", &SECONDS, "Seconds to wait for the power to be cut.").or("300"),
];

#[rustfmt::skip]
const AGENT: &[Attr] = &[
    sub("enabled", &Flag, ("agent", "enabled"), "Talk to the agent. The guest must run `qemu-guest-agent`.").main().or_implied("0"),
    sub("trim", &Flag, ("agent", "fstrim_cloned_disks"), "Trim the file systems after a disk moves.").or_implied("0").at_once(),
    sub("type", &OneOf(&["virtio", "isa"]), ("agent", "type"), "The channel to the agent.").or_implied("virtio"),
    local("timeout", &Span, "How long a start waits for an address. If none comes in time, the apply only warns.").or("15m"),
    local("wait_for_cloud_init", &Flag, "After a start, wait until cloud-init has finished. The apply fails if cloud-init fails or takes longer than `timeout`.").or("0"),
    block("wait_for_ip", Slots::Optional, WAIT_FOR_IP, "The addresses that a start waits for. By default, any address that other machines can reach."),
];

const WAIT_FOR_IP: &[Attr] = &[
    local("disabled", &Flag, "Never ask the agent for addresses.").or("0"),
    attributes::WAIT_FOR_IPV4,
    attributes::WAIT_FOR_IPV6,
    attributes::WAIT_FOR_CIDRS,
    attributes::WAIT_FOR_INTERFACES,
];
