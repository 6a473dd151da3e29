use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use serde_json::json;

use super::conform::conform;
use super::*;
use crate::{Attribute, AttributeType, Block, NestedBlock, Nesting, Presence, Type};

fn any_type() -> impl Strategy<Value = Type> {
    prop_oneof![Just(Type::Bool), Just(Type::Number), Just(Type::String)].prop_recursive(3, 16, 3, |inner| {
        prop_oneof![
            inner.clone().prop_map(|ty| Type::List(Box::new(ty))),
            inner.clone().prop_map(|ty| Type::Map(Box::new(ty))),
            btree_map("[a-c]", inner, 0..4).prop_map(Type::Object),
        ]
    })
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        Just(Value::Unknown),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        ".{0,40}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 24, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::List),
            btree_map("[a-d]", inner, 0..4).prop_map(Value::Object)
        ]
    })
}

fn decode(shape: &Shape, bytes: &[u8]) -> Result<Value, String> {
    msgpack::decode(shape, bytes).map(|(value, _)| value)
}

/// A dynamic value as the CLI sends it.
fn pair(ty: &str, value: &[u8]) -> Vec<u8> {
    [b"\x92\xc6", &(ty.len() as u32).to_be_bytes()[..], ty.as_bytes(), value].concat()
}

proptest! {
    #[test]
    fn a_dynamic_value_survives_the_wire_whatever_was_sent_before(before in any_value(), value in any_value()) {
        let shape = Shape::Dynamic;
        let [before, value] = [before, value].map(|value| conform(&shape, value, Purpose::Plan).value);
        let (_, types) = msgpack::decode(&shape, &msgpack::encode(&shape, &before, &[])).unwrap();
        let bytes = msgpack::encode(&shape, &value, &[&types]);
        prop_assert_eq!(decode(&shape, &bytes), Ok(value));
        prop_assert!((0..bytes.len()).all(|length| decode(&shape, &bytes[..length]).is_err()));
    }

    #[test]
    fn arbitrary_bytes_under_a_dynamic_type_never_panic(ty in any_type(), bytes in vec(any::<u8>(), 0..24)) {
        let ty = String::from_utf8(type_json::encode(&Shape::from(&ty))).unwrap();
        let _ = decode(&Shape::Dynamic, &pair(&ty, &bytes));
    }

    #[test]
    fn a_conformed_value_survives_the_wire(ty in any_type(), value in any_value()) {
        let shape = Shape::from(&ty);
        let value = conform(&shape, value, Purpose::Plan).value;
        prop_assert_eq!(decode(&shape, &msgpack::encode(&shape, &value, &[])), Ok(value));
    }

    #[test]
    fn a_state_has_no_unknowns_and_conforms_as_it_is(ty in any_type(), value in any_value()) {
        let shape = Shape::from(&ty);
        let state = conform(&shape, value, Purpose::State).value;
        prop_assert!(!state.has_unknown());
        let again = conform(&shape, state.clone(), Purpose::State);
        prop_assert_eq!((again.value, again.misfits), (state, vec![]));
    }

    #[test]
    fn every_truncation_is_an_error(ty in any_type(), value in any_value()) {
        let shape = Shape::from(&ty);
        let bytes = msgpack::encode(&shape, &conform(&shape, value, Purpose::Plan).value, &[]);
        prop_assert!((0..bytes.len()).all(|length| msgpack::decode(&shape, &bytes[..length]).is_err()));
    }

    #[test]
    fn arbitrary_bytes_never_panic(ty in any_type(), bytes in vec(any::<u8>(), 0..24)) {
        if let Err(cause) = msgpack::decode(&Shape::from(&ty), &bytes) {
            prop_assert!(!cause.is_empty());
        }
    }

    #[test]
    fn packed_private_data_comes_apart(prior: Vec<u8>, planned: Vec<u8>) {
        let packed = private::pack(&prior, &planned);
        prop_assert_eq!((private::prior(&packed), private::planned(&packed)), (&prior[..], &planned[..]));
        prop_assert_eq!(private::prior(&prior), &prior[..]);
    }
}

#[test]
fn reads_the_spellings_that_only_the_cli_writes() {
    let number = |bytes: &[u8]| decode(&Shape::Number, bytes).unwrap();
    assert_eq!(number(b"\xa30.1"), Value::Float(0.1));
    assert_eq!(number(b"\xcb\x40\x00\0\0\0\0\0\0"), Value::Int(2));
    assert_eq!(number(b"\xcf\xff\xff\xff\xff\xff\xff\xff\xff"), Value::Float(u64::MAX as f64));
    assert_eq!(number(b"\xc7\x03\x0c\x81\x01\xc2"), Value::Unknown, "an unknown that is refined as not null");
}

