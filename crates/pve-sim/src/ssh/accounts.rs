//! The nodes' Linux users, and what `sudo` lets them run.

use regex_lite::Regex;
use serde::Deserialize;

use crate::access::PASSWORD;

/// The sudoers rules that users of Proxmox providers are commonly told to write.
const USUAL_SUDO_RULES: [&str; 5] = [
    "/usr/sbin/pvesm",
    "/usr/sbin/qm",
    "/usr/bin/tee /var/lib/vz/snippets/[a-zA-Z0-9_][a-zA-Z0-9_.-]*",
    "/usr/bin/sed -i * /etc/pve/lxc/*.conf",
    "/usr/bin/tee -a /etc/pve/lxc/*.conf",
];

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Account {
    /// `None` turns password logins off.
    pub password: Option<String>,
    /// Lines of `authorized_keys`.
    pub keys: Vec<String>,
    /// Commands as sudoers writes them, or `ALL`.
    pub sudo: Vec<String>,
    /// Whether the user may write to the storages' directories without `sudo`.
    pub owns_storage: bool,
}

impl Default for Account {
    fn default() -> Self {
        let sudo = USUAL_SUDO_RULES.map(String::from).to_vec();
        Self { password: Some(PASSWORD.to_owned()), keys: Vec::new(), sudo, owns_storage: false }
    }
}

impl Account {
    /// `key` is a line of a `.pub` file.
    pub fn has_key(&self, key: &str) -> bool {
        let material = |line: &str| line.split_whitespace().nth(1).map(str::to_owned);
        self.keys.iter().any(|line| material(line).is_some_and(|own| Some(own) == material(key)))
    }

    /// A rule without arguments allows any.
    pub fn may_sudo(&self, program: &str, arguments: &[String]) -> bool {
        self.sudo.iter().any(|rule| match rule.split_once(' ') {
            None => rule == "ALL" || rule == program,
            Some((allowed, pattern)) => allowed == program && matches(pattern, &arguments.join(" ")),
        })
    }
}

/// Between `^` and `$` stands a regular expression, and anything else has wildcards.
fn matches(pattern: &str, text: &str) -> bool {
    if pattern.starts_with('^') && pattern.ends_with('$') {
        return Regex::new(pattern).is_ok_and(|regex| regex.is_match(text));
    }
    let (mut regex, mut in_class) = (String::new(), false);
    for letter in pattern.chars() {
        in_class |= letter == '[';
        match letter {
            _ if in_class => regex.push(letter),
            '*' => regex.push_str(".*"),
            '?' => regex.push('.'),
            _ => regex.push_str(&regex_lite::escape(&letter.to_string())),
        }
        in_class &= letter != ']';
    }
    Regex::new(&format!("(?s)^{regex}$")).is_ok_and(|regex| regex.is_match(text))
}
