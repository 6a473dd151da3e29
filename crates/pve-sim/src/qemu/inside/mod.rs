//! What the system inside a VM is given, and what its agent tells of it.

pub mod agent;
pub mod exec;
pub mod password;
pub mod user_data;
