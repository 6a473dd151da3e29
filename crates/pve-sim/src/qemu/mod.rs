//! Virtual machines. What they share with containers is in [`crate::guest`].

pub(crate) mod clone;
pub mod cloud_init;
mod create;
mod disks;
pub(crate) mod inside;
pub(crate) mod pending;
pub(crate) mod qm;
mod request;
mod rights;
pub(crate) mod running;
pub(crate) mod schema;
mod update;
mod volumes;

use self::inside::agent;
use self::running::{machine, power};
use crate::api::Router;

pub(crate) fn routes(router: &mut Router) {
    agent::routes(router);
    clone::routes(router);
    cloud_init::routes(router);
    create::routes(router);
    machine::routes(router);
    power::routes(router);
    update::routes(router);
    volumes::routes(router);
}
