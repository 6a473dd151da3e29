//! The project's folder: what a switch moves aside, and what it puts in its place.

use anyhow::Context;
use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};

use anyhow::{Result, ensure};

use super::{ADDRESSES, lock_file};
use crate::cli::package;

pub const MIRROR: &str = "terraform.d/plugins";
/// Holds the backups.
pub const OWN_DIR: &str = ".ferrox";

/// A set of things moved aside. It counts from the moment that its copy of the lock file exists.
#[derive(Clone, Copy)]
pub enum Shelf {
    /// What a run in progress found.
    Attempt,
    /// What the first switch found.
    Original,
}

impl Shelf {
    fn name(self) -> &'static str {
        match self {
            Self::Attempt => "attempt",
            Self::Original => "before-switch",
        }
    }

    fn dir(self) -> PathBuf {
        Path::new(OWN_DIR).join(self.name())
    }

    fn lock_file(self) -> PathBuf {
        self.dir().join(lock_file::NAME)
    }

    /// Exists once everything has been moved, so that whatever then stands in its place is ours.
    fn seal(self) -> PathBuf {
        self.dir().join("complete")
    }
}

/// The current folder.
pub struct Project {
    data_dir: PathBuf,
}

impl Project {
    pub fn here() -> Result<Self> {
        let is_configuration =
            |name: &str| [".tf", ".tf.json", ".tofu", ".tofu.json"].iter().any(|end| name.ends_with(end));
        let mut entries = fs::read_dir(".").context("Could not list the current folder")?.flatten();
        ensure!(
            entries.any(|entry| is_configuration(&entry.file_name().to_string_lossy())),
            "This folder has no .tf files. Run switch in the folder where you run plan and apply."
        );
        Ok(Self { data_dir: package::path_variable("TF_DATA_DIR").unwrap_or_else(|| ".terraform".into()) })
    }

    pub fn data_dir(&self) -> &Path {
        &self.data_dir
    }

    /// Empty if there is none.
    pub fn lock_file(&self) -> Result<String> {
        read(Path::new(lock_file::NAME))
    }

    pub fn has(&self, shelf: Shelf) -> bool {
        shelf.lock_file().exists()
    }

    /// A folder stays on its own file system, so that moving it is one step.
    fn installed_shelf(&self, shelf: Shelf) -> PathBuf {
        self.data_dir.join("ferrox").join(shelf.name())
    }

    /// Each folder in which the CLI may find bpg's provider, and its place on a shelf.
    fn places(&self, shelf: Shelf) -> Vec<(PathBuf, PathBuf)> {
        let roots = [(MIRROR.into(), shelf.dir()), (self.data_dir.join("providers"), self.installed_shelf(shelf))];
        roots
            .iter()
            .flat_map(|(live, aside)| ADDRESSES.map(|address| (live.join(address), aside.join(address))))
            .collect()
    }

    pub fn set_aside(&self, shelf: Shelf) -> Result<()> {
        let lock_file = self.lock_file()?;
        self.clear(shelf)?;
        create_own_dir()?;
        write(&shelf.lock_file(), &lock_file)?;
        for (live, aside) in self.places(shelf).iter().filter(|(live, _)| live.exists()) {
            rename(live, aside)?;
        }
        write(&shelf.seal(), "")?;
        write_lock_file(&lock_file::split(&lock_file).0)
    }

    pub fn restore(&self, shelf: Shelf) -> Result<()> {
        if !self.has(shelf) {
            return Ok(());
        }
        if shelf.seal().exists() {
            self.places(shelf).iter().try_for_each(|(live, _)| remove(live))?;
            remove(&shelf.seal())?;
        }
        for (live, aside) in self.places(shelf).iter().filter(|(_, aside)| aside.exists()) {
            rename(aside, live)?;
        }
        write_lock_file(&lock_file::restored(&self.lock_file()?, &read(&shelf.lock_file())?))?;
        self.clear(shelf)
    }

    /// Ends an attempt that worked. A second switch only replaces one build of Ferrox with another.
    pub fn keep_first_backup(&self) -> Result<()> {
        if !self.has(Shelf::Original) {
            self.clear(Shelf::Original)?;
            if self.installed_shelf(Shelf::Attempt).exists() {
                rename(&self.installed_shelf(Shelf::Attempt), &self.installed_shelf(Shelf::Original))?;
            }
            rename(&Shelf::Attempt.dir(), &Shelf::Original.dir())?;
        }
        self.clear(Shelf::Attempt)
    }

    fn clear(&self, shelf: Shelf) -> Result<()> {
        [shelf.lock_file(), shelf.dir(), self.installed_shelf(shelf)].iter().try_for_each(|path| remove(path))
    }

    /// Puts this binary in the project's mirror, under both addresses and each of `versions`.
    pub fn offer(&self, versions: &BTreeSet<String>) -> Result<()> {
        let dirs = ADDRESSES.map(|address| Path::new(MIRROR).join(address));
        let mut targets = dirs.iter().flat_map(|dir| versions.iter().map(|version| package::path_in(dir, version)));
        let Some(first) = targets.next() else { return Ok(()) };
        package::copy(&package::this_binary()?, &first)?;
        targets.try_for_each(|target| package::link(&first, &target))
    }

    pub fn withdraw_all_but(&self, versions: &BTreeSet<String>) -> Result<()> {
        let offered = ADDRESSES.iter().flat_map(|address| fs::read_dir(Path::new(MIRROR).join(address))).flatten();
        let mut unused = offered.flatten().filter(|entry| !versions.contains(&*entry.file_name().to_string_lossy()));
        unused.try_for_each(|entry| remove(&entry.path()))
    }

    pub fn installed_binaries(&self, version: &str) -> [PathBuf; 2] {
        ADDRESSES.map(|address| package::path_in(&self.data_dir.join("providers").join(address), version))
    }

    pub fn private_plugin_cache(&self) -> Result<PathBuf> {
        let dir = self.data_dir.join("ferrox/cache");
        ADDRESSES.iter().try_for_each(|address| remove(&dir.join(address)))?;
        fs::create_dir_all(&dir).and_then(|()| path::absolute(&dir)).with_context(|| failure("create", &dir))
    }
}

/// Backups of state hold secrets, so the folder keeps itself out of Git.
pub fn create_own_dir() -> Result<()> {
    write(&Path::new(OWN_DIR).join(".gitignore"), "*\n")
}

fn write_lock_file(text: &str) -> Result<()> {
    let path = Path::new(lock_file::NAME);
    if text.is_empty() { remove(path) } else { write(path, text) }
}

fn failure(verb: &str, path: &Path) -> String {
    format!("Could not {verb} {}", path.display())
}

fn or_missing<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(error) })
}

fn read(path: &Path) -> Result<String> {
    or_missing(fs::read_to_string(path)).with_context(|| failure("read", path))
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn write(path: &Path, text: &str) -> Result<()> {
    create_parent(path).and_then(|()| fs::write(path, text)).with_context(|| failure("write", path))
}

fn rename(from: &Path, to: &Path) -> Result<()> {
    create_parent(to).and_then(|()| fs::rename(from, to)).with_context(|| failure("move", from))
}

/// Also removes the folders of the project that this leaves empty.
fn remove(path: &Path) -> Result<()> {
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    or_missing(removed).with_context(|| failure("remove", path))?;
    let parents = path.ancestors().skip(1).filter(|parent| parent.is_relative());
    parents.for_each(|parent| drop(fs::remove_dir(parent)));
    Ok(())
}
