//! Tab completion in the console: the root module's names, functions, and the attributes of what has been typed.

use rustyline::completion::Completer;
use terrane_config::Module;
use terrane_engine::RootScope;

pub struct Completion<'a> {
    names: Vec<String>,
    values: &'a RootScope<'a>,
}

impl<'a> Completion<'a> {
    pub fn new(root: &Module, values: &'a RootScope<'a>) -> Self {
        let fixed = ["path.cwd", "path.module", "path.root", "terraform.workspace", "exit", "help"];
        let names = (fixed.into_iter().map(String::from))
            .chain(root.variables.keys().map(|name| format!("var.{name}")))
            .chain(root.locals.keys().map(|name| format!("local.{name}")))
            .chain(root.calls.keys().map(|name| format!("module.{name}")))
            .chain(root.resources.keys().map(ToString::to_string))
            .chain(terrane_eval::functions::names().map(|name| format!("{name}(")));
        Self { names: names.collect(), values }
    }

    /// The word with each attribute that may follow its last dot. The keys of a marked map are secret too.
    fn attributes(&self, word: &str) -> Option<Vec<String>> {
        let (base, _) = word.rsplit_once('.')?;
        let (value, _) = super::evaluate(self.values, base).ok().filter(|(value, _)| value.marks().is_empty())?;
        let entries = if value.is_unknown() { Default::default() } else { value.as_entries()? };
        let names = entries.keys().iter();
        let declared = value.ty().as_object().into_iter().flat_map(|object| object.attributes().keys());
        let names = names.chain(declared).filter(|name| terrane_base::is_identifier(name));
        Some(names.map(|name| format!("{base}.{name}")).collect())
    }
}

impl Completer for Completion<'_> {
    type Candidate = String;

    fn complete(&self, line: &str, at: usize, _: &rustyline::Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let start = word_start(&line[..at]);
        let word = &line[start..at];
        let mut found = self.attributes(word).unwrap_or_default();
        found.extend(self.names.iter().cloned());
        found.retain(|name| name.starts_with(word));
        found.sort();
        found.dedup();
        Ok((start, found))
    }
}

/// Where the reference that ends the text begins. Closed brackets are part of it, as in `a.b["k"].c`.
fn word_start(text: &str) -> usize {
    let mut depth = 0;
    let outside = text.char_indices().rev().find(|&(_, c)| {
        match c {
            ']' => depth += 1,
            '[' if depth > 0 => depth -= 1,
            _ => return depth == 0 && !c.is_alphanumeric() && !"_-.:".contains(c),
        }
        false
    });
    outside.map_or(0, |(at, c)| at + c.len_utf8())
}

impl rustyline::hint::Hinter for Completion<'_> {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Completion<'_> {}

impl rustyline::validate::Validator for Completion<'_> {}

impl rustyline::Helper for Completion<'_> {}

#[cfg(test)]
mod tests {
    #[test]
    fn a_word_takes_in_its_closed_brackets() {
        for (text, word) in [("upper(var.na", "var.na"), ("[1, a.b[\"k y\"].i", "a.b[\"k y\"].i"), ("“x", "x")] {
            assert_eq!(&text[super::word_start(text)..], word);
        }
    }
}
