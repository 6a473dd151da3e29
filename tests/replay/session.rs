//! Making a scenario's calls over HTTP, with the simulator's own secrets where the recording has none.

use std::collections::HashMap;

use pve_sim::Sim;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, COOKIE};
use reqwest::{Certificate, Client, RequestBuilder};
use serde_json::{Value, json};
use url::form_urlencoded::Serializer;

use crate::compare::{Difference, compare};
use crate::excuses::was_disturbed;
use crate::node;
use crate::random::Pairs;
use crate::transcript::{Call, REDACTED, Scenario};

type Params = Vec<(String, String)>;

pub struct Session<'a> {
    scenario: &'a Scenario,
    sim: Sim,
    client: Client,
    pairs: Pairs,
    /// The secret of each token, by its full ID.
    tokens: HashMap<String, String>,
    /// The reply to the last login.
    login: Value,
    is_holding: bool,
}

impl<'a> Session<'a> {
    pub fn start(scenario: &'a Scenario) -> Self {
        let sim = node::start(scenario);
        let authority = Certificate::from_pem(sim.ca_pem().as_bytes()).unwrap();
        let client = Client::builder().no_proxy().tls_certs_only([authority]).build().unwrap();
        let tokens =
            sim.api_token().split_once('=').map(|(id, secret)| (id.into(), secret.into())).into_iter().collect();
        Self { scenario, sim, client, pairs: Pairs::default(), tokens, login: Value::Null, is_holding: false }
    }

    /// A task that the call starts is waited for, since the recordings leave out the polls of running tasks.
    pub async fn replay(&mut self, call: &Call) -> Vec<Difference> {
        if was_disturbed(self.scenario, call) {
            let recorded = Some(call.reason.as_str().into());
            return vec![Difference { field: "outcome".to_owned(), row: None, recorded, simulated: None }];
        }
        let hold = self.hold_if_seen_running(call);
        let request = self.request(call);
        let response = self.authorize(call, request).send().await.unwrap();
        let status = response.status();
        let reason = match response.extensions().get::<hyper::ext::ReasonPhrase>() {
            Some(phrase) => String::from_utf8_lossy(phrase.as_bytes()).into_owned(),
            None => status.canonical_reason().unwrap_or_default().to_owned(),
        };
        let body = response.text().await.unwrap();
        let reply: Value = serde_json::from_str(&body).unwrap_or_else(|_| body.into());
        self.remember(&reply["data"]).await;
        self.release(hold).await;
        self.pair_new_disks(call);

        let outcome =
            |status: u16, reason: &str, reply: &Value| json!({"outcome": format!("{status} {reason}"), "reply": reply});
        let (recorded, simulated) =
            (outcome(call.status, &call.reason, &call.reply), outcome(status.as_u16(), &reason, &reply));
        let mut differences = compare(&mut self.pairs, &recorded, &simulated);
        differences.retain(|difference| call.status == status || difference.field == "outcome");
        differences
    }

    fn after(&self, call: &Call) -> impl Iterator<Item = &'a Call> + use<'a> {
        let line = call.line;
        self.scenario.calls.iter().filter(move |other| other.line > line)
    }

    /// Keeps a call's task running until the next call, if that one lists it as running.
    fn hold_if_seen_running(&self, call: &Call) -> bool {
        let is_its_task =
            |row: &Value| row["status"] == "RUNNING" && call.path.split('/').any(|part| row["id"] == part);
        let is_seen = call.method != "GET" && self.after(call).take(1).flat_map(Call::rows).any(is_its_task);
        if is_seen {
            self.sim.control("POST", "/_sim/faults", json!({"path": call.path, "effect": "task_hold"})).unwrap();
        }
        is_seen
    }

    async fn release(&mut self, hold: bool) {
        if std::mem::replace(&mut self.is_holding, hold) {
            self.sim.control("DELETE", "/_sim/faults", Value::Null).unwrap();
            for task in self.sim.control("GET", "/_sim/tasks", Value::Null).unwrap().as_array().unwrap() {
                self.sim.cluster().wait_for_task(task["upid"].as_str().unwrap()).await.ok();
            }
        }
    }

    /// Proxmox makes the disks of one update in the order of a hash, so which gets which number is random.
    fn pair_new_disks(&mut self, call: &Call) {
        let volume = |drive: &Value| Some(drive.as_str()?.split(',').next()?.to_owned());
        let is_size = |volume: String| volume.split_once(':').is_some_and(|(_, size)| size.parse::<u32>().is_ok());
        let new = Vec::from_iter(call.params.iter().filter(|(_, drive)| volume(drive).is_some_and(is_size)));
        if new.len() < 2 || call.status != 200 || !call.path.ends_with("/config") {
            return;
        }
        let recorded = self.after(call).find(|other| other.method == "GET" && other.path == call.path).unwrap();
        let simulated = self.sim.call("GET", &call.path, Value::Null).unwrap();
        let volumes = |config: &Value| Vec::from_iter(new.iter().filter_map(|(key, _)| volume(&config[key])));
        for (recorded, simulated) in volumes(&recorded.reply["data"]).iter().zip(volumes(&simulated)) {
            let unnumbered =
                |volume: &str| volume.rsplit_once("-disk-").map(|(start, end)| format!("{start}{}", &end[1..]));
            if unnumbered(recorded) == unnumbered(&simulated) {
                self.pairs.set(recorded, &simulated);
            }
        }
    }