#[test]
fn refuses_huge_lengths_and_deep_nesting() {
    let list = Shape::List(Box::new(Shape::Bool));
    assert!(msgpack::decode(&list, b"\xdd\xff\xff\xff\xff").is_err());
    assert!(msgpack::decode(&list, &[0x91; 100_000]).is_err());
    assert!(json::decode(&[b'['; 100_000]).is_err());
    assert!(decode(&Shape::Dynamic, &pair(r#""dynamic""#, b"").repeat(100_000)).is_err());
    assert!(decode(&Shape::Dynamic, &pair(&r#"["list","#.repeat(100_000), b"\x90")).is_err());
}

#[test]
fn a_dynamic_value_keeps_as_much_of_its_sent_type_as_fits() {
    let sent = pair(r#"["object",{"a":["set","string"],"b":"number"}]"#, b"\x82\xa1a\x91\xa1x\xa1b\xc0");
    let (_, types) = msgpack::decode(&Shape::Dynamic, &sent).unwrap();
    let type_of = |value: serde_json::Value| {
        let ty = dynamic::choose_type(&value.into(), &Default::default(), &[&types]);
        String::from_utf8(type_json::encode(&ty)).unwrap()
    };
    assert_eq!(type_of(json!({"a": [], "b": null})), r#"["object",{"a":["set","string"],"b":"number"}]"#);
    assert_eq!(type_of(json!({"a": ["y"], "c": null})), r#"["object",{"a":["set","string"],"c":"dynamic"}]"#);
    assert_eq!(type_of(json!({"a": ["y", 1]})), r#"["object",{"a":["tuple",["string","number"]]}]"#);
    assert_eq!(type_of(json!(null)), r#""dynamic""#);
}

#[test]
fn an_error_quotes_nothing_from_a_dynamic_value() {
    for ty in [r#"["object",{"secret":"bool"}]"#, r#"["object",{}]"#, r#"["secret"]"#] {
        assert!(!decode(&Shape::Dynamic, &pair(ty, b"\x81\xa6secret\x01")).unwrap_err().contains("secret"));
    }
}

#[test]
fn only_a_stored_dynamic_value_is_unwrapped() {
    let wrapped = Value::from(json!({"type": "string", "value": "a"}));
    assert_eq!(conform::conform_stored(&Shape::Dynamic, wrapped.clone()).value, "a".into());
    assert_eq!(conform(&Shape::Dynamic, wrapped.clone(), Purpose::State).value, wrapped);
    let plain = Value::from(json!({"type": "gotify", "value": "a"}));
    assert_eq!(conform::conform_stored(&Shape::Dynamic, plain.clone()).value, plain);
}

fn attribute(name: &str, ty: Type, presence: Presence) -> Attribute {
    Attribute {
        name: name.to_owned(),
        ty: AttributeType::Plain(ty),
        description: String::new(),
        presence,
        sensitive: false,
        deprecated: false,
        write_only: name == "password",
    }
}

fn machine() -> Shape {
    let disk = Block { attributes: vec![attribute("size", Type::Number, Presence::Optional)], ..Block::default() };
    Shape::from(&Block {
        attributes: vec![
            attribute("id", Type::String, Presence::Computed),
            attribute("on", Type::Bool, Presence::Optional),
            attribute("password", Type::String, Presence::Optional),
        ],
        blocks: vec![NestedBlock {
            name: "disk".into(),
            nesting: Nesting::List,
            block: disk,
            min_items: 0,
            max_items: 0,
        }],
        ..Block::default()
    })
}

#[test]
fn upgrades_old_types_and_warns_of_what_cannot_be_kept() {
    let stored = json!({"id": 100, "on": "perhaps", "gone": 1, "disk": [{"size": "8"}, null, {"size": ""}, {}]});
    let mut diagnostics = Diagnostics::new();
    let state = machine().fit_stored(stored.into(), &mut diagnostics).0;
    let disks = json!([{"size": 8}, {"size": null}, {"size": null}]);
    assert_eq!(state, json!({"id": "100", "on": null, "password": null, "disk": disks}).into());
    assert!(matches!(&diagnostics[..], [warning] if !warning.is_error() && warning.detail.contains("of on is")));
}

#[test]
fn each_purpose_drops_what_it_must_not_hold() {
    let returned = Value::object([("id", "a".into()), ("password", "secret".into()), ("disk", Value::Unknown)]);
    let fitted = |purpose| conform(&machine(), returned.clone(), purpose).value;
    assert_eq!(
        (fitted(Purpose::Plan).get("disk"), fitted(Purpose::Plan).get("password")),
        (&Value::Unknown, &Value::Null)
    );
    assert_eq!(fitted(Purpose::State), json!({"id": "a", "on": null, "password": null, "disk": []}).into());
    assert_eq!(fitted(Purpose::GeneratedConfig), json!({"id": null, "on": null, "password": null, "disk": []}).into());
}
