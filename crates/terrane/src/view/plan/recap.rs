//! The short list of destroys and replacements that follows a long plan.

use terrane_base::plural;
use terrane_engine::Change;

use super::change::symbol;
use crate::view::style::{Ink, Palette, inert_line, put};

/// Above this many, the instances of one resource share a line.
const LISTED: usize = 5;

pub fn write(out: &mut String, changes: &[&Change], palette: Palette) {
    let destroyed: Vec<&Change> = changes.iter().copied().filter(|change| change.destroys_now()).collect();
    if destroyed.is_empty() {
        return;
    }
    put!(
        out,
        "\n{}\n",
        palette.paint(Ink::BoldRed, format_args!("This plan destroys {}:", plural(destroyed.len(), "object")))
    );
    let alike = |a: &&Change, b: &&Change| {
        let (x, y) = (&a.addr.instance, &b.addr.instance);
        a.action == b.action && x.resource == y.resource && x.module == y.module
    };
    for group in destroyed.chunk_by(alike) {
        let mut line = |change: &Change, name: String| {
            put!(out, "{} {}{}\n", symbol(change.action, palette), inert_line(&name), forced_by(change));
        };
        match group {
            [first, .., last] if group.len() > LISTED => {
                line(first, format!("{} to {}, {} instances", first.addr, last.addr.instance.key, group.len()));
            }
            _ => group.iter().for_each(|change| line(change, change.addr.to_string())),
        }
    }
}

pub fn forced_by(change: &Change) -> String {
    let names = terrane_value::arguments_of(&change.replace_paths);
    if names.is_empty() { String::new() } else { format!(" (forced by {})", names.join(", ")) }
}
