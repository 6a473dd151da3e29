//! Images that the provider builds or unpacks itself, with no SSH.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;
use std::io::Write;
use std::process::Command;

use base64::prelude::*;

use super::{FILE, ssh_connections, without_ssh};
use crate::examples;

const ISO: &str = "local:iso/web-cidata.iso";

fn apply_the_example(lab: &Lab) {
    without_ssh(lab);
    lab.apply(&examples::whole(lab, "cloud-init-iso"));
}

#[test]
fn a_cloud_init_image_is_attached_and_has_the_same_bytes_each_time() {
    scenario(|lab| {
        apply_the_example(lab);
        lab.assert_config(lab.vmids()[0], json!({"ide2": format!("{ISO},media=cdrom")}));
        let first = lab.volume(ISO)["sha256"].clone();
        lab.run(&["apply", "-auto-approve", "-replace=proxmox_cloud_init_iso.web"]).expect(0);
        assert_eq!((&lab.volume(ISO)["sha256"], lab.count("POST", "upload"), ssh_connections(lab)), (&first, 2, 0));
    });
}

#[test]
#[ignore = "needs blkid, bsdtar and cloud-init"]
fn system_tools_read_the_cloud_init_image() {
    scenario(|lab| {
        apply_the_example(lab);
        lab.file("image.iso", BASE64_STANDARD.decode(lab.volume(ISO)["base64"].as_str().unwrap()).unwrap());
        let run = |line: &str| {
            let mut words = line.split(' ');
            let output = Command::new(words.next().unwrap()).args(words).current_dir(lab.path("")).output().unwrap();
            assert!(output.status.success(), "{line}: {output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        assert_eq!(run("blkid -p -o value -s TYPE -s LABEL image.iso").to_lowercase(), "cidata\niso9660\n");
        assert_eq!(run("bsdtar -tf image.iso"), ".\nmeta-data\nnetwork-config\nuser-data\n");
        run("bsdtar -xf image.iso meta-data network-config user-data");
        assert!(run("cloud-init schema --config-file user-data").contains("Valid"));
        let load = "print(__import__('cloudinit.util').util.load_yaml(open('meta-data').read())['instance-id'])";
        assert!(!run(&format!("/usr/bin/python3 -c {load}")).trim().is_empty());
    });
}

#[test]
fn a_compressed_image_is_unpacked_here_and_sent_through_the_api() {
    anywhere(&[Need::Files], |lab, []| {
        without_ssh(lab);
        let image = b"raw disk".repeat(64);
        let mut gz = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gz.write_all(&image).unwrap();
        lab.file("a.raw.gz", gz.finish().unwrap());
        let source =
            r#"source_file { path = "a.raw.gz"; file_name = "$NAME_PREFIX-a.raw"; decompression_algorithm = "gz" }"#;
        lab.apply(&on_node(
            FILE,
            "a",
            &format!("datastore_id = \"$FILE_STORAGE\"; content_type = \"import\"; {source}"),
        ));
        lab.assert_file("$FILE_STORAGE:import/$NAME_PREFIX-a.raw", &image);
    });
}
