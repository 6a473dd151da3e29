//! Custom CPU models.

use async_trait::async_trait;
use serde_json::Value as Json;
use tfplug::Value;

use crate::engine::{Hooks, Object, Target};
use crate::table::kind::CONFIG_ID;
use crate::table::kind::{Int, Pattern, Text, Words};
use crate::table::{Attr, Spec, identifier, key, shown, toggle};

const PREFIX: &str = "custom-";

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    identifier("id", &CONFIG_ID, "The model's name, without `custom-`."),
    shown("cputype", &Text, "cputype", "The value for a VM's `cpu.type`: `custom-` and the name."),
    key("reported_model", &Text, "reported-model", "The built-in model that it starts from, and that the guest sees.").required(),
    key("flags", &Words::unordered(&Pattern(r"[+-][\w.-]+", "a flag with `+` or `-` in front, such as `+aes`"), ";"), "flags", "Features to turn on or off."),
    key("phys_bits", &Pattern(r"host|\d{1,2}", "`host`, or a number from 8 to 64"), "phys-bits", "The width of physical addresses."),
    key("guest_phys_bits", &Int::within(32, 64), "guest-phys-bits", "How many of those bits the guest may use."),
    toggle("hidden", "hidden", false, "Do not tell the guest that it runs on KVM.").or("0").quiet(),
    key("hv_vendor_id", &Pattern("[a-zA-Z0-9]{1,12}", "up to 12 letters and digits"), "hv-vendor-id", "The Hyper-V vendor that a Windows guest sees."),
    key("level", &Int::at_least(0), "level", "The highest basic CPUID leaf that the guest may ask for."),
];

const SPEC: Spec = Spec {
    names: &["proxmox_custom_cpu_model"],
    doc: "A CPU model of your own, on Proxmox VE 9.2 and later.",
    attrs: TABLE,
    import_id: Some("common"),
    privileges: "`Mapping.Modify` on `/mapping/cpu`.",
};

pub static MODEL: Object =
    Object::member(SPEC, "CPU model", "/cluster/qemu/custom-cpu-models/{id}", "cputype").since(9, 2).hooks(&Model);

struct Model;

#[async_trait]
impl Hooks for Model {
    fn parse_import(&self, id: &str) -> Option<Value> {
        Some(Value::object([("id", id.strip_prefix(PREFIX).unwrap_or(id).into())]))
    }

    /// The listing has the name with its prefix.
    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let full_name = format!("{PREFIX}{}", target.name.trim_start_matches(PREFIX));
        match target.client.get(&target.path, ()).await {
            Err(error)
                if error.status() == Some(500)
                    && target.siblings().await?.iter().all(|row| row["cputype"] != full_name) =>
            {
                Ok(None)
            }
            found => found.map(Some),
        }
    }
}
