//! Provider configurations, each started and configured once in a walk.

use std::sync::{Arc, OnceLock};

use terrane_base::addr::{InstanceKey, ProviderSource};
use terrane_base::{Diagnostic, Diagnostics};
use terrane_config::{ProviderBlock, Repetition};
use terrane_eval::SECRETS;
use terrane_provider::{Provider, rules};
use terrane_value::{Origin, Origins, Value};

use super::diagnose::Source;
use super::{Deferral, Each, Keys, Stage, UnknownKeys, Walk};
use crate::decode::decode_body;
use crate::graph::{NodeId, ProviderNode, UNUSED_PROVIDER};
use crate::{Cause, Event, Owner};

pub(super) struct Configuration {
    key: InstanceKey,
    value: Value,
    started: OnceLock<Result<Arc<dyn Provider>, Diagnostics>>,
}

impl Walk<'_> {
    pub(super) fn provider_block(
        &self,
        node: NodeId,
        provider: &ProviderNode<'_>,
        deferral: &mut Option<Deferral>,
        diagnostics: &mut Diagnostics,
    ) {
        if let Some(given) = self.engine.stand_ins.as_ref().and_then(|it| it.provider_arguments(&provider.addr)) {
            let given =
                given.iter().cloned().map(|(key, value)| Configuration { key, value, started: OnceLock::new() });
            _ = self.configurations[node].set(given.collect());
            return;
        }
        let Some(block) = provider.config else {
            let value = provider.schema.provider.empty_value();
            _ = self.configurations[node].set(vec![Configuration {
                key: InstanceKey::None,
                value,
                started: OnceLock::new(),
            }]);
            return;
        };
        if provider.is_used {
            self.evaluate_provider(node, provider, block, deferral, diagnostics);
        } else if self.settings.stage == Stage::Validate {
            let mut found = Diagnostics::new();
            self.evaluate_provider(node, provider, block, deferral, &mut found);
            diagnostics.extend(found.into_iter().map(|fault| fault.excused(UNUSED_PROVIDER)));
        }
    }

    fn evaluate_provider(
        &self,
        node: NodeId,
        provider: &ProviderNode<'_>,
        block: &ProviderBlock,
        deferral: &mut Option<Deferral>,
        diagnostics: &mut Diagnostics,
    ) {
        let at = self.at(node, 0);
        let repetition = block.for_each.clone().map_or(Repetition::Single, Repetition::ForEach);
        let Some(keys) = at.keys(&repetition, diagnostics) else { return };
        let decode = |each: &Each, diagnostics: &mut Diagnostics| {
            decode_body(&block.body, &provider.schema.provider, &at.with_each(each), diagnostics)
        };
        if self.settings.stage == Stage::Validate {
            // An empty block may be filled from the environment, so the peers let it pass.
            if block.body.as_native().is_none_or(|body| !body.attributes.is_empty() || !body.blocks.is_empty()) {
                let value = decode(&Each::placeholder(&repetition, &Origins::none()), diagnostics);
                if !diagnostics.has_errors() && provider.is_used {
                    let Some(shared) = diagnostics.keep(self.engine.providers.shared(&provider.addr.source)) else {
                        return;
                    };
                    source_of(provider, &value).report(shared.validate_provider(&value.unmarked_deep()), diagnostics);
                }
            }
            return;
        }
        if let Keys::Unknown(origins) = &keys {
            let owner = Owner::Provider(block.name.to_string());
            diagnostics.keep(self.unknown_keys(node, owner, &repetition, origins, deferral));
        }
        let configurations = (0..keys.len()).map(|position| Configuration {
            key: keys.key(position),
            value: decode(&keys.each(position), diagnostics),
            started: OnceLock::new(),
        });
        _ = self.configurations[node].set(configurations.collect());
    }

    /// Starts a provider before its resources ask for it, so that they do not all stand waiting.
    /// Whatever fails is reported by those resources.
    pub fn start_provider(&self, node: NodeId) {
        let Some(provider) = self.graph.provider(node) else { return };
        let is_replaced = self.engine.stand_ins.as_ref().is_some_and(|it| it.replaces_provider(&provider.addr));
        let is_single = provider.config.is_none_or(|block| block.for_each.is_none());
        if is_single && !is_replaced && self.deferral(node).is_none() {
            _ = self.provider(node, &InstanceKey::None);
        }
    }

    /// The configured provider. The error of a missing key has neither span nor address yet.
    pub fn provider(&self, node: NodeId, key: &InstanceKey) -> Result<Arc<dyn Provider>, Diagnostics> {
        let all = self.configurations[node].get().map_or(&[][..], Vec::as_slice);
        let found =
            all.binary_search_by(|configuration| configuration.key.cmp(key)).ok().zip(self.graph.provider(node));
        let (position, provider) = found.ok_or_else(|| {
            Diagnostic::error("provider-instance-missing", "Provider instance not present")
                .detail(format!("{} has no instance {key}.", self.graph.name(node)))
                .help("Keep the key in the provider's `for_each` until every object that it manages is destroyed.")
        })?;
        let configuration = &all[position];
        let report = |is_over| self.engine.events.emit(&Event::Configuring { provider: &provider.addr, is_over });
        let start = || {
            report(false);
            let started = self.configure(provider, &configuration.value);
            report(true);
            started
        };
        configuration.started.get_or_init(start).clone()
    }

    /// A provider as messages name it, with its version.
    pub fn provider_title(&self, source: &ProviderSource) -> String {
        let version = self.engine.providers.version(source).map(|version| format!(" {version}"));
        source.short() + &version.unwrap_or_default()
    }

    fn configure(&self, provider: &ProviderNode<'_>, value: &Value) -> Result<Arc<dyn Provider>, Diagnostics> {
        let (addr, schema) = (&provider.addr, &provider.schema.provider);
        let required = schema.attributes().iter().find(|(_, attribute)| attribute.required);
        if provider.config.is_none() && (required.is_some() || addr.alias.is_some()) {
            let needs = required.map(|(name, _)| format!(", which must set `{name}`")).unwrap_or_default();
            return Err(Diagnostic::error("provider-configuration-missing", "Provider configuration not present")
                .detail(format!("{addr} has no `provider` block{needs}."))
                .help(format!("Add the block to the root module: provider \"{}\" {{ ... }}", addr.source.type_name))
                .into());
        }
        let _span = tracing::debug_span!("provider", address = %addr).entered();
        let span = provider.config.map(|block| &block.span);
        let started = self.engine.providers.start(&addr.source).map_err(|error| error.or_at(span))?;
        SECRETS.learn_from_object(&rules::mark_sensitive(schema, value));
        let (source, plain) = (source_of(provider, value), value.unmarked_deep());
        let mut diagnostics = Diagnostics::new();
        let configured = source.report(started.validate_provider(&plain), &mut diagnostics).is_some()
            && source.report(started.configure(&plain), &mut diagnostics).is_some();
        if !configured {
            return Err(diagnostics);
        }
        self.report(diagnostics);
        Ok(started)
    }

    /// The attributes that a provider's configuration waits for.
    pub fn provider_waits_for(&self, node: NodeId) -> Vec<String> {
        let origins = Origins::of(self.configurations[node].get().into_iter().flatten().map(|it| &it.value));
        origins.iter().filter(|it| !matches!(it, Origin::Impure { .. })).map(Origin::to_string).collect()
    }

    /// If a provider's failure may be due to its configuration not being known yet, the cause to defer with.
    pub fn provider_excuse(&self, node: NodeId, error: &Diagnostic) -> Option<Cause> {
        let waits_for = self.provider_waits_for(node);
        let error = if error.detail.is_empty() {
            error.summary.clone()
        } else {
            format!("{}: {}", error.summary, error.detail)
        };
        let at = self.graph.provider(node)?.config.map(|block| (&block.span).into());
        (self.settings.unknown_keys == UnknownKeys::Defer && !waits_for.is_empty()).then_some(Cause::Provider {
            error,
            at,
            waits_for,
        })
    }
}

fn source_of<'s>(provider: &'s ProviderNode<'_>, config: &'s Value) -> Source<'s> {
    Source {
        body: provider.config.map(|block| &block.body),
        schema: &provider.schema.provider,
        span: provider.config.map(|block| &block.span),
        about: &provider.addr,
        values: [config, config],
    }
}
