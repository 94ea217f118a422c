//! Pairing the elements of a planned set with those that they became, without trying each against all.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use terrane_value::{Type, Value};

/// Which parts of a planned element must stay as they are.
#[derive(PartialEq, Eq, Hash)]
enum Fixed {
    Nothing,
    Whole,
    Parts(Vec<Fixed>),
}

impl Fixed {
    fn of(planned: &Value) -> Self {
        if planned.is_wholly_known() {
            Self::Whole
        } else if planned.is_unknown() || matches!(planned.ty(), Type::Set(_)) {
            Self::Nothing
        } else {
            Self::Parts(planned.children().iter().map(Self::of).collect())
        }
    }

    fn key(&self, value: &Value) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.feed(value, &mut hasher);
        hasher.finish()
    }

    fn feed(&self, value: &Value, hasher: &mut DefaultHasher) {
        match self {
            Self::Nothing => {}
            Self::Whole => value.hash(hasher),
            Self::Parts(parts) => parts.iter().zip(value.children()).for_each(|(part, child)| part.feed(child, hasher)),
        }
    }
}

/// The elements on each side that agree in their fixed parts.
#[derive(Default)]
struct Alike<'v> {
    planned: Vec<&'v Value>,
    actual: Vec<usize>,
}

/// Whether each element, on both sides, `fits` one on the other.
pub(super) fn all_have_one(planned: &[Value], actual: &[Value], fits: impl Fn(&Value, &Value) -> bool) -> bool {
    let mut by_fixed: HashMap<Fixed, HashMap<u64, Alike<'_>>> = HashMap::new();
    for before in planned {
        let fixed = Fixed::of(before);
        let key = fixed.key(before);
        by_fixed.entry(fixed).or_default().entry(key).or_default().planned.push(before);
    }
    let mut is_paired = vec![false; actual.len()];
    for (fixed, mut groups) in by_fixed {
        for (at, after) in actual.iter().enumerate() {
            if let Some(alike) = groups.get_mut(&fixed.key(after)) {
                alike.actual.push(at);
                is_paired[at] = is_paired[at] || alike.planned.iter().any(|before| fits(before, after));
            }
        }
        for alike in groups.values() {
            // Sets that are equal may yet be in different orders, so a miss is made sure of.
            let candidates = || alike.actual.iter().map(|at| &actual[*at]).chain(actual);
            if !alike.planned.iter().all(|before| candidates().any(|after| fits(before, after))) {
                return false;
            }
        }
    }
    actual.iter().zip(is_paired).all(|(after, is_paired)| is_paired || planned.iter().any(|before| fits(before, after)))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn each_element_is_tried_only_against_its_like() {
        let element = |id: Value, at: usize| Value::object([("id", id), ("n", at.into())]);
        let planned: Vec<_> = (0..500).map(|at| element(Value::unknown(Type::String), at)).collect();
        let mut actual: Vec<_> = (0..500).rev().map(|at| element(format!("i{at}").into(), at)).collect();
        let tries = Cell::new(0);
        let fits = |before: &Value, after: &Value| {
            tries.set(tries.get() + 1);
            before.get("n") == after.get("n")
        };
        assert!(all_have_one(&planned, &actual, fits));
        assert_eq!(tries.get(), 1000);
        assert!(!all_have_one(&planned[1..], &actual, fits));
        actual.pop();
        assert!(!all_have_one(&planned, &actual, fits));
    }
}
