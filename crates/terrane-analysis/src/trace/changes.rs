//! Why a plan does what it does with an object.

use terrane_base::addr::{InstanceAddr, InstanceKey, ModuleInstance, ObjectAddr};
use terrane_base::{Diagnostics, Span};
use terrane_value::Value;

use super::arguments::arguments;
use super::focus::{Step, path_of, pick, spell};
use super::values::Instance;
use super::{Hop, HopKind, Interest, Tracer, Visit, differs, quietly};
use terrane_engine::decode::{decode_body, span_of};
use terrane_engine::graph::ROOT;
use terrane_engine::parts::smallest_differences;
use terrane_engine::{Action, Change, Mode, Reason};

/// A longer value is left for the plan to show.
const LONGEST_VALUE: usize = 60;

impl<'a> Tracer<'a> {
    pub(super) fn planned_change(&mut self, addr: &ObjectAddr) {
        let Some(change) = self.plan().and_then(|plan| plan.change(addr)) else { return };
        let is_new = self.seen.insert(Visit::Change(addr.clone()));
        if is_new {
            self.change(change);
        }
    }

    fn change(&mut self, change: &Change) {
        let (graph, addr) = (self.walk.graph, &change.addr.instance);
        let resource = graph.blocks.get(&addr.block()).and_then(|&node| graph.resource(node));
        let drift = self.plan().and_then(|plan| plan.drift_of(&change.addr));
        let is_destroy = self.plan().is_some_and(|plan| plan.request.mode == Mode::Destroy);
        let mut statement = headline(change, drift, is_destroy);
        if let Some(from) = &change.moved_from {
            statement += &format!(" (it has moved from {from})");
        } else if change.importing.is_some() {
            statement += " (it is being imported)";
        }
        self.hop(Hop::new(HopKind::Action, &change.addr, statement, resource.and_then(|it| it.span())), |this| {
            match (change.action, change.reason, this.declared(addr)) {
                _ if is_destroy || change.addr.deposed.is_some() => {}
                (Action::Read, Some(Reason::ReadBecauseCheckNested), _) => {}
                (Action::Read, _, Some(it)) => this.delay(&it),
                (Action::Create, ..) if drift.is_none() => this.arrival(addr),
                (Action::Delete, Some(Reason::ReplaceByRequest | Reason::DeleteBecauseWrongRepetition), _) => {}
                (Action::Delete, ..) => this.departure(addr),
                (_, Some(Reason::ReplaceByTriggers), Some(it)) => this.triggers(&it),
                (Action::Update, _, Some(it)) | (_, Some(Reason::ReplaceBecauseCannotUpdate), Some(it)) => {
                    this.edits(&it, change)
                }
                _ => {}
            }
            for holder in &change.held_by {
                let hop = Hop::new(
                    HopKind::Dependency,
                    holder,
                    format!("depends on {addr} in the state, which holds the destroy"),
                    None,
                );
                this.hop(hop, |this| {
                    match graph.blocks.get(holder).filter(|&&node| this.walk.deferral(node).is_some()) {
                        Some(&node) => this.deferred(node),
                        None => {
                            let mut changes = this.plan().into_iter().flat_map(|plan| &plan.changes);
                            changes
                                .find(|it| it.is_held() && it.addr.instance.block() == *holder)
                                .into_iter()
                                .for_each(|it| this.planned_change(&it.addr));
                        }
                    }
                });
            }
        });
    }

