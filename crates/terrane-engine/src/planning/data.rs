//! Planning one instance of a data source: reading it now, or leaving the read for the apply.

use std::sync::Arc;

use super::block::Outcome;
use super::{Goal, Planner};
use crate::graph::NodeId;
use crate::walk::{Prior, Subject};
use crate::{Action, Change, Mode, Reason};

impl Planner<'_, '_> {
    pub(super) fn plan_data(
        &self,
        subject: &Subject<'_, '_>,
        delaying: &[NodeId],
        outcome: &mut Outcome,
    ) -> Option<()> {
        let addr = &subject.addr.instance;
        let stored = || self.state.current(addr).and_then(|object| subject.stored_value(object));
        let is_left_alone = match self.goal {
            Goal::Look => true,
            Goal::Plan(Mode::Destroy) if !self.options.refresh => stored().is_some(),
            _ => {
                !self.selection.has_instance(subject.node, addr)
                    || (self.skips(subject.node, subject.resource) && stored().is_some())
            }
        };
        if is_left_alone {
            outcome.value = stored();
            return Some(());
        }

        subject.conditions(None)?;
        let config = subject.config()?;
        let instance = subject.provider_instance(subject.provider_key()?)?;
        let read_later = |reason, after| Change {
            reason: Some(reason),
            ..Change::new(subject.addr.clone(), instance.clone(), Action::Read, subject.schema().null_value(), after)
        };
        let is_delayed = || delaying.iter().any(|&node| self.walk.delays(node, subject.at.module, &addr.module));
        if config.has_unknown()
            && !is_delayed()
            && let Some(value) = self.earlier_read(subject)
        {
            outcome.value = Some(value);
            return Some(());
        }
        let delay = if config.has_unknown() {
            Some(Reason::ReadBecauseConfigUnknown)
        } else {
            is_delayed().then_some(Reason::ReadBecauseDependencyPending)
        };
        if let Some(reason) = delay {
            if !self.goal.is(Mode::Normal) {
                outcome.value = stored();
                return Some(());
            }
            subject.validate(&*subject.provider(&instance)?, &config.unmarked_deep())?;
            self.walk.observe(|observer| observer.read_delayed(subject, &config));
            let planned = subject.unread(&config);
            outcome.stored = self.state.current(addr).map(|_| Box::new((subject.addr.clone(), None)));
            (outcome.change, outcome.value) = (Some(read_later(reason, planned.clone()).into()), Some(planned.clone()));
            return subject.conditions(Some(&planned));
        }

        let read = subject.provider(&instance).and_then(|provider| subject.read_data(&*provider, &config));
        let Some(value) = read else {
            subject.excuse_if_scoped();
            if !subject.has_errors() && self.goal.is(Mode::Normal) {
                outcome.change = Some(read_later(Reason::ReadBecauseCheckNested, subject.unread(&config)).into());
            }
            return None;
        };
        self.store(subject, &instance, &Prior::new(value.clone()), (Arc::default(), false), outcome)?;
        if subject.resource.is_scoped() && self.goal.is(Mode::Normal) {
            outcome.change = Some(read_later(Reason::ReadBecauseCheckNested, value.clone()).into());
        }
        subject.conditions(Some(outcome.value.insert(value)))
    }
}
