//! Reloads after which the node runs something other than its file says.

use serde_json::{Value, json};

use super::{assert_holds, interface, running};
use crate::harness::scenario;

#[test]
fn a_bad_port_fails_the_reload_but_the_rest_of_it_runs() {
    let hcl = |port: &str, second: &str| {
        interface("bridge", "vmbr1", &format!("ports = [\"{port}\"]")) + &interface("bridge", "vmbr2", second)
    };
    scenario(|lab| {
        lab.apply(&hcl("eno1", ""));
        let failed = lab.apply_fails(&hcl("eno9.5", "mtu = 1400"));
        failed.assert_says("bridge port eno9.5 does not exist").assert_says("`ifreload -a` on pve1");
        failed.assert_silent_on("rawdevice");
        assert_holds(&running(lab)["vmbr1"], json!({"active": 1, "bridge_ports": ""}));
        assert_holds(&running(lab)["vmbr2"], json!({"active": 1, "mtu": "1400"}));

        // Until the port is put right, a reload for the second bridge alone would fail too.
        lab.apply(&hcl("eno1.5", "mtu = 1400; depends_on = [proxmox_network_linux_bridge.vmbr1]"));
        assert_eq!(running(lab)["vmbr1"]["bridge_ports"], "eno1.5");
    });
}

#[test]
fn a_setting_that_a_reload_skips_is_a_warning() {
    scenario(|lab| {
        let run = lab.apply(&interface("vlan", "bond0.10", "mtu = 9000"));
        assert_eq!(run.warnings(), ["The reload of pve1 gave warnings"]);
        run.assert_says("bond0.10: vlan dev mtu 9000 is greater than lower realdev bond0 mtu 1500");
        assert_eq!(running(lab)["bond0.10"]["mtu"], "1500");

        assert_eq!(lab.apply(&interface("vlan", "bond0.10", "mtu = 1400")).warnings(), [""; 0]);
    });
}

#[test]
fn a_bridge_without_autostart_runs_on_unchanged_until_it_is_deleted() {
    scenario(|lab| {
        lab.apply(&interface("bridge", "vmbr1", "mtu = 1400"));
        lab.apply(&interface("bridge", "vmbr1", "mtu = 1300; autostart = false"));
        assert_holds(
            &lab.api("GET", "/nodes/pve1/network/vmbr1", json!({})),
            json!({"mtu": "1300", "autostart": null}),
        );
        assert_holds(&running(lab)["vmbr1"], json!({"active": 1, "mtu": "1400"}));

        lab.destroy();
        assert_eq!(running(lab)["vmbr1"], Value::Null);
    });
}
