//! The one form in which errors and warnings reach the user. No field may hold a sensitive value.

use std::collections::HashSet;
use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::{Code, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

/// An error or warning. It is boxed so that a `Result` that carries one stays small.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic(Box<DiagnosticData>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DiagnosticData {
    pub severity: Severity,
    pub code: Code,
    /// A short fixed title; the peers' own where they have the same fault, since people search for it.
    pub summary: String,
    /// The cause, in whole sentences.
    pub detail: String,
    pub span: Option<Span>,
    /// Other places that play a part.
    pub labels: Vec<Label>,
    /// The values involved, each as an expression and a statement about it: `("var.n", "is 3")`.
    pub values: Vec<(String, String)>,
    /// Next steps. A command goes on a line of its own, indented by two spaces.
    pub help: Vec<String>,
    /// The resource instance or other object that was being worked on.
    pub address: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub span: Span,
    pub message: String,
}

impl Diagnostic {
    pub fn new(severity: Severity, code: Code, summary: impl Into<String>) -> Self {
        Self(Box::new(DiagnosticData {
            severity,
            code,
            summary: summary.into(),
            detail: String::new(),
            span: None,
            labels: Vec::new(),
            values: Vec::new(),
            help: Vec::new(),
            address: None,
        }))
    }

    pub fn error(code: Code, summary: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, summary)
    }

    pub fn warning(code: Code, summary: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, summary)
    }

    #[must_use]
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.0.detail = detail.into();
        self
    }

    #[must_use]
    pub fn at(mut self, span: &Span) -> Self {
        self.0.span = Some(span.clone());
        self
    }

    /// Sets the span unless there is one already.
    #[must_use]
    pub fn or_at<'a>(mut self, span: impl Into<Option<&'a Span>>) -> Self {
        self.0.span = self.0.span.take().or_else(|| span.into().cloned());
        self
    }

    #[must_use]
    pub fn label(mut self, span: &Span, message: impl Into<String>) -> Self {
        self.0.labels.push(Label { span: span.clone(), message: message.into() });
        self
    }

    #[must_use]
    pub fn value(mut self, expression: impl Into<String>, statement: impl Into<String>) -> Self {
        self.0.values.push((expression.into(), statement.into()));
        self
    }

    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help.push(help.into());
        self
    }

    /// Adds "Did you mean" if a candidate is close to what was given.
    #[must_use]
    pub fn suggest<S: AsRef<str>>(self, given: &str, candidates: impl IntoIterator<Item = S>) -> Self {
        match crate::nearest(given, candidates) {
            Some(near) => self.help(format!("Did you mean `{}`?", near.as_ref())),
            None => self,
        }
    }

    #[must_use]
    pub fn about(mut self, address: impl fmt::Display) -> Self {
        self.0.address = Some(address.to_string());
        self
    }

    /// Turns an error into a warning, and says why the run can go on.
    #[must_use]
    pub fn excused(mut self, reason: &str) -> Self {
        if self.is_error() {
            self.severity = Severity::Warning;
            self.detail = format!("{} {reason}", self.detail).trim_start().to_owned();
        }
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl Deref for Diagnostic {
    type Target = DiagnosticData;

    fn deref(&self) -> &DiagnosticData {
        &self.0
    }
}

impl DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut DiagnosticData {
        &mut self.0
    }
}

/// A plain form for logs and tests.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.severity, self.summary)?;
        if let Some(span) = &self.span {
            write!(f, " ({span})")?;
        }
        let mut lines = std::iter::once(&self.0.detail).chain(&self.0.help).filter(|line| !line.is_empty());
        lines.try_for_each(|line| write!(f, "\n{line}"))
    }
}

impl std::error::Error for Diagnostic {}

/// Proof that an error has been reported. Only [`Diagnostics`] gives one, so no step can fail without a reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failed(());

/// Diagnostics in the order that they were found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(Diagnostic::is_error)
    }

    pub fn fail(&mut self, mut error: Diagnostic) -> Failed {
        error.severity = Severity::Error;
        self.push(error);
        Failed(())
    }

    /// Fails if any of them is an error.
    pub fn check(&self) -> Result<(), Failed> {
        if self.has_errors() { Err(Failed(())) } else { Ok(()) }
    }

    /// Adds more, and fails if any of those is an error.
    pub fn add(&mut self, more: Diagnostics) -> Result<(), Failed> {
        let outcome = more.check();
        self.extend(more);
        outcome
    }

    /// Keeps the error of a failed step, so that the caller can go on without its result.
    pub fn keep<T>(&mut self, result: Result<T, impl Into<Diagnostics>>) -> Option<T> {
        result.map_err(|errors| self.extend(errors.into())).ok()
    }

    /// Orders by place, so that work done in parallel reads the same on every run, and drops exact repeats.
    pub fn tidy(&mut self) {
        self.0.sort_by(|a, b| (&a.span, &a.address, &a.summary).cmp(&(&b.span, &b.address, &b.summary)));
        let mut seen = HashSet::new();
        self.0.retain(|diagnostic| seen.insert(diagnostic.clone()));
    }
}

impl Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl DerefMut for Diagnostics {
    fn deref_mut(&mut self) -> &mut [Diagnostic] {
        &mut self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, more: I) {
        self.0.extend(more);
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(all: I) -> Self {
        Self(all.into_iter().collect())
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|diagnostic| writeln!(f, "{diagnostic}"))
    }
}
