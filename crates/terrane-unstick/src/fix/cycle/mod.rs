//! `fix cycle`: inline rules of security groups that name each other become rule resources.
//!
//! A group's inline rules of one direction are the whole list, and revoke any other. So if one of them is in a loop,
//! all of that direction move out. The group then leaves that direction alone, and the rules that exist are imported.

mod coverage;
mod inline;
mod names;
mod resources;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use terrane_analysis::{Lookup, Obstacle, Searched};
use terrane_base::addr::{BlockAddr, InstanceAddr, Resource};
use terrane_base::{Code, Diagnostic, Diagnostics, Span};
use terrane_config::Config;
use terrane_engine::{Effort, Engine};

use self::inline::{Direction, Group};
use self::resources::{Keying, Writer};
use super::{Proposal, Workbench, declined, listed};
use crate::adopt::{self, Environment, Guard};
use crate::rewrite::{Edits, Rewrite};

const GROUP: &str = "aws_security_group";

/// A security group whose inline rules are in a cycle.
struct LoopedGroup<'c> {
    group: Group<'c>,
    /// Those whose rules move out of it.
    directions: Vec<Direction>,
}

/// The configuration with the rules moved, and what exists of them.
struct Extracted {
    rewrite: Rewrite,
    engine: Engine,
    searched: Searched,
}

pub fn cycle(bench: &Workbench<'_>, environment: &Environment) -> Result<Proposal, Diagnostics> {
    let config = &*bench.engine.config;
    let looped = bench.engine.looped_references()?;
    let affected = looped_groups(config, &looped)?;
    if affected.is_empty() {
        let loops = loops(bench.engine);
        return if loops.is_empty() { Ok(Proposal::default()) } else { Err(other_loops(loops)) };
    }
    if !bench.options.refresh {
        let reason = "Only a refresh shows whether a group has a live rule that no inline rule stands for.";
        return Err(declined("The fix cannot be proved", reason).help("Leave out -refresh=false.").into());
    }
    // Keys made from content are better, and their failure is the one to report.
    let Extracted { rewrite, engine, searched: Searched { lookups, .. } } =
        match extract_rules(bench, &affected, Keying::Content) {
            Ok(extracted) => extracted,
            Err(errors) => extract_rules(bench, &affected, Keying::Position).map_err(|_| errors)?,
        };
    let doubts: Vec<_> =
        lookups.iter().filter_map(|(addr, lookup)| Some(format!("{addr}: {}", doubt(lookup)?))).collect();
    if !doubts.is_empty() {
        let reason = format!("It is not certain which object each of these new rules stands for:{}", listed(doubts));
        return Err(declined("The fix cannot be proved", reason)
            .at(&affected[0].group.block.span)
            .help("Remove any rule that is written twice. If the provider failed, mend that and try again.")
            .into());
    }

    let guard = Guard::new(&engine, &bench.options.variables, environment);
    let imports = adopt::with_imports(&engine, &lookups, &guard)?;
    let trial = bench.trial(rewrite.then(imports))?;
    for LoopedGroup { group, directions } in &affected {
        coverage::check(&trial.plan, &group.addresses(config), directions, &group.block.span)?;
    }
    let mut proposal = bench.prove(trial)?;
    if environment.has_other_workspaces {
        proposal.notes.push(
            Diagnostic::warning(Code::FixOtherWorkspaces, "Other workspaces need imports of their own")
                .detail("Their rules exist under other ids, and an apply there would try to create them again.")
                .help("In each of them, run:\n  terrane adopt -write"),
        );
    }
    Ok(proposal)
}

/// Calls of one directory share their blocks, each of which is given once.
fn looped_groups<'c>(config: &'c Config, looped: &[Span]) -> Result<Vec<LoopedGroup<'c>>, Diagnostic> {
    let looped: BTreeSet<_> = looped.iter().map(|span| (span.file().name(), span.range().start)).collect();
    let is_looped = |span: &Span| {
        let file = span.file().name();
        let range = span.range();
        looped.range((file, range.start)..(file, range.end)).next().is_some()
    };
    let mut affected = Vec::new();
    let mut seen = HashSet::new();
    for module in config.modules().values() {
        if !seen.insert(&module.dir) {
            continue;
        }
        let groups = module.resources.values().filter(|it| it.addr.is_managed() && &*it.addr.type_name == GROUP);
        for block in groups.filter(|block| is_looped(&block.extent)) {
            Edits::check_editable(config, &block.span)?;
            let group = Group::read(module, block)?;
            let directions: Vec<_> =
                Direction::BOTH.into_iter().filter(|it| group.spans(*it).iter().any(is_looped)).collect();
            if !directions.is_empty() {
                affected.push(LoopedGroup { group, directions });
            }
        }
    }
    Ok(affected)
}

