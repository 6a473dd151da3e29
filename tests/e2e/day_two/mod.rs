//! Rolling a fleet, going back, and reaching into a guest.

mod actions;
mod backups;
mod exec;
mod fleet;
mod guide;
mod rebuilds;
mod rollouts;
mod sizes;
mod snapshots;
