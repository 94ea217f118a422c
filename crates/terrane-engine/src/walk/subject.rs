//! One resource object that is being worked on, and the steps that validating, planning and applying it share.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use terrane_base::addr::{InstanceAddr, InstanceKey, ObjectAddr, ProviderSource, ResourceMode};
use terrane_base::{Diagnostic, Diagnostics, Severity};
use terrane_eval::{Draws, SECRETS};
use terrane_provider::{Answer, Block, Provider, Reply, rules};
use terrane_state::ProviderInstance;
use terrane_value::{Marks, Origin, Origins, Path, Type, Value, convert};

use super::diagnose::Source;
use super::{At, Each, Keys, Missing, Rule, Stage, Walk};
use crate::decode::decode_body;
use crate::graph::{NodeId, ResourceNode};
use crate::parts::overlap;
use crate::{Activity, Event, ProvidedObject, StandIns};

/// A step that gives nothing has put its errors in `diagnostics`.
pub(crate) struct Subject<'w, 'a> {
    pub walk: &'w Walk<'a>,
    pub node: NodeId,
    pub resource: &'w ResourceNode<'a>,
    pub addr: &'w ObjectAddr,
    pub at: At<'w, 'a>,
    pub diagnostics: RefCell<Diagnostics>,
    /// Whether an error came from a configured provider, or from configuring it.
    pub provider_failed: Cell<bool>,
    /// The arguments and the prior object, once known, whose secrets are kept out of the provider's messages.
    pub(super) secrets: RefCell<[Value; 2]>,
    _span: tracing::span::EnteredSpan,
}

impl<'a> Walk<'a> {
    /// The value of a block in one instance of its module, for a walk that needs no provider to answer for an instance.
    pub fn answer(
        &self,
        (node, resource): (NodeId, &ResourceNode<'a>),
        frame: usize,
        keys: &Keys,
        instance: impl Fn(&Subject<'_, 'a>) -> Option<Value>,
    ) -> Value {
        keys.collect(Missing::Unknown, |position| {
            let module = self.frame(self.graph.nodes[node].module, frame)?.addr.clone();
            let addr = InstanceAddr { module, resource: resource.addr.resource.clone(), key: keys.key(position) };
            instance(&self.subject((node, resource), Some(frame), &addr.current(), &keys.each(position)))
        })
    }

    /// With no frame, as for a destroy, expressions can refer to no other block.
    pub fn subject<'w>(
        &'w self,
        (node, resource): (NodeId, &'w ResourceNode<'a>),
        frame: Option<usize>,
        addr: &'w ObjectAddr,
        each: &'w Each,
    ) -> Subject<'w, 'a> {
        let module = resource.removed.map_or(self.graph.nodes[node].module, |(module, _)| module);
        Subject {
            walk: self,
            node,
            resource,
            addr,
            at: self.at_module(module, frame.unwrap_or(usize::MAX)).with_each(each),
            diagnostics: RefCell::default(),
            provider_failed: Cell::new(false),
            secrets: RefCell::new([Value::null(Type::Dynamic), Value::null(Type::Dynamic)]),
            _span: tracing::error_span!("resource", address = %addr).entered(),
        }
    }
}

