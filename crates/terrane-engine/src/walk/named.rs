//! Variables and outputs.

use terrane_base::{Diagnostic, Diagnostics, Span};
use terrane_config::{Config, Output, Variable};
use terrane_eval::SECRETS;
use terrane_value::{Marks, Type, Value};

use super::{At, Rule, Stage, Walk};
use crate::graph::{NodeId, ROOT};
use crate::{Input, Inputs};

/// The root variables as the walk takes them: converted, with defaults filled in, and without marks.
pub(crate) fn root_inputs(config: &Config, given: &Inputs, required: bool, diagnostics: &mut Diagnostics) -> Inputs {
    let mut inputs = Inputs::new();
    for variable in config.root().variables.values() {
        let input = given.get(&variable.name);
        if input.is_none() && variable.default.is_none() {
            diagnostics.extend(required.then(|| unset(variable)));
            continue;
        }
        let span = input.and_then(|input| input.span.clone());
        let value = settle(variable, input.map(|input| &input.value), span.as_ref());
        inputs.extend(diagnostics.keep(value).map(|value| (variable.name.clone(), Input { value, span })));
    }
    inputs
}

/// The warning for giving a value to a deprecated variable.
pub(crate) fn deprecation(variable: &Variable, given: &Value, span: Option<&Span>) -> Option<Diagnostic> {
    let reason = variable.deprecated.as_ref().filter(|_| !given.is_null())?;
    let warning = Diagnostic::warning("deprecated-variable", "Deprecated variable got a value")
        .detail(format!("The variable \"{}\" is deprecated: {reason}", variable.name));
    Some(warning.at(span.filter(|_| !variable.sensitive).unwrap_or(&variable.span)))
}

fn unset(variable: &Variable) -> Diagnostic {
    let name = &variable.name;
    Diagnostic::error("missing-variable", "No value for required variable")
        .detail(format!("The variable \"{name}\" has no default, and nothing sets it."))
        .at(&variable.span)
        .help(format!("Give -var '{name}=VALUE', set TF_VAR_{name}, or put it in terraform.tfvars or a -var-file."))
}

pub fn settle(variable: &Variable, given: Option<&Value>, span: Option<&Span>) -> Result<Value, Diagnostic> {
    let name = &variable.name;
    let placed = |error: Diagnostic| match span {
        Some(span) => error.at(span).label(&variable.span, "declared here"),
        None => error.at(&variable.span),
    };
    let Some(given) = given.filter(|given| variable.nullable || !given.is_null()) else {
        return variable.default.as_ref().map(|default| default.value.clone()).ok_or_else(|| {
            placed(Diagnostic::error("null-variable", "Required variable not set"))
                .detail(format!("The variable \"{name}\" is given null, but has `nullable = false` and no default."))
                .help("Give it a value, or add a default.")
        });
    };
    variable.constraint.convert(given).map_err(|error| {
        // A path may hold the keys of a secret map.
        let secret = variable.sensitive || variable.ephemeral || given.has_marks();
        let fault = if secret { error.message } else { error.to_string() };
        let wanted = variable.type_span.as_ref().map_or("any", Span::text);
        let mut error = placed(Diagnostic::error("variable-type", "Invalid value for input variable"));
        if secret {
            error = error.at(&variable.span);
            error.labels.clear();
        }
        error.detail(format!("The value does not suit the type of the variable \"{name}\": {fault}.")).help(
            if wanted.contains('\n') {
                "Give a value of the declared type.".to_owned()
            } else {
                format!("Give a value of type {wanted}.")
            },
        )
    })
}

pub fn declared_marks(sensitive: bool, ephemeral: bool) -> Marks {
    [(sensitive, Marks::SENSITIVE), (ephemeral, Marks::EPHEMERAL)]
        .into_iter()
        .filter(|(on, _)| *on)
        .map(|(_, mark)| mark)
        .collect()
}

