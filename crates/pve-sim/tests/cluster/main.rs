//! The simulator's own behaviour, apart from guests.

mod access;
mod command;
mod faults;
mod firewall;
mod guests;
mod ha;
mod http;
mod network;
mod releases;
mod ssh;
mod storage;
mod support;
mod tasks;
mod text;
mod users;
