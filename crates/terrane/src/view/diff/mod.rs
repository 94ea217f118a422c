//! The difference between two values, in the peers' notation. A state is shown as a difference with nothing changed.
//!
//! It is made in three steps:
//!
//! 1. [`node`] turns both values into untyped trees, and notes what is sensitive or repeats a known secret.
//! 2. [`compare`] walks the trees together, guided by the schema, and builds a [`Diff`]: an [`Edit`] and a [`Shape`] for
//!    each place. Maps and objects are paired by key, and lists and sets by [`align`].
//! 3. [`print`] writes that, and leaves out what is unchanged. [`strings`] looks inside a string that has several lines
//!    or holds JSON.
//!
//! So `["a", "b"]` becoming `["b", "c"]` is a list that changes, with `"a"` removed, `"b"` kept and `"c"` added.
//!
//! It keeps these things true:
//!
//! - A sensitive part is reduced to its edit as the diff is built, so the printer never holds a secret.
//! - A collection is kept only if all its elements are, so hiding what is unchanged hides no change.
//! - A value that will be known only after the apply always counts as changed.
//! - No list costs quadratic time beyond a fixed size.
//!
//! Where the peers differ, this follows OpenTofu: Terraform shows an empty string as `null`, and a shifted list as a
//! change to every element.

mod align;
mod compare;
mod node;
mod print;
mod strings;
#[cfg(test)]
mod tests;

use terrane_provider::Block;
use terrane_value::{Path, Value};

use self::compare::{Guide, Pair, Paths};
use self::node::Node;
pub use self::print::Printer;
use self::print::Style;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Keep,
    Add,
    Change,
    Remove,
}

#[derive(Debug)]
struct Diff<'a> {
    edit: Edit,
    forces_replacement: bool,
    shape: Shape<'a>,
}

/// `nested` marks what a schema declares as nested attributes, which the peers lay out a little differently.
#[derive(Debug)]
enum Shape<'a> {
    Scalar {
        before: Option<&'a Node<'a>>,
        after: Option<&'a Node<'a>>,
    },
    Object {
        attributes: Vec<(&'a str, Diff<'a>)>,
        nested: bool,
    },
    Map {
        elements: Vec<(&'a str, Diff<'a>)>,
        nested: bool,
    },
    List {
        elements: Vec<Diff<'a>>,
        nested: bool,
    },
    Set {
        elements: Vec<Diff<'a>>,
        nested: bool,
    },
    Block {
        attributes: Vec<(&'a str, Diff<'a>)>,
        blocks: Vec<NestedBlock<'a>>,
    },
    /// `inner` is what happens to the hidden value itself.
    Sensitive {
        inner: Edit,
        was_sensitive: bool,
        is_sensitive: bool,
        is_block: bool,
    },
    Unknown {
        before: Option<Box<Diff<'a>>>,
    },
    Retyped {
        before: Box<Diff<'a>>,
        after: Box<Diff<'a>>,
    },
    WriteOnly,
}

#[derive(Debug)]
struct NestedBlock<'a> {
    name: &'a str,
    label: Option<&'a str>,
    diff: Diff<'a>,
}

/// A resource's object, before and after. Either may be null.
pub struct ObjectChange<'a> {
    /// Without one, the values' own types and marks decide the layout.
    pub schema: Option<&'a Block>,
    pub before: &'a Value,
    pub after: &'a Value,
    pub replace_paths: &'a [Path],
    /// If given, whatever lies outside these paths counts as unchanged.
    pub relevant: Option<&'a [&'a Path]>,
    pub show_unchanged: bool,
}

impl<'a> ObjectChange<'a> {
    pub fn new(schema: Option<&'a Block>, before: &'a Value, after: &'a Value) -> Self {
        Self { schema, before, after, replace_paths: &[], relevant: None, show_unchanged: false }
    }
}

impl Printer<'_> {
    /// Writes the object's body, from `{` to `}`.
    pub fn object(&mut self, change: &ObjectChange) -> Edit {
        let (before, after) = (Node::of_value(change.before), Node::of_value(change.after));
        let mut pair = Pair::new(Some(&before), Some(&after)).without_nulls();
        pair.replace = Paths::new(change.replace_paths);
        pair.relevant = change.relevant.map(|paths| Paths::new(paths.iter().copied())).filter(|paths| !paths.is_here());
        let diff = pair.diff(change.schema.map_or(Guide::Untyped, Guide::Block));
        self.diff(&diff, 0, Style { show_unchanged: change.show_unchanged, ..Style::default() });
        diff.edit
    }

    /// Writes the line of an output that changes, without its end.
    pub fn output_change(&mut self, name: &str, width: usize, before: &Value, after: &Value) {
        let (before, after) = (Node::of_value(before), Node::of_value(after));
        let mut diff = Pair::new(Some(&before), Some(&after)).without_nulls().diff(Guide::Untyped);
        let same_data = diff.edit == Edit::Keep;
        if same_data {
            diff.edit = Edit::Change;
        }
        self.assignment(name, width, &diff, 0, Style::default());
        if same_data {
            let hidden = matches!(diff.shape, Shape::Sensitive { .. });
            self.out.push_str(if hidden { " # sensitivity changes" } else { " # type changes" });
        }
    }

    /// Writes a value as it stands.
    pub fn value(&mut self, value: &Value) {
        let node = Node::of_value(value);
        let diff = Pair::new(Some(&node), Some(&node)).diff(Guide::Type(value.ty()));
        self.diff(&diff, 0, Style { show_unchanged: true, ..Style::default() });
    }
}
