//! One instance of a module in a survey or a rehearsal, from which expressions can be evaluated.

use terrane_base::Diagnostics;
use terrane_base::addr::{ModuleInstance, ModulePath, Resource};
use terrane_config::{Module, ModuleCall};
use terrane_eval::{Scope, references};
use terrane_provider::Block;
use terrane_syntax::Expr;
use terrane_value::Value;

use crate::graph::ModuleNodes;
use crate::walk::{At, Walk};

#[derive(Clone, Copy)]
pub struct Vantage<'w, 'a>(At<'w, 'a>);

impl<'w, 'a> Vantage<'w, 'a> {
    pub(crate) fn all(walk: &'w Walk<'a>) -> impl Iterator<Item = Self> {
        let frames = move |module| {
            (0..walk.frames(module).map_or(0, |it| it.all.len())).map(move |frame| Self(walk.at_module(module, frame)))
        };
        (0..walk.graph.modules.len()).flat_map(frames)
    }

    fn nodes(self) -> &'a ModuleNodes<'a> {
        &self.0.walk.graph.modules[self.0.module]
    }

    pub fn path(self) -> &'a ModulePath {
        &self.nodes().path
    }

    /// Nothing if the keys of a call on the way here are not known.
    pub fn instance(self) -> Option<&'w ModuleInstance> {
        self.0.walk.frame(self.0.module, self.0.frame).filter(|it| it.pattern.is_none()).map(|it| &it.addr)
    }

    pub fn module(self) -> &'a Module {
        self.nodes().config
    }

    /// Where this instance's arguments are evaluated, and the block that gives them.
    pub fn caller(self) -> Option<(Self, &'a ModuleCall)> {
        let ((parent, call), frame) = self.nodes().caller.zip(self.0.walk.frame(self.0.module, self.0.frame))?;
        Some((Self(self.0.walk.at_module(parent, frame.parent).with_each(&frame.each)), call))
    }

    pub fn schema(self, resource: &Resource) -> Option<&'a Block> {
        let node = *self.nodes().resources.get(&(resource.mode, &*resource.type_name, &*resource.name))?;
        Some(&self.0.walk.graph.resource(node)?.schema.block)
    }

    /// Nothing if it fails, or uses a name that is not defined here, even inside `try`.
    pub fn value(self, expr: &Expr) -> Option<Value> {
        let is_defined =
            references(expr).traversals.iter().all(|it| self.0.lookup(&it.root, &it.root_span, &it.steps).is_ok());
        is_defined.then(|| self.0.try_value(expr, &mut Diagnostics::new()))?
    }
}
