//! Reading the recordings.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{env, fs};

use pve_sim::Release;
use serde::Deserialize;
use serde_json::{Map, Value};

/// What a secret reads as, in a request and in a reply.
pub const REDACTED: &str = "REDACTED";
/// The parameters that name what a call makes.
const NAMING: &str = "filename group groupid id iface name newid poolid roleid sid storage userid vmid";

#[derive(Deserialize)]
pub struct Call {
    #[serde(skip)]
    pub line: usize,
    scenario: String,
    /// A token's ID, `ticket`, or nobody.
    pub caller: Option<String>,
    pub method: String,
    pub path: String,
    pub params: Map<String, Value>,
    pub status: u16,
    pub reason: String,
    pub reply: Value,
}

impl Call {
    /// The method and the path, without the number of a guest or the ID of a task.
    pub fn route(&self) -> String {
        let is_numbered = |part: &str| part.starts_with("UPID:") || is_vmid(part);
        let parts = Vec::from_iter(self.path.split('/').map(|part| if is_numbered(part) { "*" } else { part }));
        format!("{} {}", self.method, parts.join("/"))
    }

    /// The task that it starts or asks about.
    pub fn upid(&self) -> Option<&str> {
        self.path.split('/').chain(self.reply["data"].as_str()).find(|text| text.starts_with("UPID:"))
    }

    pub fn rows(&self) -> impl Iterator<Item = &Value> {
        self.reply["data"].as_array().into_iter().flatten()
    }

    /// The names of what it makes: objects, guests and tasks.
    fn made(&self) -> impl Iterator<Item = String> {
        let names = NAMING.split(' ').filter_map(|key| self.params.get(key)?.as_str());
        let token = self.reply["data"]["full-tokenid"].as_str();
        names
            .chain(token)
            .chain(self.upid())
            .filter(|_| self.method != "GET" && self.status == 200)
            .map(str::to_lowercase)
    }
}

fn is_vmid(text: &str) -> bool {
    text.parse::<u32>().is_ok_and(|number| number >= 100)
}

pub struct Scenario {
    pub release: Release,
    pub file: String,
    pub name: String,
    pub calls: Vec<Call>,
    made: BTreeSet<String>,
}

impl Scenario {
    pub fn has_made(&self, name: &str) -> bool {
        self.made.contains(&name.to_lowercase())
    }
}

/// Fails if there is no recording of `release`.
pub fn load(release: Release) -> Vec<Scenario> {
    let shared = env::var_os("FERROX_SHARED").expect("set FERROX_SHARED; tests/replay/main.rs says to what");
    let folder = PathBuf::from(shared).join("transcripts");
    let entries = fs::read_dir(&folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let files = entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned());
    let files: BTreeSet<_> = files.filter(|file| file.starts_with(&format!("{release}-"))).collect();
    let mut scenarios: Vec<Scenario> = Vec::new();
    for file in files {
        for (text, line) in fs::read_to_string(folder.join(&file)).unwrap().lines().zip(1..) {
            let call = Call { line, ..serde_json::from_str(text).unwrap() };
            match scenarios.iter_mut().find(|scenario| scenario.file == file && scenario.name == call.scenario) {
                Some(scenario) => scenario.calls.push(call),
                None => {
                    let (name, made) = (call.scenario.clone(), BTreeSet::new());
                    scenarios.push(Scenario { release, file: file.clone(), name, calls: vec![call], made });
                }
            }
        }
    }
    assert!(!scenarios.is_empty(), "{} has no recording of {release}", folder.display());
    for scenario in &mut scenarios {
        scenario.made = scenario.calls.iter().flat_map(Call::made).collect();
        put_overtaken_listings_first(&mut scenario.calls);
    }
    scenarios
}

/// Calls that ran at once are recorded as they ended. A list that still has a storage was read before its deletion.
fn put_overtaken_listings_first(calls: &mut [Call]) {
    for index in 1..calls.len() {
        let deleted = calls[index - 1].path.strip_prefix("/storage/").filter(|_| calls[index - 1].method == "DELETE");
        if deleted.is_some_and(|id| calls[index].rows().any(|row| row["storage"] == id)) {
            calls.swap(index - 1, index);
        }
    }
}
