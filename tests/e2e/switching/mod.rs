//! Taking over from bpg's provider, and from earlier releases of Ferrox.

mod arguments;
mod checkouts;
mod fixtures;
mod peer;
mod projects;
mod released;
mod site;
mod snapshot;
mod states;
mod team;

use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn moved_works_between_the_long_and_the_short_name() {
    on_recent_clis(|lab| {
        let names = ["proxmox_virtual_environment_sdn_zone_simple", "proxmox_sdn_zone_simple"];
        lab.apply(&resource(names[0], "a", "id = \"lab\""));
        lab.clear_requests();
        for [from, to] in [names, [names[1], names[0]]] {
            lab.apply(
                &(spread(&format!("moved {{ from = {from}.a; to = {to}.a }}")) + &resource(to, "a", "id = \"lab\"")),
            );
            assert_eq!(lab.state(&format!("{to}.a"))["id"], "lab");
        }
        lab.assert_no_writes();
    });
}
