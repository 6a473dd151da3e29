//! `proxmox_api`: one GET.

use async_trait::async_trait;
use tfplug::{Block, DataSource, Diagnostic, Diagnostics, Type, Value};

use super::address::endpoint;
use crate::context::Context;
use crate::report::OrReport;
use crate::table::kind::TEXT_MAP;
use crate::table::kind::{Opaque, Text};
use crate::table::{self, Attr, Spec, derived, local};

const TABLE: &[Attr] = &[
    local("path", &Text, "The path, such as `/version`.").required(),
    local("query", &TEXT_MAP, "The parameters."),
    derived(
        "result",
        &Opaque(Type::dynamic),
        "The reply's data, with the types of its JSON. Any secret in it goes into the state.",
    ),
];

pub static SPEC: Spec = Spec {
    names: &["proxmox_api"],
    doc: "Reads any path of the API.",
    attrs: TABLE,
    import_id: None,
    privileges: "Whatever Proxmox asks for at that path.",
};

pub struct Reader;

#[async_trait]
impl DataSource<Context> for Reader {
    fn schema(&self) -> Block {
        SPEC.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(TABLE, config, diagnostics);
        diagnostics.extend(config.get("path").as_str().and_then(|path| endpoint(path, "path").err()));
    }

    async fn read(&self, context: &Context, mut config: Value, _: &mut Diagnostics) -> Result<Value, Diagnostic> {
        let path = endpoint(config.get("path").as_str().unwrap_or_default(), "path")?;
        let query = config.get("query").fields().filter_map(|(key, value)| Some((key, value.as_str()?))).collect();
        let reply = path
            .get(&context.client()?.logging_no_values(), query)
            .await
            .or_report(format!("Could not read {path}"))?;
        config.set("result", reply);
        Ok(config)
    }
}
