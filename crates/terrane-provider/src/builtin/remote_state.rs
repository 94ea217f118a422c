//! `terraform_remote_state`: the outputs of another state.

use terrane_base::{Code, Diagnostic};
use terrane_value::Value;

use super::ReadOutputs;
use crate::ProviderDiagnostic;
use crate::rules::{member, with_members};

pub fn validate(config: &Value) -> Result<(), ProviderDiagnostic> {
    for (name, summary) in [("config", "Invalid backend configuration"), ("defaults", "Invalid default values")] {
        let value = member(config, name);
        if !value.is_null() && !value.ty().is_mapping() && !value.ty().is_dynamic() {
            let error = Diagnostic::error(Code::RemoteStateArgument, summary)
                .detail(format!("`{name}` must be an object, and this is of type {}.", value.ty().friendly_name()))
                .help(format!("Write it as `{name} = {{ name = value }}`."));
            return Err(ProviderDiagnostic::about(name, error));
        }
    }
    Ok(())
}

pub fn read(config: &Value, read_outputs: &ReadOutputs) -> Result<Value, Diagnostic> {
    let stored = read_outputs(config)?.ok_or_else(|| {
        Diagnostic::error(Code::RemoteStateMissing, "Unable to find remote state")
            .detail("The backend holds no state for this workspace.")
            .help("Check `config` and `workspace`, and that the other configuration has been applied.")
    })?;
    let layers = [member(config, "defaults"), stored.unmarked_deep()];
    let outputs =
        layers.iter().filter_map(Value::as_entries).flatten().map(|(name, value)| (name.clone(), value.clone()));
    Ok(with_members(config, &[("outputs", Value::object(outputs))]))
}
