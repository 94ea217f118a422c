//! Function calls, and `try`, `can` and `convert`, which need their arguments unevaluated.

use terrane_base::{Code, Diagnostic, plural};
use terrane_syntax::{Call, Expr};
use terrane_value::{Type, Value};

use super::explain::with_article;
use super::traced::traced_call;
use super::{Evaluator, awaited};
use crate::functions::Function;
use crate::shared::{LARGE, Read, SiteId};
use crate::{CallError, CallSite, TypeConstraint, functions};

enum Callee<'c> {
    BuiltIn(&'static Function),
    Provided { provider: &'c str, function: &'c str },
}

impl Evaluator<'_> {
    pub(super) fn call(&mut self, call: &Call, expr: &Expr) -> Value {
        if self.scope.function_context().is_none() {
            return self.fail(|_| {
                Diagnostic::error(Code::NotConstant, "Function calls not allowed")
                    .detail("This value must be a constant, so it cannot call a function.")
                    .at(expr.span())
                    .help("Write the value itself, or compute it in a `locals` block.")
            });
        }
        let name = call.name.strip_prefix("core::").unwrap_or(&call.name);
        match (name, call.expand_last) {
            ("try", false) => return self.first_success(call, expr),
            ("can", false) => return self.can(call, expr),
            ("convert", false) => return self.convert(call, expr),
            _ => {}
        }
        let callee = match (functions::lookup(name), call.provider_function()) {
            (Some(function), _) => Callee::BuiltIn(function),
            (_, Some((provider, function))) => Callee::Provided { provider, function },
            _ => return self.fail(|_| unknown_function(call, name)),
        };
        let mut arguments = match self.arguments(call) {
            Ok(arguments) => arguments,
            Err(placeholder) => return placeholder,
        };
        if let Some(first) = arguments.first_mut()
            && let Some(unknown) = awaited::path_argument(&self.call_site(expr), name, call, first, self.quiet)
        {
            *first = unknown;
        }
        // One large argument is only read. Many could be joined, and that must be refused before it is done.
        if arguments.len() > 1 {
            self.check_size(joined_size(&arguments), expr);
            if self.past_limit.is_some() {
                return Value::dynamic();
            }
        }
        let result = self.once(SiteId::of(call), arguments, |this, arguments| this.run(&callee, arguments, expr));
        result.unwrap_or_else(|error| self.call_failed(error, call, expr))
    }

    fn call_site<'s>(&'s self, expr: &'s Expr) -> CallSite<'s> {
        CallSite { scope: self.scope, span: expr.span(), trail: &self.trail }
    }

    fn run(&mut self, callee: &Callee<'_>, arguments: Vec<Value>, expr: &Expr) -> Result<Value, CallError> {
        let function = match *callee {
            Callee::BuiltIn(function) => function,
            Callee::Provided { provider, function } => {
                // A round trip to another process is costly whatever its size.
                self.add_work(LARGE);
                return self.scope.call_provider(provider, function, arguments, expr.span());
            }
        };
        if !function.is_repeatable() {
            self.trail.push(Read::Unrepeatable);
        }
        if awaited::reads_files(function.name) {
            self.add_work(LARGE);
        }
        let site = self.call_site(expr);
        traced_call(function.name, &site, arguments, |arguments| function.call(arguments, &site))
    }

    /// The values to call with or, if there can be no call yet, the placeholder for its result.
    fn arguments(&mut self, call: &Call) -> Result<Vec<Value>, Value> {
        let start = self.checkpoint();
        let mut values: Vec<Value> = call.arguments.iter().map(|argument| self.value(argument)).collect();
        if self.failed_since(start) {
            return Err(Value::dynamic());
        }
        if !call.expand_last {
            return Ok(values);
        }
        let Some((last, expr)) = values.pop().zip(call.arguments.last()) else {
            return Ok(values);
        };
        if last.is_null() || !(last.ty().is_sequence() || last.ty().is_dynamic()) {
            return Err(self.fail(|this| {
                let found = if last.is_null() { "null".to_owned() } else { with_article(last.ty()) };
                let error = Diagnostic::error(Code::WrongType, "Invalid expanding argument value")
                    .detail(format!("`...` spreads a list, set or tuple, and this is {found}."))
                    .help("Remove the `...` or, for a map's elements, use `values()`.");
                this.explained(error, expr)
            }));
        }
        if last.is_unknown() {
            return Err(Value::unknown_from(Type::Dynamic, last.origins()));
        }
        // A set with unknown elements has neither an order nor a length yet.
        if last.length().is_unknown() && self.scope.function_context().is_some_and(|context| !context.classic) {
            return Err(Value::unknown_from(Type::Dynamic, last.origins()).with_marks(last.deep_marks()));
        }
        values.extend(last.children().iter().map(|item| item.clone().with_marks(last.marks())));
        Ok(values)
    }

    fn first_success(&mut self, call: &Call, expr: &Expr) -> Value {
        for argument in &call.arguments {
            if let Ok(value) = self.attempt(|this| this.value(argument)) {
                // What is unknown now may yet fail, and a later argument be chosen.
                return if value.has_unknown() { Value::unknown_from(Type::Dynamic, value.origins()) } else { value };
            }
        }
        if call.arguments.is_empty() {
            return self.call_failed(CallError::Count { min: 1, max: None }, call, expr);
        }
        self.fail(|this| {
            let start = this.checkpoint();
            // The attempts were quiet, so each is made again for its errors.
            for argument in &call.arguments {
                this.value(argument);
            }
            let mut error = Diagnostic::error(Code::FunctionFailed, "Error in function call")
                .detail("Every argument of `try` failed.")
                .at(expr.span())
                .help("End the arguments with one that cannot fail, such as `null`.");
            for cause in &this.errors[start.errors..] {
                error.detail += &format!("\n- {}: {}", cause.summary, cause.detail);
                error.values.extend(cause.values.iter().cloned());
            }
            error.values.dedup();
            this.forget_since(start);
            error
        })
    }

    fn can(&mut self, call: &Call, expr: &Expr) -> Value {
        let [argument] = &call.arguments[..] else {
            return self.call_failed(CallError::Count { min: 1, max: Some(1) }, call, expr);
        };
        match self.attempt(|this| this.value(argument)) {
            Ok(value) if value.has_unknown() => Value::unknown_from(Type::Bool, value.origins()),
            outcome => Value::bool(outcome.is_ok()),
        }
    }

    fn convert(&mut self, call: &Call, expr: &Expr) -> Value {
        let [argument, ty] = &call.arguments[..] else {
            return self.call_failed(CallError::Count { min: 2, max: Some(2) }, call, expr);
        };
        let value = self.value(argument);
        let apply = |constraint: TypeConstraint| {
            if value.is_unknown() {
                // Terraform checks nothing until the value is known.
                Ok(Value::unknown_from(constraint.ty, value.origins()))
            } else {
                constraint.convert(&value.unmarked_deep())
            }
        };
        let constraint = match TypeConstraint::read(ty) {
            Ok(constraint) => constraint,
            Err(errors) => return self.fail_with(errors),
        };
        let cause = match self.once(SiteId::of(call), [value.clone()], |_, _| apply(constraint)) {
            Ok(converted) => return converted.with_marks(value.deep_marks()),
            Err(cause) => cause,
        };
        let message = if value.has_marks() { "it does not fit the type".to_owned() } else { cause.to_string() };
        self.call_failed(CallError::Argument { index: 0, parameter: "value".to_owned(), message }, call, expr)
    }

    fn call_failed(&mut self, error: CallError, call: &Call, expr: &Expr) -> Value {
        let name = &call.name;
        let hidden = self.hidden;
        let cause = |message: String| {
            if hidden {
                "the reason is not shown, as it may quote a sensitive value".to_owned()
            } else {
                message.trim_end_matches('.').to_owned()
            }
        };
        let failed = |message| {
            Diagnostic::error(Code::FunctionFailed, "Error in function call")
                .detail(format!("The call to `{name}` failed: {}.", cause(message)))
        };
        match error {
            CallError::Count { min, max } => self.fail(|_| wrong_count(call, min, max).or_at(expr.span())),
            CallError::Argument { index, parameter, message } => self.fail(|this| {
                let error = Diagnostic::error(Code::InvalidArgument, "Invalid function argument").detail(format!(
                    "Invalid value for the \"{parameter}\" parameter of `{name}`: {}.",
                    cause(message)
                ));
                this.explained(error, call.arguments.get(index).or(call.arguments.last()).unwrap_or(expr))
            }),
            CallError::Failed(message) => self.fail(|this| this.explained(failed(message), expr)),
            CallError::Diagnostics(_) if hidden => self.fail(|_| failed(String::new()).at(expr.span())),
            CallError::Diagnostics(errors) => {
                self.fail_with(errors.into_iter().map(|error| at_call(error, call, expr)))
            }
        }
    }
}

