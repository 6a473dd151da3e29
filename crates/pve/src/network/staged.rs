//! What a reload would change, worked out from the unified diff that is all Proxmox tells of the active file.
//!
//! Proxmox regenerates the whole file at each edit, so the diff also holds reordering and respelling. Each side of it
//! is therefore read as settings, and only those that one side lacks count.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::Interface;
use super::stanza::{self, Setting};

/// The key of the setting that stands for an `iface` line.
const EXISTS: &str = "iface";
const CONTEXT_LINES: usize = 3;

/// The staged changes of one interface.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StagedChange {
    /// `None` for lines outside any interface, and for those whose interface the diff does not reveal.
    pub interface: Option<String>,
    removed: BTreeSet<Setting>,
    added: BTreeSet<Setting>,
    /// The diff shows too little to be sure that this is not the echo of a neighbour's change.
    pub(super) is_doubtful: bool,
}

impl StagedChange {
    /// Whether the interface is new.
    pub fn is_creation(&self) -> bool {
        self.added.iter().any(|(key, _)| key == EXISTS)
    }

    /// Whether the interface is to go.
    pub fn is_deletion(&self) -> bool {
        self.removed.iter().any(|(key, _)| key == EXISTS)
    }

    /// The keys that change, as the API names them but with `_` for `-`.
    pub fn keys(&self) -> BTreeSet<&str> {
        self.removed.iter().chain(&self.added).map(|(key, _)| key.as_str()).filter(|key| *key != EXISTS).collect()
    }
}

impl fmt::Display for StagedChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.interface.as_deref().unwrap_or("elsewhere in the file");
        if self.is_deletion() {
            return write!(f, "{name}: deleted");
        }
        let signed = self.removed.iter().map(|old| ('-', old)).chain(self.added.iter().map(|new| ('+', new)));
        let settings = signed.filter(|(_, (key, _))| key != EXISTS).map(|(sign, (key, value))| {
            let is_command = ["up", "down"].contains(&key.trim_start_matches("pre_").trim_start_matches("post_"));
            let may_be_secret = is_command || ["psk", "pass", "key", "secret"].iter().any(|word| key.contains(word));
            format!("{sign}{key} {}", if may_be_secret { "(hidden)" } else { value }).trim_end().to_owned()
        });
        let parts: Vec<_> = self.is_creation().then(|| "new".to_owned()).into_iter().chain(settings).collect();
        write!(f, "{name}: {}", parts.join(", "))
    }
}

type Side = BTreeMap<Option<String>, BTreeSet<Setting>>;

/// `interfaces` are those of the staged file.
pub(super) fn changes(diff: &str, interfaces: &[Interface]) -> Vec<StagedChange> {
    let (mut active, mut staged) = (Side::new(), Side::new());
    let mut doubtful = BTreeSet::from([None]);
    for hunk in diff.split("\n@@ ").skip(1).map(Hunk::parse) {
        let owner = hunk.first_owner(interfaces);
        let last_owners = [(&hunk.old, &mut active), (&hunk.new, &mut staged)]
            .map(|(lines, side)| read_side(lines, (!hunk.is_at_top).then(|| owner.clone()), side));
        if last_owners[0] != last_owners[1] {
            doubtful.extend(last_owners.into_iter().flatten());
        }
    }
    let names: BTreeSet<_> = active.keys().chain(staged.keys()).collect();
    let change = |name: &Option<String>| {
        let [old, new] = [&active, &staged].map(|side| side.get(name).cloned().unwrap_or_default());
        // A port of Open vSwitch starts with its bridge, and a card becomes one by being listed there.
        let own = interfaces.iter().find(|interface| Some(&interface.name) == name.as_ref());
        let is_port = old.iter().chain(&new).any(|(key, _)| key == "ovs_bridge")
            || own.is_some_and(|own| own.text("ovs_bridge").is_some());
        let follows_bridge = |(key, _): &Setting| {
            is_port && (key == "autostart" || (key == "ovs_bridge" && own.is_some_and(Interface::is_card)))
        };
        let counts = |setting: &Setting| {
            !follows_bridge(setting) && name.as_ref().is_none_or(|name| !is_implicit(name, setting, interfaces))
        };
        StagedChange {
            interface: name.clone(),
            removed: old.difference(&new).filter(|setting| counts(setting)).cloned().collect(),
            added: new.difference(&old).filter(|setting| counts(setting)).cloned().collect(),
            is_doubtful: doubtful.contains(name),
        }
    };
    names.into_iter().map(change).filter(|change| !change.removed.is_empty() || !change.added.is_empty()).collect()
}

