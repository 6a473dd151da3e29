//! Proxmox's words for each refusal.

use std::ops::Range;

use super::Refusal::{self, *};
use super::Subject::*;
use crate::Error;

/// What reported an error.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reporter {
    Status(u16),
    Task,
    Command,
}

use Reporter::{Command, Status, Task};

const API: &[Reporter] = &[Status(500), Status(400)];
const PARAMETER: &[Reporter] = &[Status(400)];
const PROXY: &[Reporter] = &[Status(596)];
const TASK: &[Reporter] = &[Task];
const COMMAND: &[Reporter] = &[Command];
/// The same code runs in a call, in a task and under `qm`.
const FAILED: &[Reporter] = &[Status(500), Status(400), Status(404), Task, Command];
const FORBIDDEN: &[Reporter] = &[Status(403), Status(500), Status(400), Task, Command];

const HOT_PLUG: &str = "hotplug problem - ";
const QUOTED_ERROR: &str = "error was ";
const BOOT_DISK: &str = "can't unplug bootdisk";
const BUSY_DEVICE: &str = "error on hot-unplugging device";

/// Who must report it, the phrases that must all occur, and what they mean. The first rule that fits applies.
#[rustfmt::skip]
const RULES: &[(&[Reporter], &[&str], Refusal)] = &[
    (FAILED, &["can't lock file", "got timeout"], LockTimeout),
    (FAILED, &["got lock request timeout"], LockTimeout),
    (FAILED, &["start worker failed"], WorkerFailed),
    (FAILED, &["starting worker failed"], WorkerFailed),
    (TASK, &["unexpected status"], TaskVanished),
    (FORBIDDEN, &["for modifying tag 'HASH("], PhantomTag),
    (FORBIDDEN, &["for modifying tag"], RestrictedTag),
    (FORBIDDEN, &[", VM.Config.Options)"], OptionsForbidden),
    (FORBIDDEN, &["nly root "], RootOnly),
    (FORBIDDEN, &["nly root@pam "], RootOnly),
    (FAILED, &["'ifreload -a' failed"], ReloadFailed),
    (FAILED, &["command 'ha-manager"], HaRequestFailed),
    (API, &["has been disabled"], AgentCannotRun),
    (API, &["Agent error", "is not allowed"], AgentCannotRun),
    (API, &["Failed to execute child"], AgentCannotRun),
    (API, &["Agent error"], AgentFailed),
    (API, &["command 'guest-exec' failed"], AgentTimedOut),
    (PROXY, &["Broken pipe"], BrokenReply),
    (COMMAND, &["Permission denied"], FileForbidden),
    (FAILED, &[BOOT_DISK], UnplugRefused),
    (FAILED, &[BUSY_DEVICE], UnplugRefused),
    (FAILED, &[HOT_PLUG], HotPlugFailed),
    (FAILED, &["checksum mismatch (file change"], StaleDigest),
    (FAILED, &["detected modified configuration"], StaleDigest),
    (FAILED, &["checksum mismatch"], ChecksumMismatch),
    (FAILED, &["is locked (disk)"], LockedForDisks),
    (FAILED, &["is locked"], Locked),
    (FAILED, &["protection mode enabled"], Protected),
    (FAILED, &["is paused"], Paused),
    (FAILED, &["quit/powerdown failed"], ShutdownTimedOut),
    (FAILED, &["container did not stop"], ShutdownTimedOut),
    (FAILED, &["not running"], NotRunning),
    (FAILED, &["already running"], AlreadyRunning),
    (FAILED, &["is running - destroy failed"], AlreadyRunning),
    (FAILED, &["unable to destroy", "container is running"], AlreadyRunning),
    (FAILED, &["target is local node"], AlreadyOnNode),
    (FAILED, &["already at specified size"], AlreadyThatSize),
    (FAILED, &["already exists"], AlreadyExists),
    (FAILED, &["File exists"], AlreadyExists),
        (FAILED, &["Configuration file 'nodes/"], NotFound(Guest)),
    (FAILED, &["unable to find configuration file"], NotFound(Guest)),
    (FAILED, &["hostname lookup '"], NotFound(Node)),
    (FAILED, &["no such cluster node"], NotFound(Node)),
    (FAILED, &["storage '", "is not available on node"], StorageNotOnNode),
    (FAILED, &["storage '", "is disabled"], StorageDisabled),
    (FAILED, &["storage '", "does not support"], WrongContent),
    (FAILED, &["is not configured for content-type"], WrongContent),
    (FAILED, &["storage '", "' does not exist"], NotFound(Storage)),
    (FAILED, &["No space left on device"], NoSpace),
    (FAILED, &["no quorum"], NoQuorum),
    (FAILED, &["volume_size_info on '"], NotFound(Volume)),
    (FAILED, &["Failed to find logical volume"], NotFound(Volume)),
    (FAILED, &["no such logical volume"], NotFound(Volume)),
    (FAILED, &["dataset does not exist"], NotFound(Volume)),
    (FAILED, &["No such file or directory"], NotFound(Volume)),
    (FAILED, &["has size zero"], EmptyVolume),
    (FAILED, &["no such user"], NotFound(User)),
    (FAILED, &["no such token"], NotFound(Token)),
    (FAILED, &["not a pool member"], NotFound(PoolMember)),
    (FORBIDDEN, &["pool '", "' does not exist"], NotFound(Pool)),
    (FAILED, &["domain '", "' does not exist"], NotFound(Realm)),
    (FAILED, &["disk '", "' does not exist"], NotFound(Drive)),
    (FAILED, &["fabric '", "does not exist in"], NotFound(Fabric)),
    (PARAMETER, &["interface does not exist"], NotFound(Interface)),
    (API, &["unable to find bridge port"], DanglingInterface),
    (API, &["unable to find parent"], DanglingInterface),
    (API, &["unable to find slave"], DanglingInterface),
    (API, &["unable to find port"], DanglingInterface),
    (API, &["Metadata Server (MDS) found"], NoMetadataServer),
    
    (API, &["Internal Server Error"], Unexplained),
    (PARAMETER, &["Bad Request"], Unexplained),
    (FAILED, &["does not exist"], NotFound(Other)),
    (FAILED, &["already"], AlreadySo),
];

