//! The contract for lists: an entry leaves one only if the plan showed it.

use tfplug::{Presence, Value};

use crate::table::{Attr, Pve, Slots, agree};

/// The list that the change would take an entry from which neither of its states has, since it came after the plan.
/// `planned` is null for a delete, and `found` is the state of what exists now.
pub fn unforeseen_entry(attrs: &[Attr], prior: &Value, planned: &Value, found: &Value) -> Option<&'static str> {
    let is_held = |attr: &&Attr| attr.presence != Presence::Computed && !attr.is(Pve::Local) && !attr.is(Pve::Derived);
    let loses_one = |attr: &&Attr| {
        let [before, after, now] = [prior, planned, found].map(|state| state.get(attr.name));
        let has_surplus = |same: &dyn Fn(&Value, &Value) -> bool| {
            let count = |list: &Value, entry| list.items().iter().filter(|other| same(other, entry)).count();
            now.items().iter().any(|entry| count(now, entry) > count(before, entry).max(count(after, entry)))
        };
        let is_new_key =
            |(key, _): (&String, &Value)| before.fields().chain(after.fields()).all(|(other, _)| other != key);
        match attr.group() {
            _ if before == now || after.has_unknown() || (before == after && !planned.is_null()) => false,
            Some(group) => matches!(group.slots, Slots::Listed(_)) && has_surplus(&|a, b| agree(group.attrs, a, b)),
            None if planned.is_null() => false,
            None => {
                now.fields().any(is_new_key)
                    || has_surplus(&|a, b| attr.same(&Value::list([a.clone()]), &Value::list([b.clone()])))
            }
        }
    };
    attrs.iter().filter(is_held).find(loses_one).map(|attr| attr.name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::key;
    use crate::table::kind::WORD_SET;

    #[test]
    fn only_a_list_that_is_written_can_lose_a_newcomer() {
        const TABLE: &[Attr] = &[key("members", &WORD_SET, "members", "")];
        let check = |lists: [&str; 3]| {
            let [prior, planned, found] =
                lists.map(|words| Value::object([("members", Value::list(words.split(' ')))]));
            unforeseen_entry(TABLE, &prior, &planned, &found)
        };
        assert_eq!(check(["a b", "a", "a b c"]), Some("members"));
        assert_eq!([check(["a b", "a c", "b c"]), check(["a", "a", "a c"])], [None, None]);
    }
}
