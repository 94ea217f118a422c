//! Leaving out of a continued run what it has already done. `crate::repeats` says how that is told.

use terrane_base::Diagnostic;
use terrane_provider::{Provider, rules};
use terrane_state::Done;
use terrane_value::Value;

use super::Planner;
use crate::repeats::Difference;
use crate::walk::{Prior, Proposal, Subject, Tape};
use crate::{Action, Reason};

impl Planner<'_, '_> {
    fn done(&self, subject: &Subject<'_, '_>) -> Option<&Done> {
        self.continuation.run?;
        self.state.notes.unfinished.as_ref()?.done.get(&subject.addr.instance)
    }

    /// Whether the proposal only does again what an earlier command of this run did.
    pub(super) fn is_repeat(
        &self,
        subject: &Subject<'_, '_>,
        provider: &dyn Provider,
        prior: &Prior,
        proposal: &Proposal,
    ) -> bool {
        let Some(done) = self.done(subject) else { return false };
        if proposal.action != Action::Update && proposal.reason != Some(Reason::ReplaceBecauseCannotUpdate) {
            return false;
        }
        let Some(config) = config_as_applied(subject, done) else { return false };
        let Ok(again) = subject.quietly(|| subject.propose(provider, prior, &config, None)) else { return false };
        again.action == Action::NoOp || Difference { now: &prior.value, wanted: &again.after }.is_repeat_of(done)
    }

    /// The stored result of a data source, if only a new `timestamp()` or `uuid()` would have it read again.
    pub(super) fn earlier_read(&self, subject: &Subject<'_, '_>) -> Option<Value> {
        let config = config_as_applied(subject, self.done(subject)?)?.unmarked_deep();
        let stored = subject.stored_value(self.state.object(subject.addr)?)?;
        let plain = stored.unmarked_deep();
        let mut is_as_read = true;
        config.walk(|path, given| {
            let is_leaf = given.children().is_empty() || matches!(given.ty(), terrane_value::Type::Set(_));
            let is_unset = given.is_null() || (given.children().is_empty() && !given.ty().is_primitive());
            if is_leaf && !is_unset {
                is_as_read &= plain.at(path).is_some_and(|read| rules::same(given, read));
            }
            !is_leaf
        });
        is_as_read.then_some(stored)
    }

    pub(super) fn warn_of_repeats(&self) {
        const NAMED: usize = 10;
        let graph = self.walk.graph;
        let blocks = graph.resources().filter_map(|(node, _)| self.blocks[node].get());
        let mut left_out: Vec<_> = blocks.flat_map(|block| &block.repeats).map(ToString::to_string).collect();
        let requests = self.options.replace.iter().filter(|addr| self.continuation.has_replaced(addr));
        left_out.extend(requests.map(|addr| format!("-replace={addr}")));
        if left_out.is_empty() {
            return;
        }
        left_out.sort();
        let mut list: String = left_out.iter().take(NAMED).map(|item| format!("\n  {item}")).collect();
        if left_out.len() > NAMED {
            list += &format!("\n  ... and {} more", left_out.len() - NAMED);
        }
        self.walk.report(
            Diagnostic::warning("done-once", "Changes that this run has made are not made again")
                .detail(format!("An earlier round has acted on these, and nothing about them has changed since:{list}"))
                .help("To begin a new run, which makes them again, add -restart."),
        );
    }
}

/// The arguments with the results that their impure calls had in the apply. Nothing if any is still unknown.
fn config_as_applied(subject: &Subject<'_, '_>, done: &Done) -> Option<Value> {
    let config = subject.quietly(|| subject.config_drawing(&Tape::playing(done.drawn.clone()))).ok()?;
    let stored_part = rules::null_write_only(subject.schema(), &config);
    stored_part.is_wholly_known().then_some(config)
}
