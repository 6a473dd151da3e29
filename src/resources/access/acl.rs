//! Grants of a role: as a resource, and as blocks of a user or a group.

use async_trait::async_trait;
use pve::{Method, Params};
use serde_json::Value as Json;
use tfplug::{Diagnostics, Value};

use crate::engine::{self, Hooks, ID, Object, Target, Write, both_names};
use crate::resources::guest::FiledUnderGuest;
use crate::table::kind::{Absolute, Flag, Pattern, Text};
use crate::table::{self, Attr, Keys, Slots, Spec, Syntax, agree, block, identifier, key, local, toggle};
use crate::upcoming::Thing;

const PATH: Absolute = Absolute(Pattern(r"/\S*", "a path such as `/` or `/vms/100`"));
/// Each attribute that names who gets the role, with Proxmox's word for that kind.
const SUBJECTS: [(&str, &str); 3] = [("group_id", "group"), ("user_id", "user"), ("token_id", "token")];

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID,
    identifier("path", &PATH, "The path on which the role is granted."),
    identifier("role_id", &Text, "The role to grant."),
    local("user_id", &Text, "The user who gets the role.").replaces(),
    local("group_id", &Text, "The group that gets the role.").replaces(),
    local("token_id", &Text, "The token that gets the role, as `user@realm!name`.").replaces(),
    toggle("propagate", "propagate", true, "Grant the role on everything below the path too."),
];

const SPEC: Spec = Spec {
    names: both_names!("acl"),
    doc: "A grant of one role on one path to one user, group or token.",
    attrs: TABLE,
    import_id: Some("/vms?ci@pve?PVEVMAdmin"),
    privileges: "`Permissions.Modify` on the path.",
};

pub static ACL: Object = Object::member(SPEC, "grant", "/access/acl/{role_id}", "roleid")
    .id("{path}?{group_id}?{role_id}|{path}?{user_id}?{role_id}|{path}?{token_id}?{role_id}")
    .filed_under(&FiledUnderGuest(|value| {
        value.get("path").as_str()?.trim_end_matches('/').strip_prefix("/vms/")?.parse().ok()
    }))
    .provides(Thing::Grant)
    .hooks(&Acl);

const GRANTS: &str = "/access/acl";

const GRANT_PATH: Attr = key("path", &PATH, "path", "The path on which the role is granted.").required();
const GRANT_ROLE: Attr = key("role_id", &Text, "roleid", "The role to grant.").required();

#[rustfmt::skip]
const GRANT: &[Attr] = &[
    GRANT_PATH,
    GRANT_ROLE,
    key("propagate", &Flag, "propagate", "Grant the role on everything below the path too.").or_implied("0"),
];

/// What identifies a grant to one subject.
const PATH_AND_ROLE: &[Attr] = &[GRANT_PATH, GRANT_ROLE];

pub const INLINE: Attr = block(
    "acl",
    Slots::Listed("acl"),
    GRANT,
    "A grant of a role on a path. Grants that were made elsewhere are left alone.",
)
.written_as(Syntax::BlockSet);

/// A kind of subject, and its name.
type Subject<'a> = (&'a str, &'a str);

fn describes(grant: &Value, row: &Json) -> bool {
    agree(PATH_AND_ROLE, grant, &table::read(GRANT, &Keys::from_json(row), &Value::Null))
}

async fn grants_of(target: &Target<'_>, (kind, name): Subject<'_>) -> pve::Result<Vec<Json>> {
    let mut rows: Vec<Json> = target.client.get(target.path_to(GRANTS)?, ()).await?;
    rows.retain(|row| row["type"] == kind && row["ugid"] == name);
    Ok(rows)
}

async fn put(target: &Target<'_>, (kind, name): Subject<'_>, grant: &Value, deletes: bool) -> pve::Result<()> {
    let params = Params::new()
        .with(format!("{kind}s"), name)
        .with_opt("path", grant.get("path").as_str())
        .with_opt("roles", grant.get("role_id").as_str());
    let params =
        if deletes { params.with("delete", true) } else { params.with("propagate", grant.get("propagate").is_true()) };
    target.send(Method::Put, &target.path_to(GRANTS)?, params).await
}

/// A user or a group with the grants that its blocks name; with all of them for an import or a data source.
pub async fn with_inline(target: &Target<'_>, kind: &str) -> pve::Result<Option<Json>> {
    let Some(mut live) = target.fetch().await?.filter(Json::is_object) else { return Ok(None) };
    let blocks = target.value.get("acl");
    if blocks.is_null() || !blocks.items().is_empty() {
        let is_named = |row: &Json| blocks.is_null() || blocks.items().iter().any(|grant| describes(grant, row));
        live["acl"] = grants_of(target, (kind, &target.name)).await?.into_iter().filter(is_named).collect();
    }
    Ok(Some(live))
}

pub fn validate_inline(config: &Value, diagnostics: &mut Diagnostics) {
    table::refuse_contradictions(config, "acl", GRANT, PATH_AND_ROLE, diagnostics);
}

pub async fn write_inline(write: &Write<'_>, kind: &str) -> pve::Result<()> {
    let (target, before, after) =
        (&write.target, write.prior.get("acl").items(), write.target.value.get("acl").items());
    for grant in after.iter().filter(|grant| !before.iter().any(|old| agree(GRANT, old, grant))) {
        put(target, (kind, &target.name), grant, false).await?;
    }
    let stays = |old: &Value| after.iter().any(|new| agree(PATH_AND_ROLE, old, new));
    for grant in before.iter().filter(|grant| !stays(grant)) {
        put(target, (kind, &target.name), grant, true).await?;
    }
    Ok(())
}

struct Acl;

fn subject(value: &Value) -> Subject<'_> {
    SUBJECTS.iter().find_map(|(name, kind)| Some((*kind, value.get(name).as_text()?))).unwrap_or_default()
}

#[async_trait]
impl Hooks for Acl {
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        engine::exactly_one(config, &SUBJECTS.map(|(name, _)| name), diagnostics);
    }

    fn parse_import(&self, id: &str) -> Option<Value> {
        let [path, subject, role] = Vec::from_iter(id.split('?')).try_into().ok()?;
        let name = if subject.contains('!') {
            "token_id"
        } else if subject.contains('@') {
            "user_id"
        } else {
            "group_id"
        };
        Some(Value::object([("path", path.into()), (name, subject.into()), ("role_id", role.into())]))
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        Ok(grants_of(target, subject(target.value)).await?.into_iter().find(|row| describes(target.value, row)))
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        self.update(write).await
    }

    async fn update(&self, Write { target, .. }: &mut Write<'_>) -> pve::Result<()> {
        put(target, subject(target.value), target.value, false).await
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        put(target, subject(target.value), target.value, true).await
    }
}
