//! Functions that build and rearrange lists and tuples.

use std::ops::Range;

use rustc_hash::FxHashSet;
use terrane_value::{Number, Refinements, unify};

use super::collections::SEQUENCE_REQUIRED;
use super::prelude::*;

const LONGEST_RANGE: usize = 1024;
const LIST_REQUIRED: &str = "a list or tuple is required; `tolist` makes a list of a set";

pub(super) fn functions() -> Vec<Function> {
    let lists = Type::list(Type::Dynamic);
    let strings = Type::list(Type::String);
    let list = || any("list").parts_marked();
    let chunked = [parameter("list", lists.clone()).parts_marked(), number("size").parts_marked()];
    vec![
        function("chunklist", chunked, Type::list(lists.clone()), chunklist)
            .typed_by(|call| Ok(Type::list(call[0].ty().clone())))
            .unifying()
            .about("Splits a list into lists of a given size."),
        function("compact", [parameter("list", strings.clone()).wholly_known()], strings.clone(), compact)
            .about("Drops the null and empty strings from a list."),
        function("concat", [any("seqs").parts_marked().repeated()], Type::Dynamic, concat)
            .typed_by(concat_type)
            .about("Joins lists or tuples end to end."),
        function("distinct", [parameter("list", lists.clone()).wholly_known()], lists, distinct)
            .typed_by(|call| Ok(call[0].ty().clone()))
            .unifying()
            .about("Drops the elements of a list that repeat an earlier one."),
        function("element", [list(), number("index")], Type::Dynamic, element)
            .typed_by(element_type)
            .maybe_null()
            .about("The element at an index, which wraps around at both ends of the list."),
        function("flatten", [list()], Type::Dynamic, flatten)
            .about("Replaces nested lists, sets and tuples by their elements."),
        function("range", [number("params").repeated()], Type::list(Type::Number), range)
            .about("The numbers from a start up to a limit, by a step."),
        function("reverse", [list()], Type::Dynamic, reverse)
            .typed_by(reverse_type)
            .about("The elements in the opposite order."),
        function("slice", [list(), number("start_index"), number("end_index")], Type::Dynamic, slice)
            .typed_by(slice_type)
            .about("The elements from one index up to, and not including, another."),
        function("sort", [parameter("list", strings.clone()).or_unknown()], strings, sort)
            .about("Sorts strings by their bytes."),
    ]
}

fn chunklist(call: &Call) -> Outcome {
    let size = match call.count(1)? {
        0 => usize::MAX,
        size => size,
    };
    Ok(call.sequence(call[0].children().chunks(size).map(|chunk| call[0].with_children(chunk.to_vec()))))
}

fn compact(call: &Call) -> Outcome {
    Ok(call
        .sequence(call[0].children().iter().filter(|item| item.as_str().is_some_and(|text| !text.is_empty())).cloned()))
}

fn concat_type(call: &Call) -> Outcome<Type> {
    if call.is_empty() {
        return Err(failed("at least one argument is required"));
    }
    if call.iter().all(|list| matches!(list.ty(), Type::List(_)))
        && let Some(list) = unify(call.iter().map(Value::ty))
    {
        return Ok(list);
    }
    let mut types = Vec::new();
    for (index, list) in call.iter().enumerate() {
        match list.ty() {
            Type::Tuple(tuple) => types.extend_from_slice(tuple),
            Type::List(_) if list.is_unknown() => return Ok(Type::Dynamic),
            Type::List(_) => types.extend(list.children().iter().map(|item| item.ty().clone())),
            _ => return Err(bad(index, LIST_REQUIRED)),
        }
    }
    Ok(Type::tuple(types))
}

fn concat(call: &Call) -> Outcome {
    let each = if call.ty.is_collection() { &call.ty } else { &Type::Dynamic };
    let lists = (0..call.len()).map(|index| call.converted(index, each)).collect::<Outcome<Vec<_>>>()?;
    Ok(call.sequence(lists.iter().flat_map(Value::children).cloned()))
}

fn distinct(call: &Call) -> Outcome {
    let mut seen = FxHashSet::default();
    Ok(call.sequence(call[0].children().iter().filter(|item| seen.insert(*item)).cloned()))
}

fn wrapped_index(call: &Call, length: usize) -> Outcome<usize> {
    let index = call.integer(1)?.checked_rem_euclid(length as i64).ok_or_else(|| bad(0, "the list is empty"))?;
    Ok(index as usize)
}

fn element_type(call: &Call) -> Outcome<Type> {
    match call[0].ty() {
        Type::List(element) => Ok((**element).clone()),
        Type::Tuple(_) if call[1].is_unknown() => Ok(Type::Dynamic),
        Type::Tuple(types) => Ok(types[wrapped_index(call, types.len())?].clone()),
        _ => Err(bad(0, LIST_REQUIRED)),
    }
}

