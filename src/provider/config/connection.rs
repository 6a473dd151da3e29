//! From the provider's settings to the client's.

use std::path::PathBuf;

use pve::ssh::{Address, AddressSource, Socks5, SshConfig};
use pve::{Config, Credentials, TlsVersion};
use tfplug::{Diagnostic, Value};

use super::settings::{Settings, UNUSABLE};

fn missing(detail: &str) -> Diagnostic {
    Diagnostic::error(UNUSABLE, detail)
}

pub fn config(settings: &Settings<'_>) -> Result<Config, Diagnostic> {
    let endpoint = settings.text("endpoint")?.ok_or_else(|| {
        missing("Set endpoint in the provider block, or PROXMOX_VE_ENDPOINT, to an address like https://pve.example.com:8006/.")
    })?;
    let fallbacks = settings.value("fallback_endpoints")?;
    let (own, of_bpg) = (settings.value("headers")?, settings.value("api_headers")?);
    let headers =
        Value::object(of_bpg.fields().chain(own.fields()).map(|(name, text)| (name.to_lowercase(), text.clone())));
    let max_requests = settings.value("max_requests_per_node")?.as_int().and_then(|count| count.try_into().ok());
    Ok(Config {
        endpoint,
        fallback_endpoints: fallbacks.items().iter().filter_map(Value::as_text).map(str::to_owned).collect(),
        credentials: credentials(settings)?,
        insecure: settings.flag("insecure")?,
        min_tls: settings.text("min_tls")?.as_deref().and_then(TlsVersion::at_least).unwrap_or_default(),
        ca_pem: settings.text("ca_certificate")?,
        headers: headers.fields().filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into()))).collect(),
        proxy: settings.text("proxy_url")?.map(Into::into),
        max_requests_per_node: max_requests.unwrap_or(Config::DEFAULT_MAX_REQUESTS_PER_NODE),
        ssh: ssh(settings)?,
    })
}

fn credentials(settings: &Settings<'_>) -> Result<Credentials, Diagnostic> {
    // An alias for root's password empties the token, so that the environment's does not win.
    let is_emptied =
        |name| Ok::<_, Diagnostic>(settings.written(name).as_str() == Some("") && settings.text("password")?.is_some());
    let unless_emptied = |name| if is_emptied(name)? { Ok(None) } else { settings.text(name) };
    if let Some(token) = unless_emptied("api_token")? {
        return Ok(Credentials::Token(token.into()));
    }
    let ticket = (unless_emptied("auth_ticket")?, unless_emptied("csrf_prevention_token")?);
    if let (Some(ticket), Some(csrf_token)) = ticket {
        return Ok(Credentials::Ticket { ticket: ticket.into(), csrf_token: csrf_token.into() });
    }
    match (settings.text("username")?, settings.text("password")?) {
        (Some(username), Some(password)) => Ok(Credentials::Password {
            username,
            password: password.into(),
            otp: settings.text("otp")?.map(Into::into),
        }),
        _ if ticket != (None, None) => Err(missing("auth_ticket and csrf_prevention_token go together. Set both.")),
        (Some(_), None) => Err(missing("There is a username but no password. Set password, or PROXMOX_VE_PASSWORD.")),
        (None, Some(_)) => Err(missing("There is a password but no username. Set username, or PROXMOX_VE_USERNAME.")),
        (None, None) => Err(missing(
            "There are no credentials. Set api_token in the provider block, or PROXMOX_VE_API_TOKEN, \
             or else username and password.",
        )),
    }
}

fn ssh(settings: &Settings<'_>) -> Result<SshConfig, Diagnostic> {
    // A plan can do without SSH, so its settings may come from resources of the same run.
    if settings.written("ssh").has_unknown() {
        return Ok(SshConfig { is_pending: true, ..SshConfig::default() });
    }
    let api_user = settings.text("username").ok().flatten();
    let without_realm = api_user.as_deref().map(|user| user.rsplit_once('@').map_or(user, |(name, _)| name));
    let by_dns = settings.text("ssh.node_address_source")?.as_deref() == Some("dns");
    Ok(SshConfig {
        username: settings.text("ssh.username")?.or(without_realm.map(str::to_owned)).unwrap_or_default(),
        password: settings.text("ssh.password")?.or(settings.text("password").ok().flatten()).map(Into::into),
        private_key: settings.text("ssh.private_key")?.map(Into::into),
        use_agent: settings.flag("ssh.agent")?,
        forward_agent: settings.flag("ssh.agent_forwarding")?,
        agent_socket: settings.text("ssh.agent_socket")?.map(PathBuf::from),
        socks5: socks5(settings)?,
        nodes: settings.written("ssh.node").items().iter().filter_map(node).collect(),
        address_source: if by_dns { AddressSource::Dns } else { AddressSource::Api },
        known_hosts: settings.text("ssh.known_hosts_file")?.map(PathBuf::from),
        is_pending: false,
    })
}

