//! `extra_config`: any key of a guest's config, by Proxmox's own name.
//!
//! The state has only the keys that the configuration wrote, so those are the ones that it owns.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use pve::Slot;
use tfplug::{Diagnostic, Diagnostics, Path, Presence, Type, Value};

use super::attributes::inherits;
use super::key::Key;
use crate::table::{self, Attr, Edit, Keys, Kind, Origin, Place, Record, local};

pub const NAME: &str = "extra_config";

pub const EXTRA_CONFIG: Attr = local(
    NAME,
    &Entries,
    "Settings that have no argument, by Proxmox's own key or `key.subkey`, such as `{ \"cpu.hv-vendor-id\" = \"abc\" }`.",
)
.must_be_recorded();

const ENTRY: Attr = table::key(NAME, &Entry, NAME, "");

/// With a key's name after it, the note of what a clone had there from its template.
const INHERITED_NOTE: &str = "inherited extra ";

/// The keys that a running guest takes at once.
const AT_ONCE: [&str; 4] = ["migrate_downtime", "migrate_speed", "shares", "vmstatestorage"];

/// Parameters of a call, and keys that Proxmox keeps for itself.
const NO_SETTINGS: &str = "background_delay delete digest force import-working-storage lock lxc meta node parent revert \
    runningcpu runningmachine skiplock snapstate snaptime template vmid";

/// The sub-keys that say which volume a drive is.
const OF_THE_VOLUME: &str = "file format import-from media mp size volume efitype pre-enrolled-keys version \
    says_format slot source storage volid";

struct Entries;

impl Kind for Entries {
    fn wire(&self) -> Type {
        Type::Map(Box::new(Type::String))
    }

    fn encode(&self, value: &Value) -> Option<String> {
        let entries = value.fields().filter_map(|(name, text)| Some((name, Entry.canonical(Entry.encode(text)?))));
        let entries = BTreeMap::from_iter(entries);
        serde_json::to_string(&entries).ok().filter(|_| !entries.is_empty())
    }

    fn decode(&self, text: &str) -> Option<Value> {
        serde_json::from_str::<serde_json::Value>(text).ok().map(Value::from)
    }
}

struct Entry;

impl Kind for Entry {
    /// HCL turns a flag in a map of strings into a word.
    fn encode(&self, value: &Value) -> Option<String> {
        Some(match value.as_str()?.trim() {
            "" => return None,
            "true" => "1".to_owned(),
            "false" => "0".to_owned(),
            text => text.to_owned(),
        })
    }

    fn canonical(&self, text: String) -> String {
        match text.parse::<f64>() {
            Ok(number) if text.contains('.') => number.to_string(),
            _ => Vec::from_iter(BTreeSet::from_iter(text.split(','))).join(","),
        }
    }
}

fn is_among(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|other| other == word)
}

/// A place has a sub-key that lives for ever. A run meets only a few.
fn intern(sub_key: &str) -> &'static str {
    static SEEN: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    seen.get(sub_key).copied().unwrap_or_else(|| {
        let leaked = &*sub_key.to_owned().leak();
        seen.insert(leaked);
        leaked
    })
}

fn split(name: &str) -> (&str, Option<&str>) {
    name.split_once('.').map_or((name, None), |(key, sub_key)| (key, Some(sub_key)))
}

/// Where a view has it.
fn place_of(name: &str) -> Place {
    let (key, sub_key) = split(name);
    let family = key.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let key = match key.parse::<Slot>() {
        Ok(slot) if slot.bus().is_some() => Key::Disk(slot).to_string(),
        _ if family != key && ["hostpci", "numa"].contains(&family) => format!("{family}/{key}"),
        _ => key.to_owned(),
    };
    Place { key, sub_key: sub_key.map(intern), is_main: false }
}

fn entries(guest: &Value) -> impl Iterator<Item = (&String, &Value)> {
    guest.get(NAME).fields().filter(|(_, text)| text.is_unknown() || Entry.encode(text).is_some())
}

