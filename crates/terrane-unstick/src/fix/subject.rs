//! The resource block or module call that a fix is asked about, as it is written and wherever it is used.

use std::collections::BTreeSet;

use terrane_analysis::KeysProblem;
use terrane_base::addr::{InstanceAddr, InstanceKey, ModuleInstance, ModulePath, Resource, Target};
use terrane_base::{Code, Diagnostic, Diagnostics, Name, Span};
use terrane_config::{Config, Module, Repetition};
use terrane_engine::{Engine, Inputs};
use terrane_syntax::{Attribute, Block, Body, Content};

use super::declined;
use crate::rewrite::{Edits, top_level};

#[derive(Clone)]
pub(super) struct Subject<'c> {
    pub module: &'c Module,
    /// Every path that leads to the module's directory, since an edit there changes them all.
    pub paths: BTreeSet<ModulePath>,
    pub id: BlockId,
    pub repetition: &'c Repetition,
    pub span: &'c Span,
    pub extent: &'c Span,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum BlockId {
    Resource(Resource),
    Call(Name),
}

/// One instance of a subject: the module instance that it is in, and its key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Slot {
    pub module: ModuleInstance,
    pub key: InstanceKey,
}

impl<'c> Subject<'c> {
    /// Keys in the address are passed over. What is not the user's to edit is refused.
    pub fn find(config: &'c Config, target: &Target) -> Result<Self, Diagnostic> {
        let path = target.module().path();
        let place = match target.resource() {
            Some(resource) => Some((path, BlockId::Resource(resource.clone()))),
            None => path.parent().map(|(parent, call)| (parent, BlockId::Call(call.clone()))),
        };
        let found = place.and_then(|(path, id)| {
            let module = config.module(&path)?;
            let paths = config.modules().iter().filter(|(_, it)| it.dir == module.dir).map(|(path, _)| path.clone());
            Self::all(module, &paths.collect()).into_iter().find(|it| it.id == id)
        });
        let subject = found.ok_or_else(|| {
            let blocks = config.resources().map(|(path, block)| format!("{}{}", path.prefix(), block.addr));
            Diagnostic::error(Code::UnknownBlock, "No such block")
                .detail(format!("The configuration does not declare {target}."))
                .suggest(&target.to_string(), blocks.chain(config.modules().keys().map(ToString::to_string)))
                .help("Give the address of a resource or a module call, as a plan shows it.")
        })?;
        Edits::check_editable(config, subject.span)?;
        Ok(subject)
    }

    /// Every resource block and module call of a module.
    pub fn all(module: &'c Module, paths: &BTreeSet<ModulePath>) -> Vec<Self> {
        let resources = module.resources.values();
        let resources = resources.map(|it| (BlockId::Resource(it.addr.clone()), &it.repetition, &it.span, &it.extent));
        let calls =
            module.calls.values().map(|it| (BlockId::Call(it.name.clone()), &it.repetition, &it.span, &it.extent));
        let subject =
            |(id, repetition, span, extent)| Self { module, paths: paths.clone(), id, repetition, span, extent };
        resources.chain(calls).map(subject).collect()
    }

    /// How its own module refers to it.
    pub fn name(&self) -> String {
        match &self.id {
            BlockId::Resource(resource) => resource.to_string(),
            BlockId::Call(call) => format!("module.{call}"),
        }
    }

    /// The block as it is written, which must be in one place.
    pub fn syntax(&self) -> Result<Block, Diagnostic> {
        let missing = || declined("Cannot edit this block", format!("{} is inside another block.", self.name()));
        let blocks: Vec<_> = self.module.files.iter().flat_map(top_level).collect();
        let own = blocks.iter().find(|it| it.header == *self.span || it.span() == *self.extent);
        let own = own.ok_or_else(|| missing().at(self.span).help("Make the change by hand."))?;
        let labels = |block: &Block| block.labels.iter().map(|it| it.text.clone()).collect::<Vec<_>>();
        match blocks.iter().find(|it| it.header != own.header && it.kind == own.kind && labels(it) == labels(own)) {
            None => Ok(own.clone()),
            Some(other) => {
                Err(declined("Cannot edit an overridden block", format!("An override file changes {}.", self.name()))
                    .at(self.span)
                    .label(&other.header, "overridden here")
                    .help("Merge the two blocks, or make the change by hand."))
            }
        }
    }

    /// The instance of the subject that an address is, or lies in.
    pub fn slot(&self, addr: &InstanceAddr) -> Option<Slot> {
        let steps = addr.module.steps();
        match self.depth(addr)? {
            depth if depth < steps.len() => {
                Some(Slot { module: steps[..depth].iter().cloned().collect(), key: steps[depth].key.clone() })
            }
            _ => Some(Slot { module: addr.module.clone(), key: addr.key.clone() }),
        }
    }

    /// The same address under another key of the subject.
    pub fn with_key(&self, addr: &InstanceAddr, key: InstanceKey) -> InstanceAddr {
        let mut steps = addr.module.steps().to_vec();
        match self.depth(addr).and_then(|depth| steps.get_mut(depth)) {
            Some(step) => step.key = key,
            None => return InstanceAddr { key, ..addr.clone() },
        }
        InstanceAddr { module: steps.into_iter().collect(), ..addr.clone() }
    }

    /// How many module steps of the address come before the subject.
    pub fn depth(&self, addr: &InstanceAddr) -> Option<usize> {
        let steps = addr.module.steps();
        let is_here = |depth: &usize| self.paths.contains(&steps[..*depth].iter().map(|it| it.call.clone()).collect());
        match &self.id {
            BlockId::Resource(resource) if *resource == addr.resource && is_here(&steps.len()) => Some(steps.len()),
            BlockId::Resource(_) => None,
            BlockId::Call(call) => (0..steps.len()).find(|depth| steps[*depth].call == *call && is_here(depth)),
        }
    }

    /// Whether a first plan of this configuration would know the subject's keys.
    pub fn has_known_keys(&self, engine: &Engine, variables: &Inputs) -> Result<bool, Diagnostics> {
        let owners: BTreeSet<_> = self.paths.iter().map(|path| path.prefix() + &self.name()).collect();
        terrane_analysis::survey(engine, variables, |survey, errors| {
            let faults = survey.ok_or(errors)?.faults;
            Ok(!faults.iter().any(|it| matches!(it.problem, KeysProblem::Unknown { .. }) && owners.contains(&it.owner)))
        })
    }
}

/// Every argument of a body, however deep, each with the type of the block that it is directly in.
pub(super) fn arguments<'b>(kind: &'b str, body: &'b Body) -> Vec<(&'b str, &'b Attribute)> {
    let Some(Content { attributes, blocks }) = body.as_native() else { return Vec::new() };
    attributes.iter().map(|it| (kind, it)).chain(blocks.iter().flat_map(|it| arguments(&it.kind, &it.body))).collect()
}
