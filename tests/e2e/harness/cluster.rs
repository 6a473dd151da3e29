//! The cluster of a lab, simulated or real: other people's calls to it, and the provider's requests.

use std::io::Write;
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pve_sim::{LoggedRequest, Options, Release, Sim};
use serde_json::{Value, json};

use super::real::Remote;
use super::{Lab, fill, filled};

pub type Call = (&'static str, String, Value);

/// Derefs to the simulator, which a portable scenario must not use.
#[derive(Clone)]
pub enum Cluster {
    Simulated(Arc<Sim>),
    /// With the requests that the provider has logged.
    Real(&'static Remote, Arc<Mutex<Vec<LoggedRequest>>>),
}

impl Deref for Cluster {
    type Target = Sim;

    fn deref(&self) -> &Sim {
        match self {
            Self::Simulated(sim) => sim,
            Self::Real(..) => panic!("a scenario that runs anywhere cannot control the simulator"),
        }
    }
}

impl Cluster {
    pub(super) fn simulate(release: Release) -> Self {
        let sim = Sim::start_as(release, Options::default());
        for delay in ["auth_failure", "agent_timeout", "follow_up"] {
            sim.set_delay(delay, Duration::from_millis(10));
        }
        Self::Simulated(Arc::new(sim))
    }

    pub(super) fn real(&self) -> Option<&'static Remote> {
        match self {
            Self::Simulated(_) => None,
            Self::Real(remote, _) => Some(remote),
        }
    }

    /// The variables that lead the provider here.
    pub(super) fn variables(&self) -> Vec<(String, String)> {
        let is_ours = |(name, _): &(String, String)| name.starts_with("PROXMOX_VE_") || name == "SSH_AUTH_SOCK";
        match self {
            Self::Simulated(sim) => sim.env().into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            Self::Real(..) => {
                std::env::vars().filter(is_ours).chain([("TF_LOG_PROVIDER".to_owned(), "debug".to_owned())]).collect()
            }
        }
    }

    /// The name, address and port of each node whose SSH the provider cannot find by itself.
    pub(super) fn ssh_addresses(&self) -> Vec<[String; 3]> {
        let given = |entry: &str| {
            let parts = entry.split_once('=').and_then(|(name, rest)| Some((name, rest.rsplit_once(':')?)));
            let (name, (address, port)) = parts.expect("SSH_NODES must look like pve1=192.0.2.1:22,pve2=192.0.2.2:22");
            [name, address, port].map(str::to_owned)
        };
        match self {
            Self::Simulated(sim) => {
                (1..=3).map(|n| [format!("pve{n}"), format!("127.0.0.{n}"), sim.ssh_port().to_string()]).collect()
            }
            Self::Real(..) => {
                super::ground::setting("SSH_NODES").iter().flat_map(|all| all.split(',')).map(given).collect()
            }
        }
    }
}

impl Lab {
    /// Someone else's call to Proxmox, with every privilege. Waits for its task, and is not logged.
    #[track_caller]
    pub fn try_api(&self, method: &str, path: &str, params: Value) -> pve_sim::Result<Value> {
        let (path, params) = (fill(path), filled(&params));
        if let Some(fence) = &self.fence {
            let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned).into();
            let params = params.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), text(value)));
            let (method, path) = (method.to_owned(), path.clone());
            fence.check(&LoggedRequest { method, path, params: params.collect(), ..Default::default() });
        }
        if method != "GET" && !self.instances().is_empty() {
            self.unsettle();
        }
        match self.sim.real() {
            Some(remote) => remote.call(method, &path, &params),
            None => self.sim.call(method, &path, params),
        }
    }

    #[track_caller]
    pub fn api(&self, method: &str, path: &str, params: Value) -> Value {
        self.try_api(method, path, params).unwrap_or_else(|error| panic!("{method} {path}: {error:?}"))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.api("GET", path, json!({}))
    }

    /// Someone else makes the object at `path`, by a POST to its collection. A real cluster loses it afterwards.
    #[track_caller]
    pub fn make(&self, path: &str, params: Value) {
        self.api("POST", path.rsplit_once('/').unwrap().0, params);
        self.undo_with("DELETE", path, json!({}));
    }

    /// A call that puts a real cluster back after the scenario. Guests, volumes and pools need none.
    pub fn undo_with(&self, method: &'static str, path: &str, params: Value) {
        self.undo_calls.lock().unwrap().push((method, fill(path), filled(&params)));
    }

    pub(super) fn take_undo_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.undo_calls.lock().unwrap())
    }

    /// A request under `/_sim/`; `path` is what follows that.
    #[track_caller]
    pub fn control(&self, method: &str, path: &str, body: Value) -> Value {
        let path = format!("/_sim/{}", fill(path).trim_start_matches("/_sim").trim_start_matches('/'));
        self.sim.control(method, &path, body).unwrap_or_else(|error| panic!("{method} {path}: {error:?}"))
    }

    /// Adds a fault rule, and returns its path for [`Self::control`].
    #[track_caller]
    pub fn fault(&self, rule: Value) -> String {
        format!("faults/{}", self.control("POST", "faults", rule)["id"])
    }

    /// The provider's requests since the last [`Self::clear_requests`]. On a real cluster their values are unknown.
    pub fn requests(&self) -> Vec<LoggedRequest> {
        match &self.sim {
            Cluster::Simulated(sim) => sim.requests(),
            Cluster::Real(_, requests) => requests.lock().unwrap().clone(),
        }
    }

    /// Those that may have changed something.
    pub fn writes(&self) -> Vec<LoggedRequest> {
        self.requests().into_iter().filter(LoggedRequest::is_write).collect()
    }

    /// The same as lines such as `PUT /pools`.
    pub fn write_lines(&self) -> Vec<String> {
        self.writes().iter().map(|request| format!("{} {}", request.method, request.path)).collect()
    }

    #[track_caller]
    pub fn assert_no_writes(&self) {
        assert_eq!(self.write_lines(), [""; 0]);
    }

    /// How many requests have a path that ends like this.
    pub fn count(&self, method: &str, path_end: &str) -> usize {
        self.requests().iter().filter(|request| request.method == method && request.path.ends_with(path_end)).count()
    }

    pub fn clear_requests(&self) {
        if let Some(fence) = &self.fence {
            self.requests().iter().for_each(|request| fence.check(request));
        }
        match &self.sim {
            Cluster::Simulated(sim) => {
                self.archive_requests();
                sim.clear_requests();
            }
            Cluster::Real(_, requests) => requests.lock().unwrap().clear(),
        }
    }

    /// Hands the requests that the simulator has logged so far to the conformance check.
    fn archive_requests(&self) {
        let Some(folder) = std::env::var_os("FERROX_REQUEST_LOG").filter(|_| self.runs_ferrox()) else { return };
        let prefix = format!("{}-", self.release);
        let (file, _) =
            tempfile::Builder::new().prefix(&prefix).suffix(".jsonl").tempfile_in(folder).unwrap().keep().unwrap();
        let mut file = std::io::BufWriter::new(file);
        for request in &self.requests() {
            writeln!(file, "{}", serde_json::to_string(request).unwrap()).unwrap();
        }
    }
}
