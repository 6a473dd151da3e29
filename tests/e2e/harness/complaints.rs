//! The provider declares the legacy type system, so the CLI only logs what it would otherwise refuse.

/// A plan differs from the configuration by design: it holds defaults, whatever was left alone, and the prior spelling
/// of an equivalent value.
const INTENDED_IN_A_PLAN: [&str; 8] = [
    "for a non-computed attribute",
    "does not match config value",
    "doesn't match count in config",
    "disagrees with count in config",
    "attribute representing nested block must not be unknown itself",
    "planned for existence but config wants absence",
    "planned for absence but config wants existence",
    "planned unknown value for non-computed attribute",
];

const DEVICE_LISTS: [&str; 4] = ["network_device", "network", "disk", "cdrom"];

/// A clone whose configuration lists some devices gets its template's others appended.
fn is_inherited_device(problem: &str) -> bool {
    let counts = problem.split_once("block count changed from ").and_then(|(_, counts)| counts.split_once(" to "));
    let has_grown = counts.is_some_and(|(before, after)| before.parse::<u32>().ok() < after.parse().ok());
    let is_new_element = problem.contains(": new element") && problem.ends_with("has appeared");
    let is_of = |list: &&str| problem.starts_with(&format!(".{list}: "));
    (has_grown || is_new_element) && DEVICE_LISTS.iter().any(is_of)
}

/// What a plan has, and the state never does.
const MASKED: [&str; 2] = [".apply_impact", ".initialization[0].user_account[0].password"];

/// The complaints in a log that nothing above excuses.
pub fn unexpected(log: &str) -> Vec<String> {
    let mut complaints = Vec::new();
    let mut heading = "";
    for line in log.lines() {
        if line.starts_with(|first: char| first.is_ascii_digit()) {
            heading = if line.contains("tolerating") { line } else { "" };
            complaints.extend(line.contains("inconsistent").then(|| line.to_owned()));
        } else if let Some(problem) = line.trim().strip_prefix("- ").filter(|_| !heading.is_empty()) {
            let is_intended = if heading.contains("invalid plan") {
                INTENDED_IN_A_PLAN.iter().any(|text| problem.contains(text))
            } else {
                is_inherited_device(problem) || MASKED.iter().any(|start| problem.starts_with(start))
            };
            complaints.extend((!is_intended).then(|| format!("{heading}\n  {problem}")));
        }
    }
    complaints
}

#[test]
fn a_result_that_differs_from_its_plan_is_a_complaint() {
    let log = |problem: &str| {
        format!("2026-01-01 [WARN] produced an unexpected new value, but we are tolerating it\n  Why:\n   - {problem}")
    };
    assert_eq!(unexpected(&log(".name: was cty.StringVal(\"a\"), but now null")).len(), 1);
    assert_eq!(unexpected(&log(".disk: block count changed from 2 to 1")).len(), 1);
    assert_eq!(unexpected(&log(".cpu: block count changed from 0 to 1")).len(), 1);
    assert_eq!(unexpected(&log(".disk: block count changed from 1 to 2")).len(), 0);
}
