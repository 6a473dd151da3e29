//! What a plan can tell about a snippet's content.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

/// What the snippets of this run hold. Only a file knows its content, and only a VM knows what it is used for.
/// The CLI plans a file before a VM that refers to it.
#[derive(Default)]
pub struct Snippets {
    cloud_configs: Mutex<HashSet<String>>,
}

impl Snippets {
    pub fn note(&self, id: &str, content: &[u8]) {
        if is_cloud_config(content) {
            self.cloud_configs.lock().unwrap_or_else(PoisonError::into_inner).insert(id.to_owned());
        }
    }

    /// Whether a file resource of this run gives this id a `#cloud-config` document.
    pub fn is_cloud_config(&self, id: &str) -> bool {
        self.cloud_configs.lock().unwrap_or_else(PoisonError::into_inner).contains(id)
    }
}

fn is_cloud_config(content: &[u8]) -> bool {
    content.trim_ascii_start().starts_with(b"#cloud-config")
}
