//! `proxmox_virtual_environment_file`.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;
use std::fs::File;

use super::{FILE, ssh_connections};

fn upload(name: &str, content_type: &str, path: &str) -> String {
    on_node(
        FILE,
        name,
        &format!(
            "datastore_id = \"$FILE_STORAGE\"; content_type = \"{content_type}\"; source_file {{ path = {path:?} }}"
        ),
    )
}

#[test]
fn new_content_in_a_snippet_leaves_its_vm_alone() {
    anywhere(&[Need::Files, Need::Ssh, Need::Bridge], |lab, [id]| {
        let user = format!("{CARD}initialization {{ datastore_id = \"$STORAGE\"; user_data_file_id = {FILE}.u.id }}");
        let hcl = |data: &str| own_snippet("u", data) + &vm(id, &user);
        lab.apply(&hcl("\"one\""));
        let before = (lab.guest(id), lab.starts(id));
        assert_eq!(lab.apply(&hcl("\"and two\"")).changes(), [(&*format!("{FILE}.u"), "updated in-place")]);
        lab.assert_file("$FILE_STORAGE:snippets/$NAME_PREFIX-u.yaml", b"and two");
        assert_eq!((lab.guest(id), lab.starts(id)), before);
    });
}

#[test]
fn files_arrive_byte_for_byte_as_people_saved_them() {
    anywhere(&[Need::Files, Need::Ssh], |lab, []| {
        let files: [(&str, &[u8]); 6] = [
            ("crlf.yaml", b"#cloud-config\r\na: b\r\n"),
            ("bom.yaml", b"\xef\xbb\xbf#cloud-config\n"),
            ("utf16.yaml", b"\xff\xfe#\0c\0\n\0"),
            ("empty.yaml", b""),
            ("with space é.yaml", b"a"),
            ("it's $(id).yaml", b"b"),
        ];
        let files = files.map(|(name, bytes)| (ground().prefix() + name, bytes));
        files.iter().for_each(|(name, bytes)| lab.file(name, bytes));
        let hcl = files.iter().enumerate().map(|(index, (name, _))| upload(&format!("f{index}"), "snippets", name));
        lab.apply(&hcl.collect::<String>());
        files.iter().for_each(|(name, bytes)| lab.assert_file(&format!("$FILE_STORAGE:snippets/{name}"), bytes));
        assert!(is_real() || ssh_connections(lab) == 1);
        lab.plan_fails(&snippet("a", "\"\"").replace("a.yaml", "../a.yaml")).assert_says("file_name");
        lab.plan_fails(&upload("a", "iso", &files[4].0)).assert_says("Proxmox cannot store a file named");
        lab.destroy();
        let left = lab.get("/nodes/$NODE/storage/$FILE_STORAGE/content").to_string();
        assert!(!left.contains(&ground().prefix()), "{left}");
    });
}

#[test]
fn ssh_keys_may_have_comments_and_blank_lines() {
    anywhere(&[], |lab, [id]| {
        let key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGb5m0Yv3pQ1m6tq8o0m4Yd0m1c3r9Xk2u7w5z8A1B2C zoë, laptop";
        lab.file("keys", format!("# mine\r\n\r\n{key}\r\n"));
        lab.apply(&vm(id, "initialization { datastore_id = \"$STORAGE\"; user_account { keys = [file(\"keys\")] } }"));
        let held = lab.guest(id)["config"]["sshkeys"].as_str().unwrap().to_owned();
        assert!(
            percent_encoding::percent_decode_str(&held).decode_utf8().unwrap().split('\n').any(|line| line == key),
            "{held}"
        );
    });
}

#[test]
fn the_content_of_a_source_decides_and_its_time_does_not() {
    anywhere(&[Need::Files], |lab, []| {
        let name = &fill("$NAME_PREFIX-a.iso");
        lab.file(name, "one");
        lab.apply(&upload("a", "iso", name));
        let open = || File::options().append(true).open(lab.path(name)).unwrap();
        let time = open().metadata().unwrap().modified().unwrap();
        lab.file(name, "two");
        open().set_modified(time).unwrap();
        assert_eq!(lab.apply_again().changes().len(), 1);
        lab.assert_file(&format!("$FILE_STORAGE:iso/{name}"), b"two");
        open().set_modified(time + std::time::Duration::from_secs(3600)).unwrap();
        lab.assert_empty_plan();
    });
}

#[test]
fn a_listing_that_lags_causes_no_second_transfer() {
    scenario(|lab| {
        lab.sim.set_delay("listing_lag", std::time::Duration::from_secs(1));
        lab.file("a.iso", "one");
        lab.apply(&upload("a", "iso", "a.iso"));
        assert_eq!(lab.count("POST", "upload"), 1);
    });
}

