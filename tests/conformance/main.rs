//! Holds the provider and the simulator to two outside references: Proxmox's API schema and bpg's interface.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `FERROX_SHARED` | A folder with `pve-api/pve-{8.4,9.1,9.2}.json` and `compat/bpg-{surface,aliases,ids}.tsv` |
//! | `FERROX_REQUEST_LOG` | The folder that the end-to-end tests have filled with their requests, in files named like `9.2-*` |

mod api;
mod replies;
mod requests;
mod surface;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{env, fs};

type Faults = BTreeSet<String>;

fn folder(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("set {variable}; tests/conformance/main.rs says to what")).into()
}

fn reference(name: &str) -> String {
    let path = folder("FERROX_SHARED").join(name);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

#[track_caller]
fn assert_none(faults: &Faults) {
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), Vec::from_iter(faults.iter().cloned()).join("\n"));
}