/// The edits of the table, and after them those of the extra keys.
pub fn edits(attrs: &'static [Attr], base: &Value, target: &Value) -> Vec<Edit> {
    let mut edits = table::edits(attrs, base, target);
    let (before, after) = (base.get(NAME), target.get(NAME));
    if after.is_unknown() {
        edits.push(Edit::new(&ENTRY, Place::of_key(NAME), after));
        return edits;
    }
    let names = BTreeSet::from_iter(entries(base).chain(entries(target)).map(|(name, _)| name));
    let whole = LazyCell::new(|| table::edits(attrs, &Value::Null, target));
    for name in names.into_iter().filter(|name| !ENTRY.same(before.get(name), after.get(name))) {
        let edit = Edit::new(&ENTRY, place_of(name), after.get(name));
        // A sub-key that brings its key into being needs the main one beside it.
        let is_main = |other: &&Edit| other.place.is_main && other.place.key == edit.place.key && !other.is_unknown();
        let main = whole.iter().find(is_main).cloned().map(Edit::into_filler);
        edits.extend([edit].into_iter().chain(main));
    }
    edits
}

/// Whether a running guest might take the edit only at its next start. `None` for an edit of another attribute.
pub fn needs_a_restart(edit: &Edit) -> Option<bool> {
    edit.attr.filter(|attr| attr.name == NAME).map(|_| !AT_ONCE.contains(&edit.place.key.as_str()))
}

/// Gives each key of the state what the view has under it.
pub fn mirror(view: &Keys, state: &mut Value) {
    let Some(Value::Object(known)) = state.get_mut(NAME) else { return };
    known.retain(|name, text| {
        let held = Value::from(view.at(&place_of(name)));
        let is_kept = Entry.encode(text).is_none() || ENTRY.same(text, &held);
        if !is_kept {
            *text = held;
        }
        is_kept || !text.is_null()
    });
}

/// Notes what a clone has under the keys that are about to be set for the first time.
pub fn note_inherited(record: &mut Record, view: &Keys, prior: &Value, planned: &Value) {
    let is_clone = record.origin == Origin::Cloned;
    for (name, _) in entries(planned).filter(|(name, _)| is_clone && prior.get(NAME).get(name).is_null()) {
        let held = view.at(&place_of(name)).unwrap_or_default();
        record.notes.entry(format!("{INHERITED_NOTE}{name}")).or_insert(held);
    }
}

/// A key that leaves the map goes back to the template's value, or stays for the argument that takes it over.
pub fn amend_removals(edits: &mut Vec<Edit>, attrs: &'static [Attr], record: &Record, config: &Value) {
    edits.retain_mut(|edit| {
        if needs_a_restart(edit).is_none() || edit.text.is_some() || edit.is_unknown() {
            return true;
        }
        let mut notes = record.notes.iter().filter_map(|(note, text)| Some((note.strip_prefix(INHERITED_NOTE)?, text)));
        edit.text =
            notes.find(|(name, text)| place_of(name) == edit.place && !text.is_empty()).map(|(_, text)| text.clone());
        !is_written(attrs, config, &edit.place)
    });
}

fn is_written(attrs: &'static [Attr], config: &Value, place: &Place) -> bool {
    table::edits(attrs, &Value::Null, config).iter().any(|edit| edit.place == *place)
}

pub fn validate(attrs: &'static [Attr], config: &Value, diagnostics: &mut Diagnostics) {
    for (name, text) in entries(config) {
        if let Some(problem) = objection(attrs, config, name).or_else(|| objection_to_text(name, text.as_str()?)) {
            let path = Path::from(NAME).key(name);
            diagnostics.push(Diagnostic::error(format!("`{NAME}` cannot set `{name}`"), problem).at(path));
        }
    }
}

fn objection_to_text(name: &str, text: &str) -> Option<String> {
    let problem = if text.trim().contains(char::is_control) {
        "Its value must be one line."
    } else if name.contains('.') && text.contains(',') {
        "Its value has a comma, which would end the sub-key. Give each sub-key an entry of its own."
    } else if name == "vmgenid" && Entry.encode(&text.into())? == "1" {
        "For `1`, Proxmox draws a new id on every apply. Give a UUID, or `0` for none."
    } else {
        return None;
    };
    Some(problem.to_owned())
}