impl Walk<'_> {
    pub(super) fn variable(&self, node: NodeId, frame: usize, variable: &Variable, diagnostics: &mut Diagnostics) {
        let marks = declared_marks(variable.sensitive, variable.ephemeral);
        let unknown = || Value::unknown(variable.constraint.ty.without_optional());
        let module = self.graph.nodes[node].module;
        let mut given_at = None;
        let value = match (self.graph.modules[module].caller, self.frame(module, frame)) {
            (Some((caller, call)), Some(own)) => {
                let argument = call.arguments.get(&variable.name).map(|argument| &argument.value);
                given_at = argument.map(|expr| expr.span());
                let at = self.at_module(caller, own.parent).with_each(&own.each);
                let evaluate = |at: At<'_, '_>| argument.map(|expr| at.try_value(expr, diagnostics));
                let given = self.remembering(node, Some(own), at, evaluate);
                if let Some(None) = given {
                    return;
                }
                if self.settings.stage == Stage::Validate && !self.graph.ignores_deprecations(caller) {
                    diagnostics
                        .extend(given.iter().flatten().filter_map(|given| deprecation(variable, given, given_at)));
                }
                let Some(value) = diagnostics.keep(settle(variable, given.flatten().as_ref(), given_at)) else {
                    return;
                };
                if !variable.ephemeral && value.deep_marks().is_ephemeral() {
                    let error = Diagnostic::error("ephemeral-use", "Ephemeral value not allowed")
                        .detail(format!("The variable \"{}\" is not declared to take ephemeral values.", variable.name))
                        .label(&variable.span, "declared here")
                        .help("Add `ephemeral = true` to the variable.");
                    return diagnostics.push(error.or_at(given_at));
                }
                value
            }
            _ => self.settings.inputs.get(&variable.name).map_or_else(unknown, |input| input.value.clone()),
        };
        if module == ROOT && !marks.is_empty() {
            SECRETS.learn(&value);
        }
        let value = value.with_marks(marks);
        let at = self.at(node, frame).with_own(node, &value);
        let found =
            at.conditions(node, Rule::Validation, &variable.validations, &format_args!("var.{}", variable.name));
        // The peers point at the argument, or at the declaration of a root variable.
        diagnostics.extend(found.into_iter().map(|mut found| {
            if found.code == Rule::Validation.code() {
                let rule = found.span.replace(given_at.unwrap_or(&variable.span).clone());
                found = rule.iter().fold(found, |found, rule| found.label(rule, "this rule is not met"));
            }
            found
        }));
        self.set(node, frame, if self.settings.stage == Stage::Validate { unknown().with_marks(marks) } else { value });
    }

    pub(super) fn output(&self, node: NodeId, frame: usize, output: &Output, diagnostics: &mut Diagnostics) {
        let at = self.at(node, frame);
        if let Some(outputs) = self.overriding_outputs(at.module, frame) {
            let value = outputs.get(&output.name).cloned().unwrap_or_else(|| Value::null(Type::Dynamic));
            let marks = outputs.marks() | declared_marks(output.sensitive, output.ephemeral);
            return self.set(node, frame, value.with_marks(marks));
        }
        let found = at.conditions(
            node,
            Rule::OutputPrecondition,
            &output.preconditions,
            &format_args!("output.{}", output.name),
        );
        let failed = found.has_errors();
        diagnostics.extend(found);
        // An apply has put the planned value here, if that was known.
        if self.value(node, frame).is_some() {
            return;
        }
        let evaluate = |at: At<'_, '_>| at.try_value(&output.expr, diagnostics);
        if !failed
            && let Some(value) = self.remembering(node, self.frame(at.module, frame), at, evaluate)
            && let Some(value) = diagnostics.keep(finish_output(output, value, self.graph.nodes[node].module == ROOT))
        {
            self.set(node, frame, value.with_marks(declared_marks(output.sensitive, output.ephemeral)));
        }
    }
}

fn finish_output(output: &Output, value: Value, is_root: bool) -> Result<Value, Diagnostic> {
    let name = &output.name;
    if value.deep_marks().is_ephemeral() && !output.ephemeral {
        let help = if is_root {
            "A root output is stored in the state. Wrap the value in ephemeralasnull(), or leave it out."
        } else {
            "Add `ephemeral = true` to the output."
        };
        return Err(Diagnostic::error("ephemeral-use", "Ephemeral value not allowed")
            .detail(format!("The output \"{name}\" is given an ephemeral value, but is not declared ephemeral."))
            .at(output.expr.span())
            .help(help));
    }
    if is_root && value.deep_marks().is_sensitive() && !output.sensitive {
        return Err(Diagnostic::error("sensitive-output", "Output refers to sensitive values")
            .detail(format!("The output \"{name}\" holds a sensitive value, which it would print."))
            .at(&output.span)
            .help("Add `sensitive = true` to the output."));
    }
    let Some(constraint) = &output.constraint else { return Ok(value) };
    constraint.convert(&value).map_err(|error| {
        let fault = if value.has_marks() { error.message } else { error.to_string() };
        Diagnostic::error("output-type", "Invalid output value")
            .detail(format!("The value does not suit the type of the output \"{name}\": {fault}."))
            .at(output.expr.span())
            .help("Correct the value or the `type`.")
    })
}
