//! Errors and warnings that the CLI shows to its user.

use crate::Path;

/// Whether a diagnostic stops the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The step has failed, and nothing that depends on it runs.
    Error,
    /// The CLI shows it and goes on.
    Warning,
}

/// An error or a warning. The CLI prints it as it is, so it must hold no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Whether it stops the run.
    pub severity: Severity,
    /// The heading: a few words without a full stop.
    pub summary: String,
    /// What happened and what to do about it, in sentences.
    pub detail: String,
    /// The attribute whose line of HCL the CLI quotes.
    pub path: Option<Path>,
}

/// Diagnostics pile up, so that one run reports every bad argument.
pub type Diagnostics = Vec<Diagnostic>;

impl Diagnostic {
    /// An error that points at the whole block.
    pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { severity: Severity::Error, summary: summary.into(), detail: detail.into(), path: None }
    }

    /// A warning that points at the whole block.
    pub fn warning(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(summary, detail) }
    }

    /// Points it at an attribute: `.at("disk.0.size")`.
    pub fn at(self, path: impl Into<Path>) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    /// Whether it stops the run.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
