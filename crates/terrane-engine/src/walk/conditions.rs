//! Validations, preconditions, postconditions and assertions, and the results that a plan or state keeps of them.

use std::collections::BTreeMap;
use std::fmt::Display;

use parking_lot::Mutex;
use terrane_base::{Diagnostic, Diagnostics, Severity};
use terrane_config::{Check, Condition};
use terrane_state::{CheckKind, CheckObject, CheckResult, CheckStatus};
use terrane_value::{Type, Value, convert};

use super::{At, Each, Stage, UnknownKeys, Walk};
use crate::graph::{Graph, Kind, NodeId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Validation,
    Precondition,
    Postcondition,
    OutputPrecondition,
    Assertion,
}

impl Rule {
    pub fn code(self) -> &'static str {
        match self {
            Self::Validation => "validation-failed",
            Self::Precondition | Self::OutputPrecondition => "precondition-failed",
            Self::Postcondition => "postcondition-failed",
            Self::Assertion => "assertion-failed",
        }
    }

    fn summary(self) -> &'static str {
        match self {
            Self::Validation => "Invalid value for variable",
            Self::Precondition => "Resource precondition failed",
            Self::Postcondition => "Resource postcondition failed",
            Self::OutputPrecondition => "Module output value precondition failed",
            Self::Assertion => "Check block assertion failed",
        }
    }
}

/// For each node that was reached, the verdicts on each of its instances.
#[derive(Default)]
pub(crate) struct Checks(Mutex<BTreeMap<NodeId, BTreeMap<String, Verdicts>>>);

#[derive(Default)]
struct Verdicts {
    passed: usize,
    errored: bool,
    failures: Vec<String>,
}

fn rules_of(graph: &Graph<'_>, node: NodeId) -> Option<(CheckKind, usize)> {
    let rules = match &graph.nodes[node].kind {
        Kind::Variable(variable) => (CheckKind::Variable, variable.validations.len()),
        Kind::Output(output) => (CheckKind::Output, output.preconditions.len()),
        Kind::Check(check) => (CheckKind::Check, check.asserts.len()),
        Kind::Resource(resource) => {
            let lifecycle = &resource.config?.lifecycle;
            (CheckKind::Resource, lifecycle.preconditions.len() + lifecycle.postconditions.len())
        }
        _ => return None,
    };
    Some(rules).filter(|(_, count)| *count > 0)
}

impl Checks {
    pub fn visited(&self, graph: &Graph<'_>, node: NodeId) {
        if rules_of(graph, node).is_some() {
            self.0.lock().entry(node).or_default();
        }
    }

    pub fn was_judged(&self, node: NodeId, object: &str) -> bool {
        self.0.lock().get(&node).is_some_and(|objects| objects.contains_key(object))
    }

    pub fn fail(&self, node: NodeId, object: &str, message: String) {
        self.note(node, object, |verdicts| verdicts.failures.push(message));
    }

    fn note(&self, node: NodeId, object: &str, note: impl FnOnce(&mut Verdicts)) {
        note(self.0.lock().entry(node).or_default().entry(object.to_owned()).or_default());
    }

    /// A block that was not reached has its result from `earlier`, or else is unknown.
    pub fn results(&self, graph: &Graph<'_>, earlier: &[CheckResult]) -> Vec<CheckResult> {
        let reached = self.0.lock();
        let earlier: BTreeMap<_, _> = earlier.iter().map(|result| (&result.config_addr, result)).collect();
        let result = |node| {
            let (kind, rules) = rules_of(graph, node)?;
            let config_addr = graph.name(node);
            let Some(objects) = reached.get(&node) else {
                let earlier = earlier.get(&config_addr).map(|result| (*result).clone());
                return earlier.or(Some(CheckResult {
                    kind,
                    config_addr,
                    status: CheckStatus::Unknown,
                    objects: Vec::new(),
                }));
            };
            let objects: Vec<_> = objects.iter().map(|(addr, verdicts)| verdicts.of(addr, rules)).collect();
            let mut worst = [CheckStatus::Error, CheckStatus::Fail, CheckStatus::Unknown].into_iter();
            let status = worst.find(|status| objects.iter().any(|object| object.status == *status));
            Some(CheckResult { kind, config_addr, status: status.unwrap_or(CheckStatus::Pass), objects })
        };
        let mut results: Vec<_> = (0..graph.nodes.len()).filter_map(result).collect();
        results.sort_by(|a, b| a.config_addr.cmp(&b.config_addr));
        results
    }
}

impl Verdicts {
    fn of(&self, addr: &str, rules: usize) -> CheckObject {
        let status = match self {
            Self { errored: true, .. } => CheckStatus::Error,
            _ if !self.failures.is_empty() => CheckStatus::Fail,
            _ if self.passed >= rules => CheckStatus::Pass,
            _ => CheckStatus::Unknown,
        };
        let failure_messages = self.failures.iter().filter(|message| !message.is_empty()).cloned().collect();
        CheckObject { object_addr: addr.to_owned(), status, failure_messages }
    }
}

