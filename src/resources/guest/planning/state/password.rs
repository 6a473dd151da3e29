//! Keeps cloud-init's password out of the state, which shows the mask that Proxmox shows.

use tfplug::Instance;

use crate::resources::guest::planning::attributes::blocks;
use crate::table::{self, Attr, Pve, Record};

const PATH: &str = "initialization.user_account.password";

pub fn mask(attrs: &'static [Attr], state: &mut Instance) {
    let is_cloud_inits = table::find(attrs, PATH).is_some_and(|attr| attr.is(Pve::Key("cipassword")));
    if !is_cloud_inits || state.value.at(PATH).is_null() || state.private.is_empty() {
        return;
    }
    let Ok(mut record) = Record::open(&state.private, attrs, &state.value) else { return };
    let accounts =
        blocks(&mut state.value, "initialization").iter_mut().flat_map(|block| blocks(block, "user_account"));
    accounts.filter_map(|account| account.get_mut("password")).for_each(|password| record.mask(PATH, password));
    state.private = record.to_bytes();
}
