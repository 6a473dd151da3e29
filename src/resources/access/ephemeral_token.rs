//! An API token that lasts for one run.

use std::time::UNIX_EPOCH;

use async_trait::async_trait;
use pve::Params;
use tfplug::{Block, Diagnostic, Diagnostics, Ephemeral, Instance, Value};

use super::token::NAME;
use super::user::USER_ID;
use crate::context::Context;
use crate::report::OrReport;
use crate::table::kind::{Span, Text};
use crate::table::{self, Attr, Spec, derived, local};

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    local("user_id", &USER_ID, "The user whose rights the token has.").required(),
    local("name_prefix", &NAME, "The start of the token's name. A random ending gives each run its own token.").or("terraform"),
    local("lifetime", &Span, "How long the token lasts if the run is killed before it can delete the token.").or("2h"),
    derived("id", &Text, "The token's full name, as `user@realm!name`."),
    derived("value", &Text, "The token, in the form that the provider's `api_token` takes.").sensitive(),
];

pub static SPEC: Spec = Spec {
    names: &["proxmox_user_token"],
    doc: "An API token that is made when a plan or an apply starts and deleted when it ends. \
          It is in neither plan nor state.",
    attrs: TABLE,
    import_id: None,
    privileges: "`User.Modify` on `/access/groups`, unless the user is the login's own.",
};

pub struct EphemeralToken;

#[async_trait]
impl Ephemeral<Context> for EphemeralToken {
    fn schema(&self) -> Block {
        SPEC.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(TABLE, config, diagnostics);
    }

    async fn open(&self, context: &Context, mut config: Value) -> Result<Instance, Diagnostic> {
        let setting =
            |name: &str| table::Record::default().setting(TABLE, &config, name).as_str().unwrap_or_default().to_owned();
        let (user, name) = (setting("user_id"), format!("{}-{:08x}", setting("name_prefix"), fastrand::u32(..)));
        let id = format!("{user}!{name}");
        let end = UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .saturating_add(Span::parse(&setting("lifetime")).unwrap_or_default());
        let params = Params::new().with("privsep", false).with("expire", end.as_secs());
        let value = context
            .client()?
            .create_token(&user, &name, params)
            .await
            .or_report(format!("Could not create token {id}"))?;
        config.set("id", id.as_str());
        config.set("value", value);
        Ok(Instance { value: config, private: id.into_bytes() })
    }

    async fn close(&self, context: &Context, private: &[u8]) -> Result<(), Diagnostic> {
        let id = String::from_utf8_lossy(private);
        let (user, name) = id.rsplit_once('!').unwrap_or_default();
        context
            .client()?
            .uncancellable()
            .delete_token(user, name)
            .await
            .or_report(format!("Could not delete token {id}"))
    }
}
