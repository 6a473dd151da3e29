//! The provider block.

mod connection;
mod settings;

use std::path::PathBuf;

use pve::{CancellationToken, Client};
use tfplug::{Diagnostic, Diagnostics, Severity, Value};

pub use self::settings::ENVIRONMENT;
use self::settings::Settings;
use crate::context::Behaviour;
use crate::report::OrReport;
use crate::table::kind::TEXT_MAP;
use crate::table::kind::{Flag, Int, OneOf, Span, TLS_VERSIONS, Text, Words};
use crate::table::{self, Attr, Slots, block, local};

const VMID: Int = Int::within(100, 999_999_999);

pub const TABLE: &[Attr] = &[
    local("endpoint", &Text, "The address of the API, such as `https://pve.example.com:8006/`."),
    local(
        "fallback_endpoints",
        &Words::ordered(&Text, ","),
        "Other nodes of the cluster, for when `endpoint` is down.",
    ),
    local(
        "api_token",
        &Text,
        "An API token, as `user@realm!name=secret`. It is used in preference to a ticket or a password.",
    )
    .sensitive(),
    local("auth_ticket", &Text, "A ticket from an earlier login. It is used in preference to a password.").sensitive(),
    local("csrf_prevention_token", &Text, "The CSRF token that came with `auth_ticket`.").sensitive(),
    local("username", &Text, "The user who logs in with `password`, as `user@realm`."),
    local("password", &Text, "The password of `username`.").sensitive(),
    local("otp", &Text, "A TOTP code for `username`.")
        .deprecated("A code works once, and plan and apply each log in. Use api_token or auth_ticket."),
    local("insecure", &Flag, "Accept any TLS certificate.").or("0"),
    local("ca_certificate", &Text, "PEM certificates to trust for the API, in place of the system's."),
    local("min_tls", &TLS_VERSIONS, "The oldest TLS version to accept. Nothing below 1.2 is ever used.").or("1.3"),
    local("headers", &TEXT_MAP, "Extra HTTP headers, for a gateway in front of the API.").sensitive(),
    local(
        "api_headers",
        &Headers,
        "The same under the name that bpg's provider has. `headers` wins where both have a name.",
    )
    .sensitive(),
    local("proxy_url", &Text, "An HTTP or SOCKS5 proxy for the API. Without it, `HTTPS_PROXY` and `NO_PROXY` apply.")
        .sensitive(),
    local("max_requests_per_node", &Int::within(1, 1000), "How many API requests may be in flight to one node.")
        .or("8"),
    local("tmp_dir", &Text, "Where a file from a URL is kept until it is uploaded."),
    block("ssh", Slots::Optional, SSH, "How to reach the nodes over SSH, for snippets, backups and `disk.file_id`."),
    local(
        "random_vm_ids",
        &Flag,
        "For a guest without `vm_id`, choose a free vmid at random instead of the lowest free one.",
    )
    .or("0"),
    local("random_vm_id_start", &VMID, "The lowest vmid that may be chosen at random.").or("10000"),
    local("random_vm_id_end", &VMID, "The highest vmid that may be chosen at random.").or("99999"),
    local(
        "inherited_agent_timeout",
        &Span,
        "How long a VM's start waits for a guest agent that is inherited, not enabled by an `agent` block.",
    )
    .or("2m"),
    local(
        "rebuild_guests_on_file_change",
        &Flag,
        "When a file's content changes, replace the file, which also rebuilds the guests made from it.",
    )
    .or("0"),
    local(
        "preflight",
        &OneOf(&["warn", "error", "off"]),
        "What a plan does when a guest needs something that the cluster lacks, such as a bridge or a privilege.",
    )
    .or("warn"),
    local(
        "activate_foreign_network_changes",
        &Flag,
        "Let a reload of a node's network also activate changes that someone else has staged.",
    )
    .or("0"),
];

