//! States that bpg's provider wrote. Each comes with the writes that rebuild its cluster.

use std::fs;

use regex_lite::Regex;
use serde_json::{Value, json};

use crate::examples::in_repository;
use crate::harness::*;

const FOLDER: &str = "tests/fixtures/bpg-states";

/// The configuration, once the template that it needs is there.
pub fn prepare(lab: &Lab) -> String {
    let template = json!({
        "bios": "ovmf", "machine": "q35", "efidisk0": "local-lvm:1,efitype=4m", "scsi0": "local-lvm:4", "scsi1": "local-lvm:2",
        "net0": "virtio,bridge=vmbr0",
    });
    lab.make_template(9000, template);
    fs::read_to_string(in_repository(FOLDER).join("main.tf")).unwrap()
}

/// The MACs and UUIDs, which the simulator draws anew each time.
fn identities(lab: &Lab) -> Vec<String> {
    let pattern = Regex::new(r"BC:24:11[0-9A-F:]{9}|[0-9a-f]{8}-[0-9a-f-]{27}").unwrap();
    let configs = json!([100, 101].map(|vmid| lab.guest(vmid)["config"].clone())).to_string();
    pattern.find_iter(&configs).map(|found| found.as_str().to_owned()).collect()
}

pub fn record(lab: &Lab, release: &str) {
    let writes = lab.writes().into_iter().filter(|write| write.status == Some(200));
    let writes: Vec<_> = writes.map(|write| json!([write.method, write.path, write.params])).collect();
    let fixture = json!({"writes": writes, "identities": identities(lab), "state": lab.state_file()});
    fs::write(in_repository(FOLDER).join(format!("{release}.json")), format!("{fixture:#}\n")).unwrap();
}

#[test]
fn each_state_plans_empty_and_takes_an_edit() {
    for release in ["0.66", "0.78", "0.111"] {
        scenario(|lab| {
            let hcl = prepare(lab);
            let fixture: Value =
                serde_json::from_slice(&fs::read(in_repository(FOLDER).join(format!("{release}.json"))).unwrap())
                    .unwrap();
            lab.control("PUT", "nodes/pve1/volumes/local:snippets/user.yaml", json!({"content": "#cloud-config\n"}));
            for write in fixture["writes"].as_array().unwrap() {
                lab.api(write[0].as_str().unwrap(), write[1].as_str().unwrap(), write[2].clone());
            }
            let recorded = fixture["identities"].as_array().unwrap().iter().map(|text| text.as_str().unwrap());
            let state = recorded
                .zip(identities(lab))
                .fold(fixture["state"].to_string(), |state, (old, new)| state.replace(old, &new));
            let registry = if lab.cli.is_tofu { "registry.opentofu.org" } else { "registry.terraform.io" };
            lab.file("terraform.tfstate", state.replace("registry.opentofu.org", registry));
            lab.write(&hcl);
            lab.assert_empty_plan();
            lab.set_env("TF_VAR_description", Some("second"));
            lab.apply_again();
            assert_eq!(lab.write_lines(), ["PUT /nodes/pve1/qemu/101/config"], "{release}");
            lab.assert_config(100, json!({"bios": "ovmf", "scsi1": "size=2G"}));
        });
    }
}
