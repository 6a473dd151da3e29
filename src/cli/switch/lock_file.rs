//! bpg's entries in the dependency lock file. The CLI writes that file, so its layout is fixed.

use std::collections::BTreeSet;

use super::{ADDRESSES, versions};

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

/// The address under which the file has bpg's provider.
pub fn address(text: &str) -> Option<&'static str> {
    let entries = split(text).1;
    ADDRESSES.into_iter().find(|address| entries.contains(address))
}

fn hash_in(line: &str) -> Option<&str> {
    line.trim().strip_prefix('"')?.strip_suffix("\",")
}

pub fn hashes(text: &str) -> BTreeSet<String> {
    split(text).1.lines().filter_map(hash_in).map(str::to_owned).collect()
}

/// The file with these entries for bpg's provider, in the place where the CLI would write them.
pub fn with_entries(text: &str, entries: &str) -> String {
    let others = split(text).0;
    let is_later = |line: &&str| line.starts_with("provider ") && *line > entries;
    let later = others.split_inclusive('\n').skip_while(|line| !is_later(line)).collect::<String>();
    let parts = [&others[..others.len() - later.len()], entries, &later].map(str::trim).into_iter();
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let joined = Vec::from_iter(parts.filter(|part| !part.is_empty())).join(&line_end.repeat(2));
    // An entry that is taken out leaves two empty lines.
    if joined.is_empty() { joined } else { joined.replace(&line_end.repeat(3), &line_end.repeat(2)) + line_end }
}

/// `entries` with other hashes.
pub fn with_hashes(entries: &str, hashes: &BTreeSet<String>) -> String {
    let listed: String = hashes.iter().map(|hash| format!("    \"{hash}\",\n")).collect();
    let kept = entries.split_inclusive('\n').filter(|line| hash_in(line).is_none());
    kept.map(|line| if line.trim() == "hashes = [" { format!("{line}{listed}") } else { line.to_owned() }).collect()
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
    fn an_entry_goes_back_to_its_place_and_the_others_stay() {
        let file = |bpg: &str| {
            let entries =
                [entry("aminueza/minio", "3.0.0"), entry("bpg/proxmox", bpg), entry("hashicorp/tls", "4.1.0")];
            format!("# A header.\r\n\r\n{}", entries.join("\r\n"))
        };
        assert_eq!(with_entries(&file("0.70.0"), &entry("bpg/proxmox", "0.66.3")), file("0.66.3"));
        assert_eq!(with_entries(&with_entries(&file("0.70.0"), ""), &entry("bpg/proxmox", "0.66.3")), file("0.66.3"));
    }
}
