//! The nodes' SSH servers.

use std::io;
use std::net::{Ipv4Addr, TcpListener};

use crate::Cluster;

/// Picks the SSH port.
pub(crate) fn start(_: &Cluster) -> io::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}
