//! Resources and data sources that are an object at an API path.
//!
//! # Adding a resource
//! `src/resources/access/role.rs` is a whole one, with its data sources.
//!
//! 1. Write its [table](crate::table). Attributes that stand in the path are each an `identifier`.
//!    [`ID`] is filled in. `.unreadable()` marks a secret that Proxmox never returns (give it
//!    `.replaces_when_recorded()`, never `.replaces()`), and `.history()` a key that only a create takes.
//!    [`Slots::Listed`](crate::table::Slots::Listed) is an array of property strings, and
//!    [`Pairs`](crate::table::Pairs) is a map.
//!    [`write_only`](crate::table::write_only) keeps a secret out of plans and state.
//! 2. Declare a `static` [`Object::member`] of a collection, or [`Object::settings`] that always exist, and name its
//!    oddities with the builder's methods. What those cannot say goes into [`Hooks`].
//! 3. Pass it to [`serve`] in your area's `resources()`. A data source is a [`Lookup`].
//!
//! Paths, ids and import ids are templates in which `{name}` is an attribute. Of several forms joined by `|`, the
//! first whose attributes are all set applies.
//!
//! # What every object gets
//! - It is gone only if Proxmox refuses the read and a listing lacks it, by a refusal in [`Object::gone_when`], or
//!   if the user, guest or storage in its path is proven gone.
//! - A create looks first, and never adopts. A write whose reply is lost is settled by looking.
//! - A list loses no entry that came after the plan, and nothing is written under a guest that is a stranger.
//! - An update sends only the keys that differ from a fresh read. A call that starts a task waits for it.

mod apply;
mod declare;
mod delete;
mod endpoint;
mod hooks;
mod lookup;
mod reply;
mod resource;

mod target;
mod template;
mod write;

use std::sync::Arc;

use tfplug::{Diagnostic, Diagnostics, Value};

pub use self::declare::Object;
pub use self::endpoint::Endpoint;
pub use self::hooks::{Draft, Hooks, Owner, Standing};
pub use self::lookup::{Lookup, output, outputs};
pub use self::reply::keys_of;
pub use self::target::Target;
pub use self::write::Write;
use crate::context::ServedResource;
use crate::table::kind::Text;
use crate::table::{Attr, derived};

pub const ID: Attr = derived("id", &Text, "The id of this object in the state.");
/// The `id` of a type that lets a configuration write one, to no effect.
pub const SETTABLE_ID: Attr = ID.also_computed();

/// The names of a type that has a short and a long one.
macro_rules! both_names {
    ($name:literal) => {
        &[concat!("proxmox_", $name), concat!("proxmox_virtual_environment_", $name)]
    };
}

pub(crate) use both_names;

pub fn serve(objects: &[&'static Object]) -> Vec<ServedResource> {
    objects.iter().map(|object| -> ServedResource { (&object.spec, Arc::new(*object)) }).collect()
}

/// What Proxmox has at a path, such as `/access/users/{userid}/token`, in which each name is a field of `names`.
pub async fn fetch(client: &pve::Client, template: &'static str, names: &Value) -> pve::Result<serde_json::Value> {
    client.get(target::path_to(template, names)?, ()).await
}

/// Requires one of the arguments, and no more than one.
pub fn exactly_one(config: &Value, names: &[&str], diagnostics: &mut Diagnostics) {
    if count_given(config, names).is_some_and(|given| given != 1) {
        let summary = format!("Set one of `{}`", names.join("`, `"));
        diagnostics.push(Diagnostic::error(summary, "One is needed, and they exclude each other."));
    }
}

/// Requires one of the attributes in the plan, since an import may leave out what it already has.
pub fn at_least_one(draft: &mut Draft<'_>, names: &[&str]) {
    if draft.planned != draft.prior && count_given(draft.planned, names) == Some(0) {
        draft.diagnostics.push(Diagnostic::error(format!("Set `{}`", names.join("` or `")), "Proxmox needs it here."));
    }
}

/// `None` while one is unknown.
fn count_given(config: &Value, names: &[&str]) -> Option<usize> {
    let values = || names.iter().map(|name| config.get(name));
    let is_given = |value: &&Value| ![Value::Null, "".into(), Value::List(Vec::new())].contains(value);
    (!values().any(Value::is_unknown)).then(|| values().filter(is_given).count())
}
