//! Calling a function that a provider offers.

use terrane_base::Diagnostic;
use terrane_config::Module;
use terrane_eval::CallError;
use terrane_provider::{Parameter, Providers};
use terrane_value::{Marks, Origins, Value, convert};

use crate::graph::find_function;

/// `provider` is its name in `module`.
pub(super) fn call(
    providers: &dyn Providers,
    module: &Module,
    provider: &str,
    name: &str,
    arguments: &[Value],
) -> Result<Value, CallError> {
    let refused = |error: Diagnostic| CallError::Diagnostics(error.into());
    let (source, schema) = find_function(providers, module, provider, name).map_err(refused)?;
    let function = &schema.functions[name];
    let min = function.parameters.len();
    let max = if function.variadic.is_some() { None } else { Some(min) };
    if arguments.len() < min || max.is_some_and(|max| arguments.len() > max) {
        return Err(CallError::Count { min, max });
    }
    let mut converted = Vec::new();
    let mut waits = false;
    for (index, argument) in arguments.iter().enumerate() {
        let Some(parameter) = function.parameter(index) else { break };
        if argument.is_null() && !parameter.allow_null {
            return Err(at_argument(index, parameter, "it must not be null".to_owned()));
        }
        waits |= argument.has_unknown() && !parameter.allow_unknown;
        let value = convert(&argument.unmarked_deep(), &parameter.ty);
        converted.push(value.map_err(|error| at_argument(index, parameter, error.message))?);
    }
    let marks: Marks = arguments.iter().map(Value::deep_marks).collect();
    let origins = Origins::of(arguments);
    if waits {
        return Ok(Value::unknown_from(function.return_type.clone(), origins).with_marks(marks));
    }
    let mut error = match providers.shared(&source).map_err(refused)?.call_function(name, &converted) {
        Ok(result) => return Ok(result.with_origins(&origins).with_marks(marks)),
        Err(error) => error,
    };
    // The provider's message may quote its arguments.
    if !marks.is_empty() {
        error.message = "the reason is withheld, since an argument is secret".to_owned();
    }
    if let Some(index) = error.argument
        && index < arguments.len()
        && let Some(parameter) = function.parameter(index)
    {
        return Err(at_argument(index, parameter, error.message));
    }
    Err(CallError::Failed(error.message))
}

fn at_argument(index: usize, parameter: &Parameter, message: String) -> CallError {
    CallError::Argument { index, parameter: parameter.name.to_string(), message }
}
