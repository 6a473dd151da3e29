//! The real CLIs drive the real binary against the simulator, or under `make test-real` a real cluster.

mod any_key;
mod attribute_table;
mod chains;
mod commands;
mod connection;
mod container;
mod day_two;
mod errors;
mod examples;
mod faults;
mod files;
mod ha;
mod harness;
mod main_job;
mod network;
mod objects;
mod quirks;
mod random_lifecycles;
mod recent_bpg;
mod request_counts;
mod safety;
mod secrets;
mod switching;
mod unknowns;
mod vm;