/// Whether Proxmox adds or drops this setting of its own accord when it rewrites the file.
fn is_implicit(name: &str, (key, value): &Setting, interfaces: &[Interface]) -> bool {
    let is_slave_of = |bond: &Interface| {
        bond.text("slaves").or(bond.text("ovs_bonds")).is_some_and(|all| all.split(' ').any(|one| one == name))
    };
    let is_physical = |interface: &Interface| interface.name == name && interface.is_card();
    match key.as_str() {
        EXISTS => name == "lo" || interfaces.iter().any(is_physical),
        "autostart" => name == "lo" || interfaces.iter().any(is_slave_of),
        "ovs_type" => true,
        super::OVS_CARDS => !interfaces.iter().any(|port| port.name == *value && port.is_card()),
        "vlan_raw_device" => name.contains('.'),
        "vlan_id" => name.contains('.') || name.strip_prefix("vlan").is_some_and(|id| id.parse::<u32>().is_ok()),
        _ => false,
    }
}

struct Hunk<'a> {
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    is_at_top: bool,
    is_at_end: bool,
}

impl<'a> Hunk<'a> {
    fn parse(text: &'a str) -> Self {
        let (ranges, body) = text.split_once('\n').unwrap_or((text, ""));
        let side = |own: char| {
            let content = |line: &'a str| line.strip_prefix([own, ' ']).or(line.is_empty().then_some(line));
            body.lines().filter_map(content).collect()
        };
        Self {
            old: side('-'),
            new: side('+'),
            is_at_top: ["-0,", "-1,", "-1 "].iter().any(|start| ranges.starts_with(start)),
            is_at_end: body.lines().rev().take_while(|line| !line.starts_with(['-', '+'])).count() < CONTEXT_LINES,
        }
    }

