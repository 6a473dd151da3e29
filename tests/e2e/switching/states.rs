//! What expressions read with bpg's provider and with Ferrox, and what each refuses. A guide lists every difference.
//!
//! Each test is one section of that guide. `EXPECTORATE=overwrite` rewrites the section.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::{LazyLock, Mutex};

use hcl_edit::structure::Body;
use pve_sim::Release;
use regex_lite::Regex;
use serde_json::{Value, json};

use super::arguments::{self, Argument, Edit, FALSE, NEGATIVE, NO_ITEMS, NO_TEXT, NONSENSE};
use super::peer;
use crate::examples::{self, in_repository};
use crate::harness::*;

/// By a resource's address, an attribute or the whole.
type Readings = BTreeMap<(String, String), Value>;

/// Two clusters give these other values, so it only counts whether there is one.
#[rustfmt::skip]
const BY_CHANCE: &[&str] = &[
    "mac_address", "mac_addresses", "digest", "fingerprint", "not_after", "not_before", "created_at", "local_time", "utc_time",
    "value", "certificate", "private_key", "pem", "uuid", "uptime", "ssl_fingerprint", "start_date", "expiration_date",
    "location", "eth0", "ipv6_addresses", "file_tag",
];

/// With one of these edited, the apply of a guest fails, and would hide the guest's other arguments.
const SPOILERS: [(&str, &str); 6] = [
    ("_container.", "network_interface.enabled"),
    ("_container.", "initialization.hostname"),
    ("_vm.template", "template"),
    ("_vm.template", "disk.datastore_id"),
    ("_vm.template", "efi_disk.datastore_id"),
    ("_vm.template", "disk.path_in_datastore"),
];

/// A time in milliseconds, or a UUID.
static BY_THE_RUN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(\d{13}|[0-9a-f-]{36})$").unwrap());

/// Starts a cluster, and gives the examples.
fn with_provider<T>(is_peer: bool, test: impl FnOnce(&Lab, Body) -> T) -> T {
    let mut result = None;
    on_release(Release::V9_1, |lab| {
        examples::prepare(lab);
        if is_peer {
            lab.use_provider(&peer::binary());
        }
        let hcl = peer::shared_examples(lab, "resources");
        lab.file("main.tf", &hcl);
        result = Some(test(lab, hcl.parse().unwrap()));
        // Neither provider has to settle here.
        lab.file("terraform.tfstate", "");
        lab.write("");
    });
    result.unwrap()
}

static ARGUMENTS: LazyLock<Vec<Argument>> = LazyLock::new(|| {
    with_provider(true, |lab, configuration| {
        let printed = documents(&lab.run(&["providers", "schema", "-json"])).remove(0);
        let provider = printed["provider_schemas"].as_object().unwrap().values().next().unwrap();
        arguments::all_in(&configuration, &provider["resource_schemas"])
    })
});

fn documents(run: &Run) -> Vec<Value> {
    let start = run.text.find('{').unwrap_or_else(|| panic!("{}", run.text));
    serde_json::Deserializer::from_str(&run.text[start..]).into_iter().map_while(Result::ok).collect()
}

fn errors(run: &Run) -> Vec<Value> {
    let of =
        |document: &Value| document["diagnostics"].as_array().cloned().unwrap_or(vec![document["diagnostic"].clone()]);
    documents(run).iter().flat_map(of).filter(|diagnostic| diagnostic["severity"] == "error").collect()
}

/// The resource that an error is about.
fn culprit(error: &Value) -> String {
    if let Some(rest) = error["detail"].as_str().and_then(|detail| detail.strip_prefix("When applying changes to ")) {
        return rest.split(',').next().unwrap().to_owned();
    }
    let words = error["snippet"]["context"].as_str().unwrap_or_default().split('"').skip(1).step_by(2);
    error["address"].as_str().map_or_else(|| Vec::from_iter(words).join("."), str::to_owned)
}

