//! The one place where a failure of the client becomes words.

use tfplug::Diagnostic;

pub fn failure(summary: impl Into<String>, error: &pve::Error) -> Diagnostic {
    Diagnostic::error(summary, error.to_string())
}

pub trait OrReport<T> {
    /// `summary` says what could not be done: "Could not start VM 100".
    fn or_report(self, summary: impl Into<String>) -> Result<T, Diagnostic>;
}

impl<T> OrReport<T> for pve::Result<T> {
    fn or_report(self, summary: impl Into<String>) -> Result<T, Diagnostic> {
        self.map_err(|error| failure(summary, &error))
    }
}
