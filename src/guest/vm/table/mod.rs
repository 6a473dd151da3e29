//! The attributes of `proxmox_virtual_environment_vm`.

mod cloud_init;
pub mod devices;
pub mod drives;
pub mod system;

use tfplug::Type;

use super::kinds::{Hotplug, Machine};
use crate::guest::common;
use crate::guest::kinds::{DNS_NAME, SECONDS, VOLUME};
use crate::table::kind::{Flag, Line, OneOf, Opaque, Span, Text, Words};
use crate::table::{Attr, Slots, Syntax, block, derived, key, local, sub};

const TEXTS: Opaque = Opaque(|| Type::List(Box::new(Type::String)));
const LISTS_OF_TEXTS: Opaque = Opaque(|| Type::List(Box::new(Type::List(Box::new(Type::String)))));

#[rustfmt::skip]
pub const VM: &[Attr] = &[
    common::ID,
    common::VM_ID,
    common::NODE_NAME,
    common::ALLOWED_NODES,
    common::CURRENT_NODE_NAME,
    common::MIGRATE,
    common::CLONE,
    key("name", &DNS_NAME, "name", "The VM's name, which cloud-init makes its host name.").or(""),
    common::DESCRIPTION,
    common::TAG_LIST,
    common::POOL_ID,
    common::TEMPLATE,
    common::PROTECTION,

    common::IS_STARTED,
    common::ON_BOOT,
    common::STARTUP,
    local("reboot", &Flag, "Restart the VM once after its first boot.").or("0"),
    common::REBOOT_AFTER_UPDATE,
    common::STOP_ON_DESTROY,
    common::PURGE_ON_DESTROY,
    common::SWEEP_ON_DESTROY,

    key("acpi", &Flag, "acpi", "Give the guest ACPI, by which it is asked to shut down.").or_implied("1"),
    key("bios", &OneOf(&["seabios", "ovmf"]), "bios", "The firmware. `ovmf` is UEFI, and wants an `efi_disk`.").or_implied("seabios"),
    sub("boot_order", &Words::ordered(&Text, ";"), ("boot", "order"), "The devices to boot from, such as `scsi0` and `net0`.").chosen(),
    key("hook_script_file_id", &VOLUME, "hookscript", "An executable snippet that runs as the VM starts and stops. Only root@pam may set it.").or(""),
    key("hotplug", &Hotplug, "hotplug", "What may change while the VM runs.").also_computed().implied(Hotplug::DEFAULT).quiet(),
    key("keyboard_layout", &Text, "keyboard", "The console's keyboard layout.").or("en-us"),
    key("kvm_arguments", &Line, "args", "More arguments for QEMU. Only root@pam may set them.").or(""),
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
    block("rng", Slots::Device("rng0"), devices::RNG, "A source of entropy. A VM can have one.").at_most(0),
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
    common::WAIT_FOR_IPV4,
    common::WAIT_FOR_IPV6,
];
