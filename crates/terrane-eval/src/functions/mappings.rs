//! Functions on maps and objects.

use std::collections::BTreeMap;

use terrane_base::Name;

use super::prelude::*;

const MAPPING_REQUIRED: &str = "a map or object is required";

pub(super) fn functions() -> Vec<Function> {
    let groups = Type::map(Type::list(Type::String));
    let default = any("default").or_null().or_unknown().marked().optional();
    let zipped = [parameter("keys", Type::list(Type::String)).parts_marked(), any("values").parts_marked()];
    vec![
        function("keys", [any("inputMap").or_unknown().parts_marked()], Type::Dynamic, keys)
            .typed_by(|call| listing_type(call, |_| Type::String))
            .about("The keys of a map or object, in order."),
        function(
            "lookup",
            [any("inputMap").or_unknown().parts_marked(), string("key").or_unknown().parts_marked(), default],
            Type::Dynamic,
            lookup,
        )
        .typed_by(lookup_type)
        .maybe_null()
        .about("The element of a map or object with a given key, or else a default."),
        function("merge", [any("maps").or_null().marked().repeated()], Type::Dynamic, merge)
            .typed_by(merge_type)
            .about("Combines maps or objects; where keys repeat, the last one counts."),
        function("transpose", [parameter("values", groups.clone()).wholly_known()], groups, transpose)
            .about("Swaps the keys and the listed strings of a map of lists."),
        function("values", [any("mapping").parts_marked()], Type::Dynamic, |call| {
            Ok(call.sequence(call[0].children().to_vec()))
        })
        .typed_by(|call| listing_type(call, Type::clone))
        .about("The values of a map or object, in the order of their keys."),
        function("zipmap", zipped, Type::Dynamic, zipmap)
            .typed_by(zipmap_type)
            .about("Pairs a list of keys with a list of values."),
    ]
}

/// A list for a map, and a tuple for an object.
fn listing_type(call: &Call, part: fn(&Type) -> Type) -> Outcome<Type> {
    match call[0].ty() {
        Type::Map(element) => Ok(Type::list(part(element))),
        Type::Object(object) => Ok(Type::tuple(object.attributes().values().iter().map(part))),
        _ => Err(bad(0, MAPPING_REQUIRED)),
    }
}

/// A map or an object, as the result's type says.
fn mapping(call: &Call, entries: impl IntoIterator<Item = (Name, Value)>) -> Value {
    if call.ty.is_collection() { Value::map(call.element_type(), entries) } else { Value::object(entries) }
}

fn keys(call: &Call) -> Outcome {
    let names = call[0].ty().as_object().map(|object| object.attributes().keys());
    Ok(match names.or(call[0].as_entries().map(|entries| entries.keys())) {
        Some(names) => call.sequence(names.iter().cloned().map(Value::string)),
        None => call.waiting_for([&call[0]]),
    })
}

fn missing_key(call: &Call) -> Fault {
    bad(1, format!("there is no element with the key {:?}, and no default was given", call.str(1)))
}

fn lookup_type(call: &Call) -> Outcome<Type> {
    match call[0].ty() {
        Type::Object(_) if call[1].is_unknown() => Ok(Type::Dynamic),
        Type::Object(object) => {
            object.get(call.str(1)).or(call.get(2).map(Value::ty)).cloned().ok_or_else(|| missing_key(call))
        }
        Type::Map(element) if call.len() > 2 && call.converted(2, element).is_err() => {
            Err(bad(2, "it must have the same type as the map's elements"))
        }
        Type::Map(element) => Ok((**element).clone()),
        _ => Err(bad(0, MAPPING_REQUIRED)),
    }
}

fn lookup(call: &Call) -> Outcome {
    if call[..2].iter().any(Value::is_unknown) {
        return Ok(call.waiting_for(call[..2].iter().filter(|argument| argument.is_unknown())));
    }
    match call[0].get(call.str(1)) {
        Some(found) => Ok(found.clone()),
        None if call.len() > 2 => call.converted(2, &call.ty),
        None => Err(missing_key(call)),
    }
}

fn merge_type(call: &Call) -> Outcome<Type> {
    for (index, argument) in call.iter().enumerate() {
        match argument.ty() {
            Type::Dynamic => return Ok(Type::Dynamic),
            ty if ty.is_mapping() => {}
            _ => return Err(bad(index, MAPPING_REQUIRED)),
        }
    }
    if let Some(first) = call.first().filter(|first| call.iter().all(|other| other.ty() == first.ty())) {
        return Ok(first.ty().clone());
    }
    // The type of an object is worked out only where no value will be built.
    if call.iter().all(Value::is_known) || call.iter().any(|map| map.is_unknown() && map.ty().is_collection()) {
        return Ok(Type::Dynamic);
    }
    let mut attributes = Vec::new();
    for argument in call.iter().filter(|argument| !argument.is_null()) {
        match (argument.ty().as_object(), argument.as_entries().unwrap_or_default()) {
            (Some(object), _) => attributes.extend(object.iter()),
            (None, entries) => attributes.extend(entries.iter().map(|(key, value)| (key, value.ty()))),
        }
    }
    Ok(Type::object(attributes.into_iter().map(|(name, ty)| (name.clone(), ty.clone()))))
}

fn merge(call: &Call) -> Outcome {
    let mut entries = Vec::new();
    let mut marks = Marks::NONE;
    for (index, argument) in call.iter().enumerate().filter(|(_, argument)| !argument.is_null()) {
        // After an untyped null the peers check no types, so an empty list gets by.
        if argument.as_entries().is_none() && argument.as_slice() != Some(&[]) {
            return Err(bad(index, MAPPING_REQUIRED));
        }
        marks |= argument.marks();
        entries
            .extend(argument.as_entries().unwrap_or_default().iter().map(|(key, value)| (key.clone(), value.clone())));
    }
    Ok(mapping(call, entries).with_marks(marks))
}

fn transpose(call: &Call) -> Outcome {
    let mut groups: BTreeMap<Name, Vec<Value>> = BTreeMap::new();
    for (key, list) in call[0].as_entries().unwrap_or_default() {
        for item in list.as_slice().ok_or_else(|| bad(0, "no list may be null"))? {
            let name = item.as_name().ok_or_else(|| bad(0, "no string may be null"))?;
            groups.entry(name.clone()).or_default().push(key.clone().into());
        }
    }
    Ok(mapping(call, groups.into_iter().map(|(name, keys)| (name, Value::list(Type::String, keys)))))
}

fn zipped_keys<'a>(call: &'a Call, values: usize) -> Outcome<Vec<&'a str>> {
    let keys = call.strings(0)?;
    if keys.len() == values { Ok(keys) } else { Err(failed("there must be as many keys as values")) }
}

fn zipmap_type(call: &Call) -> Outcome<Type> {
    match call[1].ty() {
        Type::List(element) => Ok(Type::Map(element.clone())),
        Type::Tuple(_) if call[0].has_unknown() => Ok(Type::Dynamic),
        Type::Tuple(types) => Ok(Type::object(zipped_keys(call, types.len())?.into_iter().zip(types.iter().cloned()))),
        _ => Err(bad(1, "a list or tuple is required")),
    }
}

fn zipmap(call: &Call) -> Outcome {
    if call[0].has_unknown() {
        return Ok(call.waiting_for([&call[0]]));
    }
    let values = call[1].children();
    let keys = zipped_keys(call, values.len())?.into_iter().map(Name::from);
    Ok(mapping(call, keys.zip(values.iter().cloned())).with_marks(call[0].deep_marks()))
}
