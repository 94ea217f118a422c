//! Whether a quoted key with a `*` in `-target`, `-exclude` or `-replace` is a wildcard.
//!
//! It is not if an instance has that very key, in the state or in the configuration. Only a walk knows the configured
//! keys, so one is made first, in silence, if the state does not settle it. A key that is still tentative after that
//! matches as a wildcard, and the next round asks again.

use std::borrow::Cow;
use std::sync::Arc;

use terrane_base::Diagnostics;
use terrane_base::addr::{InstanceAddr, InstanceKey, Pattern, Selector};
use terrane_state::State;

use super::{PlanOptions, Task, inspect, state_after_moves};
use crate::Engine;
use crate::walk::{Purpose, Walk, keys};

pub(crate) fn settle<'a>(engine: &Engine, task: Task<'a>) -> Cow<'a, PlanOptions> {
    let is_tentative = |options: &PlanOptions| patterns(options).any(Pattern::is_tentative);
    if !is_tentative(task.options) {
        return Cow::Borrowed(task.options);
    }
    let mut options = task.options.clone();
    if options.classic {
        change_patterns(&mut options, |pattern| *pattern = pattern.narrowest());
        return Cow::Owned(options);
    }
    let stored = [starred(task.state), starred(&state_after_moves(engine, task))].concat();
    change_patterns(&mut options, |pattern| stored.iter().for_each(|addr| pattern.notice(addr)));
    if is_tentative(&options) {
        let quiet = Engine { events: Arc::new(()), ..engine.clone() };
        // A destroy works out no keys, and has no change that could alter them.
        let purpose = if task.purpose == Purpose::PlanDestroy { Purpose::Look } else { task.purpose };
        let probe = probe(&options, purpose);
        inspect(&quiet, Task { purpose, ..Task::plan(task.state, &probe) }, |walk, _| {
            if let Ok(walk) = walk {
                change_patterns(&mut options, |pattern| notice_configured(walk, pattern));
            }
        });
    }
    Cow::Owned(options)
}

/// The selectors, with the keys that the state has taken as they stand.
pub(super) fn stored_in(state: &State, selectors: &[Selector]) -> Vec<Selector> {
    let mut selectors = selectors.to_vec();
    if selectors.iter().filter_map(Selector::pattern).any(Pattern::is_tentative) {
        let stored = starred(state);
        change_selectors(&mut selectors, |pattern| stored.iter().for_each(|addr| pattern.notice(addr)));
    }
    selectors
}

/// Options for a walk that learns the keys in question. It reaches nothing that either reading would leave out.
fn probe(options: &PlanOptions, purpose: Purpose) -> PlanOptions {
    let mut probe = PlanOptions { replace: Vec::new(), replace_matching: Vec::new(), ..options.clone() };
    if purpose == Purpose::Look {
        return PlanOptions { variables: probe.variables, ..PlanOptions::default() };
    }
    if probe.targets.is_empty() && probe.excludes.is_empty() {
        probe.targets = options.replace_matching.iter().cloned().map(Selector::Pattern).collect();
    }
    change_selectors(&mut probe.targets, |pattern| *pattern = pattern.narrowest());
    change_selectors(&mut probe.excludes, |pattern| *pattern = pattern.widest());
    probe
}

fn notice_configured(walk: &Walk<'_>, pattern: &mut Pattern) {
    if !pattern.is_tentative() {
        return;
    }
    for module in walk.graph.modules.indices() {
        walk.each_frame(module).for_each(|(_, frame)| pattern.notice_module(&frame.addr));
    }
    for resource in walk.graph.resources() {
        if !pattern.touches(&resource.addr) {
            continue;
        }
        for (id, frame) in walk.each_frame(resource.module) {
            let Ok(keys) = keys::expand(walk, resource.node, id, &mut Diagnostics::new()) else { continue };
            (0..keys.len()).for_each(|position| pattern.notice(&resource.instance(&frame.addr, keys.key(position))));
        }
    }
}

/// The stored instances with a `*` in some key.
fn starred(state: &State) -> Vec<InstanceAddr> {
    let has_star = |key: &InstanceKey| matches!(key, InstanceKey::Str(text) if text.contains('*'));
    let all = state.instances().map(|(addr, _)| addr);
    all.filter(|addr| has_star(&addr.key) || addr.module.steps().iter().any(|step| has_star(&step.key))).collect()
}

fn patterns(options: &PlanOptions) -> impl Iterator<Item = &Pattern> {
    options.targets.iter().chain(&options.excludes).filter_map(Selector::pattern).chain(&options.replace_matching)
}

fn change_patterns(options: &mut PlanOptions, change: impl Fn(&mut Pattern)) {
    change_selectors(&mut options.targets, &change);
    change_selectors(&mut options.excludes, &change);
    for mut pattern in std::mem::take(&mut options.replace_matching) {
        change(&mut pattern);
        options.add_replacement(pattern.into());
    }
}

fn change_selectors(selectors: &mut [Selector], change: impl Fn(&mut Pattern)) {
    for selector in selectors {
        if let Selector::Pattern(pattern) = selector {
            change(pattern);
            *selector = pattern.clone().into();
        }
    }
}
