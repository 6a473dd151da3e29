//! Keeps cloud-init's password out of the state, which shows the mask that Proxmox shows.

use tfplug::{Diagnostic, Instance, Value};

use crate::resources::guest::planning::attributes::blocks;
use crate::table::{self, Attr, MASK, Pve, Record};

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

/// The first update after bpg's provider notes the configured password as the one in force, and cannot check that.
pub fn taken_on_trust(record: &Record, prior: &Value, config: &Value) -> Option<Diagnostic> {
    let is_configured = config.at(PATH).as_text().is_some_and(|password| password != MASK);
    (record.is_from_bpg && is_configured && prior.at(PATH).as_str() == Some(MASK)).then(|| {
        let detail = "bpg's provider kept no trace of it, so Ferrox assumes that the VM has the configured one. If the \
                      password was changed after the VM was made, change it once more after this apply.";
        Diagnostic::warning("Cloud-init's password is not sent", detail)
    })
}
