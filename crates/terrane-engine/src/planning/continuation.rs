//! Whether a plan continues a run that left work for a later round, and if so what it covers.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};
use terrane_base::addr::{BlockAddr, ObjectAddr, Target};
use terrane_state::State;
use terrane_value::{Type, json};

use super::Goal;
use crate::{Engine, Inputs, Mode, PlanOptions, Round};

pub(super) struct Continuation {
    pub round: Round,
    pub timestamp: String,
    pub targets: Vec<Target>,
    pub excludes: Vec<Target>,
    /// What the round before deferred and held.
    pub blocks: BTreeSet<BlockAddr>,
    held: BTreeSet<ObjectAddr>,
}

impl Continuation {
    pub fn new(engine: &Engine, goal: Goal<'_>, state: &State, options: &PlanOptions, inputs: &Inputs) -> Self {
        let named = [("target", &options.targets), ("exclude", &options.excludes)];
        let named = named.into_iter().flat_map(|(flag, all)| all.iter().map(move |target| format!("{flag} {target}")));
        let flags: BTreeSet<_> = named.chain(options.replace.iter().map(|addr| format!("replace {addr}"))).collect();
        let request = if flags.is_empty() { String::new() } else { digest(flags) };
        let fingerprint = fingerprint(engine, inputs);
        // A pipeline repeats its flags, and a person leaves them off. Other flags ask for something new.
        let unfinished = state.notes.unfinished.as_ref().filter(|unfinished| {
            goal.is(Mode::Normal)
                && !options.restart
                && !options.classic
                && unfinished.fingerprint == fingerprint
                && (request.is_empty() || request == unfinished.request)
        });
        match unfinished {
            Some(unfinished) => Self {
                round: Round { earlier: unfinished.round.max(1), fingerprint, request: unfinished.request.clone() },
                timestamp: unfinished.timestamp.clone(),
                targets: unfinished.targets.clone(),
                excludes: unfinished.excludes.clone(),
                blocks: unfinished.blocks.iter().cloned().collect(),
                held: unfinished.held.iter().cloned().collect(),
            },
            None => Self {
                round: Round { earlier: 0, fingerprint, request },
                timestamp: format!("{:.0}", jiff::Timestamp::now()),
                targets: options.targets.clone(),
                excludes: options.excludes.clone(),
                blocks: BTreeSet::new(),
                held: BTreeSet::new(),
            },
        }
    }

    pub fn has_block(&self, block: &BlockAddr) -> bool {
        self.round.earlier == 0 || self.blocks.contains(block)
    }

    pub fn was_held(&self, addr: &ObjectAddr) -> bool {
        self.held.contains(addr)
    }
}

fn fingerprint(engine: &Engine, inputs: &Inputs) -> String {
    let files: std::collections::BTreeMap<_, _> = engine
        .config
        .modules()
        .values()
        .flat_map(|module| &module.files)
        .map(|file| (file.name(), file.text()))
        .collect();
    let lasting =
        inputs.iter().filter(|(name, _)| engine.config.root().variables.get(*name).is_some_and(|it| !it.ephemeral));
    let variables = lasting.map(|(name, input)| {
        format!("{name}={}", json::encode(&input.value.unmarked_deep(), &Type::Dynamic).unwrap_or_default())
    });
    // The same commit may be checked out with other line endings on the next runner.
    let files = files.into_iter().flat_map(|(name, text)| [name.to_owned(), text.replace("\r\n", "\n")]);
    digest(files.chain(variables))
}

fn digest(parts: impl IntoIterator<Item = String>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hex::encode(hasher.finalize())
}
