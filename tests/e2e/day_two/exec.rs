//! Files and commands in a guest.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::harness::hcl::*;
use crate::harness::*;

const EXEC: &str = "proxmox_guest_exec";
const AGENT: &str = "agent { enabled = true }; network_device { bridge = \"vmbr0\" }; disk { interface = \"scsi0\" }";

/// `body` is taken as it is.
fn exec(name: &str, guest: &str, body: &str) -> String {
    format!("resource \"{EXEC}\" \"{name}\" {{\nvm_id = {guest}.vm_id\n{body}\n}}\n")
}

fn files(lab: &Lab, vmid: u32) -> Value {
    lab.control("GET", &format!("guests/{vmid}/files"), Value::Null)
}

/// Everything is read back by commands, so that this can run in any guest.
fn assert_all_stays_text(lab: &Lab, guests: &str, address: &str) {
    let (path, text) = ("/tmp/a b/$(id)'ü\".txt", "Größe ✓ `id` $HOME \\n'\"\n");
    let large = Vec::from_iter((0..120_000_u32).map(|index| (index % 251) as u8));
    lab.file("large", &large);
    let quoted = |text: &str| json!(text).to_string();
    let write = format!(
        "files = {{ {} = {}, \"/tmp/empty\" = \"\" }}\nfiles_base64 = {{ \"/tmp/large\" = filebase64(\"large\") }}",
        quoted(path),
        quoted(text)
    );
    let after = format!("depends_on = [{EXEC}.write]");
    let all = [
        exec("write", address, &format!("{write}\ncommand = [\"cat\", {}]", quoted(path))),
        exec("empty", address, &format!("command = [\"cat\", \"/tmp/empty\"]\n{after}")),
        exec("sum", address, &format!("command = [\"sha256sum\", \"/tmp/large\"]\n{after}")),
        exec("echo", address, &format!("command = [\"echo\", \"a;b\", \"\", {}]", quoted(path))),
        exec(
            "fails",
            address,
            "command = [\"sh\", \"-c\", \"base64 -d; exit 3\"]\ninput = \"aGk=\"\nallowed_exit_codes = [3]",
        ),
    ];
    lab.apply(&(guests.to_owned() + &all.concat()));
    let output = |name: &str| lab.state(&format!("{EXEC}.{name}"))["stdout"].as_str().unwrap().to_owned();
    let sum = hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &large));
    assert_eq!(["write", "echo", "fails"].map(output), [text.to_owned(), format!("a;b  {path}\n"), "hi".to_owned()]);
    assert_eq!((&output("sum")[..64], lab.state(&format!("{EXEC}.fails"))["exit_code"].clone()), (&*sum, json!(3)));
}

#[test]
fn arguments_and_contents_stay_text_in_a_vm() {
    anywhere(&[Need::CloudImage, Need::Bridge], |lab, [id]| {
        let system = disk("scsi0", "import_from = \"$CLOUD_IMAGE\"; size = 4");
        let guest = vm(
            id,
            &format!(
                "{system}{CARD}agent {{ enabled = true; wait_for_ip {{ disabled = true }} }}; stop_on_destroy = true"
            ),
        );
        assert_all_stays_text(lab, &guest, &format!("{VM}.v{id}"));
    });
}

#[test]
fn arguments_and_contents_stay_text_in_a_container() {
    anywhere(&[Need::RunningContainers, Need::Ssh], |lab, [id]| {
        assert_all_stays_text(
            lab,
            &container(id, "disk { datastore_id = \"$STORAGE\" }"),
            &format!("{CONTAINER}.c{id}"),
        );
    });
}