fn extract_rules(
    bench: &Workbench<'_>,
    affected: &[LoopedGroup<'_>],
    keying: Keying,
) -> Result<Extracted, Diagnostics> {
    let config = &bench.engine.config;
    let mut edits = Edits::default();
    let mut names = names::Names::default();
    let mut added = HashSet::new();
    for LoopedGroup { group, directions } in affected {
        let mut blocks = Vec::new();
        for &direction in directions {
            for rule in group.rules(direction)? {
                let writer = Writer { group, direction, rule: &rule, keying };
                blocks.extend(writer.resources(&mut names));
            }
            group.spans(direction).iter().for_each(|span| edits.remove(span));
        }
        let modules = group.addresses(config).into_iter().map(|group| group.module);
        for module in modules {
            let block =
                |(resource, _): &(Resource, _)| BlockAddr { module: module.clone(), resource: resource.clone() };
            added.extend(blocks.iter().map(block));
        }
        edits.add_below(&group.block.extent, &blocks.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join("\n"));
    }
    let rewrite = edits.finish(config)?;
    let engine = Engine { config: Arc::new(rewrite.load(config)?), ..bench.engine.clone() };
    let is_added = Arc::new(move |block: &BlockAddr| added.contains(block));
    let is_sought = is_added.clone();
    let effort = move |addr: &InstanceAddr| if is_sought(&addr.block()) { Effort::Unique } else { Effort::Skip };
    // An inline rule would have been brought in line with its block too.
    let searched = terrane_analysis::search(&engine, bench.state, &bench.options, true, effort);

    if searched.planned.plan.has_failed() {
        let loops = loops(&engine);
        if !loops.is_empty() {
            return Err(other_loops(loops));
        }
        // This words the failure as every fix does, and gets past `prevent_destroy` to name what would be lost.
        bench.prove(bench.trial(rewrite)?)?;
        return Err(searched.planned.diagnostics);
    }
    let is_new_and_unkeyed = |it: &&terrane_engine::Deferred| is_added(&it.block);
    if let Some(deferred) = searched.planned.plan.deferred.iter().find(is_new_and_unkeyed) {
        let reason = format!("How many rules {} would stand for is not known before an apply.", deferred.block);
        return Err(declined("The fix cannot be proved", reason)
            .at(&affected[0].group.block.span)
            .help("Write the rule's sources as a list in brackets, or apply what they wait for without the rule first.")
            .into());
    }
    Ok(Extracted { rewrite, engine, searched })
}

fn loops(engine: &Engine) -> Vec<Diagnostic> {
    let errors = engine.dependencies().err().unwrap_or_default();
    errors.into_iter().filter(|error| matches!(error.code, Code::Cycle | Code::SelfReference)).collect()
}

fn other_loops(loops: Vec<Diagnostic>) -> Diagnostics {
    let reason = "Only a loop through the inline rules of security groups can be undone without knowing what the \
                  configuration is meant to do. The loop that follows is, or would remain, of another kind.";
    let error =
        declined("This cycle must be undone by hand", reason).help("Remove one of the references that it lists.");
    [error].into_iter().chain(loops).collect()
}

/// A rule that waits for a value has a group or source that is yet to be made. `coverage` makes sure of that.
fn doubt(lookup: &Lookup) -> Option<String> {
    match lookup {
        Lookup::Adopted(_) | Lookup::Absent | Lookup::Impossible(Obstacle::Unknown { .. }) => None,
        Lookup::Differs(found) => Some(format!("it would replace {}", found.key)),
        Lookup::Managed { by, .. } => Some(format!("it is the same rule as {by}")),
        Lookup::Contested { with, .. } => Some(format!("it is the same rule as {with}")),
        Lookup::Impossible(obstacle) => Some(obstacle.to_string()),
    }
}
