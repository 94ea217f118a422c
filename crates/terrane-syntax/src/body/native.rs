//! Checking a native body against a shape.

use terrane_base::{Code, Diagnostic};

use super::{Attribute, Block, Content, Reading, Shape};

/// Adds what the shape names to `content`, and returns the rest if the reading is partial.
pub(super) fn read(all: &Content, reading: &mut Reading<'_>, content: &mut Content) -> Content {
    let mut rest = Content::default();
    content.attributes.reserve(all.attributes.len());
    for attribute in &all.attributes {
        if reading.shape.has_attribute(&attribute.name) {
            content.attributes.push(attribute.clone());
        } else if reading.partial {
            rest.attributes.push(attribute.clone());
        } else {
            reading.diagnostics.push(unsupported_argument(attribute, reading.shape));
        }
    }
    for block in &all.blocks {
        match reading.shape.block_labels(&block.kind) {
            Some(labels) if labels.len() == block.labels.len() => content.blocks.push(block.clone()),
            Some(labels) => reading.diagnostics.push(wrong_labels(block, labels)),
            None if reading.partial => rest.blocks.push(block.clone()),
            None => reading.diagnostics.push(unsupported_block(block, reading.shape)),
        }
    }
    rest
}

fn unsupported_argument(Attribute { name, name_span, .. }: &Attribute, shape: &dyn Shape) -> Diagnostic {
    let error = Diagnostic::error(Code::UnsupportedArgument, "Unsupported argument")
        .detail(format!("An argument named \"{name}\" is not expected here."))
        .at(name_span);
    match shape.block_labels(name) {
        Some(_) => error.help(format!("`{name}` is a block: write `{name} {{ ... }}`, with no equals sign.")),
        None => offer_names(error, name, shape),
    }
}

fn unsupported_block(Block { kind, kind_span, .. }: &Block, shape: &dyn Shape) -> Diagnostic {
    let error = Diagnostic::error(Code::UnsupportedBlock, "Unsupported block type")
        .detail(format!("Blocks of type \"{kind}\" are not expected here."))
        .at(kind_span);
    if shape.has_attribute(kind) {
        error.help(format!("To set the argument of that name, use an equals sign: `{kind} = ...`."))
    } else {
        offer_names(error, kind, shape)
    }
}

/// Suggests the nearest name or, failing that, lists them if they are few.
pub(super) fn offer_names(error: Diagnostic, given: &str, shape: &dyn Shape) -> Diagnostic {
    let mut names = shape.names();
    names.sort_unstable();
    let error = error.suggest(given, &names);
    match names.len() {
        _ if !error.help.is_empty() => error,
        1..=12 => error.help(format!("Remove it, or use one of: {}.", names.join(", "))),
        _ => error.help("Remove it, or check the documentation of the version in use for its name."),
    }
}

fn wrong_labels(block: &Block, wanted: &[&str]) -> Diagnostic {
    let kind = &block.kind;
    let example: String = wanted.iter().map(|label| format!(" \"{}\"", label.to_uppercase())).collect();
    let error = match block.labels.get(wanted.len()) {
        Some(extra) => Diagnostic::error(Code::ExtraLabel, format!("Extraneous label for {kind}")).at(&extra.span),
        None => Diagnostic::error(Code::MissingLabel, format!("Missing {} for {kind}", wanted[block.labels.len()]))
            .at(&block.header),
    };
    let count = match wanted.len() {
        0 => "no labels".to_owned(),
        1 => "1 label".to_owned(),
        count => format!("{count} labels"),
    };
    error.detail(format!("A {kind} block takes {count}.")).help(format!("Write it as `{kind}{example} {{ ... }}`."))
}
