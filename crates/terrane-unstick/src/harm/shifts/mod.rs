//! Keeping the objects of a `count` that only changed position.
//!
//! With `["a", "b", "c"]` edited to `["a", "c"]`, the first plan turns `b` at `[1]` into a new `c`, and destroys the
//! real `c` at `[2]`. Pairing finds that the object at `[2]` is the one wanted at `[1]`. It moves there, `b` is
//! *displaced* to the place that `c` left, and a second plan destroys `b` alone. Dependents pair in the same way, in
//! that plan or the next.
//!
//! A *row* is the instances of one counted block or module call. *Companions* are objects that no argument can pair,
//! such as the password in a module instance. They first go along with the rest of their instance, and if that is not
//! proved, the search is made once more without them.
//!
//! A move is only a claim. It stands if the plan that follows destroys nothing that the first kept, but for what was
//! displaced. Otherwise the first plan stands, and has the hazard `remade`.

mod generated;
pub(super) mod provisioners;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use terrane_base::addr::{BlockAddr, InstanceAddr, InstanceKey, ModuleStep};
use terrane_base::{Code, Diagnostic, Diagnostics};
use terrane_config::{Config, Repetition, ResourceBlock};
use terrane_engine::{Action, Change, Draft, Engine, Move, Plan, PlanOptions, Planned, given_name};
use terrane_state::State;

use self::generated::UniformPlan;
use self::provisioners::{is_destroyed_by_position, is_made_by_position};
use crate::fix::listed;
use crate::pairing::likeness::Mask;
use crate::pairing::{NO_KEY_ARGUMENTS, Pairing, Position, Row, Shift, keys_of, schema_of};

/// Each plan settles one level of nested counts, or of dependents that show a difference only after a move.
const MOST_PLANS: usize = 6;

/// From where each instance moves, and to where.
type Moves = BTreeMap<InstanceAddr, InstanceAddr>;

/// An object that another position of its row asks for.
struct IndexMove {
    addr: InstanceAddr,
    old_index: i64,
    new_index: i64,
}

/// The new index for each old one in a row.
type NewOrder = HashMap<i64, i64>;

/// Whether an object with no arguments to pair it by goes along with those that it belongs with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Companions {
    Follow,
    Stay,
}

/// The moves so far.
#[derive(Default)]
struct Shifts {
    /// For each address that is now filled by a move, where the first plan had the object.
    origins: Moves,
    /// The objects, by their address in the first plan, that only made room.
    displaced: BTreeSet<InstanceAddr>,
    /// The rows in which objects paired.
    rows: BTreeSet<Row>,
    has_companions: bool,
}

/// The plan with the shifted objects moved, or else `first`.
pub(super) fn keep_shifted_objects(engine: &Engine, state: &State, options: &PlanOptions, first: Planned) -> Planned {
    for companions in [Companions::Follow, Companions::Stay] {
        let mut shifts = Shifts::default();
        let Some(mut shifted) = shifts.plan_with_moves(engine, state, options, &first.plan, companions) else { break };
        if shifts.is_proved(&first.plan, &shifted.plan) {
            shifted.diagnostics.extend(shifts.notices(&engine.config, &first.plan.prior_state));
            return shifted;
        }
        if !shifts.has_companions {
            break;
        }
    }
    first
}

impl Shifts {
    /// The plan with every move that can be found. Nothing if there is none.
    fn plan_with_moves(
        &mut self,
        engine: &Engine,
        state: &State,
        options: &PlanOptions,
        first: &Plan,
        companions: Companions,
    ) -> Option<Planned> {
        let mut latest: Option<Planned> = None;
        for _ in 0..MOST_PLANS {
            let plan = latest.as_ref().map_or(first, |planned| &planned.plan);
            let moves = self.find(engine, plan, options, companions);
            if moves.is_empty() {
                break;
            }
            self.add(&plan.prior_state, moves);
            let shifts = self.origins.iter().map(|(to, from)| Move { from: from.clone(), to: to.clone() }).collect();
            latest = Some(engine.plan(state, &PlanOptions { shifts, ..options.clone() }));
        }
        latest
    }

