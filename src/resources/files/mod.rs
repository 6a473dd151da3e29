//! Files on a storage: those that we send, and those that a node fetches.
//!
//! One resource keeps a file in step with its source. A [`FileType`] says what the source is, and how its content
//! gets to the node.

mod content;
mod lifecycle;
mod lookup;
mod transfer;
mod types;

use self::lookup::{datastores, listing};
use self::types::{cloud_init_iso, download, file, oci};
use std::sync::Arc;

pub use self::content::snippets::Snippets;
use self::lifecycle::file_type::FileType;
use self::lifecycle::resource::FileResource;
pub use self::types::cloud_init_iso::image as cloud_init_image;
use crate::context::{ServedDataSource, ServedResource};

pub fn resources() -> Vec<ServedResource> {
    let types: [&'static dyn FileType; 4] =
        [&file::File, &download::DownloadFile, &oci::OciImage, &cloud_init_iso::CloudInitIso];
    let serve = |file_type: &'static dyn FileType| -> ServedResource {
        (&file_type.about().spec, Arc::new(FileResource(file_type)))
    };
    types.into_iter().map(serve).collect()
}

pub fn data_sources() -> Vec<ServedDataSource> {
    vec![
        (&listing::FILE, Arc::new(listing::OneFile)),
        (&listing::FILES, Arc::new(listing::Files)),
        (&datastores::SPEC, Arc::new(datastores::Datastores)),
    ]
}
