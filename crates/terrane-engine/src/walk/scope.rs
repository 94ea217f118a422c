//! What an expression sees: the values of one module instance, and any `count`, `each` and `self`.

use terrane_base::{Diagnostic, Diagnostics, Name, Span};
use terrane_config::Repetition;
use terrane_eval::{CallError, Draws, FunctionContext, Scope, describe, evaluate, references};
use terrane_provider::Parameter;
use terrane_syntax::{Expr, ExprKind, Step};
use terrane_value::{Marks, Origins, Value, convert};

use super::{Each, Names, RootScope, Stage, UnknownKeys, Walk};
use crate::graph::reference::{Mention, Referent, literal_key};
use crate::graph::{ModuleId, NodeId, find_function};

/// Values are walked by recursion, and no file format here takes deeper ones.
const MAX_VALUE_DEPTH: usize = 500;

#[derive(Clone, Copy)]
pub(crate) struct At<'w, 'a> {
    pub walk: &'w Walk<'a>,
    pub module: ModuleId,
    pub frame: usize,
    pub each: &'w Each,
    /// The value so far of the node at hand: `self` for a resource, and a variable's own in its validations.
    own: Option<(NodeId, &'w Value)>,
    pub console: bool,
    draws: Option<&'w dyn Draws>,
    pub(super) names: Option<&'w dyn Names>,
}

impl<'a> Walk<'a> {
    pub fn at<'w>(&'w self, node: NodeId, frame: usize) -> At<'w, 'a> {
        self.at_module(self.graph.nodes[node].module, frame)
    }

    pub fn at_module<'w>(&'w self, module: ModuleId, frame: usize) -> At<'w, 'a> {
        At { walk: self, module, frame, each: &Each::None, own: None, console: false, draws: None, names: None }
    }
}

