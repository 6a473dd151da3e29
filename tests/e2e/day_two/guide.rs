//! The guide's jobs, one after the other, on the project that it refers to.

use serde_json::json;

use crate::examples;
use crate::harness::*;

#[test]
fn the_jobs_of_the_guide_work_on_its_example() {
    scenario(|lab| {
        for vmid in [9000, 9001] {
            lab.make_template(vmid, json!({"scsi0": "local-lvm:2"}));
        }
        let hcl = examples::whole(lab, "fleet").replace("[\"systemctl\", \"is-active\", \"etcd\"]", "[\"true\"]");
        lab.apply(&hcl);
        let data = lab.content(301, "scsi1");
        for (variable, value) in
            [("cores", "4"), ("data_size", "30"), ("nodes", r#"["pve1", "pve3", "pve3"]"#), ("template", "9001")]
        {
            lab.set_env(&format!("TF_VAR_{variable}"), Some(value));
            lab.apply_again().assert_silent_on("must be replaced");
        }
        lab.assert_config(301, json!({"cores": 4, "scsi1": "size=30G"}));
        assert_eq!((lab.guest(301)["node"].clone(), lab.starts(301) > 0), (json!("pve3"), true));
        assert_eq!((lab.content(301, "scsi0"), lab.content(301, "scsi1")), (lab.content(9001, "scsi0"), data.clone()));

        lab.file("restore.tf", std::fs::read(examples::in_repository("examples/restore/main.tf")).unwrap());
        lab.apply_again();
        assert_eq!((lab.content(400, "scsi0"), lab.content(400, "scsi1")), (lab.content(9000, "scsi0"), data));
    });
}
