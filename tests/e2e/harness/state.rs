//! Reading the state file, which takes no run of the CLI.

use serde_json::Value;

use super::Lab;

impl Lab {
    pub fn state_file(&self) -> Value {
        let text = std::fs::read(self.path("terraform.tfstate")).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_default()
    }

    /// Every instance of a resource or a data source, under its address.
    pub fn instances(&self) -> Vec<(String, Value)> {
        let state = self.state_file();
        let mut instances = Vec::new();
        for resource in state["resources"].as_array().into_iter().flatten() {
            let module = resource["module"].as_str().map(|module| format!("{module}.")).unwrap_or_default();
            let mode = if resource["mode"] == "data" { "data." } else { "" };
            let [kind, name] = ["type", "name"].map(|field| resource[field].as_str().unwrap());
            for instance in resource["instances"].as_array().unwrap() {
                let index = instance.get("index_key").map(|key| format!("[{key}]")).unwrap_or_default();
                instances.push((format!("{module}{mode}{kind}.{name}{index}"), instance.clone()));
            }
        }
        instances
    }

    fn instance(&self, address: &str) -> Value {
        self.instances().into_iter().find(|(other, _)| other == address).map(|(_, found)| found).unwrap_or_default()
    }

    /// The attributes at an address such as `proxmox_vm.a[0]` or `data.proxmox_version.a`; null if there are none.
    pub fn state(&self, address: &str) -> Value {
        self.instance(address)["attributes"].clone()
    }

    pub fn is_tainted(&self, address: &str) -> bool {
        self.instance(address)["status"] == "tainted"
    }
}
