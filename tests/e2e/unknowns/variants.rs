//! For each argument of a schema, a configuration in which it is unknown, and some in which it has a value.

use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

use tfplug::{Attribute, AttributeType, Block, Nesting, Presence, Type, Value};

/// For arguments that neither an example nor their description gives a value.
#[rustfmt::skip]
const TEXTS: [&str; 15] = [
    "pve2", "local-zfs", "2", "other", "192.0.2.9", "192.0.2.9/24", "2001:db8::9/64", "BC:24:11:00:00:09", "local:snippets/a.yaml",
    "/a", "+aes", "scsi5", "net5", "noatime", "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGb5m0Yv3pQ1m6tq8o0m4Yd0m1c3r9Xk2u7w5z8A1B2C a",
];

/// Arguments that exclude others.
const RIVALS: [(&str, &str); 3] = [("tags", "vm_id"), ("allowed_nodes", "node_name"), ("source_file", "source_raw")];

/// The least that a new entry needs, where the schema does not tell.
fn first_entry(name: &str) -> Value {
    Value::from(match name {
        "clone" => json!({"vm_id": 900}),
        "device_passthrough" => json!({"path": "/dev/net/tun"}),
        "hostpci" => json!({"device": "hostpci0", "mapping": "gpu"}),
        "idmap" => json!({"type": "uid", "container_id": 0, "host_id": 100_000, "size": 1}),
        "numa" => json!({"device": "numa0", "cpus": "0", "memory": 512}),
        "restore" => json!({"archive": "local:backup/a.tar"}),
        "rng" => json!({"source": "/dev/urandom"}),
        "source_file" => json!({"path": "https://127.0.0.1:9/a.iso"}),
        _ => json!({}),
    })
}

pub struct Variants {
    pub name: String,
    pub open: Value,
    /// Not all of these are valid.
    pub closed: Vec<Value>,
}

impl Variants {
    fn unknown(closed: Vec<Value>) -> Self {
        Self { name: String::new(), open: Value::Unknown, closed }
    }

    fn wrapped(self, step: &str, wrap: impl Fn(Value) -> Value) -> Self {
        let name = [step, &self.name].join(".").trim_matches('.').to_owned();
        Self { name, open: wrap(self.open), closed: self.closed.into_iter().map(wrap).collect() }
    }
}

/// The texts that attributes of each name have.
#[derive(Default)]
pub struct Samples(BTreeMap<String, BTreeSet<String>>);

fn with(object: &Value, name: &str, value: Value) -> Value {
    let mut object = object.clone();
    let rivals = RIVALS.iter().filter(|(own, _)| *own == name);
    for (_, rival) in rivals {
        object.get_mut(rival).into_iter().for_each(|value| *value = Value::Null);
    }
    object.set(name, value);
    object
}

impl Samples {
    pub fn from_states(states: impl Iterator<Item = Value>) -> Self {
        let mut samples = Self::default();
        states.for_each(|state| samples.gather("", &state));
        samples
    }

    fn gather(&mut self, name: &str, value: &Value) {
        self.0.entry(name.to_owned()).or_default().extend(value.as_text().map(str::to_owned));
        value.items().iter().for_each(|item| self.gather(name, item));
        value.fields().for_each(|(name, field)| self.gather(name, field));
    }

    fn values(&self, attribute: &Attribute, ty: &Type) -> Vec<Value> {
        match ty {
            Type::Bool => vec![true.into(), false.into()],
            Type::Number => [2_i64, 128, 4096, 0].map(Value::from).to_vec(),
            Type::String => {
                let seen = self.0.get(&attribute.name).into_iter().flatten().map(String::as_str).take(3);
                let quoted = attribute.description.split('`').skip(1).step_by(2);
                seen.chain(quoted).chain(TEXTS).map(Value::from).collect()
            }
            Type::List(item) | Type::Set(item) => {
                self.values(attribute, item).into_iter().map(|item| Value::list([item])).collect()
            }
            Type::Map(item) => {
                self.values(attribute, item).into_iter().map(|item| Value::object([("a", item)])).collect()
            }
            Type::Object(_) if ty.is_dynamic() => vec!["k=2,m=1".into(), Value::object([("id", "nightly".into())])],
            Type::Object(_) => Vec::new(),
        }
    }