#[test]
fn a_failed_transfer_is_sent_again() {
    scenario(|lab| {
        lab.apply(&snippet("u", "\"one\""));
        lab.control("PUT", "ssh", json!({"fail": {"command": "*u.yaml*", "message": "No space left on device"}}));
        lab.apply_fails(&snippet("u", "\"two\"")).assert_says("No space left on device");
        assert_eq!(lab.volume("local:snippets/u.yaml")["content"], "one");
        lab.apply_again();
        assert_eq!(lab.volume("local:snippets/u.yaml")["content"], "two");
    });
}

#[test]
fn a_transfer_that_left_nothing_fails_before_its_vm_starts() {
    scenario(|lab| {
        let vanish = json!({"method": "DELETE", "path": "/nodes/pve1/storage/local/content/local:snippets%2Fu.yaml", "params": {}});
        lab.fault(json!({"path": "/nodes/pve1/storage/local/content", "effect": "call", "call": vanish, "times": 0}));
        let user = vm(100, &format!("initialization {{ user_data_file_id = {FILE}.u.id }}"));
        lab.apply_fails(&(snippet("u", "\"one\"").replace("source_raw", "timeout_upload = 2\nsource_raw") + &user))
            .assert_says("u.yaml");
        assert_eq!(lab.vmids(), [0; 0]);
        lab.destroy();
    });
}

#[test]
fn ssh_that_says_nothing_or_has_another_key_is_refused() {
    scenario(|lab| {
        let port = lab.sim.ssh_port();
        let other_key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGb5m0Yv3pQ1m6tq8o0m4Yd0m1c3r9Xk2u7w5z8A1B2C";
        lab.file("../.ssh/known_hosts", format!("[127.0.0.1]:{port} {other_key}\n"));
        lab.apply_fails(&snippet("u", "\"one\"")).assert_says("host key");
        lab.control("PUT", "ssh", json!({"silent": true}));
        lab.apply_fails(&snippet("u", "\"one\"")).assert_says("pve1").assert_says(&format!("127.0.0.1, port {port}"));
        assert_eq!((lab.instances().len(), lab.volumes("pve1").len()), (0, 0));
        lab.write("");
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_large_image_is_streamed() {
    scenario(|lab| {
        let size = u64::from(scale("FERROX_IMAGE_MIB", 256)) << 20;
        File::create(lab.path("large.iso")).unwrap().set_len(size).unwrap();
        let rule = lab.fault(json!({"path": "*/upload", "effect": "hold", "after": true}));
        lab.write(&upload("a", "iso", "large.iso"));
        let mut running = lab.start(&["apply", "-auto-approve"]);
        eventually(|| running.has_ended() || lab.volumes("pve1").len() == 1);
        let peak = running.peak_provider_kib();
        lab.control("DELETE", &rule, serde_json::Value::Null);
        running.wait().expect(0);
        println!("{peak} KiB for {size} bytes");
        assert!(peak < 64 << 10, "{peak} KiB");
        assert_eq!(lab.volume("local:iso/large.iso")["size"], size);
    });
}

#[test]
fn an_upload_whose_reply_is_lost_is_not_sent_again_while_its_copy_runs() {
    scenario(|lab| {
        lab.control("PUT", "delays", json!({"task.imgcopy": "5s"}));
        lab.fault(json!({"path": "/nodes/*/upload", "effect": "cut", "after": true}));
        lab.file("a.iso", "content");
        let body = r#"node_name = "pve2"; datastore_id = "local"; source_file { path = "a.iso" }"#;
        lab.apply(&resource("proxmox_virtual_environment_file", "a", body));
        assert_eq!(lab.volumes("pve2"), ["local:iso/a.iso"]);
        assert_eq!(lab.writes().iter().filter(|write| write.path.ends_with("/upload")).count(), 1);
    });
}

#[test]
fn a_private_snippet_is_replaced_without_leftovers() {
    scenario(|lab| {
        for (content, way) in [("a", "stream"), ("b", "sftp"), ("c", "stream")] {
            let options = format!("file_mode = \"0400\"\nupload_mode = \"{way}\"\nsource_raw");
            lab.apply(&snippet("a", &format!("\"{content}\"")).replace("source_raw", &options));
            let stored = lab.control("GET", "nodes/pve1/volumes/local:snippets/a.yaml", json!(null));
            assert_eq!((&stored["content"], &stored["mode"]), (&json!(content), &json!("0400")));
        }
        let ssh = lab.control("GET", "ssh", json!(null));
        assert_eq!(lab.volumes("pve1"), ["local:snippets/a.yaml"]);
        assert!(!ssh["other_files"].to_string().contains(".ferrox-"), "{ssh}");
        assert_eq!(
            ssh["commands"].to_string().matches("chmod 0600").count(),
            2,
            "closed to others before it is written"
        );
    });
}
