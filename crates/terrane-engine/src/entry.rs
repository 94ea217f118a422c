//! The engine's entry points.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use terrane_base::addr::BlockAddr;
use terrane_base::{Diagnostic, Diagnostics, Span};
use terrane_state::{Recorder, State};

use crate::graph::Graph;
use crate::planning::Goal;
use crate::walk::{Evaluation, Settings, Stage, UnknownKeys, Walk};
use crate::{Applied, Engine, ImportRequest, Inputs, Plan, PlanOptions, Planned};

impl Engine {
    pub fn validate(&self) -> Diagnostics {
        let mut diagnostics = Diagnostics::new();
        if let Some(graph) = Graph::build(&self.config, &*self.providers, &State::default(), &mut diagnostics) {
            diagnostics.extend(self.validate_graph(&graph));
        }
        diagnostics.tidy();
        diagnostics
    }

    /// Validates, then plans.
    pub fn plan(&self, state: &State, options: &PlanOptions) -> Planned {
        self.walk_towards(Goal::Plan(options.mode), state, options, None, |_, planned| planned)
    }

    /// The state with one more object in it, if there is no error.
    pub fn import(&self, state: &State, variables: &Inputs, request: &ImportRequest) -> (Option<State>, Diagnostics) {
        if let Err(error) = self.check_import(state, request) {
            return (None, error.into());
        }
        let options = PlanOptions { variables: variables.clone(), refresh: false, ..PlanOptions::default() };
        let Planned { plan, diagnostics } =
            self.walk_towards(Goal::Import(request), state, &options, None, |_, planned| planned);
        (Some(plan.prior_state).filter(|_| !plan.errored), diagnostics)
    }

    fn check_import(&self, state: &State, ImportRequest { addr, .. }: &ImportRequest) -> Result<(), Diagnostic> {
        let (resource, block) = (&addr.resource, addr.block());
        if !resource.is_managed() {
            return Err(Diagnostic::error("invalid-import", "Invalid import address")
                .detail(format!("{addr} is not a managed resource, and only those can be imported.")));
        }
        let Some(config) = self.config.resource(&block) else {
            let declared = self.config.resources().map(|(path, block)| format!("{}{}", path.prefix(), block.addr));
            return Err(Diagnostic::error("import-target-missing", "Configuration for import target does not exist")
                .detail(format!("The configuration does not declare {block}."))
                .suggest(&block.to_string(), declared)
                .help(format!(
                    "Add the block first: resource \"{}\" \"{}\" {{ ... }}",
                    resource.type_name, resource.name
                )));
        };
        match state.current(addr) {
            None => Ok(()),
            Some(_) => Err(Diagnostic::error("already-managed", "Resource already managed")
                .detail(format!("The state already has an object at {addr}."))
                .at(&config.span)
                .help(format!("To put another in its place, forget that one first:\n  terrane state rm '{addr}'"))),
        }
    }

    /// Plans, and hands `inspect` the values too, unless the configuration is invalid.
    pub fn inspect_plan<T>(
        &self,
        state: &State,
        options: &PlanOptions,
        inspect: impl FnOnce(Option<Evaluation<'_>>, Planned) -> T,
    ) -> T {
        self.walk_towards(Goal::Plan(options.mode), state, options, None, |planner, planned| {
            inspect(planner.map(|planner| Evaluation(planner.walk)), planned)
        })
    }

    /// Evaluates the configuration against the state, with no plan. A variable with no value is unknown. `inspect` is
    /// not called if the configuration is invalid.
    pub fn inspect_state<T>(
        &self,
        state: &State,
        variables: &Inputs,
        inspect: impl FnOnce(Evaluation<'_>, Diagnostics) -> T,
    ) -> Result<T, Diagnostics> {
        let options = PlanOptions { variables: variables.clone(), ..PlanOptions::default() };
        self.walk_towards(Goal::Look, state, &options, None, |planner, Planned { diagnostics, .. }| match planner {
            Some(planner) => Ok(inspect(Evaluation(planner.walk), diagnostics)),
            None => Err(diagnostics),
        })
    }

    /// Hands `inspect` an evaluation in which nothing has a value yet. It has the functions and the paths. Gives
    /// nothing if `diagnostics` holds an error once the references are checked.
    pub fn inspect_nothing<T>(
        &self,
        diagnostics: &mut Diagnostics,
        inspect: impl FnOnce(Evaluation<'_>, &mut Diagnostics) -> T,
    ) -> Option<T> {
        let (inputs, state, mut found) = (Inputs::new(), State::default(), Diagnostics::new());
        let graph = Graph::build(&self.config, &*self.providers, &state, &mut found);
        diagnostics.extend(found);
        if diagnostics.has_errors() {
            return None;
        }
        let settings = Settings {
            stage: Stage::Plan,
            unknown_keys: UnknownKeys::Refuse,
            inputs: &inputs,
            state: &state,
            timestamp: "",
            impure_unknown: false,
            conditions_warn: false,
        };
        Some(inspect(Evaluation(&Walk::new(self, &graph?, settings)), diagnostics))
    }

    /// Applies a plan as a run's only round. `inspect` sees the values at its end, unless the plan is refused.
    pub fn inspect_apply(
        &self,
        plan: &Plan,
        variables: &Inputs,
        recorder: &dyn Recorder,
        mut inspect: impl FnMut(Evaluation<'_>),
    ) -> Applied {
        self.apply(plan, variables, &Arc::default(), recorder, &mut |walk| inspect(Evaluation(walk)))
    }

    /// Every reference in a resource block that is part of a loop, one to the block itself included.
    pub fn looped_references(&self) -> Result<Vec<Span>, Diagnostics> {
        Graph::looped_references(&self.config, &*self.providers)
    }

    /// Every resource block, with the nearest resource blocks that it depends on.
    pub fn dependencies(&self) -> Result<BTreeMap<BlockAddr, Vec<BlockAddr>>, Diagnostics> {
        let mut diagnostics = Diagnostics::new();
        let graph =
            Graph::build(&self.config, &*self.providers, &State::default(), &mut diagnostics).ok_or(diagnostics)?;
        let mut nearest = vec![BTreeSet::new(); graph.nodes.len()];
        for &node in &graph.sorted {
            let through = |to| {
                graph.resource(to).map_or_else(|| nearest[to].clone(), |resource| BTreeSet::from([&resource.addr]))
            };
            nearest[node] = graph.awaited(node).flat_map(through).collect();
        }
        Ok(graph
            .resources()
            .map(|(node, it)| (it.addr.clone(), nearest[node].iter().copied().cloned().collect()))
            .collect())
    }
}
