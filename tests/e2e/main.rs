//! The real CLIs drive the real binary against the simulator.

mod attribute_table;
mod container;
mod examples;
mod harness;
mod network;
mod objects;
mod vm;
