//! Setting up guests and files, and looking at them.

use std::sync::LazyLock;

use base64::prelude::*;
use regex_lite::Regex;
use serde_json::{Value, json};

use super::hcl::{ARCHIVE, IMAGE};
use super::{Lab, fill};

impl Lab {
    pub fn add_images(&self) {
        for node in ["pve1", "pve2", "pve3"] {
            self.control(
                "PUT",
                &format!("nodes/{node}/volumes/{IMAGE}"),
                json!({"size": 65536, "virtual_size": 1u64 << 31}),
            );
            self.control("PUT", &format!("nodes/{node}/volumes/{ARCHIVE}"), json!({"content": "archive"}));
        }
    }

    /// A VM on the first node, made by someone else.
    #[track_caller]
    pub fn make_vm(&self, vmid: u32, mut config: Value) {
        config["vmid"] = vmid.into();
        self.api("POST", "/nodes/$NODE/qemu", config);
    }

    #[track_caller]
    pub fn make_template(&self, vmid: u32, config: Value) {
        self.make_vm(vmid, config);
        self.api("POST", &format!("/nodes/$NODE/qemu/{vmid}/template"), json!({}));
    }

    /// Someone else's edit of a VM on the first node.
    #[track_caller]
    pub fn edit_vm(&self, vmid: u32, config: Value) {
        self.api("POST", &format!("/nodes/$NODE/qemu/{vmid}/config"), config);
    }

    /// What happens inside a guest, by its vmid, its name, or `default`.
    #[track_caller]
    pub fn script(&self, guest: &str, script: Value) {
        self.control("PUT", &format!("guests/{guest}"), script);
    }

    /// Makes the simulator's guests as mute as real ones with an empty disk.
    pub fn boot_nothing(&self) {
        if self.sim.real().is_none() {
            self.script("default", json!({"agent_absent": true}));
        }
    }

    /// Its `config`, `status`, `node` and `pool`. The simulator adds `pending`, `volumes` and counts such as `starts`.
    #[track_caller]
    pub fn guest(&self, vmid: u32) -> Value {
        match self.sim.real() {
            Some(remote) => remote.guest(vmid),
            None => self.control("GET", &format!("guests/{vmid}"), Value::Null),
        }
    }

    /// What tells the data of a guest's volume from any other, also after a move. Only the simulator can say.
    pub fn content(&self, vmid: u32, key: &str) -> Option<Value> {
        let id = || self.guest(vmid)["volumes"][key].get("content_id").unwrap_or_else(|| panic!("no {key}")).clone();
        self.sim.real().is_none().then(id)
    }

    /// How many tasks have started this vmid. A real cluster also lists those of earlier scenarios, which are left out.
    pub fn starts(&self, vmid: u32) -> usize {
        let node = self.guest(vmid)["node"].as_str().unwrap().to_owned();
        let since = self.sim.real().map_or(0, |_| self.began);
        let tasks =
            self.api("GET", &format!("/nodes/{node}/tasks"), json!({"vmid": vmid, "since": since, "limit": 100_000}));
        tasks.as_array().unwrap().iter().filter(|task| task["type"] == "qmstart" || task["type"] == "vzstart").count()
    }

    pub fn has_password(&self, vmid: u32, password: &str) -> bool {
        self.control("POST", &format!("guests/{vmid}/check-password"), json!({"password": password}))["matches"] == true
    }

    /// The guests; on a real cluster, those that have one of the given vmids.
    pub fn vmids(&self) -> Vec<u32> {
        let guests: Vec<Value> = match self.sim.real() {
            Some(remote) => remote.our_guests(),
            None => serde_json::from_value(self.control("GET", "guests", Value::Null)).unwrap(),
        };
        let mut vmids: Vec<u32> = guests.iter().map(|guest| guest["vmid"].to_string().parse().unwrap()).collect();
        vmids.sort_unstable();
        vmids
    }