const SSH: &[Attr] = &[
    local("username", &Text, "The user on the nodes. By default the provider's `username`, without its realm."),
    local("password", &Text, "The password of the SSH user. By default the provider's `password`.").sensitive(),
    local("private_key", &Text, "The text of a private key that has no passphrase.").sensitive(),
    local("agent", &Flag, "Try the keys of the SSH agent first.").or("0"),
    local("agent_socket", &Text, "The SSH agent's socket, or its pipe on Windows."),
    local("agent_forwarding", &Flag, "Let commands on the node use your SSH agent.").or("0"),
    local(
        "known_hosts_file",
        &Text,
        "The file in which host keys are checked and added, in place of `~/.ssh/known_hosts`.",
    ),
    local("root_ticket", &Flag, "Make the changes on a node as root@pam, with a ticket that is signed over SSH. A token can then set what only root may. The SSH user must be root.").or("0"),
local("socks5_server", &Text, "A SOCKS5 proxy for SSH, as `host:port`."),
    local("socks5_username", &Text, "The user on the SOCKS5 proxy."),
    local("socks5_password", &Text, "The password of the user on the SOCKS5 proxy.").sensitive(),
    local(
        "node_address_source",
        &OneOf(&["api", "dns"]),
        "Where to look up the address of a node that has no `node` block.",
    )
    .or("api"),
    block("node", Slots::Numbered(""), SSH_NODE, "The SSH address of one node."),
];

const SSH_NODE: &[Attr] = &[
    local("name", &Text, "The node's name in the cluster.").required(),
    local("address", &Text, "The node's host name or IP address.").required(),
    local("port", &Int::within(1, 65535), "The node's SSH port.").or("22"),
];

/// In a variable, `Name=Value,Other=Value`.
struct Headers;

impl table::Kind for Headers {
    fn wire(&self) -> tfplug::Type {
        TEXT_MAP.wire()
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        table::kind::require(value.fields().all(|(_, text)| !text.is_null()), || {
            "headers with values, as in Name=Value,Other=Value".to_owned()
        })
    }

    fn decode(&self, text: &str) -> Option<Value> {
        let header = |pair: &str| {
            pair.split_once('=')
                .map_or((pair.to_owned(), Value::Null), |(name, text)| (name.trim().to_owned(), text.trim().into()))
        };
        Some(Value::object(text.split(',').filter(|pair| !pair.trim().is_empty()).map(header)))
    }
}

pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
    table::validate(TABLE, config, diagnostics);
    let settings = Settings::new(config, |_| None);
    let bound = |name| settings.value(name).ok().and_then(|value| value.as_int());
    if let (Some(start), Some(end)) = (bound("random_vm_id_start"), bound("random_vm_id_end"))
        && start > end
        && config.get("random_vm_ids").is_true()
    {
        let detail = format!("It is {start}, which is above random_vm_id_end, {end}.");
        diagnostics.push(Diagnostic::error("Invalid value for random_vm_id_start", detail).at("random_vm_id_start"));
    }
}

pub fn client(config: &Value, stop: CancellationToken) -> Result<Client, Diagnostic> {
    let settings = Settings::from_process(config);
    let connection = connection::config(&settings)?;
    let uses_root_ticket = !connection.ssh.is_pending && settings.flag("ssh.root_ticket")?;
    if uses_root_ticket && connection.ssh.username != "root" {
        return Err(Diagnostic::error(
            settings::UNUSABLE,
            "Only root can sign the ticket of ssh.root_ticket. Set ssh.username to root.",
        ));
    }
    let client = Client::new(connection, stop).or_report(settings::UNUSABLE)?;
    Ok(if uses_root_ticket { client.with_root_ticket() } else { client })
}

fn tmp_dir(config: &Value) -> PathBuf {
    Settings::from_process(config).text("tmp_dir").ok().flatten().map_or_else(std::env::temp_dir, PathBuf::from)
}

pub fn behaviour(config: &Value) -> Behaviour {
    let setting = |name: &str| match (config.get(name), table::find(TABLE, name)) {
        (written, Some(attr)) if written.is_unknown() || !attr.is_written(written) => attr.default_value(),
        (written, _) => written.clone(),
    };
    let vmid = |name: &str| setting(name).as_int().and_then(|id| u32::try_from(id).ok()).unwrap_or_default();
    Behaviour {
        inherited_agent_timeout: setting("inherited_agent_timeout").as_str().and_then(Span::parse).unwrap_or_default(),
        rebuild_guests_on_file_change: setting("rebuild_guests_on_file_change").is_true(),
        activate_foreign_network_changes: setting("activate_foreign_network_changes").is_true(),
        tmp_dir: tmp_dir(config),
        preflight: match setting("preflight").as_str() {
            Some("off") => None,
            Some("error") => Some(Severity::Error),
            _ => Some(Severity::Warning),
        },
        random_vm_ids: setting("random_vm_ids")
            .is_true()
            .then(|| vmid("random_vm_id_start")..=vmid("random_vm_id_end")),
    }
}
