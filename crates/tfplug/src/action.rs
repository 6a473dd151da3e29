//! Operations that a run triggers, and that leave no state.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use crate::{Block, Diagnostic, Diagnostics, Value};

/// An operation such as a reboot, which Terraform 1.14 and later run from an `action_trigger` or
/// with `-invoke`. Other CLIs ignore it. `C` is the provider's context.
#[async_trait]
pub trait Action<C: Sync>: Send + Sync {
    /// The arguments of its `config` block.
    fn schema(&self) -> Block;

    /// Runs before the provider is configured, on values that may be unknown.
    fn validate(&self, _config: &Value, _diagnostics: &mut Diagnostics) {}

    /// Refuses or warns at plan time, and changes nothing. Values may still be unknown.
    async fn plan(&self, _context: &C, _config: Value, _diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// Does the work. It is not dropped when the user interrupts the run, so that it can stop at a
    /// safe point: watch [`Invocation::stop`].
    async fn invoke(
        &self,
        context: &C,
        config: Value,
        invocation: &Invocation,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic>;
}

/// How a running action reports to the CLI, and learns that it should stop.
#[derive(Clone)]
pub struct Invocation {
    stop: CancellationToken,
    on_progress: Arc<dyn Fn(String) + Send + Sync>,
}

impl Invocation {
    /// The server makes one for each run of an action. Make your own to test an action without a CLI.
    pub fn new(stop: CancellationToken, on_progress: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self { stop, on_progress: Arc::new(on_progress) }
    }

    /// Shows a line to the user at once. It must hold no secret.
    pub fn progress(&self, message: impl Into<String>) {
        (self.on_progress)(message.into());
    }

    /// Cancelled when the user interrupts the run, or the CLI stops listening to this action.
    pub fn stop(&self) -> &CancellationToken {
        &self.stop
    }
}

impl fmt::Debug for Invocation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Invocation").field("stop", &self.stop).finish_non_exhaustive()
    }
}