    /// The interface that the hunk begins in the middle of: it holds those lines, and precedes the next one named.
    fn first_owner(&self, interfaces: &[Interface]) -> Option<String> {
        let fragment: Vec<_> = self.new.iter().copied().take_while(|line| !ends_stanza(line)).collect();
        let mut settings = stanza::settings(&fragment);
        // The API takes these apart.
        settings.retain(|(key, _)| key != "ovs_options");
        let fitting: Vec<_> = interfaces.iter().filter(|one| stanza::settings_of(one).is_superset(&settings)).collect();
        let position = |interface: &Interface| interface.text("priority")?.parse::<u64>().ok();
        let next = self.new.iter().map(|line| words(line)).find_map(|words| match words[..] {
            ["iface", name, "inet6", ..] => Some((name, true)),
            ["auto" | "iface", name, ..] => Some((name, false)),
            _ => None,
        });
        let expected = match next {
            Some((name, is_ipv6)) => interfaces.iter().find(|one| one.name == name).and_then(|next| {
                let has_two_stanzas = next.fields["families"].as_array().is_some_and(|families| families.len() > 1);
                position(next)?.checked_sub(u64::from(!(is_ipv6 && has_two_stanzas)))
            }),
            None if self.is_at_end || self.new.iter().any(|line| line.starts_with("source")) => {
                interfaces.iter().filter_map(position).max()
            }
            None => None,
        };
        let by_position = fitting.iter().find(|one| expected.is_some() && position(one) == expected);
        by_position.or(fitting.first().filter(|_| fitting.len() == 1)).map(|owner| owner.name.clone())
    }
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

fn ends_stanza(line: &str) -> bool {
    line.split_whitespace().next().is_none_or(|word| {
        word.starts_with("allow-") || ["auto", "iface", "mapping", "source", "source-directory"].contains(&word)
    })
}

/// Adds the settings in `lines` to `side`. `open` is the owner of the stanza that is open before and after them.
fn read_side(lines: &[&str], mut open: Option<Option<String>>, side: &mut Side) -> Option<Option<String>> {
    let mut add = |owner: Option<&str>, key: &str, value: &str| {
        side.entry(owner.map(str::to_owned)).or_default().insert((key.to_owned(), value.to_owned()));
    };
    for run in lines.chunk_by(|line, next| !ends_stanza(line) && !ends_stanza(next)) {
        if let Some(owner) = open.as_ref().filter(|_| !run.iter().any(|line| ends_stanza(line))) {
            stanza::settings(run).iter().for_each(|(key, value)| add(owner.as_deref(), key, value));
            continue;
        }
        open = None;
        for words in run.iter().map(|line| words(line)) {
            match words[..] {
                ["auto" | "allow-auto" | "allow-hotplug" | "allow-ovs", ref names @ ..] => {
                    names.iter().for_each(|name| add(Some(name), "autostart", ""));
                }
                ["iface", name, ref rest @ ..] => {
                    add(Some(name), EXISTS, "");
                    if rest.last().is_some_and(|method| !["manual", "static", "loopback"].contains(method)) {
                        add(Some(name), "method", &rest.join(" "));
                    }
                    open = Some(Some(name.to_owned()));
                }
                [first, ref rest @ ..] if !first.starts_with('#') => add(None, first, &rest.join(" ")),
                _ => {}
            }
        }
    }
    open
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn shown(hunks: &str) -> Vec<String> {
        let interfaces = [
            ("eno1", json!({"type": "eth", "priority": 2})),
            ("eno2", json!({"type": "eth", "priority": 3})),
            ("bond0", json!({"type": "bond", "priority": 4, "slaves": "eno1"})),
            ("vmbr0", json!({"type": "bridge", "priority": 5, "bridge_vlan_aware": 1, "mtu": "1400"})),
            ("vmbr1", json!({"type": "bridge", "priority": 6, "bridge_vlan_aware": 1, "mtu": "1400"})),
        ];
        let interfaces = interfaces.map(|(name, fields)| Interface { name: name.to_owned(), fields });
        let diff = format!("--- /etc/network/interfaces\n+++ /etc/network/interfaces.new\n{hunks}");
        changes(&diff, &interfaces).iter().map(ToString::to_string).collect()
    }

    #[test]
    fn reformatting_is_no_change() {
        let diff = "@@ -1,12 +1,19 @@\n+# network interface settings; autogenerated\n+\n auto lo\n\
            \x20iface lo inet loopback\n \n-# the uplink\n-allow-hotplug vmbr0\n+auto eno1\n+iface eno1 inet manual\n+\n\
            +iface eno2 inet manual\n+\n+auto vmbr0\n iface vmbr0 inet static\n-\tnetmask 255.255.255.0\n\
            -\taddress 192.0.2.2\n-\tbridge_ports eno2 bond0\n+\taddress 192.0.2.2/24\n+\tbridge-ports bond0 eno2\n\
            +\tbridge-stp off\n+\tbridge-fd 0\n \n-iface eno1 inet manual\n";
        assert_eq!(shown(diff), [""; 0]);
    }

    #[test]
    fn whole_interfaces_come_and_go() {
        let diff = "@@ -20,6 +20,9 @@\n \tbridge-stp off\n \tbridge-fd 0\n \n-iface bond0.7 inet manual\n\
            +auto vmbr9\n+iface vmbr9 inet dhcp\n+\tbridge-ports none\n+\twpa-psk hunter2\n \n";
        assert_eq!(shown(diff), ["bond0.7: deleted", "vmbr9: new, +autostart, +method inet dhcp, +wpa_psk (hidden)"]);
    }

    #[test]
    fn a_command_is_hidden() {
        let diff = "@@ -20,2 +20,3 @@\n auto vmbr1\n iface vmbr1 inet manual\n+\tpost-up curl -u me:hunter2 a.test\n";
        assert_eq!(shown(diff), ["vmbr1: +post_up (hidden)"]);
    }

    #[test]
    fn a_hunk_that_begins_inside_an_interface_is_traced_to_it() {
        let start =
            "@@ -20,6 +20,7 @@\n \tbridge-fd 0\n \tbridge-vlan-aware yes\n \tbridge-vids 2-4094\n+\tmtu 1400\n \n";
        assert_eq!(shown(&format!("{start} auto vmbr1\n iface vmbr1 inet manual\n")), ["vmbr0: +mtu 1400"]);
        assert_eq!(shown(start), ["vmbr1: +mtu 1400"]);
        assert_eq!(shown(&format!("{start} auto hidden\n iface hidden\n")), ["elsewhere in the file: +mtu 1400"]);
    }

    proptest! {
        #[test]
        fn any_diff_can_be_read(diff in "(@@ |[-+ ](auto |iface |#|\t)?[a-z0-9é. ]{0,9}|\n){0,40}") {
            prop_assert!(shown(&diff).iter().all(|change| change.contains(": ")));
        }
    }
}
