//! Containers. What they share with VMs is in [`crate::guest`].

pub(crate) mod clone;
mod create;
pub(crate) mod file;
mod mounts;
pub(crate) mod pending;
pub(crate) mod power;
mod reassign;
mod rights;
pub(crate) mod schema;
mod update;

use crate::api::Router;

pub(crate) fn routes(router: &mut Router) {
    clone::routes(router);
    create::routes(router);
    mounts::routes(router);
    power::routes(router);
    update::routes(router);
}
