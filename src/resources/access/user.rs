//! Users.

use async_trait::async_trait;
use pve::{Error, Params};
use serde_json::Value as Json;
use tfplug::{Diagnostics, Type, Value};

use super::acl;
use crate::context::ServedDataSource;
use crate::engine::{Hooks, Lookup, Object, SETTABLE_ID, Target, Write};
use crate::table::kind::{Flag, Pattern, Text, WORD_LIST, WORD_SET};
use crate::table::text::Remark;
use crate::table::{Attr, Origin, Spec, Timestamp, identifier, key, shown, write_only};
use crate::upcoming::Thing;

pub const USER_ID: Pattern = Pattern(r"[^\s:/]+@[A-Za-z][\w.-]+", "a name and a realm, such as `ci@pve`");
const PASSWORD: Pattern = Pattern("(?s).{8,64}", "8 to 64 characters long");

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    SETTABLE_ID,
    identifier("user_id", &USER_ID, "The user's name and realm."),
    key("enabled", &Flag, "enable", "Whether the user may log in.").or_implied("1"),
    key("expiration_date", &Timestamp, "expire", "When the account expires. `1970-01-01T00:00:00Z` means never.").or_implied("0"),
    key("first_name", &Remark, "firstname", "The first name.").or(""),
    key("last_name", &Remark, "lastname", "The last name.").or(""),
    key("email", &Text, "email", "The email address.").or(""),
    key("comment", &Remark, "comment", "A note.").or(""),
    key("groups", &WORD_SET, "groups", "The groups that the user is in.").never_null(),
    key("keys", &Remark, "keys", "YubiKey ids, for a realm that asks for them.").or(""),
    key("password", &PASSWORD, "password", "The password. To change it later, the provider must log in with a password, since Proxmox refuses that to an API token.").sensitive().unreadable(),
    write_only::secret("password_wo", &PASSWORD),
    write_only::version("password_wo_version", "Change this to send `password_wo` again."),
    acl::INLINE,
];

const SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_user"],
    doc: "A user.",
    attrs: TABLE,
    import_id: Some("ci@pve"),
    privileges: "`User.Modify` on `/access/groups`, and `Realm.AllocateUser` on the realm.",
};

pub static USER: Object = Object::member(SPEC, "user", "/access/users/{user_id}", "userid")
    .clears_with_empty()
    .provides(Thing::Grant)
    .hooks(&User);

struct User;

#[async_trait]
impl Hooks for User {
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        acl::validate_inline(config, diagnostics);
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        acl::with_inline(target, "user").await
    }

    fn encode(&self, write: &mut Write<'_>) {
        write.withhold("acl");
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        write.create().await?;
        acl::write_inline(write, "user").await
    }

    async fn update(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let old = write.live.get("password").map(str::to_owned);
        let password = write.withhold("password").filter(|new| Some(new) != old.as_ref());
        let Target { client, record, name, .. } = &write.target;
        let is_only_recorded = record.origin == Origin::Imported && !record.is_applied;
        match password {
            Some(password) if !client.user().contains('!') => client.set_password(name, &password).await?,
            Some(_) if !is_only_recorded => {
                return Err(Error::Invalid(
                    "Proxmox lets no API token change a password. Log in with username and password".into(),
                ));
            }
            _ => {}
        }
        write.update().await?;
        acl::write_inline(write, "user").await
    }
}

pub fn data_sources() -> Vec<ServedDataSource> {
    let groups = [shown("groups", &WORD_LIST, "groups", "The groups that the user is in.").implied("")];
    let all = Lookup::list(
        &USER,
        &["proxmox_virtual_environment_users"],
        "Every user, sorted by name.",
        "`Sys.Audit` on `/access/groups`.",
    )
    .id(SETTABLE_ID, "users")
    .query(|_| Params::new().with("full", true))
    .rows_with(&groups)
    .column("user_ids", "user_id", Type::List, "The name and realm of each user.")
    .column("enabled", "enabled", Type::List, "Whether each user may log in.")
    .column("expiration_dates", "expiration_date", Type::List, "When each account expires.")
    .column("first_names", "first_name", Type::List, "The first name of each user.")
    .column("last_names", "last_name", Type::List, "The last name of each user.")
    .column("emails", "email", Type::List, "The email address of each user.")
    .column("comments", "comment", Type::List, "The note on each user.")
    .column("groups", "groups", Type::List, "The groups of each user.")
    .column("keys", "keys", Type::List, "The YubiKey ids of each user.");
    vec![Lookup::twin(&USER, "One user, with its groups and grants.").with(&groups).serve(), all.serve()]
}
