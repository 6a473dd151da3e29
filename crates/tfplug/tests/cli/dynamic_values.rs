use serde_json::json;

use crate::project::{Since, assert_says, with_clis};

const ANY: Since = Since { terraform: 0, tofu: Some(6) };

#[test]
fn types_and_unknowns_survive_plan_apply_refresh_and_state() {
    with_clis(ANY, |project| {
        project.configure(
            r#"
            resource "notes_note" "empty" { name = "empty" }
            resource "notes_note" "typed_null" {
              name    = "null"
              content = tostring(null)
            }
            resource "notes_note" "unknown" {
              name    = "unknown"
              content = "size ${notes_note.empty.size}"
            }
            resource "notes_note" "a" {
              name = "a"
              content = {
                list  = tolist([1.5, notes_note.empty.size])
                map   = tomap({ a = "0.1", b = null })
                set   = toset(["x"])
                tuple = [0.1, "size ${notes_note.empty.size}", null, [], {}, notes_note.unknown.content]
              }
            }"#,
        );
        project.apply();
        let value = json!({
            "list": [1.5, 4], "map": {"a": "0.1", "b": null}, "set": ["x"],
            "tuple": [0.1, "size 4", null, [], {}, "size 4"],
        });
        let ty = json!(["object", {
            "list": ["list", "number"], "map": ["map", "string"], "set": ["set", "string"],
            "tuple": ["tuple", ["number", "string", "dynamic", ["tuple", []], ["object", {}], "string"]],
        }]);
        assert_eq!(project.json("a.json"), value);
        assert_eq!(project.stored("a")["attributes"]["content"], json!({"value": value, "type": ty}));
        project.plans_nothing();

        project.write("a.json", r#"{"list": "no list", "set": [1, "x"]}"#);
        assert_says(&project.apply(), "0 added, 1 changed");
        assert_eq!(project.stored("a")["attributes"]["content"], json!({"value": value, "type": ty}));
        assert_says(&project.run("destroy -auto-approve"), "4 destroyed");
        assert!(!project.path("a.json").exists());
    });
}

#[test]
fn an_import_has_the_types_of_json_until_an_update_gives_it_others() {
    with_clis(ANY, |project| {
        project.write("a.json", r#"{"tags":["x","y"]}"#);
        let note = |content| format!("resource \"notes_note\" \"a\" {{\nname = \"a\"\ncontent = {content}\n}}");
        let stored_type = || project.stored("a")["attributes"]["content"]["type"].clone();
        project.configure(&note(r#"{ tags = ["x", "y"] }"#));
        project.run("import notes_note.a a");
        assert_eq!(stored_type(), json!(["object", {"tags": ["tuple", ["string", "string"]]}]));
        project.plans_nothing();

        project.configure(&note(r#"tomap({ tags = tolist(["x", "y"]) })"#));
        assert_says(&project.apply(), "0 added, 1 changed");
        assert_eq!(stored_type(), json!(["map", ["list", "string"]]));
        project.plans_nothing();
    });
}

#[test]
fn without_the_legacy_type_system_the_cli_refuses_a_rounded_number() {
    with_clis(ANY, |project| {
        project.configure("resource \"notes_note\" \"a\" {\nname = \"a\"\ncontent = 1 / 3\n}");
        assert_says(&project.fail("plan"), "Provider produced invalid plan");
    });
}
