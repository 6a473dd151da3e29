//! One run of the CLI, and what it printed.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::cluster::Cluster;
use super::{complaints, fill, real};

/// Only there so that a hang fails its test and not the whole suite.
const GIVE_UP_AFTER: Duration = Duration::from_secs(900);

pub struct Running {
    child: Child,
    files: TempDir,
    is_checked: bool,
    cluster: Cluster,
}

impl Running {
    pub(super) fn start(mut command: Command, is_checked: bool, cluster: Cluster) -> Self {
        let files = TempDir::new().unwrap();
        let output = File::create(files.path().join("output")).unwrap();
        command.env("TF_LOG_PATH", files.path().join("log"));
        command.stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Self { child: command.spawn().unwrap(), files, is_checked, cluster }
    }

    /// Ctrl-C, which reaches the CLI and its providers.
    pub fn interrupt(&self) {
        signal("-INT", &format!("-{}", self.child.id()));
    }

    /// `kill -9` for the providers that this CLI has started.
    pub fn kill_providers(&self) {
        self.providers().iter().for_each(|pid| signal("-KILL", pid));
    }

    /// `kill -9` for the CLI and its providers.
    pub fn kill(&self) {
        signal("-KILL", &format!("-{}", self.child.id()));
    }

    fn providers(&self) -> Vec<String> {
        let children = Command::new("pgrep").args(["-P", &self.child.id().to_string()]).output().unwrap();
        String::from_utf8(children.stdout).unwrap().lines().map(str::to_owned).collect()
    }

    #[cfg(target_os = "linux")]
    pub fn peak_provider_kib(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.providers()[0])).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn wait(mut self) -> Run {
        let started = Instant::now();
        while !self.has_ended() && started.elapsed() < GIVE_UP_AFTER {
            std::thread::sleep(Duration::from_millis(10));
        }
        let read = |name| String::from_utf8_lossy(&fs::read(self.files.path().join(name)).unwrap_or_default()).into();
        let (text, log): (String, String) = (read("output"), read("log"));
        let status = self.child.try_wait().unwrap().unwrap_or_else(|| panic!("the CLI hangs:\n{text}"));
        if std::env::var_os("FERROX_SHOW").is_some() {
            println!("{text}");
        }
        if let Cluster::Real(_, requests) = &self.cluster {
            requests.lock().unwrap().extend(real::requests_in(&log));
        }
        let run = Run { code: status.code().unwrap_or(-1), text, log };
        if self.is_checked {
            let complaints = complaints::unexpected(&run.log);
            assert!(complaints.is_empty(), "the CLI complains:\n{}\n\n{}", complaints.join("\n"), run.text);
            run.assert_silent_on("Provider produced").assert_silent_on("panicked");
        }
        run
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.has_ended() {
            drop(self.child.kill());
            drop(self.child.wait());
        }
    }
}

fn signal(name: &str, target: &str) {
    Command::new("kill").args([name, "--", target]).status().unwrap();
}

pub struct Run {
    pub code: i32,
    /// Standard output and standard error.
    pub text: String,
    /// The CLI's warnings, and the provider's log if `TF_LOG_PROVIDER` is set.
    pub log: String,
}

impl Run {
    /// Ignores how the CLI has wrapped and aligned its lines.
    pub fn says(&self, phrase: &str) -> bool {
        let unwrapped = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        unwrapped(&self.text).contains(&unwrapped(&fill(phrase)))
    }

    #[track_caller]
    pub fn assert_says(&self, phrase: &str) -> &Self {
        assert!(self.says(phrase), "{phrase:?} is missing from:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn assert_says_each(&self, phrases: impl IntoIterator<Item = impl AsRef<str>>) {
        for phrase in phrases {
            self.assert_says(phrase.as_ref());
        }
    }

    #[track_caller]
    pub fn assert_silent_on(&self, phrase: &str) -> &Self {
        assert!(!self.says(phrase), "{phrase:?} should not be in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "unexpected exit code after:\n{}", self.text);
        self
    }

    /// The summaries of the errors.
    pub fn errors(&self) -> Vec<&str> {
        self.text.lines().filter_map(|line| line.strip_prefix("Error: ")).collect()
    }

    /// The summaries of the provider's warnings.
    pub fn warnings(&self) -> Vec<&str> {
        let all = self.text.lines().filter_map(|line| line.strip_prefix("Warning: "));
        all.filter(|summary| !summary.contains("development overrides")).collect()
    }

    /// What a plan does, such as `("proxmox_vm.a", "updated in-place")`, or `created`, `replaced` or `destroyed`.
    pub fn changes(&self) -> Vec<(&str, &str)> {
        let headings = self.text.lines().filter_map(|line| line.strip_prefix("  # "));
        let changes = headings.filter_map(|line| line.split_once(" will be ").or(line.split_once(" must be ")));
        changes
            .map(|(address, action)| {
                (address.trim_end_matches(" is tainted, so it").trim_end_matches(" is tainted, so"), action)
            })
            .collect()
    }
}