fn element(call: &Call) -> Outcome {
    let items = call[0].children();
    Ok(items[wrapped_index(call, items.len())?].clone())
}

fn flatten(call: &Call) -> Outcome {
    #[derive(Default)]
    struct Flat<'a> {
        items: Vec<Value>,
        marks: Marks,
        of_unknown_length: Vec<&'a Value>,
    }
    fn add<'a>(value: &'a Value, flat: &mut Flat<'a>) {
        // The peers take a marked unknown of no type for a single element.
        let may_be_sequence = value.ty().is_sequence() || (value.ty().is_dynamic() && !value.has_marks());
        if value.is_null() || !may_be_sequence {
            return flat.items.push(value.clone());
        }
        flat.marks |= value.marks();
        if value.is_unknown() || value.length().is_unknown() {
            flat.of_unknown_length.push(value)
        } else {
            value.children().iter().for_each(|item| add(item, flat))
        }
    }
    call[0].as_slice().ok_or_else(|| bad(0, SEQUENCE_REQUIRED))?;
    let mut flat = Flat::default();
    add(&call[0], &mut flat);
    let known = flat.of_unknown_length.is_empty();
    Ok(if known { Value::tuple(flat.items) } else { call.waiting_for(flat.of_unknown_length) }.with_marks(flat.marks))
}

fn range(call: &Call) -> Outcome {
    let (mut next, limit) = match call.len() {
        1 => (Number::from(0), call.number(0)),
        2 | 3 => (call.number(0), call.number(1)),
        _ => return Err(failed("one, two or three arguments are required")),
    };
    let step = match call.len() {
        3 => call.number(2),
        _ => Number::from(if limit.compare(&next).is_lt() { -1 } else { 1 }),
    };
    let past = if step.is_negative() { std::cmp::Ordering::Less } else { std::cmp::Ordering::Greater };
    if next.compare(&limit) == past {
        return Err(bad(1, "the step leads away from the limit"));
    }
    let mut numbers = Vec::new();
    while next != limit && next.compare(&limit) != past {
        if numbers.len() == LONGEST_RANGE {
            return Err(failed("the range has more than 1024 numbers; narrow it or use a larger step"));
        }
        numbers.push(next.clone().into());
        next = next.add(&step)?;
    }
    Ok(call.sequence(numbers))
}

fn reverse_type(call: &Call) -> Outcome<Type> {
    match call[0].ty() {
        Type::Tuple(types) => Ok(Type::tuple(types.iter().rev().cloned())),
        Type::List(element) | Type::Set(element) => Ok(Type::List(element.clone())),
        _ => Err(bad(0, SEQUENCE_REQUIRED)),
    }
}

fn reverse(call: &Call) -> Outcome {
    // Unknown elements of a set have no place in its order yet, and may turn out to be equal.
    if call[0].length().is_unknown() && !call.context().classic {
        return Ok(call.waiting_for([&call[0]]));
    }
    Ok(call.sequence(call[0].children().iter().rev().cloned()))
}

/// Checks as much as is known, and gives the range if both its ends are.
fn slice_range(call: &Call) -> Outcome<Option<Range<usize>>> {
    let length = call[0].ty().as_tuple().map(<[Type]>::len).or(call[0].as_slice().map(<[Value]>::len));
    let end = |index: usize| {
        if call[index].is_unknown() {
            return Ok(None);
        }
        let end = call.count(index)?;
        if length.is_some_and(|length| end > length) {
            return Err(bad(index, "it is past the end of the list"));
        }
        Ok(Some(end))
    };
    match end(1)?.zip(end(2)?) {
        Some((start, end)) if start > end => Err(bad(1, "it is greater than the end index")),
        ends => Ok(ends.map(|(start, end)| start..end)),
    }
}

fn slice_type(call: &Call) -> Outcome<Type> {
    match call[0].ty() {
        list @ Type::List(_) => slice_range(call).map(|_| list.clone()),
        Type::Tuple(types) => Ok(slice_range(call)?.map_or(Type::Dynamic, |range| Type::tuple(types[range].to_vec()))),
        _ => Err(bad(0, LIST_REQUIRED)),
    }
}

fn slice(call: &Call) -> Outcome {
    Ok(call.sequence(call[0].children()[slice_range(call)?.unwrap_or_default()].to_vec()))
}

fn sort(call: &Call) -> Outcome {
    if call[0].has_unknown() {
        let refinements = Refinements { not_null: false, ..call[0].range() };
        return Ok(Value::refined(call.ty.clone(), refinements, call[0].origins()));
    }
    let mut strings = call.strings(0)?;
    strings.sort_unstable();
    Ok(call.sequence(strings.into_iter().map(Value::from)))
}
