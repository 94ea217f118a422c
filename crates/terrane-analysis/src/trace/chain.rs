//! An explanation, as plain data.

use std::fmt;

use serde::Serialize;
use terrane_base::Span;

/// The most hops in one chain. Tracing recurses once a hop.
pub const MAX_HOPS: usize = 500;

/// Hops in reading order: each is followed by its causes.
#[derive(Clone, Debug, Default)]
pub struct Chain {
    pub hops: Vec<Hop>,
    /// Whether it stops short, at [`MAX_HOPS`].
    pub is_cut: bool,
}

#[derive(Clone, Debug)]
pub struct Hop {
    pub kind: HopKind,
    /// An address, perhaps with a path into its value.
    pub subject: String,
    /// The rest of the sentence that the subject begins.
    pub statement: String,
    pub span: Option<Span>,
    /// The position of the hop that this one explains.
    pub parent: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HopKind {
    /// What the plan does with an object, a block or an output.
    Action,
    /// An argument whose value changes.
    Argument,
    /// A value that comes from another.
    Reference,
    /// An order that no value is behind: `depends_on`, `replace_triggered_by`, a held destroy.
    Dependency,
    /// An attribute that a provider decides.
    Computed,
    /// A change that was made by something else.
    Drift,
    /// A variable, a file or the text of the configuration.
    Input,
}

impl Hop {
    pub fn new(kind: HopKind, subject: impl fmt::Display, statement: impl Into<String>, span: Option<&Span>) -> Self {
        Self { kind, subject: subject.to_string(), statement: statement.into(), span: span.cloned(), parent: None }
    }
}

impl Chain {
    /// Each hop with what goes before it on its line. Only a hop with several causes indents them, each after a dash.
    pub fn outline(&self) -> Vec<(String, &Hop)> {
        let slot = |hop: &Hop| hop.parent.map_or(0, |parent| parent + 1);
        let mut causes = vec![0; self.hops.len() + 1];
        self.hops.iter().for_each(|hop| causes[slot(hop)] += 1);
        let mut indents = vec![0];
        let lines = self.hops.iter().map(|hop| {
            let (outer, branches) = (indents[slot(hop)], causes[slot(hop)] > 1);
            indents.push(outer + usize::from(branches));
            ("  ".repeat(outer) + if branches { "- " } else { "" }, hop)
        });
        lines.collect()
    }
}

/// One indented line a hop, each after a line break.
impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (lead, hop) in self.outline() {
            write!(f, "\n  {lead}{} {}", hop.subject, hop.statement)?;
            hop.span.iter().try_for_each(|span| write!(f, " ({span})"))?;
        }
        if self.is_cut { write!(f, "\n  ... and so on: a chain stops after {MAX_HOPS} hops") } else { Ok(()) }
    }
}