#[test]
fn it_runs_again_only_for_a_change_that_matters_and_after_a_failure() {
    scenario(|lab| {
        let hcl = |body: &str| vm(100, AGENT) + &exec("a", &format!("{VM}.v100"), body);
        let append = "command = [\"sh\", \"-c\", \"echo x >>/tmp/runs\"]\n";
        for (more, runs) in [("", "x\n"), ("timeout = \"1m\"", "x\n"), ("triggers = { a = 1 }", "x\nx\n")] {
            lab.apply(&hcl(&format!("{append}{more}")));
            assert_eq!(files(lab, 100)["/tmp/runs"]["text"], runs);
        }
        lab.apply_fails(&hcl("command = [\"cat\", \"/missing\"]"))
            .assert_says("ended with status 1")
            .assert_says("No such file");
        for (body, problem) in [
            ("", "There is nothing to do"),
            ("files = { a = \"\" }", "absolute path"),
            ("files_base64 = { \"/a\" = \"!\" }", "must be base64"),
            ("files = { \"/a\" = \"\" }\nsecret_files = { \"/a\" = \"\" }", "Keep one"),
        ] {
            lab.plan_fails(&hcl(body)).assert_says(problem);
        }
        lab.apply_fails(&hcl(append).replace("vm_id = 100", "vm_id = 100\nstarted = false"))
            .assert_says("VM 100 is not running");
        lab.destroy();
    });
}

#[test]
fn a_command_whose_reply_was_lost_is_not_run_again() {
    on_recent_clis(|lab| {
        let hcl =
            vm(100, AGENT) + &exec("a", &format!("{VM}.v100"), "command = [\"sh\", \"-c\", \"echo x >>/tmp/runs\"]");
        lab.fault(json!({"method": "POST", "path": "*/agent/exec", "effect": "cut", "after": true}));
        lab.apply_fails(&hcl).assert_says("It is not known how the command in VM 100 ended");
        for _ in 0..2 {
            lab.apply_fails(&hcl).assert_says("may have run already");
        }
        lab.run(&["untaint", &format!("{EXEC}.a")]).expect(0);
        lab.apply(&hcl);
        assert_eq!(files(lab, 100)["/tmp/runs"]["text"], "x\n");
    });
}

#[test]
fn a_write_only_secret_reaches_the_guest_and_neither_state_nor_log() {
    on_recent_clis(|lab| {
        lab.set_env("TF_LOG_PROVIDER", Some("debug"));
        let body = "secret_files_wo = { \"/etc/app/key\" = \"first-s3cret\" }\nsecret_files_wo_version = 1\n\
                    input_wo = \"second-s3cret\"\ninput_wo_version = 1\ncommand = [\"sh\", \"-c\", \"cat; cat /etc/app/key\"]";
        let run =
            lab.apply(&(vm(100, &format!("{AGENT}; cpu {{ cores = 3 }}")) + &exec("a", &format!("{VM}.v100"), body)));
        let key = &files(lab, 100)["/etc/app/key"];
        assert_eq!([&key["text"], &key["mode"]], ["first-s3cret", "600"]);
        assert_eq!(lab.state(&format!("{EXEC}.a"))["stdout"], "(sensitive)(sensitive)");
        let everything = [run.text.clone(), run.log.clone(), lab.state_file().to_string()].concat();
        assert!(!everything.contains("s3cret") && !everything.contains(&BASE64_STANDARD.encode("first-s3cret")));
        for phrase in ["cores=3", "input-data=(sensitive)", "step: make VM 100", "step: write /etc/app/key"] {
            assert!(run.log.contains(phrase), "{phrase} is not in {}", run.log);
        }
    });
}

#[test]
fn the_agent_of_a_windows_guest_writes_files_itself() {
    scenario(|lab| {
        let hcl = |map: &str| {
            vm(100, &format!("{AGENT}; operating_system {{ type = \"win11\" }}"))
                + &exec("a", &format!("{VM}.v100"), &format!("{map} = {{ \"C:/a.txt\" = \"ü\" }}"))
        };
        lab.apply_fails(&hcl("secret_files")).assert_says("cannot make a file private");
        lab.apply(&hcl("files"));
        assert_eq!(files(lab, 100)["C:/a.txt"]["text"], "ü");
    });
}
