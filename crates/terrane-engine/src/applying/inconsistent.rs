//! A final plan that departs from the reviewed one, and whose fault that is: an input's, or the provider's.
//!
//! An argument that now gives another value than was reviewed points to an input, such as a file or another object's
//! result, and the explainer finds which. If no argument accounts for the difference, the provider is at fault.

use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashSet;
use terrane_base::addr::InstanceKey;
use terrane_base::{Code, Diagnostic, Span};
use terrane_provider::rules::{self, Finding};
use terrane_value::{Path, Value};

use super::Stopped;
use super::applier::Applier;
use crate::graph::NodeId;
use crate::parts::overlap;
use crate::walk::{FrameId, Proposal, Source, Subject, describe};
use crate::{Action, Change};

const SUMMARY: &str = "Provider produced inconsistent final plan";
/// Tracing an argument can cost as much as its whole block, and no more errors than this are shown.
const MOST_TRACED: usize = 20;
const MOST_CULPRITS: usize = 5;

/// An input that is not what it was in the plan, or may not be.
struct Culprit {
    /// Whether its two values were compared. A file's old content is not kept.
    is_proven: bool,
    /// Goes on from "reads".
    statement: String,
    span: Option<Span>,
    help: &'static str,
}

#[derive(Default)]
pub(super) struct FinalPlans {
    /// How many have departed from the reviewed ones.
    departures: AtomicUsize,
}

impl FinalPlans {
    /// The plan made now must keep all that was known in the one that was reviewed.
    pub fn check(
        &self,
        applier: &Applier<'_>,
        subject: &Subject<'_>,
        change: &Change,
        config: &Value,
        proposal: &Proposal,
    ) -> Result<(), Stopped> {
        let findings =
            rules::check_compatible(subject.schema(), &change.after.unmarked_deep(), &proposal.planned.value);
        let is_unapproved = change.action == Action::Update && proposal.action.is_replace();
        if findings.is_empty() && !is_unapproved {
            return Ok(());
        }
        if applier.postponed.admit(applier.plan, subject, change, proposal, &findings) {
            return Err(Stopped::ForNow);
        }
        let departure = Departure {
            applier,
            subject,
            lines: describe(&findings, &[&change.after, &proposal.after]),
            findings,
            is_traced: self.departures.fetch_add(1, Ordering::Relaxed) < MOST_TRACED,
        };
        if let Some(error) = departure.blame_input(&config.unmarked_deep(), &change.before.unmarked_deep()) {
            return Err(subject.fail(error).into());
        }
        let fault = if is_unapproved {
            let forcing: Vec<_> =
                terrane_value::arguments_of(&proposal.replace_paths).iter().map(|name| format!("`{name}`")).collect();
            let forcing = forcing.join(" and ");
            format!(
                "planned an update, but now calls for a replacement because of {forcing}, which nobody has approved."
            )
        } else {
            "now plans values that differ from the reviewed ones, and no argument accounts for that:".to_owned()
        };
        Err(subject.fail(departure.blame_provider(fault)).into())
    }
}

struct Departure<'d, 'a> {
    applier: &'d Applier<'a>,
    subject: &'d Subject<'d>,
    findings: Vec<Finding>,
    /// The findings as the error shows them.
    lines: String,
    is_traced: bool,
}

impl Departure<'_, '_> {
    /// `config` is the arguments now, and `before` the object as it was.
    fn blame_input(&self, config: &Value, before: &Value) -> Option<Diagnostic> {
        let subject = self.subject;
        let holds = |object: &Value, finding: &Finding, value: &Value| {
            object.at(&finding.path).is_some_and(|part| rules::same(part, value))
        };
        // An argument that still gives the reviewed value, or leaves it to the provider, is not to blame.
        let is_left = |finding: &Finding| {
            let is_computed = subject.schema().attribute_at(&finding.path).is_some_and(|attribute| attribute.computed);
            is_computed && config.at(&finding.path).is_none_or(Value::is_null)
        };
        let suspects: Vec<_> =
            self.findings.iter().filter(|it| !holds(config, it, &it.expected) && !is_left(it)).collect();
        let explainer = subject.walk.engine.assistants.explainer;
        let traced = suspects.iter().take(if self.is_traced { MOST_TRACED } else { 0 });
        let culprits = culprits(self.applier, traced.flat_map(|finding| explainer.sources(subject, &finding.path)));
        // In place of the configured value, a provider may plan the prior one and no other.
        let is_configured = |finding: &Finding| !finding.actual.is_null() && holds(config, finding, &finding.actual);
        let is_certain = |it: &Finding| is_configured(it) && !(self.is_traced && holds(before, it, &it.expected));
        let finding = match suspects.iter().find(|it| is_certain(it)) {
            Some(certain) => certain,
            None if culprits.is_empty() => return None,
            None => suspects.first()?,
        };
        let mut error = input_changed(subject, &self.lines, &culprits);
        if !is_configured(finding) && culprits.iter().all(|culprit| !culprit.is_proven) {
            error = error.help("If that is as it was, the provider is at fault:\n  terrane init -upgrade");
        }
        Some(subject.at_path(error, &finding.path))
    }

