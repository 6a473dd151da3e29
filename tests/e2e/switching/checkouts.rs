//! Folders that use bpg's provider as people's do: after an `init`, and with no CLI configuration.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::harness::*;

pub fn write_script(path: &Path, body: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Puts bpg's provider where `init` finds it. Without the real one, a script that runs Ferrox stands in for it.
pub fn offer_bpg(lab: &Lab, peer: Option<&Path>, version: &str) {
    lab.set_env("TF_CLI_CONFIG_FILE", None);
    let platform = lab.run_in("", &lab.cli.path, &["version"]).text;
    let platform = platform.lines().find_map(|line| line.strip_prefix("on ")).unwrap();
    for host in ["registry.opentofu.org", "registry.terraform.io"] {
        let folder = lab.home().join(format!(".terraform.d/plugins/{host}/bpg/proxmox/{version}/{platform}"));
        write_script(
            &folder.join("terraform-provider-proxmox"),
            &format!("exec {:?}", peer.unwrap_or(PROVIDER.as_ref())),
        );
    }
}

/// A folder, named from the lab's working folder.
#[derive(Clone, Copy)]
pub struct Checkout<'a>(pub &'a Lab, pub &'a str);

impl<'a> Checkout<'a> {
    /// The working folder, after an apply of `hcl` with the stand-in.
    pub fn applied(lab: &'a Lab, hcl: &str) -> Self {
        offer_bpg(lab, None, "0.111.1");
        lab.file("main.tf", hcl);
        let checkout = Self(lab, "");
        checkout.cli(&["init"]).expect(0);
        checkout.apply();
        checkout
    }

    pub fn path(self, name: &str) -> PathBuf {
        self.0.path(self.1).join(name)
    }

    pub fn read(self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn cli(self, arguments: &[&str]) -> Run {
        self.0.run_in(self.1, &self.0.cli.path, arguments)
    }

    #[track_caller]
    pub fn apply(self) -> Run {
        self.cli(&["apply", "-auto-approve"]).expect(0)
    }

    #[track_caller]
    pub fn assert_empty_plan(self) {
        self.cli(&["plan", "-detailed-exitcode"]).expect(0);
    }

    pub fn switch(self, options: &[&str]) -> Run {
        self.0.run_in(self.1, PROVIDER, &[&["switch", "--cli", self.0.cli.path.to_str().unwrap()], options].concat())
    }

    /// Whether `init` has installed the binary, and not a script.
    pub fn has_ferrox(self) -> bool {
        let installed = files_below(&self.path(".terraform/providers"));
        installed.iter().any(|file| file.metadata().unwrap().len() > 1_000_000)
    }

    /// What Git would take, less the states.
    pub fn files(self) -> BTreeMap<PathBuf, Vec<u8>> {
        let root = self.path("");
        let is_ignored = |file: &Path| {
            let mut folders = file.ancestors().skip(1).take_while(|folder| *folder != root);
            let is_local = |folder: &Path| folder.ends_with(".terraform") || folder.join(".gitignore").exists();
            file.to_string_lossy().contains(".tfstate") || folders.any(is_local)
        };
        let kept = files_below(&root).into_iter().filter(|file| !is_ignored(file));
        kept.map(|file| (file.strip_prefix(&root).unwrap().to_owned(), fs::read(file).unwrap())).collect()
    }

    /// A commit here and a pull there, into a folder that may be new.
    pub fn share_with(self, folder: &'a str) -> Self {
        let other = Self(self.0, folder);
        other.files().keys().for_each(|name| fs::remove_file(other.path("").join(name)).unwrap());
        for (name, content) in self.files() {
            self.0.file(Path::new(folder).join(&name).to_str().unwrap(), content);
            let permissions = self.path("").join(&name).metadata().unwrap().permissions();
            fs::set_permissions(other.path("").join(name), permissions).unwrap();
        }
        other
    }
}

pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}