    async fn remember(&mut self, data: &Value) {
        if let Some((id, secret)) = data["full-tokenid"].as_str().zip(data["value"].as_str()) {
            self.tokens.insert(id.to_owned(), secret.to_owned());
        }
        if data["ticket"].is_string() {
            self.login = data.clone();
        }
        if let Some(upid) = data.as_str().filter(|text| text.starts_with("UPID:")) {
            // How the task ended is compared when the scenario asks for its status.
            self.sim.cluster().wait_for_task(upid).await.ok();
        }
    }

    fn authorize(&self, call: &Call, request: RequestBuilder) -> RequestBuilder {
        let of_login = |key: &str| self.login[key].as_str().unwrap_or_default();
        match call.caller.as_deref() {
            None => request,
            Some("ticket") => request
                .header(COOKIE, format!("PVEAuthCookie={}", of_login("ticket")))
                .header("CSRFPreventionToken", of_login("CSRFPreventionToken")),
            Some(id) => {
                let secret = self.tokens.get(id).map_or("", String::as_str);
                request.header(AUTHORIZATION, format!("PVEAPIToken={id}={secret}"))
            }
        }
    }

    fn request(&mut self, call: &Call) -> RequestBuilder {
        let url = format!("{}api2/json{}", self.sim.endpoint(), self.pairs.send(&call.path));
        let params = self.params(call);
        let form = Serializer::new(String::new()).extend_pairs(&params).finish();
        match call.method.parse().unwrap() {
            _ if call.path.ends_with("/upload") => self.upload(self.client.post(url), call),
            method @ (reqwest::Method::POST | reqwest::Method::PUT) => {
                self.client.request(method, url).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
            }
            method => self.client.request(method, format!("{url}?{form}")),
        }
    }

    fn params(&mut self, call: &Call) -> Params {
        let mut params = Params::new();
        let certificate = call.params.contains_key("certificates").then(certificate);
        for (key, value) in &call.params {
            for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                let text = match (key.as_str(), item.as_str().unwrap_or_default(), &certificate) {
                    ("password", REDACTED, _) if call.reply["errors"].get(key).is_some() => "short".to_owned(),
                    // A token that was meant to outlast the scenario must still do so.
                    ("expire", time, _) if time != "0" && call.path.contains("/token/") => {
                        let later = (pve_sim::cluster::now() + 3600).to_string();
                        self.pairs.set(time, &later);
                        later
                    }
                    ("password", REDACTED, _) => self.sim.password().to_owned(),
                    ("certificates", REDACTED, Some([certificate, _])) => certificate.clone(),
                    ("key", REDACTED, Some([_, key])) => key.clone(),
                    (_, text, _) => self.pairs.send(text),
                };
                params.push((key.clone(), text));
            }
        }
        params
    }

    /// The file is not recorded. One is made up, of the size that the next listing gives it.
    fn upload(&self, request: RequestBuilder, call: &Call) -> RequestBuilder {
        let [content, name] = ["content", "filename"].map(|key| call.params[key].as_str().unwrap());
        let mut rows = self.after(call).flat_map(Call::rows);
        let listed = rows.find(|row| row["volid"].as_str().is_some_and(|volid| volid.ends_with(&format!("/{name}"))));
        let size = listed.map_or(&call.params["upload_bytes"], |row| &row["size"]).as_u64().unwrap();
        let file = pve_sim::storage::Blob::made_up("", name, size, None);
        let checksum = file.checksum("sha256").unwrap();
        let part = |field: &str| format!("--cut\r\nContent-Disposition: form-data; name={field}\r\n\r\n");
        let fields = [("content", content), ("checksum-algorithm", "sha256"), ("checksum", &checksum)];
        let head: String = fields.map(|(key, text)| format!("{}{text}\r\n", part(&format!("\"{key}\"")))).concat();
        let head = head + &part(&format!("\"filename\"; filename=\"{name}\""));
        let body = [head.as_bytes(), file.bytes().unwrap(), b"\r\n--cut--\r\n"].concat();
        request.header(CONTENT_TYPE, "multipart/form-data; boundary=cut").body(body)
    }
}

/// A certificate like the recorded one, and its key.
fn certificate() -> [String; 2] {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap();
    let mut params = rcgen::CertificateParams::new(["pve1".to_owned()]).unwrap();
    params.distinguished_name.push(rcgen::DnType::CommonName, "pve1");
    [params.self_signed(&key).unwrap().pem(), key.serialize_pem()]
}
