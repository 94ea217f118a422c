//! What a plan has had to take on trust, and what it says about that.

use std::collections::{BTreeMap, BTreeSet};

use terrane_base::{Code, Diagnostic, listing};
use terrane_value::{AwaitedFile, FileNeed, Origin, Origins};

use crate::planning::planner::Planner;
use crate::planning::sharing;
use crate::walk::Keys;
use crate::{Action, NotFound, Plan, Provisional};

pub(super) fn note(planner: &Planner<'_>, plan: &mut Plan) {
    if planner.walk.may_wait() {
        note_provisional(planner, plan);
    }
    if planner.walk.files.is_any_awaited() {
        note_files(planner, plan);
    }
    note_not_found(planner, plan);
    warn_of_waiting_moves(planner);
}

fn note_provisional(Planner { walk, blocks, continuation, .. }: &Planner<'_>, plan: &mut Plan) {
    let mut candidates = Vec::new();
    for resource in walk.graph.resources().filter(|resource| resource.is_managed()) {
        let Some(block) = blocks.get(resource.node).filter(|block| block.is_changing) else { continue };
        if walk.providers.has_unknown_settings(resource.provider) {
            candidates.push((resource, Provisional::Settings));
        } else if block.is_provisional {
            candidates.push((resource, Provisional::Arguments));
        }
    }
    if candidates.is_empty() {
        return;
    }
    let inseparable = sharing::inseparable(walk, blocks, continuation);
    candidates.retain(|(resource, _)| !inseparable[resource.node]);
    plan.round.provisional =
        candidates.into_iter().map(|(resource, unknown)| (resource.addr.clone(), unknown)).collect();
}

/// Warns of each call that has left an unknown behind. One in a branch that is not taken has left none.
fn note_files(Planner { walk, blocks, .. }: &Planner<'_>, plan: &mut Plan) {
    let mut all: Vec<Origins> = blocks.all().flat_map(|block| block.origins.iter().cloned()).collect();
    for keys in blocks.all().flat_map(|block| &block.keys.0) {
        if let Keys::Unknown(origins) = keys {
            all.push(origins.clone());
        }
    }
    for (node, it) in walk.graph.nodes.iter_enumerated().filter(|&(node, _)| walk.graph.resource(node).is_none()) {
        all.extend(walk.each_frame(it.module).filter_map(|(frame, _)| Some(walk.value(node, frame)?.origins())));
    }
    let mut files = BTreeMap::<_, Vec<&AwaitedFile>>::new();
    for origin in all.iter().flat_map(|origins| origins.iter()) {
        if let Origin::File(file) = origin {
            files.entry(&file.span).or_default().push(file);
        }
    }
    // Whoever asks whether a file exists is taken to read it only if it does.
    let asking = files.values().flatten().filter(|file| file.need == FileNeed::Asks);
    let asked_for: BTreeSet<_> = asking.map(|file| file.path_digest).collect();
    for calls in files.values() {
        let missing = calls.iter().find(|file| file.need == FileNeed::Unmet && !asked_for.contains(&file.path_digest));
        let Some(&file) = missing.or(calls.first()) else { continue };
        let mut warning = awaited_file(file);
        if missing.is_some() {
            warning = warning.help("The file does not exist yet. If nothing writes it, the apply fails here.");
            plan.evaluated.missing_files.push(file.clone());
        }
        walk.note(warning);
    }
}

fn awaited_file(AwaitedFile { function, writer, span, .. }: &AwaitedFile) -> Diagnostic {
    Diagnostic::warning(Code::FileAwaited, "A file is read during the apply")
        .detail(format!("{writer} may write the file, so the result of {function}() is not known until then."))
        .at(span)
}

fn note_not_found(Planner { walk, substitutes, .. }: &Planner<'_>, plan: &mut Plan) {
    for gone in plan.drift.iter().filter(|drift| drift.action == Action::Delete) {
        let addr = &gone.addr.instance;
        let stand_in = substitutes.of(addr).cloned();
        let block = walk.graph.block(&addr.block());
        if stand_in.is_some() || block.is_some_and(|it| !walk.provider_waits_for(it.provider).is_empty()) {
            plan.evaluated.not_found.push(NotFound { addr: addr.clone(), stand_in });
        }
    }
}

fn warn_of_waiting_moves(planner: &Planner<'_>) {
    let moves: Vec<_> = planner.moves.untargeted.iter().map(|it| format!("{} to {}", it.from, it.to)).collect();
    if moves.is_empty() || planner.continuation.is_of_same_command() {
        return;
    }
    planner.walk.note(
        Diagnostic::warning(Code::MoveWaits, "Some moves wait")
            .detail(format!("The plan leaves these out, so their objects keep their old addresses:{}", listing(&moves)))
            .help("A plan without -target or -exclude makes them."),
    );
}
