//! `# terrane:ignore RULE` comments.

use std::collections::BTreeMap;

use terrane_base::{Code, Diagnostic, Span};
use terrane_config::Config;

use super::{Finding, Rule};

/// The rules that a comment on the line names. What follows ` -- ` is the writer's reason.
fn named_in(line: &str) -> Option<impl Iterator<Item = &str>> {
    let (before, rules) = line.split_once("terrane:ignore")?;
    let rules = rules.split(" --").next().unwrap_or_default();
    let before = before.trim_end();
    if !before.ends_with('#') && !before.ends_with("//") {
        return None;
    }
    Some(rules.split([',', ' ', '\t']).filter(|name| !name.is_empty()))
}

/// A comment counts on, or in the comments just above, any line that the finding shows. So a caller can accept a
/// finding in a module that it cannot edit. Nothing is checked while there is a cycle, so a cycle cannot be silenced.
pub(super) fn silences(finding: &Finding) -> bool {
    let labels = finding.diagnostic.labels.iter().map(|label| &label.span);
    let hops = finding.chain.hops.iter().filter_map(|hop| hop.span.as_ref());
    finding.rule != Rule::Cycle
        && finding.diagnostic.span.iter().chain(labels).chain(hops).any(|span| is_ignored(span, finding.rule))
}

fn is_ignored(span: &Span, rule: Rule) -> bool {
    let file = span.file();
    let line = |number| {
        file.line_range(number).map_or("", |range| file.text()[range].trim_start_matches('\u{feff}').trim_start())
    };
    let above = (1..span.line()).rev().map(line).take_while(|line| line.starts_with('#') || line.starts_with("//"));
    above.chain([line(span.line())]).filter_map(named_in).flatten().any(|name| name == rule.name())
}

/// A comment with a mistyped rule silences nothing, which its writer should hear.
pub(super) fn mistakes(config: &Config) -> Vec<Diagnostic> {
    let files: BTreeMap<_, _> =
        config.modules().values().flat_map(|module| &module.files).map(|file| (file.name(), file)).collect();
    let names = Rule::ALL.map(Rule::name);
    let mut found = Vec::new();
    for file in files.into_values() {
        for (at, _) in file.text().match_indices("terrane:ignore") {
            let Some(range) = file.line_range(file.position(at).line) else { continue };
            let Some(mut given) = named_in(&file.text()[range.clone()]).map(Iterator::peekable) else { continue };
            let names_none = given.peek().is_none();
            let (name, detail) = match given.find(|name| !names.contains(name)) {
                Some(name) => (name, format!("There is no rule named \"{name}\".")),
                None if names_none => ("", "This comment names no rule.".to_owned()),
                None => continue,
            };
            let warning = Diagnostic::warning(Code::UnknownRule, "Unknown rule in an ignore comment")
                .detail(detail)
                .at(&Span::new(file, at..range.end))
                .suggest(name, names);
            found.push(warning.help(format!("The rules are {}. A reason goes after ` -- `.", names.join(", "))));
        }
    }
    found
}
