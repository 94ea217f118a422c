//! The evaluator. Every expression gives a value, even after an error: a conditional's result takes its type from both
//! branches, the failed and discarded one included, so each placeholder has the type that it has in the peers.
//!
//! In a few places an unknown result bears no marks though its inputs do. That too follows the peers: such a result
//! shows nothing, and marking it would refuse outputs and `for_each` arguments that they accept.

mod access;
mod awaited;
mod call;
mod conditional;
mod explain;
mod loops;
mod once;
mod operators;
mod template;
#[cfg(test)]
mod tests;
mod traced;

use std::collections::BTreeMap;

use terrane_base::{Code, Diagnostic, Diagnostics, Name};
use terrane_syntax::{Expr, ExprKind, ObjectItem, Step, Traversal};
use terrane_value::{Marks, Number, Origins, Type, Value, convert};

pub use explain::describe;
pub use loops::element_key;

use crate::{ConstantScope, Scope, Shared, Trail};

/// The expression's value or, after an error, an unknown of no type.
pub fn evaluate(expr: &Expr, scope: &dyn Scope, diagnostics: &mut Diagnostics) -> Value {
    let mut evaluator = Evaluator::new(scope);
    let context = scope.function_context();
    evaluator.sharing = context.and_then(|context| context.shared).map(|shared| (shared, expr));
    let value = evaluator.value(expr);
    if let Some(trail) = context.and_then(|context| context.trail) {
        trail.append(evaluator.trail);
    }
    if let Some(error) = evaluator.past_limit {
        diagnostics.push(error);
        return Value::dynamic();
    }
    diagnostics.extend(evaluator.errors);
    if evaluator.failures == 0 { value } else { Value::dynamic() }
}

/// Evaluates with no names and no functions, taking JSON strings literally.
pub fn evaluate_constant(expr: &Expr, diagnostics: &mut Diagnostics) -> Value {
    evaluate(expr, &ConstantScope, diagnostics)
}

struct Evaluator<'a> {
    scope: &'a dyn Scope,
    /// The names that `for` has bound, innermost last.
    locals: Vec<(Name, Value)>,
    errors: Vec<Diagnostic>,
    /// Counts errors, whether or not they are worded.
    failures: usize,
    /// Errors will be discarded, so they are counted and never built.
    quiet: bool,
    /// Inside a `for` over a marked collection, whose elements bear no mark: messages must show no value.
    hidden: bool,
    /// How many elements `for` has made that may still be held.
    elements: usize,
    limits: Limits,
    /// This error is not one that `try` may discard: the peers would give a value, and not the fallback.
    past_limit: Option<Diagnostic>,
    /// Where results are shared, and the expression that holds all the sites.
    sharing: Option<(&'a Shared, &'a Expr)>,
    /// A running count of roughly the bytes handled, which tells what is costly.
    work: usize,
    trail: Trail,
}

/// What one expression may build, so that a runaway one is refused before it exhausts memory.
#[derive(Clone, Copy)]
struct Limits {
    elements: usize,
    text_bytes: usize,
    /// A part that is shared counts each time, since whatever converts or writes the value meets it each time.
    value_bytes: usize,
}

/// The most bytes that a template or function may put together as a string.
pub(crate) const LONGEST_TEXT: usize = 256 << 20;
/// The work of evaluating one expression, beside that of its parts.
const EXPRESSION_WORK: usize = 16;
const LIMITS: Limits = Limits { elements: 10_000_000, text_bytes: LONGEST_TEXT, value_bytes: 2 << 30 };

/// What a value is needed as, in the words of the errors about it.
struct Role {
    /// Begins a sentence.
    name: &'static str,
    null_summary: &'static str,
    type_summary: &'static str,
}

const OBJECT_KEY: Role = Role { name: "A key", null_summary: "Null value as key", type_summary: "Incorrect key type" };

/// How much had gone wrong at some earlier point.
#[derive(Clone, Copy)]
struct Checkpoint {
    errors: usize,
    failures: usize,
}

/// Collects what makes a result unknown as a whole, and the marks that it inherits.
#[derive(Default)]
struct Influence {
    marks: Marks,
    unknown: Option<Origins>,
}

impl Influence {
    /// Notes a value that decides the result's shape.
    fn note(&mut self, value: &Value) {
        self.marks |= value.marks();
        if let Some(unknown) = value.as_unknown() {
            self.unknown = Some(self.unknown.take().unwrap_or_default().union(&unknown.origins));
        }
    }

