//! What the binary does when a person runs it.

mod adopt;
mod configuration;
mod doctor;
mod hcl;
mod install;
mod package;
mod progress;
mod switch;
mod terraform;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Ferrox, a Terraform and OpenTofu provider for Proxmox VE.
///
/// Terraform and OpenTofu start this program themselves. These commands set that up. `adopt` and `doctor` take the
/// endpoint and the credentials from the PROXMOX_VE_* variables.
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
    /// Write import blocks and configuration for what a cluster already has
    Adopt(adopt::Options),
    /// Check that the cluster, the credentials and SSH are set up as the provider needs them
    Doctor(doctor::Options),
}

fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    tokio::runtime::Runtime::new()?.block_on(command)
}

pub fn run() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Install(options) => install::run(&options),
        Command::Switch(options) => switch::run(&options),
        Command::Adopt(options) => block_on(adopt::run(&options)),
        Command::Doctor(options) => block_on(doctor::run(&options)),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("Error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
