//! Writes a diff. Each level is indented by four spaces, then by the four columns that hold its symbol.

use std::borrow::Cow;

use terrane_base::is_identifier;
use terrane_value::go_quote;

use super::node::{Data, Node};
use super::{Diff, Edit, NestedBlock, Shape};
use crate::view::style::{Ink, Palette, put};

/// Attributes that say which object this is, and so are shown even when they stay as they are.
const IDENTIFYING: [&str; 3] = ["id", "name", "tags"];

pub struct Printer<'a> {
    pub out: &'a mut String,
    pub palette: Palette,
    /// Whether lines have a column for `+`, `-` and `~`.
    pub symbols: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    pub show_unchanged: bool,
    /// Leaves out the `-> null` of a removal, because what holds the value says it.
    pub bare_removal: bool,
    /// What holds the value forces the replacement, and has this value say so.
    pub forces_replacement: bool,
}

impl Style {
    fn inner(self, bare_removal: bool) -> Self {
        Self { show_unchanged: self.show_unchanged, bare_removal, forces_replacement: false }
    }

    fn showing_all(self) -> Self {
        Self { show_unchanged: true, ..self }
    }

    fn hides(self, diff: &Diff) -> bool {
        diff.edit == Edit::Keep && !self.show_unchanged
    }
}