/// The size of all the arguments but the largest.
fn joined_size(arguments: &[Value]) -> usize {
    let sizes = arguments.iter().map(Value::size);
    sizes.clone().fold(0, usize::saturating_add) - sizes.max().unwrap_or(0)
}

/// An error from inside a template is reported at the call, as the peers do, and points into the template too.
fn at_call(mut error: Diagnostic, call: &Call, expr: &Expr) -> Diagnostic {
    let in_template = error.span.take_if(|span| span.file().name() != expr.span().file().name());
    if let Some(inner) = in_template
        && error.labels.is_empty()
    {
        error.detail += &format!(" This is at {inner}, in the template given to `{}`.", call.name);
        error = error.label(&inner, "in this template");
    }
    error.or_at(expr.span())
}

fn wrong_count(call: &Call, min: usize, max: Option<usize>) -> Diagnostic {
    let takes = match max {
        Some(max) if max == min => plural(min, "argument"),
        Some(max) => format!("{min} to {max} arguments"),
        None => format!("at least {}", plural(min, "argument")),
    };
    let too_many = max.filter(|max| call.arguments.len() > *max || (call.expand_last && call.arguments.len() >= min));
    let summary = if too_many.is_some() { "Too many function arguments" } else { "Not enough function arguments" };
    Diagnostic::error(Code::ArgumentCount, summary)
        .detail(format!("`{}` takes {takes}.", call.name))
        .or_at(too_many.and_then(|max| call.arguments.get(max)).map(Expr::span))
}

fn unknown_function(call: &Call, name: &str) -> Diagnostic {
    let error = Diagnostic::error(Code::UnknownFunction, "Call to unknown function")
        .detail(format!("There is no function named \"{}\".", call.name))
        .at(&call.name_span);
    if name.contains("::") {
        return error.help("A provider's function is called as `provider::NAME::FUNCTION(...)`.");
    }
    error.suggest(name, functions::names())
}
