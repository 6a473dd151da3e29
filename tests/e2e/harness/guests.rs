//! Setting up guests and files in the simulator, and looking at them.

use serde_json::{Value, json};

use super::Lab;
use super::hcl::{ARCHIVE, IMAGE};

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

    /// A VM on pve1, made by someone else.
    #[track_caller]
    pub fn make_vm(&self, vmid: u32, mut config: Value) {
        config["vmid"] = vmid.into();
        self.api("POST", "/nodes/pve1/qemu", config);
    }

    #[track_caller]
    pub fn make_template(&self, vmid: u32, config: Value) {
        self.make_vm(vmid, config);
        self.api("POST", &format!("/nodes/pve1/qemu/{vmid}/template"), json!({}));
    }

    /// Someone else's edit of a VM on pve1.
    #[track_caller]
    pub fn edit_vm(&self, vmid: u32, config: Value) {
        self.api("POST", &format!("/nodes/pve1/qemu/{vmid}/config"), config);
    }

    /// What happens inside a guest, by its vmid, its name, or `default`.
    #[track_caller]
    pub fn script(&self, guest: &str, script: Value) {
        self.control("PUT", &format!("guests/{guest}"), script);
    }

    /// Its `config`, `pending`, `volumes`, `status` and `node`, and counts such as `starts`.
    #[track_caller]
    pub fn guest(&self, vmid: u32) -> Value {
        self.control("GET", &format!("guests/{vmid}"), Value::Null)
    }

    pub fn has_password(&self, vmid: u32, password: &str) -> bool {
        self.control("POST", &format!("guests/{vmid}/check-password"), json!({"password": password}))["matches"] == true
    }

    pub fn vmids(&self) -> Vec<u32> {
        let guests = self.control("GET", "guests", Value::Null);
        let mut vmids: Vec<u32> = guests
            .as_array()
            .unwrap()
            .iter()
            .map(|guest| guest["vmid"].as_u64().unwrap().try_into().unwrap())
            .collect();
        vmids.sort_unstable();
        vmids
    }

    pub fn volumes(&self, node: &str) -> Vec<String> {
        serde_json::from_value(self.control("GET", &format!("nodes/{node}/volumes"), Value::Null)).unwrap()
    }

    /// A file or a disk as pve1 sees it: `size`, `sha256`, `content`.
    #[track_caller]
    pub fn volume(&self, volid: &str) -> Value {
        self.control("GET", &format!("nodes/pve1/volumes/{volid}"), Value::Null)
    }

    /// How many logged requests have a path that ends like this.
    pub fn count(&self, method: &str, path_end: &str) -> usize {
        self.sim
            .requests()
            .iter()
            .filter(|request| request.method == method && request.path.ends_with(path_end))
            .count()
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
                None => found.split(',').any(|other| other.trim_end() == part) || is_main_value(&found, part),
            };
            text(wanted).replace('#', &vmid.to_string()).split(',').all(has_part)
        };
        let wrong = expected.as_object().unwrap().iter().filter(|(key, wanted)| !holds(key, wanted));
        wrong.map(|(key, wanted)| format!("{key} of {vmid} is {}, not {wanted}", config[key])).collect()
    }

    #[track_caller]
    pub fn assert_config(&self, vmid: u32, expected: Value) {
        assert_eq!(self.departures(vmid, &expected), [""; 0]);
    }

    #[track_caller]
    pub fn assert_no_writes(&self) {
        assert_eq!(self.write_lines(), [""; 0]);
    }
}

/// The main part of a property string may be written with its name or without.
fn is_main_value(text: &str, value: &str) -> bool {
    const MAIN_KEYS: [&str; 10] =
        ["cputype", "current", "dirid", "enabled", "host", "model", "order", "path", "source", "type"];
    text.split(',').any(|part| MAIN_KEYS.iter().any(|key| part == format!("{key}={value}")))
}
