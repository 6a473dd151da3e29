//! What the project has already, in its state or in an `import` block that waits for an apply.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, anyhow};
use tfplug::Value;

use crate::cli::configuration::{self, File};
use crate::cli::terraform::{State, Tool};
use crate::context::ServedResource;
use crate::resources::guest;
use crate::table::{Attr, Pve, Replace, Spec};

#[derive(Default)]
pub struct Managed {
    /// Those of the root module's resources.
    pub addresses: BTreeSet<String>,
    /// By what tells an object from all others, its address.
    objects: BTreeMap<String, String>,
}

/// The same for every state of one object, whichever provider wrote it and whichever type of guest holds it.
fn identity(spec: &Spec, state: &Value) -> String {
    if let Some(vmid) = guest::vmid_of(spec.attrs, state) {
        return format!("guest {vmid}");
    }
    // A guest's firewall follows it to another node.
    let is_of_a_guest = !state.get("vm_id").or(state.get("container_id")).is_null();
    let names_it = |attr: &&Attr| match attr.name {
        "node_name" => !is_of_a_guest,
        _ => attr.is(Pve::Local) && attr.replace == Replace::Always,
    };
    let parts = spec.attrs.iter().filter(names_it).filter_map(|attr| attr.encode(state.get(attr.name)));
    format!("{} {}", spec.name(), Vec::from_iter(parts).join(" "))
}

fn imported(spec: &Spec, id: &str) -> String {
    format!("import {} {id}", spec.name())
}

impl Managed {
    pub fn read(tool: &Result<Tool>, resources: &[ServedResource]) -> Result<Self> {
        let spec_of = |name: &str| resources.iter().map(|(spec, _)| *spec).find(|spec| spec.names.contains(&name));
        let mut managed = Self::default();
        for path in configuration::files_in(Path::new("."))? {
            // The plan will report a file that is broken.
            for block in File::read(path).and_then(|file| file.blocks()).unwrap_or_default() {
                if block.has_ident("resource") {
                    managed.addresses.insert(Vec::from_iter(block.labels.iter().map(|label| label.as_str())).join("."));
                }
                let argument = |name| block.body.get_attribute(name).map(|argument| &argument.value);
                if let (true, Some(to), Some(id)) =
                    (block.has_ident("import"), argument("to"), argument("id").and_then(|id| id.as_str()))
                {
                    let address = to.to_string().trim().to_owned();
                    let spec = address.split('.').find_map(spec_of);
                    managed.objects.extend(spec.map(|spec| (imported(spec, id), address)));
                }
            }
        }
        let state = tool.as_ref().map_err(|error| anyhow!("{error:#}")).and_then(Tool::pull).unwrap_or_else(|error| {
            println!("Could not read the state, so what it has already is not skipped: {error:#}");
            State::default()
        });
        for resource in state.resources().filter(|resource| resource["mode"] == "managed") {
            let Some(spec) = resource["type"].as_str().and_then(spec_of) else { continue };
            let address = State::address_of(&resource);
            for instance in resource["instances"].as_array().into_iter().flatten() {
                let value = tfplug::Value::from(instance["attributes"].clone());
                managed.objects.insert(identity(spec, &value), address.clone());
                let subject = value.get("user_id").or(value.get("group_id")).as_str().unwrap_or_default();
                for (grant, acl) in
                    value.get("acl").items().iter().filter_map(|grant| Some((grant, spec_of("proxmox_acl")?)))
                {
                    let [path, role] = ["path", "role_id"].map(|name| grant.get(name).as_str().unwrap_or_default());
                    managed.objects.insert(imported(acl, &format!("{path}?{subject}?{role}")), address.clone());
                }
            }
            managed.addresses.insert(address);
        }
        Ok(managed)
    }

    pub fn address_of(&self, spec: &Spec, id: &str, state: &Value) -> Option<&String> {
        let vmid = guest::vmid_of(spec.attrs, state).map(|vmid| imported(spec, &vmid.to_string()));
        [identity(spec, state), imported(spec, id)].into_iter().chain(vmid).find_map(|key| self.objects.get(&key))
    }
}
