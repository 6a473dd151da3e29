//! The arguments of `proxmox_guest_exec`.

use std::collections::BTreeSet;

use base64::prelude::*;
use pve::guest::exec::{MAX_FILE_BYTES, MAX_INPUT_BYTES};
use tfplug::{Diagnostic, Diagnostics, Path, Value};

use crate::engine::ID;
use crate::resources::guest::planning::kinds::GIVEN_VMID;
use crate::table::kind::TEXT_MAP;
use crate::table::kind::{Command, Int, Span, Text, Words};
use crate::table::{Attr, Spec, derived, identifier, local, write_only};

const FILE_MAPS: [&str; 4] = ["files", "files_base64", "secret_files", "secret_files_wo"];

#[rustfmt::skip]
pub const TABLE: &[Attr] = &[
    ID,
    identifier("vm_id", &GIVEN_VMID, "The VM or the container, which must run."),
    local("files", &TEXT_MAP, "The text of each file to write, by its absolute path. A missing folder is made. A file may have up to 16 MiB, and in a Windows guest 45 KiB.").replaces(),
    local("files_base64", &TEXT_MAP, "The same for files that are not text, each in base64.").replaces(),
    local("secret_files", &TEXT_MAP, "The same for files that only root may read. A Windows guest cannot have them.").sensitive().replaces(),
    write_only::secret("secret_files_wo", &TEXT_MAP),
    write_only::version("secret_files_wo_version", "Change it to run again with the present `secret_files_wo`.").replaces(),
    local("command", &Command, "A program and its arguments, which runs as root once the files are written. No shell reads it. In a Windows guest, it must be ASCII, and so must the paths of files.").replaces(),
    local("input", &Text, "Up to 64 KiB for the command's standard input.").sensitive().replaces(),
    write_only::secret("input_wo", &Text),
    write_only::version("input_wo_version", "Change it to run again with the present `input_wo`.").replaces(),
    local("triggers", &TEXT_MAP, "Any values whose change should run it again.").replaces(),
    local("allowed_exit_codes", &Words::set(&Int::ANY, ","), "The exit codes that count as success.").or("0"),
    local("timeout", &Span, "How long it may all take, with the wait for the guest agent.").or("10m"),
    derived("exit_code", &Int::ANY, "The command's exit code. It is null without a command, and when the command's end was not seen."),
    derived("stdout", &Text, "What the command printed. The secrets of this resource are masked in it."),
    derived("stderr", &Text, "The same for its errors."),
];

pub static SPEC: Spec = Spec {
    names: &["proxmox_guest_exec"],
    doc: "Writes files and runs a command in a VM or a container, once, with no network to the guest. A VM needs the \
          guest agent, and a container needs SSH to its node. It runs again when its files, command, input or `triggers` \
          change. A refresh does not look at the files, and a destroy undoes nothing.",
    attrs: TABLE,
    import_id: None,
    privileges: "`VM.Audit` on the guest. For a VM, `VM.GuestAgent.Unrestricted`, which is `VM.Monitor` before Proxmox VE 9. For a \
                 container, SSH to its node as root, or with sudo for `pct`.",
};

pub struct File<'a> {
    pub path: &'a str,
    pub content: Vec<u8>,
    pub is_secret: bool,
}

/// The files of a configuration that has passed [`validate`].
pub fn files(config: &Value) -> impl Iterator<Item = File<'_>> {
    FILE_MAPS.into_iter().flat_map(|map| {
        config.get(map).fields().filter_map(move |(path, text)| {
            Some(File { path, content: content_of(map, text.as_str()?)?, is_secret: map.starts_with("secret") })
        })
    })
}

fn content_of(map: &str, text: &str) -> Option<Vec<u8>> {
    if map == "files_base64" { BASE64_STANDARD.decode(text.trim()).ok() } else { Some(text.into()) }
}

pub fn secrets(config: &Value) -> Vec<&str> {
    let files = ["secret_files", "secret_files_wo"].into_iter().flat_map(|map| config.get(map).fields());
    files.filter_map(|(_, text)| text.as_str()).chain(write_only::either_form(config, "input")).collect()
}

fn is_absolute(path: &str) -> bool {
    let starts_at_a_root = path.starts_with('/') || path.get(1..3).is_some_and(|mark| [":\\", ":/"].contains(&mark));
    starts_at_a_root && !path.ends_with(['/', '\\']) && !path.contains('\0')
}

pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
    let mut refuse = |path: Path, problem: &str| {
        diagnostics.push(Diagnostic::error(format!("Invalid value for {path}"), problem).at(path))
    };
    let mut seen = BTreeSet::new();
    for (map, (path, text)) in
        FILE_MAPS.into_iter().flat_map(|map| config.get(map).fields().map(move |file| (map, file)))
    {
        let problem = match text.as_str().map(|text| content_of(map, text)) {
            _ if !is_absolute(path) => "Its key must be the absolute path of a file.",
            _ if !seen.insert(path) => "Another argument has a file of that path. Keep one.",
            _ if text.is_null() => "It must not be null. Write \"\" for an empty file.",
            Some(None) => "It must be base64, such as `filebase64()` gives.",
            Some(Some(content)) if content.len() > MAX_FILE_BYTES => {
                "It has more than 16 MiB. Let the command download it, or put it on a disk."
            }
            _ => continue,
        };
        refuse(Path::from(map).key(path), problem);
    }
    let has_no_command = !config.get("command").is_unknown() && config.get("command").items().is_empty();
    for (name, input) in ["input", "input_wo"].into_iter().filter_map(|name| Some((name, config.get(name).as_text()?)))
    {
        if has_no_command {
            refuse(name.into(), "There is no `command` to read it.");
        } else if input.len() > MAX_INPUT_BYTES {
            refuse(name.into(), "It has more than 64 KiB. Put it in `secret_files`.");
        }
    }
    if has_no_command && FILE_MAPS.iter().all(|map| config.get(map).is_null()) {
        diagnostics.push(Diagnostic::error("There is nothing to do", "Set `command`, `files`, or both."));
    }
}