fn node(block: &Value) -> Option<(String, Address)> {
    let host = block.get("address").as_text()?.trim_matches(['[', ']']).to_owned();
    let port = block.get("port").as_int().and_then(|port| port.try_into().ok()).unwrap_or(22);
    Some((block.get("name").as_text()?.to_owned(), Address { host, port }))
}

fn socks5(settings: &Settings<'_>) -> Result<Option<Socks5>, Diagnostic> {
    let login = match (settings.text("ssh.socks5_username")?, settings.text("ssh.socks5_password")?) {
        (None, None) => None,
        (user, password) => Some((user.unwrap_or_default(), password.unwrap_or_default().into())),
    };
    match settings.text("ssh.socks5_server")? {
        None if login.is_some() => Err(missing("ssh.socks5_username and ssh.socks5_password need ssh.socks5_server.")),
        server => Ok(server.map(|server| Socks5 { server, login })),
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;
    use crate::provider::config::TABLE;
    use crate::provider::config::settings::ENVIRONMENT;

    fn old_variables(name: &str) -> Option<String> {
        let value = match name {
            "PROXMOX_VE_ENDPOINT" => "",
            "PM_VE_ENDPOINT" => "https://old",
            "PROXMOX_VE_USERNAME" => "new@pve",
            "PM_VE_USERNAME" => "old@pve",
            "PM_VE_PASSWORD" => "secret",
            "PM_VE_INSECURE" => "T",
            _ => return None,
        };
        Some(value.to_owned())
    }

    fn resolve<const N: usize>(fields: [(&str, Value); N]) -> Result<Config, Diagnostic> {
        config(&Settings::new(&Value::object(fields), old_variables))
    }

    #[test]
    fn the_block_wins_over_new_variables_and_those_over_old_ones() {
        let config = resolve([("endpoint", "".into())]).unwrap();
        assert_eq!((config.endpoint.as_str(), config.insecure), ("https://old", true));
        assert_eq!(config.ssh.username, "new");
        assert_eq!(config.ssh.password.unwrap().expose_secret(), "secret");
        assert!(!resolve([("insecure", false.into())]).unwrap().insecure);
    }

    #[test]
    fn a_token_wins_over_a_ticket_and_that_over_a_password() {
        let [ticket, csrf, token] =
            ["auth_ticket", "csrf_prevention_token", "api_token"].map(|name| (name, Value::from("x")));
        assert!(matches!(resolve([ticket.clone()]).unwrap().credentials, Credentials::Password { .. }));
        assert!(matches!(resolve([ticket.clone(), csrf.clone()]).unwrap().credentials, Credentials::Ticket { .. }));
        assert!(matches!(resolve([ticket, csrf, token]).unwrap().credentials, Credentials::Token(_)));
    }

    #[test]
    fn an_unknown_endpoint_does_not_fall_back_but_an_unknown_ssh_key_can_wait() {
        assert!(resolve([("endpoint", Value::Unknown)]).unwrap_err().detail.contains("endpoint is not known"));
        let ssh = Value::list([Value::object([("private_key", Value::Unknown)])]);
        assert!(resolve([("ssh", ssh)]).unwrap().ssh.password.is_none());
    }

    #[test]
    fn a_bad_variable_is_named() {
        let variables = |name: &str| Some(if name.ends_with("INSECURE") { "maybe" } else { "x=y" }.to_owned());
        let error = config(&Settings::new(&Value::Null, variables)).unwrap_err();
        assert_eq!(error.detail, "The variable PROXMOX_VE_INSECURE must be true or false.");
    }

    #[test]
    fn every_variable_belongs_to_a_setting() {
        for (name, _) in ENVIRONMENT {
            assert!(crate::table::find(TABLE, name).is_some(), "{name}");
        }
    }
}
