//! The names that a test file adds to what an expression sees: its own variables, earlier runs and outputs.

use std::cell::RefCell;

use terrane_base::{Code, Diagnostic, Diagnostics, Name, Span};
use terrane_config::Variable;
use terrane_syntax::{Expr, Step};
use terrane_value::{Marks, Path, Value};

use crate::{Session, assertions};
use terrane_engine::{Evaluation, Input, Inputs, NameLookup, Names, RootScope, declared_marks, settle};

/// How many of a file's variables may wait for one another in a chain.
const MAX_CHAIN: usize = 256;

/// What one run's expressions see.
pub(crate) struct RunNames<'a> {
    session: &'a Session<'a>,
    position: usize,
    /// The run's own variables, as far as they are evaluated.
    pub own: Inputs,
    /// Whether the module has been planned, so that its objects have values.
    pub in_assertion: bool,
    /// The file's variables that are being evaluated. Each waits for the next.
    pending: RefCell<Vec<Pending>>,
}

struct Pending {
    name: Name,
    /// Set once the value is only to be validated, since a validation refers to its own variable.
    value: Option<Value>,
}

/// The name in `.name` or `["name"]`.
pub(crate) fn name_in(step: &Step) -> Option<&Name> {
    step.attribute().or_else(|| step.index()?.as_string())
}

impl<'a> RunNames<'a> {
    pub fn new(session: &'a Session<'a>, position: usize) -> Self {
        Self { session, position, own: Inputs::new(), in_assertion: false, pending: RefCell::default() }
    }

    /// The root module's scope, with these names added.
    pub fn at<'w>(&'w self, evaluation: Evaluation<'w>) -> RootScope<'w> {
        evaluation.scope().with_names(Some(self))
    }

    /// What the file sets a variable to: by its `variables`, by what is given from outside, or by its `variable` block.
    pub fn file_variable(&self, at: &RootScope<'_>, name: &Name) -> Result<Option<Input>, Diagnostics> {
        let file = self.session.file;
        let written = file.variables.get(name);
        let declared = file.declarations.get(name);
        let given = || {
            let declared = declared.or(at.config().root().variables.get(name));
            self.session.tester.host.given(file, name, declared)
        };
        let span = written.map(|written| written.value.span().clone());
        let settled = |value| Ok(Some(Input { value, span: span.clone() }));
        let depth = self.pending.borrow().len();
        let pending_at = self.pending.borrow().iter().position(|it| it.name == *name);
        if let Some(position) = pending_at {
            if let Some(value) = self.pending.borrow()[position].value.clone() {
                return settled(value);
            }
            // In OpenTofu, `name = "${var.name}-test"` builds on the value from outside.
            let names_itself = position + 1 == depth;
            if names_itself && let Some(outer) = given()? {
                return Ok(Some(outer));
            }
            return Err(endless(name, "depends on itself").or_at(span.as_ref()).into());
        }
        if let Some(value) = self.session.variables.lock().get(name).cloned() {
            return settled(value);
        }
        if depth == MAX_CHAIN {
            let fault = format!("is at the end of a chain of more than {MAX_CHAIN} variables");
            return Err(endless(name, &fault).or_at(span.as_ref()).into());
        }
        if written.is_none() && declared.is_none() {
            return given();
        }
        self.pending.borrow_mut().push(Pending { name: name.clone(), value: None });
        let input = match written {
            Some(written) => evaluated(at, &written.value).map(|value| Some(Input { value, span: span.clone() })),
            None => given(),
        };
        let value = input.and_then(|input| match declared {
            Some(declared) => self.declared(at, declared, input),
            None => Ok(input.map(|input| input.value)),
        });
        self.pending.borrow_mut().pop();
        let Some(value) = value? else { return Ok(None) };
        settled(self.session.variables.lock().entry(name.clone()).or_insert(value).clone())
    }

    fn declared(
        &self,
        at: &RootScope<'_>,
        variable: &Variable,
        input: Option<Input>,
    ) -> Result<Option<Value>, Diagnostics> {
        if input.is_none() && variable.default.is_none() {
            return Ok(None);
        }
        let value =
            settle(variable, input.as_ref().map(|it| &it.value), input.as_ref().and_then(|it| it.span.as_ref()))?
                .with_marks(declared_marks(variable.sensitive, variable.ephemeral));
        if let Some(pending) = self.pending.borrow_mut().last_mut() {
            pending.value = Some(value.clone());
        }
        let mut found = Diagnostics::new();
        for rule in &variable.validations {
            assertions::judge(at, rule, "Invalid value for variable", &mut found);
        }
        if found.has_errors() { Err(found) } else { Ok(Some(value)) }
    }

