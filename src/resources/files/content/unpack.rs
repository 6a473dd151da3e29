//! Checking and unpacking an archive on this machine, for what a node will not unpack.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use aws_lc_rs::digest;
use md5::{Digest, Md5};
use pve::CancellationToken;
use ruzstd::decoding::StreamingDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use tempfile::TempPath;

use super::web::{scratch_file, unwritable};

const BUFFER_BYTES: usize = 128 << 10;

/// Ends a blocking read when nobody waits for it any more.
struct Stoppable(File, CancellationToken);

impl Read for Stoppable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Err(io::Error::other("interrupted")) } else { self.0.read(buffer) }
    }
}

async fn reading<T: Send + 'static>(
    path: &Path,
    work: impl FnOnce(BufReader<Stoppable>) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let stop = CancellationToken::new();
    let input = BufReader::with_capacity(BUFFER_BYTES, Stoppable(File::open(path)?, stop.clone()));
    let _stop_when_dropped = stop.drop_guard();
    tokio::task::spawn_blocking(move || work(input)).await?
}

/// Unpacks into `folder`. The first bytes tell the format.
pub async fn unpack(archive: &Path, folder: &Path) -> Result<TempPath, String> {
    let (output, path) = scratch_file(folder)?;
    match reading(archive, |input| decode(input, io::BufWriter::with_capacity(BUFFER_BYTES, output))).await {
        Ok(()) => Ok(path),
        Err(error) if error.kind() == io::ErrorKind::StorageFull => Err(unwritable(folder, &error)),
        Err(error) => Err(format!("It cannot be unpacked: {error}")),
    }
}

fn decode(mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    match input.fill_buf()? {
        [0x1f, 0x8b, ..] => drop(io::copy(&mut flate2::bufread::MultiGzDecoder::new(input), &mut output)?),
        [b'B', b'Z', b'h', ..] => drop(io::copy(&mut bzip2::bufread::MultiBzDecoder::new(input), &mut output)?),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => drop(io::copy(&mut lzma_rust2::XzReader::new(input, true), &mut output)?),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => decode_zstd(input, &mut output)?,
        _ => return Err(io::Error::other("it is not an xz, gzip, zstd or bzip2 file")),
    }
    output.flush()
}

/// The decoder stops after one frame, and leaves its checksum to the caller.
fn decode_zstd(mut input: impl BufRead, output: &mut impl Write) -> io::Result<()> {
    while !input.fill_buf()?.is_empty() {
        match StreamingDecoder::new(&mut input) {
            Ok(mut frame) => {
                io::copy(&mut frame, output)?;
                let stated = frame.decoder.get_checksum_from_data();
                if stated.is_some() && stated != frame.decoder.get_calculated_checksum() {
                    return Err(io::Error::other("it does not match its own checksum"));
                }
            }
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame { length, .. })) => {
                io::copy(&mut (&mut input).take(length.into()), &mut io::sink())?;
            }
            Err(error) => return Err(io::Error::other(error)),
        }
    }
    Ok(())
}

/// A file's digest in lower-case hex, by one of the algorithms that Proxmox knows.
pub async fn checksum(path: &Path, algorithm: &str) -> io::Result<String> {
    let sha = match algorithm {
        "md5" => None,
        "sha1" => Some(&digest::SHA1_FOR_LEGACY_USE_ONLY),
        "sha224" => Some(&digest::SHA224),
        "sha384" => Some(&digest::SHA384),
        "sha512" => Some(&digest::SHA512),
        _ => Some(&digest::SHA256),
    };
    reading(path, move |mut input| {
        let (mut sha, mut md5) = (sha.map(digest::Context::new), Md5::new());
        while let chunk @ [_, ..] = input.fill_buf()? {
            match &mut sha {
                Some(sha) => sha.update(chunk),
                None => md5.update(chunk),
            }
            let count = chunk.len();
            input.consume(count);
        }
        Ok(sha.map_or_else(|| hex::encode(md5.finalize()), |sha| hex::encode(sha.finish())))
    })
    .await
}