impl Printer<'_> {
    pub(super) fn diff(&mut self, diff: &Diff, depth: usize, style: Style) {
        let forces = diff.forces_replacement || style.forces_replacement;
        match &diff.shape {
            Shape::Scalar { before, after } => self.scalar(diff.edit, *before, *after, forces, depth, style),
            Shape::Object { attributes, nested } => self.bracketed("{}", diff, forces, depth, style, |printer| {
                printer.attributes(attributes, depth + 1, style.inner(!nested));
            }),
            Shape::Map { elements, nested } => self.bracketed("{}", diff, forces && !nested, depth, style, |printer| {
                let inner = style.inner(*nested || diff.edit == Edit::Remove);
                printer.map(elements, *nested, depth + 1, Style { forces_replacement: forces && *nested, ..inner });
            }),
            Shape::List { elements, nested } => self.bracketed("[]", diff, forces, depth, style, |printer| {
                printer.sequence(elements, !nested, depth + 1, style.inner(true));
            }),
            Shape::Set { elements, nested } => self.bracketed("[]", diff, forces && !nested, depth, style, |printer| {
                let inner = Style { forces_replacement: forces && *nested, ..style.inner(true) };
                printer.sequence(elements, false, depth + 1, inner);
            }),
            Shape::Block { attributes, blocks } => {
                self.bracketed("{}", diff, forces, depth, Style { bare_removal: true, ..style }, |printer| {
                    printer.attributes(attributes, depth + 1, style.inner(false));
                    printer.blocks(blocks, !attributes.is_empty(), depth + 1, style.inner(false));
                });
            }
            Shape::Sensitive { is_block: true, .. } => {
                self.bracketed("{}", diff, forces, depth, Style { bare_removal: true, ..style }, |printer| {
                    printer.line(depth, Edit::Keep);
                    printer.out.push_str("  # At least one attribute in this block is (or was) sensitive,\n");
                    printer.line(depth, Edit::Keep);
                    printer.out.push_str("  # so its contents will not be displayed.\n");
                });
            }
            Shape::Sensitive { .. } | Shape::WriteOnly => {
                let write_only = matches!(diff.shape, Shape::WriteOnly);
                self.out.push_str(if write_only { "(write-only attribute)" } else { "(sensitive value)" });
                self.becomes_null(diff.edit, style);
                self.forces(forces);
            }
            Shape::Unknown { before } => {
                if let Some(before) = before {
                    self.diff(before, depth, style.inner(true));
                    self.out.push_str(" -> ");
                }
                self.out.push_str("(known after apply)");
                self.forces(forces);
            }
            Shape::Retyped { before, after } => {
                self.diff(before, depth, style.inner(true));
                self.arrow();
                self.diff(after, depth, Style { forces_replacement: forces, ..style.inner(true) });
            }
        }
    }

    fn scalar(
        &mut self,
        edit: Edit,
        before: Option<&Node>,
        after: Option<&Node>,
        forces: bool,
        depth: usize,
        style: Style,
    ) {
        let [before, after] = [before, after].map(|side| side.map_or(&Data::Null, |node| &node.data));
        if let [Data::Text(_), _] | [_, Data::Text(_)] = [before, after] {
            let [before, after] =
                [before, after].map(|data| if let Data::Text(text) = data { Some(*text) } else { None });
            return self.string(edit, before, after, forces, depth, style);
        }
        let literal = |data: &Data| match data {
            Data::Bool(value) => Cow::from(if *value { "true" } else { "false" }),
            Data::Number(number) => number.to_string().into(),
            _ => "null".into(),
        };
        self.out.push_str(&literal(if edit == Edit::Add { after } else { before }));
        if edit == Edit::Change {
            self.arrow();
            self.out.push_str(&literal(after));
        }
        self.becomes_null(edit, style);
        self.forces(forces);
    }

    fn bracketed(
        &mut self,
        pair: &str,
        diff: &Diff,
        forces: bool,
        depth: usize,
        style: Style,
        body: impl FnOnce(&mut Self),
    ) {
        if diff.is_empty() {
            self.out.push_str(pair);
            self.becomes_null(diff.edit, style);
            return self.forces(diff.forces_replacement || style.forces_replacement);
        }
        self.out.push_str(&pair[..1]);
        self.forces(forces);
        self.out.push('\n');
        body(self);
        self.line(depth, Edit::Keep);
        self.out.push_str(&pair[1..]);
        self.becomes_null(diff.edit, style);
    }

    pub(super) fn assignment(&mut self, name: &str, width: usize, diff: &Diff, depth: usize, style: Style) {
        self.sensitivity_warning(diff, depth);
        self.line(depth, diff.edit);
        self.out.push_str(name);
        self.out.extend(std::iter::repeat_n(' ', width.saturating_sub(name.chars().count())));
        self.out.push_str(" = ");
        self.diff(diff, depth, style);
    }

    fn attributes(&mut self, attributes: &[(&str, Diff)], depth: usize, style: Style) {
        let names: Vec<Cow<str>> = attributes
            .iter()
            .map(|(name, _)| if is_identifier(name) { (*name).into() } else { quoted(name).into() })
            .collect();
        let width = names.iter().map(|name| name.len()).max().unwrap_or(0);
        let mut hidden = 0;
        for (name, (_, diff)) in names.iter().zip(attributes) {
            let style = if IDENTIFYING.contains(&&**name) { style.showing_all() } else { style };
            if style.hides(diff) {
                hidden += 1;
                continue;
            }
            self.assignment(name, width, diff, depth, style);
            self.out.push('\n');
        }
        self.hidden(hidden, "attribute", depth);
    }

    fn map(&mut self, elements: &[(&str, Diff)], nested: bool, depth: usize, style: Style) {
        let keys: Vec<String> = elements.iter().map(|(key, _)| quoted(key)).collect();
        let width = if nested { 0 } else { keys.iter().map(String::len).max().unwrap_or(0) };
        for (key, (_, diff)) in keys.iter().zip(elements).filter(|(_, (_, diff))| !style.hides(diff)) {
            self.assignment(key, width, diff, depth, style);
            self.out.push_str(if nested { ",\n" } else { "\n" });
        }
        self.hidden(elements.iter().filter(|(_, diff)| style.hides(diff)).count(), "element", depth);
    }

    /// With `context`, the unchanged element on either side of a change is shown too.
    fn sequence(&mut self, elements: &[Diff], context: bool, depth: usize, style: Style) {
        let changed =
            |at: Option<usize>| at.and_then(|at| elements.get(at)).is_some_and(|diff| diff.edit != Edit::Keep);
        let mut hidden = 0;
        for (at, diff) in elements.iter().enumerate() {
            if style.hides(diff) && !(context && (changed(at.checked_sub(1)) || changed(Some(at + 1)))) {
                hidden += 1;
                continue;
            }
            if context {
                self.hidden(std::mem::take(&mut hidden), "element", depth);
            }
            self.sensitivity_warning(diff, depth);
            self.line(depth, diff.edit);
            self.diff(diff, depth, if diff.edit == Edit::Keep { style.showing_all() } else { style });
            self.out.push_str(",\n");
        }
        self.hidden(hidden, "element", depth);
    }

    fn blocks(&mut self, blocks: &[NestedBlock], after_attributes: bool, depth: usize, style: Style) {
        let mut previous = None;
        for NestedBlock { name, label, diff } in blocks.iter().filter(|block| !style.hides(&block.diff)) {
            if after_attributes && previous != Some(name) {
                self.out.push('\n');
            }
            previous = Some(name);
            self.sensitivity_warning(diff, depth);
            self.line(depth, diff.edit);
            put!(self.out, "{name} ");
            if let Some(label) = label {
                put!(self.out, "{} ", quoted(label));
            }
            self.diff(diff, depth, style);
            self.out.push('\n');
        }
        let hidden = blocks.iter().filter(|block| style.hides(&block.diff)).count();
        if hidden > 0 {
            self.out.push('\n');
        }
        self.hidden(hidden, "block", depth);
    }

    fn sensitivity_warning(&mut self, diff: &Diff, depth: usize) {
        let Shape::Sensitive { inner: inner @ (Edit::Keep | Edit::Change), was_sensitive, is_sensitive, is_block } =
            diff.shape
        else {
            return;
        };
        if was_sensitive == is_sensitive {
            return;
        }
        let indent = "    ".repeat(depth);
        let warning = self.palette.paint(Ink::Yellow, "Warning");
        let noun = if is_block { "block" } else { "attribute value" };
        let (first, second) = if was_sensitive {
            ("will no longer be marked as sensitive", "after applying this change.")
        } else {
            ("will be marked as sensitive and will not", "display in UI output after applying this change.")
        };
        let unchanged = if inner == Edit::Keep { " The value is unchanged." } else { "" };
        put!(self.out, "{indent}  # {warning}: this {noun} {first}\n{indent}  # {second}{unchanged}\n");
    }

    fn hidden(&mut self, count: usize, noun: &str, depth: usize) {
        if count > 0 {
            self.line(depth, Edit::Keep);
            let note = format_args!("# ({count} unchanged {noun}{} hidden)", if count == 1 { "" } else { "s" });
            put!(self.out, "{}\n", self.palette.paint(Ink::Grey, note));
        }
    }

    /// Starts a line.
    pub fn line(&mut self, depth: usize, edit: Edit) {
        (0..depth).for_each(|_| self.out.push_str("    "));
        match edit {
            _ if !self.symbols => {}
            Edit::Keep => self.out.push_str("    "),
            Edit::Add => put!(self.out, "  {} ", self.palette.paint(Ink::Green, '+')),
            Edit::Change => put!(self.out, "  {} ", self.palette.paint(Ink::Yellow, '~')),
            Edit::Remove => put!(self.out, "  {} ", self.palette.paint(Ink::Red, '-')),
        }
    }

    pub(super) fn arrow(&mut self) {
        put!(self.out, " {} ", self.palette.paint(Ink::Yellow, "->"));
    }

    pub(super) fn becomes_null(&mut self, edit: Edit, style: Style) {
        if edit == Edit::Remove && !style.bare_removal {
            put!(self.out, " {}", self.palette.paint(Ink::Grey, "-> null"));
        }
    }

    pub(super) fn forces(&mut self, forces_replacement: bool) {
        if forces_replacement {
            put!(self.out, " {}", self.palette.paint(Ink::Red, "# forces replacement"));
        }
    }
}

impl Diff<'_> {
    fn is_empty(&self) -> bool {
        match &self.shape {
            Shape::Object { attributes: entries, .. } | Shape::Map { elements: entries, .. } => entries.is_empty(),
            Shape::List { elements, .. } | Shape::Set { elements, .. } => elements.is_empty(),
            Shape::Block { attributes, blocks } => attributes.is_empty() && blocks.is_empty(),
            _ => false,
        }
    }
}

fn quoted(text: &str) -> String {
    let mut quoted = String::new();
    go_quote(text, &mut quoted);
    quoted
}
