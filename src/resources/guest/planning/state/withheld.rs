//! Values that a plan shows as unknown although the apply needs them, since Proxmox will put others in their place.
//!
//! A mount's `volume = "local-lvm"` becomes the id of the new volume, and a migration renames volumes. Whatever refers
//! to them must wait for the result.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use tfplug::Value;

use crate::resources::guest::planning::attributes::blocks;
use crate::table::Record;

const NOTE: &str = "withheld";

/// A block, the position in it, and the attribute.
pub type Leaf = (&'static str, usize, &'static str);

/// Each leaf with its text or its number.
#[derive(Default, Serialize, Deserialize)]
pub struct Withheld(Vec<(String, usize, String, Json)>);

impl Withheld {
    /// Takes the leaves out of a plan, and into its private data.
    pub fn withhold(leaves: &[Leaf], planned: &mut Value, record: &mut Record) {
        let with_value = |(block, index, name): &Leaf| {
            let value = planned.get(block).item(*index).get(name);
            let value = value.as_text().map(Json::from).or(value.as_float().map(Json::from))?;
            Some(((*block).to_owned(), *index, (*name).to_owned(), value))
        };
        let withheld = Self(leaves.iter().filter_map(with_value).collect());
        if !withheld.0.is_empty() {
            *planned = withheld.hidden_in(planned);
            record.notes.insert(NOTE.to_owned(), serde_json::to_string(&withheld).unwrap_or_default());
        }
    }

    /// Puts them back.
    pub fn disclose(planned: &mut Value, record: &mut Record) -> Self {
        let withheld: Self =
            record.notes.remove(NOTE).and_then(|note| serde_json::from_str(&note).ok()).unwrap_or_default();
        withheld.set_each(planned, |value| value.clone().into());
        withheld
    }

    /// The plan as it was shown.
    pub fn hidden_in(&self, planned: &Value) -> Value {
        let mut shown = planned.clone();
        self.set_each(&mut shown, |_| Value::Unknown);
        shown
    }

    fn set_each(&self, planned: &mut Value, value: impl Fn(&Json) -> Value) {
        for (block, index, name, kept) in &self.0 {
            if let Some(entry) = blocks(planned, block).get_mut(*index) {
                entry.set(name, value(kept));
            }
        }
    }
}
