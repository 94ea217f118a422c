//! The canonical layout of a file, byte for byte as the peers' `fmt` gives it. Only the spaces within lines change,
//! apart from a few outdated forms that are rewritten; lines are never joined or split.
//!
//! The file is parsed, and one with errors is refused. `modernise` then edits the text, as from `a = "${b}"` to
//! `a = b`. `layout` lexes the result, and decides the number of spaces before each token. A line's indent comes from
//! the brackets that are open, and a gap from the tokens beside it. Last, neighbouring lines get their `=` in one
//! column, and their comments in another. The text of each token is copied as it is, so strings, heredocs and comments
//! do not change.

mod layout;
mod modernise;

use std::sync::Arc;

use terrane_base::{Diagnostics, SourceFile};

use crate::parse_native;

/// The formatted text of a file in the native syntax, or its syntax errors.
pub fn format(file: &Arc<SourceFile>) -> Result<String, Diagnostics> {
    let mut errors = Diagnostics::new();
    let body = parse_native(file, &mut errors);
    if errors.has_errors() {
        return Err(errors);
    }
    Ok(layout::lay_out(&modernise::rewrite(file.text(), &body)))
}
