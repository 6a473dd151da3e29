//! What the binary does when a person runs it.

mod adopt;
mod doctor;
mod install;
