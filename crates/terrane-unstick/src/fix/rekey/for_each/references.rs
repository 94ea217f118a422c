//! Rewriting `count.index` within the converted blocks, and every reference to them, so that each keeps its value.

use terrane_base::addr::InstanceKey;
use terrane_base::{Diagnostic, Span, quote};
use terrane_config::Config;
use terrane_syntax::{Expr, ExprKind, Key, Step, StepKind, Traversal};

use super::keying::{KeyAt, Keying};
use crate::fix::rekey::sites::{Role, each_site, fresh_name, is_whole, naming_steps};
use crate::fix::rekey::{KeyMap, literal_key};
use crate::fix::subject::Subject;
use crate::names::{self, spelling};
use crate::rewrite::Edits;

pub(super) struct Rewriter<'a> {
    subjects: &'a [Subject<'a>],
    keying: &'a Keying,
    declared: &'a KeyMap,
    is_inside: bool,
    role: Role,
    pub edits: Edits,
    /// Where a converted block still uses its position.
    pub positional: Option<Span>,
}

impl<'a> Rewriter<'a> {
    pub fn run(
        config: &Config,
        subjects: &'a [Subject<'a>],
        keying: &'a Keying,
        declared: &'a KeyMap,
    ) -> Result<Self, Diagnostic> {
        let mut this = Self {
            subjects,
            keying,
            declared,
            is_inside: false,
            role: Role::Value,
            edits: Edits::default(),
            positional: None,
        };
        let count = subjects[0].repetition.expr().map(|it| it.span().text()).unwrap_or_default();
        each_site(config, subjects, |site| {
            let value = &site.argument.value;
            this.is_inside = site.is_inside;
            this.role = site.role;
            match site.role {
                Role::Repetition if site.is_inside => {
                    this.edits.replace(&site.argument.name_span, "for_each");
                    this.edits.replace(value.span(), &keying.for_each);
                }
                // It goes on counting the list, so that it can be converted in its turn.
                Role::Repetition if this.is_length(value) => this.edits.replace(value.span(), count),
                _ => this.expr(value),
            }
        })?;
        Ok(this)
    }

    fn is_length(&self, expr: &Expr) -> bool {
        matches!(names::call(expr, &["length"]), Some([all]) if is_whole(self.subjects, all))
    }

    fn is_own_index(&self, expr: &Expr) -> bool {
        self.is_inside && names::reference(expr).is_some_and(|it| it.to_string() == "count.index")
    }

    fn each_for(&self, spelt: &str) -> Option<&'static str> {
        self.keying.sequences.iter().find(|it| it.spelling == spelt).map(|it| it.element)
    }

    fn expr(&mut self, expr: &Expr) {
        match expr.kind() {
            ExprKind::Call(_) if self.is_length(expr) => return,
            ExprKind::Call(_) => {
                if let Some([from, index]) = names::call(expr, &["element"])
                    && self.is_own_index(index)
                    && let Some(text) =
                        self.each_for(&spelling(from)).map(str::to_owned).or_else(|| self.own_instance(from))
                {
                    return self.edits.replace(expr.span(), text);
                }
            }
            ExprKind::Reference(_) if self.is_own_index(expr) => {
                self.positional.get_or_insert_with(|| expr.span().clone());
                return self.edits.replace(expr.span(), format!("index({}, each.key)", self.keying.keys));
            }
            ExprKind::Reference(reference) => {
                if let Some(named) = naming_steps(self.subjects, reference) {
                    return self.block(reference, named);
                }
                let is_rewritten = self.element(reference.root.to_string(), &reference.root_span, &reference.steps);
                if is_rewritten {
                    return;
                }
            }
            ExprKind::Access(base, steps) if self.is_inside => {
                let is_rewritten = self.element(spelling(base), base.span(), steps);
                if is_rewritten {
                    return;
                }
            }
            _ => {}
        }
        expr.each_child(&mut |child| self.expr(child));
    }

    fn indexes(&mut self, steps: &[Step]) {
        steps.iter().filter_map(Step::index).for_each(|index| self.expr(index));
    }

    /// Rewrites `LIST[count.index]` at the start of a traversal, and says whether it was there.
    fn element(&mut self, base: String, start: &Span, steps: &[Step]) -> bool {
        let Some(at) = steps.iter().position(|step| step.index().is_some_and(|it| self.is_own_index(it))) else {
            return false;
        };
        let spelt = steps[..at].iter().fold(base, |text, step| format!("{text}{step}"));
        let Some(each) = self.each_for(&spelt) else { return false };
        self.edits.replace(&start.to(&steps[at].span), each);
        self.indexes(&steps[at + 1..]);
        true
    }

    /// For `element(BLOCK[*].id, count.index)`, the same of the instance with this one's key.
    fn own_instance(&self, from: &Expr) -> Option<String> {
        let reference = names::reference(from)?;
        let named = naming_steps(self.subjects, reference)?;
        let rest = match &reference.steps[named..] {
            [] => &[],
            [Step { kind: StepKind::Splat { reach }, .. }, rest @ ..] if *reach == rest.len() => rest,
            _ => return None,
        };
        if !rest.iter().all(Step::is_static) {
            return None;
        }
        let rest: String = rest.iter().map(Step::to_string).collect();
        Some(format!("{}[each.key]{rest}", reference.span_through(named).text()))
    }

    /// Rewrites a reference to a converted block, which its first `named` steps name.
    fn block(&mut self, reference: &Traversal, named: usize) {
        let name = reference.span_through(named);
        let steps = &reference.steps[named..];
        let Some((step, rest)) = steps.split_first() else {
            if !matches!(self.role, Role::DependsOn | Role::Trigger) {
                self.in_order(&name, None, &name);
            }
            return;
        };
        match &step.kind {
            StepKind::Index(index) if self.is_own_index(index) => self.edits.replace(&step.span, "[each.key]"),
            StepKind::Index(index) => self.position(step, index, rest),
            StepKind::Splat { reach } => match rest.get(*reach) {
                Some(index) if index.index().is_some_and(|it| self.is_own_index(it)) => {
                    self.edits.replace(&step.span, "[each.key]");
                    self.edits.replace(&index.span, "");
                    return self.indexes(&rest[reach + 1..]);
                }
                _ => self.in_order(&name, Some(&step.span), &reference.span_through(named + 1 + reach)),
            },
            StepKind::Attribute(_) => {}
        }
        self.indexes(rest);
    }

    /// Rewrites `[POSITION]` as the key at that position.
    fn position(&mut self, step: &Step, index: &Expr, rest: &[Step]) {
        let KeyAt { before, after } = &self.keying.key_at;
        let literal = if let Some(Key::Integer(position)) = step.key() { Some(position) } else { None };
        let key = literal.and_then(|position| literal_key(self.declared, &InstanceKey::Int(position)));
        match (self.role, literal, key) {
            (Role::DependsOn | Role::Trigger, _, Some(key)) => {
                self.edits.replace(&step.span, format!("[{}]", quote(key)))
            }
            (Role::DependsOn, ..) => self.edits.replace(&step.span.to(&rest.last().unwrap_or(step).span), ""),
            (_, Some(position), _) => self.edits.replace(&step.span, format!("[{before}{position}{after}]")),
            _ => {
                self.edits.insert_before(index.span(), before);
                self.expr(index);
                self.edits.insert_after(index.span(), after);
            }
        }
    }

    /// The instances as a list in their old order. `whole` runs from the name to the last step that `splat` applies.
    fn in_order(&mut self, name: &Span, splat: Option<&Span>, whole: &Span) {
        if self.keying.is_sorted {
            self.edits.insert_before(name, "values(");
            return self.edits.insert_after(name, ")");
        }
        let key = fresh_name("key", whole.text());
        self.edits.insert_before(name, format!("[for {key} in {} : ", self.keying.guarded_keys));
        match splat {
            Some(splat) => self.edits.replace(splat, format!("[{key}]")),
            None => self.edits.insert_after(name, format!("[{key}]")),
        }
        self.edits.insert_after(whole, "]");
    }
}
