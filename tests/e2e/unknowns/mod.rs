//! Every argument of every resource as unknown, on create and on update.
//!
//! The CLI plans again once a value is known, and stops if that plan contradicts the first. So each plan with an
//! unknown is held against those with several values in its place. That takes thousands of plans, which are asked of
//! the resources directly. The states that they start from come from an apply of the examples.

mod variants;

use std::collections::BTreeSet;

use base64::prelude::*;
use ferrox::context::Context;
use ferrox::provider;
use pve_sim::Release;
use serde_json::Value as Json;
use tfplug::{Diagnostic, Diagnostics, Instance, Plan, PlanRequest, Resource, Value};

use self::variants::{Samples, Variants};
use crate::examples;
use crate::harness::*;

/// How many values each unknown is compared with, at most.
const VALUES: usize = 4;

/// Where the second plan differs from what the first gave as known.
fn contradiction(first: &Value, second: &Value) -> Option<String> {
    match (first, second) {
        (Value::Unknown, _) => None,
        (Value::Object(_), Value::Object(_)) => first.fields().chain(second.fields()).find_map(|(name, _)| {
            contradiction(first.get(name), second.get(name)).map(|rest| format!(".{name}{rest}"))
        }),
        (Value::List(old), Value::List(new)) if old.len() == new.len() => {
            old.iter().zip(new).find_map(|(old, new)| contradiction(old, new))
        }
        _ => (first != second).then(|| format!(" was {first:?}, and became {second:?}")),
    }
}

struct Subject<'a> {
    resource: &'a dyn Resource<Context>,
    /// A second instance, since a guest's plan would take each validated configuration for another guest's.
    validator: &'a dyn Resource<Context>,
    context: Context,
}

impl Subject<'_> {
    fn accepts(&self, config: &Value) -> bool {
        let mut diagnostics = Diagnostics::new();
        self.validator.validate(config, &mut diagnostics);
        !diagnostics.iter().any(Diagnostic::is_error)
    }

    async fn plan(&self, prior: &Instance, config: &Value) -> Result<Plan, Diagnostic> {
        let mut diagnostics = Diagnostics::new();
        self.validator.validate(config, &mut diagnostics);
        let request = PlanRequest { prior: prior.clone(), config: config.clone() };
        let mut plan = self.resource.plan(&self.context, request, &mut diagnostics).await?;
        // The CLI is sent only what the schema has.
        plan.planned.value =
            Value::object(config.fields().map(|(name, _)| (name, plan.planned.value.get(name).clone())));
        diagnostics.into_iter().find(Diagnostic::is_error).map_or(Ok(plan), Err)
    }

    /// The first fault, or how many plans were compared.
    async fn compare(&self, prior: &Instance, open: &Value, closed: &[&Value]) -> Result<usize, String> {
        let (first, mut compared) = (self.plan(prior, open).await, 0);
        for config in closed {
            let Ok(second) = self.plan(prior, config).await else { continue };
            let first = first.as_ref().map_err(|error| format!("it is refused: {}", error.summary))?;
            compared += 1;
            // A replacement is planned again as a create.
            if first.requires_replace.is_empty() {
                second
                    .requires_replace
                    .first()
                    .map_or(Ok(()), |path| Err(format!("{path} turns it into a replacement")))?;
                contradiction(&first.planned.value, &second.planned.value).map_or(Ok(()), Err)?;
            }
        }
        Ok(compared)
    }
}

fn connect(lab: &Lab) -> Context {
    let token = lab.sim.env().into_iter().find(|(name, _)| name.ends_with("API_TOKEN")).unwrap().1;
    let settings = serde_json::json!({
        "endpoint": lab.sim.endpoint(), "api_token": token, "insecure": true, "preflight": "off",
        "ssh": [{"username": "root", "password": lab.sim.password()}],
    });
    provider::connect(&settings.into(), Default::default())
}

/// Sweeps the types that are `left` and that this release has.
async fn sweep(lab: &Lab, left: &mut BTreeSet<&str>, faults: &mut BTreeSet<String>) {
    let instances = lab.instances();
    let samples =
        Samples::from_states(instances.iter().map(|(_, instance)| Value::from(instance["attributes"].clone())));
    for ((spec, resource), (_, validator)) in provider::resources().into_iter().zip(provider::resources()) {
        let (kind, mut arguments) = (spec.names[0], 0);
        let is_of_the_type = |(address, _): &&(String, Json)| spec.names.contains(&address.split('.').next().unwrap());
        let Some((_, instance)) = instances.iter().find(is_of_the_type).filter(|_| left.remove(kind)) else { continue };
        let private = BASE64_STANDARD.decode(instance["private"].as_str().unwrap_or_default()).unwrap();
        let mut state = Instance { value: Value::from(instance["attributes"].clone()), private };
        // The CLI stores a value of any type together with that type.
        if kind == "proxmox_api_object" {
            state.value.set("body", state.value.get("body").get("value").clone());
        }
        let subject = Subject { resource: &*resource, validator: &*validator, context: connect(lab) };
        let mut config = resource.generate_config(state.value.clone());
        // A container that names its own volumes could not be replaced.
        let mounts = config.get_mut("mount_point").map(Value::items_mut).unwrap_or_default();
        for (mount, stored) in mounts.iter_mut().zip(state.value.get("mount_point").items()) {
            mount.set("size", stored.get("size").clone());
            mount.set("volume", mount.get("volume").as_str().and_then(|id| id.split(':').next()).map(str::to_owned));
        }
        for Variants { name, open, closed } in samples.of_block(&resource.schema(), &config) {
            let closed = Vec::from_iter(closed.iter().filter(|config| subject.accepts(config)).take(VALUES));
            for (action, prior) in [("create", &Instance::default()), ("update", &state)] {
                match subject.compare(prior, &open, &closed).await {
                    Ok(0) => drop(faults.insert(format!("{kind}.{name} on {action}: no value was accepted"))),
                    Ok(_) => {}
                    Err(fault) => drop(faults.insert(format!("{kind}.{name} on {action}: {fault}"))),
                }
            }
            arguments += 1;
        }
        println!("{kind}: {arguments} arguments");
    }
}

#[test]
fn no_plan_is_contradicted_once_its_unknown_is_known() {
    let mut left = BTreeSet::from_iter(provider::resources().iter().map(|(spec, _)| spec.names[0]));
    let mut faults = BTreeSet::new();
    for release in [Release::V9_2, Release::V8_4] {
        on_release(release, |lab| {
            examples::prepare(lab);
            lab.apply(&examples::joined(lab, "resources"));
            tokio::runtime::Runtime::new().unwrap().block_on(sweep(lab, &mut left, &mut faults));
        });
    }
    assert!(is_real() || left.is_empty(), "no example has {left:?}");
    assert!(faults.is_empty(), "{}", Vec::from_iter(faults).join("\n"));
}
