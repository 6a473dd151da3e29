//! The contents of a file. Of a big one only the start, the length and checksums are kept.

use std::collections::BTreeMap;

use aws_lc_rs::digest;
use bytes::Bytes;
use md5::{Digest, Md5};

const KEPT_WHOLE: usize = 4 << 20;
const KEPT_OF_BIG: usize = 512;
const DEFAULT_VIRTUAL_SIZE: u64 = 2 << 30;
const QCOW2_MAGIC: &[u8] = b"QFI\xfb";
const VMDK_MAGIC: &[u8] = b"KDMV";

/// The contents of a file, or of a big one its start, length and checksums.
#[derive(Debug, Clone)]
pub struct Blob {
    start: Bytes,
    len: u64,
    checksums: BTreeMap<String, String>,
}

impl Blob {
    /// A file with these bytes.
    pub fn new(bytes: &[u8]) -> Self {
        let mut writer = BlobWriter::new(None);
        writer.write(bytes);
        writer.finish()
    }

    /// A stand-in of `len` bytes that depends only on the arguments. If `name` is that of a disk image, so is its header.
    pub fn made_up(seed: &str, name: &str, len: u64, virtual_size: Option<u64>) -> Self {
        let virtual_size = virtual_size.unwrap_or(DEFAULT_VIRTUAL_SIZE);
        let mut bytes = match name.rsplit('.').next() {
            Some("qcow2" | "img") => [QCOW2_MAGIC, &3u32.to_be_bytes(), &[0; 16], &virtual_size.to_be_bytes()].concat(),
            Some("vmdk") => [VMDK_MAGIC, &[0; 8], &(virtual_size / 512).to_le_bytes()].concat(),
            _ => Vec::new(),
        };
        bytes.extend(format!("{len} bytes for {seed}").bytes());
        bytes.resize(usize::try_from(len).ok().filter(|len| *len <= KEPT_WHOLE).unwrap_or(KEPT_OF_BIG), 0);
        Self { len, ..Self::new(&bytes) }
    }

    /// The file's full length in bytes, however much of it is kept.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether the file has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The whole content, unless the file is too big to have been kept.
    pub fn bytes(&self) -> Option<&[u8]> {
        (self.start.len() as u64 == self.len).then_some(&self.start)
    }

    /// In hexadecimal. Of a big file only SHA-256 is known, and what was asked for when it was written.
    pub fn checksum(&self, algorithm: &str) -> Option<String> {
        self.checksums.get(algorithm).cloned().or_else(|| {
            let mut hasher = Hasher::new(algorithm)?;
            hasher.update(self.bytes()?);
            Some(hasher.finish())
        })
    }

    /// Lets made-up content stand in for a file with this checksum.
    pub fn claim_checksum(&mut self, algorithm: &str, checksum: &str) {
        self.checksums.insert(algorithm.to_owned(), checksum.to_ascii_lowercase());
    }

    /// The format that `qemu-img` would detect.
    pub fn image_format(&self) -> &'static str {
        match self.start.get(..4) {
            Some(QCOW2_MAGIC) => "qcow2",
            Some(VMDK_MAGIC) => "vmdk",
            _ => "raw",
        }
    }

    fn field(&self, offset: usize) -> Option<[u8; 8]> {
        self.start.get(offset..offset + 8)?.try_into().ok()
    }

    /// The size of the disk in this image.
    pub fn virtual_size(&self) -> u64 {
        let declared = match self.image_format() {
            "qcow2" => self.field(24).map(u64::from_be_bytes),
            "vmdk" => self.field(12).map(|sectors| u64::from_le_bytes(sectors).saturating_mul(512)),
            _ => None,
        };
        declared.unwrap_or(self.len.div_ceil(512).saturating_mul(512))
    }

    /// Whether it is a qcow2 image that refers to another image.
    pub fn has_backing_file(&self) -> bool {
        self.image_format() == "qcow2" && self.field(8).is_some_and(|offset| offset != [0; 8])
    }
}

enum Hasher {
    Md5(Md5),
    Sha(digest::Context),
}

impl Hasher {
    fn new(algorithm: &str) -> Option<Self> {
        Some(Self::Sha(digest::Context::new(match algorithm {
            "md5" => return Some(Self::Md5(Md5::new())),
            "sha1" => &digest::SHA1_FOR_LEGACY_USE_ONLY,
            "sha224" => &digest::SHA224,
            "sha256" => &digest::SHA256,
            "sha384" => &digest::SHA384,
            "sha512" => &digest::SHA512,
            _ => return None,
        })))
    }

    fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Md5(state) => state.update(bytes),
            Self::Sha(state) => state.update(bytes),
        }
    }

    fn finish(self) -> String {
        match self {
            Self::Md5(state) => hex::encode(state.finalize()),
            Self::Sha(state) => hex::encode(state.finish()),
        }
    }
}

/// Builds a [`Blob`] from a stream, in bounded memory.
pub struct BlobWriter {
    start: Vec<u8>,
    len: u64,
    hashers: BTreeMap<String, Hasher>,
}

impl BlobWriter {
    /// Works out SHA-256, and `algorithm` too if one is given.
    pub fn new(algorithm: Option<&str>) -> Self {
        let hashers =
            algorithm.into_iter().chain(["sha256"]).filter_map(|name| Some((name.into(), Hasher::new(name)?)));
        Self { start: Vec::new(), len: 0, hashers: hashers.collect() }
    }

    /// How many bytes have been written so far.
    pub fn written(&self) -> u64 {
        self.len
    }

    /// Appends bytes to the file.
    pub fn write(&mut self, bytes: &[u8]) {
        self.hashers.values_mut().for_each(|hasher| hasher.update(bytes));
        self.start.extend_from_slice(&bytes[..bytes.len().min(KEPT_WHOLE - self.start.len())]);
        self.len += bytes.len() as u64;
    }

    /// Ends the file and works out its checksums.
    pub fn finish(self) -> Blob {
        let kept = if self.len > KEPT_WHOLE as u64 { &self.start[..KEPT_OF_BIG] } else { &self.start[..] };
        let checksums = self.hashers.into_iter().map(|(name, hasher)| (name, hasher.finish())).collect();
        Blob { start: Bytes::copy_from_slice(kept), len: self.len, checksums }
    }
}
