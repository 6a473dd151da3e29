//! Two people and a CI runner share a remote state, and take Ferrox from a release.

use std::path::Path;

use serde_json::json;

use super::checkouts::{Checkout, offer_bpg};
use super::site::{RELEASE, Site};
use crate::examples;
use crate::harness::hcl::*;
use crate::harness::*;

const REQUIREMENT: &str = "# Keep this.\nterraform {\n  required_providers {\n    proxmox = {\n      source  = \"bpg/proxmox\" # and this\n      version = \"0.111.1\"\n    }\n  }\n}\n";

fn write_project(lab: &Lab, site: &Site) {
    let disks = json!({"scsi0": "local-lvm:4", "scsi1": "local-lvm:2", "cpu": "host", "scsihw": "virtio-scsi-single", "ciuser": "ops"});
    lab.make_template(9000, disks);
    lab.add_images();
    let member = format!("pool_id = proxmox_virtual_environment_pool.p.id; vm_id = {CONTAINER}.c300.vm_id");
    let system = "operating_system { template_file_id = \"$ARCHIVE\"; type = \"debian\" }";
    // The containers stay off, because bpg's provider races with Proxmox to start a new one.
    let settings = format!(
        "started = false; unprivileged = true; {system}; initialization {{ hostname = \"c\" }}; disk {{ datastore_id = \"local-lvm\" }}"
    );
    let root = [
        spread(&format!("terraform {{ backend \"http\" {{ address = \"https://{}/state\" }} }}", site.host)),
        spread(
            "variable \"note\" { default = \"first\" }; module \"guests\" { source = \"./guests\" }; output \"vm\" { value = module.guests.vm }",
        ),
        resource("proxmox_virtual_environment_pool", "p", "pool_id = \"p\"; comment = var.note"),
        container(300, &settings),
        container(301, &format!("{settings}; pool_id = proxmox_virtual_environment_pool.p.id")),
        resource("proxmox_pool_membership", "m", &member),
    ];
    lab.file("main.tf", root.concat());
    lab.file("versions.tf", REQUIREMENT);
    let output = spread(&format!("output \"vm\" {{ value = {VM}.v200.vm_id }}"));
    lab.file("guests/main.tf", REQUIREMENT.to_owned() + &vm(200, "clone { vm_id = 9000 }") + &output);
}

/// `peer` is bpg's provider. A stand-in cannot show that it is locked out.
fn switch_work_and_undo(lab: &Lab, peer: Option<&Path>, route: impl Fn(&Site) -> [String; 2]) {
    let (site, mine) = (Site::start(lab), Checkout(lab, ""));
    offer_bpg(lab, peer, "0.111.1");
    write_project(lab, &site);
    mine.cli(&["init"]).expect(0);
    mine.apply();
    let (before, guests) = (mine.files(), [200, 300, 301].map(|vmid| lab.guest(vmid)));
    let theirs = mine.share_with("../theirs");
    theirs.cli(&["init"]).expect(0);
    lab.clear_requests();

    let [option, place] = route(&site);
    mine.switch(&[&option, &place]).expect(0).assert_says("The plan shows no changes");
    assert!(mine.files().values().all(|content| content.len() < 10_000), "a binary would be committed");
    let lock_file = mine.read(".terraform.lock.hcl");
    assert!(
        lock_file.matches("\"zh:").count() >= 2 && (option == "--source" || lock_file.matches("\"h1:").count() == 2),
        "{lock_file}"
    );
    if option == "--source" {
        let edited = REQUIREMENT.replace("bpg/proxmox", &place).replace("0.111.1", "~> 0.1");
        assert!(mine.read("guests/main.tf").starts_with(&edited) && !lock_file.contains("bpg"));
    }

    let runner = mine.share_with("../runner");
    if option == "--mirror" {
        mine.share_with("../unprepared").cli(&["init"]).expect(1).assert_says("checksums");
        lab.set_env("TF_CLI_CONFIG_FILE", Some("ferrox.tfrc"));
    }
    runner.cli(&["init", "-lockfile=readonly"]).expect(0);
    lab.set_env("TF_CLI_CONFIG_FILE", None);
    runner.switch(&["--check"]).expect(0);
    lab.set_env("TF_VAR_note", Some("second"));
    runner.apply().assert_says("0 added, 1 changed, 0 destroyed");
    assert!(
        site.state()["resources"]
            .as_array()
            .unwrap()
            .iter()
            .all(|resource| resource["instances"][0]["schema_version"] == 1)
    );

    if peer.is_some() {
        let state = site.state();
        theirs.cli(&["init"]).expect(0);
        theirs.switch(&["--check"]).expect(1).assert_says("runs bpg's provider");
        for command in ["apply", "destroy"] {
            theirs.cli(&[command, "-auto-approve"]).expect(1).assert_says("newer provider version");
        }
        assert_eq!(site.state(), state);
    }

    let theirs = mine.share_with("../theirs");
    theirs.switch(&["--undo"]).expect(0).assert_says("runs bpg's provider again");
    assert!(theirs.files() == before);
    theirs.share_with("").switch(&["--undo"]).expect(0);
    mine.cli(&["init"]).expect(0);
    assert!(mine.files() == before);
    for checkout in [theirs, mine] {
        checkout.assert_empty_plan();
    }
    assert_eq!(lab.write_lines().into_iter().find(|line| !line.contains("/pools")), None);
    assert_eq!([200, 300, 301].map(|vmid| lab.guest(vmid)), guests);
}

pub fn through_each_route(peer: Option<&Path>) {
    on_every_cli(|lab| switch_work_and_undo(lab, peer, |site| ["--source".to_owned(), site.address()]));
    on_every_cli(|lab| {
        switch_work_and_undo(lab, peer, |site| ["--mirror".to_owned(), format!("https://{}/mirror", site.host)])
    });
    let folder = |_: &Site| ["--mirror".to_owned(), RELEASE.folder.join("mirror").display().to_string()];
    scenario(|lab| switch_work_and_undo(lab, peer, folder));
}

#[test]
#[ignore = "needs gpg, openssl and zip"]
fn each_route_goes_there_and_back() {
    through_each_route(None);
}

#[test]
#[ignore = "needs gpg, openssl and zip"]
fn the_demo_runs_with_the_signed_files_from_a_registry() {
    on_every_cli(|lab| {
        let site = Site::start(lab);
        lab.set_env("TF_CLI_CONFIG_FILE", None);
        lab.write(&examples::whole(lab, "demo").replace("terraform.local/ferrox/proxmox", &site.address()));
        lab.run(&["init"]).expect(0).assert_says("signed, key ID");
        lab.apply_again();
        assert_eq!(lab.vmids().len(), 4);
    });
}

#[test]
#[ignore = "needs git"]
fn a_remote_module_that_asks_for_bpg_is_named() {
    scenario(|lab| {
        lab.file("../shared/main.tf", REQUIREMENT);
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
        for words in [&["init"][..], &["add", "."], &["commit", "-m", "A module"]] {
            lab.run_in("../shared", "git", &[&identity, words].concat()).expect(0);
        }
        let source = format!("git::file://{}", lab.home().join("shared").display());
        let project = Checkout::applied(lab, &spread(&format!("module \"base\" {{ source = \"{source}\" }}")));
        let before = project.files();
        project
            .switch(&["--source", "localhost:1/ferrox/proxmox"])
            .expect(1)
            .assert_says_each(["module.base", "--mirror"]);
        assert!(project.files() == before);
    });
}
