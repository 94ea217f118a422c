//! Random blocks are renamed, re-keyed and moved between modules. The generator knows where each object belongs.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use fastrand::Rng;
use terrane_engine::{Action, Engine, PlanOptions};
use terrane_provider::testing::TestProviders;
use terrane_state::State;

use super::moves;
use crate::{apply, engine, plan};

const SEEDS: u64 = 200;

#[derive(Clone)]
struct Block {
    /// For each object, its `value`, and the block and object whose id is its `force_new`.
    objects: Vec<(String, Option<(usize, usize)>)>,
    name: String,
    call: Option<String>,
    keys: Keys,
    /// Whether it is the module call that repeats, if there is one.
    repeats_call: bool,
}

#[derive(Clone)]
enum Keys {
    None,
    /// The object at each index.
    Count(Vec<usize>),
    /// What each key starts with.
    Each(String),
}

fn keys(rng: &mut Rng, size: usize, prefix: String) -> Keys {
    match rng.u8(..3) {
        0 if size == 1 => Keys::None,
        1 => Keys::Count((0..size).collect()),
        _ => Keys::Each(prefix),
    }
}

/// Unless `are_distinct`, some objects have the same `value`, and only what they depend on can tell them apart.
fn blocks(rng: &mut Rng, are_distinct: bool) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for id in 0..rng.usize(2..8) {
        let (size, is_plain) = (rng.usize(1..4), !are_distinct && rng.bool());
        let upstream = (id > 0 && rng.u8(..4) > 0).then(|| rng.usize(..id));
        let object = |at: usize| {
            let value = if is_plain { "same".to_owned() } else { format!("value-{id}-{at}") };
            (value, upstream.map(|it| (it, at % blocks[it].objects.len())))
        };
        let objects = (0..size).map(object).collect();
        let (call, keys) = (rng.bool().then(|| format!("old{id}")), keys(rng, size, format!("k{id}")));
        blocks.push(Block { objects, name: format!("old{id}"), call, keys, repeats_call: rng.bool() });
    }
    blocks
}

fn refactored(rng: &mut Rng, id: usize, mut block: Block) -> Block {
    let is_renamed = rng.bool();
    if is_renamed {
        block.name = format!("new{id}");
    }
    if rng.bool() {
        block.call = rng.bool().then(|| format!("new{id}"));
    }
    if rng.u8(..3) == 0 {
        block.keys = keys(rng, block.objects.len(), format!("\"${{{id}}}\n"));
        block.repeats_call = rng.bool();
    }
    // Equal objects that only change places leave nothing that anyone could see.
    if let Keys::Count(order) = &mut block.keys
        && is_renamed
        && block.objects[0].0 != "same"
    {
        rng.shuffle(order);
    }
    block
}

impl Block {
    fn key(&self, object: usize) -> String {
        match &self.keys {
            Keys::None => String::new(),
            Keys::Count(order) => format!("[{}]", order.iter().position(|&it| it == object).unwrap()),
            Keys::Each(prefix) => format!("[{}]", terrane_base::quote(&format!("{prefix}-{object}"))),
        }
    }

    fn address(&self, object: usize) -> String {
        let (name, key) = (&self.name, self.key(object));
        match &self.call {
            None => format!("test_thing.{name}{key}"),
            Some(call) if self.repeats_call => format!("module.{call}{key}.test_thing.{name}"),
            Some(call) => format!("module.{call}.test_thing.{name}{key}"),
        }
    }

