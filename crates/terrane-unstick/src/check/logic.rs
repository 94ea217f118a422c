//! Conditions as formulas, to tell whether one can hold while another does not.
//!
//! Locals and module variables are read through to their definitions, and what has a value is folded. What is left are
//! atoms: tests that are the same only if they are spelt alike.
//!
//! With `count = var.a && var.b ? 1 : 0` and a use under `var.a ? ... : null`, the question is whether `a` and
//! `!(a && b)` can both hold. Every assignment of the atoms is tried, so a formula with too many counts as "cannot".

use std::collections::BTreeSet;

use terrane_analysis::ModuleView;
use terrane_config::Repetition;
use terrane_eval::references;
use terrane_syntax::{BinaryOp, Expr, ExprKind, Traversal, UnaryOp};

use super::sites::Guard;
use crate::names::{self, bare, spelling};

/// Definitions can double a formula at each level, so its parts are counted.
const MOST_PARTS: usize = 500;
const MOST_ATOMS: usize = 12;

#[derive(Clone)]
pub(super) enum Formula {
    Constant(bool),
    Atom(AtomId),
    Choice(Box<Choice>),
}

#[derive(Clone)]
pub(super) struct Choice {
    test: Formula,
    then: Formula,
    otherwise: Formula,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AtomId(usize);

impl Formula {
    fn choice(test: Self, then: Self, otherwise: Self) -> Self {
        match (test, then, otherwise) {
            (Self::Constant(true), chosen, _) | (Self::Constant(false), _, chosen) => chosen,
            (_, Self::Constant(a), Self::Constant(b)) if a == b => Self::Constant(a),
            (test, then, otherwise) => Self::Choice(Box::new(Choice { test, then, otherwise })),
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self::choice(self, other, Self::Constant(false))
    }

    pub fn negated(self) -> Self {
        Self::choice(self, Self::Constant(false), Self::Constant(true))
    }

    pub fn atoms(&self) -> BTreeSet<AtomId> {
        match self {
            Self::Constant(_) => BTreeSet::new(),
            Self::Atom(atom) => BTreeSet::from([*atom]),
            Self::Choice(it) => [&it.test, &it.then, &it.otherwise].into_iter().flat_map(Self::atoms).collect(),
        }
    }

    /// Whether it certainly holds for some values of its atoms.
    pub fn can_hold(&self) -> bool {
        let atoms: Vec<_> = self.atoms().into_iter().collect();
        if atoms.len() > MOST_ATOMS {
            return false;
        }
        // Bit N of an assignment is the value of the Nth atom.
        let is_true = |atom, assignment: usize| atoms.binary_search(&atom).is_ok_and(|at| (assignment >> at) & 1 == 1);
        (0..1 << atoms.len()).any(|assignment| self.holds(&|atom| is_true(atom, assignment)))
    }

    fn holds(&self, atom: &dyn Fn(AtomId) -> bool) -> bool {
        match self {
            Self::Constant(value) => *value,
            Self::Atom(own) => atom(*own),
            Self::Choice(it) if it.test.holds(atom) => it.then.holds(atom),
            Self::Choice(it) => it.otherwise.holds(atom),
        }
    }
}

struct Atom {
    text: String,
    is_quantity: bool,
    sources: Sources,
}

/// What an expression depends on in the end.
#[derive(Default)]
pub(super) struct Sources {
    /// Root variables, resources and module calls, by address.
    pub names: BTreeSet<String>,
    /// Whether the user decides it: it is written in the root module, or depends on a root variable.
    pub is_up_to_user: bool,
    /// Whether it uses `each`, `count` or the name of a loop, which can mean anything.
    pub uses_iterator: bool,
}

#[derive(Default)]
pub(super) struct Logic {
    atoms: Vec<Atom>,
    parts: usize,
}

/// What a formula says of an expression.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Test {
    True,
    Positive,
    NotEmpty,
}

impl Logic {
    pub fn guard(&mut self, at: ModuleView<'_>, guard: &Guard) -> Formula {
        match guard {
            Guard::True(expr) => self.formula(at, expr, Test::True),
            Guard::False(expr) => self.formula(at, expr, Test::True).negated(),
            Guard::Positive(expr) => self.formula(at, expr, Test::Positive),
            Guard::NotEmpty(expr) => self.formula(at, expr, Test::NotEmpty),
        }
    }

