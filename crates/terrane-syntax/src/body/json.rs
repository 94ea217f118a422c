//! Reading JSON properties as arguments and blocks. Each label of a block is one more level of object, and wherever
//! an object is expected an array of objects will do.

use std::sync::Arc;

use terrane_base::{Code, Diagnostic, Diagnostics, Span};

use super::{Attribute, Block, BlockLabel, Body, Content, Form, Inner, Reading, drop_repeats, native::offer_names};
use crate::{Expr, ExprKind, ObjectItem};

/// The property that stands for a comment in a body.
const COMMENT: &str = "//";

impl Body {
    pub(crate) fn from_json(value: &Expr, diagnostics: &mut Diagnostics) -> Body {
        let properties = properties(value, "arguments and blocks", diagnostics).into_iter().cloned().collect();
        Body(Arc::new(Inner { form: Form::Json(properties), span: value.span().clone() }))
    }
}

/// Adds what the shape names to `content`, and returns the rest if the reading is partial.
pub(super) fn read(all: &[ObjectItem], reading: &mut Reading<'_>, content: &mut Content) -> Vec<ObjectItem> {
    let mut rest = Vec::new();
    for property in all {
        let Some(name) = property.key.as_string().filter(|name| &***name != COMMENT) else { continue };
        let name_span = property.key.span().clone();
        if reading.shape.has_attribute(name) {
            content.attributes.push(Attribute { name: name.clone(), name_span, value: property.value.clone() });
        } else if let Some(labels) = reading.shape.block_labels(name) {
            let kind = BlockLabel { text: name.clone(), span: name_span };
            unpack(&kind, &property.value, labels, &mut Vec::new(), &mut content.blocks, reading.diagnostics);
        } else if reading.partial {
            rest.push(property.clone());
        } else {
            let error = Diagnostic::error(Code::UnsupportedArgument, "Extraneous JSON object property")
                .detail(format!("No argument or block type named \"{name}\" is expected here."))
                .at(&name_span);
            reading.diagnostics.push(offer_names(error, name, reading.shape));
        }
    }
    drop_repeats(&mut content.attributes, "Duplicate argument", reading.diagnostics);
    rest
}

fn unpack(
    kind: &BlockLabel,
    value: &Expr,
    wanted: &[&str],
    labels: &mut Vec<BlockLabel>,
    blocks: &mut Vec<Block>,
    diagnostics: &mut Diagnostics,
) {
    let Some((label, further)) = wanted.split_first() else {
        let bodies = match value.kind() {
            ExprKind::Null => &[],
            _ => value.as_list().unwrap_or(std::slice::from_ref(value)),
        };
        let start = value.span().range().start;
        blocks.extend(bodies.iter().map(|body| Block {
            kind: kind.text.clone(),
            kind_span: kind.span.clone(),
            labels: labels.clone(),
            header: Span::new(value.span().file(), start..start + 1),
            body: Body::from_json(body, diagnostics),
        }));
        return;
    };
    let reported = diagnostics.len();
    let properties = properties(value, &format!("each {} block's {label}", kind.text), diagnostics);
    if properties.is_empty() && diagnostics.len() == reported {
        diagnostics.push(
            Diagnostic::error(Code::MissingLabel, "Missing block label")
                .detail(format!("This object's property names give each {} block's {label}; it has none.", kind.text))
                .at(value.span())
                .help("Add a property, or remove the empty object."),
        );
    }
    for ObjectItem { key, value } in properties {
        let Some(text) = key.as_string() else { continue };
        labels.push(BlockLabel { text: text.clone(), span: key.span().clone() });
        unpack(kind, value, further, labels, blocks, diagnostics);
        labels.pop();
    }
}

fn properties<'a>(value: &'a Expr, purpose: &str, diagnostics: &mut Diagnostics) -> Vec<&'a ObjectItem> {
    if matches!(value.kind(), ExprKind::Null | ExprKind::Invalid) {
        return Vec::new();
    }
    let mut found = Vec::new();
    for object in value.as_list().unwrap_or(std::slice::from_ref(value)) {
        match object.as_map() {
            Some(items) => found.extend(items),
            None => diagnostics.push(
                Diagnostic::error(Code::WrongJsonType, "Incorrect JSON value type")
                    .detail(format!("An object is needed here, whose property names give {purpose}."))
                    .at(object.span())
                    .help("Write an object, or an array of objects."),
            ),
        }
    }
    found
}
