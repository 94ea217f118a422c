//! Values for root variables, from `.tfvars` files and from text.

use terrane_base::{Diagnostics, Name, RootDir, SourceFile, Span};
use terrane_eval::evaluate_constant;
use terrane_syntax::{parse_expression, parse_file, read_source};
use terrane_value::Value;

use crate::Variable;

/// One `name = value` of a variables file. The value is not yet converted to the variable's type.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub name: Name,
    pub value: Value,
    pub span: Span,
}

/// Reads a `.tfvars` file, as JSON if its name ends in `.json`.
pub fn read_variables_file(root_dir: &RootDir, path: &str) -> Result<Vec<Assignment>, Diagnostics> {
    let mut diagnostics = Diagnostics::new();
    let body = parse_file(&read_source(&root_dir.join(path), path)?, &mut diagnostics);
    let assignments = body.just_attributes(&mut diagnostics).into_iter().map(|attribute| Assignment {
        value: evaluate_constant(&attribute.value, &mut diagnostics),
        span: attribute.span(),
        name: attribute.name,
    });
    let assignments = assignments.collect();
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok(assignments) }
}

impl Variable {
    /// The value that text from `-var`, `TF_VAR_` or a prompt stands for, not yet converted to the type.
    ///
    /// It is a string unless a type is declared that is not a primitive one; then it is read as an expression.
    pub fn parse_text(&self, text: &str) -> Result<Value, Diagnostics> {
        if self.type_span.is_none() || self.constraint.ty.is_primitive() {
            return Ok(Value::string(text));
        }
        let mut diagnostics = Diagnostics::new();
        let expr = diagnostics.keep(parse_expression(&SourceFile::new(format!("<value for var.{}>", self.name), text)));
        match expr.map(|expr| evaluate_constant(&expr, &mut diagnostics)) {
            Some(value) if !diagnostics.has_errors() => Ok(value),
            _ => Err(self.unreadable(diagnostics)),
        }
    }

    fn unreadable(&self, causes: Diagnostics) -> Diagnostics {
        let advice = format!(
            "var.{} has the type {}, so its value is read as an expression: strings in it need double quotes, and \
             in a shell the whole goes in single quotes.",
            self.name, self.constraint.ty
        );
        let explained = causes.into_iter().map(|mut cause| {
            cause.help = vec![advice.clone()];
            // A parser's message may repeat a part of its input.
            if self.sensitive || self.ephemeral {
                cause.detail = format!("The value given for var.{} is not a valid constant expression.", self.name);
                cause.values.clear();
            }
            cause.label(&self.span, "the variable is declared here")
        });
        explained.collect()
    }
}
