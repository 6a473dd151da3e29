//! The content of a file on its way to a node.

use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use aws_lc_rs::digest::{Context, SHA256};
use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::{Error, Result};

pub(crate) const CHUNK_BYTES: usize = 128 << 10;

/// Content of a known length and digest that can be read more than once. A file is never held in memory.
#[derive(Clone)]
pub struct Payload {
    origin: Origin,
    size: u64,
    sha256: String,
}

#[derive(Clone)]
enum Origin {
    Memory(Bytes),
    File(PathBuf),
}

impl Payload {
    /// Content that is in memory.
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        let sha256 = hex::encode(aws_lc_rs::digest::digest(&SHA256, &bytes));
        Self { size: bytes.len() as u64, sha256, origin: Origin::Memory(bytes) }
    }

    /// Reads the whole file, to measure it.
    pub async fn from_file(path: PathBuf) -> io::Result<Self> {
        tokio::task::spawn_blocking(move || {
            // A pipe or a device might never end, and could not be read a second time.
            if !path.metadata()?.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            let mut file = std::fs::File::open(&path)?;
            let (mut digest, mut size, mut buffer) = (Context::new(&SHA256), 0, vec![0; CHUNK_BYTES]);
            loop {
                let count = file.read(&mut buffer)?;
                if count == 0 {
                    return Ok(Self { origin: Origin::File(path), size, sha256: hex::encode(digest.finish()) });
                }
                digest.update(&buffer[..count]);
                size += count as u64;
            }
        })
        .await?
    }

    /// Its length in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// In lower-case hex.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    /// Reads the content from its start.
    pub async fn open(&self) -> Result<Box<dyn AsyncRead + Send + Unpin>> {
        match &self.origin {
            Origin::Memory(bytes) => Ok(Box::new(Cursor::new(bytes.clone()))),
            Origin::File(path) => match tokio::fs::File::open(path).await {
                Ok(file) => Ok(Box::new(tokio::io::BufReader::with_capacity(CHUNK_BYTES, file.take(self.size)))),
                Err(error) => Err(Error::Invalid(format!("cannot read {}: {error}", path.display()))),
            },
        }
    }
}
