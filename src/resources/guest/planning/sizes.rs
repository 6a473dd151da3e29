//! Sizes in GiB.
//!
//! bpg's provider has only whole numbers, and rounds a disk down. So a whole number stands for any size up to the next
//! one, and a guest's state has a fraction only where the configuration wrote one.

use pve::Size;
use tfplug::{Type, Value};

use super::attributes::blocks;
use super::contract::facts::Facts;
use super::key::Key;
use crate::table::kind::require;
use crate::table::{Kind, Record};

const MIB_PER_GIB: f64 = 1024.0;
/// LVM rounds a volume up to this.
const EXTENT: Size = Size::from_mib(4);

pub struct Gibibytes {
    rounds_down: bool,
}

/// Of a guest's disk.
pub const GIB: Gibibytes = Gibibytes { rounds_down: true };
/// Of a type that bpg's provider lacks.
pub const EXACT_GIB: Gibibytes = Gibibytes { rounds_down: false };

/// Rounded up to a whole MiB.
pub fn size_of(gibibytes: &Value) -> Option<Size> {
    gibibytes.as_float().filter(|count| *count > 0.0).map(|count| Size::from_mib((count * MIB_PER_GIB).ceil() as u64))
}

/// Whether a volume of the size `held` is what a configuration means by `wanted`.
pub fn is_as_wanted(held: Size, wanted: Size) -> bool {
    let slack = if Size::from_gib(wanted.gib()) == wanted { Size::from_gib(1) } else { EXTENT };
    held.bytes().checked_sub(wanted.bytes()).is_some_and(|surplus| surplus < slack.bytes())
}

impl Kind for Gibibytes {
    fn wire(&self) -> Type {
        Type::Number
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        let fits = |count: f64| (0.0..=f64::from(1 << 30)).contains(&count);
        require(value.as_float().is_some_and(fits), || "a number of GiB from 0 to 1073741824".to_owned())
    }

    fn encode(&self, value: &Value) -> Option<String> {
        let size = size_of(value)?;
        Some(if size.mib().is_multiple_of(1024) { format!("{}G", size.gib()) } else { format!("{}M", size.mib()) })
    }

    fn decode(&self, text: &str) -> Option<Value> {
        Size::parse(text).ok().map(|size| size.exact_gib().into())
    }

    fn as_shown(&self, held: Value, before: &Value) -> Value {
        match (held.as_float(), size_of(&held).zip(size_of(before))) {
            (Some(count), _) if self.rounds_down && !matches!(before, Value::Float(_)) => count.floor().into(),
            (_, Some((size, shown))) if is_as_wanted(size, shown) => before.clone(),
            _ => held,
        }
    }

    fn fulfils(&self, held: &str, wanted: &str) -> bool {
        Size::parse(held).is_ok_and(|held| Size::parse(wanted).is_ok_and(|wanted| is_as_wanted(held, wanted)))
    }
}

/// An import has rounded each size down. A fraction that the disk has all along is no change.
pub fn spell_as_in_state(record: &Record, prior: &Value, config: &mut Value) {
    for disk in blocks(config, "disk").iter_mut().filter(|disk| matches!(disk.get("size"), Value::Float(_))) {
        let slot = disk.get("interface");
        let key = slot.as_str().and_then(|slot| slot.parse().ok()).map_or(Key::Root, Key::Disk);
        let sizes = Facts::of(record).size_of(key).zip(size_of(disk.get("size")));
        let old = prior.get("disk").items().iter().find(|old| old.get("interface") == slot);
        if let Some(old) = old.filter(|_| sizes.is_some_and(|(held, wanted)| is_as_wanted(held, wanted))) {
            disk.set("size", old.get("size").clone());
        }
    }
}