    pub fn of_block(&self, block: &Block, object: &Value) -> Vec<Variants> {
        let mut all = Vec::new();
        for attribute in block.attributes.iter().filter(|attribute| attribute.presence != Presence::Computed) {
            let variants = self.of_attribute(attribute, object.get(&attribute.name)).into_iter();
            all.extend(
                variants
                    .map(|variants| variants.wrapped(&attribute.name, |value| with(object, &attribute.name, value))),
            );
        }
        for nested in &block.blocks {
            let variants =
                self.of_entries(&nested.name, nested.nesting, &nested.block, object.get(&nested.name)).into_iter();
            all.extend(
                variants.map(|variants| variants.wrapped(&nested.name, |value| with(object, &nested.name, value))),
            );
        }
        all
    }

    fn of_attribute(&self, attribute: &Attribute, present: &Value) -> Vec<Variants> {
        let is_optional = attribute.presence != Presence::Required;
        let ty = match &attribute.ty {
            AttributeType::Plain(ty) => ty,
            AttributeType::Nested(nesting, attributes) => {
                let block = Block { attributes: attributes.clone(), ..Block::default() };
                return self.of_entries(&attribute.name, *nesting, &block, present);
            }
        };
        let others = Vec::from_iter(self.values(attribute, ty).into_iter().filter(|value| value != present));
        let own = Some(present.clone()).filter(|value| !value.is_null());
        let closed = own.into_iter().chain(is_optional.then_some(Value::Null)).chain(others.clone());
        let mut all = vec![Variants::unknown(closed.collect())];
        if matches!(ty, Type::List(_) | Type::Set(_)) {
            let first = present.items().first().map(|item| Value::list([item.clone()]));
            all.push(Variants {
                name: "item".to_owned(),
                open: Value::list([Value::Unknown]),
                closed: first.into_iter().chain(others).collect(),
            });
            // With the items that it has, in another order.
            let reversed = Vec::from_iter(present.items().iter().rev().cloned());
            if let [known @ .., _] = &reversed[..]
                && !known.is_empty()
            {
                let open = Value::list(known.iter().cloned().chain([Value::Unknown]));
                all.push(Variants { name: "last".to_owned(), open, closed: vec![Value::List(reversed)] });
            }
        }
        all
    }

    /// The whole, and each argument of its first entry. Where there is no entry, one is added.
    fn of_entries(&self, name: &str, nesting: Nesting, block: &Block, present: &Value) -> Vec<Variants> {
        let free = match name {
            "disk" => "scsi1",
            "cdrom" => "ide0",
            _ => "net1",
        };
        let key = present.fields().next().map_or(free, |(key, _)| key);
        let wrap = |entry: Value| match nesting {
            Nesting::Single => entry,
            Nesting::Map => with(present.or(&Value::Object(BTreeMap::new())), key, entry),
            Nesting::List | Nesting::Set => {
                Value::list([entry].into_iter().chain(present.items().iter().skip(1).cloned()))
            }
        };
        let first = match nesting {
            Nesting::Single => present,
            Nesting::Map => present.get(key),
            Nesting::List | Nesting::Set => present.item(0),
        };
        let given = first_entry(name);
        let least = |attribute: &Attribute| match &attribute.ty {
            _ if !given.get(&attribute.name).is_null() => (attribute.name.clone(), given.get(&attribute.name).clone()),
            AttributeType::Plain(ty) if attribute.presence == Presence::Required => {
                (attribute.name.clone(), self.values(attribute, ty).remove(0))
            }
            _ => (attribute.name.clone(), Value::Null),
        };
        let entry = first.or(&Value::object(block.attributes.iter().map(least))).clone();
        let whole = Variants::unknown(vec![present.clone(), wrap(entry.clone()), Value::Null]);
        [whole]
            .into_iter()
            .chain(self.of_block(block, &entry).into_iter().map(|variants| variants.wrapped("", wrap)))
            .collect()
    }
}
