use tfplug::Value;

use super::kind::{AnyCase, Flag, Int, Text, Words};
use super::{Attr, Keys, Origin, Record, Start, Transition, *};

const TABLE: &[Attr] = &[
    key("bios", &Text, "bios", "").or_implied("seabios"),
    key("tags", &Words::unordered(&AnyCase(&Text), ";"), "tags", ""),
    local("timeout", &Int::at_least(0), "").or("60"),
    block(
        "cpu",
        Slots::Always,
        &[
            key("cores", &Int::at_least(1), "cores", "").or_implied("1"),
            sub("type", &Text, ("cpu", "cputype"), "").main().or("qemu64"),
        ],
        "",
    ),
    block(
        "disk",
        Slots::Named("disk"),
        &[attr("interface", &Text, Pve::Slot, "").required(), field("cache", &Text, "cache", "").or_implied("none")],
        "",
    ),
    block(
        "nic",
        Slots::Numbered("net"),
        &[attr("enabled", &Flag, Pve::Switch, "").or("1"), field("bridge", &Text, "bridge", "").or("vmbr0")],
        "",
    ),
];

fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::object(fields)
}

fn one<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::list([object(fields)])
}

fn disks(interfaces: &[&str]) -> Value {
    object([("disk", Value::list(interfaces.iter().map(|name| object([("interface", (*name).into())]))))])
}

/// An object in Proxmox with its state.
struct Managed {
    keys: Keys,
    state: Value,
    record: Record,
}

impl Managed {
    fn existing(origin: Origin, pairs: &[(&str, &str)]) -> Self {
        let keys: Keys = pairs.iter().copied().collect();
        Self { state: read(TABLE, &keys, &Value::Null), keys, record: Record::new(origin) }
    }

    fn plan(&mut self, config: &Value) -> Value {
        self.state = read(TABLE, &self.keys, &self.state);
        plan(TABLE, &self.record, Start::State(&self.state), config).value
    }

    fn apply(&mut self, config: &Value) {
        let planned = self.plan(config);
        edits(TABLE, &self.state, &planned).iter().for_each(|edit| edit.apply(&mut self.keys));
        self.record = self.record.after_apply(TABLE, Transition { prior: &self.state, planned: &planned, config });
        self.state = planned;
        assert_eq!(self.plan(config), self.state, "the next plan is empty");
    }
}

#[test]
fn an_import_plans_nothing_for_what_it_does_not_mention_or_spells_otherwise() {
    let mut vm = Managed::existing(Origin::Imported, &[("bios", "ovmf"), ("tags", "db;web"), ("net1", "bridge=b")]);
    let config = object([("tags", Value::list(["Web", "db", "db"])), ("timeout", 5i64.into())]);
    assert_eq!(vm.plan(&config), vm.state);
}

#[test]
fn removing_an_argument_from_a_clone_brings_back_the_inherited_value() {
    let mut vm = Managed::existing(Origin::Cloned, &[("cores", "2"), ("cpu", "host,hidden=1")]);
    vm.apply(&object([("cpu", one([("cores", 4i64.into()), ("type", "max".into())]))]));
    assert_eq!((vm.keys.get("cores"), vm.keys.get("cpu")), (Some("4"), Some("max,hidden=1")));
    vm.apply(&object([]));
    assert_eq!((vm.keys.get("cores"), vm.keys.get("cpu")), (Some("2"), Some("host,hidden=1")));
}

#[test]
fn only_blocks_that_the_configuration_added_go_with_it() {
    let mut vm = Managed::existing(Origin::Cloned, &[("disk/scsi0", "cache=unsafe"), ("disk/scsi5", "cache=none")]);
    vm.apply(&disks(&["scsi1", "scsi0"]));
    assert_eq!(vm.plan(&disks(&["scsi0", "scsi1"])), vm.state, "order is no change");
    vm.apply(&disks(&[]));
    assert_eq!(vm.keys.family("disk").collect::<Vec<_>>(), [("scsi0", "cache=unsafe"), ("scsi5", "cache=none")]);
}

#[test]
fn a_created_object_owns_its_defaults() {
    let mut vm = Managed::existing(Origin::Created, &[("bios", "ovmf"), ("tags", "by-hand")]);
    vm.apply(&object([]));
    assert_eq!((vm.keys.get("bios"), vm.keys.get("tags")), (Some("seabios"), Some("by-hand")));
}

#[test]
fn a_disabled_entry_keeps_its_neighbours_number() {
    let mut vm = Managed::existing(Origin::Imported, &[]);
    vm.apply(&object([("nic", Value::list([object([("enabled", false.into())]), object([])]))]));
    assert_eq!(vm.keys.iter().collect::<Vec<_>>(), [("net1", "bridge=vmbr0")]);
}

#[test]
fn a_setting_is_compared_with_the_record_once_an_apply_has_seen_it() {
    let mut vm = Managed::existing(Origin::Imported, &[]);
    vm.apply(&object([("bios", "ovmf".into()), ("timeout", 5i64.into())]));
    assert_eq!(vm.record.setting(TABLE, &vm.state, "timeout"), Value::Int(5));
    assert_eq!(*vm.plan(&object([("bios", "ovmf".into()), ("timeout", 6i64.into())])).get("timeout"), Value::Int(6));
}

#[test]
fn private_state_of_a_newer_format_is_refused_and_any_other_is_taken_for_bpgs() {
    assert!(Record::open(br#"{"ferrox":99}"#, TABLE, &Value::Null).is_err());
    for private in [&b""[..], b"null", br#"{"schema_version":"0"}"#] {
        assert!(Record::open(private, TABLE, &Value::Null).unwrap().is_from_bpg);
    }
}