    /// A variable that the module gives no value here. What a provider block lacks may come from the run, and then
    /// from the module's default, as in OpenTofu.
    fn variable(&self, at: &RootScope<'_>, name: &Name, span: &Span) -> Result<Value, Diagnostics> {
        // The file's variables do not see the run's.
        let own = if self.pending.borrow().is_empty() { self.own.get(name).cloned() } else { None };
        let input = if self.in_assertion && own.is_some() { own } else { self.file_variable(at, name)?.or(own) };
        let in_module = at.config().root().variables.get(name);
        let value = input.map(|input| input.value).or_else(|| Some(in_module?.default.as_ref()?.value.clone()));
        let marks = in_module.map_or(Marks::NONE, |it| declared_marks(it.sensitive, it.ephemeral));
        value.map(|value| value.with_marks(marks)).ok_or_else(|| {
            let file = self.session.file;
            Diagnostic::error(Code::UndeclaredVariable, "Reference to unavailable variable")
                .detail(format!("Nothing in this file or outside it gives the variable \"{name}\" a value."))
                .at(span)
                .suggest(name, file.variables.keys().chain(file.declarations.keys()).filter(|it| *it != name))
                .help(format!("Set it in the file's `variables` block, or give -var '{name}=VALUE'."))
                .into()
        })
    }

    fn earlier_run(&self, name: &Name, span: &Span) -> Result<Value, Diagnostic> {
        let runs = &self.session.file.runs[..self.position];
        let position = runs.iter().rposition(|run| run.name == *name);
        position.and_then(|position| self.session.outputs.lock().get(&position).cloned()).ok_or_else(|| {
            Diagnostic::error(Code::UnavailableRun, "Reference to unavailable run block")
                .detail(format!("No run named \"{name}\" has given outputs before this one."))
                .at(span)
                .suggest(name, runs.iter().map(|run| &run.name).filter(|it| *it != name))
                .help("Name a run that comes earlier in the file. A run's own outputs are output.NAME.")
        })
    }
}

impl Names for RunNames<'_> {
    fn lookup(&self, at: &RootScope<'_>, root: &Name, root_span: &Span, steps: &[Step]) -> Option<NameLookup> {
        let sees_module = self.in_assertion && self.pending.borrow().is_empty();
        let (name, span) = steps.first().map_or((None, root_span.clone()), |it| (name_in(it), root_span.to(&it.span)));
        let value = match (&**root, name) {
            ("var", Some(name)) if sees_module && at.config().root().variables.contains_key(name) => {
                return None;
            }
            ("var", Some(name)) => self.variable(at, name, &span),
            ("run", Some(name)) => self.earlier_run(name, &span).map_err(Into::into),
            ("output", Some(name)) if sees_module => output(at, name, &span).map_err(Into::into),
            ("terraform_data", _) if sees_module => {
                let found = at.with_names(None).lookup(root, root_span, steps);
                return Some(found.map(|(value, taken)| (with_copied_marks(&value), taken)));
            }
            ("var" | "path" | "terraform" | "tofu", _) => return None,
            ("run" | "output", None) => Err(Diagnostic::error(Code::InvalidReference, "Invalid reference")
                .detail(format!("`{root}` cannot be used by itself or with a computed name."))
                .at(&span)
                .help(format!("Write it as {root}.NAME"))
                .into()),
            _ if sees_module => return None,
            _ => Err(Diagnostic::error(Code::InvalidReference, "Invalid reference")
                .detail("Outside its assertions, a test file can refer only to variables and to earlier runs.")
                .at(&span)
                .help("Make the value an output of an earlier run, and use run.NAME.OUTPUT.")
                .into()),
        };
        Some(value.map(|value| (value, 1)))
    }
}

/// A value that a run starts from, which must be wholly known.
pub(crate) fn evaluated(at: &RootScope<'_>, expr: &Expr) -> Result<Value, Diagnostics> {
    let mut found = Diagnostics::new();
    let Ok(value) = at.evaluate(expr, &mut found) else { return Err(found) };
    if value.has_unknown() { Err(unknown(expr.span()).into()) } else { Ok(value) }
}

pub(crate) fn unknown(span: &Span) -> Diagnostic {
    Diagnostic::error(Code::UnknownTestValue, "Reference to unknown value")
        .detail("This depends on an output that an earlier run left unknown, as a plan does.")
        .at(span)
        .help("Give that run `command = apply`, or its mocks `override_during = plan`.")
}

fn endless(name: &str, fault: &str) -> Diagnostic {
    Diagnostic::error(Code::Cycle, "Cycle in the variables of a test file")
        .detail(format!("The variable \"{name}\" {fault}."))
        .help("Give one of the variables a value that needs none of the others.")
}

fn output(at: &RootScope<'_>, name: &Name, span: &Span) -> Result<Value, Diagnostic> {
    at.output(name).ok_or_else(|| {
        Diagnostic::error(Code::UndeclaredOutput, "Reference to undeclared output value")
            .detail(format!("The module under test declares no output named \"{name}\"."))
            .at(span)
            .suggest(name, at.config().root().outputs.keys())
            .help("Correct the name, or add the `output` block.")
    })
}

/// `terraform_data` copies its `input` to its `output` without the marks, and a failed assertion would print it.
fn with_copied_marks(block: &Value) -> Value {
    block.transform(|path, part| {
        // An object is the block's value itself, or one step into it under `count` or `for_each`.
        if path.len() > 1 {
            return part;
        }
        match part.get("input").map(Value::deep_marks) {
            Some(marks) if !marks.is_empty() => part.mark_paths(&[(Path::root().attribute("output"), marks)]),
            _ => part,
        }
    })
}
