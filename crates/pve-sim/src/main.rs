//! The `pve-sim` command.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use pve_sim::{Options, Release, Settings, Sim};

/// A simulated Proxmox VE cluster on loopback ports. It runs until it is interrupted, and keeps nothing.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The names of the nodes. The first one serves the endpoint
    #[arg(long, value_delimiter = ',', default_value = "pve1,pve2,pve3")]
    nodes: Vec<String>,
    /// Once ready, write the provider's environment here [default: print it]
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,
    /// Write the certificate authority here, to connect without `insecure`
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// The release of Proxmox VE to behave like: 8.4, 9.1 or 9.2. 8 means 8.4, and 9 means 9.1
    #[arg(long, default_value = "9.1")]
    pve_version: Release,
    /// Time added to every API request, such as 20ms
    #[arg(long, value_parser = humantime::parse_duration, default_value = "0s")]
    latency: Duration,
    /// Set a delay, such as lock_timeout=1s or task.qmclone=3s. May be repeated
    #[arg(long, value_name = "NAME=DURATION", value_parser = parse_delay)]
    delay: Vec<(String, Duration)>,
}

fn parse_delay(text: &str) -> Result<(String, Duration), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=DURATION, such as task.qmclone=3s")?;
    Ok((name.to_owned(), humantime::parse_duration(value).map_err(|error| error.to_string())?))
}

/// The file appears whole, because its reader takes it as the sign that the simulator is ready.
fn publish(path: &Path, text: &str) -> io::Result<()> {
    let mut draft = path.as_os_str().to_owned();
    draft.push(".part");
    let written = std::fs::write(&draft, text).and_then(|()| std::fs::rename(&draft, path));
    written.map_err(|error| io::Error::new(error.kind(), format!("can't write {}: {error}", path.display())))
}

fn run(arguments: Arguments) -> io::Result<()> {
    let mut settings = Settings { latency: arguments.latency, ..Settings::default() };
    for (name, value) in &arguments.delay {
        settings.set(name, *value).map_err(io::Error::other)?;
    }
    let options = Options { nodes: arguments.nodes, settings, ..Options::default() };
    let sim = Sim::try_start_as(arguments.pve_version, options)?;
    if let Some(path) = &arguments.ca_file {
        publish(path, sim.ca_pem())?;
    }
    // No value needs quotes in a script, and without them the lines are simple to read from any language.
    let env: String = sim.env().iter().map(|(name, value)| format!("export {name}={value}\n")).collect();
    match &arguments.env_file {
        Some(path) => publish(path, &env)?,
        None => print!("{env}"),
    }
    eprintln!("pve-sim: listening on {}, with SSH on port {}", sim.endpoint(), sim.ssh_port());
    loop {
        std::thread::park();
    }
}

fn main() -> ExitCode {
    run(Arguments::parse()).map_or_else(
        |error| {
            eprintln!("pve-sim: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
