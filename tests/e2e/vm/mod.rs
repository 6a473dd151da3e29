//! `proxmox_virtual_environment_vm`.

use crate::harness::on_every_cli;

#[test]
fn a_bad_argument_is_refused_at_its_line() {
    on_every_cli(|lab| {
        let hcl = "resource \"proxmox_virtual_environment_vm\" \"a\" {\nnode_name = \"pve1\"\nbios = \"uefi\"\n}";
        lab.plan_fails(hcl).assert_says("on main.tf line 3").assert_says("It must be one of `seabios`, `ovmf`");
    });
}
