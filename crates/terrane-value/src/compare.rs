//! The language's comparisons. Their results are unknown unless types and refinements already decide them.

use std::cmp::Ordering;

use crate::{Bound, Kind, Marks, Number, Origins, Refinements, Type, Value};

impl Value {
    /// What is certain about the value: an unknown's refinements, or the exact facts about a known value.
    pub fn range(&self) -> Refinements {
        let known = Refinements::not_null();
        match self.kind() {
            Kind::Unknown(unknown) => unknown.refinements.clone(),
            Kind::Null => Refinements::default(),
            Kind::String(text) => Refinements { prefix: text.to_string(), ..known },
            Kind::Number(number) => {
                let bound = Some(Bound::inclusive(number.clone()));
                Refinements { lower: bound.clone(), upper: bound, ..known }
            }
            // Unknown elements may turn out to be equal.
            Kind::Set(items) if self.has_unknown() => {
                Refinements { min_length: 1, max_length: Some(items.len()), ..known }
            }
            _ => Refinements { min_length: self.children().len(), max_length: Some(self.children().len()), ..known },
        }
    }

    /// Whether the value is known or refined not to be null.
    pub fn is_never_null(&self) -> bool {
        self.as_unknown().map_or(!self.is_null(), |unknown| unknown.refinements.not_null)
    }

    /// What is certain about a value that will be either this one or the other, as in a conditional.
    pub fn range_with(&self, other: &Value) -> Refinements {
        let not_null = self.is_never_null() && other.is_never_null();
        if self.ty() != other.ty() || self.ty() == &Type::String {
            return Refinements { not_null, ..Refinements::default() };
        }
        let wider = |a: Option<Bound>, b: Option<Bound>, side: Ordering| {
            let (a, b) = a.zip(b)?;
            let order = a.value.compare(&b.value);
            Some(if order == side || (order.is_eq() && a.inclusive) { a } else { b })
        };
        let a = self.range();
        let b = other.range();
        Refinements {
            not_null,
            prefix: String::new(),
            lower: wider(a.lower, b.lower, Ordering::Less),
            upper: wider(a.upper, b.upper, Ordering::Greater),
            min_length: a.min_length.min(b.min_length),
            max_length: a.max_length.zip(b.max_length).map(|(a, b)| a.max(b)),
        }
    }

    /// The number of elements or attributes, with the value's own marks.
    pub fn length(&self) -> Value {
        let length = match self.ty() {
            Type::Tuple(tuple) => tuple.len().into(),
            Type::Object(object) => object.len().into(),
            _ => match self.range() {
                range if range.max_length == Some(range.min_length) => range.min_length.into(),
                range => {
                    let lower = Some(Bound::inclusive(range.min_length));
                    let upper = Some(range.max_length.map_or(Bound::inclusive(i64::MAX), Bound::inclusive));
                    Value::refined(
                        Type::Number,
                        Refinements { lower, upper, ..Refinements::not_null() },
                        self.origins(),
                    )
                }
            },
        };
        length.with_marks(self.marks())
    }

    /// The `==` operator. The result bears all the marks of both sides.
    pub fn equals(&self, other: &Value) -> Value {
        answer(self.known_equal(other), [self, other], self.deep_marks() | other.deep_marks())
    }

    /// The `<` operator, on numbers.
    pub fn less_than(&self, other: &Value) -> Value {
        answer(known_less(self, other), [self, other], self.marks() | other.marks())
    }

    /// The `<=` operator, on numbers.
    pub fn less_or_equal(&self, other: &Value) -> Value {
        let result = match (known_less(self, other), self.known_equal(other)) {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (less, equal) => less.and(equal),
        };
        answer(result, [self, other], self.marks() | other.marks())
    }