fn reporter_of(error: &Error) -> Option<Reporter> {
    match error {
        Error::Task { .. } => Some(Task),
        Error::Command { .. } => Some(Command),
        _ => error.status().map(Status),
    }
}

fn texts_of(error: &Error) -> impl Iterator<Item = &str> {
    error.message().into_iter().chain(error.parameter_errors().iter().map(|(_, problem)| problem.as_str()))
}

/// Whether each failure to change a running VM is a device that it did not give up.
pub fn are_all_unplugs(error: &Error) -> bool {
    let mut failures = texts_of(error).flat_map(|text| text.split(HOT_PLUG).skip(1));
    failures.all(|failure| failure.contains(BOOT_DISK) || failure.contains(BUSY_DEVICE))
}

/// Where Proxmox quotes a name. A user may have chosen any words for it.
fn quoted_names(text: &str) -> Vec<Range<usize>> {
    let (mut names, mut next) = (Vec::new(), 0);
    for (start, _) in text.match_indices('\'') {
        let (before, quoted) = (&text[..start], &text[start + 1..]);
        let is_apostrophe = before.ends_with(char::is_alphanumeric);
        if start < next || is_apostrophe || before.ends_with(QUOTED_ERROR) {
            continue;
        }
        let Some(length) = quoted.find('\'') else { break };
        next = start + length + 2;
        names.push(start + 1..next - 1);
    }
    names
}

/// Whether Proxmox itself says the phrase.
fn says(text: &str, phrase: &str) -> bool {
    let names = quoted_names(text);
    let is_in_a_name = |start: usize| names.iter().any(|name| name.start <= start && start + phrase.len() <= name.end);
    text.match_indices(phrase).any(|(start, _)| !is_in_a_name(start))
}

/// The index of the rule that applies.
fn rule_for(error: &Error) -> Option<usize> {
    let reporter = reporter_of(error)?;
    let occurs = |phrase: &&str| texts_of(error).any(|text| says(text, phrase));
    RULES.iter().position(|(reporters, phrases, _)| reporters.contains(&reporter) && phrases.iter().all(occurs))
}

pub fn read(error: &Error) -> Option<Refusal> {
    RULES.get(rule_for(error)?).map(|(.., refusal)| *refusal)
}

#[cfg(test)]
mod tests {
    use std::iter::repeat;

    use super::*;

