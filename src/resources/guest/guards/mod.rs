//! Two of the three guards that every write passes. The first, the plan's contract, needs no I/O and is in `planning`.

pub mod identity;
pub mod release;
pub mod volumes;
