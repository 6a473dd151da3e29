//! Network blocks that have changed places. Proxmox knows a card by its position, and the guest by its MAC address.

use tfplug::{Diagnostic, Path, Value};

use crate::resources::guest::planning::attributes::is_given;
use crate::table::Transition;

/// Refuses a plan in which a block seems to have moved, and would take the MAC address that it finds at its new place.
/// `marks` are the attributes by which a block is recognised.
pub fn refuse_crossed(change: Transition<'_>, block: &str, marks: &[&str]) -> Result<(), Diagnostic> {
    let Transition { prior, planned, config } = change.attribute(block);
    let is_like = |a: &Value, b: &Value| marks.iter().all(|mark| a.get(mark) == b.get(mark));
    let is_real = |card: &Value| is_given(card.get("mac_address")) && card.get("enabled").as_bool() != Some(false);
    let moved_to = |from: usize| {
        let has_arrived =
            |(to, card): &(usize, &Value)| is_like(card, prior.item(from)) && !is_like(card, prior.item(*to));
        let has_left = is_real(prior.item(from)) && !is_like(planned.item(from), prior.item(from));
        planned.items().iter().enumerate().find(has_arrived).filter(|_| has_left).map(|(to, _)| to)
    };
    for (from, to) in (0..prior.items().len()).filter_map(|from| Some((from, moved_to(from)?))) {
        let keeps_the_old_mac = |index: &usize| {
            let (card, old) = (planned.item(*index), prior.item(*index));
            is_real(card)
                && card.get("mac_address") == old.get("mac_address")
                && !is_given(config.item(*index).get("mac_address"))
        };
        if let Some(index) = [to, from].into_iter().find(keeps_the_old_mac) {
            let macs = prior.items().iter().enumerate().filter(|(_, card)| is_real(card));
            let macs = Vec::from_iter(macs.map(|(index, card)| {
                format!("net{index} has {}", card.get("mac_address").as_str().unwrap_or_default())
            }));
            let detail = format!(
                "The block that described net{from} now seems to stand at net{to}. A card is known by its position, so \
                 MAC addresses would cross: {}. Keep the blocks in their order, with `enabled = false` in one that is \
                 to go. Or say what you mean with a `mac_address` in each.",
                macs.join(", ")
            );
            return Err(Diagnostic::error(format!("It is not clear which card {block}[{index}] is"), detail)
                .at(Path::from(block).index(index)));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_that_moves_is_refused_and_one_that_changes_is_not() {
        let cards = |bridges: &[&str], has_macs: bool| {
            let card = |(index, bridge): (usize, &&str)| {
                Value::object([
                    ("bridge", (*bridge).into()),
                    ("mac_address", has_macs.then(|| index.to_string()).into()),
                ])
            };
            Value::object([("card", Value::list(bridges.iter().enumerate().map(card)))])
        };
        let is_refused = |bridges: &[&str]| {
            let change = Transition {
                prior: &cards(&["a", "b"], true),
                planned: &cards(bridges, true),
                config: &cards(bridges, false),
            };
            refuse_crossed(change, "card", &["bridge"]).is_err()
        };
        assert_eq!([&["b", "a"][..], &["b"], &["c", "a", "b"]].map(is_refused), [true; 3]);
        assert_eq!([&["a"][..], &["b", "b"], &["a", "c"], &["a", "b", "a"]].map(is_refused), [false; 4]);
    }
}
