//! This binary as a provider package, in the folder layout that both CLIs read.

use anyhow::Context;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;

pub const BINARY: &str = "terraform-provider-proxmox";
/// Ferrox's own address, which is in no registry.
pub const OWN_SOURCE: &str = "terraform.local/ferrox/proxmox";
/// An argument of the provider block that every release of Ferrox has, and that bpg's provider lacks.
pub const OWN_ARGUMENT: &str = "rebuild_guests_on_file_change";

/// Where the binary goes below a provider's folder: `VERSION/OS_ARCH/BINARY`.
pub fn path_in(provider_dir: &Path, version: &str) -> PathBuf {
    provider_dir.join(version).join(platform()).join(format!("{BINARY}{}", env::consts::EXE_SUFFIX))
}

/// The name of this machine's zip in a mirror.
pub fn zip_name(version: &str) -> String {
    format!("{BINARY}_{version}_{}.zip", platform())
}

/// This machine, in Go's words.
pub fn platform() -> String {
    let os = if env::consts::OS == "macos" { "darwin" } else { env::consts::OS };
    let arch = match env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    format!("{os}_{arch}")
}

pub fn this_binary() -> Result<PathBuf> {
    env::current_exe().context("Could not find this program's own file")
}

/// Replaces `target` in one step, which also works while it is running or is `source` itself.
pub fn copy(source: &Path, target: &Path) -> Result<()> {
    let draft = target.with_file_name(".draft");
    target
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::copy(source, &draft))
        .and_then(|_| fs::rename(&draft, target))
        .with_context(|| format!("Could not write {}", target.display()))
}

/// Like [`copy`], but shares the bytes where the file system can.
pub fn link(source: &Path, target: &Path) -> Result<()> {
    let linked = target.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::hard_link(source, target));
    linked.or_else(|_| copy(source, target))
}

/// Whether a file is any build of Ferrox, for any platform.
pub fn is_ferrox(file: &Path) -> bool {
    fs::read(file).is_ok_and(|bytes| memchr::memmem::find(&bytes, OWN_ARGUMENT.as_bytes()).is_some())
}

pub fn have_same_bytes(one: &Path, other: &Path) -> bool {
    matches!((fs::read(one), fs::read(other)), (Ok(one), Ok(other)) if one == other)
}

pub fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The folder that holds the CLIs' files for this user.
pub fn user_dir() -> Option<PathBuf> {
    if cfg!(windows) { path_variable("APPDATA") } else { env::home_dir() }
}
