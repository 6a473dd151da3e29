//! Routes, and the path from a request to its handler.
//!
//! ```
//! use pve_sim::api::{Call, Perm, Router};
//! use pve_sim::schema::{BOOL, opt};
//! use pve_sim::{Result, State, task};
//!
//! fn routes(router: &mut Router) {
//!     let modify = Perm::All("/nodes/{node}", &["Sys.Modify"]);
//!     router.post("/nodes/{node}/sweep", modify).params(&[opt("deep", BOOL)]).run(sweep);
//! }
//!
//! fn sweep(state: &mut State, call: &Call) -> Result<String> {
//!     Ok(task::spawn(state, call, "sweep", "", |task| async move {
//!         let _lock = task.cluster.lock_file(&task.node, "/run/sweep.lock").await?;
//!         task.work().await
//!     }))
//! }
//! ```
//!
//! A handler given to `run` has the state to itself. One that must wait is an `async fn(Call)`, given to `run_async`.
//! Either returns a JSON value, a string, `()` or a [`Reply`]. Path parameters are parameters like any other;
//! `{node}` and `{vmid}` are checked without being declared.

mod call;
mod dispatch;
mod router;

#[allow(deprecated)]
pub use crate::deprecated::Admitted;
pub use call::{Call, Control, Params, Reply};
pub use dispatch::AuthorizedCall;
pub use router::{Perm, Route, Router};
