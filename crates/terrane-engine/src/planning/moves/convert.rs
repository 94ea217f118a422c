//! A move to another resource type or provider, for which the new provider converts the object.

use terrane_base::addr::{InstanceAddr, ObjectAddr};
use terrane_base::{Code, Diagnostic};
use terrane_provider::MoveRequest;
use terrane_state::{Object, ProviderInstance, RawJson, State};

use crate::Engine;
use crate::walk::stored;

/// Has the new provider convert an instance whose type or provider has changed.
pub(super) fn convert(
    engine: &Engine,
    state: &mut State,
    from: &InstanceAddr,
    to: &InstanceAddr,
) -> Result<(), Diagnostic> {
    let (Some(old), Some(instance)) = (state.provider(to), state.instance(to).cloned()) else { return Ok(()) };
    let (block, type_name) = (to.block(), &to.resource.type_name);
    let configured =
        engine.config.resource(&block).map(|config| engine.config.provider_for(&block.module, config).addr);
    if from.resource.type_name == *type_name
        && configured.as_ref().is_none_or(|new| new.source.same_provider(&old.config.source))
    {
        return Ok(());
    }
    let config =
        configured.unwrap_or_else(|| engine.config.provider_for_type(&block.module, &block.resource, None).addr);
    let catalog = engine.providers.schema(&config.source)?;
    let schema = catalog.resource(to.resource.mode, type_name)?;
    if !catalog.capabilities.move_state {
        return Err(Diagnostic::error(Code::MoveUnsupported, "Unsupported `moved` across resource types")
            .detail(format!(
                "The provider {} cannot turn a {} into a {type_name}.",
                config.source.short(),
                from.resource.type_name
            ))
            .help(
                "Forget the old resource with a `removed` block, and bring the object back with an `import` block.",
            ));
    }
    let provider = engine.providers.shared(&config.source)?;
    let new = ProviderInstance { config, key: old.key.clone() };
    for (deposed, object) in instance.objects() {
        let request = MoveRequest {
            source_provider: &old.config.source,
            source_type: &from.resource.type_name,
            source_version: object.schema_version,
            source_state: stored::raw_form(object),
            source_private: &object.private,
            source_identity: object.identity.as_ref().map(|json| (object.identity_schema_version, json.as_str())),
            target_type: type_name,
        };
        let converted = provider.move_state(request).into_result()?;
        let encode = |value, ty| RawJson::encode(value, ty).ok();
        let attributes = if converted.value.is_null() { None } else { encode(&converted.value, schema.block.ty()) };
        let attributes = attributes.ok_or_else(|| {
            Diagnostic::error(Code::ProviderFault, "Provider produced invalid object")
                .detail(format!(
                    "The provider {} gave no whole object for the move of {from}.",
                    new.config.source.short()
                ))
                .help("This is a bug in the provider. Use a `removed` block and an `import` block instead.")
        })?;
        let is_made_up = engine.stand_ins.as_ref().is_some_and(|it| it.has_made(&object.private));
        let identity = converted.identity.as_ref().zip(schema.identity.as_ref());
        let object = Object {
            schema_version: schema.version,
            attributes: Some(attributes),
            attributes_flat: Default::default(),
            private: if is_made_up { object.private.clone() } else { converted.private.clone() },
            identity: identity.and_then(|(value, schema)| encode(value, schema.block.ty())),
            identity_schema_version: schema.identity.as_ref().map_or(0, |schema| schema.version),
            ..(**object).clone()
        };
        state.set_object(&ObjectAddr { instance: to.clone(), deposed: deposed.cloned() }, object, &new);
    }
    Ok(())
}
