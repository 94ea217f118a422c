//! The values that a mock gives computed attributes: those of its script, and made-up ones for the rest.

use sha2::{Digest, Sha256};
use terrane_base::{Code, Diagnostic, Label};
use terrane_provider::{Block, Nested, Nesting};
use terrane_value::{Type, Value, convert};

use crate::stand_ins::Script;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fill {
    /// Gives values to the computed attributes that a configuration leaves unset.
    Nulls,
    /// Makes those attributes unknown.
    NullsWithUnknowns,
    /// Gives values to what a plan left unknown.
    Unknowns,
}

/// The same seed gives the same values, so an apply agrees with its plan.
pub(crate) fn fill(
    block: &Block,
    object: &Value,
    script: Option<&Script>,
    seed: &str,
    what: Fill,
) -> Result<Value, Diagnostic> {
    let given = script.map(|script| script.values.unmarked_deep());
    Filler { seed, what }.object(block, object, given.as_ref(), "").map_err(|Fault { path, reason }| {
        let mut error = Diagnostic::error(Code::InvalidMockValue, "Failed to compute attribute")
            .detail(format!(
                "The mock's value for `{}` does not suit the attribute: {reason}.",
                path.trim_start_matches('.')
            ))
            .help("Give a value of the type that the provider's documentation names.");
        if let Some(span) = script.and_then(|script| script.span.clone()) {
            error.labels.push(Label { span, message: "the mock's values".into() });
        }
        error
    })
}

struct Filler<'a> {
    seed: &'a str,
    what: Fill,
}

/// A given value that does not suit its attribute.
struct Fault {
    path: String,
    reason: String,
}

type Filled = Result<Value, Fault>;

impl Filler<'_> {
    fn object(&self, block: &Block, object: &Value, given: Option<&Value>, path: &str) -> Filled {
        let Some(members) = object.as_entries() else { return Ok(object.clone()) };
        if !block.has_computed() {
            return Ok(object.clone());
        }
        if given.is_some_and(|given| !given.is_null() && given.as_entries().is_none()) {
            return Err(Fault { path: path.to_owned(), reason: "an object is required".into() });
        }
        let filled = members.iter().map(|(name, value)| {
            let given = given.and_then(|given| given.get(name));
            let path = format!("{path}.{name}");
            let is_open = if self.what == Fill::Unknowns { value.is_unknown() } else { value.is_null() };
            match (block.attributes().get(name), block.nested(name)) {
                (Some(attribute), _) if attribute.computed && is_open => {
                    let ty = if value.ty().is_dynamic() { attribute.ty.without_optional() } else { value.ty().clone() };
                    // A wrong value is reported by the plan, even if only the apply will give it.
                    let made = self.value(&ty, given, &path)?;
                    Ok(if self.what == Fill::NullsWithUnknowns { Value::unknown(ty) } else { made })
                }
                (_, Some(nested)) => self.nested(nested, value, given, &path),
                _ => Ok(value.clone()),
            }
        });
        Ok(object.with_children(filled.collect::<Result<_, _>>()?))
    }

    /// One object serves for every block of a type, and a list gives each block its own.
    fn nested(&self, nested: &Nested, value: &Value, given: Option<&Value>, path: &str) -> Filled {
        let one_of = |position| given.and_then(|given| given.as_slice().map_or(Some(given), |all| all.get(position)));
        if !nested.nesting.is_collection() {
            return self.object(&nested.block, value, one_of(0), path);
        }
        let filled = value.children().iter().enumerate().map(|(position, object)| match nested.nesting {
            // An element's place in a set changes as its unknowns are learned.
            Nesting::Set => self.object(&nested.block, object, one_of(0), &format!("{path}[*]")),
            _ => self.object(&nested.block, object, one_of(position), &format!("{path}[{position}]")),
        });
        Ok(value.with_children(filled.collect::<Result<_, _>>()?))
    }

    /// What is given, with the attributes that its objects lack made up.
    fn value(&self, ty: &Type, given: Option<&Value>, path: &str) -> Filled {
        let whole = match (ty, given) {
            (_, Some(given)) if given.is_null() => given.clone(),
            (Type::Object(attributes), _) if given.is_none_or(|given| given.as_entries().is_some()) => {
                let filled = attributes.iter().map(|(name, ty)| {
                    Ok((
                        name.clone(),
                        self.value(ty, given.and_then(|given| given.get(name)), &format!("{path}.{name}"))?,
                    ))
                });
                Value::object(filled.collect::<Result<Vec<_>, Fault>>()?)
            }
            (Type::List(element) | Type::Set(element), Some(given)) if given.as_slice().is_some() => {
                Value::tuple(self.elements(element, given, path)?)
            }
            (Type::Map(element), Some(given)) if let Some(entries) = given.as_entries() => {
                Value::object(entries.keys().iter().cloned().zip(self.elements(element, given, path)?))
            }
            // An object is the pattern for each element, and a collection that only the provider fills has none.
            (Type::List(element) | Type::Set(element), Some(given))
                if element.as_object().is_some() && given.as_entries().is_some() =>
            {
                Value::empty(ty)
            }
            (_, Some(given)) => given.clone(),
            (Type::String, None) => Value::string(self.word(path)),
            (Type::Number, None) => Value::number(0_i64),
            (Type::Bool, None) => Value::bool(false),
            (_, None) => Value::empty(ty),
        };
        convert(&whole, ty).map_err(|error| Fault { path: path.to_owned(), reason: error.message })
    }

    /// The keys of a map may be secret, so its elements go by position too.
    fn elements(&self, ty: &Type, given: &Value, path: &str) -> Result<Vec<Value>, Fault> {
        let all = given.children().iter().enumerate();
        all.map(|(position, given)| self.value(ty, Some(given), &format!("{path}[{position}]"))).collect()
    }

    /// Eight lower-case letters and digits, the first a letter.
    fn word(&self, path: &str) -> String {
        const ALPHABET: &[u8] = b"abcdefghijklmnopqrstuvwxyz0123456789";
        let digest = Sha256::new().chain_update(self.seed).chain_update(path).finalize();
        let choices = [26].into_iter().chain([ALPHABET.len(); 7]);
        digest.iter().zip(choices).map(|(byte, choices)| char::from(ALPHABET[usize::from(*byte) % choices])).collect()
    }
}
