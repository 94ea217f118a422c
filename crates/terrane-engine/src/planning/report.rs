//! Gathering a finished walk into a plan, and what can be said only of the whole.

use std::sync::OnceLock;

use terrane_base::Diagnostic;
use terrane_state::State;
use terrane_value::{Type, Value};

use super::{Goal, Planner};
use crate::applying::Order;
use crate::{Action, Cause, Change, Deferred, Mode, Plan};

impl Planner<'_, '_> {
    /// `stored` is the state before the moves.
    pub(super) fn report(&self, plan: &mut Plan, stored: &State) {
        let (walk, graph) = (self.walk, self.walk.graph);
        plan.prior_state = self.state.clone();
        plan.owed_replacements = self.state.notes.owed_replacements.clone();
        for (node, resource) in graph.resources() {
            let Some(block) = self.blocks[node].get() else { continue };
            plan.drift.extend(block.drift.iter().cloned());
            for (addr, update) in &block.updates {
                plan.state_changed |= addr.instance.resource.is_managed();
                match update {
                    Some((object, provider)) => plan.prior_state.set_object(addr, object.clone(), provider),
                    None => _ = plan.prior_state.remove_object(addr),
                }
            }
            if let (Some(instances), Some(deferral), Some(provider)) =
                (&block.deferred, walk.deferral(node), graph.provider(resource.provider))
            {
                let (block, provider) = (resource.addr.clone(), provider.addr.clone());
                plan.deferred.push(Deferred {
                    block,
                    provider,
                    cause: deferral.cause.clone(),
                    instances: instances.clone(),
                });
            }
        }
        let mut changes: Vec<&Change> =
            self.blocks.iter().filter_map(OnceLock::get).flat_map(|block| &block.changes).map(|it| &**it).collect();
        changes.sort_by(|a, b| a.addr.cmp(&b.addr));
        plan.changes = changes.into_iter().cloned().collect();
        self.drop_stale_data(plan);
        plan.changes.sort_by(|a, b| a.addr.cmp(&b.addr));
        plan.drift.sort_by(|a, b| a.addr.cmp(&b.addr));
        plan.deferred.sort_by(|a, b| a.block.cmp(&b.block));
        plan.opened = walk.leases.opened();
        plan.state_changed |= self.moves.all().next().is_some();
        let known =
            (0..graph.modules.len()).filter_map(|module| walk.frames(module)).filter(|frames| frames.are_known());
        plan.modules = known.flat_map(|frames| &frames.all).map(|frame| frame.addr.clone()).collect();
        plan.checks = walk.checks.results(graph, if plan.round.skips_settled { &stored.check_results } else { &[] });
        self.plan_outputs(plan);
        self.keep_module_outputs(plan);
        walk.report(walk.interruption().into_iter().collect::<terrane_base::Diagnostics>());
        self.warn_of_twins(plan);
        walk.observe(|observer| observer.plan_ended(walk, plan));
        if !matches!(self.goal, Goal::Plan(_)) {
            return;
        }

        walk.report(self.moves.check_sources(self));
        if walk.has_errors() {
            return;
        }
        if !plan.deferred.is_empty() {
            self.protect_deferred(plan);
            self.require_progress(plan);
            plan.round.stalled = self.continuation.stalled(plan);
        }
        if self.options.exported || !plan.drift.is_empty() {
            plan.relevant_attributes = super::relevant::relevant_attributes(graph, plan);
        }
        self.check_targets(plan);
        self.check_replacements(plan);
        self.warn_of_repeats();
        self.warn_of_forgetting(plan);
        self.warn_of_skipped_provisioners(plan);
        self.check_connections(plan);
        if self.options.refresh && plan.is_complete() && !plan.round.skips_settled {
            // The refresh has found out what became of every update and destroy.
            plan.prior_state.notes.in_doubt.retain(|_, intent| intent.action == terrane_state::Action::Create);
        }
        // Without destroys the order is the graph's own, which has no cycle.
        if plan.changes.iter().any(Change::destroys_now)
            && let Err(error) = Order::new(graph, plan)
        {
            walk.report(error);
        }
    }

    /// Data sources leave the state with no call: at once if their block is gone, and with the rest in a destroy.
    fn drop_stale_data(&self, plan: &mut Plan) {
        for (addr, _) in self.state.resources().filter(|(addr, _)| !addr.resource.is_managed()) {
            let has_block = self.walk.graph.blocks.contains_key(&addr.block());
            for instance in self
                .state
                .resource(addr)
                .into_iter()
                .flat_map(|it| it.instances.keys())
                .map(|key| addr.instance(key.clone()))
            {
                if self.doomed.contains(&instance)
                    && let Some(provider) = self.state.provider(&instance)
                {
                    let null = Value::null(Type::Dynamic);
                    plan.changes.push(Change::new(instance.current(), provider, Action::Delete, null.clone(), null));
                } else if !has_block
                    && matches!(self.goal, Goal::Plan(Mode::Normal | Mode::RefreshOnly))
                    && self.selection.has_stray(&instance)
                {
                    plan.prior_state.remove_instance(&instance);
                }
            }
        }
    }

    fn require_progress(&self, plan: &Plan) {
        let acts = plan
            .changes
            .iter()
            .any(|change| change.action != Action::NoOp && !(change.action == Action::Delete && change.is_held()));
        if acts || self.continuation.settles_any(plan) {
            return;
        }
        let first = plan
            .deferred
            .iter()
            .find(|deferred| !matches!(deferred.cause, Cause::Upstream { .. }))
            .unwrap_or(&plan.deferred[0]);
        let why = match &first.cause {
            Cause::Unknown { argument, at, waits_for, .. } if waits_for.is_empty() => {
                format!("the `{argument}` at {at} is still not known")
            }
            Cause::Unknown { argument, at, waits_for, .. } => {
                format!("the `{argument}` at {at} still waits for {}", waits_for.join(", "))
            }
            Cause::Provider { error, .. } => {
                format!("its provider still fails with a configuration that is not known ({error})")
            }
            Cause::Upstream { on } | Cause::Sharing { with: on, .. } => format!("it waits for {on}"),
            Cause::Move { from, at } => format!("the move into it ({at}) waits for the keys of {from}"),
        };
        let span = self.walk.graph.resource(self.walk.graph.blocks[&first.block]).and_then(|resource| resource.span());
        let error = Diagnostic::error("no-progress", "No round can make progress")
            .detail(format!(
                "{} is deferred because {why}, and this round changes nothing that could help.",
                first.block
            ))
            .help(format!(
                "Make that value known at plan time. To see where it comes from:\n  terrane why {}",
                first.block
            ));
        self.walk.report(error.or_at(span));
    }
}
