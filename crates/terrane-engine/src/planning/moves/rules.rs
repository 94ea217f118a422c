//! `moved` blocks as rules that are looked up by address, so that many blocks cost no more than a few.

use index_vec::{IndexVec, define_index_type};
use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::addr::{
    BlockAddr, InstanceAddr, InstanceKey, ModuleInstance, ModulePath, ModuleStep, ResourceAddr, Target,
};
use terrane_base::{Code, Diagnostic, Diagnostics};
use terrane_config::{Config, Moved, Repetition};

use crate::dag::Dag;
use crate::planning::blocks::Blocks;
use crate::walk::Walk;

define_index_type! { pub(super) struct RuleId = u32; }

/// One end of a rule.
#[derive(Clone, PartialEq, Eq, Hash)]
struct End {
    declared_in: ModulePath,
    /// Within that module.
    target: Target,
    /// Whether it stands for a single instance.
    is_single: bool,
}

pub(super) struct Rule<'c> {
    pub block: &'c Moved,
    from: End,
    to: End,
}

#[derive(Default)]
pub(super) struct Rules<'c> {
    pub all: IndexVec<RuleId, Rule<'c>>,
    by_source: FxHashMap<End, RuleId>,
    /// What some rule names, and for which no move is implied.
    named_blocks: FxHashSet<BlockAddr>,
    named_modules: FxHashSet<ModulePath>,
}

pub(super) struct Hop {
    /// Nothing for an implied move.
    pub rule: Option<RuleId>,
    pub to: InstanceAddr,
    /// What must be empty, in the peers, for the move to be made.
    pub claims: Target,
}

fn is_keyed(target: &Target) -> bool {
    match target {
        Target::Module(module) => module.steps().last().is_some_and(|step| !step.key.is_none()),
        Target::Resource(_) => false,
        Target::Instance(_) => true,
    }
}

fn joined<'s>(parts: impl IntoIterator<Item = &'s [ModuleStep]>) -> ModuleInstance {
    parts.into_iter().flatten().cloned().collect()
}

fn with_last_key(steps: &[ModuleStep], key: &InstanceKey) -> ModuleInstance {
    let last = steps.len().saturating_sub(1);
    steps
        .iter()
        .enumerate()
        .map(|(at, step)| ModuleStep { call: step.call.clone(), key: if at == last { key } else { &step.key }.clone() })
        .collect()
}

impl<'c> Rules<'c> {
    pub fn new(config: &'c Config, diagnostics: &mut Diagnostics) -> Self {
        let mut rules = Self::default();
        let mut by_target = FxHashMap::default();
        for (path, block) in
            config.modules().iter().flat_map(|(path, module)| module.moved.iter().map(move |block| (path, block)))
        {
            let from = rules.name_end(path, block, &block.from.value);
            let to = rules.name_end(path, block, &block.to.value);
            let error = |summary, detail: String| {
                Diagnostic::error(Code::InvalidMove, summary)
                    .detail(detail)
                    .at(&block.span)
                    .help("Remove or correct one `moved` block.")
            };
            let index = rules.all.next_idx();
            let same_source =
                rules.all.get(*rules.by_source.entry(from.clone()).or_insert(index)).filter(|other| other.to != to);
            let same_target =
                rules.all.get(*by_target.entry(to.clone()).or_insert(index)).filter(|other| other.from != from);
            if from == to {
                diagnostics
                    .push(error("Redundant move statement", format!("This moves {} to where it is.", from.target)));
            } else if let Some(other) = same_source {
                let detail = format!("{} cannot move both to {} and to {}.", from.target, other.to.target, to.target);
                diagnostics.push(error("Ambiguous move statements", detail).label(&other.block.span, "the other move"));
            } else if let Some(other) = same_target {
                let detail = format!("{} and {} cannot both move to {}.", other.from.target, from.target, to.target);
                let error = error("Ambiguous move statements", detail).label(&other.block.span, "the other move");
                diagnostics.push(error.help("To merge two blocks, delete both `moved` blocks and have each instance moved:\n  terrane fix moves"));
            }
            rules.all.push(Rule { block, from, to });
        }
        let chains =
            rules.all.iter_enumerated().filter_map(|(index, rule)| Some((index, *rules.by_source.get(&rule.to)?)));
        let chains: Vec<_> = chains.filter(|(first, then)| first != then).collect();
        for cycle in Dag::new(rules.all.len(), chains.into_iter()).shortest_cycles() {
            let cycle = || cycle.iter().map(|&index| &rules.all[index]);
            let lines: String = cycle()
                .map(|rule| format!("\n  {} moves to {} ({})", rule.from.target, rule.to.target, rule.block.span))
                .collect();
            let error = Diagnostic::error(Code::InvalidMove, "Cyclic dependency in move statements")
                .detail(format!("These moves lead back to where they start:{lines}"))
                .help("Remove the oldest of them.");
            diagnostics.push(error.or_at(cycle().next().map(|rule| &rule.block.span)));
        }
        rules
    }

    fn name_end(&mut self, declared_in: &ModulePath, block: &Moved, target: &Target) -> End {
        let module = declared_in.calls().iter().chain(target.module().path().calls()).cloned().collect();
        match target.resource() {
            Some(resource) => self.named_blocks.insert(BlockAddr { module, resource: resource.clone() }),
            None => self.named_modules.insert(module),
        };
        let is_single = is_keyed(&block.from.value) || is_keyed(&block.to.value);
        let target = match target {
            Target::Resource(addr) if is_single => Target::Instance(addr.instance(InstanceKey::None)),
            _ => target.clone(),
        };
        End { declared_in: declared_in.clone(), target, is_single }
    }

