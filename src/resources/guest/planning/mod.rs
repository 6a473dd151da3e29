//! Everything about a guest that can be worked out without I/O: from a configuration to a list of steps.

pub mod attributes;
pub mod contract;
pub mod extra;
pub mod identity;
pub mod intent;
pub mod interfaces;
pub mod key;
pub mod kinds;
pub mod model;
pub mod review;
pub mod rollout;
pub mod safeguards;
pub mod settings;
pub mod sizes;
pub mod state;
pub mod step;
#[cfg(test)]
mod toy;
pub mod wanted_address;
