//! The calls of a guest resource, and the code that runs their steps.

mod change;
pub mod create;

pub mod destroy;
pub mod execute;
pub mod finish;
pub mod guest_type;
pub mod ha_request;

pub mod marker;
pub mod plan;
pub mod power;
pub mod reattach;
pub mod reconcile;
pub mod refresh;
pub mod replacement;
pub mod resource;
pub mod rollout;
pub mod safeguards;
pub mod scratch;
pub mod update;
