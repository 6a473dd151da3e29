//! bpg's entries in the dependency lock file. The CLI writes that file, so its layout is fixed.

use std::collections::BTreeSet;

use super::{ADDRESSES, versions};

pub const NAME: &str = ".terraform.lock.hcl";

/// The file without bpg's entries, and those entries.
pub fn split(text: &str) -> (String, String) {
    let (mut others, mut entries, mut is_inside) = (String::new(), String::new(), false);
    for line in text.split_inclusive('\n') {
        is_inside |= ADDRESSES.iter().any(|address| line.starts_with(&format!("provider \"{address}\"")));
        if is_inside { &mut entries } else { &mut others }.push_str(line);
        is_inside &= line.trim_end() != "}";
    }
    (others, entries)
}

pub fn versions(text: &str) -> BTreeSet<String> {
    let version = |line: &str| {
        let (name, value) = line.split_once('=')?;
        let value = value.trim().trim_matches('"');
        (name.trim() == "version" && versions::is_version(value)).then(|| value.to_owned())
    };
    split(text).1.lines().filter_map(version).collect()
}

/// `current` with bpg's entries as `backup` has them. What happened to other providers since then stays.
pub fn restored(current: &str, backup: &str) -> String {
    let ((others, _), (others_before, entries)) = (split(current), split(backup));
    let content = |text: &str| -> Vec<String> {
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        lines.map(str::to_owned).collect()
    };
    if content(&others) == content(&others_before) {
        return backup.to_owned();
    }
    format!("{}\n\n{entries}", others.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(name: &str, version: &str) -> String {
        format!("provider \"registry.terraform.io/{name}\" {{\r\n  version = \"{version}\"\r\n  hashes = []\r\n}}\r\n")
    }

    #[test]
    fn finds_only_the_entry_of_bpg() {
        let (bpg, other) = (entry("bpg/proxmox", "0.66.3"), entry("bpg/proxmox-extra", "1.0.0"));
        let text = format!("{bpg}{other}");
        assert_eq!(split(&text), (other, bpg));
        assert_eq!(versions(&text), ["0.66.3".to_owned()].into());
    }

    #[test]
    fn a_version_never_becomes_a_path() {
        assert!(versions(&entry("bpg/proxmox", "../../elsewhere")).is_empty());
    }

    #[test]
    fn restoring_keeps_an_upgrade_of_another_provider() {
        let backup = entry("bpg/proxmox", "0.66.3") + &entry("hashicorp/tls", "4.0.0");
        let text = restored(&(entry("bpg/proxmox", "0.70.0") + &entry("hashicorp/tls", "4.1.0")), &backup);
        assert!(text.contains("4.1.0") && text.contains("0.66.3") && !text.contains("0.70.0"), "{text}");
        assert_eq!(restored(&(entry("bpg/proxmox", "0.70.0") + &entry("hashicorp/tls", "4.0.0")), &backup), backup);
    }
}
