//! Uploads, read as a stream and as strictly as Proxmox reads them.

use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::Incoming;

use super::response::Outcome;
use crate::api::Params;
use crate::storage::{Blob, BlobWriter};

/// The only fields that may precede the file, in the only order.
const FIELDS: [&str; 3] = ["content", "checksum-algorithm", "checksum"];
const MAX_FIELD: usize = 64 << 10;

struct Reader {
    body: Incoming,
    buffer: Vec<u8>,
    idle_timeout: Duration,
}

fn failed(why: impl Into<String>) -> Outcome {
    Outcome::refused(500, why)
}

impl Reader {
    /// Reads more of the body; false at its end.
    async fn fill(&mut self) -> Result<bool, Outcome> {
        let frame = tokio::time::timeout(self.idle_timeout, self.body.frame()).await.map_err(|_| Outcome::Cut)?;
        let Some(frame) = frame else { return Ok(false) };
        self.buffer.extend_from_slice(&frame.map_err(|_| Outcome::Cut)?.into_data().unwrap_or_default());
        Ok(true)
    }

    async fn text_until(&mut self, end: &str) -> Result<String, Outcome> {
        loop {
            if let Some(at) = self.buffer.windows(end.len()).position(|window| window == end.as_bytes()) {
                let text = String::from_utf8_lossy(&self.buffer[..at]).into_owned();
                self.buffer.drain(..at + end.len());
                return Ok(text);
            }
            if self.buffer.len() > MAX_FIELD || !self.fill().await? {
                return Err(failed("upload failed"));
            }
        }
    }

    /// The file is the rest of the body, less the closing delimiter.
    async fn file(mut self, delimiter: &str, mut writer: BlobWriter) -> Result<Blob, Outcome> {
        let closing = format!("\r\n{delimiter}--");
        while self.fill().await? {
            let settled = self.buffer.len().saturating_sub(closing.len() + 2);
            writer.write(&self.buffer[..settled]);
            self.buffer.drain(..settled);
        }
        let tail = self.buffer.strip_suffix(b"\r\n").unwrap_or(&self.buffer);
        writer.write(tail.strip_suffix(closing.as_bytes()).ok_or_else(|| failed("upload failed"))?);
        Ok(writer.finish())
    }
}

pub(super) async fn read(
    content_type: &str,
    body: Incoming,
    mut params: Params,
    idle_timeout: Duration,
) -> Result<(Params, Blob), Outcome> {
    let boundary = content_type.strip_prefix("multipart/form-data").and_then(|rest| rest.split_once("boundary="));
    let Some((_, boundary)) = boundary else {
        return Err(Outcome::refused(506, format!("upload 'Content-Type '{content_type}' not implemented")));
    };
    let delimiter = format!("--{boundary}");
    let mut reader = Reader { body, buffer: Vec::new(), idle_timeout };
    let mut expected = FIELDS.iter();
    reader.text_until(&format!("{delimiter}\r\n")).await?;
    loop {
        let headers = reader.text_until("\r\n\r\n").await?;
        let disposition = headers.lines().next().and_then(|line| line.strip_prefix("Content-Disposition: "));
        let disposition = disposition.ok_or_else(|| failed("upload failed"))?;
        let quoted = |key: &str| disposition.split_once(key).and_then(|(_, rest)| rest.split('"').next());
        match (quoted("form-data; name=\"").unwrap_or_default(), quoted("; filename=\"")) {
            ("filename", Some(filename)) => {
                params.set("filename", filename);
                let writer = BlobWriter::new(params.get("checksum-algorithm"));
                return Ok((params, reader.file(&delimiter, writer).await?));
            }
            (name, Some(_)) => {
                return Err(failed(format!("wrong field name '{name}' for file upload, expected 'filename'")));
            }
            (name, None) if expected.any(|field| *field == name) => {
                params.set(name, reader.text_until(&format!("\r\n{delimiter}\r\n")).await?);
            }
            _ => {
                return Err(failed(format!(
                    "wrong Content-Disposition '{disposition}' in multipart, expected 'form-data'"
                )));
            }
        }
    }
}
