//! `unguarded-index`: `[0]` on a block whose count may be zero, where nothing sees to it that it is not.
//!
//! Each use becomes two formulas: the conditions under which it is evaluated, and those under which the block has no
//! instance. It is reported only if both can hold, the user decides every condition in them, and no two different
//! conditions share a source, since one of those might imply the other.

use std::collections::BTreeMap;

use terrane_analysis::ModuleView;
use terrane_syntax::{Expr, ExprKind, StepKind};

use super::logic::{AtomId, Formula, Logic, sources};
use super::sites::{Guard, Site, sites};
use super::{Finding, Repair, Rule};
use crate::names::bare;

pub(super) fn findings<'w, 'a: 'w>(views: impl Iterator<Item = ModuleView<'a>>) -> Vec<Finding> {
    let mut by_directory = BTreeMap::new();
    let mut found = Vec::new();
    for at in views {
        // A site is reported for the first call of its module in which it can fail.
        let unreported = by_directory.entry(&at.module().dir).or_insert_with(|| sites(at.module()));
        for site in unreported.extract_if(.., |site| can_fail(at, site)) {
            found.push(finding(at, &site));
        }
    }
    found
}

fn can_fail(at: ModuleView<'_>, site: &Site) -> bool {
    let mut logic = Logic::default();
    let is_absent = logic.guard(at, &Guard::Positive(site.count.clone())).negated();
    let deciding = is_absent.atoms();
    if matches!(is_absent, Formula::Constant(false)) {
        return false;
    }
    if deciding.iter().any(|&atom| logic.is_quantity(atom)) && !is_optional(&logic, &is_absent) {
        return false;
    }
    let block = format!("{}{}", at.path().prefix(), site.reference.span_through(site.named).text());
    if sources(at, &site.guards.iter().map(Guard::expr).collect::<Vec<_>>()).names.contains(&block) {
        return false;
    }

    let mut is_reached = Formula::Constant(true);
    for guard in &site.guards {
        is_reached = is_reached.and(logic.guard(at, guard));
    }
    for (caller, call) in std::iter::successors(at.caller(), |(caller, _)| caller.caller()) {
        if let Some(guard) = Guard::of(&call.repetition) {
            is_reached = is_reached.and(logic.guard(caller, &guard));
        }
    }
    let guarding = is_reached.atoms();
    let is_doubtful = |&atom: &AtomId| !logic.sources_of(atom).is_up_to_user || logic.sources_of(atom).uses_iterator;
    let are_related = |a, b| a != b && !logic.sources_of(a).names.is_disjoint(&logic.sources_of(b).names);
    // Beside a shared condition, one of its own may imply the rest in ways that only its author knows.
    let shares_condition = !guarding.is_disjoint(&deciding) && !guarding.is_subset(&deciding);
    !deciding.union(&guarding).any(is_doubtful)
        && !guarding.iter().any(|&a| deciding.iter().any(|&b| are_related(a, b)))
        && !shares_condition
        && is_reached.and(is_absent).can_hold()
}

/// Whether the block can be absent though every number or length that decides it is above zero.
fn is_optional(logic: &Logic, is_absent: &Formula) -> bool {
    let quantities = is_absent.atoms().into_iter().filter(|&atom| logic.is_quantity(atom));
    quantities.fold(is_absent.clone(), |all, atom| all.and(Formula::Atom(atom))).can_hold()
}

fn is_at_most_one(count: &Expr) -> bool {
    match bare(count).kind() {
        ExprKind::Conditional(it) => is_at_most_one(&it.then) && is_at_most_one(&it.otherwise),
        kind => matches!(kind, ExprKind::Integer(0 | 1)),
    }
}

fn finding(at: ModuleView<'_>, Site { reference, named, count, .. }: &Site) -> Finding {
    let span = reference.span();
    let block = reference.span_through(*named);
    let rest = &span.text()[reference.span_through(named + 1).text().len()..];
    let has_splat = reference.steps.iter().any(|step| matches!(step.kind, StepKind::Splat { .. }));
    let is_repairable = is_at_most_one(count) && !has_splat && !span.file().name().ends_with(".json");
    let repair = if is_repairable {
        Some(Repair { span: span.clone(), replacement: format!("one({}[*]{rest})", block.text()) })
    } else {
        None
    };
    let help = match &repair {
        Some(repair) => format!("For null when there is none, write: {}", repair.replacement),
        None => format!("For null when there is none, write: try({}, null)", span.text()),
    };
    let diagnostic = Rule::UnguardedIndex
        .diagnostic("Index into a block that may have no instance")
        .detail(format!(
            "The count of {}{} ({}) may be zero, and then `[0]` makes the plan fail.",
            at.path().prefix(),
            block.text(),
            count.span()
        ))
        .at(&span)
        .help(help);
    Finding { repair, ..Finding::new(Rule::UnguardedIndex, diagnostic) }
}