    /// Whether an atom tests a number or a length, where nothing says that zero is meant to be possible.
    pub fn is_quantity(&self, atom: AtomId) -> bool {
        self.atoms[atom.0].is_quantity
    }

    pub fn sources_of(&self, atom: AtomId) -> &Sources {
        &self.atoms[atom.0].sources
    }

    fn formula(&mut self, at: ModuleView<'_>, expr: &Expr, test: Test) -> Formula {
        self.parts += 1;
        let expr = bare(expr);
        if self.parts < MOST_PARTS
            && let Some(formula) = self.structure(at, expr, test)
        {
            return formula;
        }
        match constant(at, expr, test) {
            Some(value) => Formula::Constant(value),
            None => self.atom(at, &spelling(expr), test, &[expr]),
        }
    }

    /// Nothing if the expression has no form that can be taken apart.
    fn structure(&mut self, at: ModuleView<'_>, expr: &Expr, test: Test) -> Option<Formula> {
        Some(match (expr.kind(), test) {
            (ExprKind::Conditional(it), _) => Formula::choice(
                self.formula(at, &it.condition, Test::True),
                self.formula(at, &it.then, test),
                self.formula(at, &it.otherwise, test),
            ),
            (ExprKind::Unary(UnaryOp::Not, inner), Test::True) => self.formula(at, inner, test).negated(),
            (ExprKind::Binary(first, rest), Test::True) => return self.operators(at, first, rest),
            (ExprKind::Tuple(items), Test::NotEmpty) => Formula::Constant(!items.is_empty()),
            (ExprKind::Object(items), Test::NotEmpty) => Formula::Constant(!items.is_empty()),
            (ExprKind::For(each), Test::NotEmpty) if constant(at, expr, test) != Some(false) => {
                let condition =
                    each.condition.as_ref().map_or(Formula::Constant(true), |it| self.formula(at, it, Test::True));
                self.formula(at, &each.collection, test).and(condition)
            }
            (ExprKind::Reference(reference), _) => return self.named(at, reference, test),
            (_, Test::Positive) => self.formula(at, names::call(expr, &["length"])?.first()?, Test::NotEmpty),
            (_, Test::NotEmpty) => {
                self.formula(at, names::call(expr, &["toset", "tolist", "tomap", "keys", "values"])?.first()?, test)
            }
            _ => return None,
        })
    }

    /// Operators apply from left to right, so the last is the outermost.
    fn operators(&mut self, at: ModuleView<'_>, first: &Expr, rest: &[(BinaryOp, Expr)]) -> Option<Formula> {
        let ((op, right), inner) = rest.split_last()?;
        let left = match inner.last() {
            Some((_, last)) => Expr::new(ExprKind::Binary(first.clone(), inner.to_vec()), first.span().to(last.span())),
            None => first.clone(),
        };
        Some(match (op, bare(right).kind()) {
            (BinaryOp::And, _) => self.formula(at, &left, Test::True).and(self.formula(at, right, Test::True)),
            (BinaryOp::Or, _) => Formula::choice(
                self.formula(at, &left, Test::True),
                Formula::Constant(true),
                self.formula(at, right, Test::True),
            ),
            (BinaryOp::Equal, ExprKind::Bool(true)) => self.formula(at, &left, Test::True),
            (BinaryOp::Equal, ExprKind::Bool(false)) => self.formula(at, &left, Test::True).negated(),
            (BinaryOp::Greater | BinaryOp::NotEqual | BinaryOp::Equal, ExprKind::Integer(0))
                if names::call(&left, &["length"]).is_some_and(|it| it.iter().any(|it| is_block(at, it))) =>
            {
                let positive = self.formula(at, &left, Test::Positive);
                if *op == BinaryOp::Equal { positive.negated() } else { positive }
            }
            (BinaryOp::Equal | BinaryOp::NotEqual, _) => {
                let equality = Expr::new(
                    ExprKind::Binary(left.clone(), vec![(BinaryOp::Equal, right.clone())]),
                    left.span().to(right.span()),
                );
                let known = constant(at, &equality, Test::True).map(Formula::Constant);
                let equal = known.unwrap_or_else(|| {
                    self.atom(at, &format!("{}=={}", spelling(&left), spelling(right)), Test::True, &[&left, right])
                });
                if *op == BinaryOp::Equal { equal } else { equal.negated() }
            }
            _ => return None,
        })
    }

