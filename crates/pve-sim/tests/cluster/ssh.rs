use std::sync::Arc;

use pve_sim::Sim;
use russh::ChannelMsg;
use russh::client::{Handle, Handler};
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::keys::{PrivateKey, PrivateKeyWithHashAlg, PublicKeyOrCertificate};
use russh_sftp::client::SftpSession;
use russh_sftp::protocol::FileAttributes;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::support::*;

const SNIPPET: &str = "/var/lib/vz/snippets/a.yaml";

struct Trusting;

impl Handler for Trusting {
    type Error = russh::Error;

    async fn check_server_key(&mut self, _: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        Ok(true)
    }
}

/// Connects to `pve2`, at the address that the API gives for it.
async fn connect(sim: &Sim) -> Handle<Trusting> {
    let address = get(sim, "/nodes/pve2/network/vmbr0")["address"].as_str().unwrap().to_owned();
    russh::client::connect(Arc::default(), (address, sim.ssh_port()), Trusting).await.unwrap()
}

async fn log_in(sim: &Sim, user: &str) -> Handle<Trusting> {
    let mut session = connect(sim).await;
    assert!(session.authenticate_password(user, sim.password()).await.unwrap().success());
    session
}

/// The exit status, and all that was printed.
async fn run(session: &Handle<Trusting>, line: &str, input: &str) -> (u32, String) {
    let mut channel = session.channel_open_session().await.unwrap();
    channel.exec(true, line).await.unwrap();
    if !input.is_empty() {
        channel.data(input.as_bytes()).await.unwrap();
        channel.eof().await.unwrap();
    }
    let (mut status, mut printed) = (None, Vec::new());
    while let Some(message) = channel.wait().await {
        match message {
            ChannelMsg::Data { data } | ChannelMsg::ExtendedData { data, .. } => printed.extend_from_slice(&data),
            ChannelMsg::ExitStatus { exit_status } => status = Some(exit_status),
            _ => {}
        }
    }
    (status.unwrap(), String::from_utf8(printed).unwrap().trim_end().to_owned())
}

fn snippet(sim: &Sim) -> Value {
    control(sim, "GET", "/_sim/nodes/pve2/volumes/local:snippets/a.yaml", json!({}))
}

#[tokio::test]
async fn only_the_right_password_or_a_known_key_logs_in() {
    let sim = start();
    let key = Arc::new(PrivateKey::from(Ed25519Keypair::from_seed(&[1; 32])));
    let offer = || PrivateKeyWithHashAlg::new(key.clone(), None);
    let mut session = connect(&sim).await;
    assert!(!session.authenticate_password("root", "wrong").await.unwrap().success());
    assert!(!session.authenticate_publickey("root", offer()).await.unwrap().success());
    control(&sim, "PUT", "/_sim/ssh/users/root", json!({"keys": [key.public_key().to_openssh().unwrap()]}));
    assert!(session.authenticate_publickey("root", offer()).await.unwrap().success());
    assert_eq!(run(&session, "whoami", "").await, (0, "root".into()));
    let seen = control(&sim, "GET", "/_sim/ssh", json!({}));
    assert_eq!((&seen["connections"], column(&seen["commands"], "command")), (&json!(1), vec!["whoami".to_owned()]));
}

