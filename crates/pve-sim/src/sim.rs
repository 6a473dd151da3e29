//! Starting and steering a simulator from Rust.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::Value;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::access::{PASSWORD, root_token};
use crate::api::Params;
use crate::http::{self, Identity, LoggedRequest};
use crate::schema::formats;
use crate::{Cluster, Release, Result, Settings, Version, ssh};

const MAX_NODES: usize = 64;

/// The cluster that a simulator starts with.
#[derive(Debug, Clone)]
pub struct Options {
    /// The first one serves the endpoint.
    pub nodes: Vec<String>,
    /// The major version to behave like. [`Sim::start_as`] takes an exact release.
    pub version: Version,
    /// The delays to begin with.
    pub settings: Settings,
}

/// Three nodes, `pve1` to `pve3`, of Proxmox VE 9.
impl Default for Options {
    fn default() -> Self {
        let nodes = ["pve1", "pve2", "pve3"].map(String::from).to_vec();
        Self { nodes, version: Version::default(), settings: Settings::default() }
    }
}

impl Options {
    fn check(&self) -> Result<(), String> {
        formats::ensure((1..=MAX_NODES).contains(&self.nodes.len()), format!("name 1 to {MAX_NODES} nodes"))?;
        self.nodes.iter().enumerate().try_for_each(|(index, name)| {
            formats::node(name).map_err(|_| format!("'{name}' is no node name; use letters, digits and hyphens"))?;
            formats::ensure(!self.nodes[..index].contains(name), format!("the node '{name}' is named twice"))
        })
    }
}

/// A running simulator. It has a thread of its own, and stops when it is dropped.
///
/// Its methods block, and may be called from plain and from async tests.
pub struct Sim {
    cluster: Cluster,
    runtime: Handle,
    api_port: u16,
    ssh_port: u16,
    ca_pem: String,
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

impl Sim {
    /// # Panics
    /// If [`Sim::try_start`] fails.
    pub fn start(options: Options) -> Self {
        Self::start_as(options.version.into(), options)
    }

    /// Starts as `release`, whatever `options.version` says.
    ///
    /// # Panics
    /// If [`Sim::try_start_as`] fails.
    pub fn start_as(release: Release, options: Options) -> Self {
        Self::try_start_as(release, options).unwrap_or_else(|error| panic!("the simulator could not start: {error}"))
    }

    /// Starts on free loopback ports. Fails if the nodes' names are invalid or a port cannot be opened.
    pub fn try_start(options: Options) -> io::Result<Self> {
        Self::try_start_as(options.version.into(), options)
    }

    /// Like [`Sim::try_start`], but as `release`, whatever `options.version` says.
    pub fn try_start_as(release: Release, options: Options) -> io::Result<Self> {
        options.check().map_err(|problem| io::Error::new(io::ErrorKind::InvalidInput, problem))?;
        let cluster = Cluster::running(&options.nodes, release, options.settings);
        let identity = Identity::generate().map_err(io::Error::other)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let api_port = listener.local_addr()?.port();
        listener.set_nonblocking(true)?;

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (handle, stop) = (runtime.handle().clone(), CancellationToken::new());
        let stopped = stop.clone().cancelled_owned();
        let thread = std::thread::Builder::new().name("pve-sim".into()).spawn(move || runtime.block_on(stopped))?;
        let ca_pem = identity.ca_pem.clone();
        let mut sim =
            Self { cluster, runtime: handle.clone(), api_port, ssh_port: 0, ca_pem, stop, thread: Some(thread) };

        let _inside_runtime = handle.enter();
        sim.ssh_port = ssh::start(&sim.cluster)?;
        handle.spawn(crate::ha::rounds::run(sim.cluster.clone()));
        handle.spawn(http::serve(sim.cluster.clone(), listener.try_into()?, identity));
        Ok(sim)
    }

    /// The release that it behaves like.
    pub fn release(&self) -> Release {
        self.cluster.release()
    }

    /// Such as `https://127.0.0.1:40123/`.
    pub fn endpoint(&self) -> String {
        format!("https://127.0.0.1:{}/", self.api_port)
    }

    /// The authority that signed the endpoint's certificate, which is for `127.0.0.1` and `localhost`.
    pub fn ca_pem(&self) -> &str {
        &self.ca_pem
    }

    /// The port of the nodes' SSH servers.
    pub fn ssh_port(&self) -> u16 {
        self.ssh_port
    }

    /// A token of `root@pam` with all its privileges, as `root@pam!<name>=<secret>`.
    pub fn api_token(&self) -> String {
        root_token()
    }

    /// The password of `root`, for the API and for SSH.
    pub fn password(&self) -> &'static str {
        PASSWORD
    }

    /// The environment that points a provider at this simulator.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        vec![
            ("PROXMOX_VE_ENDPOINT", self.endpoint()),
            ("PROXMOX_VE_API_TOKEN", self.api_token()),
            ("PROXMOX_VE_INSECURE", "true".to_owned()),
            ("PROXMOX_VE_SSH_USERNAME", "root".to_owned()),
            ("PROXMOX_VE_SSH_PASSWORD", PASSWORD.to_owned()),
            ("PVE_SIM_SSH_PORT", self.ssh_port.to_string()),
        ]
    }

    /// Makes an API call as `root@pam` and returns its `data`; if that is a UPID, once the task has ended well.
    ///
    /// `path` is what follows `/api2/json`. The call skips HTTP, faults and the request log.
    pub fn call(&self, method: &str, path: &str, params: Value) -> Result<Value> {
        let (cluster, method, path) = (self.cluster.clone(), method.to_owned(), path.to_owned());
        self.run(async move { cluster.call(&method, &path, &params).await })
    }

    /// Makes a request under `/_sim/`.
    pub fn control(&self, method: &str, path: &str, body: Value) -> Result<Value> {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let _inside_runtime = self.runtime.enter();
        self.cluster.control(method, path, Params::from_form(query.as_bytes()), body)
    }

    /// Sets a delay by the name that [`Settings::set`] takes.
    ///
    /// # Panics
    /// If there is no such delay.
    pub fn set_delay(&self, name: &str, value: Duration) {
        self.cluster.with(|state| state.settings.set(name, value)).unwrap_or_else(|problem| panic!("{problem}"));
    }

    /// The API requests that came over HTTP, oldest first.
    pub fn requests(&self) -> Vec<LoggedRequest> {
        self.cluster.with(|state| state.requests.iter().cloned().collect())
    }

    /// Empties the request log, so that a test sees only what follows.
    pub fn clear_requests(&self) {
        self.cluster.with(|state| state.requests.clear());
    }

    /// The cluster itself, for what no call reaches.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        let (sender, receiver) = std::sync::mpsc::channel();
        self.runtime.spawn(async move { sender.send(work.await) });
        receiver.recv().expect("a handler of the simulator panicked")
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        self.stop.cancel();
        if let Some(thread) = self.thread.take() {
            // The thread only waits for the token: there is no outcome to report.
            let _ = thread.join();
        }
    }
}
