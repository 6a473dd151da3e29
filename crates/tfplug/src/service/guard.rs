//! Turns whatever goes wrong in a handler, a panic included, into a diagnostic.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use futures_util::FutureExt;

use crate::Diagnostic;

thread_local! {
    static LAST_PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

/// Replaces the default report of a panic, whose formatted message can quote a secret.
pub fn install_panic_hook() {
    panic::set_hook(Box::new(|panic| {
        let mut report = panic.location().map(|location| format!(" at {location}")).unwrap_or_default();
        if let Some(literal) = panic.payload().downcast_ref::<&'static str>() {
            report = format!("{report} ({literal})");
        }
        tracing::error!("panicked{report}");
        LAST_PANIC.set(Some(report));
    }));
}

pub async fn guarded<T, E: From<Diagnostic>>(handler: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    AssertUnwindSafe(handler).catch_unwind().await.unwrap_or_else(|_| {
        let detail = format!(
            "It panicked{}. This is a bug in the provider; please report it. The state is as it was before this step.",
            LAST_PANIC.take().unwrap_or_default()
        );
        Err(Diagnostic::error("The provider crashed", detail).into())
    })
}
