//! `import` blocks and the `import` command: finding an existing object and reading it.

use std::collections::BTreeMap;

use terrane_base::addr::{InstanceAddr, InstanceKey, ModuleStep, ObjectAddr};
use terrane_base::{Diagnostic, Diagnostics, Span};
use terrane_config::{Import, ImportId};
use terrane_provider::{ImportTarget, Provider};
use terrane_syntax::Expr;
use terrane_value::{Kind, Type, Value, convert};

use super::block::Outcome;
use super::{Goal, Planner};
use crate::graph::{NodeId, ResourceNode};
use crate::walk::{At, Deferral, Each, Keys, Prior, Subject};
use crate::{Action, Activity, Change, Importing, Mode, Owner, Plan};

fn target_missing() -> Diagnostic {
    Diagnostic::error("import-target-missing", "Configuration for import target does not exist")
}

#[derive(Clone)]
pub(super) struct Request {
    /// A string id, or an identity.
    by: Value,
    /// The block's header and its `to`; nothing for the command.
    spans: Option<(Span, Span)>,
}

impl Request {
    pub fn importing(&self, generate_config: bool) -> Importing {
        let id = self.by.as_str().map(str::to_owned);
        Importing { identity: id.is_none().then(|| self.by.clone()), id, generate_config }
    }
}

/// Evaluates one `import` block.
struct Reader<'r, 'w, 'a> {
    at: At<'w, 'a>,
    node: NodeId,
    deferral: &'r mut Option<Deferral>,
    diagnostics: &'r mut Diagnostics,
}

