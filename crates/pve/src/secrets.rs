//! What a log may show of a request, or of a task's output.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::Params;

const MASK: &str = "(sensitive)";

/// Whether the parameter may hold a secret, or is free text that a user may have put one in.
pub fn is_secret_parameter(name: &str) -> bool {
    const PARTS: [&str; 8] = ["pass", "secret", "token", "ticket", "header", "tfa", "otp", "comment"];
    const WHOLE: [&str; 10] =
        ["args", "body", "command", "data", "description", "entrypoint", "env", "input-data", "keyring", "keys"];
    name.ends_with("key") || WHOLE.contains(&name) || PARTS.iter().any(|part| name.contains(part))
}

/// The text without the logins and the queries of its URLs. A query may hold a signature.
pub fn without_url_secrets(text: &str) -> String {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\w://)[^/\s]+@").expect("a fixed pattern"));
    static QUERY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(https?://[^?\s]+\?)[^\s']+").expect("a fixed pattern"));
    QUERY.replace_all(&LOGIN.replace_all(text, "${1}(sensitive)@"), "${1}(sensitive)").into_owned()
}

/// Each parameter as `name=value`. `shows_values` is false for a call whose parameters are not known here.
pub(crate) fn for_the_log(params: &Params, shows_values: bool) -> Vec<String> {
    // The content of a file, as opposed to the type of content.
    let is_a_file = |name: &str| name == "content" && params.get("file").is_some();
    let show = |(name, value): (&str, &str)| {
        let is_hidden = !shows_values || is_secret_parameter(name) || is_a_file(name);
        format!("{name}={}", if is_hidden { MASK.to_owned() } else { without_url_secrets(value) })
    };
    params.iter().map(show).collect()
}

#[test]
fn a_log_has_the_values_that_are_no_secret() {
    let params = [("cores", "2"), ("cipassword", "a"), ("url", "https://a:b@example.com/c?d"), ("client-key", "e")];
    assert_eq!(
        for_the_log(&Params::from_iter(params), true).join(" "),
        "cores=2 cipassword=(sensitive) url=https://(sensitive)@example.com/c?(sensitive) client-key=(sensitive)"
    );
}
