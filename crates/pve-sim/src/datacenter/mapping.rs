//! Names for PCI devices, USB devices and directories, which guests use in place of a node's own paths.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::api::{Call, Perm, Router};
use crate::node::hardware;
use crate::schema::formats::{self, ensure};
use crate::schema::{BOOL, INT, Kind, Param, Props, TEXT, matches, opt, parse_props, props, req};
use crate::section::{self, EDIT, Section, SectionType, Sections, locked, with};
use crate::{ApiError, Result, State, Version, fail};

const SEE: &[&str] = &["Mapping.Modify", "Mapping.Use", "Mapping.Audit"];
const NODE: Param = req("node", formats::NODE);
const DEVICE_ID: Kind = Kind::Pattern("[0-9A-Fa-f]{4}:[0-9A-Fa-f]{4}");
const DESCRIPTION: Param = opt("description", TEXT).max_length(4096);
const PCI_PATHS: &str = "([a-f0-9]{4,}(:[a-f0-9]{2}){2}(.[a-f0-9])?;)*[a-f0-9]{4,}(:[a-f0-9]{2}){2}(.[a-f0-9])?";
const DIRECTORY: Kind = Kind::Format(|text| {
    let problem =
        "Value does not look like a valid absolute path. These symbols are currently not allowed in path: ;,=()";
    ensure(matches("/[^;,=()].*", text), problem)
});

struct Family {
    name: &'static str,
    /// The routes of the list and of one mapping, and the ACL paths of both.
    paths: [&'static str; 4],
    lock: &'static str,
    /// What failures to create, update and delete start with.
    failures: [&'static str; 3],
    entry: Kind,
    flags: &'static [Param],
}

macro_rules! family {
    ($name:literal, $noun:literal, $entry:expr, $flags:expr) => {
        Family {
            name: $name,
            paths: [
                concat!("/cluster/mapping/", $name),
                concat!("/cluster/mapping/", $name, "/{id}"),
                concat!("/mapping/", $name),
                concat!("/mapping/", $name, "/{id}"),
            ],
            lock: concat!("file-mapping_", $name, "_cfg"),
            failures: [
                concat!("create ", $noun, " mapping failed: "),
                concat!("update ", $noun, " mapping failed: "),
                concat!("delete ", $name, " mapping failed: "),
            ],
            entry: props($entry),
            flags: $flags,
        }
    };
}

const PCI: &[Param] = &[
    NODE,
    DESCRIPTION,
    req("id", DEVICE_ID),
    req("path", Kind::Pattern(PCI_PATHS)),
    opt("iommugroup", INT),
    opt("subsystem-id", DEVICE_ID),
];
const USB: &[Param] = &[NODE, DESCRIPTION, req("id", DEVICE_ID), opt("path", Kind::Pattern(r"\d+-\d+(\.\d+)*"))];
const FAMILIES: &[Family] = &[
    family!("pci", "hardware", PCI, &[opt("mdev", BOOL), opt("live-migration-capable", BOOL)]),
    family!("usb", "hardware", USB, &[]),
    family!("dir", "directory", &[NODE, req("path", DIRECTORY)], &[]),
];

pub fn routes(router: &mut Router) {
    for family in FAMILIES {
        let Family { paths: [all, one, acl_all, acl_one], failures: [creating, updating, deleting], lock, .. } =
            *family;
        let (modify, id) = (&["Mapping.Modify"], [req("id", formats::CONFIG_ID)]);
        let list = router.get(all, Perm::User).params(&[opt("check-node", formats::NODE)]);
        list.run(|state, call| family.list(state, call));
        router.get(one, Perm::Any(acl_one, SEE)).params(&id).run(|state, call| family.read(state, call));
        let create = router.post(all, Perm::All(acl_all, modify)).params(&id).params(&family.keys(true));
        create.run_async(locked(lock, creating, |state, call| family.create(state, call)));
        let update = router.put(one, Perm::All(acl_one, modify)).params(&id).params(EDIT);
        update.params(&family.keys(family.name == "usb"));
        update.run_async(locked(lock, updating, |state, call| family.update(state, call)));
        router.delete(one, Perm::All(acl_all, modify)).params(&id).run_async(locked(lock, deleting, |state, call| {
            family.file(state).remove(call.params.text("id"));
            Ok(())
        }));
    }
}

impl Family {
    fn keys(&self, needs_map: bool) -> Vec<Param> {
        let map = if needs_map { req("map", self.entry) } else { opt("map", self.entry) };
        [self.flags, &[DESCRIPTION, map.array()]].concat()
    }

    fn section_type(&self) -> SectionType {
        SectionType { name: self.name, required: "map", optional: "description mdev live-migration-capable", fixed: "" }
    }

    fn file<'a>(&self, state: &'a mut State) -> &'a mut Sections {
        state.datacenter.mappings.entry(self.name).or_default()
    }

