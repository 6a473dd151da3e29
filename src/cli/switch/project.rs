//! The project's folder, and the places in it from which the CLI takes bpg/proxmox.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::journal::{Journal, OWN_DIR};
use super::record::Record;
use super::{ADDRESSES, disk, lock_file};
use crate::cli::terraform::{LOCK_FILE, Tool};
use crate::cli::{configuration, package};

/// Both CLIs look here before they ask a registry.
pub const PLUGINS: &str = "terraform.d/plugins";
/// The `.gitignore` of a folder that holds only what we took from a mirror.
pub const IGNORE_ALL: &str = "# Ferrox has taken these files from a mirror.\n*\n";
const BACKUP: &str = "before-switch";

/// The current folder.
pub struct Project {
    /// Where the CLI runs. It is empty, unless Terragrunt has a copy of the project.
    pub working_dir: PathBuf,
    pub data_dir: PathBuf,
}

pub fn plugin_dirs() -> [PathBuf; 2] {
    ADDRESSES.map(|address| Path::new(PLUGINS).join(address))
}

/// The files of Ferrox below a provider's folder, for any version and platform.
fn ferrox_in(dir: &Path) -> Vec<PathBuf> {
    if disk::read(&dir.join(".gitignore")).is_ok_and(|text| text == IGNORE_ALL) {
        return vec![dir.to_owned()];
    }
    let below = |dirs: Vec<PathBuf>| Vec::from_iter(dirs.iter().flat_map(|dir| disk::entries(dir)));
    below(below(disk::entries(dir))).into_iter().filter(|file| package::is_ferrox(file)).collect()
}

fn backup_dir() -> PathBuf {
    Path::new(OWN_DIR).join(BACKUP)
}

impl Project {
    pub fn here(tool: &Tool) -> Result<Self> {
        let is_a_copy = path::absolute(".")?.iter().any(|part| part == ".terragrunt-cache");
        ensure!(!is_a_copy, "Terragrunt overwrites this folder. Run switch in the folder that has the terragrunt.hcl.");
        ensure!(
            tool.is_terragrunt() || !configuration::files_in(Path::new("."))?.is_empty(),
            "This folder has no .tf files. Run switch in the folder where you run plan and apply."
        );
        let working_dir =
            Some(tool.working_dir()?).filter(|dir| dir.canonicalize().ok() != Path::new(".").canonicalize().ok());
        let working_dir = working_dir.unwrap_or_default();
        let data_dir = working_dir.join(package::path_variable("TF_DATA_DIR").unwrap_or_else(|| ".terraform".into()));
        Ok(Self { working_dir, data_dir })
    }

    pub fn recover(&self) -> Result<()> {
        if Journal::is_left_open() {
            println!("An earlier run was interrupted. Tidying up after it.");
            Journal::recover()?;
        }
        // Version 0.1 had no journal, and moved what it found to a folder that then became the backup.
        let attempt = Path::new(OWN_DIR).join("attempt");
        if attempt.join(LOCK_FILE).exists() && !backup_dir().exists() {
            disk::rename(&attempt, &backup_dir())?;
        }
        disk::remove(&attempt)
    }

    /// Empty if there is none.
    pub fn lock_file(&self) -> Result<String> {
        disk::read(Path::new(LOCK_FILE))
    }

    /// A lock file that is a link stops being one, so that the projects which share it stay as they are.
    pub fn lock(&self, journal: &mut Journal, text: &str) -> Result<()> {
        if !self.working_dir.as_os_str().is_empty() {
            journal.clear_into(&self.data_dir, &self.working_dir.join(LOCK_FILE))?;
        }
        if text.is_empty() { journal.clear(Path::new(LOCK_FILE)) } else { journal.replace(Path::new(LOCK_FILE), text) }
    }

    pub fn offers_ferrox(&self) -> bool {
        plugin_dirs().iter().any(|dir| !ferrox_in(dir).is_empty())
    }

