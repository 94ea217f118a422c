//! `doctor`: the recovery checklist. Nothing here writes or locks, and a check that fails stops only those that need
//! it.

mod plan;
mod providers;
mod state;
mod store;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use terrane_base::{Diagnostic, Diagnostics};

use crate::shell;

/// How many objects a finding lists for people.
const LISTED: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    Configuration,
    State,
    Lock,
    Operations,
    Objects,
    Providers,
    Rules,
    Plan,
    Drift,
    ComingBack,
    Imports,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Passed,
    Found,
    /// It could not be done, and a finding says why.
    Failed,
    /// With a clause that says why.
    Skipped(&'static str),
}

pub struct Finding {
    pub check: Check,
    pub diagnostic: Diagnostic,
    /// All the objects that it is about, of which the diagnostic may list only some.
    pub addresses: Vec<String>,
}

#[derive(Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    done: BTreeSet<Check>,
    failed: BTreeSet<Check>,
    /// The checks that were left out on purpose, each with a clause that says why.
    skipped: BTreeMap<Check, &'static str>,
}

struct Words {
    name: &'static str,
    title: &'static str,
    /// The command to suggest after a finding that names none.
    next_command: &'static str,
}

impl Check {
    pub const ALL: [Self; 11] = [
        Self::Configuration,
        Self::State,
        Self::Lock,
        Self::Operations,
        Self::Objects,
        Self::Providers,
        Self::Rules,
        Self::Plan,
        Self::Drift,
        Self::ComingBack,
        Self::Imports,
    ];

    pub fn name(self) -> &'static str {
        self.words().name
    }

    pub fn title(self) -> &'static str {
        self.words().title
    }

    fn words(self) -> Words {
        let words = |name, title, next_command| Words { name, title, next_command };
        match self {
            Self::Configuration => words("configuration", "the configuration", "validate"),
            Self::State => words("state", "the state and its journal", "doctor"),
            Self::Lock => words("lock", "the lock", "doctor"),
            Self::Operations => words("operations", "operations in doubt and unfinished runs", "plan"),
            Self::Objects => words("objects", "tainted and deposed objects", "plan"),
            Self::Providers => words("providers", "providers against the lock file and the state", "init"),
            Self::Rules => words("check", "what `check` finds for a new environment", "check"),
            Self::Plan => words("plan", "a plan can be made", "plan"),
            Self::Drift => words("drift", "drift", "plan"),
            Self::ComingBack => words("coming-back", "changes that keep coming back", "plan"),
            Self::Imports => words("imports", "finished import blocks", "plan"),
        }
    }
}

impl Finding {
    /// The commands among the next steps.
    pub fn commands(&self) -> impl Iterator<Item = &str> {
        let lines = self.diagnostic.help.iter().flat_map(|help| help.lines());
        lines.filter(|line| line.starts_with("  terrane ")).map(str::trim)
    }
}

impl Report {
    pub fn status(&self, check: Check) -> Status {
        let has_failed = |check| self.failed.contains(&check);
        match check {
            _ if has_failed(check) => Status::Failed,
            _ if self.findings.iter().any(|finding| finding.check == check) => Status::Found,
            _ if let Some(reason) = self.skipped.get(&check) => Status::Skipped(reason),
            _ if self.done.contains(&check) => Status::Passed,
            _ if !matches!(check, Check::Configuration | Check::Rules) && has_failed(Check::State) => {
                Status::Skipped("the state cannot be read")
            }
            _ if has_failed(Check::Configuration) => Status::Skipped("the configuration cannot be used"),
            _ if has_failed(Check::Providers) => Status::Skipped("a provider cannot be used"),
            _ => Status::Skipped("the plan failed"),
        }
    }

    /// Whether every check that was asked for could be done.
    pub fn is_complete(&self) -> bool {
        self.failed.is_empty()
    }

    /// The result of a step that a check needs. Its errors fail that check.
    pub fn attempt<T>(&mut self, check: Check, result: Result<T, impl Into<Diagnostics>>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(errors) => {
                self.fail(check, errors.into());
                None
            }
        }
    }

    fn fail(&mut self, check: Check, diagnostics: Diagnostics) {
        self.failed.insert(check);
        let mut errors: Vec<Finding> = Vec::new();
        for error in diagnostics.into_iter().filter(Diagnostic::is_error) {
            let addresses = error.address.iter().cloned().collect();
            // One fault in many instances is one finding.
            match errors.last_mut() {
                Some(last)
                    if (&last.diagnostic.summary, &last.diagnostic.span) == (&error.summary, &error.span)
                        && error.address.is_some() =>
                {
                    last.addresses.extend(addresses);
                }
                _ => errors.push(Finding { check, diagnostic: error, addresses }),
            }
        }
        errors.into_iter().for_each(|error| self.add(check, error.diagnostic, error.addresses));
    }

    fn add(&mut self, check: Check, diagnostic: Diagnostic, addresses: Vec<String>) {
        let mut finding = Finding { check, diagnostic, addresses };
        if finding.commands().next().is_none() {
            finding
                .diagnostic
                .help
                .push(format!("Once that is seen to, run:\n  terrane {}", check.words().next_command));
        }
        // Two checks can meet one fault, such as a store that does not answer.
        let is_same_fault = |other: &Finding| {
            other.check != check
                && other.diagnostic.detail == finding.diagnostic.detail
                && other.diagnostic.span == finding.diagnostic.span
        };
        let is_repeated = finding.diagnostic.is_error() && self.findings.iter().any(is_same_fault);
        if !is_repeated {
            self.findings.push(finding);
        }
    }

    /// One finding about some objects, each with a remark, unless there are none. `describe` is given the first
    /// address as a word of a command, and the list is added to its detail.
    fn add_about<A: Display>(
        &mut self,
        check: Check,
        objects: impl IntoIterator<Item = (A, String)>,
        describe: impl FnOnce(&str) -> Diagnostic,
    ) {
        let (addresses, remarks): (Vec<_>, Vec<_>) =
            objects.into_iter().map(|(addr, remark)| (addr.to_string(), remark)).unzip();
        let Some(first) = addresses.first() else { return };
        let mut diagnostic = describe(&shell::word(first));
        diagnostic
            .detail
            .extend(addresses.iter().zip(remarks).take(LISTED).map(|(addr, remark)| format!("\n  {addr}{remark}")));
        if addresses.len() > LISTED {
            diagnostic.detail += &format!("\n  and {} more, which -json lists", addresses.len() - LISTED);
        }
        self.add(check, diagnostic, addresses);
    }
}