    /// The most specific rule, of those not used on it yet, that moves an instance.
    pub fn next(&self, addr: &InstanceAddr, used: &[RuleId]) -> Option<Hop> {
        if self.all.is_empty() {
            return None;
        }
        let steps = addr.module.steps();
        let find = |depth: usize, target: Target, single: bool| {
            let declaring = steps[..depth].iter().map(|step| step.call.clone()).collect();
            let rule = *self
                .by_source
                .get(&End { declared_in: declaring, target, is_single: single })
                .filter(|rule| !used.contains(rule))?;
            Some((rule, &self.all[rule].to.target))
        };
        let of_resource = |single: bool| {
            (0..=steps.len()).rev().find_map(|depth| {
                let inner = ResourceAddr { module: joined([&steps[depth..]]), resource: addr.resource.clone() };
                let (rule, target) = find(
                    depth,
                    if single { Target::Instance(inner.instance(addr.key.clone())) } else { Target::Resource(inner) },
                    single,
                )?;
                let resource = ResourceAddr {
                    module: joined([&steps[..depth], target.module().steps()]),
                    resource: target.resource()?.clone(),
                };
                Some(match target {
                    Target::Instance(target) => {
                        let to = resource.instance(target.key.clone());
                        Hop { rule: Some(rule), claims: Target::Instance(to.clone()), to }
                    }
                    _ => Hop {
                        rule: Some(rule),
                        to: resource.instance(addr.key.clone()),
                        claims: Target::Resource(resource),
                    },
                })
            })
        };
        let of_module = |(end, depth): (usize, usize)| {
            let (inner, key) = (&steps[depth..end], &steps[end - 1].key);
            let (rule, target) = match find(depth, Target::Module(joined([inner])), true) {
                Some((rule, target)) => (rule, target.module().clone()),
                None => {
                    let (rule, target) = find(depth, Target::Module(with_last_key(inner, &InstanceKey::None)), false)?;
                    (rule, with_last_key(target.module().steps(), key))
                }
            };
            let module = joined([&steps[..depth], target.steps(), &steps[end..]]);
            let claims = Target::Module(joined([&steps[..depth], target.steps()]));
            Some(Hop { rule: Some(rule), to: InstanceAddr { module, ..addr.clone() }, claims })
        };
        let mut spans = (1..=steps.len()).rev().flat_map(|end| (0..end).rev().map(move |depth| (end, depth)));
        of_resource(true).or_else(|| of_resource(false)).or_else(|| spans.find_map(of_module))
    }

    /// Adding `count` makes the one instance the first, and removing it does the reverse, unless a rule says otherwise.
    pub fn implied(&self, config: &Config, addr: &InstanceAddr, used: &[RuleId]) -> Option<Hop> {
        let new_key = |repetition: &Repetition, key: &InstanceKey| match (repetition, key) {
            (Repetition::Count(_), InstanceKey::None) => Some(InstanceKey::Int(0)),
            (Repetition::Single | Repetition::Enabled(_), InstanceKey::Int(0)) => Some(InstanceKey::None),
            _ => None,
        };
        let is_candidate = |key: &InstanceKey| matches!(key, InstanceKey::None | InstanceKey::Int(0));
        let steps = addr.module.steps();
        if !used.is_empty() {
            return None;
        }
        for end in (1..=steps.len()).filter(|end| is_candidate(&steps[end - 1].key)) {
            let path: ModulePath = steps[..end].iter().map(|step| step.call.clone()).collect();
            if let Some(key) = new_key(&config.call(&path)?.repetition, &steps[end - 1].key)
                && !self.named_modules.contains(&path)
            {
                let outer = with_last_key(&steps[..end], &key);
                let to = InstanceAddr { module: joined([outer.steps(), &steps[end..]]), ..addr.clone() };
                return Some(Hop { rule: None, to, claims: Target::Module(outer) });
            }
        }
        if !is_candidate(&addr.key) {
            return None;
        }
        let block = addr.block();
        if self.named_blocks.contains(&block) {
            return None;
        }
        let to = InstanceAddr { key: new_key(&config.resource(&block)?.repetition, &addr.key)?, ..addr.clone() };
        Some(Hop { rule: None, claims: Target::Instance(to.clone()), to })
    }
}

impl Rule<'_> {
    /// An error if the configuration still declares what the rule moves away.
    pub fn still_declared(&self, walk: &Walk<'_>, blocks: &Blocks) -> Option<Diagnostic> {
        let graph = walk.graph;
        let End { declared_in: path, target: from, is_single: single } = &self.from;
        let frames = |path: &ModulePath| walk.frames(*graph.module_ids.get(path)?);
        let declaration = frames(path)?.all.iter().filter(|frame| frame.pattern.is_none()).find_map(|frame| {
            let module = joined([frame.addr.steps(), from.module().steps()]);
            let Some(resource) = from.resource() else {
                let exists = if *single { &module } else { &module.parent()?.0 };
                frames(&exists.path())?.find(exists)?;
                return walk.engine.config.call(&module.path()).map(|call| &call.span);
            };
            frames(&module.path())?.find(&module)?;
            let addr = ResourceAddr { module, resource: resource.clone() };
            let resource = graph.block(&addr.block())?;
            if let Target::Instance(instance) = from
                && !blocks.get(resource.node)?.keys.declares(walk, resource, &addr.instance(instance.key.clone()))
            {
                return None;
            }
            resource.config.map(|block| &block.span)
        })?;
        Some(
            Diagnostic::error(Code::MoveSourceDeclared, "Moved object still exists")
                .detail(format!(
                    "This moves {from} to {}, but the configuration still declares {from}.",
                    self.to.target
                ))
                .at(&self.block.span)
                .label(declaration, "still declared here")
                .help("Rename or remove the old block, or remove the `moved` block."),
        )
    }
}
