//! Expressions evaluated in-process, against the names that the conformance harness defines.

mod foresight;
mod functions;
mod recorded;
mod sharing;

use std::collections::HashMap;
use std::path::Path;

use terrane_base::{Code, Diagnostic, Diagnostics, Name, SourceFile, Span};
use terrane_eval::{FunctionContext, Scope, evaluate, references};
use terrane_syntax::{Step, parse_expression};
use terrane_value::{Origin, Type, Value};

const LOCALS: [(&str, &str); 9] = [
    ("any", "jsondecode(terraform_data.u.id)"),
    ("str", "tostring(local.any)"),
    ("id", "terraform_data.u.id"),
    ("num", "tonumber(local.any)"),
    ("bool", "tobool(local.any)"),
    ("list", "split(\",\", local.id)"),
    ("set", "toset(local.list)"),
    ("map", "zipmap(local.list, local.list)"),
    ("secret", "sensitive(\"hunter2\")"),
];

struct Fixture<'a> {
    names: HashMap<&'static str, Value>,
    context: FunctionContext<'a>,
}

impl<'a> Fixture<'a> {
    fn planning(base_dir: &'a Path) -> Self {
        let unknown = |what: &str| Value::unknown_from(Type::String, Origin::Deferred { what: what.into() }.into());
        let resource = Value::object([
            ("id", unknown("id").refine_not_null()),
            ("input", unknown("input").refine_not_null()),
            ("output", unknown("output")),
            ("triggers_replace", Value::null(Type::Dynamic)),
        ]);
        let plan_timestamp = Some("2024-05-06T07:08:09Z");
        let context = FunctionContext { base_dir, impure_unknown: true, plan_timestamp, ..FunctionContext::default() };
        let mut fixture = Self { names: [("terraform_data", Value::object([("u", resource)]))].into(), context };
        let mut locals = Vec::new();
        for (name, source) in LOCALS {
            locals.push((name, fixture.evaluate(source).expect("the locals are valid")));
            fixture.names.insert("local", Value::object(locals.clone()));
        }
        fixture
    }

    fn evaluate(&self, source: &str) -> Result<Value, Diagnostics> {
        let expr = parse_expression(&SourceFile::new("test.tf", format!("{source}\n")))?;
        let mut errors = Diagnostics::new();
        // As the engine does, since `try` and conditionals discard the errors of a lookup.
        for used in references(&expr).traversals {
            let root = self.lookup(&used.root, &used.root_span, &[])?.0;
            if used.steps.first().and_then(Step::attribute).is_some_and(|name| root.get(name).is_none()) {
                errors.push(Diagnostic::error(Code::Internal, "Not declared"));
            }
        }
        let value = evaluate(&expr, self, &mut errors);
        if errors.has_errors() { Err(errors) } else { Ok(value) }
    }
}

impl Scope for Fixture<'_> {
    fn lookup(&self, root: &Name, span: &Span, _: &[Step]) -> Result<(Value, usize), Diagnostics> {
        let value =
            self.names.get(&**root).ok_or_else(|| Diagnostic::error(Code::Internal, "No such name").at(span))?;
        Ok((value.clone(), 0))
    }

    fn function_context(&self) -> Option<FunctionContext<'_>> {
        Some(self.context)
    }
}