    fn finish(self, known: impl FnOnce() -> Value) -> Value {
        self.unknown.map_or_else(known, |origins| Value::unknown_from(Type::Dynamic, origins)).with_marks(self.marks)
    }
}

/// An unknown that waits for what `source` waits for, and has its marks.
fn unknown_like(ty: Type, source: &Value) -> Value {
    Value::unknown_from(ty, source.origins()).with_marks(source.marks())
}

impl<'a> Evaluator<'a> {
    fn new(scope: &'a dyn Scope) -> Self {
        Self {
            scope,
            locals: Vec::new(),
            errors: Vec::new(),
            failures: 0,
            quiet: false,
            hidden: false,
            elements: 0,
            limits: LIMITS,
            past_limit: None,
            sharing: None,
            work: 0,
            trail: Trail::default(),
        }
    }

    fn exceed(&mut self, limit: String, expr: &Expr) {
        self.past_limit.get_or_insert_with(|| {
            Diagnostic::error(Code::ValueLimit, "Value too large")
                .detail(format!("One expression may build at most {limit}."))
                .at(expr.span())
                .help(
                    "Check for loops, templates or local values that multiply each other, and filter before combining.",
                )
        });
    }

    /// Reports a size that is past the limit.
    fn check_size(&mut self, size: usize, expr: &Expr) {
        if size > self.limits.value_bytes {
            self.exceed(format!("a value of {} MiB", self.limits.value_bytes >> 20), expr);
        }
    }

    fn value(&mut self, expr: &Expr) -> Value {
        self.add_work(EXPRESSION_WORK);
        let value = self.unlimited_value(expr);
        let size = value.size().max(value.ty().size());
        // What a name stands for exists already.
        let fits = size <= self.limits.value_bytes || matches!(expr.kind(), ExprKind::Reference(_));
        if fits {
            return value;
        }
        self.check_size(size, expr);
        Value::dynamic()
    }

    fn unlimited_value(&mut self, expr: &Expr) -> Value {
        match expr.kind() {
            ExprKind::Null => Value::null(Type::Dynamic),
            ExprKind::Bool(value) => Value::bool(*value),
            ExprKind::Integer(value) => Value::number(Number::literal(*value)),
            ExprKind::Decimal(text) => self.decimal(text, expr),
            ExprKind::String(text) => Value::string(text.clone()),
            ExprKind::JsonString(string) => self.json_string(string, expr),
            ExprKind::Template(parts) => self.once_whole(expr, |this| this.template(parts)),
            ExprKind::TemplateLoop(each) => self.once_whole(expr, |this| this.template_loop(each)),
            ExprKind::Interpolation(inner) | ExprKind::Parentheses(inner) => self.value(inner),
            ExprKind::Tuple(items) => {
                self.once_whole(expr, |this| Value::tuple(items.iter().map(|item| this.value(item))))
            }
            ExprKind::Object(items) => self.once_whole(expr, |this| this.object(items)),
            ExprKind::Reference(traversal) => self.reference(traversal, &traversal.steps),
            ExprKind::Access(base, steps) => self.access(base, steps),
            ExprKind::Call(call) => self.call(call, expr),
            ExprKind::Unary(op, operand) => self.unary(*op, operand),
            ExprKind::Binary(first, rest) => self.binary(first, rest),
            ExprKind::Conditional(conditional) => self.conditional(conditional),
            ExprKind::For(each) => self.for_expression(each),
            ExprKind::Invalid => Value::dynamic(),
        }
    }

    /// Counts an error, and words it only if it will be kept. Returns a placeholder.
    #[cold]
    fn fail(&mut self, error: impl FnOnce(&mut Self) -> Diagnostic) -> Value {
        if !self.quiet {
            let error = error(self);
            self.errors.push(error);
        }
        self.failures += 1;
        Value::dynamic()
    }

    fn fail_with(&mut self, errors: impl IntoIterator<Item = Diagnostic>) -> Value {
        if !self.quiet {
            self.errors.extend(errors);
        }
        self.failures += 1;
        Value::dynamic()
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint { errors: self.errors.len(), failures: self.failures }
    }

    fn failed_since(&self, checkpoint: Checkpoint) -> bool {
        self.failures > checkpoint.failures
    }

    fn forget_since(&mut self, checkpoint: Checkpoint) {
        self.errors.truncate(checkpoint.errors);
        self.failures = checkpoint.failures;
    }

    /// Runs with errors discarded. After one, the value is a placeholder, and comes as `Err`.
    fn attempt(&mut self, run: impl FnOnce(&mut Self) -> Value) -> Result<Value, Value> {
        let start = self.checkpoint();
        let quiet = std::mem::replace(&mut self.quiet, true);
        let value = run(self);
        let outcome = if self.failed_since(start) { Err(value) } else { Ok(value) };
        self.forget_since(start);
        self.quiet = quiet;
        outcome
    }

