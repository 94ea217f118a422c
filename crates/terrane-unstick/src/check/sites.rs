//! Every `BLOCK[0]` in a module, with the conditions under which it is evaluated.

use terrane_base::Diagnostics;
use terrane_config::{Condition, Module, Repetition};
use terrane_syntax::{BinaryOp, Body, Expr, ExprKind, Key, Traversal};

use crate::names;

pub(super) struct Site {
    pub reference: Traversal,
    /// How many of its steps name the block. The index is the next.
    pub named: usize,
    pub count: Expr,
    pub guards: Vec<Guard>,
}

/// What must hold of an expression for something to be evaluated.
#[derive(Clone)]
pub(super) enum Guard {
    True(Expr),
    False(Expr),
    Positive(Expr),
    NotEmpty(Expr),
}

impl Guard {
    pub fn of(repetition: &Repetition) -> Option<Self> {
        match repetition {
            Repetition::Single => None,
            Repetition::Count(expr) => Some(Self::Positive(expr.clone())),
            Repetition::ForEach(expr) => Some(Self::NotEmpty(expr.clone())),
            Repetition::Enabled(expr) => Some(Self::True(expr.clone())),
        }
    }

    pub fn expr(&self) -> &Expr {
        let (Self::True(expr) | Self::False(expr) | Self::Positive(expr) | Self::NotEmpty(expr)) = self;
        expr
    }
}

pub(super) fn sites(module: &Module) -> Vec<Site> {
    let mut finder = Finder { module, guards: Vec::new(), found: Vec::new() };
    module.locals.values().for_each(|local| finder.expr(&local.expr));
    module.providers.values().for_each(|provider| finder.body(&provider.body));
    module.checks.values().for_each(|check| finder.after(&check.asserts, |_| {}));
    module.outputs.values().for_each(|output| finder.after(&output.preconditions, |finder| finder.expr(&output.expr)));
    for call in module.calls.values() {
        finder.repeated(&call.repetition, |finder| call.arguments.values().for_each(|it| finder.expr(&it.value)));
    }
    for block in module.resources.values() {
        finder.repeated(&block.repetition, |finder| {
            finder.after(&block.lifecycle.preconditions, |finder| {
                finder.body(&block.body);
                finder.after(&block.lifecycle.postconditions, |_| {});
                block.provisioners.iter().for_each(|it| finder.body(&it.body));
            });
        });
    }
    finder.found
}

struct Finder<'m> {
    module: &'m Module,
    guards: Vec<Guard>,
    found: Vec<Site>,
}

impl Finder<'_> {
    fn under(&mut self, guards: impl IntoIterator<Item = Guard>, work: impl FnOnce(&mut Self)) {
        let outer = self.guards.len();
        self.guards.extend(guards);
        work(self);
        self.guards.truncate(outer);
    }

    fn repeated(&mut self, repetition: &Repetition, work: impl FnOnce(&mut Self)) {
        repetition.expr().into_iter().for_each(|expr| self.expr(expr));
        self.under(Guard::of(repetition), work);
    }

    fn after(&mut self, conditions: &[Condition], work: impl FnOnce(&mut Self)) {
        conditions.iter().for_each(|it| self.expr(&it.condition));
        self.under(conditions.iter().map(|it| Guard::True(it.condition.clone())), work);
    }

    fn body(&mut self, body: &Body) {
        let Some(content) = body.as_native() else {
            // In JSON, a `dynamic` block cannot be told from an argument without the schema.
            let arguments = body.just_attributes(&mut Diagnostics::new());
            for argument in arguments.iter().filter(|it| !it.value.span().text().contains("for_each")) {
                self.expr(&argument.value);
            }
            return;
        };
        content.attributes.iter().for_each(|it| self.expr(&it.value));
        for block in &content.blocks {
            if &*block.kind == "dynamic"
                && let Some(parts) = block.body.as_native()
                && let Some(collection) = parts.expr("for_each")
            {
                self.repeated(&Repetition::ForEach(collection.clone()), |this| {
                    parts.blocks.iter().for_each(|it| this.body(&it.body));
                });
            } else {
                self.body(&block.body);
            }
        }
    }

    fn expr(&mut self, expr: &Expr) {
        match expr.kind() {
            ExprKind::Call(call) if matches!(&*call.name, "try" | "can") => {}
            ExprKind::Conditional(it) => {
                self.expr(&it.condition);
                self.under([Guard::True(it.condition.clone())], |this| this.expr(&it.then));
                self.under([Guard::False(it.condition.clone())], |this| this.expr(&it.otherwise));
            }
            // Either side of `&&` or `||` can settle the result, and then an error in the other does not count.
            ExprKind::Binary(first, rest) if rest.iter().any(|(op, _)| matches!(op, BinaryOp::And | BinaryOp::Or)) => {
                // An operand matters only if the others are true beside `&&`, or false beside `||`.
                let has_or = rest.iter().any(|(op, _)| *op == BinaryOp::Or);
                let guard = if has_or { Guard::False } else { Guard::True };
                let has_one_operator = rest.iter().all(|(op, _)| *op == rest[0].0);
                let operands: Vec<_> = std::iter::once(first).chain(rest.iter().map(|(_, operand)| operand)).collect();
                for (position, operand) in operands.iter().enumerate() {
                    let others = operands.iter().enumerate().filter(|(other, _)| *other != position);
                    let guards = others.map(|(_, &other)| guard(if has_one_operator { other } else { expr }.clone()));
                    self.under(guards, |this| this.expr(operand));
                }
            }
            ExprKind::For(each) => self.repeated(&Repetition::ForEach(each.collection.clone()), |this| {
                each.condition.iter().for_each(|condition| this.expr(condition));
                let guard = each.condition.clone().map(Guard::True);
                this.under(guard, |this| each.key.iter().chain([&each.value]).for_each(|inner| this.expr(inner)));
            }),
            kind => {
                if let ExprKind::Reference(reference) = kind
                    && let Some(names::Named { repetition: Repetition::Count(count), steps }) =
                        names::block(self.module, reference)
                    && reference.steps.get(steps).and_then(|step| step.key()) == Some(Key::Integer(0))
                {
                    self.found.push(Site {
                        reference: reference.clone(),
                        named: steps,
                        count: count.clone(),
                        guards: self.guards.clone(),
                    });
                }
                expr.each_child(&mut |child| self.expr(child));
            }
        }
    }
}
