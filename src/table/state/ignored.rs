//! `ignore_changes` in blocks that have changed places.
//!
//! The CLI ignores `disk[0].size` by copying the state's value at that position into the configuration. Once the blocks
//! are in another order than the state, that is another disk's size. The plan gets only the result, but just before it
//! the CLI has the configuration validated as it was written. The difference shows what was copied.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use tfplug::{Diagnostic, Value};

use crate::table::{Attr, Group, Slots, Syntax};

/// More than the CLI plans at once.
const REMEMBERED: usize = 512;

/// The configurations that were last validated, each cut down to its keyed blocks and its plain arguments.
#[derive(Default)]
pub struct RawConfigs(Mutex<VecDeque<Value>>);

fn keyed(attr: &Attr) -> Option<&Group> {
    attr.group().filter(|group| matches!(group.slots, Slots::Named(_)) && group.syntax == Syntax::Blocks)
}

/// Whether `given` is `raw` with some parts taken from `prior`.
fn follows_from(given: &Value, raw: &Value, prior: &Value) -> bool {
    given == raw
        || given == prior
        || match (given, raw) {
            (Value::Object(_), Value::Object(_)) => {
                raw.fields().all(|(name, raw)| follows_from(given.get(name), raw, prior.get(name)))
            }
            (Value::List(given), Value::List(raw)) if given.len() == raw.len() => given
                .iter()
                .zip(raw)
                .enumerate()
                .all(|(index, (given, raw))| follows_from(given, raw, prior.item(index))),
            _ => false,
        }
}

/// `given`, with each copied value taken from `own` instead. A new entry has nothing to ignore.
fn with_own_values(given: &Value, raw: &Value, own: &Value) -> Value {
    match (given, raw) {
        _ if given == raw || own.is_null() => raw.clone(),
        (Value::Object(_), Value::Object(_)) => {
            Value::object(raw.fields().map(|(name, raw)| (name, with_own_values(given.get(name), raw, own.get(name)))))
        }
        (Value::List(given), Value::List(raw)) if given.len() == raw.len() => Value::list(
            given.iter().zip(raw).enumerate().map(|(index, (given, raw))| with_own_values(given, raw, own.item(index))),
        ),
        _ => own.clone(),
    }
}

impl RawConfigs {
    pub fn remember(&self, attrs: &[Attr], config: &Value) {
        let kept = attrs.iter().filter(|attr| attr.group().is_none() || keyed(attr).is_some());
        let kept = kept.map(|attr| (attr.name, config.get(attr.name).clone())).filter(|(_, value)| !value.is_null());
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.truncate(REMEMBERED);
        all.push_front(Value::object(kept));
    }

    /// Gives each block that has moved its own ignored values.
    pub fn uncross(&self, attrs: &[Attr], prior: &Value, config: &mut Value) -> Result<(), Diagnostic> {
        for (name, group) in attrs.iter().filter_map(|attr| Some((attr.name, keyed(attr)?))) {
            let (given, before) = (config.get(name), prior.get(name));
            if group.entries(given).iter().zip(group.entries(before)).all(|((new, _), (old, _))| *new == old) {
                continue;
            }
            let mend = |raw: &Value| {
                let entries = group.entries(raw.get(name)).into_iter().zip(given.items());
                Value::list(entries.map(|((slot, raw), given)| with_own_values(given, raw, group.entry(before, &slot))))
            };
            let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let candidates = Vec::from_iter(all.iter().filter(|raw| follows_from(config, raw, prior)));
            // Any other guest's would fit too, if every argument that tells the two apart had been ignored.
            let copies = |raw: &Value| {
                attrs
                    .iter()
                    .filter(|attr| attr.group().is_none() && raw.get(attr.name) != config.get(attr.name))
                    .count()
            };
            let fewest = candidates.iter().map(|raw| copies(raw)).min();
            let mut readings = candidates.into_iter().filter(|raw| Some(copies(raw)) == fewest).map(mend);
            let Some(reading) = readings.next() else { continue };
            if readings.any(|other| other != reading) {
                let cure = "They have changed places, and `ignore_changes` goes by position. Put them back in their \
                    old order, or give this guest a `name` or a `vm_id` of its own.";
                return Err(
                    Diagnostic::error(format!("It is not clear which `{name}` block has which values"), cure).at(name)
                );
            }
            config.set(name, reading);
        }
        Ok(())
    }
}
