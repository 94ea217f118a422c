//! Which runs of a file wait for which.

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::Name;
use terrane_config::{Override, TestFile, TestRun};
use terrane_eval::references;
use terrane_syntax::Expr;

use terrane_engine::dag::{Dag, Position};
use terrane_engine::decode::expressions;

/// A run that is not `parallel` waits for all before it, and all after it wait for it. One that is waits besides for
/// the run before it on the same state, and for those whose outputs it or its file refers to.
pub(crate) fn of(file: &TestFile) -> Dag<Position> {
    let named_by_file: FxHashSet<_> = runs_in(&file_exprs(file)).collect();
    let mut edges = Vec::new();
    let mut by_name = FxHashMap::default();
    let mut by_state = FxHashMap::default();
    // What every later run waits for.
    let mut awaited = Vec::new();
    // The last run that is not parallel. The next such run waits for all from there on.
    let mut barrier = 0;
    for (position, run) in file.runs.iter().enumerate() {
        let same_state = by_state.insert(&run.state_key, position);
        if run.parallel {
            let named = runs_in(&run_exprs(run)).filter_map(|name| by_name.get(&name).copied()).collect::<Vec<_>>();
            edges.extend(awaited.iter().copied().chain(same_state).chain(named).map(|first| (first, position)));
            if named_by_file.contains(&run.name) {
                awaited.push(position);
            }
        } else {
            edges.extend((barrier..position).map(|first| (first, position)));
            awaited = vec![position];
            barrier = position;
        }
        by_name.insert(run.name.clone(), position);
    }
    Dag::of_positions(file.runs.len(), edges.into_iter())
}

fn runs_in(exprs: &[Expr]) -> impl Iterator<Item = Name> {
    let used = exprs.iter().flat_map(|expr| references(expr).traversals).filter(|used| &*used.root == "run");
    used.filter_map(|used| used.steps.first().and_then(crate::names::name_in).cloned())
}

fn run_exprs(run: &TestRun) -> Vec<Expr> {
    let asserts = run.asserts.iter().flat_map(|assert| [&assert.condition, &assert.error_message]);
    run.variables.values().map(|it| &it.value).chain(asserts).chain(values_of(&run.overrides)).cloned().collect()
}

fn file_exprs(file: &TestFile) -> Vec<Expr> {
    let mocks = file.providers.values().filter_map(|provider| provider.mock.as_ref());
    let mocked =
        mocks.flat_map(|it| it.types.values().filter_map(|it| it.expr.as_ref()).chain(values_of(&it.overrides)));
    let variables = file.variables.values().map(|variable| &variable.value);
    let mut exprs: Vec<_> = variables.chain(values_of(&file.overrides)).chain(mocked).cloned().collect();
    for provider in file.providers.values() {
        exprs.extend(provider.block.for_each.clone());
        exprs.extend(expressions(&provider.block.body));
    }
    exprs
}

fn values_of(overrides: &[Override]) -> impl Iterator<Item = &Expr> {
    overrides.iter().filter_map(|block| block.values.expr.as_ref())
}
