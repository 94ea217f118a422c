//! `variable` and `output` blocks.

use terrane_base::{Code, Diagnostic, Diagnostics, Span};
use terrane_eval::{Reference, TypeConstraint};
use terrane_syntax::{Block, Content, Expr, ExprKind, Schema};
use terrane_value::{Type, Value};

use super::Decoder;
use crate::{Output, Spanned, Variable, free_traversals, step_name};

const VARIABLE: Schema = Schema {
    optional: &["description", "default", "type", "sensitive", "ephemeral", "nullable", "deprecated", "const"],
    blocks: &[("validation", &[])],
    ..Schema::EMPTY
};

const OUTPUT: Schema = Schema {
    required: &["value"],
    optional: &["description", "type", "depends_on", "sensitive", "ephemeral", "deprecated"],
    blocks: &[("precondition", &[]), ("postcondition", &[])],
};

/// What a `module` block keeps for itself, and so could never pass to a variable.
const RESERVED: [&str; 10] =
    ["source", "version", "providers", "count", "for_each", "depends_on", "lifecycle", "locals", "provider", "_"];

impl Decoder {
    pub(super) fn variable(&mut self, block: &Block) {
        let content = self.content(&block.body, &VARIABLE);
        let name = self.identifier(&block.labels[0], "variable name");
        if RESERVED.contains(&&*name) {
            self.report(
                Diagnostic::error(Code::ReservedName, "Invalid variable name")
                    .detail(format!("`{name}` has a meaning of its own in a module block, so no caller could set it."))
                    .at(&block.labels[0].span)
                    .help("Choose another name."),
            );
        }
        let mut variable = Variable {
            name: name.clone(),
            description: self.text_of(&content, "description"),
            constraint: Type::Dynamic.into(),
            type_span: content.expr("type").map(|expr| expr.span().clone()),
            default: None,
            nullable: true,
            sensitive: self.flag(&content, "sensitive").unwrap_or(false),
            ephemeral: self.flag(&content, "ephemeral").unwrap_or(false),
            constant: self.flag(&content, "const").unwrap_or(false),
            deprecated: self.text_of(&content, "deprecated"),
            validations: self.conditions(&content, "validation"),
            span: block.header.clone(),
            extent: block.span(),
        };
        match self.variable_layers.remove(&name) {
            None => self.type_and_default(&mut variable, &content, &block.header),
            Some(layers) => {
                for (position, layer) in layers.iter().enumerate() {
                    let own = layer.body.content(&VARIABLE, &mut Diagnostics::new());
                    if position == 0 {
                        self.type_and_default(&mut variable, &own, &layer.header);
                    } else {
                        self.override_variable(&mut variable, &own, &layer.header);
                    }
                }
            }
        }
        self.check_variable(&variable);
        if let Some(first) = self.module.variables.insert(name.clone(), variable) {
            self.duplicate("Duplicate variable declaration", &format!("var.{name}"), &block.header, &first.span);
        }
    }

    /// As in the peers, an override changes the type, but the defaults of its optional attributes stay the original's.
    /// The override's own fill only a `default` beside them.
    fn override_variable(&mut self, variable: &mut Variable, content: &Content, header: &Span) {
        let original = variable.constraint.defaults.clone();
        if let Some(expr) = content.expr("type") {
            variable.constraint = self.constraint(expr).unwrap_or(Type::Dynamic.into());
        }
        if content.expr("default").is_none() {
            variable.constraint.defaults = original.clone();
        }
        self.default(variable, content, header);
        variable.constraint.defaults = original;
        if let Some(default) = &mut variable.default
            && let Ok(filled) = variable.constraint.convert(&default.value)
        {
            default.value = filled;
        }
    }

    fn check_variable(&mut self, variable: &Variable) {
        let name = &variable.name;
        for (quality, has) in [("sensitive", variable.sensitive), ("ephemeral", variable.ephemeral)] {
            if has && variable.constant {
                self.report(
                    Diagnostic::error(Code::InvalidConst, format!("Const variable cannot be {quality}"))
                        .detail("A const variable's value can end up in a module's source, which is shown and stored.")
                        .at(&variable.span)
                        .help(format!("Remove `const` or `{quality}`.")),
                );
            }
        }
        for validation in &variable.validations {
            let used = free_traversals(&validation.condition);
            let is_own = |it: &Reference| &*it.root == "var" && it.steps.first().and_then(step_name) == Some(name);
            if !used.is_empty() && !used.iter().any(is_own) {
                self.report(
                    Diagnostic::error(Code::InvalidCondition, "Invalid variable validation condition")
                        .detail(format!(
                            "The condition does not use var.{name}, so it cannot tell a good value from a bad."
                        ))
                        .at(validation.condition.span())
                        .help("Move the rule to the variable that it tests."),
                );
            }
        }
    }