    /// The record of the switch. A project that version 0.1 switched has at most a backup, in one checkout.
    pub fn record(&self) -> Result<Option<Record>> {
        let backup = backup_dir().join(LOCK_FILE);
        let mut record = Record::read()?;
        if record.is_none() && (backup.exists() || self.offers_ferrox()) {
            let has_backup =
                backup.exists() && ADDRESSES.iter().all(|address| ferrox_in(&backup_dir().join(address)).is_empty());
            let locked = if has_backup { disk::read(&backup)? } else { self.lock_file()? };
            let is_offered = |version: &String| plugin_dirs().iter().any(|dir| dir.join(version).exists());
            // A switch leaves one hash. Any other entry came with a pull, after someone else had gone back.
            let is_ours = !has_backup
                && lock_file::hashes(&locked).len() == 1
                && lock_file::versions(&locked).iter().any(is_offered);
            let entries = if is_ours { String::new() } else { lock_file::split(&locked).1 };
            record.insert(Record::default()).lock_entries = entries;
        }
        Ok(record)
    }

    /// The record for a project that has not been switched.
    pub fn first_record(&self) -> Result<Record> {
        let mut record = Record::default();
        (record.lock_entries, record.lock_link) =
            (lock_file::split(&self.lock_file()?).1, fs::read_link(LOCK_FILE).ok());
        Ok(record)
    }

    /// Removes the bpg/proxmox that `init` has installed, which the CLI would otherwise keep.
    pub fn uninstall(&self, journal: &mut Journal) -> Result<()> {
        let mut roots = vec![self.data_dir.join("providers")];
        roots.extend((!self.working_dir.as_os_str().is_empty()).then(|| self.working_dir.join(PLUGINS)));
        roots
            .iter()
            .flat_map(|root| ADDRESSES.map(|address| root.join(address)))
            .try_for_each(|dir| journal.clear_into(&self.data_dir, &dir))
    }

    pub fn installed_binaries(&self, version: &str) -> Vec<PathBuf> {
        let binaries =
            ADDRESSES.map(|address| package::path_in(&self.data_dir.join("providers").join(address), version));
        binaries.iter().filter_map(|binary| binary.parent()).flat_map(disk::entries).collect()
    }

    pub fn withdraw_ferrox(&self, journal: &mut Journal) -> Result<()> {
        for dir in plugin_dirs() {
            for file in ferrox_in(&dir) {
                // The CLI takes even an empty folder for a package.
                let folders = file.ancestors().take_while(|path| path.starts_with(&dir));
                let is_alone = |path: &&Path| *path == file || disk::entries(path).len() == 1;
                journal.clear(folders.take_while(is_alone).last().unwrap_or(&file))?;
            }
        }
        Ok(())
    }

    /// Empties the project's plugin folders. What the user had there goes to the backup.
    pub fn make_room(&self, journal: &mut Journal) -> Result<()> {
        self.withdraw_ferrox(journal)?;
        for (dir, address) in plugin_dirs().iter().zip(ADDRESSES) {
            for package in &disk::entries(dir) {
                let kept = backup_dir().join(address).join(package.file_name().unwrap_or_default());
                journal.clear(&kept)?;
                journal.rename(package, &kept)?;
            }
            journal.clear(dir)?;
        }
        Ok(())
    }

    /// Puts back what the user had in the plugin folders, and drops the rest of the backup.
    pub fn restore_backup(&self, journal: &mut Journal) -> Result<()> {
        for (dir, address) in plugin_dirs().iter().zip(ADDRESSES) {
            let kept = backup_dir().join(address);
            for package in disk::entries(&kept).iter().filter(|_| ferrox_in(&kept).is_empty()) {
                let place = dir.join(package.file_name().unwrap_or_default());
                journal.clear(&place)?;
                journal.rename(package, &place)?;
            }
        }
        journal.clear(&backup_dir())?;
        journal.clear_into(&self.data_dir, &self.data_dir.join("ferrox").join(BACKUP))
    }

    pub fn private_plugin_cache(&self) -> Result<PathBuf> {
        let dir = self.data_dir.join("ferrox/cache");
        ADDRESSES.iter().try_for_each(|address| disk::remove(&dir.join(address)))?;
        let created = fs::create_dir_all(&dir).and_then(|()| path::absolute(&dir));
        created.with_context(|| format!("Could not create {}", dir.display()))
    }

    /// Errs on the side of yes.
    pub fn may_encrypt_its_state(&self) -> Result<bool> {
        let mentions_it = |file: &PathBuf| disk::read(file).map_or(true, |text| text.contains("encryption"));
        let files = configuration::files_in(&Path::new(".").join(&self.working_dir))?;
        let is_set_elsewhere = std::env::var_os("TF_ENCRYPTION").is_some() || Path::new("terragrunt.hcl").exists();
        Ok(is_set_elsewhere || files.iter().any(mentions_it))
    }
}
