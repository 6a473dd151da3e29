//! Snippets through OpenSSH. The simulator still serves the API, and is shown each file that arrives.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;
use crate::safety::privileges::{documented_sudo_rules, recommended_sudo_rules};
use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command};

const SUDO_USER: &str = "ferrox-test";
const SUDOERS: &str = "/etc/sudoers.d/ferrox-test";

/// Undoes what the test did to this machine.
struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait(), fs::remove_file(SUDOERS)));
        drop(Command::new("userdel").args(["--force", SUDO_USER]).output());
    }
}

fn run(program: &str, arguments: &[&str]) {
    assert!(Command::new(program).args(arguments).status().unwrap().success(), "{program}");
}

fn start_sshd(folder: &Path) -> (Daemon, u16) {
    let path = folder.display();
    fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();
    fs::create_dir_all("/run/sshd").unwrap();
    ["host", "user"]
        .iter()
        .for_each(|key| run("ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", &format!("{path}/{key}")]));
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {path}/host\nAuthorizedKeysFile {path}/user.pub\nStrictModes no\nPidFile none\nUsePAM yes\nSubsystem sftp internal-sftp\n"
    );
    fs::write(folder.join("config"), config).unwrap();
    let daemon = Daemon(Command::new("/usr/sbin/sshd").args(["-D", "-f", &format!("{path}/config")]).spawn().unwrap());
    run("useradd", &["--no-create-home", "--home-dir", "/", "--shell", "/bin/bash", SUDO_USER]);
    let line = |command: &String| format!("{SUDO_USER} ALL=(root) NOPASSWD: {command}\n");
    let lines: String = documented_sudo_rules().iter().map(line).collect();
    let mut recommended = String::new();
    scenario(|lab| {
        lab.api(
            "POST",
            "/storage",
            json!({"storage": "real", "type": "dir", "path": folder.join("store"), "content": "snippets"}),
        );
        recommended = line(&recommended_sudo_rules(lab).join(", "));
    });
    fs::write(SUDOERS, lines + &recommended).unwrap();
    run("visudo", &["--check", "--quiet", "--file", SUDOERS]);
    eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
    (daemon, port)
}

fn assert_sudo_allows_no_more(store: &Path) {
    let allows = |command: &str| {
        Command::new("sudo").args(["-l", "-U", SUDO_USER]).args(command.split(' ')).output().unwrap().status.success()
    };
    let tee = format!("/usr/bin/tee {}/snippets/ab", store.display());
    let sed = r"/usr/bin/sed -i /^lxc\.idmap:/d /etc/pve/lxc/100.conf";
    for command in [&tee, sed, "/usr/bin/tee -a /etc/pve/lxc/100.conf"] {
        assert!(allows(command), "{command}");
        assert!(!allows(&format!("{command} /etc/passwd")) && !allows(&format!("{command}/../../passwd")), "{command}");
    }
}

#[test]
#[ignore = "needs root, sshd and sudo, and adds a user for as long as it runs"]
fn a_snippet_arrives_as_root_and_through_sudo() {
    let folder = tempfile::tempdir().unwrap();
    let (_daemon, port) = start_sshd(folder.path());
    let (store, key) = (folder.path().join("store"), folder.path().join("user"));
    fs::create_dir_all(store.join("snippets")).unwrap();
    assert_sudo_allows_no_more(&store);
    for (user, mode) in [("root", "stream"), ("root", "sftp"), (SUDO_USER, "stream")] {
        scenario(|lab| {
            lab.api(
                "POST",
                "/storage",
                json!({"storage": "real", "type": "dir", "path": store, "content": "snippets"}),
            );
            let node = format!("node {{ name = \"pve1\"; address = \"127.0.0.1\"; port = {port} }}");
            lab.provider(&spread(&format!("ssh {{ username = \"{user}\"; private_key = file({key:?}); {node} }}")));
            let (name, content) = (format!("{user}-{mode}"), "it's $(id)\r\n");
            let hcl = snippet(&name, &format!("{content:?}"))
                .replace("\"local\"", &format!("\"real\"\nupload_mode = \"{mode}\""));
            lab.write(&hcl);
            let mut running = lab.start(&["apply", "-auto-approve"]);
            eventually(|| {
                running.has_ended()
                    || fs::read(store.join(format!("snippets/{name}.yaml")))
                        .is_ok_and(|bytes| bytes == content.as_bytes())
            });
            lab.control("PUT", &format!("nodes/pve1/volumes/real:snippets/{name}.yaml"), json!({"content": content}));
            running.wait().expect(0);
            assert_eq!(fs::read_to_string(store.join(format!("snippets/{name}.yaml"))).unwrap(), content);
        });
    }
}
