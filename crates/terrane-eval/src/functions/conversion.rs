//! Functions that change a value's type or marks, and the listings of those that the evaluator runs itself.

use terrane_base::quote;
use terrane_value::can_convert;

use super::prelude::*;
use crate::SECRETS;

pub(super) fn functions() -> Vec<Function> {
    let to = |name, ty| {
        function(name, [any("v").or_null().or_unknown().parts_marked()], ty, to_type)
            .typed_by(check_conversion)
            .maybe_null()
    };
    let value = || any("value").or_null().or_unknown().marked();
    let remark = |name, body| function(name, [value()], Type::Dynamic, body).maybe_null();
    let unevaluated = |_: &Call| Err(failed("its arguments must be written out, with no `...`"));
    vec![
        to("tobool", Type::Bool).about("Converts a value to a bool."),
        to("tolist", Type::list(Type::Dynamic)).unifying().about("Converts a value to a list."),
        to("tomap", Type::map(Type::Dynamic)).unifying().about("Converts a value to a map."),
        to("tonumber", Type::Number).about("Converts a value to a number."),
        to("toset", Type::set(Type::Dynamic)).unifying().about("Converts a value to a set."),
        to("tostring", Type::String).about("Converts a value to a string."),
        remark("ephemeralasnull", |call| Ok(ephemeral_as_null(&call[0])))
            .about("Replaces each ephemeral part of a value by null."),
        remark("nonsensitive", nonsensitive).about("Takes the sensitive mark off a value, so that it may be shown."),
        remark("sensitive", |call| Ok(call[0].clone().with_marks(Marks::SENSITIVE)))
            .about("Marks a value as sensitive."),
        function("issensitive", [value()], Type::Bool, issensitive)
            .maybe_null()
            .about("Whether the value itself is marked sensitive."),
        function("type", [value()], Type::String, type_name).about("The type of a value, in the console only."),
        function("can", [any("expression")], Type::Bool, unevaluated)
            .about("Whether an expression evaluates with no error."),
        function("convert", [any("value").or_null(), any("type")], Type::Dynamic, unevaluated)
            .about("Converts a value to a type constraint."),
        function("try", [any("expressions").repeated()], Type::Dynamic, unevaluated)
            .about("The first argument that evaluates with no error."),
    ]
}

fn check_conversion(call: &Call) -> Outcome<Type> {
    if !can_convert(call[0].ty(), &call.ty) {
        call.converted(0, &call.ty)?;
    }
    Ok(call.ty.clone())
}

/// As in the peers, an unknown loses its refinements and any element type.
fn to_type(call: &Call) -> Outcome {
    if call[0].is_unknown() { Ok(call.waiting_for([&call[0]])) } else { call.converted(0, &call.ty) }
}

fn ephemeral_as_null(value: &Value) -> Value {
    if value.marks().is_ephemeral() {
        let ty = value.ty().clone();
        let blank = if value.is_unknown() { Value::unknown_from(ty, value.origins()) } else { Value::null(ty) };
        return blank.with_marks(value.marks().without(Marks::EPHEMERAL));
    }
    if !value.deep_marks().is_ephemeral() {
        return value.clone();
    }
    value.with_children(value.children().iter().map(ephemeral_as_null).collect())
}

fn nonsensitive(call: &Call) -> Outcome {
    let value = call[0].unmarked().with_marks(call[0].marks().without(Marks::SENSITIVE));
    SECRETS.release(&value);
    Ok(value)
}

fn issensitive(call: &Call) -> Outcome {
    let value = &call[0];
    Ok(if value.is_unknown() && !value.is_sensitive() {
        call.waiting_for([value])
    } else {
        value.is_sensitive().into()
    })
}

fn type_name(call: &Call) -> Outcome {
    if !call.context().console {
        return Err(failed("it is available only in `terrane console`"));
    }
    Ok(Value::string(type_text(call[0].ty(), 0)).with_marks(Marks::TYPE_NAME))
}

/// The console's layout of a type, with a line for each attribute or element.
fn type_text(ty: &Type, depth: usize) -> String {
    let indent = "    ".repeat(depth);
    let line = |label: &str, ty: &Type| format!("{indent}    {label}{},\n", type_text(ty, depth + 1));
    match ty {
        Type::Object(object) if object.is_empty() => "object({})".to_owned(),
        Type::Tuple(types) if types.is_empty() => "tuple([])".to_owned(),
        Type::Object(object) => {
            let shown = |name: &str| if name.contains(char::is_control) { quote(name) } else { name.to_owned() };
            let lines: String = object.iter().map(|(name, ty)| line(&format!("{}: ", shown(name)), ty)).collect();
            format!("object({{\n{lines}{indent}}})")
        }
        Type::Tuple(types) => format!("tuple([\n{}{indent}])", types.iter().map(|ty| line("", ty)).collect::<String>()),
        Type::List(element) | Type::Set(element) | Type::Map(element) => {
            format!("{}({})", ty.keyword(), type_text(element, depth))
        }
        _ => ty.keyword().to_owned(),
    }
}
