//! What a plan would do. It is read from the CLI's messages, because a plan file would hold the state in clear.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, bail};
use serde_json::Value as Json;

use super::Tool;

#[derive(Default)]
pub struct Plan {
    /// By the address of a resource or an output, a word such as `update` or `replace`.
    pub actions: BTreeMap<String, String>,
    pub errors: Vec<Problem>,
}

/// An error of the CLI's.
#[derive(PartialEq)]
pub struct Problem {
    pub summary: String,
    pub detail: String,
    pub address: Option<String>,
    /// The file and the line.
    pub place: Option<(String, usize)>,
}

fn text(json: &Json) -> String {
    json.as_str().unwrap_or_default().to_owned()
}

impl Problem {
    fn of(diagnostic: &Json) -> Option<Self> {
        let line = diagnostic["range"]["start"]["line"].as_u64().and_then(|line| line.try_into().ok());
        (diagnostic["severity"] == "error").then(|| Self {
            summary: text(&diagnostic["summary"]),
            detail: text(&diagnostic["detail"]),
            address: diagnostic["address"].as_str().map(str::to_owned),
            place: line.map(|line| (text(&diagnostic["range"]["filename"]), line)),
        })
    }

    /// The summary and the detail on one line.
    pub fn cause(&self) -> String {
        format!("{}. {}", self.summary, Vec::from_iter(self.detail.split_whitespace()).join(" "))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((file, line)) = &self.place {
            write!(formatter, "{file}:{line}: ")?;
        }
        formatter.write_str(&self.cause())
    }
}

impl Plan {
    fn parse(messages: &str) -> Self {
        let mut plan = Self::default();
        for message in messages.lines().filter_map(|line| serde_json::from_str::<Json>(line).ok()) {
            plan.errors.extend(Problem::of(&message["diagnostic"]));
            if message["type"] == "planned_change" {
                plan.actions.insert(text(&message["change"]["resource"]["addr"]), text(&message["change"]["action"]));
            }
            let outputs = message["outputs"].as_object().into_iter().flatten();
            plan.actions.extend(outputs.map(|(name, output)| (format!("output.{name}"), text(&output["action"]))));
        }
        plan.actions.retain(|_, action| !["noop", "import", ""].contains(&action.as_str()));
        plan
    }

    /// The plan, unless it has errors.
    pub fn complete(self) -> Result<Self> {
        match self.errors.first() {
            Some(problem) => bail!("{problem}"),
            None => Ok(self),
        }
    }
}

impl Tool {
    /// `options` are the user's, such as `-var-file`.
    pub fn plan(&self, options: &[String]) -> Result<Plan> {
        let arguments = ["plan", "-json", "-input=false"].into_iter().chain(options.iter().map(String::as_str));
        let output = self.run_cli(&Vec::from_iter(arguments), "")?;
        let plan = Plan::parse(&output.printed);
        if !output.has_succeeded && plan.errors.is_empty() {
            bail!("`{self} plan` failed: {}", output.complaints.trim());
        }
        Ok(plan)
    }

    /// The errors in the configuration.
    pub fn validate(&self) -> Result<Vec<Problem>> {
        let output = self.run_cli(&["validate", "-json"], "")?;
        let Ok(report) = serde_json::from_str::<Json>(&output.printed) else {
            bail!("`{self} validate` failed: {}", output.complaints.trim());
        };
        Ok(report["diagnostics"].as_array().into_iter().flatten().filter_map(Problem::of).collect())
    }
}
