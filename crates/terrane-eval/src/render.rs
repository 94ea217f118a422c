//! Rendering the template of `templatefile` or `templatestring`, which sees its own variables and nothing else.

use terrane_base::{Code, Diagnostic, Diagnostics, Name, Span};
use terrane_syntax::{Expr, Step};
use terrane_value::Value;

use crate::{CallError, CallSite, FunctionContext, Scope, evaluate, references};

/// How many templates may be rendered one inside another.
pub const MAX_TEMPLATE_DEPTH: usize = 16;

/// `variables` is a known map or object.
pub fn render_template(template: &Expr, variables: &Value, site: &CallSite<'_>) -> Result<Value, CallError> {
    let mut context = site.scope.function_context().unwrap_or_default();
    context.template_depth += 1;
    context.trail = Some(site.trail);
    if context.template_depth > MAX_TEMPLATE_DEPTH {
        return Err(CallError::Failed(format!(
            "templates may include each other at most {MAX_TEMPLATE_DEPTH} deep; check whether this one includes itself"
        )));
    }
    let scope = TemplateScope { variables, context, outer: site.scope };
    let mut errors = Diagnostics::new();
    // A missing variable is an error even in a branch that is not taken.
    for used in references(template).traversals {
        errors.keep(scope.lookup(&used.root, &used.root_span, &[]));
    }
    if errors.is_empty() {
        let value = evaluate(template, &scope, &mut errors);
        if errors.is_empty() {
            return Ok(value);
        }
    }
    Err(CallError::Diagnostics(errors))
}

struct TemplateScope<'a> {
    variables: &'a Value,
    context: FunctionContext<'a>,
    outer: &'a dyn Scope,
}

impl Scope for TemplateScope<'_> {
    fn lookup(&self, root: &Name, span: &Span, _: &[Step]) -> Result<(Value, usize), Diagnostics> {
        let marks = self.variables.marks();
        self.variables.get(root).map(|value| (value.clone().with_marks(marks), 0)).ok_or_else(|| {
            // The keys of a marked map may be secrets.
            let names = if marks.is_empty() { self.variables.as_entries().unwrap_or_default().keys() } else { &[] };
            Diagnostic::error(Code::MissingTemplateVariable, "Invalid function argument")
                .detail(format!("The template uses \"{root}\", which is not among the variables given to it."))
                .at(span)
                .suggest(root, names)
                .help("Add it to the function's second argument or, if it is meant for another language, write `$${`.")
                .into()
        })
    }

    fn function_context(&self) -> Option<FunctionContext<'_>> {
        Some(self.context)
    }

    fn call_provider(&self, provider: &str, function: &str, args: Vec<Value>, span: &Span) -> Result<Value, CallError> {
        self.outer.call_provider(provider, function, args, span)
    }
}
