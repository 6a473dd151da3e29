//! File operations whose errors name the file.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

fn failure(verb: &str, path: &Path) -> String {
    format!("Could not {verb} {}", path.display())
}

fn or_missing<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(error) })
}

/// Also true of a link that leads nowhere.
pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Empty if there is no such file.
pub fn read(path: &Path) -> Result<String> {
    or_missing(fs::read_to_string(path)).with_context(|| failure("read", path))
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Replaces the file in one step. If it was a link, what it led to stays as it is.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let draft = path.with_added_extension("draft");
    let written = create_parent(path).and_then(|()| fs::File::create(&draft)).and_then(|mut file| {
        file.write_all(content.as_ref())?;
        file.sync_all()
    });
    written.and_then(|()| fs::rename(&draft, path)).with_context(|| failure("write", path))
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    create_parent(to).and_then(|()| fs::rename(from, to)).with_context(|| failure("move", from))?;
    remove_empty_parents(from);
    Ok(())
}

/// Also removes the folders of the project that this leaves empty.
pub fn remove(path: &Path) -> Result<()> {
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    or_missing(removed).with_context(|| failure("remove", path))?;
    remove_empty_parents(path);
    Ok(())
}

fn remove_empty_parents(path: &Path) {
    path.ancestors().skip(1).filter(|parent| parent.is_relative()).for_each(|parent| drop(fs::remove_dir(parent)));
}

/// Empty if there is no such folder.
pub fn entries(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
