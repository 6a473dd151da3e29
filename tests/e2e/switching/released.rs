//! States that an earlier release wrote. `scripts/build-released.sh` builds that release, and `FERROX_RELEASED` names
//! the folder with its source and its binary.

use std::fs;
use std::path::PathBuf;

use base64::prelude::*;
use pve_sim::Release;
use serde_json::Value;

use crate::examples;
use crate::harness::*;

fn released(path: &str) -> PathBuf {
    PathBuf::from(std::env::var("FERROX_RELEASED").expect("FERROX_RELEASED must name a folder")).join(path)
}

/// A private state may gain notes.
fn contains(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(name, field)| contains(&whole[name], field)),
        _ => part.is_null() || whole == part,
    }
}

/// Applies with the earlier release. Today's then plans nothing, keeps every private state, and can destroy it all.
fn take_over(lab: &Lab, hcl: &str) {
    lab.use_provider(&released("bin/terraform-provider-proxmox"));
    lab.write(hcl);
    // The second apply saves what a refresh adds.
    (0..2).for_each(|_| drop(lab.run(&["apply", "-auto-approve"]).expect(0)));
    let private_states = || {
        let opened = |private: &Value| serde_json::from_slice(&BASE64_STANDARD.decode(private.as_str()?).ok()?).ok();
        let instances = lab.instances().into_iter();
        Value::Object(
            instances.map(|(address, instance)| (address, opened(&instance["private"]).unwrap_or_default())).collect(),
        )
    };
    let written = private_states();
    assert!(written.as_object().unwrap().values().any(Value::is_object));

    lab.use_provider(PROVIDER.as_ref());
    lab.clear_requests();
    lab.assert_empty_plan();
    lab.run(&["plan", "-refresh=false", "-detailed-exitcode"]).expect(0);
    lab.run(&["apply", "-auto-approve"]).expect(0).assert_says("0 added, 0 changed, 0 destroyed");
    assert_eq!(lab.write_lines().into_iter().find(|line| !line.ends_with("/access/ticket")), None);
    assert!(contains(&private_states(), &written), "{:#} lacks some of {written:#}", private_states());
    lab.destroy();
}

#[test]
#[ignore = "needs a build of the earlier release"]
fn the_examples_of_the_reference_plan_nothing() {
    // Between them, these two have every type.
    for release in [Release::V8_4, Release::V9_1] {
        on_release(release, |lab| {
            examples::prepare(lab);
            take_over(lab, &examples::joined_from(lab, &released("examples/resources")));
        });
    }
}

#[test]
#[ignore = "needs a build of the earlier release"]
fn the_whole_projects_plan_nothing() {
    let folders = fs::read_dir(released("examples")).unwrap().map(|entry| entry.unwrap().path());
    let projects = Vec::from_iter(folders.filter(|folder| folder.join("main.tf").exists()));
    assert!(!projects.is_empty());
    for project in projects {
        scenario(|lab| {
            lab.set_env("TF_VAR_password", Some("secret"));
            take_over(lab, &examples::whole_from(lab, &project));
        });
    }
}
