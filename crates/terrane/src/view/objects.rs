//! What every view needs to know of a resource's object: its schema, its stored value and what of it to hide.

use std::sync::Arc;

use terrane_base::addr::{ObjectAddr, ProviderSource, Resource};
use terrane_base::{Code, Diagnostic};
use terrane_provider::{Providers, ResourceSchema, rules};
use terrane_state::Object;
use terrane_value::{Marks, Value, json};

pub fn schema(
    providers: &dyn Providers,
    source: &ProviderSource,
    resource: &Resource,
) -> Result<Arc<ResourceSchema>, Diagnostic> {
    providers.schema(source)?.resource(resource.mode, &resource.type_name).cloned()
}

/// A stored object's value, with the sensitive marks of both the state and the schema.
pub fn stored_value(addr: &ObjectAddr, object: &Object, schema: &ResourceSchema) -> Result<Value, Diagnostic> {
    let ty = schema.block.ty();
    let decoded = object.attributes.as_ref().map(|raw| json::decode(&rules::drop_undeclared(ty, raw.as_str()), ty));
    // Under another version of the schema, a secret may have a name that this one does not mark.
    let Some(Ok(value)) = (if object.schema_version == schema.version { decoded } else { None }) else {
        return Err(Diagnostic::error(Code::StateNeedsUpgrade, "Stored object does not fit the provider's schema")
            .about(addr)
            .detail(format!(
                "The object was stored with version {} of its schema, and the installed provider has version {}.",
                object.schema_version, schema.version
            ))
            .help("Have the provider upgrade the stored objects:\n  terrane apply -refresh-only"));
    };
    let marks: Vec<_> = object.sensitive_paths.iter().map(|path| (path.clone(), Marks::SENSITIVE)).collect();
    Ok(rules::mark_sensitive(&schema.block, &value.mark_paths(&marks)))
}

/// `terraform_data` copies its `input` to its `output` without the marks. This puts them back, for people's eyes,
/// which also hides a secret that is too short to be known by its text. What is secret in one of the values is hidden
/// in all.
pub fn hide_copied_secrets<const N: usize>(resource: &Resource, values: [&Value; N]) -> [Value; N] {
    if &*resource.type_name != "terraform_data" {
        return values.map(Value::clone);
    }
    let inputs = values.iter().filter_map(|value| value.get("input"));
    let marks: Vec<_> = inputs.flat_map(Value::marked_paths).collect();
    let output = |value: &'_ Value| value.get("output").filter(|output| !output.is_null()).cloned();
    if marks.is_empty() || !values.into_iter().filter_map(output).any(|output| output.is_known()) {
        return values.map(Value::clone);
    }
    let path = terrane_value::Path::root().attribute("output");
    values.map(|value| {
        output(value)
            .and_then(|output| value.replace_at(&path, output.mark_paths(&marks)))
            .unwrap_or_else(|| value.clone())
    })
}
