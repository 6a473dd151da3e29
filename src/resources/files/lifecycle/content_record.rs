//! What private state remembers of a file's content. The API gives neither the content nor a digest of it.

use serde::{Deserialize, Serialize};

use crate::resources::files::content::web::Stamp;
use crate::table::Record;

const NOTE: &str = "content";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ContentRecord {
    /// The digest of the stored bytes.
    pub sha256: Option<String>,
    /// The digest of the archive that they were unpacked from.
    pub packed_sha256: Option<String>,
    /// What the URL said of its file at the transfer.
    pub stamp: Option<Stamp>,
    pub mode: Option<u32>,
    /// The stored file's size and time of change after the transfer, or when it was first seen.
    pub size: Option<u64>,
    pub ctime: Option<u64>,
    /// The last refresh found that someone else has changed the stored file.
    pub is_altered: bool,
    /// A transfer failed after it had begun to write.
    pub is_damaged: bool,
    /// The new id of a move that failed. A file that turns up under it is ours.
    pub unfinished: Option<String>,
    /// When the transfer ended, in milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written_at: Option<u64>,
    /// The last refresh found that another resource of the state has written the file since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_superseded: bool,
}

impl ContentRecord {
    pub fn of(record: &Record) -> Self {
        record.notes.get(NOTE).and_then(|note| serde_json::from_str(note).ok()).unwrap_or_default()
    }

    /// Private state with this in it.
    pub fn kept_in(&self, mut record: Record) -> Vec<u8> {
        record.notes.insert(NOTE.to_owned(), serde_json::to_string(self).unwrap_or_default());
        record.to_bytes()
    }

    /// The digest of the source, as it was read.
    pub fn source_sha256(&self) -> Option<&str> {
        self.packed_sha256.as_deref().or(self.sha256.as_deref())
    }
}
