//! Bodies: the arguments and blocks of a file or block, in either syntax, read through a [`Shape`].

mod json;
mod native;
mod shape;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::{Code, Diagnostic, Diagnostics, Name, Span};

pub use shape::{Schema, Shape};

use crate::{Expr, ObjectItem};

/// The inside of a file or block. It clones in constant time.
#[derive(Clone, Debug)]
pub struct Body(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    form: Form,
    span: Span,
}

#[derive(Debug)]
enum Form {
    Native(Content),
    Json(Vec<ObjectItem>),
    /// Each body replaces what it names in those before it.
    Overridden(Vec<Body>),
    /// Two bodies read as one.
    Joined([Body; 2]),
}

/// Arguments and blocks, each in the order written.
#[derive(Clone, Debug, Default)]
pub struct Content {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Name,
    pub name_span: Span,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Block {
    /// The block's type: `resource`, `lifecycle`.
    pub kind: Name,
    pub kind_span: Span,
    pub labels: Vec<BlockLabel>,
    /// The type and labels; in JSON, the opening brace of the body.
    pub header: Span,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub struct BlockLabel {
    pub text: Name,
    pub span: Span,
}

/// One reading of a body.
struct Reading<'a> {
    shape: &'a dyn Shape,
    /// Whether what the shape does not name is left for later, or is an error.
    partial: bool,
    diagnostics: &'a mut Diagnostics,
}

impl Body {
    /// A native body made of the given parts.
    pub fn new(content: Content, span: Span) -> Self {
        Self(Arc::new(Inner { form: Form::Native(content), span }))
    }

    pub fn empty(span: Span) -> Self {
        Self::new(Content::default(), span)
    }

    /// From brace to brace, or the whole file. That of an overridden body is its base's.
    pub fn span(&self) -> &Span {
        &self.0.span
    }

    /// What a plain native body holds, which needs no shape to read.
    pub fn as_native(&self) -> Option<&Content> {
        if let Form::Native(content) = &self.0.form { Some(content) } else { None }
    }

    pub fn is_json(&self) -> bool {
        matches!(self.0.form, Form::Json(_))
    }

    /// Reads what `shape` names and reports all else. Every block returned has the right number of labels.
    pub fn content(&self, shape: &dyn Shape, diagnostics: &mut Diagnostics) -> Content {
        self.read_checked(&mut Reading { shape, partial: false, diagnostics }).0
    }

    /// Reads what `shape` names, and returns the rest as a body.
    pub fn partial_content(&self, shape: &dyn Shape, diagnostics: &mut Diagnostics) -> (Content, Body) {
        let (content, rest) = self.read_checked(&mut Reading { shape, partial: true, diagnostics });
        (content, rest.unwrap_or_else(|| self.clone()))
    }

    /// Reads a body that holds arguments of any name, and no blocks.
    pub fn just_attributes(&self, diagnostics: &mut Diagnostics) -> Vec<Attribute> {
        self.content(&shape::AnyAttribute, diagnostics).attributes
    }

    /// This body as an override file changes it: an argument there replaces the one here, and blocks there replace
    /// all here of their type. A `dynamic` block counts as the type that it makes.
    #[must_use]
    pub fn overridden_by(&self, other: &Body) -> Body {
        let mut layers = if let Form::Overridden(layers) = &self.0.form { layers.clone() } else { vec![self.clone()] };
        layers.push(other.clone());
        self.with(Form::Overridden(layers))
    }

    /// Both bodies as one, as for the `_` escape block. An argument in both is an error when read.
    #[must_use]
    pub fn joined_with(&self, other: &Body) -> Body {
        self.with(Form::Joined([self.clone(), other.clone()]))
    }

    fn with(&self, form: Form) -> Body {
        Self(Arc::new(Inner { form, span: self.span().clone() }))
    }

    fn read_checked(&self, reading: &mut Reading<'_>) -> (Content, Option<Body>) {
        let (content, rest) = self.read(reading);
        for name in reading.shape.required().iter().filter(|name| content.attribute(name).is_none()) {
            reading.diagnostics.push(self.missing_argument(name));
        }
        (content, rest)
    }

