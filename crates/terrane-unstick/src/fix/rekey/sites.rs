//! The expressions of a module that may refer to the blocks being re-keyed.

use std::sync::Arc;

use terrane_base::{Diagnostic, SourceFile, Span};
use terrane_config::Config;
use terrane_syntax::{Attribute, Block, Expr, ExprKind, StepKind, Traversal};

use crate::fix::subject::{Subject, arguments};
use crate::names;
use crate::rewrite::{Edits, top_level};

/// One argument of a top-level block, at any depth.
pub(super) struct Site<'b> {
    pub block: &'b Block,
    /// Whether that block is one of those being re-keyed.
    pub is_inside: bool,
    pub role: Role,
    pub argument: &'b Attribute,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Value,
    /// The block's own `count` or `for_each`.
    Repetition,
    /// `depends_on` and `replace_triggered_by`, which take addresses and no other expression.
    DependsOn,
    Trigger,
}

/// Visits every site. A JSON file that names one of the subjects cannot be rewritten, and is refused.
pub(super) fn each_site(
    config: &Config,
    subjects: &[Subject<'_>],
    mut visit: impl FnMut(Site<'_>),
) -> Result<(), Diagnostic> {
    for file in &subjects[0].module.files {
        if file.name().ends_with(".json") {
            refuse_if_named(config, subjects, file)?;
        }
        // `moved` blocks tell of the past, and the new ones go on from where they end.
        for block in top_level(file).iter().filter(|it| !matches!(&*it.kind, "moved" | "removed" | "terraform")) {
            let is_inside = subjects.iter().any(|it| *it.extent == block.span());
            for (kind, argument) in arguments("", &block.body) {
                let role = match (kind, &*argument.name) {
                    ("", "to") if &*block.kind == "import" && argument.value.as_traversal().is_some() => continue,
                    _ if &*block.kind == "locals" => Role::Value,
                    ("", "count" | "for_each") => Role::Repetition,
                    ("" | "data", "depends_on") => Role::DependsOn,
                    ("lifecycle", "replace_triggered_by") => Role::Trigger,
                    _ => Role::Value,
                };
                visit(Site { block, is_inside, role, argument });
            }
        }
    }
    Ok(())
}

fn refuse_if_named(config: &Config, subjects: &[Subject<'_>], file: &Arc<SourceFile>) -> Result<(), Diagnostic> {
    for name in subjects.iter().map(Subject::name) {
        let goes_on =
            |at: usize| file.text()[at + name.len()..].starts_with(|c: char| c.is_alphanumeric() || "_-".contains(c));
        if let Some((at, _)) = file.text().match_indices(&name).find(|(at, _)| !goes_on(*at)) {
            Edits::check_editable(config, &Span::new(file, at..at + name.len()))?;
        }
    }
    Ok(())
}

/// If the reference is to one of the subjects, how many of its steps name it.
pub(super) fn naming_steps(subjects: &[Subject<'_>], reference: &Traversal) -> Option<usize> {
    let named = names::block(subjects[0].module, reference)?;
    let is_subject = subjects.iter().any(|it| std::ptr::eq(it.repetition, named.repetition));
    if is_subject { Some(named.steps) } else { None }
}

/// Whether the expression is one of the subjects as a whole.
pub(super) fn is_whole(subjects: &[Subject<'_>], expr: &Expr) -> bool {
    names::reference(expr).is_some_and(|it| naming_steps(subjects, it) == Some(it.steps.len()))
}

/// The text of an expression, in parentheses unless an index or attribute can follow it as it is.
pub(super) fn operand(expr: &Expr) -> String {
    let has_splat = |steps: &[terrane_syntax::Step]| steps.iter().any(|it| matches!(it.kind, StepKind::Splat { .. }));
    let is_tight = match expr.kind() {
        ExprKind::Reference(it) => !has_splat(&it.steps),
        ExprKind::Access(_, steps) => !has_splat(steps),
        kind => !matches!(kind, ExprKind::Unary(..) | ExprKind::Binary(..) | ExprKind::Conditional(_)),
    };
    if is_tight { expr.span().text().to_owned() } else { format!("({})", expr.span().text()) }
}

/// A name for a loop's variable that hides none in the text.
pub(super) fn fresh_name(wanted: &str, text: &str) -> String {
    let is_word = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    let is_used = |name: &str| text.split(|c| !is_word(c)).any(|word| word.split('.').next() == Some(name));
    let numbered = (2..).map(|number| format!("{wanted}{number}"));
    std::iter::once(wanted.to_owned()).chain(numbered).find(|name| !is_used(name)).unwrap_or_default()
}
