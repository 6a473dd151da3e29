//! Comparing a recorded reply with the simulator's: keys, JSON types and values.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::mem::discriminant;

use serde_json::{Map, Value};

use crate::random::Pairs;
use crate::transcript::REDACTED;

/// Clocks, process IDs and what is measured of a machine. Only their JSON types are compared.
const MEASURED: &str = "avail cpu ctime disk endtime fingerprint localtime mem memhost netin netout notafter notbefore \
                        pid pstart snaptime ssl_fingerprint starttime time total uptime used used_fraction";
/// What the cluster's list has of a guest as of the last tick of a timer. Before the first, its status is `unknown`
/// and the rest is missing. The node's own list has the same values without the lag, and there they are compared.
const SAMPLED: &str =
    "cpu disk diskread diskwrite maxcpu maxdisk maxmem mem memhost name netin netout status template uptime";
/// Lists that Proxmox prints from a hash, in any order.
const UNORDERED: &str = "content members nodes";
/// The first of these that a row has tells it from the others of its list.
#[rustfmt::skip]
const ROW_NAMES: &[&str] = &[
    "upid", "volid", "id", "vmid", "pos", "iface", "ugid", "userid", "roleid", "groupid", "poolid", "realm", "storage",
    "subnet", "vnet", "zone", "controller", "sid", "rule", "group", "name", "cidr", "key", "filename", "n",
];

fn is_in(list: &str, word: &str) -> bool {
    list.contains(word) && list.split(' ').any(|known| known == word)
}

#[derive(Debug)]
pub struct Difference {
    /// Such as `status`, `data.name` or `data[].size`.
    pub field: String,
    /// The name of the row that the field is in, if it is in a list.
    pub row: Option<String>,
    pub recorded: Option<Value>,
    pub simulated: Option<Value>,
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |value: &Option<Value>| value.as_ref().map_or("nothing".to_owned(), Value::to_string);
        self.row.iter().try_for_each(|row| write!(out, "for {row}, "))?;
        write!(out, "Proxmox has {:.400}, the simulator {:.400}", show(&self.recorded), show(&self.simulated))
    }
}

pub fn compare(pairs: &mut Pairs, recorded: &Value, simulated: &Value) -> Vec<Difference> {
    let mut comparison = Comparison { pairs, found: Vec::new() };
    comparison.visit("", None, Some(recorded), Some(simulated));
    comparison.found
}

struct Comparison<'a> {
    pairs: &'a mut Pairs,
    found: Vec<Difference>,
}

impl Comparison<'_> {
    fn visit(&mut self, field: &str, row: Option<&str>, recorded: Option<&Value>, simulated: Option<&Value>) {
        match recorded.zip(simulated) {
            Some((Value::Object(left), Value::Object(right))) => {
                let is_sampled = row.is_some_and(|row| row.starts_with("qemu/") || row.starts_with("lxc/"));
                let (left, right) = (gathered(left, self.pairs), gathered(right, &Pairs::default()));
                for key in left.keys().chain(right.keys()).collect::<BTreeSet<_>>() {
                    let (recorded, simulated) = (left.get(key), right.get(key));
                    // A node that still sends its statistics in their older format has no `memhost`.
                    let has_same_type = || {
                        recorded.map(discriminant) == simulated.map(discriminant)
                            || key == "memhost" && recorded.is_none()
                    };
                    if !(is_sampled && is_in(SAMPLED, key) && (left["status"] == "unknown" || has_same_type())) {
                        self.visit(format!("{field}.{key}").trim_start_matches('.'), row, recorded, simulated);
                    }
                }
            }
            Some((Value::Array(left), Value::Array(right))) if left.iter().chain(right).all(Value::is_object) => {
                let (left, right) = (by_name(left, self.pairs), by_name(right, &Pairs::default()));
                for name in left.keys().chain(right.keys()).collect::<BTreeSet<_>>() {
                    self.visit(&format!("{field}[]"), Some(name), left.get(name).copied(), right.get(name).copied());
                }
            }
            Some((left, right)) if self.agree(field, row, left, right) => {}
            _ => self.found.push(Difference {
                field: field.to_owned(),
                row: row.map(str::to_owned),
                recorded: recorded
                    .map(|value| value.as_str().map_or(value.clone(), |text| self.pairs.translate(text).into())),
                simulated: simulated.cloned(),
            }),
        }
    }

    fn agree(&mut self, field: &str, row: Option<&str>, recorded: &Value, simulated: &Value) -> bool {
        let key = field.rsplit('.').next().unwrap_or_default();
        match (recorded, simulated) {
            _ if discriminant(recorded) != discriminant(simulated) => false,
            // A VM's `cpu` is its type of processor.
            _ if is_in(MEASURED, key) && field != "reply.total" && !(key == "cpu" && recorded.is_string()) => true,
            _ if recorded == REDACTED => true,
            (Value::String(left), Value::String(right)) if key == "changes" => net_changes(left) == net_changes(right),
            _ if is_in(UNORDERED, key) => sorted(recorded) == sorted(simulated),
            (Value::String(left), Value::String(right)) => {
                if key == "digest" || key == "value" && row == Some("digest") {
                    self.pairs.set(left, right);
                }
                if self.pairs.translate(left) == *right {
                    return true;
                }
                self.pairs.learn(left, right);
                self.pairs.translate(left) == *right
            }
            (Value::Number(left), Value::Number(right)) => {
                self.pairs.translate(&left.to_string()).parse().ok() == right.as_f64()
            }
            _ => recorded == simulated,
        }
    }
}

