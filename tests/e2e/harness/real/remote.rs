//! The tests' own connection to a real cluster.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use pve::{ApiPath, Client, Deadline, Method, Params, Upid};
use pve_sim::{ApiError, Release};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::harness::ground::setting;

const TASK_TIME: Duration = Duration::from_secs(600);

pub struct Remote {
    runtime: Runtime,
    client: Client,
    /// The simulated release that is most like it.
    pub release: Release,
}

pub fn root_password() -> Option<String> {
    setting("PROXMOX_VE_PASSWORD").filter(|_| setting("PROXMOX_VE_USERNAME").is_some_and(|user| user == "root@pam"))
}

impl Remote {
    /// The same cluster under root's own login, which alone may lift a guest's lock.
    pub fn as_root(&self) -> Option<Self> {
        let credentials =
            pve::Credentials::Password { username: "root@pam".into(), password: root_password()?.into(), otp: None };
        let mut config = pve::Config::new(self.client.endpoint(), credentials);
        (config.insecure, config.ca_pem) = (!self.client.checks_certificates(), setting("PROXMOX_VE_CA_CERTIFICATE"));
        Some(Self {
            runtime: Runtime::new().unwrap(),
            client: Client::new(config, Default::default()).ok()?,
            release: self.release,
        })
    }

    pub fn connect() -> Self {
        let runtime = Runtime::new().unwrap();
        let context = runtime.block_on(async { ferrox::provider::connect(&tfplug::Value::Null, Default::default()) });
        let client = context.client().cloned().unwrap_or_else(|error| panic!("{}", error.detail));
        let mut remote = Self { runtime, client, release: Release::V9_2 };
        remote.release = match remote.get("/version")["release"].as_str().unwrap() {
            release if release.starts_with("8.") => Release::V8_4,
            "9.0" | "9.1" => Release::V9_1,
            _ => Release::V9_2,
        };
        remote
    }

    pub fn root_password(&self) -> String {
        root_password().expect("the scenario lacks Need::Root")
    }

    /// Like `Sim::call`: gives the reply's `data`, once any task has ended well.
    pub fn call(&self, method: &str, path: &str, params: &Value) -> pve_sim::Result<Value> {
        let methods = [Method::Get, Method::Post, Method::Put, Method::Delete];
        let method = methods.into_iter().find(|known| known.to_string() == method).unwrap();
        let segments = path.split('/').skip(1).map(|segment| percent_decode_str(segment).decode_utf8_lossy());
        let path = segments.fold(ApiPath::default(), |path, segment| path.join(segment));
        let exchange = async {
            let data = self.client.call::<Value>(method, path, form(params)).await?.data;
            if let Some(upid) = data.as_str().and_then(|text| Upid::parse(text).ok()) {
                self.client.wait_task(&upid, Deadline::after(TASK_TIME)).await?;
            }
            Ok(data)
        };
        let refusal = |error: pve::Error| ApiError::new(error.status().unwrap_or(500), error.to_string());
        self.runtime.block_on(exchange).map_err(refusal)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call("GET", path, &json!({})).unwrap_or_else(|error| panic!("{error}"))
    }

    /// The guests that the cluster lists.
    pub fn guests(&self) -> Vec<Value> {
        serde_json::from_value(self.call("GET", "/cluster/resources", &json!({"type": "vm"})).unwrap()).unwrap()
    }

    /// As much of the simulator's view of a guest as the API gives.
    #[track_caller]
    pub fn guest(&self, vmid: u32) -> Value {
        let listed = self.guests().into_iter().find(|guest| guest["vmid"] == vmid);
        let listed = listed.unwrap_or_else(|| panic!("there is no guest {vmid}"));
        let path = path_of(&listed);
        let mut config = self.call("GET", &format!("{path}/config"), &json!({"current": 1})).unwrap();
        config.as_object_mut().unwrap().remove("digest");
        let status = self.get(&format!("{path}/status/current"))["status"].take();
        json!({"config": config, "status": status, "node": listed["node"], "pool": listed["pool"]})
    }
}

/// The path of a guest in [`Remote::guests`], such as `/nodes/pve1/qemu/100`.
pub fn path_of(guest: &Value) -> String {
    format!("/nodes/{}/{}", guest["node"].as_str().unwrap(), guest["id"].as_str().unwrap())
}

fn form(params: &Value) -> Params {
    let mut form = Params::new();
    for (key, value) in params.as_object().into_iter().flatten() {
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            match item {
                Value::Bool(flag) => form.push(key, flag),
                Value::String(text) => form.push(key, text),
                other => form.push(key, other.to_string()),
            }
        }
    }
    form
}