    /// The moves that this plan shows, between its own addresses.
    fn find(&mut self, engine: &Engine, plan: &Plan, options: &PlanOptions, companions: Companions) -> Moves {
        let moved_blocks: HashSet<_> = self.origins.keys().map(InstanceAddr::block).collect();
        let is_disruptive = |change: &Change| {
            let follows_a_move = || {
                let object = plan.prior_state.object(&change.addr);
                object.is_some_and(|it| it.dependencies.iter().any(|block| moved_blocks.contains(block)))
            };
            // Two instances that swap a size or a weight have been edited. Two that swap names have changed places.
            let is_renamed = || given_name(&change.before) != given_name(&change.after);
            change.action.creates()
                || change.action.destroys()
                || (change.action == Action::Update && (is_renamed() || (!moved_blocks.is_empty() && follows_a_move())))
        };
        let blocks = blocks_that_may_shift(plan, is_disruptive);
        if blocks.is_empty() {
            return Moves::new();
        }
        let mut rows = pairs_by_row(engine, plan, options, |block| blocks.contains(block), is_disruptive);
        let mut uniform = None;
        if rows.is_empty() && companions == Companions::Follow {
            uniform = UniformPlan::of(engine, plan, &blocks, &moved_blocks);
        }
        if let Some(uniform) = &uniform {
            let is_user = |block: &BlockAddr| blocks.contains(block) && !uniform.is_generator(block);
            rows = pairs_by_row(engine, &uniform.plan, options, is_user, is_disruptive);
        }
        self.rows.extend(rows.keys().cloned());
        let mut moves = Moves::new();
        for (row, pairs) in &rows {
            moves.extend(pairs.iter().map(|pair| (pair.addr.clone(), row.at(&pair.addr, pair.new_index))));
        }
        if let Some(uniform) = &uniform {
            let generators: Vec<_> = moves.iter().flat_map(|(from, to)| uniform.moves_with(from, to)).collect();
            self.has_companions |= !generators.is_empty();
            moves.extend(generators);
        }
        if companions == Companions::Follow {
            let orders = rows.iter().filter_map(|(row, pairs)| Some((row.clone(), new_order(pairs)?))).collect();
            let following = companions_of(engine, plan, &orders, &moves);
            self.has_companions |= !following.is_empty();
            moves.extend(following);
        }
        without_shared_targets(moves)
    }

    /// Adds moves between the addresses of the latest plan, and moves aside what is in their way.
    fn add(&mut self, state: &State, mut moves: Moves) {
        let filled_from: HashMap<_, _> = moves.iter().map(|(from, to)| (to.clone(), from.clone())).collect();
        let is_in_the_way = |to: &&InstanceAddr| !moves.contains_key(to) && state.instance(to).is_some();
        let in_the_way: Vec<_> = moves.values().filter(is_in_the_way).cloned().collect();
        let origin = |addr: &InstanceAddr| self.origins.get(addr).unwrap_or(addr).clone();
        for from in moves.keys() {
            self.displaced.remove(&origin(from));
        }
        for addr in in_the_way {
            // Each object in the chain has taken the place of the next, and the first has left one free.
            let mut free = &addr;
            while let Some(from) = filled_from.get(free) {
                free = from;
            }
            self.displaced.insert(origin(&addr));
            moves.insert(addr.clone(), free.clone());
        }
        let arrivals: Vec<_> = moves.iter().map(|(from, to)| (to.clone(), origin(from))).collect();
        self.origins.retain(|at, _| !moves.contains_key(at));
        self.origins.extend(arrivals.into_iter().filter(|(at, origin)| at != origin));
    }

    fn is_proved(&self, first: &Draft, shifted: &Draft) -> bool {
        // A plan that failed keeps nothing, so no other can be worse.
        if first.has_failed() {
            return true;
        }
        if shifted.has_failed() {
            return false;
        }
        let was_destroyed = |addr: &InstanceAddr| first.change(&addr.current()).is_some_and(|it| it.action.destroys());
        let mut destroyed = shifted.changes.iter().filter(|it| it.action.destroys() && it.addr.deposed.is_none());
        destroyed.all(|change| {
            let origin = self.origins.get(&change.addr.instance).unwrap_or(&change.addr.instance);
            self.displaced.contains(origin) || was_destroyed(origin)
        })
    }

