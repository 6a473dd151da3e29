//! A setting comes from the provider block, else from the environment, else from its default.

use tfplug::{Diagnostic, Type, Value};

use super::TABLE;
use crate::table;

pub const UNUSABLE: &str = "The provider is not set up to reach Proxmox VE";

/// The variables that stand in for each setting. The first one that is set wins.
pub const ENVIRONMENT: &[(&str, &[&str])] = &[
    ("endpoint", &["PROXMOX_VE_ENDPOINT", "PM_VE_ENDPOINT"]),
    ("fallback_endpoints", &["PROXMOX_VE_FALLBACK_ENDPOINTS"]),
    ("api_token", &["PROXMOX_VE_API_TOKEN", "PM_VE_API_TOKEN"]),
    ("auth_ticket", &["PROXMOX_VE_AUTH_TICKET", "PM_VE_AUTH_TICKET"]),
    ("csrf_prevention_token", &["PROXMOX_VE_CSRF_PREVENTION_TOKEN", "PM_VE_CSRF_PREVENTION_TOKEN"]),
    ("username", &["PROXMOX_VE_USERNAME", "PM_VE_USERNAME"]),
    ("password", &["PROXMOX_VE_PASSWORD", "PM_VE_PASSWORD"]),
    ("otp", &["PROXMOX_VE_OTP", "PM_VE_OTP"]),
    ("insecure", &["PROXMOX_VE_INSECURE", "PM_VE_INSECURE"]),
    ("ca_certificate", &["PROXMOX_VE_CA_CERTIFICATE"]),
    ("min_tls", &["PROXMOX_VE_MIN_TLS", "PM_VE_MIN_TLS"]),
    ("api_headers", &["PROXMOX_VE_API_HEADERS"]),
    ("proxy_url", &["PROXMOX_VE_PROXY_URL"]),
    ("tmp_dir", &["PROXMOX_VE_TMPDIR", "PM_VE_TMPDIR"]),
    ("ssh.username", &["PROXMOX_VE_SSH_USERNAME", "PM_VE_SSH_USERNAME"]),
    ("ssh.password", &["PROXMOX_VE_SSH_PASSWORD", "PM_VE_SSH_PASSWORD"]),
    ("ssh.private_key", &["PROXMOX_VE_SSH_PRIVATE_KEY"]),
    ("ssh.agent", &["PROXMOX_VE_SSH_AGENT", "PM_VE_SSH_AGENT"]),
    ("ssh.agent_socket", &["SSH_AUTH_SOCK", "PROXMOX_VE_SSH_AUTH_SOCK", "PM_VE_SSH_AUTH_SOCK"]),
    ("ssh.agent_forwarding", &["PROXMOX_VE_SSH_AGENT_FORWARDING", "PM_VE_SSH_AGENT_FORWARDING"]),
    ("ssh.known_hosts_file", &["PROXMOX_VE_SSH_KNOWN_HOSTS_FILE"]),
    ("ssh.root_ticket", &["PROXMOX_VE_SSH_ROOT_TICKET"]),
    ("ssh.socks5_server", &["PROXMOX_VE_SSH_SOCKS5_SERVER"]),
    ("ssh.socks5_username", &["PROXMOX_VE_SSH_SOCKS5_USERNAME"]),
    ("ssh.socks5_password", &["PROXMOX_VE_SSH_SOCKS5_PASSWORD"]),
];

pub struct Settings<'a> {
    config: &'a Value,
    variable: fn(&str) -> Option<String>,
}

impl<'a> Settings<'a> {
    pub fn new(config: &'a Value, variable: fn(&str) -> Option<String>) -> Self {
        Self { config, variable }
    }

    pub fn from_process(config: &'a Value) -> Self {
        Self::new(config, |name| std::env::var(name).ok())
    }

    pub fn written(&self, name: &str) -> &Value {
        self.config.at(name)
    }

    /// An unknown value is an error, for falling back on the environment could reach the wrong cluster.
    pub fn value(&self, name: &str) -> Result<Value, Diagnostic> {
        let written = self.written(name);
        if written.has_unknown() {
            let detail = format!(
                "The provider's {name} is not known until apply. Apply what it comes from first, with -target."
            );
            return Err(Diagnostic::error(UNUSABLE, detail));
        }
        let Some(attr) = table::find(TABLE, name) else { return Ok(Value::Null) };
        if attr.is_written(written) {
            return Ok(written.clone());
        }
        let variables =
            ENVIRONMENT.iter().filter(|(setting, _)| *setting == name).flat_map(|(_, variables)| *variables);
        let mut set = variables.filter_map(|variable| Some((variable, (self.variable)(variable)?)));
        let (Some((variable, text)), Some(kind)) = (set.find(|(_, text)| !text.is_empty()), attr.kind()) else {
            return Ok(attr.default_value());
        };
        let invalid =
            |expected: &str| Diagnostic::error(UNUSABLE, format!("The variable {variable} must be {expected}."));
        let text = if kind.wire() == Type::Bool { spell_out(text.trim()) } else { &text };
        let value = kind.decode(text).ok_or_else(|| invalid("true or false"))?;
        kind.check(&value).map_err(|expected| invalid(&expected))?;
        Ok(value)
    }

    pub fn text(&self, name: &str) -> Result<Option<String>, Diagnostic> {
        Ok(self.value(name)?.as_text().map(str::to_owned))
    }

    pub fn flag(&self, name: &str) -> Result<bool, Diagnostic> {
        Ok(self.value(name)?.is_true())
    }
}

/// bpg's provider takes one letter for a flag.
fn spell_out(flag: &str) -> &str {
    match flag {
        "t" | "T" => "true",
        "f" | "F" => "false",
        other => other,
    }
}
