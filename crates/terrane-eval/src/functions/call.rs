//! The dispatcher, and the view of a call that it gives to a function's body.

use std::borrow::Cow;
use std::ops::Deref;

use terrane_base::Diagnostics;
use terrane_value::{Marks, Number, Origin, Origins, PathError, Type, Value, convert};

use super::signature::{Function, Marking, Needs, Parameter};
use crate::eval::LONGEST_TEXT;
use crate::{CallError, CallSite, FunctionContext};

/// The longest string that a function builds out of a number, such as a width, and so out of a small input.
pub(super) const LONGEST_PADDING: usize = 1 << 20;

pub(super) type Outcome<T = Value> = Result<T, Fault>;

/// A message that is a literal is always shown. One that was formatted may quote an argument, so it is withheld
/// when any argument is marked.
pub(super) enum Fault {
    Argument(usize, Cow<'static, str>),
    Failed(Cow<'static, str>),
    Diagnostics(Diagnostics),
}

pub(super) fn bad(index: usize, message: impl Into<Cow<'static, str>>) -> Fault {
    Fault::Argument(index, message.into())
}

pub(super) fn failed(message: impl Into<Cow<'static, str>>) -> Fault {
    Fault::Failed(message.into())
}

/// Refuses a string that is about to grow too long, for the functions that can multiply their input.
pub(super) fn room_for(bytes: usize) -> Outcome<()> {
    if bytes > LONGEST_TEXT { Err(failed("the result would be longer than the limit of 256 MiB")) } else { Ok(()) }
}

impl From<PathError> for Fault {
    fn from(error: PathError) -> Self {
        failed(error.to_string())
    }
}

impl From<terrane_value::NumberError> for Fault {
    fn from(error: terrane_value::NumberError) -> Self {
        failed(error.to_string())
    }
}

/// Dereferences to the arguments, which have their parameters' types.
pub(super) struct Call<'a> {
    arguments: &'a [Value],
    /// The type of the result.
    pub ty: Type,
    pub site: &'a CallSite<'a>,
}

impl Deref for Call<'_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.arguments
    }
}

impl Call<'_> {
    pub fn context(&self) -> FunctionContext<'_> {
        self.site.scope.function_context().unwrap_or_default()
    }

    pub fn str(&self, index: usize) -> &str {
        self[index].as_str().unwrap_or_default()
    }

    pub fn number(&self, index: usize) -> Number {
        self[index].as_number().cloned().unwrap_or(0.into())
    }

    pub fn integer(&self, index: usize) -> Outcome<i64> {
        self[index].as_i64().ok_or_else(|| bad(index, "a whole number of at most 64 bits is required"))
    }

    pub fn count(&self, index: usize) -> Outcome<usize> {
        self.integer(index)?.try_into().map_err(|_| bad(index, "it must not be negative"))
    }

    /// The elements of a wholly known list of strings.
    pub fn strings(&self, index: usize) -> Outcome<Vec<&str>> {
        self[index]
            .children()
            .iter()
            .map(|item| item.as_str().ok_or_else(|| bad(index, "no element may be null")))
            .collect()
    }

    pub fn converted(&self, index: usize, ty: &Type) -> Outcome {
        convert(&self[index], ty).map_err(|error| bad(index, error.to_string()))
    }

    /// The element type of the result.
    pub fn element_type(&self) -> Type {
        self.ty.element().cloned().unwrap_or(Type::Dynamic)
    }

    /// A list or tuple, as the result's type says.
    pub fn sequence(&self, items: impl IntoIterator<Item = Value>) -> Value {
        if self.ty.is_collection() { Value::list(self.element_type(), items) } else { Value::tuple(items) }
    }

    /// An unknown result that waits for the unknowns in these values.
    pub fn waiting_for<'v>(&self, causes: impl IntoIterator<Item = &'v Value>) -> Value {
        Value::unknown_from(self.ty.clone(), Origins::of(causes))
    }
}

impl Function {
    pub fn call(&self, arguments: Vec<Value>, site: &CallSite<'_>) -> Result<Value, CallError> {
        self.check_count(arguments.len())?;
        let is_classic = || site.scope.function_context().is_some_and(|context| context.classic);
        if !self.unifies || !arguments.iter().any(has_untyped_unknown) || is_classic() {
            return self.convert_and_run(arguments, site);
        }
        let marks = arguments.iter().map(Value::deep_marks).collect();
        let undecided = Value::unknown_from(Type::Dynamic, Origins::of(&arguments)).with_marks(marks);
        let has_untyped_element = arguments.iter().any(|argument| argument.children().iter().any(has_untyped_unknown));
        match self.convert_and_run(arguments, site) {
            // The element may yet have the type of the others, and `try` would turn the error into an answer.
            Err(_) if has_untyped_element => Ok(undecided),
            Ok(result) if (result.is_unknown() || result.length().is_unknown()) && may_become_string(result.ty()) => {
                Ok(undecided)
            }
            result => result,
        }
    }

