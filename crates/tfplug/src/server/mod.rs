//! The plugin's process: the handshake, the listener, and when to exit.

mod lifetime;
mod listener;
mod logging;
mod tls;

use std::env;
use std::io::{self, Write};

use tokio_util::sync::CancellationToken;
use tonic::service::Routes;

use crate::Provider;
use crate::service::{Service, install_panic_hook};
use crate::wire::controller::grpc_controller_server::GrpcControllerServer;
use crate::wire::proto::provider_server::ProviderServer;
use lifetime::Controller;
use listener::Listener;

/// The variable and the value by which every plugin recognises its CLI. It is no secret.
pub(crate) const COOKIE: (&str, &str) =
    ("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");
pub(crate) const CLIENT_CERTIFICATE: &str = "PLUGIN_CLIENT_CERT";

/// A state can hold whole files, and a plan request carries it three times.
const MESSAGE_LIMIT: usize = 1 << 30;

/// Whether Terraform or OpenTofu started this process, rather than a person.
pub fn launched_by_cli() -> bool {
    env::var(COOKIE.0).is_ok_and(|value| value == COOKIE.1)
}

/// Serves the CLI that started this process, until it says to exit or is gone.
///
/// Call it from a plain `main`: it brings its own runtime, and takes over the process's `tracing`
/// subscriber, panic hook and interrupt signal.
pub fn serve<P: Provider>(provider: P) -> io::Result<()> {
    let own_crate = std::any::type_name::<P>().split("::").take(1);
    logging::install(own_crate.chain(provider.logging_crates().iter().copied()));
    install_panic_hook();
    let stop = CancellationToken::new();
    let server = ProviderServer::new(Service::new(provider, stop.clone())).max_decoding_message_size(MESSAGE_LIMIT);
    run(Routes::new(server), stop)
}

fn run(routes: Routes, stop: CancellationToken) -> io::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(listen(routes, stop));
    // Nobody is left to hear the result of work that is still running.
    runtime.shutdown_background();
    outcome
}

async fn listen(routes: Routes, stop: CancellationToken) -> io::Result<()> {
    lifetime::survive_signals(stop)?;
    let orphaned = lifetime::orphaned();
    // The CLI sends no certificate when its user has set TF_DISABLE_PLUGIN_TLS.
    let client_certificate = env::var(CLIENT_CERTIFICATE).ok().filter(|pem| !pem.is_empty());
    let tls = client_certificate.map(|pem| tls::Identity::trusting(&pem)).transpose()?;
    let listener = Listener::bind().await?;
    let certificate = tls.as_ref().map_or("", |tls| &tls.certificate_base64);
    writeln!(io::stdout(), "1|6|{}|grpc|{certificate}", listener.address())?;

    let shutdown = CancellationToken::new();
    let routes = routes.add_service(GrpcControllerServer::new(Controller { shutdown: shutdown.clone() }));
    let (connections, incoming) = tokio::sync::mpsc::unbounded_channel();
    let incoming = tokio_stream::wrappers::UnboundedReceiverStream::new(incoming);
    tokio::select! {
        served = tonic::transport::Server::builder().add_routes(routes).serve_with_incoming(incoming) => {
            served.map_err(io::Error::other)
        }
        () = listener.accept_forever(tls.map(|tls| tls.acceptor), connections) => Ok(()),
        () = shutdown.cancelled() => Ok(()),
        () = orphaned => Ok(()),
    }
}