fn describe(value: &Value) -> String {
    match value {
        Value::Array(items) if items.iter().any(Value::is_object) => format!("a list of {}", items.len()),
        Value::Object(fields) if fields.contains_key("outcome") => fields["outcome"].as_str().unwrap().to_owned(),
        Value::Object(fields) if !fields.is_empty() => "an object".to_owned(),
        Value::String(text) if BY_THE_RUN.is_match(text) => "another at each run".to_owned(),
        _ if value.to_string().len() > 60 => "a long value".to_owned(),
        _ => format!("`{}`", value.to_string().replace('|', "\\|")),
    }
}

fn outcome(words: &str) -> Value {
    json!({"outcome": words})
}

/// The attribute, and what it is with each provider.
fn differences(path: &str, theirs: &Value, ours: &Value) -> Vec<[String; 3]> {
    let has_a_value = |value: &Value| ![json!(null), json!(""), json!([])].contains(value);
    let is_by_chance = BY_CHANCE.contains(&path.rsplit('.').next().unwrap());
    // Where bpg's provider refuses an argument, no project has it, and so it only matters that Ferrox takes it.
    let ours = if *theirs == outcome("refused") && ours.get("outcome").is_none() { &outcome("accepted") } else { ours };
    // Of its failed apply, it is not known which of the arguments was to blame.
    if *theirs == outcome("the apply fails") || is_by_chance && has_a_value(theirs) && has_a_value(ours) {
        return Vec::new();
    }
    let describe = |value| if is_by_chance && has_a_value(value) { "a value".to_owned() } else { describe(value) };
    match (theirs, ours) {
        _ if theirs == ours => Vec::new(),
        (Value::Object(fields), Value::Object(_)) if !fields.is_empty() && !fields.contains_key("outcome") => {
            let within = |name: &str| format!("{path}.{name}").trim_start_matches('.').to_owned();
            fields.iter().flat_map(|(name, field)| differences(&within(name), field, &ours[name])).collect()
        }
        (Value::Array(one), Value::Array(other)) if one.len() == other.len() && one[0].is_object() => {
            one.iter().zip(other).flat_map(|(one, other)| differences(path, one, other)).collect()
        }
        _ if describe(theirs) == describe(ours) && theirs.as_str().is_some_and(|text| BY_THE_RUN.is_match(text)) => {
            Vec::new()
        }
        _ => vec![[path.to_owned(), describe(theirs), describe(ours)]],
    }
}

/// Holds a section of the guide to the differences. Attributes that differ in the same way share a row.
fn assert_listed(heading: &str, read: impl Fn(&Lab, Body) -> Readings) {
    static GUIDE: Mutex<()> = Mutex::new(());
    let [theirs, ours] = [true, false].map(|is_peer| with_provider(is_peer, &read));
    let mut rows: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
    let pairs = Vec::from_iter(theirs.iter().filter_map(|(key, theirs)| Some((key, theirs, ours.get(key)?))));
    assert!(pairs.len() > 20, "hardly anything was compared");
    println!("{heading}: {} compared", pairs.len());
    for ((address, path), theirs, ours) in pairs {
        let kind = address.rsplit_once('.').unwrap().0.replace("proxmox_", "").replace("virtual_environment_", "…_");
        for [path, theirs, ours] in differences(path, theirs, ours) {
            rows.entry((kind.clone(), theirs, ours))
                .or_default()
                .extend((!path.is_empty()).then(|| format!("`{path}`")));
        }
    }
    let row = |((kind, theirs, ours), paths)| {
        format!("| `{kind}` | {} | {theirs} | {ours} |\n", Vec::from_iter(paths).join(", "))
    };
    let table = String::from_iter(rows.into_iter().map(row));

    let (_turn, file) = (GUIDE.lock(), in_repository("docs/guides/switching-attributes.md"));
    let (guide, start) = (fs::read_to_string(&file).unwrap(), format!("## {heading}\n\n"));
    let (before, rest) = guide.split_once(&start).unwrap();
    let after = rest.find("\n## ").map_or("", |end| &rest[end..]);
    expectorate::assert_contents(
        file,
        &format!("{before}{start}| Type | Attribute | bpg | Ferrox |\n|---|---|---|---|\n{table}{after}"),
    );
}

