//! Reading objects from a state, as every kind of provider must.

use terrane_base::{Code, Diagnostic};
use terrane_value::{PathError, Type, Value, json};

use crate::rules::drop_undeclared;

/// Refuses an object or identity that a later release of its provider stored.
pub(crate) fn refuse_newer(type_name: &str, stored: u64, current: u64) -> Result<(), Diagnostic> {
    if stored <= current {
        return Ok(());
    }
    Err(Diagnostic::error(Code::StateNewerThanProvider, "Resource instance managed by newer provider version")
        .detail(format!(
            "This {type_name} was stored at schema version {stored}, and the installed provider knows only up to {current}."
        ))
        .help("Select the provider version that wrote the state, or a later one:\n  terrane init -upgrade"))
}

/// Decodes stored JSON that is at the current schema version.
pub(crate) fn decode_stored(type_name: &str, ty: &Type, text: &str) -> Result<Value, Diagnostic> {
    json::decode(text, ty)
        .or_else(|_| json::decode(&drop_undeclared(ty, text), ty))
        .map_err(|error| unreadable(type_name, &fault(&error)))
}

/// Why a value does not fit. The path may lead into a sensitive map, so only its first step is shown.
pub(crate) fn fault(error: &PathError) -> String {
    let place = error.path.first().and_then(|step| step.name()).map(|name| format!(" in `{name}`"));
    format!("{}{}", error.message, place.unwrap_or_default())
}

pub(crate) fn unreadable(type_name: &str, cause: &str) -> Diagnostic {
    Diagnostic::error(Code::StateObjectUnreadable, "Failed to decode resource from state")
        .detail(format!("The stored {type_name} does not fit its schema: {cause}."))
        .help("Restore an earlier state, or forget the object with `terrane state rm` and import it again.")
}
