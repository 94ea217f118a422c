//! Writes strings: quoted, as a heredoc compared line by line, or as JSON compared value by value.

use serde_json::Value as Json;
use terrane_value::go_quote;

use super::compare::{Guide, Pair};
use super::node::Node;
use super::print::{Printer, Style};
use super::{Edit, align};
use crate::view::style::{Ink, put, spelt_out};

enum Form<'a> {
    Null,
    Line(&'a str),
    Lines(&'a str),
    Json(Json),
}

impl<'a> Form<'a> {
    fn of(text: Option<&'a str>) -> Self {
        let Some(text) = text else { return Self::Null };
        if text.starts_with(['{', '['])
            && let Ok(json) = serde_json::from_str(text)
        {
            return Self::Json(json);
        }
        if text.contains('\n') { Self::Lines(text.trim()) } else { Self::Line(text) }
    }

    fn lines(&self) -> Vec<&'a str> {
        if let Self::Line(text) | Self::Lines(text) = self { text.split('\n').collect() } else { Vec::new() }
    }
}

impl Printer<'_> {
    pub(super) fn string(
        &mut self,
        edit: Edit,
        before: Option<&str>,
        after: Option<&str>,
        forces: bool,
        depth: usize,
        style: Style,
    ) {
        if edit != Edit::Change {
            return self.one_string(edit, &Form::of(before.or(after)), forces, depth, style);
        }
        match (Form::of(before), Form::of(after)) {
            (Form::Json(before), Form::Json(after)) => {
                self.json(edit, Some(&before), Some(&after), forces, depth, style)
            }
            (before @ Form::Lines(_), after @ (Form::Line(_) | Form::Lines(_)))
            | (before @ Form::Line(_), after @ Form::Lines(_)) => {
                let (before, after) = (before.lines(), after.lines());
                let lines = align::in_order(&before, &after, |_| false).into_iter().filter_map(|pair| {
                    match (pair.from, pair.to) {
                        (Some(from), Some(_)) => Some((Edit::Keep, before[from])),
                        (Some(from), None) => Some((Edit::Remove, before[from])),
                        (None, to) => Some((Edit::Add, after[to?])),
                    }
                });
                self.heredoc(lines, forces, depth);
            }
            (before, after) => {
                self.one_string(Edit::Remove, &before, false, depth, Style { bare_removal: true, ..style });
                self.arrow();
                self.one_string(Edit::Add, &after, forces, depth, style);
            }
        }
    }

    fn one_string(&mut self, edit: Edit, form: &Form, forces: bool, depth: usize, style: Style) {
        match form {
            Form::Json(json) => {
                let before = if edit == Edit::Add { None } else { Some(json) };
                let after = if edit == Edit::Remove { None } else { Some(json) };
                return self.json(edit, before, after, forces, depth, style);
            }
            Form::Lines(_) => {
                self.heredoc(form.lines().into_iter().map(|line| (Edit::Keep, line)), forces, depth);
                return self.becomes_null(edit, style);
            }
            Form::Line(text) => go_quote(text, self.out),
            Form::Null => self.out.push_str("null"),
        }
        self.becomes_null(edit, style);
        self.forces(forces);
    }

    fn heredoc<'a>(&mut self, lines: impl Iterator<Item = (Edit, &'a str)>, forces: bool, depth: usize) {
        self.out.push_str("<<-EOT");
        self.forces(forces);
        self.out.push('\n');
        for (edit, line) in lines {
            self.line(depth + 1, edit);
            // The peers print the first half of a CRLF, which shows as nothing.
            let (text, end) = line.strip_suffix('\r').map_or((line, "\n"), |text| (text, "\r\n"));
            put!(self.out, "{}{end}", spelt_out(text));
        }
        self.line(depth, Edit::Keep);
        self.out.push_str("EOT");
    }

    fn json(
        &mut self,
        edit: Edit,
        before: Option<&Json>,
        after: Option<&Json>,
        forces: bool,
        depth: usize,
        style: Style,
    ) {
        let (before, after) = (before.map(Node::of_json), after.map(Node::of_json));
        let diff = Pair::new(before.as_ref(), after.as_ref()).diff(Guide::Untyped);
        let only_spacing = edit == Edit::Change && diff.edit == Edit::Keep;
        let mut body = String::new();
        let inner =
            Style { show_unchanged: style.show_unchanged || only_spacing, bare_removal: true, ..Style::default() };
        Printer { out: &mut body, ..*self }.diff(&diff, depth + 1, inner);

        let note = match (only_spacing, forces) {
            (true, true) => format!(" {}", self.palette.paint(Ink::Red, "# whitespace changes force replacement")),
            (true, false) => " # whitespace changes".to_owned(),
            (false, _) => String::new(),
        };
        if !body.contains('\n') {
            put!(self.out, "jsonencode({body}){note}");
            return self.forces(forces && !only_spacing);
        }
        put!(self.out, "jsonencode({note}\n");
        self.line(depth + 1, if diff.edit == Edit::Change { Edit::Change } else { Edit::Keep });
        self.out.push_str(&body);
        self.forces(forces && !only_spacing);
        self.out.push('\n');
        self.line(depth, Edit::Keep);
        self.out.push(')');
        self.becomes_null(edit, style);
    }
}
