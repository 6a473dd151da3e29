//! The `initialization` block.

use crate::resources::guest::planning::attributes;
use crate::resources::guest::planning::kinds::{PublicKeys, STORAGE, VOLUME};
use crate::resources::guest::vm::kinds::{CD_SLOT, FORMAT};
use crate::table::kind::{Address, Flag, OneOf, Text, Words};
use crate::table::text::Exact;
use crate::table::{Attr, Slots, block, field, key, sub, write_only};

const fn snippet(name: &'static str, part: &'static str, doc: &'static str) -> Attr {
    sub(name, &VOLUME, ("cicustom", part), doc).also_computed().never_null().replaces_when_recorded().read_at_boot()
}

#[rustfmt::skip]
pub const INITIALIZATION: &[Attr] = &[
    sub("datastore_id", &STORAGE, ("cloudinit", "storage"), "The storage for the cloud-init drive.").or("local-lvm"),
    sub("interface", &CD_SLOT, ("cloudinit", "slot"), "The drive's slot. By default `ide2`, or the next that is free.").chosen(),
    sub("file_format", &FORMAT, ("cloudinit", "format"), "The drive's format, on a storage that holds files.").chosen(),
    key("type", &OneOf(&["nocloud", "configdrive2", "opennebula"]), "citype", "The format in which the drive presents the cloud-init data.").also_computed().never_null().read_at_boot(),
    key("upgrade", &Flag, "ciupgrade", "Upgrade the guest's packages on its first boot.").also_computed().implied("1").quiet().read_at_boot(),
    snippet("user_data_file_id", "user", "A snippet that replaces the user data that Proxmox generates, including `user_account` and the host name."),
    snippet("vendor_data_file_id", "vendor", "A snippet that adds to the user data."),
    snippet("network_data_file_id", "network", "A snippet that replaces `ip_config` and `dns`."),
    snippet("meta_data_file_id", "meta", "A snippet with `instance-id` and `local-hostname`."),
    block("dns", Slots::Optional, DNS, "DNS settings. By default the guest gets those of its node.").read_at_boot(),
    block("ip_config", Slots::Numbered("ipconfig"), IP_CONFIG, "The addresses of one network card. The first block is for the first `network_device`, and so on.").at_most(32).read_at_boot(),
    block("user_account", Slots::Optional, USER_ACCOUNT, "The guest's first user.").read_at_boot(),
];

const DNS: &[Attr] = &[
    key("domain", &Text, "searchdomain", "The search domain.").or(""),
    key("servers", &Words::ordered(&Text, " "), "nameserver", "The name servers."),
];

const IP_CONFIG: &[Attr] =
    &[block("ipv4", Slots::Optional, IPV4, "IPv4."), block("ipv6", Slots::Optional, IPV6, "IPv6.")];

const IPV4: &[Attr] = &[
    field("address", &Address { words: &["dhcp", "manual"], ..Address::CIDR4 }, "ip", "The address.").or(""),
    attributes::GATEWAY4,
];

const IPV6: &[Attr] = &[
    field("address", &Address { words: &["dhcp", "auto", "manual"], ..Address::CIDR6 }, "ip6", "The address.").or(""),
    attributes::GATEWAY6,
];

#[rustfmt::skip]
const USER_ACCOUNT: &[Attr] = &[
    key("username", &Text, "ciuser", "The user's name. By default, the image's own."),
    key("password", &Exact, "cipassword", "The password, or a crypt hash of it.").sensitive(),
    write_only::secret("password_wo", &Text).with_version(),
    write_only::version("password_wo_version", "Change this to send `password_wo` again."),
    key("keys", &PublicKeys, "sshkeys", "The SSH public keys that may log in."),
];
