//! The real CLIs drive the real binary against the simulator.

mod harness;
mod network;
mod objects;
mod vm;
