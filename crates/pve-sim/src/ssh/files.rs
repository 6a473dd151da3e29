//! A node's file system: the volumes of its file storages, a few files of `/etc`, and whatever else was written.

use std::collections::{BTreeMap, BTreeSet};

use super::Login;
use crate::State;
use crate::storage::Blob;

pub(super) const MISSING: &str = "No such file or directory";
pub(super) const DENIED: &str = "Permission denied";
const OPEN_TO_ALL: [&str; 2] = ["/tmp", "/var/tmp"];

/// The error is the system's text.
type Result<T> = std::result::Result<T, &'static str>;

#[derive(Clone)]
pub(super) struct File {
    pub data: Blob,
    pub mode: u32,
}

/// What is no volume, by node and path.
#[derive(Default)]
pub(super) struct OtherFiles {
    files: BTreeMap<(String, String), File>,
    directories: BTreeSet<(String, String)>,
}

impl OtherFiles {
    pub fn put(&mut self, node: &str, path: &str, data: Blob) {
        self.files.insert((node.to_owned(), path.to_owned()), File { data, mode: 0o666 });
    }

    pub fn of(&self, node: &str) -> impl Iterator<Item = (&str, &File)> {
        self.files.iter().filter(move |((own, _), _)| own == node).map(|((_, path), file)| (path.as_str(), file))
    }

    pub fn paths(&self) -> Vec<String> {
        self.files.keys().map(|(node, path)| format!("{node}:{path}")).collect()
    }
}

pub(super) fn normalize(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("/", |(parent, _)| parent)
}

fn is_within(path: &str, directory: &str) -> bool {
    path.strip_prefix(directory.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A hidden file is no volume.
fn volid_at(state: &State, node: &str, path: &str) -> Option<String> {
    state.storage.volid_at(node, path).filter(|_| !path.contains("/."))
}

impl Login {
    pub(super) fn is_directory(&self, path: &str) -> bool {
        self.cluster.with(|state| self.has_directory(state, &normalize(path)))
    }

    fn has_directory(&self, state: &State, path: &str) -> bool {
        let made =
            state.ssh.files.directories.iter().filter(|(node, _)| *node == self.node).map(|(_, path)| path.clone());
        let fixed = OPEN_TO_ALL.into_iter().chain(["/root", "/etc/network", "/etc/pve/lxc"]).map(String::from);
        made.chain(fixed).chain(state.storage.directories(&self.node)).any(|known| is_within(&known, path))
    }

    fn may_write(&self, state: &State, path: &str) -> bool {
        let owns_storage = state.ssh.accounts.get(&self.user).is_some_and(|account| account.owns_storage);
        let on_storage = || state.storage.directories(&self.node).iter().any(|directory| is_within(path, directory));
        self.is_root() || OPEN_TO_ALL.iter().any(|open| is_within(path, open)) || (owns_storage && on_storage())
    }

    fn find(&self, state: &State, path: &str) -> Result<File> {
        let text = |text: &str, mode| File { data: Blob::new(text.as_bytes()), mode };
        let found = if let Some(volid) = volid_at(state, &self.node, path) {
            let volume = state.storage.find(&self.node, &volid);
            volume.and_then(|volume| Some(File { data: volume.data.clone()?, mode: volume.mode }))
        } else if let Some(config) = crate::lxc::file::read(state, &self.nodes, path) {
            Some(text(&config, 0o640))
        } else if let Some(suffix @ ("" | ".new")) = path.strip_prefix("/etc/network/interfaces") {
            state
                .nodes
                .get(&self.node)
                .ok()
                .and_then(|node| node.network.text(!suffix.is_empty()))
                .map(|file| text(file, 0o644))
        } else {
            state.ssh.files.files.get(&(self.node.clone(), path.to_owned())).cloned()
        };
        found.ok_or(MISSING)
    }

    /// Finds a file without needing the right to read it.
    pub(super) fn stat(&self, path: &str) -> Result<File> {
        self.cluster.with(|state| self.find(state, &normalize(path)))
    }

    pub(super) fn read(&self, path: &str) -> Result<File> {
        let (state, path) = (self.cluster.state(), normalize(path));
        let file = self.find(&state, &path)?;
        if file.mode & 0o004 != 0 || self.may_write(&state, &path) { Ok(file) } else { Err(DENIED) }
    }

    /// Puts a file at `path`, or with `None` takes it away.
    fn store(&self, path: &str, file: Option<File>) -> Result<()> {
        let (state, path) = (&mut *self.cluster.state(), normalize(path));
        if !self.has_directory(state, parent(&path)) {
            return Err(MISSING);
        }
        if !self.may_write(state, &path) {
            return Err(DENIED);
        }
        if self.has_directory(state, &path) {
            return Err("Is a directory");
        }
        let is_temporary = is_within(&path, "/etc/pve/lxc") && path.contains(".conf.tmp.");
        if is_within(&path, "/etc") && !self.is_in_a_guest() && !is_temporary {
            let text = file.as_ref().and_then(|file| str::from_utf8(file.data.bytes()?).ok());
            return text.and_then(|text| crate::lxc::file::write(state, &self.nodes, &path, text)).ok_or(DENIED);
        }
        for node in &self.nodes {
            match (volid_at(state, node, &path), file.clone()) {
                (Some(volid), Some(File { data, mode })) => {
                    state.storage.put_file(node, &volid, data).map_err(|_| "No space left on device")?;
                    state.storage.get_mut(node, &volid).map_err(|_| MISSING)?.mode = mode;
                }
                (Some(volid), None) => state.storage.free(node, &volid).map_err(|_| DENIED)?,
                (None, Some(file)) => drop(state.ssh.files.files.insert((node.clone(), path.clone()), file)),
                (None, None) => drop(state.ssh.files.files.remove(&(node.clone(), path.clone()))),
            }
        }
        Ok(())
    }

    pub(super) fn write(&self, path: &str, data: Blob, append: bool) -> Result<()> {
        self.write_under(0o022, path, data, append)
    }

    pub(super) fn write_under(&self, umask: u32, path: &str, data: Blob, append: bool) -> Result<()> {
        if path == "/dev/null" {
            return Ok(());
        }
        let old = self.stat(path).ok();
        let data = match old.as_ref().filter(|_| append) {
            Some(old) => {
                Blob::new(&<[_; 2]>::from(old.data.bytes().zip(data.bytes()).ok_or("File too large")?).concat())
            }
            None => data,
        };
        self.store(path, Some(File { data, mode: old.map_or(0o666 & !umask, |old| old.mode) }))
    }

    pub(super) fn set_mode(&self, path: &str, mode: u32) -> Result<()> {
        let file = File { mode: mode & 0o7777, ..self.stat(path)? };
        self.store(path, Some(file)).map_err(|_| "Operation not permitted")
    }

    pub(super) fn remove(&self, path: &str) -> Result<()> {
        self.stat(path)?;
        self.store(path, None)
    }

    pub(super) fn rename(&self, from: &str, to: &str) -> Result<()> {
        let file = self.stat(from)?;
        self.store(from, None)?;
        self.store(to, Some(file.clone())).or_else(|why| self.store(from, Some(file)).and(Err(why)))
    }

    /// Makes the parents too.
    pub(super) fn make_directory(&self, path: &str) -> Result<()> {
        let (mut state, path) = (self.cluster.state(), normalize(path));
        if self.has_directory(&state, &path) {
            return Err("File exists");
        }
        if !self.may_write(&state, &path) {
            return Err(DENIED);
        }
        state.ssh.files.directories.extend(self.nodes.iter().map(|node| (node.clone(), path.clone())));
        Ok(())
    }
}
