//! The real CLIs drive the real binary against the simulator.

mod harness;
mod objects;
mod network;
mod vm;
