use std::process::{Command, Stdio};

use crate::support::eventually;

fn pve_sim() -> Command {
    Command::new(env!("CARGO_BIN_EXE_pve-sim"))
}

#[test]
fn writes_the_environment_once_it_listens() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("sim.env");
    let arguments = ["--nodes", "a,b", "--pve-version", "8", "--latency", "20ms", "--env-file"];
    let mut child = pve_sim().args(arguments).arg(&file).stderr(Stdio::null()).spawn().unwrap();
    let text = eventually(|| std::fs::read_to_string(&file).ok());
    let pairs: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("export ")?.split_once('=')).collect();
    let port = pairs.last().and_then(|(_, port)| port.parse::<u16>().ok());
    let listens = port.is_some_and(|port| std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    child.kill().unwrap();
    child.wait().unwrap();
    let names: Vec<_> = pairs.iter().map(|(name, _)| name.trim_start_matches("PROXMOX_VE_")).collect();
    assert_eq!(names, ["ENDPOINT", "API_TOKEN", "INSECURE", "SSH_USERNAME", "SSH_PASSWORD", "PVE_SIM_SSH_PORT"]);
    assert!(listens);
}

#[test]
fn says_what_is_wrong_with_its_arguments() {
    for (arguments, problem) in [
        (["--nodes", "a,a"], "'a' is named twice"),
        (["--nodes", "a b"], "'a b' is no node name"),
        (["--pve-version", "7"], "use 8.4, 9.1 or 9.2"),
        (["--delay", "speed=1s"], "no delay is named 'speed'"),
        (["--env-file", "no/such/folder/sim.env"], "can't write"),
    ] {
        let output = pve_sim().args(arguments).output().unwrap();
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(problem), "{output:?}");
    }
}