    fn named(&mut self, at: ModuleView<'_>, reference: &Traversal, test: Test) -> Option<Formula> {
        if let Some(block) = names::block(at.module(), reference) {
            if test != Test::NotEmpty || !stands_for_instances(&block, reference) {
                return None;
            }
            return Some(self.guard(at, &Guard::of(block.repetition)?));
        }
        let (at, definition) = definition(at, reference)?;
        if reference.steps.len() != 1 {
            return None;
        }
        Some(self.formula(at, definition, test))
    }

    fn atom(&mut self, at: ModuleView<'_>, spelt: &str, test: Test, exprs: &[&Expr]) -> Formula {
        let text = format!("{spelt} in {}", at.path());
        let is_quantity = test != Test::True;
        if let Some(known) = self.atoms.iter().position(|atom| atom.text == text && atom.is_quantity == is_quantity) {
            return Formula::Atom(AtomId(known));
        }
        self.atoms.push(Atom { text, is_quantity, sources: sources(at, exprs) });
        Formula::Atom(AtomId(self.atoms.len() - 1))
    }
}

fn is_block(at: ModuleView<'_>, expr: &Expr) -> bool {
    names::reference(expr)
        .is_some_and(|it| names::block(at.module(), it).is_some_and(|block| stands_for_instances(&block, it)))
}

/// `BLOCK` or `BLOCK[*].id`, either of which has one element an instance.
fn stands_for_instances(block: &names::Named<'_>, reference: &Traversal) -> bool {
    matches!(block.repetition, Repetition::Count(_) | Repetition::ForEach(_))
        && reference.steps.get(block.steps).is_none_or(|step| step.attribute().is_none() && step.index().is_none())
}

fn constant(at: ModuleView<'_>, expr: &Expr, test: Test) -> Option<bool> {
    let value = at.value(expr).filter(|value| value.is_known())?;
    match test {
        Test::True => terrane_value::convert(&value, &terrane_value::Type::Bool).ok()?.as_bool(),
        Test::Positive => {
            terrane_value::convert(&value, &terrane_value::Type::Number).ok()?.as_i64().map(|count| count > 0)
        }
        Test::NotEmpty => Some(!value.children().is_empty()),
    }
}

/// The expression of a local, or the argument for a module's variable, and where it is evaluated.
fn definition<'a>(at: ModuleView<'a>, reference: &Traversal) -> Option<(ModuleView<'a>, &'a Expr)> {
    if let Some(local) = names::local(at.module(), reference) {
        return Some((at, &local.expr));
    }
    if &*reference.root != "var" {
        return None;
    }
    let (caller, call) = at.caller()?;
    let argument = &call.arguments.get(reference.attribute(0)?)?.value;
    // The variable may put its default in the place of a null.
    if caller.value(argument).is_some_and(|value| value.is_null()) {
        return None;
    }
    Some((caller, argument))
}

pub(super) fn sources(at: ModuleView<'_>, exprs: &[&Expr]) -> Sources {
    let mut found = Sources { is_up_to_user: at.path().is_root(), ..Sources::default() };
    let mut pending: Vec<_> = exprs.iter().map(|expr| (at, (*expr).clone())).collect();
    let mut seen = BTreeSet::new();
    while let Some((at, expr)) = pending.pop() {
        for reference in references(&expr).traversals {
            let name = |steps| format!("{}{}", at.path().prefix(), reference.span_through(steps).text());
            if let Some((inner, expr)) = definition(at, &reference) {
                if seen.insert(name(1)) {
                    pending.push((inner, expr.clone()));
                }
            } else if let Some(block) = names::block(at.module(), &reference) {
                found.names.insert(name(block.steps));
            } else if &*reference.root == "var" && at.path().is_root() {
                found.names.insert(name(1));
                found.is_up_to_user = true;
            } else if !matches!(&*reference.root, "var" | "path" | "terraform" | "tofu") {
                found.uses_iterator = true;
            }
        }
    }
    found
}
