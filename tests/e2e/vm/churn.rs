//! A Kubernetes node, whose interfaces differ at every query.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn churning_interfaces_make_no_diff_and_a_new_address_does() {
    on_every_cli(|lab| {
        let script = |address: &str| json!({"churning_interfaces": 200, "addresses": {"net0": [address]}});
        let hcl = |description: &str| {
            vm(100, &format!("description = \"{description}\"; agent {{ enabled = true }}; network_device {{ }}"))
                + &resource("terraform_data", "user", &format!("input = {VM}.v100.ipv4_addresses[1][0]"))
        };
        lab.script("100", script("192.0.2.10/24"));
        lab.apply(&hcl("a"));
        assert_eq!(lab.state("terraform_data.user")["input"]["value"], "192.0.2.10");
        for _ in 0..20 {
            lab.assert_empty_plan();
        }
        // The exit code tells nothing here: it is 0 in OpenTofu even with drift, and 2 in Terraform 1.11 even without.
        lab.run(&["plan", "-refresh-only", "-out=refreshed"]).expect(0).assert_says("No changes");
        lab.run(&["show", "-json", "refreshed"]).expect(0).assert_silent_on("resource_drift");

        lab.clear_requests();
        lab.write(&hcl("b"));
        let run = lab.run(&["apply", "-auto-approve"]).expect(0);
        assert_eq!(run.changes(), [(&*format!("{VM}.v100"), "updated in-place")]);
        assert_eq!(lab.writes().len(), 1);
        assert_eq!(lab.count("GET", "network-get-interfaces"), 1, "only the refresh asks");

        lab.script("100", script("192.0.2.77/24"));
        lab.apply_again();
        assert_eq!(lab.state("terraform_data.user")["input"]["value"], "192.0.2.77");
    });
}