impl At<'_, '_> {
    /// Evaluates the rules of one object, whose address within its module is `name`.
    pub fn conditions(&self, node: NodeId, rule: Rule, conditions: &[Condition], name: &dyn Display) -> Diagnostics {
        let mut diagnostics = Diagnostics::new();
        if conditions.is_empty() {
            return diagnostics;
        }
        let (settings, checks) = (&self.walk.settings, &self.walk.checks);
        let frame = self.walk.frame(self.module, self.frame);
        let object = format!("{}{name}", frame.map(|frame| frame.prefix()).unwrap_or_default());
        let is_stand_in = frame.is_none_or(|frame| frame.pattern.is_some())
            || matches!(self.each, Each::Index(key) | Each::Entry(key, _) if key.is_unknown());
        let is_judged = match settings.stage {
            // A resource's rules are judged only in a plan.
            Stage::Validate => rule == Rule::Validation,
            // What fails whatever the keys turn out to be must stop the run before its first round.
            Stage::Plan if is_stand_in => settings.unknown_keys == UnknownKeys::Defer && rule != Rule::Assertion,
            Stage::Plan | Stage::Apply => !is_stand_in,
        };
        // The results go into the state, which has no address for a stand-in.
        let unrecorded = Checks::default();
        let checks = if is_stand_in && settings.stage == Stage::Plan { &unrecorded } else { checks };
        for condition in conditions {
            let verdict = self.verdict(condition, &mut diagnostics);
            let message = self.error_message(condition, &mut diagnostics);
            match (verdict, message) {
                _ if !is_judged => {}
                (Some(Some(true)), Some(_)) => checks.note(node, &object, |verdicts| verdicts.passed += 1),
                (Some(Some(false)), message) => {
                    let (text, shown) = failure_text(message.as_ref());
                    checks.fail(node, &object, text);
                    let warns = rule == Rule::Assertion || (settings.conditions_warn && rule != Rule::Validation);
                    let severity = if warns { Severity::Warning } else { Severity::Error };
                    let mut failure = Diagnostic::new(severity, rule.code(), rule.summary()).detail(shown);
                    if is_stand_in && settings.stage == Stage::Plan {
                        failure = failure.help(
                            "The instances are not known yet, and this fails for any of them. If there will be none, \
                             first apply what the keys wait for, with -target.",
                        );
                    }
                    diagnostics.push(
                        self.with_values(failure.at(condition.condition.span()).about(&object), &condition.condition),
                    );
                }
                (Some(None), Some(_)) => checks.note(node, &object, |_| {}),
                _ => checks.note(node, &object, |verdicts| verdicts.errored = true),
            }
        }
        diagnostics
    }

    /// Nothing after an error; the inner nothing if it is not known yet.
    pub fn verdict(&self, condition: &Condition, diagnostics: &mut Diagnostics) -> Option<Option<bool>> {
        let value = self.try_value(&condition.condition, diagnostics)?;
        let verdict = convert(&value, &Type::Bool).ok().filter(|verdict| !verdict.is_null());
        if verdict.is_none() {
            let found =
                if value.is_null() { "null".to_owned() } else { format!("of type {}", value.ty().friendly_name()) };
            let error = Diagnostic::error("invalid-condition", "Invalid condition result")
                .detail(format!("A condition must be true or false, but this one is {found}."))
                .help("Compare the value with something, or wrap a call that may fail in can().");
            diagnostics.push(error.at(condition.condition.span()));
        }
        verdict.map(|verdict| verdict.as_bool())
    }

    pub fn error_message(&self, condition: &Condition, diagnostics: &mut Diagnostics) -> Option<Value> {
        let value = self.try_value(&condition.error_message, diagnostics)?;
        let message = convert(&value, &Type::String).ok().filter(|message| !message.is_null());
        if message.is_none() {
            let error = Diagnostic::error("invalid-error-message", "Invalid error message")
                .detail("`error_message` must be a string, and not null.")
                .help("Write a sentence that says what is wrong.");
            diagnostics.push(error.at(condition.error_message.span()));
        }
        message
    }
}

/// The message as it is stored and as it is shown.
pub fn failure_text(message: Option<&Value>) -> (String, String) {
    match message.and_then(|message| Some((message.as_str()?.trim(), message.has_marks()))) {
        Some((text, false)) => (text.to_owned(), text.to_owned()),
        Some((_, true)) => {
            (String::new(), "The error message is withheld, since it holds a sensitive or ephemeral value.".into())
        }
        None => (String::new(), "The condition is not met, and its error message could not be worked out.".into()),
    }
}

impl Walk<'_> {
    pub(super) fn assertions(&self, node: NodeId, frame: usize, check: &Check, diagnostics: &mut Diagnostics) {
        let name = format_args!("check.{}", check.name);
        diagnostics.extend(self.at(node, frame).conditions(node, Rule::Assertion, &check.asserts, &name));
    }
}