impl<'w> Subject<'w, '_> {
    pub fn schema(&self) -> &'w Block {
        &self.resource.schema.block
    }

    pub fn type_name(&self) -> &'w str {
        self.resource.type_name()
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.borrow().has_errors()
    }

    /// Notes a diagnostic, placed at the block unless it has a place already.
    pub fn note(&self, diagnostic: Diagnostic) {
        self.diagnostics.borrow_mut().push(diagnostic.or_at(self.resource.span()).about(self.addr));
    }

    pub fn fail<T>(&self, error: Diagnostic) -> Option<T> {
        self.note(error);
        None
    }

    /// The failed read of a data source in a `check` block stops nothing.
    pub fn excuse_if_scoped(&self) {
        let Some(check) = self.resource.config.and_then(|block| block.check.as_ref()) else { return };
        let object = format!("{}check.{check}", self.addr.instance.module.prefix());
        for found in self.diagnostics.borrow_mut().iter_mut().filter(|found| found.is_error()) {
            found.severity = Severity::Warning;
            // Only its own check can wait for such a data source.
            if let Some(&node) = self.walk.graph.dag.followers(self.node).first() {
                self.walk.checks.fail(node, &object, format!("{}: {}", found.summary, found.detail));
            }
        }
    }

    /// Runs an evaluation, and gives its result if it raised no error.
    pub fn checked<T>(&self, evaluate: impl FnOnce(&mut Diagnostics) -> T) -> Option<T> {
        let mut found = Diagnostics::new();
        let result = evaluate(&mut found);
        let sound = !found.has_errors();
        self.diagnostics.borrow_mut().extend(found);
        sound.then_some(result)
    }

    /// Keeps the secrets of the prior object out of the provider's messages.
    pub fn keep_secret(&self, prior: &Value) {
        self.secrets.borrow_mut()[1] = prior.clone();
    }

    fn with_source<T>(&self, work: impl FnOnce(&Source<'_>) -> T) -> T {
        let [config, prior] = &*self.secrets.borrow();
        let body = self.resource.config.map(|block| &block.body);
        work(&Source {
            body,
            schema: self.schema(),
            span: self.resource.span(),
            about: self.addr,
            values: [config, prior],
        })
    }

    /// The diagnostic, placed at the argument that the path leads into.
    pub fn at_path(&self, diagnostic: Diagnostic, path: &Path) -> Diagnostic {
        diagnostic.or_at(self.with_source(|source| source.span_of(path)).as_ref())
    }

    /// The value of a reply that needs no configured provider.
    pub fn local_reply<T>(&self, reply: Reply<T>) -> Option<T> {
        self.with_source(|source| source.report(reply, &mut self.diagnostics.borrow_mut()))
    }

    pub fn reply<T>(&self, reply: Reply<T>) -> Option<T> {
        self.provider_failed.set(self.provider_failed.get() || reply.has_errors());
        self.local_reply(reply)
    }

    pub fn answer<T>(&self, reply: Reply<Answer<T>>) -> Option<T> {
        match self.reply(reply)? {
            Answer::Now(value) => Some(value),
            Answer::Deferred(_) => {
                self.provider_failed.set(true);
                self.fail(self.provider_fault(
                    "Provider deferred changes",
                    "put off its answer, which it was told not to do.".into(),
                ))
            }
        }
    }

    pub fn source(&self) -> ProviderSource {
        self.walk
            .graph
            .provider(self.resource.provider)
            .map_or_else(ProviderSource::builtin, |it| it.addr.source.clone())
    }

    /// An error for a broken rule of the protocol. `fault` goes on from the provider's name.
    pub fn provider_fault(&self, summary: &str, fault: String) -> Diagnostic {
        let provider = self.walk.provider_title(&self.source());
        Diagnostic::error("provider-fault", summary)
            .detail(format!("For {}, the provider {provider} {fault}", self.addr))
            .help("This is a bug in the provider, which a newer version may have fixed:\n  terrane init -upgrade")
    }

    /// The findings as indented lines, without the values of anything marked in `marked`.
    pub fn describe(&self, findings: &[rules::Finding], marked: &[&Value]) -> String {
        let secret: Vec<_> = marked.iter().flat_map(|value| value.marked_paths()).map(|(path, _)| path).collect();
        let line = |finding: &rules::Finding| {
            // The keys inside a sensitive value are sensitive too.
            let around = secret.iter().filter(|path| finding.path.starts_with(path)).min_by_key(|path| path.len());
            let shown = rules::Finding { path: around.unwrap_or(&finding.path).clone(), ..finding.clone() };
            shown.describe(secret.iter().any(|path| overlap(path, &finding.path)))
        };
        findings.iter().map(|finding| format!("\n  {}", line(finding))).collect()
    }

    /// Runs one activity between its two events. `result` picks the object out of what it gives.
    pub fn activity<T>(
        &self,
        activity: Activity<'_>,
        before: &Value,
        work: impl FnOnce() -> Option<T>,
        result: impl FnOnce(&T) -> &Value,
    ) -> Option<T> {
        let events = &self.walk.engine.events;
        SECRETS.learn_from_object(before);
        events.emit(&Event::Started { addr: self.addr, activity, value: before });
        let outcome = self.walk.engine.stop.during(activity, work);
        let after = outcome.as_ref().map(result);
        if let Some(after) = after {
            SECRETS.learn_from_object(after);
        }
        events.emit(&Event::Finished { addr: self.addr, activity, value: after });
        outcome
    }

    /// The block's arguments, with their marks.
    pub fn config(&self) -> Option<Value> {
        self.config_at(&self.at)
    }

    /// The same, with the impure calls in them recorded or played back.
    pub fn config_drawing(&self, draws: &dyn Draws) -> Option<Value> {
        self.config_at(&self.at.with_draws(draws))
    }

    fn config_at(&self, at: &At<'_, '_>) -> Option<Value> {
        let body = &self.resource.config?.body;
        let config = self.checked(|found| decode_body(body, self.schema(), at, found))?;
        self.secrets.borrow_mut()[0] = config.clone();
        if self.resource.mode() == ResourceMode::Ephemeral || !config.deep_marks().is_ephemeral() {
            return Some(config);
        }
        let kept = rules::null_write_only(self.schema(), &config).marked_paths();
        let Some((path, _)) = kept.iter().find(|(_, marks)| marks.is_ephemeral()) else { return Some(config) };
        let argument = path.first().and_then(|step| step.name()).map_or("An argument", |name| name);
        let error = Diagnostic::error("ephemeral-use", "Invalid use of ephemeral value")
            .detail(format!("`{argument}` is stored in the plan and the state, so it cannot take an ephemeral value."))
            .help("Use a write-only argument if the resource has one, or a value that is not ephemeral.");
        self.fail(self.at_path(error, path))
    }

    pub fn validate(&self, provider: &dyn Provider, config: &Value) -> Option<()> {
        let ask = || provider.validate_resource(self.resource.mode(), self.type_name(), config);
        let Some((stand_ins, object)) = self.stand_ins() else { return self.local_reply(ask()) };
        let is_unconfigured = self.walk.settings.stage == Stage::Validate || stand_ins.replaces_object(&object);
        self.local_reply(if is_unconfigured { stand_ins.verdict(&object, config, &ask) } else { ask() })
    }

    /// Runs steps whose failure is an answer rather than an error of the run.
    pub fn quietly<T>(&self, steps: impl FnOnce() -> Option<T>) -> Result<T, Diagnostic> {
        let (earlier, had_failed) = (self.diagnostics.take(), self.provider_failed.get());
        let result = steps();
        self.provider_failed.set(had_failed);
        let error = self.diagnostics.replace(earlier).into_iter().find(Diagnostic::is_error);
        match (result, error) {
            (Some(result), None) => Ok(result),
            (_, error) => Err(error.unwrap_or_else(|| Diagnostic::error("provider-reply", "Provider gave no answer"))),
        }
    }

    fn stand_ins(&self) -> Option<(&dyn StandIns, ProvidedObject<'_>)> {
        let stand_ins = self.walk.engine.stand_ins.as_deref()?;
        let object = ProvidedObject {
            addr: &self.addr.instance,
            provider: &self.walk.graph.provider(self.resource.provider)?.addr,
            schema: &self.resource.schema,
            state: self.walk.settings.state,
            providers: &self.walk.engine.providers,
        };
        Some((stand_ins, object))
    }

    /// `this` is the object for postconditions, and nothing for preconditions.
    pub fn conditions(&self, this: Option<&Value>) -> Option<()> {
        let Some(lifecycle) = self.resource.config.map(|block| &block.lifecycle) else { return Some(()) };
        let name = format_args!("{}{}", self.addr.instance.resource, self.addr.instance.key);
        let found = match this {
            None => self.at.conditions(self.node, Rule::Precondition, &lifecycle.preconditions, &name),
            Some(this) => self.at.with_own(self.node, this).conditions(
                self.node,
                Rule::Postcondition,
                &lifecycle.postconditions,
                &name,
            ),
        };
        self.checked(|diagnostics| diagnostics.extend(found))
    }

    /// Which instance of its provider configuration the configuration picks.
    pub fn provider_key(&self) -> Option<InstanceKey> {
        let Some(key) = &self.resource.provider_key else { return Some(InstanceKey::None) };
        let (walk, mut at) = (self.walk, self.at);
        while walk.graph.modules[at.module].path != key.module {
            let (frame, (caller, _)) = walk.frame(at.module, at.frame).zip(walk.graph.modules[at.module].caller)?;
            at = walk.at_module(caller, frame.parent).with_each(&frame.each);
        }
        let value = self.checked(|found| at.value(&key.expr, found))?;
        let name = convert(&value, &Type::String)
            .ok()
            .filter(|name| !name.has_marks())
            .and_then(|name| name.as_name().cloned());
        name.map(InstanceKey::Str).or_else(|| {
            let error = Diagnostic::error("provider-key", "Invalid provider instance key")
                .detail("The key must be a string that is known at plan time, and neither null nor sensitive.")
                .help("Use the same keys as the provider's `for_each`, such as each.key.");
            self.fail(error.at(key.expr.span()))
        })
    }

    pub fn provider_instance(&self, key: InstanceKey) -> Option<ProviderInstance> {
        let provider = self.walk.graph.provider(self.resource.provider)?;
        // A key from the state is of no use once the provider block has lost its `for_each`.
        let key = if provider.config.is_some_and(|block| block.for_each.is_some()) { key } else { InstanceKey::None };
        Some(ProviderInstance { config: provider.addr.clone(), key })
    }

    pub fn provider(&self, instance: &ProviderInstance) -> Option<Arc<dyn Provider>> {
        match self.stand_ins() {
            Some((stand_ins, object)) => stand_ins.provider(&object, &|| self.configured_provider(instance)),
            None => self.configured_provider(instance),
        }
    }

    pub fn configured_provider(&self, instance: &ProviderInstance) -> Option<Arc<dyn Provider>> {
        let errors = match self.walk.provider(self.resource.provider, &instance.key) {
            Ok(provider) => return Some(provider),
            Err(errors) => errors,
        };
        self.provider_failed.set(true);
        for error in errors {
            if error.code == "provider-instance-missing" {
                self.note(error);
            } else {
                self.diagnostics.borrow_mut().push(error);
            }
        }
        None
    }

    /// The module's `provider_meta` block, if the provider takes one.
    pub fn meta(&self) -> Option<Value> {
        let provider = self.walk.graph.provider(self.resource.provider)?;
        let schema = provider.schema.provider_meta.as_ref()?;
        let block = self.walk.graph.module_of(self.node).config.meta_for(&provider.addr.source);
        let value = block.and_then(|block| self.checked(|found| decode_body(&block.body, schema, &self.at, found)));
        Some(value.map_or_else(|| schema.null_value(), |value| value.unmarked_deep()))
    }

    /// A provider's value with the sensitive marks of `like` and of the schema.
    pub fn marked(&self, value: &Value, like: &Value) -> Value {
        let mut paths = rules::null_write_only(self.schema(), like).without_marks_deep(Marks::EPHEMERAL).marked_paths();
        if let Some((stand_ins, object)) = self.stand_ins() {
            let secrets = stand_ins.secret_attributes(&object).into_iter();
            paths.extend(secrets.map(|name| (Path::root().attribute(name), Marks::SENSITIVE)));
        }
        rules::mark_sensitive(self.schema(), &value.mark_paths(&paths))
    }

    /// The object as far as its arguments tell: every computed attribute that they leave unset is unknown.
    pub fn unread(&self, config: &Value) -> Value {
        let planned =
            rules::null_write_only(self.schema(), &rules::planned_data(self.schema(), &config.unmarked_deep()));
        self.with_origins(&self.marked(&planned, config))
    }

    /// Gives each unknown in an object the attribute that it is as its origin.
    pub fn with_origins(&self, value: &Value) -> Value {
        if value.is_wholly_known() {
            return value.clone();
        }
        let mut cache = self.walk.origins[self.node].lock();
        stamp(value, &mut String::new(), &mut |path| match cache.get(path) {
            Some(origins) => origins.clone(),
            None => {
                let origins = Origins::from(Origin::Attribute { block: self.resource.addr.clone(), path: path.into() });
                cache.entry(path.to_owned()).or_insert(origins).clone()
            }
        })
    }
}

fn stamp(value: &Value, path: &mut String, origins: &mut impl FnMut(&str) -> Origins) -> Value {
    if let Some(unknown) = value.as_unknown() {
        let origins = origins(path.trim_start_matches('.'));
        return Value::refined(unknown.ty.clone(), unknown.refinements.clone(), origins).with_marks(value.marks());
    }
    let names = value.as_entries().filter(|_| matches!(value.ty(), Type::Object(_))).map(|entries| entries.keys());
    let children = value.children().iter().enumerate().map(|(position, child)| {
        if child.is_wholly_known() {
            return child.clone();
        }
        let length = path.len();
        match names {
            Some(names) => path.extend([".", &names[position]]),
            None => path.push_str("[*]"),
        }
        let stamped = stamp(child, path, origins);
        path.truncate(length);
        stamped
    });
    value.with_children(children.collect())
}
