//! Validations, preconditions, postconditions and assertions, and the results that a plan or state keeps of them.

use std::collections::BTreeMap;
use std::fmt::Display;

use parking_lot::Mutex;
use terrane_base::{Code, Diagnostic, Diagnostics, Failed, Severity};
use terrane_config::{Check, Condition};
use terrane_state::{CheckKind, CheckObject, CheckResult, CheckStatus};
use terrane_value::{Type, Value, convert};

use super::{Each, ModuleScope, Purpose};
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
    pub fn code(self) -> Code {
        match self {
            Self::Validation => Code::ValidationFailed,
            Self::Precondition | Self::OutputPrecondition => Code::PreconditionFailed,
            Self::Postcondition => Code::PostconditionFailed,
            Self::Assertion => Code::AssertionFailed,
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

/// The kind of a node's rules and how many it has, if it has any.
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
        let mut results: Vec<_> = graph.nodes.indices().filter_map(result).collect();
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

/// Evaluates the rules of one object, whose address within its module is `name`.
pub(super) fn judge(
    scope: ModuleScope<'_>,
    node: NodeId,
    rule: Rule,
    conditions: &[Condition],
    name: &dyn Display,
) -> Diagnostics {
    let mut diagnostics = Diagnostics::new();
    if conditions.is_empty() {
        return diagnostics;
    }
    let purpose = scope.walk.purpose();
    let frame = scope.walk.frame(scope.module, scope.frame);
    let object = format!("{}{name}", frame.map(|frame| frame.prefix()).unwrap_or_default());
    // One evaluation stands for all the instances whose keys are not known.
    let stands_for_any = frame.is_none_or(|frame| frame.pattern.is_some())
        || matches!(scope.each, Each::Index(key) | Each::Entry(key, _) if key.is_unknown());
    let is_ahead_of_keys = stands_for_any && purpose != Purpose::Validate && !purpose.is_applying();
    let is_judged = match purpose {
        // A resource's rules are judged only in a plan.
        Purpose::Validate => rule == Rule::Validation,
        // What fails whatever the keys turn out to be must stop the run before its first round.
        _ if is_ahead_of_keys => purpose.may_defer() && rule != Rule::Assertion,
        _ => !stands_for_any,
    };
    let severity = match rule {
        Rule::Validation => Severity::Error,
        _ if rule == Rule::Assertion || !purpose.enforces_conditions() => Severity::Warning,
        _ => Severity::Error,
    };
    // The results go into the state, which has no address for an instance without its key.
    let unrecorded = Checks::default();
    let checks = if is_ahead_of_keys { &unrecorded } else { &scope.walk.checks };
    for condition in conditions {
        let verdict = verdict(scope, condition, &mut diagnostics);
        let message = error_message(scope, condition, &mut diagnostics);
        if !is_judged {
            continue;
        }
        match (verdict, message) {
            (Ok(Some(true)), Ok(_)) => checks.note(node, &object, |verdicts| verdicts.passed += 1),
            (Ok(Some(false)), message) => {
                let text = FailureText::of(message.as_ref().ok());
                checks.fail(node, &object, text.stored);
                let mut failure = Diagnostic::new(severity, rule.code(), rule.summary()).detail(text.shown);
                if is_ahead_of_keys {
                    failure = failure.help(
                        "The instances are not known yet, and this fails for any of them. If there will be none, \
                         first apply what the keys wait for, with -target.",
                    );
                }
                let failure = failure.at(condition.condition.span()).about(&object);
                diagnostics.push(scope.with_values(failure, &condition.condition));
            }
            (Ok(None), Ok(_)) => checks.note(node, &object, |_| {}),
            _ => checks.note(node, &object, |verdicts| verdicts.errored = true),
        }
    }
    diagnostics
}

pub(super) fn assertions(scope: ModuleScope<'_>, node: NodeId, check: &Check) -> Diagnostics {
    if scope.is_overridden() {
        return Diagnostics::new();
    }
    judge(scope, node, Rule::Assertion, &check.asserts, &format_args!("check.{}", check.name))
}

/// Nothing if it is not known yet.
pub(super) fn verdict(
    scope: ModuleScope<'_>,
    condition: &Condition,
    diagnostics: &mut Diagnostics,
) -> Result<Option<bool>, Failed> {
    let value = scope.try_value(&condition.condition, diagnostics)?;
    let found = match convert(&value, &Type::Bool) {
        _ if value.is_null() => "null".to_owned(),
        Ok(verdict) => return Ok(verdict.as_bool()),
        Err(_) => format!("of type {}", value.ty().friendly_name()),
    };
    let error = Diagnostic::error(Code::InvalidCondition, "Invalid condition result")
        .detail(format!("A condition must be true or false, but this one is {found}."))
        .help("Compare the value with something, or wrap a call that may fail in can().");
    Err(diagnostics.fail(error.at(condition.condition.span())))
}

pub(super) fn error_message(
    scope: ModuleScope<'_>,
    condition: &Condition,
    diagnostics: &mut Diagnostics,
) -> Result<Value, Failed> {
    let value = scope.try_value(&condition.error_message, diagnostics)?;
    if let Ok(message) = convert(&value, &Type::String)
        && !message.is_null()
    {
        return Ok(message);
    }
    let error = Diagnostic::error(Code::InvalidErrorMessage, "Invalid error message")
        .detail("`error_message` must be a string, and not null.")
        .help("Write a sentence that says what is wrong.");
    Err(diagnostics.fail(error.at(condition.error_message.span())))
}

/// The message of a condition that is not met.
pub struct FailureText {
    /// Empty if there is none that the state may hold.
    pub stored: String,
    pub shown: String,
}

impl FailureText {
    pub fn of(message: Option<&Value>) -> Self {
        let shown = match message.and_then(Value::as_str) {
            None => "The condition is not met, and its error message could not be worked out.",
            Some(_) if message.is_some_and(Value::has_marks) => {
                "The error message is withheld, since it holds a sensitive or ephemeral value."
            }
            Some(text) => return Self { stored: text.trim().to_owned(), shown: text.trim().to_owned() },
        };
        Self { stored: String::new(), shown: shown.to_owned() }
    }
}
