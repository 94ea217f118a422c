//! A final plan that departs from the reviewed one, and whose fault that is: an input's, or the provider's.

use std::sync::atomic::Ordering;

use rustc_hash::FxHashSet;
use terrane_base::{Diagnostic, Span};
use terrane_provider::rules::{self, Finding};
use terrane_value::Value;

use super::Applier;
use crate::parts::overlap;
use crate::walk::{Each, Proposal, Source, Subject};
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

impl Applier<'_, '_> {
    /// The plan made now must keep all that was known in the one that was reviewed.
    pub(super) fn check_final_plan(
        &self,
        subject: &Subject<'_, '_>,
        change: &Change,
        config: &Value,
        proposal: &Proposal,
    ) -> Option<()> {
        let findings =
            rules::check_compatible(subject.schema(), &change.after.unmarked_deep(), &proposal.planned.value);
        let is_unapproved = change.action == Action::Update && proposal.action.is_replace();
        if findings.is_empty() && !is_unapproved {
            return Some(());
        }
        let explainer = self.walk.explainer();
        let is_traced = self.inconsistencies.fetch_add(1, Ordering::Relaxed) < MOST_TRACED;
        let differences = subject.describe(&findings, &[&change.after, &proposal.after]);
        let (config, before) = (config.unmarked_deep(), change.before.unmarked_deep());
        let holds = |object: &Value, finding: &Finding, value: &Value| {
            object.at(&finding.path).is_some_and(|part| rules::same(part, value))
        };
        // An argument that still gives the reviewed value, or leaves it to the provider, is not to blame.
        let is_left = |finding: &Finding| {
            let is_computed = subject.schema().attribute_at(&finding.path).is_some_and(|attribute| attribute.computed);
            is_computed && config.at(&finding.path).is_none_or(Value::is_null)
        };
        let suspects = || findings.iter().filter(|it| !holds(&config, it, &it.expected) && !is_left(it));
        // In place of the configured value, a provider may plan the prior one and no other.
        let is_configured = |finding: &&Finding| !finding.actual.is_null() && holds(&config, finding, &finding.actual);
        let is_certain = |it: &&Finding| is_configured(it) && !(is_traced && holds(&before, it, &it.expected));
        let traced = || suspects().filter(|_| is_traced).take(MOST_TRACED);
        let culprits = self.culprits(traced().flat_map(|finding| explainer.sources(subject, &finding.path)));
        if let Some(finding) = suspects().find(is_certain).or(suspects().next().filter(|_| !culprits.is_empty())) {
            let mut error = input_changed(subject, &differences, &culprits);
            if !is_configured(&finding) && culprits.iter().all(|culprit| !culprit.is_proven) {
                error = error.help("If that is as it was, the provider is at fault:\n  terrane init -upgrade");
            }
            return subject.fail(subject.at_path(error, &finding.path));
        }

        let fault = match is_unapproved {
            true => {
                let forcing: Vec<_> = terrane_value::arguments_of(&proposal.replace_paths)
                    .iter()
                    .map(|name| format!("`{name}`"))
                    .collect();
                let forcing = forcing.join(" and ");
                format!(
                    "planned an update, but now calls for a replacement because of {forcing}, which nobody has approved."
                )
            }
            false => {
                "now plans values that differ from the reviewed ones, and no argument accounts for that:".to_owned()
            }
        };
        let mut error = subject.provider_fault(SUMMARY, fault + &differences);
        let culprits = self.culprits(is_traced.then(|| explainer.provider_sources(subject)).into_iter().flatten());
        if !culprits.is_empty() {
            error.detail.extend(culprits.iter().map(|it| format!("\n\nIts `provider` block reads {}", it.statement)));
            error.help = vec![
                "If that input has changed, plan again. If not, the provider is at fault:\n  terrane init -upgrade"
                    .into(),
            ];
        }
        subject.fail(findings.iter().take(1).fold(error, |error, finding| subject.at_path(error, &finding.path)))
    }

    /// The sources that are known to have changed, or else those that may have.
    fn culprits(&self, sources: impl Iterator<Item = Source>) -> Vec<Culprit> {
        let mut culprits: Vec<_> = sources.filter_map(|source| self.accuse(source)).collect();
        let has_proof = culprits.iter().any(|culprit| culprit.is_proven);
        let mut seen = FxHashSet::default();
        culprits.retain(|culprit| culprit.is_proven == has_proof && seen.insert(culprit.statement.clone()));
        culprits.truncate(MOST_CULPRITS);
        culprits
    }

    fn accuse(&self, source: Source) -> Option<Culprit> {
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
            Source::Object { node, frame, key, path } => {
                let (walk, changes) = (self.walk, &self.plan.changes);
                let (resource, module) =
                    (walk.graph.resource(node)?, walk.frame(walk.graph.nodes[node].module, frame)?);
                let group = self.order.groups.iter().find(|group| group.node == node && group.module == module.addr)?;
                let is_named = |index: &usize| key.as_ref().is_none_or(|key| changes[*index].addr.instance.key == *key);
                let (change, departures) = group.changes.clone().filter(is_named).find_map(|index| {
                    let (change, made) = (&changes[index], self.made[index].get()?);
                    let [planned, actual] = [&change.after, made].map(Value::unmarked_deep);
                    let mut findings = rules::check_compatible(&resource.schema.block, &planned, &actual);
                    findings.retain(|finding| overlap(&finding.path, &path));
                    let subject = walk.subject((node, resource), None, &change.addr, &Each::None);
                    (!findings.is_empty()).then(|| (change, subject.describe(&findings, &[&change.after, made])))
                })?;
                let (addr, provider) = (&change.addr, walk.provider_title(&change.provider.config.source));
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
                Some(Culprit {
                    is_proven: true,
                    statement: statement + &departures,
                    span: resource.span().cloned(),
                    help,
                })
            }
        }
    }
}

fn input_changed(subject: &Subject<'_, '_>, differences: &str, culprits: &[Culprit]) -> Diagnostic {
    let provider = subject.walk.provider_title(&subject.source());
    let mut error = Diagnostic::error("input-changed", "Input changed since the plan").detail(format!(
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
