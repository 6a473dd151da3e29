use crate::project::{Since, assert_says, with_clis};

const ACTIONS: Since = Since { terraform: 14, tofu: None };
const INVOKE: &str = "apply -auto-approve -invoke=action.notes_wait.a";

fn wait(name: &str, seconds: u32) -> String {
    format!("action \"notes_wait\" \"a\" {{\nconfig {{\nname = {name}\nseconds = {seconds}\n}}\n}}\n")
}

#[test]
#[ignore = "needs Terraform 1.14 or later"]
fn notes_wait_runs_after_a_create() {
    with_clis(ACTIONS, |project| {
        let note = r#"
            resource "notes_note" "a" {
              name = "a"
              lifecycle {
                action_trigger {
                  events  = [after_create]
                  actions = [action.notes_wait.a]
                }
              }
            }"#;
        project.configure(&(wait(r#""a""#, 0) + note));
        assert_says(&project.apply(), "The note is there");
    });
}

#[test]
#[ignore = "needs Terraform 1.14 or later"]
fn notes_wait_reports_from_validate_plan_and_invoke() {
    with_clis(ACTIONS, |project| {
        project.configure(&wait(r#""../a""#, 0));
        assert_says(&project.fail("validate"), "Invalid name of a note");
        let elsewhere = "provider \"notes\" { folder = \"missing\" }";
        project.write("main_override.tf", elsewhere);
        project.configure(&wait(r#""a""#, 0));
        assert_says(&project.run("plan -invoke=action.notes_wait.a"), "The folder does not exist");
        assert_says(&project.fail(INVOKE), "The note did not appear");
    });
}

#[cfg(unix)]
#[test]
#[ignore = "needs Terraform 1.14 or later"]
fn notes_wait_shows_progress_while_it_runs_and_stops_on_an_interrupt() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    with_clis(ACTIONS, |project| {
        project.configure(&wait(r#""a""#, 30));
        let mut cli = project.command(INVOKE).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(cli.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains("Waiting for 30 s more")));
        assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", cli.id())]).status().unwrap().success());
        assert_says(&crate::project::words(&cli.wait_with_output().unwrap()), "The wait was interrupted");
    });
}
