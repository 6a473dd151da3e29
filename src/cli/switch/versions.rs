//! Which version Ferrox claims to be, so that a project's pins hold.

use std::collections::BTreeSet;

/// The release of bpg's provider whose interface Ferrox has.
pub const MATCHED: &str = "0.111.1";

/// No release of bpg's provider has this patch number. Under it, Ferrox cannot take that provider's place in a shared
/// plugin cache, and no registry can add that provider's hashes to the lock file.
const OWN_PATCH: &str = ".999";

/// Our own version with the same first two numbers.
pub fn own(version: &str) -> String {
    Vec::from_iter(version.split('.').take(2)).join(".") + OWN_PATCH
}

pub fn is_own(version: &str) -> bool {
    version.ends_with(OWN_PATCH)
}

pub fn is_version(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || ".-+".contains(letter))
}

/// Versions of which one meets the constraints that `init` printed, if any can. The CLI then picks among them.
pub fn candidates(init_output: &str) -> BTreeSet<String> {
    let constraints = init_output.lines().filter_map(|line| line.split_once("bpg/proxmox versions matching"));
    let words = constraints.flat_map(|(_, rest)| rest.split(['"', ',', ' ']));
    let mentioned: Vec<_> = words.filter(|word| is_version(word)).flat_map(with_next_patch).collect();
    // The lowest one is for a constraint that has only an upper bound.
    let fallbacks = if mentioned.is_empty() { &[][..] } else { &[MATCHED, "0.1.0"] };
    let plain = mentioned.into_iter().chain(fallbacks.iter().map(|version| (*version).to_owned()));
    plain.flat_map(|version| [own(&version), version]).collect()
}

fn with_next_patch(version: &str) -> Vec<String> {
    let Ok(numbers) = version.split('.').map(str::parse).collect::<Result<Vec<u32>, _>>() else {
        return vec![version.to_owned()];
    };
    let [major, minor, patch] = [0, 1, 2].map(|index| u64::from(numbers.get(index).copied().unwrap_or_default()));
    [patch, patch + 1].map(|patch| format!("{major}.{minor}.{patch}")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offers_a_version_for_each_bound() {
        let output = "- Finding hashicorp/tls versions matching \"4.0.0\"...\n\
                      - Finding bpg/proxmox versions matching \"> 0.66.2, ~> 0.66, 0.67.0-rc1\"...";
        let expected = "0.1.0 0.1.999 0.111.1 0.111.999 0.66.0 0.66.1 0.66.2 0.66.3 0.66.999 0.67.0-rc1 0.67.999";
        assert_eq!(Vec::from_iter(candidates(output)).join(" "), expected);
        assert!(candidates("Error: Unsupported argument").is_empty());
    }
}
