//! Reading an expression for its form without evaluating it, as `depends_on`, `type` and the like are read.
//! In JSON such an expression is written inside a string, and these readers look there.

use std::fmt;

use terrane_base::{Code, Diagnostic, Name, quote};

use crate::{Call, Expr, ExprKind, ObjectItem, Step, StepKind, Traversal};

/// An index that is written as a literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key<'a> {
    Integer(i64),
    String(&'a Name),
}

impl Expr {
    /// The native expression that a JSON string spells without `${ }`; otherwise this expression.
    pub fn as_native(&self) -> &Expr {
        match self.kind() {
            ExprKind::JsonString(string) => string.expression(self.span()).unwrap_or(self),
            _ => self,
        }
    }

    pub fn is_json_string(&self) -> bool {
        matches!(self.kind(), ExprKind::JsonString(_))
    }

    /// A name and any steps, computed indexes and splats included.
    pub fn as_reference(&self) -> Option<&Traversal> {
        if let ExprKind::Reference(traversal) = self.as_native().kind() { Some(traversal) } else { None }
    }

    /// A name followed only by attributes and literal indexes.
    pub fn as_traversal(&self) -> Option<&Traversal> {
        self.as_reference().filter(|traversal| traversal.static_steps().len() == traversal.steps.len())
    }

    /// A single bare word; `true`, `false` and `null` count.
    pub fn as_keyword(&self) -> Option<&str> {
        match self.as_native().kind() {
            ExprKind::Reference(traversal) if traversal.steps.is_empty() => Some(&traversal.root),
            ExprKind::Null => Some("null"),
            ExprKind::Bool(true) => Some("true"),
            ExprKind::Bool(false) => Some("false"),
            _ => None,
        }
    }

    /// A string with no interpolation, a bare object key, or any JSON string taken literally.
    pub fn as_string(&self) -> Option<&Name> {
        match self.kind() {
            ExprKind::String(text) => Some(text),
            ExprKind::JsonString(string) => Some(string.text()),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Expr]> {
        if let ExprKind::Tuple(items) = self.kind() { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&[ObjectItem]> {
        if let ExprKind::Object(items) = self.kind() { Some(items) } else { None }
    }

    pub fn as_call(&self) -> Option<&Call> {
        if let ExprKind::Call(call) = self.as_native().kind() { Some(call) } else { None }
    }

    /// An object's key read as a traversal, as in `providers = { aws = ..., aws.west = ... }`.
    pub fn key_as_traversal(&self) -> Option<Traversal> {
        match self.kind() {
            ExprKind::String(name) if **name == *self.span().text() => {
                Some(Traversal { root: name.clone(), root_span: self.span().clone(), steps: Vec::new() })
            }
            _ => self.as_traversal().cloned(),
        }
    }

    pub fn static_traversal(&self) -> Result<&Traversal, Diagnostic> {
        self.as_traversal().ok_or_else(|| {
            let error = self.not_static("a single reference, made only of names and constant indexes");
            match self.kind() {
                ExprKind::String(text) if !text.is_empty() => error.help("Remove the quotes around the reference."),
                _ => error.help("Name the object directly, with no operators, function calls, templates or splats."),
            }
        })
    }

    pub fn static_list(&self) -> Result<&[Expr], Diagnostic> {
        self.as_list().ok_or_else(|| self.not_static("a list that is written out").help("Write it as `[a, b]`."))
    }

    pub fn static_map(&self) -> Result<&[ObjectItem], Diagnostic> {
        self.as_map().ok_or_else(|| self.not_static("a map that is written out").help("Write it as `{ key = value }`."))
    }

    fn not_static(&self, wanted: &str) -> Diagnostic {
        Diagnostic::error(Code::NotStatic, "Invalid expression")
            .detail(format!("This is read before anything is evaluated, so it must be {wanted}."))
            .at(self.span())
    }
}

impl Step {
    /// The key of an index that is a literal string or whole number.
    pub fn key(&self) -> Option<Key<'_>> {
        match self.index()?.kind() {
            ExprKind::Integer(index) => Some(Key::Integer(*index)),
            ExprKind::String(key) => Some(Key::String(key)),
            _ => None,
        }
    }

    /// Whether this is an attribute or a literal index.
    pub fn is_static(&self) -> bool {
        self.attribute().is_some() || self.key().is_some()
    }
}

impl Traversal {
    /// The steps before the first splat or computed index.
    pub fn static_steps(&self) -> &[Step] {
        &self.steps[..self.steps.iter().take_while(|step| step.is_static()).count()]
    }
}

/// The form that addresses are parsed from: no spaces or comments, and `[0]` for `.0`.
impl fmt::Display for Traversal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.root)?;
        self.steps.iter().try_for_each(|step| step.fmt(f))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.kind, self.key()) {
            (StepKind::Attribute(name), _) => write!(f, ".{name}"),
            (StepKind::Splat { .. }, _) => f.write_str("[*]"),
            (_, Some(Key::Integer(index))) => write!(f, "[{index}]"),
            (_, Some(Key::String(key))) => write!(f, "[{}]", quote(key)),
            (StepKind::Index(key), None) => write!(f, "[{}]", key.span().text()),
        }
    }
}
