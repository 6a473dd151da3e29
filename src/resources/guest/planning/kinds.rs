//! Types of attributes that all guests have.

use pve::Size;
use tfplug::{Type, Value};

use super::key::Key;
use crate::table::kind::{AnyCase, Int, Pattern, Words};
use crate::table::{Keys, Kind};

pub const VMID: Int = Int::within(100, 999_999_999).or_unset(-1);
/// The vmid of a guest that must be named.
pub const GIVEN_VMID: Int = Int::within(100, 999_999_999);
pub const SNAPSHOT: Pattern =
    Pattern(r"(?i)[a-z][a-z0-9_-]{1,39}", "2 to 40 letters, digits, `_` and `-`, of which the first is a letter");
pub const SECONDS: Int = Int::at_least(0);
pub const COUNT: Int = Int::at_least(1).or_unset(0);
pub const POSITION: Int = Int::at_least(0).or_unset(-1);
pub const VLAN: Int = Int::within(1, 4094).or_unset(0);

const TAG: Pattern = Pattern(r"(?i)[a-z0-9_][a-z0-9_+.-]*", "made of letters, digits, `_`, `-`, `+` and `.`");
pub const TAGS: Words = Words::unordered(&AnyCase(&TAG), ";");

pub const TAG_SET: Words = Words::set(&AnyCase(&TAG), ";");

pub const DNS_NAME: Pattern = Pattern(
    r"(?i)([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)*[a-z0-9]([a-z0-9-]*[a-z0-9])?",
    "a DNS name: letters, digits, and hyphens or dots between them",
);
pub const MAC: AnyCase =
    AnyCase(&Pattern(r"(?i)[0-9a-f][02468ace](:[0-9a-f]{2}){5}", "a unicast MAC address such as `BC:24:11:00:00:01`"));
pub const STORAGE: Pattern = Pattern(r"(?i)[a-z][a-z0-9_.-]*[a-z0-9]", "the name of a storage, such as `local-lvm`");
pub const VOLUME: Pattern =
    Pattern(r"(?i)[a-z][a-z0-9_.-]*:[^,\n]+", "the id of a file or volume, such as `local:snippets/user.yaml`");

/// The size of the volume under a key of a view.
pub fn size_in(view: &Keys, key: Key<'_>) -> Option<Size> {
    Size::parse(&view.sub(key, "size")?).ok()
}

/// The volume under a key of a view, as `storage:name` or as a path.
pub fn volume_in(view: &Keys, key: Key<'_>) -> Option<String> {
    if key.is_mount() {
        return view.sub(key, "volid");
    }
    let volume = view.sub(key, "volume")?;
    Some(match view.sub(key, "storage") {
        Some(storage) if !volume.starts_with('/') => format!("{storage}:{volume}"),
        _ => volume,
    })
}

/// The storage that a view has, or asks for, under a key. `None` for a path of the node.
pub fn storage_in(view: &Keys, key: Key<'_>) -> Option<String> {
    let text = match key {
        Key::Cdrom(_) => view.sub(key, "file").filter(|file| file.contains(':')),
        _ if key.is_mount() => view.sub(key, "source"),
        _ if key.is_drive() => volume_in(view, key).or_else(|| view.sub(key, "storage")),
        _ => None,
    };
    text.filter(|text| !text.starts_with('/'))?.split(':').next().map(str::to_owned)
}

pub fn has_agent(config: &Keys) -> bool {
    config.main("agent", "enabled").and_then(|flag| pve::lenient::parse_bool(&flag)).unwrap_or(false)
}

/// SSH public keys, one to a line. Blank lines, comment lines and a byte-order mark are dropped.
pub struct PublicKeys;

impl PublicKeys {
    pub fn lines(text: &str) -> impl Iterator<Item = &str> {
        let lines = text.split(['\r', '\n']).map(|line| line.trim_start_matches('\u{feff}').trim());
        lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
    }
}

impl Kind for PublicKeys {
    fn wire(&self) -> Type {
        Type::List(Box::new(Type::String))
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        // Every key's data starts with the length of its type's name, which is "AAAA" in base64.
        let is_key = |line: &str| line.split_whitespace().skip(1).any(|word| word.starts_with("AAAA"));
        let text = self.encode(value).unwrap_or_default();
        crate::table::kind::require(text.lines().all(is_key), || {
            "a list of public keys in OpenSSH's one-line form, such as `ssh-ed25519 AAAA... comment`".to_owned()
        })
    }

    fn encode(&self, value: &Value) -> Option<String> {
        let keys: Vec<&str> = value.items().iter().filter_map(Value::as_str).flat_map(Self::lines).collect();
        (!keys.is_empty()).then(|| keys.join("\n"))
    }

    fn decode(&self, text: &str) -> Option<Value> {
        Some(Value::list(Self::lines(text)))
    }

    fn canonical(&self, text: String) -> String {
        Vec::from_iter(text.lines().collect::<std::collections::BTreeSet<_>>()).join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_line_ending_separates_keys() {
        for ending in ["\n", "\r\n", "\r"] {
            let keys = Value::list([format!("ssh-ed25519 AAAAa one{ending}ssh-ed25519 AAAAb two{ending}")]);
            assert_eq!(PublicKeys.encode(&keys).unwrap(), "ssh-ed25519 AAAAa one\nssh-ed25519 AAAAb two");
        }
    }
}
