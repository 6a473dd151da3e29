//! The HTTPS server, with the habits of `pveproxy`.

mod exchange;
pub mod faults;
mod log;
mod multipart;
mod response;
mod tls;

use std::sync::atomic::{AtomicUsize, Ordering};

use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
pub(crate) use log::routes;
pub use log::{LoggedRequest, RequestLog};
pub(crate) use tls::Identity;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::Cluster;

const REQUESTS_PER_CONNECTION: usize = 100;

/// Ends a connection without a reply.
#[derive(Debug, thiserror::Error)]
#[error("the connection was cut")]
struct Cut;

pub(crate) async fn serve(cluster: Cluster, listener: TcpListener, identity: Identity) {
    loop {
        let stream = accept(&listener).await;
        let link = cluster.with(|state| state.nodes.members.first().and_then(|node| node.link.open()));
        if let Some(link) = link {
            let connection = serve_connection(cluster.clone(), stream, identity.acceptor.clone());
            tokio::spawn(link.run_until_cancelled_owned(connection));
        }
    }
}

/// The next connection. An error, such as having no file descriptor left, passes with time.
pub(crate) async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) if stream.set_nodelay(true).is_ok() => return stream,
            _ => tokio::time::sleep(std::time::Duration::from_millis(10)).await,
        }
    }
}

async fn serve_connection(cluster: Cluster, stream: TcpStream, acceptor: TlsAcceptor) {
    let Ok(stream) = acceptor.accept(stream).await else { return };
    let idle_timeout = cluster.with(|state| {
        state.requests.connections += 1;
        state.settings.idle_timeout
    });
    let served = AtomicUsize::new(0);
    let service = service_fn(|request| async {
        let mut response = exchange::answer(cluster.clone(), request).await?;
        if served.fetch_add(1, Ordering::Relaxed) + 1 >= REQUESTS_PER_CONNECTION || response.status().as_u16() >= 400 {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok::<_, Cut>(response)
    });
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(idle_timeout).title_case_headers(true);
    // However a connection ends, only its client needs to know.
    let _ = server.serve_connection(TokioIo::new(stream), service).await;
}
