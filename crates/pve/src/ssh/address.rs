//! Where a node's sshd is.

use serde::Deserialize;

use super::{Address, AddressSource, SshConfig};
use crate::{Client, Result, path};

#[derive(Deserialize)]
struct Interface {
    iface: String,
    address: Option<String>,
    gateway: Option<String>,
    address6: Option<String>,
    gateway6: Option<String>,
}

pub async fn find(client: &Client, config: &SshConfig, node: &str) -> Result<Address> {
    if let Some(address) = config.nodes.get(node) {
        return Ok(address.clone());
    }
    let configured = match config.address_source {
        AddressSource::Api => management_address(client.get(path!("nodes", node, "network"), ()).await?),
        AddressSource::Dns => None,
    };
    let host = match configured {
        Some(host) => host,
        None => resolve(node).await,
    };
    Ok(Address { host, port: 22 })
}

/// The interface with the default route is the likeliest to be reachable.
fn management_address(mut interfaces: Vec<Interface>) -> Option<String> {
    interfaces.sort_by(|a, b| a.iface.cmp(&b.iface));
    let routed = interfaces.iter().find_map(|interface| interface.gateway.as_ref().and(interface.address.as_ref()));
    let routed6 = interfaces.iter().find_map(|interface| interface.gateway6.as_ref().and(interface.address6.as_ref()));
    let any = interfaces.iter().find_map(|interface| interface.address.as_ref());
    routed.or(routed6).or(any)?.split('/').next().map(str::to_owned)
}

/// Prefers IPv4. A name that does not resolve here is kept, as a SOCKS5 proxy may know it.
async fn resolve(name: &str) -> String {
    let found = tokio::net::lookup_host((name, 0)).await.into_iter().flatten();
    found.min_by_key(|address| address.is_ipv6()).map_or_else(|| name.to_owned(), |address| address.ip().to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn an_address_with_a_gateway_wins() {
        let pick = |list: &[&Value]| management_address(serde_json::from_value(json!(list)).unwrap());
        let storage = json!({"iface": "a", "address": "10.9.0.1"});
        let routed6 = json!({"iface": "b", "address6": "fd00::1", "gateway6": "fd00::fe"});
        let routed = json!({"iface": "c", "address": "10.0.0.1/24", "gateway": "10.0.0.254"});
        assert_eq!(pick(&[&storage, &routed6, &routed]).unwrap(), "10.0.0.1");
        assert_eq!(pick(&[&storage, &routed6]).unwrap(), "fd00::1");
        assert_eq!(pick(&[&storage]).unwrap(), "10.9.0.1");
        assert_eq!(pick(&[]), None);
    }
}
