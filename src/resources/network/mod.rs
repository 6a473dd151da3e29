//! A node's bridges, VLANs and bonds, and the applier that reloads them.

mod applier;
mod apply;
mod interface;
mod kinds;
mod messages;
mod rules;
mod staged;
mod tables;
mod write;

use std::sync::Arc;
use std::time::Duration;

use tfplug::Value;

use crate::context::ServedResource;

pub fn resources() -> Vec<ServedResource> {
    let interfaces = [&tables::BRIDGE, &tables::VLAN, &tables::BOND];
    let serve = |kind: &'static interface::InterfaceType| -> ServedResource { (&kind.spec, Arc::new(kind)) };
    let applier: ServedResource = (&applier::SPEC, Arc::new(applier::Applier));
    interfaces.into_iter().chain(&tables::OPEN_VSWITCH).map(serve).chain([applier]).collect()
}

/// A note in the record: we made an edit, and have not seen a reload succeed since.
const UNRELOADED: &str = "unreloaded";

fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object.get(name).as_str().unwrap_or_default()
}

fn seconds(value: &Value) -> Duration {
    Duration::from_secs(value.as_int().unwrap_or_default().unsigned_abs())
}