    /// Runs with errors discarded, and gives the value or its placeholder.
    fn ignoring_errors(&mut self, run: impl FnOnce(&mut Self) -> Value) -> Value {
        let (Ok(value) | Err(value)) = self.attempt(run);
        value
    }

    /// The value of a traversal's name, and how many of the steps that took.
    fn root_value(&self, traversal: &Traversal, steps: &[Step]) -> Result<(Value, usize), Diagnostics> {
        match self.locals.iter().rfind(|(name, _)| *name == traversal.root) {
            Some((_, value)) => Ok((value.clone(), 0)),
            None => self.scope.lookup(&traversal.root, &traversal.root_span, steps),
        }
    }

    /// The value of a name with the given first steps of its traversal.
    fn reference(&mut self, traversal: &Traversal, steps: &[Step]) -> Value {
        match self.root_value(traversal, steps) {
            Ok((value, taken)) => {
                let (taken, rest) = steps.split_at(taken.min(steps.len()));
                self.steps(value, &traversal.root_span, taken.last(), rest)
            }
            Err(errors) => self.fail_with(errors),
        }
    }

    fn decimal(&mut self, text: &str, expr: &Expr) -> Value {
        text.parse::<Number>().map(Value::number).unwrap_or_else(|cause| {
            self.fail(|_| {
                Diagnostic::error(Code::InvalidNumber, "Invalid number literal")
                    .detail(format!("This number cannot be used: {cause}."))
                    .at(expr.span())
            })
        })
    }

    fn object(&mut self, items: &[ObjectItem]) -> Value {
        let mut influence = Influence::default();
        let mut entries = Vec::with_capacity(items.len());
        for item in items {
            let key = match item.key.kind() {
                ExprKind::Reference(traversal) if traversal.static_steps().len() == traversal.steps.len() => {
                    self.fail(|_| ambiguous_key(&item.key))
                }
                _ => {
                    let key = self.value(&item.key);
                    self.primitive(key, &Type::String, &item.key, &OBJECT_KEY)
                }
            };
            let value = self.value(&item.value);
            influence.note(&key);
            if let Some(name) = key.as_name() {
                entries.push((name.clone(), value));
            }
        }
        if entries.len() == items.len() && items.first().is_some_and(|item| item.key.is_json_string()) {
            self.check_json_keys(items, &entries);
        }
        let object = influence.finish(|| Value::object(entries));
        if object.is_unknown() { object.unmarked() } else { object }
    }

    /// Native syntax lets the last of two equal keys win; JSON does not.
    fn check_json_keys(&mut self, items: &[ObjectItem], entries: &[(Name, Value)]) {
        let mut seen = BTreeMap::new();
        for (item, (name, _)) in items.iter().zip(entries) {
            if let Some(first) = seen.insert(name, item.key.span()) {
                self.fail(|_| {
                    Diagnostic::error(Code::DuplicateKey, "Duplicate object attribute")
                        .detail(format!("This object already has a property of this name, at {first}."))
                        .at(item.key.span())
                        .help("Remove one of the two.")
                });
            }
        }
    }

    /// Converts to a primitive that is not null.
    fn primitive(&mut self, value: Value, ty: &Type, expr: &Expr, role: &Role) -> Value {
        if value.is_null() {
            return self.fail(|this| {
                let error = Diagnostic::error(Code::NullValue, role.null_summary)
                    .detail(format!("{} cannot be null.", role.name));
                this.explained(error, expr).help("Test for null first, or give a fallback with `coalesce()`.")
            });
        }
        self.converted(value, ty, expr, role.name, role.type_summary).unwrap_or_else(Value::dynamic)
    }

    fn converted(&mut self, value: Value, ty: &Type, expr: &Expr, role: &str, summary: &str) -> Option<Value> {
        if value.ty() == ty {
            return Some(value);
        }
        let converted = convert(&value, ty).ok();
        if converted.is_none() {
            self.fail(|this| this.wrong_type(&value, ty, expr, role, summary));
        }
        converted
    }
}

fn ambiguous_key(key: &Expr) -> Diagnostic {
    let text = key.span().text();
    Diagnostic::error(Code::AmbiguousKey, "Ambiguous attribute key")
        .detail("A key with dots could be a reference or a name.")
        .at(key.span())
        .help(format!("For its value, write `({text})`; for the name itself, put it in double quotes."))
}