    fn entries(&self, mapping: &Section) -> Vec<Props> {
        let texts = mapping.get("map").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        texts.filter_map(|text| parse_props(self.entry, text, Version::V9).ok()).collect()
    }

    fn read(&self, state: &mut State, call: &Call) -> Result<Value> {
        let (file, id) = (&*self.file(state), call.params.text("id"));
        let mapping = file.get(id).ok_or_else(|| ApiError::failed(format!("mapping '{id}' not found")))?;
        Ok(with(mapping, [("digest", section::digest(file).into())]))
    }

    fn list(&self, state: &mut State, call: &Call) -> Result<Value> {
        let node = call.params.get("check-node");
        if node.map(|node| state.nodes.get(node)).transpose()?.is_some_and(|node| !node.online) {
            return Err(ApiError::no_route());
        }
        let file = self.file(state).clone();
        let is_visible = |id| state.access.check_any(&call.caller, &format!("{}/{id}", self.paths[2]), SEE).is_ok();
        let describe = |(id, mapping): (&String, &Section)| {
            let mut row = with(mapping, [("id", json!(id)), ("digest", section::digest(&file).into())]);
            if let Some(node) = node {
                row[if self.name == "usb" { "errors" } else { "checks" }] = self.checks(id, mapping, node);
            }
            row
        };
        Ok(file.iter().filter(|(id, _)| is_visible(*id)).map(describe).collect())
    }

    fn checks(&self, id: &str, mapping: &Section, node: &str) -> Value {
        let mut entries = self.entries(mapping);
        entries.retain(|entry| entry["node"] == node);
        if entries.is_empty() {
            return json!([{"severity": "warning", "message": format!("No mapping for node {node}.")}]);
        }
        let problem = |entry: &Props| match self.name {
            "pci" => hardware::check_pci(id, entry, mapping.get("mdev").is_some_and(|flag| flag == 1)).err(),
            "usb" => hardware::check_usb(id, entry).err(),
            _ => None,
        };
        let describe = |problem| json!({"severity": "error", "message": format!("Invalid configuration: {problem}\n")});
        entries.iter().filter_map(problem).map(describe).collect()
    }

    /// An update is checked like a new mapping too, so it needs `map` whatever its schema says.
    fn checked_values(&self, call: &Call) -> Result<Section> {
        let values = section::values(&call.params, &self.keys(false));
        self.section_type().create(values.clone())?;
        let mut counts = BTreeMap::<String, usize>::new();
        for entry in self.entries(&values) {
            *counts.entry(entry["node"].clone()).or_default() += 1;
        }
        match counts.iter().find(|(_, count)| **count > 1) {
            Some((node, count)) if self.name == "dir" => fail!("Node '{node}' is specified {count} times."),
            _ => Ok(values),
        }
    }

    fn create(&self, state: &mut State, call: &Call) -> Result<()> {
        let (mapping, id) = (self.section_type().create(self.checked_values(call)?)?, call.params.text("id"));
        if self.file(state).contains_key(id) {
            fail!("{} ID '{id}' already defined", self.name);
        }
        self.file(state).insert(id.to_owned(), mapping);
        section::reread(self.file(state).values_mut());
        Ok(())
    }

    fn update(&self, state: &mut State, call: &Call) -> Result<()> {
        let (file, id) = (self.file(state), call.params.text("id"));
        section::check_digest(call, &section::digest(file))?;
        let Some(mapping) = file.get_mut(id) else { fail!("{} ID '{id}' does not exist", self.name) };
        *mapping = self.section_type().update(mapping, self.checked_values(call)?, &call.params.list("delete"))?;
        section::reread(file.values_mut());
        Ok(())
    }
}