    fn declared(&self, addr: &InstanceAddr) -> Option<Instance<'a>> {
        let graph = self.walk.graph;
        let node = *graph.blocks.get(&addr.block())?;
        self.instance(node, self.walk.frames(graph.nodes[node].module)?.find(&addr.module)?, addr.key.clone())
    }

    /// A new key is worth following if the block or module call has other instances already.
    fn arrival(&mut self, addr: &InstanceAddr) {
        let Some(state) = self.plan().map(|plan| &plan.prior_state) else { return };
        if state.resource(&addr.resource_addr()).is_some() {
            return self.declared(addr).into_iter().for_each(|it| self.membership(it.node, it.site.frame, &addr.key));
        }
        let is_stored = |module: &ModuleInstance| state.resources().any(|(stored, _)| module.contains(&stored.module));
        if state.resources().any(|(stored, _)| stored.block() == addr.block()) {
            self.module_membership(&addr.module, |module| !is_stored(module));
        }
    }

    fn departure(&mut self, addr: &InstanceAddr) {
        let (walk, graph) = (self.walk, self.walk.graph);
        match self.declared(addr) {
            Some(it) => self.membership(it.node, it.site.frame, &addr.key),
            None => self.module_membership(&addr.module, |module| {
                graph
                    .module_ids
                    .get(&module.path())
                    .and_then(|&id| walk.frames(id))
                    .is_some_and(|frames| frames.find(module).is_none())
            }),
        }
    }

    /// Follows the keys of the outermost module call on the way to `module` whose instance is at issue.
    fn module_membership(&mut self, module: &ModuleInstance, is_at_issue: impl Fn(&ModuleInstance) -> bool) {
        let graph = self.walk.graph;
        let (mut outer, mut outer_id) = (ModuleInstance::root(), ROOT);
        for step in module.steps() {
            let inner = outer.child(&step.call, step.key.clone());
            let Some(&id) = graph.module_ids.get(&inner.path()) else { return };
            if is_at_issue(&inner) {
                let frame = self.walk.frames(outer_id).and_then(|frames| frames.find(&outer));
                return frame.into_iter().for_each(|frame| self.membership(graph.modules[id].entry, frame, &step.key));
            }
            (outer, outer_id) = (inner, id);
        }
    }

    fn triggers(&mut self, it: &Instance<'a>) {
        let Some(plan) = self.plan() else { return };
        let fired = self.adds(|this| {
            for trigger in &it.block.lifecycle.replace_triggered_by {
                let step = |key| Step::of_key(quietly(this.at(&it.site), key));
                let selector = trigger.key.as_ref().map_or(Step::Each, step);
                let focus =
                    trigger.attribute.iter().map(|it| it.attribute().cloned().map(Step::Name).or(it.index().map(step)));
                let focus: Vec<_> = focus.map_while(|step| step).collect();
                let fires = |change: &&Change| {
                    let watched = &change.addr.instance;
                    (change.action == Action::Update || change.action.is_replace())
                        && (&watched.module, &watched.resource) == (&it.addr.module, &trigger.resource)
                        && selector.admits(&watched.key)
                        && (focus.is_empty() || changes_at(change, &focus))
                };
                if let Some(change) = plan.changes.iter().find(fires) {
                    let statement = format!("has replace_triggered_by {}", spell(&change.addr, &focus));
                    let hop = Hop::new(HopKind::Dependency, &it.addr, statement, Some(trigger.expr.span()));
                    this.hop(hop, |this| this.planned_change(&change.addr));
                }
            }
        });
        if !fired {
            let statement = "is owed this replacement: its trigger fired in an earlier round, while it was deferred";
            self.leaf(Hop::new(HopKind::Dependency, &it.addr, statement, it.block.lifecycle.span.as_ref()));
        }
    }

    /// The arguments behind an update, or those that force a replacement.
    fn edits(&mut self, it: &Instance<'a>, change: &Change) {
        let mut foci = changed_parts(&change.before, &change.after);
        let overlaps = |focus: &[Step], path: &terrane_value::Path| {
            focus.iter().zip(path.iter()).all(|(a, b)| *a == Step::from(b))
        };
        let forces = change.action.is_replace();
        foci.retain(|focus| !forces || change.replace_paths.iter().any(|path| overlaps(focus, path)));
        // What the provider computes anew follows from the other changes, if there are any.
        let is_computed = |focus: &Vec<Step>| {
            it.resource.schema.block.attribute_at(&path_of(focus)).is_some_and(|attribute| attribute.computed)
                && !is_set(it, focus)
        };
        if !foci.iter().all(is_computed) {
            foci.retain(|focus| !is_computed(focus));
        }
        if foci.is_empty() {
            let statement = if forces {
                "is replaced at its provider's request"
            } else {
                "keeps its values: only which of them are sensitive changes"
            };
            self.leaf(Hop::new(HopKind::Computed, &it.addr, statement, Some(&it.block.span)));
        }
        foci.iter().for_each(|focus| self.argument(it, change, focus, forces));
    }

    fn argument(&mut self, it: &Instance<'a>, change: &Change, focus: &[Step], forces: bool) {
        let (name, schema) = (spell(&it.addr, focus), &it.resource.schema.block);
        let span = span_of(&it.block.body, schema, &path_of(focus)).unwrap_or_else(|| it.block.span.clone());
        let statement =
            format!("changes{}{}", transition(change, focus), if forces { ", which forces a replacement" } else { "" });
        self.hop(Hop::new(HopKind::Argument, &name, statement, Some(&span)), |this| {
            let drift = this.drift(&change.addr, focus, change, &span);
            let stored = pick(&drift.unwrap_or(change).before, focus);
            if drift.is_some() && !differs(stored.as_ref(), pick(&change.after, focus).as_ref()) {
                return;
            } else if !is_set(it, focus) {
                let statement = "is not set: it was taken out of the configuration, or its provider changes it";
                return this.leaf(Hop::new(HopKind::Input, &name, statement, Some(&span)));
            }
            let has_upstream = this.adds(|this| this.follow_arguments(&name, it, focus, &Interest::Changed));
            // If the objects as they were stored do not give the stored value, more than those has changed.
            let earlier = this
                .at_earlier(&it.site)
                .and_then(|at| pick(&decode_body(&it.block.body, schema, &at, &mut Diagnostics::new()), focus));
            let is_edited = earlier
                .is_some_and(|it| it.is_known() && it.ty().is_primitive() && differs(stored.as_ref(), Some(&it)));
            if (is_edited || !has_upstream)
                && !this.adds(|this| this.follow_arguments(&name, it, focus, &Interest::Given))
            {
                this.leaf(Hop::new(
                    HopKind::Input,
                    &name,
                    "is written differently from what the state holds",
                    Some(&span),
                ));
            }
        });
    }

    /// Adds a hop if the refresh found the part in focus changed. `planned` may know of further secrets in it.
    fn drift(&mut self, addr: &ObjectAddr, focus: &[Step], planned: &Change, span: &Span) -> Option<&'a Change> {
        let drift = self.plan()?.drift_of(addr).filter(|drift| changes_at(drift, focus))?;
        let values = if is_secret(planned, focus) { String::new() } else { transition(drift, focus) };
        self.leaf(Hop::new(
            HopKind::Drift,
            spell(addr, focus),
            format!("was changed outside terrane{values}"),
            Some(span),
        ));
        Some(drift)
    }

    /// Why what an instance gives to its users differs from what it gave before.
    pub(super) fn changed_attribute(&mut self, it: &Instance<'a>, focus: &[Step]) {
        let addr = it.addr.current();
        let Some(change) = self.plan().and_then(|plan| plan.change(&addr)) else {
            let hop = Hop::new(
                HopKind::Drift,
                &it.addr,
                "gives a result that differs from the stored one",
                Some(&it.block.span),
            );
            return self.hop(hop, |this| {
                this.follow_arguments(&format_args!("an argument of {}", it.addr), it, &[], &Interest::Changed)
            });
        };
        let focus = outside_secrets(change, focus);
        match change.action {
            Action::Create | Action::Read => self.planned_change(&addr),
            _ if !changes_at(change, focus) => _ = self.drift(&addr, focus, change, &it.block.span),
            _ if !focus.is_empty() && is_set(it, focus) => self.argument(it, change, focus, false),
            _ => self.planned_change(&addr),
        }
    }
}

