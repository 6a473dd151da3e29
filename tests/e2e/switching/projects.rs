//! `switch` and `switch --undo` in one project.

use std::fs;

use serde_json::json;

use super::checkouts::{Checkout, files_below, offer_bpg, write_script};
use crate::harness::hcl::*;
use crate::harness::*;

const LOCK_FILE: &str = ".terraform.lock.hcl";

fn pool(name: &str) -> String {
    resource("proxmox_virtual_environment_pool", "a", &format!("pool_id = {name}"))
}

fn pin(lab: &Lab, version: &str) {
    let entry = format!("source = \"bpg/proxmox\"; version = \"{version}\"");
    lab.file("versions.tf", spread(&format!("terraform {{ required_providers {{ proxmox = {{ {entry} }} }} }}")));
}

fn schema_versions(lab: &Lab) -> Vec<u64> {
    let ours = lab.instances().into_iter().filter(|(address, _)| address.starts_with("proxmox"));
    ours.map(|(_, instance)| instance["schema_version"].as_u64().unwrap()).collect()
}

#[test]
fn another_checkout_undoes_and_leaves_what_is_not_ours() {
    on_every_cli(|lab| {
        lab.add_images();
        let backend =
            spread(&format!("terraform {{ backend \"local\" {{ path = {:?} }} }}", lab.path("terraform.tfstate")));
        let member =
            "pool_id = proxmox_virtual_environment_pool.a.id; vm_id = proxmox_virtual_environment_container.c300.vm_id";
        let numbers =
            resource("terraform_data", "other", "triggers_replace = [100 / 3, 123456789012345678901234567890]");
        let hcl = [
            backend,
            pool("\"p\""),
            container(300, "disk { datastore_id = \"local-lvm\" }"),
            resource("proxmox_pool_membership", "m", member),
            numbers,
        ];
        let mine = Checkout::applied(lab, &hcl.concat());
        let before = mine.files();
        mine.switch(&[]).expect(0).assert_says("The plan shows no changes");
        mine.switch(&["--check"]).expect(0).assert_says("runs Ferrox");
        mine.apply();
        assert_eq!(schema_versions(lab), [1, 1, 1]);
        assert_eq!(lab.state(&format!("{CONTAINER}.c300"))["pool_id"], "p");

        lab.clear_requests();
        let theirs = mine.share_with("../theirs");
        theirs.switch(&[]).expect(0);
        theirs.switch(&["--undo"]).expect(0).assert_says("The plan shows no changes");
        assert!(theirs.files() == before && !theirs.has_ferrox());
        assert_eq!(schema_versions(lab), [0, 0, 0]);
        assert_eq!(lab.state(&format!("{CONTAINER}.c300"))["pool_id"], json!(null));
        theirs.assert_empty_plan();
        theirs.switch(&["--undo"]).expect(0).assert_says("nothing to undo");
        lab.assert_no_writes();
    });
}

#[test]
fn a_name_that_ferrox_lacks_leaves_the_project_as_it_was() {
    scenario(|lab| {
        pin(lab, "0.111.1");
        let project = Checkout::applied(lab, &pool("\"p\""));
        let (state, argument) = (project.read("terraform.tfstate"), pool("\"p\"; colour = 1"));
        let orphan = state.replace("proxmox_virtual_environment_pool", "proxmox_later");
        for (file, text, name) in [
            ("more.tf", resource("proxmox_later", "a", ""), "proxmox_later"),
            ("main.tf", argument, "colour"),
            ("terraform.tfstate", orphan, "has a proxmox_later"),
        ] {
            let earlier = fs::read(project.path(file)).unwrap_or_default();
            lab.file(file, text);
            let before = project.files();
            project.switch(&["--no-plan"]).expect(1).assert_says_each(["Ferrox lacks", name, "put back"]);
            assert!(project.files() == before && !project.has_ferrox() && !project.path(".ferrox").exists());
            lab.file(file, earlier);
        }
        project.assert_empty_plan();
    });
}

/// A CLI that runs these lines of shell first.
fn wrapped_cli(lab: &Lab, before: &str) -> String {
    let path = lab.home().join("bin/cli");
    write_script(&path, &format!("{before}\nexec {:?} \"$@\"", lab.cli.path));
    path.to_str().unwrap().to_owned()
}

