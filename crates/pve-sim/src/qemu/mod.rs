//! Virtual machines. What they share with containers is in [`crate::guest`].

pub(crate) mod agent;
pub(crate) mod boot;
mod clone;
pub mod cloud_init;
mod cpu_models;
mod create;
mod disks;
mod exec;
pub(crate) mod launch;
mod machine;
pub(crate) mod password;
mod pending;
pub(crate) mod power;
pub(crate) mod qm;
mod request;
mod rights;
pub(crate) mod schema;
mod update;
pub(crate) mod user_data;
mod volumes;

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