fn apply(lab: &Lab) {
    lab.run(&["apply", "-auto-approve"]).expect(0);
}

fn whole_states(lab: &Lab) -> Readings {
    let reading = |(address, instance): (String, Value)| ((address, String::new()), instance["attributes"].clone());
    lab.instances().into_iter().map(reading).collect()
}

#[test]
#[ignore = "needs bpg's provider"]
fn after_a_create() {
    assert_listed("After a create", |lab, _| {
        apply(lab);
        whole_states(lab)
    });
}

#[test]
#[ignore = "needs bpg's provider"]
fn data_sources() {
    assert_listed("Data sources", |lab, _| {
        apply(lab);
        lab.file("data.tf", peer::shared_examples(lab, "data-sources"));
        let failures = errors(&lab.run(&["apply", "-auto-approve", "-json"]));
        assert!(failures.is_empty(), "{failures:#?}");
        lab.file("data.tf", "");
        whole_states(lab).into_iter().filter(|((address, _), _)| address.starts_with("data.")).collect()
    });
}

#[test]
#[ignore = "needs bpg's provider"]
fn after_an_import() {
    assert_listed("After an import", |lab, _| {
        apply(lab);
        let (mut instances, mut readings) = (examples::importable(lab), Readings::new());
        let mut state = lab.state_file();
        let resources = state["resources"].take();
        loop {
            let is_kept = |resource: &&Value| {
                let address = ["type", "name"].map(|field| resource[field].as_str().unwrap()).join(".");
                instances.iter().all(|(imported, _)| imported.split('[').next() != Some(&address))
            };
            state["resources"] = resources.as_array().unwrap().iter().filter(is_kept).cloned().collect();
            lab.file("terraform.tfstate", state.to_string());
            lab.file("imports.tf", String::from_iter(instances.iter().map(examples::import_block)));
            let (plan, count) = (lab.run(&["plan", "-out=saved"]), instances.len());
            if plan.code == 0 {
                break;
            }
            // The error of an import names no resource.
            let has_failed = |address: &str| {
                let says = |words| plan.says(&format!("{address}: {words}"));
                says("Preparing import") && !says("Refreshing state") || plan.says(&format!("with {address},"))
            };
            for (address, _) in instances.extract_if(.., |(address, _)| has_failed(address)) {
                readings.insert((address, String::new()), outcome("the import fails"));
            }
            assert!(instances.len() < count, "{}", plan.text);
        }
        lab.file("imports.tf", "");
        let shown = documents(&lab.run(&["show", "-json", "saved"])).remove(0);
        for change in shown["resource_changes"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|change| change["change"]["importing"].is_object())
        {
            readings.insert(
                (change["address"].as_str().unwrap().to_owned(), String::new()),
                change["change"]["before"].clone(),
            );
        }
        readings
    });
}

fn key_of(argument: &Argument) -> (String, String) {
    (argument.address.clone(), argument.path.join("."))
}

/// The arguments that take the edit, apart from those that `validate` then refuses. Each gets a copy of its resource.
fn validate(lab: &Lab, configuration: &mut Body, edit: Edit) -> (Vec<Argument>, Readings) {
    let arguments = Vec::from_iter(ARGUMENTS.iter().filter(|argument| argument.takes(edit)));
    let file = |index: usize| format!("copy{index}.tf");
    for (index, argument) in arguments.iter().enumerate() {
        let mut copy = argument.resource_in(configuration).clone();
        copy.labels[1] = format!("copy{index}").as_str().into();
        argument.edit(&mut copy, edit);
        lab.file(&file(index), Body::from_iter([copy]).to_string() + "\n");
    }
    let failures = errors(&lab.run(&["validate", "-json"]));
    assert!(
        failures.iter().all(|error| error["address"].is_string() || error["snippet"]["context"].is_string()),
        "{failures:#?}"
    );
    let (mut accepted, mut readings) = (Vec::new(), Readings::new());
    for (index, argument) in arguments.into_iter().enumerate() {
        fs::remove_file(lab.path(&file(index))).unwrap();
        let is_refused = failures.iter().any(|error| error["range"]["filename"] == file(index));
        readings.insert(key_of(argument), outcome(if is_refused { "refused" } else { "accepted" }));
        accepted.extend((!is_refused).then(|| argument.clone()));
    }
    (accepted, readings)
}