    /// Takes in a declaration, or an override of what `variable` has so far. As in the peers, the default is converted
    /// to each type in turn, and a fault that it takes two blocks to make is reported at the later one.
    fn type_and_default(&mut self, variable: &mut Variable, content: &Content, header: &Span) {
        if let Some(expr) = content.expr("type") {
            variable.constraint = self.constraint(expr).unwrap_or(Type::Dynamic.into());
        }
        self.default(variable, content, header);
    }

    fn default(&mut self, variable: &mut Variable, content: &Content, header: &Span) {
        variable.nullable = self.flag(content, "nullable").unwrap_or(variable.nullable);
        let earlier = variable.default.take();
        let given = match content.expr("default") {
            Some(expr) => Spanned { value: self.constant(expr), span: expr.span().clone() },
            None => match earlier {
                Some(Spanned { value, span }) => Spanned { value: Some(value), span },
                None => return,
            },
        };
        let invalid = |detail: String, other_argument: &str| {
            let error = Diagnostic::error(Code::InvalidDefault, "Invalid default value for variable").detail(detail);
            if content.expr("default").is_some() && content.expr(other_argument).is_some() {
                return error.at(&given.span);
            }
            error.at(header).label(&given.span, "the default")
        };
        let value = given.value.as_ref().and_then(|value| {
            let converted = variable.constraint.convert(value).map_err(|error| {
                // The path of a fault can hold the keys of a secret map.
                let reason = if variable.sensitive || variable.ephemeral { error.message } else { error.to_string() };
                invalid(format!("The default does not fit the variable's type: {reason}."), "type")
                    .help("Change the default or the type.")
            });
            self.diagnostics.keep(converted)
        });
        if value.as_ref().is_some_and(Value::is_null) && !variable.nullable {
            let error = invalid("The default is null, but the variable has `nullable = false`.".to_owned(), "nullable");
            self.report(error.help("Remove one of the two."));
        }
        variable.default = Some(Spanned { value: value.unwrap_or(Value::null(Type::Dynamic)), span: given.span });
    }

    fn constraint(&mut self, expr: &Expr) -> Option<TypeConstraint> {
        match (expr.kind(), expr.as_keyword()) {
            (ExprKind::String(text), _) => {
                let meant =
                    if matches!(&**text, "list" | "map") { format!("{text}(string)") } else { text.to_string() };
                self.report(
                    Diagnostic::error(Code::InvalidType, "Invalid quoted type constraints")
                        .detail("Only releases before 0.12 took a type in quotes.")
                        .at(expr.span())
                        .help(format!("Write `{meant}`.")),
                );
                None
            }
            // The element type may be left out, but only at the top.
            (_, Some("list")) => Some(Type::list(Type::Dynamic).into()),
            (_, Some("map")) => Some(Type::map(Type::Dynamic).into()),
            _ => self.diagnostics.keep(TypeConstraint::read(expr)),
        }
    }

    pub(super) fn output(&mut self, block: &Block) {
        let content = self.content(&block.body, &OUTPUT);
        let name = self.identifier(&block.labels[0], "output name");
        for misplaced in content.blocks_of("postcondition") {
            self.report(
                Diagnostic::error(Code::InvalidCondition, "Postconditions are not allowed")
                    .detail("An output is checked only before its value is worked out.")
                    .at(&misplaced.header)
                    .help("Use a `precondition` block."),
            );
        }
        let Some(expr) = content.expr("value") else { return };
        let output = Output {
            name: name.clone(),
            description: self.text_of(&content, "description"),
            expr: expr.clone(),
            constraint: content.expr("type").and_then(|expr| self.constraint(expr)),
            sensitive: self.flag(&content, "sensitive").unwrap_or(false),
            ephemeral: self.flag(&content, "ephemeral").unwrap_or(false),
            deprecated: content.expr("deprecated").and_then(|expr| self.text(expr)),
            depends_on: self.depends_on(&content),
            preconditions: self.conditions(&content, "precondition"),
            span: block.header.clone(),
        };
        if let Some(first) = self.module.outputs.insert(name.clone(), output) {
            self.duplicate("Duplicate output definition", &format!("The output `{name}`"), &block.header, &first.span);
        }
    }
}
