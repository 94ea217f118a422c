//! One run: plan, perhaps apply, then judge.

use rustc_hash::FxHashSet;
use terrane_base::addr::Selector;
use terrane_base::{Code, Diagnostic, Diagnostics, Failed, Label};
use terrane_config::TestStep;
use terrane_state::{Recorder, State};

use crate::expected::Expected;
use crate::names::RunNames;
use crate::ownership::identity;
use crate::setup::Setup;
use crate::stand_ins::Substitutes;
use crate::{Outcome, Product, Session, Status, assertions, undecided};
use terrane_engine::{Engine, Evaluation, Mode, Plan, PlanOptions, Planned, Reviewer, Rounds, Rule};

/// A run that is set up, and can be planned.
struct ReadyRun<'a> {
    session: &'a Session<'a>,
    position: usize,
    engine: Engine,
    options: PlanOptions,
    names: RunNames<'a>,
}

/// What a run's assertions came to.
struct Judgement {
    status: Status,
    diagnostics: Diagnostics,
}

impl Session<'_> {
    /// OpenTofu's mocks give their values in the plan, and Terraform's in the apply. Both read `.tftest` files, so a
    /// plan run in one that cannot be judged in Terraform's way is tried in OpenTofu's.
    pub(crate) fn run(&self, position: usize) -> Outcome {
        let file = self.file;
        let run = &self.file.runs[position];
        let attempt = |during| {
            let mut outcome = Outcome::default();
            outcome.status = self.attempt(position, during, &mut outcome).unwrap_or(Status::Error);
            outcome.diagnostics.tidy();
            outcome
        };
        if let Some(during) = self.tester.override_during {
            return attempt(during);
        }
        if file.is_opentofus() {
            return attempt(TestStep::Plan);
        }
        let first = attempt(TestStep::Apply);
        let mut errors = first.diagnostics.iter().filter(|found| found.is_error());
        let is_undecided = errors
            .any(|error| [Code::UnknownCondition, Code::MissingFailure, Code::CheckUndecided].contains(&error.code));
        if run.command == TestStep::Apply || !is_undecided || !file.leaves_mocks_timing_open() {
            return first;
        }
        let mut second = attempt(TestStep::Plan);
        second.diagnostics.push(
            Diagnostic::warning(Code::MocksInPlan, "Mock values were given in the plan")
                .detail("The run cannot be judged without them. OpenTofu gives them there, and Terraform does not.")
                .at(&run.span)
                .help("For Terraform, add `mock_resource` or `override_resource` blocks with `override_during = plan`.")
                .help("For OpenTofu alone, name the file .tofutest.hcl."),
        );
        if second.status == Status::Error { first } else { second }
    }

    fn attempt(&self, position: usize, during: TestStep, outcome: &mut Outcome) -> Result<Status, Failed> {
        let run = &self.file.runs[position];
        let mut names = RunNames::new(self, position);
        let setup = self.set_up(position, during, &mut names, &mut outcome.diagnostics)?;
        names.in_assertion = true;
        let options = PlanOptions {
            mode: if run.options.refresh_only { Mode::RefreshOnly } else { Mode::Normal },
            variables: setup.inputs.clone(),
            targets: run.options.targets.iter().cloned().map(Selector::Address).collect(),
            replace: run.options.replace.clone(),
            refresh: !run.options.skip_refresh,
            defer: self.tester.defer,
            classic: true,
            ..PlanOptions::default()
        };
        let ready = ReadyRun { session: self, position, engine: setup.engine(self.tester.engine), options, names };
        let judgement = match run.command {
            TestStep::Plan => ready.plan(outcome),
            TestStep::Apply => ready.apply(setup, outcome),
        };
        for found in outcome.diagnostics.iter_mut() {
            ready.place_at_value(found);
            advise_for_test(found);
        }
        let Judgement { status, diagnostics } = judgement?;
        outcome.diagnostics.extend(diagnostics);
        Ok(status)
    }
}

