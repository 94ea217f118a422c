//! Whether a call passes its module the providers that the module asks for.

use terrane_base::addr::ModulePath;
use terrane_base::{Code, Diagnostic, Diagnostics};
use terrane_syntax::Schema;

use crate::{Config, Module, ModuleCall, PassedProvider, ProviderBlock, ProviderName};

pub(super) fn check(config: &Config, path: &ModulePath, child: &Module, call: &ModuleCall, out: &mut Diagnostics) {
    let Some(caller) = path.parent().and_then(|(parent, _)| config.module(&parent)) else { return };
    out.extend(call.providers.iter().filter_map(|passed| passed_fault(path, caller, child, passed)));
    for required in child.required_providers.values() {
        for alias in &required.configuration_aliases {
            let name = ProviderName { name: required.name.clone(), alias: Some(alias.value.clone()) };
            if !call.providers.iter().any(|passed| passed.in_child.value == name)
                && !child.providers.contains_key(&name)
            {
                out.push(
                    Diagnostic::error(Code::ProviderNotPassed, "Missing required provider configuration")
                        .detail(format!("The module needs a configuration named `{name}`, and this call passes none."))
                        .at(&call.span)
                        .label(&alias.span, "asked for here")
                        .help(format!("Add `{name} = {}` to the call's `providers`.", required.name)),
                );
            }
        }
    }
    for block in child.providers.values() {
        if configures(block) {
            out.extend(repeated_above(config, path, block));
        } else {
            out.push(
                Diagnostic::warning(Code::EmptyProviderBlock, "Redundant empty provider block")
                    .detail("An empty block is the old way for a module to ask its caller for a provider.")
                    .at(&block.span)
                    .help(
                        "Remove it, and list the provider in `required_providers`, with any `configuration_aliases`.",
                    ),
            );
        }
    }
}

/// Whether the block sets anything, rather than standing in for a configuration that is passed.
fn configures(block: &ProviderBlock) -> bool {
    let mut unexpected = Diagnostics::new();
    block.body.content(&Schema::EMPTY, &mut unexpected);
    !unexpected.is_empty() || block.version.is_some() || block.for_each.is_some()
}

fn passed_fault(path: &ModulePath, caller: &Module, child: &Module, passed: &PassedProvider) -> Option<Diagnostic> {
    let name = &passed.in_child.value;
    let span = &passed.in_child.span;
    let wanted = child.provider_source(&name.name);
    let given = caller.provider_source(&passed.in_parent.name.name);
    let block = child.providers.get(name);
    if let Some(own) = block.filter(|block| configures(block)) {
        return Some(
            Diagnostic::error(Code::ProviderOverridden, "Cannot override provider configuration")
                .detail(format!("{path} configures `{name}` itself, at {}.", own.span))
                .at(span)
                .help("Remove that block, or this entry."),
        );
    }
    if wanted != given {
        return Some(
            Diagnostic::error(Code::ProviderTypeMismatch, "Provider type mismatch")
                .detail(format!(
                    "In {path}, `{}` is {wanted}, but `{}` here is {given}.",
                    name.name, passed.in_parent.name
                ))
                .at(&passed.in_parent.span)
                .help("Give the provider the same `source` in both modules' `required_providers`."),
        );
    }
    let declared = child.required_providers.get(&name.name).is_some_and(|required| {
        name.alias.as_ref().is_none_or(|alias| required.configuration_aliases.iter().any(|it| it.value == *alias))
    });
    if declared || block.is_some() {
        return None;
    }
    Some(
        Diagnostic::warning(Code::ProviderUndeclared, "Reference to undefined provider")
            .detail(format!("{path} does not declare `{name}`, so it is taken to mean {}.", wanted.short()))
            .at(span)
            .help("Add it to that module's `required_providers`, with any alias in `configuration_aliases`."),
    )
}

/// A provider is configured once, so no call on the way to its block may repeat or wait.
fn repeated_above(config: &Config, path: &ModulePath, block: &ProviderBlock) -> Option<Diagnostic> {
    let mut calls =
        std::iter::successors(Some(path.clone()), |path| Some(path.parent()?.0)).map_while(|it| config.call(&it));
    let (argument, expr) = calls.find_map(|call| {
        let waits = || call.depends_on.first().map(|first| ("depends_on", &first.expr));
        call.repetition.keyword().zip(call.repetition.expr()).or_else(waits)
    })?;
    Some(
        Diagnostic::error(
            Code::ProviderInRepeatedModule,
            "Module is incompatible with count, for_each, and depends_on",
        )
        .detail(format!(
            "{path} configures a provider of its own, so a call that leads to it cannot have `{argument}`."
        ))
        .at(expr.span())
        .label(&block.span, "configured here")
        .help("Move the provider block to the root module, and hand it down with `providers`."),
    )
}
