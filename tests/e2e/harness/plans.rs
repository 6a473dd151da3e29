//! Saved plans, and applies that are killed.

use serde_json::Value;

use super::{Lab, Run, eventually};

impl Lab {
    /// Plans `hcl` into a file, for [`Self::apply_saved`].
    #[track_caller]
    pub fn save_plan(&self, hcl: &str) -> Run {
        self.write(hcl);
        self.run(&["plan", "-out=saved"]).expect(0)
    }

    pub fn apply_saved(&self) -> Run {
        self.run(&["apply", "saved"])
    }

    /// The `resource_changes` of the saved plan, as a policy tool gets them.
    pub fn saved_changes(&self) -> Vec<Value> {
        let text = self.run(&["show", "-json", "saved"]).expect(0).text;
        let plan: Value = serde_json::from_str(text.lines().find(|line| line.starts_with('{')).unwrap()).unwrap();
        plan["resource_changes"].as_array().cloned().unwrap_or_default()
    }

    /// Applies `hcl`, and ends the CLI and the provider with `kill -9` at the request that the fault rule matches.
    pub fn kill_apply(&self, hcl: &str, mut rule: Value) {
        rule["effect"] = "hold".into();
        let rule = self.fault(rule);
        self.write(hcl);
        let running = self.start(&["apply", "-auto-approve"]);
        eventually(|| self.control("GET", &rule, Value::Null)["fired"] == 1);
        running.kill();
        running.wait();
        self.control("DELETE", &rule, Value::Null);
    }
}
