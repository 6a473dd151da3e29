//! An HTTP client that sends exactly what it is told to.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use pve_sim::{Options, Release, Settings, Sim, Version};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

pub fn start() -> Sim {
    start_version(Version::V9)
}

pub fn start_version(version: Version) -> Sim {
    start_as(version.into())
}

pub fn start_as(release: Release) -> Sim {
    let idle_timeout = Duration::from_secs(120);
    let settings = Settings { auth_failure: Duration::ZERO, idle_timeout, ..Settings::default() };
    Sim::start_as(release, Options { settings, ..Options::default() })
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub phrase: String,
    pub body: String,
}

impl Answer {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("no JSON in {self:?}"))
    }

    pub fn data(&self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        self.json()["data"].take()
    }

    pub fn text(&self) -> String {
        self.data().as_str().unwrap().to_owned()
    }

    pub fn outcome(&self) -> (u16, &str) {
        (self.status, &self.phrase)
    }
}

#[derive(Clone)]
pub struct Client {
    address: String,
    tls: Arc<ClientConfig>,
    headers: String,
}

impl Client {
    pub fn anonymous(sim: &Sim) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(sim.ca_pem().as_bytes()).unwrap()).unwrap();
        let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        let tls = Arc::new(builder.with_root_certificates(roots).with_no_client_auth());
        let address = sim.endpoint().trim_start_matches("https://").trim_end_matches('/').to_owned();
        Self { address, tls, headers: String::new() }
    }

    pub fn with_token(sim: &Sim, token: &str) -> Self {
        Self::anonymous(sim).header("Authorization", &format!("PVEAPIToken={token}"))
    }

    pub fn admin(sim: &Sim) -> Self {
        Self::with_token(sim, &sim.api_token())
    }

    pub fn limited(sim: &Sim, grants: Value) -> Self {
        let user = sim.control("POST", "/_sim/users", json!({"user": "ci@pve", "grants": grants})).unwrap();
        Self::with_token(sim, user["token"].as_str().unwrap())
    }

    pub fn header(&self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self.clone() }
    }

    /// `None` if the connection ends without a reply.
    pub fn raw(&self, method: &str, target: &str, body: &[u8]) -> Option<Answer> {
        let tls = ClientConnection::new(self.tls.clone(), "localhost".try_into().unwrap()).unwrap();
        let mut stream = StreamOwned::new(tls, TcpStream::connect(&self.address).unwrap());
        let head = format!("{method} {target} HTTP/1.1\r\nHost: sim\r\nConnection: close\r\n{}\r\n", self.headers);
        stream.write_all(&[head.as_bytes(), body].concat()).ok()?;
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).ok();
        let reply = String::from_utf8(reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n")?;
        let (status, phrase) = head.lines().next()?.strip_prefix("HTTP/1.1 ")?.split_once(' ')?;
        Some(Answer { status: status.parse().unwrap(), phrase: phrase.to_owned(), body: body.to_owned() })
    }

    pub fn try_send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Option<Answer> {
        let sized = self.header("Content-Length", &body.as_ref().len().to_string());
        sized.raw(method, &format!("/api2/json{path}"), body.as_ref())
    }

    pub fn send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Answer {
        self.try_send(method, path, body).expect("a reply")
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "")
    }

    pub fn exit_status(&self, upid: &str) -> String {
        let path = format!("/nodes/{}/tasks/{upid}/status", upid.split(':').nth(1).unwrap());
        eventually(|| self.get(&path).data()["exitstatus"].as_str().map(str::to_owned))
    }
}

pub fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    for _ in 0..12_000 {
        if let Some(found) = probe() {
            return found;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    panic!("it never happened");
}

/// Adds a fault and returns its path.
pub fn fault(sim: &Sim, rule: Value) -> String {
    format!("/_sim/faults/{}", sim.control("POST", "/_sim/faults", rule).unwrap()["id"])
}

pub fn control(sim: &Sim, method: &str, path: &str, body: Value) -> Value {
    sim.control(method, path, body).unwrap()
}

#[track_caller]
pub fn call(sim: &Sim, method: &str, path: &str, params: Value) -> Value {
    sim.call(method, path, params).unwrap()
}

#[track_caller]
pub fn get(sim: &Sim, path: &str) -> Value {
    sim.call("GET", path, Value::Null).unwrap()
}

#[track_caller]
pub fn refusal(sim: &Sim, method: &str, path: &str, params: Value) -> String {
    sim.call(method, path, params).unwrap_err().to_string()
}

/// One field of every row.
pub fn column(rows: &Value, field: &str) -> Vec<String> {
    rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap().to_owned()).collect()
}
