//! The example provider, driven by the CLIs that `TFPLUG_CLIS` lists, or else by those on `PATH`.

mod actions;
mod dynamic_values;
mod functions;
mod project;
mod upgrades;
