//! What ends the process, and what must not.

use std::io;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

use crate::wire::controller::{Empty, grpc_controller_server::GrpcController};

pub struct Controller {
    pub shutdown: CancellationToken,
}

#[tonic::async_trait]
impl GrpcController for Controller {
    async fn shutdown(&self, _: Request<Empty>) -> Result<Response<Empty>, Status> {
        self.shutdown.cancel();
        Ok(Response::new(Empty {}))
    }
}

/// Ctrl-C, and a CI runner's SIGTERM, reach the whole process group. Dying of either would lose
/// what has just been created, while the CLI is still waiting to save it.
#[cfg(unix)]
pub fn survive_signals(stop: CancellationToken) -> io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};

    // The handler outlives its stream. The CLI follows an interrupt with a call to stop.
    drop(signal(SignalKind::interrupt())?);
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::spawn(async move {
        terminate.recv().await;
        stop.cancel();
    });
    Ok(())
}

/// Ctrl-C reaches every process of the console, and counts as handled only while someone listens.
#[cfg(windows)]
pub fn survive_signals(stop: CancellationToken) -> io::Result<()> {
    let mut interrupts = tokio::signal::windows::ctrl_c()?;
    tokio::spawn(async move {
        while interrupts.recv().await.is_some() {
            stop.cancel();
        }
    });
    Ok(())
}

/// Completes once the process that is the parent now has gone.
#[cfg(unix)]
pub fn orphaned() -> impl Future<Output = ()> {
    use std::os::unix::process::parent_id;

    let parent = parent_id();
    async move {
        while parent_id() == parent {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}

/// Completes once nobody reads our log: Windows does not tell a process that its parent has gone.
#[cfg(windows)]
pub async fn orphaned() {
    use std::io::Write;

    while io::stderr().write_all(b"{\"@level\":\"trace\",\"@message\":\"still running\"}\n").is_ok() {
        tokio::time::sleep(Duration::from_secs(5)).await;
    }
}
