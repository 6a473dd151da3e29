//! The provider block.

use pve::{CancellationToken, Client, Config, Credentials};
use tfplug::{Diagnostic, Value};

use crate::report::OrReport;
use crate::table::kind::{Flag, Int, Span, Text};
use crate::table::{Attr, local};

const VMID: Int = Int::within(100, 999_999_999);

pub const TABLE: &[Attr] = &[
    local("endpoint", &Text, "The address of the API, such as `https://pve.example.com:8006/`."),
    local("api_token", &Text, "An API token, as `user@realm!name=secret`.").sensitive(),
    local("insecure", &Flag, "Accept any TLS certificate.").or("0"),
    local("random_vm_ids", &Flag, "Draw automatic vmids at random rather than taking the lowest free one.").or("0"),
    local("random_vm_id_start", &VMID, "The lowest vmid drawn at random.").or("10000"),
    local("random_vm_id_end", &VMID, "The highest vmid drawn at random.").or("99999"),
    local("inherited_agent_timeout", &Span, "How long a start waits for an agent that no `agent` block enables.")
        .or("2m"),
    local("rebuild_guests_on_file_change", &Flag, "Let new content replace a file, and the guests made from it.")
        .or("0"),
    local("activate_foreign_network_changes", &Flag, "Let a reload activate what someone else left staged.").or("0"),
];

pub fn client(config: &Value, stop: CancellationToken) -> Result<Client, Diagnostic> {
    let text = |name: &str, variable: &str| {
        config.get(name).as_text().map(str::to_owned).or_else(|| std::env::var(variable).ok()).unwrap_or_default()
    };
    let credentials = Credentials::Token(text("api_token", "PROXMOX_VE_API_TOKEN").into());
    let mut settings = Config::new(text("endpoint", "PROXMOX_VE_ENDPOINT"), credentials);
    settings.insecure = config.get("insecure").is_true() || text("insecure", "PROXMOX_VE_INSECURE") == "true";
    Client::new(settings, stop).or_report("The provider block cannot be used")
}
