//! Plain `fix`: the one-line repairs that `check` offers.
//!
//! It checks, makes the repairs that do not overlap, and checks the result, until none is left. One plan proves them
//! all.

use std::sync::Arc;

use terrane_base::{Diagnostics, Severity};
use terrane_engine::Engine;

use super::{Proposal, Workbench};
use crate::check::{Finding, check};
use crate::rewrite::{Edits, Rewrite};

/// One repair may lie inside another, or bring a further fault to light.
const PASSES: usize = 8;

pub fn repairs(bench: &Workbench<'_>) -> Result<Proposal, Diagnostics> {
    let mut engine = bench.engine.clone();
    let mut rewrite = Rewrite::default();
    let mut notes = Diagnostics::new();
    for _ in 0..PASSES {
        let report = check(&engine, &bench.options.variables);
        let mut edits = Edits::default();
        let mut mended = Vec::new();
        notes = Diagnostics::new();
        for finding in &report.findings {
            let Some(repair) = &finding.repair else {
                notes.push(not_repaired(finding));
                continue;
            };
            match Edits::check_editable(&engine.config, &repair.span) {
                Ok(()) => mended.push(repair),
                Err(mut refusal) => {
                    refusal.severity = Severity::Warning;
                    notes.push(refusal);
                }
            }
        }
        // In order of place, so a repair can overlap only the one before it.
        mended.sort_by_key(|it| &it.span);
        mended.dedup_by(|next, last| {
            next.span.file().name() == last.span.file().name() && next.span.range().start < last.span.range().end
        });
        mended.iter().for_each(|it| edits.replace(&it.span, &it.replacement));
        if mended.is_empty() && rewrite.is_empty() && report.diagnostics.has_errors() {
            return Err(report.diagnostics);
        }
        if mended.is_empty() {
            break;
        }
        rewrite = rewrite.then(edits.finish(&engine.config)?);
        engine = Engine { config: Arc::new(rewrite.load(&bench.engine.config)?), ..engine };
    }
    let proposal = if rewrite.is_empty() { Proposal::default() } else { bench.prove(bench.trial(rewrite)?)? };
    notes.extend(proposal.notes);
    Ok(Proposal { notes, ..proposal })
}

/// A finding with no one-line repair. Its help names the fix for it, if there is one.
fn not_repaired(finding: &Finding) -> terrane_base::Diagnostic {
    let mut note = finding.diagnostic.clone();
    note.severity = Severity::Warning;
    note.summary += " (not repaired)";
    note
}
