//! Groups of users.

use async_trait::async_trait;
use serde_json::Value as Json;
use tfplug::{Diagnostics, Type, Value};

use super::acl;
use super::role::NAME;
use crate::context::ServedDataSource;
use crate::engine::{Hooks, Lookup, Object, SETTABLE_ID, Target, Write};
use crate::table::kind::WORD_SET;
use crate::table::text::Remark;
use crate::table::{Attr, Spec, identifier, key, shown};
use crate::upcoming::Thing;

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    SETTABLE_ID,
    identifier("group_id", &NAME, "The name of the group."),
    key("comment", &Remark, "comment", "A note.").or(""),
    shown("members", &WORD_SET, "members", "The users in the group. To add one, list the group in that user's `groups`.").implied(""),
    acl::INLINE,
];

const SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_group"],
    doc: "A group of users.",
    attrs: TABLE,
    import_id: Some("operators"),
    privileges: "`Group.Allocate` on `/access/groups`.",
};

pub static GROUP: Object = Object::member(SPEC, "group", "/access/groups/{group_id}", "groupid")
    .clears_with_empty()
    .provides(Thing::Grant)
    .hooks(&Group);

struct Group;

#[async_trait]
impl Hooks for Group {
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        acl::validate_inline(config, diagnostics);
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        acl::with_inline(target, "group").await
    }

    fn encode(&self, write: &mut Write<'_>) {
        write.withhold("acl");
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        write.create().await?;
        acl::write_inline(write, "group").await
    }

    async fn update(&self, write: &mut Write<'_>) -> pve::Result<()> {
        write.update().await?;
        acl::write_inline(write, "group").await
    }
}

pub fn data_sources() -> Vec<ServedDataSource> {
    let all = Lookup::list(
        &GROUP,
        &["proxmox_virtual_environment_groups"],
        "Every group, sorted by name.",
        "`Sys.Audit` on `/access/groups`.",
    )
    .id(SETTABLE_ID, "groups")
    .column("group_ids", "group_id", Type::List, "The name of each group.")
    .column("comments", "comment", Type::List, "The note on each group.");
    vec![Lookup::twin(&GROUP, "One group, with its members and grants.").serve(), all.serve()]
}
