//! `check`: what will go wrong in a new environment, found with no state, credentials or provider.
//!
//! The engine's survey evaluates the configuration as a first plan would, with all that an apply gives left unknown. It
//! reports each `count` and `for_each` that it cannot expand (`keys`) and what else would have to wait (`waits`),
//! and its validation reports cycles. The other rules (`positional`, `unguarded`) read the expressions of the user's
//! own modules, and ask the survey for values.
//! Last, findings that a comment silences are dropped (`ignore`).
//!
//! To add a rule, give it a variant of [`Rule`], a place in [`Rule::ALL`], and a file that `findings_of` calls.
//!
//! A false alarm on sound code is a bug, so each rule stays silent where it cannot tell.

mod ignore;
mod keys;
mod logic;
mod positional;
mod sites;
mod unguarded;
mod waits;

use std::collections::BTreeSet;

use terrane_analysis::{Chain, ModuleView, Survey};
use terrane_base::{Code, Diagnostic, Diagnostics, Severity, Span};
use terrane_config::Config;
use terrane_engine::{Engine, Inputs};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    UnknownKeys,
    CountType,
    PositionalCount,
    UnguardedIndex,
    Cycle,
    UnknownSettings,
    EarlyRead,
    DelayedRead,
    WrittenFile,
}

impl Rule {
    pub const ALL: [Self; 9] = [
        Self::UnknownKeys,
        Self::CountType,
        Self::PositionalCount,
        Self::UnguardedIndex,
        Self::Cycle,
        Self::UnknownSettings,
        Self::EarlyRead,
        Self::DelayedRead,
        Self::WrittenFile,
    ];

    pub fn name(self) -> &'static str {
        self.code().as_str()
    }

    fn code(self) -> Code {
        match self {
            Self::UnknownKeys => Code::UnknownKeys,
            Self::CountType => Code::CountType,
            Self::PositionalCount => Code::PositionalCount,
            Self::UnguardedIndex => Code::UnguardedIndex,
            Self::Cycle => Code::Cycle,
            Self::UnknownSettings => Code::UnknownSettings,
            Self::EarlyRead => Code::EarlyRead,
            Self::DelayedRead => Code::DelayedRead,
            Self::WrittenFile => Code::WrittenFile,
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::UnknownKeys => "A count or for_each needs a value that a first plan does not know",
            Self::CountType => "A count is no number, or a for_each is no map or set",
            Self::PositionalCount => "Instances take their identity from their position in a list",
            Self::UnguardedIndex => "An index into a block that may have no instance",
            Self::Cycle => "Blocks wait for each other",
            Self::UnknownSettings => "A provider's settings need a value that a first plan does not know",
            Self::EarlyRead => "A data source is read before the object that it looks up is created",
            Self::DelayedRead => "A module's depends_on puts off a read that a resource's arguments use",
            Self::WrittenFile => "A function reads a file that a resource writes",
        }
    }

    /// An error makes a plan fail whatever the variables are. A warning is a fault that some values or edits bring out.
    pub fn severity(self) -> Severity {
        match self {
            Self::CountType | Self::Cycle => Severity::Error,
            Self::UnknownKeys
            | Self::PositionalCount
            | Self::UnguardedIndex
            | Self::UnknownSettings
            | Self::EarlyRead
            | Self::DelayedRead
            | Self::WrittenFile => Severity::Warning,
        }
    }

    fn diagnostic(self, summary: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self.severity(), self.code(), summary)
    }
}

pub struct Finding {
    pub rule: Rule,
    pub diagnostic: Diagnostic,
    /// For what would have to wait, the way to the first cause.
    pub chain: Chain,
    pub repair: Option<Repair>,
}

/// An edit that mends a finding: text to put in place of a span.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repair {
    pub span: Span,
    pub replacement: String,
}

#[derive(Default)]
pub struct Report {
    /// In order of place.
    pub findings: Vec<Finding>,
    /// How many findings comments have silenced.
    pub ignored: usize,
    /// Mistakes that no rule is about. With an error here, there may be findings that were not reached.
    pub diagnostics: Diagnostics,
}

impl Finding {
    fn new(rule: Rule, diagnostic: Diagnostic) -> Self {
        Self { rule, diagnostic, chain: Chain::default(), repair: None }
    }
}

/// A root variable that `variables` and its default leave without a value is taken as known.
pub fn check(engine: &Engine, variables: &Inputs) -> Report {
    let (mut findings, diagnostics) = terrane_analysis::survey(engine, variables, |survey, found| {
        (survey.map(|it| findings_of(&engine.config, &it)).unwrap_or_default(), found)
    });
    let mut report = Report::default();
    for diagnostic in diagnostics {
        match Rule::ALL.into_iter().find(|rule| rule.code() == diagnostic.code) {
            // Validation sees into modules that have no instances too.
            Some(rule) if findings.iter().any(|it| it.rule == rule && it.diagnostic.span == diagnostic.span) => {}
            Some(rule) => findings.push(Finding::new(rule, diagnostic)),
            None if diagnostic.is_error() => report.diagnostics.push(diagnostic),
            None => {}
        }
    }
    findings.sort_by(|a, b| (&a.diagnostic.span, a.rule).cmp(&(&b.diagnostic.span, b.rule)));
    // A module that is called many times has each of its faults once, but may be led into one in several ways.
    let mut seen = BTreeSet::new();
    findings.retain(|it| {
        seen.insert((
            it.rule,
            it.diagnostic.span.clone(),
            it.chain.hops.iter().map(|hop| hop.span.clone()).collect::<Vec<_>>(),
        ))
    });
    let count = findings.len();
    findings.retain(|finding| !ignore::silences(finding));
    report.diagnostics.extend(ignore::mistakes(&engine.config));
    report.diagnostics.tidy();
    Report { ignored: count - findings.len(), findings, ..report }
}

fn findings_of(config: &Config, survey: &Survey<'_>) -> Vec<Finding> {
    let mut findings: Vec<_> = survey.faults.iter().map(keys::finding).collect();
    findings.extend(survey.waits().into_iter().map(waits::finding));
    // The rules of style are for code that the user can edit.
    let is_own = |view: &ModuleView<'_>| crate::rewrite::is_own(config, view.path());
    let mut seen = BTreeSet::new();
    for view in survey.as_given().filter(is_own) {
        if seen.insert(view.path()) {
            findings.extend(positional::findings(view));
        }
    }
    findings.extend(unguarded::findings(survey.for_any_input().chain(survey.as_given()).filter(is_own)));
    findings
}