impl<'w> At<'w, '_> {
    pub fn with_each(self, each: &'w Each) -> Self {
        Self { each, ..self }
    }

    pub fn with_own(self, node: NodeId, value: &'w Value) -> Self {
        Self { own: Some((node, value)), ..self }
    }

    pub fn with_draws(self, draws: &'w dyn Draws) -> Self {
        Self { draws: Some(draws), ..self }
    }

    /// Unknown after an error.
    pub fn value(&self, expr: &Expr, diagnostics: &mut Diagnostics) -> Value {
        self.try_value(expr, diagnostics).unwrap_or_else(Value::dynamic)
    }

    pub fn try_value(&self, expr: &Expr, diagnostics: &mut Diagnostics) -> Option<Value> {
        let mut found = Diagnostics::new();
        let value = evaluate(expr, self, &mut found);
        if value.depth() > MAX_VALUE_DEPTH {
            let error = Diagnostic::error("value-too-deep", "Value is nested too deeply")
                .detail(format!("This value goes past the limit of {MAX_VALUE_DEPTH} levels of nesting."))
                .help("Keep the items side by side in one list or map.");
            found.push(error.at(expr.span()));
        }
        if found.is_empty() {
            return Some(value);
        }
        // Working from the state alone, an instance that does not exist yet is no mistake.
        let forgives = self.walk.settings.unknown_keys == UnknownKeys::UseStored && !self.console;
        let found: Diagnostics =
            found.into_iter().filter(|found| !(forgives && found.code == "invalid-index")).collect();
        let sound = !found.has_errors();
        diagnostics.extend(found);
        sound.then_some(value)
    }

    /// Adds to a diagnostic what the references in an expression are worth.
    pub fn with_values(&self, mut diagnostic: Diagnostic, expr: &Expr) -> Diagnostic {
        for reference in references(expr).traversals.iter().filter(|it| it.steps.iter().all(Step::is_static)) {
            let text = reference.to_string();
            let value = self
                .try_value(
                    &Expr::new(ExprKind::Reference((**reference).clone()), reference.span()),
                    &mut Diagnostics::new(),
                )
                .filter(|value| !value.has_marks());
            if let Some(value) = value.filter(|_| diagnostic.values.iter().all(|(seen, _)| *seen != text)) {
                diagnostic = diagnostic.value(text, describe(&value));
            }
        }
        diagnostic
    }

    fn resource(&self, node: NodeId, rest: &[Step]) -> (Value, usize) {
        if let Some(value) = self.walk.value(node, self.frame) {
            return (value.clone(), 0);
        }
        let repetition =
            self.walk.graph.resource(node).and_then(|resource| resource.config).map(|block| &block.repetition);
        let key = literal_key(rest);
        match (self.own.filter(|(own, _)| *own == node), self.each) {
            (Some((_, this)), _) if matches!(repetition, Some(Repetition::Single | Repetition::Enabled(_))) => {
                (this.clone(), 0)
            }
            // A provisioner may name its own instance in full, while the others are not ready.
            (Some((_, this)), Each::Index(index)) if let Some(index) = index.as_i64() => {
                (Value::tuple((0..index).map(|_| Value::dynamic()).chain([this.clone()])), 0)
            }
            (Some((_, this)), Each::Entry(key, _)) if let Some(key) = key.as_name() => {
                (Value::object([(key.clone(), this.clone())]), 0)
            }
            _ => match key.and_then(|key| self.walk.early.lock().get(&(node, self.frame, key)).cloned()) {
                Some(instance) => (instance, 1),
                None => (Value::dynamic(), 0),
            },
        }
    }

    fn repeated(&self, referent: Referent, span: &Span) -> Result<Value, Diagnostic> {
        let (name, argument) = match (referent, self.each) {
            (Referent::CountIndex, Each::Index(value))
            | (Referent::EachKey, Each::Entry(value, _))
            | (Referent::EachValue, Each::Entry(_, Some(value))) => return Ok(value.clone()),
            (Referent::EachValue, Each::Entry(_, None)) => {
                return Err(Diagnostic::error("no-each-value", "each.value cannot be used in this context")
                    .detail("When an instance is destroyed, its element may already have left `for_each`.")
                    .at(span)
                    .help("Use each.key, or an attribute of `self`."));
            }
            (Referent::CountIndex, _) => ("count", "count"),
            _ => ("each", "for_each"),
        };
        let summary = match name {
            "count" => "Reference to \"count\" in non-counted context",
            _ => "Reference to \"each\" in context without for_each",
        };
        Err(Diagnostic::error("not-repeated", summary)
            .detail(format!("`{name}` exists only in the arguments of a block that has `{argument}`."))
            .at(span)
            .help(match self.each {
                Each::None => format!("Add `{argument}` to the block, or remove the reference."),
                Each::Index(_) => "This block has `count`: use count.index.".to_owned(),
                Each::Entry(..) => "This block has `for_each`: use each.key or each.value.".to_owned(),
            }))
    }
}

