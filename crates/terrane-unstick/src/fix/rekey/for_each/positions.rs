//! Which element each stored instance was made from. The list may have been edited since, so the state decides.
//!
//! The stored objects are paired with the keyed instances by their arguments. If nothing shows that the list has
//! changed, each takes the key at its index. If it has, an object with no partner counts as removed, unless it might be
//! an element that was edited. Then the fix is declined.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use terrane_base::addr::{InstanceKey, ModuleInstance};
use terrane_base::{Diagnostic, Diagnostics, Name, Span};
use terrane_config::ResourceBlock;
use terrane_engine::{Action, Change};

use super::keying::Keying;
use crate::fix::rekey::{KeyMap, Rekeying};
use crate::fix::subject::Slot;
use crate::fix::{declined, listed};
use crate::pairing::Pairing;

pub(super) struct Positions {
    pub keys: KeyMap,
    /// The stored instances whose elements have left the list.
    pub removed: BTreeSet<Slot>,
    /// Whether any object is no longer at its element's position.
    pub has_shifted: bool,
}

/// The instances in one instance of the module.
#[derive(Default)]
struct Row {
    stored: BTreeSet<InstanceKey>,
    /// Those of which the plan destroys something, as things stand.
    destroyed: BTreeSet<InstanceKey>,
    declared: BTreeMap<InstanceKey, Name>,
    found: BTreeMap<InstanceKey, Name>,
}

/// `positional` is where an argument comes from the position itself, so that an element may look like another.
pub(super) fn positions(
    rekeying: &Rekeying<'_>,
    keying: &Keying,
    declared: &KeyMap,
    positional: Option<&Span>,
) -> Result<Positions, Diagnostics> {
    let Rekeying { bench, subjects, without_moves, .. } = rekeying;
    let family = |change: &Change| {
        let addr = &change.addr.instance;
        Some(subjects.iter().find(|it| it.slot(addr).is_some()).map(|it| it.with_key(addr, InstanceKey::None)))
    };
    let mut pairing = Pairing::by_family(&without_moves.engine, &without_moves.plan, family);
    pairing.solve(&bench.options.variables, &|block| key_arguments(block, keying))?;

    let mut rows = HashMap::<ModuleInstance, Row>::new();
    let slot_of = |change: &Change| {
        let addr = &change.addr.instance;
        if addr.resource.is_managed() { rekeying.slot(addr) } else { None }
    };
    for Slot { module, key } in
        without_moves.plan.changes.iter().filter(|it| it.action == Action::Delete).filter_map(slot_of)
    {
        rows.entry(module).or_default().stored.insert(key);
    }
    for Slot { module, key } in
        bench.baseline().plan.changes.iter().filter(|it| it.action.destroys()).filter_map(slot_of)
    {
        rows.entry(module).or_default().destroyed.insert(key);
    }
    for (slot, key) in declared {
        rows.entry(slot.module.clone()).or_default().declared.insert(slot.key.clone(), key.clone());
    }
    let unsure = |parent: &ModuleInstance, row: &Row, reason: &str| -> Diagnostic {
        let left = row.stored.iter().filter(|key| !row.found.contains_key(key));
        let lines = listed(left.map(|key| format!("{}{}{key}", parent.prefix(), subjects[0].name())));
        declined("Cannot tell which element each object was made from", format!("{reason}{lines}"))
            .at(subjects[0].span)
            .help("Put the list back as it was last applied, run this again and apply. Then edit the list.")
    };
    for pair in pairing.pairs() {
        let Some(Slot { module: parent, key: old }) = slot_of(pair.from) else { continue };
        let Some(Slot { key: InstanceKey::Str(new), .. }) = slot_of(pair.to) else { continue };
        let row = rows.entry(parent.clone()).or_default();
        let earlier = row.found.insert(old, new.clone());
        if earlier.is_some_and(|other| other != new) {
            return Err(unsure(&parent, row, "The objects at one position come from different elements.").into());
        }
    }

    let mut positions = Positions { keys: KeyMap::new(), removed: BTreeSet::new(), has_shifted: false };
    for (parent, mut row) in rows.into_iter().collect::<BTreeMap<_, _>>() {
        // One with no key at all is the first, as the plan takes it.
        let at = |key: &InstanceKey| row.declared.get(if key.is_none() { &InstanceKey::Int(0) } else { key });
        let is_in_place = row.found.iter().all(|(old, new)| at(old) == Some(new));
        let is_as_applied = row.stored.len() == row.declared.len() || !row.found.is_empty();
        if is_in_place && is_as_applied && row.destroyed.is_empty() {
            row.found = row.stored.iter().filter_map(|old| Some((old.clone(), at(old)?.clone()))).collect();
        }
        positions.has_shifted |= !is_in_place || !row.destroyed.is_empty();
        let left: Vec<_> = row.stored.iter().filter(|key| !row.found.contains_key(key)).collect();
        let taken: BTreeSet<_> = row.found.values().collect();
        if taken.len() < row.found.len() {
            return Err(unsure(&parent, &row, "The objects of one element are at different positions.").into());
        }
        // With an element that has no object too, one may be the other with an edit, unless it is lost in any case.
        let is_lost_anyway =
            positional.is_none() && !taken.is_empty() && left.iter().all(|key| row.destroyed.contains(key));
        if !left.is_empty() && taken.len() < row.declared.len() && !is_lost_anyway {
            return Err(unsure(
                &parent,
                &row,
                "The list has changed, and their arguments do not tell where these belong:",
            )
            .into());
        }
        positions.removed.extend(left.into_iter().map(|key| Slot { module: parent.clone(), key: key.clone() }));
        positions.keys.extend(row.found.into_iter().map(|(old, new)| (Slot { module: parent.clone(), key: old }, new)));
    }
    Ok(positions)
}

/// The arguments of a converted block that are made from its key.
fn key_arguments(block: &ResourceBlock, keying: &Keying) -> Vec<Name> {
    let arguments = block.body.as_native().into_iter().flat_map(|it| &it.attributes);
    let uses_key = |text: &str| keying.key_parts.iter().any(|part| text.contains(part));
    arguments.filter(|it| uses_key(it.value.span().text())).map(|it| it.name.clone()).collect()
}
