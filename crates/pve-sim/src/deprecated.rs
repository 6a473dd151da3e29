//! Former names, kept so that code that uses them still compiles.

/// The former name of [`AuthorizedCall`](crate::api::AuthorizedCall).
#[deprecated(note = "use `AuthorizedCall`")]
pub type Admitted = crate::api::AuthorizedCall;