    fn notices(&self, config: &Config, state: &State) -> Diagnostics {
        let mut moved = BTreeMap::<_, Vec<(&InstanceAddr, &InstanceAddr)>>::new();
        for (to, from) in self.origins.iter().filter(|(_, from)| !self.displaced.contains(from)) {
            let position = Position::all_of(from).into_iter().find(|it| self.rows.contains(&it.row));
            if let Some(owner) = position.and_then(|position| position.owner(config)) {
                moved.entry(owner).or_default().push((from, to));
            }
        }
        // Stored dependencies are transitive, so the block that the others follow has the fewest, and comes first.
        let depth = |(from, _): &(&InstanceAddr, _)| state.current(from).map(|object| object.dependencies.len());
        let mut moved: Vec<_> = moved.into_iter().collect();
        moved.sort_by_cached_key(|(_, moves)| moves.iter().map(depth).min());
        let mut notices = Diagnostics::new();
        for ((owner, span), moves) in moved {
            let lines = moves.iter().map(|(from, to)| format!("{from} moves to {to}"));
            let notice = Diagnostic::warning(
                Code::OnlyShifted,
                "Objects are moved, because only their position changed",
            )
            .detail(format!(
                "The instances of {owner} are told apart by position, and their list has shifted. This plan keeps \
                     them, where Terraform and OpenTofu would change or replace them:{}",
                listed(lines)
            ))
            .at(span)
            .help(format!("To key them by what they are:\n  terrane fix for-each {owner}"))
            .about(owner);
            notices.push(notice);
        }
        notices
    }
}

fn pairs_by_row(
    engine: &Engine,
    plan: &Plan,
    options: &PlanOptions,
    may_shift: impl Fn(&BlockAddr) -> bool,
    is_disruptive: impl Fn(&Change) -> bool,
) -> BTreeMap<Row, Vec<IndexMove>> {
    let family = |change: &Change| {
        let addr = &change.addr.instance;
        if may_shift(&addr.block()) { Some(without_indexes(addr)) } else { None }
    };
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    let mut pairing = Pairing::among(engine, plan, family, is_disruptive);
    // A rehearsal fails only for faults that the plan has reported.
    if pairing.solve(&options.variables, NO_KEY_ARGUMENTS).is_err() {
        return rows;
    }
    for pair in pairing.likely_pairs() {
        let Some(shift) = Shift::of(&pair) else { continue };
        let from = &pair.from.addr.instance;
        let is_tied_to_position = engine.config.resource(&from.block()).is_some_and(is_destroyed_by_position)
            || is_made_by_position(&engine.config, pair.to);
        if !is_tied_to_position {
            let found = IndexMove { addr: from.clone(), old_index: shift.from.index, new_index: shift.new_index };
            rows.entry(shift.from.row).or_default().push(found);
        }
    }
    rows
}

/// The counted blocks in which one change gives up an object and another asks for one.
fn blocks_that_may_shift(plan: &Plan, is_disruptive: impl Fn(&Change) -> bool) -> HashSet<BlockAddr> {
    let has_index = |addr: &InstanceAddr| keys_of(addr).any(|key| matches!(key, InstanceKey::Int(_)));
    let is_counted = |it: &&Change| {
        it.action != Action::NoOp && it.addr.instance.resource.is_managed() && has_index(&it.addr.instance)
    };
    if !plan.changes.iter().filter(is_counted).any(|change| !change.before.is_null()) {
        return HashSet::new();
    }
    let mut blocks = HashMap::<_, Vec<&Change>>::new();
    for change in plan.changes.iter().filter(is_counted) {
        blocks.entry(change.addr.instance.block()).or_default().push(change);
    }
    blocks.retain(|_, changes| {
        changes.len() > 1
            && changes.iter().any(|it| !it.before.is_null())
            && changes.iter().any(|it| !it.after.is_null())
            && changes.iter().any(|it| is_disruptive(it))
    });
    blocks.into_keys().collect()
}

