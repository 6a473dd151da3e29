//! One node's own settings, certificates, package sources and disks.

mod apt;
mod certificate;
mod disks;
mod facts;
mod host;
mod zfs;

use crate::context::{ServedDataSource, ServedResource};
use crate::engine;
use crate::table::kind::Text;
use crate::table::{Attr, identifier};

const NODE_NAME: Attr = identifier("node_name", &Text, "The node.");
const AUDIT: &str = "`Sys.Audit` on `/`.";
const MODIFY: &str = "`Sys.Modify` and `Sys.Audit` on `/`.";

pub fn resources() -> Vec<ServedResource> {
    let objects = [
        &apt::REPOSITORY,
        &apt::STANDARD,
        &certificate::ORDERED,
        &certificate::UPLOADED,
        &host::CONFIG,
        &host::DNS,
        &host::HOSTS,
        &host::TIME,
        &zfs::POOL,
    ];
    engine::serve(&[&objects[..], &disks::ALL.each_ref()].concat())
}

pub fn data_sources() -> Vec<ServedDataSource> {
    [apt::data_sources(), facts::data_sources(), host::data_sources()].concat()
}