    fn blame_provider(&self, fault: String) -> Diagnostic {
        let subject = self.subject;
        let mut error = subject.provider_fault(SUMMARY, fault + &self.lines);
        if self.is_traced {
            let sources = subject.walk.engine.assistants.explainer.provider_sources(subject);
            for culprit in culprits(self.applier, sources.into_iter()) {
                error.detail += &format!("\n\nIts `provider` block reads {}", culprit.statement);
                error.help = vec![
                    "If that input has changed, plan again. If not, the provider is at fault:\n  terrane init -upgrade"
                        .into(),
                ];
            }
        }
        match self.findings.first() {
            Some(first) => subject.at_path(error, &first.path),
            None => error,
        }
    }
}

/// The sources that are known to have changed, or else those that may have.
fn culprits(applier: &Applier<'_>, sources: impl Iterator<Item = Source>) -> Vec<Culprit> {
    let mut culprits: Vec<_> = sources.filter_map(|source| accuse(applier, source)).collect();
    let has_proof = culprits.iter().any(|culprit| culprit.is_proven);
    culprits.retain(|culprit| culprit.is_proven == has_proof);
    let mut seen = FxHashSet::default();
    culprits.retain(|culprit| seen.insert(culprit.statement.clone()));
    culprits.truncate(MOST_CULPRITS);
    culprits
}

fn accuse(applier: &Applier<'_>, source: Source) -> Option<Culprit> {
    let suspect = |statement, span, help| Some(Culprit { is_proven: false, statement, span: Some(span), help });
    let elsewhere = "Apply in the directory, and as the user, that made the plan. Or plan again.";
    match source {
        Source::Call { function, .. } if &*function == "plantimestamp" => None,
        Source::Call { function, span, .. } if function.starts_with("provider::") => suspect(
            format!("the result of {function}(), which may differ from call to call."),
            span,
            "Plan again. If it happens again, the function's provider is at fault:\n  terrane init -upgrade",
        ),
        Source::Call { function, span, .. } if matches!(&*function, "abspath" | "pathexpand") => {
            suspect(format!("the result of {function}(), which depends on where terrane runs."), span, elsewhere)
        }
        Source::Call { function, argument, span } => suspect(
            format!(
                "the file {} through {function}(), and a plan does not hold files.",
                argument.map_or("that is named".to_owned(), |path| path.to_string())
            ),
            span,
            "Put the file back as it was, or plan again. If this run writes the file, take its content from the \
                 resource that does.",
        ),
        Source::WorkingDirectory(span) => {
            suspect("path.cwd, which depends on where terrane runs.".to_owned(), span, elsewhere)
        }
        Source::Object { node, frame, key, path } => accuse_object(applier, node, frame, key, &path),
    }
}

/// An object of the block that this apply has made or read, if its result departs from its plan at `path`.
fn accuse_object(
    applier: &Applier<'_>,
    node: NodeId,
    frame: FrameId,
    key: Option<InstanceKey>,
    path: &Path,
) -> Option<Culprit> {
    let walk = applier.walk;
    let changes = &applier.plan.changes;
    let resource = walk.graph.resource(node)?;
    let module = &walk.frame(resource.module, frame)?.addr;
    let group = applier.order.groups.iter().find(|group| group.node == node && group.module == *module)?;
    let is_named = |index: &usize| key.as_ref().is_none_or(|key| changes[*index].addr.instance.key == *key);
    let (change, departures) = group.changes.clone().filter(is_named).find_map(|index| {
        let change = &changes[index];
        let made = applier.made[index].get()?;
        let mut findings =
            rules::check_compatible(&resource.schema.block, &change.after.unmarked_deep(), &made.unmarked_deep());
        findings.retain(|finding| overlap(&finding.path, path));
        if findings.is_empty() { None } else { Some((change, describe(&findings, &[&change.after, made]))) }
    })?;
    let addr = &change.addr;
    let provider = walk.engine.provider_title(&change.provider.config.source);
    let (statement, help) = match change.action {
        Action::Read => (
            format!("the data source {addr}, which was read during the apply and departs from the plan:"),
            "Plan again. Once nothing delays the data source, it is read while planning.",
        ),
        _ => (
            format!("{addr}, for which the provider {provider} gave a result that departs from its plan:"),
            "Plan again: that result is in the state now. A newer version of that provider may keep to \
                         its plan:\n  terrane init -upgrade",
        ),
    };
    Some(Culprit { is_proven: true, statement: statement + &departures, span: resource.span().cloned(), help })
}

fn input_changed(subject: &Subject<'_>, differences: &str, culprits: &[Culprit]) -> Diagnostic {
    let provider = subject.walk.engine.provider_title(subject.provider_source());
    let mut error = Diagnostic::error(Code::InputChanged, "Input changed since the plan").detail(format!(
        "{} has an inconsistent final plan, so it was left as it is. The provider {provider} was given other arguments \
         than those that were reviewed:{differences}",
        subject.addr
    ));
    if culprits.is_empty() {
        return error.help("Something that they read, such as a file, has changed since. Plan again.");
    }
    for Culprit { statement, span, help, .. } in culprits {
        error.detail += &format!("\n\nThey read {statement}");
        error = span.iter().fold(error, |error, span| error.label(span, "an input"));
        if !error.help.iter().any(|given| given == help) {
            error = error.help(*help);
        }
    }
    error
}
