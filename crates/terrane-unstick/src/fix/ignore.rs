//! `fix ignore`: adding an attribute to `ignore_changes`.
//!
//! The path is checked against the schema, and written in the form that has an effect. The list and the `lifecycle`
//! block are added where they are missing.

use terrane_base::addr::Target;
use terrane_base::{Diagnostic, Diagnostics, SourceFile};
use terrane_config::{IgnoreChanges, ResourceBlock};
use terrane_provider::Block;
use terrane_syntax::{Expr, Key, parse_expression};
use terrane_value::{Path, PathStep, Type};

use super::subject::Subject;
use super::{Proposal, Workbench, declined};
use crate::rewrite::Edits;

pub fn ignore(bench: &Workbench<'_>, target: &Target, attribute: &str) -> Result<Proposal, Diagnostics> {
    let config = &bench.engine.config;
    let subject = Subject::find(config, target)?;
    let addr = target.block().filter(|it| it.resource.is_managed());
    let Some((block, addr)) = addr.and_then(|addr| Some((config.resource(&addr)?, addr))) else {
        let reason = format!("{target} is not a managed resource, and only those have `ignore_changes`.");
        return Err(declined("Cannot ignore changes here", reason)
            .at(subject.span)
            .help("Name a `resource` block.")
            .into());
    };
    let catalog = bench.engine.providers.schema(&config.provider_for(&addr.module, block).addr.source)?;
    let schema = &catalog.resource(addr.resource.mode, &addr.resource.type_name)?.block;
    let path = path(schema, attribute).map_err(|error| error.at(subject.span))?;
    if is_ignored(block, &path) {
        return Ok(Proposal::default());
    }
    let syntax = subject.syntax()?;
    let mut edits = Edits::default();
    let lifecycle = syntax.body.as_native().and_then(|it| it.blocks_of("lifecycle").next());
    if let Some(lifecycle) = lifecycle {
        match lifecycle.body.as_native().and_then(|it| it.expr("ignore_changes")) {
            Some(list) => edits.add_to_list(list, &path.to_string()),
            None => edits.add_to(&lifecycle.body, &format!("ignore_changes = [{path}]")),
        }
    } else {
        edits.add_to(&syntax.body, &format!("\nlifecycle {{\n  ignore_changes = [{path}]\n}}"));
    }
    bench.prove(bench.trial(edits.finish(config)?)?)
}

/// The path in the form that has an effect: Terraform and OpenTofu accept `tags.Name`, and then ignore only
/// `tags["Name"]`.
fn path(schema: &Block, text: &str) -> Result<Path, Diagnostic> {
    let invalid = |reason: String| {
        declined("Invalid attribute", reason)
            .help("Write it as `ignore_changes` does: tags, 'tags[\"Name\"]' or 'rule[0].port'.")
    };
    let expr = parse_expression(&SourceFile::new("", text)).ok();
    let traversal = expr.as_ref().and_then(Expr::as_traversal);
    let traversal = traversal.ok_or_else(|| invalid(format!("{text:?} is not the path of an attribute.")))?;
    let mut path = Path::root().attribute(traversal.root.clone());
    let mut ty = schema.ty().attribute(&traversal.root).ok_or_else(|| {
        let names = schema.attributes().keys().chain(schema.blocks().keys());
        declined("Unsupported attribute", format!("This resource type has no attribute named {:?}.", traversal.root))
            .suggest(&traversal.root, names)
            .help("To list its attributes:\n  terrane providers schema -json")
    })?;
    for step in &traversal.steps {
        let step = match (step.attribute(), step.key()) {
            (Some(name), _) if matches!(ty, Type::Map(_)) => PathStep::Key(name.clone()),
            (Some(name), _) => PathStep::Attribute(name.clone()),
            (_, Some(Key::String(name))) if matches!(ty, Type::Object(_)) => PathStep::Attribute(name.clone()),
            (_, Some(Key::String(name))) => PathStep::Key(name.clone()),
            (_, Some(Key::Integer(index))) if index >= 0 => PathStep::Index(index.unsigned_abs() as usize),
            _ => return Err(invalid(format!("{text:?} has an index that cannot be used."))),
        };
        ty = ty.element().or_else(|| ty.attribute(step.name()?)).unwrap_or(&Type::Dynamic);
        path.push(step);
    }
    if schema.attribute_at(&path).is_some_and(|it| !it.is_configurable()) {
        return Err(declined(
            "Nothing to ignore",
            format!("Only the provider sets `{text}`, so ignoring it has no effect."),
        )
        .help("Name the argument that the plan wants to change."));
    }
    Ok(path)
}

fn is_ignored(block: &ResourceBlock, path: &Path) -> bool {
    match &block.lifecycle.ignore_changes {
        IgnoreChanges::All => true,
        IgnoreChanges::Paths(paths) => paths.iter().any(|it| path.starts_with(&it.value)),
    }
}