impl<'a> Planner<'_, 'a> {
    pub(super) fn import_block(&self, node: NodeId, import: &Import) -> bool {
        let walk = self.walk;
        let (mut deferral, mut diagnostics) = (walk.inherited_deferral(node), Diagnostics::new());
        let Some((target, resource)) =
            walk.graph.blocks.get(&import.to.block()).and_then(|&node| Some((node, walk.graph.resource(node)?)))
        else {
            return true;
        };
        let mut reader = Reader { at: walk.at(node, 0), node, deferral: &mut deferral, diagnostics: &mut diagnostics };
        for each in &reader.elements(import).unwrap_or_default() {
            let mut reader = Reader {
                at: walk.at(node, 0).with_each(each),
                node,
                deferral: &mut deferral,
                diagnostics: &mut diagnostics,
            };
            let (Some(addr), Some(by)) = (reader.address(import), reader.id(import, resource)) else { continue };
            let request = Request { by, spans: Some((import.span.clone(), import.to.span.clone())) };
            if let Some(Request { spans: Some((first, _)), .. }) =
                self.imports.lock().entry(target).or_default().insert(addr.clone(), request)
            {
                let error =
                    Diagnostic::error("duplicate-import", format!("Duplicate import configuration for \"{addr}\""))
                        .detail("An instance can be imported from only one object.")
                        .help("Remove one of the two.");
                diagnostics.push(
                    error
                        .at(&first.clone().max(import.span.clone()))
                        .label(&first.min(import.span.clone()), "also imported here"),
                );
            }
        }
        walk.defer(node, deferral);
        walk.report(diagnostics)
    }

    pub(super) fn import_request(&self, subject: &Subject<'_, '_>) -> Option<Request> {
        match self.goal {
            Goal::Import(request) => Some(Request { by: Value::string(&*request.id), spans: None }),
            _ if subject.resource.imports.is_empty() => None,
            _ => self.imports.lock().get(&subject.node)?.get(&subject.addr.instance).cloned(),
        }
    }

    /// The targets of imports that are not among the block's instances, and not in the state.
    pub(super) fn undeclared_imports(
        &self,
        node: NodeId,
        resource: &ResourceNode<'a>,
        keys: &[Keys],
    ) -> impl Iterator<Item = ObjectAddr> {
        let mut targets: Vec<_> = match self.goal {
            Goal::Import(request) if request.addr.block() == resource.addr => vec![request.addr.clone()],
            _ if resource.imports.is_empty() => Vec::new(),
            _ => self.imports.lock().get(&node).into_iter().flat_map(|requests| requests.keys()).cloned().collect(),
        };
        let was_free = |addr: &InstanceAddr| self.state.current(addr).is_none() && !self.shifted.contains_key(addr);
        targets.retain(|addr| self.position(node, keys, addr).is_none() && was_free(addr));
        targets.into_iter().map(|addr| addr.current())
    }

    pub(super) fn plan_undeclared_import(
        &self,
        subject: &Subject<'_, '_>,
        keys: &[Keys],
        outcome: &mut Outcome,
    ) -> Option<()> {
        let (addr, request) = (&subject.addr.instance, self.import_request(subject)?);
        if !self.selection.has_instance(subject.node, addr) {
            return Some(());
        }
        let can_generate = subject.resource.config.is_none() && addr.module.is_root() && addr.key.is_none();
        let is_allowed = match request.spans {
            Some(_) => can_generate && self.options.generate_config,
            // The command takes the user's word for a key that is not known yet.
            None => !self.walk.has_final_keys(subject.node),
        };
        if !is_allowed {
            let to = request.spans.as_ref().map(|(_, to)| to);
            let correct = if to.is_some() { "Correct the address in `to`" } else { "Correct the address" };
            let error = target_missing()
                .detail(format!(
                    "The configuration declares no {addr}, so the object would be destroyed as soon as it was imported."
                ))
                .suggest(&addr.to_string(), self.vacancies(subject, keys).iter().map(ToString::to_string))
                .help(match subject.resource.config {
                    Some(_) => format!("{correct}, or add the key to the `count` or `for_each`."),
                    None if can_generate => {
                        "Add the resource block, or have it written:\n  terrane plan -generate-config-out=generated.tf"
                            .into()
                    }
                    None => format!("{correct}, or add the resource block."),
                });
            return subject.fail(match to {
                Some(to) => {
                    error.at(to).help("If the import has been done and the object moved, delete the `import` block.")
                }
                None => error,
            });
        }
        let instance = subject.provider_instance(InstanceKey::None)?;
        let prior = self.import(subject, &*subject.provider(&instance)?, &request)?;
        self.store(subject, &instance, &prior, Default::default(), outcome)?;
        outcome.change = Some(Box::new(Change {
            importing: Some(request.importing(true)),
            before_identity: prior.identity.clone(),
            after_identity: prior.identity,
            ..Change::new(subject.addr.clone(), instance, Action::NoOp, prior.value.clone(), prior.value)
        }));
        Some(())
    }

    /// An `import` block asks for the object to be kept, so the loss of its resource block is taken for a slip.
    pub(super) fn refuse_finished_import(&self, subject: &Subject<'_, '_>) -> Option<()> {
        let ResourceNode { config, removed, .. } = subject.resource;
        let is_lost = self.goal.is(Mode::Normal) && config.is_none() && removed.is_none();
        let Some((_, to)) = self.import_request(subject).and_then(|it| it.spans).filter(|_| is_lost) else {
            return Some(());
        };
        let detail = format!("The configuration no longer declares {}, so it would be destroyed.", subject.addr);
        let help = "The import has been done, so delete the `import` block. After that, if the resource was only \
                    renamed:\n  terrane fix moves";
        subject.fail(target_missing().detail(detail).at(&to).help(help))
    }

    /// Some of the block's declared instances that have no object. Each wrong import asks, so the search is bounded.
    fn vacancies(&self, subject: &Subject<'_, '_>, keys: &[Keys]) -> Vec<InstanceAddr> {
        const SEARCHED: usize = 200;
        let frames = self.walk.frames(subject.at.module).into_iter().flat_map(|frames| &frames.all);
        let declared = frames.zip(keys).flat_map(|(frame, keys)| {
            (0..keys.len()).map(|position| InstanceAddr {
                module: frame.addr.clone(),
                resource: subject.resource.addr.resource.clone(),
                key: keys.key(position),
            })
        });
        declared.take(SEARCHED).filter(|addr| self.state.current(addr).is_none()).collect()
    }

    /// Two addresses for one object. A plan that destroys either has a hazard, and needs no warning.
    pub(super) fn warn_of_twins(&self, plan: &Plan) {
        let mut imported: Vec<_> =
            plan.changes.iter().filter(|it| it.importing.is_some()).map(|it| it.addr.clone()).collect();
        if let Goal::Import(request) = self.goal {
            imported = vec![request.addr.current()];
        }
        let state = &plan.prior_state;
        let identity = |addr: &ObjectAddr| {
            Some((
                addr.instance.resource.type_name.clone(),
                state.provider(&addr.instance)?.to_string(),
                state.object(addr)?.id()?,
            ))
        };
        let imported: BTreeMap<_, _> = imported.into_iter().filter_map(|addr| Some((identity(&addr)?, addr))).collect();
        let action = |addr: &ObjectAddr| {
            plan.changes.binary_search_by(|it| it.addr.cmp(addr)).map_or(Action::NoOp, |at| plan.changes[at].action)
        };
        for (other, _) in
            state.objects().take_while(|_| !imported.is_empty()).filter(|(addr, _)| addr.instance.resource.is_managed())
        {
            if let Some(new) = identity(&other)
                .and_then(|it| imported.get(&it))
                .filter(|new| **new != other && action(&other) != Action::Forget && !action(&other).destroys())
            {
                let block = self.walk.engine.config.resource(&new.instance.block());
                let warning = Diagnostic::warning("already-managed", "Object is already managed")
                    .detail(format!(
                        "{new} is imported with the same id as {other}. If they are one object, destroying either \
                         destroys both."
                    ))
                    .help(format!(
                        "To give an object a new address, move it rather than import it:\n  moved {{\n    from = {}\n    to   = {}\n  }}",
                        other.instance, new.instance
                    ));
                self.walk.report(warning.or_at(block.map(|block| &block.span)));
            }
        }
    }

    pub(super) fn import(
        &self,
        subject: &Subject<'_, '_>,
        provider: &dyn Provider,
        request: &Request,
    ) -> Option<Prior> {
        let target = request.by.as_str().map_or(ImportTarget::Identity(&request.by), ImportTarget::Id);
        let span = request.spans.as_ref().map(|(block, _)| block);
        let missing = || {
            let error = Diagnostic::error("import-missing", "Cannot import non-existent remote object")
                .detail(format!("The provider found no {} for {}.", subject.type_name(), request.by))
                .help("Check the id, and the provider's region, account and endpoint. To create the object instead, remove the import.");
            subject.note(error.or_at(span));
        };
        let find = || {
            let mut reply = provider.import(subject.type_name(), target);
            reply.diagnostics.iter_mut().for_each(|found| found.diagnostic = found.diagnostic.clone().or_at(span));
            let mut found = subject.answer(reply)?.into_iter().filter(|found| *found.type_name == *subject.type_name());
            let Some(stub) = found.next().map(|found| found.object).filter(|object| !object.value.is_null()) else {
                missing();
                return None;
            };
            let value = subject.marked(&stub.value.unknown_as_null(), &stub.value);
            Some(Prior { value, private: stub.private, identity: stub.identity, tainted: false })
        };
        let activity = Activity::Import(request.by.as_str().unwrap_or_default());
        let stub = subject.activity(activity, &subject.schema().null_value(), find, |stub| &stub.value)?;
        let mut prior = subject.refresh(provider, &stub)?;
        if prior.value.is_null() {
            missing();
            return None;
        }
        // What the configuration keeps secret is as secret in the imported object.
        if let Some(block) = subject.resource.config {
            let config =
                crate::decode::decode_body(&block.body, subject.schema(), &subject.at, &mut Diagnostics::new());
            prior.value = subject.marked(&prior.value, &config);
        }
        Some(prior)
    }
}

