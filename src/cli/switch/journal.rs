//! Changes to the project's files that take effect all together or not at all, even if the run is killed.
//!
//! Each step is written down before it is taken. A journal that a later run finds is rolled back.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::disk;

/// Holds the journal and the backups.
pub const OWN_DIR: &str = ".ferrox";

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    Moved {
        from: PathBuf,
        to: PathBuf,
    },
    /// Moved to a place where it is deleted in the end.
    Discarded {
        from: PathBuf,
        to: PathBuf,
    },
    /// Nothing was at this path, and whatever is there now is ours.
    Claimed(PathBuf),
    /// The file that this path leads to had this text.
    Edited {
        path: PathBuf,
        text: String,
    },
    /// All has been done, and only what was discarded is left to delete.
    Committed,
}

#[derive(Default)]
pub struct Journal(Vec<Step>);

fn file() -> PathBuf {
    Path::new(OWN_DIR).join("journal.json")
}

/// Backups of state hold secrets, so the folder keeps itself out of Git.
pub fn create_own_dir() -> Result<()> {
    disk::write(&Path::new(OWN_DIR).join(".gitignore"), "*\n")
}

impl Journal {
    /// Runs `work`, and puts every file back if that fails.
    pub fn all_or_nothing<T>(work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut journal = Self::default();
        let outcome = work(&mut journal);
        if outcome.is_ok() {
            journal.note(Step::Committed)?;
        }
        journal.close()?;
        outcome.map_err(|error| anyhow::anyhow!("{error:#}\n\nThe project was put back as it was."))
    }

    pub fn is_left_open() -> bool {
        file().exists()
    }

    /// Ends what an interrupted run has left.
    pub fn recover() -> Result<()> {
        let steps = serde_json::from_str(&disk::read(&file())?);
        Self(steps.with_context(|| format!("Could not parse {}", file().display()))?).close()
    }

    fn note(&mut self, step: Step) -> Result<()> {
        if self.0.is_empty() {
            create_own_dir()?;
        }
        self.0.push(step);
        self.save()
    }

    fn save(&self) -> Result<()> {
        disk::write(&file(), serde_json::to_vec(&self.0)?)
    }

    /// `to` must be free, and on the same file system.
    pub fn rename(&mut self, from: &Path, to: &Path) -> Result<()> {
        self.note(Step::Moved { from: from.into(), to: to.into() })?;
        disk::rename(from, to)
    }

    /// Frees a path of the project for us or for the CLI.
    pub fn clear(&mut self, path: &Path) -> Result<()> {
        self.clear_into(Path::new(OWN_DIR), path)
    }

    /// The same for any path. What was there waits in `dir`, which must be on the same file system.
    pub fn clear_into(&mut self, dir: &Path, path: &Path) -> Result<()> {
        if !disk::exists(path) {
            return self.note(Step::Claimed(path.into()));
        }
        let to = dir.join(format!("discarded-{}", self.0.len()));
        disk::remove(&to)?;
        self.note(Step::Discarded { from: path.into(), to: to.clone() })?;
        disk::rename(path, &to)
    }

    /// Puts a new file in the place of whatever is there.
    pub fn replace(&mut self, path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
        self.clear(path)?;
        disk::write(path, content)
    }

    /// Changes a file of the user's, which keeps its permissions and its links.
    pub fn edit(&mut self, path: &Path, new: &str) -> Result<()> {
        self.note(Step::Edited { path: path.into(), text: disk::read(path)? })?;
        overwrite(path, new)
    }

    fn close(mut self) -> Result<()> {
        let is_committed = matches!(self.0.last(), Some(Step::Committed));
        if is_committed {
            for step in &self.0 {
                if let Step::Discarded { to, .. } = step {
                    disk::remove(to)?;
                }
            }
        }
        while let Some(step) = self.0.pop().filter(|_| !is_committed) {
            step.take_back()?;
            self.save()?;
        }
        disk::remove(&file())?;
        match disk::entries(Path::new(OWN_DIR)).len() {
            1 => disk::remove(&Path::new(OWN_DIR).join(".gitignore")),
            _ => Ok(()),
        }
    }
}

fn overwrite(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("Could not write {}", path.display()))
}

impl Step {
    /// Does no harm if the step was never taken, or was taken back already.
    fn take_back(&self) -> Result<()> {
        match self {
            Self::Moved { from, to } | Self::Discarded { from, to } if disk::exists(to) => {
                disk::remove(from)?;
                disk::rename(to, from)
            }
            Self::Claimed(path) => disk::remove(path),
            Self::Edited { path, text } if disk::read(path)? != *text => overwrite(path, text),
            _ => Ok(()),
        }
    }
}
