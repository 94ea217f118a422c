//! The name that an object's arguments give it, by which two changes can turn out to be about one object.
//!
//! An `id` is no name: a provider may make it up, or take it from the content.

pub mod patterns;

use terrane_base::Name;
use terrane_base::addr::ProviderSource;
use terrane_eval::SECRETS;
use terrane_provider::ResourceSchema;
use terrane_state::{Fingerprint, ProviderInstance};
use terrane_value::{Kind, Value};

use crate::parts::short_digest;

/// The arguments by which providers commonly name an object.
pub(crate) const NAMING_ARGUMENTS: [&str; 4] = ["name", "bucket", "identifier", "filename"];

/// Whether the provider's objects exist nowhere but in the state.
pub fn lives_in_state(source: &ProviderSource) -> bool {
    source.is_builtin() || matches!(&*source.type_name, "random" | "null" | "time" | "tls" | "cloudinit")
}

/// Equal for two objects that have one name. It may hold a secret, so it is only ever compared.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ObjectName {
    kind: ObjectKind,
    text: String,
    /// Whether no two objects can have it. Otherwise it is only likely to be one object's.
    pub is_unique: bool,
}

/// The objects among which names are compared: those of a type and its siblings, under one provider.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ObjectKind {
    family: String,
    provider: ProviderInstance,
}

impl ObjectKind {
    pub fn of(type_name: &str, provider: &ProviderInstance) -> Self {
        let main = patterns::main_type(type_name);
        let is_version = |text: &str| text.starts_with(|first: char| first.is_ascii_digit());
        let family = match main.rsplit_once("_v") {
            Some((stem, version)) if is_version(version) => stem,
            _ => main,
        };
        Self { family: family.to_owned(), provider: provider.clone() }
    }
}

impl ObjectName {
    /// Nothing if the arguments leave the name to the provider, or if it is not known yet.
    pub fn of(type_name: &str, provider: &ProviderInstance, schema: &ResourceSchema, object: &Value) -> Option<Self> {
        // These stand for something that the cloud has made, and that destroying them leaves in place.
        if object.is_null() || type_name.starts_with("aws_default_") {
            return None;
        }
        let object = without_blanks(&object.unmarked_deep());
        let unique = match patterns::unique_name(type_name, &object) {
            Some(by_pattern) => Some(by_pattern?),
            None => match identifying_arguments(schema) {
                Some(arguments) => Some(spell(&object, &arguments)?),
                None => None,
            },
        };
        let is_unique = unique.is_some();
        let mut text = unique.or_else(|| given_name(&object))?;
        if let Some(region) = object.get("region").and_then(Value::as_str) {
            text += &format!("@{region}");
        }
        Some(Self { kind: ObjectKind::of(type_name, provider), text, is_unique })
    }
}

/// What a create asks for. Attributes that are unknown or secret are left out.
pub fn fingerprint(
    type_name: &str,
    provider: &ProviderInstance,
    schema: &ResourceSchema,
    planned: &Value,
) -> Fingerprint {
    let is_secret = |value: &Value| value.has_marks() || SECRETS.is_in(value);
    let public =
        |value: &Value| if is_secret(value) { Value::null(value.ty().clone()) } else { value.unknown_as_null() };
    let object = planned.with_children(planned.children().iter().map(public).collect());
    let set = object.as_entries().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let name = ObjectName::of(type_name, provider, schema, &object);
    Fingerprint {
        arguments: short_digest(set.map(|(name, value)| format!("{name}={value};")).collect::<String>()),
        name: short_digest(name.map(|name| name.text).unwrap_or_default()),
    }
}

/// The value of the argument that commonly names an object, whatever its type.
pub fn given_name(object: &Value) -> Option<String> {
    let metadata = object.get("metadata").and_then(|blocks| blocks.as_slice()?.first());
    let own = NAMING_ARGUMENTS.iter().filter_map(|name| object.get(name));
    let mut names = own.chain(metadata.and_then(|it| it.get("name"))).filter_map(Value::as_str);
    names.find(|name| !name.is_empty()).map(str::to_owned)
}

/// The arguments that make up the type's identity, if the configuration gives all that the identity needs.
fn identifying_arguments(schema: &ResourceSchema) -> Option<Vec<Name>> {
    let is_argument =
        |name: &Name| &**name != "id" && schema.block.attributes().get(name).is_some_and(|it| it.is_configurable());
    let identity = schema.identity.as_ref()?.block.attributes();
    let required: Vec<_> = identity.iter().filter(|(_, attribute)| attribute.required).map(|(name, _)| name).collect();
    if required.is_empty() || !required.into_iter().all(is_argument) {
        return None;
    }
    // The account and region default to the provider's, and may be unknown in a plan although they cannot differ.
    let is_place = |name: &Name| matches!(&**name, "account_id" | "region" | "project");
    let names = identity.iter().filter(|(name, it)| it.required || (is_argument(name) && !is_place(name)));
    let mut names: Vec<_> = names.map(|(name, _)| name.clone()).collect();
    names.extend(schema.block.attributes().get("project").map(|_| "project".into()));
    Some(names)
}

/// The values of some arguments as one text, if all are known and any is set.
fn spell(object: &Value, arguments: &[Name]) -> Option<String> {
    let values: Vec<_> = arguments.iter().filter_map(|name| Some((name, object.get(name)?))).collect();
    if values.iter().any(|(_, value)| value.has_unknown()) || values.iter().all(|(_, value)| value.is_null()) {
        return None;
    }
    Some(values.iter().map(|(name, value)| format!("{name}={value};")).collect())
}

/// Providers store an argument that is not set as null or as empty, as they please.
fn without_blanks(object: &Value) -> Value {
    let or_null = |value: &Value| match value.kind() {
        Kind::String(text) if text.is_empty() => Value::null(value.ty().clone()),
        Kind::List([]) | Kind::Set([]) | Kind::Tuple([]) => Value::null(value.ty().clone()),
        _ => value.clone(),
    };
    object.with_children(object.children().iter().map(or_null).collect())
}
