//! `proxmox_virtual_environment_download_file`.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

use super::{DOWNLOAD, ssh_connections, without_ssh};

const URL: &str = "https://images.test/a.qcow2";

fn download(url: &str, rest: &str) -> String {
    on_node(DOWNLOAD, "a", &format!("datastore_id = \"local\"; content_type = \"import\"; url = \"{url}\"; {rest}"))
}

#[test]
fn an_image_needs_only_a_token_and_a_new_one_leaves_its_vms_alone() {
    scenario(|lab| {
        without_ssh(lab);
        let user =
            |vmid, argument: &str| vm(vmid, &format!("disk {{ interface = \"scsi0\"; {argument} = {DOWNLOAD}.a.id }}"));
        lab.apply(&(download(URL, "") + &user(100, "import_from") + &user(101, "file_id")));
        let before = [100, 101].map(|vmid| lab.guest(vmid));
        assert_eq!(lab.volume("local-lvm:vm-101-disk-0")["sha256"], lab.volume("local:import/a.qcow2")["sha256"]);
        lab.control("POST", "urls", json!({"url": URL, "size": 99_999}));
        assert_eq!(lab.apply_again().changes(), [(&*format!("{DOWNLOAD}.a"), "updated in-place")]);
        assert_eq!(lab.volume("local:import/a.qcow2")["size"], 99_999);
        assert_eq!(([100, 101].map(|vmid| lab.guest(vmid)), ssh_connections(lab)), (before, 0));
        lab.reimport(&format!("{DOWNLOAD}.a"), "pve1/local:import/a.qcow2");
    });
}

#[test]
fn an_image_stored_as_iso_reaches_a_disk_over_ssh() {
    scenario(|lab| {
        let image =
            download("https://images.test/a.img.zst", "file_name = \"a.img\"; decompression_algorithm = \"zst\"");
        lab.apply(
            &(image.replace("\"import\"", "\"iso\"")
                + &vm(100, &format!("disk {{ interface = \"virtio0\"; file_id = {DOWNLOAD}.a.id }}"))),
        );
        lab.assert_config(100, json!({"virtio0": "local-lvm:vm-100-disk-0,size=8G"}));
        assert_eq!(lab.volume("local-lvm:vm-100-disk-0")["sha256"], lab.volume("local:iso/a.img")["sha256"]);
    });
}

#[test]
fn a_dead_url_is_a_warning_and_never_costs_the_stored_file() {
    scenario(|lab| {
        let named = "file_name = \"a.qcow2\"";
        lab.apply(&download(URL, named));
        let stored = lab.volume("local:import/a.qcow2");
        for url in [URL, "https://dead.test/a.qcow2"] {
            lab.control("POST", "urls", json!({"url": url, "status": 404}));
        }
        lab.assert_empty_plan().assert_says("Could not check");
        lab.apply_fails(&download("https://dead.test/a.qcow2", named)).assert_says("404");
        assert_eq!(lab.volume("local:import/a.qcow2"), stored);
        lab.apply(&download("https://mirror.test/a.qcow2", named));
        assert_ne!(lab.volume("local:import/a.qcow2")["sha256"], stored["sha256"]);
        assert_eq!(lab.volumes("pve1"), ["local:import/a.qcow2"]);
    });
}

#[test]
fn a_storage_error_does_not_mean_that_the_file_is_gone() {
    scenario(|lab| {
        lab.apply(&download(URL, ""));
        let rule = lab.fault(
            json!({"path": "*/content*", "effect": "error", "message": "storage 'local' is not online", "times": 0}),
        );
        lab.run(&["apply", "-auto-approve"]).expect(1).assert_says("storage 'local' is not online");
        assert_eq!(lab.instances().len(), 1);
        lab.control("DELETE", &rule, json!(null));
    });
}