fn headline(change: &Change, drift: Option<&Change>, is_destroy: bool) -> String {
    let action = match change.action {
        Action::NoOp if change.after.is_null() => "is gone already, and leaves the state",
        Action::NoOp if drift.is_some_and(|it| it.action == Action::Update) => {
            "is unchanged: it has drifted, but in nothing that the configuration manages"
        }
        Action::NoOp => "is unchanged: it matches its configuration",
        Action::Create => "will be created",
        Action::Read => "will be read during the apply",
        Action::Update => "will be updated in place",
        Action::DeleteThenCreate | Action::CreateThenDelete => "will be replaced",
        Action::Delete if change.is_held() => "will be destroyed in a later round",
        Action::Delete => "will be destroyed",
        Action::Forget => "will be forgotten",
    };
    let key = &change.addr.instance.key;
    let cause = match (change.action, change.reason) {
        (Action::Create, _) if drift.is_some_and(|it| it.action == Action::Delete) => "it was deleted outside terrane",
        (Action::Create, _) => "it is not in the state",
        (Action::Forget, _) => "a removed block says not to destroy it",
        (Action::Delete, _) if is_destroy => "this is a plan to destroy",
        (Action::Delete, _) if change.addr.deposed.is_some() => "a replacement set it aside, and did not finish",
        (_, Some(Reason::ReplaceBecauseTainted)) => "it is tainted, by a create that failed or by the taint command",
        (_, Some(Reason::ReplaceByRequest)) => "-replace asked for it",
        (_, Some(Reason::DeleteBecauseNoResourceConfig)) => "its block is not in the configuration",
        (_, Some(Reason::DeleteBecauseNoMoveTarget)) => "it was moved to an address that is not in the configuration",
        (_, Some(Reason::DeleteBecauseNoModule)) => "its module has no such instance now",
        (_, Some(Reason::DeleteBecauseCountIndex)) => "its index is past the count",
        (_, Some(Reason::DeleteBecauseEachKey)) => "its key is not in the for_each",
        (_, Some(Reason::DeleteBecauseEnabledFalse)) => "it is not enabled",
        (_, Some(Reason::DeleteBecauseWrongRepetition)) => match key {
            InstanceKey::None => "it has no key, and its block now gives keys; `terrane fix moves` can keep it",
            InstanceKey::Int(_) => "its block no longer has count; `terrane fix moves` can keep it",
            InstanceKey::Str(_) => "its block no longer has for_each; `terrane fix moves` can keep it",
        },
        (_, Some(Reason::ReadBecauseCheckNested)) => "it is inside a check block",
        _ => return action.to_owned(),
    };
    format!("{action}, since {cause}")
}

