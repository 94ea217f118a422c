//! The functions that providers offer.

use std::sync::Arc;

use terrane_base::addr::ProviderSource;
use terrane_base::{Code, Diagnostic, Name};
use terrane_config::Module;
use terrane_provider::{ProviderSchema, Providers};

/// The provider behind `provider::NAME::FUNCTION`, which has that function.
pub(crate) fn find_function(
    providers: &dyn Providers,
    module: &Module,
    local_name: &str,
    function: &str,
) -> Result<(ProviderSource, Arc<ProviderSchema>), Diagnostic> {
    let Some(required) = module.required_providers.get(local_name) else {
        return Err(Diagnostic::error(Code::UnknownProviderFunction, "Unknown provider function")
            .detail(format!("This module's `required_providers` has no provider named \"{local_name}\"."))
            .suggest(local_name, module.required_providers.keys())
            .help("A module can call the functions only of providers that it lists in `required_providers`."));
    };
    let schema = providers.schema(&required.source)?;
    if !schema.functions.contains_key(function) {
        let known: Vec<&Name> = schema.functions.keys().collect();
        let list = known.iter().map(|name| &***name).collect::<Vec<_>>().join(", ");
        return Err(Diagnostic::error(Code::UnknownProviderFunction, "Unknown provider function")
            .detail(format!("The provider {} has no function named \"{function}\".", required.source.short()))
            .suggest(function, known)
            .help(if list.is_empty() {
                "This version of it has no functions.".to_owned()
            } else {
                format!("It has: {list}.")
            }));
    }
    Ok((required.source.clone(), schema))
}
