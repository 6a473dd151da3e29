//! The plans before and after a change of provider, and what differs between them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use super::is_bpg;
use crate::cli::terraform::{Plan, Problem, State, Tool};
use crate::provider;

/// How the CLIs say that a provider has no such name.
const UNKNOWN_NAME: [&str; 6] = [
    "Invalid resource type",
    "Invalid data source",
    "Invalid ephemeral resource",
    "Unsupported argument",
    "Unsupported attribute",
    "Unsupported block type",
];

/// By workspace, the plan or the reason why there is none.
pub struct Plans(BTreeMap<String, Result<Plan>>);

/// What two plans do to one address. `None` is no change.
pub struct Difference<'a> {
    pub address: String,
    pub before: Option<&'a str>,
    pub after: Option<&'a str>,
}

impl Plans {
    /// Says where `provider` cannot plan. With no `options`, nothing is planned.
    pub fn make(tool: &Tool, provider: &str, options: Option<&[String]>) -> Self {
        let Some(options) = options else { return Self(BTreeMap::new()) };
        println!("Planning with {provider}...");
        let plan = |tool: &Tool| (tool.workspace().to_owned(), tool.plan(options).and_then(Plan::complete));
        let plans =
            BTreeMap::from_iter(tool.in_each_workspace().unwrap_or_else(|_| vec![tool.clone()]).iter().map(plan));
        for (workspace, plan) in &plans {
            if let Err(error) = plan {
                println!("Could not plan the workspace {workspace} with {provider}: {error:#}");
            }
        }
        Self(plans)
    }

    fn of(&self, workspace: &str) -> Option<&Plan> {
        self.0.get(workspace)?.as_ref().ok()
    }

    pub fn is_complete(&self) -> bool {
        !self.0.is_empty() && self.0.values().all(Result::is_ok)
    }

    /// Why a workspace has no plan, although it had one earlier.
    pub fn new_failure(&self, earlier: &Self) -> Option<&anyhow::Error> {
        self.0.iter().filter(|(workspace, _)| earlier.of(workspace).is_some()).find_map(|(_, plan)| plan.as_ref().err())
    }

    /// Every address that either plan changes. Where there was no plan before, it counts as an empty one.
    pub fn since<'a>(&'a self, earlier: &'a Self) -> Vec<Difference<'a>> {
        let mut differences = Vec::new();
        for (workspace, after) in self.0.keys().filter_map(|name| Some((name, self.of(name)?))) {
            let before = earlier.of(workspace).map(|plan| &plan.actions);
            let place = if self.0.len() > 1 { format!(" (workspace {workspace})") } else { String::new() };
            let addresses =
                BTreeSet::from_iter(after.actions.keys().chain(before.into_iter().flat_map(BTreeMap::keys)));
            differences.extend(addresses.into_iter().map(|address| Difference {
                address: format!("{address}{place}"),
                before: before.and_then(|before| before.get(address)).map(String::as_str),
                after: after.actions.get(address).map(String::as_str),
            }));
        }
        differences
    }

    pub fn report(&self, earlier: &Self, tool: &Tool) {
        let differences = self.since(earlier);
        let unchanged = if earlier.is_complete() { "no change" } else { "no change or no plan" };
        println!();
        for Difference { address, before, after } in &differences {
            println!("  {address}: {} before, {} now", before.unwrap_or(unchanged), after.unwrap_or("no change"));
        }
        let is_the_same = differences.iter().all(|difference| difference.before == difference.after);
        match () {
            () if !self.is_complete() => println!("No plan has checked this. Read `{tool} plan` before you apply."),
            () if differences.is_empty() => println!("The plan shows no changes."),
            () if is_the_same => println!("The plan changes the same things as before. Read it before you apply."),
            () => println!("The plans differ. Read `{tool} plan` before you apply."),
        }
    }
}

/// Fails if the configuration or a state has a type or an argument that Ferrox lacks.
pub fn require_known_names(tool: &Tool) -> Result<()> {
    let problems = tool.validate().context("Could not check the configuration")?;
    let unknown = problems.iter().filter(|problem| UNKNOWN_NAME.contains(&problem.summary.as_str()));
    let mut lines = Vec::from_iter(unknown.map(Problem::to_string));
    let served = BTreeSet::from_iter(provider::resources().iter().flat_map(|(spec, _)| spec.names.iter().copied()));
    // Without a backend there is no state to look at, and the plan will say so.
    for tool in tool.in_each_workspace().unwrap_or_default() {
        for resource in tool.pull().unwrap_or_default().resources() {
            let name = resource["type"].as_str().unwrap_or_default();
            if resource["mode"] == "managed" && is_bpg(State::provider_of(&resource)) && !served.contains(name) {
                lines.push(format!("The state of the workspace {} has a {name}.", tool.workspace()));
            }
        }
    }
    ensure!(lines.is_empty(), "The project uses names that Ferrox lacks:\n\n  {}", lines.join("\n  "));
    Ok(())
}