    /// The error for a required argument that this body lacks.
    pub fn missing_argument(&self, name: &str) -> Diagnostic {
        Diagnostic::error(Code::MissingArgument, "Missing required argument")
            .detail(format!("The argument \"{name}\" is required, and is not set here."))
            .at(&self.missing_item_span())
            .help(format!("Add `{name} = ...` to this block."))
    }

    /// Where to report something that the body lacks: its opening brace or, as the peers do in JSON, its closing one.
    pub fn missing_item_span(&self) -> Span {
        let range = self.span().range();
        let start = if self.is_json() { range.end.saturating_sub(1) } else { range.start };
        Span::new(self.span().file(), start..self.span().file().text().ceil_char_boundary(start + 1))
    }

    /// The remaining body is built only for a partial reading.
    fn read(&self, reading: &mut Reading<'_>) -> (Content, Option<Body>) {
        let mut content = Content::default();
        let rest = match &self.0.form {
            Form::Native(all) => Form::Native(native::read(all, reading, &mut content)),
            Form::Json(properties) => Form::Json(json::read(properties, reading, &mut content)),
            Form::Overridden(layers) => {
                let mut rests = Vec::new();
                for layer in layers {
                    let (part, rest) = layer.read(reading);
                    content.override_with(part);
                    rests.extend(rest);
                }
                Form::Overridden(rests)
            }
            Form::Joined([first, second]) => {
                let (mut both, first_rest) = first.read(reading);
                let (more, second_rest) = second.read(reading);
                both.attributes.extend(more.attributes);
                both.blocks.extend(more.blocks);
                drop_repeats(&mut both.attributes, "Duplicate argument", reading.diagnostics);
                return (both, first_rest.zip(second_rest).map(|(first, second)| first.joined_with(&second)));
            }
        };
        (content, if reading.partial { Some(self.with(rest)) } else { None })
    }
}

impl Content {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| *attribute.name == *name)
    }

    /// The value of an argument.
    pub fn expr(&self, name: &str) -> Option<&Expr> {
        self.attribute(name).map(|attribute| &attribute.value)
    }

    pub fn blocks_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| *block.kind == *kind)
    }

    fn override_with(&mut self, other: Content) {
        let names: FxHashSet<&Name> = other.attributes.iter().map(|attribute| &attribute.name).collect();
        self.attributes.retain(|attribute| !names.contains(&attribute.name));
        let kinds: FxHashSet<&Name> = other.blocks.iter().map(Block::made_kind).collect();
        self.blocks.retain(|block| !kinds.contains(block.made_kind()));
        self.attributes.extend(other.attributes);
        self.blocks.extend(other.blocks);
    }
}

impl Attribute {
    /// From the name to the end of the value.
    pub fn span(&self) -> Span {
        self.name_span.to(self.value.span())
    }
}

impl Block {
    /// From the header to the closing brace.
    pub fn span(&self) -> Span {
        self.header.to(self.body.span())
    }

    /// The block's type or, for a `dynamic` block, the type of the blocks that it makes.
    pub fn made_kind(&self) -> &Name {
        match self.labels.first() {
            Some(label) if &*self.kind == "dynamic" => &label.text,
            _ => &self.kind,
        }
    }
}

/// Keeps the first argument of each name and reports the others.
pub(crate) fn drop_repeats(attributes: &mut Vec<Attribute>, summary: &str, diagnostics: &mut Diagnostics) {
    if attributes.len() < 2 {
        return;
    }
    let mut first: FxHashMap<&str, &Span> = FxHashMap::with_capacity_and_hasher(attributes.len(), Default::default());
    let mut repeats = FxHashSet::default();
    for Attribute { name, name_span, .. } in attributes.iter() {
        let earlier = *first.entry(name).or_insert(name_span);
        if !std::ptr::eq(earlier, name_span) {
            repeats.insert(name_span.clone());
            diagnostics.push(
                Diagnostic::error(Code::DuplicateArgument, summary)
                    .detail(format!("The argument \"{name}\" is already set at {earlier}."))
                    .at(name_span)
                    .label(earlier, "first set here")
                    .help("Remove one of the two."),
            );
        }
    }
    attributes.retain(|attribute| repeats.is_empty() || !repeats.contains(&attribute.name_span));
}