    /// A whole message for each rule.
    #[rustfmt::skip]
    const MESSAGES: &[(Reporter, &str, Refusal)] = &[
        (Status(500), "can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout", LockTimeout),
        (Status(500), "cfs-lock 'storage-shared' error: got lock request timeout", LockTimeout),
        (Status(500), "got no worker upid - start worker failed", WorkerFailed),
        (Status(500), "starting worker failed: Interrupted system call", WorkerFailed),
        (Task, "unexpected status", TaskVanished),
        (Status(403), "Permission check failed (/, Sys.Modify) for modifying tag 'HASH(0x5a1c)'", PhantomTag),
        (Status(403), "Permission check failed (/, Sys.Modify) for modifying tag 'prod'", RestrictedTag),
        (Task, "unable to create VM 100 - 403 Permission check failed (/vms/100, VM.Config.Options)", OptionsForbidden),
        (Status(500), "only root can set 'args' config", RootOnly),
        (Status(500), "Only root@pam can pass arbitrary filesystem paths.", RootOnly),
        (Status(500), "command 'ifreload -a' failed: exit code 1", ReloadFailed),
        (Status(500), "command 'ha-manager set vm:100 --state started' failed: exit code 255", HaRequestFailed),
        (Status(500), "Agent error: Command guest-exec has been disabled", AgentCannotRun),
        (Status(500), "Agent error: the command is not allowed", AgentCannotRun),
        (Status(500), "Agent error: Guest agent command failed, error was 'Failed to execute child process'", AgentCannotRun),
        (Status(500), "Agent error: PID ld does not exist", AgentFailed),
        (Status(500), "VM 100 qga command 'guest-exec' failed - got timeout", AgentTimedOut),
        (Status(596), "Broken pipe", BrokenReply),
        (Command, "sha256sum: /var/lib/vz/snippets/a: Permission denied", FileForbidden),
        (Task, "400 Parameter verification failed. scsi0: hotplug problem - can't unplug bootdisk 'scsi0'", UnplugRefused),
        (Status(400), "hotplug problem - error on hot-unplugging device 'net1' - still busy in guest?", UnplugRefused),
        (Status(400), "hotplug problem - error on hot-unplugging device 'net1'", UnplugRefused),
        (Status(400), "hotplug problem - bridge 'vmbr9' does not exist", HotPlugFailed),
        (Task, "scsi0: hotplug problem - can't unplug bootdisk 'scsi0' net1: hotplug problem - no such bridge", HotPlugFailed),
        (Status(500), "checksum mismatch (file change by other user?)", StaleDigest),
        (Status(500), "detected modified configuration - file changed by other user? Try again.", StaleDigest),
        (Status(500), "checksum mismatch: got 'ab' != expect 'cd'", ChecksumMismatch),
        (Status(500), "CT is locked (disk)", LockedForDisks),
        (Status(500), "VM is locked (backup)", Locked),
        (Status(500), "can't remove VM 100 - protection mode enabled", Protected),
        (Status(500), "VM is paused - cannot shutdown", Paused),
        (Status(500), "VM quit/powerdown failed - got timeout", ShutdownTimedOut),
        (Status(500), "container did not stop", ShutdownTimedOut),
        (Status(500), "CT 100 not running", NotRunning),
        (Status(500), "VM 100 already running", AlreadyRunning),
        (Status(500), "VM 100 is running - destroy failed", AlreadyRunning),
        (Status(500), "unable to destroy CT 100 - container is running", AlreadyRunning),
        (Status(500), "target is local node.", AlreadyOnNode),
        (Status(500), "disk is already at specified size", AlreadyThatSize),
        (Status(500), "unable to create VM 100 - VM 100 already exists on node 'pve1'", AlreadyExists),
        (Status(500), "close (rename) atomic file '/etc/pve/nodes/pve1/qemu-server/100.conf' failed: File exists", AlreadyExists),
        (Status(500), "storage ID 'local' already defined", AlreadySo),
        (Status(500), "Configuration file 'nodes/pve1/qemu-server/100.conf' does not exist", NotFound(Guest)),
        (Status(500), "unable to find configuration file for VM 100 on node 'pve1'", NotFound(Guest)),
        (Status(500), "hostname lookup 'pve9' failed - failed to get address info for: pve9", NotFound(Node)),
        (Status(500), "no such cluster node 'pve9'", NotFound(Node)),
        (Status(500), "storage 'fast' is not available on node 'pve2'", StorageNotOnNode),
        (Status(500), "storage 'fast' is disabled", StorageDisabled),
        (Status(500), "storage 'local' does not support vm images", WrongContent),
        (Status(500), "storage 'local' is not configured for content-type 'import'", WrongContent),
        (Status(500), "storage 'fast' does not exist", NotFound(Storage)),
        (Status(500), "clone failed: No space left on device", NoSpace),
        (Status(500), "cluster not ready - no quorum?", NoQuorum),
        (Status(500), "volume_size_info on 'local:iso/a.iso' failed", NotFound(Volume)),
        (Status(500), "Failed to find logical volume \"pve/vm-100-disk-0\"", NotFound(Volume)),
        (Status(500), "no such logical volume pve/vm-100-disk-0", NotFound(Volume)),
        (Status(500), "zfs error: cannot open 'rpool/vm-100-disk-0': dataset does not exist", NotFound(Volume)),
        (Status(500), "qemu-img: Could not open 'vm-100-disk-0.raw': No such file or directory", NotFound(Volume)),
        (Status(500), "volume 'local:snippets/a.yaml' has size zero", EmptyVolume),
        (Status(500), "no such user ('ci@pve')", NotFound(User)),
        (Status(500), "no such token 'a' for user 'ci@pve'", NotFound(Token)),
        (Status(500), "VM 100 is not a pool member", NotFound(PoolMember)),
        (Status(500), "pool 'lab' does not exist", NotFound(Pool)),
        (Status(403), "Permission check failed (pool 'lab' does not exist)", NotFound(Pool)),
        (Status(500), "domain 'corp' does not exist", NotFound(Realm)),
        (Status(500), "disk 'scsi1' does not exist", NotFound(Drive)),
        (Status(500), "node 'pve1' does not exist in fabric 'core'", NotFound(Fabric)),
        (Status(400), "interface does not exist", NotFound(Interface)),
        (Status(500), "bridge 'vmbr5' - unable to find bridge port 'bond1'", DanglingInterface),
        (Status(500), "vlan 'bond1.5' - unable to find parent 'bond1'", DanglingInterface),
        (Status(500), "bond 'bond2' - unable to find slave 'bond1'", DanglingInterface),
        (Status(500), "OVS bridge 'vmbr5' - unable to find port 'eno9'", DanglingInterface),
        (Status(500), "no running Metadata Server (MDS) found!", NoMetadataServer),
        (Status(500), "Internal Server Error", Unexplained),
        (Status(400), "Bad Request", Unexplained),
        (Status(500), "sdn 'guests' does not exist", NotFound(Other)),
    ];