fn is_set(it: &Instance<'_>, focus: &[Step]) -> bool {
    !arguments(&it.block.body, &it.resource.schema.block, focus).is_empty()
}

fn changes_at(change: &Change, focus: &[Step]) -> bool {
    differs(pick(&change.before, focus).as_ref(), pick(&change.after, focus).as_ref())
}

/// As much of the focus as does not lead into a secret.
fn outside_secrets<'f>(change: &Change, focus: &'f [Step]) -> &'f [Step] {
    let is_marked = |length: &usize| {
        [&change.before, &change.after]
            .iter()
            .any(|it| pick(it, &focus[..*length]).is_some_and(|it| !it.marks().is_empty()))
    };
    &focus[..(0..focus.len()).find(is_marked).unwrap_or(focus.len())]
}

/// Whether either side is secret there. A part that one side lacks is secret if what would hold it is.
fn is_secret(change: &Change, focus: &[Step]) -> bool {
    let focus = outside_secrets(change, focus);
    [&change.before, &change.after].iter().any(|side| pick(side, focus).is_some_and(|part| part.has_marks()))
}

/// ` from A to B`, if both can be shown.
fn transition(change: &Change, focus: &[Step]) -> String {
    if is_secret(change, focus) {
        " (sensitive value)".to_owned()
    } else {
        from_to(pick(&change.before, focus), pick(&change.after, focus))
    }
}

pub(super) fn from_to(before: Option<Value>, after: Option<Value>) -> String {
    let [before, after] = [before, after].map(|side| side.map_or("null".to_owned(), |value| value.to_string()));
    if before.len().max(after.len()) > LONGEST_VALUE { String::new() } else { format!(" from {before} to {after}") }
}

/// The focus of each of the smallest parts that differ.
pub(super) fn changed_parts(before: &Value, after: &Value) -> Vec<Vec<Step>> {
    smallest_differences(before, after).iter().map(|path| path.iter().map(Step::from).collect()).collect()
}
