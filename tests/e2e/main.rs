//! The real CLIs drive the real binary against the simulator.

mod attribute_table;
mod commands;
mod connection;
mod container;
mod errors;
mod examples;
mod faults;
mod files;
mod harness;
mod network;
mod objects;
mod random_lifecycles;
mod real_cluster;
mod request_counts;
mod secrets;
mod switching;
mod vm;
