//! Putting the edits in force.

use async_trait::async_trait;
use pve::Method;
use serde_json::{Value as Json, json};

use super::PRIVILEGES;
use crate::both_names;
use crate::object::{Hooks, Object, Target, Write};
use crate::provider::Spec;
use crate::table::kind::{Flag, Text};
use crate::table::{Attr, derived, local};

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    derived("id", &Text, "When it was created, in milliseconds since 1970."),
    local("on_create", &Flag, "Apply when this is created.").also_computed().or("1").replaces(),
    local("on_destroy", &Flag, "Apply when this is destroyed.").also_computed().or("1").replaces(),
];

const SPEC: Spec = Spec {
    names: both_names!("sdn_applier"),
    doc: "Applies all SDN edits. Proxmox then reloads every node's network, which also activates whatever is staged there. Use `replace_triggered_by` to run it again.",
    attrs: TABLE,
    import_id: None,
    privileges: PRIVILEGES,
};

pub static APPLIER: Object = Object::settings(SPEC, "SDN configuration", "/cluster/sdn").hooks(&Applier);

struct Applier;

async fn apply_if(target: &Target<'_>, setting: &str) -> pve::Result<()> {
    if target.setting(setting).is_true() { target.send(Method::Put, &target.path, ()).await } else { Ok(()) }
}

#[async_trait]
impl Hooks for Applier {
    async fn fetch(&self, _: &Target<'_>) -> pve::Result<Option<Json>> {
        Ok(Some(json!({})))
    }

    async fn update(&self, write: &mut Write<'_>) -> pve::Result<()> {
        write.results.set("id", std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis().to_string());
        apply_if(&write.target, "on_create").await
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        apply_if(target, "on_destroy").await
    }
}