    /// Whether the values are equal, marks aside, or `None` if that is not known yet.
    pub fn known_equal(&self, other: &Value) -> Option<bool> {
        if let (Some(a), Some(b)) = (self.as_str(), other.as_str()) {
            return Some(a == b);
        }
        match (self.is_known(), other.is_known()) {
            (false, true) if rules_out(self, other) => return Some(false),
            (true, false) if rules_out(other, self) => return Some(false),
            (false, _) | (_, false) => return None,
            (true, true) if self.is_null() || other.is_null() => return Some(self.is_null() == other.is_null()),
            (true, true) => {}
        }
        let a = self.ty();
        let b = other.ty();
        if has_undecided_type(self) || has_undecided_type(other) {
            let may_match = a.conforms_to(b) || b.conforms_to(a);
            return if may_match { None } else { Some(false) };
        }
        let mut pairs = self.children().iter().zip(other.children()).map(|(a, b)| a.known_equal(b));
        match (self.kind(), other.kind()) {
            _ if a != b => Some(false),
            (Kind::Set(a), Kind::Set(b)) if a.iter().chain(b).any(Value::has_unknown) => None,
            (Kind::Set(a), Kind::Set(b)) => Some(a.len() == b.len() && same_elements(a, b)),
            (Kind::List(a) | Kind::Tuple(a), Kind::List(b) | Kind::Tuple(b)) if a.len() != b.len() => Some(false),
            (Kind::List(_) | Kind::Tuple(_), _) => pairs.find(|equal| *equal != Some(true)).unwrap_or(Some(true)),
            (Kind::Map(a), Kind::Map(b)) if a.keys() != b.keys() => Some(false),
            (Kind::Map(_) | Kind::Object(_), _) => {
                let mut result = Some(true);
                for equal in pairs {
                    match equal {
                        Some(false) => return Some(false),
                        Some(true) => {}
                        None => result = None,
                    }
                }
                result
            }
            _ => Some(self.unmarked() == other.unmarked()),
        }
    }
}

/// Elements whose sort keys tie may stand in either order.
fn same_elements(a: &[Value], b: &[Value]) -> bool {
    if a == b {
        return true;
    }
    let a: rustc_hash::FxHashSet<&Value> = a.iter().collect();
    b.iter().all(|item| a.contains(item))
}

fn answer(result: Option<bool>, operands: [&Value; 2], marks: Marks) -> Value {
    let unknown = || Value::refined(Type::Bool, Refinements::not_null(), Origins::of(operands));
    result.map_or_else(unknown, Value::bool).with_marks(marks)
}

fn known_less(a: &Value, b: &Value) -> Option<bool> {
    if let (Some(a), Some(b)) = (a.as_number(), b.as_number()) {
        return Some(a.compare(b).is_lt());
    }
    let below = |low: Option<Bound>, high: Option<Bound>| {
        low.zip(high).is_some_and(|(low, high)| low.value.compare(&high.value).is_lt())
    };
    let a = a.range();
    let b = b.range();
    if below(a.upper, b.lower) {
        Some(true)
    } else if below(b.upper, a.lower) {
        Some(false)
    } else {
        None
    }
}

/// Whether the unknown can never become the known value.
fn rules_out(unknown: &Value, known: &Value) -> bool {
    let range = unknown.range();
    let outside = |number: &Number, bound: &Option<Bound>, side: Ordering| {
        bound.as_ref().is_some_and(|bound| {
            if *number == bound.value { !bound.inclusive } else { number.compare(&bound.value) == side }
        })
    };
    match known.kind() {
        Kind::Null => range.not_null,
        _ if has_undecided_type(known) && unknown.ty().conforms_to(known.ty()) => false,
        _ if !known.ty().conforms_to(unknown.ty()) => true,
        Kind::String(text) => !text.starts_with(&range.prefix),
        Kind::Number(number) => {
            outside(number, &range.lower, Ordering::Less) || outside(number, &range.upper, Ordering::Greater)
        }
        _ => {
            let own = known.range();
            own.max_length < Some(range.min_length) || range.max_length.is_some_and(|max| own.min_length > max)
        }
    }
}

fn has_undecided_type(value: &Value) -> bool {
    value.has_unknown()
        && value.ty().has_dynamic()
        && (value.is_unknown() || value.children().iter().any(has_undecided_type))
}
