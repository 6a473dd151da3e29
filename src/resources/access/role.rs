//! Roles.

use async_trait::async_trait;
use serde_json::{Value as Json, json};
use tfplug::Type;

use crate::context::ServedDataSource;
use crate::engine::{Hooks, Lookup, Object, SETTABLE_ID, Target};
use crate::table::kind::{Flag, Pattern, Text, Words};
use crate::table::{Attr, Spec, identifier, key};
use crate::upcoming::Thing;

pub const NAME: Pattern = Pattern(r"[A-Za-z0-9._-]+", "a name of letters, digits, `.`, `_` and `-`");

const TABLE: &[Attr] = &[
    SETTABLE_ID,
    identifier("role_id", &NAME, "The name of the role. Names that start with `PVE` are Proxmox's own."),
    key("privileges", &Words::set(&Text, ","), "privs", "What the role allows, such as `VM.Audit`.")
        .required()
        .implied(""),
];

const SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_role"],
    doc: "A role: a named set of privileges, which an ACL grants.",
    attrs: TABLE,
    import_id: Some("Deploy"),
    privileges: "`Sys.Modify` on `/access`.",
};

pub static ROLE: Object = Object::member(SPEC, "role", "/access/roles/{role_id}", "roleid")
    .clears_with_empty()
    .provides(Thing::Grant)
    .hooks(&Role);

struct Role;

#[async_trait]
impl Hooks for Role {
    /// A role's reply has a key for each privilege.
    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let names =
            |held: &Json| held.as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect::<Vec<_>>();
        Ok(target.fetch().await?.map(|held| json!({"privs": names(&held)})))
    }
}

pub fn data_sources() -> Vec<ServedDataSource> {
    let one = Lookup::one(&ROLE, SPEC.names, "The privileges of one role.", "None.");
    let all = Lookup::list(&ROLE, &["proxmox_virtual_environment_roles"], "Every role, sorted by name.", "None.")
        .id(SETTABLE_ID, "roles")
        .rows_with(&[key("special", &Flag, "special", "").implied("0").computed()])
        .column("role_ids", "role_id", Type::List, "The name of each role.")
        .column("privileges", "privileges", Type::List, "The privileges of each role.")
        .column("special", "special", Type::List, "Whether each role comes with Proxmox.");
    vec![one.serve(), all.serve()]
}