impl ReadyRun<'_> {
    fn expected(&self) -> Expected<'_> {
        Expected::new(&self.engine.config, &self.session.file.runs[self.position].expect_failures)
    }

    /// Moves a failed validation from the variable's declaration to where the test sets it.
    fn place_at_value(&self, found: &mut Diagnostic) {
        if found.code != Rule::Validation.code() {
            return;
        }
        let Some(name) = found.address.as_ref().and_then(|address| address.strip_prefix("var.")) else { return };
        let Some(given) = self.options.variables.get(name).and_then(|input| input.span.clone()) else { return };
        if let Some(declared) = found.span.replace(given) {
            found.labels.insert(0, Label { span: declared, message: "declared here".into() });
        }
    }

    fn plan(&self, outcome: &mut Outcome) -> Result<Judgement, Failed> {
        let state = self.session.state_of(self.position).state();
        self.engine.inspect_plan(&state, &self.options, |evaluation, planned| {
            let mut expected = self.expected();
            let mut found = planned.diagnostics;
            if let Some(evaluation) = evaluation
                && !planned.plan.has_failed()
            {
                found.extend(undecided::checks(evaluation));
            }
            outcome.diagnostics.extend(expected.drop_expected(found, &planned.plan.checks));
            outcome.diagnostics.check()?;
            outcome.diagnostics.extend(expected.missing());
            outcome.product = Some(Product::Plan(Box::new(planned.plan)));
            outcome.diagnostics.check()?;
            match evaluation {
                Some(evaluation) => Ok(self.judge(evaluation)),
                None => self.judge_state(&state, outcome),
            }
        })
    }

    fn apply(&self, setup: Setup, outcome: &mut Outcome) -> Result<Judgement, Failed> {
        let recorder = self.session.state_of(self.position);
        let mut expected = self.expected();
        let Planned { plan, diagnostics } = self.engine.plan(&recorder.state(), &self.options);
        outcome.diagnostics.extend(expected.before_apply(diagnostics, &plan.checks));
        let plan = plan.into_sound()?;
        let mut gate = Gate { ready: self, stand_ins: &setup.stand_ins, diagnostics: &mut outcome.diagnostics };
        gate.admit(&plan)?;
        let name = &self.session.file.runs[self.position].name;
        recorder.begin(name, self.position, setup.clone(), &self.session.outputs.lock());
        let mut judgement = None;
        let found = if plan.deferred.is_empty() {
            // After a failure or with targets, only the state has a value for every object.
            let judge = |evaluation: Evaluation<'_>| {
                if !evaluation.has_errors() && plan.request.targets.is_empty() {
                    judgement = Some(self.judge(evaluation));
                }
            };
            self.engine.inspect_apply(&plan, &self.options.variables, recorder, judge).diagnostics
        } else {
            self.engine.run(&plan, &self.options, Rounds::All, recorder, &mut gate).diagnostics
        };
        let state = recorder.end();
        outcome.diagnostics.extend(expected.drop_expected(found, &state.check_results));
        outcome.diagnostics.check()?;
        let mut judgement = match judgement {
            Some(judgement) => judgement,
            None => self.judge_state(&state, outcome)?,
        };
        outcome.product = Some(Product::State(Box::new(state)));
        let missing = expected.missing();
        if !missing.is_empty() {
            judgement.status = judgement.status.max(Status::Fail);
        }
        judgement.diagnostics.extend(missing);
        Ok(judgement)
    }

    fn judge_state(&self, state: &State, outcome: &mut Outcome) -> Result<Judgement, Failed> {
        self.engine
            .inspect_state(state, &self.options.variables, &mut outcome.diagnostics, |values, _| self.judge(values))
    }

    /// Also keeps the outputs, for later runs.
    fn judge(&self, evaluation: Evaluation<'_>) -> Judgement {
        self.session.outputs.lock().insert(self.position, evaluation.outputs());
        let run = &self.session.file.runs[self.position];
        let mut found = Diagnostics::new();
        let status = assertions::judge_all(&self.names.at(evaluation), &run.asserts, run.command, &mut found);
        Judgement { status, diagnostics: found }
    }
}

/// Corrects the advice that was written for a plain `plan` or `apply`.
fn advise_for_test(found: &mut Diagnostic) {
    match found.code {
        Code::MissingVariable => {
            found.help.insert(0, "Set it in a `variables` block of the run or of its file.".into())
        }
        Code::Interrupted => found.help.clear(),
        _ => {}
    }
}

/// Approves each plan of an apply run that destroys only what the test made.
struct Gate<'a> {
    ready: &'a ReadyRun<'a>,
    stand_ins: &'a Substitutes,
    diagnostics: &'a mut Diagnostics,
}

impl Reviewer for Gate<'_> {
    fn plan(&mut self, engine: &Engine, state: &State, options: &PlanOptions) -> Planned {
        engine.plan(state, options)
    }

    fn show(&mut self, _: &Planned) {}

    fn approve(&mut self, plan: &mut Plan) -> bool {
        self.admit(plan).is_ok()
    }
}

impl Gate<'_> {
    fn admit(&mut self, plan: &Plan) -> Result<(), Failed> {
        let ReadyRun { session, position, .. } = self.ready;
        let own = session.state_of(*position);
        let mut made_elsewhere = FxHashSet::default();
        if plan.changes.iter().any(|change| change.importing.is_some()) {
            for other in session.states.values().filter(|other| other.key != own.key) {
                let other = other.own_part();
                made_elsewhere.extend(other.objects().filter_map(|(addr, _)| identity(&other, &addr)));
            }
        }
        let found = own.ownership.lock().admit(plan, &own.state(), self.stand_ins, &made_elsewhere);
        self.diagnostics.add(found.into_iter().map(|found| found.or_at(&session.file.runs[*position].span)).collect())
    }
}