impl Reader<'_, '_, '_> {
    /// A value that is known, not null and not secret.
    fn plain(&mut self, argument: &str, expr: &Expr, whole: bool) -> Option<Value> {
        let value = self.at.try_value(expr, self.diagnostics)?;
        if !(if whole { value.deep_marks() } else { value.marks() }).is_empty() {
            return self.invalid(argument, expr, "is sensitive or ephemeral, and the plan would show it");
        } else if value.is_null() {
            return self.invalid(argument, expr, "is null");
        } else if value.is_unknown() || (value.has_unknown() && (whole || matches!(value.ty(), Type::Set(_)))) {
            let deferred = self.at.walk.unknown_argument(
                self.node,
                Owner::Import,
                (argument, expr.span()),
                &value.origins(),
                self.deferral,
            );
            self.diagnostics.keep(deferred);
            return None;
        }
        Some(value)
    }

    fn invalid<T>(&mut self, argument: &str, expr: &Expr, fault: &str) -> Option<T> {
        let error = Diagnostic::error("invalid-import", format!("Invalid import {argument} argument"))
            .detail(format!("The value in the import's `{argument}` {fault}."))
            .help("Correct it. To import only some elements, filter them in the import's `for_each`.");
        self.diagnostics.push(error.at(expr.span()));
        None
    }

    fn elements(&mut self, import: &Import) -> Option<Vec<Each>> {
        let Some(expr) = &import.for_each else { return Some(vec![Each::None]) };
        let value = self.plain("for_each", expr, false)?;
        let each = |key, value: &Value| Each::Entry(key, Some(value.clone()));
        match value.kind() {
            Kind::Map(entries) | Kind::Object(entries) => {
                Some(entries.iter().map(|(key, value)| each(Value::string(key.clone()), value)).collect())
            }
            Kind::Set(items) => Some(items.iter().map(|item| each(item.clone(), item)).collect()),
            Kind::List(items) | Kind::Tuple(items) => {
                Some(items.iter().enumerate().map(|(index, item)| each(Value::number(index), item)).collect())
            }
            _ => self.invalid("for_each", expr, "is not a map, set or list"),
        }
    }

    fn key(&mut self, expr: Option<&Expr>) -> Option<InstanceKey> {
        let Some(expr) = expr else { return Some(InstanceKey::None) };
        let key = self.plain("to", expr, true)?;
        let index = key.as_i64().filter(|index| *index >= 0).map(InstanceKey::Int);
        index
            .or(key.as_name().cloned().map(InstanceKey::Str))
            .or_else(|| self.invalid("to", expr, "is neither a string nor a whole number"))
    }

    fn address(&mut self, import: &Import) -> Option<InstanceAddr> {
        let steps = import
            .to
            .module
            .iter()
            .map(|(call, key)| Some(ModuleStep { call: call.clone(), key: self.key(key.as_ref())? }));
        let module = steps.collect::<Option<_>>()?;
        Some(InstanceAddr { module, resource: import.to.resource.clone(), key: self.key(import.to.key.as_ref())? })
    }

    fn id(&mut self, import: &Import, resource: &ResourceNode<'_>) -> Option<Value> {
        match &import.id {
            ImportId::Id(expr) => {
                let id =
                    convert(&self.plain("id", expr, true)?, &Type::String).ok().filter(|id| id.as_str() != Some(""));
                id.or_else(|| self.invalid("id", expr, "must be a string that is not empty"))
            }
            ImportId::Identity(expr) => {
                let Some(schema) = &resource.schema.identity else {
                    return self.invalid(
                        "identity",
                        expr,
                        &format!("is of no use, since {} has no identity and takes an `id`", resource.type_name()),
                    );
                };
                let attributes = schema.block.attributes();
                let optional =
                    attributes.iter().filter(|(_, attribute)| !attribute.required).map(|(name, _)| name.clone());
                let ty = Type::object_with_optional(
                    attributes.iter().map(|(name, attribute)| (name.clone(), attribute.ty.clone())),
                    optional,
                );
                let identity = convert(&self.plain("identity", expr, true)?, &ty);
                identity
                    .map_err(|error| {
                        self.invalid::<()>("identity", expr, &format!("does not suit the type's identity: {error}"))
                    })
                    .ok()
            }
        }
    }
}
