use serde_json::json;

use crate::project::{Project, Since, assert_says, with_clis};

const MOVES: Since = Since { terraform: 8, tofu: Some(10) };

const NOTE: &str = r#"
resource "notes_note" "a" {
  name    = "a"
  content = toset(["x"])
}
"#;

const MOVED: &str = "moved {\nfrom = notes_memo.a\nto = notes_note.a\n}";

/// With no refresh, the state can only have come from the upgrade.
fn upgrades_version_0(project: &Project, type_name: &str) {
    let content = json!({"value": ["x"], "type": ["set", "string"]});
    project.store(type_name, 0, json!({"title": "a", "content": content, "size": 5}));
    assert_says(&project.run("apply -auto-approve -refresh=false"), "0 added, 0 changed, 0 destroyed");
    let stored = project.stored("a");
    assert_eq!(stored["schema_version"], 1);
    assert_eq!(stored["attributes"], json!({"name": "a", "content": content, "size": 5}));
}

#[test]
fn an_older_state_is_upgraded_and_a_newer_one_refused() {
    with_clis(Since { terraform: 0, tofu: Some(6) }, |project| {
        project.configure(NOTE);
        upgrades_version_0(project, "notes_note");
        project.store("notes_note", 2, json!({"name": "a"}));
        assert_says(&project.fail("plan"), "newer provider version");
    });
}

#[test]
fn a_moved_state_is_upgraded_and_a_newer_one_refused() {
    with_clis(MOVES, |project| {
        project.configure(&format!("{NOTE}{MOVED}"));
        upgrades_version_0(project, "notes_memo");
        project.store("notes_memo", 2, json!({"name": "a"}));
        assert_says(&project.fail("plan"), "saved at schema version 2, and this release reads versions 0 to 1");
    });
}
