//! The lines of a file that a diagnostic quotes. The renderer goes through all the text that it is given, so a whole file
//! for each of its thousands of findings would cost the square of its length.

use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::Arc;

use annotate_snippets::{Annotation, AnnotationKind, Snippet};
use terrane_base::{SourceFile, Span};

use super::excerpt::Excerpt;
use crate::view::style::inert_line;

/// Places that are more lines apart than this are quoted separately.
const WIDEST_GAP: usize = 100;

pub struct Passage<'d> {
    file: Arc<SourceFile>,
    excerpt: Rc<Excerpt>,
    lines: RangeInclusive<usize>,
    places: Vec<Place<'d>>,
}

pub struct Place<'d> {
    pub kind: AnnotationKind,
    pub span: &'d Span,
    pub message: Option<String>,
}

impl<'d> Passage<'d> {
    pub fn new(excerpt: Rc<Excerpt>, place: Place<'d>) -> Self {
        let span = place.span;
        Self { file: span.file().clone(), excerpt, lines: span.line()..=span.end().line, places: vec![place] }
    }

    pub fn is_near(&self, span: &Span) -> bool {
        Arc::ptr_eq(&self.file, span.file())
            && span.line() <= self.lines.end() + WIDEST_GAP
            && *self.lines.start() <= span.end().line + WIDEST_GAP
    }

    pub fn add(&mut self, place: Place<'d>) {
        self.lines = place.span.line().min(*self.lines.start())..=place.span.end().line.max(*self.lines.end());
        self.places.push(place);
    }

    pub fn into_snippet(self) -> Snippet<'d, Annotation<'d>> {
        // A place at the very end of a file is shown on the line before it.
        let first = self.lines.start().saturating_sub(1).max(1);
        let start_of = |line| self.file.line_range(line).map_or(self.file.text().len(), |range| range.start);
        let start = start_of(first);
        let text = self.excerpt.text.get(start..start_of(self.lines.end() + 2)).unwrap_or_default();
        let annotations = self.places.into_iter().map(|Place { kind, span, message }| {
            kind.span(span.start().byte - start..span.end().byte - start).label(message)
        });
        let path = inert_line(self.file.name()).to_string();
        Snippet::source(text.to_owned()).line_start(first).path(path).annotations(annotations)
    }
}
