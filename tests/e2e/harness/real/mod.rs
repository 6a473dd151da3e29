//! Running portable scenarios on the cluster that the `PROXMOX_VE_*` variables name. `make test-real` does that.

mod cleanup;
mod remote;
mod report;
mod requests;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{LazyLock, Mutex, PoisonError};

use serde_json::{Value, json};

pub use remote::Remote;
pub use report::{REPORT_VARIABLE, needs_the_simulator};
pub use requests::requests_in;

use super::ground::setting;
use super::{Cli, Fence, Lab, Need, fill, ground};

static REMOTE: LazyLock<Remote> = LazyLock::new(Remote::connect);

/// Scenarios share their vmids, and the cleanup must only ever find what one of them made.
static TURN: Mutex<()> = Mutex::new(());

pub(super) fn run(needs: &[Need], vmids: &[u32], test: impl FnOnce(&Lab)) {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut lacking: Vec<_> = needs.iter().filter_map(|need| lack(*need)).collect();
    if !vmids.iter().all(|vmid| ground().vmids.contains(vmid)) {
        lacking.push(format!("{} vmids", vmids.len()));
    }
    if !lacking.is_empty() {
        return report::not_run(&lacking.join(", "));
    }
    if let Some(leftover) = cleanup::leftovers(&REMOTE).first() {
        return report::not_run(&format!("the removal of {leftover}"));
    }
    let row = report::Row::begin();
    let lab = Lab::on_real_cluster(&Cli::all()[0], &REMOTE, Fence::around(needs, vmids));
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        test(&lab);
        lab.finish();
    }));
    cleanup::remove_all(&lab, &REMOTE);
    outcome.unwrap_or_else(|panic| resume_unwind(panic));
    row.pass();
}

fn assert_ground_is_free() {
    let found = cleanup::leftovers(&REMOTE);
    assert!(
        found.is_empty(),
        "The tests delete whatever has one of their vmids or their prefix, and these exist already: {found:?}. \
         Remove them, or give other VMIDS or another NAME_PREFIX."
    );
}

/// Whether containers can be made but not started, as on a node that is itself in a container.
pub fn containers_stay_off() -> bool {
    ground::is_real() && setting("CONTAINERS_STAY_OFF").is_some_and(|value| value == "1")
}

/// What the user would have to give for this need, unless the cluster meets it.
fn lack(need: Need) -> Option<String> {
    if let Some(placeholder) = need.placeholder().filter(|name| ground().name(name).is_none()) {
        return Some(format!("{placeholder}="));
    }
    let lists = |what: &str, key: &str, names: &[&str]| {
        let rows = REMOTE.get(&fill(&format!("/nodes/$NODE/{what}")));
        names.iter().all(|name| rows.as_array().unwrap().iter().any(|row| row[key] == *name))
    };
    let (is_met, wanted) = match need {
        Need::Disposable => (setting("DISPOSABLE").is_some_and(|value| value == "1"), "DISPOSABLE=1"),
        Need::RunningContainers => (!containers_stay_off(), "containers that start"),
        Need::Root => (remote::root_password().is_some(), "the password of root@pam"),
        Need::Ssh => (setting("PROXMOX_VE_SSH_USERNAME").is_some(), "PROXMOX_VE_SSH_USERNAME"),
        Need::Actions => {
            (!Cli::all()[0].is_tofu && Cli::all()[0].version >= (1, 14), "Terraform 1.14 as the first CLI")
        }
        Need::Release8 => (REMOTE.release < pve_sim::Release::V9_1, "Proxmox VE 8"),
        Need::Release9 => (REMOTE.release >= pve_sim::Release::V9_1, "Proxmox VE 9"),
        Need::StockNames => (
            lists("storage", "storage", &["local", "local-lvm", "local-zfs"]) && lists("network", "iface", &["vmbr0"]),
            "local, local-lvm, local-zfs and vmbr0",
        ),
        Need::SpareCards => {
            (lists("network", "iface", &["eno1", "eno2", "eno3", "eno4", "bond0"]), "eno1 to eno4 and bond0")
        }
        _ => return None,
    };
    (!is_met).then(|| wanted.to_owned())
}

/// `make test-real` runs this first, so that a wrong setting is one error and not one for each scenario.
#[test]
#[ignore = "reads the cluster that the environment names"]
fn the_cluster_is_ready() {
    for node in ["NODE", "OTHER_NODE"].into_iter().filter_map(|name| ground().name(name)) {
        for storage in cleanup::storages() {
            let status = REMOTE.call("GET", &format!("/nodes/{node}/storage/{storage}/status"), &json!({}));
            status.unwrap_or_else(|error| panic!("The tests cannot use the storage {storage} on {node}: {error}"));
        }
    }
    assert_ground_is_free();
    let version: Value = REMOTE.get("/version");
    report::heading(version["version"].as_str().unwrap(), REMOTE.get("/nodes").as_array().unwrap().len());
}
