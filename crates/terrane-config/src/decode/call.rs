//! `module` blocks.

use terrane_base::{Code, Diagnostic};
use terrane_syntax::{Block, Expr, Schema};

use super::Decoder;
use super::provider::as_reference;
use crate::{ModuleCall, PassedProvider, Spanned};

const CALL: Schema = Schema {
    required: &["source"],
    optional: &["version", "count", "for_each", "depends_on", "providers", "ignore_nested_deprecations"],
    blocks: &[("_", &[]), ("lifecycle", &[]), ("locals", &[]), ("provider", &["type"])],
};

const LIFECYCLE: Schema = Schema { optional: &["enabled"], ..Schema::EMPTY };

impl Decoder {
    pub(super) fn call(&mut self, block: &Block) {
        let (content, rest) = self.partial_content(&block.body, &CALL);
        let name = self.identifier(&block.labels[0], "module instance name");
        self.reserved_blocks(&content, &["locals", "provider"], "module");
        let lifecycle = self.single(&content, "lifecycle").map(|lifecycle| self.content(&lifecycle.body, &LIFECYCLE));
        let arguments = self.with_escaped(&content, rest).just_attributes(&mut self.diagnostics);
        let Some(source) = content.expr("source") else { return };
        let call = ModuleCall {
            name: name.clone(),
            source: source.clone(),
            version: content.expr("version").cloned(),
            repetition: self.repetition(&content, lifecycle.and_then(|content| content.expr("enabled").cloned())),
            depends_on: self.depends_on(&content),
            providers: content.expr("providers").map(|expr| self.passed_providers(expr)).unwrap_or_default(),
            arguments: arguments.into_iter().map(|argument| (argument.name.clone(), argument)).collect(),
            ignore_nested_deprecations: self.flag(&content, "ignore_nested_deprecations").unwrap_or(false),
            span: block.header.clone(),
            extent: block.span(),
        };
        if let Some(first) = self.module.calls.insert(name.clone(), call) {
            self.duplicate("Duplicate module call", &format!("module.{name}"), &block.header, &first.span);
        }
    }

    pub(super) fn passed_providers(&mut self, expr: &Expr) -> Vec<PassedProvider> {
        let mut passed: Vec<PassedProvider> = Vec::new();
        for item in self.diagnostics.keep(expr.static_map()).unwrap_or_default() {
            let key = item.key.key_as_traversal();
            let key = key.or_else(|| as_reference(&self.unquoted(&item.key, "references")));
            let in_child = self.provider_ref_from(key.as_ref().filter(|key| key.steps.len() < 2), item.key.span());
            let Some((in_child, in_parent)) = in_child.zip(self.provider_ref(&item.value)) else { continue };
            if let Some(first) = passed.iter().find(|first| first.in_child.value == in_child.name) {
                let error = Diagnostic::error(Code::DuplicateDeclaration, "Duplicate provider address").detail(
                    format!("`{}` is already given a configuration at {}.", in_child.name, first.in_child.span),
                );
                self.report(error.at(&in_child.span).help("Remove one of the two entries."));
            }
            passed.push(PassedProvider { in_child: Spanned { value: in_child.name, span: in_child.span }, in_parent });
        }
        passed
    }
}
