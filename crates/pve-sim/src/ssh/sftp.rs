//! SFTP: enough to write a file, set its mode, rename it and read it back.

use std::collections::{BTreeMap, HashMap};

use russh_sftp::protocol::{Attrs, Data, File, FileAttributes, Handle, Name, OpenFlags, Status, StatusCode};
use russh_sftp::server::Handler;

use super::Login;
use super::files::{DENIED, MISSING, normalize};
use crate::storage::{Blob, BlobWriter};

const REGULAR_FILE: u32 = 0o100_000;
const DIRECTORY: u32 = 0o040_755;

type Result<T> = std::result::Result<T, StatusCode>;

struct OpenFile {
    path: String,
    /// `None` if it is open for reading.
    writer: Option<BlobWriter>,
    /// Chunks that came before their turn, by offset.
    early: BTreeMap<u64, Vec<u8>>,
}

pub(super) struct Sftp {
    login: Login,
    open: HashMap<String, OpenFile>,
    opened: u64,
}

fn code(why: &str) -> StatusCode {
    match why {
        MISSING => StatusCode::NoSuchFile,
        DENIED | "Operation not permitted" => StatusCode::PermissionDenied,
        _ => StatusCode::Failure,
    }
}

fn done(id: u32, outcome: std::result::Result<(), &str>) -> Result<Status> {
    outcome.map_err(code)?;
    Ok(Status { id, status_code: StatusCode::Ok, error_message: "Success".into(), language_tag: "en".into() })
}

impl Sftp {
    pub fn new(login: Login) -> Self {
        Self { login, open: HashMap::new(), opened: 0 }
    }

    fn file(&mut self, handle: &str) -> Result<&mut OpenFile> {
        self.open.get_mut(handle).ok_or(StatusCode::Failure)
    }
}

impl Handler for Sftp {
    type Error = StatusCode;

    fn unimplemented(&self) -> StatusCode {
        StatusCode::OpUnsupported
    }

    async fn open(&mut self, id: u32, path: String, flags: OpenFlags, _: FileAttributes) -> Result<Handle> {
        let writes = flags.contains(OpenFlags::WRITE);
        match self.login.read(&path) {
            Ok(_) if flags.contains(OpenFlags::EXCLUDE) => return Err(StatusCode::Failure),
            Ok(_) if writes && !flags.contains(OpenFlags::TRUNCATE) => return Err(StatusCode::OpUnsupported),
            Err(why) if !flags.contains(OpenFlags::CREATE) => return Err(code(why)),
            _ if writes => self.login.write(&path, Blob::new(b""), false).map_err(code)?,
            _ => {}
        }
        self.opened += 1;
        let handle = self.opened.to_string();
        self.open.insert(
            handle.clone(),
            OpenFile { path, writer: writes.then(|| BlobWriter::new(None)), early: BTreeMap::new() },
        );
        Ok(Handle { id, handle })
    }

    async fn write(&mut self, id: u32, handle: String, offset: u64, data: Vec<u8>) -> Result<Status> {
        let OpenFile { writer, early, .. } = self.file(&handle)?;
        let writer = writer.as_mut().filter(|writer| offset >= writer.written()).ok_or(StatusCode::Failure)?;
        early.insert(offset, data);
        while let Some(chunk) = early.remove(&writer.written()) {
            writer.write(&chunk);
        }
        done(id, Ok(()))
    }

    async fn read(&mut self, id: u32, handle: String, offset: u64, len: u32) -> Result<Data> {
        let path = self.file(&handle)?.path.clone();
        let file = self.login.read(&path).map_err(code)?;
        let rest = file.data.bytes().ok_or(StatusCode::Failure)?.get(offset as usize..).filter(|rest| !rest.is_empty());
        Ok(Data { id, data: rest.ok_or(StatusCode::Eof)?.iter().take(len as usize).copied().collect() })
    }

    async fn close(&mut self, id: u32, handle: String) -> Result<Status> {
        let file = self.open.remove(&handle).filter(|file| file.early.is_empty()).ok_or(StatusCode::Failure)?;
        done(id, file.writer.map_or(Ok(()), |writer| self.login.write(&file.path, writer.finish(), false)))
    }

    async fn stat(&mut self, id: u32, path: String) -> Result<Attrs> {
        let (size, mode) = match self.login.stat(&path) {
            Ok(file) => (file.data.len(), REGULAR_FILE | file.mode),
            Err(_) if self.login.is_directory(&path) => (4096, DIRECTORY),
            Err(why) => return Err(code(why)),
        };
        let growing = self.open.values().filter(|file| file.path == path).find_map(|file| file.writer.as_ref());
        let size = growing.map_or(size, BlobWriter::written);
        Ok(Attrs { id, attrs: FileAttributes { size: Some(size), permissions: Some(mode), ..FileAttributes::empty() } })
    }

    async fn lstat(&mut self, id: u32, path: String) -> Result<Attrs> {
        self.stat(id, path).await
    }

    async fn fstat(&mut self, id: u32, handle: String) -> Result<Attrs> {
        let path = self.file(&handle)?.path.clone();
        self.stat(id, path).await
    }

    async fn setstat(&mut self, id: u32, path: String, attrs: FileAttributes) -> Result<Status> {
        done(id, attrs.permissions.map_or(Ok(()), |mode| self.login.set_mode(&path, mode)))
    }

    async fn fsetstat(&mut self, id: u32, handle: String, attrs: FileAttributes) -> Result<Status> {
        let path = self.file(&handle)?.path.clone();
        self.setstat(id, path, attrs).await
    }

    async fn mkdir(&mut self, id: u32, path: String, _: FileAttributes) -> Result<Status> {
        done(id, self.login.make_directory(&path))
    }

    async fn remove(&mut self, id: u32, path: String) -> Result<Status> {
        done(id, self.login.remove(&path))
    }

    /// SFTP's rename never overwrites.
    async fn rename(&mut self, id: u32, from: String, to: String) -> Result<Status> {
        done(id, if self.login.stat(&to).is_ok() { Err("File exists") } else { self.login.rename(&from, &to) })
    }

    async fn realpath(&mut self, id: u32, path: String) -> Result<Name> {
        Ok(Name { id, files: vec![File::dummy(normalize(&path))] })
    }
}
