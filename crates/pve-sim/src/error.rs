//! Failures as Proxmox reports them.

use std::collections::BTreeMap;
use std::fmt;

/// The outcome of a call, which by default fails with an [`ApiError`].
pub type Result<T, E = ApiError> = std::result::Result<T, E>;

/// A failed call, with the status and the words that Proxmox uses.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApiError {
    /// The HTTP status.
    pub status: u16,
    /// Without the final newline, which the HTTP layer adds.
    pub message: String,
    /// What is wrong with each parameter, in a 400.
    pub errors: BTreeMap<String, String>,
}

impl ApiError {
    /// An error that blames no parameter.
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), errors: BTreeMap::new() }
    }

    /// A 500, which is what Proxmox answers to nearly everything: not found, locked, already there.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(500, message)
    }

    /// What the proxy answers for a node that it cannot reach.
    pub fn no_route() -> Self {
        Self::new(595, "No route to host")
    }

    /// A 400 about one parameter.
    pub fn param(name: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::params(BTreeMap::from([(name.into(), problem.into())]))
    }

    /// A 400 that says what is wrong with each parameter.
    pub fn params(errors: BTreeMap<String, String>) -> Self {
        Self { errors, ..Self::new(400, "Parameter verification failed.") }
    }

    /// A 403, with `detail` in brackets unless it is empty.
    pub fn forbidden(detail: &str) -> Self {
        match detail {
            "" => Self::new(403, "Permission check failed"),
            _ => Self::new(403, format!("Permission check failed ({detail})")),
        }
    }

    /// A 500 that reads `<prefix><this error>`, as when Proxmox catches an error and throws it again.
    pub fn prefixed(self, prefix: &str) -> Self {
        Self::failed(format!("{prefix}{self}"))
    }
}

/// The one-line form that ends up in a task's exit status.
impl fmt::Display for ApiError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.status != 500 {
            write!(out, "{} ", self.status)?;
        }
        write!(out, "{}", self.message)?;
        self.errors.iter().try_for_each(|(name, problem)| write!(out, " {name}: {}", problem.trim_end()))
    }
}

impl std::error::Error for ApiError {}

/// Returns a 500 with a formatted message.
#[macro_export]
macro_rules! fail {
    ($($message:tt)*) => {
        return Err($crate::ApiError::failed(format!($($message)*)))
    };
}
