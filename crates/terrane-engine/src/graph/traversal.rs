//! Checking the steps after a resource's name against its schema, so that a slip shows even where nothing is evaluated.

use terrane_base::{Code, Diagnostic};
use terrane_config::Repetition;
use terrane_provider::{Block, Nesting};
use terrane_syntax::{Step, Traversal};
use terrane_value::Type;

use super::ResourceNode;

/// `named` is the number of steps that name the resource. A warning is for a deprecated attribute.
pub(super) fn check(resource: &ResourceNode<'_>, traversal: &Traversal, named: usize) -> Option<Diagnostic> {
    let repetition = &resource.config?.repetition;
    let repeated = matches!(repetition, Repetition::Count(_) | Repetition::ForEach(_));
    let (first, rest) = traversal.static_steps().get(named..)?.split_first()?;
    let (addr, span) = (&resource.addr.resource, traversal.span());
    match (repeated, first.attribute()) {
        (true, None) => in_block(&resource.schema.block, rest),
        (false, Some(_)) => in_block(&resource.schema.block, &traversal.static_steps()[named..]),
        (true, Some(name)) => {
            let (keyword, ways) = match repetition {
                Repetition::Count(_) => (
                    "count",
                    format!(
                        "{addr}[0].{name} for one, {addr}[*].{name} for all, or one({addr}[*].{name}) if there is at most one"
                    ),
                ),
                _ => ("for_each", format!("{addr}[\"KEY\"].{name} for one, or values({addr})[*].{name} for all")),
            };
            let error = Diagnostic::error(Code::MissingInstanceKey, "Missing resource instance key").detail(format!(
                "{addr} has `{keyword}`, so it stands for all its instances, and they have attributes only one by one."
            ));
            Some(error.at(&span).help(format!("Write {ways}.")))
        }
        (false, None) => {
            let error = Diagnostic::error(Code::UnexpectedInstanceKey, "Unexpected resource instance key")
                .detail(format!("{addr} has neither `count` nor `for_each`, so it takes no index."));
            Some(error.at(&span).help(format!("Remove `{first}`.")))
        }
    }
}

fn in_block(block: &Block, steps: &[Step]) -> Option<Diagnostic> {
    let (step, rest) = steps.split_first()?;
    let name = step.attribute()?;
    if let Some(attribute) = block.attributes().get(name) {
        let fault = in_type(&attribute.ty, rest);
        if fault.is_none() && attribute.docs.deprecated {
            let warning = Diagnostic::warning(Code::DeprecatedAttribute, "Deprecated attribute")
                .detail(format!("The provider has deprecated \"{name}\"."))
                .help("The provider's documentation says what to use in its place.");
            return Some(warning.at(&step.span));
        }
        return fault;
    }
    let Some(nested) = block.blocks().get(name) else {
        return Some(unsupported(step, name).suggest(name, block.attributes().keys().chain(block.blocks().keys())));
    };
    match (nested.nesting, rest.split_first()?) {
        (Nesting::Single | Nesting::Group, _) => in_block(&nested.block, rest),
        (Nesting::Map, (_, rest)) => in_block(&nested.block, rest),
        (Nesting::List, (index, rest)) if index.attribute().is_none() => in_block(&nested.block, rest),
        (Nesting::List, (next, _)) => Some(
            Diagnostic::error(Code::InvalidOperation, "Invalid operation")
                .detail(format!("The \"{name}\" blocks form a list, which has no attributes of its own."))
                .at(&next.span)
                .help(format!("Write {name}[0]{next} for the first, or {name}[*]{next} for all.")),
        ),
        (Nesting::Set, (next, _)) => Some(
            Diagnostic::error(Code::SetIndex, "Cannot index a set value")
                .detail(format!("The \"{name}\" blocks form a set, whose elements have no keys."))
                .at(&next.span)
                .help(format!("Use a `for` expression, {name}[*], or one({name}) if there is at most one.")),
        ),
    }
}

fn in_type(ty: &Type, steps: &[Step]) -> Option<Diagnostic> {
    let (step, rest) = steps.split_first()?;
    let refused = |summary, detail: String| {
        Some(
            Diagnostic::error(Code::InvalidTraversal, summary)
                .detail(detail)
                .at(&step.span)
                .help(format!("Correct or remove `{step}`.")),
        )
    };
    match (ty, step.attribute()) {
        (Type::Object(object), Some(name)) => match object.get(name) {
            Some(ty) => in_type(ty, rest),
            None => Some(unsupported(step, name).suggest(name, object.attributes().keys())),
        },
        (Type::Map(element), _) | (Type::List(element), None) => in_type(element, rest),
        (Type::Dynamic | Type::Object(_) | Type::Tuple(_), _) => None,
        (Type::Set(_), None) => refused(
            "Invalid index",
            "The elements of a set have no keys. A `for` expression or one() gets at them.".into(),
        ),
        (_, None) => refused("Invalid index", format!("A {} has no elements.", ty.friendly_name())),
        (_, Some(_)) => refused("Unsupported attribute", format!("A {} has no attributes.", ty.friendly_name())),
    }
}

fn unsupported(step: &Step, name: &str) -> Diagnostic {
    Diagnostic::error(Code::UnsupportedAttribute, "Unsupported attribute")
        .detail(format!("This object has no argument, nested block or attribute named \"{name}\"."))
        .at(&step.span)
}
