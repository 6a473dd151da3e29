//! Files on a storage: those that we send, and those that a node fetches.
//!
//! One resource, [`stored::Stored`], keeps a file in step with its source. A [`supplier::Supplier`] says what the
//! source is and how its content gets to the node.

mod claims;
mod cloud_init_iso;
mod datastores;
mod download;
mod fetch;
mod file;
mod iso9660;
mod ledger;
mod listing;
mod names;
mod oci;
mod plan;
mod send;
mod snippets;
mod source;
mod stored;
mod supplier;
mod unpack;
mod web;
mod write;

use std::sync::Arc;

pub use claims::Claims;
pub use snippets::Snippets;
use tfplug::Value;

use self::supplier::Supplier;
use crate::provider::{ServedDataSource, ServedResource};

pub fn resources() -> Vec<ServedResource> {
    let suppliers: [&'static dyn Supplier; 4] =
        [&file::File, &download::DownloadFile, &oci::OciImage, &cloud_init_iso::CloudInitIso];
    let serve = |supplier: &'static dyn Supplier| -> ServedResource {
        (&supplier.about().spec, Arc::new(stored::Stored(supplier)))
    };
    suppliers.into_iter().map(serve).collect()
}

pub fn data_sources() -> Vec<ServedDataSource> {
    vec![
        (&listing::FILE, Arc::new(listing::OneFile)),
        (&listing::FILES, Arc::new(listing::Files)),
        (&datastores::SPEC, Arc::new(datastores::Datastores)),
    ]
}

fn text<'a>(object: &'a Value, dotted: &str) -> &'a str {
    object.at(dotted).as_str().unwrap_or_default()
}
