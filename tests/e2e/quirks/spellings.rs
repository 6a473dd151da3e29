//! Two spellings of one thing, whether a person or Proxmox chose the second.

use serde_json::{Value, json};

use crate::harness::hcl::*;
use crate::harness::*;

fn grant(path: &str, rest: &str) -> String {
    format!("acl {{ path = \"{path}\"; role_id = \"PVEAuditor\"; {rest} }}")
}

fn subjects(grants: &str) -> String {
    resource("proxmox_virtual_environment_user", "a", &format!("user_id = \"a@pve\"; {grants}"))
        + &resource("proxmox_virtual_environment_group", "a", &format!("group_id = \"ops\"; {grants}"))
}

#[test]
fn a_grant_stays_however_its_path_is_spelled() {
    scenario(|lab| {
        let alone = |path: &str| {
            let body =
                format!("path = \"{path}\"; role_id = \"NoAccess\"; user_id = proxmox_virtual_environment_user.a.id");
            resource("proxmox_acl", "a", &body)
        };
        let held = || {
            let rows = lab.get("/access/acl");
            let mut rows = Vec::from_iter(
                rows.as_array().unwrap().iter().map(|row| format!("{} {}", row["path"], row["propagate"])),
            );
            rows.sort();
            rows.join(", ").replace('"', "")
        };
        lab.apply(&(subjects(&grant("/storage/", "propagate = true")) + &alone("/vms/")));
        assert_eq!(held(), "/storage 1, /storage 1, /vms 1");
        lab.apply(&(subjects(&grant("//storage", "propagate = true")) + &alone("/vms"))).assert_says("No changes");
        lab.apply(&(subjects(&grant("/storage", "propagate = false")) + &alone("/vms")));
        assert_eq!(held(), "/storage 0, /storage 0, /vms 1");

        let both = format!("{}; {}", grant("/storage", ""), grant("/storage/", "propagate = true"));
        lab.plan_fails(&subjects(&both)).assert_says("Two `acl` blocks say different things of /storage");
    });
}

#[test]
fn firewall_names_and_addresses_have_one_meaning() {
    scenario(|lab| {
        let hcl = |name: &str, entries: &[&str]| {
            let entries: String = entries.iter().map(|entry| format!("cidr {{ name = \"{entry}\" }}; ")).collect();
            let group = "proxmox_virtual_environment_cluster_firewall_security_group";
            resource("proxmox_virtual_environment_firewall_ipset", "a", &format!("name = \"{name}\"; {entries}"))
                + &resource(
                    "proxmox_virtual_environment_firewall_alias",
                    "a",
                    &format!("name = \"{name}\"; cidr = \"192.0.2.1/32\""),
                )
                + &resource(group, "a", &format!("name = \"{name}\"; rule {{ type = \"in\"; action = \"DROP\" }}"))
                + &resource(
                    "proxmox_virtual_environment_firewall_rules",
                    "a",
                    &format!("rule {{ security_group = {group}.a.name }}"),
                )
        };
        lab.apply(&hcl("Web", &["10.0.0.1/32", "10.0.0.1", "10.1.0.5/24", "2001:DB8:0::1"]));
        assert_eq!(lab.get("/cluster/firewall/ipset/web").as_array().unwrap().len(), 3);
        assert_eq!(lab.get("/cluster/firewall/rules")[0]["action"], "web");
        assert!(!lab.write_lines().iter().any(|line| line.contains("/Web")), "{:?}", lab.write_lines());
        lab.apply(&hcl("web", &["2001:db8::1/128", "10.1.0.0/24", "10.0.0.1"])).assert_says("No changes");
        lab.clear_requests();
        lab.apply(&hcl("web", &["2001:db8::1/128", "10.1.0.0/24", "10.0.0.1", "10.0.0.2"]));
        assert_eq!(lab.write_lines(), ["POST /cluster/firewall/ipset/web"]);
    });
}

#[test]
fn a_mount_keeps_its_volume_when_its_path_is_respelled_and_moved() {
    scenario(|lab| {
        lab.add_images();
        let hcl = |paths: [&str; 2]| {
            let mount = |path| format!("mount_point {{ path = \"{path}\"; volume = \"local-lvm\"; size = \"1G\" }}");
            container(100, &format!("started = false; {}", paths.map(mount).join("; ")))
        };
        lab.apply(&hcl(["/data/", "/logs"]));
        let volumes = lab.volumes("pve1");
        lab.apply(&hcl(["/logs/", "/data"]));
        assert_eq!(lab.volumes("pve1"), volumes);
        lab.assert_config(100, json!({"mp0": "mp=/data", "mp1": "mp=/logs/", "unused0": Value::Null}));
    });
}

#[test]
fn the_defaults_of_a_sync_may_be_written_in_any_form() {
    scenario(|lab| {
        let hcl = |options: &str| {
            let body = "realm = \"corp\"; server1 = \"a.test\"; base_dn = \"dc=a\"; sync_defaults_options";
            resource("proxmox_realm_ldap", "a", &format!("{body} = \"{options}\""))
        };
        for (written, held) in [
            ("scope=users,enable-new=1", "enable-new=1,scope=users"),
            ("purge=1,enable-new=false,full=1", "enable-new=0,remove-vanished=entry;properties;acl"),
        ] {
            lab.apply(&hcl(written));
            assert_eq!(lab.get("/access/domains/corp")["sync-defaults-options"], held);
        }
    });
}
