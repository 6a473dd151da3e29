//! Types of attributes that only VMs have.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tfplug::Value;

use crate::table::Kind;
use crate::table::kind::{OneOf, Pattern, require};

pub const FORMAT: OneOf = OneOf(&["raw", "qcow2", "vmdk"]);
pub const RANGES: Pattern = Pattern(r"\d+(-\d+)?(;\d+(-\d+)?)*", "numbers or ranges separated by `;`, such as `0-3;8`");
pub const CD_SLOT: Pattern =
    Pattern(r"ide[0-3]|sata[0-5]|scsi([12]?\d|30)", "a slot such as `ide2`, `sata0` or `scsi1`");
pub const DISK_SLOT: Pattern = Pattern(
    r"ide[0-3]|sata[0-5]|scsi([12]?\d|30)|virtio(\d|1[0-5])",
    "a slot: `scsi0` to `scsi30`, `virtio0` to `virtio15`, `sata0` to `sata5` or `ide0` to `ide3`",
);

/// Text that Proxmox keeps in base64, so that it may hold anything.
pub struct Base64;

impl Kind for Base64 {
    fn encode(&self, value: &Value) -> Option<String> {
        value.as_text().map(|text| STANDARD.encode(text))
    }

    fn decode(&self, text: &str) -> Option<Value> {
        STANDARD.decode(text).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned().into())
    }
}

/// What may be plugged into a running VM.
pub struct Hotplug;

impl Hotplug {
    pub const DEFAULT: &str = "network,disk,usb";
    const FEATURES: [&str; 6] = ["cloudinit", "cpu", "disk", "memory", "network", "usb"];

    pub fn features(text: &str) -> impl Iterator<Item = &str> {
        let text = if text == "1" { Self::DEFAULT } else { text };
        text.split([',', ';', ' ']).filter(|feature| !feature.is_empty() && *feature != "0")
    }
}

impl Kind for Hotplug {
    fn check(&self, value: &Value) -> Result<(), String> {
        let mut features = Self::features(value.as_str().unwrap_or_default());
        require(features.all(|feature| Self::FEATURES.contains(&feature)), || self.limits().unwrap_or_default())
    }

    fn canonical(&self, text: String) -> String {
        Vec::from_iter(Self::features(&text).collect::<std::collections::BTreeSet<_>>()).join(",")
    }

    fn limits(&self) -> Option<String> {
        Some(format!("`0`, `1`, or some of `{}` separated by commas", Self::FEATURES.join("`, `")))
    }
}

/// A machine type with its options, in any order.
pub struct Machine;

impl Machine {
    /// Whether `live` is `wanted` with a version, which Proxmox adds for a Windows guest.
    pub fn is_pinned_form(live: &str, wanted: &str, architecture: Option<&str>) -> bool {
        let (live, wanted) = (Self::parts(live), Self::parts(wanted));
        let family = match wanted.0 {
            // Proxmox VE 9.2 takes the default of the architecture, and earlier releases that of x86.
            "" if architecture == Some("aarch64") && live.0.starts_with("virt-") => "virt-",
            "virt" => "virt-",
            "" | "pc" => "pc-i440fx-",
            "q35" => "pc-q35-",
            _ => return false,
        };
        live.0.starts_with(family) && live.1 == wanted.1
    }

    fn parts(text: &str) -> (&str, Vec<&str>) {
        let parts = text.split(',').map(|part| part.strip_prefix("type=").unwrap_or(part));
        let (mut options, types): (Vec<_>, Vec<_>) = parts.partition(|part| part.contains('='));
        options.sort_unstable();
        (types.first().copied().unwrap_or_default(), options)
    }
}

impl Kind for Machine {
    fn canonical(&self, text: String) -> String {
        format!("{:?}", Self::parts(&text))
    }
}