fn objection(attrs: &'static [Attr], config: &Value, name: &str) -> Option<String> {
    let ((key, sub_key), place) = (split(name), place_of(name));
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if key == "lxc" {
        return Some("A container's `lxc.*` lines go in `lxc_config`.".to_owned());
    } else if !is_word(key) || !sub_key.is_none_or(is_word) {
        return Some("A name is a key of Proxmox's config, or a key and a sub-key with a dot between them.".to_owned());
    } else if key == "smp" {
        return Some("Proxmox stores that as `sockets`. Use `cpu.sockets`.".to_owned());
    } else if is_among(NO_SETTINGS, key) {
        return Some("That is no setting of a guest. Remove it.".to_owned());
    }
    let slot = key.parse::<Slot>().ok();
    let is_a_volume = slot.is_some() && sub_key.is_none_or(|sub_key| is_among(OF_THE_VOLUME, sub_key));
    if is_a_volume || is_among("cdrom cloudinit vmstate", key) || matches!(slot, Some(Slot::Unused(_))) {
        return Some("That would attach, change or free a volume. Use the guest's block for that drive.".to_owned());
    } else if matches!(slot, Some(Slot::Mount(_))) {
        return Some("A mount point is known by its path. Use the arguments of its `mount_point` block.".to_owned());
    }
    // A container's view has an interface's addresses under a key of their own.
    let is_an_address =
        matches!(Key::of(key), Key::Card(_)) && sub_key.is_some_and(|sub_key| is_among("ip gw ip6 gw6", sub_key));
    if is_an_address || key == "boot" {
        let argument = if is_an_address { "ip_config" } else { "boot_order" };
        return Some(format!("`{argument}` sets that. Use it instead."));
    }
    if sub_key.is_some() && !config.get(NAME).get(key).is_null() {
        return Some(format!("The map has all of `{key}` too. Keep one of the two."));
    }
    rival(attrs, config, &place).map(|rival| match rival.place(&place.key).and_then(|own| own.sub_key) {
        _ if sub_key.is_none() && rival.group().is_some() => {
            format!("The block `{}` sets that. For more, name a sub-key, as in `{key}.name`.", rival.name)
        }
        Some(_) if sub_key.is_none() => format!(
            "The argument `{}` sets a part of it. For the rest, name a sub-key, as in `{key}.name`.",
            rival.name
        ),
        _ => format!("The argument `{}` sets that. Use it instead.", rival.name),
    })
}

/// The attribute that sets the place, by the configuration or by a default.
fn rival(attrs: &'static [Attr], config: &Value, place: &Place) -> Option<&'static Attr> {
    let exact = table::declared_at(attrs, place).attr;
    let is_whole = |attr: &&Attr| attr.place(&place.key).is_some_and(|own| own.sub_key.is_none());
    let of_the_key = || table::declared_at(attrs, &Place::of_key(&place.key)).attr.filter(is_whole);
    let is_idle = |attr: &&Attr| {
        let is_plain =
            attr.default.is_none() && attr.presence == Presence::Optional && !attr.is_never_null && !attr.is_sensitive;
        is_plain && attr.place(&place.key).as_ref() == Some(place) && !is_written(attrs, config, place)
    };
    exact.or_else(of_the_key).filter(|attr| !is_idle(attr))
}

/// A sub-key alone would make half a device.
pub fn refuse_missing_devices(
    attrs: &'static [Attr],
    prior: &Value,
    planned: &Value,
    config: &Value,
) -> Result<(), Diagnostic> {
    if planned.get(NAME).is_null() || config.has_unknown() || (prior.is_null() && inherits(config)) {
        return Ok(());
    }
    let declared = table::edits(attrs, &Value::Null, planned);
    let is_orphan = |name: &&String| {
        let place = place_of(name);
        let is_a_device = !matches!(Key::of(&place.key), Key::Setting(_));
        is_a_device && place.sub_key.is_some() && declared.iter().all(|edit| edit.place.key != place.key)
    };
    entries(planned).map(|(name, _)| name).find(is_orphan).map_or(Ok(()), |name| {
        let cure = format!("The guest has no disk or device `{}`. Add its block, or remove this entry.", split(name).0);
        Err(Diagnostic::error(format!("`{NAME}` cannot set `{name}`"), cure).at(Path::from(NAME).key(name)))
    })
}
