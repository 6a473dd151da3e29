//! The whole life of an area's resources, all in one configuration: 11 runs of the CLI.

use serde_json::{Value, json};

use crate::harness::hcl::resource;
use crate::harness::{Lab, Run, fill};

type Call = (&'static str, String, Value);

/// One resource. What Proxmox should hold is a part of the reply at `path`: null stands for a key that is absent,
/// and scalars are compared as text.
pub struct Case {
    address: String,
    path: String,
    row: Option<Value>,
    /// The body of the block and what Proxmox then holds, when created and when updated.
    stages: [(String, Value); 2],
    drift: Vec<Call>,
    removal: Vec<Call>,
    import_id: Option<String>,
    writes_after_import: bool,
    /// What stays after a destroy, if anything does.
    remains: Option<Value>,
}

impl Case {
    /// `address` is `type.name`. A DELETE of `path` removes it from outside, unless `removed_by` says otherwise.
    pub fn new(address: &str, path: &str) -> Self {
        Self {
            address: address.to_owned(),
            path: path.to_owned(),
            row: None,
            stages: Default::default(),
            drift: Vec::new(),
            removal: vec![("DELETE", path.to_owned(), json!({}))],
            import_id: None,
            writes_after_import: false,
            remains: None,
        }
    }

    /// The reply is a list, and the object is its first item that has these values.
    pub fn in_row(self, row: Value) -> Self {
        Self { row: Some(row), ..self }
    }

    /// Without `updated`, it stays like this.
    pub fn created(self, body: &str, holds: Value) -> Self {
        Self { stages: [(body.to_owned(), holds.clone()), (body.to_owned(), holds)], ..self }
    }

    /// Must be an update in place.
    pub fn updated(mut self, body: &str, holds: Value) -> Self {
        self.stages[1] = (body.to_owned(), holds);
        self
    }

    /// Someone else's PUT to its path, which the next apply must undo.
    pub fn drifts(self, params: Value) -> Self {
        let path = self.path.clone();
        self.drifts_by("PUT", &path, params)
    }

    pub fn drifts_by(mut self, method: &'static str, path: &str, params: Value) -> Self {
        self.drift.push((method, path.to_owned(), params));
        self
    }

    pub fn removed_by(self, method: &'static str, path: &str, params: Value) -> Self {
        Self { removal: vec![(method, path.to_owned(), params)], ..self }
    }

    /// A list that is only ever empty, and never gone. Emptying it is drift.
    pub fn empties_by(self, method: &'static str, path: &str) -> Self {
        Self { removal: Vec::new(), ..self.drifts_by(method, path, json!({})) }
    }

    pub fn and_removed_by(mut self, method: &'static str, path: &str, params: Value) -> Self {
        self.removal.push((method, path.to_owned(), params));
        self
    }

    /// Settings, which nobody can remove, and what they hold after a destroy.
    pub fn remains(self, holds: Value) -> Self {
        Self { removal: Vec::new(), remains: Some(holds), ..self }
    }

    pub fn imports(self, id: &str) -> Self {
        Self { import_id: Some(id.to_owned()), ..self }
    }

    /// It has an argument that an import cannot read back, and so takes one update in place.
    pub fn updates_after_import(self) -> Self {
        Self { writes_after_import: true, ..self }
    }

    fn block(&self, stage: usize) -> String {
        let (kind, name) = self.address.split_once('.').unwrap();
        resource(kind, name, &self.stages[stage].0)
    }

    fn live(&self, lab: &Lab) -> Option<Value> {
        let (path, query) = self.path.split_once('?').unwrap_or((&self.path, ""));
        let query = query.split('&').filter_map(|pair| pair.split_once('='));
        let reply = match lab.try_api("GET", path, query.collect()) {
            Err(error) if error.status == 501 => panic!("{}: {error}", self.address),
            reply => reply.ok()?,
        };
        match &self.row {
            Some(row) => reply.as_array().unwrap().iter().find(|other| has(other, row)).cloned(),
            None => Some(reply),
        }
    }

    fn assert_holds(&self, lab: &Lab, expected: &Value, step: &str) {
        let live = self.live(lab).unwrap_or_else(|| panic!("{} is missing after the {step}", self.address));
        assert!(has(&live, expected), "{} after the {step}:\nexpected {expected}\n   found {live}", self.address);
    }
}

/// Whether `live` has what `expected` names.
pub fn has(live: &Value, expected: &Value) -> bool {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match (live, expected) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(key, field)| has(&live[key], field)),
        (Value::Array(items), Value::Array(wanted)) => {
            items.len() == wanted.len() && items.iter().zip(wanted).all(|(item, wanted)| has(item, wanted))
        }
        _ => text(live) == fill(&text(expected)),
    }
}

fn action<'a>(run: &'a Run, case: &Case) -> &'a str {
    run.changes().into_iter().find(|(address, _)| *address == case.address).map_or("left alone", |(_, action)| action)
}

/// Create, update, drift, deletion from outside, import and destroy. List a case after those that it depends on.
pub fn run(lab: &Lab, cases: &[Case]) {
    let config = |stage| cases.iter().map(|case| case.block(stage)).collect::<String>();
    let assert_stage =
        |stage: usize, step| cases.iter().for_each(|case| case.assert_holds(lab, &case.stages[stage].1, step));
    let apply = || lab.run(&["apply", "-auto-approve"]).expect(0);
    let call = |(method, path, params): &Call| drop(lab.api(method, path, params.clone()));

    lab.apply(&config(0));
    assert_stage(0, "create");

    let run = lab.apply(&config(1));
    for case in cases.iter().filter(|case| case.stages[0].0 != case.stages[1].0) {
        assert_eq!(action(&run, case), "updated in-place", "{}:\n{}", case.address, run.text);
    }
    assert_stage(1, "update");

    cases.iter().flat_map(|case| &case.drift).for_each(call);
    let run = apply();
    for case in cases.iter().filter(|case| !case.drift.is_empty()) {
        assert_ne!(action(&run, case), "left alone", "the drift of {} went unseen:\n{}", case.address, run.text);
    }
    assert_stage(1, "drift");

    cases.iter().rev().flat_map(|case| &case.removal).for_each(call);
    let run = apply();
    for case in cases.iter().filter(|case| !case.removal.is_empty()) {
        assert_eq!(action(&run, case), "created", "{}:\n{}", case.address, run.text);
    }
    assert_stage(1, "deletion from outside");

    import(lab, cases);
    assert_stage(1, "import");

    lab.destroy();
    for case in cases {
        match &case.remains {
            Some(remains) => case.assert_holds(lab, remains, "destroy"),
            None => assert_eq!(case.live(lab), None, "{} survived the destroy", case.address),
        }
    }
}

fn import(lab: &Lab, cases: &[Case]) {
    let cases: Vec<_> = cases.iter().filter_map(|case| Some((case, case.import_id.as_ref()?))).collect();
    let addresses = cases.iter().map(|(case, _)| case.address.as_str());
    lab.run(&["state", "rm"].into_iter().chain(addresses).collect::<Vec<_>>()).expect(0);
    let block = |(case, id): &(&Case, &String)| format!("import {{\nto = {}\nid = {id:?}\n}}\n", case.address);
    lab.file("imports.tf", fill(&cases.iter().map(block).collect::<String>()));
    let run = lab.apply_again();
    for (case, _) in cases {
        let expected = if case.writes_after_import { "updated in-place" } else { "imported" };
        assert_eq!(action(&run, case), expected, "{}:\n{}", case.address, run.text);
    }
    lab.file("imports.tf", "");
}
