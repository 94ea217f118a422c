//! Objects whose arguments hold a value that was generated for their position, such as a bucket named
//! `"${var.names[count.index]}-${random_id.suffix[count.index].hex}"`.
//!
//! After a shift, no stored bucket has the arguments that any position asks for, since the suffixes stay where they
//! are. The suffixes have equal arguments, so nothing but its bucket says where each belongs. Here the plan is
//! rewritten as if every suffix were the first. The buckets then pair, and each takes its own suffix along.

use std::collections::{BTreeMap, HashMap, HashSet};

use terrane_base::addr::{BlockAddr, InstanceAddr, InstanceKey};
use terrane_engine::{Action, Change, Engine, Plan};
use terrane_value::Value;

use crate::pairing::likeness::Mask;
use crate::pairing::{keys_of, schema_of};

/// A shorter text would be found in a name by chance.
const SHORTEST_VALUE: usize = 3;

/// A copy of a plan in which all the instances of each generator have one and the same value.
pub(super) struct UniformPlan {
    pub plan: Plan,
    /// For each stored object, the generators whose values it holds.
    holds: HashMap<InstanceAddr, Vec<InstanceAddr>>,
    generators: HashMap<BlockAddr, Generator>,
}

/// A block whose instances all have the same arguments.
struct Generator {
    /// The stored object that stands for all.
    model: Value,
    by_keys: HashMap<Vec<InstanceKey>, InstanceAddr>,
}

impl UniformPlan {
    /// Nothing if no object of `blocks` holds a generated value. The `random` provider's objects are generators. So are
    /// any others that are alike, such as disks, for a block that attaches them to objects which have `moved`.
    pub fn of(engine: &Engine, plan: &Plan, blocks: &HashSet<BlockAddr>, moved: &HashSet<BlockAddr>) -> Option<Self> {
        let mut by_block = BTreeMap::<BlockAddr, Vec<&Change>>::new();
        for change in plan.changes.iter().filter(|it| it.addr.deposed.is_none()) {
            by_block.entry(change.addr.instance.block()).or_default().push(change);
        }
        let mut sources = HashMap::<&BlockAddr, Vec<BlockAddr>>::new();
        let mut generators = HashMap::new();
        for block in blocks {
            let Some(object) = by_block.get(block)?.iter().find_map(|it| plan.prior_state.object(&it.addr)) else {
                continue;
            };
            let follows_a_move = object.dependencies.iter().any(|it| moved.contains(it));
            for used in object.dependencies.iter().filter(|used| !moved.contains(used)) {
                let Some(changes) = by_block.get(used) else { continue };
                if !follows_a_move && &*changes[0].provider.config.source.type_name != "random" {
                    continue;
                }
                let generator = generators.entry(used.clone()).or_insert_with(|| Generator::of(engine, changes));
                if generator.is_some() {
                    sources.entry(block).or_default().push(used.clone());
                }
            }
        }
        if sources.is_empty() {
            return None;
        }
        let generators = generators.into_iter().filter_map(|(block, it)| Some((block, it?))).collect();
        let mut uniform = Self { plan: plan.clone(), holds: HashMap::new(), generators };
        uniform.rewrite(plan, &sources);
        if uniform.holds.is_empty() { None } else { Some(uniform) }
    }

    fn rewrite(&mut self, original: &Plan, sources: &HashMap<&BlockAddr, Vec<BlockAddr>>) {
        for change in self.plan.changes.iter_mut().filter(|it| it.addr.deposed.is_none()) {
            let addr = &change.addr.instance;
            let block = change.addr.instance.block();
            if let Some(generator) = self.generators.get(&block) {
                if !change.after.is_null() {
                    change.after = generator.model.clone();
                }
                continue;
            }
            for generator in sources.get(&block).into_iter().flatten().map(|used| &self.generators[used]) {
                let Some(own) = generator.serving(addr).and_then(|own| original.change(&own.current())) else {
                    continue;
                };
                let swaps = swaps(&own.before, &generator.model);
                let before = with_swaps(&change.before, &swaps);
                if before.found_any {
                    self.holds.entry(addr.clone()).or_default().push(own.addr.instance.clone());
                }
                change.before = before.object;
                change.after = with_swaps(&change.after, &swaps).object;
            }
        }
    }

