//! Attributes, indexes and splats.

use terrane_base::{Code, Diagnostic, Name, Span, nearby, plural, quote};
use terrane_syntax::{Expr, Step, StepKind};
use terrane_value::{Origins, Type, Value, convert};

use super::{Evaluator, unknown_like};
use crate::References;
use crate::shared::SiteId;

/// Why a step cannot be taken.
#[derive(Clone)]
pub(super) enum Fault {
    Null,
    NullKey,
    /// The value has no parts of the kind asked for.
    Unsupported,
    KeyType,
    MissingKey(Name),
    MissingIndex(Value),
}

/// The text that gave a value: where it starts, and the last step taken since.
#[derive(Clone, Copy)]
struct Place<'a> {
    start: &'a Span,
    last: Option<&'a Step>,
}

impl Evaluator<'_> {
    pub(super) fn access(&mut self, base: &Expr, steps: &[Step]) -> Value {
        let value = self.value(base);
        self.steps(value, base.span(), None, steps)
    }

    pub(super) fn steps<'s>(
        &mut self,
        mut value: Value,
        start: &Span,
        mut last: Option<&'s Step>,
        mut steps: &'s [Step],
    ) -> Value {
        while let Some((step, mut rest)) = steps.split_first() {
            let mut key = None;
            let mut end = step;
            let next = match &step.kind {
                StepKind::Attribute(name) => attribute(&value, name),
                StepKind::Index(expr) => index(&value, key.insert(self.value(expr))),
                StepKind::Splat { reach } => {
                    let (each, after) = rest.split_at((*reach).min(rest.len()));
                    rest = after;
                    end = each.last().unwrap_or(step);
                    let refer = |found: &mut References| {
                        each.iter().filter_map(Step::index).for_each(|key| found.add(key, &mut Vec::new()));
                    };
                    self.once_referring(SiteId::of(step), [value.clone()], refer, |this, [source]| {
                        this.splat(&source, Place { start, last: Some(step) }, each)
                    })
                }
            };
            value = next.unwrap_or_else(|fault| {
                self.fail(|this| this.step_error(&fault, &value, key.as_ref(), Place { start, last }, step))
            });
            steps = rest;
            last = Some(end);
        }
        value
    }

    fn splat(&mut self, source: &Value, place: Place<'_>, each: &[Step]) -> Result<Value, Fault> {
        let ty = source.ty();
        if source.is_null() {
            return if ty.is_sequence() { Err(Fault::Null) } else { Ok(Value::tuple([]).with_marks(source.marks())) };
        }
        if ty.is_dynamic() {
            return Ok(source.clone());
        }
        let before = self.checkpoint();
        let mut apply = |item: Value| {
            // One error speaks for all the elements.
            let quiet = self.quiet;
            self.quiet |= self.failed_since(before);
            let hidden = self.hidden;
            self.hidden |= !source.marks().is_empty();
            let result = self.steps(item, place.start, place.last, each);
            self.quiet = quiet;
            self.hidden = hidden;
            result
        };
        let mut result_type = |ty: &Type| apply(Value::unknown(ty.clone())).ty().clone();
        let result = match (source.as_unknown(), ty) {
            (Some(unknown), Type::List(element) | Type::Set(element)) => {
                let mut refinements = unknown.refinements.clone();
                refinements.not_null = true;
                Value::refined(Type::list(result_type(element)), refinements, unknown.origins.clone())
            }
            (Some(_), Type::Tuple(types)) => {
                unknown_like(Type::tuple(types.iter().map(result_type)), source).refine_not_null()
            }
            (None, Type::List(element) | Type::Set(element)) if source.children().is_empty() => {
                Value::list(result_type(element), [])
            }
            (None, Type::List(_) | Type::Set(_)) => {
                Value::list(Type::Dynamic, source.children().iter().cloned().map(apply))
            }
            (None, Type::Tuple(_)) => Value::tuple(source.children().iter().cloned().map(apply)),
            (unknown, _) => {
                let only = apply(source.clone());
                // What may be null may give no element at all.
                let undecided = unknown.is_some_and(|unknown| !unknown.refinements.not_null);
                if undecided { unknown_like(Type::Dynamic, source) } else { Value::tuple([only]) }
            }
        };
        Ok(if self.failed_since(before) {
            Value::unknown(result.ty().clone())
        } else {
            result.with_marks(source.marks())
        })
    }

    fn step_error(
        &mut self,
        fault: &Fault,
        value: &Value,
        key: Option<&Value>,
        place: Place<'_>,
        step: &Step,
    ) -> Diagnostic {
        let span = place.last.map_or_else(|| place.start.clone(), |last| place.start.to(&last.span));
        let subject = super::explain::short_text(&span);
        let name = subject.unwrap_or("VALUE");
        let shown = !self.hidden && value.marks().is_empty() && key.is_none_or(|key| !key.has_marks());
        let ty = value.ty();
        let (code, summary) = match (&step.kind, fault) {
            (StepKind::Splat { .. }, _) => (Code::NullValue, "Splat of null value"),
            (StepKind::Attribute(_), Fault::Null) => (Code::NullValue, "Attempt to get attribute from null value"),
            (StepKind::Attribute(_), _) if matches!(ty, Type::Map(_)) => (Code::MissingKey, "Missing map element"),
            (StepKind::Attribute(_), _) => (Code::UnsupportedAttribute, "Unsupported attribute"),
            (_, Fault::Null) => (Code::NullValue, "Attempt to index null value"),
            _ => (Code::InvalidIndex, "Invalid index"),
        };
        let mut error = Diagnostic::error(code, summary).at(&step.span);
        error.values.extend(subject.map(|subject| (subject.to_owned(), self.statement(value))));
        if let Some(key) = step.index() {
            error = self.explained(error, key);
        }
        match fault {
            Fault::Null => error
                .detail("This value is null, so it has no parts.")
                .help(format!("Test `{name} != null` first, or give a fallback with `try()`.")),
            Fault::NullKey => error.detail("An index cannot be null.").help("Test the index for null first."),
            Fault::KeyType if ty.is_mapping() => {
                error.detail(format!("A key of this {} must be a string.", ty.keyword()))
            }
            Fault::KeyType => error
                .detail(format!("An index into a {} must be a number.", ty.keyword()))
                .help("To look elements up by name, make a map first: `{ for x in LIST : x.name => x }`."),
            Fault::Unsupported => unsupported(error, value, name, step),
            Fault::MissingKey(missing) => {
                let part = if matches!(ty, Type::Map(_)) { "element with the key" } else { "attribute named" };
                let given = if shown || key.is_none() { quote(missing) } else { "(not shown)".to_owned() };
                let error = error.detail(format!("This {} has no {part} {given}.", ty.keyword()));
                offer_keys(error, missing, value, step, name, shown)
            }
            Fault::MissingIndex(index) => missing_index(error, value, index, name, shown),
        }
    }
}

