//! Which workspace is selected.

use std::fs;
use std::io::ErrorKind;

use terrane_backend::DEFAULT_WORKSPACE;
use terrane_base::{Code, Diagnostic};

use crate::Settings;

const FILE: &str = "environment";

/// The workspace that the settings or `TF_WORKSPACE` name, whatever the data directory selects.
pub fn workspace_override(settings: &Settings) -> Option<&str> {
    settings.workspace.as_deref().or_else(|| settings.environment.text("TF_WORKSPACE"))
}

/// The value of `terraform.workspace`.
pub fn selected_workspace(settings: &Settings) -> Result<String, Diagnostic> {
    if let Some(name) = &settings.workspace {
        check_workspace_name(name)?;
        return Ok(name.clone());
    }
    if let Some(name) = settings.environment.text("TF_WORKSPACE") {
        check_workspace_name(name).map_err(|error| error.help("The name comes from TF_WORKSPACE."))?;
        return Ok(name.to_owned());
    }
    let path = settings.data_dir.join(FILE);
    let text = match fs::read_to_string(settings.dir.join(&path)) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        read => read.map_err(|error| unusable("read", &path, &error))?,
    };
    let name = text.trim_start_matches('\u{feff}').trim();
    if name.is_empty() {
        return Ok(DEFAULT_WORKSPACE.to_owned());
    }
    check_workspace_name(name).map_err(|error| error.help(format!("The name comes from {}.", path.display())))?;
    Ok(name.to_owned())
}

pub fn select_workspace(settings: &Settings, name: &str) -> Result<(), Diagnostic> {
    let path = settings.data_dir.join(FILE);
    fs::create_dir_all(settings.data_path())
        .and_then(|()| fs::write(settings.dir.join(&path), name))
        .map_err(|error| unusable("write", &path, &error))
}

/// A name becomes one segment of a path or URL, so it holds only what needs no escaping there.
pub fn check_workspace_name(name: &str) -> Result<(), Diagnostic> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.~$&+=:@".contains(c));
    if plain && !matches!(name, "" | "." | "..") {
        return Ok(());
    }
    Err(Diagnostic::error(Code::WorkspaceName, "Invalid workspace name")
        .detail(format!("{name:?} cannot name a workspace."))
        .help("Use letters, digits, dashes, underscores and dots."))
}

pub(super) fn unusable(action: &str, path: &std::path::Path, error: &std::io::Error) -> Diagnostic {
    Diagnostic::error(Code::WorkspaceFile, "Cannot tell or set the workspace")
        .detail(format!("terrane could not {action} {}: {error}.", path.display()))
}
