//! What a body may hold, by a provider's schema.
//!
//! Older providers declare some nested blocks as attributes that are lists or sets of objects, and their users write
//! those in either form. The block form of such an attribute is laid out by the object type alone.

use terrane_provider::{Block as Schema, Nested, Nesting};
use terrane_syntax::Shape;
use terrane_value::Type;

use super::dynamic;

#[derive(Clone, Copy)]
pub enum Layout<'a> {
    Schema(&'a Schema),
    /// An object type, each of whose attributes is optional.
    Object(&'a Type),
}

/// How blocks of one type are laid out.
#[derive(Clone, Copy)]
pub struct Children<'a> {
    pub nesting: Nesting,
    pub layout: Layout<'a>,
    /// `None` for an attribute written as blocks, which is null when there are none.
    pub schema: Option<&'a Nested>,
}

impl<'a> Layout<'a> {
    pub fn ty(self) -> &'a Type {
        match self {
            Self::Schema(schema) => schema.ty(),
            Self::Object(ty) => ty,
        }
    }

    /// What an argument's value is converted to.
    pub fn constraint(self, name: &str) -> Option<&'a Type> {
        match self {
            Self::Schema(schema) => schema.attributes().get(name).map(|attribute| &attribute.ty),
            Self::Object(ty) => ty.attribute(name),
        }
    }

    pub fn requires(self, name: &str) -> bool {
        matches!(self, Self::Schema(schema) if schema.attributes().get(name).is_some_and(|attribute| attribute.required))
    }

    pub fn children_named(self, name: &str) -> Option<Children<'a>> {
        self.children(name, self.ty().attribute(name)?)
    }

    /// The layout of the blocks that give the member `name`, of type `ty`, if blocks can.
    pub fn children<'t>(self, name: &str, ty: &'t Type) -> Option<Children<'t>>
    where
        'a: 't,
    {
        if ty.is_primitive() {
            return None;
        }
        if let Self::Schema(schema) = self {
            if let Some(nested) = schema.blocks().get(name) {
                let layout = Layout::Schema(&nested.block);
                return Some(Children { nesting: nested.nesting, layout, schema: Some(nested) });
            }
            if schema.nested(name).is_some() {
                return None;
            }
        }
        let (nesting, element) = match ty {
            Type::List(element) => (Nesting::List, element),
            Type::Set(element) => (Nesting::Set, element),
            _ => return None,
        };
        element.as_object().map(|_| Children { nesting, layout: Layout::Object(element), schema: None })
    }
}

impl Shape for Layout<'_> {
    fn has_attribute(&self, name: &str) -> bool {
        self.constraint(name).is_some()
    }

    fn block_labels(&self, kind: &str) -> Option<&[&str]> {
        if kind == dynamic::KEYWORD {
            return Some(&["type"]);
        }
        Some(if self.children_named(kind)?.nesting == Nesting::Map { &["key"] } else { &[] })
    }

    fn names(&self) -> Vec<&str> {
        let settable = |name: &&str| match self {
            Self::Schema(schema) => schema.attributes().get(*name).is_none_or(|attribute| attribute.is_configurable()),
            Self::Object(_) => true,
        };
        self.ty()
            .as_object()
            .iter()
            .flat_map(|object| object.iter())
            .map(|(name, _)| &**name)
            .filter(settable)
            .collect()
    }
}