    /// The volumes that a node sees; on a real cluster, those that have one of the given vmids or the prefix.
    pub fn volumes(&self, node: &str) -> Vec<String> {
        let volid = |volume: &Value| volume["volid"].as_str().unwrap().to_owned();
        match self.sim.real() {
            Some(remote) => remote.our_volumes(&fill(node)).iter().map(volid).collect(),
            None => serde_json::from_value(self.control("GET", &format!("nodes/{node}/volumes"), Value::Null)).unwrap(),
        }
    }

    /// The same without the images that the scenario was given, sorted, and named as on block storage.
    pub fn disks(&self, node: &str) -> Vec<String> {
        let made = self.volumes(node).into_iter().filter(|volid| ![IMAGE, ARCHIVE].contains(&volid.as_str()));
        let mut disks: Vec<_> = made.map(|volid| plain_name(&volid)).collect();
        disks.sort();
        disks
    }

    /// The API of a real cluster tells only a file's size, and the simulator its bytes.
    #[track_caller]
    pub fn assert_file(&self, volid: &str, bytes: &[u8]) {
        let volid = fill(volid);
        let listed = self.get(&format!("/nodes/$NODE/storage/{}/content", volid.split(':').next().unwrap()));
        let file =
            listed.as_array().unwrap().iter().find(|file| pve::latin1::mend(file["volid"].as_str().unwrap()) == volid);
        assert_eq!(file.unwrap_or_else(|| panic!("{volid} is not in {listed}"))["size"], bytes.len(), "{volid}");
        if self.sim.real().is_none() {
            let name = percent_encoding::utf8_percent_encode(&volid, percent_encoding::NON_ALPHANUMERIC);
            assert_eq!(self.volume(&name.to_string())["base64"], BASE64_STANDARD.encode(bytes), "{volid}");
        }
    }

    /// A file or a disk as pve1 sees it: `size`, `sha256`, `content`.
    #[track_caller]
    pub fn volume(&self, volid: &str) -> Value {
        self.control("GET", &format!("nodes/pve1/volumes/{volid}"), Value::Null)
    }

    /// What of `expected` a guest's config lacks. Null is an absent key. A text lists parts of a property string, and
    /// one that begins with `!` is the start of a part that must be absent. `#` stands for the vmid.
    pub fn departures(&self, vmid: u32, expected: &Value) -> Vec<String> {
        let config = &self.guest(vmid)["config"];
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let holds = |key: &str, wanted: &Value| {
            let found = text(&config[key]);
            let has_part = |part: &str| match part.strip_prefix('!') {
                Some(start) => !found.split(',').any(|other| other.starts_with(start)),
                None => found.split(',').any(|other| is_same_part(other, part)) || is_main_value(&found, part),
            };
            fill(&text(wanted)).replace('#', &vmid.to_string()).split(',').all(has_part)
        };
        let wrong = expected.as_object().unwrap().iter().filter(|(key, wanted)| !holds(key, wanted));
        wrong.map(|(key, wanted)| format!("{key} of {vmid} is {}, not {wanted}", config[key])).collect()
    }

    #[track_caller]
    pub fn assert_config(&self, vmid: u32, expected: Value) {
        assert_eq!(self.departures(vmid, &expected), [""; 0]);
    }
}

/// The main part of a property string may be written with its name or without.
fn is_main_value(text: &str, value: &str) -> bool {
    const MAIN_KEYS: [&str; 10] =
        ["cputype", "current", "dirid", "enabled", "host", "model", "order", "path", "source", "type"];
    text.split(',').any(|part| MAIN_KEYS.iter().any(|key| part == format!("{key}={value}")))
}

fn is_same_part(found: &str, wanted: &str) -> bool {
    found.trim_end() == wanted || (!wanted.contains('/') && plain_name(found) == plain_name(wanted))
}

/// A disk's id as LVM has it, such as `local:vm-100-disk-0`, whatever kind of storage holds the disk.
fn plain_name(volid: &str) -> String {
    static DISK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r":(?:\d+/)?(?:vm|subvol)(-\d+-[\w-]+)(?:\.raw|\.qcow2|\.subvol)?$").unwrap());
    DISK.replace(volid, ":vm$1").into_owned()
}