fn without_indexes(addr: &InstanceAddr) -> InstanceAddr {
    let erase = |key: &InstanceKey| if matches!(key, InstanceKey::Int(_)) { InstanceKey::None } else { key.clone() };
    let steps = addr.module.steps().iter().map(|step| ModuleStep { call: step.call.clone(), key: erase(&step.key) });
    InstanceAddr { module: steps.collect(), resource: addr.resource.clone(), key: erase(&addr.key) }
}

/// Nothing unless all the pairs of the row agree on one order.
fn new_order(pairs: &[IndexMove]) -> Option<NewOrder> {
    let order: NewOrder = pairs.iter().map(|pair| (pair.old_index, pair.new_index)).collect();
    let is_one_to_one = order.values().collect::<HashSet<_>>().len() == order.len();
    let all_agree = pairs.iter().all(|pair| order[&pair.old_index] == pair.new_index);
    if is_one_to_one && all_agree { Some(order) } else { None }
}

/// The moves of what no argument could pair: the rest of a module instance, such as its password, and the instances
/// that `replace_triggered_by` ties to a moved one. A block whose objects belong to their positions stays.
fn companions_of(engine: &Engine, plan: &Plan, orders: &BTreeMap<Row, NewOrder>, paired: &Moves) -> Moves {
    let mut by_block = BTreeMap::<(Row, BlockAddr), Moves>::new();
    for (addr, _) in plan.prior_state.instances().filter(|(addr, _)| addr.resource.is_managed()) {
        if paired.contains_key(&addr) {
            continue;
        }
        let block = engine.config.resource(&addr.block());
        let found = Position::all_of(&addr).into_iter().find_map(|position| {
            let order = match &position.row {
                Row::Call(..) => orders.get(&position.row)?,
                Row::Resource(module, _) => {
                    watched_by_index(block?).find_map(|it| orders.get(&Row::Resource(module.clone(), it)))?
                }
            };
            Some((position.row.at(&addr, *order.get(&position.index)?), position.row))
        });
        if let Some((to, row)) = found
            && !block.is_some_and(is_destroyed_by_position)
        {
            by_block.entry((row, addr.block())).or_default().insert(addr, to);
        }
    }
    let can_follow = |moves: &Moves| !moves.iter().any(|(from, to)| belongs_to_position(engine, plan, from, to));
    by_block.into_values().filter(can_follow).flatten().collect()
}

/// The resources that a counted block names as `RESOURCE[count.index]` in `replace_triggered_by`.
fn watched_by_index(block: &ResourceBlock) -> impl Iterator<Item = terrane_base::addr::Resource> {
    let is_counted = matches!(block.repetition, Repetition::Count(_));
    let triggers = if is_counted { &block.lifecycle.replace_triggered_by[..] } else { &[] };
    let by_index = triggers.iter().filter(|it| it.key.as_ref().is_some_and(|key| key.span().text() == "count.index"));
    by_index.map(|trigger| trigger.resource.clone())
}

/// Whether the object is right where it is, or the one at `to` is, and the two differ.
fn belongs_to_position(engine: &Engine, plan: &Plan, from: &InstanceAddr, to: &InstanceAddr) -> bool {
    let (Some(own), Some(target)) = (plan.change(&from.current()), plan.change(&to.current())) else { return false };
    if own.action != Action::NoOp && target.action != Action::NoOp {
        return false;
    }
    let (Some(block), Some(schema)) = (engine.config.resource(&from.block()), schema_of(engine, own)) else {
        return false;
    };
    let written = Mask::of_written(block);
    written.spell(&schema.block, &own.before) != written.spell(&schema.block, &target.after)
}

/// Leaves out the moves that lead to one address.
fn without_shared_targets(mut moves: Moves) -> Moves {
    let mut arrivals = HashMap::<InstanceAddr, usize>::new();
    for to in moves.values() {
        *arrivals.entry(to.clone()).or_default() += 1;
    }
    moves.retain(|_, to| arrivals[to] == 1);
    moves
}