#[test]
fn a_difference_is_reported_and_an_undo_that_would_replace_is_taken_back() {
    scenario(|lab| {
        let project = Checkout::applied(lab, &pool("\"p\""));
        let address = "proxmox_virtual_environment_pool.a";
        let cli =
            wrapped_cli(lab, &format!("[ \"$1\" != plan ] || [ -d terraform.d ] || set -- \"$@\" -replace={address}"));
        lab.ferrox(&["switch", "--cli", &cli])
            .expect(0)
            .assert_says_each([&format!("{address}: replace before, no change now"), "The plans differ"]);
        let (files, instances) = (project.files(), lab.instances());
        lab.ferrox(&["switch", "--undo", "--cli", &cli])
            .expect(1)
            .assert_says_each(["would replace or destroy", address]);
        assert!(project.files() == files && project.has_ferrox());
        assert_eq!(lab.instances(), instances);

        let cli = wrapped_cli(lab, "[ \"$1\" != plan ] || [ -d terraform.d ] || set -- \"$@\" -var=undeclared=1");
        lab.ferrox(&["switch", "--undo", "--cli", &cli]).expect(1).assert_says("cannot plan this project");
        assert!(project.files() == files && lab.instances() == instances);
        project.assert_empty_plan();
    });
}

#[test]
fn where_it_cannot_plan_it_says_so_and_takes_options_for_that() {
    scenario(|lab| {
        offer_bpg(lab, None, "0.111.1");
        lab.file("main.tf", "variable \"name\" {}\n".to_owned() + &pool("var.name"));
        let project = Checkout(lab, "");
        project.switch(&[]).expect(0).assert_says_each([
            "Could not plan",
            "No value for required variable",
            "now runs Ferrox",
        ]);
        project.switch(&["--", "-var=name=p"]).expect(0).assert_says("create before, create now");
    });
}

#[test]
fn killed_at_any_step_either_command_can_be_run_again() {
    scenario(|lab| {
        pin(lab, "0.111.1");
        let project = Checkout::applied(lab, &pool("\"p\""));
        let (before, calls) = (project.files(), lab.home().join("calls"));
        let cli =
            wrapped_cli(lab, &format!("echo >>{calls:?}; [ $(wc -l <{calls:?}) != $LAST_CALL ] || exec kill -9 $PPID"));
        for options in [&["switch", "--cli", &cli][..], &["switch", "--undo", "--cli", &cli]] {
            let kills = (2..).take_while(|call| {
                fs::write(&calls, "").unwrap();
                lab.set_env("LAST_CALL", Some(&call.to_string()));
                let run = lab.ferrox(options);
                assert!(run.code <= 0, "{}", run.text);
                run.code != 0
            });
            assert!(kills.count() > 5);
            assert_eq!(project.has_ferrox(), options.len() == 3);
            project.assert_empty_plan();
        }
        assert!(project.files() == before);
        assert_eq!(schema_versions(lab), [0]);
    });
}

#[test]
fn the_projects_that_share_its_lock_file_and_its_plugin_cache_go_on() {
    scenario(|lab| {
        fs::create_dir(lab.home().join("cache")).unwrap();
        lab.set_env("TF_PLUGIN_CACHE_DIR", lab.home().join("cache").to_str());
        pin(lab, "~> 0.111");
        let project = Checkout::applied(lab, &pool("\"p\""));
        let other = project.share_with("../other");
        other.cli(&["init"]).expect(0);
        fs::remove_file(project.path(LOCK_FILE)).unwrap();
        std::os::unix::fs::symlink(format!("../other/{LOCK_FILE}"), project.path(LOCK_FILE)).unwrap();
        let before = other.files();

        project.switch(&["--no-plan"]).expect(0).assert_says("was a link").assert_silent_on("Warning");
        let fresh = project.share_with("../fresh");
        fresh.cli(&["init"]).expect(0);
        other.cli(&["validate"]).expect(0);
        assert!(other.files() == before && !other.has_ferrox() && fresh.has_ferrox());
        project.switch(&["--undo", "--no-plan"]).expect(0);
        assert!(project.path(LOCK_FILE).is_symlink());
        project.assert_empty_plan();
    });
}

#[test]
fn every_workspace_goes_back() {
    scenario(|lab| {
        let project = Checkout::applied(lab, &pool("terraform.workspace"));
        project.cli(&["workspace", "new", "staging"]).expect(0);
        project.switch(&[]).expect(0).assert_says("(workspace staging): create before, create now");
        project.apply();
        project.switch(&["--undo"]).expect(0).assert_says("The plan shows no changes");
        for state in ["terraform.tfstate", "terraform.tfstate.d/staging/terraform.tfstate"] {
            assert!(project.read(state).replace(' ', "").contains("\"schema_version\":0"));
        }
    });
}

#[test]
fn the_other_cli_is_not_run_in_place_of_the_one_that_wrote_the_lock_file() {
    scenario(|lab| {
        let project = Checkout::applied(lab, "");
        write_script(&lab.home().join("bin").join(if lab.cli.is_tofu { "terraform" } else { "tofu" }), "");
        lab.set_env("PATH", lab.home().join("bin").to_str());
        let before = project.files();
        lab.ferrox(&["switch"]).expect(1).assert_says("--cli");
        assert!(project.files() == before);
    });
}

