//! API tokens.

use async_trait::async_trait;
use pve::Subject;
use serde_json::Value as Json;
use tfplug::Value;

use super::user::USER_ID;
use crate::engine::{Hooks, ID, Object, Write, both_names};
use crate::table::kind::{Pattern, Text};
use crate::table::text::Remark;
use crate::table::{Attr, Spec, Timestamp, derived, identifier, key, toggle};

pub const NAME: Pattern = Pattern(r"[A-Za-z][\w.-]+", "a letter followed by letters, digits, `.`, `_` and `-`");

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID,
    identifier("user_id", &USER_ID, "The user who owns the token."),
    identifier("token_name", &NAME, "The name of the token."),
    key("comment", &Remark, "comment", "A note."),
    key("expiration_date", &Timestamp, "expire", "When the token expires.").implied("0"),
    toggle("privileges_separation", "privsep", true, "Give the token only the privileges that are granted both to the token and to its user."),
    derived("value", &Text, "The token, in the form that the provider's `api_token` takes. Proxmox shows the secret only once, so an imported token has no value here.").sensitive(),
];

const SPEC: Spec = Spec {
    names: both_names!("user_token"),
    doc: "An API token.",
    attrs: TABLE,
    import_id: Some("ci@pve!deploy"),
    privileges: "`User.Modify` on `/access/groups`, unless the token belongs to the user who is logged in.",
};

pub static TOKEN: Object = Object::member(SPEC, "token", "/access/users/{user_id}/token/{token_name}", "tokenid")
    .id("{user_id}!{token_name}")
    .created_in_place()
    .clears_with_empty()
    .gone_when(&[Subject::User, Subject::Token])
    .hooks(&Token);

struct Token;

#[async_trait]
impl Hooks for Token {
    fn decode(&self, live: &Json, prior: &Value, state: &mut Value) {
        if pve::lenient::as_u64(&live["expire"]).unwrap_or_default() == 0 && prior.get("expiration_date").is_null() {
            state.set("expiration_date", Value::Null);
        }
    }

    fn encode(&self, write: &mut Write<'_>) {
        if write.live.get("expire").is_some() && write.wanted.get("expire").is_none() {
            write.wanted.set("expire", "0");
        }
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let target = &write.target;
        let value = target.client.create_token(target.text("user_id"), &target.name, write.create_params()).await?;
        write.results.set("value", value);
        Ok(())
    }

    async fn update(&self, write: &mut Write<'_>) -> pve::Result<()> {
        if !write.target.value.get("value").is_unknown() {
            return write.update().await;
        }
        // The reply of the create was lost, and with it the secret.
        write.target.delete().await?;
        self.create(write).await
    }
}