#[tokio::test]
async fn the_shell_quotes_splits_and_branches_like_bash() {
    let sim = start();
    let session = log_in(&sim, "root").await;
    for (line, status, printed) in [
        (r#"a='x  y'; echo $a "$a" '$a' \$a ${b:-none}"#, 0, "x y x  y $a $a none"),
        (r#"twice(){ "$@"; "$@"; }; twice echo "a  b" | wc -l"#, 0, "2"),
        (
            r#"if false; then echo a; elif [ $(id -u) -gt 0 ] || true >/dev/null 2>&1; then echo b; else echo c; fi"#,
            0,
            "b",
        ),
        (r#"/bin/bash -c 'echo "k: '"'"'a:b'"'"'" | cut -d : -f 3 | cut -d \'"'"' -f 1'"#, 0, "b"),
        ("set -e; false || echo on; a=$(false); echo never", 1, "on"),
        ("reboot now", 127, "bash: line 1: reboot now: command not found"),
        ("echo 'open", 2, "bash: syntax error: unexpected end of file"),
        ("loop(){ loop; }; loop", 2, "bash: nested too deeply"),
    ] {
        assert_eq!(run(&session, line, "").await, (status, printed.to_owned()), "{line}");
    }
}

#[tokio::test]
async fn a_sudo_user_may_do_only_what_the_rules_say() {
    let sim = start();
    let session = log_in(&sim, "terraform").await;
    assert_eq!(run(&session, &format!("tee {SNIPPET}"), "a").await, (1, format!("tee: {SNIPPET}: Permission denied")));
    assert_eq!(run(&session, &format!("sudo -n tee {SNIPPET} >/dev/null"), "text\n").await.0, 0);
    assert_eq!(snippet(&sim)["content"], "text\n");
    for line in [format!("sudo chmod 600 {SNIPPET}"), "sudo tee /var/lib/vz/snippets/.hidden".to_owned()] {
        assert_eq!(run(&session, &line, "").await, (1, "sudo: a password is required".into()));
    }
    assert_eq!(run(&session, "pvesm path local:snippets/a.yaml", "").await.0, 127);
    assert_eq!(run(&session, "sudo pvesm path local:snippets/a.yaml", "").await, (0, SNIPPET.into()));
}

#[tokio::test]
async fn a_storage_without_snippets_has_no_directory_for_them() {
    let sim = start();
    control(&sim, "PUT", "/_sim/storages/local", json!({"content": ["iso"]}));
    let outcome = run(&log_in(&sim, "root").await, &format!("tee {SNIPPET}"), "a").await;
    assert_eq!(outcome, (1, format!("tee: {SNIPPET}: No such file or directory")));
}

#[tokio::test]
async fn sftp_writes_a_file_that_is_listed_once_it_is_not_hidden() {
    let sim = start();
    let session = log_in(&sim, "root").await;
    let channel = session.channel_open_session().await.unwrap();
    channel.request_subsystem(true, "sftp").await.unwrap();
    let sftp = SftpSession::new(channel.into_stream()).await.unwrap();
    sftp.set_timeout(120);
    let (draft, content) = ("/var/lib/vz/snippets/.draft", "line\n".repeat(60_000));
    let mut file = sftp.create(draft).await.unwrap();
    file.write_all(content.as_bytes()).await.unwrap();
    file.shutdown().await.unwrap();
    sftp.set_metadata(draft, FileAttributes { permissions: Some(0o700), ..FileAttributes::empty() }).await.unwrap();
    assert_eq!(get(&sim, "/nodes/pve2/storage/local/content"), json!([]));
    sftp.rename(draft, SNIPPET).await.unwrap();
    assert_eq!([&snippet(&sim)["content"], &snippet(&sim)["mode"]], [&content, "0700"]);
}

#[tokio::test]
async fn qm_imports_an_image_and_attaches_it() {
    let sim = start();
    sim.call("POST", "/nodes/pve2/qemu", json!({"vmid": 100})).unwrap();
    control(&sim, "PUT", "/_sim/nodes/pve2/volumes/local:iso/a.img", json!({"virtual_size": 3u64 << 30}));
    let session = log_in(&sim, "root").await;
    let import = "qm disk import 100 $(pvesm path local:iso/a.img) local-lvm -format qcow2 | grep unused";
    assert_eq!(run(&session, import, "").await.1, "unused0: successfully imported disk 'local-lvm:vm-100-disk-0'");
    assert_eq!(run(&session, "qm set 100 -scsi0 local-lvm:vm-100-disk-0,ssd=1", "").await.0, 0);
    let config = get(&sim, "/nodes/pve2/qemu/100/config");
    assert_eq!((&config["scsi0"], &config["unused0"]), (&json!("local-lvm:vm-100-disk-0,size=3G,ssd=1"), &json!(null)));
}

#[tokio::test]
async fn a_containers_id_map_is_edited_in_its_file() {
    let sim = start();
    control(&sim, "PUT", "/_sim/nodes/pve2/volumes/local:vztmpl/debian-13.tar.zst", json!({}));
    sim.call("POST", "/nodes/pve2/lxc", json!({"vmid": 200, "ostemplate": "local:vztmpl/debian-13.tar.zst"})).unwrap();
    let session = log_in(&sim, "terraform").await;
    let append = "echo 'lxc.idmap: u 0 1000 1' | sudo tee -a /etc/pve/lxc/200.conf > /dev/null";
    assert_eq!(run(&session, append, "").await, (0, String::new()));
    assert_eq!(get(&sim, "/nodes/pve2/lxc/200/config")["lxc"], json!([["lxc.idmap", "u 0 1000 1"]]));
    assert_eq!(run(&session, r"sudo sed -i '/^lxc\.idmap:/d' /etc/pve/lxc/200.conf", "").await.0, 0);
    assert!(get(&sim, "/nodes/pve2/lxc/200/config")["lxc"].is_null());
}
