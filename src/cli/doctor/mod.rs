//! `doctor`: checks what new users get wrong, and names the cure for each fault. It changes nothing.

mod access;
mod nodes;
mod privileges;

use anyhow::{Result, ensure};
use serde::Serialize;
use tfplug::Value;

use crate::provider;

#[derive(clap::Args)]
pub struct Options {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Where a node takes SSH, as in the provider's ssh block; may be repeated
    #[arg(long, value_name = "NODE=HOST[:PORT]", value_parser = ssh_node)]
    ssh_node: Vec<Value>,
}

fn ssh_node(text: &str) -> Result<Value, &'static str> {
    let (name, address) = text.split_once('=').ok_or("write it as pve1=192.0.2.1 or pve1=192.0.2.1:2222")?;
    let with_port = address.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
    let (host, port) = with_port.unwrap_or((address, "22"));
    let port: u16 = port.parse().map_err(|_| "the port must be a number up to 65535")?;
    Ok(Value::object([("name", name.into()), ("address", host.into()), ("port", u32::from(port).into())]))
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    status: Status,
    message: String,
    cure: Option<String>,
}

impl Finding {
    fn ok(check: &'static str, message: impl Into<String>) -> Self {
        Self { check, status: Status::Ok, message: message.into(), cure: None }
    }

    fn failed(check: &'static str, message: impl ToString, cure: impl Into<String>) -> Self {
        let message = Vec::from_iter(message.to_string().split_whitespace()).join(" ");
        Self { check, status: Status::Failed, message, cure: Some(cure.into()) }
    }

    fn warning(check: &'static str, message: &str, cure: &str) -> Self {
        Self { status: Status::Warning, ..Self::failed(check, message, cure) }
    }

    fn line(&self) -> String {
        let status = match self.status {
            Status::Ok => "ok",
            Status::Warning => "warning",
            Status::Failed => "FAILED",
        };
        let cure = self.cure.as_ref().map(|cure| format!(". Cure: {cure}")).unwrap_or_default();
        format!("{status:7} {:11} {}{cure}", self.check, self.message.trim_end_matches('.'))
    }
}

pub async fn run(options: &Options) -> Result<()> {
    let ssh = Value::list([Value::object([("node", Value::List(options.ssh_node.clone()))])]);
    let context = provider::connect(&Value::object([("ssh", ssh)]), Default::default());
    let mut findings = Vec::new();
    if let Some((client, version)) = access::connect(&context, &mut findings).await {
        findings.extend(privileges::examine(client, version).await);
        findings.extend(nodes::examine(client).await);
    }
    if options.json {
        println!("{}", serde_json::to_string_pretty(&findings)?);
    } else {
        findings.iter().for_each(|finding| println!("{}", finding.line()));
    }
    let failures = findings.iter().filter(|finding| finding.status == Status::Failed).count();
    ensure!(failures == 0, "{failures} of {} checks failed.", findings.len());
    Ok(())
}
