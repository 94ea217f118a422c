//! From blocks and values to the settings of a backend or a key provider.

use serde_json::{Map, Value as Json};
use terrane_backend::{Argument, Settings};
use terrane_base::{Code, Diagnostic, Diagnostics};
use terrane_eval::{Scope, evaluate};
use terrane_syntax::{Body, Shape};
use terrane_value::{Value, json};

pub type Table<'a> = &'a [(&'a str, Argument)];

struct TableShape<'a>(Table<'a>);

impl Shape for TableShape<'_> {
    fn has_attribute(&self, name: &str) -> bool {
        self.0.iter().any(|(known, _)| *known == name)
    }

    /// The peers take an object as an argument in some places and as a block in others.
    fn block_labels(&self, kind: &str) -> Option<&[&str]> {
        fields(self.0, kind).map(|_| [].as_slice())
    }

    fn names(&self) -> Vec<&str> {
        self.0.iter().map(|(name, _)| *name).collect()
    }
}

fn fields(table: Table<'_>, name: &str) -> Option<Table<'static>> {
    table.iter().find_map(|entry| match entry {
        (known, Argument::Object(fields)) if *known == name => Some(*fields),
        _ => None,
    })
}

/// Whether values may be sensitive. Those of a backend may not, since `init` writes them to a file in the clear.
#[derive(Clone, Copy, PartialEq)]
pub enum Secrets {
    Allowed,
    Refused,
}

/// Sets each argument that the body has.
pub fn read_into(
    settings: &mut Settings,
    body: &Body,
    table: Table<'_>,
    scope: &dyn Scope,
    secrets: Secrets,
) -> Result<(), Diagnostics> {
    let mut diagnostics = Diagnostics::new();
    let content = body.content(&TableShape(table), &mut diagnostics);
    for attribute in &content.attributes {
        let mut faults = Diagnostics::new();
        let value = evaluate(&attribute.value, scope, &mut faults);
        if !faults.has_errors() {
            let set = if secrets == Secrets::Refused && value.has_marks() {
                Err(sensitive(&attribute.name))
            } else {
                to_json(&attribute.name, &value).and_then(|json| settings.set(table, &attribute.name, &json))
            };
            faults.keep(set.map_err(|error| error.at(&attribute.name_span)));
        }
        diagnostics.extend(faults);
    }
    for block in &content.blocks {
        let mut nested = Settings::default();
        let fields = fields(table, &block.kind).unwrap_or_default();
        diagnostics.keep(read_into(&mut nested, &block.body, fields, scope, secrets));
        diagnostics.keep(settings.set(table, &block.kind, &Json::Object(nested.json().clone())));
    }
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok(()) }
}

pub fn to_json(name: &str, value: &Value) -> Result<Json, Diagnostic> {
    let text = json::encode_plain(&value.unmarked_deep()).ok();
    text.and_then(|text| serde_json::from_str(&text).ok())
        .ok_or_else(|| Settings::invalid(name, "must be known before anything is planned"))
}

/// The settings in an object, as `terraform_remote_state` gives them.
pub fn of_value(value: &Value, table: Table<'_>) -> Result<Settings, Diagnostic> {
    Settings::from_json(table, to_json("config", value)?.as_object().unwrap_or(&Map::new()))
}

fn sensitive(name: &str) -> Diagnostic {
    Diagnostic::error(Code::BackendSensitive, "Backend config contains sensitive values")
        .detail(format!(
            "The argument {name:?} is sensitive or ephemeral, and a backend's arguments are stored in the clear."
        ))
        .help("Give credentials through the backend's environment variables.")
}