/// A running task goes by its type and object, since no call may have returned its UPID.
fn by_name<'v>(rows: &'v [Value], pairs: &Pairs) -> BTreeMap<String, &'v Value> {
    let name = |(place, row): (usize, &'v Value)| {
        let joined = |keys: &[&str]| Vec::from_iter(keys.iter().map(|key| spelled(&row[*key]))).join(" ");
        let name = match ROW_NAMES.iter().find_map(|key| Some((*key, row.get(key)?))) {
            Some(("ugid", _)) => joined(&["ugid", "path", "roleid"]),
            Some(("upid", _)) if row["status"] == "RUNNING" => joined(&["id", "type"]),
            Some((_, name)) => pairs.translate(&spelled(name)),
            None => place.to_string(),
        };
        (name, row)
    };
    rows.iter().enumerate().map(name).collect()
}

/// Disks that one call detaches are numbered in the order of a hash, so `unusedN` is compared as one sorted list.
fn gathered<'v>(fields: &'v Map<String, Value>, pairs: &Pairs) -> Cow<'v, Map<String, Value>> {
    if !fields.contains_key("unused1") {
        return Cow::Borrowed(fields);
    }
    let (unused, mut rest): (Map<_, _>, Map<_, _>) =
        fields.clone().into_iter().partition(|(key, _)| key.starts_with("unused"));
    let volumes: BTreeSet<_> = unused.values().map(|volume| pairs.translate(&spelled(volume))).collect();
    rest.insert(Vec::from_iter(unused.keys().cloned()).join(" "), volumes.into_iter().collect());
    Cow::Owned(rest)
}

/// How often a diff of `/etc/network/interfaces` adds or removes each line, but for the prose at the top of the file.
fn net_changes(diff: &str) -> BTreeMap<&str, i32> {
    let mut counts = BTreeMap::new();
    for (sign, line) in diff.lines().skip(2).filter_map(|line| line.split_at_checked(1)) {
        *counts.entry(line).or_default() += i32::from(sign == "+") - i32::from(sign == "-");
    }
    counts.retain(|line, count| *count != 0 && !matches!(*line, "" | "#") && !line.starts_with("# "));
    counts
}

pub fn spelled(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn sorted(list: &Value) -> Vec<String> {
    let mut items: Vec<_> = match list {
        Value::Array(items) => items.iter().map(spelled).collect(),
        text => spelled(text).split(',').map(str::to_owned).collect(),
    };
    items.sort();
    items
}

#[test]
fn keys_types_values_and_rows_are_told_apart_from_what_is_random() {
    use serde_json::json;
    let mut pairs = Pairs::default();
    let mut fields = |left, right| Vec::from_iter(compare(&mut pairs, &left, &right).into_iter().map(|it| it.field));
    let guest = |mac: &str, pid: u32| json!({"net0": format!("virtio=BC:24:11:00:00:{mac}"), "pid": pid});
    assert!(fields(guest("0A", 1), guest("0B", 2)).is_empty());
    assert_eq!(fields(guest("0A", 1), guest("0C", 1)), ["net0"]);
    assert!(fields(json!("ctime=1"), json!("ctime=7")).is_empty());
    assert!(fields(json!("ctime=1"), json!("ctime=8")).is_empty());
    let (left, right) = (json!({"a": 1, "b": 1, "cpu": "host", "pid": 1}), json!({"a": "1", "cpu": "max", "pid": "1"}));
    assert_eq!(fields(left, right), ["a", "b", "cpu", "pid"]);
    assert_eq!(fields(json!([{"id": 1, "a": 1}, {"id": 2}]), json!([{"id": 1, "a": 2}])), ["[].a", "[]"]);
}
