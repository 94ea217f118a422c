//! Placing a provider's diagnostics in the configuration, and keeping secrets out of them.

use std::fmt::Display;

use terrane_base::{Diagnostics, Span};
use terrane_eval::Secrets;
use terrane_provider::{Block, Reply, rules};
use terrane_syntax::Body;
use terrane_value::{Path, Value};

use crate::decode::span_of;

/// The block that a provider call was about.
pub(super) struct Source<'a> {
    pub body: Option<&'a Body>,
    pub schema: &'a Block,
    pub span: Option<&'a Span>,
    pub about: &'a dyn Display,
    /// What the provider was sent, with its marks.
    pub values: [&'a Value; 2],
}

impl Source<'_> {
    pub fn span_of(&self, path: &Path) -> Option<Span> {
        let within = self.body.filter(|_| !path.is_empty()).and_then(|body| span_of(body, self.schema, path));
        within.or_else(|| self.span.cloned())
    }

    /// The reply's value, unless it has errors and nothing else.
    pub fn report<T>(&self, reply: Reply<T>, diagnostics: &mut Diagnostics) -> Option<T> {
        reply.report(|found| {
            let mut diagnostic = found.diagnostic.or_at(self.span_of(&found.path).as_ref()).about(self.about);
            // Providers repeat the values that they reject.
            let secrets = self.secrets();
            diagnostic.summary = secrets.hide(&diagnostic.summary).into_owned();
            diagnostic.detail = secrets.hide(&diagnostic.detail).into_owned();
            diagnostics.push(diagnostic);
        })
    }

    /// Every secret that the provider was sent, including those too ordinary to be hidden everywhere.
    fn secrets(&self) -> Secrets {
        let secrets = Secrets::default();
        for value in self.values {
            let marked = rules::mark_sensitive(self.schema, value);
            let marked_paths = marked.marked_paths().into_iter().map(|(path, _)| path);
            for path in marked_paths.chain(rules::write_only_paths(self.schema, value)) {
                marked.at(&path).into_iter().for_each(|secret| secrets.learn_all(secret));
            }
        }
        secrets
    }
}