    fn error(reporter: Reporter, text: &str) -> Error {
        let (blank, text) = (String::new, text.to_owned());
        match reporter {
            Status(400) => {
                let (message, parameters) = ("Parameter verification failed.".into(), vec![("id".into(), text)]);
                Error::Api { call: blank(), status: 400, message, parameters }
            }
            Status(403) => Error::Permission { call: blank(), message: text, path: None, privilege: None },
            Status(status @ 595..) => Error::NodeUnreachable { node: blank(), status, message: text },
            Status(status) => Error::Api { call: blank(), status, message: text, parameters: Vec::new() },
            Task => {
                let upid = "UPID:pve1:00000001:00000002:00000003:qmstart:100:root@pam:".parse().unwrap();
                Error::Task { upid, exit_status: text, log_tail: Vec::new() }
            }
            Command => Error::Command { node: blank(), program: blank(), status: 1, output: text },
        }
    }

    #[test]
    fn each_phrase_is_read_from_a_whole_message() {
        let mut untested = Vec::from_iter(0..RULES.len());
        for (reporter, text, refusal) in MESSAGES {
            let error = error(*reporter, text);
            assert_eq!(error.refusal(), Some(*refusal), "{text}");
            untested.retain(|rule| Some(*rule) != rule_for(&error));
        }
        assert_eq!(Vec::from_iter(untested.into_iter().map(|rule| RULES[rule].1)), [[""; 0]; 0]);
    }

    #[test]
    fn a_name_made_of_any_phrase_changes_no_meaning() {
        let phrases = Vec::from_iter(RULES.iter().flat_map(|rule| rule.1).filter(|phrase| !phrase.contains('\'')));
        for (reporter, text, refusal) in MESSAGES {
            for (name, phrase) in quoted_names(text).iter().flat_map(|name| repeat(name).zip(&phrases)) {
                let renamed = format!("{}{phrase}{}", &text[..name.end], &text[name.end..]);
                // These quote a fixed command or a slot.
                let is_no_name = matches!(refusal, ReloadFailed | UnplugRefused | AgentTimedOut);
                assert!(is_no_name || error(*reporter, &renamed).refusal() == Some(*refusal), "{renamed}");
            }
        }
        assert_eq!(error(Task, "no such logical volume pve/vm-1-already").refusal(), Some(NotFound(Volume)));
    }

    #[test]
    fn the_same_words_from_a_gateway_mean_nothing() {
        for (_, text, _) in MESSAGES {
            assert_eq!(error(Status(502), text).refusal(), None, "{text}");
            assert_eq!(Error::Invalid((*text).to_owned()).refusal(), None, "{text}");
        }
    }
}
