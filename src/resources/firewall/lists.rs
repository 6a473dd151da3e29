//! What security groups and IP sets share: only a listing has their comment, and a rename sets it.

use pve::{Method, Params};
use serde_json::Value as Json;

use crate::engine::{Target, Write};
use crate::table::kind::{AnyCase, CONFIG_ID};

/// Proxmox takes no notice of the case of a name.
pub const NAME: AnyCase = AnyCase(&CONFIG_ID);

pub async fn find(target: &Target<'_>, id_key: &str) -> pve::Result<Option<Json>> {
    let is_it = |row: &Json| row[id_key].as_str().is_some_and(|name| name.eq_ignore_ascii_case(&target.name));
    Ok(target.siblings().await?.into_iter().find(is_it))
}

pub async fn write_comment(Write { target, live, wanted, .. }: &Write<'_>, id_key: &str) -> pve::Result<()> {
    if live.get("comment") == wanted.get("comment") {
        return Ok(());
    }
    let params = Params::new().with(id_key, &target.name).with("rename", &target.name);
    target.send(Method::Post, &target.parent, params.with("comment", wanted.get("comment").unwrap_or_default())).await
}