    fn convert_and_run(&self, mut arguments: Vec<Value>, site: &CallSite<'_>) -> Result<Value, CallError> {
        for (index, argument) in arguments.iter_mut().enumerate() {
            *argument =
                convert(argument, &self.parameter(index).ty).map_err(|error| self.bad(index, error.to_string()))?;
        }
        let secret = arguments.iter().any(Value::has_marks);
        let shown = |message: Cow<'static, str>| match message {
            Cow::Owned(_) if secret => "the reason is not shown, as it may quote a sensitive value".to_owned(),
            message => message.into_owned(),
        };
        self.run(arguments, site).map_err(|fault| match fault {
            Fault::Argument(index, message) => self.bad(index, shown(message)),
            Fault::Failed(message) => CallError::Failed(shown(message)),
            Fault::Diagnostics(errors) => CallError::Diagnostics(errors),
        })
    }

    fn check_count(&self, count: usize) -> Result<(), CallError> {
        let min = self.parameters.iter().filter(|parameter| !parameter.variadic).count();
        let unbounded = self.parameters.last().is_some_and(|last| last.variadic && !last.optional);
        let max = if unbounded { None } else { Some(self.parameters.len()) };
        if count < min || max.is_some_and(|max| count > max) { Err(CallError::Count { min, max }) } else { Ok(()) }
    }

    fn parameter(&self, index: usize) -> &Parameter {
        &self.parameters[index.min(self.parameters.len() - 1)]
    }

    fn bad(&self, index: usize, message: String) -> CallError {
        CallError::Argument { index, parameter: self.parameter(index).name.to_owned(), message }
    }

    fn run(&self, mut arguments: Vec<Value>, site: &CallSite<'_>) -> Outcome {
        // As in the peers, the marks that a body would have placed are not put on a result that it did not compute.
        let mut marks = Marks::NONE;
        let mut outermost_marks = Marks::NONE;
        let mut untyped = false;
        let mut blockers = Vec::new();
        for (index, argument) in arguments.iter_mut().enumerate() {
            let parameter = self.parameter(index);
            if argument.is_null() && !parameter.nullable && !untyped {
                return Err(bad(index, "it must not be null"));
            }
            match parameter.marking {
                Marking::Moved | Marking::Copied => marks |= argument.deep_marks(),
                Marking::Outermost => outermost_marks |= argument.marks(),
                Marking::Left => {}
            }
            match parameter.marking {
                Marking::Moved => *argument = argument.unmarked_deep(),
                Marking::Outermost => *argument = argument.unmarked(),
                Marking::Copied | Marking::Left => {}
            }
            let lacks_type = argument.ty().is_dynamic() && !parameter.untyped;
            untyped |= lacks_type;
            let blocks = match parameter.needs {
                Needs::Nothing => lacks_type,
                Needs::Outline => argument.is_unknown(),
                Needs::Everything => argument.has_unknown(),
            };
            if blocks {
                blockers.push(argument.clone());
            }
        }
        if untyped {
            return Ok(Value::unknown_from(Type::Dynamic, Origins::of(&blockers)).with_marks(marks));
        }
        let mut call = Call { arguments: &arguments, ty: self.return_type.clone(), site };
        if let Some(exact_type) = self.exact_type {
            call.ty = exact_type(&call)?;
        }
        let draws = if self.impure && blockers.is_empty() { call.context().draws } else { None };
        let result = if let Some(earlier) = draws.and_then(|draws| draws.recall(self.name)) {
            earlier.with_marks(outermost_marks)
        } else if self.impure && call.context().impure_unknown {
            let origin = Origin::Impure { function: self.name.into(), span: site.span.clone() };
            call.waiting_for(&blockers).with_origins(&origin.into())
        } else if blockers.is_empty() {
            let result = (self.body)(&call)?;
            if let Some(draws) = draws {
                draws.note(self.name, &result);
            }
            result.with_marks(outermost_marks)
        } else {
            call.waiting_for(&blockers)
        };
        Ok(if self.may_give_null { result } else { result.refine_not_null() }.with_marks(marks))
    }
}

fn has_untyped_unknown(value: &Value) -> bool {
    if value.is_unknown() {
        return value.ty().is_dynamic();
    }
    value.has_unknown() && value.children().iter().any(has_untyped_unknown)
}

/// Numbers and bools turn into strings when a string joins them.
fn may_become_string(ty: &Type) -> bool {
    matches!(ty, Type::Bool | Type::Number) || ty.element().is_some_and(may_become_string)
}
