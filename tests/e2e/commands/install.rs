//! `install` and `switch`, with a plain `init` and no CLI settings.

use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn an_installed_binary_is_found_under_its_own_address() {
    anywhere_on_every_cli(&[], |lab, [id]| {
        lab.set_env("TF_CLI_CONFIG_FILE", None);
        lab.ferrox(&["--version"]).expect(0).assert_says(env!("CARGO_PKG_VERSION"));
        lab.ferrox(&["install"]).expect(0);
        lab.file(
            "versions.tf",
            spread("terraform { required_providers { proxmox = { source = \"terraform.local/ferrox/proxmox\" } } }"),
        );
        lab.run(&["init"]).expect(0);
        lab.apply(&vm(id, ""));
        assert_eq!(lab.vmids(), [id]);
    });
}

#[test]
fn a_switched_project_keeps_its_source_and_its_pin_also_in_modules() {
    anywhere_on_every_cli(&[], |lab, [id]| {
        lab.set_env("TF_CLI_CONFIG_FILE", None);
        let pinned = spread(
            "terraform { required_providers { proxmox = { source = \"bpg/proxmox\"; version = \"0.111.1\" } } }",
        );
        lab.file("guests/main.tf", pinned + &vm(id, ""));
        lab.write("module \"guests\" {\nsource = \"./guests\"\n}\n");
        let cli = lab.cli.path.to_str().unwrap();
        lab.ferrox(&["switch", "--dry-run", "--cli", cli]).expect(0).assert_says("This will:");
        assert!(!lab.path("terraform.d").exists());
        lab.ferrox(&["switch", "--cli", cli]).expect(0);
        lab.apply_again();
        assert_eq!(lab.vmids(), [id]);
        assert!(!lab.home().join(".terraform.d/plugins").exists());
    });
}