/// Makes the edit to all arguments at once, less those for which it is refused or replaces the resource.
fn after(edit: Edit, lab: &Lab, mut configuration: Body) -> Readings {
    let (mut arguments, mut readings) = validate(lab, &mut configuration, edit);
    let is_left_out = |argument: &Argument| {
        SPOILERS.iter().any(|(kind, path)| argument.address.contains(kind) && argument.path.join(".") == *path)
    };
    arguments.retain(|argument| !is_left_out(argument));
    apply(lab);
    loop {
        let mut edited = configuration.clone();
        arguments.iter().for_each(|argument| argument.edit(argument.resource_in(&mut edited), edit));
        lab.file("main.tf", edited.to_string());
        let (failures, count) = (errors(&lab.run(&["plan", "-json", "-out=saved"])), arguments.len());
        let mut leave_out = |address: &str, words: &str, text: &str| {
            let is_named = |argument: &Argument| {
                text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                    .any(|word| word == argument.name())
            };
            let has_a_suspect = arguments.iter().any(|argument| argument.address == address && is_named(argument));
            let suspects = arguments.extract_if(.., |argument| {
                argument.address == address && (is_named(argument) || !has_a_suspect && words == "refused")
            });
            readings.extend(suspects.map(|argument| (key_of(&argument), outcome(words))));
        };
        for error in &failures {
            leave_out(
                &culprit(error),
                "refused",
                &format!("{} {} {}", error["summary"], error["detail"], error["snippet"]["code"]),
            );
        }
        if failures.is_empty() {
            let shown = documents(&lab.run(&["show", "-json", "saved"])).remove(0);
            for change in shown["resource_changes"].as_array().unwrap() {
                leave_out(
                    change["address"].as_str().unwrap(),
                    "replaces it",
                    &change["change"]["replace_paths"].to_string(),
                );
            }
        }
        if arguments.len() == count {
            assert!(failures.is_empty(), "{failures:#?}");
            break;
        }
    }
    let run = lab.run(&["apply", "-json", "saved"]);
    let messages = documents(&run);
    let has = |kind: &str, address: &str| {
        messages.iter().any(|message| {
            message["type"] == kind
                && [&message["hook"], &message["change"]].iter().any(|part| part["resource"]["addr"] == address)
        })
    };
    let failed = BTreeSet::from_iter(errors(&run).iter().map(culprit));
    for argument in &arguments {
        let address = argument.address.as_str();
        if failed.contains(address) {
            readings.insert(key_of(argument), outcome("the apply fails"));
        } else if has("planned_change", address) && !has("apply_complete", address) {
            // It was waiting for one that failed.
            readings.remove(&key_of(argument));
        } else {
            readings.insert(key_of(argument), argument.value_in(&lab.state(address)).clone());
        }
    }
    readings
}

#[test]
#[ignore = "needs bpg's provider"]
fn after_setting_false() {
    assert_listed("After setting `false`", |lab, configuration| after(FALSE, lab, configuration));
}

#[test]
#[ignore = "needs bpg's provider"]
fn after_setting_no_text() {
    assert_listed("After setting `\"\"`", |lab, configuration| after(NO_TEXT, lab, configuration));
}

#[test]
#[ignore = "needs bpg's provider"]
fn after_setting_no_items() {
    assert_listed("After setting `[]`", |lab, configuration| after(NO_ITEMS, lab, configuration));
}

#[test]
#[ignore = "needs bpg's provider"]
fn after_a_removal() {
    assert_listed("After removing the argument", |lab, configuration| after(Edit::Remove, lab, configuration));
}

#[test]
#[ignore = "needs bpg's provider"]
fn bad_values() {
    assert_listed("The text `\"?!\"` or the number `-7`", |lab, mut configuration| {
        [NONSENSE, NEGATIVE].into_iter().flat_map(|edit| validate(lab, &mut configuration, edit).1).collect()
    });
}
