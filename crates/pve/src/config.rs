//! What a [`Client`](crate::Client) needs to know to reach a cluster.

use secrecy::SecretString;
use url::Url;

use crate::ssh::SshConfig;
use crate::{Error, Result};

/// The settings of a client. [`Config::new`] fills in the defaults.
#[derive(Clone, Debug)]
pub struct Config {
    /// Such as `https://pve.example.com:8006/`, with or without `/api2/json`.
    pub endpoint: String,
    /// Other nodes of the same cluster, tried in turn when the one in use cannot be reached.
    pub fallback_endpoints: Vec<String>,
    /// How to log in.
    pub credentials: Credentials,
    /// Accept any certificate.
    pub insecure: bool,
    /// The oldest TLS version to accept.
    pub min_tls: TlsVersion,
    /// PEM certificates to trust in place of the system's roots.
    pub ca_pem: Option<String>,
    /// Sent with every request, for a gateway in front of Proxmox.
    pub headers: Vec<(String, SecretString)>,
    /// A proxy URL that overrides `HTTPS_PROXY` and its kin. It may hold a password.
    pub proxy: Option<SecretString>,
    /// How many requests may be in flight to one node.
    pub max_requests_per_node: usize,
    /// How to reach the nodes over SSH.
    pub ssh: SshConfig,
}

impl Config {
    /// Enough to keep a node's three API workers busy across a slow link.
    pub const DEFAULT_MAX_REQUESTS_PER_NODE: usize = 8;

    /// The default settings for an endpoint.
    pub fn new(endpoint: impl Into<String>, credentials: Credentials) -> Self {
        Self {
            endpoint: endpoint.into(),
            fallback_endpoints: Vec::new(),
            credentials,
            insecure: false,
            min_tls: TlsVersion::default(),
            ca_pem: None,
            headers: Vec::new(),
            proxy: None,
            max_requests_per_node: Self::DEFAULT_MAX_REQUESTS_PER_NODE,
            ssh: SshConfig::default(),
        }
    }

    /// Each endpoint up to, and without, `/api2/json`.
    pub(crate) fn base_urls(&self) -> Result<Vec<String>> {
        let fallbacks = self.fallback_endpoints.iter().map(|endpoint| Self::base_url("fallback_endpoints", endpoint));
        [Self::base_url("endpoint", &self.endpoint)].into_iter().chain(fallbacks).collect()
    }

    fn base_url(name: &'static str, endpoint: &str) -> Result<String> {
        let invalid =
            |why: &str| Error::Setting { name, problem: format!("{why}. Write it like https://pve.example.com:8006/") };
        let url = Url::parse(endpoint.trim()).map_err(|_| invalid("is not a URL"))?;
        if url.scheme() != "https" {
            return Err(invalid("must start with https://"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(invalid("must not hold a user name or a password"));
        }
        let path = url.path().trim_end_matches('/');
        let prefix = path.strip_suffix("/api2/json").unwrap_or(path);
        Ok(format!("{}{prefix}", url.origin().ascii_serialization()))
    }
}

/// What proves who is calling.
#[derive(Clone, Debug)]
pub enum Credentials {
    /// `user@realm!name=secret`.
    Token(SecretString),
    /// A ticket from an earlier login. It is renewed while it is valid.
    Ticket {
        /// The ticket, which starts with `PVE:`.
        ticket: SecretString,
        /// The token that came with it.
        csrf_token: SecretString,
    },
    /// A login, which is repeated when its ticket has expired.
    Password {
        /// `user@realm`.
        username: String,
        /// The user's password.
        password: SecretString,
        /// A TOTP code, if the user has a second factor.
        otp: Option<SecretString>,
    },
}

/// A version of TLS.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TlsVersion {
    /// TLS 1.2.
    V1_2,
    /// TLS 1.3.
    #[default]
    V1_3,
}

impl TlsVersion {
    /// Reads a lower bound. TLS 1.0 and 1.1 are never spoken, so allowing them means allowing 1.2.
    pub fn at_least(text: &str) -> Option<Self> {
        match text {
            "1.0" | "1.1" | "1.2" => Some(Self::V1_2),
            "1.3" => Some(Self::V1_3),
            _ => None,
        }
    }
}

impl From<TlsVersion> for reqwest::tls::Version {
    fn from(version: TlsVersion) -> Self {
        match version {
            TlsVersion::V1_2 => Self::TLS_1_2,
            TlsVersion::V1_3 => Self::TLS_1_3,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn base_url(endpoint: &str) -> Result<String> {
        Config::base_url("endpoint", endpoint)
    }

    #[test]
    fn spellings_of_an_endpoint_agree() {
        for tail in ["", "/", "/api2/json", "/api2/json/", "/#v1:0:18", "/\n"] {
            assert_eq!(base_url(&format!("https://pve:8006{tail}")).unwrap(), "https://pve:8006");
        }
        assert_eq!(base_url("https://[::1]/lab/api2/json").unwrap(), "https://[::1]/lab");
    }

    #[test]
    fn a_bad_endpoint_is_refused_without_being_quoted() {
        for endpoint in ["", "pve:8006", "http://pve:8006", "https://root:hunter2@pve"] {
            let message = base_url(endpoint).unwrap_err().to_string();
            assert!(message.starts_with("endpoint ") && !message.contains("hunter2"), "{message}");
        }
    }
}
