use serde_json::json;

use crate::project::{Since, assert_says, with_clis, words};

const FUNCTIONS: Since = Since { terraform: 8, tofu: Some(7) };

#[test]
fn the_example_configuration_applies_and_logs_no_values() {
    with_clis(FUNCTIONS, |project| {
        project.write("main.tf", &include_str!("../../examples/notes/main.tf").replace("tea", "s3cret"));
        let log = [("TF_LOG_PROVIDER", "trace"), ("TF_LOG_PATH", "log")];
        let output = project.command("apply -auto-approve").envs(log).output().unwrap();
        assert!(output.status.success(), "{}", words(&output));
        assert_eq!(project.output("apples"), 3);
        let log = std::fs::read_to_string(project.path("log")).unwrap();
        assert!(log.contains("call function") && !log.contains("s3cret"), "{log}");
    });
}

#[test]
fn arguments_and_results_can_be_null_or_partly_unknown() {
    with_clis(FUNCTIONS, |project| {
        project.configure(
            r#"
            resource "notes_note" "a" { name = "a" }
            locals { tree = { branch = { known = "yes", later = notes_note.a.size } } }
            output "branch" { value = provider::notes::dig(local.tree, "branch") }
            output "others" {
              value = [provider::notes::dig(null, "a"), provider::notes::dig(toset([1])), provider::notes::dig({}, "a", "b")]
            }"#,
        );
        assert_says(&project.apply(), r#"+ known = "yes" + later = (known after apply)"#);
        assert_eq!(project.output("branch"), json!({"known": "yes", "later": 4}));
        assert_eq!(project.output("others"), json!([null, [1], null]));
    });
}

#[test]
fn an_error_points_at_its_argument() {
    with_clis(FUNCTIONS, |project| {
        project.configure(r#"output "a" { value = provider::notes::dig({ a = 1 }, "a", "b") }"#);
        assert_says(&project.fail("plan"), r#""keys" parameter: only an object or a map has keys."#);
    });
}
