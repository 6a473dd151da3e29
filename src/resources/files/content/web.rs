//! Files that the provider itself gets from a web server.

use std::path::Path;
use std::time::Duration;

use pve::{TlsVersion, root_cause};
use reqwest::header::{CONTENT_LENGTH, ETAG, LAST_MODIFIED};
use reqwest::{Method, Response};
use serde::{Deserialize, Serialize};
use tempfile::TempPath;
use tokio::io::AsyncWriteExt;

const CONNECT_TIME: Duration = Duration::from_secs(10);
const SILENCE_TIME: Duration = Duration::from_secs(60);

/// What a server says of a file without sending it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stamp {
    pub size: Option<u64>,
    pub modified: Option<String>,
    pub etag: Option<String>,
}

impl Stamp {
    pub fn of_size(size: Option<u64>) -> Self {
        Self { size, ..Self::default() }
    }

    fn of(response: &Response) -> Self {
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let modified = header(LAST_MODIFIED).and_then(|date| httpdate::parse_http_date(date).ok());
        Self {
            size: header(CONTENT_LENGTH).and_then(|size| size.parse().ok()),
            modified: modified.map(|time| humantime::format_rfc3339_seconds(time).to_string()),
            etag: header(ETAG).map(|tag| tag.trim_start_matches("W/").trim_matches('"').to_owned()),
        }
    }

    /// `None` if the two have nothing to compare. The date goes before the tag, which differs between mirrors.
    pub fn differs(&self, other: &Self) -> Option<bool> {
        fn unequal<T: PartialEq>(left: &Option<T>, right: &Option<T>) -> Option<bool> {
            Some(left.as_ref()? != right.as_ref()?)
        }
        let by_size = unequal(&self.size, &other.size);
        let by_mark = unequal(&self.modified, &other.modified).or(unequal(&self.etag, &other.etag));
        by_size.max(by_mark)
    }
}

pub fn is_url(path: &str) -> bool {
    path.starts_with("http://") || path.starts_with("https://")
}

/// A URL without the login and the query, either of which may be secret.
pub fn shown(url: &str) -> String {
    url::Url::parse(url)
        .map_or("the URL".to_owned(), |url| format!("{}{}", url.origin().ascii_serialization(), url.path()))
}

#[derive(Clone, Copy)]
pub struct Web<'a> {
    pub url: &'a str,
    pub insecure: bool,
    pub min_tls: TlsVersion,
}

impl Web<'_> {
    pub async fn stamp(self) -> Result<Stamp, String> {
        match self.ask(Method::HEAD).await {
            // A signed URL is good for one method only. The body is never read.
            Ok(response) if !response.status().is_success() => self.get().await,
            response => response,
        }
        .map(|response| Stamp::of(&response))
    }

    /// Saves the file in `folder`, until the path is dropped.
    pub async fn save(self, folder: &Path) -> Result<(TempPath, Stamp), String> {
        let mut response = self.get().await?;
        let stamp = Stamp::of(&response);
        let (file, path) = scratch_file(folder)?;
        let mut file = tokio::fs::File::from_std(file);
        while let Some(chunk) = response.chunk().await.map_err(cause)? {
            file.write_all(&chunk).await.map_err(|error| unwritable(folder, &error))?;
        }
        file.flush().await.map_err(|error| unwritable(folder, &error))?;
        Ok((path, stamp))
    }

    async fn get(self) -> Result<Response, String> {
        let response = self.ask(Method::GET).await?;
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(format!("The server answers {}", response.status()))
        }
    }

    async fn ask(self, method: Method) -> Result<Response, String> {
        let client = reqwest::Client::builder()
            .user_agent(concat!("ferrox/", env!("CARGO_PKG_VERSION")))
            // A redirect would tell the next server the query of this URL.
            .referer(false)
            .connect_timeout(CONNECT_TIME)
            .read_timeout(SILENCE_TIME)
            .tls_version_min(self.min_tls.into())
            .tls_danger_accept_invalid_certs(self.insecure)
            .build();
        client.map_err(cause)?.request(method, self.url).send().await.map_err(cause)
    }
}

fn cause(error: reqwest::Error) -> String {
    format!("The request failed: {}", root_cause(&error.without_url()))
}

pub fn scratch_file(folder: &Path) -> Result<(std::fs::File, TempPath), String> {
    let file = tempfile::Builder::new().prefix("ferrox-").tempfile_in(folder);
    file.map(tempfile::NamedTempFile::into_parts).map_err(|error| unwritable(folder, &error))
}

pub fn unwritable(folder: &Path, error: &std::io::Error) -> String {
    format!("Cannot write to {}: {error}. Set the provider's tmp_dir to a folder with room", folder.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirrors_of_one_file_agree() {
        let stamp = |size, modified: Option<&str>, etag: &str| Stamp {
            size: Some(size),
            modified: modified.map(str::to_owned),
            etag: Some(etag.to_owned()),
        };
        assert_eq!(stamp(1, Some("monday"), "a").differs(&stamp(1, Some("monday"), "b")), Some(false));
        assert_eq!(stamp(1, Some("monday"), "a").differs(&stamp(2, Some("monday"), "a")), Some(true));
        assert_eq!(stamp(1, None, "a").differs(&stamp(1, None, "b")), Some(true));
        assert_eq!(stamp(1, None, "a").differs(&Stamp::default()), None);
    }

    #[test]
    fn a_url_is_shown_without_its_secrets() {
        assert_eq!(shown("https://me:secret@example.com/a.iso?signature=secret"), "https://example.com/a.iso");
    }
}
