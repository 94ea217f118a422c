//! The warning that a plan destroys or replaces objects only because their address or position changed.

use std::collections::{BTreeMap, HashMap};

use terrane_base::addr::{InstanceAddr, InstanceKey, ModulePath};
use terrane_base::{Diagnostic, Diagnostics, Span};
use terrane_config::Config;
use terrane_engine::{Action, Change, Engine, Inputs, Mode, Plan, Reason};

use super::listed;
use super::pairing::{Pair, Pairing};

/// It names addresses and never a value. A plan that destroys nothing costs one look at each action.
pub fn needless_destroys(engine: &Engine, plan: &Plan, variables: &Inputs) -> Diagnostics {
    if plan.mode != Mode::Normal || !plan.changes.iter().any(is_lost) {
        return Diagnostics::new();
    }
    let mut types = HashMap::<_, (bool, bool, usize)>::new();
    for change in plan.changes.iter().filter(|it| it.action != Action::NoOp) {
        let (loses, gains, count) = types.entry(&change.addr.instance.resource.type_name).or_default();
        (*loses, *gains) = (*loses || is_lost(change), *gains || !change.after.is_null());
        *count += 1;
    }
    // A pair takes two changes of one type, one that loses an object and one that asks for one.
    let is_at_stake = |it: &Change| matches!(types.get(&it.addr.instance.resource.type_name), Some((true, true, 2..)));
    let mut pairing = Pairing::new(engine, plan, |change| is_at_stake(change).then_some(()));
    pairing.glance(variables);
    let (mut shifted, mut renamed) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for pair in pairing.pairs().into_iter().filter(|pair| is_lost(pair.from)) {
        match counted_owner(&engine.config, &pair) {
            Some(owner) => shifted.entry(owner).or_default().push(pair),
            None => renamed.push(pair),
        }
    }
    // Stored dependencies are transitive, so the block that the others follow has the fewest, and comes first.
    let depth = |pair: &Pair<'_>| plan.prior_state.object(&pair.from.addr).map(|it| it.dependencies.len());
    let mut shifted: Vec<_> = shifted.into_iter().collect();
    shifted.sort_by_cached_key(|(_, pairs)| pairs.iter().map(depth).min());
    let mut warnings: Diagnostics = shifted.iter().map(|((owner, span), pairs)| shift(owner, pairs).at(span)).collect();
    if let Some(first) = renamed.first() {
        let needs_state = renamed.iter().any(|it| it.from.action != Action::Delete || it.to.action != Action::Create);
        let flag = if needs_state { " -in-state" } else { "" };
        warnings.push(
            Diagnostic::warning("only-moved", "Objects would be destroyed only because their address changed")
                .detail(format!("The plan makes the same objects again at other addresses:{}", lines(&renamed)))
                .or_at(engine.config.resource(&first.to.addr.instance.block()).map(|block| &block.span))
                .help(format!("To keep them, and what depends on them:\n  terrane fix moves{flag}")),
        );
    }
    warnings
}

/// Whether it destroys an object that nobody asked to have replaced.
fn is_lost(change: &Change) -> bool {
    let is_unasked = change.action.is_replace() && change.reason == Some(Reason::ReplaceBecauseCannotUpdate);
    is_unasked || (change.action == Action::Delete && change.addr.deposed.is_none())
}

fn shift(owner: &str, pairs: &[Pair<'_>]) -> Diagnostic {
    Diagnostic::warning("only-shifted", "Objects would be destroyed only because their position changed")
        .detail(format!(
            "The instances of {owner} are told apart by position, and the list that they come from has shifted:{}",
            lines(pairs)
        ))
        .about(owner)
        .help(format!("To key them by what they are, and keep them:\n  terrane fix for-each {owner}"))
}

fn lines(pairs: &[Pair<'_>]) -> String {
    listed(pairs.iter().map(|it| format!("{} is now wanted at {}", it.from.addr, it.to.addr)))
}

/// The counted block or module call within which the object changed its position, if that is all that happened.
pub(super) fn counted_owner<'c>(config: &'c Config, pair: &Pair<'_>) -> Option<(String, &'c Span)> {
    let (from, to): (&InstanceAddr, _) = (&pair.from.addr.instance, &pair.to.addr.instance);
    let block = Some(to.block()).filter(|block| *block == from.block())?;
    let is_shift =
        |old: &InstanceKey, new: &InstanceKey| matches!((old, new), (InstanceKey::Int(_), InstanceKey::Int(_)));
    let steps = from.module.steps().iter().zip(to.module.steps()).enumerate();
    match steps.into_iter().find(|(_, (old, new))| old != new) {
        Some((depth, (old, new))) => {
            let path: ModulePath = block.module.calls()[..=depth].iter().cloned().collect();
            is_shift(&old.key, &new.key).then_some((path.to_string(), &config.call(&path)?.span))
        }
        None => is_shift(&from.key, &to.key).then_some((block.to_string(), &config.resource(&block)?.span)),
    }
}
