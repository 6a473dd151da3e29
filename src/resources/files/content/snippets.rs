//! What a plan can tell about a snippet's content.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use tfplug::Diagnostic;
use yaml_rust2::parser::{Event, Parser};

/// The most that Proxmox reads of a cloud-init snippet.
pub const MAX_BYTES: u64 = 1 << 20;
const HEADER: &[u8] = b"#cloud-config";

/// What the snippets of this run hold. Only a file knows its content, and only a VM knows what it is used for.
/// The CLI plans a file before a VM that refers to it.
#[derive(Default)]
pub struct Snippets {
    cloud_configs: Mutex<HashSet<String>>,
}

impl Snippets {
    pub fn note(&self, id: &str, content: &[u8]) {
        if is_cloud_config(content) {
            self.cloud_configs.lock().unwrap_or_else(PoisonError::into_inner).insert(id.to_owned());
        }
    }

    /// Whether a file resource of this run gives this id a `#cloud-config` document.
    pub fn is_cloud_config(&self, id: &str) -> bool {
        self.cloud_configs.lock().unwrap_or_else(PoisonError::into_inner).contains(id)
    }
}

pub fn is_cloud_config(content: &[u8]) -> bool {
    content.trim_ascii_start().starts_with(HEADER)
}

/// Warns of a `#cloud-config` document that cloud-init would skip without a word. Other data is not judged.
pub fn lint(subject: &str, content: &[u8]) -> Option<Diagnostic> {
    let warning = |fault: &str, detail: String| Some(Diagnostic::warning(format!("{subject} {fault}"), detail));
    if let [0xef, 0xbb, 0xbf, rest @ ..] | [0xff, 0xfe, rest @ ..] | [0xfe, 0xff, rest @ ..] = content {
        // UTF-16 spells ASCII with a zero beside each letter.
        let letters: Vec<u8> = rest.iter().copied().filter(|byte| *byte != 0).collect();
        let cure = "Cloud-init does not recognise the #cloud-config line after it, and ignores the file. \
                    Save it as UTF-8 without a byte-order mark.";
        return warning("starts with a byte-order mark", cure.to_owned()).filter(|_| is_cloud_config(&letters));
    }
    if !is_cloud_config(content) {
        return None;
    }
    let Ok(text) = str::from_utf8(content) else {
        return warning("is not UTF-8 text", "Cloud-init cannot read it. Save it as UTF-8.".to_owned());
    };
    // Only the syntax is checked: building the document would expand its aliases without bound.
    let mut parser = Parser::new_from_str(text);
    loop {
        match parser.next_token() {
            Ok((Event::StreamEnd, _)) => return None,
            Ok(_) => {}
            Err(error) => {
                let (line, column, problem) = (error.marker().line(), error.marker().col() + 1, error.info());
                let detail = format!("Line {line}, column {column}: {problem}. Cloud-init would ignore all of it.");
                return warning("is not valid YAML", detail);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(content: impl AsRef<[u8]>) -> Option<String> {
        lint("It", content.as_ref()).map(|warning| warning.summary)
    }

    #[test]
    fn a_broken_cloud_config_is_named() {
        assert_eq!(summary("#cloud-config\nusers:\n - a\n b: [").unwrap(), "It is not valid YAML");
        assert_eq!(summary("\u{feff}#cloud-config\n").unwrap(), "It starts with a byte-order mark");
        let utf16: Vec<u8> = "\u{feff}#cloud-config\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(summary(utf16).unwrap(), "It starts with a byte-order mark");
        assert_eq!(summary(b"#cloud-config\nname: caf\xe9").unwrap(), "It is not UTF-8 text");
    }

    #[test]
    fn what_cloud_init_accepts_or_never_sees_is_left_alone() {
        let deep = format!("#cloud-config\n{}x", "- ".repeat(100_000));
        for content in [
            "#cloud-config\r\nruncmd:\r\n  - [ls, -l]\r\n",
            "#cloud-config\na: 1\na: 2\n",
            "## template: jinja\n#cloud-config\n{% if x %}",
            "version: v1alpha1\nmachine: {}\n---\nkind: HostnameConfig\n",
            "\u{feff}{\"ignition\": {\"version\": \"3.4.0\"}}",
            "#!/bin/sh\necho: [",
            "",
            &deep,
        ] {
            assert_eq!(summary(content), None, "{content:.40}");
        }
    }
}