impl Scope for At<'_, '_> {
    fn lookup(&self, root: &Name, span: &Span, steps: &[Step]) -> Result<(Value, usize), Diagnostics> {
        if let Some(found) = self.names.and_then(|names| names.lookup(&RootScope(*self), root, span, steps)) {
            return found;
        }
        let (walk, graph) = (self.walk, self.walk.graph);
        let mention = Mention { root, root_span: span, steps };
        let (referent, named) = graph.resolve(self.module, mention)?;
        let or_unknown = |value: Option<&Value>| value.cloned().unwrap_or_else(Value::dynamic);
        let value = match referent {
            Referent::Value(node) => match self.own {
                Some((own, value)) if own == node => value.clone(),
                _ => or_unknown(walk.value(node, self.frame)),
            },
            Referent::Resource(node) => {
                let (value, more) = self.resource(node, &steps[named..]);
                return Ok((value, named + more));
            }
            Referent::Module(child, Some(output)) => or_unknown(walk.narrowed_call(child, self.frame, output)),
            Referent::Module(child, None) => or_unknown(walk.value(graph.modules[child].exit, self.frame)),
            Referent::CountIndex | Referent::EachKey | Referent::EachValue => {
                self.repeated(referent, &mention.span_through(1))?
            }
            Referent::This => {
                let this = self.own.filter(|(node, _)| graph.resource(*node).is_some());
                this.map(|(_, this)| this.clone()).ok_or_else(|| {
                    Diagnostic::error("invalid-self", "Invalid \"self\" reference")
                        .detail("`self` exists only in a resource's provisioners, `connection` and postconditions.")
                        .at(span)
                        .help("Refer to the object by its address, from another block.")
                })?
            }
            Referent::ModulePath => Value::string(&*graph.modules[self.module].config.dir),
            Referent::RootPath => Value::string(&*walk.engine.config.root().dir),
            Referent::WorkingDirectory => Value::string(&*walk.engine.original_dir),
            Referent::Workspace => Value::string(walk.engine.workspace.clone()),
            Referent::Applying => Value::bool(walk.settings.stage == Stage::Apply).with_marks(Marks::EPHEMERAL),
        };
        Ok((value, named))
    }

    fn function_context(&self) -> Option<FunctionContext<'_>> {
        let settings = &self.walk.settings;
        Some(FunctionContext {
            base_dir: self.walk.engine.root_dir.path(),
            impure_unknown: settings.impure_unknown && !self.console,
            plan_timestamp: Some(settings.timestamp).filter(|timestamp| !timestamp.is_empty()),
            console: self.console,
            classic: self.walk.classic,
            draws: self.draws,
            ..FunctionContext::default()
        })
    }

    fn call_provider(&self, provider: &str, name: &str, arguments: Vec<Value>, _: &Span) -> Result<Value, CallError> {
        let (providers, module) = (&*self.walk.engine.providers, self.walk.graph.modules[self.module].config);
        let refused = |error: Diagnostic| CallError::Diagnostics(error.into());
        let (source, schema) = find_function(providers, module, provider, name).map_err(refused)?;
        let function = &schema.functions[name];
        let min = function.parameters.len();
        let max = function.variadic.is_none().then_some(min);
        if arguments.len() < min || max.is_some_and(|max| arguments.len() > max) {
            return Err(CallError::Count { min, max });
        }
        let marks: Marks = arguments.iter().map(Value::deep_marks).collect();
        let at_argument = |index: usize, parameter: &Parameter, message: String| CallError::Argument {
            index,
            parameter: parameter.name.to_string(),
            message,
        };
        let mut converted = Vec::new();
        let mut waits = false;
        for (index, (argument, parameter)) in
            arguments.iter().zip((0..).map_while(|index| function.parameter(index))).enumerate()
        {
            if argument.is_null() && !parameter.allow_null {
                return Err(at_argument(index, parameter, "it must not be null".to_owned()));
            }
            waits |= argument.has_unknown() && !parameter.allow_unknown;
            converted.push(
                convert(&argument.unmarked_deep(), &parameter.ty)
                    .map_err(|error| at_argument(index, parameter, error.message))?,
            );
        }
        let origins = Origins::of(&arguments);
        if waits {
            return Ok(Value::unknown_from(function.return_type.clone(), origins).with_marks(marks));
        }
        let result = providers.shared(&source).map_err(refused)?.call_function(name, &converted).map_err(|error| {
            // The provider's message may quote its arguments.
            let message = if marks.is_empty() {
                error.message
            } else {
                "the reason is withheld, since an argument is secret".to_owned()
            };
            match error
                .argument
                .filter(|index| *index < arguments.len())
                .and_then(|index| Some((index, function.parameter(index)?)))
            {
                Some((index, parameter)) => at_argument(index, parameter, message),
                None => CallError::Failed(message),
            }
        })?;
        Ok(result.with_origins(&origins).with_marks(marks))
    }
}
