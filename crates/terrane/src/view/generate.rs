//! `resource` blocks for imported objects that have none: `-generate-config-out`.

use terrane_base::{object_key, quote};
use terrane_config::Config;
use terrane_engine::{Change, Plan};
use terrane_provider::{Attribute, Block, Nesting, Providers};
use terrane_value::{Kind, Value, json};

use super::objects;
use super::state::block_header;
use super::style::put;

/// The whole file, if there is anything to write.
pub fn config(plan: &Plan, config: &Config, providers: &dyn Providers) -> Option<String> {
    let mut out = String::new();
    for (change, block) in plan.changes.iter().filter_map(|change| Some((change, block(change, config, providers)?))) {
        let id = change.importing.as_ref().and_then(|import| import.id.as_ref());
        put!(
            out,
            "\n# __generated__ by terrane{}\n{block}\n",
            id.map(|id| format!(" from {}", quote(id))).unwrap_or_default()
        );
    }
    if out.is_empty() {
        return None;
    }
    let heading = "# __generated__ by terrane\n# Review these blocks, then move them to where they belong.\n";
    Some(format!("{heading}{out}"))
}

/// One block, if the change asks for it.
pub fn block(change: &Change, config: &Config, providers: &dyn Providers) -> Option<String> {
    if !change.importing.as_ref()?.generate_config {
        return None;
    }
    let (resource, provider) = (&change.addr.instance.resource, &change.provider.config);
    let schema = objects::schema(providers, &provider.source, resource).ok()?;
    let mut lines = Vec::new();
    let local_name = config.root().local_name(&provider.source);
    if provider.alias.is_some() || &**local_name != resource.implied_provider() {
        let alias = provider.alias.as_ref().map(|alias| format!(".{alias}")).unwrap_or_default();
        lines.push(("provider".to_owned(), format!("{local_name}{alias}")));
    }
    Some(format!("{} {}", block_header(resource), body(&schema.block, &change.before, lines, true)))
}

fn body(schema: &Block, object: &Value, mut arguments: Vec<(String, String)>, top: bool) -> String {
    for (name, attribute) in schema.attributes() {
        // Older providers declare every `id` as optional, although none may be set.
        let implied_id = top && &**name == "id" && attribute.computed;
        if attribute.is_configurable() && !implied_id && (attribute.required || !attribute.docs.deprecated) {
            arguments.extend(object.get(name).map(|value| (name.to_string(), argument(attribute, value))));
        }
    }
    let mut text = aligned(&arguments);
    for (name, nested) in schema.blocks().iter().filter(|(_, nested)| !nested.block.docs.deprecated) {
        let Some(value) = object.get(name).filter(|value| !value.is_null()) else { continue };
        let mut write = |label: String, object: &Value| {
            if value.marks().is_sensitive() || object.marks().is_sensitive() {
                put!(text, "# The {name} block is sensitive, so it is left out.\n")
            } else {
                put!(text, "{name} {label}{}\n", body(&nested.block, object, Vec::new(), false))
            }
        };
        match nested.nesting {
            Nesting::Single | Nesting::Group => write(String::new(), value),
            Nesting::List | Nesting::Set => value.children().iter().for_each(|object| write(String::new(), object)),
            Nesting::Map => {
                value.as_entries().into_iter().flatten().for_each(|(key, object)| write(quote(key) + " ", object))
            }
        }
    }
    braced(&text)
}

fn argument(attribute: &Attribute, value: &Value) -> String {
    if attribute.sensitive || value.marks().is_sensitive() {
        return "null # sensitive".to_owned();
    }
    if let Some(nested) = &attribute.nested
        && !value.is_null()
    {
        let object = |object: &Value| {
            if object.is_null() || object.marks().is_sensitive() {
                "null".to_owned()
            } else {
                body(&nested.block, object, Vec::new(), false)
            }
        };
        return match value.kind() {
            _ if !nested.nesting.is_collection() => object(value),
            Kind::Map(entries) | Kind::Object(entries) => braced(&aligned(
                &entries.iter().map(|(name, item)| (object_key(name), object(item))).collect::<Vec<_>>(),
            )),
            _ if value.children().is_empty() => "[]".to_owned(),
            _ => format!(
                "[\n{}]",
                indented(&value.children().iter().map(|item| object(item) + ",\n").collect::<String>())
            ),
        };
    }
    match value.as_str() {
        _ if value.is_sensitive() => "null # sensitive".to_owned(),
        // Older providers store an unset string as an empty one, and may refuse that in a configuration.
        Some("") if !attribute.required => "null".to_owned(),
        Some(text) if text.starts_with(['{', '[']) => match json::decode_plain(text) {
            Ok(document) => format!("jsonencode({})", literal(&document)),
            Err(_) => quote(text),
        },
        _ => literal(value),
    }
}

fn literal(value: &Value) -> String {
    match value.kind() {
        Kind::Map(entries) | Kind::Object(entries) => {
            braced(&aligned(&entries.iter().map(|(name, item)| (object_key(name), literal(item))).collect::<Vec<_>>()))
        }
        Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => {
            format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", "))
        }
        Kind::Unknown(_) => "null".to_owned(),
        _ => value.to_string(),
    }
}

/// Lines of `name = value`, with the signs of neighbouring one-line values under each other, as `fmt` puts them.
fn aligned(arguments: &[(String, String)]) -> String {
    let mut text = String::new();
    for run in arguments.chunk_by(|a, b| !a.1.contains('\n') && !b.1.contains('\n')) {
        let width = run.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        for (name, value) in run {
            put!(text, "{name}{} = {value}\n", " ".repeat(width - name.chars().count()));
        }
    }
    text
}

fn braced(lines: &str) -> String {
    if lines.is_empty() { "{}".to_owned() } else { format!("{{\n{}}}", indented(lines)) }
}

fn indented(lines: &str) -> String {
    textwrap::indent(lines, "  ")
}
