//! What the provider sent: paths, methods, and the names, types and values of parameters.

use serde_json::Value;

use crate::api::{EXCHANGES, Exchange, property};
use crate::{Faults, assert_none};

#[test]
#[ignore = "needs Proxmox's schema and the requests of the end-to-end tests"]
fn every_request_is_in_the_schema() {
    let named = |exchange: &Exchange| -> Vec<String> {
        problems(exchange).iter().map(|problem| format!("{}: {problem}", exchange.name())).collect()
    };
    let calls: Faults = EXCHANGES.iter().map(Exchange::name).collect();
    println!("{} requests, to {} different calls", EXCHANGES.len(), calls.len());
    assert_none(&EXCHANGES.iter().flat_map(named).collect());
}

fn problems(exchange: &Exchange) -> Vec<String> {
    // `proxmox_api_object` knows no schema, and finds out by a 501 which calls an object has.
    // So does `adopt`, which types a release has.
    let (name, probed) = (exchange.name(), ["/jobs/realm-sync", "/ceph/mgr", "/ceph/mon", "/custom-cpu-models"]);
    let is_a_probe = exchange.status == Some(501)
        && (probed.iter().any(|part| name.contains(part)) || name.ends_with("GET /cluster"));
    let Some((path, call)) = exchange.call() else {
        return Vec::from_iter((!is_a_probe).then(|| "no such call".to_owned()));
    };
    let properties = &call["parameters"]["properties"];
    let mut problems = Vec::new();
    for (name, value) in &exchange.params {
        let Some(schema) = property(properties, name) else {
            problems.extend((call["parameters"]["additionalProperties"] == 0).then(|| format!("no parameter {name}")));
            continue;
        };
        // Some tests pass a user's bad value on purpose, to see Proxmox's refusal.
        let was_refused = exchange.reply["errors"].get(name).is_some();
        problems.extend(check(schema, value).err().filter(|_| !was_refused).map(|why| format!("{name}: {why}")));
    }
    let required = properties.as_object().into_iter().flatten().filter(|(_, schema)| is_required(schema));
    let missing =
        required.filter(|(name, _)| !exchange.params.contains_key(*name) && !path.contains(&format!("{{{name}}}")));
    // The simulator does not read the parameters of a request that it turns away early.
    problems.extend(missing.filter(|_| exchange.status == Some(200)).map(|(name, _)| format!("{name} is missing")));
    problems
}

fn is_required(schema: &Value) -> bool {
    ["optional", "instance-types", "oneOf"].iter().all(|key| schema.get(key).is_none_or(|value| value == 0))
}

fn check(schema: &Value, value: &Value) -> Result<(), String> {
    match (schema["type"].as_str(), value) {
        (Some("array"), Value::Array(items)) => items.iter().try_for_each(|item| check(&schema["items"], item)),
        (Some("array"), _) => check(&schema["items"], value),
        (_, Value::String(text)) => check_text(schema, text),
        _ => Err(format!("{value} is not one value")),
    }
}

fn check_text(schema: &Value, text: &str) -> Result<(), String> {
    let kind = schema["type"].as_str().unwrap_or("string");
    let has_type = match kind {
        "boolean" => ["0", "1"].contains(&text),
        "integer" => text.parse::<i64>().is_ok(),
        "number" => text.parse::<f64>().is_ok(),
        _ => true,
    };
    let number = text.parse::<f64>().ok().filter(|_| kind != "string");
    let bound = |name: &str| schema[name].as_f64().or_else(|| schema[name].as_str()?.parse().ok()).zip(number);
    if !has_type {
        Err(format!("{text:?} is no {kind}"))
    } else if bound("minimum").is_some_and(|(min, is)| is < min) || bound("maximum").is_some_and(|(max, is)| is > max) {
        Err(format!("{text} is out of range"))
    } else if schema["enum"].as_array().is_some_and(|allowed| !allowed.iter().any(|word| spelled(word) == text)) {
        Err(format!("{text:?} is not in the enumeration"))
    } else if schema["format"].is_object() {
        let mut parts = text.split(',').filter(|part| !part.is_empty());
        parts.try_for_each(|part| check_sub_key(&schema["format"], part))
    } else {
        Ok(())
    }
}

fn spelled(word: &Value) -> String {
    word.as_str().map_or_else(|| word.to_string(), str::to_owned)
}

/// One part of a property string.
fn check_sub_key(format: &Value, part: &str) -> Result<(), String> {
    let Some((name, text)) = part.split_once('=') else {
        let main = format.as_object().into_iter().flatten().find(|(_, schema)| schema["default_key"] == 1);
        let (name, _) = main.ok_or(format!("{part:?} has no key"))?;
        return check_sub_key(format, &format!("{name}={part}"));
    };
    let schema = property(format, name).ok_or(format!("no sub-key {name}"))?;
    let schema = schema["alias"].as_str().map_or(schema, |alias| &format[alias]);
    if schema["type"] == "boolean" && ["on", "off", "yes", "no", "true", "false"].contains(&text) {
        return Ok(());
    }
    check_text(schema, text).map_err(|why| format!("{name}: {why}"))
}

#[test]
fn wrong_values_are_found() {
    let schema = serde_json::json!({"format": {
        "model": {"default_key": 1, "enum": ["virtio"]}, "tag": {"type": "integer", "maximum": 4094},
    }});
    assert_eq!(check_text(&schema, "virtio,tag=10"), Ok(()));
    for text in ["rtl", "virtio,tag=ten", "virtio,tag=5000", "virtio,vlan=10"] {
        assert!(check_text(&schema, text).is_err(), "{text}");
    }
}
