//! Compares two values under a schema.

use std::collections::BTreeSet;
use std::mem::discriminant;

use terrane_provider::{Attribute, Block, Nested, Nesting};
use terrane_value::{Path, PathStep, Type};

use super::align::{self, Pairing};
use super::node::{Data, Node};
use super::{Diff, Edit, NestedBlock, Shape};

/// What the schema says of the value at hand.
#[derive(Clone, Copy)]
pub(super) enum Guide<'a> {
    /// Nothing: the value of a dynamic attribute or an output, or JSON in a string.
    Untyped,
    Type(&'a Type),
    /// An attribute with nested attributes.
    Nested(&'a Nested),
    /// One object of such an attribute.
    Attributes(&'a Block),
    Block(&'a Block),
}

/// What is left of some paths below the value at hand.
#[derive(Clone, Default)]
pub(super) struct Paths<'a>(Vec<&'a [PathStep]>);

impl<'a> Paths<'a> {
    pub fn new(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        Self(paths.into_iter().map(|path| &path[..]).collect())
    }

    pub fn is_here(&self) -> bool {
        self.0.iter().any(|path| path.is_empty())
    }

    fn below(&self, leads: impl Fn(&PathStep) -> bool) -> Self {
        let split = self.0.iter().filter_map(|path| path.split_first());
        Self(split.filter(|(step, _)| leads(step)).map(|(_, rest)| rest).collect())
    }
}

/// One place in both values. A side that is `None` has no such place, which is not the same as holding a null.
#[derive(Clone)]
pub(super) struct Pair<'a> {
    before: Option<&'a Node<'a>>,
    after: Option<&'a Node<'a>>,
    pub replace: Paths<'a>,
    /// `None` if all below here is relevant.
    pub relevant: Option<Paths<'a>>,
}

impl<'a> Pair<'a> {
    pub fn new(before: Option<&'a Node<'a>>, after: Option<&'a Node<'a>>) -> Self {
        Self { before, after, replace: Paths::default(), relevant: None }
    }

    pub fn without_nulls(self) -> Self {
        self.keeping(|node| !node.is_null())
    }

    fn keeping(self, keep: impl Fn(&&Node) -> bool) -> Self {
        Self { before: self.before.filter(&keep), after: self.after.filter(&keep), ..self }
    }

    fn is_absent(&self) -> bool {
        self.before.is_none() && self.after.is_none()
    }

    /// Before and after, for doing the same to both.
    fn sides(&self) -> [Option<&'a Node<'a>>; 2] {
        [self.before, self.after]
    }

    fn child(
        &self,
        before: Option<&'a Node<'a>>,
        after: Option<&'a Node<'a>>,
        leads: impl Fn(&PathStep) -> bool,
    ) -> Self {
        let relevant = self.relevant.as_ref().map(|paths| paths.below(&leads));
        if relevant.as_ref().is_some_and(|paths| paths.0.is_empty()) {
            return Self::new(before, before);
        }
        Self { before, after, replace: self.replace.below(leads), relevant: relevant.filter(|paths| !paths.is_here()) }
    }

    fn entry(&self, key: &str) -> Self {
        let [before, after] = self.sides().map(|side| side?.get(key));
        self.child(before, after, |step| step.name().is_some_and(|name| &**name == key))
    }

    fn keys(&self) -> BTreeSet<&'a str> {
        self.sides().into_iter().flatten().flat_map(Node::entries).map(|(key, _)| *key).collect()
    }

    fn items(&self) -> [&'a [Node<'a>]; 2] {
        self.sides().map(|side| side.map_or(&[][..], Node::items))
    }

    fn elements(&self, pairings: Vec<Pairing>) -> impl Iterator<Item = Self> {
        let [before, after] = self.items();
        pairings.into_iter().map(move |Pairing { from, to }| {
            let leads = |step: &PathStep| matches!(step, PathStep::Index(at) if Some(*at) == from.or(to));
            self.child(from.map(|at| &before[at]), to.map(|at| &after[at]), leads)
        })
    }

    fn by_position(&self) -> impl Iterator<Item = Self> {
        let [before, after] = self.items();
        self.elements(align::by_position(before.len(), after.len()))
    }

    /// Elements that move about have no path of their own, so all of them are relevant if any is.
    fn aligned(&self, pairings: Vec<Pairing>, guide: Guide<'a>) -> Vec<Diff<'a>> {
        Self { relevant: None, ..self.clone() }.elements(pairings).map(|pair| pair.diff(guide)).collect()
    }

    fn as_sets(&self, guide: Guide<'a>) -> Vec<Diff<'a>> {
        let [before, after] = self.items();
        self.aligned(align::as_sets(before, after), guide)
    }

    fn each_entry(&self, guide: Guide<'a>) -> Vec<(&'a str, Diff<'a>)> {
        self.keys().into_iter().map(|key| (key, self.entry(key).diff(guide))).collect()
    }

    pub fn diff(&self, guide: Guide<'a>) -> Diff<'a> {
        self.diff_hiding(guide, false)
    }

    fn diff_hiding(&self, guide: Guide<'a>, always: bool) -> Diff<'a> {
        let [was_sensitive, is_sensitive] = self.sides().map(|side| always || side.is_some_and(|node| node.sensitive));
        let (diff, is_block) = (self.unhidden(guide), matches!(guide, Guide::Block(_)));
        if was_sensitive || is_sensitive {
            hide(diff, was_sensitive, is_sensitive, is_block)
        } else if !is_block && self.sides().into_iter().flatten().any(|node| node.copies_secret) {
            // Hidden on both sides, since no mark comes or goes.
            hide(diff, true, true, false)
        } else {
            diff
        }
    }

    fn unhidden(&self, guide: Guide<'a>) -> Diff<'a> {
        if self.after.is_some_and(Node::is_unknown) {
            return self.unknown(guide);
        }
        match guide {
            Guide::Untyped | Guide::Type(Type::Dynamic) => self.untyped(),
            Guide::Type(ty) => self.typed(ty),
            Guide::Nested(nested) => self.nested(nested),
            Guide::Attributes(block) => {
                self.collection(Shape::Object { attributes: self.attributes(block, false), nested: true })
            }
            Guide::Block(block) => self.block(block),
        }
    }

    fn leaf(&self, shape: Shape<'a>) -> Diff<'a> {
        let edit = match self.sides() {
            [before, after] if before == after => Edit::Keep,
            [None, _] => Edit::Add,
            [_, None] => Edit::Remove,
            _ => Edit::Change,
        };
        Diff { edit, forces_replacement: self.replace.is_here(), shape }
    }

    /// What happens to a collection, leaving its elements aside.
    fn own_edit(&self) -> Edit {
        match self.sides().map(|side| side.is_some_and(|node| !node.is_null())) {
            [false, true] => Edit::Add,
            [true, false] => Edit::Remove,
            _ => Edit::Keep,
        }
    }

    fn collection(&self, shape: Shape<'a>) -> Diff<'a> {
        let own = self.own_edit();
        let differs = |diff: &Diff| diff.edit != Edit::Keep && diff.edit != own;
        let changed = match &shape {
            Shape::List { elements, .. } | Shape::Set { elements, .. } => elements.iter().any(differs),
            Shape::Object { attributes: entries, .. } | Shape::Map { elements: entries, .. } => {
                entries.iter().any(|(_, diff)| differs(diff))
            }
            Shape::Block { attributes, blocks } => {
                attributes.iter().any(|(_, diff)| differs(diff)) || blocks.iter().any(|block| differs(&block.diff))
            }
            _ => false,
        };
        Diff { edit: if changed { Edit::Change } else { own }, forces_replacement: self.replace.is_here(), shape }
    }

    fn unknown(&self, guide: Guide<'a>) -> Diff<'a> {
        let before = self.before.filter(|node| !node.is_null() && !node.is_unknown()).map(|_| match guide {
            Guide::Nested(Nested { nesting: Nesting::Single | Nesting::Group, block, .. })
            | Guide::Attributes(block) => {
                self.collection(Shape::Object { attributes: self.attributes(block, false), nested: true })
            }
            Guide::Block(block) => self.block(block),
            _ => Self::new(self.before, None).unhidden(guide),
        });
        let mut diff = self.leaf(Shape::Unknown { before: before.map(Box::new) });
        if diff.edit == Edit::Keep {
            diff.edit = Edit::Change;
        }
        diff
    }

    fn scalar(&self) -> Diff<'a> {
        self.leaf(Shape::Scalar { before: self.before, after: self.after })
    }

    fn untyped(&self) -> Diff<'a> {
        let [before, after] = self.sides().map(|side| side.map(|node| &node.data).filter(|data| **data != Data::Null));
        let is_collection = |data| matches!(data, Some(&Data::List(_) | &Data::Map(_)));
        let retyped = match (before, after) {
            (Some(before), Some(after)) => discriminant(before) != discriminant(after),
            // A collection that takes the place of a null, or gives way to one.
            _ => self.before.is_some() && self.after.is_some() && (is_collection(before) || is_collection(after)),
        };
        if retyped {
            let before = Box::new(Self::new(self.before, None).untyped());
            return self.leaf(Shape::Retyped { before, after: Box::new(Self::new(None, self.after).untyped()) });
        }
        match before.or(after) {
            Some(Data::Map(_)) => {
                self.collection(Shape::Object { attributes: self.each_entry(Guide::Untyped), nested: false })
            }
            Some(Data::List(_)) => self.list(Guide::Untyped, true),
            _ => self.scalar(),
        }
    }

    fn list(&self, guide: Guide<'a>, edit_objects: bool) -> Diff<'a> {
        let [before, after] = self.items();
        let pairings = align::in_order(before, after, |node| edit_objects && node.is_map());
        self.collection(Shape::List { elements: self.aligned(pairings, guide), nested: false })
    }

    fn typed(&self, ty: &'a Type) -> Diff<'a> {
        if self.sides().into_iter().flatten().all(Node::is_null) {
            return self.scalar();
        }
        let shape = match ty {
            Type::Dynamic | Type::Bool | Type::Number | Type::String => return self.scalar(),
            Type::List(element) => return self.list(Guide::Type(element), matches!(**element, Type::Object(_))),
            Type::Set(element) => Shape::Set { elements: self.as_sets(Guide::Type(element)), nested: false },
            Type::Map(element) => Shape::Map { elements: self.each_entry(Guide::Type(element)), nested: false },
            Type::Tuple(types) => {
                let elements = self.by_position().zip(types.iter()).map(|(pair, ty)| pair.diff(Guide::Type(ty)));
                Shape::List { elements: elements.collect(), nested: false }
            }
            Type::Object(object) => {
                let pairs = object.iter().map(|(name, ty)| (&**name, self.entry(name).without_nulls(), ty));
                let present = pairs.filter(|(_, pair, _)| !pair.is_absent());
                let attributes = present.map(|(name, pair, ty)| (name, pair.diff(Guide::Type(ty)))).collect();
                Shape::Object { attributes, nested: false }
            }
        };
        self.collection(shape)
    }

    fn nested(&self, nested: &'a Nested) -> Diff<'a> {
        let each = Guide::Attributes(&nested.block);
        self.collection(match nested.nesting {
            Nesting::Single | Nesting::Group => return self.unhidden(each),
            Nesting::List => {
                Shape::List { elements: self.by_position().map(|pair| pair.diff(each)).collect(), nested: true }
            }
            Nesting::Set => Shape::Set { elements: self.as_sets(each), nested: true },
            Nesting::Map => Shape::Map { elements: self.each_entry(each), nested: true },
        })
    }

    /// Older providers store an unset string of a block as an empty one, so there both count as absent.
    fn attributes(&self, block: &'a Block, empty_is_absent: bool) -> Vec<(&'a str, Diff<'a>)> {
        let attribute = |name: &'a str, attribute: &'a Attribute| {
            if attribute.write_only {
                return Some((
                    name,
                    Diff { edit: self.own_edit(), forces_replacement: false, shape: Shape::WriteOnly },
                ));
            }
            let pair =
                self.entry(name).keeping(|node| !(node.is_null() || empty_is_absent && node.data == Data::Text("")));
            if pair.is_absent() {
                return None;
            }
            let guide = attribute.nested.as_deref().map_or(Guide::Type(&attribute.ty), Guide::Nested);
            Some((name, pair.diff_hiding(guide, attribute.sensitive)))
        };
        block.attributes().iter().filter_map(|(name, schema)| attribute(name, schema)).collect()
    }

    fn block(&self, block: &'a Block) -> Diff<'a> {
        let mut blocks = Vec::new();
        for (name, nested) in block.blocks() {
            self.entry(name).without_nulls().nested_blocks(name, nested, &mut blocks);
        }
        self.collection(Shape::Block { attributes: self.attributes(block, true), blocks })
    }

    fn nested_blocks(&self, name: &'a str, nested: &'a Nested, blocks: &mut Vec<NestedBlock<'a>>) {
        let each = Guide::Block(&nested.block);
        if self.is_absent() {
            return;
        }
        if matches!(nested.nesting, Nesting::Single | Nesting::Group) {
            return blocks.push(NestedBlock { name, label: None, diff: self.diff(each) });
        }
        let mut known = self.clone();
        if self.after.is_some_and(Node::is_unknown) {
            blocks.push(NestedBlock { name, label: None, diff: self.leaf(Shape::Unknown { before: None }) });
            known.after = None;
        }
        let diffs: Vec<_> = match nested.nesting {
            Nesting::Map => known.each_entry(each).into_iter().map(|(key, diff)| (Some(key), diff)).collect(),
            Nesting::Set => known.as_sets(each).into_iter().map(|diff| (None, diff)).collect(),
            _ => known.by_position().map(|pair| (None, pair.diff(each))).collect(),
        };
        let [was_sensitive, is_sensitive] = self.sides().map(|side| side.is_some_and(|node| node.sensitive));
        for (label, mut diff) in diffs {
            diff.forces_replacement |= self.replace.is_here();
            blocks.push(if was_sensitive || is_sensitive {
                NestedBlock { name, label: None, diff: hide(diff, was_sensitive, is_sensitive, true) }
            } else {
                NestedBlock { name, label, diff }
            });
        }
    }
}

fn hide<'a>(diff: Diff<'_>, was_sensitive: bool, is_sensitive: bool, is_block: bool) -> Diff<'a> {
    Diff {
        edit: if diff.edit == Edit::Keep && was_sensitive != is_sensitive { Edit::Change } else { diff.edit },
        forces_replacement: diff.forces_replacement,
        shape: Shape::Sensitive { inner: diff.edit, was_sensitive, is_sensitive, is_block },
    }
}
