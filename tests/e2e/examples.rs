//! The examples of the reference. They refer to each other, and so make one configuration.

use std::fs;
use std::path::{Path, PathBuf};

use pve_sim::Version;

use crate::harness::{Lab, on_both_versions, on_every_cli};

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The examples in `examples/<kind>`, by type.
pub fn of_kind(kind: &str) -> Vec<(String, String)> {
    let folders = fs::read_dir(in_repository("examples").join(kind)).unwrap().map(|entry| entry.unwrap().path());
    let read = |folder: PathBuf| {
        let file = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
        (folder.file_name().unwrap().display().to_string(), fs::read_to_string(file).unwrap())
    };
    let mut examples: Vec<_> = folders.map(read).collect();
    examples.sort();
    examples
}

/// Those that work on the lab's version.
pub fn joined(lab: &Lab, kind: &str) -> String {
    let lacking: &[&str] = match lab.version {
        Version::V8 => &["harule", "fabric", "oci_image", "apt_repository"],
        Version::V9 => &["hagroup"],
    };
    let examples = of_kind(kind).into_iter().filter(|(name, _)| !lacking.iter().any(|part| name.contains(part)));
    examples.map(|(_, hcl)| hcl).collect()
}

/// Sets up what the examples take for granted.
pub fn prepare(lab: &Lab) {
    lab.log_in_as_root();
    let made = rcgen::generate_simple_self_signed(["pve3.example.com".to_owned()]).unwrap();
    lab.file("pve3.crt", made.cert.pem());
    lab.file("pve3.key", made.signing_key.serialize_pem());
}

#[test]
fn every_example_validates() {
    on_every_cli(|lab| {
        prepare(lab);
        let all = ["resources", "data-sources"].into_iter().flat_map(of_kind).map(|(_, hcl)| hcl);
        lab.file("main.tf", all.collect::<String>());
        lab.run(&["validate"]).expect(0);
        lab.file("main.tf", "");
        lab.run(&["fmt", "-check", "-diff", "-recursive", in_repository("examples").to_str().unwrap()]).expect(0);
        lab.write("");
    });
}

#[test]
fn every_example_applies_and_the_data_sources_see_it() {
    on_both_versions(|lab| {
        prepare(lab);
        let resources = joined(lab, "resources");
        lab.apply(&resources);
        lab.apply(&(resources + &joined(lab, "data-sources")));
        let expected = expected_outputs(lab.version);
        let found = lab.state_file()["outputs"].as_object().unwrap().clone();
        let found: String = found.iter().map(|(name, output)| format!("{name} = {}\n", output["value"])).collect();
        expectorate::assert_contents(expected, &found);
        lab.destroy();
    });
}

fn expected_outputs(version: Version) -> PathBuf {
    in_repository(&format!("tests/fixtures/example-outputs-{}.txt", if version == Version::V8 { 8 } else { 9 }))
}
