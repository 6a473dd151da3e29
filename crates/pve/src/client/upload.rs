//! The one call whose body is streamed.

use std::io::Cursor;

use futures_util::FutureExt;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use super::Reply;
use crate::payload::CHUNK_BYTES;
use crate::request::Request;
use crate::{Client, Payload, Result, Upid};

/// Uploads take long and occupy no API worker, so they queue apart from a node's other calls.
const UPLOAD_QUEUE: &str = "/upload";

impl Client {
    /// Proxmox's multipart parser wants the fields in a fixed order, the file last, and a length up front.
    pub(crate) async fn post_file(&self, request: &Request, file_name: &str, payload: &Payload) -> Result<Upid> {
        let send = |proof| self.send_file(request, file_name, payload, proof);
        let attempt = || self.authorized(request.method, UPLOAD_QUEUE, send).boxed();
        Ok(self.retrying(request.method, attempt).boxed().await?.decode(request)?.data)
    }

    async fn send_file(
        &self,
        request: &Request,
        file_name: &str,
        payload: &Payload,
        proof: HeaderMap,
    ) -> Result<Reply> {
        let boundary = format!("ferrox{:032x}", fastrand::u128(..));
        let part = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
        let fields: String =
            request.params.iter().map(|(name, value)| format!("{part}\"{name}\"\r\n\r\n{value}\r\n")).collect();
        let head = format!(
            "{fields}{part}\"filename\"; filename=\"{file_name}\"\r\nContent-Type: application/octet-stream\r\n\r\n"
        );
        let tail = format!("\r\n--{boundary}--\r\n");
        let length = (head.len() + tail.len()) as u64 + payload.size();
        let body = Cursor::new(head).chain(payload.open().await?).chain(Cursor::new(tail));
        let transport = &self.shared.transport;
        let builder = transport
            .prepare(request, "")
            .await?
            .headers(proof)
            .header(CONTENT_TYPE, format!("multipart/form-data; boundary={boundary}"))
            .header(CONTENT_LENGTH, length)
            .body(reqwest::Body::wrap_stream(ReaderStream::with_capacity(body, CHUNK_BYTES)));
        transport.exchange(request, builder).await
    }
}