/// A part of `whole`, which has its marks and, if `whole` is unknown, only a type.
fn part(whole: &Value, known: Option<&Value>, ty: Option<&Type>) -> Option<Value> {
    if whole.is_known() {
        known.map(|part| part.clone().with_marks(whole.marks()))
    } else {
        ty.map(|ty| unknown_like(ty.clone(), whole))
    }
}

pub(super) fn attribute(value: &Value, name: &Name) -> Result<Value, Fault> {
    let found = match value.ty() {
        _ if value.is_null() => return Err(Fault::Null),
        Type::Dynamic => return Ok(value.clone()),
        Type::Object(object) => part(value, value.get(name), value.as_unknown().and_then(|_| object.get(name))),
        Type::Map(element) => part(value, value.get(name), Some(element)),
        _ => return Err(Fault::Unsupported),
    };
    found.ok_or_else(|| Fault::MissingKey(name.clone()))
}

pub(super) fn index(value: &Value, key: &Value) -> Result<Value, Fault> {
    let ty = value.ty();
    let undecided = |ty: Option<&Type>| {
        let origins = Origins::of([value, key].into_iter().filter(|operand| operand.is_unknown()));
        Value::unknown_from(ty.cloned().unwrap_or(Type::Dynamic), origins).with_marks(value.marks())
    };
    let key_type = match ty {
        _ if value.is_null() => return Err(Fault::Null),
        _ if key.is_null() => return Err(Fault::NullKey),
        _ if ty.is_dynamic() || key.ty().is_dynamic() => return Ok(undecided(None)),
        Type::List(_) | Type::Tuple(_) => Type::Number,
        Type::Map(_) | Type::Object(_) => Type::String,
        _ => return Err(Fault::Unsupported),
    };
    let key = convert(key, &key_type).map_err(|_| Fault::KeyType)?;
    if key.is_unknown() || (value.is_unknown() && ty.is_collection()) {
        return Ok(undecided(ty.element()));
    }
    if let Some(name) = key.as_name() {
        // As in the peers, an unknown object may be indexed by any key, and an object's attribute does not take the
        // marks of the key that chose it.
        return match attribute(value, name) {
            Err(_) if value.is_unknown() => Ok(undecided(None)),
            found if ty.is_collection() => Ok(found?.with_marks(key.marks())),
            found => found,
        };
    }
    let position = key.as_number().and_then(|number| number.to_usize());
    let found =
        position.and_then(|at| part(value, value.children().get(at), ty.as_tuple().and_then(|types| types.get(at))));
    found.map(|found| found.with_marks(key.marks())).ok_or(Fault::MissingIndex(key))
}

