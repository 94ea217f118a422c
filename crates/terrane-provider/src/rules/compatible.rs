//! What was known in a plan must stay as it was, in the plan made at apply and in the result.

use terrane_value::{Kind, Path, PathStep, Value};

use super::finding::{Findings, holds_secrets, same_shape};
use super::{Fault, Finding, counterparts, member};
use crate::{Block, Nested, Nesting};

/// The ways in which `actual` departs from `planned`. For a reply with `legacy_type_system`, only log them.
pub fn check_compatible(block: &Block, planned: &Value, actual: &Value) -> Vec<Finding> {
    let mut findings = Findings::default();
    check_object(block, planned, actual, &mut findings);
    findings.found
}

/// Where a value is unknown. After an apply that is an error, and `Value::unknown_as_null` gives what to store.
pub fn unknown_paths(value: &Value) -> Vec<Path> {
    let mut paths = Vec::new();
    value.walk(|path, part| {
        if part.is_unknown() {
            paths.push(path.clone());
        }
        part.has_unknown()
    });
    paths
}

fn check_object(block: &Block, planned: &Value, actual: &Value, findings: &mut Findings) {
    let members = match (planned.as_entries(), actual.as_entries()) {
        (Some(members), Some(_)) if planned != actual => members,
        _ => return check_value(planned, actual, holds_secrets(block), findings),
    };
    for (name, planned) in members {
        let (actual, attribute) = (&member(actual, name), block.attributes().get(name));
        findings.within(PathStep::Attribute(name.clone()), |findings| match (attribute, block.nested(name)) {
            (Some(attribute), _) if attribute.sensitive || attribute.write_only => {
                findings.concealed(planned, actual, |findings| check_value(planned, actual, true, findings));
            }
            // Providers use null and empty for each other in collections of blocks.
            (None, Some(nested)) if nested.nesting.is_collection() && (planned.is_null() || actual.is_null()) => {}
            (_, Some(nested)) => check_nested(nested, planned, actual, findings),
            (_, None) => check_value(planned, actual, false, findings),
        });
    }
}

fn check_nested(nested: &Nested, planned: &Value, actual: &Value, findings: &mut Findings) {
    match nested.nesting {
        Nesting::Single | Nesting::Group => check_object(&nested.block, planned, actual, findings),
        Nesting::List | Nesting::Map if !planned.children().is_empty() && same_shape(planned, actual) => {
            for ((step, planned), actual) in planned.steps().zip(actual.children()) {
                findings.within(step, |findings| check_object(&nested.block, planned, actual, findings));
            }
        }
        _ => check_value(planned, actual, holds_secrets(&nested.block), findings),
    }
}

fn check_value(planned: &Value, actual: &Value, secret: bool, findings: &mut Findings) {
    let fault = match (planned.kind(), actual.kind()) {
        _ if planned == actual => return,
        (Kind::Null, Kind::Null) => return,
        (Kind::Unknown(_), _) if actual.ty().is_dynamic() || actual.ty().conforms_to(planned.ty()) => return,
        (Kind::Unknown(_), _) => Fault::WrongType,
        (Kind::Null, _) | (_, Kind::Null | Kind::Unknown(_)) => Fault::Changed,
        _ if planned.ty().keyword() != actual.ty().keyword() => Fault::WrongType,
        (Kind::Set(planned), Kind::Set(actual)) if sets_correspond(planned, actual) => return,
        (Kind::Bool(_) | Kind::Number(_) | Kind::String(_) | Kind::Set(_), _) => Fault::Changed,
        _ if !same_shape(planned, actual) => Fault::Shape,
        _ => {
            for ((step, planned), actual) in planned.steps().zip(actual.children()) {
                findings.within(step, |findings| check_value(planned, actual, secret, findings));
            }
            return;
        }
    };
    findings.add(fault, planned, actual, secret);
}

/// Each element must have a counterpart. A set may shrink, when elements that held unknowns turn out equal.
fn sets_correspond(planned: &[Value], actual: &[Value]) -> bool {
    let fits = |planned: &Value, actual: &Value| {
        let mut findings = Findings::default();
        check_value(planned, actual, false, &mut findings);
        findings.found.is_empty()
    };
    actual.len() <= planned.len() && counterparts::all_have_one(planned, actual, fits)
}