    /// Its part of the root module, and its own module if it has one.
    fn text(&self, id: usize) -> (String, String) {
        let each = |text: &dyn Fn(usize) -> String| (0..self.objects.len()).map(text).collect::<Vec<_>>().join(", ");
        let (repetition, at) = match &self.keys {
            Keys::None => (String::new(), "0".to_owned()),
            Keys::Count(order) => (format!("count = {}", order.len()), format!("{order:?}[count.index]")),
            Keys::Each(_) => {
                let entries = each(&|it| format!("({}[0]) = {it}", self.key(it)));
                (format!("for_each = {{ {entries} }}"), "each.value".to_owned())
            }
        };
        let resource = |repetition: &str, object: &str| {
            format!(
                "resource \"test_thing\" \"{}\" {{\n{repetition}\nvalue = {object}[0]\nforce_new = {object}[1]\n}}\n",
                self.name
            )
        };
        let call = |call: &str, repetition: &str, given: &str| {
            format!("module \"{call}\" {{\nsource = \"./m{id}\"\n{repetition}\ngiven = {given}\n}}\n")
        };
        let module = |resource: String| {
            format!(
                "\n--- m{id}/main.tf\nvariable \"given\" {{}}\noutput \"it\" {{ value = test_thing.{} }}\n{resource}",
                self.name
            )
        };
        let all = format!("local.objects{id}");
        let (root, module, ids) = match &self.call {
            None => {
                (resource(&repetition, &format!("{all}[{at}]")), String::new(), each(&|it| self.address(it) + ".id"))
            }
            Some(name) if self.repeats_call => (
                call(name, &repetition, &format!("{all}[{at}]")),
                module(resource("", "var.given")),
                each(&|it| format!("module.{name}{}.it.id", self.key(it))),
            ),
            Some(name) => (
                call(name, "", &all),
                module(resource(&repetition, &format!("var.given[{at}]"))),
                each(&|it| format!("module.{name}.it{}.id", self.key(it))),
            ),
        };
        let objects = each(&|it| match &self.objects[it] {
            (value, None) => format!("[{value:?}, null]"),
            (value, Some((block, object))) => format!("[{value:?}, local.ids{block}[{object}]]"),
        });
        (format!("locals {{\nobjects{id} = [{objects}]\nids{id} = [{ids}]\n}}\n{root}"), module)
    }
}

fn text(blocks: &[Block]) -> String {
    let (root, modules): (String, String) = blocks.iter().enumerate().map(|(id, block)| block.text(id)).unzip();
    root + &modules
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    NothingNeeded,
    Moved,
    PartlyDeclined,
    Declined,
}

fn outcome(seed: u64, are_distinct: bool) -> Outcome {
    let (mut rng, cloud, options) = (Rng::with_seed(seed), TestProviders::new(), PlanOptions::default());
    let old = blocks(&mut rng, are_distinct);
    let new: Vec<_> = old.iter().enumerate().map(|(id, block)| refactored(&mut rng, id, block.clone())).collect();
    let places = |(old, new): (&Block, &Block)| {
        (0..old.objects.len()).map(|it| (old.address(it), new.address(it))).collect::<Vec<_>>()
    };
    let truth: BTreeMap<_, _> = old.iter().zip(&new).flat_map(places).collect();
    let state = apply(&engine(&text(&old), &cloud), &State::default(), &options);
    let edited = engine(&text(&new), &cloud);
    let mut story = format!("seed {seed}: {truth:#?}\n");

    let proposal = match moves(&edited, &state, rng.u8(..4) == 0) {
        Ok(proposal) => proposal,
        Err(errors) => {
            assert!(!are_distinct && errors.iter().all(|it| it.code.as_str() == "fix-declined"), "{story}{errors}");
            return Outcome::Declined;
        }
    };
    _ = write!(story, "{:#?}\n{}", proposal.rewrite, proposal.notes);
    for (from, to) in &proposal.moves {
        assert_eq!(truth[&from.to_string()], to.to_string(), "{story}");
    }
    // A block that moves a whole module may take along more than was listed.
    let fixed = Engine { config: Arc::new(proposal.rewrite.load(&edited.config).unwrap()), ..edited };
    let changes = plan(&fixed, proposal.state.as_ref().unwrap_or(&state), &options).changes.clone();
    for change in changes.iter().filter(|it| it.action == Action::NoOp && proposal.state.is_none()) {
        let stored = change.moved_from.as_ref().unwrap_or(&change.addr.instance);
        assert_eq!(truth[&stored.to_string()], change.addr.to_string(), "{story}");
    }
    if changes.iter().all(|it| it.action == Action::NoOp) {
        return if proposal.is_empty() { Outcome::NothingNeeded } else { Outcome::Moved };
    }
    assert!(!are_distinct && proposal.notes.iter().any(|it| it.code.as_str() == "fix-declined"), "{story}");
    Outcome::PartlyDeclined
}

#[expect(clippy::print_stdout, reason = "`--nocapture` gives the figures for the manual")]
fn run(are_distinct: bool) -> BTreeMap<Outcome, u64> {
    let mut counts = BTreeMap::new();
    (0..SEEDS).for_each(|seed| *counts.entry(outcome(seed, are_distinct)).or_default() += 1);
    println!("{counts:?}");
    counts
}

#[test]
fn objects_that_differ_are_always_paired() {
    assert!(run(true)[&Outcome::Moved] > SEEDS * 9 / 10);
}

#[test]
fn equal_objects_are_paired_rightly_or_declined() {
    let counts = run(false);
    assert!(counts[&Outcome::Moved] > SEEDS / 2 && counts[&Outcome::PartlyDeclined] > 0, "{counts:?}");
}
