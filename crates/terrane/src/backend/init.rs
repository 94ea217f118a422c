//! The part of `init` that sets up the backend.

use std::path::Path;

use serde_json::Value as Json;
use terrane_backend::{Argument, DEFAULT_WORKSPACE, Observer, Settings, local};
use terrane_base::{Diagnostic, Diagnostics};
use terrane_config::Module;
use terrane_eval::{ConstantScope, Scope, evaluate};
use terrane_syntax::{decode_source, parse_expression, parse_file, read_source};

use super::arguments::{Secrets, read_into, to_json};
use super::migrate::{Origin, migrate};
use super::record::{Declared, Recorded};
use super::{Backend, Keys, select_workspace, workspace, workspace_override};
use crate::cli::{Context, Flag};

pub const INIT_FLAGS: &[Flag] = &[
    Flag::value("backend-config", "NAME=VALUE|FILE", "Add to the backend block's arguments. May be repeated."),
    Flag::switch("migrate-state", "Copy the state from the backend that was set up before."),
    Flag::switch("force-copy", "Like -migrate-state, and answer yes to its questions."),
    Flag::switch("reconfigure", "Forget the backend that was set up before, and copy nothing from it."),
];

/// Sets up the root module's backend, moving the state there if asked to.
pub fn init(cx: &Context, root: &Module, scope: &dyn Scope) -> Result<Backend, Diagnostics> {
    let (reconfigure, moving) =
        (cx.args.flag("reconfigure"), cx.args.flag("migrate-state") || cx.args.flag("force-copy"));
    if reconfigure && cx.args.flag("migrate-state") {
        let error =
            Diagnostic::error("init-flags", "The -migrate-state and -reconfigure options are mutually-exclusive");
        return Err(error
            .detail("One copies the state from the earlier backend, and the other ignores that backend.")
            .into());
    }
    let keys = Keys::of(root, scope)?;
    let declared = Declared::of(root, scope)?;
    let recorded = if reconfigure { None } else { Recorded::read(cx)? };
    let overridden = cx.args.value("backend-config").is_some();
    let (kind, settings) = match (&declared, &recorded) {
        (Some(block), Some(recorded)) if !overridden && recorded.covers(block) => recorded.settings()?,
        (Some(block), _) => (block.kind, with_overrides(cx, block, scope)?),
        (None, _) => (&local::KIND, Settings::default()),
    };
    let at_block = |error: Diagnostic| error.or_at(root.backend.as_ref().map(|block| &block.span));
    let mut backend = Backend::new(cx, kind, &settings, workspace(cx)?, keys.clone()).map_err(at_block)?;
    if declared.is_none() && overridden {
        backend.notices.warn(
            Diagnostic::warning("backend-missing", "Missing backend configuration")
                .detail("-backend-config has no effect, because the configuration has no backend block.")
                .help("Add one, as in `terraform { backend \"local\" {} }`."),
        );
    }
    let earlier = |kind, settings: &Settings| Backend::new(cx, kind, settings, workspace(cx)?, keys.clone());
    let unchanged =
        |recorded: &Recorded| recorded.settings().is_ok_and(|was| (was.0.name, &was.1) == (kind.name, &settings));
    let fresh = match &recorded {
        Some(recorded) if declared.is_some() && unchanged(recorded) => false,
        Some(recorded) if moving => {
            let (kind, settings) = recorded.settings()?;
            migrate(cx, &earlier(kind, &settings)?, &backend, Origin::Configured)?;
            true
        }
        Some(recorded) => return Err(at_block(changed(recorded)).into()),
        None if declared.is_some() => {
            migrate(cx, &earlier(&local::KIND, &Settings::default())?, &backend, Origin::Implied)?;
            true
        }
        None => false,
    };
    if declared.is_some() {
        backend.description.workspace = existing_workspace(cx, &backend).map_err(at_block)?;
    }
    Recorded::write(cx, declared.as_ref().map(|block| (block, &settings)))?;
    match (fresh, &declared, &recorded) {
        (true, Some(_), _) => backend.notices.done(&format!("\nSuccessfully configured the backend {:?}!", kind.name)),
        (true, None, Some(recorded)) => {
            backend.notices.done(&format!("\nSuccessfully unset the backend {:?}.", recorded.kind))
        }
        _ => {}
    }
    Ok(backend)
}

fn changed(recorded: &Recorded) -> Diagnostic {
    Diagnostic::error("backend-changed", "Backend configuration changed")
        .detail(format!(
            "This directory was set up with other settings, for the {:?} backend, and its state may be there.",
            recorded.kind
        ))
        .help("To copy the state to its new place:\n  terrane init -migrate-state")
        .help("To use the new place as it is:\n  terrane init -reconfigure")
}

fn with_overrides(cx: &Context, block: &Declared, scope: &dyn Scope) -> Result<Settings, Diagnostics> {
    let table = block.kind.arguments;
    let mut settings = block.settings.clone();
    for given in cx.args.values("backend-config").filter(|given| !given.is_empty()) {
        let mut diagnostics = Diagnostics::new();
        let Some((name, text)) = given.split_once('=').map(|(name, text)| (name.trim(), text)) else {
            let body = parse_file(&read_source(Path::new(given), given)?, &mut diagnostics);
            if diagnostics.has_errors() {
                return Err(diagnostics);
            }
            read_into(&mut settings, &body, table, scope, Secrets::Refused)?;
            continue;
        };
        let value = match table.iter().find(|(known, _)| *known == name) {
            Some((_, Argument::TextList | Argument::TextMap | Argument::Object(_))) => {
                let source = decode_source(&format!("-backend-config={name}"), text.into())?;
                let value = evaluate(&parse_expression(&source)?, &ConstantScope, &mut diagnostics);
                if diagnostics.has_errors() {
                    return Err(diagnostics);
                }
                to_json(name, &value)?
            }
            _ => Json::from(text),
        };
        settings.set(table, name, &value).map_err(|error| error.help("It was given with -backend-config."))?;
    }
    Ok(settings)
}

/// The selected workspace, or another if this backend lacks it. Listing them also proves that the store answers.
fn existing_workspace(cx: &Context, backend: &Backend) -> Result<String, Diagnostic> {
    let selected = &backend.description.workspace;
    let names = backend.workspaces()?;
    if names.contains(selected) || (names.len() == 1 && workspace_override().is_some()) {
        return Ok(selected.clone());
    }
    let missing =
        Diagnostic::error("workspace-missing", format!("Currently selected workspace {selected:?} does not exist"))
            .detail(format!("The backend's workspaces are {}.", names.join(", ")))
            .help("Set TF_WORKSPACE to one of them. After init, `terrane workspace new NAME` creates another.");
    let chosen = match names.len() {
        1 => DEFAULT_WORKSPACE.to_owned(),
        _ if !cx.ui.input || workspace_override().is_some() => return Err(missing),
        _ => {
            let list: String = names.iter().zip(1..).map(|(name, number)| format!("{number}. {name}\n")).collect();
            let answer =
                cx.ui.ask(&format!("The workspace {selected:?} does not exist. Which one should be used?"), &list)?;
            let numbered = names
                .iter()
                .zip(1..)
                .find(|(name, number)| [name.as_str(), &number.to_string()].contains(&answer.trim()));
            numbered.ok_or(missing)?.0.clone()
        }
    };
    select_workspace(cx, &chosen).map(|()| chosen)
}
