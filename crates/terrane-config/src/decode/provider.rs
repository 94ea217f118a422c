//! `provider` blocks, and references to them.

use std::collections::HashMap;

use terrane_base::{Code, Diagnostic, Name, Span};
use terrane_syntax::{Block, BlockLabel, Expr, ExprKind, Schema, Traversal};

use super::Decoder;
use crate::{ProviderBlock, ProviderName, ProviderRef};

const PROVIDER: Schema = Schema {
    optional: &["alias", "version", "for_each", "count", "depends_on", "source"],
    blocks: &[("_", &[]), ("lifecycle", &[]), ("locals", &[])],
    ..Schema::EMPTY
};

impl Decoder {
    pub(super) fn provider(&mut self, block: &Block) {
        let (content, rest) = self.partial_content(&block.body, &PROVIDER);
        let alias = content.expr("alias").and_then(|expr| self.text(expr)).map(|alias| {
            self.identifier(&BlockLabel { text: alias.value.into(), span: alias.span }, "provider configuration alias")
        });
        let name = ProviderName { name: self.local_name(&block.labels[0].text, &block.labels[0].span), alias };
        self.reserved_blocks(&content, &["lifecycle", "locals"], "provider");
        for argument in ["count", "depends_on", "source"].into_iter().filter_map(|name| content.attribute(name)) {
            self.report(
                Diagnostic::error(Code::ReservedName, "Reserved argument name in provider block")
                    .detail(format!("A provider block cannot have `{}`.", argument.name))
                    .at(&argument.name_span)
                    .help("Remove it. A source goes in `required_providers`, and `for_each` repeats a configuration."),
            );
        }
        let for_each = content.expr("for_each").cloned();
        if name.alias.is_none()
            && let Some(expr) = &for_each
        {
            self.report(
                Diagnostic::error(Code::ProviderForEach, "Alias required when using \"for_each\"")
                    .detail("A provider's default configuration has exactly one instance.")
                    .at(expr.span())
                    .help("Add an `alias` to this block."),
            );
        }
        let version = content.expr("version").and_then(|expr| self.constraints(expr, str::parse));
        if let Some(version) = &version {
            let summary = "Version constraints inside provider configuration blocks are deprecated";
            self.report(
                Diagnostic::warning(Code::ProviderBlockVersion, summary)
                    .at(&version.span)
                    .help("Move the constraint to the provider's entry in `required_providers`."),
            );
        }
        let body = self.with_escaped(&content, rest);
        let provider = ProviderBlock { name: name.clone(), for_each, version, body, span: block.header.clone() };
        if let Some(first) = self.module.providers.insert(name.clone(), provider) {
            self.duplicate_provider(&name, &block.header, &first.span);
        }
    }

    fn duplicate_provider(&mut self, name: &ProviderName, again: &Span, first: &Span) {
        self.report(
            Diagnostic::error(Code::DuplicateDeclaration, "Duplicate provider configuration")
                .detail(format!("The provider configuration `{name}` is already declared at {first}."))
                .at(again)
                .label(first, "first declared here")
                .help("Remove one of the two, or give it an `alias` of its own."),
        );
    }

    /// Reports providers that the module knows by two names.
    pub(super) fn check_provider_names(&mut self) {
        let mut declared = HashMap::new();
        for required in self.module.required_providers.values() {
            if let Some(other) = declared.insert(&required.source, &required.name) {
                self.diagnostics.push(
                    Diagnostic::warning(Code::DuplicateRequiredProvider, "Duplicate required provider")
                        .detail(format!(
                            "`{other}` and `{}` both stand for {}.",
                            required.name,
                            required.source.short()
                        ))
                        .at(&required.span)
                        .help("Keep one name, and tell configurations apart with `alias`."),
                );
            }
        }
        let mut configured = HashMap::new();
        for block in self.module.providers.clone().into_values() {
            let key = (self.module.provider_source(&block.name.name), block.name.alias.clone());
            if let Some(first) = configured.insert(key, block.span.clone()) {
                self.duplicate_provider(&block.name, &block.span, &first);
            }
        }
    }

    pub(super) fn local_name(&mut self, name: &Name, span: &Span) -> Name {
        let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() && !c.is_uppercase());
        if !name.split('-').all(is_word) {
            self.report(
                Diagnostic::error(Code::InvalidName, "Invalid provider local name")
                    .detail(format!("{name:?} cannot name a provider."))
                    .at(span)
                    .help("Use lower-case letters and digits, with single dashes between them."),
            );
        }
        name.clone()
    }

    pub(super) fn provider_ref(&mut self, expr: &Expr) -> Option<ProviderRef> {
        let expr = self.unquoted(expr, "references");
        self.provider_ref_from(as_reference(&expr).as_ref(), expr.span())
    }

    pub(super) fn provider_ref_from(&mut self, traversal: Option<&Traversal>, span: &Span) -> Option<ProviderRef> {
        let parts = traversal.and_then(|traversal| match &traversal.steps[..] {
            [] => Some((traversal, None, None)),
            [alias] => Some((traversal, Some(alias.attribute()?), None)),
            [alias, key] => Some((traversal, Some(alias.attribute()?), Some(key.index()?))),
            _ => None,
        });
        let (traversal, alias, key) = self.diagnostics.keep(parts.ok_or_else(|| {
            Diagnostic::error(Code::InvalidProviderReference, "Invalid provider configuration reference")
                .detail("A provider configuration is named directly, and cannot be computed.")
                .at(span)
                .help("Write `NAME`, `NAME.ALIAS` or, for a provider block with `for_each`, `NAME.ALIAS[KEY]`.")
        }))?;
        let name = ProviderName { name: self.local_name(&traversal.root, span), alias: alias.cloned() };
        Some(ProviderRef { name, key: key.cloned(), span: span.clone() })
    }
}

/// The null provider's name parses as a literal, so `null.east` is not an ordinary reference.
pub(super) fn as_reference(expr: &Expr) -> Option<Traversal> {
    let (base, steps) = match expr.as_native().kind() {
        ExprKind::Reference(traversal) => return Some(traversal.clone()),
        ExprKind::Access(base, steps) => (base, steps.clone()),
        _ => (expr, Vec::new()),
    };
    Some(Traversal { root: base.as_keyword()?.into(), root_span: base.span().clone(), steps })
}