/// That release left the binary under the locked version, and a backup that only one checkout has.
#[test]
fn what_the_first_release_left_is_undone() {
    scenario(|lab| {
        let project = Checkout::applied(lab, &pool("\"p\""));
        let before = project.files();
        let installed = files_below(&project.path(".terraform/providers")).pop().unwrap();
        let below_providers = installed.strip_prefix(project.path(".terraform/providers")).unwrap();
        lab.file(".ferrox/.gitignore", "*\n");
        lab.file(".ferrox/before-switch/complete", "");
        fs::rename(project.path(LOCK_FILE), project.path(".ferrox/before-switch").join(LOCK_FILE)).unwrap();
        fs::create_dir(project.path(".terraform/ferrox")).unwrap();
        fs::rename(project.path(".terraform/providers"), project.path(".terraform/ferrox/before-switch")).unwrap();
        let binary = project.path("terraform.d/plugins").join(below_providers);
        fs::create_dir_all(binary.parent().unwrap()).unwrap();
        fs::copy(PROVIDER, binary).unwrap();
        project.cli(&["init"]).expect(0);
        assert!(project.has_ferrox());

        for checkout in [project.share_with("../fresh"), project] {
            checkout.switch(&["--undo", "--no-plan"]).expect(0);
            assert!(checkout.files() == before && !checkout.has_ferrox());
        }
        project.assert_empty_plan();
    });
}

#[test]
#[ignore = "needs OpenTofu in FERROX_CLIS"]
fn an_encrypted_state_is_never_written_in_clear() {
    scenario_with(Cli::all().iter().find(|cli| cli.is_tofu).unwrap(), pve_sim::Release::V9_1, |lab| {
        let encryption = r#"terraform { encryption { key_provider "pbkdf2" "k" { passphrase = "a-long-enough-passphrase"; iterations = 200000 }; method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }; state { method = method.aes_gcm.m } } }"#;
        let secret = resource("terraform_data", "secret", "input = sensitive(upper(\"canary\"))");
        let project = Checkout::applied(lab, &(spread(encryption) + &pool("\"p\"") + &secret));
        lab.set_env("TMPDIR", lab.home().to_str());
        project.switch(&[]).expect(0).assert_says("The plan shows no changes");
        project
            .switch(&["--undo"])
            .expect(0)
            .assert_says_each(["take Ferrox's records out", "The plan shows no changes"]);
        let has_it = |file: &std::path::PathBuf| fs::read_to_string(file).is_ok_and(|text| text.contains("CANARY"));
        assert_eq!(files_below(lab.home()).into_iter().find(has_it), None);
        assert!(
            project
                .cli(&["state", "pull"])
                .text
                .replace(' ', "")
                .contains("\"schema_version\":0,\"attributes\":{\"comment\"")
        );
    });
}

#[test]
#[ignore = "needs Terragrunt in FERROX_TERRAGRUNT"]
fn a_terragrunt_unit_switches_and_goes_back() {
    scenario(|lab| {
        let terragrunt = std::path::PathBuf::from(std::env::var_os("FERROX_TERRAGRUNT").unwrap());
        write_script(&lab.home().join("bin/terragrunt"), &format!("exec {terragrunt:?} \"$@\""));
        lab.set_env("PATH", Some(&format!("{}:{}", lab.home().join("bin").display(), std::env::var("PATH").unwrap())));
        lab.set_env("TG_TF_PATH", lab.cli.path.to_str());
        offer_bpg(lab, None, "0.111.1");
        lab.file("main.tf", pool("\"p\""));
        lab.file("../unit/terragrunt.hcl", "terraform {\n  source = \"../project\"\n}\n");
        let (unit, run) =
            (Checkout(lab, "../unit"), |words: &[&str]| lab.run_in("../unit", &terragrunt, words).expect(0));
        run(&["apply", "-auto-approve"]);
        let before = unit.read(LOCK_FILE);

        unit.switch(&[]).expect(0).assert_says("The plan shows no changes");
        run(&["plan", "-detailed-exitcode"]);
        assert!(unit.read(LOCK_FILE).contains("0.111.999"));
        unit.switch(&["--check"]).expect(0);
        unit.switch(&["--undo"]).expect(0).assert_says_each(["take Ferrox's records out", "The plan shows no changes"]);
        run(&["plan", "-detailed-exitcode"]);
        assert_eq!(unit.read(LOCK_FILE), before);
        assert_eq!(lab.count("POST", "/pools"), 1);
    });
}
