//! The web as the nodes see it: a table. Nothing is ever fetched.

use std::collections::BTreeMap;

use hyper::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Blob;
use crate::api::Router;

const DEFAULT_SIZE: u64 = 64 << 10;

/// What a URL serves. Without `content` it is a made-up file of the format that its name calls for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ServedUrl {
    url: String,
    content: Option<String>,
    size: Option<u64>,
    virtual_size: Option<u64>,
    /// The one checksum that made-up content has; without it, any is right.
    checksum: Option<String>,
    filename: Option<String>,
    status: Option<u16>,
    /// The server sends no `Content-Length`.
    #[serde(default)]
    pub hide_size: bool,
    #[serde(skip_deserializing)]
    downloads: u64,
}

impl ServedUrl {
    /// The status line, if it is an error.
    pub fn failure(&self) -> Option<StatusCode> {
        StatusCode::from_u16(self.status?).ok().filter(|status| !status.is_success())
    }

    pub fn size(&self) -> u64 {
        self.content.as_ref().map(|content| content.len() as u64).or(self.size).unwrap_or(DEFAULT_SIZE)
    }

    pub fn filename<'a>(&'a self, url: &'a str) -> &'a str {
        let from_url = || url.split(['?', '#']).next()?.rsplit('/').next();
        self.filename.as_deref().or_else(from_url).unwrap_or_default()
    }

    pub fn file(&self, url: &str, name: &str, expected: Option<&(String, String)>) -> Blob {
        if let Some(content) = &self.content {
            return Blob::new(content.as_bytes());
        }
        let mut file = Blob::made_up(url, name, self.size(), self.virtual_size);
        if let Some((algorithm, checksum)) = expected {
            file.claim_checksum(algorithm, self.checksum.as_ref().unwrap_or(checksum));
        }
        file
    }

    /// What decompressing leaves: another size, and another checksum.
    pub fn unpacked(&self, url: &str, name: &str) -> Blob {
        Blob::made_up(url, name, self.size().saturating_mul(2), self.virtual_size)
    }
}

#[derive(Default)]
pub(super) struct Urls(BTreeMap<String, ServedUrl>);

impl Urls {
    pub fn look_up(&self, url: &str) -> ServedUrl {
        self.0.get(url).cloned().unwrap_or_else(|| ServedUrl { url: url.to_owned(), ..ServedUrl::default() })
    }

    pub fn download(&mut self, url: &str) -> ServedUrl {
        let mut remote = self.look_up(url);
        remote.downloads += 1;
        self.0.insert(url.to_owned(), remote.clone());
        remote
    }
}

pub fn routes(router: &mut Router) {
    router.control("GET", "/_sim/urls", |state, _| Ok(json!(state.storage.urls.0)));
    router.control("POST", "/_sim/urls", |state, request| {
        let remote: ServedUrl = request.parse()?;
        let downloads = state.storage.urls.look_up(&remote.url).downloads;
        state.storage.urls.0.insert(remote.url.clone(), ServedUrl { downloads, ..remote });
        Ok(Value::Null)
    });
}
