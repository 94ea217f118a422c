//! Set algebra.

use rustc_hash::FxHashSet;
use terrane_value::{Origins, Refinements, unify};

use super::collections::SEQUENCE_REQUIRED;
use super::prelude::*;

const LARGEST_PRODUCT: usize = 4_000_000;

pub(super) fn functions() -> Vec<Function> {
    let sets = Type::set(Type::Dynamic);
    let set = |name| parameter(name, sets.clone());
    let known = |name| set(name).wholly_known();
    vec![
        function("setintersection", [known("first_set"), known("other_sets").repeated()], sets.clone(), |call| {
            filter(call, Keep::InAll)
        })
        .typed_by(common_type)
        .unifying()
        .about("The elements that are in all of the sets."),
        function("setproduct", [any("sets").or_unknown().parts_marked().repeated()], Type::Dynamic, product)
            .typed_by(product_type)
            .unifying()
            .about("Every way to take one element from each list or set."),
        function("setsubtract", [known("a"), known("b")], sets.clone(), |call| filter(call, Keep::InNone))
            .typed_by(common_type)
            .unifying()
            .about("The elements of the first set that are not in the second."),
        function("setunion", [set("first_set"), set("other_sets").repeated()], sets.clone(), union)
            .typed_by(common_type)
            .unifying()
            .about("The elements that are in any of the sets."),
    ]
}

fn common_type(call: &Call) -> Outcome<Type> {
    // An empty set of no type has no say.
    let typed = call.iter().filter(|set| set.as_slice() != Some(&[]) || set.ty().element() != Some(&Type::Dynamic));
    let elements: Vec<&Type> = typed.filter_map(|set| set.ty().element()).collect();
    let element = if elements.is_empty() { Some(Type::Dynamic) } else { unify(elements) };
    element.map(Type::set).ok_or_else(|| failed("the elements of all the sets must have the same type"))
}

fn converted_sets(call: &Call) -> Outcome<Vec<Value>> {
    (0..call.len()).map(|index| call.converted(index, &call.ty)).collect()
}

fn union(call: &Call) -> Outcome {
    let all = Value::set(call.element_type(), converted_sets(call)?.iter().flat_map(Value::children).cloned());
    // Elements of several types make no set until an untyped one has shown which type they share.
    Ok(if all.has_unknown() && !all.ty().is_collection() { call.waiting_for([&all]) } else { all })
}

/// Which elements of the first set stay, by how many of the other sets have them.
#[derive(Clone, Copy)]
enum Keep {
    InAll,
    InNone,
}

fn filter(call: &Call, keep: Keep) -> Outcome {
    let sets = converted_sets(call)?;
    let mut kept = sets[0].children().to_vec();
    for other in &sets[1..] {
        let other: FxHashSet<&Value> = other.children().iter().collect();
        kept.retain(|item| match keep {
            Keep::InAll => other.contains(item),
            Keep::InNone => !other.contains(item),
        });
    }
    Ok(Value::set(call.element_type(), kept))
}

fn product_type(call: &Call) -> Outcome<Type> {
    if call.len() < 2 {
        return Err(failed("at least two arguments are required"));
    }
    let element = |(index, argument): (usize, &Value)| match argument.ty() {
        Type::List(element) | Type::Set(element) => Ok((**element).clone()),
        Type::Tuple(types) if types.is_empty() => Ok(Type::Dynamic),
        Type::Tuple(types) => unify(types.iter()).ok_or_else(|| bad(index, "all elements must have the same type")),
        _ => Err(bad(index, SEQUENCE_REQUIRED)),
    };
    let row = Type::tuple(call.iter().enumerate().map(element).collect::<Outcome<Vec<_>>>()?);
    Ok(if call.iter().any(|argument| matches!(argument.ty(), Type::Set(_))) { Type::set(row) } else { Type::list(row) })
}

fn product(call: &Call) -> Outcome {
    let undecided: Vec<&Value> = call.iter().filter(|list| list.is_unknown() || list.length().is_unknown()).collect();
    if !undecided.is_empty() {
        return Ok(Value::refined(call.ty.clone(), product_bounds(call), Origins::of(undecided)));
    }
    let row_type = call.element_type();
    let total = call.iter().fold(1usize, |total, list| total.saturating_mul(list.children().len()));
    if total.saturating_mul(call.len()) > LARGEST_PRODUCT {
        return Err(failed("the product would hold more than 4,000,000 values"));
    }
    let mut columns = Vec::new();
    // An empty product converts nothing, and so cannot fail to.
    let column_types = if total > 0 { row_type.as_tuple().unwrap_or_default() } else { &[] };
    for (list, ty) in call.iter().zip(column_types) {
        columns
            .push(list.children().iter().map(|item| terrane_value::convert(item, ty)).collect::<Result<Vec<_>, _>>()?);
    }
    let rows = (0..total).map(|row| {
        let mut stride = total;
        Value::tuple(columns.iter().map(|column| {
            stride /= column.len();
            column[row / stride % column.len()].clone()
        }))
    });
    let result = if matches!(call.ty, Type::Set(_)) { Value::set(row_type, rows) } else { call.sequence(rows) };
    if result.ty().is_collection() {
        Ok(result)
    } else {
        Err(failed("all elements of each argument must have the same type"))
    }
}

/// Bounds on the length of a product, which the peers track only while they are small.
fn product_bounds(call: &Call) -> Refinements {
    let longest = call.iter().try_fold(1, |total, list| {
        let length = list.ty().as_tuple().map(<[Type]>::len).or(list.range().max_length)?;
        let is_small = length <= 1024 && (1..=2048).contains(&(total * length));
        if is_small { Some(total * length) } else { None }
    });
    Refinements { min_length: longest.unwrap_or(0).min(1), max_length: longest, ..Refinements::default() }
}