fn unsupported(error: Diagnostic, value: &Value, name: &str, step: &Step) -> Diagnostic {
    let ty = value.ty();
    match (step.attribute(), ty) {
        (None, Type::Set(_)) => error.detail("A set's elements have no index or key.").help(format!(
            "Use `for` to visit them all, `one({name})` for the only one, or `tolist({name})` to index them."
        )),
        (None, _) => error.detail(format!("A {} has no elements.", ty.keyword())).help("Remove the index."),
        (Some(attribute), _) if ty.is_sequence() => {
            let first = if matches!(ty, Type::Set(_)) { format!("one({name})") } else { format!("{name}[0]") };
            error.detail(format!("This is a {}, which has elements and no attributes.", ty.keyword())).help(format!(
                "For one element's attribute, write `{first}.{attribute}`; for all of them, `{name}[*].{attribute}`."
            ))
        }
        (Some(_), _) => error
            .detail(format!("A {} has no attributes.", ty.keyword()))
            .help(format!("Use `{name}` by itself or, if it holds JSON, decode it with `jsondecode()`.")),
    }
}

fn offer_keys(error: Diagnostic, missing: &str, value: &Value, step: &Step, name: &str, shown: bool) -> Diagnostic {
    const FALLBACK: &str = "If it may be absent, give a fallback with `try()` or `lookup()`.";
    if !shown {
        return error.help(FALLBACK);
    }
    let declared = value.ty().as_object().map(|object| object.attributes().keys());
    let keys = declared.unwrap_or_else(|| value.as_entries().unwrap_or_default().keys());
    let error = error.suggest(missing, nearby(missing, keys));
    let children = value.children();
    if !error.help.is_empty() {
        error
    } else if step.attribute().is_some()
        && children.first().is_some_and(|child| child.ty().attribute(missing).is_some())
    {
        let first = keys.first().map(|key| quote(key)).unwrap_or_default();
        error.help(format!("Its elements have that attribute. Choose one first, as in `{name}[{first}].{missing}`."))
    } else if (1..=12).contains(&keys.len()) {
        error
            .help(format!("It has: {}.", keys.iter().map(|key| quote(key)).collect::<Vec<_>>().join(", ")))
            .help(FALLBACK)
    } else {
        error.help(FALLBACK)
    }
}

fn missing_index(error: Diagnostic, value: &Value, index: &Value, name: &str, shown: bool) -> Diagnostic {
    let kind = value.ty().keyword();
    let length = value.ty().as_tuple().map_or(value.children().len(), <[Type]>::len);
    match index.as_number() {
        _ if !shown => error.detail(format!("This {kind} has no element at that index.")),
        Some(number) if !number.is_integer() => error
            .detail(format!("An index must be a whole number, and this is {number}."))
            .help("Round it with `floor()`."),
        Some(number) if number.is_negative() => error
            .detail(format!("An index cannot be negative, and this is {number}."))
            .help(format!("For the last element, write `{name}[length({name}) - 1]`.")),
        _ if length == 0 => error.detail(format!("This {kind} is empty, so it has no element {index}.")).help(format!(
            "For the only element, or null when there is none (as with `count = 0`), write `one({name})`, \
             or `one({name}[*].ATTRIBUTE)` for one of its attributes."
        )),
        _ => error
            .detail(format!("This {kind} has {}, so it has no element {index}.", plural(length, "element")))
            .help(format!("Indexes run from 0 to {}. To wrap around, use `element()`.", length - 1)),
    }
}