    /// The moves of the generators that go along with an object.
    pub fn moves_with(&self, from: &InstanceAddr, to: &InstanceAddr) -> Vec<(InstanceAddr, InstanceAddr)> {
        let mut moves = Vec::new();
        for held in self.holds.get(from).into_iter().flatten() {
            if let Some(generator) = self.generators.get(&held.block())
                && let Some(target) = generator.serving(to)
                && target != held
            {
                moves.push((held.clone(), target.clone()));
            }
        }
        moves
    }

    pub fn is_generator(&self, block: &BlockAddr) -> bool {
        self.generators.contains_key(block)
    }
}

impl Generator {
    fn of(engine: &Engine, changes: &[&Change]) -> Option<Self> {
        let first = changes.iter().find(|change| !change.before.is_null())?;
        if changes.len() < 2 || !first.addr.instance.resource.is_managed() {
            return None;
        }
        let block = engine.config.resource(&first.addr.instance.block())?;
        let schema = schema_of(engine, first)?;
        let written = Mask::of_written(block);
        let spell = |value: &Value| written.spell(&schema.block, value);
        let arguments = spell(&first.before);
        let is_alike = |change: &&Change| match change.action {
            Action::NoOp | Action::Delete => spell(&change.before) == arguments,
            Action::Create => spell(&change.after) == arguments,
            _ => false,
        };
        if !changes.iter().all(is_alike) {
            return None;
        }
        let by_keys = changes
            .iter()
            .map(|it| (keys_of(&it.addr.instance).cloned().collect(), it.addr.instance.clone()))
            .collect();
        Some(Self { model: first.before.unmarked_deep(), by_keys })
    }

    /// The instance at a user's position: its keys are the user's, or the first few of them.
    fn serving(&self, user: &InstanceAddr) -> Option<&InstanceAddr> {
        let keys: Vec<_> = keys_of(user).cloned().collect();
        (1..=keys.len()).rev().find_map(|length| self.by_keys.get(&keys[..length]))
    }
}

struct Swap<'a> {
    own: &'a str,
    model: &'a str,
}

/// The texts of a generator's object, longest first, each with the model's.
fn swaps<'a>(own: &'a Value, model: &'a Value) -> Vec<Swap<'a>> {
    let attributes = own.as_entries().into_iter().flatten();
    let swap = |(name, value): (&terrane_base::Name, &'a Value)| {
        Some(Swap { own: value.as_str()?, model: model.get(name)?.as_str()? })
    };
    let mut swaps: Vec<_> = attributes.filter_map(swap).filter(|swap| swap.own.len() >= SHORTEST_VALUE).collect();
    swaps.sort_by_key(|swap| std::cmp::Reverse(swap.own.len()));
    swaps
}

struct Swapped {
    object: Value,
    found_any: bool,
}

fn with_swaps(object: &Value, swaps: &[Swap<'_>]) -> Swapped {
    let mut found_any = false;
    let swapped = object.unmarked_deep().transform(|_, part| {
        let Some(mut rest) = part.as_str().filter(|text| swaps.iter().any(|swap| text.contains(swap.own))) else {
            return part;
        };
        found_any = true;
        let mut text = String::new();
        while let Some(first) = rest.chars().next() {
            match swaps.iter().find(|swap| rest.starts_with(swap.own)) {
                Some(swap) => {
                    text += swap.model;
                    rest = &rest[swap.own.len()..];
                }
                None => {
                    text.push(first);
                    rest = &rest[first.len_utf8()..];
                }
            }
        }
        Value::string(text)
    });
    Swapped { object: swapped, found_any }
}
