//! The simulator's own behaviour, apart from guests.

mod access;
mod command;
mod faults;
mod ha;
mod http;
mod network;
mod ssh;
mod storage;
mod support;
mod tasks;
mod text;
mod users;
