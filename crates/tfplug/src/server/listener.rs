//! Where the CLI connects: a Unix socket in a private folder, or else a loopback port.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, DuplexStream};
use tokio::net::TcpListener;
use tokio::sync::mpsc::UnboundedSender;
use tokio_rustls::TlsAcceptor;

const BUFFER_SIZE: usize = 64 * 1024;

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

type Connections = UnboundedSender<io::Result<DuplexStream>>;

pub enum Listener {
    #[cfg(unix)]
    Unix(tokio::net::UnixListener, tempfile::TempDir),
    Tcp(TcpListener, SocketAddr),
}

impl Listener {
    pub async fn bind() -> io::Result<Self> {
        // A temporary folder may be read-only, or its path too long for a socket.
        #[cfg(unix)]
        match Self::bind_unix() {
            Ok(listener) => return Ok(listener),
            Err(error) => tracing::debug!(%error, "no Unix socket; using a loopback port"),
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        Ok(Self::Tcp(listener, address))
    }

    #[cfg(unix)]
    fn bind_unix() -> io::Result<Self> {
        use std::os::unix::fs::PermissionsExt;

        let owner_only = std::fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("plugin").permissions(owner_only).tempdir()?;
        Ok(Self::Unix(tokio::net::UnixListener::bind(folder.path().join("socket"))?, folder))
    }

    /// The network and address fields of the handshake line.
    pub fn address(&self) -> String {
        match self {
            #[cfg(unix)]
            Self::Unix(_, folder) => format!("unix|{}", folder.path().join("socket").display()),
            Self::Tcp(_, address) => format!("tcp|{address}"),
        }
    }

    /// Each TLS handshake has its own task, so that a stranger who stalls cannot keep the CLI out.
    pub async fn accept_forever(&self, tls: Option<TlsAcceptor>, connections: Connections) {
        loop {
            match self.accept().await {
                Ok(socket) => {
                    let relayed = relay(socket, tls.clone(), connections.clone());
                    tokio::spawn(async {
                        relayed.await.inspect_err(|error| tracing::trace!(%error, "connection ended"))
                    });
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    async fn accept(&self) -> io::Result<Box<dyn Socket>> {
        match self {
            #[cfg(unix)]
            Self::Unix(listener, _) => Ok(Box::new(listener.accept().await?.0)),
            Self::Tcp(listener, _) => {
                let (socket, _) = listener.accept().await?;
                socket.set_nodelay(true)?;
                Ok(Box::new(socket))
            }
        }
    }
}

/// Passes the plain bytes through a pipe, so that the gRPC server sees one type of connection.
async fn relay(socket: Box<dyn Socket>, tls: Option<TlsAcceptor>, connections: Connections) -> io::Result<()> {
    let mut socket: Box<dyn Socket> = match tls {
        Some(acceptor) => Box::new(acceptor.accept(socket).await?),
        None => socket,
    };
    let (mut near, far) = tokio::io::duplex(BUFFER_SIZE);
    connections.send(Ok(far)).map_err(|_| io::ErrorKind::BrokenPipe)?;
    tokio::io::copy_bidirectional_with_sizes(&mut socket, &mut near, BUFFER_SIZE, BUFFER_SIZE).await.map(drop)
}
