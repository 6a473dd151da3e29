//! The members of the cluster.

mod apt;
mod certificates;
pub(crate) mod hardware;
mod host;
mod routes;
mod volumes;
mod x509;
mod zfs;

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::network::Network;
use crate::{ApiError, Release, Result, Version, fail};

const WORKERS: usize = 3;

/// How many processors every node has.
pub const CORES: u64 = 32;

pub(crate) fn routes(router: &mut crate::api::Router) {
    apt::routes(router);
    certificates::routes(router);
    hardware::routes(router);
    host::routes(router);
    routes::routes(router);
    zfs::routes(router);
    volumes::routes(router);
}

/// A member of the cluster.
pub struct Node {
    /// Its host name without the domain, as in the API's paths.
    pub name: String,
    /// Whether it is up, so that calls can be passed on to it.
    pub online: bool,
    /// A loopback address at which the node's SSH server is reached.
    pub address: Ipv4Addr,
    /// The DNS search domain.
    pub search_domain: String,
    /// The addresses of its DNS servers.
    pub name_servers: Vec<String>,
    /// A handler occupies one of these for as long as it runs.
    pub workers: Arc<Semaphore>,
    /// Whether connections reach it, which a network reload can interrupt.
    pub link: Link,
    /// Its interfaces, running and staged.
    pub network: Network,
    /// Its own system settings, such as its certificate.
    pub host: host::Host,
}

/// A node's connection to the network.
#[derive(Default)]
pub struct Link {
    dropped: CancellationToken,
    outage: Option<(Instant, Duration)>,
}

impl Link {
    /// A token that is cancelled when the link next drops; `None` while it is down.
    pub fn open(&self) -> Option<CancellationToken> {
        self.outage.is_none_or(|(start, length)| start.elapsed() >= length).then(|| self.dropped.clone())
    }

    /// Cuts every connection, and lets no new one through for `outage`.
    pub fn drop_for(&mut self, outage: Duration) {
        std::mem::take(&mut self.dropped).cancel();
        self.outage = Some((Instant::now(), outage));
    }
}

/// The cluster's membership.
pub struct Nodes {
    /// The first is the one that clients talk to.
    pub members: Vec<Node>,
    /// Whether the cluster has a quorum. Without one, its configuration cannot be written.
    pub quorate: bool,
}

impl Nodes {
    /// Nodes of these names, all online and with a quorum.
    pub fn new(names: &[String], version: Version) -> Self {
        Self::running(names, version.into())
    }

    pub(crate) fn running(names: &[String], release: Release) -> Self {
        let member = |(name, host): (&String, u8)| Node {
            name: name.clone(),
            online: true,
            address: Ipv4Addr::new(127, 0, 0, host),
            search_domain: "example.test".to_owned(),
            name_servers: vec!["192.0.2.53".to_owned()],
            workers: Arc::new(Semaphore::new(WORKERS)),
            link: Link::default(),
            network: Network::new(Ipv4Addr::new(127, 0, 0, host)),
            host: host::Host::new(name, Ipv4Addr::new(127, 0, 0, host), release),
        };
        Self { members: names.iter().zip(1..=u8::MAX).map(member).collect(), quorate: true }
    }

    /// The name of the node that serves the endpoint.
    pub fn entry(&self) -> &str {
        self.members.first().map_or("", |node| &node.name)
    }

    /// The node of this name, or Proxmox's error for an unknown one.
    pub fn get(&self, name: &str) -> Result<&Node> {
        self.members.iter().find(|node| node.name == name).ok_or_else(|| no_such_node(name))
    }

    /// The node of this name to change, or Proxmox's error for an unknown one.
    pub fn get_mut(&mut self, name: &str) -> Result<&mut Node> {
        self.members.iter_mut().find(|node| node.name == name).ok_or_else(|| no_such_node(name))
    }

    /// Fails unless the cluster has a quorum.
    pub fn check_quorum(&self) -> Result<()> {
        if !self.quorate {
            fail!("cluster not ready - no quorum?");
        }
        Ok(())
    }
}

fn no_such_node(name: &str) -> ApiError {
    ApiError::failed(format!("no such cluster node '{name}'"))
}
