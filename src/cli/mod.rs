//! What the binary does when a person runs it.

mod install;
mod package;
mod switch;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Ferrox, a Terraform and OpenTofu provider for Proxmox VE.
///
/// Terraform and OpenTofu start this program themselves. These commands set that up.
#[derive(Parser)]
#[command(name = package::BINARY, version, arg_required_else_help = true)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Install this binary for the current user, as terraform.local/ferrox/proxmox
    Install(install::Options),
    /// Make the project in this folder run Ferrox where it asks for bpg/proxmox
    Switch(switch::Options),
}

pub fn run() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Install(options) => install::run(&options),
        Command::Switch(options) => switch::run(&options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("Error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
