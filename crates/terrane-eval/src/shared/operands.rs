//! Telling in bounded time whether two operands are the same. This is stricter than `==`, which would look at every
//! element and not at what an unknown waits for.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use terrane_value::Value;

use super::LARGE;

/// Where a large value's elements or text are.
fn address(value: &Value) -> Option<usize> {
    if value.size() < LARGE {
        return None;
    }
    Some(value.as_str().map_or(value.children().as_ptr().addr(), |text| text.as_ptr().addr()))
}

pub(super) fn hash(operands: &[Value]) -> u64 {
    let mut hasher = FxHasher::default();
    for operand in operands {
        match address(operand) {
            Some(address) => address.hash(&mut hasher),
            None => operand.hash(&mut hasher),
        }
    }
    hasher.finish()
}

pub(super) fn are_same(kept: &[Value], given: &[Value]) -> bool {
    kept.len() == given.len() && kept.iter().zip(given).all(|(kept, given)| is_same(kept, given))
}

pub(super) fn is_same(kept: &Value, given: &Value) -> bool {
    match address(kept) {
        Some(at) => address(given) == Some(at) && kept.marks() == given.marks(),
        None => kept == given && is_spelt_alike(kept, given),
    }
}

/// Equal values may still wait for different things, or hold numbers of different precision or sign of zero.
fn is_spelt_alike(kept: &Value, given: &Value) -> bool {
    if let Some((kept, given)) = kept.as_number().zip(given.as_number()) {
        return kept.is_identical(given);
    }
    if let Some((kept, given)) = kept.as_unknown().zip(given.as_unknown()) {
        return kept.origins == given.origins;
    }
    kept.children().iter().zip(given.children()).all(|(kept, given)| is_spelt_alike(kept, given))
}
